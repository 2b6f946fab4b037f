"""Forgetting: one account on request, and old events as they expire."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from playtell.service import audit
from playtell.service.cases import DECIDED, UNDECIDED
from playtell.service.errors import Unavailable
from playtell.service.scoring import REFRESHING, RESCORING, want_refresh
from playtell.service.settings import DAY
from playtell.service.store import blobs, filing, schema
from playtell.service.store.database import MOST_PARAMETERS, Connection, Database, storable
from playtell.service.store.schema import accounts, cases, findings, holdings, names, receipts, segments
from playtell.service.traces import Traces
from playtell.service.webhooks import SENDING

RECEIPT_SECONDS = 2 * DAY
LARGEST_REWRITE = 256 << 20
"""An SQLite file up to this many bytes is rebuilt after an erasure, which takes about a second."""
_NAMES_OTHERS = "receiver"


def erase(db: Database, key_id: int, account: str) -> None:
    """Remove every trace of the account. If this fails part of the way, doing it again finishes the job."""
    with _nothing_in_flight(db):
        filing.file_everything(db)
        with db.read() as connection:
            account_id = connection.scalar(sa.select(accounts.c.id).where(accounts.c.account == storable(account)))
            past_names = connection.scalars(_names_of_its_own(account_id)).all()
        traces = Traces(account, tuple(past_names))
        _forget_as_receiver(db, traces)
        with db.write() as connection:
            connection.execute(accounts.delete().where(accounts.c.id == account_id))
            _drop_links(connection, traces)
            for column in (findings.c.suspects, cases.c.suspects, cases.c.evidence, schema.notes.c.text):
                _scrub(connection, column, traces)
            _scrub(connection, schema.deliveries.c.payload, traces)
            audit.record(connection, "erase", key_id, account_id=account_id)
            want_refresh(connection)
    if not _overwrite_free_space(db):
        raise Unavailable("The account is erased, but a long read keeps SQLite's log from being emptied: try again.")


def expire(db: Database, retain_days: float | None) -> None:
    """Drop old receipts and, with `retain_days`, all that is older. Decisions stay, without their evidence."""
    with db.write() as connection:
        connection.execute(receipts.delete().where(receipts.c.received < time.time() - RECEIPT_SECONDS))
    if retain_days is None:
        return
    cutoff = time.time() - retain_days * DAY
    with db.alone(filing.FILING):
        filing.file_everything(db)
    rounds = 0
    while _expire_some_segments(db, cutoff):
        rounds += 1
    with _nothing_in_flight(db), db.write() as connection:
        connection.execute(holdings.delete().where(holdings.c.kept == 0))
        _expire_records(connection, cutoff)
    if rounds:
        _overwrite_free_space(db)


def _names_of_its_own(account_id: int | None) -> sa.Select[Any]:
    """Without those that another account goes by now, or has as its ID: their mentions are that player's."""
    shared = (accounts.c.name == names.c.name) | (accounts.c.account == names.c.name)
    taken = sa.exists().where(shared, accounts.c.id != account_id)
    return sa.select(names.c.name).where(names.c.account_id == account_id, ~taken)


@contextmanager
def _nothing_in_flight(db: Database) -> Iterator[None]:
    """Wait for the work that holds events or messages outside the database, and hold off more."""
    with ExitStack() as stack:
        for task in (REFRESHING, SENDING, RESCORING, filing.FILING):
            stack.enter_context(db.alone(task))
        yield


def _forget_as_receiver(db: Database, traces: Traces) -> None:
    with db.read() as connection:
        headers = filing.headers(connection)
    addressed = [layout for layout, header in headers.items() if _NAMES_OTHERS in blobs.schema_of(header).names]
    last = 0
    while addressed:
        query = sa.select(segments).where(segments.c.layout_id.in_(addressed), segments.c.id > last)
        with db.read() as connection:
            page = connection.execute(query.order_by(segments.c.id).limit(MOST_PARAMETERS)).all()
        if not page:
            return
        last = page[-1].id
        rewritten = ((each.id, _without_receiver(each.data, headers[each.layout_id], traces)) for each in page)
        if changes := [{"number": number, "data": data} for number, data in rewritten if data]:
            with db.write() as connection:
                connection.execute(segments.update().where(segments.c.id == sa.bindparam("number")), changes)


def _without_receiver(data: bytes, header: bytes, traces: Traces) -> bytes | None:
    """The segment without the account as a receiver, or None if it never was one."""
    raw = blobs.unpack([data])
    if not any(word.encode() in raw for word in traces.words):
        return None
    rows = blobs.decode([data], header)
    receivers = rows[_NAMES_OTHERS].to_pylist()
    if traces.words.isdisjoint(receivers):
        return None
    # Built anew, because marking a value as null leaves its bytes in the buffer.
    cleaned = pa.array([None if each in traces.words else each for each in receivers], rows[_NAMES_OTHERS].type)
    return blobs.encode(rows.set_column(rows.schema.get_field_index(_NAMES_OTHERS), _NAMES_OTHERS, cleaned))


def _drop_links(connection: Connection, traces: Traces) -> None:
    linked = findings.c.question == "aliases", traces.may_be_in(findings.c.suspects)
    for finding in connection.execute(sa.select(findings).where(*linked)).all():
        left = [row for row in finding.suspects if row["other"] != traces.account]
        this = findings.c.account_id == finding.account_id, findings.c.question == "aliases"
        if left:
            worst = {name: left[0][name] for name in ("verdict", "score")}
            connection.execute(findings.update().where(*this).values(suspects=left, **worst))
        elif finding.suspects:
            connection.execute(findings.delete().where(*this))


def _scrub(connection: Connection, column: sa.Column[Any], traces: Traces) -> None:
    key = list(column.table.primary_key)
    for *identity, value in connection.execute(sa.select(*key, column).where(traces.may_be_in(column))).all():
        if (cleaned := traces.removed_from(value, column.name)) != value:
            this = (part == own for part, own in zip(key, identity, strict=True))
            connection.execute(column.table.update().where(*this).values({column: cleaned}))


def _overwrite_free_space(db: Database) -> bool:
    """SQLite zeroes what it deletes, but its log holds old pages, and a page may hold stale copies of moved rows."""
    if db.file is None:
        return True
    with db.between_writes() as connection:
        if db.file.stat().st_size <= LARGEST_REWRITE:
            connection.exec_driver_sql("VACUUM")
        is_blocked = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
    return not is_blocked


def _expire_some_segments(db: Database, cutoff: float) -> bool:
    old = sa.select(segments.c.id).where(segments.c.happened < cutoff).limit(MOST_PARAMETERS)
    gone = segments.delete().where(segments.c.id.in_(old)).returning(*segments.c["account_id", "table_name", "height"])
    shrink = holdings.update().where(schema.THE_HOLDING).values(kept=holdings.c.kept - sa.bindparam("lost"))
    with db.alone(filing.FILING), db.write() as connection:
        losses = [{"number": key, "of": table, "lost": height} for key, table, height in connection.execute(gone)]
        if losses:
            connection.execute(shrink, losses)
            want_refresh(connection)
    return bool(losses)


def _expire_records(connection: Connection, cutoff: float) -> None:
    def has_nothing(account_id: sa.Column[Any]) -> sa.ColumnElement[bool]:
        return ~sa.exists().where(holdings.c.account_id == account_id)

    stale = (cases.c.scored < cutoff) | has_nothing(cases.c.account_id)
    connection.execute(cases.delete().where(cases.c.state.in_(UNDECIDED), stale))
    settled = cases.c.state.in_(DECIDED), cases.c.decided < cutoff, sa.cast(cases.c.suspects, sa.Text) != "[]"
    connection.execute(cases.update().where(*settled).values(suspects=[], evidence=[]))
    for message in connection.execute(_old_messages(cutoff)).all():
        this = schema.deliveries.update().where(schema.deliveries.c.id == message.id)
        connection.execute(this.values(payload=message.payload | {"reasons": [], "sessions": []}))
    connection.execute(findings.delete().where((findings.c.scored < cutoff) | has_nothing(findings.c.account_id)))
    connection.execute(
        accounts.update().where(accounts.c.name.is_not(None), has_nothing(accounts.c.id)).values(name=None)
    )
    is_past = ~sa.exists().where(accounts.c.id == names.c.account_id, accounts.c.name == names.c.name)
    connection.execute(names.delete().where(is_past, (names.c.seen < cutoff) | has_nothing(names.c.account_id)))
    in_no_case = [~sa.exists().where(side == accounts.c.id) for side in (cases.c.account_id, cases.c.other_id)]
    connection.execute(accounts.delete().where(has_nothing(accounts.c.id), *in_no_case))


def _old_messages(cutoff: float) -> sa.Select[Any]:
    messages = schema.deliveries.c
    quoting = ~sa.cast(messages.payload, sa.Text).contains('"reasons":[]')
    return sa.select(messages.id, messages.payload).where(messages.state != "pending", messages.due < cutoff, quoting)
