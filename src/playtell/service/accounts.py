"""All that is known of one account, and finding it."""

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from playtell.questions import PAIR, QUESTIONS
from playtell.runner import in_threads
from playtell.service import cases as case_book
from playtell.service import rules
from playtell.service.errors import NotFound
from playtell.service.keeping import with_kept
from playtell.service.store.compaction import COMPACTION, compact_all
from playtell.service.store.database import Connection, Database, chunks, storable
from playtell.service.store.schema import accounts, cases, findings, names, watches
from playtell.service.store.window import count_events

MOST_MATCHES = 50
_MOST_RANKED = 1_000
"""Of each kind of match, so that a common letter does not sort all the accounts."""
_LAST_LETTER = "\uffff"
UNKNOWN: dict[str, Any] = {
    "verdict": "unknown",
    "score": None,
    "reasons": [],
    "provisional": False,
    "model": None,
    "suspects": [],
    "kept": False,
}
_OF_A_CASE = ("id", "question", "state", "account", "name", "other", "other_name", "scored", "sanction", "duration")
_PAIR_DECISIONS = {"confirmed": "same person"} | dict.fromkeys(case_book.INNOCENT, "different people")

# Built once: building a query takes longer than running it.
_NUMBER: sa.BindParameter[int] = sa.bindparam("number")
_KNOWN = sa.select(accounts).where(accounts.c.account == sa.bindparam("account"))
_NAMES = sa.select(names.c.name).where(names.c.account_id == _NUMBER).order_by(names.c.seen.desc())
_CASES = case_book.CASES.where(case_book.is_about(_NUMBER)).order_by(cases.c.id)
_WATCHED = sa.select(watches.c.since).where(watches.c.account_id == _NUMBER)
_FINDINGS = sa.select(findings).where(findings.c.account_id == _NUMBER)


def describe(connection: Connection, account: str) -> dict[str, Any]:
    known = connection.execute(_KNOWN, {"account": storable(account)}).first()
    account_id = known.id if known else 0
    events, unscored = count_events(connection, account, account_id)
    if not known and not events:
        raise NotFound("This account has not been seen.")
    this = {"number": account_id}
    own_cases = case_book.listed(connection, _CASES, **this)
    unmatched = UNKNOWN | {"verdict": "clear"} if known and not unscored and rules.last_run(connection) else UNKNOWN
    answers = {name: unmatched if each.declared else UNKNOWN for name, each in QUESTIONS.items()} | {
        finding.question: _answer(finding) for finding in connection.execute(_FINDINGS, this)
    }
    for case in own_cases:
        if case["state"] in case_book.PENDING and case["question"] in answers:
            answers[case["question"]] = with_kept(answers[case["question"]], case, account)
    return {
        "account": account,
        "name": known and known.name,
        "names": sorted(connection.scalars(_NAMES, this), key=lambda name: not known or name != known.name),
        "events": events,
        "unscored": unscored,
        "label": case_book.labels(connection, account_id).get(account) if own_cases else None,
        "watched": connection.scalar(_WATCHED, this),
        **answers,
        **{
            name: _with_decisions(answers[name], name, account, own_cases)
            for name, each in QUESTIONS.items()
            if each.subject == PAIR
        },
        "cases": [{name: case[name] for name in _OF_A_CASE} for case in own_cases],
    }


def search(db: Database, text: str) -> list[dict[str, Any]]:
    """The account with this ID, then those that have had this name, then those with the text in an ID or a name."""
    if not (text := storable(text.strip())):
        return []
    called = sa.select(names.c.account_id).where(names.c.folded == text.casefold())
    # SQLite's own LIKE ignores case, at a third of the cost of lowering each ID.
    in_id = accounts.c.account.contains if db.file else accounts.c.account.icontains
    searches = (
        sa.select(accounts.c.id).where(accounts.c.account == text),
        called,
        sa.select(accounts.c.id).where(in_id(text, autoescape=True)),
        sa.select(names.c.account_id).where(names.c.folded.contains(text.casefold(), autoescape=True)),
    )

    def numbers(query: "sa.Select[int]") -> set[int]:
        with db.connect() as connection:
            return set(connection.scalars(query.limit(_MOST_RANKED)))

    # No index serves the last two, so they go through their tables side by side.
    found = set[int]().union(*in_threads(numbers, searches))
    is_exact = accounts.c.id.in_(called) | (sa.func.lower(accounts.c.account) == text.lower())
    order = accounts.c.account != text, ~is_exact, sa.func.length(accounts.c.name).nulls_last(), accounts.c.account
    query = sa.select(accounts.c.account, accounts.c.name).where(accounts.c.id.in_(found)).order_by(*order)
    with db.connect() as connection:
        return [match._asdict() for match in connection.execute(query.limit(MOST_MATCHES))]


def quick_matches(connection: Connection, text: str) -> list[dict[str, Any]]:
    """The accounts that have this ID or have had this name, or else one that starts so. Unlike `search`, it does not
    go through all of them."""
    text = storable(text.strip())
    found = sa.select(accounts.c.account, accounts.c.name).limit(MOST_MATCHES)

    def starts(column: sa.Column[str], start: str) -> sa.ColumnElement[bool]:
        return column.between(start, start + _LAST_LETTER) & column.startswith(start, autoescape=True)

    for fits in (operator.eq, starts) if text else ():
        named = sa.select(names.c.account_id).where(fits(names.c.folded, text.casefold())).limit(MOST_MATCHES)
        queries = found.where(fits(accounts.c.account, text)), found.where(accounts.c.id.in_(named))
        if matches := {row.account: row._asdict() for query in queries for row in connection.execute(query)}:
            return [matches[account] for account in sorted(matches)][:MOST_MATCHES]
    return []


def number_of(connection: Connection, account: str) -> int:
    """Or 0, until its first events are filed."""
    return connection.scalar(sa.select(accounts.c.id).where(accounts.c.account == storable(account))) or 0


@contextmanager
def acting_on(db: Database, account: str) -> Iterator[tuple[Connection, int]]:
    """A transaction, and the number of the account, even if its first events have only just been posted."""
    with db.alone(COMPACTION):
        compact_all(db)
    with db.write() as connection:
        if not (number := number_of(connection, account)):
            raise NotFound("This account has not been seen.")
        yield connection, number


def with_namesakes(connection: Connection, wanted: set[str]) -> list[tuple[str, str | None]]:
    """The ID and name of those of these accounts that are known, and of some that are called the same."""
    found: dict[str, str | None] = {}
    query = sa.select(accounts.c.account, accounts.c.name)
    for some in chunks(list(map(storable, wanted))):
        own = dict(connection.execute(query.where(accounts.c.account.in_(some))).all())
        folded = [name.casefold() for name in own.values() if name]
        same = query.join(names).where(names.c.folded.in_(folded), names.c.name == accounts.c.name)
        found |= dict(connection.execute(same.limit(2 * len(own) + MOST_MATCHES)).all()) | own
    return list(found.items())


def _answer(finding: Any) -> dict[str, Any]:
    reasons = finding.suspects[0]["reasons"] if finding.suspects else [finding.cause] if finding.cause else []
    return {name: getattr(finding, name, absent) for name, absent in UNKNOWN.items()} | {"reasons": reasons}


def _with_decisions(
    answer: dict[str, Any], question: str, account: str, own_cases: list[case_book.Case]
) -> dict[str, Any]:
    """A pair that a reviewer found to be different people is no finding, whatever later scoring says."""
    decisions = {
        case["other"] if case["account"] == account else case["account"]: _PAIR_DECISIONS[case["state"]]
        for case in own_cases
        if case["question"] == question and case["state"] in _PAIR_DECISIONS
    }
    left = [row for row in answer["suspects"] if decisions.get(row["other"]) != "different people"]
    if len(left) < len(answer["suspects"]):
        worst = left[0] if left else {"verdict": "clear", "score": None, "reasons": []}
        answer = answer | {name: worst[name] for name in ("verdict", "score", "reasons")} | {"suspects": left}
    return answer | {"decisions": decisions}
