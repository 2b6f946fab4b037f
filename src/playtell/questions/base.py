"""What a question is, and what its answer holds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal

import polars as pl

from playtell.learning.fusion import HARMONIC, Fusion
from playtell.pictures import Picture
from playtell.scorers import Job, Scorer

VERDICTS = ("flagged", "review", "clear", "unknown")
EXEMPT = "It is exempt, so it was not judged"
Basis = Literal["measured", "extrapolated", "estimated"]


def is_suspect() -> pl.Expr:
    return pl.col("verdict").is_in(VERDICTS[:2])


def finding(sessions: pl.DataFrame) -> pl.Expr:
    """A number for each row, which the rounds of an account's `match` share."""
    row, match = pl.int_range(pl.len()), pl.col("match") if "match" in sessions.columns else pl.lit(None, pl.String)
    return pl.struct("account", match.alias("match"), pl.when(match.is_null()).then(row).alias("row")).rank("dense")


@dataclass(frozen=True)
class Subject:
    """What one finding is about."""

    noun: str
    key: list[str]
    counted_per: str
    """What the false-alarm budget is a share of."""

    @property
    def part(self) -> str | None:
        """The column that tells one account's findings apart. Case files, labels and the service call it `session`."""
        return next((column for column in self.key if not column.startswith("account")), None)


ACCOUNT = Subject("account", ["account"], "account")
PAIR = Subject("pair", ["account_a", "account_b"], "account")
SESSION = Subject("session", ["account", "session"], "session")


@dataclass(frozen=True)
class Decisions:
    """What a moderator calls upholding a finding, and rejecting it."""

    confirm: str = "Confirm"
    clear: str = "Clear"
    keys: str = ""
    """A letter for each in the report, beside the `c` and `x` that every question has."""


@dataclass(frozen=True)
class Grouping:
    """The suspects that agree in one of a question's `columns` are one row of the queue, and are decided together."""

    column: str
    noun: str


@dataclass(frozen=True, eq=False)
class Harm:
    """How far up the queue a finding goes. A flag is worth two levels over a review."""

    level: float
    tag: str | None = None
    """What the queue calls it."""
    when: pl.Expr | None = None


@dataclass(frozen=True)
class Answer:
    question: str
    rows: pl.DataFrame
    """Most suspicious first: the subject's key, `score`, `verdict`, `reasons` (up to three sentences without their full
    stops), the question's further columns, `basis`, and `grounds` (the reasons as `prose.Reason`)."""
    signals: list[str]
    """The signals that were examined."""
    basis: Basis = "estimated"
    """Of the false-alarm rate at `flagged`, for the signal with the least behind it."""
    notes: list[str] = field(default_factory=list)
    """Whole sentences for the summary."""
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    """Further results by name, such as every anomalous stretch."""
    overview: list[Picture] = field(default_factory=list)
    """Pictures of the whole population."""
    drift: dict[str, float] = field(default_factory=dict)
    """For each signal that was tested, how unlike a trained model's population these accounts are, from 0 to 1."""
    drifted: bool = False
    """They were so unlike it that the model was recalibrated."""

    figures: dict[str, Any] = field(default_factory=dict)
    """Further entries of its summary."""

    def closed(self) -> "Answer":
        """As plain data, which outlasts the job."""
        return Answer(**{each.name: getattr(self, each.name) for each in fields(Answer)})


@dataclass(frozen=True, kw_only=True)
class OpenAnswer(Answer):
    """An answer while its job's runner is open."""

    illustrate: Callable[[pl.DataFrame], list[list[Picture]]]
    """The pictures of each of some `rows`."""


@dataclass(frozen=True)
class Question:
    name: str
    asks: str
    subject: Subject
    scorers: Sequence[Scorer[Any] | str]
    """Each may be named as `module:Class`, to be imported only when the question is asked."""
    needs: str
    """What to log, so that it can be answered."""
    fusion: Fusion = HARMONIC
    """Of the signals."""
    label: str | None = None
    """The label that teaches it, and that a confirmed case gives. A cleared case about an account gives `human`; one
    about a session says too little of its account for that."""
    after: Sequence[str] = ()
    """Questions whose findings its scorers read, where those are asked too."""
    columns: Mapping[str, Any] = field(default_factory=dict)
    """The further columns of its findings, with their types. A suspect's come from its strongest evidence."""
    references: Sequence[str] = ()
    """Those of the `columns` that hold other accounts."""
    group: Grouping | None = None
    decisions: Decisions = Decisions()
    harms: Sequence[Harm] = (Harm(1),)
    """A finding has the first that applies."""
    by_signal: bool = False
    """Its findings also have each signal's score."""
    by_account: str = ""
    """The name of a table that ranks accounts beyond chance, where the subject is a session."""
    finish: Callable[[Job, Answer, pl.DataFrame], Answer] | None = None
    """Adds what is particular to it, given the evidence against the suspects. It changes no score or verdict."""
    published: Mapping[str, Scorer[Any] | str] = field(default_factory=dict)
    """By `--method`, the scorer that takes the place of its own."""
    declared: bool = False
    """The team says what it finds. So it is asked only where they do, learns nothing, and keeps no budget."""
    evaluation: str | None = None
    """As `module:function`, from a job to the tables of `playtell evaluate`."""
    tables: Sequence[str] = ()
    """If it needs one of certain tables. Other logs then cost no import of its scorers."""
