"""Sums, angles and change points of many vectors at once. Vectors are the rows of a float32 array."""

import numpy as np

from playtell.compiled import kernel
from playtell.signals.segments import spread

_TINY = 1e-12
_CLOSEST = 0.999


def pool(vectors: np.ndarray, groups: np.ndarray, count: int, weights: np.ndarray | None = None) -> np.ndarray:
    """The weighted sum of each group's vectors. Group -1 is left out."""
    weights = np.ones(len(groups)) if weights is None else weights
    sums = np.zeros((count, vectors.shape[1]), np.float32)
    _pool(np.ascontiguousarray(vectors), groups.astype(np.int64), weights.astype(np.float32), sums)
    return sums


def averages(vectors: np.ndarray, groups: np.ndarray, count: int, weights: np.ndarray) -> np.ndarray:
    """Zeros for a group with no weight."""
    return pool(vectors, groups, count, weights) / total(weights, groups, count).clip(_TINY).astype(np.float32)[:, None]


def total(values: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """The sum of each group's values. Group -1 is left out."""
    return np.bincount(groups + 1, values, count + 1)[1:].astype(float)


def dots(left: np.ndarray, left_rows: np.ndarray, right: np.ndarray, right_rows: np.ndarray) -> np.ndarray:
    """The dot product of each pair of rows. Row -1 is a vector of zeros."""
    return _dots(left, left_rows.astype(np.int64), right, right_rows.astype(np.int64))


def squares(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", vectors, vectors)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(squares(vectors) + _TINY)[:, None]


def cosine(dot: np.ndarray, left_square: np.ndarray, right_square: np.ndarray) -> np.ndarray:
    return dot / np.sqrt(np.maximum(left_square * right_square, _TINY))


def likeness(cosines: np.ndarray) -> np.ndarray:
    return np.arctanh(cosines.clip(-_CLOSEST, _CLOSEST))


def runs_of(groups: np.ndarray) -> np.ndarray:
    """Where each run of equal values starts, then their number."""
    return np.append(np.flatnonzero(np.diff(groups, prepend=groups[:1] - 1)), len(groups))


def evenly(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[spread(np.array([0, len(rows)]), most)]


def best_splits(sums: np.ndarray, weights: np.ndarray, offsets: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """For each run of rows, the `allowed` row from which on they differ most from those before, or -1."""
    return _best_splits(np.ascontiguousarray(sums), weights.astype(np.float64), offsets, allowed.copy())


@kernel
def _pool(vectors: np.ndarray, groups: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(groups)):
        if groups[row] >= 0:
            target, vector, weight = sums[groups[row]], vectors[row], weights[row]
            for column in range(len(vector)):
                target[column] += weight * vector[column]


@kernel
def _dots(left: np.ndarray, left_rows: np.ndarray, right: np.ndarray, right_rows: np.ndarray) -> np.ndarray:
    products = np.zeros(len(left_rows))
    for pair in range(len(left_rows)):
        if left_rows[pair] >= 0 and right_rows[pair] >= 0:
            a, b, product = left[left_rows[pair]], right[right_rows[pair]], 0.0
            for column in range(len(a)):
                product += a[column] * b[column]
            products[pair] = product
    return products


@kernel
def _best_splits(sums: np.ndarray, weights: np.ndarray, offsets: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    splits = np.full(len(offsets) - 1, -1)
    width = sums.shape[1]
    for run in range(len(splits)):
        head, whole, head_weight, weight, best = np.zeros(width), np.zeros(width), 0.0, 0.0, 0.0
        for row in range(offsets[run], offsets[run + 1]):
            weight += weights[row]
            for column in range(width):
                whole[column] += sums[row, column]
        for row in range(offsets[run] + 1, offsets[run + 1]):
            head_weight += weights[row - 1]
            share, distance = head_weight / weight, 0.0
            for column in range(width):
                head[column] += sums[row - 1, column]
                distance += (head[column] - share * whole[column]) ** 2
            if allowed[row] and distance > best * share * (1 - share):
                splits[run], best = row, distance / (share * (1 - share))
    return splits
