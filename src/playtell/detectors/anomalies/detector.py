"""The default method: rules for what cannot be done, and a learner for what people do not do."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from playtell.detectors.anomalies.answer import Examined, answer_from, without_exempt
from playtell.detectors.anomalies.learner import Learner, learn
from playtell.detectors.base import Answer, Detector, Job
from playtell.detectors.verdicts import levels
from playtell.signals import Dataset, Events, Learned
from playtell.signals.tracker import Points, Tracker

_SAMPLE_ROWS = 800_000
_FORGED_ROWS, _MOST_FORGINGS = 400_000, 4
_GLANCE_ROWS = 100_000
_SAMPLE_ACCOUNTS = (60, 5_000)
_ROUGH_ROWS, _ROUGH_EVERY = 1_000, 4
_FEWEST_TO_RELEARN = 8
_SHORT_OF_REVIEW = 0.999


@dataclass(frozen=True)
class Watch:
    """What was learned of one signal."""

    learned: Learned
    learner: Learner | None


@dataclass(frozen=True)
class FittedAnomalies:
    signals: dict[str, Watch]


class Anomalies(Detector[FittedAnomalies]):
    question = "anomalies"
    fitted_type = FittedAnomalies

    def signals(self, data: Dataset) -> list[str]:
        return list(_trackers(data))

    def fit(self, job: Job) -> FittedAnomalies:
        watches = {}
        for name, tracker in _trackers(job.data).items():
            history = job.history if job.history and name in job.history.logs.tables else None
            watches[name] = _watch(tracker, (history or job.data).events(name), job, clean=history is not None)
        return FittedAnomalies(watches)

    def score(self, fitted: FittedAnomalies, job: Job) -> Answer:
        examined = {
            name: _examine(tracker, fitted.signals.get(name), job.data.events(name), job)
            for name, tracker in _trackers(job.data).items()
        }
        return answer_from(job, examined)


def _trackers(data: Dataset) -> dict[str, Tracker]:
    return {signal.name: signal.tracker for signal in data.signals if signal.tracker}


def _sample(events: Events, job: Job, rows: int) -> pl.DataFrame:
    usual_size = max(float(np.median(events.sizes["rows"])), 1) if events.sizes.height else 1
    return without_exempt(events.sample(int(np.clip(rows / usual_size, *_SAMPLE_ACCOUNTS)), rows), job)


def _watch(tracker: Tracker, events: Events, job: Job, clean: bool) -> Watch:
    sample = _sample(events, job, _SAMPLE_ROWS)
    learned = tracker.learn(events, sample)
    rng = np.random.default_rng(0)
    rounds = int(np.clip(_FORGED_ROWS // max(sample.height, 1), 1, _MOST_FORGINGS))
    forged = Points.joined([tracker.forge(learned, sample, rng) for _ in range(rounds)])
    rough = tracker.roughen(learned, sample.filter(pl.int_range(pl.len()) // _ROUGH_ROWS % _ROUGH_EVERY == 0), rng)
    return Watch(learned, learn(tracker.survey(learned, sample).points, rough, forged, clean))


def _examine(tracker: Tracker, watch: Watch | None, events: Events, job: Job) -> Examined:
    notes, unsuited = [], False
    if watch is None:
        watch = _watch(tracker, events, job, clean=False)
    elif difference := tracker.difference(watch.learned, _sample(events, job, _GLANCE_ROWS)):
        # A few accounts that differ from the model may all be cheating, so they cannot replace it.
        unsuited = job.partial or events.sizes.height < _FEWEST_TO_RELEARN
        watch = watch if unsuited else _watch(tracker, events, job, clean=False)
        outcome = "anomalies stop at review" if unsuited else "playtell learned again from the scanned logs"
        notes.append(f"The model does not suit these logs ({difference}), so {outcome}.")
    if watch.learner is None:
        notes.append("There was too little play to learn what is natural, so only impossible moves were looked for.")
    parts = events.by_account.map(partial(_examine_part, tracker, watch, levels(job.options.false_alarms)[0]))
    sessions, stretches, landmarks = (pl.concat(frames) for frames in zip(*parts, strict=True))
    stretches = tracker.settle(watch.learned, stretches, landmarks).with_columns(pl.col("capped") | unsuited)
    illustrate = partial(tracker.illustrate, events, watch.learned)
    return Examined(sessions, stretches, illustrate, notes + tracker.notes(watch.learned))


def _examine_part(
    tracker: Tracker, watch: Watch, review: float, rows: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    survey = tracker.survey(watch.learned, rows)
    rest, first, last, surprise = _raised(watch.learner, survey.points, review)
    found = survey.describe(first, last).with_columns(surprise=surprise)
    impossible = survey.impossible.filter(pl.col("surprise") >= review)
    sessions = survey.points.sessions.with_columns(surprise=rest)
    return sessions, pl.concat([found, impossible], how="diagonal"), survey.landmarks


def _raised(learner: Learner | None, points: Points, review: float) -> tuple[np.ndarray, ...]:
    """Each session's surprise short of review; then the first point, the last point and the surprise of each stretch
    that reaches it."""
    rest = np.full(points.sessions.height, np.nan)
    if learner is None or not len(points.session):
        return rest, np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0)
    scores = learner.scores(points)
    high = scores > learner.edge
    first = np.union1d(points.runs[:-1], np.flatnonzero(high[1:] != high[:-1]) + 1)
    last, session = np.append(first[1:], len(high)) - 1, points.session[first]
    surprise = learner.surprise(learner.strengths(scores, first), np.bincount(points.session)[session])
    # With a lax budget the play between stretches could reach review, but it has no stretch to show.
    # Nor has a single point, which is too brief for anyone to check.
    reached = high[first] & (surprise >= review) & (last > first)
    np.fmax.at(rest, session, np.where(reached, 0, surprise.clip(max=_SHORT_OF_REVIEW * review)))
    return rest, first[reached], last[reached], surprise[reached]
