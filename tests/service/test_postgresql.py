"""A PostgreSQL database that is shared with other applications, or reached through a pooler."""

import re
import subprocess
from pathlib import Path
from urllib.parse import quote

import psycopg
import pytest
import yaml
from service.harness import Studio, said
from service.proxies import pooled
from service.released import fill_as_released

from playtell.errors import InputError
from playtell.service.backup import back_up
from playtell.service.scoring import REFRESHING
from playtell.service.store.database import Database

ROOT = Path(__file__).parents[2]


@pytest.fixture
def address(cluster):
    return cluster.new_database()


def sql(address, statement):
    with psycopg.connect(address, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def within(address, path, *settings):
    return f"{address}?options={quote(' '.join(f'-c {each}' for each in (f'search_path={path}', *settings)))}"


def homes(address):
    return [name for (name,) in sql(address, "SELECT schemaname FROM pg_tables WHERE tablename = 'cases' ORDER BY 1")]


def test_the_addresses_options_hold_but_for_those_that_would_lose_data(address):
    sql(address, "CREATE SCHEMA game")
    lax = "synchronous_commit=off", "default_transaction_isolation=serializable", "work_mem=7MB"
    with Database(within(address, "game", *lax)) as db, db.write() as connection:
        names = "synchronous_commit", "transaction_isolation", "work_mem"
        assert [connection.exec_driver_sql(f"SHOW {name}").scalar() for name in names] == [
            "on",
            "read committed",
            "7MB",
        ]
    assert homes(address) == ["game"]
    with pytest.raises(InputError, match="search path missing exists"):
        Database(within(address, "missing"))


def test_installations_in_two_schemas_share_nothing(cluster, address, tmp_path):
    sql(address, 'CREATE SCHEMA "Second"')
    with Database(address) as first, Database(within(address, '"Second"', "work_mem=7MB")) as second:
        Studio(second).post("chat", said("a"))
        assert Studio(first).client.get("/v1/accounts/a").status_code == 404
        with first.alone(REFRESHING), second.alone(REFRESHING, wait=False) as mine:
            assert mine
        back_up(second, tmp_path / "copy")
    copy = cluster.new_database()
    subprocess.run([cluster.programs / "pg_restore", "--dbname", copy, tmp_path / "copy"], check=True)
    assert homes(copy) == ["Second"]
    with Database(within(copy, '"Second"')) as restored:
        assert Studio(restored).account("a")["events"] == {"chat": 1}


@pytest.mark.parametrize("path", ["game", "never_made", "game,public"])
def test_tables_that_the_first_release_made_in_spite_of_the_search_path_are_kept(address, path):
    sql(address, "CREATE SCHEMA game; CREATE SCHEMA later")
    fill_as_released(address, "0001")
    for each in (within(address, path), within(address, path), address):
        with Database(each) as db:
            assert Studio(db).account("sent")["label"] == "bot"
    assert sql(address, "SELECT tablename FROM pg_tables WHERE schemaname = 'game'") == []
    Database(within(address, "later")).close()
    assert homes(address) == ["later", "public"]


@pytest.mark.parametrize("revision", ["0001", "3f2a9c1d07be"])
def test_another_applications_migrations_are_left_alone(address, revision):
    sql(address, f"CREATE TABLE alembic_version AS SELECT '{revision}' AS version_num")
    for count in (1, 2):
        with Database(address) as db:
            studio = Studio(db)
            studio.post("chat", said("a"))
            assert studio.account("a")["events"] == {"chat": count}
    assert sql(address, "SELECT * FROM alembic_version") == [(revision,)]


def test_another_applications_table_of_the_same_name_is_explained(address):
    sql(address, "CREATE TABLE accounts (id int); CREATE SCHEMA game")
    with pytest.raises(InputError, match="another application's table accounts: give playtell a schema"):
        Database(address)
    with Database(within(address, "game,public")) as db:
        studio = Studio(db)
        studio.post("chat", said("a"))
        studio.file()
    assert sql(address, "SELECT count(*) FROM public.accounts UNION ALL SELECT count(*) FROM game.accounts") == [
        (0,),
        (1,),
    ]


def test_pgbouncer_in_transaction_mode(cluster, address, tmp_path):
    with pooled(cluster, address) as through, Database(through) as db:
        studio = Studio(db)
        back_up(db, tmp_path / "copy")  # pg_dump leaves an empty search path on its pooled connection.
        Database(through).close()
        for _ in range(10):  # Often enough for a driver to prepare its statements.
            studio.post("chat", said("a") + said("b"))
            with db.alone(REFRESHING):
                studio.file()
        assert studio.client.delete("/v1/accounts/b").status_code == 204
        assert studio.account("a")["events"] == {"chat": 10}
    assert sql(address, "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'") == [(0,)]


def test_the_image_dumps_with_the_version_that_compose_serves():
    services = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
    client = re.search(r"^ARG POSTGRES=(\d+)$", (ROOT / "Dockerfile").read_text(), re.MULTILINE)[1]
    assert services["database"]["image"] == f"postgres:{client}"
    assert "FORWARDED_ALLOW_IPS" in services["playtell"]["environment"]
