"""WoWChatLog.txt, which the World of Warcraft client writes after /chatlog, in any of its languages."""

import re
from dataclasses import replace
from datetime import datetime

import polars as pl

from playtell.logs.importers.lines import LineFormat, as_chat, saved_at, with_time
from playtell.logs.sheets import FILE, File, Sheet
from playtell.logs.values.times import CLOCK, clock_seconds
from playtell.prose import listed

_SIGN = re.compile(r"^\d\d?/\d\d?(?:/\d{4})? \d\d:\d\d:\d\d\.\d+(?:[+-]\d+)?  (?![A-Z_]+,)", re.MULTILINE)
"""The combat log has the same times, before a word in capitals."""
_STAMP = rf"^(?<month>\d\d?)/(?<date>\d\d?)(?:/(?<year>\d{{4}}))? {CLOCK}(?:[+-]\d+)? *(?<entry>.*)"
_VERBS = {
    "say": "says|sagt|dit|dice|diz|говорит|说|說|님의 말",
    "yell": "yells|schreit|crie|grita|urla|кричит|喊道|大喊|님의 외침",
    "whisper": "whispers|flüstert|chuchote|susurra|sussurra|шепчет|悄悄地说|悄悄地說|님의 귓속말",
}
_CHANNELS = {verb: channel for channel, verbs in _VERBS.items() for verb in verbs.split("|")}
_NAME = r"(?:<[^>]*> ?)?\[?(?<account>[^\s\[\]:：-]+?(?<realm>-[^\s\[\]:：]+?)?)\]?"
_COLON = r"\s?(?:：\s?|:\s|:$)"
_SAID = rf"^(?:\[(?:\d+\. )?(?<room>[^\]]+)\] ?)?{_NAME}(?:\s?(?<verb>{'|'.join(_CHANNELS)}))?{_COLON}(?<text>.*)"
_SENT = r"^(?:发送给|發送給|\S+님에게 )"
"""The start of the log's owner's own whispers, which do not name their writer."""
_LIKE_SAID = rf"^(?:\[[^\]]+\] ?[^:：.。]+|[^\s:]+-[^\s:]+ [^\s:]+){_COLON}.*[^.。\s]\s*$"
_LINKS = r"\|c[0-9a-fA-F]{8}|\|cn[^:|]*:|\|r|\|H[^|]*\|h|\|h|\|T[^|]*\|t|\|A[^|]*\|a"
_BATTLE_NET = r"^\S*\|K"
"""Friends on Battle.net are logged by a code that changes."""
_LEAP_CYCLE = 4
_NO_PLAYERS_NAME = r"^[^-]*(?:['’]|\p{Ll}\p{Lu})"
"""A player's name has no apostrophe, and a capital only at its start."""
_SENTENCE = r"^[^\p{Ll}\d].*[.!?…。！？]$"
_RECITED_SHARE = 0.25


def _last_year(file: File, month: int, leap: bool) -> int:
    """The year of a log's last line: the one in the file's name, or else the last before the file was saved."""
    if named := re.search(r"(?<!\d)20\d\d(?!\d)", file.stem):
        return int(named[0])
    saved = saved_at(file) or datetime.now()
    year = saved.year - (month > saved.month)
    return year - year % _LEAP_CYCLE if leap else year


def _parse(sheet: Sheet) -> Sheet:
    entry, month = pl.col("entry"), pl.col("month").forward_fill().over(FILE)
    rows = (
        sheet.frame.with_columns(parts=pl.col("line").str.replace_all(_LINKS, "").str.extract_groups(_STAMP))
        .unnest("parts")
        .with_columns(
            pl.col("year", "month", "date").cast(pl.Int32, strict=False), parts=entry.str.extract_groups(_SAID)
        )
        .unnest("parts")
        .with_columns(month)
        .collect()
    )
    month = pl.col("month")
    ends = rows.group_by(FILE).agg(month.last(), leap=((month == 2) & (pl.col("date") == 29)).any())
    years = {location: _last_year(sheet.files[location], last or 1, leap) for location, last, leap in ends.rows()}
    new_years_ahead = (month.shift(-1) < month).fill_null(False).cum_sum(reverse=True).over(FILE)
    year = pl.coalesce("year", sheet.per_file(lambda file: years[file.location], pl.Int32) - new_years_ahead)
    day = pl.format("{}-{}-{}", year, month, "date").str.to_date("%Y-%m-%d", strict=False)
    rows = with_time(rows.with_columns(day=day, clock=clock_seconds(pl.col)), pl.col(FILE))

    said, characters = _spoken(rows)
    notes = (
        [f"Taken for the game's own characters, who recite their lines: {listed(characters)}."] if characters else []
    )
    if rows["year"].count() < rows["date"].count():
        notes.append(
            f"{sheet.file.path} names no year, so its last line is taken to be from {years[sheet.file.location]}."
        )
    return replace(as_chat(sheet, said, pl.col("no_event"), "time", "channel"), notes=tuple(notes))


def _spoken(rows: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """The rows with `no_event`, and with `account` only where a player speaks. Also who was taken for no player."""
    account, entry, verb = pl.col("account"), pl.col("entry"), pl.col("verb")
    in_room, has_realm = pl.col("room").is_not_null(), pl.col("realm").is_not_null()
    is_known = has_realm | account.is_in(rows.filter(in_room)["account"].unique().implode())
    # The game's own characters also say and yell. They have no realm, which tells in a log where every player has one.
    realms_tell = (has_realm.any() & ~(in_room & ~has_realm).any()).over(FILE)
    # Korean clients write what is said with no verb.
    may_be_player = ~is_known & verb.is_not_null() & ~realms_tell & ~account.str.contains(_NO_PLAYERS_NAME)
    is_player = in_room | is_known | may_be_player
    # The party's is the one channel in which the game's characters speak too.
    is_proven = has_realm | (in_room & ~pl.col("line").str.contains("|Hchannel:PARTY|", literal=True))
    characters = _reciting(rows.filter(is_player, ~is_proven.any().over(account)))
    is_hidden = entry.str.contains(_SENT) | entry.str.contains(_BATTLE_NET)
    channel = pl.coalesce(
        pl.col("room").str.replace(r" - .*| Leader$", ""), verb.replace_strict(_CHANNELS, default="say")
    )
    doubtful = entry.str.contains(_LIKE_SAID) | (verb.is_null() & account.str.contains(r"\p{Hangul}")).fill_null(False)
    said = rows.with_columns(
        pl.col("text").str.strip_chars_end(),
        account=pl.when(is_player & ~is_hidden & ~account.is_in(characters)).then(account),
        channel=channel,
        no_event=is_hidden | account.is_in(characters) | verb.is_not_null() | ~doubtful,
    )
    return said, characters


def _reciting(rows: pl.DataFrame) -> list[str]:
    """Those who say nothing but whole sentences, and the same ones again. They would be the log's likeliest bots."""
    text = pl.col("text").str.strip_chars()
    recites = text.str.contains(_SENTENCE).all() & (text.n_unique() <= (1 - _RECITED_SHARE) * pl.len())
    return rows.group_by("account", maintain_order=True).agg(recites).filter("text")["account"].to_list()


FORMAT = LineFormat("World of Warcraft chat log", _SIGN, _SIGN, _parse)
