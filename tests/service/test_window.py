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


@pytest.mark.parametrize(("start", "strays"), [(TODAY - 9000, [0]), (TODAY - 9000, [0, TODAY]), (60, [TODAY])])
def test_a_stray_clock_renames_nobodys_sessions(studio, tmp_path, start, strays):
    studio.post("actions", played("a", start, start + 5000) + played("b", start))
    before = sessions(studio, tmp_path)
    assert (before[0], len(before[1])) == (start > 60, 2)
    studio.client.post("/v1/events/actions", json=played("stray", *strays * 50))
    assert studio.account("stray")["events"]
    assert sessions(studio, tmp_path) == before
