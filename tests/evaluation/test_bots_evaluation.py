import polars as pl
import pytest

import playtell
from playtell.errors import InputError
from playtell.evaluation.bots import evaluate
from playtell.jobs import open_job
from playtell.papers.bots import classifiers
from playtell.signals.profiles import SIGNAL
from playtell.simulation import World
from playtell.simulation.cast import Shares

COUNTS = ["true_alarms", "false_alarms", "missed", "cleared"]


@pytest.fixture(autouse=True)
def small_forests(monkeypatch):
    monkeypatch.setattr(classifiers, "FOREST_TREES", 15)


def world(table, **settings):
    made = World(150, (table,), sessions=2, shares=Shares(bots=0.2), **settings)
    return made.logs(), made.truth()["labels"]


def test_profiles_compare_every_method_and_selection_on_one_measurement(monkeypatch):
    calls, measure = [], SIGNAL.published.measure
    monkeypatch.setattr(SIGNAL.published, "measure", lambda *arguments: calls.append(1) or measure(*arguments))
    logs, labels = world("profiles")
    methods, _, selections = playtell.evaluate(logs, labels=labels, folds=2)
    rows = methods.rows
    assert rows["method"].to_list() == ["default", *classifiers.LEARNERS, "rules", "kmeans"]
    assert set(rows.select(pl.col("true_alarms") + pl.col("missed"), pl.sum_horizontal(COUNTS).alias("n")).rows()) == {
        (30, 150)
    }
    assert rows.select(pl.col("auc").is_between("auc_low", "auc_high").all()).item()
    assert selections.rows["selection"].to_list() == ["none", "chi2", "variance", "gain", "wrapper", "embedded"]
    assert set(methods.pictures[0].groups) == {"bot", "other"}
    assert len(calls) == 1


def test_the_counts_are_those_of_a_scan():
    logs, labels = world("profiles")
    settings = {"labels": labels, "method": "logistic", "threshold": 0.3, "select": "gain"}
    row = playtell.evaluate(logs, **settings)[0].rows.row(1, named=True)
    flagged = playtell.scan(logs, **settings).bots.filter(verdict="flagged")["label"]
    assert (row["true_alarms"], row["false_alarms"]) == ((flagged == "bot").sum(), (flagged == "human").sum())
    assert row["counted_at"] == "probability 0.3"


def test_chat_has_the_layout_of_table_4():
    logs, labels = world("chat", rows=4000)
    methods, _, families = playtell.evaluate(logs, labels=labels, method="knn")
    assert families.rows["features"].to_list() == [
        "network, descriptive, diversity, text",
        "descriptive, diversity, text",
        "descriptive, diversity",
        "text",
    ]
    assert families.rows.select(COUNTS).n_unique() > 1
    assert "The published methods read chat (10 folds)." in methods.notes


def test_exempt_accounts_do_not_count_and_unlisted_ones_count_as_innocent():
    logs, labels = world("profiles")
    listed = pl.concat(
        [labels.filter(label="bot").head(20), labels.filter(label="human").head(7).with_columns(label=pl.lit("exempt"))]
    )
    table = playtell.evaluate(logs, labels=listed, method="rules")[0]
    assert table.rows.select(pl.sum_horizontal(COUNTS)).to_series().to_list() == [143, 143]
    assert table.notes[0].startswith("20 bots and 123 unlisted accounts")


def test_methods_with_too_few_labels_are_left_out_and_named():
    logs, labels = world("profiles")
    table = playtell.evaluate(logs, labels=labels.filter(label="bot").head(2))[0]
    assert table.rows["method"].to_list() == ["default", "rules", "kmeans"]
    assert "Too few labelled accounts have enough profiles data for svm." in table.notes


def test_without_labels_it_is_silent_unless_asked():
    logs = world("profiles")[0]
    with open_job([logs], {}) as job:
        assert evaluate(job) == []
    for asked in ({"only": "bots"}, {"method": "kmeans"}):
        with pytest.raises(InputError, match="needs --labels"):
            playtell.evaluate(logs, **asked)
