"""Training `Trees` with LightGBM, which is imported only then."""

import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.abc import MetaPathFinder
from types import ModuleType
from typing import Any

import numpy as np

from playtell.errors import PlaytellError
from playtell.learning.trees import LEAF, Trees, rounded_down

_RARE_GAPS = 0.002
_IMPORTING = threading.Lock()


@dataclass(frozen=True)
class ClassSample:
    """Training rows of one class. A class may come as several samples."""

    x: np.ndarray
    positive: bool
    share: float = 1.0
    """Its part of the total weight."""
    weights: np.ndarray | None = None


def boost(samples: Sequence[ClassSample], trees: int, **parameters: Any) -> Trees:
    """Boosted extra-random trees, by LightGBM's `parameters`. One thread and repeatable: train several at once."""
    try:
        with _IMPORTING:
            lightgbm = _lightgbm()
    except OSError as error:
        raise PlaytellError(
            "LightGBM needs OpenMP: run brew install libomp on macOS, or install libgomp1 on Linux."
        ) from error
    x = _without_rare_gaps(np.concatenate([sample.x for sample in samples]))
    y = np.concatenate([np.full(len(sample.x), sample.positive) for sample in samples])
    within = (np.ones(len(sample.x)) if sample.weights is None else sample.weights for sample in samples)
    weights = np.concatenate([w * sample.share / (w.sum() or 1) for w, sample in zip(within, samples, strict=True)])
    parameters = {
        "objective": "binary",
        "num_leaves": 8,
        "feature_fraction": 0.3,
        "max_bin": 63,
        "extra_trees": True,
        "lambda_l2": 3,
        "min_data_in_leaf": int(np.clip(len(y) // 200, 2, 20)),
        "min_data_in_bin": 1,
        "num_threads": 1,
        "force_col_wise": True,
        "deterministic": True,
        "feature_pre_filter": False,
        "verbosity": -1,
    } | parameters
    rows = lightgbm.Dataset(x, y, weight=weights / weights.mean(), params=parameters)
    return _of_lightgbm(lightgbm.train(parameters, rows, trees, keep_training_booster=True).model_to_string())


@cache
def _lightgbm() -> ModuleType:
    """Its optional wrappers for scikit-learn and pandas take over a second to import. This copy goes without them,
    and is forgotten, so that a program which imports LightGBM itself gets the whole of it."""
    if "lightgbm" in sys.modules:
        return sys.modules["lightgbm"]
    sys.meta_path.insert(0, finder := _WithoutOptionals())
    try:
        return import_module("lightgbm")
    finally:
        # A new list, as another thread may be going through the old one.
        sys.meta_path = [each for each in sys.meta_path if each is not finder]
        for name in [name for name in list(sys.modules) if name.partition(".")[0] == "lightgbm"]:
            del sys.modules[name]


class _WithoutOptionals(MetaPathFinder):
    def __init__(self) -> None:
        self._thread = threading.get_ident()

    def find_spec(self, name: str, *_: Any, **__: Any) -> None:
        if name in ("sklearn", "pandas") and threading.get_ident() == self._thread:
            raise ModuleNotFoundError(name)


def _without_rare_gaps(x: np.ndarray) -> np.ndarray:
    """A stray gap would decide where all later ones go, even those of logs that lack the whole column."""
    gaps = np.isnan(x)
    counts = gaps.sum(axis=0)
    rare = np.flatnonzero((counts > 0) & (counts < _RARE_GAPS * len(x)))
    filled = x.copy() if len(rare) else x
    for column in rare:
        filled[gaps[:, column], column] = np.nanmedian(x[:, column])
    return filled


def _of_lightgbm(text: str) -> Trees:
    lines: dict[str, list[str]] = {}
    for line in text.partition("end of trees")[0].splitlines():
        name, _, values = line.partition("=")
        lines.setdefault(name, []).append(values)

    def numbers(name: str) -> np.ndarray:
        return np.array(" ".join(lines[name]).split(), np.float64)

    # Each tree's splits come first, then its leaves. LightGBM writes the child "leaf k" as -k - 1.
    leaves = numbers("num_leaves").astype(np.int64)
    starts = np.r_[0, np.cumsum(2 * leaves - 1)]
    tree_of_node = np.repeat(np.arange(len(leaves)), 2 * leaves - 1)
    is_split = np.arange(starts[-1]) - starts[tree_of_node] < leaves[tree_of_node] - 1
    tree = tree_of_node[is_split]

    def by_node(of_splits: np.ndarray, of_leaves: np.ndarray | float, dtype: type) -> np.ndarray:
        values: np.ndarray = np.empty(starts[-1], dtype)
        values[is_split], values[~is_split] = of_splits, of_leaves
        return values

    def child(name: str) -> np.ndarray:
        place = numbers(name).astype(np.int64)
        return starts[tree] + np.where(place >= 0, place, leaves[tree] - 2 - place)

    left, right = child("left_child"), child("right_child")
    rows = by_node(numbers("internal_count"), numbers("leaf_count"), np.int64)
    decision = numbers("decision_type").astype(np.int64)
    # LightGBM reads a gap as 0 if it met none in training. Following most rows is the neutral choice.
    missing_left = np.where(decision >> 2 == 2, decision & 2, rows[left] >= rows[right])
    return Trees(
        starts.astype(np.int32),
        by_node(numbers("split_feature"), LEAF, np.int32),
        by_node(rounded_down(numbers("threshold")), 0, np.float32),
        by_node(left, LEAF, np.int32),
        by_node(right, LEAF, np.int32),
        by_node(missing_left, False, np.bool_),
        by_node(numbers("internal_value"), numbers("leaf_value"), np.float32),
    )
