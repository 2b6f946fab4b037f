"""Figures by week. They are counts alone, so they outlast erasure and retention, and name nobody."""

import time
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from playtell.evaluation.metrics import share_interval
from playtell.service.bans import gone
from playtell.service.cases import DECIDED, iso
from playtell.service.settings import DAY
from playtell.service.store.database import Connection, chunks, insert
from playtell.service.store.schema import findings, weeks

WEEK = 7 * DAY
USUAL_WEEKS, MOST_WEEKS = 13, 520
_FIRST_MONDAY = 4 * DAY
_SHARE_COLUMNS = {"estimate": "bots", "low": "bots_low", "high": "bots_high"}


def week_of(moment: float) -> int:
    """The start of its Monday, in UTC."""
    return int(moment) - (int(moment) - _FIRST_MONDAY) % WEEK


def count_suspects(connection: Connection, among: "sa.Select[int]") -> dict[str, int]:
    """Each of these accounts counts once, by its worst verdict, unless it is banned."""
    suspects = sa.select(findings.c.account_id).where(findings.c.account_id.in_(among))
    flagged, review = (set(connection.scalars(suspects.filter_by(verdict=each))) for each in ("flagged", "review"))
    banned = {number for some in chunks(sorted(flagged | review)) for number in gone(connection, some)}
    return {"flagged": len(flagged - banned), "review": len(review - flagged - banned)}


def note_refresh(
    connection: Connection, at: float, counts: Mapping[str, int], share_of_bots: Mapping[str, float] | None
) -> None:
    """A week keeps its last refresh's `accounts`, `flagged` and `review`."""
    values = {**counts, **{column: share_of_bots and share_of_bots[name] for name, column in _SHARE_COLUMNS.items()}}
    statement = insert(connection, weeks).values(start=week_of(at), **values)
    connection.execute(statement.on_conflict_do_update(index_elements=["start"], set_=values))


def tally(connection: Connection, at: float, state: str, change: int) -> None:
    statement = insert(connection, weeks).values(start=week_of(at), **{state: change})
    connection.execute(statement.on_conflict_do_update(index_elements=["start"], set_={state: weeks.c[state] + change}))


def by_week(connection: Connection, count: int) -> list[dict[str, Any]]:
    """So many weeks up to this one, earliest first, with the empty ones."""
    latest = week_of(time.time())
    starts = range(latest - (count - 1) * WEEK, latest + 1, WEEK)
    stored = {
        row.start: row._asdict() for row in connection.execute(sa.select(weeks).where(weeks.c.start >= starts[0]))
    }
    return [{"week": iso(start)[:10], "over": start < latest} | _figures(stored.get(start, {})) for start in starts]


def _figures(week: Mapping[str, Any]) -> dict[str, Any]:
    decisions = {state: week.get(state, 0) for state in DECIDED}
    upheld, decided = decisions["confirmed"], sum(decisions.values())
    low, high = share_interval(upheld, decided)
    bots = {name: week.get(column) for name, column in _SHARE_COLUMNS.items()}
    return {
        **{name: week.get(name) for name in ("accounts", "flagged", "review")},
        **decisions,
        "upheld": {"estimate": upheld / decided, "low": low, "high": high} if decided else None,
        "share_of_bots": None if bots["estimate"] is None else bots,
    }
