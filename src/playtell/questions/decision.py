"""From evidence to verdicts, the same for every question: fuse, calibrate, cap.

No scorer sees the budget, and no step here lowers a score for more evidence. So a stricter budget never raises a
verdict, and a further suspect stretch never lowers a score.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np
import polars as pl

from playtell.errors import InputError
from playtell.learning.calibration import FLAG, IDENTITY, REVIEW, Calibrator, levels, score_of
from playtell.learning.fusion import HARMONIC, Fusion
from playtell.options import REVIEW_FACTOR
from playtell.questions.base import ACCOUNT, PAIR, VERDICTS, Question, is_suspect
from playtell.scorers import EVIDENCE, Evidence, Job

_TYPICAL = math.log10(2)
"""The surprise of the median innocent, which is the most that capped evidence counts for toward a flag."""
_VERDICT = pl.Enum(VERDICTS)
_surprise, _capped = pl.col("surprise"), pl.col("cap").is_not_null()


class Decided(NamedTuple):
    subjects: pl.DataFrame
    """`subject` (its row), its key, `score`, `verdict`, `basis` and, if the question asks, each signal's score."""
    evidence: pl.DataFrame
    """All of it, strongest first, with its subject's `verdict` and whether it `leads` there. `part` and `place` say
    which `Evidence` it is from, and which row."""


@dataclass(frozen=True)
class Decision:
    """What a model keeps of this stage."""

    fusion: Fusion
    calibrator: Calibrator = IDENTITY
    """Comes last, so that whatever can flag has passed it. It only ever lowers."""

    @classmethod
    def fit(cls, question: Question, evidence: Sequence[Evidence], job: Job) -> "Decision":
        """Only the known innocents that a scorer was measured on take part."""
        if not (question.label and job.labelled("human")):
            return cls(question.fusion)
        human = pl.col("account").is_in(job.accounts_labelled("human").implode())
        subjects, frame = _gathered(question, [replace(each, rows=each.rows.filter(human)) for each in evidence], job)
        known = frame.drop_nulls("surprise").filter(pl.col("innocents") > 0)["subject"].unique()
        # What is capped cannot flag, so it counts against the level for review alone.
        capped = frame.with_columns(surprise=_surprise.clip(upper_bound=pl.when(_capped).then((REVIEW + FLAG) / 2)))
        fused = _fused(question.fusion, capped, subjects.height)[0]
        return cls(question.fusion, IDENTITY.checked(fused[known]) if len(known) else IDENTITY)

    def decide(self, question: Question, evidence: Sequence[Evidence], job: Job) -> Decided:
        subjects, frame = _gathered(question, evidence, job)
        fused, by_source = _fused(self.fusion, frame, subjects.height)
        uncapped = frame.with_columns(surprise=_surprise.clip(upper_bound=pl.when(_capped).then(_TYPICAL)))
        firm = _fused(self.fusion, uncapped, subjects.height)[0] if frame["cap"].count() else fused
        rows = subjects.with_columns(surprise=self.calibrator(fused), firm=self.calibrator(firm)).fill_nan(None)
        rows = rows.join(_beside_the_budget(frame), on="subject", how="left", maintain_order="left")
        budgeted = pl.when("budgeted").then(verdict_of(_surprise, pl.col("firm"), job.options.false_alarms))
        verdict = pl.min_horizontal(budgeted, "least", pl.when("sees").then(pl.lit("clear", _VERDICT)))
        verdict = pl.when((verdict != "clear") | pl.col("sees")).then(verdict).fill_null("unknown").cast(pl.String)
        rows = rows.select(*subjects.columns, score=score_of(_surprise), verdict=verdict)

        # What flags leads, even where capped evidence is stronger.
        frame = frame.with_columns(verdict=rows["verdict"].gather(frame["subject"]))
        order = (pl.col("verdict") == "flagged") & _capped, -_surprise
        frame = frame.sort(order, nulls_last=True, maintain_order=True).with_columns(
            leads=pl.col("subject").is_first_distinct()
        )
        bases = frame.filter("leads", pl.col("verdict") != "unknown").select(
            "subject", basis=basis_of(job.options.false_alarms)
        )
        sources = dict.fromkeys(each.source for each in evidence) if question.by_signal else {}
        scores = {
            f"{source}_score": score_of(pl.lit(pl.Series(own))) for source, own in zip(sources, by_source, strict=False)
        }
        rows = rows.with_columns(**scores).join(bases, on="subject", how="left", maintain_order="left")
        return _with_settled(question, Decided(rows, frame), job)


def verdict_of(surprise: pl.Expr, firm: pl.Expr, false_alarms: float) -> pl.Expr:
    """`firm` is the surprise without the evidence that is capped."""
    review, flag = levels(false_alarms)
    chosen = pl.when(firm >= flag).then(pl.lit("flagged")).when(surprise >= review).then(pl.lit("review"))
    return chosen.otherwise(pl.lit("clear")).cast(_VERDICT)


def basis_of(false_alarms: float) -> pl.Expr:
    """Whether the known `innocents` support the rate of a `verdict`: outscoring n of them shows 1 in n + 1."""
    rate = pl.when(verdict="flagged").then(false_alarms).otherwise(REVIEW_FACTOR * false_alarms)
    known = pl.when((pl.col("innocents") + 1) * rate >= 1).then(pl.lit("measured")).otherwise(pl.lit("extrapolated"))
    return pl.when(pl.col("innocents") > 0).then(known).otherwise(pl.lit("estimated"))


def _gathered(question: Question, evidence: Sequence[Evidence], job: Job) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The subjects, and all the evidence in one frame."""
    key, sources, parts = question.subject.key, pl.Enum(list(dict.fromkeys(each.source for each in evidence))), []
    for part, each in enumerate(evidence):
        given = {name: pl.col(name) if name in each.rows.columns else value for name, (_, value) in EVIDENCE.items()}
        rows = each.rows.select(*key, **{name: given[name].cast(kind) for name, (kind, _) in EVIDENCE.items()})
        parts.append(
            rows.with_columns(
                source=pl.lit(each.source, sources), part=part, place=pl.row_index(), budgeted=each.budgeted
            )
        )
    frame = pl.concat(parts).with_columns(_surprise.fill_nan(None), pl.col("cap").fill_null(pl.lit(job.cap, pl.String)))
    subjects = job.data.accounts.to_frame("account") if question.subject == ACCOUNT else frame.select(key).unique()
    subjects = subjects.with_row_index("subject")
    return subjects, frame.join(subjects, on=key, maintain_order="left").drop(key)


def _fused(fusion: Fusion, frame: pl.DataFrame, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each subject's surprise, and that of each source, which is fused first from its own estimators."""
    sources, frame = len(cast(pl.Enum, frame.schema["source"]).categories), frame.drop_nulls("surprise")
    surprise, weight, subject, source = (
        frame[name].to_physical().to_numpy() for name in ("surprise", "weight", "subject", "source")
    )
    cell, cells = source.astype(np.int64) * count + subject, sources * count
    by_source = (fusion if fusion.rule == "max" else HARMONIC)(surprise, weight, cell, cells)
    weights = np.bincount(cell, weight, cells)
    return fusion(by_source, weights, np.tile(np.arange(count), sources), count), by_source.reshape(sources, count)


def _beside_the_budget(frame: pl.DataFrame) -> pl.DataFrame:
    """For each subject: its `least` verdict, whether any evidence `sees` enough to clear it, and any is `budgeted`."""
    least = pl.when(_capped).then(pl.col("least").replace("flagged", "review")).otherwise("least").cast(_VERDICT)
    facts = frame.drop_nulls("surprise").select("subject", "budgeted", least=least, sees=pl.col("blind").is_null())
    sees = pl.col("sees").any() & ~(pl.col("least") == "unknown").any()
    return facts.group_by("subject").agg(pl.col("least").min(), pl.col("budgeted").any(), sees=sees)


def _with_settled(question: Question, decided: Decided, job: Job) -> Decided:
    """Suspects gain what a moderator has `settled`.

    One that was cleared is `clear` and keeps its score, so it joins no group either.
    """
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
