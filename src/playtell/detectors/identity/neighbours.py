"""Each account's nearest others, a tile at a time, with no matrix of all pairs."""

import math
from typing import NamedTuple

import numpy as np

from playtell.compiled import kernel
from playtell.runner.threads import in_threads

NEIGHBOURS = 40
TILE = 1024
MOST_EXACT = 150_000
"""Beyond this many accounts, only those that fall into the same cell in some round are compared."""
CELL = 16_000
ROUNDS = 8
_GLANCE = 64


class _Tile(NamedTuple):
    """Some rows that have the same views, and their nearest so far."""

    rows: np.ndarray
    has: int
    vectors: np.ndarray
    found: np.ndarray
    best: np.ndarray


def nearest(vectors: np.ndarray, has: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """The rows with the largest dot products for each row, or -1.

    `has` holds a bit for each view that a row has. A product is multiplied by `scales` of the bits that both have,
    and rows that share none are no neighbours.
    """
    found = np.full((len(vectors), NEIGHBOURS), -1)
    best = np.full(found.shape, -np.inf, np.float32)

    def compare(pair: tuple[_Tile, _Tile]) -> None:
        left, right = pair
        if shared := left.has & right.has:
            products, scale = left.vectors @ right.vectors.T, np.float32(scales[shared])
            _offer(products, scale, left.rows, left.found, left.best, right.rows, right.found, right.best)

    for cell in _cells(vectors):
        kinds = (cell[has[cell] == bits] for bits in np.unique(has[cell]))
        tiles = [
            _Tile(rows, int(has[rows[0]]), vectors[rows], found[rows], best[rows])
            for kind in kinds
            for rows in np.array_split(kind, math.ceil(len(kind) / TILE))
        ]
        for turn in range(len(tiles)):  # as in a tournament, a tile meets one other a turn, so threads share nothing
            opponents = ((one, (turn - one) % len(tiles)) for one in range(len(tiles)))
            in_threads(compare, [(tiles[one], tiles[other]) for one, other in opponents if one <= other])
        for tile in tiles:
            found[tile.rows], best[tile.rows] = tile.found, tile.best
    return found


def _cells(vectors: np.ndarray) -> list[np.ndarray]:
    rng = np.random.default_rng(0)

    def halved(rows: np.ndarray) -> list[np.ndarray]:
        if len(rows) <= CELL:
            return [rows]
        one, other = vectors[rng.choice(rows, 2, replace=False)]
        order = np.argsort(vectors[rows] @ (one - other), kind="stable")
        return [cell for half in np.array_split(rows[order], 2) for cell in halved(half)]

    everyone = np.arange(len(vectors))
    return [everyone] if len(vectors) <= MOST_EXACT else [cell for _ in range(ROUNDS) for cell in halved(everyone)]


@kernel
def _offer(
    products: np.ndarray,
    scale: np.float32,
    rows: np.ndarray,
    row_found: np.ndarray,
    row_best: np.ndarray,
    columns: np.ndarray,
    column_found: np.ndarray,
    column_best: np.ndarray,
) -> None:
    floors, same = column_best[:, -1].copy(), rows[0] == columns[0]
    for i in range(len(rows)):
        values, floor = products[i], row_best[i, -1]
        for first in range(0, len(columns), _GLANCE):
            # Few products beat either side's worst neighbour, and a loop without branches rules out many at once.
            end, wanted = min(first + _GLANCE, len(columns)), False
            for j in range(np.uint64(first), np.uint64(end)):
                wanted |= (values[j] * scale > floor) | (values[j] * scale > floors[j])
            for j in range(first, end if wanted else first):
                value = values[j] * scale
                if value > floor and not (same and i == j):
                    floor = _insert(row_best[i], row_found[i], value, columns[j])
                if value > floors[j] and not same:
                    floors[j] = _insert(column_best[j], column_found[j], value, rows[i])


@kernel
def _insert(best: np.ndarray, found: np.ndarray, value: float, other: int) -> float:
    listed = False
    for place in range(len(found)):
        listed |= found[place] == other
    if listed:
        return best[-1]
    place = len(best) - 1
    while place > 0 and best[place - 1] < value:
        best[place], found[place] = best[place - 1], found[place - 1]
        place -= 1
    best[place], found[place] = value, other
    return best[-1]
