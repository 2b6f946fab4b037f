import polars as pl
from report.samples import answer, findings, suspects

from playtell.report.suspects import ranked, worth_picturing


def test_new_suspects_come_before_the_banned_and_flagged_before_review():
    rows = suspects(list("abcde"), ["flagged", "review", "flagged", "clear", "unknown"])
    order = ranked(findings(answer("bots", rows), labels={"account": ["a"]}), "bots")
    assert order["account"].to_list() == list("cbade")
    assert order["_standing"].to_list() == ["new", "new", "banned", "clear", "unknown"]


def test_an_account_labelled_human_is_no_new_suspect():
    order = ranked(findings(answer("bots", suspects(["a", "b"], label=["human", None]))), "bots")
    assert order.select("account", "_standing").rows() == [("b", "new"), ("a", "human")]


def test_a_pair_is_new_while_one_of_its_accounts_is_not_banned():
    rows = suspects(["a", "a"], account_b=["b", "c"]).rename({"account": "account_a"})
    order = ranked(findings(answer("aliases", rows), labels={"account": ["a", "b"]}), "aliases")
    assert order.select("account_b", "_standing").rows() == [("c", "new"), ("b", "banned")]


def test_neither_the_banned_nor_one_ring_use_up_the_pictures():
    banned, ring, loners = ([f"{kind}{at}" for at in range(count)] for kind, count in [("b", 50), ("r", 50), ("l", 9)])
    rows = suspects(banned + ring + loners, ring=[None] * 50 + [1] * 50 + [None] * 9)
    order = ranked(findings(answer("bots", rows), labels={"account": banned}), "bots")
    chosen = order[worth_picturing(order, 30)]
    assert set(loners) <= set(chosen["account"])
    assert chosen.filter(pl.col("account").is_in(banned)).height == 5
