from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from duels import BURSTS, COUNT, RATE, ROWS, bearing, changed, counted, duels
from polars.testing import assert_frame_equal
from scipy.stats import betabinom

import playtell
from playtell import pictures
from playtell.evaluation import cheats as evaluation
from playtell.jobs import open_job
from playtell.learning.rates import Rate
from playtell.logs import Labels, Logs, Source
from playtell.questions import QUESTIONS, is_suspect
from playtell.questions.pipeline import ask, fit
from playtell.runner import LocalRunner
from playtell.scorers import Job
from playtell.scorers.cheats import CheatScorer
from playtell.scorers.cheats.weighing import pooled
from playtell.signals import Dataset
from playtell.simulation import World
from playtell.simulation.cast import Shares

QUESTION = replace(QUESTIONS["anomalies"], scorers=[CheatScorer()])
MOVEMENT, ACTIONS = duels()
ROW = np.arange(ROWS)
SINCE = (ROW - BURSTS[0] + 64) % 128 - 64
"""Rows since the nearest burst began."""
FIGHTING = (BURSTS[0] - 64 <= ROW) & (BURSTS[-1] + 64 > ROW)
TIME = ROW / RATE


def job_of(movement, actions=ACTIONS, labels=None, runner=None, dated=False):
    given = {"movement": movement, "actions": actions}
    tables = {name: Source(rows.lazy(), rows.height, dated) for name, rows in given.items() if rows is not None}
    labels = labels and Labels.of(pl.DataFrame({"account": list(labels), "label": list(labels.values())}))
    return Job(Dataset(Logs(tables, labels), runner or LocalRunner()), labels=labels)


def suspects(answer):
    return answer.rows.filter(is_suspect())


def yaw(own):
    return own["yaw"].to_numpy()


def snapping(own, _):
    """Rests 30° off, jumps to the shot's view in one row, and rests again."""
    nearest = (ROW - SINCE).clip(0, ROWS - 1)
    view = np.where(FIGHTING & (np.abs(SINCE) < 12), own[nearest]["yaw"], yaw(own))
    return {"yaw": view + counted(30 * np.where(FIGHTING & (SINCE < 0), (SINCE + 64).clip(0, 40) / 40, 0))}


def silent(own, _):
    return {"yaw": yaw(own) + counted(8) * np.isin(ROW, BURSTS)}


def locked(own, other):
    share = np.clip(3 - np.abs(SINCE - 16) / 10, 0, 1)
    return {"yaw": counted(share * bearing(own, other) + (1 - share) * yaw(own))}


def off_the_grid(own, _):
    return {"yaw": yaw(own) + np.cumsum(FIGHTING * (np.abs(SINCE + 3) < 4) * 0.4 * COUNT)}


def wide(own, _):
    return {"yaw": yaw(own) + counted(90)}


def without_recoil(own, _):
    """The same pull in every spray, and back."""
    pull = counted(4 * np.sin(np.pi * SINCE.clip(0) / 64) ** 2)
    still = np.cumsum(np.diff(yaw(own), prepend=0) * ((SINCE <= 0) | (SINCE > 33)))
    return {"pitch": pull, "yaw": still}


def hopping(*_):
    phase = TIME / 0.7 % 1
    return {"z": 220 * phase * (1 - phase)}


def speeding(own, _):
    way = 900 * np.exp(1j * 330 * TIME / 900)
    return {"x": way.real, "y": way.imag}


CHEATS = {
    "p00": (
        snapping,
        "aim",
        "flagged",
        "The view jumps onto the shot in 21 of 21 bursts over 3 sessions, by up to 30°",
    ),
    "p02": (silent, "aim", "flagged", "The view leaves its path for the shot alone in 21 of 21 bursts"),
    "p04": (locked, "aim", "flagged", "The view stays fixed on a moving opponent in"),
    "p06": (off_the_grid, "aim", "review", "by angles that its mouse cannot make in 21 of 21 bursts"),
    "p08": (wide, "aim", "review", "Hits an opponent far from the crosshair in"),
    "p10": (without_recoil, "aim", "review", "along the very path of the spray before in 20 of 20 sprays"),
    "p12": (lambda *_: {"yaw": counted(1000 * TIME)}, "spin", "flagged", "over 3 sessions, at up to 2.7"),
    "p14": (lambda *_: {"z": (250 * TIME).clip(0, 700)}, "flying", "review", "by up to 700 units"),
    "p16": (hopping, "hopping", "review", "Jumps again the instant that it lands"),
    "p18": (speeding, "speed", "review", "at up to 330 units a second"),
}


@pytest.fixture(scope="module")
def cheating():
    movement = MOVEMENT
    for account, (change, *_) in CHEATS.items():
        movement = changed(movement, account, change)
    return movement


@pytest.fixture(scope="module")
def answer(cheating):
    return ask(QUESTION, job_of(cheating))


@pytest.fixture(scope="module")
def model():
    return fit(QUESTION, job_of(MOVEMENT))


@pytest.mark.parametrize("account", CHEATS, ids=[f"{each[1]}: {each[3][:30]}" for each in CHEATS.values()])
def test_each_cheat_has_its_kind_and_a_reason_that_counts(answer, account):
    _, kind, verdict, said = CHEATS[account]
    found = answer.tables["stretches"].filter(account=account, kind=kind).row(0, named=True)
    assert found["verdict"] == verdict
    assert any(said in reason for reason in answer.rows.filter(account=account)["reasons"].explode())
    assert 0 < found["end"] - found["start"] <= 3
    assert found["reason"].startswith("Spins or swings") == (kind == "spin")


def test_the_honest_are_left_alone_and_the_games_angles_are_learned(answer, model):
    # The speeder is no longer where his opponent aims and hits.
    assert set(suspects(answer)["account"]) == {*CHEATS, "p19"}
    sight = model.scorers["cheats"].sight
    assert (sight.sense, sight.zero) == (-1, pytest.approx(90, abs=0.5))


def test_the_pictures_show_the_counted_moments_and_the_opponent(answer):
    snaps, locks, strays = answer.illustrate(
        pl.concat(answer.rows.filter(account=account).head(1) for account in ("p00", "p04", "p06"))
    )
    aim = snaps[0]
    assert set(aim.times) <= set((BURSTS / RATE).round(3))
    assert [dict(line)[-0.016] for line in aim.own] == pytest.approx([30] * 6, abs=0.3)
    assert max(dict(line)[-0.016] for line in aim.other) < 3
    replay = locks[-1]
    assert (replay.accounts, replay.names_others) == (["p05"], True)
    during = [off for time, off in zip(replay.times, replay.values, strict=True) if 0.5 <= time - replay.stretch[0] < 1]
    assert np.ptp(during) < 0.1
    card = next(each for each in strays if isinstance(each, pictures.Card))
    assert {round(float(across) % 1, 1) for _, across, _ in card.rows} == {0, 0.4}


def test_ids_units_the_clock_and_partitions_do_not_matter(cheating, answer):
    def other(rows):
        ids = pl.selectors.by_name("account", "target", require_all=False).as_expr()
        return rows.with_columns(ids.str.reverse(), pl.col("^[xyz]$") / 40, pl.col("time") + 5000).reverse()

    with LocalRunner(rows_per_part=20_000) as runner:
        found = ask(QUESTION, job_of(other(cheating), other(ACTIONS), runner=runner)).rows
    both = (
        rows.select("account", "session", "verdict", "score")
        for rows in (answer.rows, found.with_columns(pl.col("account").str.reverse()))
    )
    assert_frame_equal(*(rows.filter(is_suspect()).sort("account", "session") for rows in both), abs_tol=0.02)


def test_the_largest_in_a_reason_is_of_the_sessions_that_it_counts():
    counts = {"count": [3, 3, 3, 0], "size": [20.0, 70.0, 90.0, None], "match": ["m", "m", None, None]}
    rows = pl.DataFrame(counts | {"at": range(4), "account": "p"})

    def sizes(judge):
        return pooled(rows, ["count"], judge, pl.col("count") > 0).select("scope", "size").rows()[:3]

    assert sizes(lambda summed: summed["count"].to_numpy()) == [("account", 90)] * 3
    pairs = sizes(lambda summed: (summed["sessions"] == 2).to_numpy() * 1.0)
    assert pairs == [("match", 70), ("match", 70), ("session", 90)]


def test_rare_moments_add_up_and_clean_rounds_do_not_wash_them_out(model):
    def once(own, _):
        return {"yaw": yaw(own) + counted(8) * (BURSTS[2] == ROW)}

    def scan(guilty, innocent):
        names = [f"p{number:02}" for number in range(guilty + innocent)]
        movement = MOVEMENT
        for name in names[:guilty]:
            movement = changed(movement, name, once)
        one = {
            "session": pl.col("account") + pl.col("session"),
            "account": pl.lit("one"),
            "match": pl.col("account").is_in(names[:guilty]).cast(pl.String),
        }
        logs = (rows.filter(pl.col("account").is_in(names)).with_columns(**one) for rows in (movement, ACTIONS))
        return ask(QUESTION, job_of(*logs), model)

    alone, among_clean = scan(2, 0), scan(2, 20)
    assert suspects(scan(1, 0)).height < suspects(alone).height == suspects(among_clean).height == 6
    assert "in 6 of 42 bursts over 6 sessions of the match" in suspects(among_clean)["reasons"][0][0]
    # The six are one finding, and not six chances.
    assert alone.tables["anomaly_accounts"]["chance"][0] > 1e-5


def test_what_a_whole_population_does_is_no_cheat_but_one_such_player_is(model):
    movement = MOVEMENT
    for account in MOVEMENT["account"].unique():
        movement = changed(movement, account, locked)
    assert suspects(ask(QUESTION, job_of(movement), model)).is_empty()
    pair = pl.col("account").is_in(["p00", "p01"])
    assert suspects(ask(QUESTION, job_of(movement.filter(pair), ACTIONS.filter(pair)), model)).height == 6


def test_what_a_crowd_does_stops_at_review_since_it_may_be_the_games_aim_assist():
    movement, actions = duels(48, 3)
    assisted = {f"p{number:02}" for number in range(0, 48, 3)}
    for account in assisted:
        movement = changed(movement, account, locked)
    found = suspects(ask(QUESTION, job_of(movement, actions)))
    assert (set(found["account"]), set(found["verdict"])) == (assisted, {"review"})


@pytest.mark.parametrize("blur", [0, COUNT], ids=["among mice", "where nobody's turns fit a grid"])
def test_a_lock_on_a_gamepad_may_be_the_games_aim_assist_too(blur):
    def assisted(own, other):
        view = locked(own, other)["yaw"] + np.random.default_rng(0).uniform(-COUNT, COUNT, ROWS)
        return {"yaw": view, "pitch": np.zeros(ROWS)}

    across, up = np.random.default_rng(1).uniform(-blur, blur, (2, MOVEMENT.height))
    movement = MOVEMENT.with_columns(pl.col("yaw") + across, pl.col("pitch") + up)
    found = suspects(ask(QUESTION, job_of(changed(movement, "p04", assisted))))
    assert set(found["account", "verdict"].rows()) == {("p04", "review")}
    assert "aim assist does that for gamepads" in found["reasons"][0][-1]


def test_a_model_of_degrees_misses_nobody_in_radians(cheating, model):
    found = ask(QUESTION, job_of(cheating.with_columns(pl.col("yaw", "pitch").radians())), model)
    assert set(suspects(found)["account"]) >= set(CHEATS)


def on_a_gamepad(own, _):
    view = [yaw(own)[0]]
    for wanted in yaw(own)[1:]:
        view.append(view[-1] + np.clip(0.3 * (wanted - view[-1]), -1.5, 1.5) * (abs(wanted - view[-1]) > 1))
    return {"yaw": np.array(view), "pitch": np.zeros(ROWS)}


def flicking(own, _):
    """Sixty degrees in a tenth of a second, with a bell of speed, onto every shot."""
    eased = (1 - np.cos(np.pi * np.interp(SINCE, [-64, -20, -7, 0], [0, 1, 1, 0]))) / 2
    return {"yaw": yaw(own) + counted(60 * eased * FIGHTING)}


def losing_packets(own, other):
    rows = np.where(FIGHTING & (SINCE > -5) & (SINCE < -2), ROW - SINCE - 5, ROW)
    return {"yaw": flicking(own, other)["yaw"][rows], **own.select("x", "y", "pitch")[rows].to_dict()}


def zooming(own, _):
    """Half of the time through a scope, which takes four rows to change the sensitivity."""
    gain = np.interp(ROW % 200, [0, 96, 100, 196, 200], [1, 1, 4 / 9, 4 / 9, 1])
    return {angle: np.cumsum(np.diff(own[angle], prepend=0) * np.where(ROW, gain, 1)) for angle in ("yaw", "pitch")}


def gliding(*_):
    return {"z": 1500 - 40 * TIME}


def test_skill_devices_lag_and_gliding_are_not_flagged(model):
    honest = {"p00": on_a_gamepad, "p02": flicking, "p04": losing_packets, "p06": zooming, "p08": gliding}
    honest["p10"] = lambda *_: {"yaw": counted(1000 * TIME), "x": np.cos(17 * TIME), "y": np.sin(17 * TIME)}
    honest["p12"] = lambda own, _: {"yaw": counted(45 * (ROW // 100))}
    movement = MOVEMENT
    for account, change in honest.items():
        movement = changed(movement, account, change)
    found = suspects(ask(QUESTION, job_of(movement), model))
    assert "flagged" not in found["verdict"]
    assert not found["reasons"].explode().str.contains("mouse|ground|Spins").any()


def test_without_targets_the_nearest_opponent_counts_and_a_dated_log_needs_no_sessions(cheating, model):
    shots = ACTIONS.filter(action="shot").drop("target")
    assert (
        "moving opponent"
        in suspects(ask(QUESTION, job_of(cheating, shots), model)).filter(account="p04")["reasons"][0][0]
    )
    later = pl.col("time") + 1.8e9 + 4000 * pl.col("session").rank("dense")
    movement, actions = (rows.with_columns(later) for rows in (cheating, ACTIONS))
    movement = movement.with_columns(pl.col("session") + pl.col("account"))
    found = suspects(ask(QUESTION, job_of(movement, actions.drop("session"), dated=True), model))
    assert "moving opponent" in found.filter(account="p04")["reasons"][0][0]


def test_a_trigger_a_metronome_and_scripted_strafes(model):
    def waiting(own, other):
        """Holds the angle at which the opponent will be two rows after each shot."""
        return {"yaw": bearing(own, other)[(ROW - SINCE).clip(0, ROWS - 1)]}

    def strafing(own, _):
        phase = (TIME % 1 / 0.7).clip(max=1)
        return {"z": 220 * phase * (1 - phase), "yaw": yaw(own) + counted(3 * np.sin(50 * TIME))}

    movement = changed(changed(MOVEMENT, "p00", waiting), "p02", strafing)
    jumps = MOVEMENT.filter(account="p04").gather_every(40).select("account", "session", "time", action=pl.lit("jump"))
    narrow = replace(model.scorers["cheats"], sight=replace(model.scorers["cheats"].sight, width=5))
    job = replace(job_of(movement, pl.concat([ACTIONS, jumps], how="diagonal")), partial=True)
    found = suspects(ask(QUESTION, job, replace(model, scorers={"cheats": narrow}))).explode("reasons")
    for account, said in (
        ("p00", "Fires the instant"),
        ("p02", "Swings the view"),
        ("p04", "on 66 of 66 jumps in a row"),
    ):
        assert found.filter(account=account)["reasons"].str.contains(said).any()


def test_labels_teach_a_cheat_that_no_sign_counts_and_take_nothing_away():
    def pulling(own, _):
        return {"pitch": own["pitch"].to_numpy() + counted(10 * np.sin(np.pi * SINCE / 64))}

    movement, actions = duels(48, 3)
    cheaters = [f"p{number:02}" for number in range(0, 48, 3)]
    for account in cheaters:
        movement = changed(movement, account, pulling)
    movement = changed(movement, "p47", silent)
    labels = {f"p{number:02}": "human" if number % 3 else "cheater" for number in range(36)}
    assert set(suspects(ask(QUESTION, job_of(movement, actions)))["account"]) == {"p47"}
    taught = playtell.Model({"anomalies": fit(QUESTION, job_of(movement, actions, labels))})
    answer = ask(
        QUESTION, job_of(movement, actions), playtell.Model.from_bytes(taught.to_bytes()).questions["anomalies"]
    )
    found = suspects(answer).filter(~pl.col("account").is_in(list(labels)))
    assert set(found["account"]) == {*cheaters[12:], "p47"}
    first = found.filter(account=cheaters[12]).head(1)
    assert first["reasons"][0][0].startswith("Plays like the 12 known cheaters")
    assert first["reasons"][0][1].endswith("% of honest sessions")
    assert isinstance(answer.illustrate(first)[0][0], pictures.Aim)


def test_the_simulated_aimbots_are_found():
    world = World(40, ("movement", "actions"), sessions=4, shares=Shares(0, 0, 0, 0, 0.1))
    with open_job([world.logs()], {}) as job:
        found = suspects(ask(QUESTION, job)).filter(kind="aim")
    assert set(found["account"]) == set(world.truth()["sessions"].filter(anomaly="aim")["account"]) != set()


def test_evaluate_injects_each_kind():
    [table] = evaluation.evaluate(job_of(MOVEMENT))
    queued = dict(table.rows.select("cheat", "queued").rows())
    assert queued.pop("none") < 0.2
    assert len(queued) == 9
    assert min(queued[kind] for kind in ("snap aimbot", "silent aimbot", "smooth aimbot", "spin", "hopping")) > 0.9


@pytest.mark.parametrize(("count", "trials"), [(0, 5), (1, 1), (3, 20), (40, 5000), (900, 1000)])
def test_a_rates_surprise_is_the_beta_binomial_tail(count, trials):
    exact = -np.log10(betabinom.pmf(np.arange(count, trials + 1), trials, 0.5, 24.5).sum())
    assert Rate(0.02, 0.5).surprise(np.array([count]), np.array([trials])) == pytest.approx(exact, rel=0.02, abs=0.02)


def test_the_guilty_do_not_set_a_rate_even_where_they_are_two_in_five():
    counts = np.r_[np.random.default_rng(0).binomial(200, 0.03, 30), np.full(20, 100)]
    assert Rate(0.005, 1).among(counts, np.full(50, 200)).mean == pytest.approx(0.03, abs=0.005)
