"""`--method lstm`: a recurrent network learns real tracks against injected ones."""

import math
from dataclasses import dataclass
from functools import partial
from statistics import NormalDist

import numpy as np
import polars as pl

from playtell import progress
from playtell.detectors.anomalies.answer import Examined, answer_from, without_exempt
from playtell.detectors.base import Answer, Detector, Job
from playtell.detectors.folds import fold_numbers, thinned
from playtell.detectors.verdicts import levels
from playtell.errors import InputError
from playtell.papers.lstm.segments import SEGMENT, Scaler, Segments, network
from playtell.signals import Dataset
from playtell.signals.events import run_offsets
from playtell.signals.meter import duration
from playtell.signals.movement.evidence import replays, usual_speeds
from playtell.signals.movement.injection import SCHEDULES, SHARES, inject_sessions, runs_of
from playtell.signals.movement.stretches import described
from playtell.signals.segments import each, highest, offsets_of, owners, ranges

SIGNAL = "movement"
FOLDS = 5
SMOOTHING = 16
"""A step's score is the mean log-odds of this many steps up to it."""

_SAMPLE_ACCOUNTS, _SAMPLE_ROWS = 200, 1_000_000
_MOST_SEGMENTS = 8_000
_FEWEST_SEGMENTS = 20
_FEWEST_SESSIONS = 2
_JUMP_SPEED = 4
"""A stretch is called a teleport if a step in it is this many times faster than players run."""


@dataclass(frozen=True)
class FittedLstm:
    scaler: Scaler
    weights: dict[str, np.ndarray]
    mean: float
    """Of the scores of normal sessions that the network was not trained on."""
    deviation: float
    usual_speeds: list[float]

    def scores(self, segments: Segments) -> np.ndarray:
        return smoothed(segments.log_odds(self.weights), segments.tracks.steps.pieces)

    def deviations(self, scores: np.ndarray) -> np.ndarray:
        return (scores - self.mean) / self.deviation


class Lstm(Detector[FittedLstm]):
    question = "anomalies"
    fitted_type = FittedLstm

    def signals(self, data: Dataset) -> list[str]:
        return [SIGNAL] if SIGNAL in data.logs.tables else []

    def fit(self, job: Job) -> FittedLstm:
        trainer = network()
        data = job.history if job.history and self.signals(job.history) else job.data
        rows = without_exempt(data.events(SIGNAL).sample(_SAMPLE_ACCOUNTS, _SAMPLE_ROWS), job)
        scaler, rng = Scaler.of(rows, job.options.inputs), np.random.default_rng(0)
        offsets = run_offsets(rows, "account")
        held = each(fold_numbers(rows["account"].gather(offsets[:-1]), job.options.folds or FOLDS) == 0, offsets)
        training, validation = (_examples(scaler, rows.filter(side), rng) for side in (~held, held))
        if min(len(training[0]), len(validation[0])) < _FEWEST_SEGMENTS:
            raise _too_little()
        with progress.stage("Training the network", trainer.MOST_EPOCHS) as advance:
            weights = trainer.train(training, validation, advance)
        normal = scaler.segments(rows.filter(held))
        peaks = _session_peaks(normal, smoothed(normal.log_odds(weights), normal.tracks.steps.pieces))
        peaks = peaks[~np.isnan(peaks)]
        if len(peaks) < _FEWEST_SESSIONS:
            raise _too_little()
        usual = usual_speeds(normal.tracks, scaler.scale)
        return FittedLstm(scaler, weights, float(peaks.mean()), float(peaks.std(ddof=1)) or 1.0, usual)

    def score(self, fitted: FittedLstm, job: Job) -> Answer:
        network()
        events = job.data.events(SIGNAL)
        parts = events.by_account.map(partial(_examine_part, fitted, levels(job.options.false_alarms)[0]))
        sessions, stretches = (pl.concat(frames) for frames in zip(*parts, strict=True))
        illustrate = partial(replays, events, fitted.scaler.scale, usual=fitted.usual_speeds)
        note = (
            "The LSTM's thresholds take normal scores to be normally distributed, and it does not excuse respawns or "
            "portals: expect more false alarms than the budget, and check them with playtell evaluate."
        )
        return answer_from(job, {SIGNAL: Examined(sessions, stretches, illustrate, [note])})


def smoothed(odds: np.ndarray, pieces: np.ndarray) -> np.ndarray:
    """NaN until a piece has enough steps."""
    total = np.append(0, np.cumsum(odds))
    step = np.arange(len(odds))
    means = (total[step + 1] - total[(step + 1 - SMOOTHING).clip(0)]) / SMOOTHING
    return np.where(step + 1 - each(pieces[:-1], pieces) >= SMOOTHING, means, np.nan)


def _too_little() -> InputError:
    return InputError(
        f"There is too little movement to train the LSTM: a fifth of the accounts must have {_FEWEST_SESSIONS} "
        f"sessions and {_FEWEST_SEGMENTS * SEGMENT} positions between them."
    )


def _examples(scaler: Scaler, rows: pl.DataFrame, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Segments of sessions with every kind, schedule and share of anomaly, as many with one as without."""
    tracks = scaler.scale.tracks(rows)
    count = tracks.sessions.height
    injected = inject_sessions(tracks, scaler.scale, rng.choice(SCHEDULES, count), rng.choice(SHARES, count), rng)
    segments = scaler.segments(injected)
    y = segments.labels(injected["injected"].to_numpy())
    anomalous = (y == 1).any(axis=1)
    chosen = np.concatenate([thinned(np.flatnonzero(side), _MOST_SEGMENTS // 2) for side in (anomalous, ~anomalous)])
    return segments.x[chosen], y[chosen]


def _session_peaks(segments: Segments, scores: np.ndarray) -> np.ndarray:
    tracks = segments.tracks
    peaks = np.full(tracks.sessions.height, np.nan)
    np.fmax.at(peaks, owners(np.searchsorted(tracks.steps.last, tracks.offsets)), scores)
    return peaks


def _surprise(deviations: np.ndarray) -> np.ndarray:
    from scipy.special import log_ndtr

    return -log_ndtr(-deviations) / math.log(10)


def _examine_part(fitted: FittedLstm, review: float, rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    segments, scale = fitted.scaler.segments(rows), fitted.scaler.scale
    tracks = segments.tracks
    deviations = fitted.deviations(fitted.scores(segments))
    # No run crosses into the next piece, whose first steps have no score.
    raised, stop = runs_of(deviations >= -NormalDist().inv_cdf(10**-review)).T
    first, peaks = raised - SMOOTHING + 1, _highest_between(deviations, raised, stop)
    jumps = _highest_between(np.abs(tracks.steps.velocity), first, stop) > _JUMP_SPEED * scale.top
    stretches = described(tracks, scale, first, stop)
    reasons = [
        f"The network scores {duration(seconds)} of movement {peak:.1f} deviations above normal play"
        for seconds, peak in zip(stretches["end"] - stretches["start"], peaks, strict=True)
    ]
    stretches = stretches.with_columns(
        kind=pl.when(pl.Series(jumps)).then(pl.lit("teleport")).otherwise("kind"),
        surprise=_surprise(peaks),
        capped=False,
        reason=pl.Series(reasons, dtype=pl.String),
    )
    return tracks.sessions.with_columns(surprise=_surprise(_session_peaks(segments, deviations))), stretches


def _highest_between(values: np.ndarray, first: np.ndarray, stop: np.ndarray) -> np.ndarray:
    return highest(values[ranges(first, stop - first)], offsets_of(stop - first))
