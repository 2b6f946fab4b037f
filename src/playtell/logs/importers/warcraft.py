"""WoWChatLog.txt, which the English World of Warcraft client writes after /chatlog."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from playtell.logs.importers.lines import LineFormat, as_chat, with_time
from playtell.logs.sheets import FILE, File, Sheet
from playtell.logs.values.times import CLOCK, clock_seconds

_SIGN = re.compile(r"^\d\d?/\d\d?(?:/\d{4})? \d\d:\d\d:\d\d\.\d+(?:[+-]\d+)?  ", re.MULTILINE)
_SPEAKER = r"\[?(?<account>[^\s\[\]:-]+(?<realm>-[^\s\[\]:]+)?)\]?"
_LINE = (
    rf"^(?<month>\d\d?)/(?<date>\d\d?)(?:/(?<year>\d{{4}}))? {CLOCK}(?:[+-]\d+)? +"
    rf"(?:(?:\[(?:\d+\. )?(?<room>[^\]]+)\] )?{_SPEAKER}(?: (?<verb>say|yell|whisper)s)?: (?<text>.*))?"
)
_LINKS = r"\|c[0-9a-fA-F]{8}|\|cn[^:|]*:|\|r|\|H[^|]*\|h|\|h"
_LEAP_CYCLE = 4


def _last_year(file: File, month: int, leap: bool) -> int:
    """The year of a log's last line: the one in the file's name, or else the last before the file was saved."""
    if named := re.search(r"(?<!\d)20\d\d(?!\d)", file.stem):
        return int(named[0])
    saved = datetime.now(UTC) if file.data else datetime.fromtimestamp(Path(file.path).stat().st_mtime, UTC)
    year = saved.year - (month > saved.month)
    return year - year % _LEAP_CYCLE if leap else year


def _parse(sheet: Sheet) -> Sheet:
    parts = pl.col("line").str.replace_all(_LINKS, "").str.extract_groups(_LINE)
    lines = sheet.frame.with_columns(parts=parts).unnest("parts").drop_nulls("month")
    rows = lines.with_columns(pl.col("year", "month", "date").cast(pl.Int32, strict=False)).collect()
    month = pl.col("month")
    ends = rows.group_by(FILE).agg(month.last(), leap=((month == 2) & (pl.col("date") == 29)).any())
    years = {location: _last_year(sheet.files[location], last or 1, leap) for location, last, leap in ends.rows()}
    new_years_ahead = (month.shift(-1) < month).fill_null(False).cum_sum(reverse=True).over(FILE)
    year = pl.coalesce("year", sheet.per_file(years, pl.Int32) - new_years_ahead)
    day = pl.format("{}-{}-{}", year, month, "date").str.to_date("%Y-%m-%d", strict=False)
    timed = with_time(rows.with_columns(day=day, clock=clock_seconds(pl.col)), pl.col(FILE))

    # Characters of the game also say and yell, but have no realm where players do.
    is_player = pl.col("realm").is_not_null() | (pl.col("realm").count().over(FILE) == 0)
    channel = pl.coalesce(pl.col("room").str.replace(r" - .*| Leader$", ""), "verb")
    said = timed.with_columns(pl.col("text").str.strip_chars_end(), channel=channel)
    chat = as_chat(sheet, said.filter(pl.col("channel").is_not_null(), is_player), "channel")
    if not rows["year"].has_nulls():
        return chat
    note = f"{sheet.file.path} names no year, so its last line is taken to be from {years[sheet.file.location]}."
    return replace(chat, notes=(note,))


FORMAT = LineFormat("World of Warcraft chat log", _SIGN, _parse)
