"""Scoring the whole window, exactly as `scan --model` would."""

import logging
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl

from playtell.cases.queue import reported_in
from playtell.errors import InputError
from playtell.findings import summary_of
from playtell.model import Model
from playtell.questions import PAIR, QUESTIONS, pipeline, taught
from playtell.scorers import Job
from playtell.service import rules, trends
from playtell.service.bans import banned_ids
from playtell.service.scoring import (
    LAST_REFRESH,
    REFRESH_WANTED,
    REFRESHING,
    drop_outdated,
    last_refresh,
    models,
    refresher_of,
)
from playtell.service.scoring.jobs import active_since, is_large, stored_job
from playtell.service.scoring.publishing import Round, mark_scored, publish
from playtell.service.settings import DAY, ServiceSettings
from playtell.service.store.compaction import COMPACTION, FILED_ROWS, compact_all
from playtell.service.store.database import Connection, Database, chunks, recall, remember
from playtell.service.store.window import CachedWindow, counters_of

REST_FACTOR = 10
"""A refresh is followed by a rest this many times as long, up to `ServiceSettings.refresh`."""
GROWTH = 2

log = logging.getLogger(__name__)


def refresh_if_due(db: Database, settings: ServiceSettings) -> bool:
    drop_outdated(db)
    with db.alone(REFRESHING, wait=False) as mine:
        with db.read() as connection:
            due = mine and _is_due(connection, settings)
        if due:
            refresh(db, settings)
    return due


def refresh(db: Database, settings: ServiceSettings) -> None:
    started = time.time()
    since = started - settings.window * DAY
    with db.read() as connection:
        request = recall(connection, REFRESH_WANTED, 0)
    with db.alone(COMPACTION):
        compact_all(db)
        with db.read() as connection:
            filed, counted = recall(connection, FILED_ROWS, {}), counters_of(connection, active_since(since))
    arguments = counted, settings, started, {"request": request, "filed": filed}
    drop_outdated(db)
    if is_large(counted):
        refresher_of(db).run(_score, db, *arguments, True)
    else:
        refresher_of(db).close()
        _score(db, *arguments, False)


@cache
def _cached_window() -> CachedWindow:
    """One for the refresher's process. Its temporary folder goes when that is closed."""
    return CachedWindow(Path(tempfile.mkdtemp()))


def _score(
    db: Database,
    counted: pl.DataFrame,
    settings: ServiceSettings,
    started: float,
    covers: dict[str, Any],
    caching: bool,
) -> None:
    since = started - settings.window * DAY
    summary: dict[str, Any] = {"model": None, "accounts": counted["account_id"].n_unique(), "questions": {}}
    with db.read() as connection:
        read, live_rules = _with_banned_logins(connection, counted), rules.live(connection)
    with stored_job(db, settings, read, since, window=_cached_window() if caching else None, rules=live_rules) as job:
        version, model = _model_for(db, job) if job.data.logs.tables else (None, None)
        if model or job.options.rules:
            model = model or Model({})
            scored = Round(
                counted, version or "", started, since, provisional=False, reported=reported_in(job.data, {})
            )
            summary |= {"model": version, "questions": _publish_all(db, job, model, scored, read)}
            _note_week(db, scored, summary)
    mark_scored(db, counted)
    timing = {"finished": time.time(), "seconds": time.time() - started}
    with db.write() as connection:
        remember(connection, LAST_REFRESH, summary | timing | covers)


def _note_week(db: Database, scored: Round, summary: dict[str, Any]) -> None:
    """If no question could be answered, finding no suspect says nothing."""
    if all("not_examined" in each for each in summary["questions"].values()):
        return
    with db.read() as connection:
        counts = trends.count_suspects(connection, active_since(scored.since)) | {"accounts": summary["accounts"]}
    with db.write() as connection:
        trends.note_refresh(connection, scored.at, counts, summary["questions"][taught().name].get("share_of_bots"))


def _with_banned_logins(connection: Connection, counted: pl.DataFrame) -> pl.DataFrame:
    """A banned account stays away, and would leave the window before its evader comes."""
    if "logins" not in counted["table_name"]:
        return counted
    banned = [counters_of(connection, some) for some in chunks(banned_ids(connection))]
    lasting = pl.concat([counted.clear(), *banned]).filter(table_name="logins").with_columns(lasting=True)
    others = counted.join(lasting, ["account_id", "table_name"], "anti").with_columns(lasting=False)
    return pl.concat([others, lasting]).sort("account_id")


def _is_due(connection: Connection, settings: ServiceSettings) -> bool:
    last, filed = last_refresh(connection), recall(connection, FILED_ROWS, {})
    if recall(connection, REFRESH_WANTED, 0) > last["request"]:
        return True
    rest = 0 if _has_outgrown(filed, last["filed"]) else min(REST_FACTOR * last["seconds"], settings.refresh)
    return filed != last["filed"] and time.time() - last["finished"] >= max(rest, last["seconds"])


def _has_outgrown(now: Mapping[str, int], then: Mapping[str, int]) -> bool:
    return any(size >= GROWTH * then.get(name, 0) for name, size in now.items())


def _model_for(db: Database, job: Job) -> tuple[str | None, Model | None]:
    """The live model. One that was fitted from the traffic is fitted again as that doubles, and daily."""
    sizes = {table: source.height for table, source in job.data.logs.tables.items()}
    sizes["accounts"] = len(job.data.accounts)
    with db.read() as connection:
        stored = models.live(connection)
    stale = stored is None or (
        stored.origin == "traffic"
        and (_has_outgrown(sizes, stored.about["sizes"]) or stored.created < time.time() - DAY)
    )
    if stale and (fitted := _fit(replace(job, labels=None))).questions:
        with db.write() as connection:
            models.replace_fitted(connection, fitted, {"sizes": sizes})
        log.info("Fitted model %s from the traffic of %s accounts, without labels.", fitted.version, sizes["accounts"])
    with db.read() as connection:
        stored = models.live(connection)
        return (stored.version, models.load(connection, stored)) if stored else (None, None)


def _fit(job: Job) -> Model:
    with suppress(InputError):
        return Model(pipeline.fit_all(job, _why_not))
    return Model({})


def _why_not(question: str, error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    log.error("Scoring %s failed.", question, exc_info=error)
    return f"It failed with {type(error).__name__}: see the service's log."


def _publish_all(db: Database, job: Job, model: Model, scored: Round, read: pl.DataFrame) -> dict[str, dict[str, Any]]:
    """A question that fails by a fault keeps its earlier verdicts. One that cannot be answered has none.

    Those of the counters that were `read` which have left the window get only their part in pairs.
    """
    errors: dict[str, Exception] = {}
    summaries: dict[str, dict[str, Any]] = {}
    with suppress(InputError):
        for answer in pipeline.ask_all(job, model.questions, errors.__setitem__):
            of_pairs = QUESTIONS[answer.question].subject == PAIR
            publish(db, replace(scored, counted=read) if of_pairs else scored, answer.question, answer)
            summaries[answer.question] = summary_of(answer) | {"drift": answer.drift, "drifted": answer.drifted}
    for name, question in QUESTIONS.items():
        if question.declared and name not in (*summaries, *errors):
            publish(db, scored, name, None)
        elif name not in summaries:
            lack = (
                f"To answer it, log {question.needs}."
                if name in model.questions
                else f"The model was not trained for it, which takes {question.needs}."
            )
            summaries[name] = {"not_examined": _why_not(name, error := errors.get(name, InputError(lack)))}
            if isinstance(error, InputError):
                publish(db, scored, name, None)
    return summaries
