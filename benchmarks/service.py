"""Load on `playtell serve`, on loopback: events a second, seconds to a verdict, and the time of an account read.

Run `python -m benchmarks.service`. A crowd of simulated visitors sends its events interleaved, so that every batch
holds many accounts. When they have sent everything, a crowd with new IDs follows.
"""

import http.client
import io
import itertools
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import click
import numpy as np
import polars as pl
import psutil

import playtell
from playtell.service import access
from playtell.service.store.database import Database
from playtell.simulation import World

BATCH = 1_000
ROWS_A_CROWD = 500_000
SENDERS = 4
READS_A_SECOND = 20
WATCHERS = 4
POLL_SECONDS = 0.2
LONGEST_WAIT = 60
SETTLING_SECONDS = 2
CROWD = b"@crowd@"


class Client:
    def __init__(self, port: int, key: str) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=600)
        self._headers = {"Authorization": f"Bearer {key}"}

    def call(self, method: str, path: str, body: bytes | None = None, **headers: str) -> dict:
        while True:
            self._connection.request(method, path, body, self._headers | headers)
            reply = self._connection.getresponse()
            answer = json.load(reply)
            if reply.status == 200:
                return answer
            if reply.status != 429:
                raise click.ClickException(f"{method} {path} gave {reply.status}: {answer}")
            time.sleep(POLL_SECONDS)


@dataclass
class Load:
    port: int
    key: str
    table: str
    batches: list[tuple[bytes, list[str]]]
    rate: int
    seconds: float
    started: float = field(default_factory=time.monotonic)
    numbers: itertools.count = field(default_factory=itertools.count)
    acknowledged: list[int] = field(default_factory=list)

    def running(self) -> bool:
        return time.monotonic() < self.started + self.seconds

    def send(self) -> None:
        client = Client(self.port, self.key)
        while self.running() and (due := (number := next(self.numbers)) * BATCH / self.rate) < self.seconds:
            time.sleep(max(0, self.started + due - time.monotonic()))
            crowd, place = divmod(number, len(self.batches))
            body = self.batches[place][0].replace(CROWD, b"%d" % crowd)
            client.call("POST", f"/v1/events/{self.table}", body, **{"Idempotency-Key": f"{self.started} {number}"})
            self.acknowledged.append(number)

    def recent_account(self) -> str:
        while not self.acknowledged:
            time.sleep(POLL_SECONDS)
        crowd, place = divmod(self.acknowledged[-1], len(self.batches))
        return f"/v1/accounts/{random.choice(self.batches[place][1]).replace(CROWD.decode(), str(crowd))}"

    def read(self) -> list[float]:
        client, times = Client(self.port, self.key), []
        while self.running():
            path, asked = self.recent_account(), time.monotonic()
            client.call("GET", path)
            times.append(time.monotonic() - asked)
            time.sleep(1 / READS_A_SECOND)
        return times

    def watch(self) -> list[float]:
        """For accounts of the load itself: the time until every event acknowledged so far is behind their verdict."""
        client, times = Client(self.port, self.key), []
        while self.running():
            path, asked = self.recent_account(), time.monotonic()
            account = client.call("GET", path)
            sent = account["events"][self.table]
            while (
                account["events"][self.table] - account["unscored"] < sent and time.monotonic() < asked + LONGEST_WAIT
            ):
                time.sleep(POLL_SECONDS)
                account = client.call("GET", path)
            times.append(time.monotonic() - asked)
        return times


def crowd_batches(table: str, accounts: int) -> list[tuple[bytes, list[str]]]:
    rows = World(accounts, (table,), rows=ROWS_A_CROWD, sessions=1, seed=1).logs()[table]
    progress = (pl.int_range(pl.len()) / pl.len()).over("account")
    rows = rows.sort("time", maintain_order=True).sort(progress, maintain_order=True)
    ids = pl.col([column for column in ("account", "receiver", "session") if column in rows.columns])
    batches = rows.with_columns(ids + f"-{CROWD.decode()}").iter_slices(BATCH)
    return [
        (each.write_json().encode(), each["account"].unique().to_list()) for each in batches if each.height == BATCH
    ]


def measure(load: Load, server: psutil.Process) -> None:
    cpu, memory = cpu_seconds(server), []
    with ThreadPoolExecutor(SENDERS + WATCHERS + 1) as pool:
        senders = [pool.submit(load.send) for _ in range(SENDERS)]
        reader, watchers = pool.submit(load.read), [pool.submit(load.watch) for _ in range(WATCHERS)]
        while load.running():
            memory.append(mebibytes(server))
            time.sleep(POLL_SECONDS)
        for sender in senders:
            sender.result()
        elapsed, cpu = time.monotonic() - load.started, cpu_seconds(server) - cpu
    events = len(load.acknowledged) * BATCH
    verdicts, reads = np.concatenate([each.result() for each in watchers]), np.array(reader.result()) * 1000
    print(
        f"events a second      {events / elapsed:,.0f} ({events:,} in {elapsed:.0f} s; {load.rate:,} a second offered)"
    )
    print(f"verdict after        {spread(verdicts, 's')}")
    print(f"account read         {spread(reads, 'ms')}")
    fifths = np.array([part.max(axis=0) for part in np.array_split(np.array(memory), 5)])
    for name, peaks in zip(("server's memory", "scoring's memory"), fifths.T, strict=True):
        print(f"{name:<21}{', '.join(f'{peak:,.0f}' for peak in peaks)} MiB at most in each fifth of the run")
    print(f"CPU of both          {cpu / events * 1e6:.1f} s a million events, {cpu / elapsed:.2f} cores")


def cpu_seconds(server: psutil.Process) -> float:
    """With its children's, running or ended."""
    return sum(server.cpu_times()[:4]) + of_children(server, lambda child: sum(child.cpu_times()[:2]))


def mebibytes(server: psutil.Process) -> tuple[float, float]:
    return server.memory_info().rss / 2**20, of_children(server, lambda child: child.memory_info().rss) / 2**20


def of_children(server: psutil.Process, figure: Callable[[psutil.Process], float]) -> float:
    try:
        return sum(map(figure, server.children()))
    except psutil.NoSuchProcess:
        return 0


def spread(values: np.ndarray, unit: str) -> str:
    median, high = np.percentile(values, [50, 99])
    return f"{median:.1f} {unit} at the median, {high:.1f} {unit} at the 99th percentile of {len(values):,}"


def warm_up(client: Client, table: str, logs: dict[str, pl.DataFrame]) -> None:
    """A first refresh and rescoring compile and load the kernels, which a running service has long done."""
    body = io.BytesIO()
    logs[table].write_parquet(body)
    client.call("POST", f"/v1/events/{table}", body.getvalue())
    client.call("POST", "/v1/refresh")
    one = logs[table].filter(pl.col("account") == pl.col("account").first()).with_columns(account=pl.lit("warm"))
    client.call("POST", f"/v1/events/{table}", one.write_json().encode())
    while client.call("GET", "/v1/accounts/warm")["unscored"]:
        time.sleep(POLL_SECONDS)
    time.sleep(SETTLING_SECONDS)


@click.command()
@click.option("--seconds", type=click.IntRange(2, 3600), default=120, show_default=True)
@click.option("--rate", type=click.IntRange(BATCH, 500_000), default=50_000, show_default=True)
@click.option("--table", type=click.Choice(["pointer", "keys", "chat", "movement", "actions"]), default="pointer")
@click.option("--accounts", type=click.IntRange(10, 100_000), default=500, show_default=True, help="In a crowd.")
@click.option("--fit", is_flag=True, help="Give no model, so that the service keeps fitting its own.")
@click.option("--db", help="An empty database. [default: a temporary SQLite file]")
def main(seconds: int, rate: int, table: str, accounts: int, fit: bool, db: str | None) -> None:
    batches, earlier = crowd_batches(table, accounts), World(100, (table,), sessions=2, rows=100_000).logs()
    with tempfile.TemporaryDirectory(prefix="playtell-bench-") as folder:
        address, model = db or str(Path(folder) / "playtell.db"), str(Path(folder) / "model")
        with Database(address) as opened, opened.write() as connection:
            _, key = access.create_key(connection, "admin")
        command = [sys.executable, "-c", "from playtell.cli import main; main()", "serve", "--db", address, "--port=0"]
        if not fit:
            playtell.train(earlier, out=model)
            command += ["--model", model]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                port = int(re.search(r":(\d+)$", server.stdout.readline())[1])
                warm_up(Client(port, key), table, earlier)
                measure(Load(port, key, table, batches, rate, seconds), psutil.Process(server.pid))
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
