"""Linear discriminant analysis with accounts as their own labels: where people differ while each stays the same."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import cholesky, eigh, qr, solve_triangular

from playtell.learning.vectors import averages, pool, product, total
from playtell.runner import in_threads

MOST_DIMENSIONS = {50: 800, 200: 416}
"""By the number of accounts. Many show where people differ; after a few, a stranger may differ anywhere."""
FEWEST_DIMENSIONS = 30
DIMENSIONS_A_WINDOW = 0.3
LEAST_SHRINKAGE = 0.1
WINDOWS_FOR_HALF_WEIGHT = 3
SPREAD_OF_ANY_DIRECTION = 0.04
"""People who were not learned from differ a little in every direction."""
SKETCH_WIDTH = 3
_ROWS_A_DIRECTION, _FEWEST_ROWS = 10, 4000
_WIDEST_EXACT = 700
_ROWS_A_BLOCK = 1024
_TIE_BREAK = 0.02
_TINY = 1e-9


def standardise(values: np.ndarray, weights: np.ndarray, widths: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """Centre and scale `values` in place, so that no column or block drowns the rest. Return the centre and scale."""
    shares = (weights / weights.sum()).astype(np.float32)
    centre = shares @ values
    values -= centre
    variance = np.einsum("i,ij,ij->j", shares, values, values)
    scale = np.zeros_like(centre)
    for end, width in zip(np.cumsum(widths), widths, strict=True):
        block = variance[end - width : end]
        if block.sum() > _TINY:
            softened = 1 / (block + block.mean())
            scale[end - width : end] = np.sqrt(softened) / (block @ softened) ** 0.25
    values *= scale
    return centre, scale


def principal_directions(values: np.ndarray, count: int) -> np.ndarray:
    """An orthonormal basis for about the `count` directions of most variance, or for all where there are fewer."""
    rows, width = values.shape
    if width <= count:
        return np.eye(width, dtype=np.float32)
    some = values[:: 1 + rows // max(_ROWS_A_DIRECTION * count, _FEWEST_ROWS)]

    def spread() -> np.ndarray:
        return np.add(*in_threads(lambda half: half.T @ half, np.array_split(some, 2)))

    if width <= _WIDEST_EXACT:
        return eigh(spread(), driver="evd", check_finite=False)[1][:, : -count - 1 : -1]
    # Halko's range finder, from sums of the rows. Importing scikit-learn for it would take over a second.
    basis = pool(values, np.arange(rows) % count, count)
    # Two power steps with the covariance, or one without where that costs less than the covariance itself.
    for factor in [spread()] * 2 if width <= 4 * count else [some.T, some]:
        basis = product(basis, factor, rows=count // 2 + 1)
    return qr(basis.T, mode="economic", check_finite=False)[0]


def dimensions_for(windows: int, accounts: int, most: int) -> int:
    """An account's only window counts too: it shows how people differ, and shrinkage allows for the rest."""
    useful = np.interp(accounts, list(MOST_DIMENSIONS), list(MOST_DIMENSIONS.values()))
    return int(np.clip(DIMENSIONS_A_WINDOW * windows, FEWEST_DIMENSIONS, min(most, useful)))


def scatter_of(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    rows, scatter = np.flatnonzero(weights), np.zeros((points.shape[1],) * 2, np.float32)
    for some in np.array_split(rows, 1 + len(rows) // _ROWS_A_BLOCK):
        block = points[some]
        block *= np.sqrt(weights[some], dtype=np.float32)[:, None]
        scatter += block.T @ block
    return scatter


class Accounts:
    """How accounts vary within and between. Points of weight 0 are left out; `scatter` is `scatter_of` the others."""

    def __init__(self, points: np.ndarray, accounts: np.ndarray, weights: np.ndarray, scatter: np.ndarray) -> None:
        size, count = points.shape[1], int(accounts.max()) + 1
        amounts = total(weights, accounts, count)
        self._means, self._amounts = averages(points, accounts, count, weights)[amounts > 0], amounts[amounts > 0]
        freedom = int(np.count_nonzero(weights)) - len(self._amounts)
        within = (scatter - scatter_of(self._means, self._amounts)) / max(freedom, 1)
        # Where accounts do not vary at all, as with one window each, the whole variance sets the scale.
        sphere = max(np.trace(within), 1e-3 * np.trace(scatter) / weights.sum(), _TINY) / size
        shrinkage, identity = max(LEAST_SHRINKAGE, size / (size + freedom)), np.eye(size, dtype=np.float32)
        self._floor = float(shrinkage * sphere)
        root = cholesky((1 - shrinkage) * within + self._floor * identity, check_finite=False)
        self.whitener = solve_triangular(root, identity, check_finite=False)
        """Makes the variation within accounts the same in every direction."""

    def discriminants(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The whitener, then a stretch of what varies between accounts, with each column's stretch. Best first."""
        whitener, amounts = self.whitener, self._amounts
        shares = amounts / (amounts + WINDOWS_FOR_HALF_WEIGHT)
        shares /= shares.sum()
        # Few accounts differ in few directions. Of the others, those in which the windows vary at all come first.
        unused = whitener.T @ whitener * (_TIE_BREAK * self._floor)
        between = scatter_of(self._means @ whitener, shares) - unused
        spread, directions = (each[..., : -count - 1 : -1] for each in eigh(between, driver="evd", check_finite=False))
        spread = np.maximum(spread - 2 * shares @ (1 / amounts), 0) + SPREAD_OF_ANY_DIRECTION
        stretch = np.sqrt(spread / (spread + 1)) / (1 + spread) ** 0.25
        return whitener @ (directions * stretch.astype(np.float32)), stretch


def sketch_directions(means: np.ndarray) -> np.ndarray:
    """The few directions in which accounts differ most in one habit, which are enough to say how rare it is."""
    directions = np.zeros((means.shape[1], SKETCH_WIDTH), np.float32)
    basis = principal_directions(means, SKETCH_WIDTH)
    directions[:, : basis.shape[1]] = basis
    return directions
