"""A database of each released revision opens whole. Its rows, in `revision_N.jsonl`, were written by that release."""

import base64
import json
import time
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from alembic import command, config
from service.harness import SECRET, Studio, bearer, said

from playtell.service.store.database import Database

KEY = "pt_SNprjLsQfpfv7jn4eih3xYew8UNxnTmfBuZeWtPRWfU"
"""An admin's, in the stored rows and nowhere else."""
WAVE_DUE = 4070908800
ROWS = [json.loads(line) for line in Path(__file__).with_name("revision_0001.jsonl").read_text("utf-8").splitlines()]


@contextmanager
def connected(address):
    url = address.replace("postgresql:", "postgresql+psycopg:") if "://" in address else f"sqlite:///{address}"
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        yield connection


def fill_as_first_released(address):
    """Build revision 0001 with the stored rows, and return its tables."""
    with connected(address) as connection:
        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", "playtell.service.store:migrations")
        command.upgrade(settings, "0001")
        released = sa.MetaData()
        released.reflect(connection, only=sorted({name for name, _ in ROWS}))
        for name, row in ROWS:
            table = released.tables[name]
            binary = [column.name for column in table.c if isinstance(column.type, sa.LargeBinary)]
            connection.execute(table.insert(), row | {column: base64.b64decode(row[column]) for column in binary})
            if "id" in row and connection.dialect.name == "postgresql":
                connection.exec_driver_sql(f"SELECT setval('{name}_id_seq', max(id)) FROM {name}")
    return released.sorted_tables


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
            assert ("buy gold" in studio.client.get(f"/cases/{case['id']}").text) == ("buy gold" in str(case))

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
