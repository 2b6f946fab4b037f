"""A database as the first release left it. The rows in `revision_0001.jsonl` were written by that release."""

import base64
import json
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from alembic import command, config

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
