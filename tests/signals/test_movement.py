import numpy as np
import polars as pl
import pytest
from arena import ROW, honest
from hypothesis import given
from hypothesis import strategies as st

import playtell
from playtell.signals import Events
from playtell.signals.movement import SIGNAL
from playtell.signals.movement.forgeries import SCHEDULES, SHARES, inject_sessions, scheduled
from playtell.signals.movement.gait import Compass
from playtell.signals.movement.scale import Scale
from playtell.signals.shared.tells import stamina
from playtell.simulation import World
from playtell.simulation.cast import Shares

HOUR = 3600


@pytest.fixture(scope="module")
def learned():
    return SIGNAL.meter.learn(Events.of(honest()))


def test_units_are_read_from_the_log():
    scale = Scale.measure(honest())
    assert (scale.interval, scale.period, scale.grain) == (0.125, 0.125, 1)
    assert 200 < scale.speed <= scale.top < 260
    fast = Scale.measure(honest().with_columns(pl.col("time") / 8, pl.col("x", "y") / np.pi))
    assert (fast.interval, fast.period, fast.grain) == (1 / 64, 0.125, pytest.approx(1 / np.pi))


@pytest.mark.parametrize(
    ("yaw", "radians", "ahead"),
    [(pl.col("yaw"), np.pi / 180, 0), (pl.col("yaw").radians(), 1, 0), (90 - pl.col("yaw"), -np.pi / 180, np.pi / 2)],
)
def test_the_unit_and_sense_of_yaw_are_found(yaw, radians, ahead):
    rows = honest().with_columns(yaw=yaw)
    compass = Compass.measure(Scale.measure(rows).tracks(rows))
    assert compass.radians == pytest.approx(radians)
    assert compass.ahead == pytest.approx(ahead, abs=0.15)


@given(st.integers(100, 2000), st.sampled_from(SCHEDULES), st.sampled_from(SHARES))
def test_a_schedule_alters_about_its_share(size, schedule, share):
    chosen = scheduled(size, schedule, share, Scale(0.125, 0.125, 1, 1, 0, 999), np.random.default_rng(size))
    assert not chosen[0]
    assert abs(chosen.sum() - share * size) <= (1 if schedule == "sequential" else 32)


def test_injection_leaves_the_other_steps_alone():
    rows = honest(5)
    scale = Scale.measure(rows)
    tracks = scale.tracks(rows)
    forged = inject_sessions(tracks, scale, ["random"] * 15, [0.3] * 15, np.random.default_rng(0))
    changed = np.abs(np.diff(scale.tracks(forged).position - tracks.position, prepend=0)) > 1.5
    injected = forged["injected"].to_numpy()
    assert injected.mean() == pytest.approx(0.3, abs=0.03)
    assert changed[injected].mean() > 0.4
    assert not changed[~injected & ~tracks.broken].any()


def recognised(rows):
    """The share of sessions whose nearest other session is their own account's."""
    fingerprint = SIGNAL.fingerprint
    windows = fingerprint.windows(fingerprint.learn(Events.of(rows)), rows)
    sessions = pl.DataFrame(windows.values).hstack(windows.index.select("account", "session"))
    sessions = sessions.group_by("account", "session").mean()
    values = sessions.drop("account", "session").to_numpy()
    distances = np.linalg.norm(values[:, None] - values, axis=2) + np.diag(np.full(len(values), np.inf))
    return (sessions["account"].gather(distances.argmin(axis=1)) == sessions["account"]).mean()


def test_the_fingerprint_marks_a_person_with_or_without_the_view():
    assert recognised(honest()) > 0.8
    assert recognised(honest().drop("yaw", "pitch", "z")) > 0.2


def test_the_fingerprint_does_not_depend_on_place_or_unit():
    def values(rows):
        return SIGNAL.fingerprint.windows(SIGNAL.fingerprint.learn(Events.of(rows)), rows).values

    moved = honest(5).with_columns(pl.col("x", "y", "z") / 64 + 1024)
    assert values(moved) == pytest.approx(values(honest(5)), abs=1e-6)


def test_standing_idle_gives_no_window_and_no_verdict(learned):
    idle = honest().with_columns(x=1.0, y=2.0, yaw=3.0)
    assert SIGNAL.fingerprint.windows(SIGNAL.fingerprint.learn(Events.of(honest())), idle).index.is_empty()
    assert SIGNAL.meter.measure_part(learned, idle).accounts.is_empty()


def laps(pauses, wander=0.0):
    """A square of 1,000 units at 200 a second, with a pause at each corner."""
    rng = np.random.default_rng(0)
    corners = np.resize([0, 1000, 1000 + 1000j, 1000j], len(pauses)) + rng.normal(0, wander, 2 * len(pauses)).view(
        complex
    )
    leaves = np.cumsum(pauses + 5)
    time = np.arange(0, leaves[-1], 0.125)
    position = np.interp(time, np.column_stack([leaves - pauses, leaves]).ravel(), np.repeat(corners, 2))
    return pl.DataFrame({"account": "a", "session": "s", "time": time, "x": position.real, "y": position.imag})


@pytest.mark.parametrize(
    ("pauses", "wander", "high"),
    [
        (np.full(80, 2.03), 0, {"retraced", "replayed", "usual_pause"}),
        (np.random.default_rng(0).uniform(1, 6, 80), 0, {"retraced"}),
        (np.full(80, 2.03), 150, {"usual_pause"}),
    ],
)
def test_repeated_routes_and_timing_are_told_apart(learned, pauses, wander, high):
    account = SIGNAL.meter.measure_part(learned, laps(pauses, wander)).accounts.row(0, named=True)
    for name in ("retraced", "replayed", "usual_pause"):
        assert account[name] > 0.85 if name in high else account[name] < 0.25, name


def test_aim_that_snaps_is_measured(learned):
    def snaps(rows):
        return SIGNAL.meter.measure_part(learned, rows).windows["snaps"].median()

    snapping = honest().with_columns(yaw=pl.when(ROW % 6 == 0).then("yaw").forward_fill())
    assert snaps(honest()) < 0.1
    assert snaps(snapping) > 0.95


def test_play_without_rest():
    evenings = (np.arange(5)[:, None] * 24 * HOUR + np.arange(0, 3 * HOUR, 60.0)).ravel()
    endless = np.arange(0, 80 * HOUR, 60.0)
    time, offsets = np.r_[evenings, endless], np.cumsum([0, len(evenings), len(endless)])
    assert stamina(time, offsets).rows() == [(3 * HOUR, 3 * HOUR), (80 * HOUR, 24 * HOUR)]
    assert stamina(time, offsets, active=time < HOUR).rows() == [(HOUR, HOUR / 3)] * 2


def test_bots_are_found_without_labels_and_shown_on_the_map():
    world = World(120, ("movement",), 120 * 1200, 3, shares=Shares(0.1, 0, 0, 0, 0))
    logs = world.logs()
    found = playtell.scan(logs, only="bots").bots.join(world.cast, on="account")
    assert set(found.filter(role="bot")["verdict"]) == {"flagged"}
    assert "flagged" not in found.filter(role="player")["verdict"]
    events = Events.of(logs["movement"].with_columns(pl.col("time").dt.epoch("ms") / 1000))
    bot, people = found.filter(role="bot")["account"][0], found.filter(role="player")["account"][:9].to_list()
    route, speeds = SIGNAL.meter.illustrate(events, SIGNAL.meter.learn(events), [bot], people)[bot]
    assert min(len(route.own), len(route.other)) > 0
    assert max(speeds.own) > 0.7 > max(speeds.other)


def test_real_players_are_not_taken_for_bots(real_data):
    rows = pl.read_parquet(real_data / "cs2-league" / "movement.parquet").group_by("account").head(6_000)
    assert set(playtell.scan({"movement": rows}, only="bots").bots["verdict"]) == {"clear"}
