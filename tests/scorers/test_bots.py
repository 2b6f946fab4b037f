import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score

import playtell
from playtell.scorers.classifier import training
from playtell.scorers.classifier.estimator import ClassifierSettings
from playtell.scorers.classifier.training import _mislabelled_from
from playtell.simulation import World
from playtell.simulation.cast import Shares


def totals(count, bots, seed=0, shift=0.0):
    """Two columns in which the first `bots` accounts stand out, and one of noise."""
    rng, is_bot = np.random.default_rng(seed), np.arange(count) < bots
    values = {
        name: np.exp(rng.normal(shift + lift * is_bot)) for name, lift in (("hours", 4), ("gold", 4), ("pets", 0))
    }
    features = pl.DataFrame({"account": [f"a{seed}-{i:04}" for i in range(count)], **values})
    return features, features.select("account", label=pl.Series(np.where(is_bot, "bot", "human")))


def scan(features, **options):
    return playtell.scan({"features": features}, only="bots", **options)


def verdicts(findings, accounts):
    return findings.bots.filter(pl.col("account").is_in(accounts.implode()))["verdict"]


def test_full_labels_hold_the_budget_on_new_accounts():
    features, labels = totals(5000, 100)
    new, _ = totals(4000, 100, seed=1)
    findings = scan(new, model=playtell.train({"features": features}, labels=labels))
    assert findings.summary["questions"]["bots"]["basis"] == "measured"
    assert (verdicts(findings, new["account"][100:]) == "flagged").mean() <= 0.003
    assert (verdicts(findings, new["account"][:100]) != "clear").mean() >= 0.95


def test_an_account_is_scored_without_its_own_label():
    features, labels = totals(400, 0)
    noise = labels.with_columns(label=pl.Series(np.where(np.arange(400) % 4, "human", "bot")))
    rows = scan(features, labels=noise).bots
    assert average_precision_score(rows["label"] == "bot", rows["score"]) < 0.35


def test_a_ban_list_finds_the_bots_that_it_missed():
    features, _ = totals(1500, 100)
    findings = scan(features, labels=features.select("account").head(50))
    assert findings.summary["questions"]["bots"]["basis"] == "estimated"
    assert (verdicts(findings, features["account"][50:100]) != "clear").mean() >= 0.8  # 0.88 to 1 over seeds
    assert (verdicts(findings, features["account"][100:]) == "flagged").sum() <= 4
    assert "typical player" in findings.bots["reasons"][0]
    share = findings.summary["questions"]["bots"]["share_of_bots"]
    assert 0.04 < share["low"] <= 100 / 1500 <= share["high"] < 0.1


def test_a_short_ban_list_keeps_the_budget_though_some_people_look_just_like_its_bots():
    features, _ = totals(2000, 60)
    # Only the first sixteen are bots, and half of those are banned.
    rows = scan(features, labels=features["account"].head(8)).bots.filter(pl.col("label").is_null())
    people = rows.filter(pl.col("account") >= features["account"][16])
    assert (people["verdict"] == "flagged").sum() <= 6
    capped = rows.filter(pl.col("score") >= 0.6, verdict="review")
    assert capped.height > 10
    assert capped["reasons"].str.contains("too few bans to tell").all()


def test_a_random_ban_list_flags_nobody():
    features, _ = totals(1000, 0)
    assert "flagged" not in verdicts(
        scan(features, labels=features.select("account").head(50)), features["account"][50:]
    )


def test_own_features_without_labels_are_unknown():
    findings = scan(totals(100, 10)[0])
    assert set(findings.bots["verdict"]) == {"unknown"}
    assert "needs labels" in findings.summary["questions"]["bots"]["notes"][0]


def test_another_population_is_not_flagged():
    features, labels = totals(600, 60)
    findings = scan(totals(500, 0, seed=1, shift=4)[0], model=playtell.train({"features": features}, labels=labels))
    assert findings.answers["bots"].drifted
    assert "flagged" not in findings.bots["verdict"]
    assert (findings.bots["verdict"] == "review").mean() <= 0.02


def test_a_population_that_is_mostly_bots_does_not_become_the_yardstick():
    features, labels = totals(600, 60)
    model = playtell.train({"features": features}, labels=labels)
    overrun = totals(300, 200, seed=1)[0].with_columns(pl.col("pets") * 5)
    findings = scan(overrun, model=model)
    assert findings.answers["bots"].drifted
    assert (verdicts(findings, overrun["account"][:200]) == "review").mean() >= 0.8
    assert (verdicts(findings, overrun["account"][200:]) == "review").mean() <= 0.05


def test_a_tenth_of_wrong_labels_hides_no_bots_and_is_listed():
    features, labels = totals(800, 240)
    wrong = pl.row_index() % 10 == 0
    labels = labels.with_columns(
        label=pl.when(wrong).then(pl.col("label").replace({"bot": "human", "human": "bot"})).otherwise("label")
    )
    findings = scan(features, labels=labels)
    assert (verdicts(findings, features["account"][:240]) != "clear").mean() >= 0.9
    assert labels.filter(wrong)["account"].is_in(findings.tables["doubtful_labels"]["account"].implode()).mean() >= 0.5


def test_two_kinds_of_player_are_not_taken_for_wrong_labels():
    rng = np.random.default_rng(0)
    bots, innocents = (np.where(rng.random(count) < 0.8, 0, -6) + rng.normal(0, 0.3, count) for count in (30, 300))
    assert _mislabelled_from(bots, innocents, ClassifierSettings()) is None
    bots, innocents = np.sort(bots), np.sort(innocents)
    bots[8:], innocents[:-20] = bots[8:].clip(-1), rng.normal(-6, 0.3, 280)
    assert -5 < _mislabelled_from(bots, innocents, ClassifierSettings()) < -1


def test_identifiers_and_copies_of_the_label_are_left_out_and_named():
    features, labels = totals(300, 40)
    leaky = features.with_columns(
        user_id=pl.int_range(300),
        closed=pl.int_range(300) < 40,
        is_bot=pl.int_range(300) < 40,
        target_switches=pl.int_range(300) % 7,
        skill_index=pl.int_range(300) % 11,
    )
    notes = " ".join(scan(leaky, labels=labels).summary["questions"]["bots"]["notes"])
    assert all(f"The column {name} was left out" in notes for name in ("user_id", "closed", "is_bot"))
    assert "target_switches" not in notes
    assert "skill_index" not in notes


def test_doubtful_labels_are_listed_and_exempt_accounts_are_not_judged():
    features, labels = totals(600, 60)
    changes = pl.DataFrame({"account": ["a0-0000", "a0-0300", "nobody"], "label": ["exempt", "bot", "human"]})
    plain = features.with_columns(pl.when(account="a0-0300").then(0.1).otherwise(pl.col("hours", "gold")).name.keep())
    findings = scan(plain, labels=labels.update(changes, on="account", how="full"))
    assert {"a0-0300", "nobody"} <= set(findings.tables["doubtful_labels"]["account"])
    assert findings.bots.filter(account="a0-0000").select("verdict", "label").row(0) == ("unknown", "exempt")


def test_labels_with_no_bot_in_the_logs_are_a_note():
    findings = scan(totals(50, 5)[0], labels=pl.DataFrame({"account": ["somebody else"]}))
    assert "No account of the labels is in these logs" in findings.summary["notes"][0]


def test_the_fused_ranking_beats_every_single_signal():
    world = World(160, sessions=3, shares=Shares(bots=0.25))
    labels = world.truth()["labels"]
    rows = playtell.scan(world.logs(), labels=labels.select("account", "label"), only="bots").bots
    precision = {
        column: average_precision_score(rows["label"] == "bot", rows[column].fill_null(0))
        for column in rows.columns
        if column.endswith("score")
    }
    assert len(precision) == 8
    assert precision.pop("score") > max(precision.values())


def test_a_ring_holds_one_program_and_traders_are_never_flagged_without_labels():
    world = World(300, ("chat",), shares=Shares(bots=0.1, traders=0.05))
    rows = playtell.scan(world.logs(), only="bots").bots.join(world.cast.drop("name"), on="account")
    assert "flagged" not in rows.filter(role="trader")["verdict"]
    assert rows.filter(role="bot")["ring"].count() >= 6
    assert rows.filter(role="player")["ring"].count() == 0


def test_plentiful_strokes_are_learned_in_two_folds_as_well_as_in_three(monkeypatch):
    world = World(60, ("pointer",), sessions=2, shares=Shares(bots=0.3, takeovers=0))
    monkeypatch.setattr(training, "ENOUGH_WINDOWS", 200)
    fits, boost = [], training.boost
    monkeypatch.setattr(training, "boost", lambda *given, **named: fits.append(given[1]) or boost(*given, **named))
    rows = playtell.scan(world.logs(), labels=world.truth()["labels"].select("account", "label"), only="bots").bots
    assert fits.count(200) == 4  # from the labels and from forgeries
    assert average_precision_score(rows["label"] == "bot", rows["score"].fill_null(0)) > 0.95
    assert rows.filter(label="human", verdict="flagged").is_empty()
