"""A database of each released revision opens whole."""

import time

import sqlalchemy as sa
from service.harness import SECRET, Studio, bearer, said
from service.released import IDENTIFIER_KEY, KEYS, WAVE_DUE, connected, fill_as_released, rows_of

from playtell.service.cases import DECIDED
from playtell.service.store import identifiers
from playtell.service.store.database import Database


def contents(address, tables):
    with connected(address) as connection:
        return {
            table.name: [row._asdict() for row in connection.execute(sa.select(table).order_by(*table.primary_key))]
            for table in tables
        }


def since_written(revision):
    """The seconds that set the clock to a minute after it."""
    return max(row["at"] for name, row in rows_of(revision) if name == "audit") + 60 - time.time()


def test_a_database_of_revision_0002_opens_whole(address, receiver, wait, tmp_path, monkeypatch):
    monkeypatch.setenv(identifiers.VARIABLE, IDENTIFIER_KEY)
    wait(since_written("0002"))
    tables = fill_as_released(address, "0002")
    before = contents(address, tables)
    assert all(before.values())
    with Database(address) as db:
        assert contents(address, tables) == before
        studio = Studio(db, webhook=receiver.url, webhook_secret=SECRET)
        studio.client.headers |= bearer(KEYS["0002"])
        retry = studio.client.post("/v1/events/chat", json=said("open"), headers={"Idempotency-Key": "k"})
        assert retry.json()["repeated"]
        again = [{"account": name, "time": 1798000000, "text": "buy gold"} for name in ("open", "gone", "new")]
        outcomes = studio.client.post("/v1/events/chat/once", json=again).json()
        assert [outcomes[name] for name in ("known", "erased", "added")] == [1, 1, 1]
        studio.post("logins", [{"account": "new", "time": 1798000001, "address": "203.0.113.7"}])
        window = studio.window(tmp_path)
        assert {name: rows.height for name, rows in window.items()} == {"chat": 8, "logins": 2, "trades": 1}
        assert window["logins"]["address"].n_unique() == 1

        assert [(each["account"], each["note"]) for each in studio.get("/v1/watchlist")] == [("watched", "Not yet")]
        assert [rule["name"] for rule in studio.get("/v1/rules")["rules"]] == ["talkers"]
        assert [studio.get("/v1/trends", weeks=1)[0][state] for state in DECIDED] == [2, 1, 0, 0]
        assert "twin,banned,spam" in studio.client.get("/v1/exports/labels.csv").text
        for case in before["cases"]:
            assert "Repeats itself" in studio.client.get(f"/cases/{case['id']}").text
        studio.act(studio.account("muted")["cases"][0], "overturn")
        wait(WAVE_DUE - time.time())
        studio.send()
        assert [(message["account"], message["type"], message["sanction"]) for message in receiver.messages] == [
            ("muted", "case.reversed", "mute"),
            ("waiting", "case.confirmed", "ban"),
        ]


def test_a_database_of_revision_0001_opens_whole(address, receiver, wait, tmp_path):
    wait(since_written("0001"))
    tables = fill_as_released(address, "0001")
    before = contents(address, tables)
    assert all(before.values())
    with Database(address) as db:
        [held] = [message for message in before["deliveries"] if message["due"] == WAVE_DUE]
        held["state"] = "cancelled"  # Its wave queues another.
        assert contents(address, tables) == before

        studio = Studio(db, webhook=receiver.url, webhook_secret=SECRET)
        studio.client.headers |= bearer(KEYS["0001"])
        retry = studio.client.post("/v1/events/chat", json=said("open"), headers={"Idempotency-Key": "k"})
        assert retry.json()["repeated"]
        assert studio.window(tmp_path)["chat"].height == 20
        assert studio.account("open")["names"] == ["Ærwyn", "Open"]
        labels = {name: studio.account(name)["label"] for name in ("sent", "cleared", "exempt", "overturned")}
        assert labels == {"sent": "bot", "cleared": "human", "exempt": "exempt", "overturned": "human"}
        assert [case["account"] for case in studio.queue() if case["by_hand"]] == ["reported"]
        for case in before["cases"]:
            assert ("buy gold" in studio.client.get(f"/cases/{case['id']}").text) >= ("buy gold" in str(case))

        studio.act(studio.account("sent")["cases"][0], "overturn")
        assert studio.act(studio.queue("overturned")[-1], "undo")["state"] == "confirmed"
        studio.send()
        wait(WAVE_DUE - time.time())
        studio.send()
        assert [(message["account"], message["type"]) for message in receiver.messages] == [
            ("failing", "case.confirmed"),
            ("sent", "case.reversed"),
            ("overturned", "case.confirmed"),
            ("waiting", "case.confirmed"),
        ]
        assert {(message["sanction"], message["note"]) for message in receiver.messages} == {(None, None)}


def test_earlier_decisions_are_in_the_trends_and_an_erased_notes_number_is_not_used_again(address, wait):
    wait(since_written("0001"))
    fill_as_released(address, "0001")
    with connected(address) as connection:
        connection.exec_driver_sql("DELETE FROM notes")
    with Database(address) as db:
        studio = Studio(db)
        states = [row["state"] for name, row in rows_of("0001") if name == "cases"]
        [week] = studio.get("/v1/trends", weeks=1)
        assert [week[state] for state in DECIDED] == [states.count(state) for state in DECIDED]
        studio.watch("open", note="New")
        assert [entry["action"] for entry in studio.get("/v1/audit") if entry["note"]] == ["watch"]
