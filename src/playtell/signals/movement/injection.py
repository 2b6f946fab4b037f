"""Real tracks with anomalies put into them."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from playtell.signals.movement.scale import Scale
from playtell.signals.movement.scripts import SCRIPTS, Script
from playtell.signals.movement.tracks import Tracks

SCHEDULES = ("sequential", "random")

_BLOCK_STEPS = (8, 32)
_INSTANT = 1e-9

Span = tuple[int, int, Script]
"""The first row to alter, the row after the last, and how."""


def any_script(kind: str, rng: np.random.Generator) -> Script:
    return SCRIPTS[kind][rng.integers(len(SCRIPTS[kind]))]


def scheduled(size: int, schedule: str, share: float, scale: Scale, rng: np.random.Generator) -> np.ndarray:
    """Which of a session's rows to alter: its last `share`, or that share in scattered blocks. Never the first row."""
    if schedule == "sequential":
        chosen = np.arange(size) >= size * (1 - share)
    else:
        block = round(rng.integers(*_BLOCK_STEPS) * scale.period / scale.interval)
        count = max(size // block, 1)
        picked = rng.permutation(count) < max(round(share * count), 1)
        chosen = picked[np.arange(size) * count // size]
    chosen[0] = False
    return chosen


def runs_of(chosen: np.ndarray) -> np.ndarray:
    """The start and stop of each run of true values."""
    return np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2)


def inject(tracks: Tracks, scale: Scale, spans: Sequence[Span], rng: np.random.Generator) -> pl.DataFrame:
    """The rows, with `injected` true on the altered ones."""
    unit = scale.speed * scale.period
    steps = np.where(tracks.broken, 0, np.diff(tracks.position, prepend=0)) / unit
    periods = np.where(tracks.broken, scale.interval, np.diff(tracks.clock, prepend=0)) / scale.period + _INSTANT
    altered, injected = steps.copy(), np.zeros(len(steps), bool)
    for first, stop, script in spans:
        altered[first:stop] = script(steps[first:stop], periods[first:stop], rng)
        injected[first:stop] = True
    return displaced(tracks, scale, (altered - steps) * unit).with_columns(injected=injected & ~tracks.broken)


def displaced(tracks: Tracks, scale: Scale, changes: np.ndarray) -> pl.DataFrame:
    """The rows with `changes` added to their steps, rounded as the log is.

    The player carries on from wherever a change leaves them, so that no jump gives it away, until the next break.
    """
    drift = np.cumsum(changes)
    position = tracks.position + drift - drift[tracks.broken][np.cumsum(tracks.broken) - 1]
    if scale.grain:
        position = (position / scale.grain).round() * scale.grain
    return tracks.rows.with_columns(x=position.real, y=position.imag)
