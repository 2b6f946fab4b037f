"""What tells one event from another across files and runs: what it says, and how often that was said before."""

import math
from collections.abc import Collection, Iterator
from contextlib import ExitStack

import numpy as np
import polars as pl

from playtell.logs import Source, Table
from playtell.logs.values.times import microseconds_of
from playtell.scratch import ScratchFolder

OCCURRENCE = "_occurrence"
"""How many earlier rows of the same logs say the same."""
KEY = "_key"
"""A hash of what a row says. It holds only within this process, and is never sent."""

ROWS_IN_MEMORY = 1_000_000
KEYS_AT_ONCE = 8_000_000
ROWS_OF_ROOMS = 50_000
_BY_CONTEXT = ("name", "receiver", "channel", "location", "session", "session_start", "match")
"""Importers take these from other lines or from the file's name, so they may change when a log grows or is renamed."""


def content(table: Table, columns: Collection[str], dated: bool) -> pl.Expr:
    """Each row as text. The service stores hashes of it, so a change here would make every event look new."""

    def written(name: str) -> pl.Expr:
        is_number = table.columns.get(name) in ("number", "time")
        value = microseconds_of(pl.col(name)) if is_number else pl.col(name)
        return pl.concat_str(pl.lit(f"{name}\x1f"), value.cast(pl.String))

    def joined(names: Collection[str]) -> pl.Expr:
        parts = [written(name) for name in sorted(names) if name in table.required or name not in _BY_CONTEXT]
        if "session" in columns:  # Without a date, a time may begin again in each session.
            parts.append(pl.when(pl.col("time").is_null() if dated else True).then(written("session")))
        return pl.concat_str(parts, separator="\x1e", ignore_nulls=True)

    if not table.events:
        return pl.concat_str(map(written, sorted(columns)), separator="\x1e", ignore_nulls=True)
    if "event_id" not in columns:
        return joined(columns)
    return pl.when(pl.col("event_id").is_null()).then(joined(columns)).otherwise(joined(table.identity(columns)))


def occurrence(key: pl.Expr) -> pl.Expr:
    return pl.int_range(pl.len(), dtype=pl.UInt32).over(key)


def numbered(table: Table, source: Source, size: int) -> Iterator[pl.DataFrame]:
    """The rows in order, `size` at a time, with `KEY` and `OCCURRENCE`. The logs are read once, as they may grow."""
    keyed = source.frame.with_columns(content(table, source.frame.collect_schema(), source.dated).hash().alias(KEY))
    with ExitStack() as stack:
        if source.height <= ROWS_IN_MEMORY:
            keyed = keyed.collect().lazy()
        else:
            path = stack.enter_context(ScratchFolder()) / "rows.parquet"
            keyed.sink_parquet(path, compression="lz4", row_group_size=size)
            keyed = pl.scan_parquet(path, glob=False)
        height = keyed.select(pl.len()).collect().item()
        repeats = _repeats(keyed, height)
        for start in range(0, height, size):
            rows = keyed.slice(start, size).collect()
            own = repeats.filter(pl.col("row").is_between(start, start + size, closed="left"))
            numbers = pl.zeros(rows.height, pl.UInt32, eager=True).scatter(own["row"] - start, own[OCCURRENCE])
            yield rows.with_columns(numbers.alias(OCCURRENCE))


class Rooms:
    """What is said at once in several rooms is numbered as if their files, which are followed apart, were one."""

    def __init__(self) -> None:
        self._latest = pl.DataFrame(
            schema={KEY: pl.UInt64, OCCURRENCE: pl.UInt32, "room": pl.String, "file": pl.String}
        )

    def numbered_on(self, rows: pl.DataFrame, path: str) -> pl.DataFrame:
        """`rows` are new in the file at `path`."""
        own = rows.select(KEY, OCCURRENCE, room="location", file=pl.lit(path))
        others = self._latest.filter(pl.col("file") != path, pl.col(KEY).is_in(own[KEY].implode())).unique()
        elsewhere = own.with_row_index().join(others, on=KEY).filter(pl.col("room") != pl.col("room_right"))
        self._latest = pl.concat([self._latest, own]).tail(ROWS_OF_ROOMS).rechunk()
        earlier = np.bincount(elsewhere["index"], minlength=rows.height)
        return rows.with_columns(pl.col(OCCURRENCE) + pl.Series(earlier, dtype=pl.UInt32))


def _repeats(keyed: pl.LazyFrame, height: int) -> pl.DataFrame:
    """The `row` and `OCCURRENCE` of those that are not the first to say what they say."""
    key, rounds = pl.col(KEY), max(math.ceil(height / KEYS_AT_ONCE), 1)
    parts = (keyed.select(key).with_row_index("row").filter(key % rounds == each).collect() for each in range(rounds))
    later = (part.filter(~key.is_first_distinct()) for part in parts)
    return pl.concat(part.select("row", (occurrence(key) + 1).alias(OCCURRENCE)) for part in later)
