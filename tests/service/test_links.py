"""Logins, trades and reports in the service, with posted labels and owners."""

import time

import polars as pl
import pytest
from service.harness import Studio, on_sqlite, said
from service.test_privacy import everything

import playtell
from playtell.service import backup, privacy
from playtell.service.bans import known_labels
from playtell.service.scoring.refresh import refresh
from playtell.service.settings import DAY
from playtell.service.store import identifiers, listings
from playtell.service.store.database import Database
from playtell.simulation import World
from playtell.simulation.cast import Shares

SECRETS = {"address": "203.0.113.77", "device": "hwid-9f3a", "payment": "card-4242", "email": "kim@example.org"}
START = time.time() // DAY * DAY - 10 * DAY


def logins(account, days, **columns):
    events = [(day * DAY + hour * 3600, event) for day in days for hour, event in enumerate(["login", "logout"])]
    return [{"account": account, "time": START + at, "event": event, **columns} for at, event in events]


def evaders(studio):
    refresh(studio.db, studio.settings)
    cases = (studio.get(f"/v1/cases/{case['id']}") for case in studio.queue() if case["question"] == "aliases")
    return [case["suspects"][0]["evader"] for case in cases]


def test_an_evader_is_named_long_after_the_ban_and_no_identifier_is_kept(studio, receiver, wait, tmp_path):
    def assert_hashed():
        stored = everything(studio.db)[0]
        assert [each for each in (*SECRETS.values(), "203.0.") if each.encode() in stored] == []

    studio.client.post("/v1/events/logins", json=logins("old", range(5), **SECRETS), headers={"Idempotency-Key": "1"})
    assert_hashed()
    studio.post("labels", [{"uuid": "old", "name": "Kim", "source": "Server", "reason": "Banned by an operator."}])
    wait(30 * DAY)
    studio.post("logins", logins("new", range(35, 38), **SECRETS))
    assert evaders(studio) == ["new"]
    (case,) = studio.queue()
    assert "Same address on 3 days, same device on 3 days, same payment, same e-mail" in case["reasons"][1]

    studio.act(case, "confirm")
    studio.send()
    assert_hashed()
    shown = str(receiver.messages) + studio.client.get(f"/cases/{case['id']}").text
    assert "Same address" in shown
    assert [each for each in (*SECRETS.values(), "hashed:") if each in shown] == []
    with studio.db.read() as connection:
        assert known_labels(connection).rows.filter("banned")["account"].to_list() == ["old", "new"]
    if studio.db.file:
        backup.back_up(studio.db, tmp_path / "copy.db")
        with Database(str(tmp_path / "copy.db")) as copy:
            assert identifiers.key_of(copy) not in everything(copy)[0]


@on_sqlite
def test_hashes_give_the_findings_of_the_files_and_a_confirmed_farm_is_banned(studio):
    logs = World(120, ("logins", "trades"), shares=Shares(bots=0.1, aliases=0.1)).logs()
    for table, rows in logs.items():
        studio.post(table, rows)
    refresh(studio.db, studio.settings)
    findings = playtell.scan(logs)
    suspects = findings.aliases.filter(pl.col("verdict").is_in(["flagged", "review"]))
    cases = [case for case in studio.queue() if case["question"] == "aliases"]
    assert suspects.height > 0
    assert sorted(case["score"] for case in cases) == pytest.approx(sorted(suspects["score"]))
    farmer = next(case for case in studio.queue() if case["question"] == "networks")
    studio.act(farmer, "confirm")
    with studio.db.read() as connection:
        assert known_labels(connection).rows.select("account", "banned", "label").rows() == [
            (farmer["account"], True, None)
        ]


def test_hashed_addresses_keep_their_networks(studio, tmp_path):
    addresses = ["192.0.2.1", "::ffff:192.0.2.1", "192.0.2.9", "192.0.3.1", "2001:db8::1", "2001:db8::2", "unknown"]
    studio.post("logins", [{"account": "a", "ip": address} for address in addresses])
    parts = studio.window(tmp_path)["logins"]["address"].str.split_exact("/", 2).struct.unnest()
    assert [part.drop_nulls().rle_id().to_list() for part in parts] == [
        [0, 0, 1, 2, 3, 3],
        [0, 0, 0, 1, 2, 2],
        [0, 0, 0, 0, 1, 1],
    ]


@on_sqlite
def test_without_the_variable_a_private_file_is_the_key_and_another_is_refused(db, address, tmp_path, monkeypatch):
    def post(home):
        monkeypatch.setattr(identifiers.click, "get_app_dir", lambda _: str(tmp_path / home))
        with Database(address) as opened:
            return Studio(opened).client.post("/v1/events/logins", json=logins("a", [0], **SECRETS))

    monkeypatch.delenv(identifiers.VARIABLE)
    assert [post("first").status_code for _ in range(2)] == [200, 200]
    key = tmp_path / "first" / "identifier.key"
    assert key.stat().st_mode & 0o077 == 0
    assert identifiers.VARIABLE in post("second").json()["error"]
    monkeypatch.setenv(identifiers.VARIABLE, key.read_text())
    assert post("second").status_code == 200


def test_labels_and_owners_replace_what_was_posted_of_the_same_subject(studio):
    studio.post("labels", [{"account": "a"}, {"account": "b"}])
    studio.post("labels", [{"account": "a", "label": "cleared", "question": "aliases", "other": "b"}])
    studio.post("labels", [{"account": "b", "label": "unknown"}])
    studio.post("owners", [{"account": account, "owner": "kim"} for account in "abc"])
    studio.post("owners", [{"account": "c", "owner": "lee"}])
    assert studio.client.post("/v1/events/labels", json=[{"account": "a", "label": "cleared"}]).status_code == 422
    with studio.db.read() as connection:
        labels = known_labels(connection)
        assert listings.read_owners(connection, listings.with_siblings([1])).rows() == [("a", "kim"), ("b", "kim")]
    assert labels.rows.select("account", "banned").rows() == [("a", True), ("b", False)]
    assert labels.settled.select("account", "other").rows() == [("a", "b")]


def test_an_account_that_is_posted_as_exempt_leaves_the_queue(studio):
    studio.post("logins", logins("a", [0]) + logins("b", [0]))
    studio.find("bots", [{"account": "a"}, {"account": "b"}])
    studio.post("labels", [{"account": "a", "label": "whitelisted"}])
    assert [case["account"] for case in studio.queue()] == ["b"]


@pytest.mark.parametrize("table", ["trades", "reports", "actions"])
def test_erasure_reaches_an_account_that_is_only_named(studio, tmp_path, table):
    column = {"trades": "receiver", "reports": "reporter", "actions": "target"}[table]
    rows = [("a", "gone-4711"), ("a", "stays"), ("b", "gone-4711")]
    own = {"time": START, "action": "hit"} if table == "actions" else {"time": START}
    studio.post(table, [{"account": account, column: other} | own for account, other in rows])
    studio.post("labels", [{"account": "b", "reason": "sold gold to gone-4711"}])
    studio.post("owners", [{"account": "b", "owner": "gone-4711"}])
    assert studio.client.delete("/v1/accounts/gone-4711").status_code == 204
    assert b"gone-4711" not in everything(studio.db)[0]
    left = [None, "stays", None] if table == "actions" else ["stays"]
    assert studio.window(tmp_path)[table][column].to_list() == left
    assert studio.account("a")["events"] == {table: 1 + (table == "actions")}


def test_a_receiver_is_an_account_until_the_trade_expires_and_a_ban_outlasts_it(studio):
    studio.post("trades", [{"account": "a", "receiver": "old-banker", "time": START}])
    studio.post("trades", [{"account": "a", "receiver": "new-banker", "time": time.time()}])
    studio.post("logins", logins("banned", [0], **SECRETS))
    studio.post("labels", [{"account": "banned"}])
    studio.find("networks", [{"account": "old-banker"}, {"account": "new-banker"}])
    privacy.expire(studio.db, retain_days=5)
    assert [case["account"] for case in studio.queue()] == ["new-banker"]
    assert [each for each in (b"old-banker", b"hashed:") if each in everything(studio.db)[0]] == []
    with studio.db.read() as connection:
        assert known_labels(connection).accounts("bot").to_list() == ["banned"]


def test_the_items_of_one_deal_are_no_repeats(studio, tmp_path):
    deal = [{"account": "a", "receiver": "b", "time": START, "event_id": "7", "item": item} for item in ("ore", "gem")]
    studio.post("trades", deal * 2)
    assert studio.account("a")["events"] == {"trades": 2}
    assert studio.window(tmp_path)["trades"]["item"].to_list() == ["ore", "gem"]


def test_a_posted_ban_closes_the_cases_that_it_leaves_nothing_to_decide_in(studio):
    def found():
        studio.find("bots", [{"account": account} for account in "abc"])
        studio.find("aliases", [{"account_a": "a", "account_b": other} for other in "bc"])

    def queued():
        return sorted(case["account"] + (case["other"] or "") for case in studio.queue())

    studio.post("chat", [row for account in "abc" for row in said(account)])
    found()
    studio.post("labels", [{"account": "a", "reason": "abuse"}])
    assert queued() == ["ab", "ac", "b", "c"]
    studio.post("labels", [{"account": "b", "label": "bot"}])
    found()
    assert queued() == ["ac", "c"]
    studio.post("labels", [{"account": "a", "label": "unknown"}, {"account": "c", "label": "exempt"}])
    assert queued() == []
    studio.find("bots", [{"account": "a"}])
    assert queued() == ["a"]
