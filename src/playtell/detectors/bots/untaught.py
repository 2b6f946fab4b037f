"""Learning without labels: real accounts against their forgeries."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from playtell.detectors.bots.cohorts import allowance_of, allowances
from playtell.detectors.bots.curves import FLAG, REVIEW, Curve, estimated_curve, innocence, lowest_score_where
from playtell.detectors.bots.examples import Examples, some_of
from playtell.detectors.bots.opinion import Opinion, Side, by_fold, directed_tails, grow, held_out
from playtell.detectors.bots.typical import Typical
from playtell.detectors.folds import fold_numbers
from playtell.detectors.trees import Trees

FEWEST_ACCOUNTS = 6
FEWEST_TO_FLAG = 30
FOLDS = 3
MOST_ACCOUNTS = 6_000
MOST_WINDOWS = 20_000
DOUBTED_SHARE = 0.2
TAILS_WEIGHT = 0.5
REVIEW_DEVIATIONS = 3
FLAG_DEVIATIONS = 5


@dataclass(frozen=True)
class Forged:
    examples: Examples
    source: np.ndarray
    """The place, among the real accounts, of the one that each forgery imitates."""


def learn_untaught(
    real: Examples, forged: Forged, typical: Typical, groups: pl.Series | np.ndarray, ordinary: np.ndarray
) -> tuple[Opinion, np.ndarray]:
    """An opinion, and its held-out raw scores. `ordinary` marks the accounts that are not known to be bots."""
    fold = fold_numbers(groups, FOLDS)
    sample = some_of(ordinary, MOST_ACCOUNTS)
    studied, forged_fold = real.only(sample), fold[forged.source]
    directions = np.array([feature.direction for feature in real.features])
    columns = np.flatnonzero([f.direction or f.context or not directions.any() for f in real.features])

    def fit(trusted: np.ndarray, trees: int, **shape: int) -> list[Trees]:
        def without(number: int) -> Trees:
            sides = [
                Side(studied, trusted & (fold[sample] != number), False),
                Side(forged.examples, forged_fold != number, True),
            ]
            return grow(
                sides,
                MOST_WINDOWS,
                columns,
                trees=trees,
                rate=0.15,
                columns=0.25,
                bins=31,
                monotone=directions[columns],
                **shape,
            )

        return by_fold(fold, without)

    # Similar bots among the real accounts would vouch for each other, so the likeliest sit out the next round.
    # The first round's trees have one split each, too coarse to learn such a cluster by heart.
    coarse = {"leaves": 2, "min_data_in_leaf": min(200, len(studied.x) // 8 + 1)}
    scores = held_out(fit(np.ones(len(studied), bool), 40, **coarse), fold[sample], studied)
    trusted = scores <= np.quantile(scores, 1 - DOUBTED_SHARE)
    models = fit(trusted, 100)
    scores, fakes = held_out(models, fold[sample], studied), held_out(models, forged_fold, forged.examples)
    models = fit(trusted | (scores < _between(scores, fakes, 0.4)), 200)
    scores, fakes = held_out(models, fold, real), held_out(models, forged_fold, forged.examples)

    weight = 0.0
    if directions.any():
        tails = directed_tails(real, typical)
        weight = TAILS_WEIGHT * _deviation(scores[sample]) / _deviation(tails[sample])
        scores, fakes = scores + weight * tails, fakes + weight * directed_tails(forged.examples, typical)
    allowed = allowances(real, scores, sample)
    scores = scores - allowance_of(real, allowed)
    curve = (_by_yardstick if real.windowed else _by_mixture)(scores[sample & ~np.isnan(scores)], fakes)
    review_only = len(studied) < FEWEST_TO_FLAG
    return Opinion(
        Trees.sum(models, 1 / len(models)), curve, allowed, False, tails=weight, review_only=review_only
    ), scores


def _by_yardstick(real: np.ndarray, fakes: np.ndarray) -> Curve:
    """A mean over windows puts people and programs far apart, so the way from one to the other is the scale.

    Real bots are often subtler than most forgeries, which is why it runs to the forgeries' lower quartile.
    """
    low, usual = np.quantile(real, [0.25, 0.5])
    way, deviation = np.quantile(fakes, 0.25) - usual, (usual - low) / 0.6745 or 1.0
    review = usual + max(0.5 * way, REVIEW_DEVIATIONS * deviation)
    flag = usual + max(0.75 * way, FLAG_DEVIATIONS * deviation)
    return Curve.through(np.array([low, usual, review, flag]), np.array([0.125, 0.3, REVIEW, FLAG]), flag - review)


def _by_mixture(real: np.ndarray, fakes: np.ndarray) -> Curve:
    """People's single rows reach far into the forgeries' range, so only an excess of real accounts there counts."""
    innocent = innocence(fakes, real)
    review = lowest_score_where(real, innocent < 0.5)
    flag = max(lowest_score_where(real, innocent < 0.1), _between(real, fakes, 1))
    return estimated_curve(real, innocent).held_back(review, flag)


def _between(real: np.ndarray, fakes: np.ndarray, share: float) -> float:
    """The score that lies `share` of the way from the median real account to the median forgery."""
    return float(np.median(real) + share * (np.median(fakes) - np.median(real)))


def _deviation(scores: np.ndarray) -> float:
    low, high = np.quantile(scores, [0.25, 0.75])
    return float((high - low) / 1.349 or scores.std() or 1)
