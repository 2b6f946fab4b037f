"""What a signal can count without a learner, such as 94 of 100 messages from one template, with its own reasons."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from playtell.learning.calibration import FLAG, REVIEW, Calibrator
from playtell.pictures import Picture
from playtell.scorers import TOO_LITTLE, Evidence, Job, Scorer, calibrated
from playtell.scorers.classifier.examples import Classes, Examples, learn, measure
from playtell.scorers.classifier.explanations import illustrate, marks_of
from playtell.signals import Learned
from playtell.signals.meter import Counted
from playtell.signals.registry import meter_of

TOLERATED = "the banned accounts mostly do not do this, so it may be a program that your team allows"
_AFTER_THE_BANNED = (REVIEW + FLAG) / 2
"""Such an account is still queued, behind those that are plainly of the banned kind."""
_EVEN, _FAR = np.log10(2), 200
"""The surprise of no evidence either way, and the nats at which the curve ends on each side."""


@dataclass(frozen=True)
class SignalCounts:
    learned: Learned
    population: Learned
    calibrator: Calibrator
    cap: str | None


class Counts(Scorer[dict[str, SignalCounts]]):
    name, record = "counts", dict[str, SignalCounts]

    def signals(self, job: Job) -> list[str]:
        return [signal.name for signal in job.data.signals if signal.meter and signal.meter.counts]

    def expect(self, fitted: dict[str, SignalCounts] | None, job: Job) -> None:
        for signal in self.signals(job):
            if fitted is None or signal in fitted:
                meter = meter_of(signal)
                learned = fitted[signal].learned if fitted else learn(job, signal, meter)
                job.data.events(signal).parts.expect(partial(meter.tally, learned, bool(fitted) and job.partial))

    def fit(self, job: Job) -> dict[str, SignalCounts]:
        return self.cross_fit(job)[0]

    def cross_fit(self, job: Job) -> tuple[dict[str, SignalCounts], list[Evidence]]:
        """The levels are the signal's, but no evidence claims to be rarer than it is among known innocents."""
        fitted, evidence = {}, []
        for signal in self.signals(job):
            examples = measure(job, signal, meter_of(signal))
            counted = examples.meter.count(job.data.events(signal), examples.learned)
            review, flag = counted.levels
            calibrator = Calibrator(
                np.array([-_FAR, -1, 0, review, flag, flag + _FAR]),
                np.array([0, _EVEN / 2, _EVEN, REVIEW, FLAG, FLAG + _FAR / np.log(10)]),
            )
            classes, labelled, cap = Classes.of(job, examples.accounts), Classes.of(job, counted.accounts), None
            nats = counted.accounts["nats"].to_numpy()
            if classes.innocents_known:
                calibrator = calibrator.checked(nats[labelled.human])
            elif classes.learnable and np.median(nats[labelled.bot]) < review:
                calibrator, cap = calibrator.below(_AFTER_THE_BANNED, REVIEW), TOLERATED
            fitted[signal] = SignalCounts(examples.learned, counted.population, calibrator, cap)
            evidence.append(_evidence(job, examples, counted, fitted[signal]))
        return fitted, evidence

    def score(self, fitted: dict[str, SignalCounts], job: Job) -> list[Evidence]:
        evidence = []
        for signal in filter(fitted.__contains__, self.signals(job)):
            model = fitted[signal]
            examples = measure(job, signal, meter_of(signal), model.learned)
            population = model.population if job.partial else None
            counted = examples.meter.count(job.data.events(signal), model.learned, population)
            evidence.append(_evidence(job, examples, counted, model))
        return evidence


def _evidence(job: Job, examples: Examples, counted: Counted, model: SignalCounts) -> Evidence:
    # Few counts do not show that an account is clear, so they take no share of the budget either.
    rows = calibrated(counted.accounts.filter(pl.col("nats") > -np.inf).rename({"nats": "raw"}), model.calibrator)
    doubt = pl.col("doubt") if "doubt" in rows.columns else pl.lit(None, pl.String)
    rows = rows.with_columns(
        pl.col("cap").fill_null(pl.lit(model.cap, pl.String)),
        weight=0.0,
        blind=doubt.fill_null(TOO_LITTLE),
        least=pl.when(doubt.is_not_null()).then(pl.lit("unknown")),
    )
    explain, draw = partial(_explain, examples, counted), partial(_illustrate, job, examples, counted)
    return Evidence([examples.signal], rows, explain, draw)


def _explain(examples: Examples, counted: Counted, rows: pl.DataFrame) -> pl.DataFrame:
    measured = examples.accounts.select("account", marks=marks_of(examples.accounts))
    measured = rows.select("account").join(measured, on="account", how="left", maintain_order="left")
    marks = pl.concat_list(pl.lit(measured["marks"]).fill_null([]), "mark").list.drop_nulls()
    return rows.select(grounds=counted.explain(rows["account"]), marks=marks)


def _illustrate(
    job: Job, examples: Examples, counted: Counted, rows: pl.DataFrame, findings: pl.DataFrame
) -> list[list[Picture]]:
    both = zip(counted.illustrate(rows["account"]), illustrate(job, examples, rows, findings), strict=True)
    return [own + usual for own, usual in both]
