"""The bots detector: each signal scored apart, fused, then calibrated."""

from dataclasses import dataclass, replace

import numpy as np

from playtell.detectors.base import Answer, Detector, Job
from playtell.detectors.bots.answer import bots_answer, fused_surprise
from playtell.detectors.bots.curves import FLAG, REVIEW, Curve, measured_curve
from playtell.detectors.bots.examined import Examined
from playtell.detectors.bots.study import SignalModel, Study
from playtell.errors import InputError
from playtell.signals import Dataset


@dataclass(frozen=True)
class BotsModel:
    signals: dict[str, SignalModel]
    curve: Curve | None
    """From the fused surprise of known innocents, where several signals were fused."""


class Bots(Detector[BotsModel]):
    question = "bots"
    fitted_type = BotsModel

    def signals(self, data: Dataset) -> list[str]:
        return [signal.name for signal in data.signals if signal.meter]

    def fit(self, job: Job) -> BotsModel:
        model, _, notes = self._learn(job)
        if job.options.only and not any(each.opinions for each in model.signals.values()):
            raise InputError(notes[-1])
        return model

    def scan(self, job: Job) -> Answer:
        model, examined, notes = self._learn(job)
        return _answer(job, model, examined, notes)

    def score(self, fitted: BotsModel, job: Job) -> Answer:
        present = [signal for signal in job.data.signals if signal.meter]
        if not any(signal.name in fitted.signals for signal in present):
            raise InputError(f"The model knows bots by {', '.join(fitted.signals)}, which these logs do not have.")
        models, examined, notes, studies = {}, [], [], []
        for signal in present:
            if signal.meter is None or signal.name not in fitted.signals:
                notes.append(f"The {signal.name} data was not examined: the model was trained without any.")
                continue
            trained = fitted.signals[signal.name]
            study = Study(job, signal.name, signal.meter, trained.learned)
            if [feature.name for feature in study.examples.features] != trained.features:
                raise InputError(f"The model's {signal.name} features are not this signal's: train it again.")
            models[signal.name], scores = study.apply(trained)
            examined.append(study.examine(models[signal.name], scores))
            notes += study.notes
            studies.append(study)
        return replace(
            _answer(job, BotsModel(models, fitted.curve), examined, notes),
            drift={study.signal: study.drift for study in studies if study.drift is not None},
            drifted=any(study.recalibrated for study in studies),
        )

    def _learn(self, job: Job) -> tuple[BotsModel, list[Examined], list[str]]:
        models, examined, notes = {}, [], []
        for signal in job.data.signals:
            if signal.meter:
                study = Study(job, signal.name, signal.meter)
                models[signal.name], scores = study.learn()
                examined.append(study.examine(models[signal.name], scores))
                notes += study.notes
        curve = None
        if job.labels and len(models) > 1 and any(model.innocents for model in models.values()):
            innocents = fused_surprise(examined, job.labels.accounts("human"))
            curve = measured_curve(innocents[~np.isnan(innocents)]).held_back(REVIEW, FLAG)
        return BotsModel(models, curve), examined, notes


def _answer(job: Job, model: BotsModel, examined: list[Examined], notes: list[str]) -> Answer:
    counts = [each.innocents for each in model.signals.values() if each.opinions]
    if not counts or not all(counts):
        return bots_answer(job, examined, "estimated", notes, model.curve)
    how = f"The false-alarm rate was measured on {min(counts):,} known innocents"
    if (min(counts) + 1) * job.options.false_alarms < 1:
        how += f". They support only 1 in {min(counts) + 1:,}; beyond that it is extrapolated"
    return bots_answer(job, examined, "measured", [f"{how}.", *notes], model.curve)
