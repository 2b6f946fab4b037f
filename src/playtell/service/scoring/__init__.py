"""From stored events to verdicts and cases.

A *refresh* is `scan --model` on the whole window. Between refreshes, accounts with new events are *rescored* for
`bots` apart from the population, which gives provisional verdicts. This module and `models` load no scorer.
"""

import time
from typing import Any

from playtell.service.store.database import Connection, recall, remember

REFRESHING, RESCORING = "refreshing", "rescoring"
REFRESH_WANTED, LAST_REFRESH, RETRAINING = "refresh wanted", "last refresh", "retraining"


def want_refresh(connection: Connection) -> int:
    """Ask for a refresh. The request is met once `last_refresh` has a `request` as high as the one returned."""
    request = recall(connection, REFRESH_WANTED, 0) + 1
    remember(connection, REFRESH_WANTED, request)
    return request


def last_refresh(connection: Connection) -> dict[str, Any]:
    never = {"request": 0, "finished": 0, "seconds": 0, "filed": {}, "model": None, "accounts": 0, "questions": {}}
    return recall(connection, LAST_REFRESH, never)


def note_retraining(connection: Connection, state: str, why: str | None = None) -> None:
    """`state` is wanted, done or failed."""
    remember(connection, RETRAINING, {"state": state, "why": why, "at": time.time()})
