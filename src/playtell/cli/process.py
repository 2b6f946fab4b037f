"""Settings of the whole process, which suit playtell's commands and are not a library's to make."""

import atexit
import ctypes
import gc
import os
import platform

_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_CORES_AN_ARENA = 4
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_KEPT_BYTES = 1 << 30


def tune(ends_soon: bool) -> None:
    """Before NumPy and Polars are imported, which read these.

    A page from the system costs more than most passes spend on it, so the allocators hand one thread's freed pages to
    the next. NumPy's are kept only by a command that `ends_soon`, as they are never given back.
    """
    # Most objects here are modules' own and live to the end, so collecting them is time lost, at exit above all.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS * (10 if ends_soon else 1))
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # playtell has threads of its own.
    arenas = max((os.cpu_count() or 1) // _CORES_AN_ARENA, 1)
    os.environ.setdefault("_RJEM_MALLOC_CONF", f"dirty_decay_ms:3000,oversize_threshold:0,narenas:{arenas}")
    if ends_soon and platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, arenas)
        mallopt(_M_MMAP_THRESHOLD, _KEPT_BYTES)
        mallopt(_M_TRIM_THRESHOLD, _KEPT_BYTES)
