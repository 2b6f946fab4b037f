"""Each vector's nearest others: by all products while that is affordable, and through an index beyond."""

import math
from typing import NamedTuple

import numpy as np

from playtell.compiled import kernel
from playtell.learning.sampling import evenly
from playtell.learning.vectors import dots
from playtell.runner import in_batches, in_threads

NEIGHBOURS = 40
MOST_EXACT = 150_000
TILE = 1024
CELLS_A_ROOT, SEARCHED_CELLS, SHORTLIST = 4, 384, 5 * NEIGHBOURS
"""The index has cells by the root of its rows. A row's shortlist comes from the nearest cells, by four-bit codes."""
_LEARNED_FROM_A_CELL, _LEARNING_STEPS = 40, 6
_GLANCE = 64


def nearest(vectors: np.ndarray, has: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """The rows with the largest dot products for each row, or -1.

    `has` holds a bit for each signal that a row has. A product is multiplied by `scales` of the bits that both have,
    and rows that share none are no neighbours.
    """
    kinds = [np.flatnonzero(has == bits) for bits in np.unique(has)]
    return (_exact if len(vectors) <= MOST_EXACT else _indexed)(vectors, has, scales, kinds)


def _indexed(vectors: np.ndarray, has: np.ndarray, scales: np.ndarray, kinds: list[np.ndarray]) -> np.ndarray:
    """With an index for the rows of each set of signals. Faiss keeps to one thread and the batches to one size, so the
    result does not depend on the cores."""
    import faiss

    def index_of(rows: np.ndarray) -> faiss.Index:
        faiss.omp_set_num_threads(1)
        width, cells = vectors.shape[1], int(CELLS_A_ROOT * math.sqrt(len(rows)))
        if len(rows) < _LEARNED_FROM_A_CELL * cells:
            index = faiss.index_factory(width, "Flat", faiss.METRIC_INNER_PRODUCT)
        else:
            codes = width if width % 2 else width // 2
            index = faiss.index_factory(width, f"RR{width},IVF{cells},PQ{codes}x4fs", faiss.METRIC_INNER_PRODUCT)
            lists = faiss.extract_index_ivf(index)
            lists.nprobe, lists.cp.niter = SEARCHED_CELLS, _LEARNING_STEPS
            index.train(vectors[evenly(rows, _LEARNED_FROM_A_CELL * cells)])
        for some in np.array_split(rows, 1 + len(rows) // 100_000):
            index.add(vectors[some])
        return index

    def search(rows: np.ndarray) -> np.ndarray:
        faiss.omp_set_num_threads(1)
        places = (index.search(vectors[rows], SHORTLIST)[1] for index in indexes)
        others = np.hstack([np.where(found >= 0, kind[found], -1) for kind, found in zip(kinds, places, strict=True)])
        shared = has[rows, None] & has[others]
        others[(shared == 0) | (others == rows[:, None])] = -1
        products = dots(vectors, np.repeat(rows, others.shape[1]), vectors, others.ravel()).reshape(others.shape)
        order = np.argsort(np.where(others >= 0, -products * scales[shared], np.inf), axis=1)[:, :NEIGHBOURS]
        return np.take_along_axis(others, order, axis=1).astype(np.int32)

    indexes = in_threads(index_of, kinds)
    return in_batches(search, np.arange(len(vectors)), 4000)


class _Tile(NamedTuple):
    """Some rows that have the same signals, and their nearest so far."""

    rows: np.ndarray
    vectors: np.ndarray
    found: np.ndarray
    best: np.ndarray


def _exact(vectors: np.ndarray, has: np.ndarray, scales: np.ndarray, kinds: list[np.ndarray]) -> np.ndarray:
    """Each product is worked out once, and offered to both of its rows."""
    found = np.full((len(vectors), NEIGHBOURS), -1, np.int32)
    tiles = [
        _Tile(rows, vectors[rows], found[rows], np.full((len(rows), NEIGHBOURS), -np.inf, np.float32))
        for kind in kinds
        for rows in np.array_split(kind, math.ceil(len(kind) / TILE))
    ]

    def compare(pair: tuple[_Tile, _Tile]) -> None:
        left, right = pair
        if shared := int(has[left.rows[0]]) & int(has[right.rows[0]]):
            products, floors = (left.vectors * np.float32(scales[shared])) @ right.vectors.T, right.best[:, -1].copy()
            if left is right:  # its rows are offered everything already
                np.fill_diagonal(products, -np.inf)
                floors[:] = np.inf
            _offer(products, floors, left.rows, left.found, left.best, right.rows, right.found, right.best)

    for turn in range(len(tiles)):  # as in a tournament, a tile meets one other a turn, so threads share nothing
        opponents = ((one, (turn - one) % len(tiles)) for one in range(len(tiles)))
        in_threads(compare, [(tiles[one], tiles[other]) for one, other in opponents if one <= other])
    for tile in tiles:
        found[tile.rows] = tile.found
    return found


@kernel
def _offer(
    products: np.ndarray,
    floors: np.ndarray,
    rows: np.ndarray,
    row_found: np.ndarray,
    row_best: np.ndarray,
    columns: np.ndarray,
    column_found: np.ndarray,
    column_best: np.ndarray,
) -> None:
    for i in range(len(rows)):
        values, floor = products[i], row_best[i, -1]
        for first in range(0, len(columns), _GLANCE):
            # Few products beat either side's worst neighbour, and a loop without branches rules out many at once.
            end, wanted = min(first + _GLANCE, len(columns)), False
            for j in range(np.uint64(first), np.uint64(end)):
                wanted |= (values[j] > floor) | (values[j] > floors[j])
            for j in range(first, end if wanted else first):
                if values[j] > floor:
                    floor = _insert(row_best[i], row_found[i], values[j], columns[j])
                if values[j] > floors[j]:
                    floors[j] = _insert(column_best[j], column_found[j], values[j], rows[i])


@kernel
def _insert(best: np.ndarray, found: np.ndarray, value: float, other: int) -> float:
    place = len(best) - 1
    while place > 0 and best[place - 1] < value:
        best[place], found[place] = best[place - 1], found[place - 1]
        place -= 1
    best[place], found[place] = value, other
    return best[-1]
