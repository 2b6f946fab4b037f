"""IRC logs from irssi, WeeChat, ZNC and web archives, and other rooms logged as `[time] name: text`."""

import re
from dataclasses import replace
from datetime import date

import polars as pl

from playtell.logs.importers.lines import LineFormat, addressed, as_chat, day_of_file, room_of, with_time
from playtell.logs.sheets import FILE, Sheet
from playtell.logs.values.dates import calendar_days
from playtell.logs.values.times import CLOCK, clock_seconds

_STAMP = rf"^\[?(?:(?<date>\d{{4}}-\d\d-\d\d)[T ])?(?i:{CLOCK})(?<utc>Z| UTC)?\]?"
_NICK = r"[^\s<>*:=\-@+%~&/][^\s<>:/]*"
_MODE = "[ @+%~&]?"
_SAID = (
    rf"(?:[ \t]+<{_MODE}(?<angled>\S.{{0,79}}?)>(?:[ \t]|$)|\t{_MODE}(?<tabbed>[^\s<*=-][^\t]*)\t"
    rf"| +(?<bare>{_NICK}):(?: |$))"
)
_NOTICE = (
    r"^(?:--- |\*\*\*\* |Session \w+:)"
    rf"|{_STAMP}(?:\s*$|\s+(?:\*+|-!-|<?-+>?|=!=|==+|-\S+-|>\S+<|Irssi:|[»«→←✖ℹ]+)(?:\s|$)|\t\s*\t)"
)
"""Joins, modes, notices, the client's own remarks, and what people do with /me."""
_NEW_DAY = (
    r"^(?:--- (?:Log opened|Day changed)|Session Start:|\*{4} BEGIN LOGGING AT) \S+ (\S+ +\S+) (?:[\d:]+ )?(\d{4})"
)
_COLOURS = r"\x03(\d\d?(,\d\d?)?)?|[\x02\x0f\x11\x16\x1d-\x1f]"
_NICKSERV = r"(?i)^\W?((?:msg +)?(?:nickserv|ns) +(?:identify|id|register|ghost|regain))\s.*"
_TIME = r"(?:\d{4}-\d\d-\d\d[T ])?\d\d?:\d\d(?::[\d.]+)?(?:Z| UTC)?"
_NO_PROGRAM_LOG = (
    r"\A(?!(?s:.*?)^\[?[\d: .,T-]+\]?\s[<\[]?(?:\S+/)?(?:INFO|DEBUG|WARN|WARNING|ERROR|TRACE)[\]:>\t])(?s:.*?)"
)
_TABBED = r"[^\d\t\n][^\t\n]*\t[^\t\n]*$"
_SIGN = rf"{_NO_PROGRAM_LOG}^(?:\[?{_TIME}\]?[ \t]+<[^<>\n]+>[ \t]|\d{{4}}-\d\d-\d\d \d\d:\d\d:\d\d\t{_TABBED})"
_BARE_SIGN = rf"{_NO_PROGRAM_LOG}^\[{_TIME}\] +{_NICK}: "
_SHAPE = re.compile(rf"{_NO_PROGRAM_LOG}^(?:\[?{_TIME}\]?\s|--- Log opened)", re.MULTILINE)


def _parse(sheet: Sheet) -> Sheet:
    line = pl.col("line")
    announced = line.str.extract_groups(_NEW_DAY).struct
    rows = (
        sheet.frame.with_columns(line.str.replace_all(_COLOURS, ""))
        .with_columns(
            parts=line.str.extract_groups(rf"{_STAMP}(?:{_SAID}(?<text>.*))?"),
            announced=pl.concat_str(announced[0], announced[1], separator=" ").str.to_lowercase(),
            notice=line.str.contains(_NOTICE),
        )
        .unnest("parts")
        .collect()
    )
    days: dict[str, date] = calendar_days(rows["announced"].drop_nulls().unique(), None, sheet.file.path)
    framed = pl.coalesce("angled", "tabbed")
    rows = rows.with_columns(
        clock=clock_seconds(pl.col),
        day=pl.coalesce(
            pl.col("date").str.to_date("%Y-%m-%d", strict=False),
            pl.col("announced").replace_strict(days, default=None, return_dtype=pl.Date),
            day_of_file(sheet),
        ),
        # Where nicks have brackets, a bare word before a colon is not known to be a nick.
        account=pl.when(~pl.col("notice")).then(pl.when(framed.count().over(FILE) > 0).then(framed).otherwise("bare")),
    )
    opening = pl.coalesce(pl.col("text").str.extract(each) for each in (r"^@?([^:,]+)[:,] ", r"^@(\S+) "))
    rows = with_time(rows, pl.col(FILE)).with_columns(pl.col("text").str.replace(_NICKSERV, "$1"))
    if rows["utc"].count() == rows["clock"].count():
        sheet = replace(sheet, reading=replace(sheet.reading, time_zone=None))
    rows = addressed(rows, opening).with_columns(location=sheet.per_file(room_of))
    return as_chat(sheet, rows, pl.col("notice"), "time", "receiver", "channel", "location")


FORMAT = LineFormat("IRC log", re.compile(_SIGN, re.MULTILINE), _SHAPE, _parse)
BARE_FORMAT = LineFormat("chat log", re.compile(_BARE_SIGN, re.MULTILINE), _SHAPE, _parse)
"""Many programs log `[time] word: text`, so this counts only where a folder has no other format."""
