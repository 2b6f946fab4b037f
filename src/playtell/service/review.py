"""What a reviewer does to a case. Each step, its audit row and its webhook share one transaction."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from playtell.errors import InputError
from playtell.questions import taught
from playtell.service import audit, sanctions, trends, watchlist, webhooks
from playtell.service.access import Actor
from playtell.service.cases import (
    CASES,
    DECIDED,
    PENDING,
    UNDECIDED,
    Case,
    is_about,
    is_about_sessions,
    listed,
    one,
    outgoing,
)
from playtell.service.errors import Conflict
from playtell.service.scoring import want_refresh
from playtell.service.store import schema
from playtell.service.store.compaction import count_towards_refresh
from playtell.service.store.database import Connection, insert_one, storable
from playtell.service.store.schema import cases, notes, waves

STEPS = {
    "claim": dict.fromkeys(UNDECIDED, "open"),
    "release": {"open": "open"},
    "confirm": dict.fromkeys(PENDING, "confirmed"),
    "clear": dict.fromkeys(UNDECIDED, "cleared"),
    "exempt": dict.fromkeys(UNDECIDED, "exempt"),
    "undo": dict.fromkeys([*DECIDED, "watched"], "open") | {"overturned": "confirmed"},
    "withdraw": {"confirmed": "open"},
    "overturn": {"confirmed": "overturned"},
    "note": {state: state for state in (*UNDECIDED, *DECIDED)},
}
"""For each action, the state that it leads to from each that allows it."""
SET_ASIDE = "set aside"
"""What the audit log calls it when an exemption takes another case out of the queue or its wave."""

_UNHELD = {"reviewer_id": None, "claimed": None, "decided": None, "wave_id": None}
_UNDECIDED = _UNHELD | sanctions.NONE | {"note_id": None}
_IS_WAITING = (cases.c.state == "confirmed") & cases.c.wave_id.in_(sa.select(waves.c.id).filter_by(departed=None))
_EXEMPT = sa.select(cases.c.account_id).filter_by(state="exempt").correlate(None)
_IS_ON_EXEMPT = cases.c.account_id.in_(_EXEMPT) | cases.c.other_id.in_(_EXEMPT)


@dataclass(frozen=True)
class Remarks:
    """`wave` holds a confirmation back until that wave is due. `seen` and `decided` are the case's `scored` and
    `decided` times as the reviewer saw them: the step is refused if either has changed."""

    note: str = ""
    wave: int | None = None
    seen: float | None = None
    decided: float | None = None
    sanction: str | None = None
    duration: int | None = None
    sanctioned: str | None = None


def act(
    connection: Connection, actor: Actor, case_id: int, action: str, remarks: Remarks, channels: Sequence[str] = ()
) -> Case:
    """A confirmation that waits for no wave is queued for each of the `channels`."""
    case = one(connection, case_id)
    _check_is_as_seen(case, action, remarks)
    if action != "confirm" and (remarks.sanction or remarks.duration or remarks.sanctioned):
        raise InputError("Only a confirmation takes a sanction.")
    note = storable(remarks.note) if remarks.note.strip() else None
    if action == "note" and note is None:
        raise InputError("The note is empty.")
    note_id = insert_one(connection, notes, case_id=case_id, text=note) if note else None
    _record(connection, action, actor.id, case, note_id)
    if action == "note":
        return case
    _check_is_allowed(connection, actor, case, action)
    changes = _changes(connection, actor, case, action, remarks.wave)
    if action == "confirm":
        changes |= sanctions.chosen(case, remarks.sanction, remarks.duration, remarks.sanctioned) | {"note_id": note_id}
    _update(connection, case, changes)
    if action == "exempt" or (action, case["state"]) == ("undo", "watched"):
        for account_id in filter(None, (case["account_id"], case["other_id"])):
            watchlist.unwatch(connection, actor.id, account_id)
    if case["state"] == "exempt":
        _restore_set_aside(connection, case)
        want_refresh(connection)
    set_aside_exempt(connection, actor.id, is_about(case["account_id"]))
    changed = one(connection, case_id)
    if "confirmed" in (case["state"], changed["state"]):
        count_towards_refresh(connection, {"labels": 1})
    if case["state"] == "confirmed":
        webhooks.retract(connection, case_id, action)
    elif changed["state"] == "confirmed" and not changed["waiting"]:
        webhooks.announce(connection, channels, case_id, outgoing(changed))
    return changed


def open_by_hand(connection: Connection, actor: Actor, account_id: int, note: str = "") -> Case:
    """Claim the account's open `bots` case, or a new one with no evidence: say, after a player's report."""
    subject = {"account_id": account_id, "question": taught().name}
    now = time.time()
    blank = {"verdict": "unknown", "provisional": False, "scored": now, "suspects": [], "evidence": []}
    pending = sa.select(cases.c.id).filter_by(**subject).where(cases.c.state.in_(PENDING))
    case_id = connection.scalar(pending) or insert_one(connection, cases, state="open", opened=now, **subject, **blank)
    connection.execute(cases.update().filter_by(id=case_id).values(by_hand=True))
    return act(connection, actor, case_id, "claim", Remarks(note))


def set_aside_exempt(connection: Connection, key_id: int | None, among: sa.ColumnElement[bool]) -> None:
    """Take the cases on exempt accounts out of the queue, and out of the waves that have not left."""
    for case in listed(connection, CASES.where(among, _IS_ON_EXEMPT, cases.c.state.in_(PENDING) | _IS_WAITING)):
        _update(connection, case, _UNDECIDED | {"state": "lapsed"})
        _record(connection, SET_ASIDE, key_id, case)


def _restore_set_aside(connection: Connection, exemption: Case) -> None:
    """They go back to the queue. A confirmation that was stopped has to be made again."""
    log = schema.audit.c
    set_aside = sa.select(log.case_id).where(log.action == SET_ASIDE, log.at >= exemption["decided"])
    own = is_about(exemption["account_id"]), cases.c.state == "lapsed", cases.c.id.in_(set_aside)
    connection.execute(cases.update().where(*own).values(state="open"))


def _changes(connection: Connection, actor: Actor, case: Case, action: str, wave_id: int | None) -> dict[str, Any]:
    state, now = STEPS[action][case["state"]], time.time()
    # An overturned case keeps its sanction, since an undo restores it.
    changes: dict[str, Any] = (_UNHELD if state in DECIDED else _UNDECIDED) | {"state": state}
    if action in ("release", "withdraw"):
        return changes
    if state == "open":
        return changes | {"reviewer_id": actor.id, "claimed": now}
    if action == "undo":
        key_id, at = _confirmation(connection, case)
        return changes | {"reviewer_id": key_id, "decided": at, "wave_id": case["wave_id"]}
    if action != "confirm":
        wave_id = case["wave_id"]  # Undoing an overturn puts the case back in its wave.
    elif wave_id and not connection.scalar(sa.select(waves.c.id).filter_by(id=wave_id, departed=None)):
        raise Conflict(f"Wave {wave_id} has left, was cancelled, or was never scheduled.")
    return changes | {"reviewer_id": actor.id, "decided": now, "wave_id": wave_id}


def _confirmation(connection: Connection, case: Case) -> Any:
    """The `key_id` and time (`at`) of the latest."""
    log = schema.audit.c
    confirmations = sa.select(log.key_id, log.at).where(log.case_id == case["id"], log.action == "confirm")
    return connection.execute(confirmations.order_by(log.id.desc()).limit(1)).one()


def _check_is_as_seen(case: Case, action: str, remarks: Remarks) -> None:
    if case["state"] not in STEPS[action]:
        by = f" by {case['reviewer']}" if case["decided"] else ""
        raise Conflict(f"Case {case['id']} is {case['state']}{by}, so there is nothing to {action}.")
    if remarks.decided not in (None, case["decided"]):
        raise Conflict(f"That decision on case {case['id']} no longer stands: the case is now {case['state']}.")
    if remarks.seen not in (None, case["scored"]):
        raise Conflict("The evidence has changed since you opened the case: look again, and claim it to hold it still.")


def _check_is_allowed(connection: Connection, actor: Actor, case: Case, action: str) -> None:
    if case["claimed"] and case["reviewer_id"] != actor.id and not (action == "release" and actor.may()):
        raise Conflict(f"Case {case['id']} is claimed by {case['reviewer']}.")
    if action == "withdraw" and not case["waiting"]:
        raise Conflict(f"Case {case['id']} is not waiting in a wave: overturn it instead.")
    if action == "exempt" and case["other_id"]:
        raise InputError("A pair cannot be exempt: confirm it as one person, or clear it as two.")
    if action == "release" or case["state"] in ("confirmed", "exempt"):
        return  # Nothing stands in the way of letting go, of taking back a ban, or of ending an exemption.
    accounts_in_it = [case["account_id"], case["other_id"]]
    exemptions = sa.select(cases.c.id).where(cases.c.state == "exempt", cases.c.account_id.in_(accounts_in_it))
    if exemption := connection.scalar(exemptions):
        raise Conflict(f"The account is exempt: undo case {exemption} first.")
    if (case["state"] not in PENDING or action != "clear") and (rival := _rival(connection, case)):
        raise Conflict(f"Case {rival['id']} asks the same and is {rival['state']}: go on there.")


def _rival(connection: Connection, case: Case) -> Case | None:
    """Another case that this one could end up contradicting. Cases about sessions each have their own."""
    subject = [cases.c[name] == case[name] for name in ("account_id", "other_id", "question")]
    standing = cases.c.state.in_(["confirmed"] if case["state"] in PENDING else ["confirmed", *PENDING])
    others = listed(connection, CASES.where(*subject, standing, cases.c.id != case["id"]))
    others = [other for other in others if not _leaves_room(other)]
    return next((other for other in others if not is_about_sessions(case) and not is_about_sessions(other)), None)


def _leaves_room(case: Case) -> bool:
    """A sanction that has left, and lets the account play on, may be followed by a harder one."""
    return not case["waiting"] and sanctions.lets_play_on(case["sanction"], case["duration"])


def _update(connection: Connection, case: Case, changes: dict[str, Any]) -> None:
    connection.execute(cases.update().filter_by(id=case["id"]).values(changes))
    for each, change in (case, -1), (changes, 1):
        if each["state"] in DECIDED:
            # An appeal corrects the week in which the mistake was made.
            at = _confirmation(connection, case).at if each["state"] == "overturned" else each["decided"]
            trends.tally(connection, at, each["state"], change)


def _record(connection: Connection, action: str, key_id: int | None, case: Case, note_id: int | None = None) -> None:
    about = {"account_id": case["account_id"], "case_id": case["id"], "note_id": note_id, "detail": case["model"]}
    audit.record(connection, action, key_id, **about)
