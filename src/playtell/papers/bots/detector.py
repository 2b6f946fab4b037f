"""One published classifier a signal, with playtell's own verdicts, reasons and evidence around it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.special import expit, logit

from playtell import progress
from playtell.detectors.base import Answer, Detector, Job
from playtell.detectors.bots import drift
from playtell.detectors.bots.answer import bots_answer
from playtell.detectors.bots.cohorts import allowance_of, allowances
from playtell.detectors.bots.curves import Curve, calibrated, measured_curve
from playtell.detectors.bots.examined import Examined
from playtell.detectors.bots.examples import Examples
from playtell.detectors.bots.fusion import stopped_at_review
from playtell.detectors.bots.known import Known, check_labels, without_label_copies
from playtell.detectors.bots.typical import Typical
from playtell.detectors.verdicts import levels
from playtell.errors import InputError
from playtell.options import Options
from playtell.papers.bots.classifiers import LEARNERS
from playtell.papers.bots.learning import Pipeline, best_learner, clustered, held_out, trained
from playtell.papers.bots.measuring import Measured, for_rules, measure, of_families, published_signals
from playtell.papers.bots.overview import overview
from playtell.papers.bots.rules import rule_log_odds, signs
from playtell.papers.bots.selection import SELECTIONS
from playtell.signals import Dataset, Learned

NEED_LABELS = (*LEARNERS, "best")
FOLDS = 5
CHAT_FOLDS = 10
FEWEST_TO_CLUSTER = 10
_FEATURES_NAMED = 12


class TooFewExamples(InputError):
    """No signal has enough accounts, or enough labelled ones, for the method."""


@dataclass(frozen=True)
class SignalClassifier:
    learned: Learned
    features: list[str]
    typical: Typical
    pipeline: Pipeline | None
    """None for the rules, which learn nothing."""
    curve: Curve
    allowances: dict[str, float]
    innocents: int
    """The known innocents that calibrated it; 0 where its rate is estimated."""
    review_only: bool


@dataclass(frozen=True)
class PublishedModel:
    signals: dict[str, SignalClassifier]
    threshold: float | None


@dataclass(frozen=True)
class _Scored:
    measured: Measured
    model: SignalClassifier
    log_odds: np.ndarray
    notes: list[str]


class PublishedBots(Detector[PublishedModel]):
    question = "bots"
    fitted_type = PublishedModel

    def __init__(self, method: str, only_signal: str | None = None) -> None:
        super().__init__(method)
        self.only_signal = only_signal

    def signals(self, data: Dataset) -> list[str]:
        only = "profiles" if self.method == "rules" else self.only_signal
        return [name for name in published_signals(data) if only in (None, name)]

    def fit(self, job: Job) -> PublishedModel:
        scored, _ = self._learn(job)
        return PublishedModel({each.measured.signal: each.model for each in scored}, job.options.threshold)

    def scan(self, job: Job) -> Answer:
        return _answer(job, *self._learn(job), job.options.threshold)

    def score(self, fitted: PublishedModel, job: Job) -> Answer:
        check_options(job.options)
        if job.options.families or job.options.select:
            raise InputError("A model's features are fixed: give --families and --select to train, not with --model.")
        present = {name: model for name, model in fitted.signals.items() if name in job.data.logs.tables}
        if not present:
            raise InputError(f"The model knows bots by {', '.join(fitted.signals)}, which these logs do not have.")
        measured = self._measure(job, {name: model.learned for name, model in present.items()})
        scored = [_applied(job, each, present[each.signal]) for each in measured]
        return _answer(job, scored, [], job.options.threshold or fitted.threshold)

    def _measure(self, job: Job, learned: Mapping[str, Learned]) -> list[Measured]:
        if self.method == "rules":
            return [for_rules(job, learned.get("profiles"))]
        return [measure(job, name, learned.get(name)) for name in learned or self.signals(job.data)]

    def _learn(self, job: Job) -> tuple[list[_Scored], list[str]]:
        check_options(job.options)
        if job.options.select and self.method not in NEED_LABELS:
            raise InputError(f"The method {self.method} takes no --select, which is for classifiers that use labels.")
        if self.method in NEED_LABELS and not job.labels:
            raise InputError(f"The method {self.method} learns from --labels; rules and kmeans need none.")
        check_labels(job)
        scored, lacking = [], []
        for measured in of_families(self._measure(job, {}), job.options.families):
            known = Known.of(job, measured.examples.accounts)
            if known.teaches if self.method in NEED_LABELS else len(measured.examples) >= self._fewest_accounts:
                with progress.stage(f"Running {self.method} on {measured.signal}"):
                    scored.append(self._learn_signal(job.options, measured, known))
            else:
                lacking.append(measured.signal)
        who = "labelled accounts" if self.method in NEED_LABELS else "accounts"
        lack = f"Too few {who} have enough {' or '.join(lacking or job.data.logs.tables)} data for {self.method}."
        if not scored:
            raise TooFewExamples(lack)
        return scored, [lack] if lacking else []

    @property
    def _fewest_accounts(self) -> int:
        return FEWEST_TO_CLUSTER if self.method == "kmeans" else 1

    def _learn_signal(self, options: Options, measured: Measured, known: Known) -> _Scored:
        examples, notes = without_label_copies(measured.examples, known) if known.teaches else (measured.examples, [])
        pipeline: Pipeline | None
        if self.method in NEED_LABELS:
            folds, method = options.folds or usual_folds(measured.signal), self.method
            if method == "best":
                method, log_odds = best_learner(options.select, examples, known, folds)
                notes.append(f"The best classifier for the {measured.signal} data was {method}.")
            else:
                log_odds = held_out(method, options.select, examples, known, folds)
            pipeline = trained(method, options.select, examples, known.bot, known.contrast)
            notes += [_kept(options.select, examples, pipeline)] if options.select else []
        else:
            pipeline = clustered(examples) if self.method == "kmeans" else None
            log_odds = _log_odds(pipeline, examples)
        allowed = allowances(examples, log_odds, known.contrast)
        bots, log_odds = log_odds[known.bot], log_odds - allowance_of(examples, allowed)
        if known.teaches:
            curve = calibrated(bots, log_odds[known.contrast & ~np.isnan(log_odds)], known.measured)
        else:
            curve = _by_rank(log_odds)
        model = SignalClassifier(
            measured.learned,
            [feature.name for feature in examples.features],
            Typical.of(examples, known.contrast),
            pipeline,
            curve,
            allowed,
            int(known.human.sum()) if known.teaches and known.measured else 0,
            review_only=not known.teaches,
        )
        return _Scored(replace(measured, examples=examples), model, log_odds, notes)


def usual_folds(signal: str) -> int:
    return CHAT_FOLDS if signal == "chat" else FOLDS


def check_options(options: Options) -> None:
    if options.select is not None and options.select not in SELECTIONS:
        raise InputError(f"There is no feature selection {options.select!r}: choose from {', '.join(SELECTIONS)}.")
    if options.threshold is not None and not 0 < options.threshold < 1:
        raise InputError(f"--threshold is a probability above 0 and below 1, not {options.threshold}.")
    if options.folds is not None and options.folds < 2:
        raise InputError(f"--folds is 2 or more, not {options.folds}.")


def _log_odds(pipeline: Pipeline | None, examples: Examples) -> np.ndarray:
    return pipeline.scores(examples) if pipeline else rule_log_odds(examples.features, examples.x)


def _by_rank(log_odds: np.ndarray) -> Curve:
    """Among all the scanned accounts: hidden bots use up the budget, which errs on the side of the innocent."""
    return measured_curve(log_odds[~np.isnan(log_odds)])


def _kept(select: str, examples: Examples, pipeline: Pipeline) -> str:
    names = [examples.features[column].name for column in pipeline.cleaning.columns]
    listed = ", ".join(names[:_FEATURES_NAMED]) + (" and others" if len(names) > _FEATURES_NAMED else "")
    return f"Selection by {select} kept {len(names)} of {len(examples.features)} features: {listed}."


def _applied(job: Job, measured: Measured, model: SignalClassifier) -> _Scored:
    measured = measured.named(set(model.features))
    examples = measured.examples
    if missing := sorted(set(model.features) - {feature.name for feature in examples.features}):
        raise InputError(f"The model needs the feature {missing[0]}, which these logs do not give: train it again.")
    if job.partial:
        examples = examples.with_values(np.array([f.batch for f in examples.features], bool), model.typical.medians)
    measured, raw = replace(measured, examples=examples), _log_odds(model.pipeline, examples)
    log_odds = raw - allowance_of(examples, model.allowances)
    testable = not job.partial and len(examples) >= drift.FEWEST_ACCOUNTS
    if not testable or drift.shifted_share(examples, model.typical, raw) <= drift.MOST_SHIFTED_SHARE:
        return _Scored(measured, model, log_odds, [])
    model = replace(model, curve=_by_rank(raw), innocents=0, review_only=True)
    return _Scored(measured, model, log_odds, [f"The {measured.signal} data is unlike what the model learned from."])


def _answer(job: Job, scored: Sequence[_Scored], notes: list[str], threshold: float | None) -> Answer:
    false_alarms = job.options.false_alarms

    def examined(each: _Scored) -> Examined:
        model, measured = each.model, each.measured
        if threshold is None:
            surprise = stopped_at_review(model.curve(each.log_odds), model.review_only, false_alarms)
        else:
            surprise = _cut(each.log_odds - logit(threshold), false_alarms, len(scored))
        weigh = model.pipeline.weigh if model.pipeline else lambda examples: signs(examples.features, examples.x)
        return Examined(
            measured.signal, measured.meter, model.learned, measured.examples, model.typical, surprise, weigh
        )

    signals = [examined(each) for each in scored]
    is_measured = threshold is None and all(each.model.innocents for each in scored)
    notes = [
        _how(scored, threshold),
        *notes,
        *(note for each in scored for note in (*each.measured.notes, *each.notes)),
    ]
    answer = bots_answer(job, signals, "measured" if is_measured else "estimated", notes)
    accounts = answer.rows["account"]
    odds = [replace(own, surprise=each.log_odds).among(accounts) for own, each in zip(signals, scored, strict=True)]
    rows = answer.rows.with_columns(probability=pl.Series(expit(np.fmax.reduce(odds))).fill_nan(None).round(9))
    return replace(answer, rows=rows, overview=overview(job, [each.measured for each in scored], rows))


def _cut(excess: np.ndarray, false_alarms: float, signals: int) -> np.ndarray:
    """Surprise that keeps the ranking and, even after fusion, is `flagged` from an excess of 0 and `clear` below."""
    review, flag = levels(false_alarms)
    return np.where(excess >= 0, flag + math.log10(signals + 1) + excess, 0.99 * review / (1 + np.abs(excess)))


def _how(scored: Sequence[_Scored], threshold: float | None) -> str:
    if threshold is not None:
        return f"Accounts are flagged from a probability of {threshold:g}, so the false-alarm budget does not apply."
    if any(each.model.review_only for each in scored):
        return "With no labels from this population the method only ranks, and stops at review; --threshold flags."
    if innocents := min(each.model.innocents for each in scored):
        return (
            f"The false-alarm rate was measured on {innocents:,} known innocents, who support 1 in {innocents + 1:,}."
        )
    return "The false-alarm rate is estimated from the ban list."
