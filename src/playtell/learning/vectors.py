"""Sums, angles and change points of many vectors, which are the rows of a float32 array."""

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.runner import in_threads

_TINY = 1e-12
_CLOSEST = 0.999
_SLAB = 256
_VALUES_A_BATCH = 1 << 17


def pool(
    vectors: np.ndarray,
    groups: np.ndarray,
    count: int,
    weights: np.ndarray | None = None,
    rows: np.ndarray | None = None,
) -> np.ndarray:
    """The weighted sum of each group's vectors. `groups` are those of all vectors, or of some `rows`; -1 is none."""
    weights = np.ones(len(vectors)) if weights is None else weights
    rows = np.arange(len(groups)) if rows is None else rows
    sums = np.zeros((count, vectors.shape[1]), np.float32)
    _pool(_floats(vectors), rows, groups.astype(np.int64), weights.astype(np.float32), sums)
    return sums


def averages(vectors: np.ndarray, groups: np.ndarray, count: int, weights: np.ndarray) -> np.ndarray:
    """Zeros for a group with no weight."""
    return pool(vectors, groups, count, weights) / total(weights, groups, count).clip(_TINY).astype(np.float32)[:, None]


def total(values: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """The sum of each group's values. Group -1 is left out."""
    return np.bincount(groups + 1, values, count + 1)[1:].astype(float)


def product(vectors: np.ndarray, matrix: np.ndarray, rows: int = 480) -> np.ndarray:
    """`vectors @ matrix` on every core, so many `rows` at a time."""
    products = np.empty((len(vectors), matrix.shape[1]), np.float32)

    def multiply(first: int) -> None:
        np.matmul(vectors[first : first + rows], matrix, out=products[first : first + rows])

    in_threads(multiply, range(0, len(vectors), rows))
    return products


def projected(vectors: np.ndarray, centre: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`(vectors - centre) @ matrix` for vectors with many zeros.

    BLAS would round a row by its place in the batch, which follows the partitions.
    """
    points = np.tile(-(centre @ matrix.astype(float)).astype(np.float32), (len(vectors), 1))
    _project(_floats(vectors), _floats(matrix), np.empty(_SLAB + 4, np.uint64), points)
    return points


def dots(left: np.ndarray, left_rows: np.ndarray, right: np.ndarray, right_rows: np.ndarray) -> np.ndarray:
    """The dot product of each pair of rows. Row -1 is a vector of zeros."""
    products, pairs = np.zeros(len(left_rows)), np.flatnonzero((left_rows >= 0) & (right_rows >= 0))
    for some in np.array_split(pairs, 1 + len(pairs) * left.shape[1] // _VALUES_A_BATCH):
        products[some] = np.einsum("ij,ij->i", left.take(left_rows[some], 0), right.take(right_rows[some], 0))
    return products


def squares(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", vectors, vectors)


def lengths(vectors: np.ndarray) -> np.ndarray:
    """Never 0."""
    return np.sqrt(squares(vectors) + _TINY)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / lengths(vectors)[:, None]


def cosine(dot: np.ndarray, left_square: np.ndarray, right_square: np.ndarray) -> np.ndarray:
    return dot / np.sqrt(np.maximum(left_square * right_square, _TINY))


def likeness(cosines: np.ndarray) -> np.ndarray:
    return np.arctanh(cosines.clip(-_CLOSEST, _CLOSEST))


def runs_of(groups: np.ndarray) -> np.ndarray:
    """Where each run of equal values starts, then their number."""
    return np.append(np.flatnonzero(np.diff(groups, prepend=groups[:1] - 1)), len(groups))


def positions(wanted: pl.Series, among: pl.Series) -> np.ndarray:
    """Of each wanted value in a series of distinct ones, or -1."""
    numbered = among.to_frame("key").with_row_index("position")
    if 10 * len(wanted) < len(among):  # or the join would hash all of them
        numbered = numbered.filter(pl.col("key").is_in(wanted.implode()))
    found = wanted.to_frame("key").join(numbered, on="key", how="left", maintain_order="left")
    return found["position"].cast(pl.Int64).fill_null(-1).to_numpy()


def best_splits(sums: np.ndarray, weights: np.ndarray, offsets: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """For each run of rows, the `allowed` row from which on they differ most from those before, or -1."""
    splits, runs = np.full(len(offsets) - 1, -1), np.unique(np.searchsorted(offsets, np.flatnonzero(allowed), "right"))
    head, whole = np.empty((2, sums.shape[1]))
    _best_splits(_floats(sums), weights.astype(float), offsets.copy(), allowed.copy(), runs - 1, head, whole, splits)
    return splits


def _floats(vectors: np.ndarray) -> np.ndarray:
    """One layout, so that each kernel is compiled once."""
    return np.require(vectors, np.float32, ["C", "W"])


@kernel
def _pool(vectors: np.ndarray, rows: np.ndarray, groups: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    for place in range(len(rows)):
        row, group, weight = rows[place], groups[place], weights[rows[place]]
        if group >= 0 and weight:
            for column in range(sums.shape[1]):
                sums[group, column] += weight * vectors[row, column]


@kernel
def _project(vectors: np.ndarray, matrix: np.ndarray, found: np.ndarray, points: np.ndarray) -> None:
    """A slab of the matrix stays in the cache, and four of its rows are added at a time."""
    for first in range(0, len(matrix), _SLAB):
        for row in range(len(vectors)):
            vector, point, count = vectors[row], points[row], 0
            for place in range(first, min(first + _SLAB, len(matrix))):
                found[count] = place
                count += vector[place] != 0
            for at in range(0, count - 3, 4):
                i, j, k, m = found[at], found[at + 1], found[at + 2], found[at + 3]
                a, b, c, d = vector[i], vector[j], vector[k], vector[m]
                for n in range(len(point)):
                    point[n] += (a * matrix[i, n] + b * matrix[j, n]) + (c * matrix[k, n] + d * matrix[m, n])
            for at in range(count - count % 4, count):
                i = found[at]
                a = vector[i]
                for n in range(len(point)):
                    point[n] += a * matrix[i, n]


@kernel
def _best_splits(
    sums: np.ndarray,
    weights: np.ndarray,
    offsets: np.ndarray,
    allowed: np.ndarray,
    runs: np.ndarray,
    head: np.ndarray,
    whole: np.ndarray,
    splits: np.ndarray,
) -> None:
    for run in runs:
        head_weight = weight = best = 0.0
        for column in range(len(whole)):
            head[column] = whole[column] = 0
        for row in range(offsets[run], offsets[run + 1]):
            weight += weights[row]
            for column in range(len(whole)):
                whole[column] += sums[row, column]
        for row in range(offsets[run] + 1, offsets[run + 1]):
            head_weight += weights[row - 1]
            share, distance = head_weight / weight, 0.0
            for column in range(len(whole)):
                head[column] += sums[row - 1, column]
                apart = head[column] - share * whole[column]
                distance += apart * apart
            if allowed[row] and distance > best * share * (1 - share):
                splits[run], best = row, distance / (share * (1 - share))
