"""IRC logs from irssi, WeeChat, ZNC and web archives, and other rooms logged as `[time] name: text`."""

import re
from pathlib import PurePath

import polars as pl

from playtell.logs.importers.lines import LineFormat, as_chat, with_time
from playtell.logs.sheets import FILE, Sheet
from playtell.logs.values.dates import DATE_IN_NAME, day_in_name
from playtell.logs.values.times import CLOCK, clock_seconds

_STAMP = rf"^\[?(?:(?<date>\d{{4}}-\d\d-\d\d)[T ])?(?i:{CLOCK})Z?\]?"
_NICK = r"[^\s<>*:=\-@+%~&][^\s<>:]*"
_MODE = "[ @+%~&]?"
_SAID = rf"(?: +<{_MODE}(?<angled>{_NICK})> ?|\t{_MODE}(?<tabbed>{_NICK})\t| (?<bare>{_NICK}): )"
_NEW_DAY = r"^(?:--- (?:Log opened|Day changed)|Session Start:) \w+ (\w+ \d+) (?:[\d:]+ )?(\d{4})"
_COLOURS = r"\x03(\d\d?(,\d\d?)?)?|[\x02\x0f\x11\x16\x1d-\x1f]"
_NICKSERV = r"(?i)^\W?((?:msg +)?(?:nickserv|ns) +(?:identify|id|register|ghost|regain))\s.*"
_PROGRAM_LOG = r"^\[?[\d: .T-]+\]? <?(?:INFO|DEBUG|WARN|WARNING|ERROR|TRACE)[:>]"
_SIGN = re.compile(
    rf"\A(?!(?s:.*?){_PROGRAM_LOG})(?s:.*?)"
    r"^(?:\[?(?:\d{4}-\d\d-\d\d[T ])?\d\d?:\d\d(?::[\d.]+)?Z?\]? +<[^<>\n]+> "
    r"|\[\d\d:\d\d(?::\d\d)?\] [^\s:]+: "
    r"|\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\t(?:-->|<--|--)\t)",
    re.MULTILINE,
)


def _room(location: str) -> str:
    path = PurePath(location)
    name = re.split(r"\.(?:log|txt|weechatlog)|[ (]", DATE_IN_NAME.split(path.name)[0])[0].strip("-_.")
    return name if name and not name.isdigit() else next((p.name for p in path.parents if not p.name.isdigit()), "")


def _parse(sheet: Sheet) -> Sheet:
    line = pl.col("line").str.replace_all(_COLOURS, "")
    rows = sheet.frame.with_columns(parts=line.str.extract_groups(rf"{_STAMP}(?:{_SAID}(?<text>.*))?")).unnest("parts")
    announced = line.str.extract_groups(_NEW_DAY).struct
    rows = rows.with_columns(
        clock=clock_seconds(pl.col),
        day=pl.coalesce(
            pl.col("date").str.to_date("%Y-%m-%d", strict=False),
            pl.concat_str(announced[0], announced[1], separator=" ").str.to_date("%b %d %Y", strict=False),
            pl.when(pl.col(FILE).is_first_distinct()).then(day_in_name(sheet)),
        ),
        # Where nicks have brackets, a bare word before a colon is the client speaking.
        account=pl.when(pl.coalesce("angled", "tabbed").count().over(FILE) > 0)
        .then(pl.coalesce("angled", "tabbed"))
        .otherwise("bare"),
    )
    said = with_time(rows.collect(), pl.col(FILE)).drop_nulls("account")
    opening = pl.col("text").str.extract(rf"^({_NICK}?)[:,] ")
    said = said.with_columns(
        pl.col("text").str.replace(_NICKSERV, "$1"),
        receiver=pl.when(opening.is_in(said["account"].unique().implode())).then(opening),
        location=sheet.per_file({location: _room(location) for location in sheet.files}),
    )
    channel = pl.when(pl.col("receiver").is_null()).then(pl.lit("say")).otherwise(pl.lit("addressed"))
    # Without dates, the clocks of two files must not be laid over each other.
    apart = len(sheet.files) > 1 and not said["day"].count()
    logs = {location: f"{PurePath(location).parent.name}/{_room(location)}" for location in sheet.files if apart}
    said = said.with_columns(channel=channel, session=sheet.per_file(logs))
    return as_chat(sheet, said, "receiver", "channel", "location", "session")


FORMAT = LineFormat("IRC log", _SIGN, _parse)
