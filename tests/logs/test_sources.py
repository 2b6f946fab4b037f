"""Queries on real databases, and the span of dates."""

import gc
import getpass
import os
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import threading
import traceback
from contextlib import closing, suppress
from datetime import UTC, date, datetime, timedelta
from functools import partial
from pathlib import Path

import polars as pl
import psutil
import psycopg
import pymysql
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal
from service.harness import PLAYTELL, eventually, free_port

import playtell
from playtell.cli import main
from playtell.errors import InputError
from playtell.logs import Reading, read_labels, read_logs
from playtell.logs.formats import databases

PASSWORD = "s3cr@t/%word"
CHAT = [
    ("007", "2024-03-01 10:00:00", "100% :real", None),
    ("7", "2024-03-01 23:30:00", "안녕 🙂", None),
    (None, "2024-03-02 00:00:00", "of nobody", None),
    ("007", "2024-03-02 00:00:00", "/login hunter2", 76561198000000001),
    ("7", "2024-03-03 00:00:00", "bye", None),
]


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


@pytest.fixture(scope="module")
def mariadb():
    """Its port."""
    program, port = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin"), free_port()
    with tempfile.TemporaryDirectory(prefix="playtell-maria-") as folder:
        options = ["--no-defaults", f"--datadir={folder}", f"--user={getpass.getuser()}", "--skip-innodb"]
        options += ["--default-storage-engine=Aria", "--character-set-server=utf8mb4"]
        install = ["mariadb-install-db", *options, "--skip-test-db", "--auth-root-authentication-method=normal"]
        subprocess.run(install, check=True, capture_output=True)
        options += [f"--port={port}", "--bind-address=127.0.0.1", f"--socket={folder}/s", "--default-time-zone=+09:00"]

        def connected():
            with suppress(pymysql.OperationalError):
                return pymysql.connect(host="127.0.0.1", port=port, user="root", autocommit=True)

        with subprocess.Popen([program, *options], stderr=subprocess.DEVNULL) as server:
            try:
                with eventually(connected) as root, root.cursor() as cursor:
                    cursor.execute("CREATE DATABASE game")
                    cursor.execute("GRANT ALL ON game.* TO studio@localhost IDENTIFIED BY %s", [PASSWORD])
                yield port
            finally:
                server.kill()


@pytest.fixture(params=["sqlite", "postgresql", "mariadb"])
def url(request, folder, monkeypatch):
    """Of a database with the table `said`, for a user who may also write."""
    monkeypatch.setenv("DB_PASSWORD", PASSWORD)
    if request.param == "sqlite":
        url, connection = "sqlite:///game #1.db", sqlite3.connect(folder.path / "game #1.db")
    elif request.param == "postgresql":
        address = request.getfixturevalue("cluster").empty_database()
        url, connection = address.replace("@", ":${DB_PASSWORD}@"), psycopg.connect(address)
    else:
        port = request.getfixturevalue("mariadb")
        url = f"mysql://studio:${{DB_PASSWORD}}@127.0.0.1:{port}/game"
        connection = pymysql.connect(host="127.0.0.1", port=port, user="studio", password=PASSWORD, database="game")
    stamp, mark = "DATETIME" if request.param == "mariadb" else "TIMESTAMP", "?" if request.param == "sqlite" else "%s"
    with closing(connection):
        cursor = connection.cursor()
        cursor.execute("DROP TABLE IF EXISTS said")
        cursor.execute(f"CREATE TABLE said (player_id TEXT, sent_at {stamp}, body TEXT, recipient BIGINT)")
        cursor.executemany(f"INSERT INTO said VALUES ({', '.join([mark] * 4)})", CHAT)
        connection.commit()
    return url


def source(folder, url, query="SELECT * FROM said", table="chat", more=""):
    settings = f'[sources.{table}]\nurl = "{url}"\nquery = """{query}"""\nlenient = true\n{more}'
    return folder.put("playtell.toml", settings)


@pytest.mark.parametrize("rows_at_once", [2, 1000])
def test_a_query_is_read_as_its_export_would_be(folder, url, rows_at_once, monkeypatch):
    monkeypatch.setattr(databases, "ROWS_AT_ONCE", rows_at_once)
    export = pl.DataFrame(CHAT, ["player_id", "sent_at", "body", "recipient"], orient="row")
    expected = read_logs([export], Reading(lenient=True)).tables["chat"].frame.collect()
    settings = source(folder, url, "-- all\nSELECT * FROM said WHERE body NOT LIKE ' :x%' OR body IS NULL;")
    for given in (folder.path, settings, folder.path / "*"):
        logs = read_logs([given], Reading())
        assert_frame_equal(logs.tables["chat"].frame.collect(), expected)
        assert (logs.lines.read, logs.lines.not_understood, logs.skipped) == (4, 1, [])
    assert logs.lines.examples == [f"{settings} [sources.chat], row 3: player_id has no value"]
    assert expected["text"][2] == "/login"
    spooled = [each.path for each in logs.scratch]
    assert len(spooled) == (rows_at_once == 2)
    del logs
    gc.collect()
    assert not any(map(Path.exists, spooled))


def test_the_span_reaches_the_query(folder, url):
    source(folder, url, "SELECT * FROM said WHERE sent_at >= :since AND sent_at < :until")
    assert folder.read().lines.read == 4
    logs = folder.read(since="2024-03-01T12:00", until="2024-03-03")
    assert (logs.lines.read, logs.notes) == (2, [])
    assert folder.rows(since="2024-03-02", time_zone="Europe/Paris")["time"].to_list() == [
        at("2024-03-01 23:00"),
        at("2024-03-02 23:00"),
    ]
    source(folder, url, "SELECT 'a' AS account, :since_epoch AS time, 'hi' AS text")
    assert folder.rows(since="2024-03-02")["time"].to_list() == [at("2024-03-02")]


def test_a_source_only_reads(folder, url):
    for query in (
        "DELETE FROM said",
        "SELECT * FROM said; COMMIT; DELETE FROM said",
        "WITH gone AS (DELETE FROM said RETURNING *) SELECT * FROM gone",
        "WITH one AS (SELECT 1) DELETE FROM said RETURNING *",
    ):
        source(folder, url, query)
        assert "Cannot read" in folder.refusal()
    source(folder, url)
    assert folder.read().lines.read == 4


@pytest.mark.parametrize("url", ["postgresql"], indirect=True)
def test_postgresql_types_and_functions(folder, url, cluster):
    uuid = "069a79f4-44e9-4726-a5be-fca90e38aaf5"
    columns = f"'{uuid}'::uuid AS account, '192.0.2.1'::inet AS ip, :since::date + '10:00+02'::timetz AS time"
    source(folder, url, f"SELECT {columns}, '[1]'::jsonb AS extra", "logins", "time_zone = 'Asia/Seoul'")
    assert folder.rows("logins", since="2024-03-02").rows() == [(uuid, at("2024-03-02 08:00"), "192.0.2.1")]
    source(folder, url, "SELECT 12345678901234567890::numeric AS account, 2 AS receiver, 1.250 AS gold", "trades")
    assert folder.rows("trades").rows() == [("12345678901234567890", "2", 1.25)]
    with psycopg.connect(cluster.shared) as connection:
        connection.execute("CREATE FUNCTION wipe() RETURNS text AS 'DELETE FROM said; SELECT 1' LANGUAGE sql")
    source(folder, url, "SELECT wipe()")
    assert "read-only" in folder.refusal()


@pytest.mark.parametrize("url", ["mariadb"], indirect=True)
def test_mariadb_timestamps_are_moments_whatever_the_zones(folder, url, mariadb, monkeypatch):
    with pymysql.connect(host="127.0.0.1", port=mariadb, user="root", database="game") as root, root.cursor() as cursor:
        cursor.execute("CREATE TABLE visits (account BIGINT UNSIGNED, time TIMESTAMP)")
        cursor.execute("INSERT INTO visits VALUES (18446744073709551615, '2024-03-02 08:30')")
    source(folder, url, "SELECT * FROM visits WHERE time >= :since", "logins", "time_zone = 'Europe/Paris'")
    assert folder.rows("logins", since="2024-03-02").rows() == [("18446744073709551615", at("2024-03-01 23:30"))]
    monkeypatch.setenv("DB_PASSWORD", "not it")
    assert "Access denied" in folder.refusal()


@pytest.mark.parametrize("url", ["sqlite", "mariadb"], indirect=True)
def test_an_endless_query_is_killed_by_ctrl_c(folder, url, monkeypatch, request):
    counting = "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n) SELECT max(x) FROM n"
    source(folder, url, counting if url.startswith("sqlite") else "SELECT sleep(9999)")
    # SIGINT may be ignored where tests run, so another signal is set up as Polars leaves that one.
    request.addfinalizer(partial(signal.signal, signal.SIGUSR1, signal.getsignal(signal.SIGUSR1)))
    signal.signal(signal.SIGUSR1, signal.default_int_handler)
    signal.siginterrupt(signal.SIGUSR1, False)
    timer = threading.Timer(0.2, signal.pthread_kill, [threading.get_ident(), signal.SIGUSR1])
    monkeypatch.setattr(databases, "_parameters", lambda *_: timer.start() or {})
    with pytest.raises(KeyboardInterrupt):
        folder.read()


def test_a_wait_for_standard_input_is_killed_by_ctrl_c(tmp_path):
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    command = [*PLAYTELL, "convert", "-", "--out", tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, preexec_fn=heeding) as reader:
        reader.stdin.write(b" " * 200_000)  # More than a pipe holds, so the reading has begun.
        eventually(lambda: psutil.Process(reader.pid).status() == psutil.STATUS_SLEEPING)
        reader.send_signal(signal.SIGINT)
        assert reader.wait(30) == 1


@pytest.mark.parametrize("url", ["mariadb"], indirect=True)
def test_a_fault_does_not_wait_for_the_rest_of_the_rows(folder, url, caplog):
    source(folder, url, "SELECT seq AS twice, seq AS twice FROM seq_1_to_9999999999")
    assert "two columns called 'twice'" in folder.refusal()
    assert caplog.text == ""


def test_no_output_holds_the_password(folder, url, tmp_path, caplog):
    caplog.set_level("DEBUG")
    source(folder, url)
    result = CliRunner().invoke(main, ["convert", str(folder.path), "--out", str(tmp_path / "out"), "--json"])
    assert '"chat": 4' in result.output
    shown = [result.output]
    wrong = [(url, "SELECT nothing FROM said"), (url, "SELECT body, body FROM said")]
    if "@" in url:
        odd = (
            url.replace("${DB_PASSWORD}", PASSWORD),
            f"{url}?odd=1",
            f"x{url}",
            url.replace("127.0.0.1:", "127.0.0.1:x"),
        )
        wrong += [(each, "SELECT 1") for each in (*odd, f"{url.rpartition(':')[0]}:{free_port()}/game")]
        wrong += [(url, f"SELECT `{PASSWORD}`")] * url.startswith("mysql")
    for each in wrong:
        source(folder, *each)
        with pytest.raises(InputError) as refused:
            folder.read()
        assert refused.value.__context__ is None
        shown += traceback.format_exception(refused.value)
    assert not [text for text in (*shown, caplog.text) if "s3cr" in text or "%word" in text]


def test_settings_that_cannot_be_used_say_why(folder):
    for settings, cause in {
        "sources.chat = 'postgresql://me:s3cret@127.0.0.1/game'": "with a url and a query",
        "sources.talk = {url = 'sqlite:///a', query = 'SELECT 1'}": "no table 'talk'",
        "sources.chat = {url = '${NOT_SET}', query = 'SELECT 1'}": "environment variable NOT_SET",
        "sources.chat = {url = 'sqlite:///missing.db', query = 'SELECT 1'}": "there is no file",
    }.items():
        folder.put("playtell.toml", settings)
        assert cause in folder.refusal()
        assert "s3cret" not in folder.refusal()
    assert [path.name for path in folder.path.iterdir()] == ["playtell.toml"]


@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
def test_bans_come_from_a_source_too(folder, url):
    settings = source(folder, url, more=f"[sources.labels]\nurl = '{url}'\nquery = \"SELECT '007' AS account\"")
    assert folder.read().labels.accounts("bot").to_list() == ["007"]
    assert read_labels(settings, Reading()).accounts("bot").to_list() == ["007"]


def test_the_span_applies_to_files_frames_and_importers(folder):
    folder.put("2024-03-01-1.log", "[23:59:59 INFO]: <Ann> before\n[00:00:00 INFO]: <Ann> first\n")
    folder.put("chat.csv", "account,time,text\nBob,2024-03-02 23:59,last\nBob,2024-03-03 00:00,after\nBob,,never\n")
    folder.put("reports.csv", "account,reporter\nBob,Ann\n")
    frame = pl.DataFrame({"account": ["Cy"], "receiver": ["Ann"], "time": [datetime(2024, 1, 1)]})
    logs = read_logs([folder.path, {"trades": frame}], Reading(since=date(2024, 3, 2), until="2024-03-03"))
    assert logs.tables["chat"].frame.collect()["text"].to_list() == ["first", "last"]
    assert {name: each.height for name, each in logs.tables.items()} == {"chat": 2, "reports": 1}
    assert logs.notes == [
        "Rows of chat left out by --since and --until: 3 of 5, of which 1 had no time.",
        "Rows of trades left out by --since and --until: 1 of 1.",
        "Rows of reports have no dates, so all are read in spite of --since and --until.",
    ]


def test_spans_that_cannot_be_used_say_why(folder, tmp_path):
    recent = datetime.now(UTC) - timedelta(hours=30)
    folder.put("chat.csv", f"account,time,text\nBob,{recent.isoformat()},hi\n")
    assert playtell.convert(folder.path, out=tmp_path / "out", since="2d") == {"chat": 1}
    assert "No event is left" in folder.refusal(since="24h")
    assert "such as 2024-03-01" in folder.refusal(until="01/02/2024")
    assert "earlier than --until" in folder.refusal(since="2024-03-02", until="2024-03-02")
    folder.put("chat.csv", "account,time,text\nBob,12.5,hi\n")
    assert "chat have no dates, so --since cannot" in folder.refusal(since="2d")
