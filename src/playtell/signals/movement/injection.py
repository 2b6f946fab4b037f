"""Real tracks with anomalies put into them."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
import polars as pl

from playtell.signals.movement.scale import Scale
from playtell.signals.movement.scripts import SCRIPTS, Script, hurry
from playtell.signals.movement.tracks import Tracks

SCHEDULES = ("sequential", "random")
SHARES = (0.1, 0.2, 0.3, 0.4, 0.5)

_BLOCK_STEPS = (8, 32)
_FADE_STEPS = 5
_INSTANT = 1e-9

Span = tuple[int, int, Script]
"""The first row to alter, the row after the last, and how."""


def any_script(kind: str, scale: Scale, rng: np.random.Generator) -> Script:
    script = SCRIPTS[kind][rng.integers(len(SCRIPTS[kind]))]
    return partial(hurry, gear=scale.gear) if script is hurry else script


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
    steps = _walked(tracks) / unit
    periods = np.where(tracks.broken, scale.interval, np.diff(tracks.clock, prepend=0)) / scale.period + _INSTANT
    altered, injected = steps.copy(), np.zeros(len(steps), bool)
    for first, stop, script in spans:
        altered[first:stop] = script(steps[first:stop], periods[first:stop], rng)
        injected[first:stop] = True
    return _displaced(tracks, scale, (altered - steps) * unit).with_columns(injected=injected & ~tracks.broken)


def inject_sessions(
    tracks: Tracks, scale: Scale, schedules: Iterable[str], shares: Iterable[float], rng: np.random.Generator
) -> pl.DataFrame:
    """One kind of anomaly, drawn at random, in each session, on that session's schedule and share."""
    spans: list[Span] = []
    for first, size, schedule, share in zip(tracks.offsets, np.diff(tracks.offsets), schedules, shares, strict=False):
        kind = str(rng.choice(list(SCRIPTS)))
        runs = runs_of(scheduled(size, schedule, share, scale, rng)) + first
        spans += [(start, stop, any_script(kind, scale, rng)) for start, stop in runs]
    return inject(tracks, scale, spans, rng)


def splice(tracks: Tracks, scale: Scale, donors: Tracks, chosen: np.ndarray, source: np.ndarray) -> pl.DataFrame:
    """The rows with another player's moves and view on the `chosen` ones, each taken from its `source` among the
    donors' rows. The moves fade into each other, or a jolt at each seam would give the splice away."""
    width = round(_FADE_STEPS * scale.period / scale.interval)
    fade = np.convolve(chosen, np.ones(width) / width)[width // 2 :][: len(chosen)] * ~tracks.broken
    rows = _displaced(tracks, scale, fade * (_walked(donors)[source] - _walked(tracks)))
    borrowed = [name for name in ("z", "yaw", "pitch") if name in rows.columns]
    return rows.with_columns(
        donors.rows[name].gather(source).zip_with(pl.Series(chosen), rows[name]) for name in borrowed
    )


def _walked(tracks: Tracks) -> np.ndarray:
    """The move to each row."""
    return np.where(tracks.broken, 0, np.diff(tracks.position, prepend=0))


def _displaced(tracks: Tracks, scale: Scale, changes: np.ndarray) -> pl.DataFrame:
    """The rows with `changes` added to their steps, rounded as the log is.

    The player carries on from wherever a change leaves them, so that no jump gives it away, until the next break.
    """
    drift = np.cumsum(changes)
    position = tracks.position + drift - drift[tracks.broken][np.cumsum(tracks.broken) - 1]
    if scale.grain:
        position = (position / scale.grain).round() * scale.grain
    return tracks.rows.with_columns(x=position.real, y=position.imag)
