"""One method on one signal: cleaned, selected, trained, and scored out of fold."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from playtell.detectors.bots.examples import Examples
from playtell.detectors.bots.known import Known
from playtell.detectors.bots.opinion import MOST_LOG_ODDS
from playtell.papers.bots.classifiers import LEARNERS, Classifier, Linear, sample_of_both, two_means
from playtell.papers.bots.cleaning import Cleaning
from playtell.papers.bots.selection import SELECTIONS
from playtell.runner import in_threads

MOST_TRAINING_ROWS = 20_000
_ROWS_A_BATCH = 2_000
_KNOWING_NOTHING = Linear(np.empty(0), -MOST_LOG_ODDS)


@dataclass(frozen=True)
class Pipeline:
    cleaning: Cleaning
    classifier: Classifier
    lean: np.ndarray
    """How far bots lie from people on each cleaned column."""

    def scores(self, examples: Examples) -> np.ndarray:
        """Each account's log-odds: the mean over its windows."""
        batches = (examples.x[at : at + _ROWS_A_BATCH] for at in range(0, len(examples.x), _ROWS_A_BATCH))
        scores = np.concatenate([[], *(self.classifier.log_odds(self.cleaning(batch)) for batch in batches)])
        return examples.pooled(scores.clip(-MOST_LOG_ODDS, MOST_LOG_ODDS) if examples.windowed else scores)

    def weigh(self, examples: Examples) -> np.ndarray:
        """How far each feature of each account lies on the bots' side; 0 for those that the classifier never sees."""
        raised = np.zeros(examples.by_account.shape)
        raised[:, self.cleaning.columns] = self.cleaning(examples.by_account) * self.lean
        return raised


def trained(method: str, select: str | None, examples: Examples, bots: np.ndarray, others: np.ndarray) -> Pipeline:
    rows = np.flatnonzero((bots | others)[examples.owner])
    rows = rows[sample_of_both(bots[examples.owner[rows]], MOST_TRAINING_ROWS)]
    x, is_bot = examples.x[rows], bots[examples.owner[rows]]
    cleaning = Cleaning.of(x)
    if not len(cleaning.columns) or is_bot.all() or not is_bot.any():
        return _idle(cleaning)
    if select:
        cleaning = cleaning.keeping(SELECTIONS[select](cleaning(x), is_bot))
    z = cleaning(x)
    return Pipeline(cleaning, LEARNERS[method](z, is_bot), z[is_bot].mean(axis=0) - z[~is_bot].mean(axis=0))


def held_out(method: str, select: str | None, examples: Examples, known: Known, folds: int) -> np.ndarray:
    """Each account's score from a pipeline that never saw its group, feature selection included."""
    fold = known.folds(folds)

    def score_fold(number: int) -> np.ndarray:
        training = fold != number
        pipeline = trained(method, select, examples, known.bot & training, known.contrast & training)
        return pipeline.scores(examples.only(~training))

    numbers, scores = np.unique(fold).tolist(), np.zeros(len(examples))
    for number, own in zip(numbers, in_threads(score_fold, numbers), strict=True):
        scores[fold == number] = own
    return scores


def best_learner(select: str | None, examples: Examples, known: Known, folds: int) -> tuple[str, np.ndarray]:
    """The classifier with the highest average precision out of fold, and its scores."""
    from sklearn.metrics import average_precision_score

    labelled = known.bot | known.contrast
    scores_by = partial(held_out, select=select, examples=examples, known=known, folds=folds)
    tried = [(method, scores_by(method)) for method in LEARNERS]
    return max(tried, key=lambda each: average_precision_score(known.bot[labelled], each[1][labelled]))


def clustered(examples: Examples) -> Pipeline:
    x = examples.x[examples.windows_of(np.ones(len(examples), bool), MOST_TRAINING_ROWS)]
    cleaning = Cleaning.of(x)
    if not len(cleaning.columns):
        return _idle(cleaning)
    plane = two_means(cleaning(x), np.array([feature.direction for feature in examples.features])[cleaning.columns])
    return Pipeline(cleaning, plane, plane.weights)


def _idle(cleaning: Cleaning) -> Pipeline:
    """For rows in which nothing varies: it accuses nobody."""
    return Pipeline(cleaning.keeping(np.empty(0, int)), _KNOWING_NOTHING, np.empty(0))
