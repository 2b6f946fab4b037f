from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from identity.players import CROWD, crowd, played, suspects

import playtell
from playtell.errors import InputError
from playtell.papers import confusion as traces
from playtell.papers.confusion import CLASSIFIERS, Concept, candidate_pairs, concept_scores
from playtell.pictures import Dendrogram

SLIDES = np.array(
    [
        [0.6, 0.4, 0, 0, 0],
        [0.4, 0.55, 0.05, 0, 0],
        [0, 0, 0.8, 0.15, 0.05],
        [0, 0.05, 0, 0.7, 0.25],
        [0, 0, 0, 0.5, 0.5],
    ]
)


@pytest.fixture(scope="module")
def logs():
    """Accounts 3 and 3b are one player with one layout of hotkeys."""
    rows = played({account: [account] * (40 if account == 3 else 20) for account in range(8)}, size=240)
    second = (pl.col("account") == "3") & pl.col("session").str.contains("[13579]$")
    return {"actions": rows.with_columns(account=pl.when(second).then(pl.lit("3b")).otherwise("account"))}


def test_the_worked_example_of_the_slides():
    concept = Concept.around(SLIDES, [0, 1])
    assert concept.labels == [0, 1]
    assert concept.shares.tolist() == [0.4, 0.4, 0, 0, 0]
    assert concept.score == pytest.approx(0.8)
    pairs = candidate_pairs(SLIDES)
    assert pairs.select("a", "b", "concept").head(2).rows() == [(0, 1, 0.8), (3, 4, 0.75)]
    assert pairs["cluster"][0] == pytest.approx(0.49 / (0.52 * 0.4625) ** 0.5)


def test_a_label_that_swallows_another_has_no_cluster_score():
    assert candidate_pairs(np.array([[1.0, 0], [1, 0]])).rows() == [(0, 1, 1.0, 0.0)]


@given(arrays(float, (5, 5), elements=st.sampled_from([0, 0, 0.1, 0.25, 0.5])))
def test_a_pairs_score_is_that_of_the_best_concept_that_holds_it(confusion):
    lattice = [Concept.around(confusion, labels) for size in range(2, 6) for labels in combinations(range(5), size)]
    for a, b in combinations(range(5), 2):
        best = max(concept.score for concept in lattice if {a, b} <= set(concept.labels))
        assert concept_scores(confusion)[a, b] == pytest.approx(best)


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_each_classifier_confuses_the_alias(logs, classifier):
    findings = playtell.scan(logs, method="confusion", classifier=classifier, lambda_=0.7)
    assert suspects(findings.aliases).select("account_a", "account_b", "verdict").rows() == [("3", "3b", "review")]
    (dendrogram,) = findings.answers["aliases"].overview
    assert isinstance(dendrogram, Dendrogram)
    assert {dendrogram.leaves[leaf] for leaf in dendrogram.merges[0][:2]} == {"3", "3b"}


def test_theta_and_tau_decide_what_is_read(logs):
    assert playtell.scan(logs, method="confusion", theta=21).aliases.is_empty()
    blurred, sharp = (playtell.scan(logs, method="confusion", tau=tau).aliases.height for tau in (1, 90))
    assert blurred > sharp


def test_a_model_keeps_the_settings(logs):
    model = playtell.Model.from_bytes(playtell.train(logs, method="confusion", theta=21).to_bytes())
    assert playtell.scan(logs, model=model).aliases.is_empty()


@pytest.mark.parametrize("option", [{"classifier": "oracle"}, {"tau": 0}, {"theta": 0}, {"lambda_": 2}, {"gamma": 2}])
def test_bad_options_are_refused(logs, option):
    with pytest.raises(InputError, match=next(iter(option)).rstrip("_")):
        playtell.evaluate(logs, method="confusion", **option)


def test_too_many_accounts_are_refused(logs, monkeypatch):
    monkeypatch.setattr(traces, "MOST_ACCOUNTS", 5)
    with pytest.raises(InputError, match="at most 5 accounts"):
        playtell.scan(logs, method="confusion")


def test_evaluate_measures_both_questions():
    owners = pl.DataFrame({"account": ["3", "100"], "owner": ["x", "x"]})
    logs = {"actions": played(crowd(8) | {100: [3] * 8}), "owners": owners}
    slides, surrogates, known, swapped = (each.rows for each in playtell.evaluate(logs, repeats=1))
    assert slides["method"].str.split(" ").list.first().to_list() == ["default", *CLASSIFIERS] * 2
    assert slides.filter(method="default")["recall"].to_list() == [1, 1]
    assert surrogates["sessions"].to_list() == ["any", "1", "2 to 3", "4 to 9"]
    assert surrogates["true_pairs"][0] == surrogates["true_pairs"][1:].sum() < CROWD / 2
    assert surrogates["queued"][0] == 1
    assert known.select("sessions", "true_pairs", "flagged").rows() == [("any", 1, 1), ("4 to 9", 1, 1)]
    assert swapped["auc"][0] > 0.99


@pytest.mark.parametrize("rows", [played(crowd(1)), played({1: [1] * 6}), played({1: [1]}).head(1)])
def test_logs_that_cannot_be_measured_are_said_to_be(rows):
    with pytest.raises(InputError, match="nothing to measure"):
        playtell.evaluate({"actions": rows})


def test_the_default_beats_the_published_classifiers_on_real_games(real_data):
    slides = playtell.evaluate(real_data / "sc2-wcs2014", method="confusion", classifier="knn", repeats=1)[0].rows
    default, published = slides.filter(truth="surrogates")["average_precision"]
    assert default > published > 0.4
