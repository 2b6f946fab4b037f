import sys
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from arena import ROW, altered, honest, unbroken, with_steps

import playtell
from playtell.papers.lstm import LiveScorer
from playtell.papers.lstm.scorer import Scaler, smoothed

JITTER = np.random.default_rng(0).normal(0, 20, 128).view(complex)


@pytest.fixture(scope="module")
def model():
    network = pytest.importorskip("playtell.papers.lstm.network")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(network, "MOST_EPOCHS", 4)
        return playtell.train({"movement": honest(40)}, method="lstm")


@pytest.fixture(scope="module")
def cheating():
    rows = honest(8, seed=2)
    session = unbroken(rows)[0]
    return altered(rows, session, with_steps(300, JITTER)), session


def test_it_finds_jitter_and_survives_the_model_file(model, cheating, tmp_path):
    rows, session = cheating
    model.save(tmp_path / "lstm.playtell")
    found = playtell.scan({"movement": rows}, model=tmp_path / "lstm.playtell").anomalies
    assert found.equals(playtell.scan({"movement": rows}, model=model).anomalies)
    worst = found.row(0, named=True)
    assert (worst["session"], worst["kind"]) == (session, "erratic")
    assert 300 / 8 < (worst["start"] + worst["end"]) / 2 < 364 / 8


@pytest.mark.parametrize("rows_a_push", [7, 100])
def test_a_live_stream_scores_as_the_finished_log_does(model, cheating, rows_a_push):
    rows, session = cheating
    rows = rows.filter(pl.col("account") == session.split("-")[0], ROW.is_between(150, 400), ~ROW.is_between(200, 220))
    fitted = model.questions["anomalies"].fitted
    scorer = LiveScorer(fitted)
    pushes = rows.sort("time", "session").iter_slices(rows_a_push)
    live = pl.concat([scorer.push(some) for some in pushes]).sort("session", "time")
    whole = fitted.deviations(fitted.scores(fitted.scaler.segments(rows)))
    assert live["deviations"].to_numpy() == pytest.approx(whole, abs=1e-3, nan_ok=True)
    assert live.filter(pl.col("deviations") == pl.col("deviations").max())["session"][0] == session


def test_inputs_are_scaled_and_cut_at_gaps():
    rows = honest(2).filter(ROW < 100, ~ROW.is_between(41, 59))
    segments = Scaler.of(rows, "positions").segments(rows)
    assert segments.x.shape == (6 * 4, 32, 2)
    assert len(segments.place) == 6 * (40 + 39)
    assert segments.x.reshape(-1, 2)[segments.place].std(axis=0).max() == pytest.approx(1, abs=0.05)
    assert Scaler.of(rows, None).segments(rows).x.shape[2] > 2
    with pytest.raises(playtell.InputError, match="--inputs is velocities or positions"):
        Scaler.of(rows, "angles")


def test_scores_are_means_within_a_piece():
    scores = smoothed(np.r_[np.arange(17.0), np.ones(16)], np.array([0, 17, 33]))
    assert {step: scores[step] for step in np.flatnonzero(~np.isnan(scores))} == {15: 7.5, 16: 8.5, 32: 1}


def test_too_little_movement_is_refused():
    pytest.importorskip("torch")
    with pytest.raises(playtell.InputError, match="too little movement"):
        playtell.train({"movement": honest(2).head(50)}, method="lstm")


@pytest.fixture
def no_torch(monkeypatch):
    def find_spec(name, *_):
        if name == "torch":
            raise ModuleNotFoundError(name, name=name)

    monkeypatch.delitem(sys.modules, "torch", raising=False)
    monkeypatch.setattr(sys, "meta_path", [SimpleNamespace(find_spec=find_spec), *sys.meta_path])
    monkeypatch.delitem(sys.modules, "playtell.papers.lstm.network", raising=False)


def test_without_the_extra_the_method_says_how_to_install_it(no_torch):
    with pytest.raises(playtell.InputError, match="lstm extra"):
        playtell.evaluate({"movement": honest(12)}, method="lstm", folds=2, repeats=1)


def test_evaluate_leaves_the_network_out_unless_asked(no_torch):
    cases, overall, *_ = playtell.evaluate({"movement": honest(24)}, only="anomalies")
    assert "--method lstm" in cases.notes[-1]
    assert cases.rows.select("schedule", "share").n_unique() == cases.rows.height == 10
    assert overall.rows["method"].to_list() == ["default"]
    assert overall.rows["auc"][0] > 0.97
    assert overall.rows["false_alarm_rate"][0] < 0.03


def test_evaluate_sets_both_methods_side_by_side(monkeypatch):
    monkeypatch.setattr(pytest.importorskip("playtell.papers.lstm.network"), "MOST_EPOCHS", 1)
    tables = playtell.evaluate({"movement": honest(16, sessions=6)}, method="lstm", folds=2, repeats=1)
    injected, _, spliced, *_ = (table.rows for table in tables)
    for cases in (injected, spliced):
        assert cases.select("schedule", "share", "method").n_unique() == cases.height == 20
    assert spliced.filter(method="default", share="50%")["auc"].min() > 0.75
