import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from playtell.evaluation.metrics import Ranking, Tally, figures, share_interval


def test_the_chat_papers_best_row():
    counts = Tally(true_alarms=1065, false_alarms=127, missed=39, cleared=6997)
    assert (counts.precision, counts.recall, counts.paper_f) == pytest.approx((0.893, 0.965, 0.920), abs=0.001)


def test_confusion_counts():
    guilty = np.array([1, 1, 1, 0, 0, 0, 0, 0, 0, 0], bool)
    alarms = np.array([1, 0, 0, 1, 1, 1, 0, 0, 0, 0], bool)
    assert Tally.of(guilty, alarms) == Tally(true_alarms=1, false_alarms=3, missed=2, cleared=4)


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 6)), max_size=40))
def test_rankings_with_ties_agree_with_scikit_learn(rows):
    guilty, scores = (np.array(column) for column in zip(*rows, (True, 3), (False, 3), strict=True))
    ranking = Ranking.of(guilty, scores)
    false, true, _ = reference.roc_curve(guilty, scores, drop_intermediate=False)
    assert ranking.auc == pytest.approx(reference.roc_auc_score(guilty, scores))
    assert ranking.average_precision == pytest.approx(reference.average_precision_score(guilty, scores))
    assert ranking.recall_at(0.2) == pytest.approx(true[false <= 0.2].max())
    assert ranking.equal_error_rate == pytest.approx(np.maximum(false, 1 - true).min())


def test_missing_scores_tie_in_last_place():
    assert Ranking.of(np.array([True, False, False]), np.array([np.nan, np.nan, -5])).auc == 0.25


@pytest.mark.parametrize("count", [0, 5])
def test_figures_with_nothing_to_count_are_nan(count):
    nobody = np.zeros(count, bool)
    found = figures(nobody, np.arange(count), nobody)
    assert all(math.isnan(found[name]) for name in ("precision", "recall", "auc", "auc_low", "equal_error_rate"))


def test_a_perfect_record_on_few_cases_has_a_wide_interval():
    guilty = np.arange(50) < 10
    assert share_interval(10, 10) == pytest.approx((0.7225, 1), abs=1e-4)
    assert figures(guilty, guilty * 1.0, guilty)["recall_low"] == pytest.approx(0.7225, abs=1e-4)


def test_clones_in_a_group_do_not_narrow_the_interval():
    guilty = np.repeat(np.arange(40) < 20, 25)
    scores = np.repeat(np.random.default_rng(0).normal(size=40), 25) + guilty
    apart, grouped = (figures(guilty, scores, scores > 0.5, groups) for groups in (None, np.arange(1000) // 25))
    assert grouped["auc_low"] < apart["auc_low"] < apart["auc"] < apart["auc_high"] < grouped["auc_high"]
