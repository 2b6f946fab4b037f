"""What a reviewer does to a case. Each step, its audit row and its webhook share one transaction."""

import time
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from playtell.errors import InputError
from playtell.service import audit, webhooks
from playtell.service.access import Actor
from playtell.service.cases import CASES, DECIDED, UNDECIDED, Case, iso, listed, one
from playtell.service.errors import Conflict, NotFound
from playtell.service.scoring import want_refresh
from playtell.service.store.database import Connection, insert_one, storable
from playtell.service.store.schema import accounts, cases, notes, waves


@dataclass(frozen=True)
class Step:
    starts: tuple[str, ...]
    ends: str


STEPS = {
    "claim": Step(UNDECIDED, "open"),
    "release": Step(("open",), "open"),
    "confirm": Step(("open",), "confirmed"),
    "clear": Step(UNDECIDED, "cleared"),
    "exempt": Step(UNDECIDED, "exempt"),
    "undo": Step(DECIDED, "open"),
    "withdraw": Step(("confirmed",), "open"),
    "overturn": Step(("confirmed",), "overturned"),
}
"""For a pair of accounts, confirming means the same person and clearing means different people."""


@dataclass(frozen=True)
class Remarks:
    """`wave` holds a confirmation back until that wave is due. With `seen`, the case's `scored` time, the step is
    refused if the evidence has changed since."""

    note: str = ""
    wave: int | None = None
    seen: float | None = None


def act(connection: Connection, actor: Actor, case_id: int, action: str, remarks: Remarks, announce: bool) -> Case:
    """With `announce`, a confirmation is queued as a webhook."""
    case, step, now = one(connection, case_id), STEPS[action], time.time()
    _check(case, actor, action)
    if action == "confirm" and remarks.seen not in (None, case["scored"]):
        raise Conflict("The evidence has changed since you opened the case. Claim it to hold it still, and look again.")
    note, wave_id = remarks.note, remarks.wave
    wave_due = _wave_due(connection, wave_id) if action == "confirm" and wave_id is not None else None
    changes = {
        "state": step.ends,
        "reviewer_id": None if action == "release" else actor.id,
        "claimed": now if step.ends == "open" and action != "release" else None,
        "decided": now if step.ends in DECIDED else None,
        "wave_id": wave_id if wave_due else None,
    }
    connection.execute(cases.update().where(cases.c.id == case_id).values(changes))
    note_id = insert_one(connection, notes, case_id=case_id, text=storable(note)) if note.strip() else None
    about = {"account_id": case["account_id"], "case_id": case_id, "note_id": note_id, "detail": case["model"]}
    audit.record(connection, action, actor.id, **about)
    changed = one(connection, case_id)
    if "exempt" in (action, case["state"]):
        want_refresh(connection)  # It closes or opens the account's other cases.
    if case["state"] == "confirmed":
        webhooks.retract(connection, case_id, action)
    elif action == "confirm" and announce:
        webhooks.announce(connection, case_id, outgoing(changed), wave_due or now)
    return changed


def open_by_hand(connection: Connection, actor: Actor, account: str) -> Case:
    """Open and claim a `bots` case on an account that was not suspected, say after a player's report."""
    account_id = connection.scalar(sa.select(accounts.c.id).where(accounts.c.account == storable(account)))
    if account_id is None:
        raise NotFound("This account has not been seen.")
    own = cases.c.account_id == account_id, cases.c.question == "bots", cases.c.state.in_(UNDECIDED)
    now = time.time()
    blank = {"verdict": "unknown", "provisional": False, "scored": now, "suspects": [], "evidence": []}
    case_id = connection.scalar(sa.select(cases.c.id).where(*own)) or insert_one(
        connection, cases, account_id=account_id, question="bots", state="open", opened=now, **blank
    )
    return act(connection, actor, case_id, "claim", Remarks(), announce=False)


def outgoing(case: Case) -> dict[str, Any]:
    """A confirmed case as the studio's own systems receive it."""
    return {
        "case": case["id"],
        **{name: case[name] for name in ("question", "account", "other", "verdict", "score", "reasons", "model")},
        "sessions": [row["session"] for row in case["suspects"] if "session" in row],
        "reviewer": case["reviewer"],
        "decided": iso(case["decided"]),
        "wave": case["wave_id"],
    }


def released(connection: Connection) -> list[Case]:
    """The confirmed cases that are not being held for a wave."""
    due = waves.c.due.is_(None) | (waves.c.due <= time.time())
    return listed(connection, CASES.where(cases.c.state == "confirmed", due).order_by(cases.c.decided))


def schedule_wave(connection: Connection, actor: Actor, due: float) -> int:
    if due <= time.time():
        raise InputError("A wave must be due in the future.")
    wave_id = insert_one(connection, waves, due=due)
    audit.record(connection, "schedule wave", actor.id, detail=f"{wave_id} at {iso(due)}")
    return wave_id


def coming_waves(connection: Connection) -> list[dict[str, Any]]:
    coming = connection.execute(sa.select(waves).where(waves.c.due > time.time()).order_by(waves.c.due)).all()
    return [wave._asdict() | {"cases": listed(connection, CASES.where(cases.c.wave_id == wave.id))} for wave in coming]


def _check(case: Case, actor: Actor, action: str) -> None:
    if case["state"] not in STEPS[action].starts:
        raise Conflict(f"Case {case['id']} is {case['state']}, so there is nothing to {action}.")
    if case["claimed"] and case["reviewer_id"] != actor.id and not (action == "release" and actor.may()):
        raise Conflict(f"Case {case['id']} is claimed by {case['reviewer']}.")
    if action == "withdraw" and (case["wave_due"] or 0) <= time.time():
        raise Conflict(f"Case {case['id']} is not waiting in a wave: overturn it instead.")
    if action == "exempt" and case["other_id"]:
        raise InputError("A pair cannot be exempt: confirm it as one person, or clear it as two.")


def _wave_due(connection: Connection, wave_id: int) -> float:
    due = connection.scalar(sa.select(waves.c.due).where(waves.c.id == wave_id, waves.c.due > time.time()))
    if due is None:
        raise Conflict(f"Wave {wave_id} has already left, or was never scheduled.")
    return due
