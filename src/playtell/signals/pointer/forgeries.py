"""Redraws real strokes as a script would have, with the same end points, durations and clicks."""

from collections.abc import Callable

import numpy as np
import polars as pl

from playtell.signals.events import run_offsets
from playtell.signals.pointer.shape import STALL_FRAMES
from playtell.signals.pointer.strokes import MOVE, Strokes, Trace
from playtell.signals.shared import segments

POINTS = 64
JITTERED = 0.2
"""The share of paths that get noise on top."""

_ALONG = np.linspace(0, 1, POINTS)
Maker = Callable[[int, np.random.Generator], np.ndarray]


def _log_uniform(low: float, high: float, count: int, rng: np.random.Generator) -> np.ndarray:
    return np.exp(rng.uniform(np.log(low), np.log(high), (count, 1)))


def _noise(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    return rng.standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0]


def _blend(weights: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """A matrix product, too thin to be worth waking BLAS's threads for."""
    return np.einsum("nk,kp->np", weights, curves)


def line(count: int, rng: np.random.Generator) -> np.ndarray:
    return np.tile(_ALONG.astype(complex), (count, 1))


def bezier(count: int, rng: np.random.Generator) -> np.ndarray:
    handles = rng.uniform(0, 1, (count, 2))
    handles = np.where(rng.random((count, 1)) < 0.6, np.sort(handles), handles)
    handles = handles + _log_uniform(0.03, 0.6, count, rng) * _noise((count, 2), rng)
    return _blend(handles, np.stack([3 * (1 - _ALONG) ** 2 * _ALONG, 3 * (1 - _ALONG) * _ALONG**2])) + _ALONG**3


def particle(count: int, rng: np.random.Generator) -> np.ndarray:
    """Drawn to the target and blown about on the way."""
    gusts = _noise((POINTS, count), rng) * _log_uniform(0.1, 0.9, count, rng).T
    inertia, persistence = rng.uniform(0.2, 0.85, count), rng.uniform(0.2, 0.9, count)
    path = np.zeros((POINTS, count), complex)
    velocity, wind = np.zeros((2, count), complex)
    for point in range(1, POINTS):
        pull = 1 - path[point - 1]
        wind = persistence * wind + gusts[point] * np.sqrt(1 - persistence**2)
        velocity = inertia * velocity + (1 - inertia) * (pull / np.abs(pull) + wind)
        path[point] = path[point - 1] + velocity / (np.abs(velocity) * POINTS)
    return (path / path[-1]).T


def waypoints(count: int, rng: np.random.Generator) -> np.ndarray:
    """Straight legs, or a smooth wave, through a few points beside the line."""
    knots = np.arange(1, 5)[:, None]
    legs = np.maximum(1 - np.abs(_ALONG * 5 - knots), 0)
    waves = np.sin(np.pi * knots * _ALONG) / knots
    aside = _log_uniform(0.01, 0.15, count, rng) * _noise((count, len(knots)), rng)
    return _ALONG + np.where(rng.random((count, 1)) < 0.5, _blend(aside, legs), _blend(aside, waves))


def miss_and_correct(count: int, rng: np.random.Generator) -> np.ndarray:
    miss = 1 + _log_uniform(0.02, 0.2, count, rng) * _noise((count, 1), rng)
    there, back = bezier(count, rng)[:, np.r_[0:32:2, 32:POINTS]], bezier(count, rng)[:, 3::4]
    return np.hstack([there * miss, miss + (1 - miss) * back])


def steady(elapsed: np.ndarray, draws: np.ndarray) -> np.ndarray:
    return elapsed


def minimum_jerk(elapsed: np.ndarray, draws: np.ndarray) -> np.ndarray:
    return elapsed**3 * (10 - 15 * elapsed + 6 * elapsed**2)


def eased(elapsed: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """A skewed bell of speed, from a fast start to a slow one."""
    return 1 - (1 - elapsed ** (1 + 1.5 * draws[0] ** 2)) ** (1 + 3 * draws[1])


def bursts(elapsed: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """A main thrust and a later, smaller one, each with a long-tailed speed."""

    def thrusts(time: np.ndarray | float) -> np.ndarray:
        main, late = (time / (0.15 + 0.3 * draws[0])) ** 3, (time / (0.55 + 0.3 * draws[1])) ** 9
        return main / (1 + main) + 0.3 * draws[2] * late / (1 + late)

    return thrusts(elapsed) / thrusts(1.0)


PATHS: tuple[Maker, ...] = (line, bezier, particle, waypoints, miss_and_correct)
PATH_SHARES = (0.1, 0.3, 0.3, 0.15, 0.15)
PACES = (steady, minimum_jerk, eased, bursts)


def paths(kinds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A row of `POINTS` for each position in `PATHS`."""
    made = np.empty((len(kinds), POINTS), np.complex64)
    for kind, make in enumerate(PATHS):
        made[kinds == kind] = make(int(np.sum(kinds == kind)), rng)
    jittered = np.flatnonzero(rng.random(len(kinds)) < JITTERED)
    jitter = _log_uniform(0.0005, 0.006, len(jittered), rng) * _noise((len(jittered), POINTS - 2), rng)
    made[jittered, 1:-1] += jitter
    return made


def paced(kinds: np.ndarray, elapsed: np.ndarray, offsets: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The share of the path covered at each point, given each stroke's position in `PACES`."""
    stroke = segments.owners(offsets)
    draws, covered = rng.random((3, len(kinds))), np.empty(len(elapsed))
    for kind, pace in enumerate(PACES):
        points = kinds[stroke] == kind
        covered[points] = pace(elapsed[points], draws[:, stroke[points]])
    return covered


def travel(made: np.ndarray, covered: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Where each stroke is on its path once it has `covered` that share of it."""
    path_offsets = np.arange(len(made) + 1) * POINTS
    along = segments.shares_so_far(np.abs(np.diff(made, prepend=made[:, :1])).ravel(), path_offsets)
    return segments.interpolate(covered, offsets, along, made.ravel(), path_offsets)


KINDS = {"mixed": 0.6, "paced": 0.0}
"""The share of accounts that move at a formula's pace. The others keep their own, which is far harder to tell."""
FILLED_BY_FORMULA, FILLED_OTHERWISE = 0.6, 0.15
"""The shares of accounts whose stalls are filled with the device's frames."""


def thinned(rows: pl.DataFrame) -> pl.DataFrame:
    """Without the moves that no stroke would keep."""
    trace = Trace(rows)
    kept = trace.kind != MOVE
    kept[trace.points[0]] = True
    return rows.filter(kept)


def forge(rows: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    strokes = Trace(rows).strokes
    untouched = np.ones(rows.height, bool)
    untouched[
        segments.ranges(strokes.row[strokes.first], strokes.row[strokes.last] - strokes.row[strokes.first] + 1)
    ] = 0
    forged = []
    own = strokes.within(run_offsets(rows, "account"))
    for kind, formula_share in KINDS.items():
        # One script an account, so that some forged accounts are as hard to tell as the best scripts are.
        fills, path, pace, timing = segments.each(rng.random((len(own) - 1, 4)), own).T
        by_formula = timing < formula_share
        frames = _with_stalls_filled(strokes, fills < np.where(by_formula, FILLED_BY_FORMULA, FILLED_OTHERWISE))
        paces = (pace * len(PACES)).astype(np.int64)
        covered = paced(paces, frames.elapsed, frames.offsets, rng)
        covered = np.where(frames.each(by_formula), covered, frames.covered)
        drawn = paths(segments.bins_of(path, np.cumsum(PATH_SHARES)[:-1]), rng)
        place = travel(drawn, covered, frames.offsets) * frames.each(frames.chord)
        place = place.round() + frames.each(frames.place[frames.first])
        source = np.append(np.flatnonzero(untouched), frames.row)
        order = np.argsort(source, kind="stable")
        changed = {"time": frames.time, "x": place.real, "y": place.imag}
        columns = {name: np.append(rows[name].to_numpy()[untouched], new)[order] for name, new in changed.items()}
        forged.append(rows[source[order]].with_columns(**columns, forgery=pl.lit(kind)))
    return pl.concat(forged)


def _with_stalls_filled(strokes: Strokes, chosen: np.ndarray) -> Strokes:
    frames = np.nan_to_num(strokes.interval / strokes.each(strokes.frame))
    copies = np.where(strokes.each(chosen) & (frames > STALL_FRAMES), frames.round(), 1).astype(np.int64)
    point = np.repeat(np.arange(len(copies)), copies)
    back = 1 - (segments.ranges(0, copies) + 1) / copies[point]
    time = strokes.time[point] - back * np.nan_to_num(strokes.interval)[point]
    place = strokes.place[point] - back.astype(np.float32) * np.nan_to_num(strokes.step)[point]
    return Strokes(strokes.row[point], time, place, segments.offsets_of(copies)[strokes.offsets])
