"""One table, ready for passes over its accounts."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
import polars as pl

from playtell.logs import Source
from playtell.logs.schema import referring_columns
from playtell.memo import Memo, cached_property
from playtell.runner import LocalRunner, Partitions, Runner, once_a_visit
from playtell.runner.base import Pass, detached
from playtell.runner.cached import CachedPart, CachedPartitions
from playtell.signals.shared.segments import factorized, highest, offsets_of, owners, ranges, sums

Learned = dict[str, Any]
"""What a signal learned from a population: plain values and NumPy arrays, with no account's ID or messages."""

SAMPLE_ROWS = 300_000
_ROWS_WORTH_VIEWS = 20_000


@dataclass(frozen=True)
class Events:
    """Every part handed to a pass holds whole accounts, sorted by account, session, time and `row`.

    `row` is the position in the files. Event tables always have `session`.
    """

    source: Source
    runner: Runner
    add_sessions: Pass | None = None
    """To rows sorted by account and time, for a table that has times but names no sessions."""
    sessions_given: bool = True
    unread: tuple[str, ...] = ()
    """Columns of the source that no pass needs, and that the parts go without."""
    exempt: pl.Series | None = None
    key: pl.Expr | None = None
    """What `parts` are made by, if not by account."""
    cached: Sequence[CachedPart] = ()
    """The source's rows once more, if all have a time, with a `row` that only rises with their position."""

    @classmethod
    def of(cls, rows: pl.DataFrame, dated: bool = False) -> "Events":
        """Rows that have been through a pass before, such as a sample or forgeries of it."""
        return cls(Source(rows.drop("row", strict=False).lazy(), rows.height, dated), LocalRunner())

    @cached_property
    def columns(self) -> list[str]:
        return [name for name in self.source.frame.collect_schema() if name not in self.unread]

    @cached_property
    def once(self) -> Memo:
        """`once(key, compute)` is for what a signal's meter, fingerprint and scorers share."""
        return Memo()

    def present(self, *names: str) -> list[str]:
        """Those of these columns that the table has."""
        return [name for name in names if name in self.columns]

    @cached_property
    def by_account(self) -> Partitions:
        if self.cached:
            return CachedPartitions(cast(LocalRunner, self.runner), self.cached, replace(self, cached=())._prepared)
        return self.runner.partition(self._rows, self.source.height, "account", partial(_prepare, self.add_sessions))

    @cached_property
    def parts(self) -> Partitions:
        """By the signal's own key, which they hold as `partition`."""
        if self.key is None:
            return self.by_account
        rows = self._rows.with_columns(partition=self.key.cast(pl.String).fill_null(""))
        return self.runner.partition(rows, self.source.height, "partition", partial(_prepare, self.add_sessions))

    @property
    def _rows(self) -> pl.LazyFrame:
        return self._wanted(self.source.frame.with_row_index("row"))

    def _prepared(self, cached: pl.LazyFrame) -> pl.DataFrame:
        columns = pl.LazyFrame(schema=self.source.frame.collect_schema())
        return _prepare(self.add_sessions, self._wanted(pl.concat([columns, cached], how="diagonal_relaxed")).collect())

    def _wanted(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        rows = rows.drop(self.unread, strict=False)
        return (
            rows
            if self.exempt is None or self.exempt.is_empty()
            else rows.filter(~pl.col("account").is_in(self.exempt.implode()))
        )

    @cached_property
    def sizes(self) -> pl.DataFrame:
        """`account`, its number of `rows` and its `draw`, sorted by account.

        The draw is a hash of what the account did, by which samples and folds are chosen. Unlike a hash of its ID, it
        stays the same under other names, units and clocks.
        """
        schema = self.source.frame.collect_schema()
        content = [name for name in self.columns if name not in ("account", "session", *referring_columns())]
        if "time" in content:
            content = ["time", *[name for name in content if name != "time" and schema[name].is_numeric()][:1]]
        return pl.concat(self.by_account.map_accounts(partial(_sized, content), ["account", *content])).sort("account")

    @cached_property
    def drawn(self) -> pl.DataFrame:
        """`sizes` in the order of the draw."""
        return self.sizes.sort("draw", maintain_order=True)

    @cached_property
    def names(self) -> pl.DataFrame:
        """Each `account` and its last display `name`, where the table has names."""
        if "name" not in self.source.frame.collect_schema():
            return pl.DataFrame(schema={"account": pl.String, "name": pl.String})
        return self.runner.collect(self.source.frame.select("account", "name").drop_nulls().group_by("account").last())

    def of_accounts(self, accounts: Iterable[str] | pl.Series, most_rows: int | None = None) -> pl.DataFrame:
        """The rows of a few accounts, in their order, at most the first `most_rows` of each."""
        wanted = pl.Series(accounts if isinstance(accounts, pl.Series) else list(accounts), dtype=pl.String)
        rows = self.by_account.gather(partial(rows_of, wanted, most_rows))
        return rows.sort(pl.col("account").cast(pl.Enum(wanted.unique(maintain_order=True))), maintain_order=True)

    def sample(self, most_accounts: int = 400, rows: int = SAMPLE_ROWS) -> pl.DataFrame:
        """About `rows` rows at most, of the accounts drawn first, to learn from."""
        accounts = self.drawn["account"].head(most_accounts)
        return self.of_accounts(accounts, rows // max(len(accounts), 1))


def stable_hash(values: pl.Series) -> np.ndarray:
    """A well-mixed 32-bit hash of each string, the same on every machine and in every release."""
    hashes = np.fromiter((zlib.crc32(value.encode()) for value in values), np.uint64, len(values))
    return (hashes * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)


def numbered(values: pl.Series) -> tuple[np.ndarray, pl.Series]:
    """Each value's position among the distinct ones, and those in order, null first. By their 64-bit hashes, which is
    five times as fast as a cast to `pl.Enum`."""
    codes, firsts = factorized(values.hash().to_numpy(writable=True))
    distinct = values.gather(firsts)
    order = distinct.arg_sort().to_numpy()
    return order.argsort()[codes], distinct.gather(order)


def column_or_null(rows: pl.DataFrame, name: str, dtype: type[pl.DataType] = pl.String) -> pl.Expr:
    """A column that the logs need not have."""
    return pl.col(name) if name in rows.columns else pl.lit(None, dtype).alias(name)


def run_offsets(rows: pl.DataFrame, *columns: str) -> np.ndarray:
    """Where each run of equal values starts, then the number of rows: the shape that kernels loop over."""
    return _run_offsets(rows, *columns).copy()


@once_a_visit
def _run_offsets(rows: pl.DataFrame, *columns: str) -> np.ndarray:
    cuts = np.ones(rows.height + 1, bool)
    cuts[1:-1] = np.any([_changes(rows[column]) for column in columns], axis=0)
    return np.flatnonzero(cuts)


def _changes(values: pl.Series) -> np.ndarray:
    """Whether each value but the first differs from the one before.

    Strings with the same 16-byte view are equal, and comparing only the others is several times faster.
    """
    if values.dtype == pl.String and len(values) > _ROWS_WORTH_VIEWS and not values.has_nulls():
        strings = values.rechunk().to_arrow(compat_level=pl.CompatLevel.newest())
        views = np.frombuffer(strings.buffers()[1], np.uint64, 2 * len(values), 16 * strings.offset)
        changed = (views[2:] != views[:-2]).view(np.uint16) > 0
        if len(places := np.flatnonzero(changed)) < len(values) // 8:
            changed[places] = (values.gather(places) != values.gather(places + 1)).to_numpy()
            return changed
    return values[1:].ne_missing(values[:-1]).to_numpy()


def rows_of(accounts: pl.Series, most_rows: int | None, rows: pl.DataFrame) -> pl.DataFrame:
    """From a part: at most the first `most_rows` of each of some accounts."""
    return rows[places_of(accounts, most_rows, rows)]


def places_of(accounts: pl.Series, most_rows: int | None, rows: pl.DataFrame) -> np.ndarray:
    """The positions of `rows_of`."""
    wanted = accounts.cast(pl.String).drop_nulls().unique().sort()
    first, end = (rows["account"].search_sorted(wanted, side).cast(pl.Int64).to_numpy() for side in ("left", "right"))
    return ranges(first, (end - first).clip(max=most_rows))


def sessions_of(rows: pl.DataFrame, offsets: np.ndarray | None = None) -> pl.DataFrame:
    """Of a part: `account`, `session`, `match`, `session_start`, and `start` and `end` on the log's clock."""
    offsets = run_offsets(rows, "account", "session") if offsets is None else offsets
    optional = {"match": pl.String, "session_start": pl.Float64, "time": pl.Float64}
    rows = rows.select("account", "session", *(column_or_null(rows, *each) for each in optional.items()))
    return rows[offsets[:-1]].rename({"time": "start"}).with_columns(end=rows["time"].gather(offsets[1:] - 1))


def when_played(dated: bool) -> pl.Expr:
    """What orders sessions, or null. Their IDs never do, nor does a clock that may restart."""
    return pl.coalesce("session_start", "start") if dated else pl.col("session_start")


def span_played(dated: bool) -> list[pl.Expr]:
    """The `start` and `end` of `sessions_of`, by `when_played`."""
    start, lasting = when_played(dated), (pl.col("end") - pl.col("start")).fill_null(0)
    return [start.alias("start"), (start + lasting).alias("end")]


def _prepare(add_sessions: Pass | None, rows: pl.DataFrame) -> pl.DataFrame:
    keys: list[str] = [column for column in ("account", "session") if column in rows.columns]
    if add_sessions is None:
        return _sorted(rows, keys)
    if "session" not in keys:
        return add_sessions(_sorted(rows, keys))
    rows = _sorted(rows, ["account"])
    return _sorted(rows.with_columns(pl.col("session").fill_null(add_sessions(rows.drop("session"))["session"])), keys)


def _sorted(rows: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """Stably, by `keys` and then by time. Grouping the rows and sorting the groups is several times faster."""
    runs = run_offsets(rows, *keys)
    heads = rows.select(keys)[runs[:-1]].with_row_index("_run")
    groups = heads.group_by(keys).agg("_run").sort(keys)
    run = groups["_run"].explode(empty_as_null=False).to_numpy()
    lengths = np.diff(runs)[run]
    order = ranges(runs[run], lengths)
    group = np.repeat(owners(offsets_of(groups["_run"].list.len().to_numpy())), lengths)
    if "time" in rows.columns and rows.schema["time"].is_numeric():
        times = rows["time"].cast(pl.Float64).fill_null(-np.inf).to_numpy()[order]
        if ((times[1:] < times[:-1]) & (group[1:] == group[:-1])).any():
            timed = pl.DataFrame({"group": group, "time": times, "order": order})
            order = timed.sort("group", "time", "order")["order"].to_numpy()
    # Each key's text is held once, so that a result which names accounts holds on to little of the part.
    named = detached(groups.select(keys))[group]
    return rows.drop(keys).rechunk()[order].hstack(named)[rows.columns]


def _sized(content: list[str], rows: pl.DataFrame) -> pl.DataFrame:
    offsets = run_offsets(rows, "account")
    sizes = pl.DataFrame({"account": rows["account"].gather(offsets[:-1]), "rows": np.diff(offsets)})
    if content[:1] == ["time"]:
        # In milliseconds, cut off between the ticks of the usual clocks, where rounding cannot tip it.
        time = rows["time"].fill_null(0).to_numpy()
        facts = np.floor(1000 * (highest(time, offsets) + highest(-time, offsets)) + 0.3)
        # Rounds of one length still differ in how often a value rises.
        rises = rows.select(pl.col(content[-1]).diff() > 0).to_series().fill_null(False).to_numpy().copy()
        rises[offsets[:-1]] = False
        facts += sums(rises, offsets) * 2.0**32
    else:
        facts = np.add.reduceat(
            rows.select(pl.struct(pl.repeat(0, pl.len()), pl.selectors.by_name(content)).hash()).to_series().to_numpy(),
            offsets[:-1],
        )
    return sizes.with_columns(draw=(pl.struct("rows", facts=pl.Series(facts)).hash() // 2**32).cast(pl.Int64))
