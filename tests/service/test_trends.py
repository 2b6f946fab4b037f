"""The figures by week."""

import time
from collections import Counter
from datetime import UTC, date, datetime

import pytest
import sqlalchemy as sa
from service.harness import on_sqlite, said

from playtell.service import privacy
from playtell.service.scoring import refresh
from playtell.service.store import schema
from playtell.service.trends import WEEK, week_of
from playtell.simulation import World
from playtell.simulation.cast import Shares


def test_a_week_starts_on_monday_in_utc():
    monday = datetime(2026, 1, 5, tzinfo=UTC).timestamp()
    assert [week_of(monday + later) - monday for later in (-0.5, 0, WEEK - 1)] == [-WEEK, 0, 0]


def test_decisions_count_in_their_week_whatever_is_erased_later(studio, wait):
    wait(week_of(time.time()) + WEEK + 60 - time.time())
    studio.post("chat", [row for account in "abcdef" for row in said(account)])
    studio.find("bots", [{"account": account} for account in "abcdef"])
    cases = studio.queue()
    for case, action in zip(cases, ["confirm"] * 4 + ["clear", "exempt"], strict=True):
        studio.act(case, action)
    wait(2 * WEEK)
    for at, action in (0, "overturn"), (1, "undo"), (1, "clear"), (2, "overturn"), (2, "undo"):
        studio.act(cases[at], action)
    studio.client.delete(f"/v1/accounts/{cases[3]['account']}")
    privacy.expire(studio.db, 1)

    weeks = studio.get("/v1/trends", weeks=3)
    counts = [[week[state] for state in ("confirmed", "cleared", "exempt", "overturned")] for week in weeks]
    assert counts == [[2, 1, 1, 1], [0, 0, 0, 0], [0, 1, 0, 0]]
    assert weeks[0]["upheld"] == pytest.approx({"estimate": 0.4, "low": 0.1176, "high": 0.7693}, abs=1e-4)
    assert [weeks[1][name] for name in ("accounts", "flagged", "upheld", "share_of_bots")] == [None] * 4
    assert [(date.fromisoformat(week["week"]).weekday(), week["over"]) for week in weeks] == [(0, 1), (0, 1), (0, 0)]
    assert not any(isinstance(column.type, sa.Text | sa.JSON) for column in schema.weeks.c)


@on_sqlite
def test_a_refresh_gives_the_suspects_and_with_labels_the_share_of_bots(studio, wait):
    world = World(80, ("profiles",), shares=Shares(bots=0.3))
    studio.post("profiles", world.logs()["profiles"])
    refresh.refresh(studio.db, studio.settings)
    assert "There is no estimate" in studio.client.get("/trends").text
    wait(WEEK)
    studio.post("labels", world.truth()["bans"])
    refresh.refresh(studio.db, studio.settings)
    bots = studio.get("/v1/quality")["refresh"]["questions"]["bots"]
    before, now = studio.get("/v1/trends", weeks=2)
    assert (before["share_of_bots"], now["share_of_bots"]) == (None, bots["share_of_bots"])
    queued = Counter(case["verdict"] for case in studio.queue())
    assert (now["accounts"], now["flagged"], now["review"]) == (80, queued["flagged"], queued["review"])
    assert 0 < queued.total() < bots["flagged"] + bots["review"]  # The rest are banned.
    assert "no estimate" not in studio.client.get("/trends").text
