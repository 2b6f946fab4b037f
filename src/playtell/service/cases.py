"""Reading cases: the queue, one case, and what the decisions add up to."""

import time
from collections import Counter, defaultdict
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from playtell.cases.queue import urgency
from playtell.questions import ACCOUNT, QUESTIONS, taught
from playtell.service.errors import NotFound
from playtell.service.store.database import Connection, paged
from playtell.service.store.schema import accounts, cases, keys, notes, waves

CLAIM_SECONDS = 30 * 60
PENDING = ("open", "watched")
"""A watched case is an open one outside the queue: it takes and keeps evidence in the same way."""
UNDECIDED = (*PENDING, "lapsed")
"""A case lapses when tentative evidence is not found again, or its account is exempt or banned. It can open again."""
DECIDED = ("confirmed", "cleared", "exempt", "overturned")
INNOCENT = ("cleared", "overturned")

Case = dict[str, Any]

URGENCY = urgency(cases.c.harm, sa.case((cases.c.verdict == "flagged", 1), else_=0), sa.func.coalesce(cases.c.score, 0))
ENTRY = sa.func.coalesce(cases.c.group_key, sa.cast(cases.c.account_id, sa.Text))
"""The row of the queue that a case is in."""

_other = accounts.alias("other")
CASES = (
    sa.select(
        *(column for column in cases.c if column.name not in ("evidence", "note_id")),
        accounts.c.account,
        accounts.c.name,
        _other.c.account.label("other"),
        _other.c.name.label("other_name"),
        keys.c.name.label("reviewer"),
        notes.c.text.label("note"),
        waves.c.due.label("wave_due"),
        waves.c.departed.label("wave_departed"),
    )
    .join_from(cases, accounts, accounts.c.id == cases.c.account_id)
    .outerjoin(_other, _other.c.id == cases.c.other_id)
    .outerjoin(keys, keys.c.id == cases.c.reviewer_id)
    .outerjoin(notes, notes.c.id == cases.c.note_id)
    .outerjoin(waves, waves.c.id == cases.c.wave_id)
)


def iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def is_claimed(claimed: float | None) -> bool:
    return claimed is not None and claimed > time.time() - CLAIM_SECONDS


def is_about(account_id: int | sa.ColumnElement[int]) -> sa.ColumnElement[bool]:
    return (cases.c.account_id == account_id) | (cases.c.other_id == account_id)


def is_about_sessions(case: Case) -> bool:
    return any("session" in row for row in case["suspects"])


def is_about_rules(case: Case) -> bool:
    """Then each row's `session` is the name of a rule."""
    return case["question"] in QUESTIONS and QUESTIONS[case["question"]].declared


def listed(connection: Connection, query: sa.Select[Any], **parameters: Any) -> list[Case]:
    """The rows of a narrowed `CASES`."""
    return [
        case._asdict()
        | {
            "reasons": case.suspects[0]["reasons"] if case.suspects else [],
            "claimed": case.state == "open" and is_claimed(case.claimed),
            "waiting": case.state == "confirmed" and case.wave_id is not None and case.wave_departed is None,
        }
        for case in connection.execute(query, parameters)
    ]


def one(connection: Connection, case_id: int) -> Case:
    found = listed(connection, CASES.add_columns(cases.c.evidence).where(cases.c.id == case_id))
    if not found:
        raise NotFound(f"There is no case {case_id}.")
    return found[0]


def queue(connection: Connection, state: str = "open", question: str | None = None, page: int = 0) -> list[Case]:
    """Open cases by urgency. Decided ones latest first."""
    query = CASES.where(cases.c.state == state, asks(question)).order_by(*_order(state))
    return listed(connection, paged(query, page))


def following(connection: Connection, state: str, question: str | None, after: int, key_id: int) -> int | None:
    """The first case of that queue that nobody else has claimed, behind where the case `after` is, or was. A group is
    met once, at its first case."""
    is_free = cases.c.claimed.is_(None) | (cases.c.claimed <= time.time() - CLAIM_SECONDS)
    queued, order = (cases.c.state == state) & asks(question), _order(state)
    query = sa.select(cases.c.id).where(queued, is_free | (cases.c.reviewer_id == key_id))
    if start := connection.execute(sa.select(*order).where(cases.c.id == after)).first():
        is_behind = sa.tuple_(*order) > sa.tuple_(*start)
        query = query.where(is_behind)
        if state == "open":
            passed = sa.select(cases.c.group_key).where(cases.c.group_key.is_not(None)).correlate(None)
            passed_all = sa.union(passed.where(queued, ~is_behind), passed.where(cases.c.id == after))
            query = query.where(cases.c.group_key.is_(None) | cases.c.group_key.not_in(passed_all))
    return connection.scalar(query.order_by(*order).limit(1))


def asks(question: str | None) -> sa.ColumnElement[bool]:
    return cases.c.question == question if question else sa.true()


def _order(state: str) -> list[Any]:
    """Ascending. A case without a decision comes before the decided."""
    return [-(URGENCY if state in UNDECIDED else sa.func.coalesce(cases.c.decided, 1e18)), cases.c.id]


def released(connection: Connection) -> list[Case]:
    """The confirmed cases that are not being held for a wave."""
    has_left = cases.c.wave_id.is_(None) | waves.c.departed.is_not(None)
    return listed(connection, CASES.where(cases.c.state == "confirmed", has_left).order_by(cases.c.decided))


def outgoing(case: Case) -> dict[str, Any]:
    """A confirmed case as the studio's own systems receive it."""
    parts = [row["session"] for row in case["suspects"] if "session" in row]
    return {
        "case": case["id"],
        **{name: case[name] for name in ("question", "account", "other", "verdict", "score", "reasons")},
        "model": (case["suspects"] or [{}])[0].get("model", case["model"]),  # Its reasons may be an earlier model's.
        "grounds": case["suspects"][0].get("grounds") if case["suspects"] else [],
        "sessions": [] if is_about_rules(case) else parts,
        "rules": parts if is_about_rules(case) else [],
        "reviewer": case["reviewer"],
        "decided": iso(case["decided"]),
        "wave": case["wave_id"],
        **{name: case[name] for name in ("sanction", "duration", "sanctioned", "note")},
    }


def open_counts(connection: Connection) -> dict[str, int]:
    query = sa.select(cases.c.question, sa.func.count()).where(cases.c.state == "open").group_by(cases.c.question)
    return dict(connection.execute(query).all())


def upheld(connection: Connection) -> list[dict[str, Any]]:
    """For each question and verdict, how its cases were decided and the share that stands confirmed."""
    groups = cases.c.question, cases.c.verdict, cases.c.state
    tallies: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    query = sa.select(*groups, sa.func.count()).where(cases.c.state.in_(DECIDED)).group_by(*groups)
    for question, verdict, state, count in connection.execute(query.order_by(*groups)):
        tallies[question, verdict][state] = count
    return [
        {"question": question, "verdict": verdict, "upheld": tally["confirmed"] / tally.total()}
        | {state: tally[state] for state in DECIDED}
        for (question, verdict), tally in tallies.items()
    ]


def labels(connection: Connection, account_id: int | None = None) -> dict[str, str]:
    """Each account's label: an exemption outweighs a confirmation that stands, and that any clearing."""
    guilt = {name: each.label for name, each in QUESTIONS.items() if each.label}
    confirmed, of_account = cases.c.state == "confirmed", cases.c.question == taught().name
    teaches = (cases.c.state == "exempt") | (of_account & cases.c.state.in_(DECIDED))
    teaches |= confirmed & cases.c.question.in_(guilt)
    query = (
        sa.select(accounts.c.account, cases.c.question, cases.c.state)
        .join_from(cases, accounts, accounts.c.id == cases.c.account_id)
        .where(teaches, cases.c.account_id == account_id if account_id else sa.true())
        .order_by(cases.c.state == "exempt", confirmed, of_account)
    )
    words = {"exempt": "exempt"} | dict.fromkeys(INNOCENT, "human")
    return {account: words.get(state) or guilt[question] for account, question, state in connection.execute(query)}


def settled_findings(connection: Connection) -> list[dict[str, str | None]]:
    """The decisions that are no label of an account, as rows of a labels file."""
    query = CASES.where(cases.c.state.in_(["confirmed", *INNOCENT]), cases.c.question != taught().name)
    latest = {}
    for case in listed(connection, query.where(cases.c.question.in_(QUESTIONS)).order_by(cases.c.decided)):
        whole = case["other_id"] or QUESTIONS[case["question"]].subject == ACCOUNT
        for session in [None] if whole else [row["session"] for row in case["suspects"]]:
            about = {name: case[name] for name in ("account", "question", "other")} | {"session": session}
            latest[*about.values()] = about | {"label": "cleared" if case["state"] in INNOCENT else "confirmed"}
    return list(latest.values())
