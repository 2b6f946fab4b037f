"""What text logs have in common: lines that are each accounted for, and clocks that leave out the date."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path, PurePath
from zoneinfo import ZoneInfo

import polars as pl

from playtell.logs.formats.contents import Contents, with_stray_bytes_marked
from playtell.logs.sheets import EXCUSED, FILE, NO_EVENT, OURS, PROBLEM, File, Piece, Sheet
from playtell.logs.values.dates import DATE_IN_NAME, day_in_name
from playtell.logs.values.times import DAY, microseconds_of

_NEXT_DAY = 3900
"""A clock that goes back by more seconds than summer time explains has passed midnight."""
_KEPT_CHARACTERS = 300
_LINE = pl.col("line")


@dataclass(frozen=True)
class LineFormat:
    name: str
    sign: re.Pattern[str]
    """Tells this format from the others, where it is found near the start of a file."""
    shape: re.Pattern[str]
    """Found in every file of this format, even that of a day on which nobody spoke."""
    parse: Callable[[Sheet], Sheet | list[Sheet]]
    """From a sheet with the column `line` to chat, which accounts for every line, and to any other table."""


def read_lines(contents: Contents, format: str) -> Piece:
    text = contents.text()
    end = "\n" if "\n" in text else "\r"
    lines = pl.Series("line", text.removesuffix(end).split(end), pl.String).str.strip_chars("\r\ufeff\0")
    return Piece.of(contents.file, with_stray_bytes_marked(lines.to_frame()), format=format)


def by_own_pattern(sheet: Sheet) -> Sheet:
    """The columns that the pattern's groups name. The user has not said what the other lines are, so they count."""
    pattern = sheet.reading.pattern or ""
    groups = _LINE.str.extract_groups(pattern)
    names = [name for name in sheet.sample.select(groups).to_series().struct.fields if not name.isdigit()]
    matched = _LINE.str.contains(pattern)
    columns = {name: pl.when(matched).then(groups.struct.field(name)) for name in names}
    marked = sheet.then(lambda rows: _marked(rows, matched, pl.lit(False)).with_columns(matched.not_().alias(EXCUSED)))
    return marked.then(lambda rows: rows.select(pl.selectors.starts_with(OURS), **columns))


def as_chat(sheet: Sheet, rows: pl.DataFrame, no_event: pl.Expr, *columns: str) -> Sheet:
    """`rows` has a row for each line. One with no `account` and `text` is not understood, unless `no_event` holds."""
    message = pl.col("account").is_not_null() & pl.col("text").is_not_null()
    if "time" in columns and rows["time"].count() and rows["time"].dtype != pl.Duration:
        undated = pl.when(message, pl.col("time").is_null()).then(pl.lit("no date, so put one in the file's name"))
        rows = rows.with_columns(pl.coalesce(PROBLEM, undated))
    kept = {name: pl.when(message).then(name) for name in ("account", "text", *columns)}
    parsed = _marked(rows.lazy(), message, no_event).collect()
    return sheet.then(lambda _: parsed.lazy()).imported(sheet.format or "", "chat", **kept)


def _marked(rows: pl.LazyFrame, event: pl.Expr, no_event: pl.Expr) -> pl.LazyFrame:
    idle = ~event & (no_event.fill_null(False) | (_LINE.str.strip_chars() == "")) & pl.col(PROBLEM).is_null()
    unknown = pl.when(~event & ~idle).then(_LINE.str.head(_KEPT_CHARACTERS))
    return rows.with_columns(pl.coalesce(PROBLEM, unknown), pl.when(idle).then(True).alias(NO_EVENT))


def addressed(rows: pl.DataFrame, opening: pl.Expr, replied_to: pl.Expr | None = None) -> pl.DataFrame:
    """Add `receiver` and `channel`. The `opening` word of a message is its receiver, if that account speaks."""
    speaks = opening.is_in(rows["account"].drop_nulls().unique().implode())
    rows = rows.with_columns(receiver=pl.coalesce(replied_to, pl.when(speaks).then(opening)))
    return rows.with_columns(
        channel=pl.when(pl.col("receiver").is_null()).then(pl.lit("say")).otherwise(pl.lit("addressed"))
    )


def room_of(file: File) -> str:
    path = PurePath(file.location)
    name = re.split(r"\.(?:log|txt|weechatlog)|[ (]", DATE_IN_NAME.split(path.name)[0])[0].strip("-_.")
    return name if name and not name.isdigit() else next((p.name for p in path.parents if not p.name.isdigit()), "")


def day_of_file(sheet: Sheet) -> pl.Expr:
    """The date in each file's name, on its first line."""
    return pl.when(pl.col(FILE).is_first_distinct()).then(day_in_name(sheet))


def saved_at(file: File) -> datetime | None:
    """When the file was last written, by the clock on the wall."""
    if file.data is not None and not file.snapshot:
        return None
    zone = ZoneInfo(file.reading.time_zone) if file.reading.time_zone else None
    saved = file.snapshot.saved if file.snapshot else Path(file.path).stat().st_mtime
    return datetime.fromtimestamp(saved, zone).replace(tzinfo=None)


def midnights(clock: pl.Expr) -> pl.Expr:
    """How many have passed. From one file to the next, a clock that goes back at all has passed one."""
    last_file = pl.when(clock.is_not_null()).then(FILE).forward_fill()
    allowed = pl.when(last_file != last_file.shift()).then(0).otherwise(_NEXT_DAY)
    return (clock.forward_fill().diff() < -allowed).fill_null(False).cum_sum()


def with_time(rows: pl.DataFrame, stream: pl.Expr) -> pl.DataFrame:
    """Add `time`, from `clock` (seconds since midnight) and from `day`, which only some rows of a stream need have."""
    day = pl.col("day")
    opens = (stream.rle_id().diff() != 0).fill_null(True) | day.is_not_null()
    rows = rows.with_columns(stretch=opens.cum_sum(), passed=midnights(pl.col("clock")))
    # A stretch starts on its own day, whatever the clock showed before it.
    before = pl.when(pl.col("clock").is_not_null()).then("passed").min().over("stretch")
    since = microseconds_of((pl.col("passed") - before).cast(pl.Int64) * DAY + pl.col("clock")).cast(pl.Duration("us"))
    if not rows["day"].count():
        return rows.with_columns(time=since)
    return rows.with_columns(time=day.first().over("stretch").cast(pl.Datetime("us")) + since)
