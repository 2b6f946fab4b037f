"""`playtell serve` on loopback. CPU and memory are those of the server and its scoring processes, without PostgreSQL's.

python -m benchmarks.service load       batches of 1,000, with account reads: seconds to a verdict, CPU and memory
python -m benchmarks.service singles    requests of one event, from many connections
python -m benchmarks.service refresh    a full refresh, and those after 1% more events

A crowd of simulated visitors sends its events interleaved, so that every batch holds many accounts. When they have sent
everything, another crowd follows.
"""

import http.client
import io
import itertools
import json
import multiprocessing
import os
import random
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import click
import numpy as np
import polars as pl
import psutil

from playtell.simulation import World

BATCH = 1_000
ROWS_A_CROWD = 500_000
READS_A_SECOND = 20
WATCHERS = 4
STAGES = 10
POLL_SECONDS = 0.2
LONGEST_WAIT = 60
IDLE_CORES, SETTLING = 0.1, 3
"""The service has settled when it uses no more for so many seconds."""

Batch = tuple[bytes, str]
"""A body, and one of its accounts."""


@dataclass
class Service:
    """It is run through the command line alone, so that it can be another release."""

    table: str
    accounts: int
    release: Path | None
    db: str
    folder: Path
    key: str = ""
    port: int = 0
    process: psutil.Process = field(default_factory=psutil.Process)

    def start(self, *arguments: object) -> subprocess.Popen:
        command = [sys.executable, "-c", "from playtell.cli import main; main()", *map(str, arguments)]
        environment = os.environ | ({"PYTHONPATH": str(self.release)} if self.release else {})
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment)

    def trained(self) -> Path:
        logs = self.folder / f"{self.table}.parquet"
        World(100, (self.table,), sessions=2, rows=100_000).logs()[self.table].write_parquet(logs)
        self.start("train", logs, "--out", self.folder / "model").communicate()
        return self.folder / "model"

    @contextmanager
    def serving(self, *options: object) -> Iterator[None]:
        self.key = self.key or self.start("keys", "create", "--role=admin", "--db", self.db).communicate()[0].strip()
        with self.start("serve", "--db", self.db, "--port=0", *options) as server:
            try:
                self.port = int(re.search(r":(\d+)$", server.stdout.readline())[1])
                self.process = psutil.Process(server.pid)
                yield
            finally:
                server.terminate()

    def client(self) -> Callable[..., dict]:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=600)

        def call(method: str, path: str, body: bytes | None = None, **headers: str) -> dict:
            while True:
                try:
                    connection.request(method, path, body, {"Authorization": f"Bearer {self.key}"} | headers)
                    reply = connection.getresponse()
                except (ConnectionResetError, BrokenPipeError):  # The server closes a connection that has been idle.
                    connection.close()
                    continue
                answer = json.load(reply)
                if reply.status == 200:
                    return answer
                if not reply.getheader("Retry-After"):
                    raise click.ClickException(f"{method} {path} gave {reply.status}: {answer}")
                time.sleep(POLL_SECONDS)

        return call

    def post(self, rows: pl.DataFrame) -> None:
        for some in rows.iter_slices(100_000):
            some.write_parquet(body := io.BytesIO())
            self.client()("POST", f"/v1/events/{self.table}", body.getvalue())

    def refresh(self) -> None:
        self.client()("POST", "/v1/refresh")

    def warm_up(self) -> None:
        """A first refresh and rescoring compile and load the kernels, which a running service has long done."""
        rows = World(100, (self.table,), sessions=2, rows=100_000).logs()[self.table]
        self.post(rows)
        self.refresh()
        self.warm_rescoring(rows)

    def warm_rescoring(self, rows: pl.DataFrame) -> None:
        self.post(rows.filter(pl.col("account") == pl.col("account").first()).with_columns(account=pl.lit("warm")))
        before, call = -np.inf, self.client()
        while call("GET", "/v1/accounts/warm")["unscored"] or self.cpu_seconds() - before > IDLE_CORES * SETTLING:
            before = self.cpu_seconds()
            time.sleep(SETTLING)

    def cpu_seconds(self) -> float:
        return cpu_seconds(self.process)

    def mebibytes(self) -> tuple[float, float]:
        children = of_children(self.process, lambda child: child.memory_info().rss)
        return self.process.memory_info().rss / 2**20, children / 2**20


def cpu_seconds(server: psutil.Process) -> float:
    """With its children's, running or ended."""
    return sum(server.cpu_times()[:4]) + of_children(server, lambda child: sum(child.cpu_times()[:4]))


def of_children(server: psutil.Process, figure: Callable[[psutil.Process], float]) -> float:
    total = 0.0
    for child in server.children():
        with suppress(psutil.NoSuchProcess):
            total += figure(child)
    return total


def crowd(table: str, accounts: int, number: int, name: int, rows: int = ROWS_A_CROWD) -> pl.DataFrame:
    """Each `number` plays differently. Crowds of one `name` are the same accounts."""
    logs = World(accounts, (table,), rows=rows, sessions=1, seed=number + 1).logs()[table]
    progress = (pl.int_range(pl.len()) / pl.len()).over("account")
    logs = logs.sort("time", maintain_order=True).sort(progress, maintain_order=True)
    return logs.with_columns(pl.col("^(account|receiver)$") + f"-{name}", pl.col("^session$") + f"-{number}")


def batches_of(table: str, accounts: int, size: int, crowds: int | None, number: int) -> list[Batch]:
    rows = crowd(table, accounts, number, number % crowds if crowds else number)
    lines, owners = rows.write_ndjson().encode().splitlines(), rows["account"].to_list()
    starts = range(0, rows.height - size + 1, size)
    return [(b"[%b]" % b",".join(lines[at : at + size]), random.choice(owners[at : at + size])) for at in starts]


def made_ahead(make: Callable[[int], list[Batch]]) -> Iterator[Batch]:
    """In another process, so that simulating delays no request."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        coming = pool.submit(make, 0)
        for number in itertools.count(1):
            ready, coming = coming.result(), pool.submit(make, number)
            yield from ready


class Load:
    def __init__(self, service: Service, size: int, rate: int, events: int, crowds: int | None = None) -> None:
        self.service, self.size, self.rate, self.events = service, size, rate, events
        self.batches = enumerate(made_ahead(partial(batches_of, service.table, service.accounts, size, crowds)))
        self.turn, self.acknowledged = threading.Lock(), []
        next(self.batches)
        self.started = time.monotonic()

    def sent(self) -> int:
        return len(self.acknowledged) * self.size

    def running(self) -> bool:
        return self.sent() < self.events

    def send(self) -> None:
        call = self.service.client()
        while self.running():
            with self.turn:
                number, (body, account) = next(self.batches)
            time.sleep(max(0, self.started + number * self.size / self.rate - time.monotonic()))
            call("POST", f"/v1/events/{self.service.table}", body, **{"Idempotency-Key": f"{self.started} {number}"})
            self.acknowledged.append(account)

    def recent_account(self) -> str:
        while not self.acknowledged:
            time.sleep(POLL_SECONDS)
        return f"/v1/accounts/{self.acknowledged[-1]}"

    def read(self) -> list[float]:
        call, times = self.service.client(), []
        while self.running():
            path, asked = self.recent_account(), time.monotonic()
            call("GET", path)
            times.append(time.monotonic() - asked)
            time.sleep(1 / READS_A_SECOND)
        return times

    def watch(self) -> list[float]:
        """For accounts of the load itself: the time until every event acknowledged so far is behind their verdict."""
        call, table, times = self.service.client(), self.service.table, []
        while self.running():
            path, asked = self.recent_account(), time.monotonic()
            account = call("GET", path)
            sent = account["events"][table]
            while account["events"][table] - account["unscored"] < sent and time.monotonic() < asked + LONGEST_WAIT:
                time.sleep(POLL_SECONDS)
                account = call("GET", path)
            times.append(time.monotonic() - asked)
        return times

    def measure(self, senders: int, reading: bool) -> None:
        cpu, own = self.service.cpu_seconds(), sum(self.service.process.cpu_times()[:2])
        with ThreadPoolExecutor(senders + WATCHERS + 1) as pool:
            sending = [pool.submit(self.send) for _ in range(senders)]
            looks = [pool.submit(look) for look in (self.read, *[self.watch] * WATCHERS) if reading]
            for stage in range(1, STAGES + 1):
                peaks = np.array(self.service.mebibytes())
                while self.sent() < self.events * stage // STAGES and not any(each.done() for each in sending):
                    time.sleep(POLL_SECONDS)
                    peaks = np.maximum(peaks, self.service.mebibytes())
                memory = "server {:,.0f} MiB at most, scoring {:,.0f} MiB".format(*peaks)
                print(f"up to {self.sent():<15,}{memory}, after {time.monotonic() - self.started:,.0f} s", flush=True)
            self.events = 0  # If one sender has failed, the others stop.
            for sender in sending:
                sender.result()
            elapsed, cpu = time.monotonic() - self.started, self.service.cpu_seconds() - cpu
            own = sum(self.service.process.cpu_times()[:2]) - own
        events = self.sent()
        print(f"events a second      {events / elapsed:,.0f} ({events:,} in {elapsed:.0f} s; {self.rate:,} offered)")
        if reading:
            print(f"verdict after        {spread(np.concatenate([each.result() for each in looks[1:]]), 's')}")
            print(f"account read         {spread(np.array(looks[0].result()) * 1000, 'ms')}")
        share = f"{cpu / elapsed:.2f} cores, {own / cpu:.0%} of it the server's own"
        print(f"CPU                  {cpu / events * 1e6:,.1f} s a million events, {share}")
        print(f"requests             {len(self.acknowledged) / cpu:,.0f} a CPU second")


def spread(values: np.ndarray, unit: str) -> str:
    median, high = np.percentile(values, [50, 99])
    return f"{median:.1f} {unit} at the median, {high:.1f} {unit} at the 99th percentile of {len(values):,}"


@click.group()
@click.option("--table", type=click.Choice(["pointer", "keys", "chat", "movement", "actions"]), default="pointer")
@click.option("--accounts", type=click.IntRange(10, 100_000), default=500, show_default=True, help="In a crowd.")
@click.option("--release", type=click.Path(exists=True, path_type=Path), help="The src folder of another release.")
@click.option("--db", help="An empty database. [default: a temporary SQLite file]")
@click.pass_context
def main(context: click.Context, table: str, accounts: int, release: Path | None, db: str | None) -> None:
    folder = Path(context.with_resource(tempfile.TemporaryDirectory(prefix="playtell-bench-")))
    context.obj = Service(table, accounts, release, db or str(folder / "playtell.db"), folder)


@main.command()
@click.option("--events", type=click.IntRange(100 * BATCH), default=6_000_000, show_default=True)
@click.option("--rate", type=click.IntRange(BATCH), default=50_000, show_default=True)
@click.option("--crowds", type=click.IntRange(1), help="After so many, the same accounts come back. [default: never]")
@click.option("--fit", is_flag=True, help="Give no model, so that the service keeps fitting its own.")
@click.option("--reads/--no-reads", default=True, help="Whether accounts are read meanwhile, about 40 a second.")
@click.argument("options", nargs=-1)
@click.pass_obj
def load(
    service: Service, events: int, rate: int, crowds: int | None, fit: bool, reads: bool, options: tuple[str, ...]
) -> None:
    """OPTIONS, after `--`, are those of `playtell serve`."""
    with service.serving(*([] if fit else ["--model", service.trained()]), *options):
        service.warm_up()
        Load(service, BATCH, rate, events, crowds).measure(senders=4, reading=reads)


@main.command()
@click.option("--events", type=click.IntRange(1_000), default=30_000, show_default=True)
@click.option("--rate", type=click.IntRange(1), default=1_000, show_default=True)
@click.option("--connections", type=click.IntRange(1), default=32, show_default=True)
@click.pass_obj
def singles(service: Service, events: int, rate: int, connections: int) -> None:
    with service.serving("--model", service.trained()):
        service.warm_up()
        Load(service, 1, rate, events).measure(connections, reading=False)


@main.command()
@click.option("--crowds", type=click.IntRange(1), default=4, show_default=True, help="Of half a million events each.")
@click.pass_obj
def refresh(service: Service, crowds: int) -> None:
    """Each figure includes taking the new events, and what rescoring does with them meanwhile."""

    def timed(what: str, more: pl.DataFrame) -> None:
        before = service.cpu_seconds()
        service.post(more)
        service.refresh()
        print(f"{what:<56}{service.cpu_seconds() - before:5.1f} CPU s", flush=True)

    made = partial(crowd, service.table, service.accounts)
    rows = pl.concat(made(number, number) for number in range(crowds))
    with service.serving("--model", service.trained()):
        service.post(rows)
        service.refresh()
    later = pl.concat(made(crowds + number, number) for number in range(crowds))
    is_back = pl.col("account").is_in(later["account"].unique().sort().gather_every(100).implode())
    is_early = pl.int_range(pl.len()).over("account") < pl.len().over("account") / 100
    with service.serving("--refresh=3600"):
        timed(f"a first refresh of {rows.height:,} events", rows.clear())
        service.warm_rescoring(rows)
        service.refresh()
        timed("a refresh after a session for 1% of accounts", later.filter(is_back))
        timed("a refresh after 1% more for every account", later.filter(is_early & ~is_back))


if __name__ == "__main__":
    main()
