import polars as pl
import pytest

from playtell.simulation import World


@pytest.fixture(scope="module")
def world():
    return World(600, ("chat",), rows=40_000)


@pytest.fixture(scope="module")
def chat(world):
    return world.logs()["chat"].join(world.cast.select("account", "role", "program"), on="account")


def test_a_seed_gives_the_same_rows_in_the_number_asked_for(world):
    rows = world.logs()["chat"]
    assert rows.height == 40_000
    assert rows.equals(World(600, ("chat",), rows=40_000).logs()["chat"])
    assert rows.drop("receiver").null_count().sum_horizontal().item() == 0


def test_whispers_stay_on_their_realm(chat):
    realms = chat.select("account", realm=pl.col("location").str.split("/").list.first()).unique()
    whispers = chat.filter(channel="whisper").join(realms, on="account")
    whispers = whispers.join(realms, left_on="receiver", right_on="account")
    assert realms["realm"].n_unique() == 2
    assert (whispers["realm"] == whispers["realm_right"]).all()
    assert (whispers["account"] != whispers["receiver"]).all()


def test_traders_repeat_themselves_and_some_bots_do_not(chat):
    accounts = chat.group_by("account", "role").agg(fresh=pl.col("text").n_unique() / pl.len(), sent=pl.len())
    players, traders, bots = (accounts.filter(role=role) for role in ("player", "trader", "bot"))
    assert traders["fresh"].median() < 0.6 < 0.9 < players["fresh"].median()
    assert bots["fresh"].min() < 0.1 < 0.95 < bots["fresh"].max()
    assert players["sent"].quantile(0.9) > 10 * players["sent"].quantile(0.1)


@pytest.mark.parametrize(("accounts", "rows"), [(1, 1), (2, 50), (30, 5)])
def test_tiny_worlds(accounts, rows):
    assert World(accounts, ("chat",), rows=rows, sessions=1).logs()["chat"].height == rows
