"""The four classifiers of the slides, as near to Weka's defaults as scikit-learn comes."""

import warnings
from typing import Any

import numpy as np

CLASSIFIERS = {"tree": "J48", "bayes": "naive Bayes", "svm": "SMO", "knn": "nearest neighbour"}
"""With their names in the slides."""
FOLDS = 10
_SMOOTHING = 1e-3


def confusion_matrix(values: np.ndarray, labels: np.ndarray, classifier: str, folds: int | None) -> np.ndarray:
    """The share of each label's games that go to each label under cross-validation. There are two games at least."""
    count, folds = int(labels.max()) + 1, min(folds or FOLDS, len(labels))
    fold = np.random.default_rng(0).permutation(len(labels)) % folds
    confusion = np.zeros((count, count))
    for held in (fold == number for number in range(folds)):
        low, span = values[~held].min(axis=0), np.ptp(values[~held], axis=0)
        scaled = (values - low) / np.where(span > 0, span, 1)
        predicted = labels[~held][0]
        if np.ptp(labels[~held]) and span.any():
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "The number of unique classes")  # a class an account is the method
                predicted = _classifier(classifier).fit(scaled[~held], labels[~held]).predict(scaled[held])
        np.add.at(confusion, (labels[held], predicted), 1)
    return confusion / confusion.sum(axis=1, keepdims=True)


def _classifier(name: str) -> Any:
    from sklearn import naive_bayes, neighbors, svm, tree

    return {
        "tree": tree.DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, random_state=0),
        "bayes": naive_bayes.GaussianNB(var_smoothing=_SMOOTHING),
        "svm": svm.SVC(kernel="linear"),
        "knn": neighbors.KNeighborsClassifier(1),
    }[name]
