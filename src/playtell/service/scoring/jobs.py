"""Stored events as a job for the detectors."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa

from playtell.detectors.base import Job
from playtell.logs import Logs, Source
from playtell.options import Options
from playtell.runner import LocalRunner
from playtell.service.scoring.apart import REFRESH_NICENESS, Apart
from playtell.service.settings import Settings
from playtell.service.store.database import Database
from playtell.service.store.schema import holdings
from playtell.service.store.window import read_window
from playtell.signals import Dataset

ROWS_IN_MEMORY = 500_000
"""Lower than a scan's, so that the service's memory does not follow the size of its window."""
ROWS_WORTH_A_PROCESS = 200_000


def run_on(held: pl.DataFrame, task: Callable[..., None], db: Database, *arguments: Any) -> None:
    """`task(db, held, *arguments)`. A large window gets a process of its own, whose memory then goes back."""
    if held["size"].sum() > ROWS_WORTH_A_PROCESS:
        with Apart(REFRESH_NICENESS) as child:
            child.run(task, db, held, *arguments)
    else:
        task(db, held, *arguments)


def active_since(since: float) -> "sa.Select[int]":
    return sa.select(holdings.c.account_id).where(holdings.c.seen >= since)


@contextmanager
def job_on(tables: dict[str, Source], settings: Settings, partial: bool) -> Iterator[Job]:
    with LocalRunner(rows_in_memory=ROWS_IN_MEMORY) as runner:
        yield Job(Dataset(Logs(tables), runner), Options(false_alarms=settings.false_alarms), partial=partial)


@contextmanager
def stored_job(
    db: Database, settings: Settings, held: pl.DataFrame, since: float, partial: bool = False
) -> Iterator[Job]:
    with (
        tempfile.TemporaryDirectory(prefix="playtell-") as scratch,
        job_on(read_window(db, held, since, Path(scratch)), settings, partial) as job,
    ):
        yield job


def asking(job: Job, question: str) -> Job:
    return replace(job, options=replace(job.options, only=(question,)))
