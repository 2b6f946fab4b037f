"""`--method confusion`: two accounts that a classifier cannot tell apart may be one person."""

from dataclasses import dataclass, fields, replace

import numpy as np
import polars as pl

from playtell.detectors.base import Answer, Detector, Job
from playtell.detectors.identity.aliases import NO_PAIRS, listed
from playtell.detectors.identity.groups import linked_groups
from playtell.detectors.identity.links import CANDIDATES, owners_of
from playtell.detectors.identity.model import exempt_accounts
from playtell.detectors.verdicts import is_suspect
from playtell.errors import InputError
from playtell.options import Options
from playtell.papers.confusion.classifiers import CLASSIFIERS, confusion_matrix
from playtell.papers.confusion.concepts import Concept, candidate_pairs
from playtell.papers.confusion.traces import Traces
from playtell.pictures import Card, Dendrogram, Picture
from playtell.signals import Dataset
from playtell.signals.meter import percent

SIGNAL = "actions"
CONCEPT_FOR_REVIEW = 0.5
"""Lambda alone keeps two accounts that are almost never confused, as that is mutual too."""
MOST_LEAVES = 60


@dataclass(frozen=True)
class Settings:
    """The classifier's classes are the scanned accounts, so these are all that a model can keep."""

    classifier: str = "knn"
    tau: float = 90.0
    theta: int | None = None
    lambda_: float = 0.9
    folds: int | None = None

    def under(self, options: Options) -> "Settings":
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

    def traces(self, job: Job) -> Traces:
        return Traces.of(job.data.events(SIGNAL), self.tau, self.theta, exempt_accounts(job))

    def pairs(self, values: np.ndarray, labels: np.ndarray) -> tuple[pl.DataFrame, np.ndarray]:
        """The candidates with `score`, `verdict` and `kept` (by lambda; these come first), and the confusion matrix."""
        confusion = confusion_matrix(values, labels, self.classifier, self.folds)
        pairs = candidate_pairs(confusion).with_columns(kept=pl.col("cluster") >= self.lambda_)
        suspect = pl.col("kept") & (pl.col("concept") >= CONCEPT_FOR_REVIEW)
        verdict = pl.when(suspect).then(pl.lit("review")).otherwise(pl.lit("clear"))
        pairs = pairs.with_columns(score=(pl.col("concept") + pl.col("kept")) / 2, verdict=verdict)
        return pairs.sort("kept", descending=True, maintain_order=True), confusion


class Confusion(Detector[Settings]):
    question = "aliases"
    fitted_type = Settings

    def signals(self, data: Dataset) -> list[str]:
        return [SIGNAL] if SIGNAL in data.logs.tables else []

    def fit(self, job: Job) -> Settings:
        return Settings().under(job.options)

    def score(self, fitted: Settings, job: Job) -> Answer:
        settings = fitted.under(job.options)
        traces = settings.traces(job)
        accounts, labels = traces.games["account"].unique(maintain_order=True), traces.games["account"].rle_id()
        notes = [f"Accounts that took part, with {traces.theta} games or more: {len(accounts):,}."]
        if len(accounts) < 2:
            return Answer(self.question, NO_PAIRS, [SIGNAL], notes=notes)
        notes.append("This method has no measure of its false alarms, so it stops at review.")
        pairs, confusion = settings.pairs(traces.values, labels.to_numpy())
        pairs = _best_of_each(pairs, owners_of(accounts, job))
        person = linked_groups(pairs.filter(is_suspect()).select("a", "b").rows(), len(accounts))

        def reasons(a: int, b: int) -> list[str]:
            concept = Concept.around(confusion, [a, b])
            return [
                *(
                    f"The classifier takes {percent(confusion[one, other])} of the games of {accounts[one]} "
                    f"for those of {accounts[other]}"
                    for one, other in ((a, b), (b, a))
                ),
                f"Their predictions overlap by {concept.score:.2f}, in a concept of {len(concept.labels)} accounts",
            ]

        def illustrate(rows: pl.DataFrame) -> list[list[Picture]]:
            return [[_corner(confusion, accounts, names)] for names in rows.select("account_a", "account_b").rows()]

        rows = listed(pairs, accounts, person, reasons, job)
        overview = [_dendrogram(traces, accounts, labels.to_numpy(), pairs)]
        return Answer(self.question, rows, [SIGNAL], notes=notes, illustrate=illustrate, overview=overview)


def _best_of_each(pairs: pl.DataFrame, owner: np.ndarray) -> pl.DataFrame:
    a, b = owner[pairs["a"].to_numpy()], owner[pairs["b"].to_numpy()]
    pairs = pairs.filter((a != b) | (a < 0)).with_row_index("place")
    ends = pairs.unpivot(["a", "b"], index="place").sort("place")
    best = ends.filter(pl.int_range(pl.len()).over("value") < CANDIDATES)["place"]
    return pairs.filter(is_suspect() | pl.col("place").is_in(best.implode())).drop("place")


def _corner(confusion: np.ndarray, accounts: pl.Series, names: tuple[str, str]) -> Picture:
    both = [accounts.search_sorted(name) for name in names]
    rows = [[name, *(percent(share) for share in confusion[row, both])] for name, row in zip(names, both, strict=True)]
    header = ["Games of", *(f"Taken for {name}" for name in names)]
    return Card(title="The classifier's confusion", header=header, rows=rows)


def _dendrogram(traces: Traces, accounts: pl.Series, labels: np.ndarray, pairs: pl.DataFrame) -> Picture:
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
