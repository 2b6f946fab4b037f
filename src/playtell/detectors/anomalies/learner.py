"""Real points against forged ones, and how high clean play scores."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from playtell.detectors.folds import thinned
from playtell.detectors.trees import Trees, boost
from playtell.runner import in_threads
from playtell.signals.events import stable_hash
from playtell.signals.tracker import Points

FOLDS = 2
SPELL = 120
"""Points that count as one chance of a false alarm."""

_FEWEST_POINTS = 300
_MOST_REAL, _MOST_ROUGH, _MOST_FORGED = 50_000, 5_000, 35_000
_SHARES = (1.0, 0.1, 0.5)
"""The weight of the real, the rough and the forged points."""

_MOST_ROUNDS = 4
_SETTLED_SHARE = 0.005
_DOUBTED_ODDS = 2.0
_LASTING_ODDS = -0.5
_DOUBTED_POINTS = 11
_DOUBTED_SPELL = 0.2
_DOUBTED_SESSION = 0.05
_PLAINLY_FORGED = 5.5

_TAIL = (0.1, 0.02)
_SPREADS = (0.9, 1.15)
"""True log-odds would give a spread of 1. Much more comes from cheats among the real points."""
_SMALL_SAMPLE_SPELLS = 40
_EDGE_SPREADS = 1.5
_RARE_SPREADS = 2.5
_LASTING_GAIN = 0.1


@dataclass(frozen=True)
class Learner:
    trees: list[Trees]
    """One for each fold of accounts, learned from the other accounts."""
    level: float
    """The score that a tenth of clean spells reach."""
    spread: float
    """Above that level, the share falls by a factor of e over this distance."""

    @property
    def edge(self) -> float:
        """A stretch lasts while the score stays above this."""
        return self.level + _EDGE_SPREADS * self.spread

    def scores(self, points: Points) -> np.ndarray:
        return _scores(self.trees, points)

    def strengths(self, scores: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """Of each stretch: its peak, and more for staying where clean play hardly ever gets.

        Trees give bounded scores, so by its peak alone nothing could be flagged in a session of many hours.
        """
        beyond = (scores - self.level - _RARE_SPREADS * self.spread).clip(0)
        return np.maximum.reduceat(scores, starts) + _LASTING_GAIN * np.add.reduceat(beyond, starts)

    def surprise(self, scores: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Of reaching each score somewhere in a clean session with that many points."""
        expected = np.log(_TAIL[0] * np.maximum(points / SPELL, 1)) - (scores - self.level) / self.spread
        return np.logaddexp(0, -expected) / math.log(10)


def learn(real: Points, rough: Points, forged: Points, clean: bool) -> Learner | None:
    """None with too little data. Unless the real points are known to be `clean`, anomalies among them are set aside."""
    sides = [(points.values, _folds(points)) for points in (real, rough, forged)]
    if min(np.bincount(folds, minlength=FOLDS).min() for _, folds in sides[::2]) < _FEWEST_POINTS:
        return None

    def grow(doubted: np.ndarray, trees: int, leaves: int) -> list[Trees]:
        trusted = ~doubted, _in_trusted_sessions(rough, real, doubted), True

        def without(fold: int) -> Trees:
            parts = [
                values[thinned(np.flatnonzero((folds != fold) & usable), most)]
                for (values, folds), usable, most in zip(
                    sides, trusted, (_MOST_REAL, _MOST_ROUGH, _MOST_FORGED), strict=True
                )
            ]
            sizes = np.array([len(part) for part in parts])
            weights = np.repeat(_SHARES / sizes.clip(1), sizes) * sizes.sum() / sum(_SHARES)
            y = np.repeat([False, False, True], sizes)
            return boost(np.concatenate(parts), y, weights, trees=trees, leaves=leaves, rate=0.25, extra_trees=False)

        return in_threads(without, range(FOLDS))

    doubted = np.zeros(len(real.session), bool)
    for _ in range(0 if clean else _MOST_ROUNDS):
        earlier, doubted = doubted, _doubted(_scores(grow(doubted, trees=20, leaves=8), real))
        if doubted.mean() - earlier.mean() < _SETTLED_SHARE:
            break
    trees = grow(doubted, trees=64, leaves=28)
    return Learner(trees, *_tail(_scores(trees, real), doubted))


def _doubted(scores: np.ndarray) -> np.ndarray:
    """Cheats among the real points lower their own scores, so a long even chance counts as well as a high one."""
    window = np.ones(_DOUBTED_POINTS) / _DOUBTED_POINTS
    lasting = np.convolve(scores, window, "same") > _LASTING_ODDS
    return (scores > _DOUBTED_ODDS) | (np.convolve(lasting, window, "same") > 0)


def _in_trusted_sessions(points: Points, real: Points, doubted: np.ndarray) -> np.ndarray:
    """A glitch that was put into a cheat is not innocent."""
    doubts, sizes = (np.bincount(real.session, weights, real.sessions.height) for weights in (doubted, None))
    known = real.sessions.with_columns(trusted=doubts <= _DOUBTED_SESSION * sizes)
    sessions = points.sessions.join(known, on=real.sessions.columns, how="left", maintain_order="left")
    return sessions["trusted"].to_numpy()[points.session]


def _folds(points: Points) -> np.ndarray:
    accounts = points.sessions["account"]
    judged = accounts.filter(np.bincount(points.session, minlength=len(accounts)) > 0).unique()
    fold = pl.Series(stable_hash(judged) % FOLDS, dtype=pl.Int64)
    return accounts.replace_strict(judged, fold, default=0, return_dtype=pl.Int64).to_numpy()[points.session]


def _scores(trees: list[Trees], points: Points) -> np.ndarray:
    """The mean log-odds of each point and its neighbours in the run."""
    fold, odds = _folds(points), np.empty(len(points.session))
    for number, each in enumerate(trees):
        own = fold == number
        odds[own] = each.predict(points.values if own.all() else points.values[own])
    before, after = np.roll(odds, 1), np.roll(odds, -1)
    firsts, lasts = points.runs[:-1], points.runs[1:] - 1
    before[firsts], after[lasts] = after[firsts], before[lasts]
    return (before + odds + after) / 3


def _tail(scores: np.ndarray, doubted: np.ndarray) -> tuple[float, float]:
    """An exponential tail through two quantiles of the spells' peaks, made wider where there are few spells."""
    spells = np.arange(0, len(scores), SPELL)
    peaks, doubts = np.maximum.reduceat(scores, spells), np.add.reduceat(doubted, spells, dtype=np.int64)
    peaks = peaks[doubts <= max(_DOUBTED_SPELL * SPELL, np.median(doubts))]
    peaks = peaks[peaks <= max(_PLAINLY_FORGED, np.median(peaks))]
    level, higher = np.quantile(peaks, 1 - np.array(_TAIL))
    spread = np.clip((higher - level) / math.log(_TAIL[0] / _TAIL[1]), *_SPREADS)
    return float(level), float(spread * (1 + _SMALL_SAMPLE_SPELLS / (len(peaks) + _SMALL_SAMPLE_SPELLS)))
