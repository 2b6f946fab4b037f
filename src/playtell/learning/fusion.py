"""Several surprises about one subject, within one false-alarm budget."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np


@dataclass(frozen=True)
class Fusion:
    rule: Literal["harmonic", "stouffer", "max"]
    """`harmonic` is the weighted harmonic mean of the rates: it suits sources of which any one may give a subject away,
    and holds however they depend on each other. `stouffer` adds up sources that all see the same thing. `max` takes
    the strongest, for sources whose calibration already allows for the others."""
    correlation: float = 0.0
    """For `stouffer`: what is allowed for between the sources' errors."""

    def __call__(self, surprise: np.ndarray, weight: np.ndarray, subject: np.ndarray, count: int) -> np.ndarray:
        """For each of `count` subjects; NaN for one with no surprise. One of no weight counts alone, and in full."""

        def highest(among: np.ndarray) -> np.ndarray:
            top = np.full(count, -np.inf)
            np.maximum.at(top, subject[among], surprise[among])
            return np.where(top > -np.inf, top, np.nan)

        def total(values: np.ndarray | float) -> np.ndarray:
            return np.bincount(whose, shares * values, count)

        shared = ~np.isnan(surprise) & (weight > 0) & (self.rule != "max")
        whose, shares, top = subject[shared], weight[shared], highest(shared)
        with np.errstate(invalid="ignore", divide="ignore"):
            if self.rule == "stouffer":
                from scipy.special import log_ndtr, ndtri_exp

                variance = (1 - self.correlation) * total(shares) + self.correlation * total(1) ** 2
                deviations = total(ndtri_exp(-surprise[shared].clip(1e-9) * math.log(10))) / np.sqrt(variance)
                fused = -log_ndtr(deviations) / math.log(10)
            else:
                fused = top + np.log10(total(10 ** (surprise[shared] - top[whose])) / total(1))
        return np.fmax(fused, highest(~np.isnan(surprise) & ~shared))


HARMONIC = Fusion("harmonic")
STOUFFER = Fusion("stouffer", 0.3)
"""An odd day shows in all of a person's signals."""
