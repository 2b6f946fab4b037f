"""Scoring in a process of its own, where it gives way to requests and shares no interpreter or threads with them.

The parent holds the locks. This module imports little, so that the child lowers its priority before it loads more.
"""

import logging
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any, Self, TypeVar

from playtell.service.errors import Unavailable

if TYPE_CHECKING:
    from playtell.service.store.database import Database

Result = TypeVar("Result")

RESCORING_NICENESS, REFRESH_NICENESS = 3, 12


class Apart:
    """A child process, which starts with the first task and again if it has ended."""

    def __init__(self, niceness: int) -> None:
        self._niceness = niceness
        self._child: subprocess.Popen[bytes] | None = None
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def run(self, task: Callable[..., Result], db: "Database", *arguments: Any) -> Result:
        """`task(db, *arguments)`, with the child's own connections to the database."""
        child = self._child = self._child or self._start()
        assert child.stdin is not None
        assert child.stdout is not None
        try:
            pickle.dump((task, db.url.render_as_string(hide_password=False), arguments), child.stdin)
            child.stdin.flush()
            outcome: Result | Unavailable = pickle.load(child.stdout)
        except (EOFError, OSError) as error:
            self.close()
            raise ChildProcessError(f"The scoring process ended with status {child.returncode}.") from error
        if isinstance(outcome, Unavailable):
            raise outcome
        return outcome

    def close(self) -> None:
        self._child = None
        with suppress(BrokenPipeError):
            self._cleanup.close()

    def _start(self) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-P", "-c", f"from {__name__} import work; work({self._niceness})"]
        # Its own folder, so that the events it spills go even if it is killed.
        scratch = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="playtell-"))
        child = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | {"TMPDIR": scratch}
        )
        self._cleanup.enter_context(child)
        self._cleanup.callback(child.kill)
        return child


def start_log() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("playtell").setLevel(logging.INFO)


def work(niceness: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":
        os.nice(niceness)
    start_log()
    outcomes = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # What a library prints must not pass for an outcome.
    from playtell.service.store.database import Database

    tasks: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(tasks,), daemon=True).start()
    db = None
    while True:
        task, address, arguments = tasks.get()
        db = db or Database(address, create=False, migrate=False)
        try:
            outcome = task(db, *arguments)
        except Unavailable as error:
            outcome = error
        pickle.dump(outcome, outcomes)
        outcomes.flush()


def _listen(tasks: queue.SimpleQueue[Any]) -> None:
    """The pipe closes however the parent ends. Left running, a task could write about an account erased since."""
    try:
        with open(sys.stdin.fileno(), "rb", closefd=False) as pipe:
            while pipe.peek():
                tasks.put(pickle.load(pipe))
    except Exception:
        logging.getLogger(__name__).exception("The scoring process could not read its task.")
    finally:
        os._exit(1)
