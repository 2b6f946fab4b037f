"""Trying rules on the stored window before they go live. Nothing of a trial is kept."""

from typing import Any

import polars as pl

from playtell.evaluation.rules import evaluate
from playtell.rules import Rules
from playtell.service.errors import Conflict
from playtell.service.scoring.jobs import run_on, stored_job, with_the_decided
from playtell.service.settings import ServiceSettings
from playtell.service.store.database import Database


def try_rules(db: Database, settings: ServiceSettings, text: str) -> list[dict[str, Any]]:
    rules, counted = Rules.parsed(text), with_the_decided(db, settings)
    if counted.is_empty():
        raise Conflict("No events are stored yet to try the rules on.")
    return run_on(counted, _tried, db, settings, rules)


def _tried(db: Database, counted: pl.DataFrame, settings: ServiceSettings, rules: Rules) -> list[dict[str, Any]]:
    with stored_job(db, settings, counted, since=0, rules=rules) as job:
        tables = evaluate(job)
    return [{"title": each.title, "rows": each.rows.to_dicts(), "notes": each.notes} for each in tables]
