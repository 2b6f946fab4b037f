"""What surrounds every request: a limit on its body, protective headers, and the measurements for Prometheus."""

import time
from dataclasses import dataclass

import sqlalchemy as sa
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from playtell.service import cases, webhooks
from playtell.service.scoring import last_refresh
from playtell.service.store import inbox
from playtell.service.store.database import Connection
from playtell.service.store.schema import IS_UNSCORED, counters

MEBIBYTE = 1 << 20
LARGEST_BATCH = 16 * MEBIBYTE
LARGEST_BODY = 2 * MEBIBYTE
_MOST_DISCARDED = 256 * MEBIBYTE

COLLECT_PATH = "/v1/collect"
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
# Any site may post here, since only a token counts and cookies never do.
_COLLECT_HEADERS = {
    "Access-Control-Allow-Origin": "*",
    "Access-Control-Allow-Headers": "Authorization, Content-Type, Idempotency-Key",
    "Access-Control-Max-Age": "7200",
}


class Metrics:
    """Counters are this process's. Gauges are read from the database."""

    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        self.events = Counter("playtell_events", "Events acknowledged.", ["table"], registry=self._registry)
        self.requests = Histogram(
            "playtell_request_seconds", "Time to answer a request.", ["route", "status"], registry=self._registry
        )

    def text(self, connection: Connection) -> bytes:
        unscored = sa.select(sa.func.count(counters.c.account_id.distinct())).where(IS_UNSCORED)
        refresh, gauges = last_refresh(connection), CollectorRegistry()
        for name, meaning, value in (
            ("unfiled_events", "Events that wait to be filed.", inbox.waiting_rows(connection)),
            ("unscored_accounts", "Accounts with events that wait to be scored.", connection.scalar(unscored) or 0),
            ("open_cases", "Cases in the queue.", sum(cases.open_counts(connection).values())),
            ("failing_webhooks", "Webhooks that wait for a retry.", webhooks.overdue(connection).number),
            ("last_refresh_timestamp_seconds", "When the last refresh ended.", refresh["finished"]),
            ("last_refresh_duration_seconds", "How long it took.", refresh["seconds"]),
        ):
            Gauge(f"playtell_{name}", meaning, registry=gauges).set(value)
        return generate_latest(self._registry) + generate_latest(gauges)


@dataclass(frozen=True)
class Envelope:
    app: ASGIApp
    metrics: Metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()
        path = scope.get("path", "")

        async def send_protected(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in (_HEADERS | _COLLECT_HEADERS if path == COLLECT_PATH else _HEADERS).items():
                    headers.setdefault(name, value)
                route = getattr(scope.get("route"), "path", "other")
                self.metrics.requests.labels(route, message["status"]).observe(time.perf_counter() - started)
            await send(message)

        limit = LARGEST_BATCH if path.startswith("/v1/events/") else LARGEST_BODY
        await self.app(scope, _limited(receive, limit), send_protected)


def _limited(receive: Receive, limit: int) -> Receive:
    size = 0

    async def receive_within_limit() -> Message:
        nonlocal size
        while True:
            message = await receive()
            size += len(message.get("body", b""))
            if size <= limit:
                return message
            # The rest is read and dropped: most clients cannot see a reply until they have finished sending.
            if not message.get("more_body") or size > _MOST_DISCARDED:
                raise HTTPException(413, f"The body is larger than the limit of {limit // MEBIBYTE} MiB.")

    return receive_within_limit
