"""Is this player cheating, in how they move or aim?"""

from dataclasses import replace

import polars as pl

from playtell.learning.fusion import Fusion
from playtell.prose import sentence
from playtell.questions.base import SESSION, Answer, Decisions, Question, is_suspect
from playtell.scorers import Job


def _with_stretches(job: Job, answer: Answer, against: pl.DataFrame) -> Answer:
    """Every suspicious stretch, not only each session's worst."""
    rows = against.filter(is_suspect(), pl.col("kind").is_not_null())
    # Several pieces of evidence may point at one moment. The first leads.
    rows = rows.unique([*SESSION.key, "kind", "start"], keep="first").sort(-pl.col("score"), *SESSION.key, "start")
    reasons = [
        sentence(said) + (f", but {cap}" if cap else "") for (said, *_), cap in rows.select("grounds", "cap").rows()
    ]
    stretches = rows.select(
        *SESSION.key, "score", "verdict", "kind", "start", "end", reason=pl.Series(reasons, dtype=pl.String)
    )
    return replace(answer, tables=answer.tables | {"stretches": stretches})


QUESTION = Question(
    "anomalies",
    "Is this movement or aim unnatural?",
    SESSION,
    ["playtell.scorers.stretches:StretchScorer", "playtell.scorers.cheats:CheatScorer"],
    needs="movement (account, time, x, y)",
    tables=["movement"],
    fusion=Fusion("max"),
    label="cheater",
    columns={"kind": pl.String, "start": pl.Float64, "end": pl.Float64},
    decisions=Decisions("Cheating", "Fair play"),
    by_account="anomaly_accounts",
    finish=_with_stretches,
    published={"lstm": "playtell.papers.lstm.scorer:Lstm"},
    evaluation="playtell.evaluation.anomalies:evaluate",
)
