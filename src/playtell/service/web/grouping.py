"""Posts that come at once are typed together and share one commit. Each is answered when that is on disk.

This is only a short cut to success. A post that it has any doubt about goes on to the route, which says what is wrong.
"""

import asyncio
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from types import SimpleNamespace

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from playtell.errors import InputError
from playtell.logs import TABLES
from playtell.logs.batch import Usual
from playtell.logs.formats.parquet import PARQUET_MAGIC
from playtell.service import access
from playtell.service.errors import Overloaded, Unauthorized, Unavailable
from playtell.service.store import inbox
from playtell.service.web.context import Parts

LARGEST_POST = 256 << 10
"""In bytes. Such a body is read before its key is checked."""
MOST_POSTS, MOST_BYTES = 1_000, 16 << 20
"""That wait here."""
GATHERING_SECONDS, MOST_GATHERINGS = 0.01, 5
"""A commit that several shared is followed by a wait for as many posts again. A lone sender never waits."""

_PATH = re.compile(r"/v1/events/(\w+)")
_ACCEPTED = b'{"accepted":%d,"repeated":false}'
_ROUTE = SimpleNamespace(path="/v1/events/{table}")


@dataclass
class _Post:
    table: str
    secret: str
    body: bytes
    receipts: list[inbox.Receipt]
    done: asyncio.Event = field(default_factory=asyncio.Event)
    outcome: int | Exception = 0
    """The rows that were stored, or why it must be sent again."""


@dataclass
class GroupCommit:
    app: ASGIApp
    parts: Parts
    refuse: Callable[[Request, Exception], Response]
    _waiting: list[_Post] = field(default_factory=list)
    _bytes: int = 0
    _writer: asyncio.Task[None] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        address = scope.get("method") == "POST" and _PATH.fullmatch(scope["path"])
        if not address or address[1] not in TABLES or len(self._waiting) >= MOST_POSTS or self._bytes > MOST_BYTES:
            return await self.app(scope, receive, send)
        request = Request(scope, receive)
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if scheme != "Bearer" or not 0 < int(request.headers.get("content-length", 0)) <= LARGEST_POST:
            return await self.app(scope, receive, send)
        try:
            body = await request.body()
        except (ClientDisconnect, HTTPException) as error:
            return await self.refuse(request, error)(scope, receive, send)
        receipts = inbox.Receipt.of(address[1], request.headers.get("idempotency-key"), body)
        post = _Post(address[1], secret, body, receipts)
        if not body.startswith(PARQUET_MAGIC):
            await self._in_turn(post)
        if post.outcome:
            scope["route"] = _ROUTE
            if isinstance(post.outcome, Exception):
                return await self.refuse(request, post.outcome)(scope, receive, send)
            return await Response(_ACCEPTED % post.outcome, media_type="application/json")(scope, receive, send)

        async def receive_again() -> Message:
            return {"type": "http.request", "body": body}

        return await self.app(scope, receive_again, send)

    async def _in_turn(self, post: _Post) -> None:
        self._waiting.append(post)
        self._bytes += len(post.body)
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write())
        await post.done.wait()

    async def _write(self) -> None:
        while posts := self._waiting:
            self._waiting, self._bytes = [], 0
            try:
                await asyncio.get_running_loop().run_in_executor(None, _store, self.parts, posts)
            except Unavailable:
                pass  # Nothing was written, and the route will say why.
            finally:
                for post in posts:
                    post.done.set()
            for _ in range(MOST_GATHERINGS if len(posts) > 1 else 0):
                await asyncio.sleep(GATHERING_SECONDS)
                if len(self._waiting) >= len(posts):
                    break


def _store(parts: Parts, posts: list[_Post]) -> None:
    allowed, alike = {}, defaultdict(list)
    with parts.db.connect() as connection:
        for secret in {post.secret for post in posts}:
            with suppress(Unauthorized):
                allowed[secret] = access.holder_of_key(connection, secret).may("ingest", "labeller")
    for post in posts:
        if allowed.get(post.secret) and (usual := Usual.of(TABLES[post.table], post.body)):
            alike[usual.layout].append((post, usual))
    for group in alike.values():
        _store_alike(parts, group)


def _store_alike(parts: Parts, group: list[tuple[_Post, Usual]]) -> None:
    """By halves, if one of them is bad or a retry."""
    table, rows = group[0][0].table, Usual.typed([usual for _, usual in group])
    receipts = [receipt for post, _ in group for receipt in post.receipts]
    try:
        if rows and inbox.accept(parts.db, {table: inbox.Batch(rows, "time" in rows.schema.names)}, receipts):
            parts.metrics.events.labels(table).inc(len(rows))
            for post, usual in group:
                post.outcome = usual.height
            return
    except (Overloaded, Unavailable) as error:
        for post, _ in group:
            post.outcome = error
        return
    except InputError:
        pass
    if half := len(group) // 2:
        _store_alike(parts, group[:half])
        _store_alike(parts, group[half:])
