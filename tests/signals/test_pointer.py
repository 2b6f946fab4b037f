import numpy as np
import polars as pl
import pytest
from innocents import at_rate, declared_touch_screen, lag_spikes, touch_screen

from playtell.pictures import Bars, Paths
from playtell.signals import Events
from playtell.signals.pointer import SIGNAL
from playtell.signals.pointer.fingerprint import clicks
from playtell.signals.pointer.meter import AIMING
from playtell.signals.pointer.shape import shapes
from playtell.signals.pointer.strokes import Trace
from playtell.simulation import World
from playtell.simulation.cast import Shares
from playtell.simulation.pointer import MACRO


def logged(time, place, event="move"):
    place = np.asarray(place, complex)
    columns = {"time": np.asarray(time, float), "x": place.real, "y": place.imag, "event": event}
    return pl.DataFrame({"account": "a", "session": "s", **columns})


def measured(rows, meter=SIGNAL.meter):
    return meter.measure(Events.of(rows), AIMING)


@pytest.fixture(scope="module")
def world():
    return World(60, ("pointer",), sessions=2, shares=Shares(bots=0.5, takeovers=0))


@pytest.fixture(scope="module")
def rows(world):
    return world.logs()["pointer"].with_columns(pl.col("time").dt.epoch("ms") / 1000)


@pytest.fixture(scope="module")
def hand(world, rows):
    return rows.filter(account=world.cast.filter(program=-1)["account"][0])


def test_strokes_end_at_clicks_and_pauses_and_small_ones_are_dropped():
    time = np.arange(21) * 0.02 + np.repeat([0, 0, 1, 2], [6, 5, 5, 5])
    place = [*range(0, 160, 10), 200, 201, 202, 203, 204]
    strokes = Trace(logged(time, place, ["move"] * 5 + ["down"] + ["move"] * 15)).strokes
    assert strokes.row[strokes.first].tolist() == [0, 6, 11]
    assert strokes.chord.tolist() == [40, 40, 40]


def test_a_half_circle_has_the_shape_that_geometry_gives():
    share = np.linspace(0, 1, 41)
    found = shapes(Trace(logged(share, 300 * np.exp(1j * np.pi * share))).strokes)
    expected = {"distance": 600, "detour": np.pi / 2 - 1, "bow": 0.5, "covered_5": 0.5, "turn": np.pi / 40, "stalls": 0}
    assert {name: found[name][0] for name in expected} == pytest.approx(expected, abs=0.002)


def test_a_whole_circle_is_judged_as_two_halves():
    share = np.linspace(0, 1, 81)
    strokes = Trace(logged(2 * share, 300 * np.exp(2j * np.pi * share))).strokes
    assert np.abs(strokes.chord) == pytest.approx([600, 600], abs=1)


def test_shapes_do_not_depend_on_place_or_direction(hand):
    turned = hand.with_columns(x=2000 - pl.col("y"), y=pl.col("x") + 77)
    first, second = (measured(each).by_account(["detour", "bow", "push_jerk", "turn"]) for each in (hand, turned))
    assert first.row(0)[1:] == pytest.approx(second.row(0)[1:], rel=1e-3)


@pytest.mark.parametrize("hertz", [125, 1000])
def test_fast_mice_are_thinned_to_about_60_hz(hand, hertz):
    assert np.median(Trace(at_rate(hertz, hand)).strokes.frame) == pytest.approx(0.016, abs=0.001)


def test_the_backlog_of_a_lag_spike_is_in_no_stroke(hand):
    lagged, steady = (Trace(each).strokes for each in (lag_spikes(hand), hand))
    assert np.nanmax(lagged.speed) <= 1.5 * np.nanmax(steady.speed)
    assert len(lagged) > 0.7 * len(steady)


def test_swipes_are_judged_only_where_the_device_is_named(hand):
    undeclared = measured(touch_screen(hand))
    assert undeclared.accounts.is_empty()
    assert "touch screen" in undeclared.notes[0]
    assert measured(declared_touch_screen(hand)).accounts["cohort"].to_list() == ["swipes"]


def test_clicks_are_timed_by_kind():
    time = [0, 0.02, 0.1, 0.18, 0.3, 0.36, 1, 1.2, 1.25, 1.3, 1.7]
    events = ["move", "move", "down", "up", "down", "up", "move", "down", "move", "move", "up"]
    row, timings = clicks(Trace(logged(time, [0, 50, 50, 50, 50, 50, 60, 60, 90, 200, 200], events)))
    assert row.tolist() == [2, 4, 7]
    expected = {"first_hold": 0.08, "second_hold": 0.06, "double_click": 0.12, "drag_start": 0.05, "drag_end": 0.4}
    assert {name: timings[name][~np.isnan(timings[name])].item() for name in expected} == pytest.approx(expected)


def test_only_macros_replay_their_strokes(world, rows):
    accounts = measured(rows).accounts.join(world.cast, on="account")
    assert accounts.filter(program=MACRO)["replayed_strokes"].min() > 0.5
    assert accounts.filter(program=-1)["replayed_strokes"].max() < 0.1


def looped(rows, account, shift):
    """The first strokes of some rows, played four times somewhere else on the screen."""
    recording = rows.head(200).with_columns(pl.col("x") + shift, account=pl.lit(account))
    return pl.concat(recording.with_columns(pl.col("time") + 60 * turn) for turn in range(4))


def test_accounts_that_play_one_recording_share_marks(hand):
    rows = pl.concat([looped(hand, "a", 0), looped(hand, "b", 40), looped(hand.tail(500), "c", 0)])
    a, b, c = map(set, measured(rows).accounts["marks"].to_list())
    assert len(a & b) >= 4
    assert c
    assert not a & c
    assert measured(hand).accounts["marks"].to_list() == [[]]


@pytest.mark.parametrize(("degrees", "share"), [(25, 1), (0, 0), (45, 0), (90, 0)])
def test_straight_lines_count_unless_keys_could_have_drawn_them(degrees, share):
    time = np.arange(200) * 0.02 + np.arange(200) // 20
    place = (np.arange(200) * 12 * np.exp(1j * np.radians(degrees))).round()
    assert measured(logged(time, place)).accounts["ruled_strokes"].to_list() == ([share] if share else [])


def test_a_session_logged_twice_is_no_replay(hand):
    twice = pl.concat([hand, hand.with_columns(session=pl.col("session") + " again")])
    assert measured(twice).accounts["replayed_strokes"].item() < 0.1


def test_forgeries_keep_the_ends_and_the_clicks_but_not_the_path(hand):
    real = Trace(hand).strokes
    for forged in SIGNAL.meter.forge({}, hand, np.random.default_rng(0)).partition_by("forgery"):
        strokes = Trace(forged).strokes
        assert strokes.chord.tolist() == real.chord.tolist()
        assert not np.isclose(strokes.path, real.path).any()
        assert forged.filter(event="down").drop("forgery").equals(hand.filter(event="down"))


def test_a_fast_mouse_is_forged_from_enough_strokes(hand):
    crowd = pl.Series([hand["account"][0], *map(str, range(999))])
    assert SIGNAL.meter.forgeries(Events.of(at_rate(1000, hand)), AIMING, crowd).accounts.height == 2


def test_published_features_of_straight_steady_movement():
    time = np.arange(22) * 0.02 + np.repeat([0, 1], 11)
    found = measured(logged(time, np.arange(22) * (6 + 8j)), SIGNAL.published).windows.row(0, named=True)
    expected = {"straightness": 1, "curvature": 0, "displacements_a_second": 50, "displacement_length": 10}
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert found["log_normal_misfit"] > 0.4


def test_evidence_sets_paths_and_speeds_beside_a_typical_players(rows):
    suspect, typical = rows["account"].unique().sort()[:2]
    paths, speeds = SIGNAL.meter.illustrate(Events.of(rows), {}, [suspect], [typical])[suspect]
    assert (type(paths), type(speeds)) == (Paths, Bars)
    assert paths.own[0][0] == rows.filter(account=suspect).select("x", "y").row(0)
    assert paths.other[0][0] == rows.filter(account=typical).select("x", "y").row(0)
    assert sum(speeds.own) == pytest.approx(1, abs=0.01)
