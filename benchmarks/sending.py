"""`playtell send` into `playtell serve` on loopback: events a second, the sender's memory, and the cost of following.

Run `python -m benchmarks.sending`. The logs are in the order of time, so that every batch holds many accounts.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import polars as pl
import psutil

from benchmarks.__main__ import cost_of
from benchmarks.inputs import Inputs
from benchmarks.service import POLL_SECONDS, cpu_seconds
from playtell.service import access
from playtell.service.store import inbox
from playtell.service.store.database import Database

PLAYTELL = [sys.executable, "-c", "from playtell.cli import main; main()"]
PLAYERS = 200
FOLLOWED_SECONDS = 10


def backfill(logs: Path, rows: int, url: str, db: Database, server: psutil.Process) -> None:
    for title in ("first time", "again"):
        started, before = time.monotonic(), cpu_seconds(server)
        cost = cost_of([*PLAYTELL, "send", logs, "--url", url])
        while _waiting(db):
            time.sleep(POLL_SECONDS)
        print(
            f"{title:<12}{rows / (time.monotonic() - started):>9,.0f} events a second until all are filed; sender "
            f"{cost.cpu_seconds:.1f} CPU s, {cost.gigabytes:.2f} GB; service {cpu_seconds(server) - before:.1f} CPU s"
        )


def _waiting(db: Database) -> int:
    with db.read() as connection:
        return inbox.waiting_rows(connection)


def follow(folder: Path, lines: int, url: str) -> None:
    folder.mkdir()
    with (folder / "latest.log").open("w", buffering=1) as log:
        log.write("".join(f"[10:00:00 INFO]: player{number} joined the game\n" for number in range(PLAYERS)))
        log.write("".join(f"[10:00:01 INFO]: <player{number % PLAYERS}> line {number}\n" for number in range(lines)))
        command = [*PLAYTELL, "send", folder, "--follow", "--url", url]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as sender:
            next(line for line in sender.stderr if line.startswith("Following"))
            before = cpu_seconds(process := psutil.Process(sender.pid))
            for number in range(FOLLOWED_SECONDS):
                print(f"[10:00:02 INFO]: <player0> new line {number}", file=log)
                time.sleep(1)
            share = (cpu_seconds(process) - before) / FOLLOWED_SECONDS
            sender.terminate()
    print(f"following a latest.log of {lines:,} lines that gains one a second: {share:.1%} of a core")


@click.command()
@click.option("--rows", type=click.IntRange(10_000), default=10_000_000, show_default=True)
@click.option("--table", type=click.Choice(["pointer", "keys", "chat", "movement", "actions"]), default="chat")
@click.option("--scoring/--no-scoring", default=True, help="Whether the service scores meanwhile, on the same cores.")
@click.option("--db", help="An empty database. [default: a temporary SQLite file]")
@click.option("--work", type=Path, default=Path(tempfile.gettempdir()) / "playtell-benchmarks")
def main(rows: int, table: str, scoring: bool, db: str | None, work: Path) -> None:
    inputs = Inputs(work)
    world = pl.scan_parquet(inputs.world(table, rows) / f"{table}.parquet")
    logs = inputs.made(f"by-time-{table}-{rows}", lambda to: world.sort("time").sink_parquet(to / f"{table}.parquet"))
    with tempfile.TemporaryDirectory(prefix="playtell-bench-") as folder:
        address = db or str(Path(folder) / "playtell.db")
        command = [*PLAYTELL, "serve", "--db", address, "--port=0", "--scoring" if scoring else "--no-scoring"]
        with Database(address) as opened, subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                url = re.search(r"http://\S+", server.stdout.readline())[0]
                with opened.write() as connection:
                    os.environ["PLAYTELL_KEY"] = access.create_key(connection, "ingest")[1]
                backfill(logs, rows, url, opened, psutil.Process(server.pid))
                for lines in (1_000, 500_000):
                    follow(Path(folder) / str(lines), lines, url)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
