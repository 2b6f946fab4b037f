"""Temporary folders for players' logs, which go however the process ends.

A process that runs out of memory is killed with no chance to tidy up. So a small watcher waits for it to end, and
removes the folder. Where both die at once, as in a power cut, the next folder made in that place clears the old one.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import weakref
from contextlib import ExitStack, suppress
from pathlib import Path

_LOCK = "in-use.lock"
_WATCHER = """
import shutil, signal, sys
signal.signal(signal.SIGTERM, signal.SIG_IGN)
sys.stdin.read()
shutil.rmtree(sys.argv[1], ignore_errors=True)
"""


class ScratchFolder:
    """A private, empty folder at `path`. It is under TMPDIR, or else hidden in `parent`."""

    def __init__(self, parent: Path | None = None) -> None:
        place, prefix = (parent, ".playtell-") if parent else (Path(tempfile.gettempdir()), "playtell-")
        with ExitStack() as cleanup:
            outer = Path(tempfile.mkdtemp(prefix=prefix, dir=place))
            _watch(outer, cleanup)
            cleanup.callback(shutil.rmtree, outer, ignore_errors=True)
            _lock_and_sweep(outer, prefix, cleanup)
            self.path = outer / "files"
            self.path.mkdir()
            self.cleanup = weakref.finalize(self, cleanup.pop_all().close)

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *_: object) -> None:
        self.cleanup()


def stop_as_if_interrupted() -> None:
    """Let a request to stop, or a closed terminal, unwind the program. Under `nohup` a hang-up stays ignored."""
    for number in filter(None, (signal.SIGTERM, getattr(signal, "SIGHUP", None))):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)


def _watch(folder: Path, cleanup: ExitStack) -> None:
    # In a session of its own, which signals to the terminal or the process group do not reach.
    watcher = subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _WATCHER, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    )
    cleanup.enter_context(watcher)
    cleanup.callback(watcher.kill)


def _lock_and_sweep(folder: Path, prefix: str, cleanup: ExitStack) -> None:
    """Mark the folder as in use for as long as this process lives, and remove its like that are not."""
    if sys.platform == "win32":
        return
    import fcntl

    with suppress(OSError):  # Some file systems have no locks.
        lock = cleanup.enter_context((folder / "new").open("w"))
        fcntl.flock(lock, fcntl.LOCK_EX)
        (folder / "new").rename(folder / _LOCK)
    for other in folder.parent.glob(f"{prefix}*"):
        with suppress(OSError):
            if other != folder and other.lstat().st_uid == os.geteuid():
                with (other / _LOCK).open("r+") as theirs:
                    fcntl.flock(theirs, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(other)
