import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from playtell.learning import linear
from playtell.learning.calibration import IDENTITY, Calibrator, from_a_list, posterior_of_innocence
from playtell.learning.fusion import HARMONIC, Fusion

innocents = st.lists(st.integers(-20, 20), min_size=1, max_size=80).map(lambda scores: np.array(scores, float))
SCORES = np.linspace(-20, 25, 50)


def fused(fusion, surprises, weights=1.0):
    """One row a source, and one column a subject."""
    surprises = np.array(surprises, float)
    weights, subject = np.broadcast_to(weights, surprises.shape), np.indices(surprises.shape)[1]
    return fusion(surprises.ravel(), weights.ravel(), subject.ravel(), surprises.shape[1])


def test_a_missing_signal_is_no_evidence():
    expected = [3, np.log10(500.5), np.nan]
    assert fused(HARMONIC, [[3, 3, np.nan], [np.nan, 0, np.nan]]) == pytest.approx(expected, nan_ok=True)


def test_evidence_of_no_weight_counts_in_full_and_dilutes_nothing():
    assert fused(HARMONIC, [[3, 1], [0, 5]], [[1], [0]]) == pytest.approx([3, 5])


@pytest.mark.parametrize("fusion", [HARMONIC, Fusion("stouffer")], ids=lambda fusion: fusion.rule)
def test_fusing_keeps_the_budget(fusion):
    surprises = -np.log10(np.random.default_rng(0).random((7, 200_000)))
    assert (fused(fusion, surprises) >= 3).mean() == pytest.approx(0.001, rel=0.25)


@given(innocents, st.floats(-30, 30), st.floats(-30, 30), innocents)
def test_bending_keeps_a_calibrator_rising_and_never_raises_it(scores, review, flag, others):
    calibrator = Calibrator.measured(scores, gap=5)
    for bent in calibrator.floored(review, flag), calibrator.checked(others):
        assert (np.diff(bent(SCORES)) >= -1e-9).all()
        assert (bent(SCORES) <= calibrator(SCORES) + 1e-9).all()


def test_what_fifteen_innocents_in_a_hundred_do_is_no_surprise():
    checked = IDENTITY.checked(np.r_[np.zeros(85), np.full(15, 8.0)])
    assert checked(np.array([8.0, 10.0])) == pytest.approx([0.81, 2.81], abs=0.01)


@pytest.mark.parametrize("count", [10, 50, 500])
@pytest.mark.parametrize("draw", ["normal", "exponential", "logistic", "gumbel"])
def test_a_tail_from_few_innocents_keeps_the_budget(draw, count):
    rng = np.random.default_rng(0)
    new = getattr(rng, draw)(size=50_000)
    rates = [(Calibrator.measured(getattr(rng, draw)(size=count))(new) >= 3).mean() for _ in range(100)]
    assert np.mean(rates) <= 0.0013


def test_the_mixture_counts_the_hidden_bots():
    rng = np.random.default_rng(0)
    innocent = posterior_of_innocence(rng.normal(3, 1, 200), np.r_[rng.normal(3, 1, 300), rng.normal(0, 1, 3000)])
    assert (1 - innocent).sum() == pytest.approx(300, rel=0.15)


def test_people_on_a_ban_list_hide_no_bots_and_cause_no_flags():
    rng = np.random.default_rng(0)
    people, hidden = rng.normal(-3, 1, 330), rng.normal(2.5, 0.8, 70)
    listed, unlisted = np.r_[rng.normal(2.5, 0.8, 80), rng.normal(-3, 1, 30)], np.r_[people, hidden]
    blurred, calibrator = from_a_list(listed, unlisted)[0], from_a_list(listed, unlisted, apart=4)[0]
    assert (blurred(hidden) >= 2).mean() < 0.5 < 0.9 < (calibrator(hidden) >= 2).mean()
    assert (calibrator(people) >= 2).mean() <= 0.01
    assert (calibrator(unlisted) >= 3).sum() <= (blurred(unlisted) >= 3).sum()


def test_logistic_regression_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(300, 3)), rng.uniform(0.5, 2, 300)
    y = x @ [2, -1, 0] + rng.logistic(size=300) > 0
    expected = LogisticRegression(fit_intercept=False, tol=1e-8).fit(x, y, weights).coef_[0]
    assert linear.logistic(x, y, weights, np.eye(3)) == pytest.approx(expected, abs=1e-4)

    others = LogisticRegression(fit_intercept=False, tol=1e-8).fit(x[:, ::2], y, weights).coef_[0]
    bounded = linear.logistic(x, y, weights, np.eye(3), least=np.array([0.1, 0, -np.inf]))
    assert bounded == pytest.approx([others[0], 0, others[1]], abs=1e-4)


def test_ngrams_count_characters_not_bytes():
    rows = linear.ngrams(pl.Series(["金币便宜", "", None, "ABCD", "abcd"]), np.ones(linear.BUCKETS, np.float32))
    assert np.diff(rows.indptr).tolist() == [10, 0, 0, 10, 10]
    assert (rows[[3]] @ rows[[4]].T).toarray().item() == pytest.approx(1)
