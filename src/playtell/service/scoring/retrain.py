"""Learning from reviewers' decisions, and weighing the result against the live model."""

import logging
from dataclasses import replace
from typing import Any

import polars as pl

from playtell.errors import InputError
from playtell.evaluation.metrics import Ranking
from playtell.model import Model
from playtell.questions import is_suspect, pipeline, taught
from playtell.service.scoring import REFRESHING, RETRAINING, models, note_retraining
from playtell.service.scoring.jobs import ask_taught, run_on, stored_job, with_the_decided
from playtell.service.settings import ServiceSettings
from playtell.service.store.database import Database, recall

log = logging.getLogger(__name__)


def retrain_if_wanted(db: Database, settings: ServiceSettings) -> bool:
    with db.alone(REFRESHING, wait=False) as mine:
        with db.read() as connection:
            if not mine or recall(connection, RETRAINING, {}).get("state") != "wanted":
                return False
        try:
            run_on(with_the_decided(db, settings), _retrain, db, settings)
        except Exception as error:
            log.exception("Retraining failed.")
            with db.write() as connection:
                note_retraining(connection, "failed", f"{type(error).__name__}: see the service's log.")
    return True


def _retrain(db: Database, held: pl.DataFrame, settings: ServiceSettings) -> None:
    try:
        candidate, about = _candidate(db, held, settings)
    except InputError as error:
        with db.write() as connection:
            note_retraining(connection, "failed", str(error))
    else:
        with db.write() as connection:
            models.add(connection, candidate, "decisions", about)
            note_retraining(connection, "done")


def _candidate(db: Database, held: pl.DataFrame, settings: ServiceSettings) -> tuple[Model, dict[str, Any]]:
    with db.read() as connection:
        stored = models.live(connection)
        current = models.load(connection, stored) if stored else Model({})
    with stored_job(db, settings, held, since=0) as job:
        question, known = taught(), job.labels.rows.select("account", "label") if job.labels else pl.DataFrame()
        if not known.filter(label=question.label)["account"].is_in(job.data.judged.implode()).any():
            raise InputError("The decisions name no bot among the stored accounts.")
        job = replace(job, options=replace(job.options, only=(question.name,)))
        candidate, live = Model(current.questions | pipeline.fit_all(job)), ask_taught(job, current)
        # Scanning with labels scores each account by a model that never saw its label.
        comparison = {"new": _figures(pipeline.ask(question, job).rows), "live": live and _figures(live.rows)}
    counts = {label: known.filter(label=label).height for label in ("bot", "human")}
    about = {"labels": counts, "comparison": comparison, "against": stored and stored.version}
    return candidate, about | {"live_saw_decisions": bool(stored and stored.origin == "decisions")}


def _figures(rows: pl.DataFrame) -> dict[str, Any]:
    bots, humans = rows.filter(label="bot"), rows.filter(label="human")
    groups = {"bots": bots, "humans": humans, "undecided": rows.filter(pl.col("label").is_null())}
    decided = pl.concat([bots, humans]).select(guilty=pl.col("label") == "bot", score=pl.col("score").fill_null(0))
    return {"auc": Ranking.of(*map(pl.Series.to_numpy, decided)).auc if bots.height and humans.height else None} | {
        name: {"accounts": group.height, "suspected": group.filter(is_suspect()).height}
        | {"flagged": group.filter(verdict="flagged").height}
        for name, group in groups.items()
    }
