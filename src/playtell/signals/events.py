"""One table, ready for passes over its accounts."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from playtell.logs import Source
from playtell.runner import LocalRunner, Partitions, Runner

Learned = dict[str, Any]
"""What a signal learned from a population: plain values and NumPy arrays, with no account's ID or messages."""

SAMPLE_ROWS = 300_000


@dataclass(frozen=True)
class Events:
    """Every part handed to a pass holds whole accounts, sorted by account, session, time and `row`.

    `row` is the position in the files. Event tables always have `session`.
    """

    source: Source
    runner: Runner
    session_starts: pl.DataFrame | None = None
    """`account`, `time` and `session`, for a table that has times but names no sessions."""
    sessions_given: bool = True

    @classmethod
    def of(cls, rows: pl.DataFrame, dated: bool = False) -> "Events":
        """Rows that have been through a pass before, such as a sample or forgeries of it."""
        return cls(Source(rows.drop("row", strict=False).lazy(), rows.height, dated), LocalRunner())

    @cached_property
    def columns(self) -> list[str]:
        return self.source.frame.collect_schema().names()

    @cached_property
    def by_account(self) -> Partitions:
        rows = self.source.frame.with_row_index("row")
        return self.runner.partition(rows, self.source.height, "account", partial(_prepare, self.session_starts))

    @cached_property
    def sizes(self) -> pl.DataFrame:
        """`account` and its number of `rows`, sorted by account."""
        return self.by_account.gather(_count_rows, ["account"]).sort("account")

    def of_accounts(self, accounts: Iterable[str] | pl.Series, most_rows: int | None = None) -> pl.DataFrame:
        """The rows of a few accounts, at most the first `most_rows` of each."""
        wanted = pl.Series(accounts if isinstance(accounts, pl.Series) else list(accounts), dtype=pl.String)
        rows = self.by_account.gather(partial(_keep, wanted, most_rows))
        return rows.sort("account", maintain_order=True)

    def sample(self, most_accounts: int = 400, rows: int = SAMPLE_ROWS) -> pl.DataFrame:
        """About `rows` rows at most, from accounts chosen by a stable hash, to learn vocabularies from."""
        accounts = stable_sample(self.sizes["account"], most_accounts)
        return self.of_accounts(accounts, rows // max(len(accounts), 1))


def stable_hash(values: pl.Series) -> np.ndarray:
    """A well-mixed 32-bit hash of each string, the same on every machine and in every release."""
    hashes = np.fromiter((zlib.crc32(value.encode()) for value in values), np.uint64, len(values))
    return (hashes * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)


def stable_sample(values: pl.Series, count: int) -> pl.Series:
    """At most `count` of the values, sorted. The choice does not depend on their order."""
    values = values.sort()
    return (
        values if len(values) <= count else values.gather(np.sort(stable_hash(values).argsort(kind="stable")[:count]))
    )


def run_offsets(rows: pl.DataFrame, *columns: str) -> np.ndarray:
    """Where each run of equal values starts, then the number of rows: the shape that kernels loop over."""
    changed = pl.any_horizontal(pl.col(column).ne_missing(pl.col(column).shift()) for column in columns)
    starts = rows.select((changed | (pl.int_range(pl.len()) == 0)).arg_true()).to_series().to_numpy()
    return np.append(starts.astype(np.int64), rows.height)


def _prepare(session_starts: pl.DataFrame | None, rows: pl.DataFrame) -> pl.DataFrame:
    if session_starts is None:
        return _sorted(rows, [column for column in ("account", "session", "time") if column in rows.columns])
    rows = _sorted(rows, ["account", "time"])
    starts = session_starts.filter(pl.col("account").is_in(rows["account"].unique().implode()))
    rows = rows.join_asof(starts, on="time", by="account", check_sortedness=False)
    return rows.with_columns(pl.col("session").fill_null(""))


def _sorted(rows: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    # Comparing each text's rank among the distinct values is several times faster than comparing the texts.
    keys = [
        pl.col(column).cast(pl.Enum(rows[column].unique().drop_nulls().sort())).to_physical()
        if rows.schema[column] == pl.String
        else pl.col(column)
        for column in columns
    ]
    return rows.sort([*keys, "row"])


def _count_rows(rows: pl.DataFrame) -> pl.DataFrame:
    offsets = run_offsets(rows, "account")
    return pl.DataFrame({"account": rows["account"].gather(offsets[:-1]), "rows": np.diff(offsets)})


def _keep(accounts: pl.Series, most_rows: int | None, rows: pl.DataFrame) -> pl.DataFrame:
    offsets = run_offsets(rows, "account")
    wanted = rows["account"].gather(offsets[:-1]).is_in(accounts.implode()).to_numpy()
    starts, sizes = offsets[:-1][wanted], np.diff(offsets)[wanted].clip(max=most_rows)
    return rows[np.repeat(starts - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())]
