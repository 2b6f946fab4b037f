"""Each account's nearest others, a tile at a time, with no matrix of all pairs."""

import math

import numpy as np

from playtell.compiled import kernel

NEIGHBOURS = 40
TILE = 1024
MOST_EXACT = 150_000
"""Beyond this many accounts, only those that fall into the same cell in some round are compared."""
CELL = 16_000
ROUNDS = 8


def nearest(vectors: np.ndarray, has: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """The rows with the largest dot products for each row, or -1.

    `has` holds a bit for each view that a row has. A product is multiplied by `scales` of the bits that both have,
    and rows that share none are no neighbours.
    """
    found = np.full((len(vectors), NEIGHBOURS), -1)
    best = np.full(found.shape, -np.inf, np.float32)
    floors = best[:, -1].copy()
    has, scales = has.astype(np.int64), scales.astype(np.float32)
    for cell in _cells(vectors):
        tiles = [(rows, vectors[rows], has[rows]) for rows in np.array_split(cell, math.ceil(len(cell) / TILE))]
        for number, (rows, left, left_has) in enumerate(tiles):
            for columns, right, right_has in tiles[number:]:
                _offer(left @ right.T, rows, columns, left_has, right_has, scales, floors, best, found)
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
    rows: np.ndarray,
    columns: np.ndarray,
    row_has: np.ndarray,
    column_has: np.ndarray,
    scales: np.ndarray,
    floors: np.ndarray,
    best: np.ndarray,
    found: np.ndarray,
) -> None:
    for i in range(len(rows)):
        row = rows[i]
        for j in range(i + 1 if rows[0] == columns[0] else 0, len(columns)):
            shared = row_has[i] & column_has[j]
            value, column = products[i, j] * scales[shared], columns[j]
            if value > floors[row] and shared:
                floors[row] = _insert(best[row], found[row], value, column)
            if value > floors[column] and shared:
                floors[column] = _insert(best[column], found[column], value, row)


@kernel
def _insert(best: np.ndarray, found: np.ndarray, value: float, other: int) -> float:
    for listed in found:
        if listed == other:
            return best[-1]
    place = len(best) - 1
    while place > 0 and best[place - 1] < value:
        best[place], found[place] = best[place - 1], found[place - 1]
        place -= 1
    best[place], found[place] = value, other
    return best[-1]
