"""Scoring in a process of its own, where it gives way to requests and shares no interpreter or threads with them.

The parent holds the locks. This module imports little, so that the child lowers its priority before it loads more.
"""

import gc
import itertools
import logging
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Any, TypeVar

from playtell.service.errors import Unavailable

if TYPE_CHECKING:
    from playtell.service.store.database import Database

Result = TypeVar("Result")

RESCORING_NICENESS, REFRESH_NICENESS = 3, 12


class Worker(ExitStack):
    """A child process, which starts with the first task and again if it has ended. Closing it kills it."""

    def __init__(self, niceness: int) -> None:
        super().__init__()
        self._niceness = niceness
        self._pipe: Connection | None = None
        self._closing = threading.Lock()

    def close(self) -> None:
        """It returns only when the files are gone, even if another thread is closing it too."""
        with self._closing:
            super().close()

    def run(self, task: Callable[..., Result], db: "Database", *arguments: Any) -> Result:
        """`task(db, *arguments)`, with the child's own connections to the database."""
        pipe = self._pipe = self._pipe or self._start(db.url.render_as_string(hide_password=False))
        try:
            pipe.send((task, arguments))
            outcome: Result | Unavailable = pipe.recv()
        except (EOFError, OSError) as error:
            self.close()
            raise ChildProcessError("The scoring process ended before its task did.") from error
        if isinstance(outcome, Unavailable):
            raise outcome
        return outcome

    def _start(self, address: str) -> Connection:
        # Its own folder, so that the events it spills go even if it is killed.
        scratch = self.enter_context(tempfile.TemporaryDirectory(prefix="playtell-"))
        os.environ.setdefault("MALLOC_ARENA_MAX", "2")  # Or glibc keeps the peak of every thread for good.
        ours, theirs = multiprocessing.Pipe()
        child = multiprocessing.get_context("spawn").Process(
            target=_work, args=(theirs, address, self._niceness, scratch), daemon=True
        )
        with theirs:
            child.start()
        self.callback(setattr, self, "_pipe", None)
        self.callback(child.join)
        self.callback(child.kill)
        return ours


def start_log() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("playtell").setLevel(logging.INFO)


def _work(pipe: Connection, address: str, niceness: int, scratch: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":
        os.nice(niceness)
    tempfile.tempdir = scratch
    start_log()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    from playtell.service.store.database import Database

    db = None
    for number in itertools.count():
        task, arguments = pipe.recv()
        try:
            db = db or Database(address, create=False, migrate=False)
            pipe.send(task(db, *arguments))
        except Unavailable as error:
            pipe.send(error)
        if not number:
            gc.collect()
            gc.freeze()  # The libraries are loaded now, and going through their objects is slow.


def _end_with_parent() -> None:
    """However the parent ends. Left running, a task could write about an account erased since."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
