import os
import sys
from functools import partial
from pathlib import Path

import polars as pl
import pytest

from playtell.logs import Logs, Source
from playtell.runner import Grouping, LocalRunner, once_a_visit, spilled
from playtell.signals import Dataset

ROWS = pl.DataFrame(
    {"account": [f"a{i % 7}" for i in range(100)], "room": [i % 3 for i in range(100)], "n": range(100)}
)


@pytest.fixture(params=[(1000, 1000), (10, 1000), (10, 0)], ids=["whole", "in memory", "spilled"])
def runner(request):
    with LocalRunner(*request.param) as opened:
        yield opened


@pytest.mark.parametrize("grouped", [0, 60, 100], ids=["mixed", "grouped at first", "grouped"])
def test_a_key_stays_in_one_part_in_order(runner, grouped, monkeypatch):
    monkeypatch.setattr("playtell.runner.local._ROWS_SIZED", 20)
    rows = pl.concat([ROWS[:grouped].sort("account", "n"), ROWS[grouped:]]).with_columns(n=pl.row_index())
    parts = runner.partition(rows.lazy(), rows.height, "account").map(lambda part: part)
    assert sum(part["account"].n_unique() for part in parts) == 7
    assert all(part["n"].is_sorted() for part in parts)
    assert pl.concat(parts).sort("n").equals(rows)


DERIVED = []


@once_a_visit
def derived_total(rows):
    DERIVED.append(rows.height)
    return rows["n"].sum()


def multiple(factor, rows):
    return factor * derived_total(rows)


def of_the_first_row(rows):
    return derived_total(rows.head(1))


def failing(rows):
    raise ValueError("no such habit")


def test_expected_passes_share_what_they_derive_from_a_whole_part(runner):
    parts = runner.partition(ROWS.lazy(), ROWS.height, "account")
    sizes, firsts = parts.map(len), parts.map(of_the_first_row)
    DERIVED.clear()
    for function in partial(multiple, 2), partial(multiple, 3), of_the_first_row:
        parts.expect(function)
    assert sum(parts.map_accounts(partial(multiple, 3))) == 3 * 4950
    assert sum(parts.map_accounts(partial(multiple, 2))) == 2 * 4950
    assert parts.map_accounts(of_the_first_row) == firsts
    assert sorted(DERIVED) == sorted(sizes + [1] * len(sizes))


def test_an_expected_pass_that_fails_spoils_no_other(runner):
    parts = runner.partition(ROWS.lazy(), ROWS.height, "account")
    parts.expect(failing)
    parts.expect(derived_total)
    assert sum(parts.map_accounts(derived_total)) == 4950
    with pytest.raises(ValueError, match="no such habit"):
        parts.map_accounts(failing)


def test_rekeyed_rows_meet_by_the_new_key(runner):
    rooms = runner.partition(ROWS.lazy(), ROWS.height, "account").rekey(lambda part: part, "room", ["room", "n"])
    totals = rooms.gather(lambda part: part.group_by("room").agg(pl.col("n").sum())).sort("room")
    assert totals["n"].to_list() == [1683, 1617, 1650]


def annotated(accounts):
    def total(rows):
        return rows.select(total=pl.col("double").sum().over("room"))

    def rank(rows):
        return rows.select(rank=pl.col("n").rank("ordinal").over("odd"))

    groupings = [Grouping("room", total, ("double",), ("room",)), Grouping("odd", rank, ("odd",), ("n",))]
    return accounts.annotate(lambda part: part.with_columns(double=2 * pl.col("n"), odd=pl.col("n") % 2), groupings)


def test_annotated_rows_stay_where_they_were_and_learn_from_their_groups(runner):
    accounts = runner.partition(ROWS.lazy(), ROWS.height, "account")
    rows = annotated(accounts).gather(lambda part: part)
    total = pl.col("room").replace_strict({0: 3366, 1: 3234, 2: 3300})
    expected = accounts.gather(lambda part: part).with_columns(total=total, rank=pl.col("n") // 2 + 1)
    assert rows.to_dicts() == expected.to_dicts()


@pytest.mark.parametrize("derive", [annotated, lambda parts: parts.rekey(lambda part: part, "room")])
def test_spilled_rows_are_deleted_with_their_partitions(derive, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with LocalRunner(10, 0) as runner:
        accounts = runner.partition(ROWS.lazy(), ROWS.height, "account")
        before = set(tmp_path.rglob("*"))
        rooms = derive(accounts)
        assert set(tmp_path.rglob("*")) > before
        kept = rooms.gather(lambda part: part)
        del rooms
        assert set(tmp_path.rglob("*")) == before
    assert kept.select(ROWS.columns).sort("n").equals(ROWS)


def test_a_pass_may_return_no_rows_to_rekey(runner):
    none = runner.partition(ROWS.lazy(), ROWS.height, "account").rekey(lambda part: part.clear(), "room")
    assert none.gather(lambda part: part).equals(ROWS.clear())


def test_a_table_alone_on_its_clock_is_cut_like_one_in_company(runner):
    times = [5000.0, None, 0.0, 1800.0, 5000.0, None, 7.0, 7.0]
    chat = pl.DataFrame({"account": list("aaaaabcd"), "time": times, "text": "hi"})
    tables = {"chat": Source(chat.lazy(), chat.height)}
    company = {"actions": Source(pl.LazyFrame({"account": ["z"], "time": [0.0], "action": "jump"}), 1)}
    alone, among = (Dataset(Logs(t), runner).events("chat").of_accounts("abcd") for t in (tables, tables | company))
    assert alone["row"].to_list() == [1, 2, 3, 0, 4, 5, 6, 7]
    assert alone["session"].to_list() == ["", "from 0", "from 0", "from 5000", "from 5000", "", "from 7", "from 7"]
    assert alone.equals(among)


def test_sessions_are_cut_once_across_tables_on_one_clock(runner):
    chat = pl.DataFrame({"account": "a", "time": [3000.0, 0.0, 9000.0], "text": "hi"})
    actions = pl.DataFrame({"account": "a", "time": [1500.0], "action": "jump"})
    data = Dataset(Logs({"chat": Source(chat.lazy(), 3), "actions": Source(actions.lazy(), 1)}), runner)
    assert data.events("chat").of_accounts(["a"])["session"].to_list() == ["from 0", "from 0", "from 9000"]
    assert data.events("actions").of_accounts(["a"])["session"].to_list() == ["from 0"]


def test_an_oversized_account_keeps_whole_stretches_and_is_named(runner, monkeypatch):
    monkeypatch.setattr("playtell.signals.dataset.MOST_ROWS_AN_ACCOUNT", 100)
    rows = pl.DataFrame(
        {"account": ["big"] * 1000 + ["small"] * 50, "time": [30.0 * i for i in range(1050)], "action": "x"}
    )
    data = Dataset(Logs({"actions": Source(rows.lazy(), rows.height)}), runner)
    kept = data.events("actions").of_accounts(["big", "small"])
    assert kept.filter(account="small").height == 50
    assert kept.filter(account="big").group_by(pl.col("time") // 300).len()["len"].to_list() in (
        [10] * n for n in (9, 10, 11)
    )
    assert "big has 1,000 rows" in data.notes[0]


@pytest.mark.skipif(sys.platform != "linux", reason="looks in /proc for what is mapped")
def test_no_spilled_file_is_mapped_when_it_is_deleted_as_windows_demands(monkeypatch):
    unlink, deleted = os.unlink, []

    def as_on_windows(path, **where):
        folder = Path(f"/proc/self/fd/{where['dir_fd']}").resolve() if where.get("dir_fd") else Path()
        deleted.append(f"{folder / path}\n" in Path("/proc/self/maps").read_text())
        unlink(path, **where)

    monkeypatch.setattr(spilled, "MAPPED_FILES_ARE_LOCKED", True)
    monkeypatch.setattr(os, "unlink", as_on_windows)
    rows = pl.select(account=pl.format("an account with a long name {}", pl.int_range(400) % 40), n=pl.int_range(400))
    seen = Grouping("n", lambda part: part.select(seen="account"), (), ("n", "account"))
    with LocalRunner(rows_per_part=100, rows_in_memory=0) as runner:
        parts = runner.partition(rows.lazy(), len(rows), "account", lambda part: part.sort("n"))
        kept = parts.annotate(pl.DataFrame.clone, [seen]).rekey(lambda part: part, "n").map(lambda part: part)
    assert pl.concat(kept).sort("n").equals(rows.with_columns(seen="account"))
    assert len(deleted) > 8
    assert not any(deleted)
