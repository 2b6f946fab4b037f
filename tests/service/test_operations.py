import itertools
import random
import resource
import sqlite3
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace

import httpx2
import psutil
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from click.testing import CliRunner
from service.harness import (
    SECRET,
    Studio,
    bearer,
    client_of,
    eventually,
    free_port,
    new_key,
    said,
    served,
    served_at_once,
)

from playtell.cli import main
from playtell.errors import InputError
from playtell.service.scoring import REFRESHING, refresh, want_refresh
from playtell.service.scoring.worker import RESCORING_NICENESS
from playtell.service.server import working
from playtell.service.settings import ServiceSettings
from playtell.service.store import compaction, installation, schema
from playtell.service.store.database import Database

LOWEST_PRIORITY = 19
KILLS = {"sqlite": 20, "postgresql": 4}
"""SQLite dies with the server, in the middle of a write. PostgreSQL only sees a connection drop."""


def run(*arguments):
    return CliRunner().invoke(main, [str(each) for each in arguments], env={"PLAYTELL_DEBUG": ""})


def test_the_migrations_build_the_schema_and_refuse_a_newer_one(address):
    with Database(address) as db, db.write() as connection:
        table = installation.version_table(connection, db.place)
        built = MigrationContext.configure(connection, opts={"version_table": table})
        assert compare_metadata(built, schema.metadata) == []
        connection.execute(sa.text(f"UPDATE {table} SET version_num = '9999'"))
    with pytest.raises(InputError, match="newer playtell"):
        Database(address)


def test_killing_the_server_loses_nothing_acknowledged_and_counts_nothing_twice(db, address):
    """Senders retry under their keys until they are answered, as a studio's would."""
    key, port, stop = new_key(db, "admin"), free_port(), threading.Event()
    acknowledged, rng = [], random.Random(0)
    rows = [row for number in range(10) for row in said(str(number), 20)]

    def send(sender):
        with httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False, verify=False) as client:
            for number in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
                headers = bearer(key) | {"Idempotency-Key": f"{sender} {number}"}
                eventually(lambda headers=headers: is_taken(client, headers))
                acknowledged.append(headers)

    def is_taken(client, headers):
        try:
            return client.post("/v1/events/chat", json=rows, headers=headers).status_code == 200
        except httpx2.TransportError:
            return False

    with ThreadPoolExecutor(2) as pool:
        senders = [pool.submit(send, sender) for sender in range(2)]
        try:
            for _ in range(KILLS[db.url.get_backend_name()]):
                with served_at_once(address, "--no-scoring", "--port", str(port)):
                    before = len(acknowledged)
                    eventually(lambda before=before: len(acknowledged) > before)
                    time.sleep(rng.uniform(0, 0.3))
        finally:
            stop.set()
        with served(address, "--no-scoring", port=port) as server, client_of(server, key) as client:
            for sender in senders:
                sender.result()
            counts = [client.get(f"/v1/accounts/{number}").json()["events"] for number in range(10)]
    assert counts == [{"chat": 20 * len(acknowledged)}] * 10
    assert "/login/" not in server.greeting


def test_the_scoring_process_is_replaced_if_it_dies_and_ends_with_the_server(tmp_path):
    def has_ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    with served(str(tmp_path / "playtell.db")) as server:

        def children():
            every = psutil.Process(server.pid).children()
            with suppress(psutil.NoSuchProcess):  # One has just ended.
                return [child for child in every if "spawn_main" in str(child.cmdline())]
            return []

        [first] = eventually(children)
        first.kill()
        [second] = eventually(lambda: [child for child in children() if child != first])
        eventually(
            lambda: second.nice() == min(psutil.Process(server.pid).nice() + RESCORING_NICENESS, LOWEST_PRIORITY)
        )
    eventually(lambda: has_ended(second))


def test_a_full_disk_gives_503_and_then_recovery(tmp_path):
    """The server may not grow any file past a limit, which SQLite meets as it would a full disk."""
    with Database(address := str(tmp_path / "playtell.db")) as db:
        key = new_key(db, "admin")
    with served(address, "--no-scoring") as server, client_of(server, key) as client:

        def post():
            return client.post("/v1/events/chat", json=said("a", 5)).status_code

        assert "/login/" in server.greeting
        assert post() == 200
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
        assert (post(), client.get("/healthz").status_code) == (503, 503)
        assert client.get("/v1/accounts/a").json()["events"] == {"chat": 5}
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert (client.get("/healthz").status_code, post()) == (200, 200)
        eventually(lambda: "playtell_unfiled_events 0.0" in client.get("/metrics").text)
        assert client.get("/v1/accounts/a").json()["events"] == {"chat": 10}
        server.terminate()
        assert server.wait() == 0


def test_a_database_restart_gives_503_and_then_recovery(cluster):
    with Database(cluster.new_database()) as db:
        studio = Studio(db, scoring=False)
        with working(db, studio.settings):
            studio.post("chat", said("a"))
            cluster.crash()
            try:
                replies = [studio.client.post("/v1/events/chat", json=said("a")), studio.client.get("/healthz")]
            finally:
                cluster.start()
            assert [reply.status_code for reply in replies] == [503, 503]
            studio.post("chat", said("a"))
            eventually(lambda: "playtell_unfiled_events 0.0" in studio.client.get("/metrics").text)
        assert studio.account("a")["events"] == {"chat": 2}


def test_several_processes_migrate_file_score_and_send_once(cluster, receiver):
    """Each `Database` has its own connections and locks, as a process would."""
    with ThreadPoolExecutor(3) as pool:
        first, second, third = pool.map(Database, [cluster.new_database()] * 3)
    studio = Studio(first, webhook=receiver.url, webhook_secret=SECRET, scoring=False)
    names = [str(number) for number in range(10)]
    with first, second, third:
        with working(second, studio.settings), working(third, studio.settings):
            for name in names * 3:
                studio.post("chat", said(name))
            studio.find("bots", [{"account": name} for name in names])
            for case in studio.queue():
                studio.act(case, "confirm")
            eventually(lambda: len(receiver.messages) >= len(names))
        assert sorted(message["account"] for message in receiver.messages) == names
        assert [studio.account(name)["events"] for name in names] == [{"chat": 3}] * 10
        with first.write() as connection:
            want_refresh(connection)
        with second.alone(REFRESHING):
            assert not refresh.refresh_if_due(third, ServiceSettings())
        assert [refresh.refresh_if_due(db, ServiceSettings()) for db in (third, second)] == [True, False]


def test_a_webhook_survives_a_restart(studio, address, receiver):
    studio.post("chat", said("a"))
    studio.find("bots", [{"account": "a"}])
    studio.act(studio.queue()[0], "confirm")
    with Database(address) as restarted, working(restarted, replace(studio.settings, scoring=False)):
        assert eventually(lambda: receiver.messages)[0]["account"] == "a"


def test_a_backup_can_be_served(studio, address, tmp_path, request):
    studio.post("chat", said("a", 2))
    compaction.compact_round(studio.db)
    studio.post("chat", said("a"))
    copy = str(tmp_path / "copy")
    assert run("backup", "--db", address, "--out", copy).exit_code == 0
    if studio.db.file is None:
        cluster = request.getfixturevalue("cluster")
        archive, copy = copy, cluster.new_database()
        subprocess.run([cluster.programs / "pg_restore", "--dbname", copy, archive], check=True)
    with Database(copy) as restored:
        assert Studio(restored).account("a")["events"] == {"chat": 3}


def test_mistakes_get_one_sentence(tmp_path):
    (tmp_path / "notes").write_text("This is not a database, though it is long enough to be one. " * 9)
    database = tmp_path / "playtell.db"
    Database(str(database)).close()
    with closing(sqlite3.connect(tmp_path / "theirs.db")) as theirs:
        theirs.execute("CREATE TABLE alembic_version AS SELECT '3f2a9c1d07be' AS version_num")
    for arguments, words in (
        (["backup", "--db", tmp_path / "missing.db", "--out", tmp_path / "copy"], "no database"),
        (["backup", "--db", database, "--out", database], "the database itself"),
        (["keys", "list", "--db", tmp_path / "notes"], "not a database"),
        (["keys", "list", "--db", "mysql://host/name"], "--db must be"),
        (["keys", "list", "--db", f"postgresql://me:hidden@127.0.0.1:{free_port()}/name"], "me:***@"),
        (["keys", "list", "--db", tmp_path / "theirs.db"], "another application's table alembic_version"),
        (["serve", "--db", database, "--webhook", "http://127.0.0.1/hook"], "PLAYTELL_WEBHOOK_SECRET"),
        (["serve", "--db", database, "--webhook", "file:///hook"], "http://"),
    ):
        result = run(*arguments)
        assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
        assert words in result.stderr
