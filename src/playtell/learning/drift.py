"""What ordinary accounts are like, feature by feature, and whether others have drifted from that."""

import warnings
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from playtell.compiled import kernel
from playtell.runner import in_batches

_NORMAL_SCORES = np.linspace(-3, 3, 49)
_SHARES = np.array([NormalDist().cdf(score) for score in _NORMAL_SCORES])
_MIDDLE = len(_SHARES) // 2


@dataclass(frozen=True)
class Reference:
    quantiles: np.ndarray
    """One row a feature, at even steps of the normal score; NaN for a feature that nobody had."""

    @classmethod
    def of(cls, values: np.ndarray) -> "Reference":
        quantiles = np.full((values.shape[1], len(_SHARES)), np.nan, np.float32)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # features that nobody has
            if values.size:
                quantiles[:] = np.nanquantile(values, _SHARES, axis=0).T
        return cls(quantiles)

    @property
    def medians(self) -> np.ndarray:
        return self.quantiles[:, _MIDDLE]

    def normal_scores(self, values: np.ndarray) -> np.ndarray:
        """How unusual each value is, from -3 to 3 deviations by its rank. A gap or a tie with the median is 0."""
        result = np.zeros(values.shape, np.float32)
        _normal_scores(np.require(values, np.float32, ["C", "W"]), np.array(self.quantiles), _NORMAL_SCORES, result)
        return result

    def outlyingness(self, values: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """How far each row lies out in the given directions."""
        directed = np.flatnonzero(directions)
        own, signs = Reference(self.quantiles[directed]), directions[directed].astype(np.float32)

        def of_batch(rows: np.ndarray) -> np.ndarray:
            outward = (own.normal_scores(rows[:, directed]) * signs).clip(0)
            return np.sqrt(np.einsum("ij,ij->i", outward, outward, dtype=np.float64))

        return in_batches(of_batch, values)

    def drifted(self, values: np.ndarray) -> np.ndarray:
        """The features on which the typical row lies over a deviation away, or that no row has any more."""
        vanished = np.isnan(values).all(axis=0) & ~np.isnan(self.medians)
        return vanished | (np.abs(np.median(self.normal_scores(values), axis=0)) > 1)


@kernel
def _normal_scores(values: np.ndarray, quantiles: np.ndarray, scores: np.ndarray, result: np.ndarray) -> None:
    for row in range(len(values)):
        for column in range(len(quantiles)):
            value, at = values[row, column], _MIDDLE
            # Counting out from the median stops at the near end of a run of ties, the cautious reading.
            for step in range(_MIDDLE):
                at += (quantiles[column, _MIDDLE + step] < value) - (quantiles[column, 1 + step] > value)
            result[row, column] = scores[at]
