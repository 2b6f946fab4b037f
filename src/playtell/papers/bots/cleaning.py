"""From features with gaps and long tails to the tidy matrix that textbook classifiers need."""

from dataclasses import dataclass

import numpy as np

MOST_DEVIATIONS = 10


@dataclass(frozen=True)
class Cleaning:
    columns: np.ndarray
    """Those that are kept."""
    medians: np.ndarray
    means: np.ndarray
    deviations: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray) -> "Cleaning":
        """Columns that are empty or constant in `x` are dropped."""
        columns = np.flatnonzero(np.fmax.reduce(x, initial=-np.inf) > np.fmin.reduce(x, initial=np.inf))
        medians = np.nanmedian(x[:, columns], axis=0)
        filled = _filled_logs(x[:, columns], medians)
        deviations = filled.std(axis=0, dtype=np.float64)
        return cls(columns, medians, filled.mean(axis=0, dtype=np.float64), np.where(deviations > 0, deviations, 1))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        standard = (_filled_logs(x[:, self.columns], self.medians) - self.means) / self.deviations
        return standard.clip(-MOST_DEVIATIONS, MOST_DEVIATIONS)

    def keeping(self, places: np.ndarray) -> "Cleaning":
        return Cleaning(self.columns[places], self.medians[places], self.means[places], self.deviations[places])


def _filled_logs(x: np.ndarray, medians: np.ndarray) -> np.ndarray:
    filled = np.where(np.isnan(x), medians, x)
    return np.sign(filled) * np.log1p(np.abs(filled))
