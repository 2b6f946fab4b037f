"""Measures that need no learner, such as strokes replayed from a recording."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from playtell.learning.calibration import Calibrator
from playtell.scorers import TOO_LITTLE, Evidence, Job, Scorer, calibrated, require_measured
from playtell.scorers.classifier import EXCUSABLE
from playtell.scorers.classifier.examples import Classes, measure
from playtell.scorers.classifier.explanations import illustrate, marks_of, worded
from playtell.signals import Feature, Learned
from playtell.signals.registry import meter_of

TELL_SURPRISE = 4
"""At a typical program's value. Halfway there is one innocent in a hundred, and three quarters one in a thousand."""


@dataclass(frozen=True)
class Tell:
    sign: float
    """-1 where programs lie lower than people."""
    calibrator: Calibrator
    typical: float
    cap: str | None


@dataclass(frozen=True)
class SignalTells:
    learned: Learned
    tells: dict[str, Tell]
    """By the features' IDs."""


class Tells(Scorer[dict[str, SignalTells]]):
    name, record = "tells", dict[str, SignalTells]

    def signals(self, job: Job) -> list[str]:
        return [signal.name for signal in job.data.signals if signal.meter]

    def fit(self, job: Job) -> dict[str, SignalTells]:
        """Each tell has its declared scale, but none claims to be rarer than it is among known innocents."""
        fitted = {}
        for signal in self.signals(job):
            examples = measure(job, signal, meter_of(signal))
            declared = {f: f.scale for f in examples.meter.features(examples.learned) if f.scale}
            if not declared:
                continue
            classes, fitted[signal] = Classes.of(job, examples.accounts), SignalTells(examples.learned, {})
            for feature, (person, program) in declared.items():
                sign, values = float(np.sign(program - person)), examples.accounts[feature.name].cast(float).to_numpy()
                ordinary = values[classes.negative & ~np.isnan(values)]
                calibrator = Calibrator.declared(
                    sign * person, abs(program - person) / TELL_SURPRISE, 2 * TELL_SURPRISE
                )
                if classes.innocents_known and len(ordinary):
                    calibrator = calibrator.checked(sign * ordinary)
                typical = float(np.median(ordinary)) if len(ordinary) else np.nan
                fitted[signal].tells[feature.name] = Tell(
                    sign, calibrator, typical, EXCUSABLE if feature.excusable else None
                )
        return fitted

    def score(self, fitted: dict[str, SignalTells], job: Job) -> list[Evidence]:
        evidence = []
        for signal in filter(fitted.__contains__, self.signals(job)):
            examples = measure(job, signal, meter_of(signal), fitted[signal].learned)
            features = {feature.name: feature for feature in examples.meter.features(examples.learned)}
            require_measured(f"{signal} feature", fitted[signal].tells, features)
            for name, tell in fitted[signal].tells.items():
                rows = calibrated(
                    examples.accounts.with_columns(raw=tell.sign * pl.col(name).cast(float)), tell.calibrator
                )
                # A silent tell does not show that an account is clear, so it takes no share of the budget either.
                rows = rows.filter(pl.col("surprise").fill_nan(None) > 0)
                rows = rows.with_columns(weight=0.0, cap=pl.lit(tell.cap, pl.String), blind=pl.lit(TOO_LITTLE))
                explain = partial(_explain, features[name], tell.typical)
                evidence.append(Evidence([signal], rows, explain, partial(illustrate, job, examples)))
        return evidence


def _explain(feature: Feature, typical: float, rows: pl.DataFrame) -> pl.DataFrame:
    said = worded(feature, rows[feature.name].cast(float).to_numpy(), typical, rows)
    return rows.select(grounds=pl.concat_list(said).list.drop_nulls(), marks=marks_of(rows))
