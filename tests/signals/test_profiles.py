import math

import numpy as np
import polars as pl
import pytest

from playtell.logs import Source
from playtell.pictures import Quote
from playtell.runner import LocalRunner
from playtell.signals import Events
from playtell.signals.profiles import SIGNAL, batch
from playtell.simulation import World

DAY = 86_400.0
EXPORTED = 20_000 * DAY
METER = SIGNAL.meter


def events(rows, runner=None):
    rows = pl.DataFrame(rows).with_columns(pl.selectors.ends_with("_count").cast(pl.Float64))
    if "account" not in rows.columns:
        rows = rows.with_columns(account=pl.int_range(pl.len()).cast(pl.String).str.zfill(4))
    return Events(Source(rows.lazy(), rows.height), runner or LocalRunner())


def measures(rows, trained_on=None):
    return METER.measure(events(rows), METER.learn(events(rows if trained_on is None else trained_on)))


def values(rows, trained_on=None):
    return measures(rows, trained_on).windows.fill_nan(None)


@pytest.fixture(scope="module")
def people():
    rows = World(400, ("profiles",), sessions=1).logs()["profiles"]
    return rows.with_columns(pl.col("created_at", "observed_at").dt.epoch("s").cast(pl.Float64))


def test_age_comes_from_the_data_when_the_export_has_no_date():
    rows = {"created_at": [EXPORTED - 500 * DAY, EXPORTED], "statuses_count": [1, 1]}
    assert np.expm1(values(rows)["age"]).round().to_list() == [500, 30]


def test_one_old_profile_is_not_young_for_being_scanned_alone():
    old = {"created_at": [EXPORTED - 500 * DAY], "statuses_count": [1]}
    trained_on = {"created_at": [EXPORTED], "statuses_count": [1]}
    assert round(math.expm1(values(old, trained_on)["age"][0])) == 500


def test_the_date_of_the_export_is_no_feature(people):
    later = people.with_columns(pl.col("created_at", "observed_at") + 700 * DAY)
    assert values(later).equals(values(people))


def test_impossible_values_are_missing():
    rows = {"followers_count": [-1.0, math.inf], "created_at": [EXPORTED + 9 * DAY] * 2, "observed_at": [EXPORTED] * 2}
    rows |= {"name": ["a", "b"], "friends_count": [1, 2]}
    assert values(rows).select("followers", "age").null_count().row(0) == (2, 2)


def test_a_blank_bio_differs_from_bios_that_were_not_exported():
    rows = pl.DataFrame({"followers_count": [1, 2], "friends_count": [1, 2], "description": ["hello", None]})
    assert values(rows)["description_length"].to_list() == [5, 0]
    for without in (rows.drop("description"), rows.with_columns(description=pl.lit(None, pl.String))):
        assert values(without, rows).select("description_length", "shared_bio").null_count().row(0) == (2, 2)


def test_ready_made_measures_stand_in_for_text():
    found = values(
        {"followers_count": [1, 2], "description_length": [0, 80], "has_url": [True, False], "age_days": [9, 99]}
    )
    assert np.expm1(found["age"]).round().to_list() == [9, 99]
    assert found.select("description_length", "has_url").rows() == [(0, 1), (80, 0)]
    assert not any(name.startswith("column:") for name in found.columns)


def test_other_platforms_columns_are_used_as_they_come():
    rows = {"level": [3, 60], "repos": [0, 9], "target_switches": [5, 2]}
    found = measures(rows)
    assert found.windows["column:level"].to_list() == [3, 60]
    assert found.windows["column:target_switches"].to_list() == [5, 2]


def test_a_profile_that_says_next_to_nothing_is_not_judged():
    assert measures({"followers_count": [5, 5], "friends_count": [None, 5]}).accounts["account"].to_list() == ["0001"]


@pytest.mark.parametrize(
    ("name", "says_so"),
    [
        *((name, True) for name in ("WeatherBot", "weather_bot", "weatherbot2", "ci[bot]", "BotOfTheDay", "b0t_9")),
        *((name, False) for name in ("Abbot", "robotics_fan", "Botticelli", "both_ways", "sabotage", "봇치")),
    ],
)
def test_bot_in_a_name(name, says_so):
    assert values({"screen_name": [name], "followers_count": [1]})["named_bot"][0] == says_so


def test_a_campaign_stands_out_from_its_cohort(people):
    clones = people[[0] * 8].with_columns(
        account=pl.format("clone {}", pl.int_range(8)),
        created_at=pl.col("created_at") - 100.5 * DAY + 60 * pl.int_range(8),
        description=pl.format(
            "The very best gold and levelling on every single realm! https://x.test/{}", pl.int_range(8)
        ),
    )
    found = measures(pl.concat([people, clones]))
    own, others = (found.windows.filter(pl.col("account").str.starts_with("clone") == side) for side in (True, False))
    assert np.expm1(own["shared_bio"]).round().to_list() == [7] * 8
    assert own["signups_that_hour"].min() > others["signups_that_hour"].quantile(0.99)
    assert own["unlike_neighbours"].max() == 0 < others["unlike_neighbours"].min()
    assert found.accounts.tail(8)["marks"].list.item().n_unique() == 1


def test_dates_without_a_time_of_day_make_no_hourly_burst(people):
    found = values(people.with_columns(pl.col("created_at") // DAY * DAY))
    assert (found["signups_that_hour"].count(), found["signups_that_day"].count()) == (0, people.height)


def test_forgeries_are_measured_among_the_real_accounts(people):
    real = events(people.drop("verified").with_columns(location=pl.lit(None, pl.String)))
    learned = METER.learn(real)
    genuine, forged = METER.measure(real, learned), METER.forgeries(real, learned, people["account"])
    gaps = [each.windows.fill_nan(None).select(pl.all().is_null().all()) for each in (genuine, forged)]
    assert gaps[0].equals(gaps[1])
    assert forged.accounts["source"].sort().equals(people["account"].sort())
    cloned = forged.accounts["forgery"] == "campaign"
    usual = genuine.windows["signups_that_day"].median()
    assert forged.windows.filter(cloned)["signups_that_day"].median() > usual + 1
    assert forged.windows.filter(~cloned)["signups_that_day"].median() == pytest.approx(usual, abs=0.3)


def test_the_card_shows_the_profile_beside_the_typical_one():
    rows = events(
        {"screen_name": ["<b>x", "a", "b"], "description": [None, "hi", "yo"], "followers_count": [2, 90, 110]}
    )
    (card,) = METER.illustrate(rows, METER.learn(rows), ["0000"], ["0001", "0002"])["0000"]
    assert card.rows == [["User name", Quote("<b>x"), ""], ["Bio", "(blank)", ""], ["Followers", "2", "100"]]


def test_the_nearest_neighbours_are_found_across_blocks(monkeypatch):
    monkeypatch.setattr(batch, "_ACCOUNTS_A_BLOCK", 7)
    counts = np.random.default_rng(0).random((3, 40), np.float32)
    counts[0, ::5] = counts[:2, 9] = np.nan
    apart, place = np.nanmean(np.abs(counts[:, :, None] - counts[:, None]), axis=0), np.arange(40)
    lag = np.abs(place[:, None] - place)
    apart[(lag == 0) | (lag > batch.NEIGHBOURS) | (place == 9)] = np.inf
    expected = np.where(place == 9, np.nan, np.sort(apart)[:, :3].mean(axis=1))
    np.testing.assert_allclose(batch._nearest(counts), expected, rtol=1e-5)
