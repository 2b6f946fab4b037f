"""Decisions on their way out. A message is queued in its decision's transaction, and sent until it is taken.

Requests are signed as Standard Webhooks describes: an HMAC-SHA256 of the message's ID, the time and the body.
"""

import base64
import hmac
import http.client
import socket
import ssl
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import sqlalchemy as sa

from playtell.service.settings import signing_key
from playtell.service.store.database import Connection, Database, remember, to_json
from playtell.service.store.schema import deliveries

SENDING = "sending"
REBUILD_OWED = "rebuild owed"
"""The state that says that something has been erased since SQLite's file was last rebuilt."""
CONFIRMED, REVERSED = "case.confirmed", "case.reversed"
NO_REASONS: dict[str, Any] = {"reasons": [], "grounds": []}
TIMEOUT_SECONDS = 10
LONGEST_PAUSE = 3600
_LEASE_SECONDS = 3 * TIMEOUT_SECONDS

_pending = deliveries.c.state == "pending"


def announce(connection: Connection, case_id: int, payload: dict[str, Any]) -> None:
    _enqueue(connection, case_id, CONFIRMED, payload)


def retract(connection: Connection, case_id: int, why: str) -> None:
    """Stop the case's confirmation. If the receiver may have seen it, follow it with a reversal."""
    latest = sa.select(deliveries).where(deliveries.c.case_id == case_id).order_by(deliveries.c.id.desc()).limit(1)
    message = connection.execute(latest).first()
    if message is None or message.kind != CONFIRMED or message.state == "cancelled":
        return
    connection.execute(deliveries.update().where(deliveries.c.id == message.id, _pending).values(state="cancelled"))
    if message.attempts:
        payload = message.payload | {"reverses": message.message_id, "why": why}
        _enqueue(connection, case_id, REVERSED, payload)


def detach_reversals(connection: Connection, case_ids: "sa.Select[int]") -> None:
    """Keep the undelivered reversals of cases that are being erased, or the game would keep its ban."""
    waiting = sa.select(deliveries).where(_pending, deliveries.c.kind == REVERSED, deliveries.c.case_id.in_(case_ids))
    for message in connection.execute(waiting).all():
        bare = message.payload | NO_REASONS
        connection.execute(deliveries.update().filter_by(id=message.id).values(case_id=None, payload=bare))


def send_next(db: Database, address: str, secret: str) -> bool:
    """Try the message that has waited longest, and say whether there was one."""
    with db.read() as connection:
        if _next_due(connection) is None:
            return False
    with db.alone(SENDING, wait=False) as mine:
        if not mine:
            return False
        with db.write() as connection:
            message = _next_due(connection)
            if message is None:
                return False
            # The attempt is counted first, so that an undo from now on knows to send a reversal.
            this = deliveries.update().where(deliveries.c.id == message.id, _pending)
            connection.execute(this.values(attempts=message.attempts + 1, due=time.time() + _LEASE_SECONDS))
        failure = _post(address, secret, message.message_id, _body(message))
        pause = min(2**message.attempts, LONGEST_PAUSE)
        with db.write() as connection:
            outcome = {"due": time.time() + pause} if failure else {"state": "sent"}
            connection.execute(this.values(failure=failure, **outcome))
            if message.case_id is None and not failure:
                connection.execute(deliveries.delete().filter_by(id=message.id))
                remember(connection, REBUILD_OWED, True)
    return True


def overdue(connection: Connection) -> Any:
    """The `number` of messages that have been tried without success, and one `failure` among theirs."""
    columns = sa.func.count().label("number"), sa.func.max(deliveries.c.failure).label("failure")
    return connection.execute(sa.select(*columns).where(_pending, deliveries.c.failure.is_not(None))).one()


def failure_of(connection: Connection, case_id: int) -> str | None:
    """Why a message about the case has not been delivered, if one has been tried."""
    return connection.scalar(
        sa.select(sa.func.max(deliveries.c.failure)).where(_pending, deliveries.c.case_id == case_id)
    )


def _enqueue(connection: Connection, case_id: int, kind: str, payload: dict[str, Any]) -> None:
    message = {"message_id": f"msg_{uuid.uuid4().hex}", "kind": kind, "payload": payload, "due": time.time()}
    connection.execute(deliveries.insert().values(case_id=case_id, state="pending", attempts=0, **message))


def _next_due(connection: Connection) -> Any:
    earlier = deliveries.alias()
    behind = sa.exists().where(earlier.c.case_id == deliveries.c.case_id, earlier.c.id < deliveries.c.id)
    ready = _pending, deliveries.c.due <= time.time(), ~behind.where(earlier.c.state == "pending")
    return connection.execute(sa.select(deliveries).where(*ready).order_by(deliveries.c.due).limit(1)).first()


def _body(message: Any) -> bytes:
    """`grounds` are kept with a message only so that an erasure can word its reasons again."""
    told = {name: value for name, value in message.payload.items() if name != "grounds"}
    return to_json({"type": message.kind, **told}).encode()


def _post(address: str, secret: str, message_id: str, body: bytes) -> str | None:
    """Why the receiver did not take it, or None. Redirects are not followed."""
    now = str(int(time.time()))
    signature = hmac.digest(signing_key(secret), f"{message_id}.{now}.".encode() + body, "sha256")
    headers = {
        "Content-Type": "application/json",
        "Webhook-Id": message_id,
        "Webhook-Timestamp": now,
        "Webhook-Signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    url = urlsplit(address)
    kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
    deadline = time.monotonic() + TIMEOUT_SECONDS
    try:
        with closing(kind(url.netloc, timeout=TIMEOUT_SECONDS)) as receiver, _until(deadline, receiver):
            receiver.request("POST", url._replace(scheme="", netloc="", path=url.path or "/").geturl(), body, headers)
            status = receiver.getresponse().status
    except (OSError, ValueError, http.client.HTTPException) as error:
        late = time.monotonic() >= deadline
        return f"no answer in {TIMEOUT_SECONDS} seconds" if late else _in_words(error)
    return None if 200 <= status < 300 else f"HTTP {status}"


@contextmanager
def _until(deadline: float, receiver: http.client.HTTPConnection) -> Iterator[None]:
    """Connect, and hang up at the deadline. A socket's own timeout starts again with every byte."""

    def hang_up() -> None:
        with suppress(OSError):
            line.shutdown(socket.SHUT_RDWR)

    receiver.connect()
    line = receiver.sock
    timer = threading.Timer(deadline - time.monotonic(), hang_up)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def _in_words(error: Exception) -> str:
    """Never the receiver's own words, which may quote the message and would be stored."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate was refused: {error.verify_message}"
    return getattr(error, "strerror", None) or "no valid HTTP reply"
