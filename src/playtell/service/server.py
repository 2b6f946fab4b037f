"""Running the service until it is stopped: the web server, and a thread for each kind of background work.

Every process runs all of these. Locks keep them from overlapping.
"""

import gc
import logging
import shlex
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module

import uvicorn

from playtell.errors import InputError
from playtell.scratch import ScratchFolder, stop_as_if_interrupted
from playtell.service import access, privacy, rules, waves, webhooks
from playtell.service.errors import Unavailable
from playtell.service.scoring import RESCORED_WITHIN, models, refresher_of
from playtell.service.scoring.worker import RESCORING_NICENESS, Worker, start_log
from playtell.service.settings import DAY, ServiceSettings
from playtell.service.store.compaction import COMPACTION, ROWS_A_ROUND, compact_round
from playtell.service.store.database import Database
from playtell.service.web.app import create_app

SWITCH_SECONDS = 0.0005
"""How long a thread may hold the interpreter while a request waits for it. Python's own is ten times that."""
SHUTDOWN_SECONDS = 5
KEEP_ALIVE_SECONDS = 75

COMPACTION_PAUSE = 0.2
LONGEST_COMPACTION_REST = 1.5
REST_FACTOR = 20
"""Compaction and rescoring cost by the account, so each rests many times as long as it took, to find more work."""
SCORING_PAUSE = 0.2
SENDING_PAUSE = 0.25
EXPIRY_PAUSES = (5, 3600)
EXPIRIES_A_RETENTION = 100
FAILURE_PAUSE = 2
STOP_SECONDS = 3

log = logging.getLogger(__name__)


def serve(db: Database, settings: ServiceSettings, host: str, port: int) -> None:
    start_log()
    sys.setswitchinterval(SWITCH_SECONDS)
    stop_as_if_interrupted()
    with _listening(host, port) as listener, _temporary_files(), suppress(KeyboardInterrupt):
        if settings.model:
            models.install(db, settings.model)
        if settings.rules:
            rules.install(db, settings.rules)
        webhooks.drop_unwanted(db, settings.addresses)
        if settings.scoring:
            import_module("playtell.api")  # Before the threads start, which would otherwise race to import it.
        server = web_server(db, settings)
        gc.freeze()  # Going through the libraries' objects would hold up every request for a tenth of a second.
        greet(db, settings, listener)
        with working(db, settings):
            server.run([listener])


def web_server(db: Database, settings: ServiceSettings) -> uvicorn.Server:
    # There is no access log: its lines would hold account IDs and login links.
    quiet = {"access_log": False, "log_config": None, "server_header": False, "lifespan": "off", "ws": "none"}
    timeouts = {"timeout_graceful_shutdown": SHUTDOWN_SECONDS, "timeout_keep_alive": KEEP_ALIVE_SECONDS}
    return uvicorn.Server(uvicorn.Config(create_app(db, settings), **quiet, **timeouts))  # type: ignore[arg-type]


def _listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {str(error.strerror).split(' (')[0]}.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def _temporary_files() -> Iterator[None]:
    """Scoring spills events to temporary files. All go in one folder, which does not outlive the service."""
    with ScratchFolder() as folder:
        earlier, tempfile.tempdir = tempfile.tempdir, str(folder)
        try:
            yield
        finally:
            tempfile.tempdir = earlier


def greet(db: Database, settings: ServiceSettings, listener: socket.socket) -> None:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    address = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    link = access.first_start(db)
    with db.read() as connection:
        model = models.live(connection)
    lines = [f"playtell is serving at {address}"]
    if model:
        lines.append(f"The live model is {model.version}, {models.ORIGINS[model.origin]}.")
    elif settings.scoring:
        lines.append("No model was given, so playtell will fit one from the traffic, without labels.")
    if link:
        lines.append(f"Log in as admin with this link, which works once: {address}/login/{link}")
    if link and db.file and not settings.simulated:
        command = shlex.join(["playtell", "send", "LOGS", "--follow", "--url", address, "--db", str(db.file)])
        lines.append(f"To send it logs, run this in the same folder: {command}")
    if settings.simulated:
        with db.write() as connection:
            lines.append(f"To log in again, use this key: {access.create_key(connection, 'admin', 'demo admin')[1]}")
    print("".join(f"{line}\n" for line in lines), end="", flush=True)


@contextmanager
def working(db: Database, settings: ServiceSettings) -> Iterator[None]:
    stop, rescorer = threading.Event(), Worker(RESCORING_NICENESS)
    tasks: dict[str, tuple[Callable[[], object], float]] = {
        "compaction": (partial(_compact, db, stop), COMPACTION_PAUSE),
        "departure of waves": (partial(waves.depart_due, db, list(settings.addresses)), SENDING_PAUSE),
        "expiry": (partial(privacy.expire, db, settings.retain), _expiry_pause(settings)),
    }
    if settings.scoring:
        tasks["rescoring"] = partial(_rescore, db, settings, rescorer, stop), SCORING_PAUSE
        tasks["refreshing"] = partial(_refresh, db, settings), SCORING_PAUSE
    for channel in settings.addresses:
        tasks[webhooks.SENDING[channel]] = partial(_send, db, settings, channel, stop), SENDING_PAUSE
    threads = [threading.Thread(target=_repeat, args=(name, *task, stop), daemon=True) for name, task in tasks.items()]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join(STOP_SECONDS)  # Unfinished work is done again at the next start.
        rescorer.close()
        refresher_of(db).close()


def _repeat(name: str, task: Callable[[], object], pause: float, stop: threading.Event) -> None:
    while not stop.is_set():
        try:
            task()
        except Unavailable as error:
            log.warning("The %s waits for the database: %s", name, getattr(error.__cause__, "orig", error))
        except Exception:
            if not stop.is_set():  # Stopping ends the scoring processes in the middle of their tasks.
                log.exception("The %s failed, and will be tried again.", name)
        else:
            stop.wait(pause)
            continue
        stop.wait(FAILURE_PAUSE)


def _expiry_pause(settings: ServiceSettings) -> float:
    shortest, longest = EXPIRY_PAUSES
    return min(max(settings.retain * DAY / EXPIRIES_A_RETENTION, shortest), longest) if settings.retain else longest


def _compact(db: Database, stop: threading.Event) -> None:
    started = time.monotonic()
    with db.alone(COMPACTION, wait=False) as mine:
        rows = compact_round(db) if mine else 0
    if 0 < rows < ROWS_A_ROUND:
        stop.wait(min(REST_FACTOR * (time.monotonic() - started), LONGEST_COMPACTION_REST))


def _rescore(db: Database, settings: ServiceSettings, rescorer: Worker, stop: threading.Event) -> None:
    from playtell.service.scoring.rescore import rescore_changed

    started = time.monotonic()
    if rescore_changed(db, settings, rescorer.run):
        took = time.monotonic() - started
        # An event that just missed this round waits for it, the rest and the next.
        stop.wait(min(REST_FACTOR * took, RESCORED_WITHIN - 2 * took))
        with db.alone(COMPACTION):
            compact_round(db)


def _refresh(db: Database, settings: ServiceSettings) -> None:
    from playtell.service.scoring.refresh import refresh_if_due
    from playtell.service.scoring.retrain import retrain_if_wanted

    retrain_if_wanted(db, settings)
    refresh_if_due(db, settings)


def _send(db: Database, settings: ServiceSettings, channel: str, stop: threading.Event) -> None:
    while not stop.is_set() and webhooks.send_next(db, settings, channel):
        pass
