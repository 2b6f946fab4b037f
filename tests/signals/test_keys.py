import msgspec
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from innocents import lag_spikes, on_clock
from polars.testing import assert_frame_equal

from playtell.signals import Events
from playtell.signals.keys import SIGNAL, forgeries
from playtell.signals.keys.presses import presses_of, typed_presses
from playtell.signals.shared import segments
from playtell.simulation import World
from playtell.simulation.cast import Shares
from playtell.simulation.keys import MACRO

METER = SIGNAL.meter
SCHEMA = {"time": pl.Float64, "event": pl.String, "key": pl.String}


def logged(script):
    """From words such as `+a0` and `-a80`: a press or release of a key at some milliseconds."""
    events = [(int(word[2:]) / 1000, "down" if word[0] == "+" else "up", word[1]) for word in script.split()]
    return pl.DataFrame(events, SCHEMA, orient="row").with_columns(account=pl.lit("a"), session=pl.lit("s"))


def holds(rows):
    return np.round(presses_of(rows).hold * 1000).tolist()


def measured(rows, meter=METER):
    events = Events.of(rows)
    return meter.measure(events, meter.learn(events))


@pytest.fixture(scope="module")
def world():
    return World(60, ("keys",), sessions=2, shares=Shares(bots=0.5, takeovers=0))


@pytest.fixture(scope="module")
def rows(world):
    return world.logs()["keys"].with_columns(pl.col("time").dt.epoch("ms") / 1000).sort("account", "session", "time")


@pytest.fixture(scope="module")
def typist(world, rows):
    return rows.filter(account=world.cast.filter(program=-1)["account"][0])


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        pytest.param("+a0 +b50 -b90 -a120", [120, 40], id="one press inside another"),
        pytest.param("+x0 +x50 -x80 -x140", [80, 90], id="overlap within a class of keys"),
        pytest.param("+w0 +w500 +w533 +w566 -w600", [600], id="a held key that repeats"),
        pytest.param("+a0 +b100 -b150 +a300 -a380", [50, 80], id="a lost release"),
        pytest.param("-a0 +a100 -a170 +b200", [70], id="a log that starts and ends in a press"),
    ],
)
def test_presses_are_paired(script, expected):
    assert holds(logged(script)) == expected


@given(st.lists(st.tuples(st.sampled_from("+-"), st.sampled_from("ab"), st.integers(0, 3000)), max_size=30))
def test_any_events_give_presses_that_end_after_they_begin(events):
    rows = logged(" ".join(f"{sign}{key}{time}" for sign, key, time in events)).sort("time", maintain_order=True)
    presses = presses_of(rows)
    assert (presses.hold >= 0).all()
    assert len(presses) <= min(rows.filter(event=event).height for event in ("down", "up"))


def test_a_held_key_reported_as_releases_and_presses_is_not_typing():
    repeats = " ".join(f"-w{time} +w{time}" for time in range(500, 900, 33))
    assert len(typed_presses(logged(f"+w0 {repeats} -w925"))) == 1


def test_the_backlog_of_a_lag_spike_is_left_out(typist):
    presses = typed_presses(lag_spikes(typist))
    assert np.nanquantile(presses.gap, 0.01) > 0.02
    assert len(presses) > 0.7 * len(typed_presses(typist))


@pytest.mark.parametrize("grain", [0.001, 0.008, 1 / 60, 0.1])
def test_the_clocks_grain_is_found(typist, grain):
    presses = typed_presses(on_clock(grain, typist.with_columns(pl.col("time") - pl.col("time").min())))
    assert presses.grains().item() == grain


def test_a_timer_of_100_ms_is_not_taken_for_a_coarse_clock():
    script = " ".join(f"+{'ab'[n % 2]}{100 * n} -{'ab'[n % 2]}{100 * n}" for n in range(99))
    assert measured(logged(script)).accounts.select("cohort", "metronome").row(0) == ("keyed", 1)


def test_tells_mark_macros_and_timers_only(world, rows):
    accounts = measured(rows).accounts.join(world.cast, on="account")
    assert accounts.filter(program=MACRO)["replayed_typing"].min() > 0.8
    assert accounts.filter(program=forgeries.CONSTANT)["metronome"].min() > 0.9
    people = accounts.filter(program=-1)
    assert people["replayed_typing"].max() == 0
    assert people["metronome"].max() < 0.4


def test_opaque_codes_measure_the_same_as_characters(rows):
    code = pl.when(pl.col("key").str.len_chars() > 1).then("key").otherwise(pl.col("key").str.encode("hex"))
    assert_frame_equal(measured(rows).windows, measured(rows.with_columns(key=code)).windows, abs_tol=1e-4)


def test_timing_is_measured_without_the_key_column(typist):
    keyed, unkeyed = measured(typist), measured(typist.drop("key"))
    assert unkeyed.accounts["cohort"].item() == "unkeyed"
    assert unkeyed.windows["own_gaps"].is_nan().all()
    assert unkeyed.windows["hold"].mean() == pytest.approx(keyed.windows["hold"].mean(), rel=0.03)


def test_a_model_holds_no_key_or_pair_of_one_account(rows):
    secret = logged("+§0 -§70 +¶200 -¶270 +e400 -e470 +e600 -e670").select(rows.columns)
    learned = METER.learn(Events.of(pl.concat([rows, secret])))
    assert "e" in learned["keys"]
    assert not {"§", "¶"} & set(learned["keys"])


def test_forgeries_retype_the_text_and_may_change_one_aspect_only(rows):
    forged = METER.forge(METER.learn(Events.of(rows)), rows, np.random.default_rng(0)).sort(
        "account", "session", "time"
    )
    real, holds, gaps = map(presses_of, (rows, forged.filter(forgery="holds"), forged.filter(forgery="gaps")))

    def share_kept(forged_times, times):
        return np.mean(segments.means(np.abs(forged_times - times) < 0.002, real.accounts) > 0.9)

    assert holds.key.tolist() == gaps.key.tolist() == real.key.tolist()
    assert share_kept(gaps.hold, real.hold) > 0.7 > 0.1 > share_kept(gaps.gap, real.gap)
    assert 0 < share_kept(holds.gap, real.gap) < 0.5
    assert share_kept(holds.hold, real.hold) < 0.1


def test_the_collectors_slots_pair_presses_and_then_count_as_one_key():
    rows = logged("+00 +150 -190 -0120 +0200 -0270").with_columns(key="k" + pl.col("key"))
    presses = presses_of(rows)
    assert holds(rows) == [120, 40, 70]
    assert len(set(presses.key)) == 1
    assert not presses.again.any()


@pytest.mark.parametrize("name", ["k0", "letter"])
def test_a_timer_is_found_where_characters_share_a_name(name):
    rows = logged(" ".join(f"+a{150 * n} -a{150 * n + 40}" for n in range(99))).with_columns(key=pl.lit(name))
    assert measured(rows).accounts.select("cohort", "metronome").row(0) == ("classes of keys", 1)


def test_forgeries_of_slots_can_hold_one_press_inside_another():
    times = np.cumsum(np.random.default_rng(0).choice([30, 200], 300))
    script = " ".join(f"+{n % 9}{time} -{n % 9}{time + (25, 170)[n % 2]}" for n, time in enumerate(times))
    rows = logged(script).with_columns(key="k" + pl.col("key")).sort("time")
    forged = METER.forge(METER.learn(Events.of(rows)), rows, np.random.default_rng(0))
    presses = presses_of(forged.filter(forgery="redrawn").sort("time"))
    assert np.mean(presses.flight + presses.hold < 0) > 0.05


def test_published_features_of_a_short_login():
    downs = [0, 200, 400, 600, 800, 1000, 1200, 1400, 2200]
    rows = logged(" ".join(f"+{key}{time} -{key}{time + 80}" for key, time in zip("abcdefg<h", downs, strict=True)))
    found = measured(rows.with_columns(pl.col("key").replace("<", "backspace")), SIGNAL.published).windows
    expected = {"mean_hold": 0.08, "hold_spread": 0, "mean_gap": 0.275, "pause_share": 1 / 8, "corrections": 1 / 9}
    assert found.select(*expected).row(0, named=True) == pytest.approx(expected, abs=1e-4)


def test_evidence_shows_rhythm_and_never_what_was_typed(rows):
    suspect, typical = rows["account"].unique().sort()[:2]
    marked = rows.with_columns(key="§" + pl.col("key"))
    pictures = METER.illustrate(Events.of(marked), {}, [suspect], [typical])[suspect]
    assert [picture.title for picture in pictures] == ["Typing rhythm", "How long keys are held", "Gaps between keys"]
    assert "§" not in msgspec.json.encode(pictures).decode()
    assert all(dots == sorted(dots) for dots in pictures[0].groups.values())
