"""Twitch chat: raw IRC, Chatterino's logs, and TwitchDownloader's JSON.

An account is the login name, which is all that some of them give, so that exports of different kinds agree.
"""

import re
from typing import Any

import polars as pl

from playtell.logs.importers.documents import NO_MESSAGE, NOTICE, Export, Row, inside, text_in
from playtell.logs.importers.lines import LineFormat, addressed, as_chat, day_of_file, room_of, with_time
from playtell.logs.sheets import FILE, Sheet
from playtell.logs.values.times import CLOCK, clock_seconds

_COLUMNS = ("time", "name", "receiver", "channel", "location")
_MENTIONED = pl.col("text").str.extract(r"^@(\w+)").str.to_lowercase()

_PREFIX = r"(?:[^@:\n]|:\d){0,60}?"
"""What a logger puts before a line, such as its time."""
_RAW = (
    rf"^(?<prefix>{_PREFIX})(?:@(?<tags>\S+) )?:(?:(?<login>\w+)!\S+|\S*tmi\.twitch\.tv|jtv) (?<command>[A-Z]+|\d{{3}})"
    r"(?: (?<target>[^\s:]+))?(?: :?(?<said>.*))?$"
)
_UPKEEP = r"^[\W\d_TZ]*(?:(?:PING|PONG|PASS|NICK|JOIN|CAP REQ)\b|$)"
_MOMENT = r"^\W*(\d{10}(?:\d{3}|\.\d+)?|[\d-]{10}[T ][\d:.,]+ ?(?:Z|UTC|[+-]\d\d:?\d\d))\b"
"""A time that needs no zone."""
_DAY = r"(\d{4})[-/.](\d\d)[-/.](\d\d)"
_RAW_SIGN = re.compile(rf"^{_PREFIX}(?:@\S+ )?:\S*tmi\.twitch\.tv (?:[A-Z]+|\d{{3}}) ", re.MULTILINE)

_LOGGED = (
    rf"^\[(?:(?<date>\d{{4}}-\d\d-\d\d) )?(?i:{CLOCK})\] +"
    r"(?:(?:(?<name>[^\s:]+) )?(?<login>(?-u:\w)+):(?: |$)(?<text>.*))?"
)
_STARTED = r"^# Start logging at (\d{4}-\d\d-\d\d)"
_NO_VIEWERS = ["automod", "announcement"]
_CELEBRATED = re.compile(
    r"\S+ (subscribed (at|with|for) |(is gifting|gifted) .*\b[Ss]ubs?\b|is (paying forward|continuing) the Gift"
    r"|converted from a |watched \d+ consecutive streams)|\d+ raiders from \S+ have joined"
)
"""Newer downloads mark Twitch's own announcements by nothing but their words."""


def _tag(name: str) -> pl.Expr:
    value = pl.col("tags").str.extract(rf"(?:^|;){name}=([^;]+)")
    return value.str.replace_many([r"\s", r"\:", "\\\\"], [" ", ";", "\\"]).str.strip_chars()


def _parse_raw(sheet: Sheet) -> Sheet:
    line, prefix, command = pl.col("line"), pl.col("prefix"), pl.col("command")
    rows = sheet.frame.with_columns(parts=line.str.extract_groups(_RAW)).unnest("parts").collect()
    day = prefix.str.extract_groups(_DAY).struct
    rows = rows.with_columns(
        parts=prefix.str.extract_groups(CLOCK),
        day=pl.coalesce(pl.concat_str(day[0], day[1], day[2]).str.to_date("%Y%m%d", strict=False), day_of_file(sheet)),
        moment=pl.coalesce(_tag("tmi-sent-ts"), prefix.str.extract(_MOMENT)),
    )
    rows = with_time(rows.unnest("parts").with_columns(clock=clock_seconds(pl.col)), pl.col(FILE))
    # Lines that arrived together were logged under one time.
    time = pl.col("time").forward_fill().over(FILE)
    if rows["moment"].count():
        logged = time.cast(pl.String) if rows["time"].dtype == pl.Datetime else None
        time = pl.coalesce("moment", logged, pl.col("moment").forward_fill().over(FILE))
    # A subscriber's own words come with the announcement.
    is_said = (command == "PRIVMSG") | (command == "USERNOTICE")
    rows = rows.with_columns(
        time=time,
        account=pl.when(is_said).then(pl.coalesce("login", _tag("login")).str.to_lowercase()),
        text=pl.col("said").str.replace(r"(?s)^\x01ACTION (.*?)\x01?$", "$1"),
        name=_tag("display-name"),
        event_id=_tag("id"),
        location=pl.col("target").str.strip_prefix("#"),
    )
    no_event = (command != "PRIVMSG").fill_null(line.str.contains(_UPKEEP))
    return as_chat(sheet, addressed(rows, _MENTIONED, _tag("reply-parent-user-login")), no_event, *_COLUMNS, "event_id")


def _parse_chatterino(sheet: Sheet) -> Sheet:
    line, name = pl.col("line"), pl.col("name")
    rows = sheet.frame.with_columns(parts=line.str.extract_groups(_LOGGED)).unnest("parts")
    day = pl.coalesce("date", line.str.extract(_STARTED)).str.to_date("%Y-%m-%d", strict=False)
    login = pl.col("login").str.to_lowercase()
    # A name in another script stands before the login. Other words there make a sentence of the program's.
    is_named = name.is_null() | name.str.contains(r"[^[:ascii:]]") | (name.str.to_lowercase() == login)
    rows = rows.with_columns(
        clock=clock_seconds(pl.col),
        day=pl.coalesce(day, day_of_file(sheet)),
        account=pl.when(is_named, ~login.is_in(_NO_VIEWERS)).then(login),
        location=sheet.per_file(room_of),
    )
    # Lines that open with a channel are the copies that Chatterino keeps of mentions.
    no_event = line.str.starts_with("#") | (pl.col("clock").is_not_null() & is_named)
    return as_chat(sheet, addressed(with_time(rows.collect(), pl.col(FILE)), _MENTIONED), no_event, *_COLUMNS)


def import_json(document: Any) -> Export | None:
    comments = inside(document, "comments")
    if not isinstance(comments, list):
        return None
    if inside(document, "streamer") is None and not any(inside(each, "content_offset_seconds") for each in comments):
        return None
    logins = {(text_in(each, "commenter", "name") or "").lower() for each in comments} - {""}

    def row(comment: Any) -> Row:
        if (text := text_in(comment, "message", "body")) is None:
            return NO_MESSAGE
        kind = text_in(comment, "message", "user_notice_params", "msg_id") or text_in(
            comment, "message", "user_notice_params", "msg-id"
        )
        is_announced = not kind.endswith("-message") if kind else _is_celebration(comment, text)
        # Twitch keeps the comments of deleted users without their author.
        if is_announced or comment.get("commenter", {}) is None:
            return NOTICE
        mentioned = found[1].lower() if (found := re.match(r"@(\w+)", text)) else None
        return {
            "account": (text_in(comment, "commenter", "name") or "").lower(),
            "name": text_in(comment, "commenter", "display_name"),
            "time": text_in(comment, "created_at") or text_in(comment, "content_offset_seconds"),
            "text": text,
            "receiver": mentioned if mentioned in logins else None,
            "channel": "addressed" if mentioned in logins else "say",
            "location": (text_in(document, "streamer", "login") or text_in(document, "streamer", "name") or "").lower(),
            "event_id": text_in(comment, "_id"),
        }

    return Export("TwitchDownloader", list(map(row, comments)))


def _is_celebration(comment: Any, text: str) -> bool:
    own = [(text_in(comment, "commenter", key) or "").lower() for key in ("name", "display_name")]
    first = text.partition(" ")[0].lower()
    return (first in own or first.isdigit()) and _CELEBRATED.match(text) is not None


RAW_FORMAT = LineFormat("Twitch IRC log", _RAW_SIGN, re.compile(r"tmi\.twitch\.tv"), _parse_raw)
CHATTERINO_FORMAT = LineFormat(
    "Chatterino log",
    re.compile(_STARTED, re.MULTILINE),
    re.compile(r"^\[\d\d:\d\d:\d\d\] +(?!<)", re.MULTILINE),
    _parse_chatterino,
)
