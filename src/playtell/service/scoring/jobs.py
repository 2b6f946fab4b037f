"""Stored events as a job for the pipeline."""

import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa

from playtell.errors import InputError
from playtell.logs import Logs
from playtell.model import Model
from playtell.options import Options
from playtell.questions import OpenAnswer, Question
from playtell.questions.pipeline import ask_all, register_plugins
from playtell.rules import Rules
from playtell.runner import LocalRunner
from playtell.runner.cached import CachedPart
from playtell.scorers import Job
from playtell.service import cases
from playtell.service.bans import known_labels
from playtell.service.scoring.worker import REFRESH_NICENESS, Result, Worker
from playtell.service.settings import DAY, ServiceSettings
from playtell.service.store import listings, schema
from playtell.service.store.database import Database
from playtell.service.store.schema import counters
from playtell.service.store.window import CachedWindow, counters_of, read_window
from playtell.signals import Dataset
from playtell.signals.registry import signals_of

ROWS_IN_MEMORY = 500_000
"""Lower than a scan's, so that the service's memory does not follow the size of its window."""
ROWS_WORTH_A_PROCESS = 200_000


def run_on(counted: pl.DataFrame, task: Callable[..., Result], db: Database, *arguments: Any) -> Result:
    """`task(db, counted, *arguments)`. A large window gets a process of its own, whose memory then goes back."""
    if is_large(counted):
        with Worker(REFRESH_NICENESS) as child:
            return child.run(task, db, counted, *arguments)
    return task(db, counted, *arguments)


def is_large(counted: pl.DataFrame) -> bool:
    return counted["size"].sum() > ROWS_WORTH_A_PROCESS


def active_since(since: float) -> "sa.Select[int]":
    return sa.select(counters.c.account_id).where(counters.c.seen >= since)


def with_the_decided(db: Database, settings: ServiceSettings) -> pl.DataFrame:
    """The window's counters. Decided and labelled accounts take part even if they have left it, as banned ones do."""
    decided = sa.select(schema.cases.c.account_id).where(schema.cases.c.state.in_(cases.DECIDED))
    with db.read() as connection:
        everyone = active_since(time.time() - settings.window * DAY).union(
            decided, sa.select(schema.labels.c.account_id)
        )
        return counters_of(connection, sa.select(everyone.subquery()))


@contextmanager
def job_on(
    logs: Logs, settings: ServiceSettings, partial: bool, cached: Mapping[str, Sequence[CachedPart]] | None = None
) -> Iterator[Job]:
    register_plugins()
    with LocalRunner(rows_in_memory=ROWS_IN_MEMORY) as runner:
        data = replace(Dataset.of(logs, runner), cached=cached or {})
        yield Job(data, Options(false_alarms=settings.false_alarms), logs.labels, partial=partial)


@contextmanager
def stored_job(
    db: Database,
    settings: ServiceSettings,
    counted: pl.DataFrame,
    since: float,
    partial: bool = False,
    window: CachedWindow | None = None,
    rules: Rules | None = None,
) -> Iterator[Job]:
    with db.read() as connection:
        among = listings.with_siblings(counted["account_id"].unique().to_list()) if partial else None
        labels, owners = known_labels(connection, among), listings.read_owners(connection, among)
    in_order = bool(rules) or _crosses_accounts(counted)
    with tempfile.TemporaryDirectory(prefix="playtell-") as scratch:
        if window:
            exempt = set(labels.accounts("exempt")) if labels else set()
            tables, cached = window.read(db, counted, since, Path(scratch), exempt, in_order)
        else:
            tables, cached = read_window(db, counted, since, Path(scratch), in_order or not partial), {}
        with job_on(Logs(tables, labels, owners), settings, partial, cached) as job:
            yield replace(job, options=replace(job.options, rules=rules)) if rules else job


def _crosses_accounts(counted: pl.DataFrame) -> bool:
    """Whether a signal reads a table otherwise than by account, as a rule may, so that the order of its rows counts."""
    register_plugins()
    return any(
        signal.also or not isinstance(signal.partition, str) or signal.partition != "account"
        for signal in signals_of(set(counted["table_name"].unique()))
    )


def ask_one(question: Question, job: Job, model: Model) -> OpenAnswer | None:
    """One question, if the model can answer it from these logs."""
    try:
        return next(ask_all(replace(job, options=replace(job.options, only=(question.name,))), model.questions))
    except InputError:
        return None
