"""From a raw score to *surprise*: minus the decimal logarithm of the share of innocents that score as high."""

import math
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from playtell.options import REVIEW_FACTOR, Options


def levels(false_alarms: float) -> tuple[float, float]:
    """The surprise needed for `review` and for `flagged`."""
    return -math.log10(REVIEW_FACTOR * false_alarms), -math.log10(false_alarms)


REVIEW, FLAG = levels(Options.false_alarms)
"""Scorers use the default budget's levels and never the user's, so that evidence is the same under any budget."""

_EVEN_SURPRISE = 2.0
_KNOTS = 200
_FAR = 1000
_TAIL_SHARE, _FEWEST_IN_A_TAIL = 0.05, 10
_QUANTILES_ABOVE = np.array([0.99, 0.95, 0.8, 0.5, 0.3, 0.2, 0.1, 0.05, 0.02])
_FEWEST_ABOVE_A_QUANTILE = 4
_MOST_FITTED = 8192
_TINY = 1e-6


def score_of(surprise: pl.Expr) -> pl.Expr:
    """0 to 1: 0.5 at one innocent in a hundred, 0.6 at one in a thousand."""
    surprise = surprise.cast(pl.Float64).fill_nan(None).clip(0, 1e6)
    return (surprise / (surprise + _EVEN_SURPRISE)).round(9)


def rate_of(score: pl.Expr) -> pl.Expr:
    """The share of innocents that score as high."""
    return 10 ** (_EVEN_SURPRISE * score / (score - 1))


@dataclass(frozen=True)
class Calibrator:
    """A curve that never falls, so that it keeps the ranking. Beyond its knots it is level."""

    scores: np.ndarray
    surprise: np.ndarray
    innocents: int = 0
    """The known innocents behind it, who support a rate of 1 in as many plus one. With none, it is an estimate."""

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return np.interp(scores, self.scores, self.surprise)

    @classmethod
    def through(cls, scores: np.ndarray, surprise: np.ndarray, tail_scale: float) -> "Calibrator":
        """Strictly rising through some of the points, then on by one for each `tail_scale` of score."""
        scores, first = np.unique(scores, return_index=True)
        from_top = np.r_[np.geomspace(1, len(scores), _KNOTS), np.linspace(1, len(scores), _KNOTS // 4)]
        kept = len(scores) - np.unique(from_top.round()).astype(int)[::-1]
        surprise = np.maximum.accumulate(surprise[first][kept]) + _TINY * np.arange(1, len(kept) + 1)
        scores, far = scores[kept], _FAR * max(tail_scale, _TINY)
        return cls(np.r_[scores[0] - far, scores, scores[-1] + far], np.r_[0, surprise, surprise[-1] + _FAR])

    @classmethod
    def declared(cls, start: float, step: float, most: float = _FAR) -> "Calibrator":
        """Nothing at `start`, and one more for each `step`, up to `most`."""
        return cls(np.array([start, start + most * step]), np.array([0.0, most]))

    @classmethod
    def exponential(cls, onset: float, scale: float) -> "Calibrator":
        """For the highest of many scores: an innocent has one above `onset`, and e times fewer each `scale` beyond."""
        steps = np.r_[np.linspace(-20, 10, 241), _FAR]
        return cls(onset + scale * steps, np.logaddexp(0, steps) / math.log(10))

    @classmethod
    def measured(cls, innocents: np.ndarray, weights: np.ndarray | None = None, gap: float = 0) -> "Calibrator":
        """By rank among the held-out scores of known innocents, and by a fitted tail beyond the highest.

        The tail is exponential with an uncertain scale (a Lomax distribution), so it is heavier the fewer fitted it.
        """
        ranks, top, scale = _rank_surprise(innocents, weights), _top(innocents), tail_scale(innocents, gap)
        beyond = top[-1] + scale * np.geomspace(0.1, _FAR, 40)
        tail = (len(top) - 1) * np.log10(1 + math.log(10) * (beyond - top[0]) / scale / len(top))
        tail += max(math.log10(len(innocents) / len(top)), ranks.max() + 0.1 - tail[0])
        body = cls.through(innocents, ranks, scale)
        return cls(np.r_[body.scores[:-1], beyond], np.r_[body.surprise[:-1], tail], len(innocents))

    @classmethod
    def by_quantiles(cls, scores: np.ndarray, weights: np.ndarray | None, least_scale: float) -> "Calibrator":
        """From twenty scores or more, among whose highest the guilty may hide: there the tail is exponential."""
        count = len(scores) if weights is None else max(weights.sum() ** 2 / (weights**2).sum(), 20)
        shares = _QUANTILES_ABOVE[count * _QUANTILES_ABOVE >= _FEWEST_ABOVE_A_QUANTILE]
        knots = np.quantile(scores, 1 - shares, weights=weights, method="inverted_cdf") + _TINY * np.arange(len(shares))
        surprise = -np.log10(shares)
        return cls.through(knots, surprise, max((knots[-1] - knots[-3]) / (surprise[-1] - surprise[-3]), least_scale))

    @classmethod
    def mixture(cls, unlisted: np.ndarray, posterior: np.ndarray, gap: float = 0) -> "Calibrator":
        """By the expected number of innocents who score as high, since hidden bots would fill a plain quantile."""
        share = _weight_from_top(unlisted, posterior) / max(posterior.sum(), _TINY)
        return cls.through(unlisted, -np.log10(share.clip(1e-30, 1)), tail_scale(unlisted, gap))

    def floored(self, review_from: float, flag_from: float) -> "Calibrator":
        """Bent down, where needed, so that it reaches each level no sooner than at the given score."""
        review = max(REVIEW, float(self(np.array(review_from))))
        flag = max(FLAG, review + 0.1, float(self(np.array(flag_from))))
        return self._bent(np.array([0, review, flag, flag + _FAR]), np.array([0, REVIEW, FLAG, FLAG + _FAR]))

    def below(self, most: float, start: float = 0) -> "Calibrator":
        """Flattened above the surprise `start`, so that it still ranks but never reaches `most`."""
        beyond, room = (self.surprise - start).clip(0), most - start
        return replace(self, surprise=self.surprise - beyond + room * beyond / (room + beyond))

    def checked(self, innocents: np.ndarray) -> "Calibrator":
        """Bent down wherever more of these known innocents score as high than it claims."""
        claimed = np.r_[0, self(innocents)]
        bend = self.through(claimed, np.minimum(claimed, np.r_[0, _rank_surprise(claimed[1:])]), 1)
        return replace(self._bent(bend.scores[1:], bend.surprise[1:]), innocents=len(innocents))

    def _bent(self, before: np.ndarray, after: np.ndarray) -> "Calibrator":
        scores = np.union1d(self.scores, np.interp(before, self.surprise, self.scores))
        return replace(self, scores=scores, surprise=np.minimum(self(scores), np.interp(self(scores), before, after)))


IDENTITY = Calibrator.declared(0, 1)
"""For a score that is a surprise already."""


def from_labels(bots: np.ndarray, others: np.ndarray, known: bool, weights: np.ndarray | None = None) -> Calibrator:
    """From the held-out scores of known bots and of the others: `known` innocents, or else the unlisted."""
    if not known:
        calibrator, flags_from = from_a_list(bots, others)
        return calibrator.floored(-np.inf, flags_from)
    usual = np.median(others)
    gap = np.quantile(bots, 0.25) - usual
    # Where bots stand far from everyone, being the oddest of the innocents is no reason for suspicion.
    return Calibrator.measured(others, weights, gap).floored(usual + gap / 4, usual + gap / 2)


def from_a_list(listed: np.ndarray, unlisted: np.ndarray, apart: float = np.inf) -> tuple[Calibrator, float]:
    """With the score from which the list is long enough to support a flag. By the rule of three, n bans cannot show
    that under 3 in n of the accounts that look like them are innocent.

    People on a ban list blur the fit. If it then misses most of the hidden bots, and the list parts into two groups
    so far `apart`, the level for review comes from the upper group alone.
    """
    posterior, doubt = posterior_of_innocence(listed, unlisted), min(3 / len(listed), 1)
    likelier_bot = lowest_where(unlisted, posterior < 0.5)
    gap = np.quantile(listed, 0.25) - np.median(unlisted)
    doubted = Calibrator.mixture(unlisted, doubt + (1 - doubt) * posterior, gap)
    review_from, flags_from = np.interp([REVIEW, FLAG], doubted.surprise, doubted.scores).tolist()
    whole = Calibrator.mixture(unlisted, posterior, gap).floored(max(likelier_bot, review_from), likelier_bot)
    missed = (whole(unlisted) >= REVIEW).mean() < hidden_share(listed, unlisted)[1] / 2
    if missed and (cut := apart_from(listed, apart)) is not None:
        flag_from = float(np.interp(FLAG, whole.surprise, whole.scores))
        return from_a_list(listed[listed >= cut], unlisted)[0].floored(-np.inf, flag_from), flags_from
    return whole, flags_from


def posterior_of_innocence(listed: np.ndarray, unlisted: np.ndarray) -> np.ndarray:
    """Of each unlisted account, where the listed are a random share of all bots.

    The model is P(listed | z) = share * sigmoid(slope * z + shift), fitted by maximum likelihood with weak priors.
    """
    from scipy.optimize import minimize
    from scipy.special import expit, log_expit

    everyone = np.r_[listed, unlisted]
    centre, spread = everyone.mean(), everyone.std() + _TINY
    (on, ons), (off, offs) = (_binned((scores - centre) / spread) for scores in (listed, unlisted))

    def cost(guess: np.ndarray) -> float:
        slope, shift, share = guess
        missed = np.logaddexp(log_expit(-share), log_expit(share) + log_expit(-slope * off - shift))
        likelihood = ((log_expit(share) + log_expit(slope * on + shift)) * ons).sum() + (missed * offs).sum()
        return (slope / 10) ** 2 / 2 + (shift / 20) ** 2 / 2 + (share / 2) ** 2 / 2 - likelihood

    slope, shift, share = minimize(cost, [2.0, -2.0, 0.0], bounds=[(0, None), (None, None), (None, None)]).x
    return expit(-(slope * (unlisted - centre) / spread + shift + log_expit(-share)))


def hidden_share(listed: np.ndarray, unlisted: np.ndarray) -> tuple[float, float, float]:
    """The share of the unlisted that are like the listed, with a 95% interval.

    Above a high enough score nearly all are, so their share there, over the listed's, gives it. The cut is the one
    whose estimate has the lowest upper bound, since innocents above a cut only ever add to it.
    """
    cuts = np.quantile(listed, np.linspace(0.05, 0.9, 18))
    known, found = ((scores[:, None] >= cuts).sum(axis=0) for scores in (listed, unlisted))
    per_account = len(listed) / known / len(unlisted)
    error = 2 * np.sqrt(found + 1 + found**2 * (1 / known - 1 / len(listed)))
    best = np.argmin((found + 1.5 * error) * per_account)
    estimate, low, high = ((found + sign * error)[best] * per_account[best] for sign in (0, -1, 1))
    return min(estimate, 1), float(np.clip(low, 0, 1)), min(high, 1)


def apart_from(scores: np.ndarray, deviations: float) -> float | None:
    """The cut between two groups of scores that lie so far apart (Ashman's D), or None if there are no such groups."""

    def separation(cut: float) -> float:
        low, high = scores[scores < cut], scores[scores >= cut]
        if min(len(low), len(high)) < 3:
            return 0.0
        return float((high.mean() - low.mean()) / np.sqrt((low.var() + high.var()) / 2 + _TINY))

    cut = max(np.linspace(np.nanquantile(scores, 0.1), np.nanquantile(scores, 0.9), 30), key=separation)
    if separation(cut) <= deviations:
        return None
    return float(scores[scores < cut].max() + scores[scores >= cut].min()) / 2


def lowest_where(scores: np.ndarray, condition: np.ndarray) -> float:
    """Of the scores that meet a condition; just above them all if none does."""
    return float(scores[condition].min() if condition.any() else scores.max() + tail_scale(scores))


def tail_scale(scores: np.ndarray, gap: float = 0) -> float:
    """The step in score that makes the top of the scores ten times rarer.

    Where they all tie, the `gap` between the typical innocent and the typical bot gives the scale.
    """
    top = _top(scores)
    return float(np.log(10) * max((top - top[0]).mean(), scores.std() / 4, gap / 50, _TINY))


def _binned(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Values and their counts: the scores themselves, or the means of narrow bins where there are many."""
    if len(scores) <= _MOST_FITTED:
        return scores, np.ones(len(scores))
    bins = ((scores - scores.min()) / (np.ptp(scores) + _TINY) * _MOST_FITTED).astype(np.int64)
    counts = np.bincount(bins)
    return np.bincount(bins, scores)[counts > 0] / counts[counts > 0], counts[counts > 0]


def _rank_surprise(scores: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    at_least = _weight_from_top(scores, np.ones(len(scores)) if weights is None else weights / weights.mean())
    return -np.log10((at_least + 0.5) / (len(scores) + 1))


def _weight_from_top(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each score, the total weight of those as high or higher."""
    rank = np.unique(-scores, return_inverse=True)[1]
    return np.cumsum(np.bincount(rank, weights))[rank]


def _top(scores: np.ndarray) -> np.ndarray:
    return np.sort(scores)[-max(int(_TAIL_SHARE * len(scores)), _FEWEST_IN_A_TAIL) :]
