"""How a player moves around every fourth step, in units of the game's brisk pace."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.signals.movement.forgeries import Script, any_script, fidget, glitch, inject
from playtell.signals.movement.scale import MOVING, STEADY, Scale
from playtell.signals.movement.tracks import SLOWEST_RATE, Tracks, length
from playtell.signals.shared.segments import offsets_of, ranges

BLOCK = 4
"""Steps between two points."""

_FEWEST_BLOCKS = 3
_ROUNDING = 1e-9
"""Steps on a grid meet limits exactly, and the log's unit must not decide on which side they fall."""
_WINDOWS = ((-1, 1), (-2, 2), (-3, 0), (0, 3), (-5, 5))
"""The blocks before and after a point that each group of features covers."""

# What is totalled over a block, and then what is maximised.
_STEPS, _SECONDS, _SPEED, _PUSH, _JERK, _CHANGE, _ASIDE, _REVERSALS, _HELD = range(9)
_FASTEST, _SLOWEST, _HARDEST, _CORNER = range(9, 13)
_TOTALS, _MEASURES = 9, 13
_SPEEDS = (_SPEED, _PUSH, _JERK, _CHANGE, _ASIDE, _FASTEST, _SLOWEST, _HARDEST, _CORNER)
_MEANS = _TOTALS - _SPEED
_OF_A_WINDOW = (
    "speed push jerk change aside reversals held fastest range hardest corner push_ratio jerk_ratio aside_ratio"
)
_A_WINDOW = len(_OF_A_WINDOW.split())
FEATURES = [
    *(f"{name}_{before}_{after}" for before, after in _WINDOWS for name in _OF_A_WINDOW.split()),
    "steps",
    "rate",
]
"""The IDs of the columns of `Points.values`."""

_REAL_STEPS = (16, 48)
_FORGED_STEPS = (12, 48)
_GLITCH_STEPS = (3, 9)
_SCRIPTED_SHARE = 0.65
_FIDGET_SHARE = 0.12


@dataclass(frozen=True)
class Points:
    """Evenly spaced moments of some sessions, in order, each described by what happens around it."""

    sessions: pl.DataFrame
    """`account` and `session` of every session, with or without points."""
    session: np.ndarray
    """Each point's row of `sessions`."""
    step: np.ndarray
    """The step that starts at each."""
    runs: np.ndarray
    """Where each unbroken run of points starts, then the number of points."""
    values: np.ndarray


def points_of(tracks: Tracks, scale: Scale) -> Points:
    """Pieces logged much more slowly than usual give none."""
    steps = tracks.steps
    starts, sizes = steps.pieces[:-1], np.diff(steps.pieces)
    lasted = tracks.clock[steps.last[starts + sizes - 1]] - tracks.clock[steps.first[starts]]
    usable = (sizes >= _FEWEST_BLOCKS * BLOCK) & (lasted <= SLOWEST_RATE * scale.period * sizes) & scale.trusted
    starts, sizes = starts[usable], sizes[usable]
    counts = sizes // BLOCK - 1
    at = np.repeat(starts, counts) + BLOCK * ranges(1, counts)
    edges = offsets_of(counts + 1)
    blocks = np.zeros((edges[-1], _MEASURES), np.float32)
    blocks[:, _SLOWEST] = -np.inf
    _measure(steps.velocity, steps.seconds, starts, sizes, 1 / scale.speed, blocks)
    values = np.empty((len(at), len(FEATURES)), np.float32)
    _describe(blocks, edges, scale.gear, scale.period, np.zeros(_MEASURES, np.float32), values)
    session = np.repeat(tracks.session_of(steps.first[starts]), counts)
    return Points(tracks.sessions, session, at, offsets_of(counts), values)


def forged_points(scale: Scale, rows: pl.DataFrame, rounds: int, rng: np.random.Generator) -> Points:
    """Those that lie in anomalies of many kinds, injected into these rows so many times over."""

    def draw() -> tuple[Script, tuple[int, int]]:
        return any_script("scripted" if rng.random() < _SCRIPTED_SHARE else "erratic", scale, rng), _FORGED_STEPS

    return _injected(scale, rows, draw, np.logical_and, rounds, rng)


def glitched_points(scale: Scale, rows: pl.DataFrame, rng: np.random.Generator) -> Points:
    """Hard negatives: those that lie by innocent glitches, injected into these rows."""

    def draw() -> tuple[Script, tuple[int, int]]:
        return (fidget, _FORGED_STEPS) if rng.random() < _FIDGET_SHARE else (glitch, _GLITCH_STEPS)

    return _injected(scale, rows, draw, np.logical_or, 1, rng)


def _injected(
    scale: Scale,
    rows: pl.DataFrame,
    draw: Callable[[], tuple[Script, tuple[int, int]]],
    wanted: np.ufunc,
    rounds: int,
    rng: np.random.Generator,
) -> Points:
    """Points of rows in which real and altered stretches take turns, each as a run of its own.

    `draw` gives a script and the range of its steps. Points are `wanted` by whether the steps some way before and after
    them are altered.
    """
    steps = scale.tracks(rows).steps
    on_a_step = np.zeros(rows.height, np.bool_)
    on_a_step[steps.first] = on_a_step[steps.last] = True
    scale = replace(scale, interval=scale.period)
    tracks, parts = scale.tracks(rows.filter(on_a_step)), []
    for _ in range(rounds):
        spans, stop = [], 0
        while (first := stop + int(rng.integers(*_REAL_STEPS))) + _FORGED_STEPS[1] <= tracks.rows.height:
            script, sizes = draw()
            stop = first + int(rng.integers(*sizes))
            spans.append((first, stop, script))
        forged = scale.tracks(inject(tracks, scale, spans, rng))
        points, altered = points_of(forged, scale), forged.rows["injected"].to_numpy()[forged.steps.last]
        chosen = wanted(altered[points.step + 1 - BLOCK], altered[points.step + BLOCK - 2])
        parts.append((points.session[chosen], points.step[chosen], points.values[chosen]))
    session, step, values = map(np.concatenate, zip(*parts, strict=True))
    return Points(tracks.sessions, session, step, np.arange(len(session) + 1), values)


@kernel
def _measure(
    velocity: np.ndarray, seconds: np.ndarray, starts: np.ndarray, sizes: np.ndarray, unit: float, blocks: np.ndarray
) -> None:
    """A piece's last block takes the odd steps. The slowest speed is negated, to be a maximum like the others."""
    done = 0
    for piece in range(len(starts)):
        first, count = starts[piece], sizes[piece] // BLOCK
        before, push_before = velocity[first] * unit, 0j
        speed_before = length(before)
        for step in range(first, first + sizes[piece]):
            block = done + min((step - first) // BLOCK, count - 1)
            now = velocity[step] * unit
            speed, push = length(now), now - before
            change, force, turn = abs(speed - speed_before), length(push), now * before.conjugate()
            moving = min(speed, speed_before) > MOVING
            blocks[block, _STEPS] += 1
            blocks[block, _SECONDS] += seconds[step]
            blocks[block, _SPEED] += speed
            blocks[block, _PUSH] += force
            blocks[block, _JERK] += length(push - push_before)
            blocks[block, _CHANGE] += change
            blocks[block, _ASIDE] += abs(turn.imag) / (max(speed, speed_before) + STEADY)
            blocks[block, _REVERSALS] += moving and turn.real < -_ROUNDING
            blocks[block, _HELD] += moving and change < STEADY * max(speed, 1.0) - _ROUNDING
            blocks[block, _FASTEST] = max(blocks[block, _FASTEST], speed)
            blocks[block, _SLOWEST] = max(blocks[block, _SLOWEST], -speed)
            blocks[block, _HARDEST] = max(blocks[block, _HARDEST], force)
            blocks[block, _CORNER] = max(blocks[block, _CORNER], force - 3 * change)
            before, push_before, speed_before = now, push, speed
        done += count


@kernel
def _describe(
    blocks: np.ndarray, edges: np.ndarray, gear: float, period: float, window: np.ndarray, values: np.ndarray
) -> None:
    """For each window: the means of the totals, the extremes, and three ratios that do not grow with speed.

    A window that is faster than the brisk pace is slowed by up to `gear`, so that riding looks like running.
    """
    point = 0
    for piece in range(len(edges) - 1):
        for middle in range(edges[piece] + 1, edges[piece + 1]):
            column = 0
            for before, after in _WINDOWS:
                low, high = max(middle + before, edges[piece]), min(middle + after, edges[piece + 1])
                for measure in range(_MEASURES):
                    window[measure] = blocks[low, measure]
                for block in range(low + 1, high):
                    for measure in range(_TOTALS):
                        window[measure] += blocks[block, measure]
                    for measure in range(_TOTALS, _MEASURES):
                        window[measure] = max(window[measure], blocks[block, measure])
                if gear > 1 and window[_FASTEST] > 1:
                    slowing = 1 / min(window[_FASTEST], gear)
                    for measure in _SPEEDS:
                        window[measure] *= slowing
                share = 1 / window[_STEPS]
                for measure in range(_SPEED, _TOTALS):
                    values[point, column + measure - _SPEED] = window[measure] * share
                column += _MEANS
                values[point, column] = window[_FASTEST]
                values[point, column + 1] = window[_FASTEST] + window[_SLOWEST]
                values[point, column + 2] = window[_HARDEST]
                values[point, column + 3] = window[_CORNER]
                values[point, column + 4] = window[_PUSH] / (window[_SPEED] + MOVING)
                values[point, column + 5] = window[_JERK] / (window[_PUSH] + STEADY)
                values[point, column + 6] = window[_ASIDE] / (window[_PUSH] + STEADY)
                column += _A_WINDOW - _MEANS
            values[point, column] = window[_STEPS]
            values[point, column + 1] = window[_SECONDS] / (window[_STEPS] * period)
            point += 1
