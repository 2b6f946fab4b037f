"""Takeovers, measured by putting strangers' sessions on accounts that are known from their earlier play."""

import numpy as np
import polars as pl

from playtell.evaluation import Comparison
from playtell.evaluation.metrics import figures
from playtell.evaluation.staging import Stage, by_sessions, default_findings, owner_of
from playtell.questions import is_suspect
from playtell.scorers import Job
from playtell.scorers.identity.trials import FEWEST_ACCOUNTS
from playtell.scorers.identity.windows import SESSION
from playtell.signals.events import stable_hash

HISTORY_SHARE = 0.6
ONE_IN = 4
"""Of the people, to play the strangers."""
_FIGURES = ("recall", "false_alarm_rate", "auc", "equal_error_rate", "recall_at_1pct")


def evaluate(job: Job) -> list[Comparison]:
    stage = Stage.sampled(job)
    sessions = stage.sessions()
    stranger = stable_hash(owner_of(job, sessions["account"])) % ONE_IN == 0
    later = pl.col("turn") > (HISTORY_SHARE * pl.col("turns")).floor().clip(1)
    sessions = sessions.with_columns(guilty=stranger, later=later, to="account")
    history = sessions.filter(~pl.col("guilty"), ~pl.col("later"))
    known = history.group_by("to").agg(sessions=pl.len()).sort("to")
    probes = sessions.filter("later")
    if known.height < FEWEST_ACCOUNTS or probes["guilty"].n_unique() < 2:
        return []
    victims = known["to"].gather(np.random.default_rng(0).integers(known.height, size=probes.height))
    probes = probes.with_columns(
        to=pl.when("guilty").then(victims).otherwise("to"), renamed=pl.int_range(pl.len()).cast(pl.String)
    )
    staged = stage.job_for(probes.select(*SESSION, "to", "renamed"), history.select(*SESSION, "to"))
    found = default_findings("takeovers", staged).select("score", "verdict", renamed="session")
    judged = probes.join(found, on="renamed", maintain_order="left").filter(pl.col("verdict") != "unknown")
    if judged["guilty"].n_unique() < 2:
        return []
    rows = [
        {"history_sessions": name, **_row(part)}
        for name, part in by_sessions(judged.join(known, on="to", maintain_order="left"))
    ]
    notes = [
        f"{known.height:,} accounts are known from their earlier sessions. Their later ones are innocent, and those of "
        "other people are put on them at random. Where the logs give no order, the sessions' IDs stand in for it.",
        "Recall and false alarms are of the sessions flagged; queued is the strangers' share at review or above.",
        f"Sessions left out for too little play or history: {probes.height - judged.height:,} of {probes.height:,}.",
    ]
    return [Comparison("takeovers", "Takeovers: the default on swapped sessions", pl.DataFrame(rows), notes)]


def _row(sessions: pl.DataFrame) -> dict[str, float | None]:
    guilty, flagged = sessions["guilty"].to_numpy(), (sessions["verdict"] == "flagged").to_numpy()
    groups = sessions["account"].rank("dense").to_numpy()
    return {
        "owners": int((~guilty).sum()),
        "strangers": int(guilty.sum()),
        "queued": sessions.filter("guilty").select(is_suspect().mean()).item(),
        **figures(guilty, sessions["score"].to_numpy(), flagged, groups, _FIGURES),
    }
