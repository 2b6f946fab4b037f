"""Evidence on pointer, keys and actions that needs no learner, and how little data is weighed."""

import numpy as np
import polars as pl
import pytest
from innocents import at_rate
from scripts import moved_along_curves, typed_evenly

import playtell
from playtell.pictures import Paths
from playtell.prose import sentence
from playtell.signals import Events, signal_named
from playtell.signals.keys.forgeries import events_of
from playtell.simulation import World
from playtell.simulation.cast import Shares

ACCOUNT, TIME = pl.col("account"), pl.col("time")
NOBODY_ODD = Shares(0, 0, 0, 0, 0)


def counted(signal, rows, dated=False, population=None):
    meter, events = signal_named(signal).meter, Events.of(rows, dated)
    return meter.count(events, meter.learn(events), population)


def accused(found):
    """The first reason against each account that reaches review."""
    suspects = found.accounts.filter(pl.col("nats") >= found.levels[0])
    assert not suspects["cap"].has_nulls()
    reasons = found.explain(suspects["account"]).to_list()
    return {account: sentence(own[0]) for account, own in zip(suspects["account"], reasons, strict=True)}


def named(account, **columns):
    return pl.DataFrame(columns).with_columns(account=pl.lit(account), session=pl.lit("s"))


def test_a_rate_counts_when_it_is_kept_up_and_not_when_it_is_fast():
    bout = np.r_[4, np.full(119, 1 / 14)]
    gaps = {"tool": np.r_[np.full(50, 2.0), np.full(1800, 0.1)], "bursts": np.tile(bout, 6) + np.tile(bout == 4, 6) * 9}
    gaps |= {"steady": np.full(5000, 0.2)}
    rows = pl.concat(named(account, time=own.cumsum()) for account, own in gaps.items())
    rows = pl.concat([rows, rows.filter(account="steady")])  # logged twice
    told = "1,801 times in 3 min, which is 10 a second (a hand keeps up about 6)"
    clicks = rows.with_columns(x=0.0, y=0.0, event=pl.lit("down"))
    assert accused(counted("pointer", clicks)) == {"tool": f"Clicked {told}"}
    assert accused(counted("actions", rows.with_columns(action=pl.lit("hit")))) == {"tool": f"Did “hit” {told}"}


def test_an_action_that_the_game_repeats_for_everyone_accuses_nobody():
    rows = pl.concat(named(str(number), time=np.arange(2000) / 10, action="fire") for number in range(12))
    found = counted("actions", rows)
    assert accused(found) == accused(counted("actions", rows.filter(account="0"), population=found.population)) == {}


@pytest.fixture(scope="module")
def hands():
    rows = World(12, ("pointer",), sessions=1, shares=NOBODY_ODD).logs()["pointer"]
    rows = rows.with_columns(TIME.dt.epoch("ms") / 1000, pl.col("x", "y").cast(float))
    return rows.with_columns(ACCOUNT.rank("dense").cast(pl.String))


@pytest.mark.parametrize(
    "disguise",
    [
        lambda rows: rows.with_columns(pl.col("x", "y") + 7),
        lambda rows: rows.with_columns(y=900 - pl.col("y")),
        lambda rows: rows.with_columns(x=(-0.7 * pl.col("x")).round(), y=(0.7 * pl.col("y")).round())[333:],
        lambda rows: at_rate(125, rows),
    ],
    ids=["shifted", "mirrored", "scaled and cut", "at another rate"],
)
def test_a_copy_names_its_source_at_any_lag(hands, disguise):
    copy = disguise(hands.filter(account="3")).with_columns(TIME + 10_800, account=pl.lit("thief"))
    rows = pl.concat([hands, copy], how="vertical_relaxed")
    undated, dated = counted("pointer", rows), counted("pointer", rows, dated=True)
    assert accused(undated)["3"].endswith("of those that thief made 3 h later")
    assert list(accused(dated)) == ["thief"]
    assert accused(dated)["thief"].endswith("of those that 3 made 3 h earlier")
    ((picture,),) = dated.illustrate(pl.Series(["thief"]))
    assert (type(picture), picture.accounts, min(map(len, picture.own + picture.other)) > 50) == (Paths, ["3"], True)


def test_every_member_of_a_farm_with_noise_of_its_own_is_found(hands):
    rng, own = np.random.default_rng(0), hands.filter(account="3")
    farm = [
        own.with_columns(pl.col("x") + rng.integers(-1, 2, own.height), account=pl.lit(f"farm{number}"))
        for number in range(40)
    ]
    found = accused(counted("pointer", pl.concat([hands, *farm])))
    assert {account for account, why in found.items() if "near copies" in why} == {
        "3",
        *(f"farm{n}" for n in range(40)),
    }


def test_short_scripts_reach_review_and_none_can_be_cleared(hands):
    rng, names = np.random.default_rng(0), [f"script{number}" for number in range(40)]
    curves = [moved_along_curves(rng) for _ in names]
    pointer = [named(name, time=t, x=at.real, y=at.imag) for name, (t, at) in zip(names, curves, strict=True)]
    keys = [events_of(named(name, key=["k0"] * 75), *typed_evenly(rng)) for name in names]
    for signal, rows in (("pointer", pointer), ("keys", keys)):
        found = counted(signal, pl.concat(rows))
        assert len(accused(found)) >= 38
        assert not found.accounts["doubt"].has_nulls()
    assert counted("pointer", hands).accounts["doubt"].count() == 0


def test_the_thirds_of_an_even_range_are_counted():
    gaps = np.random.default_rng(1).permutation(np.arange(200, 500, 3)) / 1000
    down = np.r_[0, gaps.cumsum()]
    found = counted("keys", events_of(named("a", key=["k0"] * 101), down, down + 0.05))
    ((reason,),) = found.explain(pl.Series(["a"])).to_list()
    count, low, high, *thirds = map(int, reason["values"])
    times = np.round(1000 * gaps) - 50 * ("release" in reason["template"])
    assert (count, thirds) == (100, np.histogram(times, np.linspace(low, high, 4).round() - 0.5)[0].tolist())


def test_typing_with_two_humps_is_not_called_even():
    rng = np.random.default_rng(0)
    gaps = rng.choice([0.15, 0.4], 300) + rng.uniform(-0.04, 0.04, 300)
    assert accused(counted("keys", events_of(named("a", key=["k0"] * 300), gaps.cumsum(), gaps.cumsum() + 0.05))) == {}


def test_sparse_movement_is_scored_and_nobody_is_cleared_or_flagged_on_so_little():
    rng, count = np.random.default_rng(0), 14

    def walk(account, wander, wobble):
        steps = 600 * rng.lognormal(0, wobble, count) * np.exp(1j * rng.normal(0, wander, count).cumsum())
        return named(account, time=3.0 * np.arange(count), x=steps.real.cumsum(), y=steps.imag.cumsum())

    rows = [walk(f"person{n}", 0.8, 0.3) for n in range(80)] + [walk(f"bot{n}", 0.01, 0.005) for n in range(5)]
    found = playtell.scan({"movement": pl.concat(rows)}, only="bots").bots
    assert not found["score"].has_nulls()
    assert found.head(5).select(ACCOUNT.str.starts_with("bot").all()).item()
    assert found["verdict"].head(5).to_list() == ["review"] * 5
    assert "typical player" in found["reasons"][0]
    assert (found["verdict"] == "unknown").sum() >= 78
