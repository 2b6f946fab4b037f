"""Forgetting: one account on request, and old events as they expire."""

import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from playtell.questions import PAIR, QUESTIONS
from playtell.service import access, audit, keeping, watchlist, webhooks
from playtell.service.cases import DECIDED, UNDECIDED, is_about
from playtell.service.common_words import common_spellings
from playtell.service.errors import NotFound, Unavailable
from playtell.service.scoring import REFRESHING, RESCORING, drop_outdated, note_deletion, want_refresh
from playtell.service.settings import DAY, GAME
from playtell.service.store import compaction, marks, schema
from playtell.service.store.database import MOST_PARAMETERS, Connection, Database, recall, remember
from playtell.service.store.schema import accounts, cases, counters, findings, names, receipts, scores, segments
from playtell.service.traces import Traces, is_referred_to, scrub_events
from playtell.service.webhooks import REBUILD_OWED, SENDING

RECEIPT_SECONDS = 2 * DAY
LARGEST_REWRITE = 256 << 20
"""Each expiry rebuilds an SQLite file of up to this many bytes, in about a second. A larger one is rebuilt daily."""
_REBUILT = "rebuilt after expiry"
_ROWS_AT_ONCE = 200
_MAY_NAME_OTHERS = (
    findings.c.suspects,
    cases.c.suspects,
    cases.c.evidence,
    schema.notes.c.text,
    schema.watches.c.baseline,
    schema.deliveries.c.payload,
    schema.state.c.value,
    schema.models.c.about,
    schema.labels.c.said,
    schema.owners.c.owner,
)


def erase(db: Database, key_id: int, account: str) -> None:
    """Remove every trace of the account. If this fails part of the way, doing it again finishes the job."""
    with db.write() as connection:
        access.revoke_tokens(connection, account)
    with _nothing_in_flight(db):
        compaction.compact_all(db)
        with db.read() as connection:
            traces = Traces.of(connection, account)
            traces = replace(traces, common=common_spellings(connection, traces))
        is_known = traces.account_id is not None or is_referred_to(db, traces)
        if is_known:
            with db.write() as connection:
                note_deletion(connection)
            drop_outdated(db)
            marks.bar(db, account)
            scrub_events(db, traces)
            compaction.compact_all(db)  # With any batch whose token was checked just before it was revoked.
            with db.write() as connection:
                _erase_records(connection, traces)
                audit.record(connection, "erase", key_id, account_id=traces.account_id)
                want_refresh(connection)
                remember(connection, REBUILD_OWED, True)
    if not _rebuild_if_owed(db):
        raise Unavailable("The account is erased, but a long read keeps SQLite's log from being emptied: try again.")
    if not is_known:
        raise NotFound("This account has not been seen, or is already erased.")


def expire(db: Database, retain_days: float | None) -> None:
    """Drop old receipts and, with `retain_days`, all that is older. Decisions stay, without their evidence."""
    with db.write() as connection:
        connection.execute(receipts.delete().where(receipts.c.received < time.time() - RECEIPT_SECONDS))
        access.forget_revocations(connection)
    _rebuild_if_owed(db)
    if retain_days is None:
        return
    cutoff = time.time() - retain_days * DAY
    with db.alone(compaction.COMPACTION):
        compaction.compact_all(db)
    rounds = 0
    while _expire_some_segments(db, cutoff):
        rounds += 1
    with _nothing_in_flight(db), db.write() as connection:
        connection.execute(
            counters.delete().where(counters.c.kept == 0, sa.func.coalesce(counters.c.happened, 0) < cutoff)
        )
        _expire_records(connection, cutoff)
        marks.expire(connection, cutoff)
        # Noted beforehand, so that a disk too full for the copy does not hold up every later expiry.
        if is_due := recall(connection, _REBUILT, 0) <= time.time() - DAY:
            remember(connection, _REBUILT, time.time())
    if rounds or is_due:
        _overwrite_free_space(db, math.inf if is_due else LARGEST_REWRITE)


@contextmanager
def _nothing_in_flight(db: Database) -> Iterator[None]:
    """Wait for the work that holds events or messages outside the database, and hold off more."""
    with ExitStack() as stack:
        for task in (REFRESHING, *SENDING.values(), RESCORING, compaction.COMPACTION):
            stack.enter_context(db.alone(task))
        yield


def _erase_records(connection: Connection, traces: Traces) -> None:
    if traces.account_id:
        webhooks.detach_reversals(connection, sa.select(cases.c.id).where(is_about(traces.account_id)))
        connection.execute(accounts.delete().where(accounts.c.id == traces.account_id))
    _drop_links(connection, traces)
    for column in _MAY_NAME_OTHERS:
        _scrub(connection, column, traces)


def _drop_links(connection: Connection, traces: Traces) -> None:
    linked = (
        findings.c.question.in_([name for name, each in QUESTIONS.items() if each.subject == PAIR]),
        traces.may_be_in(findings.c.suspects),
    )
    for finding in connection.execute(sa.select(findings).where(*linked)).all():
        left = [row for row in finding.suspects if row["other"] != traces.account]
        this = findings.c.account_id == finding.account_id, findings.c.question == finding.question
        if left:
            worst = {name: left[0][name] for name in ("verdict", "score")}
            connection.execute(findings.update().where(*this).values(suspects=left, **worst))
        elif finding.suspects:
            connection.execute(findings.delete().where(*this))


def _scrub(connection: Connection, column: sa.Column[Any], traces: Traces) -> None:
    key = list(column.table.primary_key)
    candidates = sa.select(*key, column).where(traces.may_be_in(column)).execution_options(yield_per=_ROWS_AT_ONCE)
    changes = [
        (identity, cleaned)
        for *identity, value in connection.execute(candidates)
        if (cleaned := traces.removed_from(value, column.name)) != value
    ]
    for identity, cleaned in changes:
        this = (part == own for part, own in zip(key, identity, strict=True))
        connection.execute(column.table.update().where(*this).values({column: cleaned}))


def _rebuild_if_owed(db: Database) -> bool:
    """False if it is still owed."""
    with db.read() as connection:
        if not recall(connection, REBUILD_OWED):
            return True
    # Nothing is erased or delivered meanwhile, which would make it owed again.
    with db.alone(SENDING[GAME]):
        if is_done := _overwrite_free_space(db):
            with db.write() as connection:
                remember(connection, REBUILD_OWED, False)
    return is_done


def _overwrite_free_space(db: Database, largest_rebuilt: float = math.inf) -> bool:
    """SQLite zeroes what it deletes, but its log holds old pages, and a page may hold stale copies of moved rows."""
    if db.file is None:
        return True
    with db.between_writes() as connection:
        if db.file.stat().st_size <= largest_rebuilt:
            connection.exec_driver_sql("VACUUM")
        is_blocked = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
    return not is_blocked


def _expire_some_segments(db: Database, cutoff: float) -> bool:
    old = sa.select(segments.c.id).where(segments.c.happened < cutoff).limit(MOST_PARAMETERS)
    gone = segments.delete().where(segments.c.id.in_(old)).returning(*segments.c["account_id", "table_name", "height"])
    shrink = counters.update().where(schema.THE_COUNTER).values(kept=counters.c.kept - sa.bindparam("lost"))
    with db.alone(compaction.COMPACTION), db.write() as connection:
        losses = [{"number": key, "of": table, "lost": height} for key, table, height in connection.execute(gone)]
        if losses:
            connection.execute(shrink, losses)
            note_deletion(connection)
            want_refresh(connection)
    return bool(losses)


def _expire_records(connection: Connection, cutoff: float) -> None:
    def has_nothing(account_id: sa.Column[Any]) -> sa.ColumnElement[bool]:
        return ~sa.exists().where(counters.c.account_id == account_id)

    stale = (cases.c.scored < cutoff) | has_nothing(cases.c.account_id)
    connection.execute(cases.delete().where(cases.c.state.in_(UNDECIDED), stale))
    keeping.expire_carried(connection, cutoff)
    watchlist.expire(connection, cutoff)
    settled = cases.c.state.in_(DECIDED), cases.c.decided < cutoff, sa.cast(cases.c.suspects, sa.Text) != "[]"
    connection.execute(cases.update().where(*settled).values(suspects=[], evidence=[]))
    for message in connection.execute(_old_messages(cutoff)).all():
        this = schema.deliveries.update().where(schema.deliveries.c.id == message.id)
        connection.execute(this.values(payload=message.payload | webhooks.NO_REASONS | {"sessions": []}))
    connection.execute(findings.delete().where((findings.c.scored < cutoff) | has_nothing(findings.c.account_id)))
    connection.execute(scores.delete().where((scores.c.at < cutoff) | has_nothing(scores.c.account_id)))
    connection.execute(
        accounts.update().where(accounts.c.name.is_not(None), has_nothing(accounts.c.id)).values(name=None)
    )
    is_past = ~sa.exists().where(accounts.c.id == names.c.account_id, accounts.c.name == names.c.name)
    connection.execute(names.delete().where(is_past, (names.c.seen < cutoff) | has_nothing(names.c.account_id)))
    sides = *cases.c["account_id", "other_id"], *schema.labels.c["account_id", "other_id"], schema.owners.c.account_id
    unlisted = [~sa.exists().where(side == accounts.c.id) for side in sides]
    connection.execute(accounts.delete().where(has_nothing(accounts.c.id), *unlisted))


def _old_messages(cutoff: float) -> sa.Select[Any]:
    messages = schema.deliveries.c
    quoting = ~sa.cast(messages.payload, sa.Text).contains('"reasons":[]')
    return sa.select(messages.id, messages.payload).where(messages.state != "pending", messages.due < cutoff, quoting)
