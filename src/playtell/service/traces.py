"""An erased account's ID and names, as they turn up in what is stored about others.

A player may be called "typical" or "7", so playtell's own words are left alone: reasons and pictures keep what belongs
to players apart from them. Only what release 0.1.0 stored, and the summary's notes, are prose that has to be searched.
"""

import re
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from playtell.logs import TABLES, Table
from playtell.pictures import is_from_logs
from playtell.prose import Reason, sentence
from playtell.service.store import blobs
from playtell.service.store.compaction import ARRIVAL
from playtell.service.store.database import MOST_PARAMETERS, Connection, Database, storable, to_json
from playtell.service.store.schema import THE_COUNTER, accounts, counters, layouts, names, segments

ERASED = "[erased]"
_NOT_A_NAME = re.compile(r".{0,2}|\d{1,4}", re.DOTALL)
_SESSIONS = {"session", "sessions", "labels"}
_PICTURED_ACCOUNTS = ("accounts", "nodes", "leaves", "groups")
_PROSE = {"reasons", "notes", "title", "caption", "header", "axis"}
_QUOTATION = re.compile("“.*”", re.DOTALL)

_VOCABULARIES = ("action", "channel", "faction", "item", "kind", "lang", "map")
"""The game's own words. A player called "jump" must not take everybody's jumps along."""


@dataclass(frozen=True)
class Traces:
    account: str
    names: tuple[str, ...] = ()
    account_id: int | None = None
    others: frozenset[str] = frozenset()
    """Other players' IDs and names that look like one of these, as "Kim" and "kim-2" do like "kim". They stay."""
    common: frozenset[str] = frozenset()
    """Spellings of these that are ordinary words too. They stay in messages, except after an @."""

    @classmethod
    def of(cls, connection: Connection, account: str) -> "Traces":
        """Without the names that another account goes by now, or has as its ID: their mentions are that player's."""
        account_id = connection.scalar(sa.select(accounts.c.id).where(accounts.c.account == storable(account)))
        past_names = connection.scalars(sa.select(names.c.name).where(names.c.account_id == account_id)).all()
        alone = cls(account, tuple(past_names), account_id)
        alike = alone.may_be_in(accounts.c.account) | alone.may_be_in(accounts.c.name)
        found = connection.execute(sa.select(*accounts.c["account", "name"]).where(alike, accounts.c.id != account_id))
        others = {word for row in found for word in row if word and alone._is_part_of(word)}
        others -= {account} if account_id else set()
        return replace(alone, names=tuple(name for name in past_names if name not in others), others=frozenset(others))

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset([self.account, *self.names])

    @cached_property
    def number(self) -> float | None:
        """The ID, where a column of numbers could hold it."""
        return float(self.account) if re.fullmatch("[1-9][0-9]{4,}", self.account) else None

    @cached_property
    def _folded(self) -> frozenset[str]:
        return frozenset(word.casefold() for word in self.words)

    @cached_property
    def _id(self) -> re.Pattern[str]:
        return re.compile(rf"{self._whole([self.account])}|(?<=the account ){re.escape(self.account)}\Z")

    @cached_property
    def _any_word(self) -> re.Pattern[str]:
        return re.compile(self._whole(self.words), re.IGNORECASE)

    def may_be_in(self, column: sa.Column[Any]) -> sa.ColumnElement[bool]:
        spellings = {spelling for word in self.words for spelling in (storable(word), to_json(word)[1:-1])}
        patterns = ("".join(map(_like, spelling)) for spelling in spellings)
        return sa.or_(*(sa.cast(column, sa.Text).ilike(f"%{pattern}%", escape="/") for pattern in patterns))

    def may_be_among(self, raw: bytes) -> bool:
        """A quick look at the bytes of Arrow buffers."""
        if self.number and struct.pack("<d", self.number) in raw:
            return True
        is_ascii = all(word.isascii() for word in self.words)
        folded = raw.lower() if is_ascii else raw.decode(errors="ignore").casefold().encode()
        return any(word.encode() in folded for word in self._folded)

    def is_meant_by(self, reference: str) -> bool:
        return reference.casefold() in self._folded and reference not in self.others

    def spellings_in(self, text: str) -> set[str]:
        return {found[0] for found in self._any_word.finditer(text) if self.is_meant_by(found[0])}

    def disguised_in(self, value: str, column: str = "session") -> str:
        """Values that differed still do, even once other accounts are erased."""
        return self._replaced(self._any_word, value, self._disguise, column)

    @property
    def _disguise(self) -> str:
        return f"[erased {self.account_id or 0}]"

    def removed_from(self, value: Any, field: str) -> Any:
        """`value` is plain data, found under the key or column `field`."""
        match value:
            case {"type": _, "accounts": _}:
                return self._in_picture(value, value["type"], field)
            case {"grounds": list(grounds)}:
                rest = {name: item for name, item in value.items() if name not in ("grounds", "reasons")}
                grounds = [self._in_reason(said) for said in grounds]
                return (
                    value
                    | self.removed_from(rest, field)
                    | {"grounds": grounds, "reasons": list(map(sentence, grounds))}
                )
            case dict():
                return {name: self.removed_from(item, name) for name, item in value.items()}
            case list():
                return [self.removed_from(item, field) for item in value if not self._is_pictured_in(item)]
            case str() if field in _SESSIONS:
                return self.disguised_in(value)
            case str() if field in ("owner", "group"):
                return self._disguise if value == self.account else self.disguised_in(value)
            case str() if field in ("text", "note", "redacted", "rows", "reason"):
                return self._in_words(value)
            case str() if field in _PROSE:
                return self._replaced(self._id, _QUOTATION.sub(lambda said: self._in_words(said[0]), value))
        return ERASED if field in ("resembles", "evader") and value == self.account else value

    def _in_picture(self, value: Any, kind: str, field: str) -> Any:
        match value:
            case dict():
                return {name: self._in_picture(item, kind, name) for name, item in value.items()}
            case list():
                return [self._in_picture(item, kind, field) for item in value]
            case str() if is_from_logs(kind, field):
                return self.disguised_in(value) if field in _SESSIONS else self._in_words(value, "text")
        return value

    def _in_reason(self, said: Reason) -> Reason:
        named = [ERASED if account == self.account else account for account in said["accounts"]]
        return said | {"accounts": named, "quote": said["quote"] and self._in_words(said["quote"], "text")}

    def _in_words(self, text: str, column: str = "") -> str:
        return self._replaced(self._any_word, text, column=column)

    def _replaced(self, pattern: re.Pattern[str], text: str, by: str = ERASED, column: str = "") -> str:
        """`column` is that of the events which the text comes from, if any."""

        def replacement(found: re.Match[str]) -> str:
            word = found[0]
            is_common = column == "text" and word in self.common and not text.endswith("@", 0, found.start())
            is_ordinary = is_common or (column in _VOCABULARIES and word.isalpha())
            return word if found["kept"] or is_ordinary or not self.is_meant_by(word) else by

        return pattern.sub(replacement, text)

    def _whole(self, words: Iterable[str]) -> str:
        """A pattern of the words, and of the longer ones that hold them and must be passed over."""
        telling = [word for word in words if not _NOT_A_NAME.fullmatch(word)]
        choices = "|".join(map(re.escape, sorted({*telling, *self.others}, key=len, reverse=True))) or "(?!)"
        return rf"(?P<kept>\[erased(?: \d+)?\])|(?<![a-zA-Z0-9])(?:{choices})(?![a-zA-Z0-9])"

    def _is_part_of(self, word: str) -> bool:
        return word.casefold() in self._folded or self._any_word.search(word) is not None

    def _is_pictured_in(self, item: Any) -> bool:
        """A picture that shows the account holds its links or its habits, so it goes whole."""
        if not isinstance(item, dict) or "type" not in item:
            return False
        drawn = (each for field in _PICTURED_ACCOUNTS for each in item.get(field, ()))
        return item.get("other_name") == self.account or self.account in drawn


def _like(character: str) -> str:
    """A database folds only ASCII letters, so any other letter that has two cases must match anything."""
    if character in "%_/":
        return f"/{character}"
    return character if character.isascii() or character.lower() == character.upper() else "_"


def is_referred_to(db: Database, traces: Traces) -> bool:
    """Whether some event names the account in a column of accounts."""
    return next(_changes(db, traces, only_references=True), None) is not None


def scrub_events(db: Database, traces: Traces) -> None:
    for changes in _changes(db, traces, only_references=False):
        with db.write() as connection:
            rewritten = [{name: each[name] for name in ("segment", "data", "height")} for each in changes]
            connection.execute(segments.update().where(segments.c.id == sa.bindparam("segment")), rewritten)
            shrink = counters.update().where(THE_COUNTER).values(kept=counters.c.kept - sa.bindparam("lost"))
            if losses := [{name: each[name] for name in ("number", "of", "lost")} for each in changes if each["lost"]]:
                connection.execute(shrink, losses)
                emptied = [each["segment"] for each in changes if not each["height"]]
                connection.execute(segments.delete().where(segments.c.id.in_(emptied)))


def _changes(db: Database, traces: Traces, only_references: bool) -> Iterator[list[dict[str, Any]]]:
    """The new `data` and `height` of the segments that hold a trace, and the rows `lost`, a page at a time."""
    with db.read() as connection:
        known = connection.execute(sa.select(layouts)).all()
    searched = {}
    for layout in known:
        table = TABLES.get(layout.table_name) or Table(layout.table_name, {})
        names = _searched(table, blobs.schema_of(layout.header))
        if names := [name for name in names if name in table.references or not only_references]:
            searched[layout.id] = layout.header, table, names
    last = 0
    while searched:
        query = sa.select(segments).where(segments.c.layout_id.in_(searched), segments.c.id > last)
        with db.read() as connection:
            page = connection.execute(query.order_by(segments.c.id).limit(MOST_PARAMETERS)).all()
        if not page:
            return
        last = page[-1].id
        changes = [
            {"segment": each.id, "data": blobs.encode(rows) if rows.num_rows else b"", "height": rows.num_rows}
            | {"number": each.account_id, "of": each.table_name, "lost": each.height - rows.num_rows}
            for each in page
            if (rows := _scrubbed(each.data, *searched[each.layout_id], traces, only_references)) is not None
        ]
        if changes:
            yield changes


def _searched(table: Table, schema: pa.Schema) -> list[str]:
    """Text, but not what a player is called. Also a team's own columns, where an ID may be a number."""
    return [
        field.name
        for field in schema
        if field.name not in (*table.names, ARRIVAL)
        and not pa.types.is_boolean(field.type)
        and (table.columns.get(field.name, "text") == "text" or field.name in _VOCABULARIES)
    ]


def _scrubbed(
    data: bytes, header: bytes, table: Table, columns: list[str], traces: Traces, only_references: bool
) -> pa.Table | None:
    """The segment without the traces in these columns, or None if it has none.

    A row that cannot do without the account, such as a gift to it or a report by it, goes whole.
    """
    if not traces.may_be_among(blobs.unpack([data])):
        return None
    rows = before = blobs.decode([data], header)
    for name in columns:
        distinct = rows[name].drop_null().unique().to_pylist()
        new = {
            value: cleaned
            for value in distinct
            if (cleaned := _cleaned(value, name, name in table.references, traces)) is not value
        }
        if None in new.values() if only_references else new:
            # Built anew, because marking a value as null leaves its bytes in the buffer.
            column = pa.array([new.get(each, each) for each in rows[name].to_pylist()], rows[name].type)
            rows = rows.set_column(rows.schema.get_field_index(name), name, column)
            rows = rows.filter(column.is_valid()) if name in table.references and name in table.required else rows
    return None if rows is before else rows


def _cleaned(value: Any, column: str, is_reference: bool, traces: Traces) -> Any:
    if not isinstance(value, str):
        return None if traces.number is not None and value == traces.number else value
    if is_reference and traces.is_meant_by(value):
        return None
    cleaned = traces.disguised_in(value, column)
    return value if cleaned == value else cleaned
