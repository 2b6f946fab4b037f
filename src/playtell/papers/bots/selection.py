"""The five kinds of feature selection in Kapadnis et al. Each takes cleaned rows and gives the columns to keep."""

from collections.abc import Callable

import numpy as np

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
