"""Ban waves: confirmations that are held back, and leave together."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from playtell.errors import InputError
from playtell.service import audit, review, webhooks
from playtell.service.access import Actor
from playtell.service.cases import CASES, Case, iso, listed, outgoing
from playtell.service.errors import Conflict, NotFound
from playtell.service.settings import GAME
from playtell.service.store.database import Connection, Database, insert_one
from playtell.service.store.schema import cases, deliveries, waves

LAST_YEAR = 2999

Wave = dict[str, Any]

_COMING = sa.select(waves).filter_by(departed=None).order_by(waves.c.due)


def schedule(connection: Connection, actor: Actor, due: datetime) -> int:
    wave_id = insert_one(connection, waves, due=_seconds(due))
    audit.record(connection, "schedule wave", actor.id, detail=f"{wave_id} at {iso(due.timestamp())}")
    return wave_id


def move(connection: Connection, actor: Actor, wave_id: int, due: datetime, seen: float | None) -> None:
    """With `seen`, the time at which it was due, this is refused if it has been moved since."""
    _check_is_coming(connection, wave_id, seen)
    connection.execute(waves.update().filter_by(id=wave_id).values(due=_seconds(due)))
    audit.record(connection, "move wave", actor.id, detail=f"{wave_id} to {iso(due.timestamp())}")


def cancel(connection: Connection, actor: Actor, wave_id: int, seen: float | None, case_ids: list[int] | None) -> None:
    """Its cases go back to the queue. With `case_ids`, this is refused unless it holds just those."""
    _check_is_coming(connection, wave_id, seen)
    held = [case["id"] for case in _cases_in(connection, wave_id)]
    if case_ids is not None and set(case_ids) != set(held):
        raise Conflict(f"The cases in wave {wave_id} have changed since you saw it: look again.")
    for case_id in held:
        review.act(connection, actor, case_id, "withdraw", review.Remarks())
    connection.execute(cases.update().filter_by(wave_id=wave_id).values(wave_id=None))
    connection.execute(waves.delete().filter_by(id=wave_id))
    audit.record(connection, "cancel wave", actor.id, detail=str(wave_id))


def depart_due(db: Database, channels: Sequence[str]) -> None:
    """Let the waves that are due leave. Their cases are queued for each of the `channels`."""
    due = _COMING.where(waves.c.due <= time.time())
    with db.read() as connection:
        if connection.execute(due).first() is None:
            return
    with db.write() as connection:
        for wave in connection.execute(due).all():
            review.set_aside_exempt(connection, None, cases.c.wave_id == wave.id)
            for case in (leaving := _cases_in(connection, wave.id)):
                about = {"account_id": case["account_id"], "case_id": case["id"], "detail": f"wave {wave.id}"}
                audit.record(connection, "leave", None, **about)
                webhooks.announce(connection, channels, case["id"], outgoing(case))
            connection.execute(waves.update().filter_by(id=wave.id).values(departed=time.time()))
            audit.record(connection, "release wave", None, detail=f"{wave.id}, cases: {len(leaving)}")


def coming(connection: Connection) -> list[Wave]:
    return [wave._asdict() for wave in connection.execute(_COMING)]


def unfinished(connection: Connection) -> list[Wave]:
    """The waves that have yet to leave, with their cases, and those that have left, with their undelivered cases."""
    pending = sa.select(deliveries.c.case_id).filter_by(state="pending", channel=GAME)
    outstanding = cases.c.state == "confirmed", cases.c.id.in_(pending)
    is_stuck = waves.c.id.in_(sa.select(cases.c.wave_id).where(*outstanding))
    found = connection.execute(sa.select(waves).where(waves.c.departed.is_(None) | is_stuck).order_by(waves.c.due))
    return [
        wave._asdict() | {"cases": _cases_in(connection, wave.id, *(outstanding if wave.departed else ()))}
        for wave in found.all()
    ]


def _cases_in(connection: Connection, wave_id: int, *only: sa.ColumnElement[bool]) -> list[Case]:
    held = CASES.where(cases.c.wave_id == wave_id, cases.c.state == "confirmed", *only)
    return listed(connection, held.order_by(cases.c.decided))


def _check_is_coming(connection: Connection, wave_id: int, seen: float | None) -> None:
    wave = connection.execute(sa.select(waves).filter_by(id=wave_id)).first()
    if wave is None:
        raise NotFound(f"Wave {wave_id} was cancelled, or never scheduled.")
    if wave.departed:
        raise Conflict(f"Wave {wave_id} has already left.")
    if seen not in (None, wave.due):
        raise Conflict(f"Wave {wave_id} has been moved since you saw it: look again.")


def _seconds(due: datetime) -> float:
    if not time.time() < due.timestamp() < datetime(LAST_YEAR + 1, 1, 1, tzinfo=UTC).timestamp():
        raise InputError(f"A wave must be due in the future, and by the year {LAST_YEAR}.")
    return due.timestamp()
