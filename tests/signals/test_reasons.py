"""Each number in a reason is worked out again here, from the rows."""

import numpy as np
import polars as pl
import pytest

import playtell
from playtell.prose import reason, sentence
from playtell.scorers.classifier.explanations import worded
from playtell.signals import Events, signal_named
from playtell.signals.keys.forgeries import events_of
from playtell.signals.meter import number, percent
from playtell.simulation import World

DAY = 86_400
EXPORTED = 20_000.0 * DAY
NAMED = {"account": pl.lit("a"), "session": pl.lit("s")}


def said(signal, rows, account="a"):
    """Every sentence that could be given about an account."""
    meter, events = signal_named(signal).meter, Events.of(rows)
    learned = meter.learn(events)
    measures, features = meter.measure(events, learned), [each for each in meter.features(learned) if each.sentence]
    own = pl.col("account") == account
    values = measures.by_account([each.name for each in features]).filter(own).fill_nan(None)
    reasons = (
        worded(each, values[each.name].to_numpy(), np.nan, measures.accounts.filter(own))[0]
        for each in features
        if values[each.name].count()
    )
    return {sentence(each) for each in reasons if each}


def test_a_profile_is_told_in_its_own_counts():
    created = [EXPORTED - 2.5 * DAY + 60 * minute for minute in range(4)] + list(EXPORTED - DAY * np.arange(200.5, 260))
    rows = pl.DataFrame({"account": ["a", *map(str, range(64))], "created_at": [*created, EXPORTED]})
    counts = {"statuses": 6029.0, "favourites": 0.0, "followers": 12_345_678.0, "friends": 7.0}
    assert said("profiles", rows.with_columns(**{f"{name}_count": value for name, value in counts.items()})) >= {
        "Has made 6,029 posts and liked 0",
        "Has made 6,029 posts in 2 days",
        "The account is 2 days old",
        "Has 12,345,678 followers",
        "Follows 7 accounts and has 12,345,678 followers",
        "Has much the same counts as 64 other accounts",
        "Registered within half an hour of 3 other accounts, where the months around would give 0",
    }


def test_every_count_given_against_a_profile_is_on_it_and_is_given_once():
    rows = World(400, ("profiles",), sessions=1).logs()["profiles"]
    found = playtell.scan({"profiles": rows}, only="bots").answers["bots"].rows.filter(pl.col("verdict") != "clear")
    rows = rows.with_columns(age=(pl.col("observed_at") - pl.col("created_at")).dt.total_days())
    columns = {"made {}": "statuses_count", "liked {}": "favourites_count", "{} followers": "followers_count"}
    columns |= {"ollows {}": "friends_count", "followed {}": "friends_count", "{} days": "age"}
    checked = 0
    for suspect in found.join(rows, on="account").iter_rows(named=True):
        given = [
            (column, each["values"][each["template"][: each["template"].index(words)].count("{}")])
            for each in suspect["grounds"]
            for words, column in columns.items()
            if words in each["template"]
        ]
        assert given == [(column, f"{suspect[column]:,.0f}") for column in dict(given)]
        checked += len(given)
    assert checked > 20


def test_strokes_are_counted():
    rng, along = np.random.default_rng(0), np.linspace(0, 1, 30)
    recorded = np.cumsum(rng.uniform(2, 20, 30) + 1j * rng.uniform(2, 9, 30))
    bent = [(300 + 150j) * along ** rng.uniform(0.6, 1.6) + 40j * np.sin(3 * along) for _ in range(4)]
    ruled = [(300 + 100j) * np.sort(rng.random(30)) for _ in range(5)]
    place = np.concatenate([*[recorded] * 6, *ruled, *(each + rng.normal(0, 3, 30) for each in bent)])
    time = (2 * np.arange(15)[:, None] + along / 2).ravel()
    assert said("pointer", pl.DataFrame({"time": time, "x": place.real, "y": place.imag}).with_columns(**NAMED)) >= {
        "6 of 15 mouse movements examined are near copies of another of its own",
        "5 of 15 long, slanted mouse movements examined follow a straight line to the pixel",
    }


def test_a_strokes_shape_is_told_as_a_ruler_and_a_clock_would_give_it():
    # 15 steps of 8 pixels to the right, then 15 of 24 upward, 30 a second.
    steps = np.r_[0, np.full(15, 8), np.full(15, 24j)]
    place, time = np.tile(steps.cumsum(), 12), (3 * np.arange(12)[:, None] + np.arange(31) / 30).ravel()
    chord = np.hypot(120, 360)
    assert said("pointer", pl.DataFrame({"time": time, "x": place.real, "y": place.imag}).with_columns(**NAMED)) >= {
        f"Its usual mouse path is {480 / chord - 1:.0%} longer than a straight line",
        f"Its usual mouse path strays from the straight line by {120 * 360 / chord**2:.0%} of its length",
        "Halfway through its usual movement, the pointer has covered 25% of the way",
        "In its usual movement, the pointer's top speed is 1.5 times the average",
        "Within its usual movement, the pointer's speed varies by only 50%",
        f"In its usual movement, the pointer turns by {90 / 29:.1f}° a step",
        f"At speed, its usual movement turns by {90 / 29:.1f}° a step",
        "In its usual movement, 0% of the steps are a single pixel",
        "In its usual movement, 100% of the steps are exactly level or upright",
        "In its usual movement, the pointer stalls in only 0% of the steps",
    }


def test_a_typists_rhythm_is_told_as_a_clock_would_give_it():
    holds = np.tile([0.005, 0.06, 0.08, 0.1, 0.14], 200)
    gaps = np.tile([0.6, 0.2, 0.25, 0.3, 0.08], 200)
    down = gaps.cumsum()
    presses = pl.DataFrame({"key": ["a", "b", "c", "d", "space"] * 200}).with_columns(**NAMED)
    sentences = said("keys", events_of(presses, down, down + holds))
    assert sentences >= {
        "Of its keys, about 20% are released within 12 ms",
        "The middle half of its key holds span 40 ms",
        "The middle half of its gaps between keys span 100 ms",
        f"Its long gaps between keys are only about {0.6 / 0.25:.1f} times its usual one",
        "Only 20% of key presses follow a pause of half a second",
        "Only 20% of keys go down before the last one is up",
        "Which key is pressed explains only 100% of how long it is held",
        "Which two keys are typed explains only 100% of the time between them",
        f"The gap before a new word is about {0.6 / 0.25:.1f} times the usual one",
    }


def test_gaps_between_keys_are_counted():
    gaps = np.random.default_rng(0).permutation(np.r_[np.full(70, 0.2), np.linspace(0.25, 0.6, 30)])
    down = np.r_[0, gaps.cumsum()]
    presses = pl.DataFrame({"key": list("ab" * 51)[:101]}).with_columns(**NAMED)
    counted = "70 of 100 gaps examined between different keys are within 10 ms of its usual one"
    assert counted in said("keys", events_of(presses, down, down + 0.05))


def test_actions_are_counted():
    rows = pl.DataFrame({"time": np.arange(120) * 1.0 + np.tile([0, 0.13, 0.37], 40), "action": list("abc" * 40)})
    # Loops are sought from the 17th action on, and the first three of those are the first of their kind.
    counted = "101 of 104 actions examined end a sequence of 16 that it has played before"
    assert counted in said("actions", rows.with_columns(**NAMED))


def test_moves_are_counted():
    legs = np.repeat([1, 1j] * 5, 30)
    place = 20 * np.r_[0, legs.cumsum()]
    rows = pl.DataFrame({"time": np.arange(301) / 8, "x": place.real, "y": place.imag}).with_columns(**NAMED)
    # The first four steps only lead up to the others.
    assert said("movement", rows) >= {
        "Goes dead straight on 287 of 296 moves",
        "Takes 9 of 9 sharp turns without slowing",
    }


def test_a_trait_is_no_reason_on_the_side_where_people_lie():
    found = playtell.scan(World(60, ("keys",)).logs(), only="bots").answers["bots"].rows
    reasons = [
        each for grounds in found["grounds"].to_list() for each in grounds if "only {}" in each["template"].lower()
    ]
    assert len(reasons) > 2
    assert all(float(own[:-1]) < float(typical[:-1]) for own, typical in (each["values"] for each in reasons))


def test_one_of_a_thing_is_singular():
    template = "Has {} followers, {} posts and {} other accounts after {} ms"
    assert sentence(reason(template, 1, 11, 1, 1)) == "Has 1 follower, 11 posts and 1 other account after 1 ms"


@pytest.mark.parametrize(
    ("show", "value", "shown"),
    [
        (percent, -1e-9, "0%"),
        (percent, -0.0, "0%"),
        (percent, 0.004, "0.4%"),
        (number, -0.0, "0"),
        (number, 99.99, "100"),
    ],
)
def test_no_number_is_a_negative_zero_or_in_exponents(show, value, shown):
    assert show(value) == shown
