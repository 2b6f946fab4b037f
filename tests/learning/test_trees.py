import subprocess
import sys
from dataclasses import replace

import lightgbm
import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import RandomForestClassifier

from playtell.learning import boosting, trees
from playtell.learning.sampling import balanced_weights, fold_numbers, group_numbers, stratified, trimmed


def boost(x, y, trees=200, **parameters):
    samples = [boosting.ClassSample(x[y == kind], kind, (y == kind).mean()) for kind in (False, True)]
    return boosting.boost(samples, trees, **parameters)


@pytest.fixture(scope="module")
def sample():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1500, 5)).astype(np.float32)
    y = x[:, 0] + x[:, 1] * x[:, 2] + rng.normal(size=1500) > 0
    x[rng.random(1500) < 0.2, 1] = np.nan
    return x, y


def test_boosted_trees_give_lightgbms_own_scores(sample):
    x, y = sample
    options = {"objective": "binary", "verbosity": -1, "num_threads": 1, "monotone_constraints": [1, 0, 0, 0, -1]}
    options |= {"extra_trees": True, "learning_rate": 0.07}
    weights = np.linspace(0.5, 2, len(y))
    booster = lightgbm.train(options, lightgbm.Dataset(x, y, weight=weights, params=options), 20)
    converted = boosting._of_lightgbm(booster.model_to_string())
    np.testing.assert_allclose(converted.predict(x), booster.predict(x, raw_score=True), atol=1e-5)


def test_a_deep_forest_gives_scikit_learns_own_probabilities(sample):
    x, y = sample
    forest = RandomForestClassifier(5, random_state=0).fit(x, y)
    np.testing.assert_allclose(trees.Trees.of_sklearn(forest).predict(x), forest.predict_proba(x)[:, 1], atol=1e-6)


def test_contributions_add_up_and_credit_the_telling_feature(sample):
    x, y = sample
    model = boost(x, y, trees=40)
    moved = model.contributions(x)
    assert np.ptp(model.predict(x) - moved.sum(axis=1)) < 1e-4
    assert np.abs(moved).mean(axis=0).argmax() == 0


def test_one_stray_gap_does_not_teach_what_a_gap_means():
    x = np.random.default_rng(0).normal(size=(2000, 1))
    y = x[:, 0] > 1
    x[y.argmax()] = np.nan
    assert boost(x, y, trees=30, feature_fraction=1).predict(np.array([[np.nan]])) < 0


def test_nothing_to_learn_gives_a_constant():
    model = boost(np.zeros((8, 2)), np.arange(8) % 2)
    assert model.predict(np.ones((2, 2))).tolist() == [0, 0]


def test_trees_that_point_outside_themselves_are_refused(sample):
    model = boost(*sample, trees=2)
    with pytest.raises(ValueError, match="leads nowhere"):
        replace(model, left=model.left + 1000)


def test_folds_keep_groups_whole_and_share_out_the_positives():
    groups = pl.Series([f"g{i // 2}" for i in range(60)])
    positive = np.arange(60) < 12
    fold = fold_numbers(group_numbers(groups), 3, positive)
    assert (fold[::2] == fold[1::2]).all()
    assert np.bincount(fold[positive]).tolist() == [4, 4, 4]
    assert fold_numbers(group_numbers("renamed " + groups.str.reverse()), 3, positive).tolist() == fold.tolist()


def test_a_stratified_sample_keeps_the_rarer_class():
    rare = np.arange(1000) < 30
    kept = stratified(rare, ~rare, 100)
    assert (kept[rare].sum(), kept[~rare].sum()) == (30, 70)


def test_trimming_goes_on_until_it_settles():
    values = np.r_[np.zeros(96), 5, 5, 50, 500]
    left_out = trimmed(100, lambda out: values > 3 * values[~out].std(), rounds=9, settled=0.005)
    assert left_out.tolist() == (values > 0).tolist()


def test_balanced_weights_make_the_classes_equal():
    assert balanced_weights(np.array([0, 0, 0, 1])) == pytest.approx([2 / 3, 2 / 3, 2 / 3, 2])


def test_training_skips_scikit_learn_and_leaves_lightgbm_whole_for_the_caller():
    program = """
import sys, numpy as np
from playtell.learning.boosting import ClassSample, boost
x = np.arange(40, dtype=np.float32)[:, None]
assert boost([ClassSample(x, False), ClassSample(x + 100, True)], 5).predict(x + 100).mean() > 0
assert "sklearn" not in sys.modules
import lightgbm, sklearn.base
assert issubclass(lightgbm.LGBMClassifier, sklearn.base.BaseEstimator)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
