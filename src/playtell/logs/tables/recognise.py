"""Which table a sheet is, by its name or by its columns."""

import re
from functools import lru_cache

import polars as pl

from playtell.errors import InputError
from playtell.logs.schema import LABELS, TABLES, Table, every_table
from playtell.logs.sheets import OWN_FINDINGS, File, NoTableError, Piece, Sheet
from playtell.logs.tables.names import GIVERS, REPORTERS, candidates, missing, plain, why_missing, words_in
from playtell.logs.values.identifiers import masked
from playtell.logs.values.scalars import VOCABULARIES, is_blank, meaning

_OTHER_NAMES = {
    "chat": "chats chatlog chatlogs",
    "pointer": "mouse",
    "keys": "keystrokes keyboard",
    "movement": "movements",
    "logins": "login logons signins connections",
    "trades": "transfers gifts",
}
_BAN_LIST = re.compile(r"(all |playtell )?(bans|banned|ban ?list|marks)( (players|accounts|users|bots|list|export))*")
"""The whole name must fit: not_banned and banned_words are no ban lists."""
_NAMELESS = re.compile(r"(part|data|chunk)?[\W_]*(\d.*|\*)", re.IGNORECASE)
_SHARED_WITH_OTHER_TABLES = {"account", "name", "location", "status", "created_at", "observed_at", "lang"}


def named_tables(piece: Piece) -> tuple[tuple[str, ...], bool]:
    """The tables that a file's name mentions, the last first, and whether the name says nothing else."""
    names = [piece.title, piece.file.stem]
    if piece.file.partitions or _NAMELESS.fullmatch(piece.file.stem):
        folders = reversed(re.split(r"[/\\]", piece.file.location)[:-1])
        names.append(next((folder for folder in folders if "=" not in folder), ""))
    for place, name in enumerate(names):
        words = words_in(name)
        bans = _BAN_LIST.fullmatch(words) is not None
        found = (LABELS.name,) if bans else _mentioned(words, tuple(every_table()))
        alone = bans or words.replace(" ", "_") in every_table()
        if found:
            # A workbook may also hold notes, and a folder other tables than the one that it is named for.
            return found, alone and place == (0 if piece.title else 1)
    return (), False


def is_named_for_labels(file: File) -> bool:
    words = words_in(file.stem)
    return words == LABELS.name or _BAN_LIST.fullmatch(words) is not None


@lru_cache
def _mentioned(words: str, tables: tuple[str, ...]) -> tuple[str, ...]:
    places = {
        table: max(f" {words} ".rfind(f" {words_in(each)} ") for each in (table, *_OTHER_NAMES.get(table, "").split()))
        for table in tables
    }
    return tuple(sorted((table for table in tables if places[table] >= 0), key=places.__getitem__, reverse=True))


def recognise(sheet: Sheet) -> Table | None:
    """The sheet's table, or None for accounts and numbers that are `features` if nothing else is meant."""
    tables, names = every_table(), {plain(column) for column in sheet.columns}
    if {"score", "verdict", "reasons"} <= names:
        raise NoTableError(OWN_FINDINGS)
    if sheet.table and not sheet.pieces[0].title:
        return tables[sheet.table]
    found = {name: candidates(sheet.columns, table, sheet.reading) for name, table in tables.items()}
    fitting = [name for name, table in tables.items() if not missing(found[name], table)]
    if sheet.table:
        return _asked_for(sheet, tables[sheet.table], found)
    of_events = [name for name in fitting if tables[name].events and _words_fit(sheet, name, found[name])]
    of_events = _without_strays(sheet, of_events, found)
    named, alone = named_tables(sheet.pieces[0])
    for name in named:
        # Chat in a file called messages_with_labels or chat_about_trades is still chat.
        yields = not tables[name].events or name == "logins" or (tables[name].links and len(named) > 1)
        if alone or (name in fitting and (not yields or name in of_events or not of_events)):
            return tables[name]
    if sheet.reading.table:
        return _asked_for(sheet, tables[sheet.reading.table], found)
    if of_events:
        return tables[_widest(sheet, {name: found[name] for name in of_events})]
    return _table_of_accounts(sheet, found, fitting, named)


def _without_strays(sheet: Sheet, fitting: list[str], found: dict[str, dict[str, list[str]]]) -> list[str]:
    """The tables of links require so little that most sheets fit one, so it takes a column that only they have."""
    fitting = [name for name in fitting if not TABLES[name].links or _is_telling(sheet, name, found)]
    if "reports" in fitting:
        return ["reports"]
    # Chat and input are often logged with the address that they came from.
    return [name for name in fitting if name != "logins" or len(fitting) == 1]


def _is_telling(sheet: Sheet, table: str, found: dict[str, dict[str, list[str]]]) -> bool:
    own = found[table]

    def is_among(column: str, names: str) -> bool:
        return any(plain(name) in names.split() for name in own.get(column, ()))

    if table == "reports":
        return is_among("reporter", REPORTERS) and "label" not in found[LABELS.name]
    if table == "trades":
        hits = "action" in found["actions"] and own.get("receiver") == found["actions"].get("target", [])
        return is_among("account", GIVERS) or (bool(own.keys() & {"amount", "item"}) and not hits)
    if table == "logins":
        used = {name for names in own.values() for name in names}
        of_accounts = "label" in found[LABELS.name] or "owner" in found["owners"] or _is_profiles(found)
        of_accounts |= "time" not in own and any(_holds_numbers(sheet, name) for name in set(sheet.columns) - used)
        identified = own.keys() & {"address", "payment", "email"} or (
            "device" in own and not is_among("device", "device")
        )
        return not of_accounts and (bool(identified) or _knows_events(sheet, table, own))
    return True


def _is_profiles(found: dict[str, dict[str, list[str]]]) -> bool:
    return len(found["profiles"].keys() - _SHARED_WITH_OTHER_TABLES) >= 2


def _asked_for(sheet: Sheet, table: Table, found: dict[str, dict[str, list[str]]]) -> Table:
    if absent := missing(found[table.name], table):
        raise NoTableError(why_missing(sheet.columns, table, absent[0]))
    return table


def _table_of_accounts(
    sheet: Sheet, found: dict[str, dict[str, list[str]]], fitting: list[str], named: tuple[str, ...]
) -> Table | None:
    if "profiles" in fitting and _is_profiles(found):
        return TABLES["profiles"]
    for name in fitting:
        if not every_table()[name].events and every_table()[name].required:
            return every_table()[name]
    of_events = found["chat"].keys() & {"time", "session", "match"}
    if LABELS.name in fitting and ("session" not in of_events or {"label", "question"} <= found[LABELS.name].keys()):
        used = {name for names in found[LABELS.name].values() for name in names}
        numeric = any(_holds_numbers(sheet, name) for name in sheet.columns if name not in used)
        if "label" in found[LABELS.name] and not numeric:
            return LABELS
        if numeric and not of_events:
            return None
        if used == set(sheet.columns) and not named:
            raise NoTableError("it only lists accounts: if they are banned, give it with --labels")
    events = [
        name for name, each in TABLES.items() if each.events and (not each.links or _is_telling(sheet, name, found))
    ]
    nearest = max([*named, *events], key=lambda name: (name in named, _closeness(every_table()[name], found[name])))
    table = every_table()[nearest]
    if nearest == "chat" and not named and "trades" in fitting:
        raise NoTableError(f"{why_missing(sheet.columns, table, 'text')}, or give --table trades if these are trades")
    if (absent := missing(found[nearest], table)) and (named or "session" not in of_events or "time" in of_events):
        raise NoTableError(why_missing(sheet.columns, table, absent[0]))
    raise NoTableError(f"its columns ({masked(', '.join(sheet.columns[:8]))}) are those of no table")


def _closeness(table: Table, found: dict[str, list[str]]) -> tuple[int, int]:
    return len(found.keys() - {"event"}), -len(missing(found, table))


def _holds_numbers(sheet: Sheet, name: str) -> bool:
    if sheet.schema[name] != pl.String:
        return sheet.schema[name].is_numeric()
    texts = sheet.sample.filter(~is_blank(pl.col(name)))[name]
    return bool(texts.str.contains(r"^\s*[+-]?[\d.,]+(e[+-]?\d+)?\s*$").sum() > len(texts) / 2)


def _words_fit(sheet: Sheet, table: str, found: dict[str, list[str]]) -> bool:
    """Many files have a time and an event. Only those whose events are down and up are keys."""
    return "event" not in TABLES[table].required or _knows_events(sheet, table, found)


def _knows_events(sheet: Sheet, table: str, found: dict[str, list[str]]) -> bool:
    if (table, "event") not in VOCABULARIES:
        return True
    events = found.get("event", [])
    return any(sheet.sample.select(meaning(pl.col(name), table, "event").count()).item() for name in events)


def _widest(sheet: Sheet, found: dict[str, dict[str, list[str]]]) -> str:
    """The table that explains every column that any other does."""
    explained = {
        table: {names[0] for ours, names in columns.items() if ours != "event" or _knows_events(sheet, table, columns)}
        for table, columns in found.items()
    }
    best = [table for table, names in explained.items() if not any(names < other for other in explained.values())]
    if len(best) > 1:
        raise InputError(
            f"{sheet.file.path} could be {' or '.join(best)}: put the table's name in the file's, "
            f"or say which, as in --table {best[0]}."
        )
    return best[0]
