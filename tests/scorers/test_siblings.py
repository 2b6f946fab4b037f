import numpy as np
import polars as pl
import pytest

import playtell

ACCOUNTS = [f"a{number:03}" for number in range(300)]
FEATURES = pl.DataFrame({"account": ACCOUNTS, "hours": np.random.default_rng(0).lognormal(size=300)})
OWNERS = {"pair": ACCOUNTS[:2], "rude": ACCOUNTS[2:4], "cheat": ACCOUNTS[4:6], "looked at": ACCOUNTS[6:8]}
OWNERS |= {"farm": ACCOUNTS[10:40], "publisher": ACCOUNTS[100:]}
LABELS = pl.DataFrame(
    [("a000", "banned", None), ("a002", "banned", "abuse"), ("a004", "banned", "aimbot"), ("a007", "human", None)]
    + [(account, "bot", None) for account in ["a006", *ACCOUNTS[10:17], *ACCOUNTS[100:103]]],
    ["account", "label", "reason"],
    orient="row",
)


@pytest.fixture(scope="module")
def findings():
    """By a model that was trained without owners or labels."""
    owners = pl.DataFrame({"owner": list(OWNERS), "account": list(OWNERS.values())}).explode("account")
    model = playtell.Model.from_bytes(playtell.train({"features": FEATURES}).to_bytes())
    return playtell.scan({"features": FEATURES, "owners": owners}, labels=LABELS, model=model)


def test_the_siblings_of_bots_come_first_stop_at_review_and_name_the_ban(findings):
    first = findings.bots.head(24)
    assert first["account"].to_list() == ["a001", *ACCOUNTS[17:40]]
    assert set(first["verdict"]) == {"review"}
    assert first["reasons"][0].startswith("Has the same owner as a000, which is banned as a bot. It stops at review")
    assert first["reasons"][1].startswith("7 of its owner's 30 accounts are banned as bots, among them a010.")


def test_other_bans_vast_owners_and_known_humans_carry_no_suspicion(findings):
    assert findings.bots["owners_score"].count() == 24
    notes = " ".join(findings.summary["questions"]["bots"]["notes"])
    assert "not for automation, so they are judged by their own play: a003, a005." in notes
    assert "too many accounts for its few bans to count against them: a103," in notes
