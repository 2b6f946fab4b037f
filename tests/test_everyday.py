"""The two set-ups of Getting started, by its own commands and files. Only the addresses are the test's."""

import re
import shlex
import signal
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
import psycopg
from click.testing import CliRunner
from service.harness import PLAYTELL, client_of, eventually, new_key, served

from playtell.cli import main
from playtell.service import access
from playtell.service.store.database import Database

PAGE = (Path(__file__).parents[1] / "docs" / "getting-started.md").read_text()
ANN = "069a79f4-44e9-4726-a5be-fca90e38aaf5"


def blocks(heading, language):
    section = PAGE.partition(f"### {heading}\n")[2].partition("\n## ")[0]
    return re.findall(rf"^```{language}\n(.*?)^```", section, re.MULTILINE | re.DOTALL)


def commands(heading):
    return [shlex.split(line)[1:] for line in blocks(heading, "console")[0].splitlines()]


def test_a_small_server_is_followed_live_until_it_is_killed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PLAYTELL_KEY", raising=False)
    Path("server/logs").mkdir(parents=True)
    Path("server/server.properties").touch()
    Path("server/banned-players.json").write_text(f'[{{"uuid": "{ANN}", "name": "Ann", "reason": "macro"}}]')
    serve, send = commands("Follow it live")
    with (
        Path("server/logs/latest.log").open("w", buffering=1) as log,
        served("playtell.db", *serve[1:], "--no-scoring") as service,
    ):
        print(f"[10:00:00 INFO]: UUID of player Ann is {ANN}\n[10:00:01 INFO]: <Ann> hi", file=log)
        assert f"playtell send LOGS --follow --url {service.url} --db playtell.db" in service.greeting
        command = [*PLAYTELL, *send, "--url", service.url]
        with Database("playtell.db") as db, subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as sender:
            try:
                with client_of(service, new_key(db, "reviewer")) as reviewer:
                    for count in (1, 2):
                        eventually(
                            lambda n=count: reviewer.get(f"/v1/accounts/{ANN}").json().get("events") == {"chat": n}
                        )
                        print("[10:00:01 INFO]: <Ann> hi" * (count == 1), file=log)
            finally:
                sender.send_signal(signal.SIGTERM)
            assert (sender.communicate()[0].splitlines()[0], sender.returncode) == ("labels: 1 set", 0)
            with db.read() as connection:
                assert [key.name for key in access.list_keys(connection) if key.revoked] == ["playtell send"]


def test_a_studios_nightly_job_on_postgresql(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DB_PASSWORD", "a long password")
    address, now = cluster.empty_database(), datetime.now(UTC)
    sources, rules = blocks("A nightly job", "toml")
    Path("playtell.toml").write_text(
        sources.replace("db.example.com/game", address.partition("@")[2]).replace("reader", "playtell")
    )
    Path("rules.toml").write_text(rules)
    nights = [
        [
            (1, now - timedelta(30), "cheapgold, long ago"),
            (2, now, "CheapGold!"),
            *((n, now, "gg") for n in range(3, 9)),
        ],
        [(3, now, "try cheapgold")],
    ]
    with psycopg.connect(address, autocommit=True) as game:
        game.execute("CREATE TABLE chat (player_id bigint, sent_at timestamptz, body text)")
        game.execute("CREATE TABLE bans AS SELECT 8 AS player_id, 'spam bot' AS reason, true AS active")
        [command] = commands("A nightly job")
        for said in nights:
            game.cursor().executemany("INSERT INTO chat VALUES (%s, %s, %s)", said)
            result = CliRunner().invoke(main, command)
            assert result.exit_code == 0, result.output
    assert sorted(pl.read_parquet("nightly/rules.parquet").select("account", "new").rows()) == [
        ("2", False),
        ("3", True),
    ]
    assert not [path for path in Path("nightly").iterdir() if b"a long password" in path.read_bytes()]
