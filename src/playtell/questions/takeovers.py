"""Did somebody else play this session?"""

import polars as pl

from playtell.learning.fusion import STOUFFER
from playtell.questions.base import SESSION, Decisions, Question

QUESTION = Question(
    "takeovers",
    "Did somebody else play?",
    SESSION,
    ["playtell.scorers.identity.takeovers:Takeovers"],
    needs="chat, pointer, keys, movement or actions",
    fusion=STOUFFER,
    columns={"start": pl.Float64, "resembles": pl.String},
    references=["resembles"],
    decisions=Decisions("Somebody else", "The owner"),
    by_account="takeover_accounts",
    evaluation="playtell.evaluation.takeovers:evaluate",
)
