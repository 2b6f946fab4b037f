"""Real points against forged ones, and how high clean play scores."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.detectors.folds import balanced_weights, thinned
from playtell.detectors.trees import Trees, boost
from playtell.runner.threads import in_threads
from playtell.signals.events import stable_hash
from playtell.signals.tracker import Points

FOLDS = 2
SPELL = 120
"""Points that count as one chance of a false alarm."""

_FEWEST_POINTS = 300
_MOST_REAL, _MOST_FORGED = 40_000, 20_000
_SMOOTHING = 2
"""Points on either side."""
_PLAINLY_FORGED = 5.0
_TAIL = (0.2, 0.05)
_NARROWEST_TAIL = 0.5
_SMALL_SAMPLE_SPELLS = 30


@dataclass(frozen=True)
class Learner:
    trees: list[Trees]
    """One for each fold of accounts, learned from the other accounts."""
    level: float
    """The score that a fifth of clean spells reach."""
    spread: float
    """Above that level, the share falls by a factor of e over this distance."""

    def scores(self, points: Points) -> np.ndarray:
        return _scores(self.trees, points)

    def surprise(self, scores: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Of reaching each score somewhere in a clean session with that many points."""
        expected = np.log(_TAIL[0] * np.maximum(points / SPELL, 1)) - (scores - self.level) / self.spread
        return np.logaddexp(0, -expected) / math.log(10)


def learn(real: Points, forged: Points, clean: bool) -> Learner | None:
    """None with too little data. Unless the real points are known to be `clean`, anomalies among them are set aside."""
    real_fold, forged_fold = _folds(real), _folds(forged)
    if min(np.bincount(fold, minlength=FOLDS).min() for fold in (real_fold, forged_fold)) < _FEWEST_POINTS:
        return None

    def grow(innocent: np.ndarray) -> list[Trees]:
        def without(fold: int) -> Trees:
            negatives = real.values[thinned(np.flatnonzero(innocent & (real_fold != fold)), _MOST_REAL)]
            positives = forged.values[thinned(np.flatnonzero(forged_fold != fold), _MOST_FORGED)]
            y = np.repeat([0, 1], [len(negatives), len(positives)])
            x = np.concatenate([negatives, positives])
            return boost(x, y, balanced_weights(y), trees=50, leaves=24, rate=0.25, extra_trees=False)

        return in_threads(without, list(range(FOLDS)))

    trees = grow(np.ones(len(real_fold), bool))
    scores = _scores(trees, real)
    if not clean and (scores > _PLAINLY_FORGED / 2).any():
        trees = grow(scores <= _PLAINLY_FORGED / 2)
        scores = _scores(trees, real)
    return Learner(trees, *_tail(scores))


def _folds(points: Points) -> np.ndarray:
    accounts = points.sessions["account"]
    judged = accounts.gather(np.unique(points.session)).unique()
    fold = pl.Series(stable_hash(judged) % FOLDS, dtype=pl.Int64)
    return accounts.replace_strict(judged, fold, default=0, return_dtype=pl.Int64).to_numpy()[points.session]


def _scores(trees: list[Trees], points: Points) -> np.ndarray:
    fold, odds = _folds(points), np.empty(len(points.session))
    for number, each in enumerate(trees):
        odds[fold == number] = each.predict(points.values[fold == number])
    return _smoothed(odds, points.runs)


def _tail(scores: np.ndarray) -> tuple[float, float]:
    """An exponential tail through two quantiles of the spells' peaks, made wider where there are few spells."""
    peaks = np.maximum.reduceat(scores, np.arange(0, len(scores), SPELL))
    peaks = peaks[peaks <= max(_PLAINLY_FORGED, np.median(peaks))]
    level, higher = np.quantile(peaks, 1 - np.array(_TAIL))
    spread = max((higher - level) / math.log(_TAIL[0] / _TAIL[1]), _NARROWEST_TAIL)
    return float(level), float(spread * (1 + _SMALL_SAMPLE_SPELLS / (len(peaks) + _SMALL_SAMPLE_SPELLS)))


@kernel
def _smoothed(values: np.ndarray, runs: np.ndarray) -> np.ndarray:
    means = np.empty_like(values)
    for run in range(len(runs) - 1):
        for point in range(runs[run], runs[run + 1]):
            low, high = max(point - _SMOOTHING, runs[run]), min(point + _SMOOTHING + 1, runs[run + 1])
            total = 0.0
            for other in range(low, high):
                total += values[other]
            means[point] = total / (high - low)
    return means
