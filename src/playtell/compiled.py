"""The one way that playtell compiles a per-event loop."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


class _FirstCompilation(event.Listener):  # type: ignore[misc]
    """Says what a first run is waiting for."""

    said = False
    outlook = "happens once"

    def on_start(self, _: object) -> None:
        if not self.said:
            self.said = True
            logging.getLogger("playtell").info(
                "Compiling for this machine. It can take a minute, and %s.", self.outlook
            )

    def on_end(self, _: object) -> None:
        pass


_ANNOUNCER = _FirstCompilation()
event.register("numba:compile", _ANNOUNCER)


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. The GIL is released, so the runner's threads use every core.

    Division by zero gives inf or NaN, as in NumPy. The cache notices changes to a kernel's own file only.
    """
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    try:
        compiled.enable_caching()
    except RuntimeError:  # neither the installation nor the home folder can be written to
        _ANNOUNCER.outlook = "happens on every run until NUMBA_CACHE_DIR names a writable folder"
    return cast(Function, compiled)
