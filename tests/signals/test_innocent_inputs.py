"""People whom their equipment makes look strange are not flagged, while the bots beside them are found."""

import polars as pl
import pytest
from innocents import INNOCENTS, with_innocents

import playtell
from playtell.simulation import World
from playtell.simulation.cast import Shares

EACH = 2
UNKNOWN = {"screen reader", "touch screen", "stenographer", "mouse keys"}
CASES = [(table, kind) for table, kinds in INNOCENTS.items() for kind in kinds]


def simulated(table, accounts, bots):
    world = World(accounts, (table,), sessions=2, shares=Shares(bots=bots, aliases=0, takeovers=0))
    rows = world.logs()[table].with_columns(pl.col("time").dt.epoch("ms") / 1000)
    return rows.sort("account", "session", "time", maintain_order=True), world.truth()["labels"]


def verdicts(table, rows, labels, taught):
    """The first people get the strange equipment, and no labels."""
    people = labels.filter(label="human")["account"].sort()[: EACH * len(INNOCENTS[table])]
    known = labels.select("account", "label") if taught else None
    found = playtell.scan({table: with_innocents(table, rows, people)}, labels=known, only=["bots"]).bots
    found = found.select("account", "verdict").join(labels, on="account", how="left")
    return found.with_columns(kind=pl.col("account").str.extract("(.*)/").fill_null(pl.col("label")))


@pytest.fixture(scope="module", params=[False, True], ids=["no labels", "labels"])
def found(request):
    return {table: verdicts(table, *simulated(table, 90, bots=0.14), request.param) for table in INNOCENTS}


@pytest.mark.parametrize(("table", "kind"), CASES)
def test_an_innocent_is_not_flagged(found, table, kind):
    given = found[table].filter(kind=kind)["verdict"].to_list()
    assert len(given) == EACH
    assert "flagged" not in given
    if kind in UNKNOWN:
        assert set(given) == {"unknown"}


@pytest.mark.parametrize("table", INNOCENTS)
def test_the_bots_beside_them_are_found(found, table):
    assert found[table].filter(kind="bot")["verdict"].is_in(["flagged", "review"]).mean() > 0.8


def test_a_crowd_of_swipes_is_judged_against_itself():
    rows, labels = simulated("pointer", 60, bots=0.1)
    swiping = [INNOCENTS["pointer"]["declared touch screen"](own) for own in rows.partition_by("account")]
    found = playtell.scan({"pointer": pl.concat(swiping)}, only=["bots"]).bots.drop("label").join(labels, on="account")
    assert found.filter(label="bot")["verdict"].is_in(["flagged", "review"]).all()
    assert set(found.filter(label="human")["verdict"]) <= {"clear", "review"}


@pytest.mark.parametrize(("table", "accounts"), [("pointer", 70), ("keys", 300)])
def test_real_people_with_strange_equipment_are_not_flagged(real_data, table, accounts):
    folder = real_data / f"{table}_mimic"
    labels = pl.read_parquet(folder / "labels.parquet").filter(label="human").sort("account").head(accounts)
    rows = pl.read_parquet(folder / f"{table}.parquet").join(labels, on="account", how="semi", maintain_order="left")
    found = verdicts(table, rows, labels, taught=False)
    assert found.filter(pl.col("kind") != "human", verdict="flagged").is_empty()
    assert (found["verdict"] == "clear").mean() > 0.7
