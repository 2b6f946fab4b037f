"""Boosted trees that tell programs from people, for each signal that has a meter."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from playtell.errors import InputError
from playtell.learning.calibration import FLAG, REVIEW, Calibrator, apart_from
from playtell.learning.drift import Reference
from playtell.learning.sampling import thinned
from playtell.learning.trees import Trees
from playtell.runner import together
from playtell.scorers import TOO_LITTLE, Evidence, Job, Scorer, calibrated
from playtell.scorers.classifier.estimator import ClassifierSettings, Estimator, Trained
from playtell.scorers.classifier.examples import (
    FEWEST_ACCOUNTS,
    Classes,
    Examples,
    Forged,
    Input,
    learn,
    measure,
    without_label_copies,
)
from playtell.scorers.classifier.explanations import evidence_of
from playtell.scorers.classifier.training import train_on_forgeries, train_on_labels
from playtell.signals import Learned
from playtell.signals.registry import meter_of, signal_named

DRIFTED = "these accounts are unlike those that the model learned from"
EXCUSABLE = "a person could do the same, as newcomers, users of macros and sharers of an account do"
_SOME_SESSIONS = "most of its play looks like a person's, so another device may explain the rest"
_DISPUTED = "some accounts labelled human look the same, although those labels are probably wrong"
_FEW_BANS = "there are too few bans to tell how often a person looks like this"
_TREES_EXPLAINED = 150
"""The first trees of an ensemble decide most, and reasons are wanted for many accounts."""
_MOST_TESTED_FOR_DRIFT = 5_000


@dataclass(frozen=True)
class Features:
    """What estimators take from one signal."""

    learned: Learned
    inputs: list[Input]
    reference: Reference
    own_drift: float = 0.0
    """What the test for drift gives on the accounts that were learned from, which is no drift."""

    def of(self, job: Job, examples: Examples) -> Examples:
        examples = examples.for_inputs(self.inputs)
        return examples.with_values((examples.each("batch") > 0) & job.partial, self.reference.medians)

    def drift(self, examples: Examples, raw: np.ndarray, settings: ClassifierSettings) -> float | None:
        """The share of the accounts' own features on which the least suspicious differ from the model's innocents."""
        if np.count_nonzero(~examples.scant) < settings.fewest_to_flag:
            return None
        if np.isnan(raw).mean() > 0.5:
            return 1.0
        calmest = (raw <= np.nanquantile(raw[~examples.scant], settings.calmest_share)) & ~examples.scant
        calm = examples.only(thinned(calmest, _MOST_TESTED_FOR_DRIFT))
        own = examples.each("batch") + examples.each("context") == 0
        return max(float(self.reference.drifted(calm.by_account)[own].mean()) - self.own_drift, 0) if own.any() else 0.0


@dataclass(frozen=True)
class SignalClassifier:
    features: Features
    estimators: list[Estimator]
    portable: bool
    """Its thresholds were measured on sources that it had not seen."""


@dataclass(frozen=True)
class ClassifierRecord:
    signals: dict[str, SignalClassifier]
    settings: ClassifierSettings


class Classifier(Scorer[ClassifierRecord]):
    name, record = "classifier", ClassifierRecord

    def signals(self, job: Job) -> list[str]:
        return [signal.name for signal in job.data.signals if signal.meter]

    def expect(self, fitted: ClassifierRecord | None, job: Job) -> None:
        for signal in self.signals(job):
            if signal_named(signal).table.events and (fitted is None or signal in fitted.signals):
                meter = meter_of(signal)
                learned = fitted.signals[signal].features.learned if fitted else learn(job, signal, meter)
                job.data.events(signal).parts.expect(partial(meter.measure_part, learned))

    def fit(self, job: Job) -> ClassifierRecord:
        return self.cross_fit(job)[0]

    def cross_fit(self, job: Job) -> tuple[ClassifierRecord, list[Evidence]]:
        record, evidence = ClassifierRecord({}, ClassifierSettings()), []
        for signal in self.signals(job):
            examples = measure(job, signal, meter_of(signal))
            classes = Classes.of(job, examples.accounts)
            if classes.learnable:
                examples = without_label_copies(job, examples, classes)
            reference = examples.reference(classes.negative)
            trained = _train(job, examples, classes, reference, record.settings)
            features = Features(examples.learned, examples.inputs, reference)
            if trained:
                features = replace(features, own_drift=features.drift(examples, trained[0][1], record.settings) or 0.0)
            portable = classes.learnable and classes.innocents_known and classes.by_folder
            record.signals[signal] = SignalClassifier(features, [estimator for estimator, _ in trained], portable)
            evidence += _evidence(job, examples, reference, trained, record.settings)
        return record, evidence

    def score(self, fitted: ClassifierRecord, job: Job) -> list[Evidence]:
        return self._applied(fitted, job, may_adapt=False)

    def adapt(self, fitted: ClassifierRecord, job: Job) -> list[Evidence]:
        return self._applied(fitted, job, may_adapt=True)

    def _applied(self, fitted: ClassifierRecord, job: Job, may_adapt: bool) -> list[Evidence]:
        evidence, settings = [], fitted.settings
        for signal in in_both(job, self.signals(job), fitted.signals):
            model = fitted.signals[signal]
            examples = model.features.of(job, measure(job, signal, meter_of(signal), model.features.learned))
            scored = [
                (each, each.raw_scores(examples, model.features.reference, settings)) for each in model.estimators
            ]
            if may_adapt:
                evidence += _adapted(job, examples, model, scored, settings)
            else:
                evidence += _evidence(job, examples, model.features.reference, scored, settings)
        return evidence


def in_both(job: Job, signals: Sequence[str], known: Collection[str]) -> list[str]:
    """Of the job's signals, those that a model knows."""
    if not set(signals) & set(known):
        raise InputError(f"The model knows bots by {', '.join(known)}, which these logs do not have.")
    unknown = [signal for signal in signals if signal not in known]
    job.notes.extend(f"The {name} data was not examined: the model was trained without any." for name in unknown)
    return [signal for signal in signals if signal in known]


def _train(
    job: Job, examples: Examples, classes: Classes, reference: Reference, settings: ClassifierSettings
) -> list[Trained]:
    supervised = classes.learnable and bool(examples.features)
    if classes.bot.any() and not supervised:
        job.notes.append(f"Too few labelled accounts have {examples.signal} data to learn from, so it went without.")
    # Forgeries widen the bots where a model must carry over: to other generators of strokes, or to other sources.
    widened = examples.meter.windowed or classes.by_folder
    shared = Forged.of(job, examples, classes.negative, supervised and classes.innocents_known) if widened else None

    def from_forgeries() -> list[Trained]:
        # Known generators of strokes say little of the next one, so there labels only add to what forgeries teach.
        if supervised and classes.innocents_known and not examples.meter.windowed:
            return []
        forged = shared if widened else Forged.of(job, examples, classes.negative)
        return [train_on_forgeries(examples, forged, reference, classes, settings)] if forged else []

    labelled, synthetic = together(
        lambda: [train_on_labels(examples, classes, shared, settings)] if supervised else [], from_forgeries
    )
    return labelled + synthetic


def _adapted(
    job: Job, examples: Examples, model: SignalClassifier, scored: list[Trained], settings: ClassifierSettings
) -> list[Evidence]:
    drift = model.features.drift(examples, scored[0][1], settings) if scored else None
    reference = model.features.reference
    adapted = drift is not None and drift > settings.most_drift
    if drift and adapted:
        job.notes.append(
            f"These accounts' {examples.signal} data is unlike what the model learned from, so what it learned can "
            "send an account to review but not flag it. A flag rests on fixed tells, or on what these logs teach alone."
        )
        everyone = np.ones(len(examples), bool)
        scored = [
            (replace(each, cap=DRIFTED, calibrator=replace(each.calibrator, innocents=0)), raw)
            for each, raw in scored
            if each.supervised and not np.isnan(raw).all()
        ]
        anew = partial(_discounted, drift) if model.portable else partial(_recalibrated, settings)
        scored = [(replace(each, calibrator=anew(each.calibrator, raw)), raw) for each, raw in scored]
        reference, unlabelled = examples.reference(everyone), Classes.of(replace(job, labels=None), examples.accounts)
        if forged := Forged.of(job, examples, everyone):
            scored.append(train_on_forgeries(examples, forged, reference, unlabelled, settings))
    return [
        replace(each, drift=drift, adapted=adapted) for each in _evidence(job, examples, reference, scored, settings)
    ]


def _discounted(drift: float, calibrator: Calibrator, _: np.ndarray) -> Calibrator:
    """Levels that held on other sources get as much of the budget as the share of features that have not shifted."""
    stricter = REVIEW - np.log10(max(1 - drift, 10**-REVIEW))
    return replace(calibrator, surprise=calibrator.surprise * REVIEW / stricter)


def _recalibrated(settings: ClassifierSettings, calibrator: Calibrator, raw: np.ndarray) -> Calibrator:
    """A group that stands well apart, where the model knows bots to be, is left out. It may be most of the accounts."""
    cut = apart_from(raw, settings.apart)
    if cut is not None and calibrator(np.median(raw[raw < cut])) < REVIEW <= calibrator(np.median(raw[raw >= cut])):
        return by_rank(raw[raw < cut])
    return by_rank(raw)


def by_rank(raw: np.ndarray) -> Calibrator:
    """Among all the scanned accounts: hidden bots use up the budget, which errs on the side of the innocent."""
    return replace(Calibrator.measured(raw[~np.isnan(raw)]), innocents=0)


def _evidence(
    job: Job, examples: Examples, reference: Reference, scored: Sequence[Trained], settings: ClassifierSettings
) -> list[Evidence]:
    if not scored:
        why = "it needs labels" if len(examples) >= FEWEST_ACCOUNTS else "too few accounts have enough"
        job.notes.append(f"Nothing could be learned from the {examples.signal} data: {why}.")
        return [Evidence([examples.signal], examples.accounts.select("account", blind=pl.lit(job.notes[-1][:-1])))]
    # Known innocents check the fused score, so beside them forgeries count as a tell does, and take no share.
    synthetic = 0 if any(each.calibrator.innocents for each, _ in scored) else settings.synthetic_share
    shares = [1 - synthetic if each.supervised else synthetic for each, _ in scored]
    unfamiliar = pl.when(pl.col("raw").is_nan()).then(pl.lit("Too few others have the same equipment to compare with"))
    evidence = []
    for (estimator, raw), share in zip(scored, shares, strict=True):
        rows = _calibrated(estimator, examples, raw, settings)
        cap = _caps(estimator, examples, reference, rows["surprise"].to_numpy(), settings)
        blind = (
            unfamiliar.when(pl.Series(examples.scant))
            .then(pl.lit(TOO_LITTLE))
            .otherwise(pl.lit(estimator.cap and estimator.cap.capitalize(), pl.String))
        )
        rows = _by_size(rows.with_columns(weight=share / sum(shares), cap=cap, blind=blind), examples.accounts)
        if estimator.flags_from is not None:
            unsupported = (pl.col("raw") < estimator.flags_from) & (pl.col("surprise") >= FLAG)
            rows = rows.with_columns(pl.col("cap").fill_null(pl.when(unsupported).then(pl.lit(_FEW_BANS))))
        if estimator.mislabelled_from is not None and not estimator.cap:
            disputed = (pl.col("raw").fill_nan(None) >= estimator.mislabelled_from) & (pl.col("surprise") < REVIEW)
            rows = rows.with_columns(
                least=pl.when(disputed).then(pl.lit("review")),
                cap=pl.when(disputed).then(pl.lit(_DISPUTED)).otherwise("cap"),
            )
        focus = partial(estimator.counted_windows, settings) if estimator.pooling else None
        evidence.append(evidence_of(job, examples, rows, reference, partial(_contributions, estimator.trees), focus))
    return evidence


def _calibrated(
    estimator: Estimator, examples: Examples, raw: np.ndarray, settings: ClassifierSettings
) -> pl.DataFrame:
    """Without what a score owes to scraps of sessions."""
    supported = raw.copy()
    if estimator.pooling and (scrappy := estimator.pooling.has_scraps(examples)).any():
        supported[scrappy] -= estimator.owed_to_scraps(settings, examples.only(scrappy))
    return calibrated(pl.DataFrame({"raw": supported}), estimator.calibrator).with_columns(raw=raw)


def _by_size(rows: pl.DataFrame, accounts: pl.DataFrame) -> pl.DataFrame:
    """Little data looks odd by chance, so it counts for its `support`. What then falls short of review is in doubt."""
    surprise, support = pl.col("surprise"), pl.lit(accounts.get_column("support", default=1.0))
    doubt = (surprise >= REVIEW) & (surprise * support < REVIEW)
    return rows.with_columns(
        surprise * support, blind=pl.col("blind").fill_null(pl.when(doubt).then(pl.lit(TOO_LITTLE)))
    )


def _caps(
    estimator: Estimator, examples: Examples, reference: Reference, surprise: np.ndarray, settings: ClassifierSettings
) -> pl.Expr:
    """Only some of its sessions stand out; or, without labels, it is thin or does what a person's macro does too."""
    high = surprise >= 1  # the lowest level for a flag that any budget has
    suspects, caps = examples.only(high), {}

    if estimator.cap or not high.any():
        return pl.lit(estimator.cap, pl.String)
    if estimator.pooling:
        counted = estimator.counted_windows(settings, suspects)
        caps[_SOME_SESSIONS] = suspects.pooled(counted.astype(float)) <= 0.5
    if not estimator.supervised and (excusable := examples.each("excusable") > 0).any():
        otherwise = estimator.raw_scores(suspects.with_values(excusable, reference.medians), reference, settings)
        limits = [np.inf if feature.beyond is None else feature.beyond for feature in examples.features]
        caps[EXCUSABLE] = ~(suspects.by_account >= limits).any(axis=1) & (estimator.calibrator(otherwise) < REVIEW)
    thin = suspects.marked("thin")
    caps["there is little data to go by"] = suspects.scant | (thin & (not estimator.supervised))
    causes = pl.repeat(None, len(examples), dtype=pl.String, eager=True)
    for cap, holds in reversed(caps.items()):
        causes.scatter(np.flatnonzero(high)[holds], cap)
    return pl.lit(causes)


def _contributions(trees: Trees, examples: Examples) -> np.ndarray:
    raised = trees.first(_TREES_EXPLAINED).contributions(examples.x)
    return np.column_stack([examples.pooled(column) for column in raised.T]) if len(raised) != len(examples) else raised
