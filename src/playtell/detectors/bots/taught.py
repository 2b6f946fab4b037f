"""Learning from labels: known bots against known innocents, or a ban list against everyone else."""

from dataclasses import dataclass

import numpy as np

from playtell.detectors.bots import wording
from playtell.detectors.bots.cohorts import allowance_of, allowances
from playtell.detectors.bots.curves import calibrated
from playtell.detectors.bots.examples import Examples, some_of
from playtell.detectors.bots.known import Known
from playtell.detectors.bots.opinion import Opinion, Side, by_fold, grow, held_out
from playtell.detectors.bots.untaught import Forged
from playtell.detectors.folds import balanced_weights, fold_numbers
from playtell.detectors.trees import Trees
from playtell.runner import in_threads

FOLDS = 5
MOST_WINDOWS = 20_000
MOST_CELLS = 2_000_000
MANY = 1_000
MOST_DOCUMENT_BYTES = 1_500_000
FORGED_SHARE = 1.0
FEWEST_UNLISTED, UNLISTED_A_BOT = 1_200, 4
"""Beside a short ban list, more unlisted accounts than these teach next to nothing."""


def learn_taught(examples: Examples, known: Known, forged: Forged | None) -> tuple[Opinion, np.ndarray]:
    """An opinion, and its raw score of each account from a model that never saw that account's label."""
    lesson = _Lesson(examples, known, forged, known.folds(3 if examples.windowed else FOLDS))
    models = by_fold(lesson.fold, lesson.trees_without)
    scores, words = held_out(models, lesson.fold, examples), None
    if "document" in examples.accounts.columns:
        words, word_scores = lesson.wording(scores)
        scores = scores + word_scores
    bots, allowed = scores[known.bot], allowances(examples, scores, known.contrast)
    scores = scores - allowance_of(examples, allowed)
    if forged and examples.windowed and known.measured:
        bots = np.r_[bots, held_out(models, lesson.fold[forged.source], forged.examples)]
    others = known.contrast & ~np.isnan(scores)
    curve = calibrated(bots, scores[others], known.measured, balanced_weights(known.source[others]))
    return Opinion(Trees.sum(models, 1 / len(models)), curve, allowed, True, words), scores


@dataclass(frozen=True)
class _Lesson:
    examples: Examples
    known: Known
    forged: Forged | None
    fold: np.ndarray

    def trees_without(self, number: int) -> Trees:
        training = self.fold != number
        bots, others = self.known.bot & training, self.known.contrast & training
        if self.known.measured:
            return self._grow(bots, others, training)
        # Bots hide among the unlisted and would vouch for their kind: find the likeliest, and learn again without them.
        half = np.zeros(len(training), int)
        half[training] = fold_numbers(self.known.groups.filter(training), 2, bots[training])
        few = max(FEWEST_UNLISTED, UNLISTED_A_BOT * bots.sum())
        first = [
            self._grow(bots & (half != side), some_of(others & (half != side), few), training, 0.4) for side in (0, 1)
        ]
        scores = held_out(first, half, self.examples)
        doubted = scores > max(np.quantile(scores[bots], 0.25), np.quantile(scores[others], 0.75))
        stands_for = _standing_in(others & (self.known.human | ~doubted), scores, few)
        again = self._grow(bots, stands_for > 0, training, stands_for=stands_for)
        return Trees.sum([*first, again], [0.25, 0.25, 0.5])

    def _grow(
        self,
        bots: np.ndarray,
        others: np.ndarray,
        training: np.ndarray,
        effort: float = 1,
        stands_for: np.ndarray | float = 1,
    ) -> Trees:
        examples, known = self.examples, self.known
        weights = balanced_weights(known.source, known.bot, known.contrast)
        plenty = min(bots.sum(), others.sum()) > MANY and not known.by_source and not examples.windowed
        # Few bots have to count as much as the rest to be learned at all; many are learned better as they come.
        share = bots.sum() / others.sum() if plenty else 1.0
        sides = [Side(examples, others, False, 1, weights * stands_for), Side(examples, bots, True, share, weights)]
        if self.forged:
            sides.append(Side(self.forged.examples, training[self.forged.source], True, share * FORGED_SHARE))
        most = min(MOST_WINDOWS, MOST_CELLS // examples.x.shape[1])
        if examples.windowed:
            return grow(sides, most, trees=int(200 * effort), rate=0.15, columns=0.25, bins=31)
        return grow(
            sides,
            most,
            trees=int(250 * effort),
            rate=(0.05 if plenty else 0.07) / effort,
            leaves=31 if plenty else 8,
            bins=255 if plenty else 63,
            extra_trees=not plenty,
            # What holds on every source is what follows the declared directions.
            monotone=[feature.direction for feature in examples.features] if known.by_source else None,
            bagging_fraction=0.8,
            bagging_freq=1,
        )

    def wording(self, of_trees: np.ndarray) -> tuple[wording.Wording | None, np.ndarray]:
        """A model of wording on the trees' scale, and its held-out scores."""
        known, documents = self.known, self.examples.accounts["document"]
        most = int(MOST_DOCUMENT_BYTES / max(float(documents.str.len_bytes().fill_null(0).to_numpy().mean()), 1))
        bots, others = some_of(known.bot, most // 2), known.contrast
        studied = bots | some_of(others, most - bots.sum())
        rarity = wording.rarity_of(documents.filter(studied))
        rows, is_bot = wording.grams(documents.filter(studied), rarity), known.bot[studied]

        def weights_without(number: int) -> np.ndarray:
            training = np.flatnonzero(self.fold[studied] != number)
            weights = balanced_weights(known.source[studied][training], is_bot[training])
            return wording.fit_weights(rows[training], is_bot[training], weights)

        models = in_threads(weights_without, range(self.fold.max() + 1))
        scores = np.zeros(len(documents))
        for number, weights in enumerate(models):
            scores[self.fold == number] = wording.Wording(rarity, weights).score(documents.filter(self.fold == number))
        labelled = known.bot | known.contrast
        weights = balanced_weights(known.source[labelled], known.bot[labelled])
        share = _blend(of_trees[labelled], scores[labelled], known.bot[labelled], weights)
        if not share:
            return None, np.zeros(len(documents))
        return wording.Wording(rarity, (share * np.mean(models, axis=0)).astype(np.float32)), share * scores


def _standing_in(chosen: np.ndarray, scores: np.ndarray, few: int) -> np.ndarray:
    """How many of the chosen accounts each stands for: the `few` most bot-like for themselves, as many for the rest."""
    if chosen.sum() <= 2 * few:
        return chosen.astype(float)
    hard = chosen & (scores > np.sort(scores[chosen])[-few])
    easy = chosen & ~hard
    return hard + some_of(easy, few) * easy.sum() / few


def _blend(first: np.ndarray, second: np.ndarray, is_bot: np.ndarray, weights: np.ndarray) -> float:
    """The weight of the second score against the first: a logistic fit, drawn toward equal say where bots are few."""
    from scipy.optimize import minimize
    from scipy.special import log_expit

    spreads = np.array([first.std(), second.std()]) + 1e-9
    both, sign = (np.c_[first, second] - [first.mean(), second.mean()]) / spreads, 2.0 * is_bot - 1
    evidence = 2 * min(is_bot.sum(), (~is_bot).sum())

    def cost(guess: np.ndarray) -> float:
        misfit = -np.average(log_expit(sign * (both @ guess[:2] + guess[2])), weights=weights)
        return evidence * misfit + (guess[0] - 1.5 * guess[1]) ** 2 / 2 + 0.01 * guess @ guess

    of_first, of_second = minimize(cost, [1.0, 1.0, 0.0], bounds=[(0.1, None), (0, None), (None, None)]).x[:2] / spreads
    return float(of_second / of_first)
