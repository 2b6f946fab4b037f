"""Decisions on their way out. A message is queued in its decision's transaction, and sent until it is taken.

Requests to the game are signed as Standard Webhooks describes: an HMAC-SHA256 of the message's ID, the time and
the body. Each channel has its own messages, and waits for no other.
"""

import base64
import hmac
import http.client
import re
import socket
import ssl
import threading
import time
import uuid
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

import sqlalchemy as sa

from playtell.service import chat, sanctions
from playtell.service.settings import CHANNELS, DISCORD, GAME, ServiceSettings, signing_key
from playtell.service.store.database import Connection, Database, recall, remember, to_json
from playtell.service.store.schema import accounts, deliveries

SENDING = {channel: "sending" if channel == GAME else f"sending to {channel}" for channel in CHANNELS}
"""Each channel's lock, and its state: the time until which it rests."""
REBUILD_OWED = "rebuild owed"
"""The state that says that something has been erased since SQLite's file was last rebuilt."""
CONFIRMED, REVERSED = "case.confirmed", "case.reversed"
NO_REASONS: dict[str, Any] = {"reasons": [], "grounds": [], "note": None}
TIMEOUT_SECONDS = 10
LONGEST_PAUSE = 3600
CHAT_PAUSE = 1
"""Slack takes one message a second."""
CHAT_ATTEMPTS = 36
"""About a day. By then a message in a chat is no news."""
_LEASE_SECONDS = 3 * TIMEOUT_SECONDS

_pending = deliveries.c.state == "pending"


class Failure(NamedTuple):
    why: str
    retry_after: float = 0


def announce(connection: Connection, channels: Collection[str], case_id: int, payload: dict[str, Any]) -> None:
    for channel in channels:
        _enqueue(connection, channel, case_id, CONFIRMED, payload)


def retract(connection: Connection, case_id: int, why: str) -> None:
    """Stop the case's confirmation. If the receiver may have seen it, follow it with a reversal."""
    latest = sa.select(sa.func.max(deliveries.c.id)).filter_by(case_id=case_id).group_by(deliveries.c.channel)
    standing = deliveries.c.id.in_(latest), deliveries.c.kind == CONFIRMED, deliveries.c.state != "cancelled"
    for message in connection.execute(sa.select(deliveries).where(*standing)).all():
        connection.execute(deliveries.update().where(deliveries.c.id == message.id, _pending).values(state="cancelled"))
        if message.attempts:
            payload = message.payload | {"reverses": message.message_id, "why": why}
            _enqueue(connection, message.channel, case_id, REVERSED, payload)


def detach_reversals(connection: Connection, case_ids: "sa.Select[int]") -> None:
    """Keep the undelivered reversals of cases that are being erased, or the game would keep its ban."""
    waiting = sa.select(deliveries).filter_by(state="pending", kind=REVERSED, channel=GAME)
    for message in connection.execute(waiting.where(deliveries.c.case_id.in_(case_ids))).all():
        bare = message.payload | NO_REASONS
        connection.execute(deliveries.update().filter_by(id=message.id).values(case_id=None, payload=bare))


def drop_unwanted(db: Database, channels: Collection[str]) -> None:
    """The game's messages wait until it has an address again. Those for a chat that is no longer set do not."""
    with db.write() as connection:
        unwanted = deliveries.update().where(_pending, deliveries.c.channel.not_in([GAME, *channels]))
        connection.execute(unwanted.values(state="cancelled"))


def send_next(db: Database, settings: ServiceSettings, channel: str) -> bool:
    """Try the channel's message that has waited longest, and say whether there was one."""
    with db.read() as connection:
        if _next_due(connection, channel) is None:
            return False
    with db.alone(SENDING[channel], wait=False) as mine:
        if not mine:
            return False
        with db.write() as connection:
            message = _next_due(connection, channel)
            if message is None:
                return False
            # The attempt is counted first, so that an undo from now on knows to send a reversal.
            this = deliveries.update().where(deliveries.c.id == message.id, _pending)
            connection.execute(this.values(attempts=message.attempts + 1, due=time.time() + _LEASE_SECONDS))
            request = _to_game(settings, message) if channel == GAME else _to_chat(connection, settings, message)
        failure = _post(*request)
        with db.write() as connection:
            connection.execute(this.values(_outcome(message, failure)))
            if channel != GAME:
                rest = max(failure.retry_after if failure else 0, CHAT_PAUSE)
                remember(connection, SENDING[channel], time.time() + rest)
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


def _enqueue(connection: Connection, channel: str, case_id: int, kind: str, payload: dict[str, Any]) -> None:
    message = {"message_id": f"msg_{uuid.uuid4().hex}", "kind": kind, "payload": payload, "due": time.time()}
    connection.execute(
        deliveries.insert().values(channel=channel, case_id=case_id, state="pending", attempts=0, **message)
    )


def _next_due(connection: Connection, channel: str) -> Any:
    if recall(connection, SENDING[channel], 0) > time.time():
        return None
    earlier = deliveries.alias()
    behind = sa.exists().where(earlier.c.case_id == deliveries.c.case_id, earlier.c.id < deliveries.c.id)
    behind = behind.where(earlier.c.state == "pending", earlier.c.channel == channel)
    ready = _pending, deliveries.c.channel == channel, deliveries.c.due <= time.time(), ~behind
    return connection.execute(sa.select(deliveries).where(*ready).order_by(deliveries.c.due).limit(1)).first()


def _outcome(message: Any, failure: Failure | None) -> dict[str, Any]:
    if failure is None:
        return {"state": "sent", "failure": None}
    retry = {"due": time.time() + min(2**message.attempts, LONGEST_PAUSE), "failure": failure.why}
    if message.channel == GAME:
        return retry
    state = "pending" if message.attempts + 1 < CHAT_ATTEMPTS else "cancelled"
    return retry | {"state": state, "failure": f"{message.channel.capitalize()}: {failure.why}"}


def _told(message: Any) -> dict[str, Any]:
    """`grounds` are kept only so that an erasure can word the reasons again. An earlier release's lack a sanction."""
    told = {name: value for name, value in message.payload.items() if name != "grounds"}
    return {"type": message.kind} | told | {name: told.get(name) for name in (*sanctions.NONE, "note")}


def _to_game(settings: ServiceSettings, message: Any) -> tuple[str, bytes, dict[str, str]]:
    now, body = str(int(time.time())), to_json(_told(message)).encode()
    signed = f"{message.message_id}.{now}.".encode() + body
    signature = hmac.digest(signing_key(settings.webhook_secret or ""), signed, "sha256")
    own = {
        "Webhook-Id": message.message_id,
        "Webhook-Timestamp": now,
        "Webhook-Signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    return settings.addresses[GAME], body, settings.headers | own


def _to_chat(connection: Connection, settings: ServiceSettings, message: Any) -> tuple[str, bytes, dict[str, str]]:
    """Names are looked up only now, so that no message stores one."""
    told, url = _told(message), urlsplit(settings.addresses[message.channel])
    grounds = message.payload.get("grounds") or []
    mentioned = [told["account"], told["other"], *(account for said in grounds for account in said["accounts"])]
    named = sa.select(*accounts.c["account", "name"]).where(accounts.c.account.in_(mentioned))
    body = chat.FORMATS[message.channel](chat.message_of(told, grounds, dict(connection.execute(named).all())))
    if message.channel == DISCORD:  # Without this it answers 204 also for a message that it then drops.
        url = url._replace(query=urlencode(dict(parse_qsl(url.query), wait="true")))
    return url.geturl(), to_json(body).encode(), {"User-Agent": "playtell"}


def _post(address: str, body: bytes, headers: dict[str, str]) -> Failure | None:
    """Redirects are not followed, so the headers reach no other address."""
    headers = headers | {"Content-Type": "application/json"}
    url = urlsplit(address)
    kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
    deadline = time.monotonic() + TIMEOUT_SECONDS
    try:
        with closing(kind(url.netloc, timeout=TIMEOUT_SECONDS)) as receiver, _until(deadline, receiver):
            receiver.request("POST", url._replace(scheme="", netloc="", path=url.path or "/").geturl(), body, headers)
            reply = receiver.getresponse()
    except (OSError, ValueError, http.client.HTTPException) as error:
        late = time.monotonic() >= deadline
        return Failure(f"no answer in {TIMEOUT_SECONDS} seconds" if late else _in_words(error))
    asked = re.fullmatch(r"[0-9]+(\.[0-9]+)?", reply.getheader("Retry-After", ""))
    retry_after = min(float(asked[0]), LONGEST_PAUSE) if asked else 0
    return None if 200 <= reply.status < 300 else Failure(f"HTTP {reply.status}", retry_after)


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
