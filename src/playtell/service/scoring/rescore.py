"""Scoring a few accounts apart from the population: those with new events, or one login."""

import logging
import operator
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import polars as pl
import sqlalchemy as sa

from playtell.cases.files import signal_scores
from playtell.logs import Logs, Source
from playtell.model import Model
from playtell.questions import OpenAnswer, is_suspect, taught
from playtell.scorers import Job
from playtell.service.errors import Unavailable
from playtell.service.scoring import RESCORED_WITHIN, RESCORING, last_refresh, models
from playtell.service.scoring.jobs import ask_one, job_on, stored_job
from playtell.service.scoring.publishing import Round, mark_scored, publish
from playtell.service.settings import DAY, ServiceSettings
from playtell.service.store.database import Connection, Database
from playtell.service.store.schema import IS_UNSCORED, counters
from playtell.service.store.window import counters_of

PROVISIONAL = "it was scored apart from the other players, and waits for the next refresh"
ROWS_A_ROUND = 350_000
MOST_ACCOUNTS = 2_000
PATIENCE_SECONDS = 60
"""Waiting this long raises an account's priority as much as having nothing but new events does."""

log = logging.getLogger(__name__)


def rescore_changed(db: Database, settings: ServiceSettings, run: Callable[..., bool] = operator.call) -> bool:
    """Rescore the accounts that need it most, and say whether there were any."""
    with db.alone(RESCORING, wait=False) as mine:
        return mine and run(_rescore, db, settings)


def _rescore(db: Database, settings: ServiceSettings) -> bool:
    with db.read() as connection:
        stored = models.live(connection)
        if not (rounds := stored and _most_urgent(connection)):
            return False
        model, drifted = models.load(connection, stored), _has_drifted(connection)
    deadline = time.monotonic() + RESCORED_WITHIN
    for counted in rounds:
        _rescore_some(db, settings, counted, stored.version, model, drifted)
        if time.monotonic() > deadline:
            break
    return True


def _rescore_some(
    db: Database, settings: ServiceSettings, counted: pl.DataFrame, version: str, model: Model, drifted: bool
) -> None:
    now = time.time()
    scored = Round(counted, version, now, now - settings.window * DAY, provisional=True)
    try:
        with stored_job(db, settings, counted, scored.since, partial=True) as job:
            if answer := _answer(replace(job, cap=PROVISIONAL), model, drifted):
                publish(db, scored, answer.question, answer)
    except Unavailable:
        raise
    except Exception:
        log.exception("Rescoring failed: these accounts wait for the next refresh.")
    mark_scored(db, counted)


def check(db: Database, settings: ServiceSettings, tables: dict[str, Source]) -> dict[str, Any]:
    """The verdict on one account's rows, which are not stored."""
    with db.read() as connection:
        stored = models.live(connection)
        model, drifted = stored and models.load(connection, stored), _has_drifted(connection)
    with job_on(Logs(tables), settings, partial=True) as job:
        answer = model and _answer(job, model, drifted)
    row = answer.rows.row(0, named=True) if answer else {"verdict": "unknown", "score": None, "reasons": []}
    verdict = {name: row[name] for name in ("verdict", "score", "reasons")}
    return verdict | {"signals": signal_scores(row), "model": stored.version if answer else None}


def _has_drifted(connection: Connection) -> bool:
    return last_refresh(connection)["questions"].get(taught().name, {}).get("drifted", False)


def _answer(job: Job, model: Model, drifted: bool) -> OpenAnswer | None:
    """A model that the population has drifted from may accuse only after a refresh has recalibrated it."""
    answer = ask_one(taught(), job, model)
    if not (answer and drifted):
        return answer
    withheld = answer.rows.with_columns(
        verdict=pl.when(is_suspect()).then(pl.lit("unknown")).otherwise("verdict"),
        score=pl.when(~is_suspect()).then("score"),
        **{name: pl.col(name).list.head(0) for name in ("reasons", "grounds")},
    )
    return replace(answer, rows=withheld)


def _most_urgent(connection: Connection) -> list[pl.DataFrame]:
    """The counters of the accounts whose events have changed most or waited longest, in rounds that fit in memory."""
    now = time.time()
    fresh = sa.cast(counters.c.filed - counters.c.scored, sa.Double) / counters.c.filed
    urgency = fresh + (now - counters.c.waiting_since) / PATIENCE_SECONDS
    changed = sa.select(counters.c.account_id).where(IS_UNSCORED).order_by(urgency.desc())
    ranked = pl.Series(connection.scalars(changed.limit(MOST_ACCOUNTS)).all(), dtype=pl.Int64)
    if ranked.is_empty():
        return []
    counted = counters_of(connection, ranked.to_list())
    sizes = ranked.unique(maintain_order=True).to_frame("account_id")
    sizes = sizes.join(counted.group_by("account_id").agg(pl.col("size").sum()), on="account_id", maintain_order="left")
    rounds = sizes.select("account_id", round=(pl.col("size").cum_sum() - pl.col("size")) // ROWS_A_ROUND)
    return counted.join(rounds, on="account_id").sort("round", "account_id").partition_by("round", include_key=False)
