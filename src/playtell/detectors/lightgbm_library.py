"""LightGBM through its C interface. Importing the Python package also imports scikit-learn and pandas: a second."""

import ctypes
from contextlib import ExitStack
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

_FLOAT32, _ROW_MAJOR, _ALL_TREES = 0, 1, -1


def train(x: np.ndarray, y: np.ndarray, weights: np.ndarray | None, rounds: int, options: dict[str, Any]) -> str:
    """The model in LightGBM's text format. The GIL is released meanwhile."""
    words = (f"{name}={','.join(map(str, np.atleast_1d(value))).lower()}" for name, value in options.items())
    settings = " ".join(words).encode()
    rows, booster, length = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_int64()
    with ExitStack() as freed:
        _call("DatasetCreateFromMat", _floats(x), _FLOAT32, *x.shape, _ROW_MAJOR, settings, None, ctypes.byref(rows))
        freed.callback(_call, "DatasetFree", rows)
        for field, values in ((b"label", y), (b"weight", weights)):
            if values is not None:
                _call("DatasetSetField", rows, field, _floats(values), len(values), _FLOAT32)
        _call("BoosterCreate", rows, settings, ctypes.byref(booster))
        freed.callback(_call, "BoosterFree", booster)
        for _ in range(rounds):
            _call("BoosterUpdateOneIter", booster, ctypes.byref(ctypes.c_int()))
        text = ctypes.create_string_buffer(1 << 20)
        while True:
            room = ctypes.c_int64(len(text))
            _call("BoosterSaveModelToString", booster, 0, _ALL_TREES, 0, room, ctypes.byref(length), text)
            if length.value <= len(text):
                return text.value.decode()
            text = ctypes.create_string_buffer(length.value)


def _floats(values: np.ndarray) -> ctypes.c_void_p:
    """The pointer keeps the array alive."""
    return np.ascontiguousarray(values, np.float32).ctypes.data_as(ctypes.c_void_p)


def _call(function: str, *arguments: Any) -> None:
    library = _library()
    if getattr(library, f"LGBM_{function}")(*arguments):
        raise RuntimeError(f"LightGBM: {library.LGBM_GetLastError().decode()}")


@cache
def _library() -> ctypes.CDLL:
    package = find_spec("lightgbm")
    assert package
    assert package.origin
    found = list(Path(package.origin).parent.glob("*/lib_lightgbm.*"))
    # Conda and system packages keep it elsewhere.
    library = ctypes.CDLL(str(found[0])) if found else import_module("lightgbm.basic")._LIB
    library.LGBM_GetLastError.restype = ctypes.c_char_p
    return library
