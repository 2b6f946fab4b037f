"""Honest figures on a user's own logs: one module a question, each with `evaluate(job) -> list[Comparison]`."""

from dataclasses import dataclass, field

import polars as pl

from playtell.pictures import Picture


@dataclass(frozen=True)
class Comparison:
    """A column `x` with `x_low` and `x_high` beside it is a figure with its 95% interval."""

    question: str
    title: str
    rows: pl.DataFrame
    notes: list[str] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
