"""How surprising a count is, where innocents differ in their own rates: a beta-binomial distribution."""

import math
from dataclasses import dataclass, replace

import numpy as np

from playtell.learning.sampling import trimmed

_TERMS = np.r_[0:24, np.unique(np.geomspace(24, 1e6, 64).astype(np.int64))]
_MOST_TRIALS = 100
"""No account weighs more than one with so many, or the busiest would set the rate."""
_FEWEST_ACCOUNTS = 8
_OUTLYING = 1.5
_HIGHEST_MEAN = 0.99


@dataclass(frozen=True)
class Rate:
    mean: float
    shape: float
    """The beta distribution's first parameter. With 1, one innocent in a hundred has five times a low mean."""

    @property
    def odds(self) -> float:
        return self.mean / (1 - self.mean)

    def surprise(self, count: np.ndarray, trials: np.ndarray) -> np.ndarray:
        """Of at least `count` in so many `trials`. Far terms of the sum stand for their neighbours."""
        from scipy.special import betaln, logsumexp

        pairs, which = np.unique(count.astype(np.int64) << 32 | trials, return_inverse=True)
        least, trials = pairs[:, None] >> 32, pairs[:, None] & 0xFFFFFFFF
        edges = np.minimum(least + _TERMS, trials + 1)
        counts, a, b = (
            np.minimum((edges[:, :-1] + edges[:, 1:] - 1) / 2, trials),
            self.shape,
            self.shape * (1 / self.mean - 1),
        )
        mass = betaln(counts + a, trials - counts + b) - betaln(a, b) - betaln(counts + 1, trials - counts + 1)
        tails = logsumexp(mass - np.log1p(trials), b=np.diff(edges), axis=1) if len(pairs) else np.empty(0)
        return np.where(count > 0, -tails[which] / math.log(10), 0).clip(0)

    def among(self, count: np.ndarray, trials: np.ndarray) -> "Rate":
        """With the mean of these accounts, if that is higher. The lower half sets out, and takes in whoever is like it,
        so that the guilty do not set the rate even where they are many."""
        if len(count) < _FEWEST_ACCOUNTS:
            return self
        rates, weights = count / trials, trials.clip(max=_MOST_TRIALS)

        def without(left_out: np.ndarray) -> Rate:
            kept = ~left_out if left_out.any() else rates <= np.median(rates)
            return pooled(kept)

        def pooled(kept: np.ndarray) -> Rate:
            mean = np.average(rates[kept], weights=weights[kept]) if kept.any() else 0
            return replace(self, mean=float(np.clip(mean, self.mean, _HIGHEST_MEAN)))

        return pooled(~trimmed(len(count), lambda out: without(out).surprise(count, trials) > _OUTLYING, 3, -1))
