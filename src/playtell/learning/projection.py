"""Linear discriminant analysis with accounts as their own labels: where people differ while each stays the same."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import qr

from playtell.learning.vectors import averages, total
from playtell.runner.threads import in_threads

MOST_DIMENSIONS = 800
FEWEST_DIMENSIONS = 30
DIMENSIONS_A_WINDOW = 0.3
LEAST_SHRINKAGE = 0.1
WINDOWS_FOR_HALF_WEIGHT = 3
SPREAD_OF_ANY_DIRECTION = 0.04
"""People who were not learned from differ a little in every direction."""
SKETCH_WIDTH = 3
_PARTS = 4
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
    """An orthonormal basis for about the `count` directions of most variance."""
    rows, width = values.shape
    if width <= count:
        return np.eye(width, dtype=np.float32)
    spread = values.T
    if rows > width:
        spread = np.sum(in_threads(lambda part: part.T @ part, np.array_split(values, _PARTS)), axis=0)
    # Halko's randomised range finder with one power step. Importing scikit-learn for it would take over a second.
    probes = np.random.RandomState(0).normal(size=(spread.shape[1], count)).astype(spread.dtype)
    return qr(spread @ (spread.T @ (spread @ probes)), mode="economic")[0]


def dimensions_for(windows: int, most: int) -> int:
    """An account's only window counts too: it shows how people differ, and shrinkage allows for the rest."""
    return int(np.clip(DIMENSIONS_A_WINDOW * windows, FEWEST_DIMENSIONS, min(most, MOST_DIMENSIONS)))


def scatter_of(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    weighted = points * np.sqrt(weights, dtype=np.float32)[:, None]
    return (weighted.T @ weighted).astype(float)


def within_whitener(points: np.ndarray, accounts: np.ndarray, weights: np.ndarray, scatter: np.ndarray) -> np.ndarray:
    """A matrix that makes the variation within accounts the same in every direction.

    Points of weight 0 are left out. `scatter` is `scatter_of` the others.
    """
    size, (means, amounts) = points.shape[1], _means(points, accounts, weights)
    freedom = np.count_nonzero(weights) - len(amounts)
    within = (scatter - scatter_of(means, amounts)) / max(freedom, 1)
    # Where accounts do not vary at all, as with one window each, the whole variance sets the scale.
    sphere = max(np.trace(within), 1e-3 * np.trace(scatter) / weights.sum(), _TINY) / size
    shrinkage = max(LEAST_SHRINKAGE, size / (size + freedom))
    return _whitener((1 - shrinkage) * within + shrinkage * sphere * np.eye(size)).astype(np.float32)


def discriminants(
    points: np.ndarray, accounts: np.ndarray, weights: np.ndarray, scatter: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`within_whitener`, then a stretch of what varies between accounts, with each column's stretch. Best first."""
    whitener, (means, amounts) = within_whitener(points, accounts, weights, scatter), _means(points, accounts, weights)
    shares = amounts / (amounts + WINDOWS_FOR_HALF_WEIGHT)
    shares /= shares.sum()
    spread, directions = np.linalg.eigh(scatter_of(means @ whitener, shares).astype(np.float32))
    between = np.maximum(spread - 2 * shares @ (1 / amounts), 0) + SPREAD_OF_ANY_DIRECTION
    stretch = np.sqrt(between / (between + 1)) / (1 + between) ** 0.25
    return whitener @ (directions * stretch)[:, ::-1].astype(np.float32), stretch[::-1]


def sketch_directions(means: np.ndarray) -> np.ndarray:
    """The few directions in which accounts differ most in one habit, which are enough to say how rare it is."""
    directions = np.zeros((means.shape[1], SKETCH_WIDTH), np.float32)
    basis = principal_directions(means, SKETCH_WIDTH)
    directions[:, : basis.shape[1]] = basis
    return directions


def _means(points: np.ndarray, accounts: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the accounts that have any weight, and that weight."""
    count = int(accounts.max()) + 1
    amounts = total(weights, accounts, count)
    return averages(points, accounts, count, weights)[amounts > 0], amounts[amounts > 0]


def _whitener(covariance: np.ndarray) -> np.ndarray:
    return np.linalg.inv(np.linalg.cholesky(covariance)).T
