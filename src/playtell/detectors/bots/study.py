"""One signal of one job: measured, forged, learned from and judged."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from playtell.detectors.base import Job
from playtell.detectors.bots import drift, untaught
from playtell.detectors.bots.curves import REVIEW, measured_curve
from playtell.detectors.bots.examined import Examined, tell_surprises
from playtell.detectors.bots.examples import Examples, some_of
from playtell.detectors.bots.fusion import fuse, stopped_at_review
from playtell.detectors.bots.known import Known, without_label_copies
from playtell.detectors.bots.opinion import Opinion
from playtell.detectors.bots.taught import learn_taught
from playtell.detectors.bots.typical import Typical
from playtell.detectors.bots.untaught import Forged, learn_untaught
from playtell.detectors.trees import Trees
from playtell.detectors.verdicts import levels
from playtell.runner import together
from playtell.signals import Events, Learned, Measures, Meter

MOST_FORGED = 400
TREES_EXPLAINED = 150
"""The first trees of an ensemble decide most, and reasons are wanted for many accounts."""
UNTAUGHT_SHARE = 0.25
"""Of a signal's budget, where a ban list teaches it too."""


@dataclass(frozen=True)
class SignalModel:
    learned: Learned
    features: list[str]
    typical: Typical
    opinions: list[Opinion]
    innocents: int
    """The known innocents that calibrated it; 0 where its rate is estimated."""
    portable: bool
    """Its thresholds were measured on sources that it had not seen."""


class Study:
    def __init__(self, job: Job, signal: str, meter: Meter, learned: Learned | None = None) -> None:
        self.job, self.signal, self.meter = job, signal, meter
        self.learned = meter.learn(job.data.events(signal)) if learned is None else learned
        measures = self._measure()
        self.notes = list(measures.notes)
        self.drift: float | None = None
        self.recalibrated = False
        self.examples = Examples.of(measures, meter.features(self.learned), meter.windowed)

    def learn(self) -> tuple[SignalModel, list[np.ndarray]]:
        """A model, and each opinion's raw scores from models that never saw the account."""
        known = Known.of(self.job, self.examples.accounts)
        teaches = known.teaches and bool(self.examples.features)
        if teaches:
            self.examples, notes = without_label_copies(self.examples, known)
            self.notes += notes
        elif known.bot.any():
            self.notes.append(f"Too few labelled accounts have {self.signal} data to learn from, so it went without.")
        typical = Typical.of(self.examples, known.contrast)
        measured = teaches and known.measured
        # Forgeries widen the bots where a model must carry over: to other generators of strokes, or to other sources.
        widened = self.examples.windowed or known.by_source
        shared = self._forge(known.contrast) if widened else None

        def from_labels() -> list[tuple[Opinion, np.ndarray]]:
            return [learn_taught(self.examples, known, shared)] if teaches else []

        def from_forgeries() -> list[tuple[Opinion, np.ndarray]]:
            forged = None if measured else shared if widened else self._forge(known.contrast)
            return [learn_untaught(self.examples, forged, typical, known.groups, ~known.bot)] if forged else []

        views = [view for some in together(from_labels, from_forgeries) for view in some]
        if not views:
            why = (
                "it needs labels" if len(self.examples) >= untaught.FEWEST_ACCOUNTS else "too few accounts have enough"
            )
            self.notes.append(f"Nothing could be learned from the {self.signal} data: {why}.")
        names = [feature.name for feature in self.examples.features]
        innocents = int(known.human.sum()) if measured else 0
        model = SignalModel(
            self.learned, names, typical, [view for view, _ in views], innocents, measured and known.by_source
        )
        return model, [scores for _, scores in views]

    def apply(self, model: SignalModel) -> tuple[SignalModel, list[np.ndarray]]:
        """Raw scores by a trained model, which is recalibrated if these accounts are unlike the ones it knows."""
        if self.job.partial:
            among_others = np.array([feature.batch for feature in self.examples.features], bool)
            self.examples = self.examples.with_values(among_others, model.typical.medians)
        scores = [opinion.raw_scores(self.examples, model.typical) for opinion in model.opinions]
        if self.job.partial or not scores or len(self.examples) < drift.FEWEST_ACCOUNTS:
            return model, scores
        self.drift = drift.shifted_share(self.examples, model.typical, scores[0])
        if self.drift <= drift.MOST_SHIFTED_SHARE:
            return model, scores
        self.recalibrated = True
        self.notes.append(
            f"These accounts' {self.signal} data is unlike what the model learned from, so the model can send an "
            "account to review but not flag it. Train on these logs to get flags."
        )
        if model.portable:
            return replace(model, opinions=[replace(opinion, review_only=True) for opinion in model.opinions]), scores
        everyone = np.ones(len(self.examples), bool)
        typical = Typical.of(self.examples, everyone)
        views = [
            (replace(opinion, curve=measured_curve(raw[~np.isnan(raw)]), review_only=True), raw)
            for opinion, raw in zip(model.opinions, scores, strict=True)
            if opinion.taught and not np.isnan(raw).all()
        ]
        if forged := self._forge(everyone):
            views.append(learn_untaught(self.examples, forged, typical, self.examples.accounts["account"], everyone))
        return replace(model, typical=typical, opinions=[view for view, _ in views], innocents=0), [
            raw for _, raw in views
        ]

    def examine(self, model: SignalModel, scores: list[np.ndarray]) -> Examined:
        examples, false_alarms = self.examples, self.job.options.false_alarms
        views = [
            stopped_at_review(opinion.curve(raw), self._stops(opinion, model.typical, raw), false_alarms)
            for opinion, raw in zip(model.opinions, scores, strict=True)
        ]
        shares = [1 - UNTAUGHT_SHARE if opinion.taught else UNTAUGHT_SHARE for opinion in model.opinions]
        surprise = fuse(views, shares) if views else np.full(len(examples), np.nan)
        for tell, values in zip(examples.tells, tell_surprises(examples).T, strict=True):
            # With no learner beside it, a tell that is silent does not show that the account is clear.
            speaks = np.where(np.isnan(surprise) & (values < REVIEW), np.nan, values)
            surprise = np.fmax(surprise, stopped_at_review(speaks, tell.excusable, false_alarms))
        weigh = partial(_weigh, [opinion.trees for opinion in model.opinions]) if views else None
        return Examined(self.signal, self.meter, self.learned, examples, model.typical, surprise, weigh)

    def _stops(self, opinion: Opinion, typical: Typical, scores: np.ndarray) -> np.ndarray | bool:
        """Whom an opinion may not flag: without labels, thin cases and those that a person's macro would explain."""
        if opinion.taught or opinion.review_only:
            return opinion.review_only
        examples = self.examples
        stops = examples.column("thin") > 0 if "thin" in examples.accounts.columns else np.zeros(len(examples), bool)
        excusable = np.array([feature.excusable for feature in examples.features])
        if excusable.any():
            high = opinion.curve(scores) >= levels(self.job.options.false_alarms)[0]
            excused = examples.only(high).with_values(excusable, typical.medians)
            limits = [np.inf if feature.beyond is None else feature.beyond for feature in examples.features]
            inhuman = (examples.by_account[high] >= limits).any(axis=1)
            stops[high] |= ~inhuman & (opinion.curve(opinion.raw_scores(excused, typical)) < REVIEW)
        return stops

    def _sources(self) -> list[tuple[int, Events]]:
        """Each is measured and forged apart: some features depend on who else is there, and on which columns are."""
        numbered = enumerate(self.job.sources or [self.job.data])
        return [(number, data.events(self.signal)) for number, data in numbered if self.signal in data.logs.tables]

    def _measure(self) -> Measures:
        parts = []
        for number, events in self._sources():
            part = self.meter.measure(events, self.learned)
            parts.append(replace(part, accounts=part.accounts.with_columns(source=pl.lit(number, pl.UInt16))))
        measures = Measures.concat(parts) if len(parts) > 1 else parts[0]
        accounts = (
            measures.accounts.unique("account", keep="first", maintain_order=True)
            if len(parts) > 1
            else measures.accounts
        )
        if self.job.labels:
            accounts = accounts.filter(~pl.col("account").is_in(self.job.labels.accounts("exempt").implode()))
        return replace(measures, accounts=accounts)

    def _forge(self, ordinary: np.ndarray) -> Forged | None:
        if ordinary.sum() < untaught.FEWEST_ACCOUNTS or not self.examples.features:
            return None
        accounts = self.examples.accounts["account"]
        chosen = self.examples.accounts.filter(some_of(ordinary, MOST_FORGED))
        parts = [
            self.meter.forgeries(events, self.learned, own)
            for number, events in self._sources()
            if len(own := chosen.filter(source=number)["account"])
        ]
        forged = [part for part in parts if part is not None]
        if not forged:
            return None
        measures = Measures.concat(forged)
        if measures.accounts["source"].n_unique() < untaught.FEWEST_ACCOUNTS:
            return None
        source = accounts.search_sorted(measures.accounts["source"]).to_numpy()
        return Forged(Examples.of(measures, self.meter.features(self.learned), self.meter.windowed), source)


def _weigh(trees: list[Trees], examples: Examples) -> np.ndarray:
    raised = Trees.sum([each.first(TREES_EXPLAINED) for each in trees]).contributions(examples.x)
    if np.array_equal(examples.owner, np.arange(len(examples))):
        return raised
    return np.column_stack([examples.pooled(column) for column in raised.T])
