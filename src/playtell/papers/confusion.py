"""Aliases from a classifier's confusion matrix, after Cavadenti, Codocedo, Boulicaut and Kaytoue,
"Identifying Avatar Aliases in Starcraft 2" (2015)."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from playtell.errors import InputError
from playtell.options import Options
from playtell.pictures import Card, Dendrogram, Picture, Quote, mention
from playtell.prose import Reason, reason
from playtell.questions import is_suspect
from playtell.scorers import Evidence, Job, Scorer
from playtell.scorers.identity.aliases import CANDIDATES, NO_PAIRS, explained, named, owners_of
from playtell.scorers.identity.presence import linked_groups
from playtell.signals import Events
from playtell.signals.meter import percent

GAME = ["account", "session"]
HOTKEYS_AND_SELECTIONS = "(?i)hotkey|select|^base$|mineral"
MOST_ACTIONS = 200
MOST_ACCOUNTS, MOST_GAMES = 2_000, 20_000
USUAL_THETAS = (20, 10, 5, 2)
ENOUGH_ACCOUNTS = 30


@dataclass(frozen=True)
class GameTraces:
    games: pl.DataFrame
    """`account` and `session`, sorted."""
    values: np.ndarray
    theta: int

    @classmethod
    def of(cls, events: Events, tau: float, theta: int | None) -> "GameTraces":
        """Of the accounts with `theta` games. Unset, it is 20, or less if that leaves too few accounts."""
        context: list[str] = [column for column in ("faction", "outcome") if column in events.columns]
        counts = events.by_account.gather(partial(_count, tau, context), [*GAME, "time", "action", *context])
        named = counts.filter(pl.col("action").str.contains(HOTKEYS_AND_SELECTIONS))
        counts = named if named.height else counts
        games = counts.sort("action").group_by(GAME).agg(pl.col(context).first()).sort(GAME)
        played = games["account"].unique_counts()
        theta = theta or next((n for n in USUAL_THETAS if (played >= n).sum() >= ENOUGH_ACCOUNTS), USUAL_THETAS[-1])
        games = games.filter(pl.len().over("account") >= theta)
        if games.height > MOST_GAMES or games["account"].n_unique() > MOST_ACCOUNTS:
            raise TooManyGames(
                f"The method confusion takes at most {MOST_ACCOUNTS:,} accounts and {MOST_GAMES:,} games, "
                f"and {theta} games or more (--theta) leave {games['account'].n_unique():,} and {games.height:,}."
            )
        counts = counts.join(games.select(GAME).with_row_index("game"), on=GAME)
        actions = counts.group_by("action").agg(pl.col("len").sum()).sort("len", "action").tail(MOST_ACTIONS)
        counts = counts.join(actions.select("action").with_row_index("column"), on="action")
        values = np.zeros((games.height, actions.height))
        values[counts["game"].to_numpy(), counts["column"].to_numpy()] = counts["len"].to_numpy()
        flags = [
            games[column].eq_missing(value).to_numpy()
            for column in context
            for value in games[column].drop_nulls().unique().sort().head(MOST_ACTIONS)
        ]
        return cls(games.select(GAME), np.column_stack([values, values.sum(axis=1), *flags]), theta)


class TooManyGames(InputError):
    """A classifier with a class for every account does not scale."""


def _count(tau: float, context: list[str], rows: pl.DataFrame) -> pl.DataFrame:
    early = rows.filter(pl.col("time") - pl.col("time").first().over(GAME) <= tau)
    return early.group_by(*GAME, "action").agg(pl.len(), pl.col(context).first())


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


@dataclass(frozen=True)
class Concept:
    labels: list[int]
    shares: np.ndarray

    @classmethod
    def around(cls, confusion: np.ndarray, labels: Sequence[int]) -> "Concept":
        """The smallest that holds these labels. Scores only fall as concepts grow, so it is also their best."""
        shares = confusion[list(labels)].min(axis=0)
        return cls(np.flatnonzero((confusion[:, shares > 0] >= shares[shares > 0]).all(axis=1)).tolist(), shares)

    @property
    def score(self) -> float:
        return float(self.shares.sum())


def concept_scores(confusion: np.ndarray) -> np.ndarray:
    """The score of `Concept.around` each two labels."""
    scores = np.zeros_like(confusion)
    for column in confusion.T:
        rows = np.flatnonzero(column)
        scores[np.ix_(rows, rows)] += np.minimum.outer(column[rows], column[rows])
    return scores


def candidate_pairs(confusion: np.ndarray) -> pl.DataFrame:
    """`a`, `b`, and their `concept` and `cluster` scores, best first.

    The cluster score is near 1 if the confusion is mutual, and near 0 if one label swallows the other.
    """
    scores = concept_scores(confusion)
    a, b = np.nonzero(np.triu(scores, 1))
    first, second = np.stack([confusion[a, a], confusion[a, b]]), np.stack([confusion[b, b], confusion[b, a]])
    lengths = np.hypot(*first) * np.hypot(*second)
    cluster = (first * second).sum(axis=0) / np.where(lengths > 0, lengths, 1)
    pairs = pl.DataFrame({"a": a, "b": b, "concept": scores[a, b].round(9), "cluster": cluster.round(9)})
    return pairs.sort("concept", "cluster", "a", "b", descending=[True, True, False, False])


SIGNAL = "actions"
CONCEPT_FOR_REVIEW = 0.5
"""Lambda alone keeps two accounts that are almost never confused, as that is mutual too."""
MOST_LEAVES = 60


@dataclass(frozen=True)
class ConfusionSettings:
    """The classifier's classes are the scanned accounts, so these are all that a model can keep."""

    classifier: str = "knn"
    tau: float = 90.0
    theta: int | None = None
    lambda_: float = 0.9
    folds: int | None = None

    def under(self, options: Options) -> "ConfusionSettings":
        given = {each.name: value for each in fields(self) if (value := getattr(options, each.name)) is not None}
        settings = replace(self, **given)
        if settings.classifier not in CLASSIFIERS:
            raise InputError(f"There is no classifier {settings.classifier!r}: choose from {', '.join(CLASSIFIERS)}.")
        if not settings.tau > 0:
            raise InputError(f"--tau is a number of seconds above 0, not {settings.tau}.")
        if settings.theta is not None and settings.theta < 1:
            raise InputError(f"--theta is a number of games from 1, not {settings.theta}.")
        if not 0 <= settings.lambda_ <= 1:
            raise InputError(f"--lambda is a cluster score from 0 to 1, not {settings.lambda_}.")
        return settings

    def traces(self, job: Job) -> GameTraces:
        return GameTraces.of(job.data.events(SIGNAL), self.tau, self.theta)

    def pairs(self, values: np.ndarray, labels: np.ndarray) -> tuple[pl.DataFrame, np.ndarray]:
        """The candidates with `score`, `verdict` and `kept` (by lambda; these come first), and the confusion matrix."""
        confusion = confusion_matrix(values, labels, self.classifier, self.folds)
        pairs = candidate_pairs(confusion).with_columns(kept=pl.col("cluster") >= self.lambda_)
        suspect = pl.col("kept") & (pl.col("concept") >= CONCEPT_FOR_REVIEW)
        verdict = pl.when(suspect).then(pl.lit("review")).otherwise(pl.lit("clear"))
        pairs = pairs.with_columns(score=(pl.col("concept") + pl.col("kept")) / 2, verdict=verdict)
        return pairs.sort("kept", descending=True, maintain_order=True), confusion


class Confusion(Scorer[ConfusionSettings]):
    name, record = "confusion", ConfusionSettings

    def signals(self, job: Job) -> list[str]:
        return [SIGNAL] if job.data.has(SIGNAL) else []

    def fit(self, job: Job) -> ConfusionSettings:
        return ConfusionSettings().under(job.options)

    def score(self, fitted: ConfusionSettings, job: Job) -> list[Evidence]:
        settings = fitted.under(job.options)
        traces = settings.traces(job)
        accounts, labels = traces.games["account"].unique(maintain_order=True), traces.games["account"].rle_id()
        job.notes.append(f"Accounts that took part, with {traces.theta} games or more: {len(accounts):,}.")
        if len(accounts) < 2:
            return [Evidence([SIGNAL], NO_PAIRS)]
        job.notes.append("This method has no measure of its false alarms, so it stops at review.")
        pairs, confusion = settings.pairs(traces.values, labels.to_numpy())
        pairs = _best_of_each(pairs, owners_of(accounts, job))
        person = linked_groups(pairs.filter(is_suspect()).select("a", "b").rows(), len(accounts))

        def reasons(a: int, b: int) -> list[Reason]:
            concept, taken = (
                Concept.around(confusion, [a, b]),
                "The classifier takes {} of the games of {account} for those of {account}",
            )
            return [
                *(
                    reason(taken, percent(confusion[x, y]), accounts=[accounts[x], accounts[y]])
                    for x, y in ((a, b), (b, a))
                ),
                reason(
                    "Their predictions overlap by {}, in a concept of {} accounts",
                    f"{concept.score:.2f}",
                    len(concept.labels),
                ),
            ]

        # The surprise that gives the method's own score.
        ranked = pairs.select("a", "b", raw="score", surprise=2 / (1 / pl.col("score") - 1 + 1e-6), least="verdict")
        return [
            Evidence(
                [SIGNAL],
                named(ranked, accounts, job),
                explain=lambda rows: explained(rows, person, reasons),
                illustrate=lambda rows, _: [
                    [_corner(confusion, accounts, names)] for names in rows[NO_PAIRS.columns].rows()
                ],
                overview=lambda _: [_dendrogram(traces, accounts, labels.to_numpy(), pairs)],
                budgeted=False,
            )
        ]


def _best_of_each(pairs: pl.DataFrame, owner: np.ndarray) -> pl.DataFrame:
    a, b = owner[pairs["a"].to_numpy()], owner[pairs["b"].to_numpy()]
    pairs = pairs.filter((a != b) | (a < 0)).with_row_index("place")
    ends = pairs.unpivot(["a", "b"], index="place").sort("place")
    best = ends.filter(pl.int_range(pl.len()).over("value") < CANDIDATES)["place"]
    return pairs.filter(is_suspect() | pl.col("place").is_in(best.implode())).drop("place")


def _corner(confusion: np.ndarray, accounts: pl.Series, names: tuple[str, str]) -> Picture:
    both = [accounts.search_sorted(name) for name in names]
    rows: list[list[str | Quote]] = [
        [mention(at), *(percent(share) for share in confusion[row, both])] for at, row in enumerate(both)
    ]
    header = ["Games of", *(f"Taken for {mention(at)}" for at in range(len(both)))]
    return Card(title="The classifier's confusion", header=header, rows=rows, accounts=list(names))


def _dendrogram(traces: GameTraces, accounts: pl.Series, labels: np.ndarray, pairs: pl.DataFrame) -> Picture:
    """Of the accounts in the best pairs, and then of the most active."""
    from scipy.cluster.hierarchy import linkage

    ranked = [
        *pairs.filter(is_suspect()).select("a", "b").to_numpy().ravel(),
        *np.argsort(-np.bincount(labels), kind="stable"),
    ]
    shown = [int(label) for label in dict.fromkeys(ranked)][:MOST_LEAVES]
    means = np.array([np.log1p(traces.values[labels == label]).mean(axis=0) for label in shown])
    return Dendrogram(
        title="Accounts by their use of hotkeys and selections",
        caption="Accounts that join low down open their games alike.",
        leaves=accounts.gather(shown).to_list(),
        merges=[(int(left), int(right), float(height)) for left, right, height, _ in linkage(means, "average")],
        names_others=True,
    )
