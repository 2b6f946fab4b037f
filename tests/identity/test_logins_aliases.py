"""Logins as evidence of one person. Accounts 0 to 39 are strangers, each at home with a computer of their own."""

import base64
import gzip
import re
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from identity.players import CROWD, crowd, dated, plain, suspects
from polars.testing import assert_frame_equal

import playtell
from playtell import api
from playtell.jobs import open_job
from playtell.scorers.identity.logins import identifiers, timing
from playtell.scorers.identity.logins.model import LoginSettings, learn
from playtell.signals.logins import logins_of
from playtell.signals.logins.visits import Spans
from playtell.simulation import World
from playtell.simulation.cast import DAY, FIRST_DAY

HOUR = 3600
HOME = "192.0.2.1"


def visits(account, days, hour=18.0, address=HOME, **more):
    """An hour a day."""
    return [
        {"account": str(account), "time": day * DAY + (hour + end) * HOUR, "event": event, "address": address} | more
        for day in days
        for end, event in enumerate(["login", "logout"])
    ]


def town(*people, address=lambda account: f"10.{account}.0.1"):
    others = [
        visits(account, range(account % 25, account % 25 + 4), account % 23, address(account))
        for account in range(CROWD)
    ]
    return dated(pl.DataFrame([row for rows in (*others, *people) for row in rows], infer_schema_length=None))


def found(logins, labels=None, **tables):
    rows = playtell.scan({"logins": logins, **tables}, only="aliases", labels=labels).aliases
    return {(row["account_a"], row["account_b"]): row for row in suspects(rows).to_dicts()}


def hands(**persons):
    numbers = dict(enumerate(persons, 100))
    rows = plain(crowd(4) | {number: [persons[account]] * 4 for number, account in numbers.items()})
    return dated(rows.with_columns(pl.col("account").replace({str(number): name for number, name in numbers.items()})))


def test_an_address_with_like_play_flags_and_its_reason_counts():
    logins = town(visits("new", range(20, 34)), visits("old", range(20)))
    ((pair, row),) = found(logins, {"old"}, hands=hands(old=77, new=77)).items()
    assert (pair, row["verdict"], row["evader"], row["person"]) == (("new", "old"), "flagged", "new", 1)
    assert row["reasons"].startswith(
        "Likely ban evasion: new is linked to old, which is banned. "
        "Same address on 14 days, never online together, and one plays like the other."
    )


def test_a_shared_address_is_said_first_even_where_play_weighs_more():
    logins = town(visits("new", range(6)), visits("old", range(6)))
    row = found(logins, {"old"}, hands=hands(old=77, new=77))["new", "old"]
    assert row["reasons"].split(". ")[1].startswith("Same address on 6 days")


def test_identifiers_names_and_timing_alone_stop_at_review():
    same = {"device": "pc", "payment": "card", "email": "kim@example.org"}
    logins = town(
        visits("a", range(9), name="Kimberlite", **same), visits("b", range(8, 12), 19.01, name="K1mberlite2", **same)
    )
    (row,) = found(logins).values()
    assert row["verdict"] == "review"
    assert row["reasons"].split(". ") == [
        "Same address on 4 days, same device on 4 days, same payment, same e-mail, "
        "similar names, and never online together",
        "b first logged in 36 s after a logged out",
        "It stops at review, because people who live together could look the same, "
        "and how they play does not show one person.",
    ]


@pytest.mark.parametrize("hour", [18.2, 12.0], ids=["together", "in turns"])
@pytest.mark.parametrize("logouts", [True, False])
def test_housemates_are_not_queued_even_beside_a_ban(hour, logouts):
    logins = town(visits("a", range(20)), visits("b", range(2, 25), hour))
    assert not found(logins if logouts else logins.filter(event="login"), {"a"})


def test_a_successor_who_plays_otherwise_is_a_housemate():
    logins = town(visits("a", range(10)), visits("b", range(12, 20)))
    assert list(found(logins)) == [("a", "b")]
    assert not found(logins, hands=hands(a=77, b=78))


def test_two_who_take_turns_at_one_computer_are_told_apart_by_their_play():
    logins = town(visits("a", range(20), device="pc"), visits("b", range(2, 25), 12.0, device="pc"))
    (row,) = found(logins).values()
    assert (row["verdict"], "people who live together" in row["reasons"]) == ("review", True)
    assert not found(logins, hands=hands(a=77, b=78))


def test_without_times_only_a_ban_makes_an_address_a_lead():
    logins = town(visits("a", [0]), visits("b", [1])).select("account", "address")
    assert not found(logins)
    assert [(row["evader"], row["verdict"]) for row in found(logins, {"a"}).values()] == [("b", "review")]


def test_two_who_answer_each_other_are_not_flagged_however_alike():
    said = [(account, 18.1 * HOUR + 20 * turn, "hi") for turn, account in enumerate("abababab")]
    chat = dated(pl.DataFrame(said, ["account", "time", "text"], orient="row"))
    logins, play = town(visits("a", range(9)), visits("b", range(9))), hands(a=77, b=77)
    assert found(logins, hands=play)["a", "b"]["verdict"] == "flagged"
    row = found(logins, chat=chat, hands=play)["a", "b"]
    assert row["verdict"] == "review"
    assert "they answer each other in chat" in row["reasons"]


def test_a_banned_players_earlier_account_is_not_said_to_be_back():
    (row,) = found(town(visits("a", range(9)), visits("b", range(9, 12))), {"b"}).values()
    assert row["reasons"].startswith("a is linked to b, which is banned, but was gone before that one came.")
    assert row["evader"] is None
    (row,) = found(town(visits("a", range(9)), visits("b", range(9, 12))), {"a"}).values()
    assert (row["verdict"], row["evader"]) == ("review", "b")
    assert row["reasons"].startswith("Possible ban evasion: b is linked to a")


def test_the_pictures_show_every_visit_and_number_the_identifiers():
    logins = town(visits("a", range(3)), visits("b", [2, 3], 19.01), visits("b", [4], address="198.51.100.9"))
    with open_job([{"logins": logins}], {"only": "aliases"}) as job:
        answer = api.answer(job).answers["aliases"]
        whole, close, card = answer.illustrate(answer.rows.head(1))[0]
    hours = [[((start - FIRST_DAY) / HOUR, (end - start) / HOUR) for start, end in lane.spans] for lane in whole.lanes]
    assert hours == [[(18, 1), (42, 1), (66, 1)], [(67.01, 1), (91.01, 1), (114, 1)]]
    assert [len(lane.spans) for lane in close.lanes] == [1, 1]
    assert card.rows == [
        ["Address 1", "3 logins on 3 days", "2 logins on 2 days", "0"],
        ["Address, not shared", "0 used", "1 used", ""],
    ]


def test_logins_from_elsewhere_take_nothing_from_what_behaviour_finds():
    logins, play = town(visits("a", range(9)), visits("b", range(3, 12), 12, "198.51.100.9")), hands(a=77, b=77)
    alone = playtell.scan({"hands": play}, only="aliases").aliases.row(0, named=True)
    row = found(logins, hands=play)["a", "b"]
    assert row["verdict"] == alone["verdict"] == "flagged"
    assert row["score"] >= alone["score"]


@pytest.mark.parametrize("pupils", [CROWD, 15])
def test_a_proxy_or_a_school_links_nobody_and_a_device_behind_it_does(pupils):
    def address(account):
        return HOME if account < pupils else f"10.{account}.0.1"

    pair = visits("a", range(9), device="pc"), visits("b", range(9, 12), device="pc")
    findings = playtell.scan({"logins": town(*pair, address=address).drop("device")}, labels={"a"}, only="aliases")
    assert suspects(findings.aliases).is_empty()
    assert f"up to {pupils + 2} accounts" in findings.answers["aliases"].notes[0]
    assert list(found(town(*pair, address=address))) == [("a", "b")]


def test_ipv6_counts_by_its_64():
    def linked(second):
        return found(town(visits("a", range(9), address="2001:db8:1:2::a"), visits("b", range(9, 12), address=second)))

    assert linked("2001:db8:1:2:f00d::b")["a", "b"]["reasons"].startswith("Same address on 3 days")
    assert not linked("2001:db9:1:2::a")


def test_a_pool_of_addresses_is_learned_to_mean_little():
    rng = np.random.default_rng(0)
    rows = [
        row
        for account in range(1000)
        for day in rng.integers(60) + np.arange(3)
        for row in visits(account, [day], rng.uniform(0, 22), f"pool-{rng.integers(3000)}")
    ]
    logins = dated(pl.DataFrame(rows))
    with open_job([{"logins": logins}], {}) as job:
        assert sum(learn(logins_of(job.data), LoginSettings()).agreement["address"]) < 0.02
    assert len(found(logins)) <= 5


def test_known_alts_are_left_out_and_join_the_person():
    logins = town(visits("a", range(5)), visits("b", range(5, 9)), visits("c", range(9, 12)))
    rows = found(logins, owners=pl.DataFrame({"account": ["a", "b"], "owner": "kim"}))
    assert ("b", "c") in rows
    assert ("a", "b") not in rows


def test_a_model_without_logins_learns_them_on_the_spot():
    logs = {"hands": hands(a=77, b=77), "logins": town(visits("a", range(9)), visits("b", range(9, 12)))}
    model = playtell.train({"hands": logs["hands"]}, only="aliases")
    assert_frame_equal(playtell.scan(logs, model=model).aliases, playtell.scan(logs, only="aliases").aliases)


def test_no_pair_is_made_of_a_crowds_address(monkeypatch):
    sizes, pairs_within = [], identifiers.pairs_within
    monkeypatch.setattr(identifiers, "pairs_within", lambda rows: sizes.append(rows.height) or pairs_within(rows))
    found(pl.DataFrame({"account": [f"a{number}" for number in range(3000)], "address": HOME}))
    assert sizes == [0, 0, 0]


def test_overlaps_and_hand_overs_are_those_of_every_two_visits():
    rng = np.random.default_rng(0)
    size = np.array([3, 30, 12, 0])
    edges = [np.sort(rng.choice(3000, 2 * count, replace=False)).reshape(-1, 2).astype(float) for count in size]
    start, end = np.concatenate(edges).T.copy()
    left, right = np.array([0, 1, 1, 2]), np.array([1, 2, 3, 0])
    overlap, before, after, _ = timing._meetings(left, right, Spans(size.cumsum() - size, size, start, end), 0.0, 40.0)
    for pair, (a, b) in enumerate(zip(left, right, strict=True)):
        spans = sorted([(*span, owner) for owner in (a, b) for span in edges[owner]])
        assert overlap[pair] == sum(max(min(x[1], y[1]) - max(x[0], y[0]), 0) for x in edges[a] for y in edges[b])
        swaps = sum(x[2] != y[2] and 0 <= y[0] - x[1] <= 40 for x, y in pairwise(spans))
        assert before[pair] + after[pair] == swaps


def test_no_output_holds_an_identifier(tmp_path):
    secrets = {"address": "203.0.113.77", "device": "hwid-9f3a", "payment": "card-4242", "email": "kim@example.org"}
    logs = {"logins": town(visits("a", range(9), **secrets), visits("b", range(9, 12), **secrets))}
    findings = playtell.scan(logs, labels={"a"}, out=tmp_path / "out")
    assert findings.aliases["evader"].to_list() == ["b"]
    written = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    written += [
        gzip.decompress(base64.b64decode(parcel)) for parcel in re.findall(rb"H4sI[\w+/=]+", b" ".join(written))
    ]
    assert b"Address 1" in b"".join(written)
    shown = repr(findings.answers["aliases"].rows.to_dicts()) + repr(playtell.train(logs).questions)
    assert not [
        each for each in (*secrets.values(), "203.0.113") if each.encode() in b"".join(written) or each in shown
    ]


def test_the_simulated_evader_is_named():
    world = World(150, ("logins",))
    evasion = world.truth()["evasion"]
    rows = found(world.logs()["logins"], evasion).values()
    assert [row["evader"] for row in rows if row["evader"]] == evasion["evader"].to_list()
