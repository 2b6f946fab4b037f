"""Whom did the team's own rules match?"""

from dataclasses import replace

import polars as pl

from playtell.questions.base import Answer, Decisions, Question, Subject
from playtell.scorers import Job

MATCH = Subject("hit", ["account", "rule"], "account")


def _with_shadows(job: Job, answer: Answer, against: pl.DataFrame) -> Answer:
    """A shadow or held-back rule's matches are no suspects, and have their sentences all the same."""
    from playtell.scorers.rules import explained, outcomes  # with its sandbox, which few scans need

    shadows = answer.rows.filter("shadow")
    shadows = shadows.with_columns(pl.concat_list("grounds", explained(job, shadows)["grounds"]))
    rows = pl.concat([answer.rows.filter(~pl.col("shadow")), shadows])
    rows = rows.with_columns(basis=pl.lit(None, pl.String))
    each_rule = [
        {
            "name": each.name,
            "verdict": each.verdict,
            "matches": len(each.accounts),
            "held_back": each.held_back,
            "problem": each.problem,
        }
        for each in outcomes(job)
    ]
    return replace(answer, rows=rows, figures={"rules": each_rule})


QUESTION = Question(
    "rules",
    "Did one of your rules match?",
    MATCH,
    ["playtell.scorers.rules:OwnRules"],
    needs="--rules",
    decisions=Decisions("Broke the rule", "No offence"),
    declared=True,
    finish=_with_shadows,
    evaluation="playtell.evaluation.rules:evaluate",
)
