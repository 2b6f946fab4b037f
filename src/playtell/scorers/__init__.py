"""Features in, evidence out. A scorer gives no verdict: `questions.decision` does."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
import polars as pl

from playtell.errors import InputError
from playtell.learning.calibration import Calibrator
from playtell.logs import Labels
from playtell.options import DEFAULT_METHOD, Options
from playtell.pictures import Picture
from playtell.prose import enumerated
from playtell.signals import Dataset

Fitted = TypeVar("Fitted")

TOO_LITTLE = "There is too little data to say"
_NOBODY = pl.Series("account", [], pl.String)

EVIDENCE: Mapping[str, tuple[type[pl.DataType], pl.Expr]] = {
    **dict.fromkeys(["raw", "surprise", "start", "end"], (pl.Float64, pl.lit(None))),
    **dict.fromkeys(["cap", "blind", "least"], (pl.String, pl.lit(None))),
    "innocents": (pl.Int64, pl.lit(0)),
    "weight": (pl.Float64, pl.lit(1)),
}
"""The columns of evidence beside the subject's key, each with its type, and its value where a scorer gives none."""


@dataclass(frozen=True)
class Job:
    data: Dataset
    options: Options = field(default_factory=Options)
    labels: Labels | None = None
    history: Dataset | None = None
    sources: Sequence[Dataset] = ()
    """`data` again, folder by folder, when several folders are trained on."""
    partial: bool = False
    """The logs hold only some accounts of a population, so nothing may depend on who else is in them."""
    cap: str | None = None
    """Why nothing in this job may be flagged."""
    earlier: Callable[[str], pl.DataFrame | None] = lambda _: None
    """The findings of a question that this one comes `after`, if it is answered. It waits for them, so ask late."""
    notes: list[str] = field(default_factory=list)
    """Scorers add whole sentences for the question's summary."""

    @property
    def method(self) -> str:
        return self.options.method or DEFAULT_METHOD

    def with_options(self, **options: Any) -> "Job":
        """For one question, which has notes of its own."""
        return replace(self, options=replace(self.options, **options), notes=[])

    def accounts_labelled(self, label: str) -> pl.Series:
        return self.labels.accounts(label) if self.labels else _NOBODY

    def labelled(self, label: str) -> bool:
        return not self.accounts_labelled(label).is_empty()

    @property
    def banned(self) -> pl.Series:
        """For whatever reason."""
        return self.labels.rows.filter("banned")["account"] if self.labels else _NOBODY

    def known_from(self, signal: str) -> Dataset | None:
        """The history, if it has this signal."""
        return self.history if self.history and self.history.has(signal) else None


@dataclass(frozen=True)
class Evidence:
    """What one estimator or rule saw. A subject may have several rows, such as the stretches of a session."""

    signals: Sequence[str]
    rows: pl.DataFrame
    """The subject's key, any columns for the scorer's own use, and any of `EVIDENCE`:

    - `raw`: the score before calibration; NaN or null where nothing can be said.
    - `surprise` and `innocents`: what the calibrator made of it, and how many known innocents stand behind that.
    - `weight`: in fusion. A row of no weight takes no share of the budget from the others, and counts in full.
    - `cap`: why it cannot flag, as a clause: "people do this too, with macros".
    - `blind`: why it cannot clear, as a sentence.
    - `least`: a verdict that it gives whatever the budget. With `unknown`, no other evidence can clear.
    - `start` and `end`: its span, in seconds on the log's clock.
    """
    explain: Callable[[pl.DataFrame], pl.DataFrame] | None = None
    """Given the rows that speak against suspects, strongest first: for each, its `grounds` (a list of `prose.Reason`)
    and any of the question's further columns. Rows that have these already need none."""
    illustrate: Callable[[pl.DataFrame, pl.DataFrame], list[list[Picture]]] | None = None
    """Given some rows and all the findings: each row's pictures."""
    overview: Callable[[pl.DataFrame], list[Picture]] | None = None
    """Given all the findings: pictures of the whole population."""
    details: pl.DataFrame | None = None
    """The key, and further columns for the findings of all subjects."""
    dated: bool = False
    """Its spans are calendar times."""
    budgeted: bool = True
    """Otherwise it only ranks, and its verdict is its `least` or `clear`."""
    drift: float | None = None
    """How unlike a model's population these accounts are, from 0 to 1, where that was tested."""
    adapted: bool = False
    """They were so unlike it that the model was recalibrated."""

    @property
    def source(self) -> str:
        return enumerated(self.signals)


def calibrated(rows: pl.DataFrame, calibrator: Calibrator) -> pl.DataFrame:
    """Rows with a `raw` score, as rows of `Evidence`."""
    return rows.with_columns(surprise=calibrator(rows["raw"].to_numpy()), innocents=calibrator.innocents)


def require_measured(kind: str, needed: Iterable[str], measured: Collection[str]) -> None:
    """Of the IDs of a model's inputs."""
    if missing := [name for name in needed if name not in measured]:
        raise InputError(f"The model needs the {kind} {missing[0]}, which is not measured here.")


def first_that_holds(causes: Mapping[str, np.ndarray | bool]) -> pl.Expr:
    """For a `cap` or a `blind`."""
    return pl.coalesce(pl.when(pl.lit(holds)).then(pl.lit(cause)) for cause, holds in causes.items())


class Scorer(ABC, Generic[Fitted]):
    name: ClassVar[str]
    """Its part of a model file."""
    record: type[Fitted]
    """What `fit` returns: a dataclass of plain values and arrays, with every constant that affects a score, and with no
    account's ID, messages or fingerprint."""

    @abstractmethod
    def signals(self, job: Job) -> list[str]:
        """Those of the job's that it can use. With none, it is not run."""

    @abstractmethod
    def fit(self, job: Job) -> Fitted: ...

    @abstractmethod
    def score(self, fitted: Fitted, job: Job) -> list[Evidence]:
        """By the record as it stands. This never trains."""

    def expect(self, fitted: Fitted | None, job: Job) -> None:
        """Announce, by `Partitions.expect`, the passes over all rows that scoring will make, so that every question's
        are made as one. Without a record, it first learns what they need, and keeps that by `Dataset.once`."""

    def cross_fit(self, job: Job) -> tuple[Fitted, list[Evidence]]:
        """Learn from the logs and score them, each subject by a model that never saw its label."""
        fitted = self.fit(job)
        return fitted, self.score(fitted, job)

    def adapt(self, fitted: Fitted, job: Job) -> list[Evidence]:
        """Score a whole population. If it is unlike the one that was learned from, this may learn from it."""
        return self.score(fitted, job)
