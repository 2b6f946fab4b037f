"""Logs, joined to the runner that works on them and cut into sessions."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import polars as pl

from playtell.logs import TABLES, Logs, Source
from playtell.runner import Runner
from playtell.runner.base import Pass
from playtell.signals.events import Events
from playtell.signals.registry import Signal, signal_named
from playtell.signals.sessions import starts_among, with_own_sessions, with_sessions_from

MOST_ROWS_AN_ACCOUNT = 3_000_000
SAMPLED_SECONDS = 300
_GOLDEN_RATIO = 0.6180339887498949
"""Its multiples spread evenly between 0 and 1."""

Value = TypeVar("Value")


@dataclass(frozen=True)
class Dataset:
    logs: Logs
    runner: Runner
    notes: list[str] = field(default_factory=list, init=False)
    _kept: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def signals(self) -> list[Signal]:
        return [signal_named(name) for name in TABLES if name in self.logs.tables]

    def once(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Work that several questions share, done once."""
        if key not in self._kept:
            self._kept[key] = compute()
        return self._kept[key]

    def events(self, table: str) -> Events:
        return self.once(("events", table), lambda: self._events(table))

    @cached_property
    def accounts(self) -> pl.Series:
        """Every account in any table, sorted."""
        each = [self.events(table).sizes["account"] for table in self.logs.tables]
        return each[0] if len(each) == 1 else pl.concat(each).unique().sort()

    @cached_property
    def names(self) -> pl.DataFrame:
        """`account` and the last display `name` that the logs give it, in no particular order."""
        named = []
        for table, source in self.logs.tables.items():
            if "name" in TABLES[table].columns and "name" in source.frame.collect_schema():
                rows = source.frame.select("account", "name").drop_nulls()
                named.append(self.runner.collect(rows.group_by("account").last() if TABLES[table].events else rows))
        names = pl.concat([pl.DataFrame(schema={"account": pl.String, "name": pl.String}), *named])
        return names.unique("account", keep="last") if len(named) > 1 else names

    def _events(self, table: str) -> Events:
        source = self.logs.tables[table]
        columns = source.frame.collect_schema()
        if not TABLES[table].events:
            return Events(source, self.runner)
        source = self._bounded(table, source)
        events = partial(Events, runner=self.runner, sessions_given="session" in columns, unread=("name", "event_id"))
        if "session" in columns or "time" not in columns:
            session = pl.col("session").fill_null("") if "session" in columns else pl.lit("")
            return events(replace(source, frame=source.frame.with_columns(session=session)))
        return events(source, add_sessions=self._session_cutter(source, whole=source is self.logs.tables[table]))

    def _bounded(self, table: str, source: Source) -> Source:
        """An account's rows are in memory together, so one with too many keeps only some stretches of its time."""
        if source.height <= MOST_ROWS_AN_ACCOUNT:
            return source
        counts = source.frame.group_by("account").len().filter(pl.col("len") > MOST_ROWS_AN_ACCOUNT).sort("account")
        oversized = dict(self.runner.collect(counts).iter_rows())
        if not oversized:
            return source
        self.notes.extend(
            f"The account {account} has {rows:,} rows of {table}: about {MOST_ROWS_AN_ACCOUNT:,} were examined."
            for account, rows in oversized.items()
        )
        timed = "time" in source.frame.collect_schema()
        stretch = (pl.col("time") // SAMPLED_SECONDS).fill_null(0) if timed else pl.col("_row")
        share = MOST_ROWS_AN_ACCOUNT / pl.col("account").replace_strict(oversized, default=1, return_dtype=pl.Float64)
        kept = source.frame.with_row_index("_row").filter(stretch * _GOLDEN_RATIO % 1 < share).drop("_row")
        return replace(source, frame=kept)

    def _session_cutter(self, source: Source, whole: bool) -> Pass:
        def shares_clock(table: str, other: Source) -> bool:
            columns = other.frame.collect_schema()
            return (
                TABLES[table].events and other.dated == source.dated and "time" in columns and "session" not in columns
            )

        tables = [other.frame for table, other in self.logs.tables.items() if shares_clock(table, other)]
        if whole and len(tables) == 1:
            return partial(with_own_sessions, source.dated)
        starts = partial(self.runner.collect, starts_among(tables, source.dated))
        return partial(with_sessions_from, self.once(("session starts", source.dated), starts))
