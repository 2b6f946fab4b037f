"""What ordinary accounts are like, feature by feature."""

import warnings
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from playtell.compiled import kernel
from playtell.detectors.bots.examples import Examples, some_of

_NORMAL_SCORES = np.linspace(-3, 3, 49)
_SHARES = np.array([NormalDist().cdf(score) for score in _NORMAL_SCORES])
_MOST_ACCOUNTS = 20_000


@dataclass(frozen=True)
class Typical:
    quantiles: np.ndarray
    """One row a feature, at even steps of the normal score; NaN for a feature that nobody had."""
    tells: dict[str, float]

    @classmethod
    def of(cls, examples: Examples, ordinary: np.ndarray) -> "Typical":
        sample = examples.only(some_of(ordinary, _MOST_ACCOUNTS))
        quantiles = np.full((len(examples.features), len(_SHARES)), np.nan, np.float32)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # features that nobody has
            if len(sample) and sample.features:
                quantiles[:] = np.nanquantile(sample.by_account, _SHARES, axis=0).T
            tells = {tell.name: float(np.nanmedian(sample.column(tell.name))) for tell in examples.tells}
        return cls(quantiles, tells)

    @property
    def medians(self) -> np.ndarray:
        return self.quantiles[:, len(_SHARES) // 2]

    def normal_scores(self, values: np.ndarray) -> np.ndarray:
        """How unusual each value is, from -3 to 3 deviations by its rank. A gap or a tie with the median is 0."""
        return _normal_scores(np.require(values, np.float32, ["C", "W"]), np.array(self.quantiles), _NORMAL_SCORES)


@kernel
def _normal_scores(values: np.ndarray, quantiles: np.ndarray, scores: np.ndarray) -> np.ndarray:
    result = np.zeros(values.shape, np.float32)
    middle = len(scores) // 2
    for row in range(len(values)):
        for column in range(len(quantiles)):
            value, levels, at = values[row, column], quantiles[column], middle
            # Walking out from the median stops at the near end of a run of ties, the cautious reading.
            if value > levels[middle]:
                while at < len(scores) - 1 and levels[at] < value:
                    at += 1
            elif value < levels[middle]:
                while at > 0 and levels[at] > value:
                    at -= 1
            result[row, column] = scores[at]
    return result
