import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

import playtell
from playtell.errors import InputError
from playtell.evaluation.metrics import Ranking
from playtell.papers.bots import classifiers
from playtell.papers.bots.learning import SELECTIONS, Cleaning
from playtell.pictures import Network, Scatter
from playtell.simulation import World
from playtell.simulation.cast import Shares

METHODS = ["forest", "logistic", "knn", "svm", "bayes", "tree", "rules", "kmeans", "best"]


@pytest.fixture(autouse=True)
def small_forests(monkeypatch):
    monkeypatch.setattr(classifiers, "FOREST_TREES", 15)


def world(tables=("profiles",), accounts=300, bots=0.2, seed=0, **settings):
    made = World(accounts, tables, sessions=2, seed=seed, shares=Shares(bots=bots), **settings)
    return made.logs(), made.truth()["labels"]


@pytest.fixture(scope="module")
def profiles():
    return world()


@pytest.fixture(scope="module")
def lesson():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(400, 8)).astype(np.float32)
    return z, z[:, 2] + z[:, 5] + rng.normal(0, 0.5, 400) > 0.5


def auc(found, labels):
    rows = labels.join(found.select("account", "score"), on="account")
    return Ranking.of((rows["label"] == "bot").to_numpy(), rows["score"].to_numpy()).auc


@pytest.mark.parametrize("method", METHODS)
def test_every_method_scans_and_explains(profiles, method):
    logs, labels = profiles
    findings = playtell.scan(logs, labels=labels, method=method, false_alarms=0.01)
    suspects = findings.bots.filter(pl.col("verdict").is_in(["flagged", "review"]))
    assert auc(findings.bots, labels) > 0.8
    assert suspects.height > 20
    assert suspects["reasons"].str.contains("typical player|most players").mean() > 0.8
    assert findings.bots.filter(label="human", verdict="flagged").height <= 3
    assert findings.summary["questions"]["bots"]["basis"] == "measured"


@pytest.mark.parametrize("method", METHODS)
def test_every_method_survives_the_model_file(profiles, method, tmp_path):
    logs, labels = profiles
    model = playtell.train(logs, labels=labels, method=method, out=tmp_path / "m")
    later, truth = world(seed=1)
    found = playtell.scan(later, model=tmp_path / "m").bots
    assert found.equals(playtell.scan(later, model=model).bots)
    assert auc(found, truth) > 0.75


@pytest.mark.parametrize(
    ("method", "reference"),
    [
        ("forest", lambda z, y: RandomForestClassifier(15, random_state=0).fit(z, y).predict_proba(z)[:, 1]),
        ("logistic", lambda z, y: LogisticRegression(tol=1e-8).fit(z, y).predict_proba(z)[:, 1]),
        ("svm", lambda z, y: expit(SVC(gamma="auto").fit(z, y).decision_function(z))),
        ("bayes", lambda z, y: expit(np.arcsinh(GaussianNB().fit(z, y).predict_log_proba(z) @ [-1, 1]))),
    ],
)
def test_plain_arrays_predict_as_scikit_learn_does(lesson, method, reference):
    found = expit(classifiers.LEARNERS[method](*lesson).log_odds(lesson[0]))
    assert found == pytest.approx(reference(*lesson), abs=0.002)


@pytest.mark.parametrize("method", ["knn", "forest"])
def test_a_scan_never_sees_an_accounts_own_label(profiles, method):
    logs, labels = profiles
    shuffled = labels.select("account", pl.col("label").shuffle(seed=0))
    assert auc(playtell.scan(logs, labels=shuffled, method=method).bots, shuffled) < 0.62


def test_cleaning_fills_gaps_and_drops_what_never_varies():
    x = np.array([[1, 7, np.nan], [3, 7, np.nan], [9, np.nan, np.nan], [np.nan, 7, np.nan]], np.float32)
    z = Cleaning.of(x)(x)
    assert z.shape == (4, 1)
    assert z[3] == z[1]


@pytest.mark.parametrize("select", sorted(SELECTIONS.keys() - {"variance"}))
def test_selection_keeps_the_features_that_matter(lesson, select):
    assert {2, 5} <= set(SELECTIONS[select](*lesson)) < set(range(8))


def test_variance_selection_drops_a_rare_flag():
    z = np.c_[np.arange(100) == 0, np.arange(100) % 2].astype(float)
    assert SELECTIONS["variance"](z, np.arange(100) < 50).tolist() == [1]


def test_a_ban_list_finds_the_unlisted_bots(profiles):
    logs, labels = profiles
    bans = labels.filter(label="bot").select("account").gather_every(2)
    findings = playtell.scan(logs, labels=bans, method="logistic")
    unlisted = findings.bots.filter(pl.col("label").is_null()).drop("label").join(labels, on="account")
    assert auc(unlisted, labels) > 0.9
    assert unlisted.filter(label="human", verdict="flagged").height <= 1
    assert findings.summary["questions"]["bots"]["basis"] == "estimated"


@pytest.mark.parametrize("threshold", [0.05, 0.9])
def test_the_threshold_moves(threshold):
    logs, labels = world(("profiles", "chat"), accounts=100, rows=3000)
    found = playtell.scan(logs, labels=labels, method="logistic", threshold=threshold, folds=3).bots
    expected = np.where(found["probability"] >= threshold, "flagged", "clear")
    assert found["verdict"].to_list() == expected.tolist()
    assert found["verdict"].n_unique() == 2


def test_a_login_is_checked_by_its_few_key_presses():
    logs, labels = world(("keys",), accounts=100, rows=30_000)
    model = playtell.train(logs, labels=labels, method="logistic")
    later, truth = world(("keys",), accounts=60, rows=18_000, seed=1)
    logins = later["keys"].sort("account", "time").group_by("account", maintain_order=True).head(60)
    assert auc(playtell.scan({"keys": logins}, model=model).bots, truth) > 0.75


def test_the_rules():
    plain = {"screen_name": "ann", "description": "Hello", "listed_count": 0, "verified": False}
    plain |= {"default_profile_image": False, "statuses_count": 5, "followers_count": 50, "friends_count": 50}
    two_signs = {"screen_name": "ann84", "description": None}
    three_signs = two_signs | {"default_profile_image": True}
    cases = {
        "plain": {},
        "two signs": two_signs,
        "three signs": three_signs,
        "named": {"screen_name": "tide_bot"},
        "verified": three_signs | {"verified": True},
        "much listed": three_signs | {"listed_count": 16_001},
        "copier": two_signs,
        "copied": {},
        "curt": two_signs,
    }
    logs = {"profiles": pl.DataFrame([plain | case | {"account": name} for name, case in cases.items()])}
    lines = [f"all the {thing} of the realm are for sale" for thing in ("gems", "mounts", "guilds", "maps", "kings")]
    speakers = np.repeat(["copier", "copied", "curt"], 5)
    talk = pl.DataFrame({"account": speakers, "text": lines * 2 + ["ok"] * 5, "time": range(15)})

    def flagged(logs):
        return set(playtell.scan(logs, method="rules", threshold=0.5).bots.filter(verdict="flagged")["account"])

    assert flagged(logs) == {"three signs", "named"}
    assert flagged(logs | {"chat": talk}) == {"three signs", "named", "copier", "curt"}


@pytest.mark.parametrize("method", ["kmeans", "rules"])
def test_without_labels_nobody_in_a_clean_population_is_flagged(method):
    verdicts = playtell.scan(world(bots=0)[0], method=method).bots["verdict"]
    assert (verdicts == "clear").mean() >= 0.99
    assert "flagged" not in verdicts


def test_k_means_needs_no_labels_and_draws_the_pca_plot(profiles):
    logs, labels = profiles
    findings = playtell.scan(logs, method="kmeans", threshold=0.5)
    (plot,) = findings.answers["bots"].overview
    assert auc(findings.bots, labels) > 0.8
    assert isinstance(plot, Scatter)
    assert len(plot.groups["flagged"]) == findings.summary["questions"]["bots"]["flagged"]


def test_families_narrow_the_chat_features_and_the_network_is_drawn():
    logs, labels = world(("chat",), accounts=120, rows=4000)
    model = playtell.train(logs, labels=labels, method="logistic", families="network")
    centralities = ["degree", "betweenness", "closeness", "eigenvector"]
    assert [
        each.name for each in model.questions["bots"].scorers["published"].signals["chat"].features.inputs
    ] == centralities
    findings = playtell.scan(logs, labels=labels, method="logistic", families="diversity", threshold=0.5)
    network = findings.answers["bots"].overview[-1]
    assert isinstance(network, Network)
    assert network.focus
    assert {network.nodes[place] for place in network.focus} <= set(findings.bots.filter(verdict="flagged")["account"])


@pytest.mark.filterwarnings("error")
def test_profiles_that_say_nothing_are_unknown_to_a_model(profiles):
    logs, labels = profiles
    model = playtell.train(logs, labels=labels, method="knn")
    assert set(playtell.scan({"profiles": logs["profiles"].select("account")}, model=model).bots["verdict"]) == {
        "unknown"
    }


def test_a_model_does_not_flag_a_population_unlike_its_own(profiles):
    logs, labels = profiles
    model = playtell.train(logs, labels=labels, method="logistic")
    quiet = world(bots=0)[0]["profiles"].with_columns(pl.selectors.ends_with("_count") // 200)
    findings = playtell.scan({"profiles": quiet}, model=model)
    assert "flagged" not in findings.bots["verdict"]
    assert "The profiles data is unlike what the model learned from." in findings.answers["bots"].notes


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "forest", "labels": None}, "learns from --labels"),
        ({"method": "forest", "families": "smell"}, "no feature family 'smell'"),
        ({"method": "forest", "select": "luck"}, "no feature selection 'luck'"),
        ({"method": "kmeans", "select": "chi2"}, "takes no --select"),
        ({"method": "svm", "threshold": 1.5}, "probability"),
        ({"method": "svm", "labels": pl.DataFrame({"account": ["100001"]})}, "Too few labelled accounts"),
    ],
)
def test_refusals_name_their_cause(profiles, settings, message):
    with pytest.raises(InputError, match=message):
        playtell.scan(profiles[0], **{"labels": profiles[1]} | settings)
