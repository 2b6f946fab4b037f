import numpy as np
import polars as pl
import pytest
from identity.players import crowd, played

import playtell
from playtell.signals import Events
from playtell.signals.actions import SIGNAL
from playtell.signals.actions.loops import clock_tick
from playtell.signals.actions.vocabulary import encode, learn_vocabulary
from playtell.simulation import World


def one_session(actions, gaps=1.0):
    time = np.cumsum(np.broadcast_to(gaps, len(actions)))
    return pl.DataFrame({"time": time, "action": actions}).with_columns(account=pl.lit("a"), session=pl.lit("s"))


def measured(rows, tick=0.001):
    return SIGNAL.meter.measure_part({"tick": tick}, rows).accounts.row(0, named=True)


def test_small_numbers_are_slots_and_large_ones_are_names():
    rows = one_session(["key1", "key1", "key2", "key1", "key3", "spell101", "spell102"])
    learned = learn_vocabulary(rows)
    assert learned["kinds"] == ["key#", "spell101", "spell102"]
    other, same, back = 2, 0, 1
    assert encode(learned, rows).token.tolist() == [other, same, other, back, other, 3, 4]
    assert encode(learned, one_session(["key9", "dance"])).kind.tolist() == [0, 3]


def test_moving_hotkeys_leaves_the_fingerprint_as_it_was():
    rows = played(crowd(1)).sort("account", "time")
    moved = rows.with_columns(pl.col("action").replace({f"skill{n}": f"skill{n * 5 % 9}" for n in range(1, 9)}))
    learned = SIGNAL.fingerprint.learn(Events.of(rows))
    before, after = (SIGNAL.fingerprint.windows(learned, each).values for each in (rows, moved))
    assert not rows.equals(moved)
    assert before.shape[1] == sum(block.width for block in SIGNAL.fingerprint.blocks(learned))
    assert np.array_equal(before, after)


@pytest.mark.parametrize(("gap", "windows"), [(0.5, 2), (60, 12)])
def test_windows_last_three_minutes_or_as_long_as_a_slow_game_needs(gap, windows):
    rows = one_session(["walk", "look"] * 360, gap)
    index = SIGNAL.fingerprint.windows(SIGNAL.fingerprint.learn(Events.of(rows)), rows).index
    assert index["weight"].to_list() == [1] * windows


def test_a_loop_on_a_timer_has_both_tells():
    tells = measured(one_session(["find", "hit", "hit", "loot", "walk"] * 200))
    assert tells["in_loops"] > 0.95
    assert tells["clockwork"] == 1


def test_tapping_two_keys_is_no_loop():
    tells = measured(one_session(["key1", "key2"] * 500, np.random.default_rng(0).lognormal(-1, 0.3, 1000)))
    assert tells["in_loops"] == 0
    assert tells["clockwork"] < 0.1


def test_equal_pauses_on_a_coarse_clock_mean_nothing():
    rows = one_session(["hit", "loot"] * 500, np.random.default_rng(0).choice([1.0, 1, 1, 1, 2], 1000))
    assert clock_tick(rows) == 1
    assert np.isnan(measured(rows, tick=1)["clockwork"])


def test_every_kind_of_program_is_found_without_labels():
    world = World(tables=("actions",))
    findings = playtell.scan(world.logs(), only="bots").bots.join(world.cast, on="account")
    bots, people = findings.filter(role="bot"), findings.filter(pl.col("role") != "bot")
    assert set(bots["program"] % 3) == {0, 1, 2}
    assert set(bots["verdict"]) == {"flagged"}
    assert "flagged" not in people["verdict"]


def test_professionals_who_spam_keys_are_not_flagged(real_data):
    assert "flagged" not in playtell.scan(real_data / "sc2-wcs2014", only="bots").bots["verdict"]
