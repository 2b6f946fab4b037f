"""Honest reasons for odd movement: the game's physics, and a key that is simply held."""

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from playtell.signals.movement.gait import Compass, wrapped
from playtell.signals.movement.scale import FASTER, Scale
from playtell.signals.movement.tracks import Tracks

THROWN = "it slows step by step, as somebody thrown by a blast does"
GLIDING = "it loses height all the way, as a glider does"
COASTING = "it gathers speed slowly, as a vehicle does"
RIDING = "a rare mount, vehicle or boost would do that too"

_LEAD_STEPS, _TAIL_STEPS = 12, 4
_PUSH_STEPS, _FADING_STEPS, _LONGEST_THROW = 2, 3, 48
_FADES = (0.4, 0.97)
_SAME_WAY = 0.9
_SINKING, _ALL_THE_WAY = 0.03, 0.8
_SLOW_START, _GENTLE_GAIN = 0.6, 0.15
_RIDE_STEPS, _RIDE_CONTEXT = 6, 240
_ON_COURSE, _ABOVE_TOP, _RIDE_MARGIN = 0.8, 1.05, 2.0
_KEYS = np.radians([0, 45, -45])
_ASKEW = np.radians(10)
_STEERED = 1 / 3
"""A hand moves the view on this share of the steps. A bot on rails turns only at the corners."""
_BRIEF_STEPS = 40


def physics_of(tracks: Tracks, scale: Scale, first: np.ndarray, last: np.ndarray) -> pl.Series:
    """For each range of rows, what could have carried an honest player that fast, or null."""
    height, lives = np.nan_to_num(tracks.height), np.append(np.flatnonzero(tracks.fresh), len(tracks.fresh))
    stride = max(round(scale.period / scale.interval), 1)
    life = np.searchsorted(lives, first, side="right")
    lead = np.minimum((first - lives[life - 1]) // stride, _LEAD_STEPS)
    stop = np.minimum(last + _TAIL_STEPS * stride + 1, lives[life])
    # Most ranges are one jump, with no speed after it.
    onward = np.minimum(last + stride, stop - 1)
    after = np.hypot(np.abs(tracks.position[onward] - tracks.position[last]), height[onward] - height[last])
    lasting = np.flatnonzero((last - first > 1) | (after > FASTER * scale.top * scale.period))
    causes = []
    for at in lasting:
        rows, unit = slice(first[at] - lead[at] * stride, stop[at], stride), scale.top * scale.period
        moves = np.diff(np.c_[tracks.position[rows].real, tracks.position[rows].imag, height[rows]], axis=0) / unit
        start, end = lives[life[at] - 1 : life[at] + 1]
        around = slice(
            max(first[at] - _RIDE_CONTEXT * stride, start), min(last[at] + _RIDE_CONTEXT * stride, end), stride
        )
        own = moves[lead[at] :][: max((last[at] - first[at]) // stride, 1)]
        causes.append(_physics(moves, lead[at]) or _riding(own, np.diff(tracks.position[around]) / unit))
    return (
        pl.repeat(None, len(first), dtype=pl.String, eager=True)
        .alias("physics")
        .scatter(lasting, pl.Series(causes, dtype=pl.String))
    )


def _physics(moves: np.ndarray, lead: int) -> str | None:
    """`moves` are steps in three dimensions, in units of the top speed. The first `lead` come before the stretch."""
    if _is_thrown(moves[lead:]):
        return THROWN
    speeds = np.hypot(moves[:, 0], moves[:, 1])
    fast, peak = speeds > FASTER, int(speeds.argmax())
    if fast[lead:].sum() < max((len(moves) - lead) / 2, 2):
        return None
    if (moves[fast, 2] < -_SINKING * speeds[fast]).mean() > _ALL_THE_WAY:
        return GLIDING
    rising = speeds[: peak + 1]
    return (
        COASTING
        if rising.min() < _SLOW_START * speeds[peak]
        and np.diff(rising)[fast[1 : peak + 1]].max() < _GENTLE_GAIN * speeds[peak]
        else None
    )


def _riding(own: np.ndarray, around: np.ndarray) -> str | None:
    """Whoever holds a course above the top speed may be mounted, and any move at that pace looks odd.

    No log tells that from a speed hack. Jitter holds no course, and a teleport outruns the ride.
    """
    fastest, speeds = np.hypot(own[:, 0], own[:, 1]).max(initial=0), np.abs(around)
    if fastest <= _ABOVE_TOP or len(around) <= _RIDE_STEPS:
        return None
    onward = (around[1:] * around[:-1].conj()).real > _ON_COURSE * speeds[1:] * speeds[:-1]
    pace = sliding_window_view(speeds[1:] * onward, _RIDE_STEPS).min(axis=1).max()
    return RIDING if pace > max(_ABOVE_TOP, fastest / _RIDE_MARGIN) else None


def _is_thrown(moves: np.ndarray) -> bool:
    """One push, whose speed then fades along its way."""
    speeds = np.linalg.norm(moves, axis=1)
    if not _FADING_STEPS < len(moves) <= _LONGEST_THROW:
        return False
    peak = int(speeds.argmax())
    fading, ways = speeds[peak:][: _FADING_STEPS + 1], moves[peak:][: _FADING_STEPS + 1]
    if len(fading) <= _FADING_STEPS or not fading.all() or fading[1] < FASTER:
        return False
    kept, turned = fading[1:] / fading[:-1], (ways[1:] * ways[:-1]).sum(axis=1) / (fading[1:] * fading[:-1])
    once = (speeds >= fading[-1]).sum() <= len(fading) + _PUSH_STEPS or fading[-1] < FASTER
    return bool(once and _FADES[0] < kept.min() and kept.max() < _FADES[1] and turned.min() > _SAME_WAY)


def holds_a_key(tracks: Tracks, scale: Scale, compass: Compass, first: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """Whether each range of steps is a few seconds of going where the player looks, at no more than a run."""
    steps, facing = tracks.steps, compass.facing(tracks)

    def holds(own: slice) -> bool:
        velocity, view = steps.velocity[own], facing[steps.last[own]]
        if np.abs(wrapped(view - view[0])).max() < _ASKEW:
            # The keys alone steer, and the sideways ones may take turns.
            askew = np.abs(wrapped(np.angle(velocity.sum()) - view[0] - _KEYS)).min()
        elif (np.diff(view) != 0).mean() > _STEERED:
            askew = np.median(np.abs(wrapped(np.angle(velocity) - view - _KEYS[:, None])), axis=1).min()
        else:
            return False
        return bool(askew < _ASKEW and np.abs(velocity).mean() < FASTER * scale.top)

    return np.array(
        [high - low < _BRIEF_STEPS and holds(slice(low, high)) for low, high in zip(first, stop, strict=True)], bool
    )
