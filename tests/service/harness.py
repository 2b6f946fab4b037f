"""Real parts for the service's tests: a PostgreSQL cluster, a server process and a webhook receiver."""

import base64
import hmac
import io
import json
import multiprocessing
import os
import re
import shutil
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2
import polars as pl
import psycopg
import pytest
from fastapi.testclient import TestClient
from report.samples import worded

from playtell.questions import OpenAnswer
from playtell.service import access, waves, webhooks
from playtell.service.scoring import models
from playtell.service.scoring.jobs import active_since
from playtell.service.scoring.publishing import Round, publish
from playtell.service.server import web_server
from playtell.service.settings import ServiceSettings
from playtell.service.store import compaction, schema, window
from playtell.service.store.database import Database, insert_one
from playtell.service.web.app import create_app

SECRET = "a secret of some length"
PLAYTELL = [sys.executable, "-c", "from playtell.cli import main; main()"]

# For the tests in which the database or the browser does not matter.
on_sqlite = pytest.mark.parametrize("address", ["sqlite"], indirect=True)
in_chromium = pytest.mark.parametrize("browser", ["chromium"], indirect=True)


def eventually(probe, seconds=240):
    """The first true value of `probe`. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def new_key(db, role, name=None):
    with db.write() as connection:
        return access.create_key(connection, role, name)[1]


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def said(account, count=1, **columns):
    return [{"account": account, "text": f"line {number}", **columns} for number in range(count)]


def post_parquet(studio, table, rows):
    rows.write_parquet(body := io.BytesIO())
    assert studio.client.post(f"/v1/events/{table}", content=body.getvalue()).status_code == 200


class Cluster:
    def __init__(self):
        self.programs = (
            Path(shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))).resolve().parent
        )
        self.folder, self.port, self.databases = tempfile.mkdtemp(prefix="playtell-pg-"), free_port(), 0
        self.shared = self.installed = None
        self.user = "postgres" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
        if self.user:
            shutil.chown(self.folder, self.user)
        self.run("initdb", "--no-sync", "--auth=trust", "--username=playtell", "--encoding=UTF8", "--locale=C")

    def run(self, program, *arguments):
        command = [self.programs / program, "-D", self.folder, *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync=off"
        self.run("pg_ctl", "start", "--wait", "-l", f"{self.folder}/log", "-o", options)

    def crash(self):
        self.run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def empty_database(self):
        """The same one each time, since making and deleting a database's files is slow."""
        self.shared = self.shared or self.new_database()
        with psycopg.connect(self.shared) as connection:
            connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        return self.shared

    def installed_database(self):
        """With playtell's tables, emptied, which is far quicker than making them."""
        if not self.installed:
            Database(address := self.new_database()).close()
            self.installed = address
        with psycopg.connect(self.installed) as connection:
            connection.execute("SET LOCAL session_replication_role = replica")  # No trigger guards the audit log.
            connection.execute("; ".join(f"DELETE FROM {table}" for table in schema.metadata.tables))
            connection.execute("SELECT setval(oid, 1, false) FROM pg_class WHERE relkind = 'S'")
        return self.installed

    def new_database(self):
        self.databases += 1
        server = f"postgresql://playtell@127.0.0.1:{self.port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE test{self.databases}")
        return f"{server}/test{self.databases}"


class Studio:
    """The service in this process, with an admin's key. Its background work happens only when a test asks."""

    def __init__(self, db, **settings):
        self.db, self.settings = db, ServiceSettings(**settings)
        self.link = access.first_start(db)
        self.app = create_app(db, self.settings)
        self.client = self.client_for("admin", "Admin")

    def client_for(self, role, name=None):
        return TestClient(self.app, headers=bearer(new_key(self.db, role, name)) if role else {})

    def post(self, table, rows):
        body = rows.write_json() if isinstance(rows, pl.DataFrame) else json.dumps(rows)
        reply = self.client.post(f"/v1/events/{table}", content=body)
        assert reply.status_code == 200, reply.text

    def file(self):
        compaction.compact_all(self.db)

    def get(self, path, **params):
        reply = self.client.get(path, params=params)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def account(self, account):
        return self.get(f"/v1/accounts/{account}")

    def queue(self, state="open"):
        return self.get("/v1/cases", state=state)

    def act(self, case, action, **remarks):
        reply = self.client.post(f"/v1/cases/{case['id']}/{action}", json=remarks)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def watch(self, account, **more):
        reply = self.client.post("/v1/watchlist", json={"account": account, **more})
        assert reply.status_code == 200, reply.text
        return reply.json()

    def refusal(self, path, **body):
        reply = self.client.post(path, json=body)
        assert "error" in reply.json()
        return reply.status_code

    def held(self):
        self.file()
        with self.db.read() as connection:
            return window.counters_of(connection, active_since(0))

    def window(self, scratch, since=0):
        return {name: t.frame.collect() for name, t in window.read_window(self.db, self.held(), since, scratch).items()}

    def find(self, question, rows, pictures=(), model="first", provisional=False, since=0):
        """Publish these rows as a question's answer, so that a test knows its cases."""
        rows = [{"score": 0.7, "verdict": "flagged", "reasons": ["Repeats itself"]} | row for row in rows]
        reasons = worded([row.pop("reasons") for row in rows])
        frame = pl.DataFrame(rows).with_columns(**reasons)
        answer = OpenAnswer(question, frame, ["chat"], illustrate=lambda some: [list(pictures)] * some.height)
        publish(self.db, Round(self.held(), model, time.time(), since, provisional), question, answer)

    def make_live(self, version):
        """A model's row, for tests that never load it."""
        stored = {"origin": "file", "created": 0, "about": {"questions": []}, "data": b""}
        with self.db.write() as connection:
            models.promote(connection, None, insert_one(connection, schema.models, version=version, **stored))

    def send(self):
        waves.depart_due(self.db, list(self.settings.addresses))
        for channel in self.settings.addresses:
            while webhooks.send_next(self.db, self.settings, channel):
                pass


@contextmanager
def listening(studio, port=None):
    """The studio, at its `url`."""
    server = web_server(studio.db, studio.settings)
    server.config.port = port or free_port()
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        eventually(lambda: server.started)
        studio.url = f"http://127.0.0.1:{server.config.port}"
        yield studio
    finally:
        server.should_exit = True
        thread.join()


@contextmanager
def served(address, *options, port=0):
    """`playtell serve` as a process, with its `url` and the `greeting` that it printed."""
    command = [*PLAYTELL, "serve", "--db", address, "--port", str(port), *options]
    with tempfile.TemporaryDirectory() as scratch:
        environment = os.environ | {"PLAYTELL_WEBHOOK_SECRET": SECRET, "TMPDIR": scratch}
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
            try:
                process.greeting = process.stdout.read1().decode()
                process.url = re.search(r"http://\S+", process.greeting)[0]
                yield process
            finally:
                process.kill()


@contextmanager
def served_at_once(address, *options):
    """As `served`, but forked from a process that has already imported it, for a test that kills it many times."""
    forking = multiprocessing.get_context("forkserver")
    forking.set_forkserver_preload(["pytest", "playtell.cli", "playtell.service.server", "alembic.command"])
    arguments = ["serve", "--db", address, *options]
    process = forking.Process(target=exec, args=(f"from playtell.cli import main; main({arguments!r})", {}))
    process.start()
    try:
        yield
    finally:
        process.kill()
        process.join()


def client_of(process, secret):
    return httpx2.Client(base_url=process.url, headers=bearer(secret), timeout=240, trust_env=False, verify=False)


@contextmanager
def serving(handler, certificate=None):
    class Quiet(handler):
        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Quiet) as server:
        if certificate:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(certificate)
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        server.url = f"{'https' if certificate else 'http'}://127.0.0.1:{server.server_port}"
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def receiving(certificate=None):
    with serving(Receiver, certificate) as server:
        server.messages, server.requests, server.status, server.reply_headers = [], [], 204, {}
        yield server


class Receiver(BaseHTTPRequestHandler):
    """Keeps each correctly signed message in `server.messages` and all in `server.requests`, and answers with
    `server.status` and `server.reply_headers`."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.latest = body, dict(self.headers)
        self.server.requests.append((self.path, self.headers, json.loads(body)))
        signed = f"{self.headers['webhook-id']}.{self.headers['webhook-timestamp']}.".encode() + body
        signature = base64.b64encode(hmac.digest(SECRET.encode(), signed, "sha256")).decode()
        if self.headers["webhook-signature"] == f"v1,{signature}":
            self.server.messages.append(json.loads(body) | {"id": self.headers["webhook-id"]})
        self.send_response(self.server.status)
        for header in self.server.reply_headers.items():
            self.send_header(*header)
        self.end_headers()


class Site(BaseHTTPRequestHandler):
    """A studio's own site, on another origin: `server.pages` by path. A number stands for a bare status."""

    def do_GET(self):
        found = self.server.pages.get(self.path, "")
        self.server.asked.append(self.path)
        self.send_response(found if isinstance(found, int) else 200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(str(found).encode())


@contextmanager
def site_with_collector(page, service_url, attributes="", renewal=None, body="<input id=text>"):
    with serving(Site) as site:
        script = f'<script src="{service_url}/collector.js" {attributes}></script>'
        site.asked = []
        site.pages = {"/": f"<!doctype html>{body}{script}", "/renew": json.dumps(renewal)}
        page.goto(site.url)
        yield site
