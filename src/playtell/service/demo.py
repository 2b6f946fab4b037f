"""The service on simulated traffic, in a database that is thrown away."""

import io
import tempfile
import threading
from pathlib import Path

import polars as pl

from playtell.logs import read_batch
from playtell.service.server import serve
from playtell.service.settings import ServiceSettings
from playtell.service.store import inbox, listings
from playtell.service.store.database import Database
from playtell.simulation import World

ACCOUNTS = 150
LIVE_SHARE = 0.2
"""Of each table's events, the latest ones, which arrive while the demo runs."""
LIVE_BATCHES = 300
BATCH_SECONDS = 2


def serve_demo(port: int) -> None:
    print("Simulating a week of play. None of this data is real.", flush=True)
    with tempfile.TemporaryDirectory(prefix="playtell-demo-") as folder, Database(str(Path(folder) / "demo.db")) as db:
        later, world = {}, World(ACCOUNTS)
        listings.replace(db, "labels", world.truth()["evasion"].select("account", "reason"))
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
