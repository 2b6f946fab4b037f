"""Learning from reviewers' decisions, and weighing the result against the live model."""

import logging
from dataclasses import replace
from typing import Any

import polars as pl

from playtell.errors import InputError
from playtell.evaluation.metrics import Ranking
from playtell.model import Model
from playtell.questions import QUESTIONS, Question, is_suspect, pipeline, taught
from playtell.scorers import Job
from playtell.service.scoring import REFRESHING, RETRAINING, models, note_retraining
from playtell.service.scoring.jobs import ask_one, run_on, stored_job, with_the_decided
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


def _retrain(db: Database, counted: pl.DataFrame, settings: ServiceSettings) -> None:
    try:
        candidate, about = _candidate(db, counted, settings)
    except InputError as error:
        with db.write() as connection:
            note_retraining(connection, "failed", str(error))
    else:
        with db.write() as connection:
            models.add(connection, candidate, "decisions", about)
            note_retraining(connection, "done")


def _candidate(db: Database, counted: pl.DataFrame, settings: ServiceSettings) -> tuple[Model, dict[str, Any]]:
    with db.read() as connection:
        stored = models.live(connection)
        current = models.load(connection, stored) if stored else Model({})
    with stored_job(db, settings, counted, since=0) as job:
        known = job.labels.rows.select("account", "label") if job.labels else pl.DataFrame()
        guilt = set(known.filter(pl.col("account").is_in(job.data.judged.implode()))["label"])
        if not (names := tuple(name for name, each in QUESTIONS.items() if each.label and each.label in guilt)):
            raise InputError("The decisions name no bot or cheater among the stored accounts.")
        job = replace(job, options=replace(job.options, only=names))
        candidate = Model(current.questions | pipeline.fit_all(job))
        comparisons = {name: _compared(QUESTIONS[name], job, current, known) for name in names}
    counts = {label: known.filter(label=label).height for label in ("bot", "cheater", "human")}
    about: dict[str, Any] = {"labels": counts, "against": stored and stored.version}
    about |= {
        "comparison" if name == taught().name else f"{name}_comparison": each for name, each in comparisons.items()
    }
    return candidate, about | {"live_saw_decisions": bool(stored and stored.origin == "decisions")}


def _compared(question: Question, job: Job, current: Model, known: pl.DataFrame) -> dict[str, Any]:
    """Scanning with labels scores each account by a model that never saw its label."""
    answers = {"new": pipeline.ask(question, job), "live": ask_one(question, job, current)}
    return {side: answer and _figures(answer.rows, known, question.label) for side, answer in answers.items()}


def _figures(rows: pl.DataFrame, known: pl.DataFrame, guilt: str | None) -> dict[str, Any]:
    """An account counts by its worst finding."""
    worst = {"suspected": is_suspect().any(), "flagged": (pl.col("verdict") == "flagged").any()}
    rows = rows.group_by("account").agg(pl.col("score").max(), **worst).join(known, on="account", how="left")
    guilty, humans = rows.filter(label=guilt), rows.filter(label="human")
    groups = {f"{guilt}s": guilty, "humans": humans, "undecided": rows.filter(pl.col("label").is_null())}
    decided = pl.concat([guilty, humans]).select(guilty=pl.col("label") == guilt, score=pl.col("score").fill_null(0))
    return {"auc": Ranking.of(*map(pl.Series.to_numpy, decided)).auc if guilty.height and humans.height else None} | {
        name: {"accounts": group.height} | {each: group[each].sum() for each in worst} for name, group in groups.items()
    }
