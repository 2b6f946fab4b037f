"""Minecraft server logs: vanilla, Paper, Spigot, Fabric and Forge."""

import re

import polars as pl

from playtell.logs.importers.lines import LineFormat, as_chat, with_time
from playtell.logs.sheets import FILE, Sheet
from playtell.logs.values.columns import PASSWORD_COMMANDS
from playtell.logs.values.dates import day_in_name
from playtell.logs.values.times import CLOCK, clock_seconds

_ENTRY = (
    rf"^\[(?:(?<date>\d\d[A-Za-z]{{3}}\d{{4}}) )?{CLOCK}(?: INFO\]|\] \[(?<thread>[^\]]*)/INFO\](?: \[[^\]]*\])?):"
    r" (?:\[Not Secure\] )?(?<entry>.*)"
)
_SIGN = re.compile(r"^\W{0,8}\[(?:\w{9} )?[\d:.]{8,12}(?: |\] \[[^\]\n]*/)(?:INFO|WARN)\]", re.MULTILINE)
_COLOURS = r"\x1b\[[\d;]*m|§[0-9a-fk-orxA-FK-ORX]"
_NAME = r"[.*]?\w{2,16}"
"""Players who come from the Bedrock edition have a dot or a star in front."""
_TAGS = r"(?:(?:\[[^\]]*\]|\([^)]*\)) ?)*"
_ANGLED = rf"^{_TAGS}<{_TAGS}~?({_NAME}) ?{_TAGS}> (.*)"
_STYLED = rf"^{_TAGS}(?:\w+ (?:\| )?)??~?({_NAME}) ?{_TAGS}(?::|»|>>?|➤) (.*)"
_WITHOUT_RANK = rf"^{_TAGS}~?{_NAME} ?{_TAGS}[:»>➤]"
_COMMAND = rf"^({_NAME}) issued server command: /(?:\w+:)?"
_WHISPER = rf"{_COMMAND}(?i:msg|tell|w|whisper|m|t|pm) ({_NAME}) (.+)"
_REPLY = rf"{_COMMAND}(?i:r|reply) (.+)"
_JOIN = rf"^({_NAME})(?:\[[^ ]*\] logged in with entity id|(?: \(formerly known as \w+\))? joined the game$)"
_UUID = rf"^UUID of player ({_NAME}) is ([0-9a-f-]{{32,36}})$"
_MISTYPED_PASSWORD = rf"(?i)^((?:[^\w\s]|7)(?:{PASSWORD_COMMANDS}|l)|login|register)(?: +\S+){{1,2}} *$"


def _parse(sheet: Sheet) -> Sheet:
    entries = pl.col("line").str.replace_all(_COLOURS, "").str.extract_groups(_ENTRY)
    lines = sheet.frame.with_columns(parts=entries).unnest("parts").drop_nulls("entry")
    day = pl.coalesce(
        pl.col("date").str.to_date("%d%b%Y", strict=False),
        pl.when(pl.col(FILE).is_first_distinct()).then(day_in_name(sheet)),
    )
    # latest.log has no date in its name, and carries on from the file before it.
    rows = with_time(lines.with_columns(clock=clock_seconds(pl.col), day=day).collect(), pl.lit(0))
    return as_chat(sheet, _identified(_spoken(rows)), "name", "session", "receiver", "channel")


def _spoken(rows: pl.DataFrame) -> pl.DataFrame:
    """Add who speaks and what is said. Other commands than whispers yield nothing, and so no passwords."""
    rows = rows.with_columns(joins=_group(_JOIN, 1), introduced=_group(_UUID, 1), uuid=_group(_UUID, 2))
    players = pl.concat([rows["joins"], rows["introduced"]]).drop_nulls().unique().implode()
    talker, entry, thread = pl.coalesce(_group(_ANGLED, 1), _group(_STYLED, 1)), pl.col("entry"), pl.col("thread")
    # The server and its plug-ins also log lines such as "Kicked Steve: spam" and "[Shop] Loaded: 3".
    believable = entry.str.contains(_ANGLED) | (thread.is_null() & entry.str.contains(_WITHOUT_RANK))
    is_chat = entry.str.starts_with("<") | thread.str.contains("Chat") | (believable & talker.is_in(players))
    public = pl.when(is_chat).then(pl.coalesce(_group(_ANGLED, 2), _group(_STYLED, 2)))
    private = pl.coalesce(_group(_WHISPER, 3), _group(_REPLY, 2))
    speaker = pl.coalesce(_group(_WHISPER, 1), _group(_REPLY, 1), pl.when(is_chat).then(talker))
    return rows.with_columns(
        name=pl.coalesce("joins", "introduced", speaker),
        text=pl.coalesce(private, public).str.replace(_MISTYPED_PASSWORD, "$1"),
        addressee=_group(_WHISPER, 2),
        channel=pl.when(private.is_null()).then(pl.lit("say")).otherwise(pl.lit("whisper")),
    ).drop_nulls("name")


def _identified(rows: pl.DataFrame) -> pl.DataFrame:
    """A name stands for the UUID that last came with it, since names change hands."""
    rows = rows.with_row_index("order").with_columns(player=pl.col("name").str.to_lowercase())
    uuid = pl.col("uuid").forward_fill().backward_fill().over("player")
    login = pl.format("{} {}", "name", pl.col("time").cast(pl.String).str.replace(r"\.0+$", ""))
    rows = rows.with_columns(
        account=pl.coalesce(uuid, "name"),
        session=pl.when(pl.col("joins").is_not_null()).then(login).forward_fill().over("player"),
    )
    seen = rows.select("order", addressed="player", receiver="account")
    said = rows.drop_nulls("text").with_columns(addressed=pl.col("addressee").str.to_lowercase())
    said = said.join_asof(seen, on="order", by="addressed", strategy="nearest", check_sortedness=False)
    return said.with_columns(pl.coalesce("receiver", "addressee"))


def _group(pattern: str, group: int) -> pl.Expr:
    return pl.col("entry").str.extract(pattern, group)


FORMAT = LineFormat("Minecraft server log", _SIGN, _parse)
