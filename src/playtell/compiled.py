"""The one way that playtell compiles a per-event loop."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import codegen, event, registry

Function = TypeVar("Function", bound=Callable[..., Any])
_MAKERS = {"empty", "zeros", "ones", "full"}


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


def _avoid_avx512() -> None:
    """LLVM 22 vectorises `if keep[i]: flags[i] = ...` for AVX-512 into code that also overwrites other bytes."""
    features = codegen.get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES
    if "+avx512f" in features:
        numba.config.CPU_FEATURES = f"{features},-avx512f"
        if "-avx512f" not in registry.cpu_target.target_context.codegen().magic_tuple()[2].split(","):
            numba.config.LOOP_VECTORIZE = 0  # The program has used Numba already, which fixed the features.


_avoid_avx512()
_ANNOUNCER = _FirstCompilation()
event.register("numba:compile", _ANNOUNCER)


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. The GIL is released, so the runner's threads use every core.

    Division by zero gives inf or NaN, as in NumPy. The cache notices changes to a kernel's own file only.
    Have it fill arrays that it is given: it then needs no reference counts, which are slow to compile and to run.
    """
    lean = {"no_cfunc_wrapper": True, "no_rewrites": True, "_nrt": not _MAKERS.isdisjoint(function.__code__.co_names)}
    compiled = numba.njit(nogil=True, error_model="numpy", **lean)(function)
    try:
        compiled.enable_caching()
    except RuntimeError:  # neither the installation nor the home folder can be written to
        _ANNOUNCER.outlook = "happens on every run until NUMBA_CACHE_DIR names a writable folder"
    return cast(Function, compiled)
