"""Measures of single strokes. None depends on where a stroke lies or on the rate of a fast device."""

import numpy as np
import polars as pl

from playtell.runner import once_a_visit
from playtell.signals.meter import Columns, Feature, percent, unworded
from playtell.signals.pointer.strokes import Strokes, differences
from playtell.signals.shared.segments import (
    before,
    correlations,
    deviations,
    each,
    highest,
    interpolate,
    means,
    offsets_of,
    only,
    ranges,
    sums,
)

STEADY_RATE = 30
"""Hz, for acceleration and jerk."""
FAST_STEP = 6.0
"""Pixels. In shorter steps the pixel grid decides the direction."""
GRID_STEP = 2.5
"""Pixels. A hand that creeps in shorter steps zigzags along the grid, exactly as a rounded formula does."""
SHARP_TURN = np.radians(45)
STALL_FRAMES = 1.8
TENTHS = range(1, 10)
WAYPOINTS = (3, 10, 30, 50, 70, 90, 97)
"""Percent of the path."""


def degrees(radians: float) -> str:
    return f"{np.degrees(radians):.1f}°"


FEATURES = (
    *unworded("size", "duration distance mean_speed"),
    Feature("detour", "path", "Its usual mouse path is {} longer than a straight line", percent),
    Feature("bow", "path", "Its usual mouse path strays from the straight line by {} of its length", percent),
    *unworded("path", "overshoot backwards crossings counter_bow start_angle end_angle"),
    *(Feature(f"offset_{share}", "path") for share in WAYPOINTS),
    *(Feature(f"covered_{tenth}", "pace") for tenth in TENTHS if tenth != 5),
    Feature("covered_5", "pace", "Halfway through its usual movement, the pointer has covered {} of the way", percent),
    Feature("top_speed", "pace", "In its usual movement, the pointer's top speed is {} times the average", odd=-1),
    Feature(
        "speed_variation", "pace", "Within its usual movement, the pointer's speed varies by only {}", percent, odd=-1
    ),
    Feature("speed_peaks", "corrections", "The number of times that the pointer speeds up in its usual movement is {}"),
    *unworded("pace", "peak_time start_speed end_speed"),
    *unworded("smoothness", "push swerve push_jerk swerve_jerk push_memory swerve_memory swerve_share"),
    *unworded("turns", "bend_by_speed bend_by_time swerve_by_push turn_at_dips turn_at_peaks"),
    Feature("turn", "turns", "In its usual movement, the pointer turns by {} a step", degrees),
    Feature("fast_turn", "turns", "At speed, its usual movement turns by {} a step", degrees),
    *unworded("turns", "slow_turn sharp_turns turn_memory turn_by_length weighted_turn sharpest_fast_turn"),
    *unworded("steps", "speed_change speed_change_memory speed_spread wobble wobble_memory slow_wobble"),
    Feature("pixel_steps", "steps", "In its usual movement, {} of the steps are a single pixel", percent),
    Feature("axis_steps", "steps", "In its usual movement, {} of the steps are exactly level or upright", percent),
    *unworded("steps", "slow_axis_steps last_step_axis"),
    Feature("stalls", "stalls", "In its usual movement, the pointer stalls in only {} of the steps", percent, odd=-1),
    *unworded("stalls", "longest_stall turn_at_stalls step_at_stalls"),
)


def shapes(strokes: Strokes) -> Columns:
    """A Float32 column for each of `FEATURES`."""
    with np.errstate(divide="ignore", invalid="ignore"):
        columns = _outline(strokes) | _motion(strokes) | _steps(strokes)
    return {feature.name: columns[feature.name].astype(np.float32) for feature in FEATURES}


class Shapes:
    """Those of one part's strokes, each measured only once."""

    def __init__(self) -> None:
        self._rows = np.empty(0, np.int64)
        """Where the measured strokes start."""
        self._columns: Columns = {}

    def of(self, strokes: Strokes) -> Columns:
        rows = strokes.row[strokes.first]
        if not self._columns:
            self._rows, self._columns = rows, shapes(strokes)
            return self._columns
        if (new := ~np.isin(rows, self._rows)).any():
            self._rows, measured = np.r_[self._rows, rows[new]], shapes(strokes.take(new))
            self._columns = {name: np.concatenate([known, measured[name]]) for name, known in self._columns.items()}
        order = self._rows.argsort(kind="stable")
        places = order[self._rows[order].searchsorted(rows)]
        return {name: known[places] for name, known in self._columns.items()}


@once_a_visit
def shapes_in(rows: pl.DataFrame) -> Shapes:
    return Shapes()


def _outline(strokes: Strokes) -> Columns:
    offsets, aligned, distance = strokes.offsets, strokes.aligned, np.abs(strokes.chord)
    left, right = highest(aligned.imag, offsets), highest(-aligned.imag, offsets)
    waypoints = strokes.at(np.array(WAYPOINTS) / 100, strokes.covered, aligned)
    sideways = waypoints.imag * np.where(left >= right, 1, -1)[:, None]
    covered = strokes.at(np.array(TENTHS) / 10, strokes.elapsed, strokes.covered)
    return {
        "duration": strokes.duration,
        "distance": distance,
        "mean_speed": strokes.path / strokes.duration,
        "detour": np.maximum(strokes.path / distance - 1, 0),
        "bow": np.maximum(left, right),
        "counter_bow": np.minimum(left, right),
        "overshoot": highest(aligned.real, offsets) - 1,
        "backwards": means(differences(aligned.real, offsets) < 0, offsets),
        "crossings": (sideways[:, 1:] * sideways[:, :-1] < 0).sum(axis=1),
        "start_angle": np.abs(np.angle(waypoints[:, 1])),
        "end_angle": np.abs(np.angle(1 - waypoints[:, -1])),
        **{f"offset_{share}": sideways[:, column] for column, share in enumerate(WAYPOINTS)},
        **{f"covered_{tenth}": covered[:, column] for column, tenth in enumerate(TENTHS)},
    }


def _motion(strokes: Strokes) -> Columns:
    """Speed and its changes on a steady clock, in units of the stroke's mean speed."""
    steps = np.maximum(np.round(strokes.duration * STEADY_RATE), 3).astype(np.int64)
    offsets = offsets_of(steps + 1)
    elapsed = (ranges(0, steps + 1) / each(steps, offsets)).astype(np.float32)
    moved = strokes.place - strokes.each(strokes.place[strokes.first])
    velocity = differences(interpolate(elapsed, offsets, strokes.elapsed, moved, strokes.offsets), offsets)
    free = np.abs(velocity) > 2 * GRID_STEP
    velocity *= each((steps / strokes.path).astype(np.float32), offsets)
    speed, earlier = np.abs(velocity), before(velocity)
    heading = velocity + earlier
    through = np.abs(heading) + np.float32(1e-3)
    change = (velocity - earlier) * heading.conj() * (1 / through)
    push, swerve = np.ascontiguousarray(change.real), np.ascontiguousarray(change.imag)
    last_push, last_swerve, swerve_size = before(push), before(swerve), np.abs(swerve)
    bend = swerve_size / through
    log_bend = np.log(bend + np.float32(0.01))
    peaks, dips = (last_push > 0) & (push < 0), (last_push < 0) & (push > 0)
    bend_around = bend + before(bend)
    top, push_spread, swerve_spread = highest(speed, offsets), deviations(push, offsets), deviations(swerve, offsets)
    return {
        "top_speed": top,
        "speed_variation": deviations(speed, offsets),
        "speed_peaks": np.maximum(sums(peaks & free, offsets), 1),
        "peak_time": means(only(elapsed, speed == each(top, offsets)), offsets),
        "start_speed": speed[offsets[:-1] + 1],
        "end_speed": speed[offsets[1:] - 1],
        "push": push_spread,
        "swerve": swerve_spread,
        "swerve_share": swerve_spread / (push_spread + swerve_spread),
        "push_jerk": deviations(push - last_push, offsets),
        "swerve_jerk": deviations(swerve - last_swerve, offsets),
        "push_memory": correlations(only(push, free), last_push, offsets),
        "swerve_memory": correlations(only(swerve, free), last_swerve, offsets),
        "bend_by_speed": correlations(log_bend, np.log(through), offsets),
        "bend_by_time": correlations(log_bend, elapsed, offsets),
        "swerve_by_push": correlations(swerve_size, np.abs(push), offsets),
        "turn_at_dips": means(only(bend_around, dips), offsets),
        "turn_at_peaks": means(only(bend_around, peaks), offsets),
    }


def _steps(strokes: Strokes) -> Columns:
    offsets, length, step = strokes.offsets, strokes.length, strokes.step
    steps = np.diff(offsets) - 1
    turn, shorter = np.abs(strokes.turn), np.minimum(length, before(length))
    fast, slow = shorter >= FAST_STEP, shorter < FAST_STEP
    wobble = np.sin(strokes.turn) * shorter
    log_speed = np.log(strokes.speed)
    speed_change = log_speed - before(log_speed)
    frames = strokes.interval / strokes.each(strokes.frame)
    stalled, on_axis = frames > STALL_FRAMES, (step.real * step.imag) == 0
    free = shorter > GRID_STEP
    fast_turn, fast_wobble = only(turn, fast), only(wobble, fast)
    return {
        "turn": means(turn, offsets),
        "fast_turn": means(fast_turn, offsets),
        "sharpest_fast_turn": highest(fast_turn, offsets),
        "slow_turn": means(only(turn, slow), offsets),
        "weighted_turn": means(turn * shorter, offsets) / means(shorter, offsets),
        "sharp_turns": sums(turn > SHARP_TURN * 1.01, offsets) / steps,
        "turn_memory": correlations(only(strokes.turn, free), before(strokes.turn), offsets),
        "turn_by_length": correlations(turn, np.log(shorter), offsets),
        "speed_change": means(np.abs(speed_change), offsets),
        "speed_change_memory": correlations(only(speed_change, free), before(speed_change), offsets),
        "speed_spread": deviations(log_speed, offsets),
        "wobble": means(np.abs(fast_wobble - before(fast_wobble)), offsets),
        "wobble_memory": correlations(only(wobble, free), before(wobble), offsets),
        "slow_wobble": means(only(np.abs(wobble), slow), offsets),
        "pixel_steps": sums(length <= 1, offsets) / steps,
        "axis_steps": sums(on_axis, offsets) / steps,
        "slow_axis_steps": means(only(on_axis, (length > 1.5) & (length < FAST_STEP)), offsets),
        "last_step_axis": on_axis[strokes.last],
        "stalls": sums(stalled, offsets) / steps,
        "longest_stall": highest(frames, offsets),
        "turn_at_stalls": means(only(turn, stalled), offsets),
        "step_at_stalls": means(only(length, stalled), offsets),
    }
