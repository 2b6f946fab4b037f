import time

import pytest

from playtell.logs import Logs
from playtell.runner import LocalRunner
from playtell.service.store import window
from playtell.signals import Dataset

TODAY = time.time() // 1


def played(account, *times, **columns):
    return [{"account": account, "time": at, "action": "jump", **columns} for at in times]


def sessions(studio, scratch):
    """Whether the table is dated, and the sessions of the account `a`."""
    tables = window.read_window(studio.db, studio.held(), 0, scratch)
    rows = Dataset(Logs(tables), LocalRunner()).events("actions").of_accounts(["a"])
    return tables["actions"].dated, rows["session"].unique(maintain_order=True).to_list()


@pytest.mark.parametrize(
    ("start", "strays"),
    [(TODAY - 9000, [0]), (TODAY - 9000, [0, TODAY]), (60, [TODAY])],
    ids=["dated", "dated again", "undated"],
)
def test_a_stray_clock_renames_nobodys_sessions(studio, tmp_path, start, strays):
    studio.post("actions", played("a", start, start + 5000) + played("b", start))
    before = sessions(studio, tmp_path)
    assert (before[0], len(before[1])) == (start > 60, 2)
    studio.client.post("/v1/events/actions", json=played("stray", *strays * 50))
    assert studio.account("stray")["events"]
    assert sessions(studio, tmp_path) == before


@pytest.mark.parametrize(
    ("first", "second", "order"),
    [
        ({"time": TODAY}, {"time": TODAY - 1}, "aabb"),
        ({"time": TODAY}, {"time": TODAY, "channel": "another layout"}, "baba"),
        ({}, {}, "baba"),
    ],
)
def test_only_timed_rows_may_come_account_by_account(studio, tmp_path, first, second, order):
    for text, columns in ("first", first), ("second", second):
        studio.post("chat", [{"account": account, "text": text} | columns for account in "ba"])
        studio.file()
    rows = window.read_window(studio.db, studio.held(), 0, tmp_path, in_order=False)["chat"].frame.collect()
    assert "".join(rows["account"]) == order
    assert rows.filter(account="a")["text"].to_list() == ["first", "second"]


def test_a_cleared_session_stays_cleared_when_its_start_moves(studio, tmp_path, monkeypatch, wait):
    def suspect_the_first():
        first, *others = sessions(studio, tmp_path)[1]
        rows = [{"session": first}, *({"session": name, "verdict": "clear"} for name in others)]
        studio.find("takeovers", [{"account": "a"} | row for row in rows])
        return first

    monkeypatch.setattr(window, "ROWS_AN_ACCOUNT", 4)
    studio.post("actions", played("a", TODAY - 9000, TODAY - 8900, TODAY - 8800))
    names = [suspect_the_first()]
    studio.act(studio.queue()[0], "clear")
    for times in ([TODAY - 9100], [TODAY - 8700] * 4):  # A late event, and then the window moves on.
        studio.post("actions", played("a", *times))
        names.append(suspect_the_first())
        assert studio.queue() == []
    assert len(set(names)) == 3

    wait(9000)
    studio.post("actions", played("a", *[time.time()] * 4))
    suspect_the_first()
    assert len(studio.queue()) == 1
