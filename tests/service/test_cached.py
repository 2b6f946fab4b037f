"""What the refresher keeps changes no finding, and goes with erasure and expiry."""

import itertools
import tempfile
import time

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from service.harness import on_sqlite, post_parquet, said

from playtell.model import Model
from playtell.questions import pipeline
from playtell.rules import Rules
from playtell.runner import cached
from playtell.service import privacy
from playtell.service.scoring import jobs, refresh, refresher_of
from playtell.service.settings import DAY
from playtell.service.store import compaction, window
from playtell.service.store.database import Database
from playtell.signals.cheats import measuring
from playtell.simulation import World
from playtell.simulation.cast import Shares

pytestmark = on_sqlite


@pytest.fixture
def jobs_of(studio, tmp_path):
    """Runs something on the window with what is cached, and then without."""
    own = window.CachedWindow(tmp_path)

    def both(work, since=0, **more):
        for each in (own, None):
            with jobs.stored_job(studio.db, studio.settings, studio.held(), since, window=each, **more) as job:
                yield work(job)

    return both


def test_the_findings_are_those_of_a_full_reading(studio, jobs_of, played, inputs_model, monkeypatch):
    monkeypatch.setattr(window, "ROWS_A_PART", 60_000)
    monkeypatch.setattr(compaction, "MOST_ROWS", 1 << 40)  # Rows are numbered as in an old database.
    inputs = World(30, ("pointer", "keys"), sessions=2, shares=Shares(bots=0.2)).logs()
    for logs, model in (played, (inputs, Model.load(inputs_model))):
        for table, rows in logs.items():
            post_parquet(studio, table, rows)

        def answers(job, model=model):
            return {each.question: each.rows for each in pipeline.ask_all(job, model.questions)}

        next(jobs_of(answers))
        measured = []
        for table, rows in logs.items():
            back = rows.filter(pl.col("account") == pl.col("account").last())
            post_parquet(studio, table, back.head(back.height // 2).with_columns(pl.col("time").dt.offset_by("1d")))
            post_parquet(studio, table, back.with_columns(account=pl.lit("newcomer")))
        with monkeypatch.context() as patch:
            patch.setattr(cached, "applied", _noting(measured, cached.applied))
            with_cache, without = jobs_of(answers)
        assert 2 <= len(set(measured)) <= 1 + len(logs)
        assert with_cache["bots"]["verdict"].n_unique() > 1
        for question, rows in without.items():
            assert_frame_equal(with_cache[question], rows, check_exact=True)


def _noting(accounts, applied):
    def noted(function, part, columns):
        # Cheats are measured with everybody's shots, so no result of theirs is kept.
        if [getattr(each, "func", each) for each in function.args[0]] != [measuring.measure_part]:
            accounts.extend(applied(lambda rows: rows["account"].unique(), part, columns))
        return applied(function, part, columns)

    return noted


def test_the_rows_follow_every_change_of_the_window(studio, jobs_of, monkeypatch, wait):
    def prepared(job):
        data = job.data
        return [
            (data.events(name).sizes.rows(), data.events(name).of_accounts(data.judged).drop("row").to_dicts())
            for name in data.logs.tables
        ]

    def check(since=0):
        with_cache, without = jobs_of(prepared, since)
        assert with_cache == without
        return sum(len(rows) for _, rows in without)

    def act(account, count, table="actions", **columns):
        what = {"action": "jump"} if table == "actions" else {"text": "hi"}
        studio.post(table, [{"account": account, "time": next(clock), **what, **columns} for _ in range(count)])
        studio.file()

    monkeypatch.setattr(window, "ROWS_AN_ACCOUNT", 6)
    monkeypatch.setattr(window, "MOST_SMALL_PARTS", 2)
    clock = itertools.count(time.time() // 1 - DAY, 1000)
    for account in "abc":
        act(account, 2)
    assert check() == 6
    wait(100)
    for account in "adef":
        act(account, 1)
        check()
    act("d", 9, faction="red")  # A full window, and a new column.
    assert check() == 15
    act("e", 1, "chat")  # Another table, which joins sessions.
    act("e", 1)
    assert check() == 17
    studio.post("labels", [{"account": "f", "label": "exempt"}])
    assert check() == 16
    assert check(since=time.time() - 50) == 10
    ordered = jobs_of(lambda job: job.data.logs.tables["actions"].frame.collect(), rules=Rules.parsed(_RULE))
    assert_frame_equal(*ordered, check_column_order=False)


_RULE = '[[rule]]\nname = "first"\nquery = "SELECT account FROM actions LIMIT 1"\nsays = "Came first"'


def test_erasure_and_expiry_reach_the_cache(studio, address, tmp_path, monkeypatch):
    def cached_accounts():
        files = [path for path in (tmp_path / "scratch").rglob("*") if path.name.isdigit() and path.is_file()]
        return {account for path in files for account in pl.read_parquet(path)["account"]}

    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    monkeypatch.setattr(jobs, "ROWS_WORTH_A_PROCESS", 0)
    studio.post("chat", said("gone", time=time.time()) + said("old", time=time.time() - 9 * DAY))
    with refresher_of(studio.db):
        refresh.refresh(studio.db, studio.settings)
        assert cached_accounts() == {"gone", "old"}
        assert studio.client.delete("/v1/accounts/gone").is_success
        assert not list((tmp_path / "scratch").iterdir())
        refresh.refresh(studio.db, studio.settings)
        assert cached_accounts() == {"old"}
        with Database(address) as another_server:
            privacy.expire(another_server, retain_days=5)
        refresh.refresh_if_due(studio.db, studio.settings)
        assert not list((tmp_path / "scratch").iterdir())
