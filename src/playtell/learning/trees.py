"""Tree ensembles as plain arrays: safe to store, and many times faster to apply than their trainers are."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from playtell.compiled import kernel
from playtell.runner import in_batches

_BLOCK = 256
_MOST_NODES_SWEPT = 128
LEAF = -1


@dataclass(frozen=True)
class Trees:
    """The sum of some trees. Within a tree, parents come before their children."""

    starts: np.ndarray
    """Each tree's first node, then the number of nodes."""
    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    missing_left: np.ndarray
    value: np.ndarray
    """What the tree gives at a leaf; at other nodes, the mean of that over the training rows."""

    def __post_init__(self) -> None:
        # Compiled code checks no bounds, and these arrays may come from a file.
        nodes = len(self.value)
        whole = all(len(array) == nodes for array in self._arrays[1:]) and self.starts[-1] == nodes
        if not (whole and self.starts[0] == 0 and (np.diff(self.starts) > 0).all()):
            raise ValueError("The trees' arrays do not fit together.")
        splits = np.flatnonzero(self.feature >= 0)
        if not all(((child[splits] > splits) & (child[splits] < nodes)).all() for child in (self.left, self.right)):
            raise ValueError("A tree has a branch that leads nowhere.")

    @property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        return self.starts, self.feature, self.threshold, self.left, self.right, self.missing_left, self.value

    def predict(self, x: np.ndarray) -> np.ndarray:
        """Log-odds from `boost`, a probability from a scikit-learn classifier."""

        def of_batch(rows: np.ndarray) -> np.ndarray:
            total, block = np.zeros(len(rows)), np.zeros((x.shape[1], _BLOCK), np.float32)
            _predict(rows, *self._arrays, block, np.zeros(_BLOCK, np.int32), total)
            return total

        return in_batches(of_batch, self._checked(x))

    def contributions(self, x: np.ndarray) -> np.ndarray:
        """How far each feature moved each prediction from the mean one, along the paths taken (Saabas)."""
        moved = np.zeros(x.shape, np.float32)
        _contributions(self._checked(x), *self._arrays, np.zeros(_BLOCK, np.uint32), moved)
        return moved

    def _checked(self, x: np.ndarray) -> np.ndarray:
        if x.shape[1] <= self.feature.max(initial=LEAF):
            raise ValueError("The trees use more features than were given.")
        return np.require(x, np.float32, ["C", "W"])

    @classmethod
    def sum(cls, parts: Sequence["Trees"], weights: Sequence[float] | np.ndarray | float = 1.0) -> "Trees":
        offsets = np.cumsum([0, *(len(part.value) for part in parts)])
        return cls(
            _joined([[0], *(part.starts[1:] + at for part, at in zip(parts, offsets, strict=False))], np.int32),
            _joined([part.feature for part in parts], np.int32),
            _joined([part.threshold for part in parts], np.float32),
            _joined([part.left + at for part, at in zip(parts, offsets, strict=False)], np.int32),
            _joined([part.right + at for part, at in zip(parts, offsets, strict=False)], np.int32),
            _joined([part.missing_left for part in parts], np.bool_),
            _joined(
                [p.value * w for p, w in zip(parts, np.broadcast_to(weights, len(parts)), strict=True)], np.float32
            ),
        )

    @classmethod
    def of_sklearn(cls, model: Any) -> "Trees":
        """A fitted two-class tree or forest, as the probability of the second class."""
        grown = [estimator.tree_ for estimator in getattr(model, "estimators_", [model])]
        trees = [
            cls(
                np.array([0, tree.node_count]),
                np.where(tree.children_left < 0, LEAF, tree.feature),
                rounded_down(tree.threshold),
                tree.children_left,
                tree.children_right,
                tree.missing_go_to_left,
                tree.value[:, 0, -1] / tree.value[:, 0].sum(axis=1),
            )
            for tree in grown
        ]
        return cls.sum(trees, 1 / len(trees))

    def first(self, count: int) -> "Trees":
        starts = self.starts[: count + 1]
        return Trees(starts, *(array[: starts[-1]] for array in self._arrays[1:]))

    def on_columns(self, columns: np.ndarray) -> "Trees":
        """The same trees for a wider matrix, in which their features stand at `columns`."""
        return replace(self, feature=np.where(self.feature >= 0, columns[self.feature], LEAF).astype(np.int32))


def _joined(arrays: Sequence[Any], dtype: type) -> np.ndarray:
    return np.concatenate(arrays).astype(dtype)


def rounded_down(thresholds: np.ndarray) -> np.ndarray:
    """In float32, so that `x <= threshold` holds for the same float32 values as before."""
    single = thresholds.clip(-3e38, 3e38).astype(np.float32)
    return np.where(single > thresholds, np.nextafter(single, np.float32(-np.inf)), single)


@kernel
def _predict(
    x: np.ndarray,
    starts: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    missing_left: np.ndarray,
    value: np.ndarray,
    block: np.ndarray,
    at: np.ndarray,
    total: np.ndarray,
) -> None:
    for first in range(0, len(x), _BLOCK):
        size = min(_BLOCK, len(x) - first)
        swept = (size + 63) // 64 * 64
        for row in range(size):
            for column in range(x.shape[1]):
                block[column, row] = x[first + row, column]
        for tree in range(len(starts) - 1):
            root = starts[tree]
            for row in range(size):
                at[row] = root
            if starts[tree + 1] - starts[tree] <= _MOST_NODES_SWEPT:
                # Testing every split on every row has no branches, so the processor does many rows at once.
                for node in range(starts[tree], starts[tree + 1]):
                    if feature[node] >= 0:
                        seen_by, here, cut = block[feature[node]], np.int32(node), threshold[node]
                        low, high = left[node], right[node]
                        gap = low if missing_left[node] else high
                        for row in range(swept):
                            seen, now = seen_by[row], at[row]
                            onward = low if seen <= cut else gap
                            onward = high if seen > cut else onward
                            # Children come later, so a maximum serves, where a conditional store would be slow.
                            at[row] = max(now, onward if now == here else root)
            else:
                moving = True
                while moving:  # a level at a time, so that the rows' loads overlap
                    moving = False
                    for row in range(size):
                        node = at[row]
                        if feature[node] >= 0:
                            seen = block[feature[node], row]
                            goes_low = (seen <= threshold[node]) | (missing_left[node] & (seen != seen))
                            at[row] = right[node] + (left[node] - right[node]) * goes_low
                            moving = True
            sums = total[first : first + size]
            for row in range(size):
                sums[row] += value[np.uint32(at[row])]


@kernel
def _contributions(
    x: np.ndarray,
    starts: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    missing_left: np.ndarray,
    value: np.ndarray,
    at: np.ndarray,
    moved: np.ndarray,
) -> None:
    for first in range(0, len(x), _BLOCK):
        rows, credit = x[first : first + _BLOCK], moved[first : first + _BLOCK]
        for tree in range(len(starts) - 1):
            for row in range(len(rows)):
                at[row] = starts[tree]
            moving = True
            while moving:  # a level at a time, so that the rows' loads overlap
                moving = False
                for row in range(len(rows)):
                    node = at[row]
                    splits, column = feature[node] >= 0, np.uint32(max(feature[node], 0))
                    seen = rows[row, column]
                    goes_low = (seen <= threshold[node]) | (missing_left[node] & (seen != seen))
                    at[row] = node + splits * (right[node] + (left[node] - right[node]) * goes_low - node)
                    credit[row, column] += value[at[row]] - value[node]
                    moving |= splits
