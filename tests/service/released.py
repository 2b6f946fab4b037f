"""A database as each release left it. The rows in `revision_*.jsonl` were written by that release."""

import base64
import json
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from alembic import command, config

KEYS = {
    "0001": "pt_SNprjLsQfpfv7jn4eih3xYew8UNxnTmfBuZeWtPRWfU",
    "0002": "pt_DenbLPw9tDv83rcjwkfUdS-kPs2JXNmndEr3UckABww",
}
"""An admin's, in the stored rows and nowhere else."""
IDENTIFIER_KEY = "the stored sample's key"
WAVE_DUE = 4070908800


def rows_of(revision):
    return list(map(json.loads, Path(__file__).with_name(f"revision_{revision}.jsonl").read_text("utf-8").splitlines()))


@contextmanager
def connected(address):
    url = address.replace("postgresql:", "postgresql+psycopg:") if "://" in address else f"sqlite:///{address}"
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        yield connection


def fill_as_released(address, revision):
    """Build the revision with its stored rows, and return its tables."""
    rows = rows_of(revision)
    with connected(address) as connection:
        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", "playtell.service.store:migrations")
        command.upgrade(settings, revision)
        released = sa.MetaData()
        released.reflect(connection, only=sorted({name for name, _ in rows}))
        for name, row in rows:
            table = released.tables[name]
            binary = [column.name for column in table.c if isinstance(column.type, sa.LargeBinary)]
            connection.execute(table.insert(), row | {column: base64.b64decode(row[column]) for column in binary})
            if "id" in row and connection.dialect.name == "postgresql":
                connection.exec_driver_sql(f"SELECT setval('{name}_id_seq', max(id)) FROM {name}")
    return released.sorted_tables
