"""Accounts that wait outside the queue until their evidence grows.

A watch holds a baseline: the verdict and score of each suspect row, as the reviewer left them. The account's cases go
on taking evidence, which is always held against that baseline, so a slow rise adds up.
"""

import re
import time
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from playtell.prose import counted, enumerated
from playtell.questions import QUESTIONS
from playtell.service import audit
from playtell.service.access import Actor
from playtell.service.cases import (
    CASES,
    DECIDED,
    PENDING,
    Case,
    is_about,
    is_about_rules,
    is_about_sessions,
    listed,
)
from playtell.service.errors import Conflict
from playtell.service.keeping import Row
from playtell.service.store.database import Connection, insert_one, paged, storable
from playtell.service.store.schema import accounts, cases, counters, keys, notes, watches
from playtell.service.store.schema import audit as log
from playtell.signals.sessions import successor

NOTABLE_RISE, LEAST_RISE = 0.2, 0.02
"""A score must rise by this share of its way to 1, as it does from review to flagged, and at least by the second."""
NOTABLE_FACTOR = 2
"""A rule's score is fixed, so a number in its sentence must grow by this instead."""
WATCH, UNWATCH, RETURN = "watch", "unwatch", "return from watch"
"""In the audit log."""

Watch = dict[str, Any]

_NUMBER = re.compile(r"[0-9][0-9,]*(\.[0-9]+)?")
_WATCHES = (
    sa.select(
        *accounts.c["account", "name"],
        *watches.c["account_id", "since"],
        watches.c.key_id.label("reviewer_id"),
        keys.c.name.label("reviewer"),
        notes.c.text.label("note"),
    )
    .join_from(watches, accounts, accounts.c.id == watches.c.account_id)
    .join(keys, keys.c.id == watches.c.key_id)
    .outerjoin(notes, notes.c.id == watches.c.note_id)
)


def watch(connection: Connection, actor: Actor, account_id: int, note: str = "", seen: float | None = None) -> Watch:
    """`seen` is the latest `scored` among the account's undecided cases, as the reviewer saw them."""
    pending = _pending(connection, account_id)
    _check_can_watch(connection, actor, account_id, pending, seen)
    note_id = insert_one(connection, notes, account_id=account_id, text=storable(note)) if note.strip() else None
    decided = CASES.where(cases.c.account_id == account_id, cases.c.other_id.is_(None), cases.c.state.in_(DECIDED))
    earlier = listed(connection, decided.order_by(cases.c.decided))
    latest = {case["question"]: case for case in earlier}
    asked = {case["question"] for case in pending}
    judged = [case for question, case in latest.items() if question not in asked and not is_about_sessions(case)]
    ruled = [case for case in earlier if is_about_rules(case)]
    baseline = [mark for case in (*ruled, *pending, *judged) for mark in _marks(case, account_id)]
    values = {"key_id": actor.id, "since": time.time(), "note_id": note_id, "baseline": baseline}
    connection.execute(watches.insert().values(account_id=account_id, **values))
    taken = cases.update().where(is_about(account_id), cases.c.state.in_(PENDING))
    connection.execute(taken.values(state="watched", reviewer_id=None, claimed=None, grew=None))
    audit.record(connection, WATCH, actor.id, account_id=account_id, note_id=note_id)
    return watched(connection, account_id)[0]


def unwatch(connection: Connection, key_id: int | None, account_id: int, since: float | None = None) -> bool:
    """End any watch on the account, and put its cases back in the queue, but for pairs with another watched account."""
    ended = watches.delete().filter_by(account_id=account_id).returning(watches.c.since)
    if (began := connection.scalar(ended)) is None:
        return False
    if since not in (None, began):
        raise Conflict("The account has been put on watch again since you saw it: look again.")
    is_held = sa.exists().where(is_about(watches.c.account_id))
    freed = cases.update().where(is_about(account_id), cases.c.state == "watched", ~is_held)
    connection.execute(freed.values(state="open"))
    audit.record(connection, UNWATCH, key_id, account_id=account_id)
    return True


def watched(connection: Connection, account_id: int | None = None, page: int = 0) -> list[Watch]:
    """A page of the watches, latest first, or the one on this account. Each has the `cases` that it holds."""
    query = _WATCHES.where(sa.true() if account_id is None else watches.c.account_id == account_id)
    query = paged(query.order_by(watches.c.since.desc()), page)
    found: dict[int, Watch] = {each.account_id: each._asdict() | {"cases": []} for each in connection.execute(query)}
    own = cases.c.account_id.in_(found) | cases.c.other_id.in_(found)
    for case in listed(connection, CASES.where(own, cases.c.state == "watched").order_by(cases.c.id)) if found else ():
        for number in found.keys() & {case["account_id"], case["other_id"]}:
            found[number]["cases"].append(case)
    return list(found.values())


def among(connection: Connection, account_ids: Collection[int]) -> dict[int, Any]:
    found = connection.execute(sa.select(watches).where(watches.c.account_id.in_(account_ids)))
    return {each.account_id: each for each in found}


def has_outgrown(connection: Connection, watch: Any, question: str, rows: list[Row]) -> bool:
    """Whether a case of these suspect rows, on the account alone, would bring it back."""
    subject = {"question": question, "account": rows[0]["account"], "account_id": watch.account_id, "other_id": None}
    found = {"suspects": rows, "verdict": rows[0]["verdict"], "provisional": False, "scored": time.time()}
    return bool(_growth(connection, watch, question, [subject | found], {}))


def reconsider(
    connection: Connection,
    question: str,
    account_ids: Collection[int],
    opened: Collection[int],
    sessions: Mapping[str, list[str]],
) -> None:
    """After scoring, return the accounts whose evidence has grown. The others keep the cases that it has `opened`."""
    growth = {
        account_id: _growth(connection, each, question, _pending(connection, account_id), sessions)
        for account_id, each in among(connection, account_ids).items()
    }
    for account_id in growth:
        connection.execute(cases.update().where(is_about(account_id), cases.c.id.in_(opened)).values(state="watched"))
    for account_id, grew in growth.items():
        if grew:
            returning = cases.update().where(is_about(account_id), cases.c.state.in_(PENDING))
            connection.execute(returning.values(state="open", grew=f"In {question}, {enumerated(grew)}"))
            connection.execute(watches.delete().filter_by(account_id=account_id))
            audit.record(connection, RETURN, None, account_id=account_id, detail=question)


def expire(connection: Connection, cutoff: float) -> None:
    """A watch lasts as long as the account has events. It forgets the old sessions that its cases have lost, and its
    note goes once it is old and the watch has ended."""
    connection.execute(watches.delete().where(~sa.exists().where(counters.c.account_id == watches.c.account_id)))
    for each in connection.execute(sa.select(watches).where(watches.c.since < cutoff)).all():
        held = {row.get("session") for case in _pending(connection, each.account_id) for row in case["suspects"]}
        left = [mark for mark in each.baseline if mark["session"] in held | {None}]
        if left != each.baseline:
            connection.execute(watches.update().filter_by(account_id=each.account_id).values(baseline=left))
    written = sa.select(log.c.note_id).where(log.c.account_id == notes.c.account_id, log.c.at < cutoff)
    stands = sa.exists().where(watches.c.account_id == notes.c.account_id, watches.c.note_id == notes.c.id)
    connection.execute(notes.delete().where(notes.c.account_id.is_not(None), notes.c.id.in_(written), ~stands))


def _pending(connection: Connection, account_id: int) -> list[Case]:
    return listed(connection, CASES.where(is_about(account_id), cases.c.state.in_(PENDING)).order_by(cases.c.id))


def _check_can_watch(
    connection: Connection, actor: Actor, account_id: int, pending: Sequence[Case], seen: float | None
) -> None:
    for standing in watched(connection, account_id):
        raise Conflict(f"The account is already on watch, by {standing['reviewer']}.")
    if exemption := connection.scalar(sa.select(cases.c.id).filter_by(account_id=account_id, state="exempt")):
        raise Conflict(f"The account is exempt: undo case {exemption} first.")
    for case in pending:
        if case["claimed"] and case["reviewer_id"] != actor.id:
            raise Conflict(f"Case {case['id']} is claimed by {case['reviewer']}.")
        if seen is not None and case["scored"] > seen:
            raise Conflict("The evidence has changed since you opened the account: look again.")


def _marks(case: Case, account_id: int) -> Iterator[Row]:
    """What a baseline keeps of each suspect row. A provisional one has yet to see the population."""
    subject = {"question": case["question"], "partner": case["other_id"] and _other_in(case, account_id)}
    for row in case["suspects"]:
        kinds = [zlib.crc32(said["template"].encode()) for said in row.get("grounds") or []]
        own = {name: row.get(name) for name in ("session", "verdict", "score")}
        if is_about_rules(case):
            values = [value for said in row.get("grounds") or [] for value in said["values"]]
            own["numbers"] = [float(value.replace(",", "")) if _NUMBER.fullmatch(value) else None for value in values]
        yield subject | own | {"kinds": kinds, "scored": 0 if case["provisional"] else case["scored"]}


def _other_in(case: Case, account_id: int) -> int:
    return case["other_id"] if case["account_id"] == account_id else case["account_id"]


def _growth(
    connection: Connection, watch: Any, question: str, pending: Sequence[Case], sessions: Mapping[str, list[str]]
) -> list[str]:
    """What has grown, in words that name no player. Provisional evidence waits for the refresh."""
    before = defaultdict(list)
    for mark in (mark for mark in watch.baseline if mark["question"] == question):
        before[mark["partner"]].append(mark)
    grew, new_pairs = [], 0
    for case in pending:
        if case["question"] != question or case["provisional"] or not (now := list(_marks(case, watch.account_id))):
            continue
        if not (then := before[now[0]["partner"]]):
            new_pairs += bool(case["other_id"])
            grew += [] if case["other_id"] else [f"there is a new case, at {case['verdict']}"]
        elif QUESTIONS[question].declared or _has_news(connection, case, then, now):
            grew += _compared(question, then, now, sessions.get(case["account"], []), watch.since)
    return list(dict.fromkeys([*grew, *([f"it is in {counted(new_pairs, 'new pair')}"] if new_pairs else [])]))


def _has_news(connection: Connection, case: Case, then: Sequence[Row], now: Sequence[Row]) -> bool:
    """Without new events or a new kind of reason, only the model or the population has moved."""
    earlier, later = ({kind for mark in marks for kind in mark["kinds"]} for marks in (then, now))
    arrived = sa.select(sa.func.max(counters.c.seen)).where(
        counters.c.account_id.in_([case["account_id"], case["other_id"]])
    )
    return not later <= earlier or (connection.scalar(arrived) or 0) > max(mark["scored"] for mark in then)


def _compared(question: str, then: Sequence[Row], now: Sequence[Row], sessions: list[str], since: float) -> list[str]:
    known = {mark["session"] for mark in then}
    known |= {successor(session, sessions, since) for session in known if session}
    new = [mark["session"] for mark in now if mark["session"] not in known]
    was, is_now = (max(mark["score"] or 0 for mark in marks) for marks in (then, now))
    was_flagged, is_flagged = (any(mark["verdict"] == "flagged" for mark in marks) for marks in (then, now))
    notable, subject = max(NOTABLE_RISE * (1 - was), LEAST_RISE), QUESTIONS[question].subject
    changes = {
        "the verdict went from review to flagged": is_flagged and not was_flagged,
        f"the score rose from {was:.2f} to {is_now:.2f}": is_now - was + 1e-9 >= notable,
    }
    if QUESTIONS[question].declared:  # The team named these, where a session may be named after a player.
        changes |= {f"it now matches the {subject.part} “{name}”": True for name in new}
        changes |= dict.fromkeys(_multiplied(then, now), True)
    elif new:
        changes[f"it has {counted(len(new), f'new suspect {subject.noun}')}"] = True
    return [words for words, holds in changes.items() if holds]


def _multiplied(then: Sequence[Row], now: Sequence[Row]) -> Iterator[str]:
    """The numbers of two sentences can be compared while the rule's wording is the same."""
    before = {(mark["session"], *mark["kinds"]): mark.get("numbers", []) for mark in then}
    for mark in now:
        for was, is_now in zip(before.get((mark["session"], *mark["kinds"]), []), mark["numbers"], strict=False):
            if was is not None and is_now and is_now >= NOTABLE_FACTOR * was:
                yield f"a number of the rule “{mark['session']}” went from {was:,.15g} to {is_now:,.15g}"
