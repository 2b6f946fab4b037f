"""An open case keeps its evidence until a person decides it or retention ends.

A player can push events out of the window, or drown them, by sending more. So later scoring may add to a case, and
replace a suspect row with one that is as grave, but takes nothing away. A row that is carried on beside newer ones
gains the `model` and `scored` time of its own round.
"""

from itertools import zip_longest
from typing import Any

import sqlalchemy as sa

from playtell.service.cases import UNDECIDED
from playtell.service.store.database import Connection
from playtell.service.store.schema import cases

MOST_SUSPECTS = 20
"""Of one account's sessions or links."""

Row = dict[str, Any]
Exhibit = tuple[Row, list[Any]]
"""A suspect row and its pictures."""

_GRAVITY = {"flagged": 2, "review": 1}


def kept_sessions(suspects: list[Row], found: list[Row]) -> set[str | None]:
    """Those on which a case holds more than was `found` now. None stands for the whole account or pair."""
    return {row.get("session") for row in _graver(suspects, found)}


def with_kept(answer: Row, case: Row, account: str) -> Row:
    """The account's answer, with what one of its open cases holds beyond that."""
    own = [
        row if case["account"] == account else row | {"account": row["other"], "other": row["account"]}
        for row in case["suspects"]
    ]
    if not (kept := _graver(own, answer["suspects"])):
        return answer
    rest = [row for row in answer["suspects"] if _subject(row) not in map(_subject, kept)]
    rows = sorted([*rest, *kept], key=_rank, reverse=True)[:MOST_SUSPECTS]
    answer = (
        answer | {"suspects": rows, "kept": True} | {name: rows[0][name] for name in ("verdict", "score", "reasons")}
    )
    origin = {"model": rows[0].get("model", case["model"]), "provisional": case["provisional"]}
    return answer if rows[0] in rest else answer | origin


def carried_into(connection: Connection, values: Row, case_id: int, sessions: set[str | None]) -> Row:
    """A case's new `values`, with what it holds on these sessions."""
    case = connection.execute(sa.select(cases).filter_by(id=case_id)).one()._asdict()
    origin = {"model": case["model"], "scored": case["scored"]}
    carried = [(origin | row, pictures) for row, pictures in _exhibits(case) if row.get("session") in sessions]
    return values | _columns([*carried, *_exhibits(values)])


def expire_carried(connection: Connection, cutoff: float) -> None:
    """Retention reaches a carried row by its own age, however new the rest of its case is."""
    carrying = cases.c.state.in_(UNDECIDED), sa.cast(cases.c.suspects, sa.Text).contains('"scored":')
    for case in connection.execute(sa.select(cases).where(*carrying)).all():
        left = [exhibit for exhibit in _exhibits(case._asdict()) if exhibit[0].get("scored", cutoff) >= cutoff]
        if 0 < len(left) < len(case.suspects):
            connection.execute(cases.update().filter_by(id=case.id).values(_columns(left)))


def _exhibits(case: Row) -> list[Exhibit]:
    return [(row, pictures or []) for row, pictures in zip_longest(case["suspects"], case["evidence"]) if row]


def _graver(held: list[Row], found: list[Row]) -> list[Row]:
    gravity = {_subject(row): _GRAVITY[row["verdict"]] for row in found}
    return [row for row in held if _GRAVITY[row["verdict"]] > gravity.get(_subject(row), 0)]


def _subject(row: Row) -> tuple[str | None, str | None]:
    return row.get("session"), row.get("other")


def _rank(row: Row) -> tuple[int, float]:
    return _GRAVITY[row["verdict"]], row["score"] or 0


def _columns(exhibits: list[Exhibit]) -> Row:
    ranked = sorted(exhibits, key=lambda each: _rank(each[0]), reverse=True)
    rows, evidence = map(list, zip(*ranked[:MOST_SUSPECTS], strict=True))
    worst = ranked[0][0]
    return {"verdict": worst["verdict"], "score": worst["score"], "suspects": rows, "evidence": evidence}
