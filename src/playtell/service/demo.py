"""The service on simulated traffic, in a database that is thrown away."""

import io
import os
import secrets
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import polars as pl

from playtell.evaluation.metrics import share_interval
from playtell.logs import read_batch
from playtell.service import trends
from playtell.service.server import serve
from playtell.service.settings import ServiceSettings
from playtell.service.store import identifiers, inbox, listings
from playtell.service.store.database import Database
from playtell.simulation import World

ACCOUNTS = 150
LIVE_SHARE = 0.2
"""Of each table's events, the latest ones, which arrive while the demo runs."""
EARLIER_WEEKS = 11
LIVE_BATCHES = 300
BATCH_SECONDS = 2


def serve_demo(port: int) -> None:
    print("Simulating a week of play. None of this data is real.", flush=True)
    os.environ.setdefault(identifiers.VARIABLE, secrets.token_urlsafe())  # So that no key is left in the home folder.
    with tempfile.TemporaryDirectory(prefix="playtell-demo-") as folder, Database(str(Path(folder) / "demo.db")) as db:
        later, world = {}, World(ACCOUNTS)
        listings.replace(db, "labels", world.truth()["evasion"].select("account", "reason"))
        invent_earlier_weeks(db)
        for table, rows in world.logs().items():
            live = int(rows.height * LIVE_SHARE) if "time" in rows.columns else 0
            if live:
                rows = rows.sort("time", maintain_order=True)
                later[table] = rows.tail(live)
            _post(db, table, rows.head(rows.height - live))
        stop = threading.Event()
        traffic = threading.Thread(target=_trickle, args=(db, later, stop))
        traffic.start()
        try:
            serve(db, ServiceSettings(simulated=True), "127.0.0.1", port)
        finally:
            stop.set()
            traffic.join()


def invent_earlier_weeks(db: Database) -> None:
    """A team that started lately: it learns the share of bots once it has banned some, and brings it down."""
    rng = np.random.default_rng(0)
    with db.write() as connection:
        for ago, share in zip(range(EARLIER_WEEKS, 0, -1), np.linspace(0.16, 0.06, EARLIER_WEEKS), strict=True):
            at, accounts = time.time() - ago * trends.WEEK, int(rng.normal(ACCOUNTS, 6))
            bots = int(rng.binomial(accounts, share))
            counts = {"accounts": accounts, "flagged": bots + int(rng.poisson(9)), "review": int(rng.poisson(8))}
            interval = dict(zip(("low", "high"), share_interval(bots, accounts), strict=True))
            estimate = {"estimate": bots / accounts} | interval if ago < EARLIER_WEEKS - 1 else None
            trends.note_refresh(connection, at, counts, estimate)
            for state, usual in {"confirmed": bots, "cleared": 4, "exempt": 1, "overturned": 0.5}.items():
                trends.tally(connection, at, state, int(rng.poisson(usual)))


def _trickle(db: Database, later: dict[str, pl.DataFrame], stop: threading.Event) -> None:
    for step in range(LIVE_BATCHES):
        if stop.wait(BATCH_SECONDS):
            return
        for table, rows in later.items():
            _post(db, table, rows[rows.height * step // LIVE_BATCHES : rows.height * (step + 1) // LIVE_BATCHES])


def _post(db: Database, table: str, rows: pl.DataFrame) -> None:
    body = io.BytesIO()
    rows.write_parquet(body)
    inbox.accept(db, {table: inbox.Batch.of(read_batch(table, body.getvalue()))})
