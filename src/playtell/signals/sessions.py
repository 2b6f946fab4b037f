"""Sessions for tables that have times but name none: each ends at a long pause."""

import re
from collections.abc import Collection
from datetime import UTC, datetime

import polars as pl

from playtell.logs.values.times import EPOCH_SECONDS

SESSION_PAUSE = 1800.0
"""Seconds of silence, in every table on one clock, that end a session."""

_time = pl.col("time")
_DATE_FORMAT = "%Y-%m-%dT%H:%M:%SZ"
_DATE = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ")
_NAME = re.compile(rf"{_DATE.pattern}|from -?\d+")


def is_named_by_playtell(session: str) -> bool:
    return _NAME.fullmatch(session) is not None


def successor(session: str, now: Collection[str], seen: float) -> str:
    """What a session that was there at the time `seen` is called among the account's sessions `now`.

    A session is named by its start, which moves when a late event comes before it or its first ones leave a window.
    """
    dated = sorted(name for name in now if _DATE.fullmatch(name))
    if session in now or not dated or not _DATE.fullmatch(session):
        return session
    heir = max((name for name in dated if name < session), default=dated[0])
    return heir if heir <= datetime.fromtimestamp(seen, UTC).strftime(_DATE_FORMAT) else session


def starts_among(tables: list[pl.LazyFrame]) -> pl.LazyFrame:
    """`account`, `time` and `session`, where each session starts in any of the tables."""
    times = pl.concat(table.select("account", "time") for table in tables).drop_nulls()
    # No session ends inside a bucket one pause wide, so each bucket's first and last times are enough.
    buckets = times.group_by("account", bucket=(_time // SESSION_PAUSE).cast(pl.Int64))
    spans = buckets.agg(time=_time.min(), last=_time.max()).sort("account", "time")
    return spans.filter(_opens(pl.col("last"))).select("account", "time", session=_name())


def with_sessions_from(starts: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """`rows` are sorted by account and time."""
    own = starts.filter(pl.col("account").is_in(rows["account"].unique().implode()))
    rows = rows.join_asof(own, on="time", by="account", check_sortedness=False)
    return rows.with_columns(pl.col("session").fill_null(""))


def with_own_sessions(rows: pl.DataFrame) -> pl.DataFrame:
    """The same for a table that is alone on its clock, without a pass over all of it first."""
    opens = rows.select(_opens(_time)).to_series()
    names = rows.select("time").filter(opens).select(_name().fill_null("")).to_series()
    return rows.with_columns(session=names.gather(opens.cum_sum() - 1))


def _opens(last: pl.Expr) -> pl.Expr:
    paused = (_time - last.shift() > SESSION_PAUSE).fill_null(_time.is_not_null())
    return pl.col("account").ne_missing(pl.col("account").shift()) | paused


def _name() -> pl.Expr:
    """From the start alone, so that no other row can rename a session."""
    start = _time.floor().cast(pl.Int64)
    date = pl.from_epoch(pl.when(_time.is_between(*EPOCH_SECONDS)).then(start)).dt.strftime(_DATE_FORMAT)
    return date.fill_null(pl.format("from {}", start))
