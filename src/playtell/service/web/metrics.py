"""What Prometheus is told. Counters are this process's; gauges are read from the database."""

import sqlalchemy as sa
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from playtell.service import cases, webhooks
from playtell.service.scoring import last_refresh
from playtell.service.store import inbox
from playtell.service.store.database import Connection
from playtell.service.store.schema import IS_UNSCORED, holdings


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        self.events = Counter("playtell_events", "Events acknowledged.", ["table"], registry=self._registry)
        self.requests = Histogram(
            "playtell_request_seconds", "Time to answer a request.", ["route", "status"], registry=self._registry
        )

    def text(self, connection: Connection) -> bytes:
        unscored = sa.select(sa.func.count(holdings.c.account_id.distinct())).where(IS_UNSCORED)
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
