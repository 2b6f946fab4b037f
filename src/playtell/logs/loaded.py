"""Logs once they are read."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from playtell.logs.labels import Labels


@dataclass(frozen=True)
class Source:
    """One table, in the files' order, with the types of `schema.DTYPES`.

    Required columns hold no nulls, and optional columns that the logs lack are absent.
    A table of accounts has one row an account.
    """

    frame: pl.LazyFrame
    height: int
    dated: bool = False
    """`time` is calendar time, in seconds since 1970, and not some other count of seconds."""


@dataclass(frozen=True)
class Logs:
    tables: dict[str, Source]
    labels: Labels | None = None
    owners: pl.DataFrame | None = None
    files: list[dict[str, Any]] = field(default_factory=list)
    """What was read: `path`, `table`, `rows`, and `columns` (playtell's name for each renamed column)."""
    skipped: list[dict[str, str]] = field(default_factory=list)
    """What was not: `path` and `why`."""
    notes: list[str] = field(default_factory=list)

    @property
    def paths(self) -> list[str]:
        """Every file that was given, whether read or skipped."""
        return [file["path"] for file in (*self.files, *self.skipped)]
