"""What a scan found."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from playtell.detectors.base import Answer, Job
from playtell.detectors.verdicts import VERDICTS
from playtell.methods import WHAT_TO_LOG
from playtell.options import DEFAULT_METHOD, QUESTIONS


@dataclass(frozen=True, repr=False)
class Findings:
    """One Polars frame a question, most suspicious first, or None where the question was not asked."""

    answers: dict[str, Answer]
    summary: dict[str, Any]
    """The content of `summary.json`."""
    names: pl.DataFrame
    """`account` and its display `name`, where the logs give one."""
    labels: pl.DataFrame | None = None
    """The labels that were given, as in `Labels.rows`."""

    @classmethod
    def of(cls, job: Job, answers: list[Answer]) -> "Findings":
        by_question = {answer.question: answer for answer in answers}
        return cls(by_question, _summary(job, answers), job.data.names, job.labels.rows if job.labels else None)

    def frame(self, question: str) -> pl.DataFrame | None:
        """The rows of the question's CSV file."""
        if question not in self.answers:
            return None
        reasons = pl.col("reasons")
        sentences = pl.when(reasons.list.len() > 0).then(reasons.list.join(". ") + ".")
        rows = self.answers[question].rows.with_columns(sentences)
        if self.names.is_empty():
            return rows
        for column in ("account", "account_a", "account_b"):
            if column in rows.columns:
                names = self.names.select(pl.col("account").alias(column), pl.col("name").alias("name" + column[7:]))
                rows = rows.join(names, on=column, how="left", maintain_order="left")
        return rows

    @property
    def bots(self) -> pl.DataFrame | None:
        return self.frame("bots")

    @property
    def aliases(self) -> pl.DataFrame | None:
        return self.frame("aliases")

    @property
    def takeovers(self) -> pl.DataFrame | None:
        return self.frame("takeovers")

    @property
    def anomalies(self) -> pl.DataFrame | None:
        return self.frame("anomalies")

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """Further results by name, such as `stretches`."""
        return {name: table for answer in self.answers.values() for name, table in answer.tables.items()}

    def __repr__(self) -> str:
        found = (
            f"{name}: {q['flagged']} flagged, {q['review']} to review" for name, q in self.summary["questions"].items()
        )
        return f"Findings({'; '.join(found)})"


def _summary(job: Job, answers: list[Answer]) -> dict[str, Any]:
    logs, answered = job.data.logs, {answer.question for answer in answers}
    narrowed = job.options.asked or job.options.method not in (None, DEFAULT_METHOD)
    return {
        "accounts": len(job.data.accounts),
        "tables": {name: source.height for name, source in logs.tables.items()},
        **logs.summary,
        "notes": list(dict.fromkeys([*logs.notes, *job.data.notes, *(job.labels.notes if job.labels else [])])),
        "false_alarms": job.options.false_alarms,
        "like": job.options.like,
        "method": job.options.method or DEFAULT_METHOD,
        "questions": {
            answer.question: {
                **{verdict: int((answer.rows["verdict"] == verdict).sum()) for verdict in VERDICTS},
                "signals": answer.signals,
                "basis": answer.basis,
                "notes": answer.notes,
            }
            for answer in answers
        },
        "not_examined": {
            question: "It was not asked." if narrowed else f"To answer it, log {WHAT_TO_LOG[question]}."
            for question in QUESTIONS
            if question not in answered
        },
    }
