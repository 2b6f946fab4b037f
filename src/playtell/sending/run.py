"""One run of `send`."""

import hashlib
import math
import os
import platform
import threading
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

import polars as pl

from playtell import progress
from playtell.errors import InputError
from playtell.jobs import check_labels, with_labels
from playtell.logs import TABLES, Input, Logs, Reading, Source, announce, read_labels
from playtell.logs.paths import MINECRAFT_BANS, query_behind
from playtell.logs.read import leaves, read_any
from playtell.logs.schema import LABELS
from playtell.logs.sheets import NO_ROWS
from playtell.runner import LocalRunner
from playtell.sending.client import LOGGER, Client, StoppedError
from playtell.sending.delivery import Delivery, sentences
from playtell.sending.following import Follower, as_labels
from playtell.signals import Dataset

KEY_VARIABLE = "PLAYTELL_KEY"


def connect(url: str, wait: float | None, follow: bool, stop: threading.Event | None = None) -> Client:
    return Client(url, math.inf if follow and wait is None else wait, stop or threading.Event())


def send_logs(
    inputs: Sequence[Input], labels: Input | None, reading: Reading, client: Client, key: str | None, follow: bool
) -> dict[str, dict[str, int]]:
    if not inputs and labels is None:
        raise InputError("Give the logs to send, or --labels.")
    if follow and any(isinstance(item, str) and item == "-" for item in inputs):
        raise InputError("--follow needs files, and cannot follow standard input.")
    if not (key := key or os.environ.get(KEY_VARIABLE)):
        raise InputError(
            f"Set {KEY_VARIABLE} to a key from `playtell keys create --role ingest`, or give the service's --db."
        )
    lists = _paths(as_labels(labels))
    origin = repr((platform.node(), _paths(inputs), lists))
    delivery = Delivery(client, hashlib.sha256(origin.encode()).hexdigest())
    ends = (StoppedError, KeyboardInterrupt) if follow else (StoppedError,)
    with closing(Follower(inputs, labels, reading, delivery)) as follower, suppress(*ends):
        client.log_in(key)
        given = None if labels is None else read_labels(labels, reading)
        with progress.stage("Reading the logs"):
            found = follower.read() if follow else read_any(inputs, reading) if inputs else Logs({})
        logs = with_labels(found, given)
        if given and logs.tables:
            with LocalRunner() as runner:
                check_labels(given, Dataset(_accounts_of(logs), runner))
        announce(logs.summary)
        counts = delivery.everything(logs)
        if _has_every_ban(found, None if labels is None else lists):
            delivery.lift_others(logs.labels)
        if follow:
            follower.begin(found, logs.labels, counts)
            del found, logs
            LOGGER.info("%s", "\n".join([*sentences(delivery.totals), "Following. Ctrl+C stops."]))
            follower.run(client.stop)
    return delivery.totals


def _accounts_of(logs: Logs) -> Logs:
    """A profile for each, so that the events need not be sorted to learn who is there."""
    seen = []
    for table, source in logs.tables.items():
        columns = source.frame.collect_schema()
        seen.append(source.frame.select("account", *({"name"} & set(columns))).unique())
        seen += [source.frame.select(account=other).unique() for other in TABLES[table].references if other in columns]
    rows = pl.concat(seen, how="diagonal").drop_nulls("account").group_by("account").max().collect()
    return Logs({"profiles": Source(rows.lazy(), rows.height)})


def _paths(item: Input) -> list[Path]:
    return [Path(each).absolute() for each, _ in leaves(item, None) if isinstance(each, str | os.PathLike)]


def _has_every_ban(logs: Logs, given: list[Path] | None) -> bool:
    """Minecraft's list holds every ban that stands, and so does a query that takes no span of dates. Any other list
    may hold only the latest ones."""

    def is_whole(path: Path) -> bool:
        if query := query_behind(str(path), LABELS.name):
            return ":since" not in query.text and ":until" not in query.text
        return path.name == MINECRAFT_BANS and path.is_file() and path.stat().st_size > 0

    lists = given
    if lists is None:
        lists = [Path(file["path"]) for file in logs.files if file["table"] == LABELS.name]
        empty = (Path(file["path"]) for file in logs.skipped if file["why"] == NO_ROWS)
        lists += [path for path in empty if path.name == MINECRAFT_BANS or is_whole(path)]
    return bool(lists) and all(map(is_whole, lists))
