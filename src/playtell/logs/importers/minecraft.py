"""Minecraft server logs: vanilla, Paper, Spigot, Fabric and Forge."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, timedelta
from typing import NamedTuple

import polars as pl

from playtell.logs.importers.lines import LineFormat, as_chat, day_of_file, midnights, saved_at, with_time
from playtell.logs.sheets import EXCUSED, FILE, Context, Sheet
from playtell.logs.values.columns import PASSWORD_COMMANDS
from playtell.logs.values.dates import day_in_path, months_called
from playtell.logs.values.times import CLOCK, DAY, clock_seconds
from playtell.prose import listed

_ENTRY = (
    rf"^[\s>]*\[(?:(?<date>\d\d[^\]:]{{2,16}}?\d{{4}}|\d{{4}}-\d\d-\d\d) )?{CLOCK}"
    r"(?: (?<level>[A-Z]+)\]|\] \[(?:(?<thread>.*?)/)?(?<thread_level>[A-Z]+)\](?: \[[^\]]*\]| \([^)]*\))?):?"
    r" ?(?:\[(?:Not Secure|System|CHAT)\] |System chat: )*(?<entry>.*)"
)
_SIGN = re.compile(
    r"^[\W\d]{0,8}m?\[(?:[^\]\n:]{8,22} )?[\d:.]{8,12}(?: |\] \[[^\]\n]*/)(?:INFO|WARN|ERROR|FATAL|DEBUG)\]",
    re.MULTILINE,
)
_COLOURS = r"\x1b\[[\d;]*[mK]|§#[0-9a-fA-F]{6}|§[0-9a-fk-orxA-FK-ORX]|</?#[0-9a-fA-F]{6}>"
_TRACE = r"^(\s|Caused by|Suppressed|([a-z]\w*\.){2,}[A-Z])"
_NAME = r"[.*]?\w{2,16}"
"""Players who come from the Bedrock edition have a dot or a star in front."""
_TAG = r"\[[^\]]*\]|\([^)]*\)|\{[^}]*\}"
_SAID = rf"^(?<head>(?:{_TAG}|[^\[({{])+?) ?(?<mark>:(?: |$)|[»›➤→➜▶⇒≫] ?|-?>>?(?: |$)| [-–—] )(?<said>.*)"
_BROADCAST = rf"^\[({_NAME})\] (.+)"
_COMMAND = rf"^({_NAME}) issued server command: /(?:\w+:)?"
_WHISPER = rf"{_COMMAND}(?i:(msg|tell|whisper|pm|w|m|t)) ({_NAME}) (.+)"
_ALSO_OTHER_COMMANDS = ["w", "m", "t"]
"""Towny's /t, for one, manages a town."""
_REPLY = rf"{_COMMAND}(?i:r|reply) (.+)"
_NICK = rf"{_COMMAND}(?i:e?nick(?:name)?) (\S+) *$"
"""With a second word it names another player, and the log does not say whether that was allowed."""
_NICK_COLOURS = r"&#[0-9a-fA-F]{6}|&[0-9a-fk-orA-FK-OR]|<[^>]*>"
_NO_PLAYERS = ["console", "server", "rcon"]
_FROM = r" ?\[(?:[^ /]*/(\S+):\d+|[^ ]*|[\w <>]*)\] logged in with entity id"
_JOIN = rf"^({_NAME})(?:{_FROM}|(?: \(formerly known as \w+\))? joined the game$)"
_LOGIN = rf"^({_NAME}){_FROM}"
_LOGOUT = rf"^({_NAME}) (?:left the game$|lost connection: )"
_PRESENT = rf"^({_NAME}) (?:left the game$|lost connection: |issued server command: )"
_UUID = rf"^UUID of player ({_NAME}) is ([0-9a-f-]{{32,36}})$"
_PLUGIN = r"^\[([^\]]+)\] (?:Enabling|Loading(?: server plugin)?) \S+ v"
_MISTYPED_PASSWORD = rf"(?i)^((?:[^\w\s]|7)(?:{PASSWORD_COMMANDS}|l)|login|register)(?: +\S+){{1,2}} *$"
_NO_RANK = re.compile(
    r"(?i)(?!(trusted|verified|respected|beloved|honou?red|exalted|viking|king)$)\w{2,}(ed|ing)"
    r"|by|for|from|to|of|on|with|has|is|was|kick|ban|mute|warn"
)
"""Words that make a line a sentence about a player, as in "Warned Steve: spam"."""
_MOST_RANK_WORDS = 3
_LONGEST_HEAD = 120
_COPIED_TOGETHER = timedelta(minutes=1)
_WRITING_SECONDS = 2
_RECALLED = "recalled"
"""True in a line of an earlier snapshot, which explains the others and is no event itself."""


def _parse(sheet: Sheet) -> list[Sheet]:
    line = pl.col("line")
    rows = (
        sheet.frame.with_columns(line.str.replace_all(_COLOURS, "").str.strip_chars_end(" "))
        .with_columns(parts=line.str.extract_groups(_ENTRY))
        .unnest("parts")
        .with_columns(
            clock=clock_seconds(pl.col),
            info=pl.coalesce("level", "thread_level") == "INFO",
            folder=sheet.per_file(lambda file: str(file.folder)),
            recalled=False,
            debug=sheet.per_file(lambda file: file.stem.startswith("debug"), pl.Boolean),
        )
        .collect()
        .sort(pl.col("folder").rle_id(), "debug", maintain_order=True)
    )
    snapshot = sheet.file.snapshot
    if snapshot and snapshot.continued:
        rows = pl.concat([snapshot.context.get(sheet.file.location, rows.clear()).select(rows.columns), rows])
    rows, notes, guessed = _dated(sheet, rows)
    sheet = replace(sheet, days_guessed=guessed)
    rows = _without_copies(rows)
    said = _identified(_in_context(sheet, rows, snapshot.context) if snapshot else _spoken(rows))
    logins, said = _logins(sheet, said), said.filter(~pl.col(_RECALLED))
    if nicknames := said.filter(EXCUSED)["nickname"].unique(maintain_order=True).to_list():
        notes.append(f"The logs do not say whose these nicknames are, so their chat is left out: {listed(nicknames)}.")
    chat = as_chat(sheet, said, pl.col("no_event"), "time", "name", "session", "receiver", "channel")
    return [replace(chat, notes=tuple(notes)), *logins]


def _in_context(sheet: Sheet, rows: pl.DataFrame, context: Context) -> pl.DataFrame:
    """`_spoken`, after the earlier lines that say who is who. Of those, the last of each kind and player is kept."""
    recalled, own = pl.lit(True).alias(_RECALLED), rows.filter(pl.col("clock").is_not_null())
    if rows["time"].dtype == pl.Datetime:
        # A file's last line dates those that it gains.
        ends = own.unique(FILE, keep="last").with_columns(recalled, date=pl.col("time").dt.date().cast(pl.String))
        growing = [location for location, file in sheet.files.items() if file.data]
        context |= {
            end[FILE][0]: end
            for end in ends.filter(pl.col(FILE).is_in(growing)).with_columns(info=False).iter_slices(1)
        }
    clock_kind = FORMAT.name, rows["time"].dtype
    said = _spoken(pl.concat([context.get(clock_kind, rows.clear()), rows]))
    speaks = pl.col("talker").is_not_null() | pl.col("doubtful")
    kinds = {
        "login": _group(_LOGIN, 1),
        "nick": pl.when(_group(_NICK, 1).is_not_null()).then("entry"),
        **{name: pl.col(name) for name in ("joins", "leaves", "introduced")},
        "present": _group(_PRESENT, 1),
        "plugin": _group(_PLUGIN, 1),
        "head": pl.when(speaks).then(pl.concat_str("head", "mark", "on_chat")),
    }
    kind = pl.coalesce(pl.concat_str(pl.lit(f"{name} "), value) for name, value in kinds.items())
    telling = said.select(*rows.columns, kind=kind).drop_nulls("kind").sort("time", maintain_order=True)
    latest = telling.unique(["folder", "kind"], keep="last", maintain_order=True)
    context[clock_kind] = latest.drop("kind").with_columns(recalled)
    return said


def _logins(sheet: Sheet, rows: pl.DataFrame) -> list[Sheet]:
    """A server writes two lines for a login and two for a logout, of which the first counts.

    "Joined the game" may show a nickname, so it stands for a login only in logs without the other line.
    """
    rows = rows.with_columns(connects=_group(_LOGIN, 1).is_not_null(), address=_group(_LOGIN, 2))
    enters = pl.col("connects") | (pl.col("joins").is_not_null() & ~pl.col("connects").any().over("folder"))
    rows = rows.filter(
        enters | pl.col("leaves").is_not_null(), pl.col("name").str.to_lowercase().is_in(_NO_PLAYERS).not_()
    )
    entered = pl.col("joins").is_not_null()
    rows = rows.filter(entered | entered.shift().over("folder", "player").fill_null(False), ~pl.col(_RECALLED))
    event = pl.when(entered).then(pl.lit("login")).otherwise(pl.lit("logout"))
    columns = {name: pl.col(name) for name in ("account", "time", "name", "address")}
    logins = sheet.then(lambda _: rows.drop(EXCUSED).lazy())
    return [logins.imported(sheet.format or "", "logins", **columns, event=event)] if rows.height else []


def _without_copies(rows: pl.DataFrame) -> pl.DataFrame:
    """Forge's debug logs repeat the ordinary ones, and may go further back."""
    if rows["debug"].any():
        key = pl.struct("folder", "date", "clock", "entry").hash()
        copied = pl.col("debug") & key.is_in(rows.filter(~pl.col("debug")).select(key).to_series().implode())
        rows = rows.with_columns(info=pl.col("info") & ~copied)
        order = pl.col("time").forward_fill().backward_fill()
        rows = rows.sort(pl.col("folder").rle_id(), order, maintain_order=True) if rows["day"].count() else rows
    return rows


def _dated(sheet: Sheet, rows: pl.DataFrame) -> tuple[pl.DataFrame, list[str], bool]:
    """Days come from Forge's stamps, from the files' names, or from when the current log was last written.

    The last value says whether that may be the time of a copying instead.
    """
    stamps = rows.select(FILE, "date").drop_nulls().unique()
    days = [_stamped_day(stamp, sheet, location) for location, stamp in stamps.rows()]
    stamps = stamps.with_columns(day=pl.Series(days, dtype=pl.Date))
    rows = rows.join(stamps, on=[FILE, "date"], how="left", maintain_order="left")
    rows = rows.with_columns(pl.coalesce("day", day_of_file(sheet)))
    clock = pl.col("clock")
    last = pl.col("day").max(), (midnights(clock).last() * DAY + clock.drop_nulls().last()).alias("seconds")
    files = rows.group_by(FILE, "folder", "debug", maintain_order=True).agg(last).drop_nulls("seconds")
    notes, starts, before, guessed = [], {}, None, False
    for location, folder, debug, day, seconds in files.rows():
        file, saved = sheet.files[location], saved_at(sheet.files[location])
        if day is None and saved and (debug or file.stem == "latest"):
            guessed |= not _is_live(saved, seconds)
            # The nearest midnight, since the server's zone may not be this machine's.
            start = (saved - timedelta(seconds=seconds - DAY / 2)).date()
            if debug or before is None or before[0] != folder or _is_later(start, saved, seconds, *before[1:]):
                starts[location] = start
                notes += [] if debug else [f"{file.path} has no dates, so it is dated by when it was saved: {start}."]
            elif before[1]:
                notes.append(f"{file.path} has no dates, so it is taken to carry on from the file before it.")
        before = folder, day, saved
    opening = pl.when(pl.col(FILE).is_first_distinct()).then(
        pl.col(FILE).replace_strict(starts, default=None, return_dtype=pl.Date)
    )
    return with_time(rows.with_columns(pl.coalesce("day", opening)), pl.struct("folder", "debug")), notes, guessed


def _is_live(saved: datetime, seconds: float) -> bool:
    """Whether a file was saved when its last line was written, in some zone."""
    return (saved.minute * 60 + saved.second - int(seconds)) % 3600 < _WRITING_SECONDS


def _is_later(
    start: date, saved: datetime, seconds: float, day_before: date | None, saved_before: datetime | None
) -> bool:
    """Files that were copied together all bear the time of the copying, which says nothing.

    A log that has just been rotated is as new as the one before it too, but was saved when its last line was written.
    """
    copied = not _is_live(saved, seconds) and saved_before is not None and abs(saved - saved_before) < _COPIED_TOGETHER
    return day_before is not None and start >= day_before and not copied


def _stamped_day(stamp: str, sheet: Sheet, location: str) -> date | None:
    """Forge names the month in the server's language. Where languages disagree, the file's own date decides."""
    with suppress(ValueError):
        return date.fromisoformat(stamp)
    days = []
    for month in sorted(months_called(stamp[2:-4])) or range(1, 13):
        with suppress(ValueError):
            days.append(date(int(stamp[-4:]), month, int(stamp[:2])))
    near = day_in_path(location) or (saved_at(sheet.files[location]) or datetime.now()).date()
    return min(days, key=lambda day: abs(day - near), default=None)


def _spoken(rows: pl.DataFrame) -> pl.DataFrame:
    """Add who speaks and what is said. Other commands than whispers yield nothing, and so no passwords."""
    stamped, entry = pl.col("clock").is_not_null(), pl.col("entry")
    rows = rows.with_columns(
        pl.when("info").then(entry), on_chat=pl.col("thread").str.contains("Chat").fill_null(False)
    )
    rows = rows.with_columns(
        joins=_group(_JOIN, 1),
        leaves=_group(_LOGOUT, 1),
        introduced=_group(_UUID, 1),
        uuid=_group(_UUID, 2),
        whisper=entry.str.extract_groups(_WHISPER).struct.rename_fields(["writer", "command", "addressee", "private"]),
        parts=entry.str.extract_groups(_SAID),
    ).unnest("parts", "whisper")
    seen = pl.concat([rows["joins"], rows["introduced"], rows.select(_group(_PRESENT, 1)).to_series()])
    players = {name for name in seen.drop_nulls().unique() if name.lower() not in _NO_PLAYERS}
    plugins = {f"[{name}]" for name in rows.select(_group(_PLUGIN, 1)).to_series().drop_nulls().unique()}
    head, nicknames = pl.col("head"), _nicknames(rows, players)
    heads = rows.select(head, "mark", "on_chat").drop_nulls().filter(head.str.len_chars() <= _LONGEST_HEAD)
    heads = heads.filter(pl.col("on_chat") | head.str.contains_any(["<", "~", *players])).unique()
    speakers = _Speakers(players, plugins, nicknames, heads)
    found = pl.DataFrame([speakers.of(*each) for each in heads.rows()], _Speakers.SCHEMA, orient="row")
    rows = rows.join(heads.hstack(found), on=heads.columns, how="left", maintain_order="left")

    to_player = pl.col("addressee").str.to_lowercase().is_in([name.lower() for name in players])
    whispers = to_player | ~pl.col("command").str.to_lowercase().is_in(_ALSO_OTHER_COMMANDS)
    writer = pl.coalesce(pl.when(whispers).then("writer"), _group(_REPLY, 1))
    writer = pl.when(writer.is_in(list(players))).then(writer)
    announcer = pl.when(_group(_BROADCAST, 1).is_in(list(players))).then(_group(_BROADCAST, 1))
    text = (
        pl.when(writer.is_not_null())
        .then(pl.coalesce("private", _group(_REPLY, 2)))
        .when(pl.col("talker").is_not_null())
        .then("said")
        .when(announcer.is_not_null())
        .then(_group(_BROADCAST, 2))
    )
    rows = rows.with_columns(
        name=pl.coalesce("joins", "introduced", writer, "talker", announcer),
        text=text.str.replace(_MISTYPED_PASSWORD, "$1"),
        addressee=pl.when(writer.is_not_null()).then("addressee"),
        channel=pl.when(writer.is_null()).then(pl.lit("say")).otherwise(pl.lit("whisper")),
    )
    is_plugin = pl.col("entry").str.extract(r"^(\[[^\]]*\])").is_in(list(plugins)).fill_null(False)
    doubtful = (
        pl.col("doubtful").fill_null(pl.col("on_chat") & entry.is_not_null())
        & ~is_plugin
        & _group(_PRESENT, 1).is_null()
    )
    # A line without a time is more of the entry above it, such as a stack trace. What players do takes one line.
    by_player = pl.when(stamped).then(pl.col("name").is_not_null()).forward_fill().over(FILE).fill_null(False)
    line = pl.col("line")
    carries_on = line.str.contains(_TRACE) | ~(by_player | line.str.contains(rf"^\W?\d+[-:./]\d|<{_NAME}> "))
    excused = (doubtful & pl.col("nickname").is_not_null()).fill_null(False)
    return rows.with_columns(excused.alias(EXCUSED), no_event=pl.when(stamped).then(~doubtful).otherwise(carries_on))


def _nicknames(rows: pl.DataFrame, players: set[str]) -> dict[str, str]:
    """Whose each is, where one player alone has asked for it."""
    nickname = _group(_NICK, 2).str.replace_all(_NICK_COLOURS, "")
    asked = rows.select(nickname=nickname, player=_group(_NICK, 1)).drop_nulls().unique()
    return {nick: player for nick, player in asked.unique("nickname", keep="none").rows() if nick not in players}


class _Speaker(NamedTuple):
    talker: str | None = None
    doubtful: bool = False
    """The line looks like chat, although nobody is known to speak."""
    nickname: str | None = None
    """What speaks, if it is the nickname of nobody known."""


class _Speakers:
    """Who speaks, from what stands before the text: a plain `<name>`, or a player who joined, with any rank."""

    SCHEMA = pl.Schema({"talker": pl.String, "doubtful": pl.Boolean, "nickname": pl.String})

    def __init__(self, players: set[str], plugins: set[str], nicknames: dict[str, str], heads: pl.DataFrame) -> None:
        self._players, self._plugins, self._nicknames = players, plugins, nicknames
        self._has_chat_thread = bool(heads["on_chat"].any())
        together = {frozenset(players.intersection(_words(head))) for head in heads["head"].unique()}
        self._uses = Counter(name for names in together if len(names) > 1 for name in names)

    def of(self, head: str, mark: str, on_chat: bool) -> _Speaker:
        bare, words = re.sub(_TAG, "", head).strip(), _words(head)
        if any(head.startswith(plugin) for plugin in self._plugins):
            return _Speaker()
        angled = bare.startswith("<") and mark.startswith(">")
        is_chat = on_chat or angled
        # Essentials puts this sign before a nickname, which may be another player's name.
        if marked := re.search(r"(?<![\w~])~(\w*[^\W\d]\w*)\W*$", bare):
            return self._nicknamed(marked[1])
        if angled and re.fullmatch(rf"<\s*{_NAME}", bare) and (on_chat or head.startswith("<")):
            return _Speaker(self._nicknames.get(words[0], words[0]))
        # A player may have taken the name of a rank, which then stands beside many other names.
        name = min(
            reversed([word for word in words if word in self._players]), key=self._uses.__getitem__, default=None
        )
        rank = [word for word in words if word != name]
        if name is None and is_chat and words and self._players:
            return _Speaker(joined) if (joined := self._after_rank(words)) else self._nicknamed(words[-1])
        if name is None or len(rank) > _MOST_RANK_WORDS or any(map(_NO_RANK.fullmatch, rank)):
            return _Speaker(doubtful=is_chat)
        if is_chat:
            return _Speaker(name)
        # The server and its plug-ins also log lines such as "Steve lost connection: x" and "[Shop] Steve: bought 3".
        if any(word[0].islower() for word in rank) or mark.strip() in ("-", "->", "–", "—"):
            return _Speaker()
        if self._has_chat_thread and mark.startswith(":") and head != name:
            return _Speaker(doubtful=True)
        return _Speaker(name)

    def _nicknamed(self, nickname: str) -> _Speaker:
        owner = self._nicknames.get(nickname)
        return _Speaker(owner) if owner else _Speaker(doubtful=True, nickname=nickname)

    def _after_rank(self, words: list[str]) -> str | None:
        """In "OwnerSteve", only a colour parted the two."""
        word = words[-1]
        splits = ((word[:cut], word[cut:]) for cut in range(3, len(word) - 2))
        return next((name for rank, name in splits if name in self._players and rank.isalpha()), None)


def _words(head: str) -> list[str]:
    return re.findall(r"(?:(?<![\w.*])[.*])?\w+", re.sub(_TAG, " ", head))


def _identified(rows: pl.DataFrame) -> pl.DataFrame:
    """A name stands for the UUID that last came with it, since names change hands."""
    rows = rows.with_row_index("order").with_columns(pl.coalesce("name", "leaves"))
    rows = rows.with_columns(player=pl.col("name").str.to_lowercase())
    uuid = pl.col("uuid").forward_fill().backward_fill().over("player")
    time = pl.col("time").dt.total_seconds() if rows["time"].dtype == pl.Duration else pl.col("time")
    login = pl.format("{} {}", "name", time.cast(pl.String).str.replace(r"\.0+$", ""))
    rows = rows.with_columns(
        account=pl.coalesce(uuid, "name"),
        session=pl.when(pl.col("joins").is_not_null()).then(login).forward_fill().over("player"),
        addressed=pl.col("addressee").str.to_lowercase(),
    )
    seen = rows.select("order", addressed="player", receiver="account").drop_nulls()
    rows = rows.join_asof(seen, on="order", by="addressed", strategy="nearest", check_sortedness=False)
    return rows.with_columns(pl.coalesce("receiver", "addressee"))


def _group(pattern: str, group: int) -> pl.Expr:
    return pl.col("entry").str.extract(pattern, group)


FORMAT = LineFormat("Minecraft server log", _SIGN, _SIGN, _parse)
