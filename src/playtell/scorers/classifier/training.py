"""Three ways to learn an estimator: supervised, positive-unlabelled from a ban list, and from synthetic positives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from playtell.learning import linear
from playtell.learning.boosting import ClassSample, boost
from playtell.learning.calibration import (
    FLAG,
    REVIEW,
    Calibrator,
    apart_from,
    from_a_list,
    from_labels,
    lowest_where,
    posterior_of_innocence,
)
from playtell.learning.drift import Reference
from playtell.learning.sampling import balanced_weights, fold_numbers, out_of_fold, stratified, thinned, trimmed
from playtell.learning.trees import Trees
from playtell.runner import in_threads, together
from playtell.scorers.classifier.estimator import ClassifierSettings, Estimator, Pooling, Trained, account_scores
from playtell.scorers.classifier.examples import Classes, Examples, Forged

MOST_WINDOWS = 20_000
ENOUGH_WINDOWS = 6_000
"""Of each class, against forgeries or few bots, or among plenty. A score is a mean over many, so more add little."""
BINNED_SHARE = 1 / 3
"""Of plentiful windows, from which the places to split at are chosen. Sorting them all takes a third of a fit."""
MOST_CELLS = 2_000_000
FEW, MANY = 300, 1_000
ABUNDANT = 10_000
"""Of each class. Half of so many teach about as much as all."""
MOST_STUDIED = 3 * MOST_WINDOWS
MOST_BLENDED = 40_000
MOST_DOCUMENT_BYTES = 1_500_000
MOST_UNLABELLED = 6_000
FEWEST_UNLISTED, UNLISTED_A_BOT = 1_200, 4
RANKING_ONLY = 1.0
"""The surprise that forgeries stay below for a meter that counts. People repeat themselves and keep odd hours, and
among thousands of them the likest to a forgery are still people."""
ENRICHED = 4
"""A group is the bots' if so many times as large a share of them lies in it as of the innocents."""
APART_FROM = 0.95
"""Where most of a short ban list outscores this share of the unlisted, a sample of those teaches as much as all."""


def _held_out(models: Sequence[Trees], fold: np.ndarray, examples: Examples) -> np.ndarray:
    """Of each window."""
    return out_of_fold(fold[examples.owner], lambda number, held: models[number].predict(examples.x[held]))


def _pooled(
    examples: Examples, of_windows: np.ndarray, ordinary: np.ndarray, settings: ClassifierSettings
) -> tuple[np.ndarray, Pooling | None]:
    pooling = Pooling.of(examples, account_scores(examples, of_windows, settings), ordinary, settings)
    return account_scores(examples, of_windows, settings, pooling), pooling


def _sample(
    examples: Examples,
    chosen: np.ndarray,
    most: int,
    positive: bool,
    share: float = 1,
    weights: np.ndarray | None = None,
) -> ClassSample:
    """At most `most` windows of the accounts in a mask. `weights` are the accounts'."""
    rows = thinned(chosen[examples.owner], most)
    return ClassSample(examples.x[rows], positive, share, None if weights is None else weights[examples.owner[rows]])


def _windows_in(examples: Examples, chosen: np.ndarray) -> int:
    """Of the accounts in a mask, where an account's score is a mean over many."""
    return int(chosen[examples.owner].sum()) if examples.meter.windowed else 0


def _boost(
    samples: Sequence[ClassSample],
    columns: np.ndarray,
    directions: np.ndarray,
    trees: int,
    plentiful: bool,
    **parameters: Any,
) -> Trees:
    """On the columns in a mask, rising in each that has a direction."""
    if plentiful:
        parameters["bin_construct_sample_cnt"] = int(BINNED_SHARE * sum(len(sample.x) for sample in samples)) + 1
    if directions[columns].any():
        parameters["monotone_constraints"] = directions[columns].tolist()
    narrowed = [replace(sample, x=sample.x[:, columns]) for sample in samples]
    return boost(narrowed, trees, **parameters).on_columns(np.flatnonzero(columns))


def train_on_labels(
    examples: Examples, classes: Classes, forged: Forged | None, settings: ClassifierSettings
) -> Trained:
    windowed, abundant = examples.meter.windowed, min(classes.bot.sum(), classes.negative.sum()) >= ABUNDANT
    plentiful = min(_windows_in(examples, side) for side in (classes.bot, classes.negative)) >= 2 * ENOUGH_WINDOWS
    fold = classes.folds(2 if abundant or plentiful else 3 if windowed else 5)
    # The features of scant accounts are mostly gaps and chance, so only their wording is learned from.
    solid = ~examples.scant if classes.only(~examples.scant).learnable else np.ones(len(examples), bool)
    studied = thinned(classes.bot & solid, MOST_STUDIED) | thinned(classes.negative & solid, MOST_STUDIED)
    trainer = _Trainer(examples.only(studied), classes.only(studied), forged, fold[studied], fold, plentiful, settings)
    models, worded = together(
        partial(in_threads, trainer.without, range(fold.max() + 1)), partial(_ngram_model, examples, classes, fold)
    )
    (scores, pooling), ngrams = _pooled(examples, _held_out(models, fold, examples), classes.negative, settings), None
    if worded and (share := _blend(scores[solid], worded[1][solid], classes.only(solid))):
        ngrams, scores = worded[0].times(share), scores + share * worded[1]
    bots, offsets = scores[classes.bot], examples.cohort_offsets(scores, classes.negative)
    scores = examples.less_offsets(scores, offsets)
    if forged and windowed and classes.innocents_known:
        of_windows = _held_out(models, fold[forged.original], forged.examples)
        bots = np.r_[bots, account_scores(forged.examples, of_windows, settings, pooling)]
    others = classes.negative & ~np.isnan(scores)
    # Scant accounts are never flagged, so they have no part in the level for that.
    ceiling = np.where(examples.scant, np.quantile(scores[others], 1 - 10**-REVIEW / 2), np.inf)
    ordinary, weights = np.minimum(scores, ceiling)[others], balanced_weights(classes.folder[others])
    trees = Trees.sum(models, 1 / len(models))
    estimator = partial(Estimator, trees, offsets=offsets, supervised=True, ngrams=ngrams, pooling=pooling)
    if not classes.innocents_known:
        calibrator, flags_from = from_a_list(bots, ordinary, settings.apart)
        return estimator(calibrator, flags_from=flags_from), scores
    mislabelled = _mislabelled_from(scores[classes.bot], scores[others], settings)
    return estimator(from_labels(bots, ordinary, True, weights), mislabelled_from=mislabelled), scores


def _mislabelled_from(bots: np.ndarray, innocents: np.ndarray, settings: ClassifierSettings) -> float | None:
    """Wrong labels show as two groups that lie well apart, each with some of the other's label in its midst."""
    high, low = np.nanmedian(bots), np.median(innocents)
    astray = 2 * min((innocents > high).mean(), (bots < low).mean())
    cut = apart_from(np.r_[bots, innocents], settings.apart) if astray > settings.fewest_wrong_labels else None
    # Groups that the labels do not follow, such as two kinds of player, say nothing about the labels.
    return cut if cut is not None and (bots >= cut).mean() > ENRICHED * (innocents >= cut).mean() else None


@dataclass(frozen=True)
class _Trainer:
    examples: Examples
    classes: Classes
    forged: Forged | None
    fold: np.ndarray
    everyones_fold: np.ndarray
    """Also of the accounts that are not studied, which forgeries may imitate."""
    plentiful: bool
    settings: ClassifierSettings

    def without(self, number: int) -> Trees:
        training, classes = self.fold != number, self.classes
        bots, others = classes.bot & training, classes.negative & training
        if not classes.innocents_known:
            return self._positive_unlabelled(number, bots, others)
        own = self.examples.each("batch") == 0
        if classes.by_folder and own.any() and not own.all():
            # What depends on who else is scanned carries over less well, so half of the trees go without it.
            return Trees.sum([self._grow(number, bots, others, 0.6, columns=only) for only in (True, own)], 0.5)
        return self._grow(number, bots, others)

    def _positive_unlabelled(self, number: int, bots: np.ndarray, others: np.ndarray) -> Trees:
        """Bots hide among the unlisted and would vouch for their kind: find the likeliest, and learn without them."""
        training, everyone = self.fold != number, len(self.fold)
        half = np.zeros(everyone, int)
        half[training] = fold_numbers(self.classes.groups[training], 2, bots[training])
        for few in (max(FEWEST_UNLISTED, UNLISTED_A_BOT * bots.sum()) if bots.sum() <= MANY else everyone, everyone):
            first = [self._grow(number, bots & (half != h), thinned(others & (half != h), few), 0.4) for h in (0, 1)]
            scores = account_scores(self.examples, _held_out(first, half, self.examples), self.settings)
            if few >= others.sum() or np.quantile(scores[bots], 0.25) > np.quantile(scores[others], APART_FROM):
                break
        likely = scores > max(np.quantile(scores[bots], 0.25), np.quantile(scores[others], 0.75))
        stands_for = _hard_negatives(others & (self.classes.human | ~likely), scores, few)
        return Trees.sum([*first, self._grow(number, bots, stands_for > 0, 1, stands_for)], [0.25, 0.25, 0.5])

    def _grow(
        self,
        number: int,
        bots: np.ndarray,
        others: np.ndarray,
        effort: float = 1,
        stands_for: np.ndarray | float = 1,
        columns: np.ndarray | bool = True,
    ) -> Trees:
        examples, classes = self.examples, self.classes
        most = min(MOST_WINDOWS, MOST_CELLS // examples.x.shape[1])
        if self.plentiful:
            most = ENOUGH_WINDOWS
        if examples.meter.windowed and not classes.innocents_known:
            most = int(effort * min(most, max(ENOUGH_WINDOWS, 2 * _windows_in(examples, bots))))
        weights = balanced_weights(classes.folder, classes.bot, classes.negative)
        # Few bots have to count as much as the rest to be learned at all; many are learned better as they come.
        share = min(max(bots.sum() / max(others.sum(), 1), FEW / max(bots.sum(), 1)), 1) if not classes.by_folder else 1
        samples = [
            _sample(examples, others, most, False, 1, weights * stands_for),
            _sample(examples, bots, most, True, share, weights),
        ]
        if self.forged:
            training = self.everyones_fold[self.forged.original] != number
            samples.append(_sample(self.forged.examples, training, most, True, share))
        # What holds on every source is what follows the declared directions.
        directions = examples.each("direction") * (classes.by_folder and not examples.meter.windowed)
        columns = np.broadcast_to(columns, directions.shape)
        # Larger trees need more accounts to learn from, however many windows each has.
        leaves = int(np.clip(np.sqrt(min(bots.sum(), others.sum())) / 2, 8, 31))
        shape = {"num_leaves": leaves, "learning_rate": 0.1 / effort, "bagging_fraction": 0.8, "bagging_freq": 1}
        return _boost(samples, columns, directions, int(200 * effort), self.plentiful, **shape)


def _hard_negatives(chosen: np.ndarray, scores: np.ndarray, few: int) -> np.ndarray:
    """How many of the chosen accounts each stands for: the `few` most bot-like for themselves, as many for the rest."""
    if chosen.sum() <= 2 * few:
        return chosen.astype(float)
    hard = chosen & (scores > np.sort(scores[chosen])[-few])
    easy = chosen & ~hard
    return hard + thinned(easy, few) * easy.sum() / few


def _ngram_model(examples: Examples, classes: Classes, fold: np.ndarray) -> tuple[linear.NgramModel, np.ndarray] | None:
    """With its held-out scores, for a signal that has documents."""
    if "document" not in examples.accounts.columns:
        return None
    documents = examples.accounts["document"]
    most = int(MOST_DOCUMENT_BYTES / max(float(documents.str.len_bytes().fill_null(0).to_numpy().mean()), 1))
    studied = stratified(classes.bot, classes.negative, most)
    idf = linear.idf_of(documents.filter(studied))
    rows, is_bot = linear.ngrams(documents.filter(studied), idf), classes.bot[studied]

    def without(number: int) -> np.ndarray:
        training = np.flatnonzero(fold[studied] != number)
        weights = balanced_weights(classes.folder[studied][training], is_bot[training])
        return linear.ridge(rows[training], is_bot[training], weights)

    models = in_threads(without, range(fold.max() + 1))
    scores = out_of_fold(
        fold, lambda number, held: linear.NgramModel(idf, models[number]).score(documents.filter(held))
    )
    return linear.NgramModel(idf, np.mean(models, axis=0)), scores


def _blend(first: np.ndarray, second: np.ndarray, classes: Classes) -> float:
    """The weight of the second score against the first: a logistic fit, drawn toward a par where bots are few."""
    some = stratified(classes.bot, classes.negative, MOST_BLENDED)
    both, is_bot = np.c_[first, second][some], classes.bot[some]
    spreads = both.std(axis=0) + 1e-9
    weights = balanced_weights(classes.folder[some], is_bot) * 2 * min(is_bot.mean(), 1 - is_bot.mean())
    par = np.array([1, -1.5, 0])
    terms = np.c_[(both - both.mean(axis=0)) / spreads, np.ones(len(both))]
    least = np.array([0.1, 0, -np.inf])
    of_first, of_second, _ = linear.logistic(terms, is_bot, weights, np.outer(par, par) + 0.02 * np.eye(3), least)
    return float(of_second / spreads[1] / (of_first / spreads[0]))


def train_on_forgeries(
    real: Examples, forged: Forged, reference: Reference, classes: Classes, settings: ClassifierSettings
) -> Trained:
    sample = thinned(~classes.bot, MOST_UNLABELLED)
    # Against forgeries, two folds teach as much as three even where half of the windows only half fill a fit.
    plentiful = _windows_in(real, sample) >= ENOUGH_WINDOWS * (2 if classes.innocents_known else 1)
    fold = fold_numbers(classes.groups, 2 if plentiful else 3)
    studied, forged_fold, directions = real.only(sample), fold[forged.original], real.each("direction")
    columns = (directions != 0) | (real.each("context") > 0) | ~directions.any()

    def held_out(
        models: list[Trees], fold: np.ndarray, examples: Examples, pooling: Pooling | None = None
    ) -> np.ndarray:
        return account_scores(examples, _held_out(models, fold, examples), settings, pooling)

    def fit(left_out: np.ndarray, trees: int, most: int, **shape: int) -> list[Trees]:
        def without(number: int) -> Trees:
            samples = [
                _sample(studied, ~left_out & (fold[sample] != number), most, False),
                _sample(forged.examples, forged_fold != number, most, True),
            ]
            shared = {"learning_rate": 0.15, "feature_fraction": 0.25, "max_bin": 31}
            return _boost(samples, columns, directions, trees, plentiful, **shared, **shape)

        return in_threads(without, range(fold.max() + 1))

    def doubts(left_out: np.ndarray) -> np.ndarray:
        if not left_out.any():  # Trees of one split are too coarse to learn a farm of similar bots by heart.
            stumps = fit(
                left_out, 40, ENOUGH_WINDOWS // 2, num_leaves=2, min_data_in_leaf=min(200, len(studied.x) // 8 + 1)
            )
            scores, _ = _pooled(studied, _held_out(stumps, fold[sample], studied), ~left_out, settings)
            return scores > np.quantile(scores, 1 - settings.trimmed_share)
        models = fit(left_out, 100, ENOUGH_WINDOWS // 2)
        scores, pooling = _pooled(studied, _held_out(models, fold[sample], studied), ~left_out, settings)
        return left_out & (scores >= _between(scores, held_out(models, forged_fold, forged.examples, pooling), 0.4))

    models = fit(trimmed(len(studied), doubts, rounds=2), 200, ENOUGH_WINDOWS)
    scores, pooling = _pooled(real, _held_out(models, fold, real), sample, settings)
    fakes, weight = held_out(models, forged_fold, forged.examples, pooling), 0.0
    if directions.any():
        outlying = reference.outlyingness(real.by_account, directions)
        weight = settings.outlying_weight * _deviation(scores[sample]) / _deviation(outlying[sample])
        scores += weight * outlying
        fakes += weight * reference.outlyingness(forged.examples.by_account, directions)
    offsets = real.cohort_offsets(scores, sample)
    scores = real.less_offsets(scores, offsets)
    ordinary = scores[sample & ~np.isnan(scores)]
    calibrator = _by_yardstick(ordinary, fakes, settings) if real.meter.windowed else _by_mixture(ordinary, fakes)
    if real.meter.counts and not real.meter.windowed:
        calibrator = calibrator.below(RANKING_ONLY)
    if classes.learnable and classes.innocents_known:
        calibrator = calibrator.checked(scores[classes.human & ~np.isnan(scores)])
    cap = "there are too few accounts to know what is ordinary" if len(studied) < settings.fewest_to_flag else None
    return Estimator(Trees.sum(models, 1 / len(models)), calibrator, offsets, False, None, weight, cap, pooling), scores


def _by_yardstick(real: np.ndarray, fakes: np.ndarray, settings: ClassifierSettings) -> Calibrator:
    """A mean over windows puts people and programs far apart, so the way from one to the other is the scale.

    Real bots are often subtler than most forgeries, which is why it runs to the forgeries' lower quartile.
    """
    low, usual = np.quantile(real, [0.25, 0.5])
    way, deviation = np.quantile(fakes, 0.25) - usual, (usual - low) / 0.6745 or 1.0
    # Scores are log-odds, and whatever is likelier real than forged is no suspect, however unusual it is.
    review = max(usual + max(0.5 * way, settings.review_deviations * deviation), 0)
    flag = max(usual + max(0.75 * way, settings.flag_deviations * deviation), review + deviation)
    return Calibrator.through(np.array([low, usual, review, flag]), np.array([0.125, 0.3, REVIEW, FLAG]), flag - review)


def _by_mixture(real: np.ndarray, fakes: np.ndarray) -> Calibrator:
    """People's single rows reach far into the forgeries' range, so only an excess of real accounts there counts."""
    posterior = posterior_of_innocence(fakes, real)
    flag = max(lowest_where(real, posterior < 0.02), _between(real, fakes, 1))
    return Calibrator.mixture(real, posterior).floored(lowest_where(real, posterior < 0.5), flag)


def _between(real: np.ndarray, fakes: np.ndarray, share: float) -> float:
    """The score that lies `share` of the way from the median real account to the median forgery."""
    return float(np.median(real) + share * (np.median(fakes) - np.median(real)))


def _deviation(scores: np.ndarray) -> float:
    low, high = np.quantile(scores, [0.25, 0.75])
    return float((high - low) / 1.349 or scores.std() or 1)
