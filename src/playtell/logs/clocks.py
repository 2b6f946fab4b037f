"""The unit of a bare time, and a stop where seconds would be a misreading."""

import re

import polars as pl

from playtell.errors import InputError
from playtell.logs.names import plain
from playtell.logs.reading import SPREADSHEET_DAYS
from playtell.logs.sheets import Sheet

_UNIT_IN_NAME = re.compile(r"(?:time|timestamp|ts|t|epoch|elapsed)(ms|millis|us|ns|sec|seconds)$")
_UNIT_SPELLINGS = {"millis": "ms", "sec": "s", "seconds": "s"}
_TICKS = ("tick", "ticks", "frame")
_SLOWEST_STEP = {"pointer": 4.0, "keys": 10.0, "movement": 7.0, "actions": 10.0}
"""A usual step between events, in seconds, from which milliseconds are the likelier reading."""
_FEWEST_STEPS = 20
_NEARLY_ALL = 0.9
_RECENT_DAYS = (36_000, 50_000)
"""1998 to 2036, as a spreadsheet counts."""


def time_unit(sheet: Sheet, column: str) -> str | None:
    if sheet.reading.time_unit:
        return sheet.reading.time_unit
    if plain(column) in _TICKS:
        raise InputError(
            f"{sheet.file.path} counts time in the column {column!r}: give its rate, as in --time-unit 64hz."
        )
    named = _UNIT_IN_NAME.search(plain(column))
    return _UNIT_SPELLINGS.get(named[1], named[1]) if named else None


def day_unit(sample: pl.DataFrame, raw: pl.Expr) -> str | None:
    """For the dates of accounts, which unlike the times of events are never seconds into a session."""
    numbers = sample.select(raw.cast(pl.String).str.replace(",", ".").cast(pl.Float64, strict=False)).to_series()
    return SPREADSHEET_DAYS if numbers.count() and numbers.is_between(*_RECENT_DAYS).all() else None


def check_seconds(sample: pl.DataFrame, table: str, path: str) -> None:
    """Refuse the typed `sample` of a table if its bare times, taken as seconds, are not believable."""
    time = pl.col("time")
    if table in _SLOWEST_STEP:
        step = time.sort().diff().over(column for column in ("account", "session") if column in sample.columns)
        steps = sample.select(step.filter(step > 0)).to_series()
        if len(steps) >= _FEWEST_STEPS and (steps >= _SLOWEST_STEP[table]).sum() > _NEARLY_ALL * len(steps):
            usual = steps.sort()[len(steps) // 2]
            raise InputError(
                f"In {path}, {table} events would be {usual:g} seconds apart, so its times may be milliseconds: "
                "give --time-unit ms or --time-unit s."
            )
    times = sample["time"].drop_nulls()
    # Chat is timed to the millisecond at best, and the ticks of a game have up to seven decimals.
    if times.is_between(*_RECENT_DAYS).all() and (times != times.round(3 if table == "chat" else 7)).any():
        raise InputError(
            f"In {path}, times such as {times[0]} may be a spreadsheet's count of days: "
            "give --time-unit days or --time-unit s."
        )
