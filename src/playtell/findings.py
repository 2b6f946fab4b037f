"""What a scan found."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from playtell.options import DEFAULT_METHOD
from playtell.questions import QUESTIONS, VERDICTS, Answer
from playtell.scorers import Job
from playtell.signals import Dataset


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
    sources: Sequence[Dataset] = ()
    """The logs and their history, while the job is open: an appeal is searched for all the names in them."""

    @classmethod
    def of(cls, job: Job, answers: Sequence[Answer]) -> "Findings":
        by_question = {answer.question: answer for answer in answers}
        labels, sources = job.labels.rows if job.labels else None, [job.data, *([job.history] if job.history else [])]
        return cls(by_question, _summary(job, answers), job.data.names, labels, sources)

    def frame(self, question: str) -> pl.DataFrame | None:
        """The rows of the question's CSV file."""
        if question not in self.answers:
            return None
        reasons = pl.col("reasons")
        sentences = pl.when(reasons.list.len() > 0).then(reasons.list.join(". ") + ".")
        rows = self.answers[question].rows.drop("grounds", strict=False).with_columns(sentences)
        if self.names.is_empty():
            return rows
        for column in ("account", "account_a", "account_b"):
            if column in rows.columns:
                names = self.names.select(pl.col("account").alias(column), pl.col("name").alias("name" + column[7:]))
                rows = rows.join(names, on=column, how="left", maintain_order="left")
        return rows

    def __getattr__(self, question: str) -> pl.DataFrame | None:
        if question not in QUESTIONS:
            raise AttributeError(f"'Findings' object has no attribute {question!r}")
        return self.frame(question)

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """Further results by name, such as `stretches`."""
        return {name: table for answer in self.answers.values() for name, table in answer.tables.items()}

    def __repr__(self) -> str:
        found = (
            f"{name}: {q['flagged']} flagged, {q['review']} to review" for name, q in self.summary["questions"].items()
        )
        return f"Findings({'; '.join(found)})"


def summary_of(answer: Answer) -> dict[str, Any]:
    counts = {verdict: int((answer.rows["verdict"] == verdict).sum()) for verdict in VERDICTS}
    return counts | {"signals": answer.signals, "basis": answer.basis, "notes": answer.notes} | answer.figures


def _summary(job: Job, answers: Sequence[Answer]) -> dict[str, Any]:
    logs, answered = job.data.logs, {answer.question for answer in answers}
    narrowed = job.options.only or job.options.like or job.options.method not in (None, DEFAULT_METHOD)
    return {
        "accounts": len(job.data.accounts),
        "tables": {name: source.height for name, source in logs.tables.items()},
        **logs.summary,
        "notes": list(dict.fromkeys([*logs.notes, *job.data.notes, *(job.labels.notes if job.labels else [])])),
        "false_alarms": job.options.false_alarms,
        "like": job.options.like,
        "method": job.options.method or DEFAULT_METHOD,
        "questions": {answer.question: summary_of(answer) for answer in answers},
        "not_examined": {
            question: "It was not asked." if narrowed else f"To answer it, log {QUESTIONS[question].needs}."
            for question in QUESTIONS
            if question not in answered
        },
    }
