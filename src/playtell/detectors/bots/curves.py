"""Calibration: from a learner's raw score to surprise."""

from dataclasses import dataclass

import numpy as np

from playtell.detectors.verdicts import levels
from playtell.options import Options

REVIEW, FLAG = levels(Options.false_alarms)
"""Curves are held back at the default budget's two levels, which keeps them cautious at any other budget."""

_KNOTS = 200
_TAIL_SHARE = 0.05
_TINY = 1e-6
_MOST_FITTED = 8192


@dataclass(frozen=True)
class Curve:
    """Strictly rising, so that it keeps the ranking."""

    scores: np.ndarray
    surprise: np.ndarray

    @classmethod
    def through(cls, scores: np.ndarray, surprise: np.ndarray, decade: float) -> "Curve":
        """Through some of the points, then on by one for each `decade` of score."""
        scores, first = np.unique(scores, return_index=True)
        from_top = np.unique(
            np.r_[np.geomspace(1, len(scores), _KNOTS), np.linspace(1, len(scores), _KNOTS // 4)].round()
        )
        kept = len(scores) - from_top.astype(int)[::-1]
        scores, surprise = (
            scores[kept],
            np.maximum.accumulate(surprise[first][kept]) + _TINY * np.arange(1, len(kept) + 1),
        )
        decade = max(decade, _TINY)
        far = 1000
        return cls(
            np.r_[scores[0] - far * decade, scores, scores[-1] + far * decade], np.r_[0, surprise, surprise[-1] + far]
        )

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return np.interp(scores, self.scores, self.surprise)

    def held_back(self, review_from: float, flag_from: float) -> "Curve":
        """The curve bent down, where needed, so that it reaches each level no sooner than at the given score."""
        review = max(REVIEW, float(self(np.array(review_from))))
        flag = max(FLAG, review + 0.1, float(self(np.array(flag_from))))
        top = max(self.surprise[-1], flag + 1)
        scores = np.union1d(self.scores, np.interp([review, flag], self.surprise, self.scores))
        return Curve(scores, np.interp(self(scores), [0, review, flag, top], [0, REVIEW, FLAG, FLAG + top - flag]))


def calibrated(bots: np.ndarray, others: np.ndarray, measured: bool, weights: np.ndarray | None = None) -> Curve:
    """From the held-out scores of known bots and of the others: known innocents if `measured`, else the unlisted."""
    usual = np.median(others)
    gap = np.quantile(bots, 0.25) - usual
    if measured:
        # Where bots stand far from everyone, being the oddest of the innocents is no reason for suspicion.
        return measured_curve(others, weights, gap).held_back(usual + gap / 4, usual + gap / 2)
    innocent = innocence(bots, others)
    likelier_bot = lowest_score_where(others, innocent < 0.5)
    return estimated_curve(others, innocent, gap).held_back(likelier_bot, likelier_bot)


def measured_curve(innocents: np.ndarray, weights: np.ndarray | None = None, gap: float = 0) -> Curve:
    """By rank among known innocents' held-out scores, and by an exponential tail beyond the highest."""
    at_least = _weight_from_top(innocents, np.ones(len(innocents)) if weights is None else weights / weights.mean())
    surprise, decade = -np.log10((at_least + 0.5) / (len(innocents) + 1)), _decade(innocents, gap)
    tail = _tail(innocents)
    beyond = tail[-1] + decade / 10
    fitted = (beyond - tail[0]) / decade - np.log10(len(tail) / len(innocents))
    return Curve.through(np.r_[innocents, beyond], np.r_[surprise, max(fitted, surprise.max() + 0.1)], decade)


def innocence(listed: np.ndarray, unlisted: np.ndarray) -> np.ndarray:
    """Each unlisted account's chance of being innocent, where the listed are a random share of all bots.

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


def _binned(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Values and their counts: the scores themselves, or the means of narrow bins where there are many."""
    if len(scores) <= _MOST_FITTED:
        return scores, np.ones(len(scores))
    bins = ((scores - scores.min()) / (np.ptp(scores) + _TINY) * _MOST_FITTED).astype(np.int64)
    counts = np.bincount(bins)
    return np.bincount(bins, scores)[counts > 0] / counts[counts > 0], counts[counts > 0]


def estimated_curve(unlisted: np.ndarray, innocent: np.ndarray, gap: float = 0) -> Curve:
    """By the expected number of innocents who score as high, since hidden bots would fill a plain quantile."""
    at_least = _weight_from_top(unlisted, innocent)
    surprise = -np.log10(np.clip(at_least / max(innocent.sum(), _TINY), 1e-30, 1))
    return Curve.through(unlisted, surprise, _decade(unlisted, gap))


def lowest_score_where(scores: np.ndarray, condition: np.ndarray) -> float:
    """Of those that meet a condition; just above them all if none does."""
    return float(scores[condition].min() if condition.any() else scores.max() + _decade(scores))


def _weight_from_top(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each score, the total weight of those as high or higher."""
    rank = np.unique(-scores, return_inverse=True)[1]
    return np.cumsum(np.bincount(rank, weights))[rank]


def _tail(scores: np.ndarray) -> np.ndarray:
    return np.sort(scores)[-max(int(_TAIL_SHARE * len(scores)), 10) :]


def _decade(scores: np.ndarray, gap: float = 0) -> float:
    """The step in score that makes the top of the scores ten times rarer.

    Where they all tie, the `gap` between the typical innocent and the typical bot gives the scale.
    """
    top = _tail(scores)
    return float(np.log(10) * max((top - top[0]).mean(), scores.std() / 4, gap / 50, _TINY))
