"""The one way that playtell compiles a per-event loop."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. The GIL is released, so the runner's threads use every core.

    Division by zero gives inf or NaN, as in NumPy. The cache notices changes to a kernel's own file only.
    """
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
