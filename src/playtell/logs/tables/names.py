"""Which row of a file names its columns, and which of them is which of a table's."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from playtell.errors import InputError
from playtell.logs.schema import Table, every_table
from playtell.logs.settings import Reading
from playtell.logs.sheets import OURS
from playtell.logs.values.identifiers import masked
from playtell.prose import listed

_ROLES = "user player sender author from speaker character actor subject participant member"
_IDS = " ".join(f"{role}id" for role in _ROLES.split()) + (
    " accountid charid steamid steamid64 steam64 uid uuid playeruuid guid playerguid xuid puuid discordid toonhandle"
)
_HANDLES = (
    "username playername accountname charactername sendername authorname authorusername userusername"
    " nick nickname login handle gamertag screenname"
)
_STAMPS = " ".join(
    stem + unit
    for stem in ("time", "timestamp", "ts", "t", "epoch", "unixtime", "elapsed")
    for unit in ("", "utc", "s", "sec", "seconds", "ms", "millis", "us", "ns")
)
_TIMES = (
    f"{_STAMPS} datetime createdat sentat loggedat eventtime chattime gametime clienttime clienttimestamp"
    " servertime servertimestamp"
)
_WRITERS = "from fromid sender senderid author authorid"


def _parties(sides: str) -> str:
    """Two ranks of names for one side of a deal, as in `from_player_id` and then `from_player`."""
    stems = [side + who for side in sides.split() for who in ("", "user", "player", "account", "character", "char")]
    ids = " ".join(stem + kind for stem in stems for kind in ("id", "uuid", "guid", "steamid"))
    return f"{ids} | {' '.join(stem + kind for stem in stems for kind in ('', 'name'))}"


GIVERS = _parties("giver payer donor")
REPORTERS = _parties("reporter reportedby reporting accuser complainant")

# Ranks are parted by bars, and a column's own name outranks them all. Two names of one rank are ambiguous.
_USUAL = {
    "account": f"{_IDS} {_ROLES} | {_HANDLES}",
    "name": f"displayname {_HANDLES} {_ROLES}",
    "time": f"{_TIMES} | seconds | date | tick frame",
    "session": "sessionid | visitid loginid",
    "match": "matchid gameid",
    "event_id": "messageid msgid",
    "text": "message msg content body utterance messagetext chattext chatmessage comment | chat",
    "receiver": "receiverid recipientid toid targetid | recipient to target",
    "channel": "chattype channeltype",
    "chat.location": "room roomid | channelid | channelname | zone | map",
    "x": "posx positionx xpos locationx mousex cursorx pointerx | clientx | screenx | pagex",
    "y": "posy positiony ypos locationy mousey cursory pointery | clienty | screeny | pagey",
    "z": "posz positionz zpos locationz",
    "yaw": "viewx heading",
    "pitch": "viewy",
    "map": "mapname mapid | world | zone",
    "team": "side | teamid teamnum | teamname",
    "event": "eventtype | state | type",
    "keys.event": "eventtype | state | type | action | direction",
    "button": "mousebutton",
    "device": "pointertype",
    "key": "code | keyname | keycode",
    "action": "actionname | actiontype | command",
    "faction": "race",
    "outcome": "result",
    "target": "targetid victimid | victim targetname",
    "logins.time": f"{_TIMES} logintime loginat logindate loggedinat connectedat connecttime joinedat jointime"
    " | starttime startedat | lastlogin lastloginat lastseen seenat | date",
    "logins.event": "eventtype | action | state | type | status",
    "address": "ip ipaddress ipaddr clientip remoteip remoteaddr remoteaddress sourceip srcip loginip userip playerip"
    " iphash hashedip | lastip lastloginip | ipv4 | ipv6 | addr",
    "logins.device": "hwid hardwareid deviceid machineid devicefingerprint devicehash deviceuuid | fingerprint"
    " | installid installationid | macaddress mac",
    "payment": "paymentfingerprint cardfingerprint cardhash paymenthash | paymentmethodid cardid | card",
    "email": "emailaddress emailhash mail",
    "trades.account": f"{GIVERS} | {_parties('from sender source src')} | {_IDS} {_ROLES} | {_HANDLES}",
    "trades.receiver": f"{_parties('receiver recipient to payee taker destination dest dst')} | {_parties('target')}",
    "amount": "value gold money coins currencyamount goldamount totalvalue | price | quantity qty | count",
    "item": "itemname | itemid | itemtype | currency",
    "kind": "tradetype transactiontype transfertype | type | method | channel",
    # Beside a target, the user is the one who reports.
    "reports.account": f"{_parties('reported accused suspect offender')} | {_parties('target against to')} | "
    + " ".join(name for name in f"{_IDS} {_ROLES} | {_HANDLES}".split() if name not in _WRITERS.split()),
    "reporter": f"{REPORTERS} | {_parties('from sender author submitter submittedby source')} | by"
    f" | {_IDS} {_ROLES} | {_HANDLES}",
    "reports.time": f"{_TIMES} reportedat reporttime submittedat | date",
    "reports.reason": "reportreason | category reporttype | type | comment description message text",
    "reports.name": "reportedname accusedname suspectname targetname",
    "profiles.account": f"idstr | {_IDS} {_ROLES} | id | {_HANDLES}",
    "profiles.name": "displayname fullname",
    "screen_name": "username login handle",
    "description": "bio about",
    "lang": "language",
    "url": "website",
    "followers_count": "followers followercount",
    "friends_count": "followingcount | friends",
    "favourites_count": "favoritescount likecount likescount",
    "statuses_count": "tweetcount postcount postscount",
    "created_at": "created joinedat registeredat",
    "observed_at": "crawledat collectedat",
    # Beside a target, the user may be the moderator.
    "labels.account": f"bannedid banneduser bannedplayer | {_IDS} {_ROLES} target targetid | id {_HANDLES}",
    "label": "isbot bot | class | banned isbanned",
    "reason": "banreason | why cause offence offense violation",
    "group": "groupid",
    "owner": "ownerid person personid mainaccount",
} | {f"{table}.account": f"{_IDS} {_ROLES} | id {_HANDLES}" for table in ("features", "owners")}

ROWS_SEARCHED = 30
_NUMBER = re.compile(r"[+-]?\d[\d.,:T/ -]*")
CONVINCING = 2
"""Familiar names that make a row a header."""


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A column's name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def words_in(name: str) -> str:
    """`bannedPlayers_2024` has the words `banned players`."""
    return " ".join(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def known_names(reading: Reading) -> frozenset[str]:
    return _known_names(tuple(every_table()), reading)


@lru_cache
def _known_names(tables: tuple[str, ...], reading: Reading) -> frozenset[str]:
    own = [column for table in tables for column in every_table()[table].columns]
    chosen = [theirs for _, theirs in reading.chosen_columns]
    return frozenset(map(plain, [*own, *chosen, *" ".join(_USUAL.values()).split()])) - {""}


def candidates(columns: Sequence[str], table: Table, reading: Reading) -> dict[str, list[str]]:
    """For each of the table's columns that the file has, the file's columns that it could be."""
    found: dict[str, list[str]] = {}
    for ours, theirs in reading.chosen_columns:
        matching = [theirs] if theirs in columns else _among(columns, [plain(theirs)])
        if ours in table.columns and (matching or not theirs):
            found.setdefault(ours, matching if theirs else [])

    def free() -> list[str]:
        return [column for column in columns if [column] not in found.values()]

    for ours in table.columns:
        # Beside `receiver_id`, `receiver` is a display name, and so is `device` beside `device_id`.
        by_id = ours in (*table.references, *table.personal) and ours != "payment" and _among(free(), [f"{ours}id"])
        if ours not in found and (matching := by_id or _among(free(), [plain(ours)])):
            found[ours] = matching
    for ours in table.columns:
        ranks = _USUAL.get(f"{table.name}.{ours}", _USUAL.get(ours, "")).split("|")
        for rank in ranks if ours not in found else ():
            if matching := _without_names(_among(free(), rank.split())):
                found[ours] = matching[:1] if ours == "name" else matching
                break
    return {ours: found[ours] for ours in table.columns if found.get(ours)}


def missing(found: Iterable[str], table: Table) -> list[str]:
    return [column for column in ("account", *table.required) if column not in found]


def why_missing(columns: Sequence[str], table: Table, column: str) -> str:
    if table.personal and (_is_data(columns) or not candidates(columns, table, Reading())):
        return f"its first row names no columns of {table.name}: add a header, or name them with --column {column}=NAME"
    article = "an" if column[0] in "aeiou" else "a"
    return (
        f"{article} {column} column, which {table.name} needs, is not among its columns ({masked(listed(columns))}): "
        f"name it with --column {column}=NAME"
    )


def match_columns(path: str, columns: Sequence[str], table: Table, reading: Reading) -> dict[str, str]:
    """The file's name for each of the table's columns."""
    found = candidates(columns, table, reading)
    if absent := missing(found, table) or (["account"] if table.personal and _is_data(columns) else []):
        raise InputError(f"Cannot read {path}: {why_missing(columns, table, absent[0])}.")
    for ours, theirs in found.items():
        if len(theirs) > 1:
            raise InputError(
                f"In {path}, {ours} could be the column {' or '.join(map(repr, theirs))}: "
                f"say which, as in --column {ours}={theirs[0]}."
            )
    return {ours: theirs for ours, (theirs,) in found.items()}


def _is_data(columns: Sequence[str]) -> bool:
    """A first row with a time or an address in it is a login, even if its event is "login". No message quotes it."""
    return any(_NUMBER.fullmatch(column) or masked(column) != column for column in columns)


def _among(columns: Sequence[str], names: Sequence[str]) -> list[str]:
    return [column for column in columns if plain(column) in names]


def _without_names(columns: list[str]) -> list[str]:
    """Beside `author_id`, `author` is a display name."""
    names = {plain(column) for column in columns}
    return [column for column in columns if plain(column) + "id" not in names]


def familiar(cells: Iterable[str], known: frozenset[str]) -> int:
    return len(known.intersection(map(plain, cells)))


def header_row(rows: Iterable[Sequence[str]], known: frozenset[str]) -> int | None:
    """The first row that reads as column names, or None if none has a name that playtell knows."""
    best, widest = None, 0
    for place, row in enumerate(rows):
        cells = [cell.strip() for cell in row if cell.strip()]
        if not cells and best is None and widest == 1:
            widest = 0
        if not cells or cells[0].startswith(("# ", "sep=")):
            continue
        count = familiar(cells, known)
        # A row of data may hold a word such as "user", but it is no wider than the rows above it.
        if count and (not widest or not any(map(_NUMBER.fullmatch, cells))):
            if count >= CONVINCING and (best is None or len(cells) > widest):
                return place
            if len(cells) > widest:
                best = place
        widest = max(widest, len(cells))
    return best


def column_names(cells: Sequence[str]) -> tuple[str, ...]:
    """Columns without a name are set aside. A repeated name gains a space, and so stays ambiguous."""
    names: dict[str, None] = {}
    for place, cell in enumerate(cells):
        name = cell.strip() or f"{OURS}unnamed_{place}"
        while name in names:
            name += " "
        names[name] = None
    return tuple(names)
