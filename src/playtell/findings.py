"""What a scan found."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import polars as pl

from playtell.cases.queue import Queue, reported_in
from playtell.cases.verdicts import accounts_table, verdicts_of
from playtell.logs import Labels
from playtell.logs.values.times import EPOCH_SECONDS
from playtell.memo import cached_property
from playtell.options import DEFAULT_METHOD
from playtell.previous import Previous
from playtell.prose import sentences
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
    labels: Labels | None
    everyone: pl.Series
    reported: pl.DataFrame
    """As `reported_in` gives it."""
    sources: Sequence[Dataset] = ()
    """The logs and their history, while the job is open."""
    previous: Previous | None = None

    @classmethod
    def of(cls, job: Job, answers: Sequence[Answer], previous: Previous | None = None) -> "Findings":
        answers = [previous.with_new(answer) for answer in answers] if previous else answers
        data, by_question = job.data, {answer.question: answer for answer in answers}
        sources = [data, *([job.history] if job.history else [])]
        reported = reported_in(data, by_question)
        summary = _summary(job, answers) | ({"previous": previous.summary} if previous else {})
        return cls(by_question, summary, data.names, job.labels, data.accounts, reported, sources, previous)

    @cached_property
    def queue(self) -> Queue:
        return Queue.of(self.answers, self.labels, self.reported)

    @cached_property
    def verdicts(self) -> pl.DataFrame:
        exempt = self.labels.accounts("exempt") if self.labels else self.everyone.clear()
        return verdicts_of(self.queue, self.everyone, exempt, self.reported)

    @property
    def accounts(self) -> pl.DataFrame:
        """Every account with its verdicts, whom to look at first: the rows of `accounts.csv`."""
        rows = accounts_table(self.queue, self.verdicts)
        if self.previous:
            new = self.queue.leads.filter("new")["accounts"].explode()
            rows = rows.with_columns(new=pl.col("account").is_in(new.implode()))
        return self._named(rows)

    def frame(self, question: str) -> pl.DataFrame | None:
        """The rows of the question's CSV file."""
        if question not in self.answers:
            return None
        rows = self.answers[question].rows.drop("grounds", strict=False)
        return self._named(rows.with_columns(sentences(pl.col("reasons"))))

    def _named(self, rows: pl.DataFrame) -> pl.DataFrame:
        for column, name in ("account", "name"), ("account_a", "name_a"), ("account_b", "name_b"):
            if column in rows.columns and self.names.height:
                names = self.names.select(pl.col("account").alias(column), pl.col("name").alias(name))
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


def period_of(data: Dataset) -> list[str] | None:
    """The first and the last day of the logs, if they have dates."""
    time = pl.col("time").filter(pl.col("time").is_between(*EPOCH_SECONDS))
    dated = (each.frame for each in data.logs.tables.values() if each.dated and "time" in each.frame.collect_schema())
    spans = (data.runner.collect(rows.select(first=time.min(), last=time.max())).row(0) for rows in dated)
    ends = [end for span in spans for end in span if end is not None]
    return [f"{datetime.fromtimestamp(end, UTC):%Y-%m-%d}" for end in (min(ends), max(ends))] if ends else None


def _summary(job: Job, answers: Sequence[Answer]) -> dict[str, Any]:
    logs, answered = job.data.logs, {answer.question for answer in answers}
    narrowed = job.options.only or job.options.like or job.method != DEFAULT_METHOD
    return {
        "accounts": len(job.data.accounts),
        "period": period_of(job.data),
        "tables": {name: source.height for name, source in logs.tables.items()},
        **logs.summary,
        "notes": list(dict.fromkeys([*logs.notes, *job.data.notes, *(job.labels.notes if job.labels else [])])),
        "false_alarms": job.options.false_alarms,
        "like": job.options.like,
        "method": job.method,
        "questions": {answer.question: summary_of(answer) for answer in answers},
        "not_examined": {
            question: "It was not asked." if narrowed else f"To answer it, log {QUESTIONS[question].needs}."
            for question in QUESTIONS
            if question not in answered and (job.options.rules or not QUESTIONS[question].declared)
        },
    }
