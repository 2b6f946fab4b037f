"""Which table a sheet is, by its name or by its columns."""

import re
from pathlib import PurePath

import polars as pl

from playtell.errors import InputError
from playtell.logs.names import candidates, missing, plain, why_missing
from playtell.logs.schema import LABELS, TABLES, Table, every_table
from playtell.logs.sheets import NoTableError, Piece, Sheet
from playtell.logs.values import is_blank
from playtell.logs.words import VOCABULARIES, meaning

_OTHER_NAMES = {
    "chat": "chats chatlog chatlogs",
    "pointer": "mouse",
    "keys": "keystrokes keyboard",
    "movement": "movements",
    "labels": "label bans banned banlist marks",
    "profiles": "profile",
    "owners": "alts",
}
_NAMELESS = re.compile(r"(part|data|chunk)?[\W_]*(\d.*|\*)", re.IGNORECASE)
_SHARED_WITH_OTHER_TABLES = {"account", "name", "location", "status", "created_at", "observed_at", "lang"}


def named_tables(piece: Piece) -> tuple[tuple[str, ...], bool]:
    """The tables that a file's name mentions, the last first, and whether the name says nothing else."""
    names = [piece.title, piece.file.stem]
    if piece.file.partitions or _NAMELESS.fullmatch(piece.file.stem):
        folders = (folder.name for folder in PurePath(piece.file.location).parents if "=" not in folder.name)
        names.append(next(folders, ""))
    for place, name in enumerate(names):
        text = " ".join(_words(name))
        spellings = ((table, each) for table in every_table() for each in (table, *_OTHER_NAMES.get(table, "").split()))
        found = {
            table: at for table, each in spellings if (at := f" {text} ".rfind(f" {' '.join(_words(each))} ")) >= 0
        }
        if found:
            alone = len(text.split()) == len(_words(next(iter(found)))) and place < 2
            return tuple(sorted(found, key=found.__getitem__, reverse=True)), alone
    return (), False


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def recognise(sheet: Sheet) -> Table | None:
    """The sheet's table, or None for accounts and numbers that are `features` if nothing else is meant."""
    tables, names = every_table(), {plain(column) for column in sheet.columns}
    if {"score", "verdict", "reasons"} <= names:
        raise NoTableError("it holds playtell's own findings")
    if sheet.table:
        return tables[sheet.table]
    found = {name: candidates(sheet.columns, table, sheet.reading) for name, table in tables.items()}
    fitting = [name for name, table in tables.items() if not missing(found[name], table)]
    of_events = [name for name in fitting if tables[name].events and _words_fit(sheet, name, found[name])]
    named, alone = named_tables(sheet.pieces[0])
    for name in named:
        # Chat in a file called banned_players_messages is no ban list.
        if alone or (name in fitting and (tables[name].events or not of_events)):
            return tables[name]
    if sheet.reading.table:
        return tables[sheet.reading.table]
    if of_events:
        return tables[_widest(sheet, {name: found[name] for name in of_events})]
    return _table_of_accounts(sheet, found, fitting, named)


def _table_of_accounts(
    sheet: Sheet, found: dict[str, dict[str, list[str]]], fitting: list[str], named: tuple[str, ...]
) -> Table | None:
    if "profiles" in fitting and len(found["profiles"].keys() - _SHARED_WITH_OTHER_TABLES) >= 2:
        return TABLES["profiles"]
    for name in fitting:
        if not every_table()[name].events and every_table()[name].required:
            return every_table()[name]
    of_events = found["chat"].keys() & {"time", "session", "match"}
    if LABELS.name in fitting and "session" not in of_events:
        used = {name for names in found[LABELS.name].values() for name in names}
        numeric = any(_holds_numbers(sheet, name) for name in sheet.columns if name not in used)
        if "label" in found[LABELS.name] and not numeric:
            return LABELS
        if numeric and not of_events:
            return None
    events = [name for name, table in TABLES.items() if table.events]
    nearest = max([*named, *events], key=lambda name: (name in named, _closeness(every_table()[name], found[name])))
    table = every_table()[nearest]
    if (absent := missing(found[nearest], table)) and (named or "session" not in of_events or "time" in of_events):
        raise NoTableError(why_missing(sheet.columns, table, absent[0]))
    raise NoTableError(f"its columns ({', '.join(sheet.columns[:8])}) are those of no table")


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
