"""What text logs have in common: lines, and clocks that leave out the date."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from playtell.logs.formats.contents import Contents
from playtell.logs.sheets import PROBLEM, Piece, Sheet
from playtell.logs.values.times import DAY, microseconds_of

_NEXT_DAY = 3900
"""A clock that goes back by more seconds than summer time explains has passed midnight."""


@dataclass(frozen=True)
class LineFormat:
    name: str
    sign: re.Pattern[str]
    """Found near the start of a file in this format."""
    parse: Callable[[Sheet], Sheet]
    """From a sheet with the column `line` to chat."""


def read_lines(contents: Contents, format: str) -> Piece:
    text = contents.text()
    lines = pl.Series("line", text.split("\n" if "\n" in text else "\r"), pl.String).str.strip_chars_end("\r")
    return Piece.of(contents.file, lines.to_frame(), format=format)


def with_time(rows: pl.DataFrame, stream: pl.Expr) -> pl.DataFrame:
    """Add `time`, from `clock` (seconds since midnight) and from `day`, which only some rows of a stream need have."""
    rows = rows.with_columns(stream=stream.rle_id())
    stretch = (pl.col("day").is_not_null() | (pl.col("stream").diff() != 0).fill_null(True)).cum_sum()
    clock = pl.col("clock")
    midnights = (clock.forward_fill().diff() < -_NEXT_DAY).fill_null(False).cum_sum()
    rows = rows.with_columns(stretch=stretch).with_columns(
        day=pl.col("day").first().over("stretch"), seconds=midnights.over("stretch") * DAY + clock
    )
    if not rows["day"].count():
        return rows.with_columns(time=pl.col("seconds"))
    stamp = pl.col("day").cast(pl.Datetime("us")).dt.epoch("us") + microseconds_of(pl.col("seconds"))
    undated = pl.when(pl.col("day").is_null()).then(pl.lit("no date, so put one in the file's name"))
    return rows.with_columns(undated.alias(PROBLEM), time=stamp.cast(pl.Datetime("us")))


def as_chat(sheet: Sheet, rows: pl.DataFrame, *columns: str) -> Sheet:
    parsed = sheet.then(lambda _: rows.lazy())
    names = ("account", "time", "text", *columns)
    return parsed.imported(sheet.format or "", "chat", **{name: pl.col(name) for name in names})
