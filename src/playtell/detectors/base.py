"""What every detector takes and gives."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Generic, Literal, TypeVar

import polars as pl

from playtell.logs import Labels
from playtell.options import Options
from playtell.pictures import Picture
from playtell.signals import Dataset

KEYS = {
    "bots": ["account"],
    "aliases": ["account_a", "account_b"],
    "takeovers": ["account", "session"],
    "anomalies": ["account", "session"],
}

Fitted = TypeVar("Fitted")
Illustrate = Callable[[pl.DataFrame], list[list[Picture]]]


@dataclass(frozen=True)
class Job:
    data: Dataset
    options: Options = field(default_factory=Options)
    labels: Labels | None = None
    history: Dataset | None = None
    sources: Sequence[Dataset] = ()
    """`data` again, folder by folder, when several folders are trained on."""
    programs: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.String))
    """The accounts that this scan suspects of being bots."""
    partial: bool = False
    """The logs hold only some accounts of a population, so nothing may depend on who else is in them."""


def no_pictures(rows: pl.DataFrame) -> list[list[Picture]]:
    return [[] for _ in range(rows.height)]


@dataclass(frozen=True)
class Answer:
    question: str
    rows: pl.DataFrame
    """Most suspicious first: the question's `KEYS`, `score`, `verdict`, `reasons` (a list of up to three sentences
    without their full stops), then its further columns."""
    signals: list[str]
    """The signals that were examined."""
    basis: Literal["measured", "estimated"] = "estimated"
    """Whether the false-alarm rate was measured on known innocents."""
    notes: list[str] = field(default_factory=list)
    """Whole sentences for the summary."""
    illustrate: Illustrate = no_pictures
    """The evidence for each of some `rows`. It works only while the job's runner is open."""
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    """Further results by name, such as every anomalous stretch."""
    overview: list[Picture] = field(default_factory=list)
    """Pictures of the whole population."""
    drift: dict[str, float] = field(default_factory=dict)
    """For each signal that was tested, how unlike a trained model's population these accounts are, from 0 to 1."""
    drifted: bool = False
    """They were so unlike it that the model was recalibrated."""


class Detector(ABC, Generic[Fitted]):
    """One method's way of answering one question."""

    question: ClassVar[str]
    version: ClassVar[int] = 1
    """Of what `fit` returns. Raise it, with a migration in `playtell.model`, when that changes."""
    fitted_type: type[Fitted]
    """A dataclass that `modelfile.encode` can hold: no account's ID, messages or fingerprint."""

    def __init__(self, method: str) -> None:
        self.method = method

    @abstractmethod
    def signals(self, data: Dataset) -> list[str]:
        """The signals of `data` that it can use. With none, the question is not asked."""

    @abstractmethod
    def fit(self, job: Job) -> Fitted: ...

    @abstractmethod
    def score(self, fitted: Fitted, job: Job) -> Answer: ...

    def scan(self, job: Job) -> Answer:
        """Learn on the spot and score the same logs."""
        return self.score(self.fit(job), job)
