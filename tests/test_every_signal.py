"""The checks that a signal passes by existing."""

import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from playtell import Model, api
from playtell.logs import TABLES, Logs, Reading, Source, read_logs
from playtell.model import archive
from playtell.runner import LocalRunner, Partitions
from playtell.scorers import Job
from playtell.signals import Dataset
from playtell.simulation import World
from playtell.simulation.cast import Shares
from playtell.simulation.world import SIMULATED

BUILT_IN = [table for table in SIMULATED if table != "reports"]  # which answer no question


@pytest.fixture(scope="module", params=BUILT_IN)
def table(request):
    return request.param


@pytest.fixture(scope="module")
def rows(table):
    logs = World(36, (table,), sessions=4, shares=Shares(bots=0.1, aliases=0.1, takeovers=0.1, anomalies=0.1)).logs()
    return read_logs([logs], Reading()).tables[table].frame.collect()


def job_of(table, rows, runner=None):
    return Job(Dataset(Logs({table: Source(rows.lazy(), rows.height, dated=True)}), runner or LocalRunner()))


@pytest.fixture(scope="module")
def model(table, rows):
    return api.fit(job_of(table, rows))


@pytest.fixture(scope="module")
def usual(table, rows):
    return api.answer(job_of(table, rows))


def assert_same(first, second):
    assert list(first.answers) == list(second.answers)
    for question in first.answers:
        assert_frame_equal(first.frame(question), second.frame(question), abs_tol=1e-5)


def assert_sound(findings):
    for answer in findings.answers.values():
        rows = answer.rows
        assert rows["score"].drop_nulls().is_between(0, 1).all()
        assert rows.filter(pl.col("verdict") != "unknown")["score"].null_count() == 0
        assert (rows.filter(verdict="unknown")["reasons"].list.len() == 1).all()
        suspects = rows.filter(pl.col("verdict").is_in(["flagged", "review"]))
        assert suspects["reasons"].list.len().is_between(1, 3).all()
        assert len(answer.illustrate(suspects.head(3))) == suspects.head(3).height


def test_findings_are_sound(usual):
    assert_sound(usual)


@pytest.mark.parametrize("height", [0, 1])
def test_next_to_no_rows_accuse_nobody(table, rows, model, height):
    for trained in (None, model):
        for answer in api.answer(job_of(table, rows.head(height)), trained).answers.values():
            assert "flagged" not in answer.rows["verdict"]
            assert set(answer.rows["verdict"]) <= {"unknown"} or not TABLES[table].events


def test_partitions_do_not_matter(table, rows, usual):
    with LocalRunner(rows_per_part=rows.height // 5, rows_in_memory=0) as runner:
        assert_same(usual, api.answer(job_of(table, rows, runner)))


@pytest.mark.parametrize("with_model", [False, True])
def test_the_questions_share_one_pass_and_find_the_same_apart(table, rows, model, with_model, monkeypatch):
    job, trained, visits, visit = job_of(table, rows), model if with_model else None, [], Partitions._visit

    def recorded(parts, passes):
        of_a_sample = not getattr(passes[0].function, "complete", True)
        if parts is job.data.events(table).by_account and passes[0].columns is None and not of_a_sample:
            visits.append(passes)
        return visit(parts, passes)

    monkeypatch.setattr(Partitions, "_visit", recorded)
    together = api.answer(job, trained)
    # Without a model, stretches are scored by trees that the first pass teaches.
    assert len(visits) <= 1 + (table == "movement" and not with_model)
    assert not job.data.events(table).by_account._expected._results
    monkeypatch.setattr(Partitions, "expect", lambda *_, **__: None)
    assert_same(together, api.answer(job_of(table, rows), trained))


def test_optional_columns_may_be_missing(table, rows, model):
    bare = rows.drop(set(TABLES[table].columns) - {"account", *TABLES[table].required}, strict=False)
    assert_sound(api.answer(job_of(table, bare)))
    assert_sound(api.answer(job_of(table, bare), model))


@pytest.mark.parametrize("tick", [0.1, 60])
def test_a_coarse_clock_flags_no_more_people(table, rows, tick):
    if "time" not in rows.columns:
        pytest.skip("no clock")
    coarse = rows.with_columns((pl.col("time") / tick).floor() * tick)
    findings = api.answer(job_of(table, coarse))
    assert_sound(findings)
    assert findings.bots is None or (findings.bots["verdict"] == "flagged").sum() <= 4


def test_a_saved_model_gives_the_same_findings_and_holds_no_id(table, rows, model):
    loaded = Model.from_bytes(model.to_bytes())
    assert_same(api.answer(job_of(table, rows), model), api.answer(job_of(table, rows), loaded))
    stored = pickle.dumps(archive.read(model.to_bytes(), "model"))
    assert not any(account.encode() in stored for account in rows["account"].unique())


def test_features_are_declared_once_and_their_sentences_fill_in(table, rows):
    data = job_of(table, rows).data
    (signal,) = data.signals
    for meter in filter(None, (signal.meter, signal.published)):
        features = meter.features(meter.learn(data.events(table)))
        assert len({feature.name for feature in features}) == len(features)
        assert all(
            "{}"
            not in (feature if feature.facts else feature.alone()).sentence.format(
                *feature.facts or [feature.show(np.float64(0.5))], quote=feature.term
            )
            for feature in features
            if feature.sentence
        )


def test_a_partial_job_judges_an_account_the_same_alone_and_in_company(table, rows, model):
    if not TABLES[table].events:
        pytest.skip("whether a blank is missing depends on the rest of its column")
    if "bots" not in model.questions:
        pytest.skip("only bots are scored apart")
    accounts = rows["account"].unique().sort()

    def first_score(count):
        some = rows.filter(pl.col("account").is_in(accounts.head(count).implode()))
        bots = api.answer(replace(job_of(table, some), partial=True), Model({"bots": model.questions["bots"]})).bots
        return bots.filter(account=accounts[0])["score"].item()

    assert first_score(1) == pytest.approx(first_score(9), abs=1e-5)
