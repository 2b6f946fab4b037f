"""What is stored, as the queue and the case files of `playtell.cases`."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import zip_longest
from typing import Any

import sqlalchemy as sa

from playtell.cases.files import CaseFile, Entry, Finding, Group, Verdict, finding_of, runs_in
from playtell.cases.verdicts import unjudged
from playtell.logs import Labels
from playtell.questions import QUESTIONS
from playtell.questions.base import EXEMPT
from playtell.service import cases as case_book
from playtell.service.cases import CASES, ENTRY, UNDECIDED, URGENCY, Case
from playtell.service.errors import NotFound
from playtell.service.scoring import last_refresh
from playtell.service.store import listings
from playtell.service.store.database import Connection, paged, storable
from playtell.service.store.schema import cases, findings, scores

MOST_CASES = 20
"""In a player's file."""
MOST_MEMBERS = 1_000
"""Cases that are shown and decided together."""
_NAMING_A_GROUP = 2
_MOST_SCORES = 60


def findings_of(case: Case) -> list[Finding]:
    """With pictures, where the case was read with its `evidence`."""
    known = {"case": case["id"], "tag": case["tag"], "settled": None if case["state"] == "open" else case["state"]}
    exhibits = zip_longest(case["suspects"], case.get("evidence", ()))
    rows = [row | {"pictures": pictures or []} for row, pictures in exhibits if row]
    if not rows:
        accounts = [case["account"], *([case["other"]] if case["other_id"] else [])]
        return [Finding(case["question"], accounts, case["verdict"], case["score"], [], **known)]
    return [finding_of(case["question"], run, pictures=run[0]["pictures"], **known) for run in runs_in(rows)]


def queue(connection: Connection, state: str, question: str | None, page: int) -> list[tuple[Entry, Case]]:
    """A page of players and groups, each with its most urgent case. Decided cases are listed one by one."""
    if state not in UNDECIDED:
        return [(Entry(findings_of(case)), case) for case in case_book.queue(connection, state, question, page)]
    wanted = cases.c.state == state, case_book.asks(question)
    worst = (
        sa.select(ENTRY).where(*wanted).group_by(ENTRY).order_by(sa.func.max(URGENCY).desc(), sa.func.min(cases.c.id))
    )
    keys = connection.scalars(paged(worst, page)).all()
    alone = cases.c.group_key.is_(None) & cases.c.account_id.in_([int(key) for key in keys if key.isdecimal()])
    members: dict[str, list[Any]] = {key: [] for key in keys}
    for among in (alone, cases.c.group_key.in_(keys)):
        query = sa.select(ENTRY, *cases.c["id", "account_id", "other_id"]).where(*wanted, among)
        for key, *member in connection.execute(query.order_by(URGENCY.desc(), cases.c.id)):
            members[key].append(member)
    shown = {key: own if key.isdecimal() else own[:_NAMING_A_GROUP] for key, own in members.items()}
    ids = [case_id for own in shown.values() for case_id, *_ in own]
    read = {case["id"]: case for case in case_book.listed(connection, CASES.where(cases.c.id.in_(ids)))}
    entries = []
    for key, own in shown.items():
        listed, size = [read[case_id] for case_id, *_ in own], _size(ends for _, *ends in members[key])
        group = Group(key, listed[0]["question"], size) if size > 1 and not key.isdecimal() else None
        entries.append((Entry([each for case in listed for each in findings_of(case)], group), listed[0]))
    return entries


def group(connection: Connection, key: str) -> tuple[Entry, list[Case]]:
    """Its open cases, of which the first has its pictures."""
    query = CASES.where(cases.c.state == "open", cases.c.group_key == storable(key))
    listed = case_book.listed(connection, query.order_by(URGENCY.desc(), cases.c.id).limit(MOST_MEMBERS))
    if not listed:
        raise NotFound("This group has no open case left.")
    listed[0] = case_book.one(connection, listed[0]["id"])
    size = _size((case["account_id"], case["other_id"]) for case in listed)
    return Entry(
        [each for case in listed for each in findings_of(case)], Group(key, listed[0]["question"], size)
    ), listed


def player(connection: Connection, account: dict[str, Any], account_id: int, first: int | None) -> CaseFile:
    """`account` is as `accounts.describe` gives it. The case `first` leads, then the open ones, then the latest."""
    order = cases.c.id != (first or 0), cases.c.state != "open", cases.c.id.desc()
    query = CASES.add_columns(cases.c.evidence).where(case_book.is_about(account_id))
    query = query.where((cases.c.state != "lapsed") | (cases.c.id == (first or 0)))
    listed = case_book.listed(connection, query.order_by(*order).limit(MOST_CASES))
    return CaseFile(
        account["account"],
        [name for name in account["names"] if name.casefold() != (account["name"] or "").casefold()],
        account["label"] or _posted_label(connection, account_id),
        _verdicts(connection, account, account_id),
        [each for case in listed for each in findings_of(case)],
    )


def _verdicts(connection: Connection, account: dict[str, Any], account_id: int) -> dict[str, Verdict]:
    history = defaultdict(list)
    earlier = sa.select(*scores.c["question", "at", "score"]).filter_by(account_id=account_id)
    latest = sa.select(*findings.c["question", "scored", "score"]).filter_by(account_id=account_id)
    for query in (earlier.order_by(scores.c.at), latest.where(findings.c.score.is_not(None))):
        for name, at, score in connection.execute(query):
            history[name].append((at, score))
    refreshed = last_refresh(connection)["questions"]

    def cause(name: str, answer: dict[str, Any]) -> str | None:
        if answer["verdict"] != "unknown":
            return "Kept by its case" if answer["kept"] else "Provisional" if answer["provisional"] else None
        if account["label"] == "exempt":
            return EXEMPT
        waiting = "It has not been scored yet" if account["unscored"] or name not in refreshed else None
        not_examined = refreshed.get(name, {}).get("not_examined", "").removesuffix(".")
        return next(iter(answer["reasons"]), None) or not_examined or waiting or unjudged(QUESTIONS[name])

    return {
        name: Verdict(
            account[name]["verdict"], account[name]["score"], cause(name, account[name]), history[name][-_MOST_SCORES:]
        )
        for name, question in QUESTIONS.items()
        if name in refreshed or not question.declared
    }


def _posted_label(connection: Connection, account_id: int) -> str | None:
    rows = listings.read_labels(connection, [account_id])
    said = Labels.of(rows).rows.select("label", "banned").rows() if rows.height else []
    return next((label or "banned" for label, banned in said if label or banned), None)


def _size(ends: Iterable[Iterable[int | None]]) -> int:
    return len({account_id for each in ends for account_id in each if account_id})
