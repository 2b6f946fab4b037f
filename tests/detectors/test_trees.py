from dataclasses import replace

import lightgbm
import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import RandomForestClassifier

from playtell.detectors import lightgbm_library, trees
from playtell.detectors.folds import balanced_weights, fold_numbers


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
    converted = trees._of_lightgbm(lightgbm_library.train(x, y, weights, 20, options))
    np.testing.assert_allclose(converted.predict(x), booster.predict(x, raw_score=True), atol=1e-5)


def test_a_deep_forest_gives_scikit_learns_own_probabilities(sample):
    x, y = sample
    forest = RandomForestClassifier(5, random_state=0).fit(x, y)
    np.testing.assert_allclose(trees.Trees.of_sklearn(forest).predict(x), forest.predict_proba(x)[:, 1], atol=1e-6)


def test_contributions_add_up_and_credit_the_telling_feature(sample):
    x, y = sample
    model = trees.boost(x, y, trees=40)
    moved = model.contributions(x)
    assert np.ptp(model.predict(x) - moved.sum(axis=1)) < 1e-4
    assert np.abs(moved).mean(axis=0).argmax() == 0


def test_one_stray_gap_does_not_teach_what_a_gap_means():
    x = np.random.default_rng(0).normal(size=(2000, 1))
    y = x[:, 0] > 1
    x[y.argmax()] = np.nan
    assert trees.boost(x, y, trees=30, columns=1).predict(np.array([[np.nan]])) < 0


def test_nothing_to_learn_gives_a_constant():
    model = trees.boost(np.zeros((8, 2)), np.arange(8) % 2)
    assert model.predict(np.ones((2, 2))).tolist() == [0, 0]


def test_trees_that_point_outside_themselves_are_refused(sample):
    model = trees.boost(*sample, trees=2)
    with pytest.raises(ValueError, match="leads nowhere"):
        replace(model, left=model.left + 1000)


def test_folds_keep_groups_whole_and_share_out_the_positives():
    groups = pl.Series([f"g{i // 2}" for i in range(60)])
    positive = np.arange(60) < 12
    fold = fold_numbers(groups, 3, positive)
    assert (fold[::2] == fold[1::2]).all()
    assert np.bincount(fold[positive]).tolist() == [4, 4, 4]
    assert fold_numbers(groups.reverse(), 3, positive[::-1]).tolist() == fold[::-1].tolist()


def test_balanced_weights_make_the_classes_equal():
    assert balanced_weights(np.array([0, 0, 0, 1])) == pytest.approx([2 / 3, 2 / 3, 2 / 3, 2])
