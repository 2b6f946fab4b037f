import re

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import playtell
from playtell import api
from playtell.jobs import open_job
from playtell.simulation import World
from playtell.simulation.cast import Shares

SUSPECT = pl.col("verdict").is_in(["flagged", "review"])


def some(name, count):
    return [f"{name}{number}" for number in range(count)]


def gifts(givers, receivers, times=3, amount=100.0, item="gold", kind="mail"):
    givers, receivers = ([each] if isinstance(each, str) else each for each in (givers, receivers))
    return [(giver, receiver, amount, item, kind) for giver in givers for receiver in receivers] * times


def table(rows):
    return pl.DataFrame(rows, ["account", "receiver", "amount", "item", "kind"], orient="row")


def town(count=600):
    """Strangers who give each other something now and then."""
    rng, people = np.random.default_rng(0), some("p", count)
    pairs = rng.choice(people, (8 * count, 2))
    return [(giver, receiver, float(rng.integers(20, 200)), "gold", "mail") for giver, receiver in pairs.tolist()]


def farm(name, mules=2, farmers=6):
    rows = gifts(f"{name} banker", some(f"{name} buyer", 3), 1, 100.0 * mules * farmers)
    for mule in some(f"{name} mule", mules):
        rows += gifts(some(f"{mule} farmer", farmers), mule) + gifts(mule, f"{name} banker", 2, 150.0 * farmers)
    return rows


def scan(rows, bans=None, **tables):
    return playtell.scan({"trades": table(rows), **tables}, labels=bans, only="networks").networks


def of(found, prefix):
    return found.filter(pl.col("account").str.starts_with(prefix))


def logins(accounts, **identifiers):
    return pl.DataFrame({"account": accounts}).with_columns(**{k: pl.lit(v) for k, v in identifiers.items()})


FARMERS = [f"{name} mule{mule} farmer{number}" for name in "cd" for mule in range(2) for number in range(3)]
GUILD = some("guild", 24)
INNOCENTS = {
    "bank": gifts(some("bank member", 15), "bank") + gifts("bank", some("bank member", 8), 1, 150.0),
    "dues": gifts(some("dues payer", 25), "dues treasurer"),
    "fund": gifts(some("fund payer", 6), "fund treasurer") + gifts("fund treasurer", "p4", 9, 150.0, kind="auction"),
    "merchant": gifts(some("merchant's client", 15), "merchant", 3, 5000.0)
    + gifts("merchant", some("merchant's client", 15), 3, 1.0, "sword")
    + gifts("merchant", "merchant's main", 4, 50_000.0),
    "auction": gifts(some("auction bidder", 15), "auction seller", kind="auction") + gifts("auction seller", "p1", 40),
    "friend": gifts(some("friend", 5), "friend's newcomer") + gifts("friend's newcomer", "p2", 1),
    "wedding": gifts(some("wedding guest", 30), "wedding bride", 1) + gifts("wedding bride", "wedding groom", 25),
    "house": gifts(some("house", 3), "house's eldest", 9) + gifts("house's eldest", "p3", 20),
    "guild": gifts(GUILD, GUILD, 1),
    "clan": gifts(some("clan", 6), some("clan novice", 6), 1),
}


@pytest.fixture(scope="module")
def rows():
    return town() + farm("a") + farm("b", 1, 5) + [row for each in INNOCENTS.values() for row in each]


@pytest.fixture(scope="module")
def found(rows):
    return scan(rows, logins=logins([*some("house", 3), "house's eldest"], address="203.0.113.9", payment="pm_4711"))


def test_farms_are_networks_with_roles_and_stop_at_review_without_bans(found):
    members = found.drop_nulls("network")
    assert members["account"].sort().equals(pl.concat([of(found, "a "), of(found, "b ")])["account"].sort())
    for account, verdict, network, role, reasons in members["account", "verdict", "network", "role", "reasons"].rows():
        assert (network, role) == ("ab".index(account[0]) + 1, account.split()[-1].rstrip("0123456789"))
        assert verdict == ("unknown" if role == "buyer" else "review")
        assert ("from a network's banker" if role == "buyer" else "It stops at review, because") in reasons
    assert found.filter(SUSPECT).height == 15 + 7
    assert found["account"].head(3).to_list() == ["a banker", "a mule0", "a mule1"]


def test_no_budget_flags_a_shape_or_a_buyer(rows):
    found = playtell.scan({"trades": table(rows)}, false_alarms=0.1).networks
    assert "flagged" not in found["verdict"]
    assert of(found, "a buyer")["reasons"].str.contains("from a network's banker. It stops at review").all()


def test_reasons_give_the_counts_of_the_logs(found, rows):
    def said(account):
        return found.filter(account=account)["reasons"].item().split(". ")[:2]

    def between(giver, receiver):
        own = table(rows).filter(pl.col("account").str.contains(giver), receiver=receiver)
        return f"{own['amount'].sum():,.0f}", own.height, own["account"].n_unique()

    amount, trades, _ = between("^a mule0 farmer1$", "a mule0")
    assert said("a mule0 farmer1") == [
        f"Gave {amount} gold to a mule0 in {trades} trades, and got nothing back",
        "Is in a funnel of 12 farmers that ends at a banker",
    ]
    (_, collected, givers), (amount, trades, _) = between("", "a mule0"), between("^a mule0$", "a banker")
    assert said("a mule0") == [
        f"Collected {collected} one-way gifts from {givers} accounts, 100% of all that it received",
        f"Passed on {amount} gold to a banker in {trades} trades, and got nothing back",
    ]
    assert said("a banker")[0] == "The gifts of 12 farmers end up with it"


def test_the_picture_is_the_flow_with_the_amounts_of_the_logs(rows):
    with open_job([{"trades": table(rows)}], {}, labels=["b mule0 farmer0"]) as job:
        answer = api.answer(job).answers["networks"]
        [[flow, own]] = answer.illustrate(answer.rows.filter(account="b mule0"))
    sums = (
        table(rows)
        .filter(pl.col("account").str.starts_with("b "))
        .group_by("account", "receiver")
        .agg(pl.sum("amount"))
    )
    drawn = {(flow.nodes[giver], flow.nodes[receiver], amount) for giver, receiver, amount, _ in flow.edges}
    assert drawn == {(giver, receiver, f"{amount:,.0f}") for giver, receiver, amount in sums.rows()}
    assert dict(zip(flow.notes, flow.stages, strict=True)) == {
        "farmer, banned": 0,
        "farmer": 0,
        "mule": 1,
        "banker": 2,
        "buyer": 3,
    }
    assert (flow.about, flow.nodes[flow.focus], flow.names_others) == ("gold", "b mule0", True)
    listed = {(way, other, amount) for (way, _, amount), other in zip(own.rows, own.accounts, strict=True)}
    assert listed == {
        ("Gave to", receiver, amount) if giver == "b mule0" else ("Got from", giver, amount)
        for giver, receiver, amount in drawn
        if "b mule0" in (giver, receiver)
    }
    assert not own.names_others


@pytest.fixture(scope="module")
def beside_bans(rows):
    """Half of two further farms is banned, and so is one member of each honest group."""
    members = ["bank member0", "merchant's client0", "auction bidder0", "friend0", "house0", "guild0", "clan0"]
    return scan(rows + farm("c") + farm("d"), [*FARMERS, *members, "wedding guest0", "dues payer0", "fund payer0"])


@pytest.mark.parametrize("group", INNOCENTS)
def test_honest_groups_are_innocent_even_with_a_banned_member(found, beside_bans, group):
    for findings in found, beside_bans:
        assert of(findings, group).height > 3
        assert of(findings, group).filter(SUSPECT | pl.col("network").is_not_null()).is_empty()


def test_a_treasury_is_unknown_until_it_hands_gold_out_or_bots_fill_it(found):
    dues = of(found, "dues")
    assert set(dues["verdict"]) == {"unknown"}
    assert dues["reasons"].str.contains("as a guild's dues go to its treasurer").all()
    rows = town() + INNOCENTS["dues"]
    handing_out = of(scan(rows + gifts("dues treasurer", some("p", 5), 1, 900.0)), "dues")
    assert handing_out["reasons"].str.contains("stops at review, because a guild whose treasurer").all()
    for findings in handing_out, of(scan(rows, some("dues payer", 3)), "dues"):
        assert set(findings["verdict"]) == {"review"}


def test_bans_flag_the_mules_that_they_gave_to_where_the_logs_support_the_rate(beside_bans):
    assert "flagged" not in beside_bans["verdict"]
    found = scan(town(4000) + farm("c") + farm("d"), FARMERS)
    flagged = found.filter(verdict="flagged")
    assert set(flagged["account"]) == {"c mule0", "c mule1", "d mule0", "d mule1"}
    assert flagged["reasons"].str.contains("3 banned accounts among its 7 partners").all()
    assert of(found, "p").filter(SUSPECT).is_empty()


def test_a_treasurer_is_not_flagged_for_a_few_banned_members():
    rows = town(12_000) + farm("c") + farm("d") + INNOCENTS["dues"] + gifts("dues treasurer", some("p", 5), 1, 900.0)
    found = scan(rows, FARMERS + some("dues payer", 3))
    assert of(found, "dues treasurer")["verdict"].item() == "review"
    assert set(found.filter(verdict="flagged")["account"]) == {"c mule0", "c mule1", "d mule0", "d mule1"}


def test_bans_at_random_or_for_abuse_queue_nobody():
    assert scan(town(), some("p", 60)).filter(SUSPECT).is_empty()
    rows, bans = town() + INNOCENTS["clan"], pl.DataFrame({"account": some("clan", 4)})
    assert of(scan(rows, bans.with_columns(reason=pl.lit("gold selling"))), "clan novice")["verdict"][0] == "review"
    assert scan(rows, bans.with_columns(reason=pl.lit("abuse"))).filter(SUSPECT).is_empty()
    assert scan(rows, bans, owners=bans.with_columns(owner=pl.lit("one"))).filter(SUSPECT).is_empty()


def test_a_token_in_return_hides_no_funnel_and_an_exempt_collector_makes_none():
    rows = town() + farm("a", 1) + gifts("a mule0", some("a mule0 farmer", 6), 1, 1.0)
    assert "got next to nothing back" in of(scan(rows), "a mule0 farmer")["reasons"][0]
    found = scan(rows, {"a mule0": "exempt"})
    assert found.filter(SUSPECT).is_empty()
    assert found.filter(account="a mule0")["reasons"].item() == "It is exempt, so it was not judged."


def test_farmers_who_spread_their_gifts_over_five_mules_are_found():
    found = scan(town() + gifts(some("farmer", 8), some("mule", 5)) + gifts(some("mule", 5), "banker", 2, 1100.0))
    assert dict(found.filter(SUSPECT)["role"].value_counts().rows()) == {"farmer": 8, "mule": 5, "banker": 1}


def test_a_closed_group_shows_without_amounts_and_a_small_guild_does_not():
    chain = some("chain", 30)
    rows = [
        row for giver, receiver in zip(chain, [*chain[1:], chain[0]], strict=True) for row in gifts(giver, receiver)
    ]
    rows += gifts(GUILD[:15], GUILD[:15]) + gifts("chain0", ["p1", "p2"]) + town(900)
    found = playtell.scan({"trades": table(rows).select("account", "receiver")}, labels=["guild0"]).networks
    assert set(found.filter(SUSPECT)["account"]) == set(chain[1:])
    assert re.match(r"Is one of 30 accounts .* have 2 other partners", found["reasons"][0])


def test_what_most_accounts_do_is_how_the_game_is_played():
    rows = [row for name in some("shop", 20) for row in farm(name, 1, 8)] + farm("big", 4, 8)
    findings = playtell.scan({"trades": table(rows)})
    assert findings.networks.filter(SUSPECT)["account"].str.starts_with("big").to_list() == [True] * 37
    assert "how this game is played" in findings.summary["questions"]["networks"]["notes"][0]


def test_too_little_data_is_unknown(found):
    assert found.filter(account="wedding guest3").row(0)[2:4] == ("unknown", "There is too little data to say.")
    assert found.filter(account="p5")["verdict"].item() == "clear"
    assert set(scan(gifts(["a", "b"], "c", 9))["reasons"]) == {"Too few accounts trade to compare it with."}


def test_many_accounts_on_one_payment_are_a_network_and_a_school_or_a_café_is_none():
    people = [
        logins([name], address=f"198.51.100.{at}", payment=name, device=name) for at, name in enumerate(some("p", 80))
    ]
    shared = [
        logins(some("farm", 10), payment="pm_4711"),
        logins(some("family", 5), payment="pm_0815", address="203.0.113.1", device="tablet"),
        logins(some("pupil", 30), address="203.0.113.2"),
        *(logins(some("guest", 20), device=machine) for machine in some("pc", 3)),
        logins(some("cellar", 5), address="203.0.113.3"),
    ]
    rows = pl.concat([*people, *shared], how="diagonal")
    found = playtell.scan({"logins": rows}, labels=["family0", "pupil0", *some("cellar", 4)], only="networks").networks
    assert set(found.filter(SUSPECT)["account"]) == {*some("farm", 10), *some("cellar", 5)}
    assert set(found["verdict"]) == {"review", "unknown"}
    assert of(found, "farm")["network"].n_unique() == 1
    said = dict(found["account", "reasons"].rows())
    assert said["farm0"].startswith("Shares a means of payment with 9 other accounts. It stops at review")
    assert said["cellar4"].startswith("Shares an address with 4 other accounts, 4 of them banned")
    assert said["pupil1"].startswith("It shares an address with 29 other accounts")


@pytest.fixture(scope="module")
def world():
    return World(200, ("chat", "trades"), rows=12_000, sessions=3, shares=Shares(bots=0.09))


def test_the_simulated_farm_is_found_with_its_rings_and_the_people_who_collect(world):
    logs, truth = world.logs(), world.truth()
    logs["chat"] = pl.concat([logs["chat"], logs["chat"].head(1).with_columns(account=pl.lit("silent partner"))])
    findings = playtell.scan(logs, labels=truth["bans"], only="bots,networks")
    farm = truth["farms"]
    assert_frame_equal(
        findings.networks.filter(network=1)["account", "role"], farm["account", "role"], check_row_order=False
    )
    assert findings.networks.filter(SUSPECT, pl.col("role").ne_missing("buyer")).height == 18 + 3 + 1
    collectors = farm.filter(pl.col("role") != "farmer")["account"].implode()
    assert findings.bots.filter(SUSPECT, pl.col("account").is_in(collectors)).is_empty()
    assert "silent partner" not in findings.networks["account"]

    idle = logs["trades"].with_columns(kind=pl.lit("auction"))
    findings = playtell.scan(logs | {"trades": idle}, only="bots,networks")
    both = findings.bots.drop_nulls("ring").join(findings.networks, on="account")
    assert both.height >= 3
    assert both.n_unique(["ring", "network"]) == both["ring"].n_unique()
    assert both["reasons_right"].str.contains("behave as one program").all()


def test_evaluate_finds_hidden_bans_without_their_own_label():
    rows = table(town() + farm("a") + farm("b"))
    banned = [account for account in rows["account"].unique().sort() if "farmer" in account]
    (measured,) = playtell.evaluate({"trades": rows}, labels=banned)
    assert measured.rows["banned", "recall"].rows() == [(24, 1.0)] * 2
    (measured,) = playtell.evaluate({"trades": rows}, labels=some("p", 40))
    assert measured.rows["recall"].to_list() == [0, 0]
