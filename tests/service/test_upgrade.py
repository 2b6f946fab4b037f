"""A database of each released revision opens whole."""

import time

import sqlalchemy as sa
from service.harness import SECRET, Studio, bearer, said
from service.released import KEY, ROWS, WAVE_DUE, connected, fill_as_first_released

from playtell.service.cases import DECIDED
from playtell.service.store.database import Database


def contents(address, tables):
    with connected(address) as connection:
        return {
            table.name: [row._asdict() for row in connection.execute(sa.select(table).order_by(*table.primary_key))]
            for table in tables
        }


def test_a_database_of_revision_0001_opens_whole(address, receiver, wait, tmp_path):
    wait(max(row["at"] for name, row in ROWS if name == "audit") + 60 - time.time())
    tables = fill_as_first_released(address)
    before = contents(address, tables)
    assert all(before.values())
    with Database(address) as db:
        [held] = [message for message in before["deliveries"] if message["due"] == WAVE_DUE]
        held["state"] = "cancelled"  # Its wave queues another.
        assert contents(address, tables) == before

        studio = Studio(db, webhook=receiver.url, webhook_secret=SECRET)
        studio.client.headers |= bearer(KEY)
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
    wait(max(row["at"] for name, row in ROWS if name == "audit") + 60 - time.time())
    fill_as_first_released(address)
    with connected(address) as connection:
        connection.exec_driver_sql("DELETE FROM notes")
    with Database(address) as db:
        studio = Studio(db)
        states = [row["state"] for name, row in ROWS if name == "cases"]
        [week] = studio.get("/v1/trends", weeks=1)
        assert [week[state] for state in DECIDED] == [states.count(state) for state in DECIDED]
        studio.watch("open", note="New")
        assert [entry["action"] for entry in studio.get("/v1/audit") if entry["note"]] == ["watch"]
