"""Textbook classifiers, trained by scikit-learn and kept as plain arrays. Each gives the log-odds of a bot."""

from collections.abc import Callable

import numpy as np
from msgspec import Struct

from playtell.detectors.folds import thinned
from playtell.detectors.trees import Trees

FOREST_TREES = 100
TREE_LEAF_ROWS = 20
NEIGHBOURS = 15
MOST_KEPT_ROWS = 5_000
"""For the two classifiers that compare every account with the training rows."""
_SUREST_VOTE = 0.999


class Voting(Struct, tag=True, frozen=True):
    trees: Trees

    def log_odds(self, z: np.ndarray) -> np.ndarray:
        return _vote_log_odds(self.trees.predict(z))


class Linear(Struct, tag=True, frozen=True):
    weights: np.ndarray
    bias: float

    def log_odds(self, z: np.ndarray) -> np.ndarray:
        return z @ self.weights + self.bias


class Neighbours(Struct, tag=True, frozen=True):
    points: np.ndarray
    is_bot: np.ndarray

    def log_odds(self, z: np.ndarray) -> np.ndarray:
        from sklearn.neighbors import KNeighborsClassifier

        voters = KNeighborsClassifier(min(NEIGHBOURS, len(self.points)), weights="distance", algorithm="brute")
        return _vote_log_odds(voters.fit(self.points, self.is_bot).predict_proba(z)[:, -1])


class Margin(Struct, tag=True, frozen=True):
    """A support vector machine with a Gaussian kernel. Its signed margin stands for the log-odds."""

    support: np.ndarray
    weights: np.ndarray
    bias: float
    gamma: float

    def log_odds(self, z: np.ndarray) -> np.ndarray:
        from sklearn.metrics.pairwise import rbf_kernel

        return rbf_kernel(z, self.support, gamma=self.gamma) @ self.weights + self.bias


class Gaussians(Struct, tag=True, frozen=True):
    """Naive Bayes. The first row of each array is the people's, the second the bots'."""

    means: np.ndarray
    variances: np.ndarray
    priors: np.ndarray

    def log_odds(self, z: np.ndarray) -> np.ndarray:
        person, bot = (
            np.log(prior) - ((z - mean) ** 2 / variance + np.log(variance)).sum(axis=1) / 2
            for mean, variance, prior in zip(self.means, self.variances, self.priors, strict=True)
        )
        # Features that say the same count many times over, which gives log-odds in the thousands.
        return np.arcsinh(bot - person)


Classifier = Voting | Linear | Neighbours | Margin | Gaussians


def _forest(z: np.ndarray, is_bot: np.ndarray) -> Classifier:
    from sklearn.ensemble import RandomForestClassifier

    return Voting(Trees.of_sklearn(RandomForestClassifier(FOREST_TREES, random_state=0).fit(z, is_bot)))


def _tree(z: np.ndarray, is_bot: np.ndarray) -> Classifier:
    from sklearn.tree import DecisionTreeClassifier

    leaf_rows = int(np.clip(is_bot.sum() // 4, 1, TREE_LEAF_ROWS))
    return Voting(Trees.of_sklearn(DecisionTreeClassifier(min_samples_leaf=leaf_rows, random_state=0).fit(z, is_bot)))


def _logistic(z: np.ndarray, is_bot: np.ndarray) -> Classifier:
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(solver="newton-cholesky").fit(z, is_bot)
    return Linear(model.coef_[0], float(model.intercept_[0]))


def _knn(z: np.ndarray, is_bot: np.ndarray) -> Classifier:
    # Shuffled, so that a row's place in the model does not show whose it was.
    kept = np.random.default_rng(0).permutation(sample_of_both(is_bot, MOST_KEPT_ROWS))
    return Neighbours(z[kept], is_bot[kept])


def _svm(z: np.ndarray, is_bot: np.ndarray) -> Classifier:
    from sklearn.svm import SVC

    kept, gamma = sample_of_both(is_bot, MOST_KEPT_ROWS), 1 / z.shape[1]
    model = SVC(gamma=gamma).fit(z[kept], is_bot[kept])
    return Margin(model.support_vectors_, model.dual_coef_[0], float(model.intercept_[0]), gamma)


def _bayes(z: np.ndarray, is_bot: np.ndarray) -> Classifier:
    from sklearn.naive_bayes import GaussianNB

    model = GaussianNB(var_smoothing=1e-3).fit(z, is_bot)
    return Gaussians(model.theta_, model.var_, model.class_prior_)


LEARNERS: dict[str, Callable[[np.ndarray, np.ndarray], Classifier]] = {
    "forest": _forest,
    "logistic": _logistic,
    "knn": _knn,
    "svm": _svm,
    "bayes": _bayes,
    "tree": _tree,
}


def two_means(z: np.ndarray, directions: np.ndarray) -> Linear:
    """The plane between two k-means clusters.

    The bots are the cluster that lies further in the directions that programs take, or else the smaller one.
    """
    from sklearn.cluster import KMeans

    clusters = KMeans(2, n_init=4, random_state=0).fit(z)
    first, second = clusters.cluster_centers_
    lean = (second - first) @ directions or 0.5 - clusters.labels_.mean()
    weights = second - first if lean >= 0 else first - second
    return Linear(weights, float(-weights @ (first + second) / 2))


def sample_of_both(is_bot: np.ndarray, most: int) -> np.ndarray:
    """At most `most` row numbers, in which the rarer class keeps up to half of the places."""
    rarer, commoner = sorted((np.flatnonzero(is_bot), np.flatnonzero(~is_bot)), key=len)
    rarer = thinned(rarer, most // 2)
    return np.sort(np.r_[rarer, thinned(commoner, most - len(rarer))])


def _vote_log_odds(share: np.ndarray) -> np.ndarray:
    # Rounded, so that a tied vote summed in single precision is still a tie.
    lead = (2 * share.round(6) - 1) * (2 * _SUREST_VOTE - 1)
    return np.log((1 + lead) / (1 - lead))
