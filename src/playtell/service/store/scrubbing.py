"""Taking an erased account out of other accounts' stored events."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from playtell.logs import TABLES, Table
from playtell.service.store import blobs
from playtell.service.store.database import MOST_PARAMETERS, Database
from playtell.service.store.filing import ARRIVAL
from playtell.service.store.schema import layouts, segments
from playtell.service.traces import Traces

_VOCABULARIES = ("action", "channel", "faction", "lang", "map")
"""The game's own words. A player called "jump" must not take everybody's jumps along."""


def is_referred_to(db: Database, traces: Traces) -> bool:
    """Whether some event names the account in a column of accounts."""
    return next(_changes(db, traces, only_references=True), None) is not None


def scrub_events(db: Database, traces: Traces) -> None:
    for changes in _changes(db, traces, only_references=False):
        with db.write() as connection:
            connection.execute(segments.update().where(segments.c.id == sa.bindparam("number")), changes)


def _changes(db: Database, traces: Traces, only_references: bool) -> Iterator[list[dict[str, Any]]]:
    """The new `data` of the segments that hold a trace, a page at a time."""
    with db.read() as connection:
        known = connection.execute(sa.select(layouts)).all()
    searched = {}
    for layout in known:
        table = TABLES.get(layout.table_name) or Table(layout.table_name, {})
        names = _searched(table, blobs.schema_of(layout.header))
        if names := [name for name in names if name in table.references or not only_references]:
            searched[layout.id] = layout.header, {name: name in table.references for name in names}
    last = 0
    while searched:
        query = sa.select(segments).where(segments.c.layout_id.in_(searched), segments.c.id > last)
        with db.read() as connection:
            page = connection.execute(query.order_by(segments.c.id).limit(MOST_PARAMETERS)).all()
        if not page:
            return
        last = page[-1].id
        rewritten = (
            (each.id, _scrubbed(each.data, *searched[each.layout_id], traces, only_references)) for each in page
        )
        if changes := [{"number": number, "data": data} for number, data in rewritten if data]:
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
    data: bytes, header: bytes, columns: dict[str, bool], traces: Traces, only_references: bool
) -> bytes | None:
    """The segment without the traces in these columns, or None if it has none. True marks a column of accounts."""
    if not traces.may_be_among(blobs.unpack([data])):
        return None
    rows = before = blobs.decode([data], header)
    for name, is_reference in columns.items():
        distinct = rows[name].drop_null().unique().to_pylist()
        new = {
            value: cleaned
            for value in distinct
            if (cleaned := _cleaned(value, name, is_reference, traces)) is not value
        }
        if None in new.values() if only_references else new:
            # Built anew, because marking a value as null leaves its bytes in the buffer.
            column = pa.array([new.get(each, each) for each in rows[name].to_pylist()], rows[name].type)
            rows = rows.set_column(rows.schema.get_field_index(name), name, column)
    return None if rows is before else blobs.encode(rows)


def _cleaned(value: Any, column: str, is_reference: bool, traces: Traces) -> Any:
    if not isinstance(value, str):
        return None if traces.number is not None and value == traces.number else value
    if is_reference and traces.is_meant_by(value):
        return None
    cleaned = traces.disguised_in(value, plain_words=column not in _VOCABULARIES)
    return value if cleaned == value else cleaned
