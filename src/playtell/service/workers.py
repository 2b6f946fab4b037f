"""The service's background work, a thread for each kind. Every process runs them; locks keep them from overlapping."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from playtell.service import privacy, waves, webhooks
from playtell.service.errors import Unavailable
from playtell.service.scoring.worker import RESCORING_NICENESS, Worker
from playtell.service.settings import DAY, Settings
from playtell.service.store.database import Database
from playtell.service.store.filing import FILING, ROWS_A_ROUND, file_round

FILING_PAUSE = 0.2
LONGEST_FILING_REST = 1.0
SCORING_PAUSE = 0.2
SENDING_PAUSE = 0.25
EXPIRY_PAUSES = (5, 3600)
EXPIRIES_A_RETENTION = 100
FAILURE_PAUSE = 2
STOP_SECONDS = 3

log = logging.getLogger(__name__)


@contextmanager
def working(db: Database, settings: Settings) -> Iterator[None]:
    stop, rescorer = threading.Event(), Worker(RESCORING_NICENESS)
    tasks: dict[str, tuple[Callable[[], object], float]] = {
        "filing": (partial(_file, db, stop), FILING_PAUSE),
        "departure of waves": (partial(waves.depart_due, db, bool(settings.webhook)), SENDING_PAUSE),
        "expiry": (partial(privacy.expire, db, settings.retain), _expiry_pause(settings)),
    }
    if settings.scoring:
        tasks["rescoring"] = partial(_rescore, db, settings, rescorer), SCORING_PAUSE
        tasks["refreshing"] = partial(_refresh, db, settings), SCORING_PAUSE
    if settings.webhook:
        tasks["sending"] = partial(_send, db, settings, stop), SENDING_PAUSE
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


def _repeat(name: str, task: Callable[[], object], pause: float, stop: threading.Event) -> None:
    while not stop.is_set():
        try:
            task()
        except Unavailable as error:
            log.warning("The %s waits for the database: %s", name, getattr(error.__cause__, "orig", error))
        except Exception:
            log.exception("The %s failed, and will be tried again.", name)
        else:
            stop.wait(pause)
            continue
        stop.wait(FAILURE_PAUSE)


def _expiry_pause(settings: Settings) -> float:
    shortest, longest = EXPIRY_PAUSES
    return min(max(settings.retain * DAY / EXPIRIES_A_RETENTION, shortest), longest) if settings.retain else longest


def _file(db: Database, stop: threading.Event) -> None:
    """A round costs by the account, not by the row, so a slow one is followed by a rest that makes the next fuller."""
    started = time.monotonic()
    with db.alone(FILING, wait=False) as mine:
        rows = file_round(db) if mine else 0
    if 0 < rows < ROWS_A_ROUND:
        stop.wait(min(time.monotonic() - started, LONGEST_FILING_REST))


def _rescore(db: Database, settings: Settings, rescorer: Worker) -> None:
    from playtell.service.scoring.rescore import rescore_changed

    rescore_changed(db, settings, rescorer.run)


def _refresh(db: Database, settings: Settings) -> None:
    from playtell.service.scoring.refresh import refresh_if_due
    from playtell.service.scoring.retrain import retrain_if_wanted

    retrain_if_wanted(db, settings)
    refresh_if_due(db, settings)


def _send(db: Database, settings: Settings, stop: threading.Event) -> None:
    while not stop.is_set() and webhooks.send_next(db, settings.webhook or "", settings.webhook_secret or ""):
        pass
