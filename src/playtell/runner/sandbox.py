"""Other people's SQL, in a process that can open no file or connection, under a limit of time and memory."""

import os
import pickle
import queue
import re
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import psutil

from playtell.runner.spilled import Slice, mapped

ROWS_AN_ACCOUNT = 8
_READS_FILES = re.compile(r"(read|scan)_(csv|parquet|ipc|(nd)?json)", re.IGNORECASE)
_POLL_SECONDS, _START_SECONDS = 0.02, 120


class QueryError(Exception):
    """Its message is a clause: "it took more than 30 seconds"."""


@dataclass(frozen=True)
class Limits:
    seconds: float = 30
    gigabytes: float = 2


class Sandbox(ExitStack):
    """A query that passes a limit is killed with its process, and the next gets a new one."""

    def __init__(self, tables: Mapping[str, list[Path]], limits: Limits) -> None:
        """Each table is some Arrow files, sorted by `account` from the first to the last."""
        super().__init__()
        self._tables, self._limits = dict(tables), limits
        self._child: subprocess.Popen[bytes] | None = None

    def rows(self, query: str) -> pl.DataFrame:
        """The first few rows of each `account` that the query returns, with the number of all its `_rows`."""
        if _READS_FILES.search(query):
            raise QueryError("it may read only playtell's tables, and no file or address")
        if self._child is None:
            self._start()
        outcome = self._exchange(query, self._limits.seconds)
        if isinstance(outcome, str):
            raise QueryError(outcome)
        return outcome

    def _start(self) -> None:
        self._reader = self.enter_context(ThreadPoolExecutor(1))
        pipe = subprocess.PIPE
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
        )
        self.callback(setattr, self, "_child", None)
        self.enter_context(self._child)
        self.callback(self._child.kill)
        self._exchange(self._tables, _START_SECONDS)

    def _exchange(self, message: object, seconds: float) -> Any:
        child = self._child
        assert child and child.stdin and child.stdout  # noqa: PT018
        deadline, cause = time.monotonic() + seconds, "its process ended, perhaps for want of memory"
        with suppress(OSError, EOFError, pickle.UnpicklingError, psutil.Error):
            pickle.dump(message, child.stdin)
            child.stdin.flush()
            reply, process = self._reader.submit(pickle.load, child.stdout), psutil.Process(child.pid)
            while not wait([reply], _POLL_SECONDS).done:
                if time.monotonic() > deadline:
                    cause = f"it took more than {seconds:g} seconds"
                    break
                if _own_bytes(process) > self._limits.gigabytes * 2**30:
                    cause = f"it took more than {self._limits.gigabytes:g} GB of memory"
                    break
            else:
                return reply.result()
        with suppress(OSError):
            self.close()
        raise QueryError(cause)


def _own_bytes(process: psutil.Process) -> int:
    """With its children, since on Windows an environment's Python only launches the real one. The mapped tables are
    shared, and do not count."""
    used = [each.memory_info() for each in (process, *(process.children() if sys.platform == "win32" else ()))]
    return sum(getattr(each, "private", each.rss - getattr(each, "shared", 0)) for each in used)


def _run(tables: Mapping[str, pl.LazyFrame], query: str) -> pl.DataFrame:
    found = pl.SQLContext(tables).execute(query)
    if "account" not in found.collect_schema():
        raise QueryError("it returns no column named account")
    if nested := [name for name, kind in found.collect_schema().items() if kind.is_nested()]:
        raise QueryError(f"its column {nested[0]} holds lists, and not single values")
    rows = found.with_columns(pl.col("account").cast(pl.String)).drop_nulls("account").collect()
    if not re.search(r"\border\s+by\b", query, re.IGNORECASE):
        rows = rows.sort(pl.all())
    rows = rows.with_columns(_rows=pl.len().over("account"))
    return rows.filter(pl.int_range(pl.len()).over("account") < ROWS_AN_ACCOUNT)


def _serve() -> None:
    messages: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        """The pipe closes however the parent ends, also in the middle of a query."""
        with suppress(EOFError):
            while True:
                messages.put(pickle.load(sys.stdin.buffer))
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    with ExitStack() as files:
        tables = {
            name: pl.concat(files.enter_context(mapped([Slice(path)])) for path in paths).lazy().set_sorted("account")
            for name, paths in messages.get().items()
        }
        # What Polars imports or opens on first use is then in place.
        outcome: object = pickle.dumps(_run({"t": pl.LazyFrame({"account": ["a"]})}, "SELECT * FROM t"))
        if sys.platform != "win32":
            import resource

            resource.setrlimit(resource.RLIMIT_NOFILE, (0, 0))
        while True:
            pickle.dump(outcome, sys.stdout.buffer)
            sys.stdout.flush()
            try:
                outcome = _run(tables, messages.get())
            except (Exception, pl.exceptions.PanicException) as error:
                outcome = str(error).strip().partition("\n")[0][:300].rstrip(".")


if __name__ == "__main__":
    _serve()
