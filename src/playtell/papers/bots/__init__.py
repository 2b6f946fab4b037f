"""The published bot methods: Kang et al. for chat, Kapadnis et al. for profiles, and an article on mouse and keys.

Each is one classifier a signal, with playtell's own calibration, reasons and pictures around it.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl
from scipy.special import expit, logit

from playtell import progress
from playtell.errors import InputError
from playtell.learning.calibration import Calibrator, from_labels
from playtell.learning.vectors import positions
from playtell.options import Options
from playtell.papers.bots.classifiers import CHAT_RULES, LEARNERS, PROFILE_RULES, rule_log_odds, signs
from playtell.papers.bots.learning import SELECTIONS, Pipeline, best_learner, clustered, held_out, trained
from playtell.papers.bots.overview import overview
from playtell.scorers import Evidence, Job, Scorer, calibrated
from playtell.scorers.classifier import DRIFTED, Features, by_rank, in_both
from playtell.scorers.classifier.estimator import ClassifierSettings
from playtell.scorers.classifier.examples import Classes, Examples, measure, without_label_copies
from playtell.scorers.classifier.explanations import evidence_of
from playtell.signals import Dataset, Learned, signal_named
from playtell.signals.registry import meter_of

NEED_LABELS = (*LEARNERS, "best")
FEWEST_TO_CLUSTER = 10
UNLABELLED = "with no labels from this population the method only ranks, unless --threshold is given"
_FEATURES_NAMED = 12


class TooFewExamples(InputError):
    """No signal has enough accounts, or enough labelled ones, for the method."""


@dataclass(frozen=True)
class PublishedClassifier:
    features: Features
    pipeline: Pipeline | None
    """None for the rules, which learn nothing."""
    calibrator: Calibrator
    offsets: dict[str, float]
    cap: str | None


@dataclass(frozen=True)
class PublishedRecord:
    signals: dict[str, PublishedClassifier]
    threshold: float | None
    settings: ClassifierSettings


Scored = tuple[Examples, PublishedClassifier, np.ndarray]


@dataclass
class PublishedBots(Scorer[PublishedRecord]):
    name, record = "published", PublishedRecord
    only_signal: str | None = None

    def signals(self, job: Job) -> list[str]:
        only = "profiles" if job.options.method == "rules" else self.only_signal
        return [name for name in published_signals(job.data) if only in (None, name)]

    def fit(self, job: Job) -> PublishedRecord:
        return self.cross_fit(job)[0]

    def cross_fit(self, job: Job) -> tuple[PublishedRecord, list[Evidence]]:
        options, method, scored, lacking = job.options, job.options.method, [], []
        check_options(options)
        if options.select and method not in NEED_LABELS:
            raise InputError(f"The method {method} takes no --select, which is for classifiers that use labels.")
        if method in NEED_LABELS and not job.labels:
            raise InputError(f"The method {method} learns from --labels; rules and kmeans need none.")
        for examples in of_families([published_features(job, name) for name in self.signals(job)], options):
            classes = Classes.of(job, examples.accounts)
            fewest = FEWEST_TO_CLUSTER if method == "kmeans" else 1
            if classes.learnable if method in NEED_LABELS else len(examples) >= fewest:
                with progress.stage(f"Running {method} on {examples.signal}"):
                    scored.append(_learn(job, examples, classes))
            else:
                lacking.append(examples.signal)
        who = "labelled accounts" if method in NEED_LABELS else "accounts"
        lack = f"Too few {who} have enough {' or '.join(lacking or job.data.logs.tables)} data for {method}."
        if not scored:
            raise TooFewExamples(lack)
        job.notes.extend([lack] if lacking else [])
        record = PublishedRecord(
            {each.signal: model for each, model, _ in scored}, options.threshold, ClassifierSettings()
        )
        return record, _evidence(job, scored, options.threshold)

    def score(self, fitted: PublishedRecord, job: Job) -> list[Evidence]:
        return _evidence(job, self._applied(fitted, job), job.options.threshold or fitted.threshold)

    def adapt(self, fitted: PublishedRecord, job: Job) -> list[Evidence]:
        scored = []
        for examples, model, raw in self._applied(fitted, job):
            if (model.features.drift(examples, raw, fitted.settings) or 0) > fitted.settings.most_drift:
                job.notes.append(f"The {examples.signal} data is unlike what the model learned from.")
                model = replace(model, calibrator=by_rank(raw), cap=DRIFTED)
            scored.append((examples, model, raw))
        return _evidence(job, scored, job.options.threshold or fitted.threshold)

    def _applied(self, fitted: PublishedRecord, job: Job) -> list[Scored]:
        check_options(job.options)
        if job.options.families or job.options.select:
            raise InputError("A model's features are fixed: give --families and --select to train, not with --model.")
        scored = []
        for signal in in_both(job, [signal.name for signal in job.data.signals], fitted.signals):
            model = fitted.signals[signal]
            examples = model.features.of(job, published_features(job, signal, model.features.learned))
            raw = (
                model.pipeline.scores(examples, fitted.settings)
                if model.pipeline
                else rule_log_odds(examples.features, examples.x)
            )
            scored.append((examples, model, examples.less_offsets(raw, model.offsets)))
        return scored


def usual_folds(signal: str) -> int:
    return 10 if signal == "chat" else 5


def check_options(options: Options) -> None:
    if options.select is not None and options.select not in SELECTIONS:
        raise InputError(f"There is no feature selection {options.select!r}: choose from {', '.join(SELECTIONS)}.")
    if options.threshold is not None and not 0 < options.threshold < 1:
        raise InputError(f"--threshold is a probability above 0 and below 1, not {options.threshold}.")
    if options.folds is not None and options.folds < 2:
        raise InputError(f"--folds is 2 or more, not {options.folds}.")


def published_signals(data: Dataset) -> list[str]:
    """The tables that the papers are about; without any, whichever can be measured."""
    return [each.name for each in data.signals if each.published] or [each.name for each in data.signals if each.meter]


def published_features(job: Job, signal: str, learned: Learned | None = None) -> Examples:
    """The rules get the profile features that they name, with those of the account's chat if there is any."""
    own = measure(job, signal, signal_named(signal).published or meter_of(signal), learned)
    if job.options.method != "rules" or signal != "profiles":
        return own
    own = _named(own, {rule.feature for rule in PROFILE_RULES})
    for meter in filter(None, (signal_named("chat").published, meter_of("chat"))) if job.data.has("chat") else ():
        chat = _named(measure(replace(job, notes=[]), "chat", meter), {rule.feature for rule in CHAT_RULES})
        values = np.vstack([chat.by_account, np.full(len(chat.features), np.nan, np.float32)])
        features = [*own.features, *(feature.alone() for feature in chat.features)]
        own = replace(
            own, features=features, x=np.c_[own.x, values[positions(own.accounts["account"], chat.accounts["account"])]]
        )
    return own


def of_families(signals: Sequence[Examples], options: Options) -> list[Examples]:
    """Only the features of the `families`, if any are named, and only the signals that have some."""
    known = dict.fromkeys(feature.family for each in signals for feature in each.features)
    options.check_families(known)
    wanted = options.families or known
    kept = [_named(each, {feature.name for feature in each.features if feature.family in wanted}) for each in signals]
    return [each for each in kept if each.features]


def _named(examples: Examples, names: Collection[str]) -> Examples:
    return examples.for_inputs([each for each in examples.inputs if each.name in names])


def _learn(job: Job, examples: Examples, classes: Classes) -> Scored:
    examples = without_label_copies(job, examples, classes) if classes.learnable else examples
    method, select, folds = job.method, job.options.select, job.options.folds or usual_folds(examples.signal)
    pipeline = clustered(examples) if method == "kmeans" else None
    if method == "best":
        method, raw = best_learner(select, examples, classes, folds)
        job.notes.append(f"The best classifier for the {examples.signal} data was {method}.")
    elif method in LEARNERS:
        raw = held_out(method, select, examples, classes, folds)
    else:
        raw = pipeline.scores(examples) if pipeline else rule_log_odds(examples.features, examples.x)
    if method in LEARNERS:
        pipeline = trained(method, select, examples, classes.bot, classes.negative)
    if select and pipeline:
        names = [examples.features[column].name for column in pipeline.cleaning.columns]
        listed = ", ".join(names[:_FEATURES_NAMED]) + (" and others" if len(names) > _FEATURES_NAMED else "")
        job.notes.append(f"Selection by {select} kept {len(names)} of {len(examples.features)} features: {listed}.")
    offsets = examples.cohort_offsets(raw, classes.negative)
    bots, raw = raw[classes.bot], examples.less_offsets(raw, offsets)
    others = raw[classes.negative & ~np.isnan(raw)]
    calibrator = from_labels(bots, others, classes.innocents_known) if classes.learnable else by_rank(raw)
    features = Features(examples.learned, examples.inputs, examples.reference(classes.negative))
    cap = None if classes.learnable else UNLABELLED
    return examples, PublishedClassifier(features, pipeline, calibrator, offsets, cap), raw


def _evidence(job: Job, scored: Sequence[Scored], threshold: float | None) -> list[Evidence]:
    evidence = []
    for examples, model, raw in scored:
        rows = calibrated(pl.DataFrame({"raw": raw}), model.calibrator).with_columns(cap=pl.lit(model.cap, pl.String))
        if threshold is not None:
            rows = rows.select(
                "raw",
                "surprise",
                least=pl.when(pl.col("raw").fill_nan(None) >= logit(threshold)).then(pl.lit("flagged")),
            )
        weigh = model.pipeline.weigh if model.pipeline else lambda examples: signs(examples.features, examples.x)
        evidence.append(
            replace(evidence_of(job, examples, rows, model.features.reference, weigh), budgeted=threshold is None)
        )
    if threshold is not None:
        job.notes.insert(
            0, f"Accounts are flagged from a probability of {threshold:g}, so the false-alarm budget does not apply."
        )
    elif caps := [model.cap for _, model, _ in scored if model.cap]:
        job.notes.insert(0, f"It stops at review, because {caps[0]}.")
    odds = pl.concat(each.rows.select("account", "raw") for each in evidence).fill_nan(None).group_by("account").max()
    details = odds.select("account", probability=pl.Series(expit(odds["raw"].to_numpy())).fill_nan(None).round(9))
    pictures = partial(overview, job, [examples for examples, _, _ in scored])
    return [replace(evidence[0], details=details, overview=pictures), *evidence[1:]]
