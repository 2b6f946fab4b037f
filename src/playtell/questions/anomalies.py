"""Is this stretch of a session unnatural?"""

from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from playtell.learning.fusion import Fusion
from playtell.prose import sentence
from playtell.questions.base import SESSION, Answer, Decisions, Question, is_suspect

if TYPE_CHECKING:
    from playtell.scorers import Job


def _with_stretches(job: "Job", answer: Answer, against: pl.DataFrame) -> Answer:
    """Every suspicious stretch, not only each session's worst."""
    rows = against.filter(is_suspect(), pl.col("kind").is_not_null()).sort(-pl.col("score"), *SESSION.key, "start")
    reasons = [
        sentence(said) + (f", but {cap}" if cap else "") for (said,), cap in rows.select("grounds", "cap").rows()
    ]
    stretches = rows.select(
        *SESSION.key, "score", "verdict", "kind", "start", "end", reason=pl.Series(reasons, dtype=pl.String)
    )
    return replace(answer, tables=answer.tables | {"stretches": stretches})


QUESTION = Question(
    "anomalies",
    "Is this movement unnatural?",
    SESSION,
    ["playtell.scorers.stretches:StretchScorer"],
    needs="movement (account, time, x, y)",
    fusion=Fusion("max"),
    label="cheater",
    columns={"kind": pl.String, "start": pl.Float64, "end": pl.Float64},
    decisions=Decisions("Cheating", "Fair play"),
    by_account="anomaly_accounts",
    finish=_with_stretches,
    published={"lstm": "playtell.papers.lstm.scorer:Lstm"},
    evaluation="playtell.evaluation.anomalies:evaluate",
)
