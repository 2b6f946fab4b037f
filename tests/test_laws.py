"""What holds for every registered question and signal, by their existing."""

from dataclasses import replace

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import playtell
from playtell import api
from playtell.learning.calibration import Calibrator
from playtell.logs import TABLES, Labels, Logs, Reading, Source, read_logs
from playtell.options import Options
from playtell.prose import stated
from playtell.questions import QUESTIONS, VERDICTS
from playtell.questions.answering import answer_from
from playtell.questions.decision import Decision
from playtell.runner import LocalRunner
from playtell.scorers import Evidence, Job
from playtell.signals import Dataset
from playtell.simulation import World
from playtell.simulation.cast import Shares
from playtell.simulation.world import SIMULATED

BUDGETS = (0.1, 0.01, 0.001, 0.0001, 1e-7)
ACCOUNTS = [f"a{number:03}" for number in range(100)]
every_question = pytest.mark.parametrize("question", QUESTIONS.values(), ids=QUESTIONS)
pieces = st.fixed_dictionaries(
    {
        "subject": st.integers(0, 5),
        "surprise": st.floats(0, 12),
        "weight": st.sampled_from([0.0, 0.25, 1.0]),
        "cap": st.sampled_from([None, "people do this too"]),
        "blind": st.sampled_from([None, "It cannot see"]),
        "signal": st.sampled_from(["chat", "keys"]),
    }
)


def job_of(table, rows, labels=None, false_alarms=0.001):
    logs = Logs({table: Source(rows.lazy(), rows.height, dated=True)}, labels)
    return Job(Dataset.of(logs, LocalRunner()), Options(false_alarms=false_alarms), labels)


EVERYONE = job_of("features", pl.DataFrame({"account": ACCOUNTS}))


def evidence_of(question, given):
    rows = pl.DataFrame(given, schema_overrides={"cap": pl.String, "blind": pl.String})
    rows = rows.with_columns(**dict.fromkeys(question.subject.key, pl.Series(ACCOUNTS).gather(rows["subject"])))
    return [Evidence([signal], own) for (signal,), own in rows.partition_by("signal", as_dict=True).items()]


def decided(question, given, false_alarms=0.001, decision=None, job=EVERYONE):
    job = replace(job, options=Options(false_alarms=false_alarms))
    answer = answer_from(
        replace(question, finish=None), decision or Decision(question.fusion), evidence_of(question, given), job
    )
    return answer.rows.sort(question.subject.key).with_columns(
        worse=-pl.col("verdict").cast(pl.Enum(VERDICTS)).to_physical().cast(int)
    )


@every_question
@settings(max_examples=10)
@given(st.lists(pieces, min_size=4, max_size=16))
def test_a_stricter_budget_never_raises_a_verdict_and_changes_no_score(question, given):
    lax, usual, strict = (decided(question, given, budget) for budget in BUDGETS[1:4])
    assert lax["score"].equals(strict["score"])
    assert (strict["worse"] <= usual["worse"]).all()
    assert (usual["worse"] <= lax["worse"]).all()


@every_question
@settings(max_examples=10)
@given(st.lists(pieces, min_size=4, max_size=16), st.lists(pieces, min_size=4, max_size=4))
def test_another_stretch_or_tell_never_lowers_a_score_or_a_verdict(question, given, more):
    more = [
        new | {"subject": old["subject"], "signal": old["signal"], "weight": 0.0}
        for old, new in zip(given, more, strict=False)
    ]
    before, after = decided(question, given), decided(question, [*given, *more])
    assert (after["score"] >= before["score"] - 1e-9).all()
    assert (after["worse"] >= before["worse"]).all()


@every_question
@pytest.mark.parametrize("budget", BUDGETS)
def test_a_cap_holds_at_any_budget_and_gives_its_cause(question, budget):
    capped = {
        "subject": 0,
        "surprise": 50.0,
        "weight": 1.0,
        "cap": "people do this too",
        "blind": None,
        "signal": "chat",
    }
    lifting = Decision(question.fusion, Calibrator.declared(0, 0.5))
    row = decided(question, [capped], budget, lifting).row(0, named=True)
    assert (row["verdict"], row["reasons"][-1]) == ("review", "It stops at review, because people do this too")


@pytest.mark.parametrize(
    ("counted", "order"), [(2.5, ["counted", "learned", "keys"]), (1.8, ["learned", "keys", "counted"])]
)
def test_what_a_signal_counted_is_told_first_if_it_reaches_review(counted, order):
    def said(signal, words, surprise, weight):
        rows = pl.DataFrame({"account": ACCOUNTS[:1], "surprise": surprise, "weight": weight})
        return Evidence([signal], rows.with_columns(grounds=pl.concat_list(stated(words))))

    evidence = [
        said("chat", "learned", 9.0, 1.0),
        said("keys", "keys", 5.0, 1.0),
        said("chat", "counted", counted, 0.0),
    ]
    bots = replace(QUESTIONS["bots"], finish=None)
    assert answer_from(bots, Decision(bots.fusion), evidence, EVERYONE).rows["reasons"][0].to_list() == order


@every_question
def test_blind_evidence_can_accuse_but_not_clear(question):
    blind = {"weight": 1.0, "cap": None, "blind": "It cannot see", "signal": "chat"}
    rows = decided(question, [blind | {"subject": 0, "surprise": 1.0}, blind | {"subject": 1, "surprise": 4.0}]).head(2)
    assert rows["verdict"].to_list() == ["unknown", "flagged"]
    assert (rows["score"][0], rows["reasons"][0].to_list()) == (pytest.approx(1 / 3), ["It cannot see"])


@pytest.mark.parametrize("question", [each for each in QUESTIONS.values() if each.label], ids=lambda each: each.name)
@given(st.lists(st.floats(0, 12), min_size=100, max_size=100), st.sampled_from([0.0, 1.0]))
def test_whatever_the_evidence_claims_the_known_innocents_keep_the_budget(question, claims, weight):
    fixed = {"weight": weight, "cap": None, "blind": None, "signal": "chat", "innocents": 100}
    given = [fixed | {"subject": subject, "surprise": claim} for subject, claim in enumerate(claims)]
    job = replace(EVERYONE, labels=Labels.of(pl.DataFrame({"account": ACCOUNTS, "label": "human"})))
    rows = decided(question, given, 0.01, Decision.fit(question, evidence_of(question, given), job), job)
    assert (rows["verdict"] == "flagged").sum() == 0
    assert (rows["verdict"] == "review").sum() <= 10


def test_innocents_who_are_not_in_the_logs_change_no_score():
    question = QUESTIONS["bots"]
    given = [
        {"subject": 0, "surprise": 4.0, "weight": 1.0, "cap": None, "blind": None, "signal": "chat", "innocents": 9}
    ]
    job = replace(EVERYONE, labels=Labels.of(pl.DataFrame({"account": ["elsewhere"], "label": "human"})))
    decision = Decision.fit(question, evidence_of(question, given), job)
    assert decided(question, given, decision=decision, job=job)["score"].equals(decided(question, given)["score"])


@pytest.fixture(scope="module", params=[table for table in SIMULATED if table != "reports"])
def world(request):
    """A table, its rows, and the findings on them."""
    table, shares = request.param, Shares(bots=0.1, aliases=0.1, takeovers=0.1, anomalies=0.1)
    world = World(32, (table,), rows=20_000, sessions=4, shares=shares)
    rows = read_logs([world.logs()], Reading()).tables[table].frame.collect()
    labels = Labels.of(world.truth()["labels"].select("account", "label").head(0 if table != "features" else 32))
    return table, rows, labels, api.answer(job_of(table, rows, labels))


def scores(findings, named=lambda account: account):
    return {
        question: answer.rows.select(
            pl.concat_list(named(pl.col("^account.*$"))).list.sort().alias("who"),
            pl.col("^session$"),
            "score",
            "verdict",
        ).sort(pl.exclude("score", "verdict"))
        for question, answer in findings.answers.items()
    }


def assert_same(first, second, tolerance=1e-5):
    assert list(first) == list(second)
    for question in first:
        assert_frame_equal(first[question], second[question], abs_tol=tolerance)


def test_ids_units_the_clocks_origin_and_the_order_of_rows_do_not_matter(world):
    table, rows, labels, usual = world
    ids = pl.selectors.by_name("account", "group", *TABLES[table].references, require_all=False).as_expr()
    changed = rows.with_columns(ids.str.reverse())
    if table == "movement":
        changed = changed.with_columns(pl.selectors.by_name("x", "y", "z", require_all=False) * 0.5)
    if "time" in rows.columns:
        changed = changed.with_columns(pl.col("time") + 7 * 86_400)
    moment = (
        pl.col("time")
        if "receiver" in rows.columns
        else pl.struct(pl.selectors.by_name("account", "time", require_all=False))
    )
    changed = changed.sort(moment.hash(1), maintain_order=True)  # equal times keep their order
    findings = api.answer(job_of(table, changed, Labels(labels.rows.with_columns(ids.str.reverse()))))
    assert_same(scores(usual), scores(findings, lambda account: account.str.reverse()), tolerance=0.01)


def test_a_stray_row_of_another_account_changes_no_verdict_of_a_model(world):
    table, rows, labels, _ = world
    rows = rows.drop("session", strict=False)
    stray = rows.head(1).with_columns(
        account=pl.lit("stray"), **({"session": pl.lit("s1")} if TABLES[table].events else {})
    )
    model = api.fit(job_of(table, rows, labels))
    before, after = (
        api.answer(job_of(table, each), model) for each in (rows, pl.concat([rows, stray], how="diagonal"))
    )
    for question, own in scores(before).items():
        both = own.join(scores(after)[question], on=own.columns[:-2], how="left")
        assert both["verdict"].ne_missing(both["verdict_right"]).mean() <= 0.04


@pytest.fixture(scope="module")
def mice():
    world = World(
        112, ("pointer", "actions"), rows=130_000, sessions=2, shares=Shares(bots=0.09, aliases=0, takeovers=0)
    )
    labels = world.truth()["labels"].select("account", "label")
    return world.logs(), labels, labels.filter(label="human")["account"]


@pytest.fixture(scope="module")
def mouse_model(mice):
    return playtell.train(mice[0], labels=mice[1], only="bots")


def test_a_tell_that_fifteen_known_innocents_show_flags_none_of_them(mice):
    logs, labels, humans = mice
    again = logs["pointer"].filter(pl.col("account").is_in(humans.head(15).implode()))
    rows = pl.concat(
        [logs["pointer"], again.with_columns(pl.col("time") + pl.duration(days=30), pl.col("session") + "b")]
    )
    findings = playtell.scan({"pointer": rows}, labels=labels, only="bots")
    assert "flagged" not in findings.bots.filter(label="human")["verdict"]
    assert findings.summary["questions"]["bots"]["basis"] == "extrapolated"
    assert set(findings.bots.filter(verdict="flagged")["basis"]) == {"extrapolated"}


def test_one_long_shift_stops_at_review_whatever_the_budget(mice, mouse_model):
    logs, _, humans = mice
    own = logs["actions"].filter(account=humans[0])
    shift = pl.concat(
        own.with_columns(pl.col("time") + pl.duration(minutes=10 * turn), session=pl.lit("long"))
        .filter(pl.col("time") < pl.col("time").min() + pl.duration(minutes=10))
        .head(2)
        for turn in range(43 * 6)
    )
    for budget in 0.001, 0.0001:
        found = playtell.scan(
            logs | {"actions": pl.concat([logs["actions"], shift])}, model=mouse_model, false_alarms=budget
        ).bots
        row = found.filter(account=humans[0]).row(0, named=True)
        assert row["verdict"] == "review"
        assert "without a break" in row["reasons"]


def test_a_persons_sessions_do_not_clear_a_programs_and_are_told_apart(mice, mouse_model):
    logs, _, humans = mice
    rows = logs["pointer"]
    bots = playtell.scan({"pointer": rows}, model=mouse_model).bots.filter(verdict="flagged")["account"]
    shared = rows.filter(account=humans[0]).with_columns(account=pl.lit(bots[0]), session="own " + pl.col("session"))
    others = rows.filter(pl.col("account") != humans[0])  # or the sessions would be copies
    findings = playtell.scan({"pointer": pl.concat([others, shared])}, model=mouse_model)
    row = findings.bots.filter(account=bots[0]).row(0, named=True)
    assert row["verdict"] in ("review", "flagged")
    assert "like a program in 2 of the 4 sessions" in row["reasons"]
    assert "own " not in row["reasons"].partition("sessions examined")[2].partition("”")[0]


def test_the_first_events_of_a_new_session_accuse_nobody(mice, mouse_model):
    rows = mice[0]["pointer"]
    begun = rows.group_by("account").head(10).select(rows.columns)
    begun = begun.with_columns(pl.col("time") + pl.duration(days=30), session=pl.lit("new"))
    before, after = (
        playtell.scan({"pointer": each}, model=mouse_model).bots.filter(pl.col("verdict").is_in(["review", "flagged"]))
        for each in (rows, pl.concat([rows, begun]))
    )
    assert set(after["account"]) == set(before["account"]) != set()


def test_a_model_finds_no_drift_in_its_own_training_data(mice, mouse_model):
    assert playtell.scan(mice[0], model=mouse_model).answers["bots"].drift == pytest.approx(
        {"pointer": 0, "actions": 0}, abs=0.05
    )
