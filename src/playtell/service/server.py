"""Running the service in this process until it is stopped."""

import gc
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module

import uvicorn

from playtell.errors import InputError
from playtell.scratch import ScratchFolder, stop_as_if_interrupted
from playtell.service import access
from playtell.service.scoring import models
from playtell.service.scoring.worker import start_log
from playtell.service.settings import Settings
from playtell.service.store.database import Database
from playtell.service.web.app import create_app
from playtell.service.workers import working

SWITCH_SECONDS = 0.0005
"""How long a thread may hold the interpreter while a request waits for it. Python's own is ten times that."""
SHUTDOWN_SECONDS = 5
KEEP_ALIVE_SECONDS = 75


def serve(db: Database, settings: Settings, host: str, port: int) -> None:
    start_log()
    sys.setswitchinterval(SWITCH_SECONDS)
    stop_as_if_interrupted()
    with _listening(host, port) as listener, _temporary_files(), suppress(KeyboardInterrupt):
        if settings.model:
            models.install(db, settings.model)
        if settings.scoring:
            import_module("playtell.api")  # Before the threads start, which would otherwise race to import it.
        server = web_server(db, settings)
        gc.freeze()  # Going through the libraries' objects would hold up every request for a tenth of a second.
        greet(db, settings, listener)
        with working(db, settings):
            server.run([listener])


def web_server(db: Database, settings: Settings) -> uvicorn.Server:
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


def greet(db: Database, settings: Settings, listener: socket.socket) -> None:
    host, port = listener.getsockname()[:2]
    address = (
        f"http://{({'0.0.0.0': '127.0.0.1', '::': '[::1]'}).get(host, f'[{host}]' if ':' in host else host)}:{port}"
    )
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
    if settings.simulated:
        with db.write() as connection:
            lines.append(f"To log in again, use this key: {access.create_key(connection, 'admin', 'demo admin')[1]}")
    print("".join(f"{line}\n" for line in lines), end="", flush=True)
