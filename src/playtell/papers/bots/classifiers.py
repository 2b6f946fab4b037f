"""Textbook classifiers, kept as plain arrays, and the rules of Kapadnis et al. Each gives the log-odds of a bot.

The paper names the rules' signs (section 5.5); the cut-offs are playtell's.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from playtell.learning.sampling import stratified
from playtell.learning.trees import Trees
from playtell.signals import Feature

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
    kept = np.random.default_rng(0).permutation(np.flatnonzero(stratified(is_bot, ~is_bot, MOST_KEPT_ROWS)))
    return Neighbours(z[kept], is_bot[kept])


def _svm(z: np.ndarray, is_bot: np.ndarray) -> Classifier:
    from sklearn.svm import SVC

    kept, gamma = stratified(is_bot, ~is_bot, MOST_KEPT_ROWS), 1 / z.shape[1]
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


def _vote_log_odds(share: np.ndarray) -> np.ndarray:
    # Rounded, so that a tied vote summed in single precision is still a tie.
    lead = (2 * share.round(6) - 1) * (2 * _SUREST_VOTE - 1)
    return np.log((1 + lead) / (1 - lead))


SIGNS_OF_A_BOT = 3
_CLEARS = -100


@dataclass(frozen=True)
class Heuristic:
    feature: str
    holds: Callable[[np.ndarray], np.ndarray]
    """A missing value (NaN) meets no rule."""
    signs: int = 1


def _is_set(flag: np.ndarray) -> np.ndarray:
    return flag > 0


def _count_above(count: float) -> Callable[[np.ndarray], np.ndarray]:
    """The profile meter holds counts and rates as logarithms."""
    return lambda value: value > np.float32(np.log1p(count))


PROFILE_RULES = (
    Heuristic("age", lambda value: value < np.log1p(365)),
    Heuristic("screen_name_digits", _is_set),
    Heuristic("reposts", _is_set),
    Heuristic("posts_a_day", _count_above(50)),
    Heuristic("mutual_following", _count_above(2_000)),
    Heuristic("posts_per_follower", lambda value: value > np.log(20)),
    Heuristic("description_length", lambda value: value == 0),
    Heuristic("default_profile_image", _is_set),
    Heuristic("promotes", _is_set),
    Heuristic("named_bot", _is_set, SIGNS_OF_A_BOT),
    Heuristic("verified", _is_set, _CLEARS),
    Heuristic("lists", _count_above(16_000), _CLEARS),
)
CHAT_RULES = (
    Heuristic("copied", lambda share: share > 0.2),
    Heuristic("short_messages", lambda share: share > 0.8),
)


def signs(features: Sequence[Feature], x: np.ndarray) -> np.ndarray:
    """What each column of `x` counts against each account."""
    rules = {rule.feature: rule for rule in (*PROFILE_RULES, *CHAT_RULES)}
    counted = np.zeros(x.shape, np.float32)
    for place, feature in enumerate(features):
        counted[:, place] = rules[feature.name].signs * rules[feature.name].holds(x[:, place])
    return counted


def rule_log_odds(features: Sequence[Feature], x: np.ndarray) -> np.ndarray:
    """Above zero from three signs on. Cleared accounts rank below those with no sign."""
    return signs(features, x).sum(axis=1, dtype=float).clip(-1) - (SIGNS_OF_A_BOT - 0.5)
