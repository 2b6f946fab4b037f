"""Learning from labels: known bots against known innocents, or a ban list against everyone else."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from playtell.detectors.bots import wording
from playtell.detectors.bots.cohorts import allowance_of, allowances
from playtell.detectors.bots.curves import FLAG, REVIEW, Curve, calibrated
from playtell.detectors.bots.examples import Examples, some_of
from playtell.detectors.bots.known import Known
from playtell.detectors.bots.opinion import Opinion, Side, by_fold, grow, held_out
from playtell.detectors.bots.untaught import Forged
from playtell.detectors.folds import balanced_weights, fold_numbers
from playtell.detectors.trees import Trees
from playtell.runner import in_threads, together

FOLDS = 5
MOST_WINDOWS = 20_000
MOST_CELLS = 2_000_000
MANY = 1_000
ABUNDANT = 10_000
"""Of each class. Half of so many teach about as much as all."""
MOST_STUDIED = 3 * MOST_WINDOWS
MOST_BLENDED = 20_000
MOST_DOCUMENT_BYTES = 1_500_000
FORGED_SHARE = 1.0
FEWEST_SOURCES_TO_DOUBT_ONE = 4
FEWEST_UNLISTED, UNLISTED_A_BOT = 1_200, 4
APART_FROM = 0.95
"""Where most of a short ban list outscores this share of the unlisted, a sample of those teaches as much as all."""


def learn_taught(examples: Examples, known: Known, forged: Forged | None) -> tuple[Opinion, np.ndarray]:
    """An opinion, and its raw score of each account from a model that never saw that account's label."""
    abundant = min(known.bot.sum(), known.contrast.sum()) >= ABUNDANT
    fold = known.folds(2 if abundant else 3 if examples.windowed else FOLDS)
    studied = some_of(known.bot, MOST_STUDIED) | some_of(known.contrast, MOST_STUDIED)
    lesson = _Lesson(examples.only(studied), known.only(studied), forged, fold[studied], fold)
    models, worded = together(partial(by_fold, fold, lesson.trees_without), partial(_wording, examples, known, fold))
    scores, words = held_out(models, fold, examples), None
    if worded and (share := _blend(scores, worded[1], known)):
        words, scores = worded[0].times(share), scores + share * worded[1]
    bots, allowed = scores[known.bot], allowances(examples, scores, known.contrast)
    scores = scores - allowance_of(examples, allowed)
    if forged and examples.windowed and known.measured:
        bots = np.r_[bots, held_out(models, fold[forged.source], forged.examples)]
    curve = _curve(bots, scores, known)
    return Opinion(Trees.sum(models, 1 / len(models)), curve, allowed, True, words), scores


def _curve(bots: np.ndarray, scores: np.ndarray, known: Known) -> Curve:
    def against(others: np.ndarray) -> Curve:
        return calibrated(bots, scores[others], known.measured, balanced_weights(known.source[others]))

    others = known.contrast & ~np.isnan(scores)
    curve, sources = against(others), np.unique(known.source[others])
    if not known.by_source or len(sources) < FEWEST_SOURCES_TO_DOUBT_ONE:
        return curve
    # One source that took some bots for people would empty the review queue. Flags still answer to all of them.
    oddest = max(sources, key=lambda source: np.quantile(scores[others & (known.source == source)], 1 - 10**-REVIEW))
    flag_from = float(np.interp(FLAG, curve.surprise, curve.scores))
    return against(others & (known.source != oddest)).held_back(-np.inf, flag_from)


@dataclass(frozen=True)
class _Lesson:
    examples: Examples
    known: Known
    forged: Forged | None
    fold: np.ndarray
    everyones_fold: np.ndarray
    """Also of the accounts that are not studied, which forgeries may imitate."""

    def trees_without(self, number: int) -> Trees:
        training = self.fold != number
        bots, others = self.known.bot & training, self.known.contrast & training
        own = np.array([not feature.batch for feature in self.examples.features])
        if self.known.measured and self.known.by_source and own.any() and not own.all():
            # What depends on who else is scanned carries over less well, so half of the trees go without it.
            halves = [self._grow(bots, others, number, 0.6, only=only) for only in (None, np.flatnonzero(own))]
            return Trees.sum(halves, 0.5)
        if self.known.measured:
            return self._grow(bots, others, number)
        # Bots hide among the unlisted and would vouch for their kind: find the likeliest, and learn again without them.
        half = np.zeros(len(training), int)
        half[training] = fold_numbers(self.known.groups[training], 2, bots[training])
        everyone = len(training)
        for few in (max(FEWEST_UNLISTED, UNLISTED_A_BOT * bots.sum()) if bots.sum() <= MANY else everyone, everyone):
            sides = [(bots & (half != side), some_of(others & (half != side), few)) for side in (0, 1)]
            first = [self._grow(*side, number, 0.4) for side in sides]
            scores = held_out(first, half, self.examples)
            if few >= others.sum() or np.quantile(scores[bots], 0.25) > np.quantile(scores[others], APART_FROM):
                break
        doubted = scores > max(np.quantile(scores[bots], 0.25), np.quantile(scores[others], 0.75))
        stands_for = _standing_in(others & (self.known.human | ~doubted), scores, few)
        again = self._grow(bots, stands_for > 0, number, stands_for=stands_for)
        return Trees.sum([*first, again], [0.25, 0.25, 0.5])

    def _grow(
        self,
        bots: np.ndarray,
        others: np.ndarray,
        number: int,
        effort: float = 1,
        stands_for: np.ndarray | float = 1,
        only: np.ndarray | None = None,
    ) -> Trees:
        examples, known = self.examples, self.known
        weights = balanced_weights(known.source, known.bot, known.contrast)
        plenty = min(bots.sum(), others.sum()) > MANY and not known.by_source and not examples.windowed
        # Few bots have to count as much as the rest to be learned at all; many are learned better as they come.
        share = bots.sum() / others.sum() if plenty else 1.0
        sides = [Side(examples, others, False, 1, weights * stands_for), Side(examples, bots, True, share, weights)]
        if self.forged:
            training = self.everyones_fold[self.forged.source] != number
            sides.append(Side(self.forged.examples, training, True, share * FORGED_SHARE))
        most = min(MOST_WINDOWS, MOST_CELLS // examples.x.shape[1])
        if examples.windowed:
            return grow(sides, most, only, trees=int(200 * effort), rate=0.15, columns=0.25, bins=31)
        directions = np.array([feature.direction for feature in examples.features])
        return grow(
            sides,
            most,
            only,
            trees=int(250 * effort),
            rate=(0.05 if plenty else 0.07) / effort,
            leaves=31 if plenty else 8,
            bins=255 if plenty else 63,
            extra_trees=not plenty,
            # What holds on every source is what follows the declared directions.
            monotone=directions[slice(None) if only is None else only] if known.by_source else None,
            bagging_fraction=0.8,
            bagging_freq=1,
        )


def _wording(examples: Examples, known: Known, fold: np.ndarray) -> tuple[wording.Wording, np.ndarray] | None:
    """A model of wording and its held-out scores, for a signal that has documents."""
    if "document" not in examples.accounts.columns:
        return None
    documents = examples.accounts["document"]
    most = int(MOST_DOCUMENT_BYTES / max(float(documents.str.len_bytes().fill_null(0).to_numpy().mean()), 1))
    bots = some_of(known.bot, most // 2)
    studied = bots | some_of(known.contrast, most - bots.sum())
    rarity = wording.rarity_of(documents.filter(studied))
    rows, is_bot = wording.grams(documents.filter(studied), rarity), known.bot[studied]

    def weights_without(number: int) -> np.ndarray:
        training = np.flatnonzero(fold[studied] != number)
        weights = balanced_weights(known.source[studied][training], is_bot[training])
        return wording.fit_weights(rows[training], is_bot[training], weights)

    models = in_threads(weights_without, range(fold.max() + 1))
    scores = np.zeros(len(documents))
    for number, weights in enumerate(models):
        scores[fold == number] = wording.Wording(rarity, weights).score(documents.filter(fold == number))
    return wording.Wording(rarity, np.mean(models, axis=0)), scores


def _standing_in(chosen: np.ndarray, scores: np.ndarray, few: int) -> np.ndarray:
    """How many of the chosen accounts each stands for: the `few` most bot-like for themselves, as many for the rest."""
    if chosen.sum() <= 2 * few:
        return chosen.astype(float)
    hard = chosen & (scores > np.sort(scores[chosen])[-few])
    easy = chosen & ~hard
    return hard + some_of(easy, few) * easy.sum() / few


def _blend(first: np.ndarray, second: np.ndarray, known: Known) -> float:
    """The weight of the second score against the first: a logistic fit, drawn toward equal say where bots are few."""
    from scipy.optimize import minimize
    from scipy.special import log_expit

    some = some_of(known.bot, MOST_BLENDED) | some_of(known.contrast, MOST_BLENDED)
    first, second, is_bot = first[some], second[some], known.bot[some]
    weights = balanced_weights(known.source[some], is_bot)
    spreads = np.array([first.std(), second.std()]) + 1e-9
    both, sign = (np.c_[first, second] - [first.mean(), second.mean()]) / spreads, 2.0 * is_bot - 1
    evidence = 2 * min(is_bot.sum(), (~is_bot).sum())

    def cost(guess: np.ndarray) -> float:
        misfit = -np.average(log_expit(sign * (both @ guess[:2] + guess[2])), weights=weights)
        return evidence * misfit + (guess[0] - 1.5 * guess[1]) ** 2 / 2 + 0.01 * guess @ guess

    of_first, of_second = minimize(cost, [1.0, 1.0, 0.0], bounds=[(0.1, None), (0, None), (None, None)]).x[:2] / spreads
    return float(of_second / of_first)
