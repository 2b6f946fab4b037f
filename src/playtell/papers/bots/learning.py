"""One method on one signal: its features cleaned and selected, its classifier trained and scored out of fold."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from playtell.learning.sampling import out_of_fold, stratified, thinned
from playtell.papers.bots.classifiers import LEARNERS, Classifier, Linear, two_means
from playtell.runner import in_threads
from playtell.scorers.classifier.estimator import ClassifierSettings, account_scores
from playtell.scorers.classifier.examples import Classes, Examples

MOST_DEVIATIONS = 10


@dataclass(frozen=True)
class Cleaning:
    columns: np.ndarray
    """Those that are kept."""
    medians: np.ndarray
    means: np.ndarray
    deviations: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray) -> "Cleaning":
        """Columns that are empty or constant in `x` are dropped."""
        columns = np.flatnonzero(np.fmax.reduce(x, initial=-np.inf) > np.fmin.reduce(x, initial=np.inf))
        medians = np.nanmedian(x[:, columns], axis=0)
        filled = _filled_logs(x[:, columns], medians)
        deviations = filled.std(axis=0, dtype=np.float64)
        return cls(columns, medians, filled.mean(axis=0, dtype=np.float64), np.where(deviations > 0, deviations, 1))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        standard = (_filled_logs(x[:, self.columns], self.medians) - self.means) / self.deviations
        return standard.clip(-MOST_DEVIATIONS, MOST_DEVIATIONS)

    def keeping(self, places: np.ndarray) -> "Cleaning":
        return Cleaning(self.columns[places], self.medians[places], self.means[places], self.deviations[places])


def _filled_logs(x: np.ndarray, medians: np.ndarray) -> np.ndarray:
    filled = np.where(np.isnan(x), medians, x)
    return np.sign(filled) * np.log1p(np.abs(filled))


_BINS = 10
_WRAPPER_FOLDS = 3
_WRAPPER_STEPS = 8
_EMBEDDED_TREES = 30


def _better_half(merits: np.ndarray) -> np.ndarray:
    return np.sort(np.argsort(-merits, kind="stable")[: (len(merits) + 1) // 2])


def _from_zero_to_one(z: np.ndarray) -> np.ndarray:
    return (z - z.min(axis=0)) / np.ptp(z, axis=0).clip(1e-9)


def _chi_square(z: np.ndarray, is_bot: np.ndarray) -> np.ndarray:
    from sklearn.feature_selection import chi2

    return _better_half(chi2(_from_zero_to_one(z), is_bot)[0])


def _variance(z: np.ndarray, is_bot: np.ndarray) -> np.ndarray:
    return _better_half(_from_zero_to_one(z).var(axis=0))


def _information_gain(z: np.ndarray, is_bot: np.ndarray) -> np.ndarray:
    from sklearn.metrics import mutual_info_score

    edges = np.quantile(z, np.linspace(0, 1, _BINS + 1), axis=0).T
    bins = (np.searchsorted(own, column) for own, column in zip(edges, z.T, strict=True))
    return _better_half(np.array([mutual_info_score(is_bot, column) for column in bins]))


def _wrapper(z: np.ndarray, is_bot: np.ndarray) -> np.ndarray:
    """Drop the weakest features in steps, and keep the set on which a logistic model cross-validates best."""
    from sklearn.feature_selection import RFECV
    from sklearn.linear_model import LogisticRegression

    folds = min(_WRAPPER_FOLDS, is_bot.sum(), (~is_bot).sum())
    if folds < 2 or z.shape[1] < 2:
        return np.arange(z.shape[1])
    step = max(z.shape[1] // _WRAPPER_STEPS, 1)
    search = RFECV(LogisticRegression(solver="newton-cholesky"), step=step, cv=folds, scoring="average_precision")
    return search.fit(z, is_bot).get_support(indices=True)


def _embedded(z: np.ndarray, is_bot: np.ndarray) -> np.ndarray:
    from sklearn.ensemble import RandomForestClassifier

    return _better_half(RandomForestClassifier(_EMBEDDED_TREES, random_state=0).fit(z, is_bot).feature_importances_)


SELECTIONS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "chi2": _chi_square,
    "variance": _variance,
    "gain": _information_gain,
    "wrapper": _wrapper,
    "embedded": _embedded,
}


MOST_TRAINING_ROWS = 20_000
_ROWS_A_BATCH = 2_000
_SETTINGS = ClassifierSettings()
_KNOWING_NOTHING = Linear(np.empty(0), -ClassifierSettings.most_log_odds)


@dataclass(frozen=True)
class Pipeline:
    cleaning: Cleaning
    classifier: Classifier
    lean: np.ndarray
    """How far bots lie from people on each cleaned column."""

    def scores(self, examples: Examples, settings: ClassifierSettings = _SETTINGS) -> np.ndarray:
        """Each account's log-odds: the mean over its windows."""
        batches = (examples.x[at : at + _ROWS_A_BATCH] for at in range(0, len(examples.x), _ROWS_A_BATCH))
        scores = np.concatenate([[], *(self.classifier.log_odds(self.cleaning(batch)) for batch in batches)])
        return account_scores(examples, scores, settings)

    def weigh(self, examples: Examples) -> np.ndarray:
        """How far each feature of each account lies on the bots' side; 0 for those that the classifier never sees."""
        raised = np.zeros(examples.by_account.shape)
        raised[:, self.cleaning.columns] = self.cleaning(examples.by_account) * self.lean
        return raised


def trained(method: str, select: str | None, examples: Examples, bots: np.ndarray, others: np.ndarray) -> Pipeline:
    rows = stratified(bots[examples.owner], others[examples.owner], MOST_TRAINING_ROWS)
    x, is_bot = examples.x[rows], bots[examples.owner[rows]]
    cleaning = Cleaning.of(x)
    if not len(cleaning.columns) or is_bot.all() or not is_bot.any():
        return _idle(cleaning)
    if select:
        cleaning = cleaning.keeping(SELECTIONS[select](cleaning(x), is_bot))
    z = cleaning(x)
    return Pipeline(cleaning, LEARNERS[method](z, is_bot), z[is_bot].mean(axis=0) - z[~is_bot].mean(axis=0))


def held_out(method: str, select: str | None, examples: Examples, classes: Classes, folds: int) -> np.ndarray:
    """Each account's score from a pipeline that never saw its group, feature selection included."""
    fold = classes.folds(folds)

    def score_fold(number: int) -> np.ndarray:
        training = fold != number
        pipeline = trained(method, select, examples, classes.bot & training, classes.negative & training)
        return pipeline.scores(examples.only(~training))

    scores = in_threads(score_fold, range(fold.max() + 1))
    return out_of_fold(fold, lambda number, _: scores[number])


def best_learner(select: str | None, examples: Examples, classes: Classes, folds: int) -> tuple[str, np.ndarray]:
    """The classifier with the highest average precision out of fold, and its scores."""
    from sklearn.metrics import average_precision_score

    labelled = classes.bot | classes.negative
    scores_by = partial(held_out, select=select, examples=examples, classes=classes, folds=folds)
    tried = [(method, scores_by(method)) for method in LEARNERS]
    return max(tried, key=lambda each: average_precision_score(classes.bot[labelled], each[1][labelled]))


def clustered(examples: Examples) -> Pipeline:
    x = examples.x[thinned(np.ones(len(examples.x), bool), MOST_TRAINING_ROWS)]
    cleaning = Cleaning.of(x)
    if not len(cleaning.columns):
        return _idle(cleaning)
    plane = two_means(cleaning(x), examples.each("direction")[cleaning.columns])
    return Pipeline(cleaning, plane, plane.weights)


def _idle(cleaning: Cleaning) -> Pipeline:
    """For rows in which nothing varies: it accuses nobody."""
    return Pipeline(cleaning.keeping(np.empty(0, int)), _KNOWING_NOTHING, np.empty(0))
