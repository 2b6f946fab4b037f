"""`--method lstm`: a recurrent network learns real tracks against injected ones."""

import math
from dataclasses import dataclass
from functools import partial
from statistics import NormalDist
from types import ModuleType

import numpy as np
import polars as pl

from playtell import progress
from playtell.errors import InputError, import_extra
from playtell.learning.calibration import REVIEW
from playtell.learning.sampling import fold_numbers, stratified
from playtell.prose import reason, reason_lists
from playtell.scorers import Evidence, Job, Scorer
from playtell.scorers.stretches import SIGNAL, stretch_evidence
from playtell.signals.events import run_offsets
from playtell.signals.meter import duration
from playtell.signals.movement.evidence import usual_speeds
from playtell.signals.movement.forgeries import SCHEDULES, SHARES, inject_sessions, true_runs
from playtell.signals.movement.scale import Scale
from playtell.signals.movement.stretches import described
from playtell.signals.movement.tracks import Tracks
from playtell.signals.shared.segments import each, highest, offsets_of, owners, ranges

SEGMENT = 32
INPUTS = ("velocities", "positions")

_CHANGE_GAIN = 10


def network() -> ModuleType:
    return import_extra("playtell.papers.lstm.network", "lstm")


@dataclass(frozen=True)
class Segments:
    tracks: Tracks
    x: np.ndarray
    """Segments by steps by inputs. The last segment of each piece is padded."""
    place: np.ndarray
    """Where each of the tracks' steps lies, counting through the segments."""

    def log_odds(self, weights: dict[str, np.ndarray]) -> np.ndarray:
        return network().log_odds(weights, self.x).ravel()[self.place].astype(np.float64)

    def labels(self, of_rows: np.ndarray) -> np.ndarray:
        y = np.full(self.x.shape[:2], np.nan, np.float32)
        y.ravel()[self.place] = of_rows[self.tracks.steps.last]
        return y


@dataclass(frozen=True)
class Scaler:
    inputs: str
    scale: Scale
    centre: tuple[float, float]
    spread: float

    @classmethod
    def of(cls, rows: pl.DataFrame, inputs: str | None) -> "Scaler":
        if inputs not in (None, *INPUTS):
            raise InputError(f"--inputs is {' or '.join(INPUTS)}, not {inputs!r}.")
        x, y = rows.select(pl.col("x", "y").mean().fill_null(0)).row(0)
        spread = max(rows.select(pl.col("x", "y").std().fill_null(0)).row(0)) or 1.0
        return cls(inputs or INPUTS[0], Scale.measure(rows), (x, y), spread)

    def segments(self, rows: pl.DataFrame) -> Segments:
        """No speed limit is applied: the network has to see a jump for itself."""
        tracks = Tracks.of(rows, self.scale.interval, self.scale.period, top=0.0)
        steps = tracks.steps
        sizes = np.diff(steps.pieces)
        padded = -(-sizes // SEGMENT) * SEGMENT
        place = ranges(np.cumsum(padded) - padded, sizes)
        position = (tracks.position[steps.last] - complex(*self.centre)) / self.spread
        columns = [position.real, position.imag]
        if self.inputs == "velocities":
            now = (steps.velocity / self.scale.speed).astype(np.complex64)
            speed, going = np.abs(now), place % SEGMENT > 0
            changes = (speed - np.roll(speed, 1), np.abs(now - np.roll(now, 1)))
            columns += [np.arcsinh(values) for values in (now.real, now.imag, speed)]
            columns += [np.arcsinh(_CHANGE_GAIN * values) * going for values in changes]
        x = np.zeros((padded.sum(), len(columns)), np.float32)
        x[place] = np.stack(columns, axis=1, dtype=np.float32)
        return Segments(tracks, x.reshape(-1, SEGMENT, len(columns)), place)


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


class Lstm(Scorer[FittedLstm]):
    name, record = "lstm", FittedLstm

    def signals(self, job: Job) -> list[str]:
        return [SIGNAL] if job.data.has(SIGNAL) else []

    def fit(self, job: Job) -> FittedLstm:
        trainer = network()
        data = job.known_from(SIGNAL) or job.data
        rows = data.events(SIGNAL).sample(_SAMPLE_ACCOUNTS, _SAMPLE_ROWS)
        scaler, rng = Scaler.of(rows, job.options.inputs), np.random.default_rng(0)
        offsets = run_offsets(rows, "account")
        held = each(fold_numbers(np.arange(len(offsets) - 1), job.options.folds or FOLDS) == 0, offsets)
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

    def score(self, fitted: FittedLstm, job: Job) -> list[Evidence]:
        network()
        events = job.data.events(SIGNAL)
        parts = events.by_account.map(partial(_examine_part, fitted))
        sessions, stretches = (pl.concat(frames) for frames in zip(*parts, strict=True))
        job.notes.append(
            "The LSTM's thresholds take normal scores to be normally distributed, and it does not excuse respawns or "
            "portals: expect more false alarms than the budget, and check them with playtell evaluate."
        )
        return stretch_evidence(events, fitted.scaler.scale, fitted.usual_speeds, sessions, stretches)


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
    chosen = stratified(anomalous, ~anomalous, min(_MOST_SEGMENTS, 2 * max(anomalous.sum(), (~anomalous).sum())))
    return segments.x[chosen], y[chosen]


def _session_peaks(segments: Segments, scores: np.ndarray) -> np.ndarray:
    tracks = segments.tracks
    peaks = np.full(tracks.sessions.height, np.nan)
    np.fmax.at(peaks, owners(np.searchsorted(tracks.steps.last, tracks.offsets)), scores)
    return peaks


def _surprise(deviations: np.ndarray) -> np.ndarray:
    from scipy.special import log_ndtr

    return -log_ndtr(-deviations) / math.log(10)


def _examine_part(fitted: FittedLstm, rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    segments, scale = fitted.scaler.segments(rows), fitted.scaler.scale
    tracks = segments.tracks
    deviations = fitted.deviations(fitted.scores(segments))
    # No run crosses into the next piece, whose first steps have no score.
    raised, stop = true_runs(deviations >= -NormalDist().inv_cdf(10**-REVIEW)).T
    first, peaks = raised - SMOOTHING + 1, _highest_between(deviations, raised, stop)
    jumps = _highest_between(tracks.steps.speed, first, stop) > _JUMP_SPEED * scale.top
    stretches = described(tracks, scale, first, stop)
    reasons = [
        [reason("The network scores {} of movement {} deviations above normal play", duration(seconds), f"{peak:.1f}")]
        for seconds, peak in zip(stretches["end"] - stretches["start"], peaks, strict=True)
    ]
    stretches = stretches.with_columns(
        kind=pl.when(pl.Series(jumps)).then(pl.lit("teleport")).otherwise("kind"),
        surprise=_surprise(peaks),
        raw=peaks,
        grounds=reason_lists(reasons),
    )
    return tracks.sessions.with_columns(surprise=_surprise(_session_peaks(segments, deviations))), stretches


def _highest_between(values: np.ndarray, first: np.ndarray, stop: np.ndarray) -> np.ndarray:
    return highest(values[ranges(first, stop - first)], offsets_of(stop - first))
