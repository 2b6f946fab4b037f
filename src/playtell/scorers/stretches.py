"""Unnatural stretches of movement: a rule for what cannot be done, and trees for what people do not do."""

import math
import pickle
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from playtell.learning.boosting import ClassSample, boost
from playtell.learning.calibration import REVIEW, Calibrator
from playtell.learning.sampling import thinned, trimmed
from playtell.learning.trees import Trees
from playtell.runner import in_threads
from playtell.scorers import Evidence, Job, Scorer, calibrated
from playtell.scorers.folds import FOLDS, fold_of, odds_of, reading
from playtell.signals import Dataset, Events, Learned
from playtell.signals.events import stable_hash
from playtell.signals.movement import norms
from playtell.signals.movement.evidence import replays
from playtell.signals.movement.excuses import holds_a_key
from playtell.signals.movement.gait import Compass
from playtell.signals.movement.jumps import arrivals_of, jumps_of
from playtell.signals.movement.points import BLOCK, FEATURES, Points, forged_points, glitched_points, points_of
from playtell.signals.movement.scale import Scale
from playtell.signals.movement.stretches import described, explained

SIGNAL = "movement"

_GLANCE_ROWS = 100_000
_LEARNED_STEPS, _ROWS_TOGETHER = 400_000, 1_000
_FORGED_ROWS, _MOST_FORGINGS = 300_000, 4
_GLITCHED_SHARE = 0.25
_FEWEST_POINTS = 300
_LEVELS = 1024
_CLASSES = ((False, 1.0, 0.55), (False, 0.1, 0.06), (True, 0.5, 0.39))
"""The real, glitched and forged points: whether they are anomalies, their weight, and their most share of a fit."""
_ROUGH, _FINAL = (12_000, 20, 8), (32_000, 64, 28)
"""The points, trees and leaves of a fit: one that finds what to trim, and the model."""
_BOOSTING = {"learning_rate": 0.25, "extra_trees": False, "bin_construct_sample_cnt": 3_000}
_TRIMMED_ODDS, _LASTING_ODDS, _LASTING_POINTS = 2.0, -0.5, 11
_TRIMMED_SPELL, _TRIMMED_SESSION = 0.2, 0.05


@dataclass(frozen=True)
class StretchSettings:
    spell: int = 120
    """Points that count as one chance of a false alarm: about a minute, within which odd moves come together."""
    tail_shares: tuple[float, float] = (0.1, 0.02)
    """The tail is fitted through the scores that these shares of clean spells reach. Higher up, cheats may hide."""
    tail_scales: tuple[float, float] = (0.9, 1.15)
    """True log-odds would give a scale of 1. Much more comes from cheats among the real points."""
    plainly_forged: float = 5.5
    """A spell that peaks above these log-odds is not taken for clean."""
    few_spells: int = 40
    """A tail that rests on so few is made half as wide again."""
    edge: float = 1.5
    """A stretch lasts while the score stays this many tail scales above the level."""
    rare: float = 2.5
    lasting_gain: float = 0.1
    """Each point beyond `rare` scales adds this share of its excess. Trees give bounded scores, so by its peak alone
    nothing could be flagged in a session of many hours."""
    surprise_at_a_limit: float = 2.0
    steepness: float = 6.0
    """One innocent session in a hundred is taken to reach a limit of speed, and fewer with this power of the excess."""
    unshown: float = 0.5
    """The share of its surprise that play outside any stretch keeps. It only ranks, and worse than signs of cheats."""
    fewest_to_relearn: int = 8
    """Fewer accounts that differ from a model may all be cheating, so they cannot replace it."""

    def beyond_limit(self, excess: pl.Expr) -> pl.Expr:
        return self.surprise_at_a_limit + self.steepness * excess.log10()


@dataclass(frozen=True)
class PointModel:
    inputs: list[str]
    trees: list[Trees]
    """One for each fold of accounts, learned from the other accounts."""
    level: float
    """The score that a tenth of clean spells reach."""
    tail_scale: float
    """Above that level, the share falls by a factor of e over this distance."""
    by_id: bool = False
    """An account's ID chooses its fold, as in model files of format 1. Otherwise new logs get the mean of the folds."""


@dataclass(frozen=True)
class StretchRecord:
    norms: Learned
    points: PointModel | None
    settings: StretchSettings


class StretchScorer(Scorer[StretchRecord]):
    name, record = "stretches", StretchRecord

    def signals(self, job: Job) -> list[str]:
        return [SIGNAL] if job.data.has(SIGNAL) else []

    def expect(self, fitted: StretchRecord | None, job: Job) -> None:
        """Trees are learned from what a first pass finds, so without them that is the one to announce."""
        events = job.data.events(SIGNAL)
        if fitted and not _difference(fitted, events):
            events.by_account.expect(_examiner(fitted, events))
        elif not fitted and not job.known_from(SIGNAL):
            events.by_account.expect(partial(norms.jumps_and_arrivals, norms.sample_of(events)[1]), without=None)

    def fit(self, job: Job) -> StretchRecord:
        history = job.known_from(SIGNAL)
        return _learn(history or job.data, clean=history is not None)

    def cross_fit(self, job: Job) -> tuple[StretchRecord, list[Evidence]]:
        fitted = self.fit(job)
        return fitted, _evidence(fitted, job, held_out=not job.known_from(SIGNAL))

    def score(self, fitted: StretchRecord, job: Job) -> list[Evidence]:
        return self._applied(fitted, job, may_learn=False)

    def adapt(self, fitted: StretchRecord, job: Job) -> list[Evidence]:
        return self._applied(fitted, job, job.data.events(SIGNAL).sizes.height >= fitted.settings.fewest_to_relearn)

    def _applied(self, fitted: StretchRecord, job: Job, may_learn: bool) -> list[Evidence]:
        difference = _difference(fitted, job.data.events(SIGNAL))
        if not difference:
            return _evidence(fitted, job)
        outcome = "playtell learned again from the scanned logs" if may_learn else "anomalies stop at review"
        job.notes.append(f"The model does not suit these logs ({difference}), so {outcome}.")
        if may_learn:
            return self.cross_fit(replace(job, history=None))[1]
        unsuited = {
            "cap": pl.lit("the model does not suit these logs"),
            "blind": pl.lit("The model does not suit these logs"),
        }
        return [replace(each, rows=each.rows.with_columns(**unsuited)) for each in _evidence(fitted, job)]


def _difference(fitted: StretchRecord, events: Events) -> str | None:
    return events.once(
        ("difference", pickle.dumps(fitted.norms)),
        lambda: norms.difference(fitted.norms, norms.sampled(events, _GLANCE_ROWS)),
    )


def stretch_evidence(
    events: Events, scale: Scale, usual: list[float], sessions: pl.DataFrame, stretches: pl.DataFrame
) -> list[Evidence]:
    """Of the stretches, which are replayed, and of whatever lies outside them in each session."""
    return [
        Evidence(
            [SIGNAL],
            stretches.sort("account", "session", "start"),
            illustrate=lambda rows, _: [[picture] for picture in replays(events, scale, rows, usual)],
            dated=events.source.dated,
        ),
        Evidence([SIGNAL], sessions),
    ]


def _evidence(fitted: StretchRecord, job: Job, held_out: bool = False) -> list[Evidence]:
    events, scale = job.data.events(SIGNAL), Scale.of(fitted.norms)
    if fitted.points is None:
        job.notes.append(
            "There was too little play to learn what is natural, so only impossible moves were looked for."
        )
    job.notes.extend(norms.notes(fitted.norms))
    parts = events.by_account.map_accounts(_examiner(fitted, events, held_out))
    sessions, stretches, arrivals = (pl.concat(frames) for frames in zip(*parts, strict=True))
    # Trees give bounded scores, however far a speed lies beyond the top one.
    surprise = pl.max_horizontal("surprise", fitted.settings.beyond_limit(pl.col("speed") / scale.top))
    stretches = explained(norms.unusual(fitted.norms, stretches, arrivals).with_columns(surprise), fitted.norms)
    return stretch_evidence(events, scale, fitted.norms["usual_speeds"], sessions, stretches)


def _examiner(
    fitted: StretchRecord, events: Events, held_out: bool = False
) -> Callable[[pl.DataFrame], tuple[pl.DataFrame, ...]]:
    draws = events.sizes if held_out else None
    if fitted.points and fitted.points.by_id:
        draws = events.sizes.select("account", draw=stable_hash(events.sizes["account"]))
    return partial(_examine, fitted, draws)


def _examine(fitted: StretchRecord, draws: pl.DataFrame | None, rows: pl.DataFrame) -> tuple[pl.DataFrame, ...]:
    """The sessions with the surprise of all that is no stretch, the stretches, and the arrivals."""
    scale, settings = Scale.of(fitted.norms), fitted.settings
    tracks = scale.tracks(rows)
    points = points_of(tracks, scale)
    runs = _runs(fitted.points, settings, points, draws)
    # A single point is too brief for anyone to check, and so is the play between stretches.
    checkable = pl.col("raised") & (pl.col("surprise") >= REVIEW) & (pl.col("last") > pl.col("first"))
    shown = runs.select(checkable).to_series().to_numpy().copy()
    first, stop = points.step[runs["first"]] - BLOCK // 2, points.step[runs["last"]] + BLOCK // 2
    if compass := fitted.norms.get("compass"):
        shown[shown] = ~holds_a_key(tracks, scale, Compass(**compass), first[shown], stop[shown])
    found, rest = runs.filter(shown), np.full(tracks.sessions.height, np.nan)
    unshown = np.where(shown, 0, runs["surprise"].to_numpy().clip(max=0.999 * REVIEW) * settings.unshown)
    np.fmax.at(rest, runs["session"].to_numpy(), unshown)
    stretches = described(tracks, scale, first[shown], stop[shown])
    jumps = jumps_of(tracks, scale).with_columns(
        raw="excess", surprise=settings.beyond_limit(pl.col("excess")) + pl.col("jumps").log10()
    )
    stretches = pl.concat([stretches.hstack(found.select("raw", "surprise")), jumps], how="diagonal")
    return tracks.sessions.with_columns(surprise=rest), stretches, arrivals_of(tracks, scale)


def _runs(
    model: PointModel | None, settings: StretchSettings, points: Points, draws: pl.DataFrame | None
) -> pl.DataFrame:
    """The points in runs that are `raised` above the edge or not, from `first` to `last`, with their evidence."""
    schema = {"session": pl.Int64, "first": pl.Int64, "last": pl.Int64, "raised": pl.Boolean, "raw": pl.Float64}
    runs = pl.DataFrame(schema=schema)
    if model and len(points.session):
        trees = reading(model.trees, model.inputs, FEATURES)
        scores = (_scores(trees, points, draws) - model.level) / model.tail_scale
        raised = scores > settings.edge
        first = np.union1d(points.runs[:-1], np.flatnonzero(raised[1:] != raised[:-1]) + 1)
        lasting = settings.lasting_gain * np.add.reduceat((scores - settings.rare).clip(0), first)
        spells = np.maximum(np.bincount(points.session)[points.session[first]] / settings.spell, 1)
        raw = np.maximum.reduceat(scores, first) + lasting - np.log(spells)
        runs = pl.DataFrame(
            [points.session[first], first, np.append(first[1:], len(scores)) - 1, raised[first], raw],
            schema,
            orient="col",
        )
    return calibrated(runs, Calibrator.exponential(math.log(settings.tail_shares[0]), 1))


def _scores(trees: list[Trees], points: Points, draws: pl.DataFrame | None) -> np.ndarray:
    """The mean log-odds of each point and its neighbours in the run."""
    odds = odds_of(trees, points.values, None if draws is None else _fold_of(points, draws))
    before, after = np.roll(odds, 1), np.roll(odds, -1)
    firsts, lasts = points.runs[:-1], points.runs[1:] - 1
    before[firsts], after[lasts] = after[firsts], before[lasts]
    return (before + odds + after) / 3


def _fold_of(points: Points, draws: pl.DataFrame) -> np.ndarray:
    return fold_of(points.sessions["account"], draws)[points.session]


def _learn(data: Dataset, clean: bool) -> StretchRecord:
    """Unless the logs are known to be `clean`, the anomalies among them are trimmed."""
    events = data.events(SIGNAL)
    sample, scale = norms.sample_of(events)
    rng, settings, draws = np.random.default_rng(0), StretchSettings(), events.sizes
    learned = norms.learn(events)
    sample = _part_of(sample, _LEARNED_STEPS * scale.period / scale.interval / max(sample.height, 1))
    rounds = int(np.clip(_FORGED_ROWS // max(sample.height, 1), 1, _MOST_FORGINGS))
    real, forged = points_of(scale.tracks(sample), scale), forged_points(scale, sample, rounds, rng)
    glitched = glitched_points(scale, _part_of(sample, _GLITCHED_SHARE), rng)
    classes = [(points.values, _fold_of(points, draws)) for points in (real, glitched, forged)]
    if min(np.bincount(fold, minlength=FOLDS).min() for _, fold in classes[::2]) < _FEWEST_POINTS:
        return StretchRecord(learned, None, settings)

    def fit(left_out: np.ndarray, points: int, trees: int, leaves: int) -> list[Trees]:
        usable = ~left_out, _in_clean_sessions(glitched, real, left_out), True

        def without(number: int) -> Trees:
            samples = [
                ClassSample(_rounded(values[thinned((fold != number) & kept, round(most * points))]), positive, weight)
                for (values, fold), kept, (positive, weight, most) in zip(classes, usable, _CLASSES, strict=True)
            ]
            return boost(samples, trees, num_leaves=leaves, **_BOOSTING)

        return in_threads(without, range(FOLDS))

    def doubts(left_out: np.ndarray) -> np.ndarray:
        """Cheats among the real points lower their own scores, so a long even chance counts as well as a high one."""
        scores, window = _scores(fit(left_out, *_ROUGH), real, draws), np.ones(_LASTING_POINTS) / _LASTING_POINTS
        lasting = np.convolve(scores, window, "same") > _LASTING_ODDS
        return (scores > _TRIMMED_ODDS) | (np.convolve(lasting, window, "same") > 0)

    left_out = trimmed(len(real.session), doubts, rounds=0 if clean else 4, settled=0.005)
    trees = fit(left_out, *_FINAL)
    return StretchRecord(
        learned, PointModel(FEATURES, trees, *_tail(_scores(trees, real, draws), left_out, settings)), settings
    )


def _part_of(rows: pl.DataFrame, share: float) -> pl.DataFrame:
    """Evenly spread runs of rows."""
    return rows.filter(pl.int_range(pl.len()) // _ROWS_TOGETHER * share % 1 < share) if 0 < share < 1 else rows


def _rounded(values: np.ndarray) -> np.ndarray:
    """The last digits depend on the log's unit, and would decide where trees may split."""
    return np.rint(values * _LEVELS + 0.3) / _LEVELS


def _in_clean_sessions(points: Points, real: Points, left_out: np.ndarray) -> np.ndarray:
    """A glitch that was put into a cheat is not innocent."""
    doubts, sizes = (np.bincount(real.session, weights, real.sessions.height) for weights in (left_out, None))
    known = real.sessions.with_columns(clean=doubts <= _TRIMMED_SESSION * sizes)
    sessions = points.sessions.join(known, on=real.sessions.columns, how="left", maintain_order="left")
    return sessions["clean"].to_numpy()[points.session]


def _tail(scores: np.ndarray, left_out: np.ndarray, settings: StretchSettings) -> tuple[float, float]:
    """The level and the scale of an exponential tail through two quantiles of the spells' peaks."""
    spells, (common, rare) = np.arange(0, len(scores), settings.spell), settings.tail_shares
    peaks, doubts = np.maximum.reduceat(scores, spells), np.add.reduceat(left_out, spells, dtype=np.int64)
    peaks = peaks[doubts <= max(_TRIMMED_SPELL * settings.spell, np.median(doubts))]
    peaks = peaks[peaks <= max(settings.plainly_forged, np.median(peaks))]
    level, higher = np.quantile(peaks, [1 - common, 1 - rare])
    scale = np.clip((higher - level) / math.log(common / rare), *settings.tail_scales)
    return float(level), float(scale * (1 + settings.few_spells / (len(peaks) + settings.few_spells)))
