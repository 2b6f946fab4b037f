"""From stored events to verdicts and cases.

A *refresh* is `scan --model` on the whole window. Between refreshes, accounts with new events are *rescored* for
`bots` apart from the population, which gives provisional verdicts. This module and `models` load no scorer.
"""

import time
from typing import Any
from weakref import WeakKeyDictionary

from playtell.service.scoring.worker import REFRESH_NICENESS, Worker
from playtell.service.store.database import Connection, Database, recall, remember

REFRESHING, RESCORING = "refreshing", "rescoring"
REFRESH_WANTED, LAST_REFRESH, RETRAINING = "refresh wanted", "last refresh", "retraining"
RESCORED_WITHIN = 3.5
"""The seconds in which an event should be behind a verdict. Rescoring more often only measures it again."""
_DELETIONS = "deletions"

_refreshers: WeakKeyDictionary[Database, Worker] = WeakKeyDictionary()
_deletions_seen: WeakKeyDictionary[Database, int] = WeakKeyDictionary()


def refresher_of(db: Database) -> Worker:
    """The process that refreshes a large window. It keeps the events, and what it measured, for the next time."""
    return _refreshers.setdefault(db, Worker(REFRESH_NICENESS))


def note_deletion(connection: Connection) -> None:
    """Events are erased or have expired, so no refresher of any server may keep what it has."""
    remember(connection, _DELETIONS, recall(connection, _DELETIONS, 0) + 1)


def drop_outdated(db: Database) -> None:
    """Not while this server refreshes."""
    with db.connect() as connection:
        deletions = recall(connection, _DELETIONS, 0)
    if _deletions_seen.get(db) != deletions:
        refresher_of(db).close()
        _deletions_seen[db] = deletions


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
