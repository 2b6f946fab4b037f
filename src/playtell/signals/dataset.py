"""Logs, joined to the runner that works on them and cut into sessions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import polars as pl

from playtell.errors import InputError
from playtell.logs import TABLES, Logs, Source
from playtell.memo import Memo, cached_property
from playtell.runner import Runner
from playtell.runner.base import Pass
from playtell.runner.cached import CachedPart
from playtell.signals.events import Events, rows_of, sessions_of, span_played
from playtell.signals.meter import Feature
from playtell.signals.registry import Signal, signal_named, signals_of
from playtell.signals.sessions import starts_among, with_own_sessions, with_sessions_from

MOST_ROWS_AN_ACCOUNT = 3_000_000
SAMPLED_SECONDS = 300
_PLAYED = {"account": pl.String, "session": pl.String, "start": pl.Float64, "end": pl.Float64}
_GOLDEN_RATIO = 0.6180339887498949
"""Its multiples spread evenly between 0 and 1."""


@dataclass(frozen=True)
class Dataset:
    logs: Logs
    runner: Runner
    exempt: pl.Series = field(default_factory=lambda: pl.Series("account", [], pl.String))
    """Accounts that no pass by account sees, so that nothing learns from them or judges them."""
    cached: Mapping[str, Sequence[CachedPart]] = field(default_factory=dict)
    """By table. See `Events.cached`."""
    notes: list[str] = field(default_factory=list, init=False)
    once: Memo = field(default_factory=Memo, init=False, repr=False, compare=False)
    """`once(key, compute)` is for work that several questions share."""

    @classmethod
    def of(cls, logs: Logs, runner: Runner) -> "Dataset":
        """With the exempt accounts of the logs' labels."""
        return cls(logs, runner, logs.labels.accounts("exempt")) if logs.labels else cls(logs, runner)

    @property
    def signals(self) -> list[Signal]:
        return signals_of(self.logs.tables)

    def has(self, signal: str) -> bool:
        return signal_named(signal).table.name in self.logs.tables

    def events(self, signal: str) -> Events:
        return self.once(("events", signal), lambda: self._events(signal_named(signal)))

    def accounts_in(self, signal: str) -> pl.Series:
        """Sorted, and without the exempt."""
        declared = signal_named(signal)
        if not declared.parties:
            return self.events(signal).sizes["account"]
        named = self._named_in(declared).filter(~pl.col("account").is_in(self.exempt.implode())).sort("account")
        return self.once(("accounts", signal), lambda: self.runner.collect(named)["account"])

    @cached_property
    def judged(self) -> pl.Series:
        """Every account in any signal but the exempt, sorted."""
        each = [self.accounts_in(signal.name) for signal in self.signals]
        return each[0] if len(each) == 1 else pl.concat([self.exempt.clear(), *each]).unique().sort()

    @cached_property
    def accounts(self) -> pl.Series:
        """With the exempt ones that are in the logs."""
        if self.exempt.is_empty():
            return self.judged
        exempt = pl.col("account").is_in(self.exempt.implode())
        seen = [source.frame.select("account").filter(exempt).unique() for source in self.logs.tables.values()]
        seen += [self._named_in(signal).filter(exempt) for signal in self.signals if signal.parties]
        return pl.concat([self.judged, *(self.runner.collect(query)["account"] for query in seen)]).unique().sort()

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

    def _named_in(self, signal: Signal) -> pl.LazyFrame:
        rows = self.logs.tables[signal.table.name].frame
        return pl.concat(rows.select(account=column) for column in ("account", *signal.parties)).drop_nulls().unique()

    def measures(self, wanted: Callable[[str, Feature], bool]) -> pl.DataFrame:
        """A row an account, with each `signal.feature` that is wanted. One of strokes or blocks is their median."""
        table = self.accounts.to_frame("account")
        for signal in self.signals:
            events = self.events(signal.name)
            for meter in filter(None, (signal.meter, signal.published)):
                learned = meter.learn(events)
                offered = {f"{signal.name}.{feature.name}": feature for feature in meter.features(learned)}
                names = {each.name: name for name, each in offered.items() if wanted(name, each) and name not in table}
                if names:
                    values = meter.measure(events, learned).by_account(list(names)).rename(names)
                    table = table.join(values, on="account", how="left", maintain_order="left")
        return table

    def sessions_played(self, accounts: pl.Series) -> pl.DataFrame:
        """`account`, `session`, and its `start` and `end` where the logs say when it was played. Earliest first."""
        parts = [pl.DataFrame(schema=_PLAYED)]
        for signal in self.signals:
            if signal.table.events and not signal.table.links:
                events = self.events(signal.name)
                timing = events.present("time", "session_start")
                sessions = events.by_account.gather(partial(_sessions_of, accounts), ["account", "session", *timing])
                parts.append(sessions.select("account", "session", *span_played(events.source.dated)))
        sessions = pl.concat(parts).group_by("account", "session").agg(pl.col("start").min(), pl.col("end").max())
        return sessions.sort("account", "start", "session")

    def _events(self, signal: Signal) -> Events:
        table, key = (
            signal.table.name,
            pl.col(signal.partition) if isinstance(signal.partition, str) else signal.partition,
        )
        source = self.logs.tables[table]
        if signal.also:
            read = {
                each.name: self.logs.tables[each.name]
                for each in (signal.table, *signal.also)
                if each.name in self.logs.tables
            }
            stacked = [each.frame.with_columns(table=pl.lit(name)) for name, each in read.items()]
            source = Source(
                pl.concat(stacked, how="diagonal_relaxed"), sum(each.height for each in read.values()), source.dated
            )
        columns = source.frame.collect_schema()
        if missing := [name for name in key.meta.root_names() if name not in columns]:
            raise InputError(f"The signal {signal.name} needs the column {missing[0]}, which {table} lacks.")
        events = partial(
            Events, runner=self.runner, exempt=self.exempt, key=None if key.meta.eq(pl.col("account")) else key
        )
        if not signal.table.events:
            return events(source)
        cached = () if signal.also else self.cached.get(table, ())
        source = source if cached else self._bounded(table, source)
        events = partial(events, unread=("name", "event_id"), cached=cached)
        unnamed, height = self._unnamed(table), self.logs.tables[table].height
        if ("session" in columns and not unnamed) or "time" not in columns or signal.table.links:
            session = pl.col("session").fill_null("") if "session" in columns else pl.lit("")
            return events(
                replace(source, frame=source.frame.with_columns(session=session)), sessions_given=unnamed < height
            )
        cutter = self._session_cutter(
            source, whole=source is self.logs.tables[table] and key.meta.eq(pl.col("account"))
        )
        return events(source, add_sessions=cutter, sessions_given=2 * unnamed < height)

    def _unnamed(self, table: str) -> int:
        """The number of a table's rows that name no session."""
        source = self.logs.tables[table]
        if "session" not in source.frame.collect_schema():
            return source.height or 1
        return self.once(
            ("unnamed", table), lambda: self.runner.collect(source.frame.select(pl.col("session").null_count())).item()
        )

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
            played = TABLES[table].events and not TABLES[table].links and "time" in other.frame.collect_schema()
            return played and other.dated == source.dated and self._unnamed(table) > 0

        tables = [other.frame for table, other in self.logs.tables.items() if shares_clock(table, other)]
        if whole and len(tables) == 1:
            return with_own_sessions
        starts = partial(self.runner.collect, starts_among(tables))
        return partial(with_sessions_from, self.once(("session starts", source.dated), starts))


def _sessions_of(accounts: pl.Series, rows: pl.DataFrame) -> pl.DataFrame:
    return sessions_of(rows_of(accounts, None, rows))
