"""Findings on which a moderator has already decided, as the labels file says."""

import polars as pl

from playtell.errors import InputError
from playtell.questions.base import PAIR, Question, is_suspect
from playtell.questions.decision import Decided
from playtell.scorers import Job


def with_settled(question: Question, decided: Decided, job: Job) -> Decided:
    """Suspects gain `settled`. One that was cleared is `clear` and keeps its score, so it joins no group either."""
    said = job.labels.settled.filter(question=question.name) if job.labels else None
    if said is None or said.is_empty():
        return decided
    key = question.subject.key
    if question.subject.part:
        said = said.with_columns(pl.col("session").alias(question.subject.part))
    if question.subject == PAIR:
        ends = (("account", "other"), ("other", "account"))
        said = pl.concat(said.select("label", account_a=first, account_b=second) for first, second in ends)
    if said.select(pl.any_horizontal(pl.col(key).is_null()).any()).item():
        needed = "other" if question.subject == PAIR else "session"
        raise InputError(f"A label that settles a finding of {question.name} needs the column {needed} filled in.")
    # Where two rows disagree, nothing is settled.
    said = said.group_by(key).agg(settled=pl.when(pl.col("label").n_unique() == 1).then(pl.col("label").first()))
    subjects = decided.subjects.join(said, on=key, how="left", maintain_order="left").with_columns(
        settled=pl.when(is_suspect()).then("settled"),
        verdict=pl.when(is_suspect(), settled="cleared").then(pl.lit("clear")).otherwise("verdict"),
    )
    return Decided(subjects, decided.evidence.with_columns(subjects["verdict"].gather(decided.evidence["subject"])))
