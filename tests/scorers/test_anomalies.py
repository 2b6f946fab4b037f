from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from arena import ROW, altered, honest, jumping, unbroken, with_steps

import playtell
from playtell.jobs import open_job
from playtell.questions.answering import accounts_beyond_chance
from playtell.simulation import World
from playtell.simulation.cast import Shares

FAR = 9000 + 9000j
LEGS = np.repeat(24 * np.exp(1j * np.array([0.3, 2.0, 4.1, 1.1])), 14)


@pytest.fixture(scope="module")
def model():
    return playtell.train({"movement": honest(60)}, only="anomalies")


@pytest.fixture(scope="module")
def rows():
    return honest(30, seed=1)


@pytest.fixture(scope="module")
def calm(rows):
    return unbroken(rows)


def scan(rows, model, **options):
    return playtell.scan({"movement": rows}, model=model, only="anomalies", **options)


def verdict(findings, session):
    return findings.anomalies.filter(session=session).row(0, named=True)


def teleporters(findings):
    return set(findings.tables["stretches"].filter(kind="teleport")["session"])


def during(session, first, stop):
    return (pl.col("session") == session) & ROW.is_between(first, stop, closed="left")


def test_honest_players_and_their_respawns_are_clear(model, rows):
    findings = scan(rows, model)
    assert (rows["x"].diff().abs() > 1000).sum() > 60
    assert findings.anomalies.height == 90
    assert (findings.anomalies["verdict"] == "clear").sum() >= 87
    assert "flagged" not in findings.anomalies["verdict"]
    assert not teleporters(findings)


@pytest.mark.parametrize(
    ("kind", "steps", "said"),
    [
        ("teleport", [600 + 800j], "Jumps 1,000 units in 125 ms"),
        ("erratic", np.random.default_rng(0).normal(0, 18, 112).view(complex), "Jitters for"),
        ("scripted", LEGS, "Holds a speed of 1"),
        ("speed", 65 * np.exp(0.05j * np.arange(56)), "Moves at "),
        ("speed", 200 * np.exp(0.02j * np.arange(24)), "Covers 4,800 units in 3 s"),
    ],
)
def test_the_kind_and_the_seconds_are_given(model, rows, calm, kind, steps, said):
    found = verdict(scan(altered(rows, calm[0], with_steps(300, steps)), model), calm[0])
    assert (found["verdict"], found["kind"]) == ("review" if kind == "speed" else "flagged", kind)
    assert found["start"] == pytest.approx(299 / 8, abs=2)
    assert found["end"] == pytest.approx((299 + len(steps)) / 8, abs=2)
    assert found["reasons"].startswith(said)


def test_every_stretch_is_listed_and_drawn(model, rows, calm):
    cheating = altered(altered(rows, calm[0], with_steps(200, LEGS)), calm[0], with_steps(400, [2000]))
    with open_job([{"movement": cheating}], {"only": "anomalies"}) as job:
        findings = playtell.api.answer(job, model)
        answer = findings.answers["anomalies"]
        [[track], none] = answer.illustrate(pl.concat([answer.rows.filter(session=calm[0]), answer.rows.tail(1)]))
    stretches = findings.tables["stretches"].filter(session=calm[0]).sort("start")
    assert stretches["kind"].to_list() == ["scripted", "teleport"]
    assert findings.tables["anomaly_accounts"]["account"][0] == calm[0].split("-")[0]
    assert none == []
    assert len(track.times) == len(track.points) == len(track.speeds)
    assert track.times[0] < track.stretch[0] < track.stretch[1] < track.times[-1]
    assert max(track.speeds) > track.usual_speeds[1]


@pytest.mark.parametrize("event", ["spawn", "teleport"])
def test_a_marked_jump_is_legitimate(model, rows, calm, event):
    jumped = altered(altered(rows, calm[0], jumping(300, FAR)), calm[1], jumping(300, -FAR))
    marked = jumped.with_columns(event=pl.when(during(calm[0], 300, 301)).then(pl.lit(event)))
    assert teleporters(scan(marked, model)) == {calm[1]}


def test_a_change_of_map_is_legitimate(model, rows, calm):
    jumped = altered(altered(rows, calm[0], jumping(300, FAR)), calm[1], jumping(300, -FAR))
    named = jumped.with_columns(map=pl.when(during(calm[0], 300, 302)).then(pl.lit("cave")).otherwise(pl.lit("field")))
    assert teleporters(scan(named, model)) == {calm[1]}


def test_a_gap_is_legitimate_but_a_short_dropout_hides_nothing(model, rows, calm):
    jumped = altered(altered(rows, calm[0], jumping(300, FAR)), calm[1], with_steps(300, [1000j]))
    findings = scan(jumped.filter(~during(calm[0], 260, 300), ~during(calm[1], 292, 300)), model)
    assert teleporters(findings) == {calm[1]}
    assert verdict(findings, calm[1])["verdict"] == "flagged"


def test_a_round_reset_is_legitimate_wherever_it_puts_the_players(model, rows, calm):
    for number, session in enumerate(calm[:6]):
        rows = altered(rows, session, jumping(300, FAR * (1 + number)))
    assert teleporters(scan(rows, model)) == set(calm[:6])
    together = rows.with_columns(pl.col("session").replace(calm[:6], "match"))
    assert not teleporters(scan(together, model))


def test_a_portal_that_many_use_is_legitimate_but_its_exit_is_no_excuse(model, rows, calm):
    for session in calm[:7]:
        # Each arrives near the portal by a marked jump.
        rows = altered(rows, session, jumping(300, FAR, start=-FAR))
    rows = rows.with_columns(event=pl.when(pl.col("session").is_in(calm[:7]) & (ROW == 200)).then(pl.lit("teleport")))
    assert teleporters(scan(altered(rows, calm[7], jumping(300, FAR)), model)) == {calm[7]}


def test_a_lift_that_many_ride_is_legitimate(model, rows, calm):
    ride = with_steps(300, np.full(30, 150j))
    for session in calm[:7]:
        rows = altered(altered(rows, session, jumping(290, FAR)), session, with_steps(291, np.zeros(9)))
        rows = altered(rows, session, ride)
    rows = rows.with_columns(event=pl.when(pl.col("session").is_in(calm[:7]) & (ROW == 290)).then(pl.lit("teleport")))
    suspects = scan(altered(rows, calm[7], ride), model).anomalies.filter(kind="speed")
    assert suspects["session"].to_list() == [calm[7]]


def test_cheaters_who_share_a_destination_do_not_excuse_each_other(model, rows, calm):
    for session in calm[:7]:
        rows = altered(rows, session, jumping(300, FAR))
    assert set(scan(rows, model).anomalies.filter(verdict="flagged")["session"]) == set(calm[:7])


def test_respawns_teach_where_the_spawns_are_even_for_one_player(model, rows):
    one = rows.filter(account=rows["account"][0])
    assert (one["x"].diff().abs() > 1000).sum() > 2
    assert not teleporters(scan(one, model))


def lagged(rows, how):
    """Lag in every session: for two seconds, or throughout."""
    late, time = ROW.is_between(300, 315), pl.col("time")
    if how == "bunched":
        return rows.with_columns(time=pl.when(late).then(316 / 8 - (316 - ROW) * 0.001).otherwise(time))
    if how == "jitter":
        return rows.with_columns(time=time + np.random.default_rng(0).uniform(0, 0.1, rows.height))
    if how == "frozen":
        return rows.with_columns(pl.when(~late).then(pl.col("x", "y")).forward_fill())
    if how == "snapped back":
        return rows.with_columns(pl.when(ROW < 316).then(pl.col("x", "y")).otherwise(pl.col("x", "y").shift(16)))
    return rows.with_columns(time=time.floor())


@pytest.mark.parametrize("how", ["bunched", "jitter", "frozen", "snapped back", "coarse clock"])
def test_lag_is_legitimate(model, rows, calm, how):
    # Only a few lag, so that it is not excused as something that everybody does.
    some = pl.col("session").is_in(calm[:7])
    findings = scan(pl.concat([lagged(rows.filter(some), how), rows.filter(~some)]), model)
    assert findings.anomalies.filter(some)["reasons"].to_list() == [None] * 7
    assert findings.summary["questions"]["anomalies"]["unknown"] == 0


def running(speed, steps):
    """A winding run with a person's uneven pace."""
    rng = np.random.default_rng(steps)
    return speed / 8 * (1 + 0.08 * rng.standard_normal(steps)) * np.exp(1j * np.cumsum(rng.normal(0, 0.12, steps)))


def faster(first, stop, times):
    """The player's own moves, sped up."""
    return lambda position: with_steps(first, times * np.diff(position)[first - 1 : stop - 1])(position)


def test_a_mount_that_many_ride_is_natural_and_a_faster_cheat_is_not(rows, calm):
    for session in calm[1:10]:
        rows = altered(rows, session, faster(200, 400, 3))
    found = scan(altered(rows, calm[0], with_steps(200, running(1500, 80))), None).anomalies
    assert "flagged" not in found["verdict"]
    assert found.filter(kind="speed").select("session", "verdict").rows() == [(calm[0], "review")]


@pytest.mark.parametrize("times", [1.6, 3, 8])
def test_a_mount_that_nobody_else_owns_stops_at_review_and_hides_no_teleport(model, rows, calm, times):
    for session in calm[:3]:
        rows = altered(rows, session, faster(160, 400, times))
    found = scan(altered(rows, calm[2], jumping(300, FAR)), model)
    assert [verdict(found, session)["verdict"] for session in calm[:3]] == ["review", "review", "flagged"]
    assert "a rare mount" in verdict(found, calm[0])["reasons"]


def test_a_mount_that_a_few_ride_stops_at_review():
    rows = honest(60)
    riders = unbroken(rows)[:6]
    for session in riders:
        rows = altered(rows, session, with_steps(200, running(700, 100)))
    found = scan(rows, None).anomalies.filter(pl.col("session").is_in(riders))
    assert set(found["verdict"]) == {"review"}
    assert all("several other players go as fast" in reasons for reasons in found["reasons"])


def test_a_held_key_stops_at_review(model, rows, calm):
    found = verdict(scan(altered(rows, calm[0], with_steps(200, np.full(200, 20 + 9j))), model), calm[0])
    assert found["verdict"] == "review"
    assert "holding one key" in found["reasons"]


@pytest.mark.parametrize(
    ("speeds", "sinking", "cause"),
    [
        (2000 * 0.8 ** np.arange(16), 0, "thrown by a blast"),
        (1000 * 0.7 ** np.arange(8), 0, "thrown by a blast"),
        (np.full(80, 1500), 15, "as a glider does"),
        (np.r_[np.linspace(200, 2000, 40), np.full(40, 2000), np.linspace(2000, 200, 30)], 0, "as a vehicle does"),
    ],
    ids=["explosion", "shove", "glider", "boat on ice"],
)
def test_speed_that_physics_explains_stops_at_review(model, rows, calm, speeds, sinking, cause):
    rows = altered(rows, calm[0], with_steps(200, speeds / 8 * np.exp(0.01j * np.arange(len(speeds)))))
    fallen = pl.when(session=calm[0]).then(sinking * (ROW - 199).clip(0, len(speeds))).otherwise(0)
    found = verdict(scan(rows.with_columns(pl.col("z") - fallen), model), calm[0])
    assert found["verdict"] == "review"
    assert cause in found["reasons"]


def test_a_passenger_goes_with_a_marked_driver_but_nobody_may_jump_to_him(model, rows, calm):
    for session, start in zip(calm, (-FAR, -FAR + 20, 2 * FAR), strict=False):
        rows = altered(rows, session, jumping(300, FAR, start=start))
    marked = during(calm[0], 300, 301) | (pl.col("session").is_in(calm[:3]) & (ROW == 200))
    assert teleporters(scan(rows.with_columns(event=pl.when(marked).then(pl.lit("teleport"))), model)) == {calm[2]}


@pytest.mark.parametrize(("turn", "weave"), [(0.04, 0), (0, 0), (0, 0.45)])
def test_some_seconds_of_running_where_one_looks_are_no_script(model, rows, calm, turn, weave):
    heading = turn * np.arange(28) + weave * np.sin(0.9 * np.arange(28))
    rows = altered(rows, calm[0], with_steps(200, 22 * np.exp(1j * heading)))
    assert verdict(scan(rows.with_columns(yaw=180.0), model), calm[0])["kind"] == "scripted"
    looking = pl.when(during(calm[0], 190, 238)).then((turn * (ROW - 200)).degrees()).otherwise("yaw")
    assert verdict(scan(rows.with_columns(yaw=looking), model), calm[0])["verdict"] == "clear"


def test_rubber_banding_is_legitimate(model, rows, calm):
    steps = running(230, 96)
    steps[8::12] = -2 * steps[7::12]
    assert verdict(scan(altered(rows, calm[0], with_steps(250, steps)), model), calm[0])["verdict"] == "clear"


def test_a_leap_upwards_is_a_teleport_and_a_fall_is_not(model, rows, calm):
    shift = pl.when(during(calm[0], 300, 600)).then(2000).when(during(calm[1], 300, 600)).then(-2000).otherwise(0)
    findings = scan(rows.with_columns(pl.col("z") + shift), model)
    assert teleporters(findings) == {calm[0]}
    assert verdict(findings, calm[0])["reasons"].startswith("Jumps 2,0")


def test_a_clock_that_hardly_ticks_accuses_nobody(model, rows):
    for tick in (60, 3600):
        coarse = rows.with_columns(time=(pl.col("time") / tick).floor() * tick)
        assert "flagged" not in scan(coarse, model).anomalies["verdict"]


def test_respawns_are_learned_from_a_few_long_sessions():
    rows = honest(10).with_columns(session=pl.lit("day"), time=pl.int_range(pl.len()) / 8)
    assert not teleporters(scan(rows, None))


def test_jumps_that_everybody_makes_are_a_rule_of_the_game(rows):
    places = np.random.default_rng(0).uniform(-50_000, 50_000, 180).view(complex)
    for session, place in zip(rows["session"].unique(maintain_order=True), places, strict=True):
        rows = altered(rows, session, jumping(300, place))
    findings = scan(rows, None)
    assert not teleporters(findings)
    assert "mark the legitimate ones" in findings.summary["questions"]["anomalies"]["notes"][0]


def test_another_unit_and_rate_are_learned_anew(model, calm):
    rows = altered(honest(30, seed=1), calm[0], with_steps(300, [3000]))
    metres = rows.filter(ROW % 4 == 0).with_columns(pl.col("x", "y") / 52.5)
    findings = scan(metres, model)
    assert findings.anomalies.filter(verdict="flagged")["session"].to_list() == [calm[0]]
    assert "learned again" in findings.summary["questions"]["anomalies"]["notes"][0]


def test_a_few_accounts_that_do_not_suit_the_model_stop_at_review(model, rows):
    fast = rows.filter(account=rows["account"][0]).with_columns(pl.col("x", "y") * 2)
    assert set(scan(fast, model).anomalies["verdict"]) == {"review"}


def test_most_sessions_of_a_bot_reach_review(model):
    world = World(80, ("movement",), 80 * 1200, 2, shares=Shares(0.15, 0, 0, 0, 0))
    found = scan(world.logs()["movement"], model).anomalies.join(world.cast, on="account")
    queued = dict(found.group_by("role").agg((pl.col("verdict") != "clear").mean()).iter_rows())
    assert queued["bot"] > 0.5
    assert queued["player"] < 0.05


def test_cheats_in_the_scanned_logs_do_not_teach_that_cheating_is_natural(rows, calm):
    for number, session in enumerate(calm[:6]):
        rows = altered(rows, session, with_steps(200, np.random.default_rng(number).normal(0, 18, 300).view(complex)))
    assert set(scan(rows, None).anomalies.filter(verdict="flagged")["session"]) == set(calm[:6])


def test_dated_logs_give_timestamps_and_exempt_accounts_are_left_out(model, rows, calm):
    rows = altered(altered(rows, calm[0], jumping(320, FAR)), calm[1], jumping(320, -FAR))
    noon = datetime(2026, 1, 5, 12, tzinfo=UTC)
    dated = rows.with_columns(time=noon + pl.duration(milliseconds=pl.col("time") * 1000))
    labels = pl.DataFrame({"account": [calm[1].split("-")[0]], "label": ["exempt"]})
    findings = scan(dated, model, labels=labels)
    assert verdict(findings, calm[0])["end"] == noon.replace(second=40)
    assert teleporters(findings) == {calm[0]}
    assert calm[1] not in findings.anomalies["session"]


def test_too_little_movement_is_unknown(model, rows):
    assert set(scan(rows.filter(ROW < 3), model).anomalies["verdict"]) == {"unknown"}
    assert scan(rows.head(1), None).anomalies["verdict"].to_list() == ["unknown"]


def test_one_alarm_in_many_sessions_ranks_below_one_in_few():
    sessions = pl.DataFrame(
        {
            "account": ["busy"] * 500 + ["rare"] * 2 + ["honest"],
            "verdict": ["flagged"] + ["clear"] * 499 + ["flagged", "unknown", "clear"],
            "score": 0.7,
        }
    )
    ranked = accounts_beyond_chance(sessions, 0.001)
    assert ranked["account"].to_list() == ["rare", "busy"]
    assert ranked["chance"].to_list() == pytest.approx([0.002, 2 * (1 - 0.999**500)])
