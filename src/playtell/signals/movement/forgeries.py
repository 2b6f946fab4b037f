"""Scripts that alter a track's steps, and real tracks with them put in: for a stretch, or in a player's place."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np
import polars as pl

from playtell.signals.movement.gait import Compass
from playtell.signals.movement.scale import Scale
from playtell.signals.movement.tracks import Tracks

Script = Callable[[np.ndarray, np.ndarray, np.random.Generator], np.ndarray]


def _between(rng: np.random.Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _headings(rng: np.random.Generator, count: int) -> np.ndarray:
    return np.exp(2j * np.pi * rng.random(count))


def _noise(rng: np.random.Generator, count: int) -> np.ndarray:
    """Of about unit size, from one of several laws, and sometimes drawn only every other step."""
    match rng.integers(4):
        case 0:
            noise = rng.uniform(-1.2, 1.2, 2 * count).view(complex)
        case 1:
            noise = rng.laplace(0, 0.5, 2 * count).view(complex)
        case 2:
            noise = _headings(rng, count)
        case _:
            noise = rng.normal(0, 0.7, 2 * count).view(complex)
    return np.repeat(noise, 2)[:count] if rng.random() < 0.15 else noise


def _pace(rng: np.random.Generator, count: int) -> np.ndarray:
    """One speed, sometimes with a little noise to disguise it."""
    wobble = _between(rng, 0.003, 0.03) * (rng.random() < 0.25)
    return rng.uniform(0.25, 1.35) * (1 + wobble * rng.standard_normal(count))


def stagger(steps: np.ndarray, periods: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random walk."""
    return _noise(rng, len(steps)) * _between(rng, 0.15, 1.7) * periods


def shake(steps: np.ndarray, periods: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The player's own route, with noise on each position or on each step."""
    noise = _noise(rng, len(steps) + 1) * _between(rng, 0.15, 1.2)
    return steps + (np.diff(noise) if rng.random() < 0.6 else noise[1:]) * periods


def zigzag(steps: np.ndarray, periods: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """To and fro, or round and round, faster than legs allow."""
    swing = np.exp(1j * rng.uniform(0.45, 1) * np.pi * np.cumsum(periods))
    swing = swing if rng.random() < 0.4 else np.sign(swing.real)
    return steps * rng.integers(2) + swing * _headings(rng, 1) * _between(rng, 0.5, 1.5) * periods


def legs(steps: np.ndarray, periods: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Straight from one way point to the next, sometimes with a dead stop at each."""
    count = len(steps)
    usual = _between(rng, 5, 40)
    lengths = usual * rng.uniform(0.4, 1.6, count) if rng.random() < 0.5 else np.full(count, usual)
    ends, clock = np.cumsum(lengths), np.cumsum(periods)
    leg = np.searchsorted(ends, clock).clip(max=count - 1)
    turns = _headings(rng, count) if rng.random() < 0.7 else 1j ** (rng.integers(1, 3) * np.arange(count))
    walking = (ends[leg] - clock - rng.uniform(0.1, 0.4) * usual).clip(0, 1)
    pace = _pace(rng, count) * (walking if rng.random() < 0.2 else 1)
    return turns[leg] * (_headings(rng, 1) if rng.random() < 0.8 else 1) * pace * periods


def arcs(steps: np.ndarray, periods: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A circle or a slalom."""
    phase = _between(rng, 0.04, 0.8) * np.cumsum(periods)
    angle = phase if rng.random() < 0.6 else rng.uniform(0.3, 1.5) * np.sin(phase)
    return np.exp(1j * angle) * _headings(rng, 1) * _pace(rng, len(steps)) * periods


def follow(steps: np.ndarray, periods: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The player's own route at one speed, and straight on when it runs out."""
    route = np.append(0, np.cumsum(steps))
    route = np.append(route, route[-1] + 2 * periods.sum() * _headings(rng, 1))
    covered = np.append(0, np.cumsum(np.abs(np.diff(route))))
    return np.diff(np.interp(np.cumsum(_pace(rng, len(steps)) * periods), covered, route), prepend=0)


def hurry(steps: np.ndarray, periods: np.ndarray, rng: np.random.Generator, gear: float = 1) -> np.ndarray:
    """The player's own moves, faster than anyone's. A player who dawdles is replaced."""
    pace = np.abs(steps).sum() / periods.sum()
    return (steps / pace if pace > 0.5 else follow(steps, periods, rng) + periods) * rng.uniform(1.35, 2.8) * gear


def blink(steps: np.ndarray, periods: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The player's own moves, with a jump at the start and now and then after it."""
    jumps = rng.random(len(steps)) < periods / _between(rng, 6, 80)
    jumps[0] = True
    distance = _between(rng, 8, 64) * rng.uniform(0.7, 1.4, len(steps)) + 3 * periods
    return steps + jumps * distance * _headings(rng, len(steps))


def glitch(steps: np.ndarray, periods: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """No program but the game or the network: a shove that may die away, or steps that come late and catch up."""
    if rng.random() < 0.6:
        fading = (rng.uniform(0.3, 0.8) * rng.integers(2)) ** np.arange(len(steps))
        return steps + fading * rng.uniform(0.5, 3) * _headings(rng, 1)
    late = np.arange(len(steps)) < rng.integers(1, len(steps))
    held = steps * late * rng.uniform(0.3, 1)
    return steps - held + ~late * held.sum() / (~late).sum()


def fidget(steps: np.ndarray, periods: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """No program but a bored player, who drums on two or four opposite keys and gets nowhere."""

    def drumming() -> np.ndarray:
        return np.sin(np.cumsum(periods * rng.uniform(1.2, 2.8) * rng.lognormal(0, rng.uniform(0.05, 0.4), len(steps))))

    keys = drumming() * rng.uniform(0.15, 0.4) + 1j * drumming() * rng.uniform(0, 0.25)
    return keys * _headings(rng, 1) * periods


SCRIPTS: dict[str, tuple[Script, ...]] = {
    "erratic": (stagger, stagger, shake, shake, zigzag),
    "teleport": (blink,),
    "scripted": (legs, legs, legs, arcs, follow, follow, hurry),
}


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


def true_runs(chosen: np.ndarray) -> np.ndarray:
    """The start and stop of each run of true values."""
    return np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2)


def inject(tracks: Tracks, scale: Scale, spans: Sequence[Span], rng: np.random.Generator) -> pl.DataFrame:
    """The rows, with `injected` true on the altered ones."""
    unit = scale.speed * scale.period
    steps = _walked(tracks) * (1 / unit)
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
        runs = true_runs(scheduled(size, schedule, share, scale, rng)) + first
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
    drift, breaks = np.cumsum(changes), np.flatnonzero(tracks.broken)
    position = (tracks.position + drift - np.repeat(drift[breaks], np.diff(breaks, append=len(drift)))).view(float)
    if scale.grain:  # A little off the halves, on which scripts often land.
        position = np.rint(position / scale.grain + 1e-3) * scale.grain
    return tracks.rows.with_columns(x=position[::2], y=position[1::2])


_SPAN_STEPS = 400
_MOST_RESTING = 0.4
_HOLD_STEPS = (2, 10)


def forgeries_of(tracks: Tracks, scale: Scale, compass: Compass, rng: np.random.Generator) -> pl.DataFrame:
    """Each changes the feet, the aim or both, so that a learner cannot settle for the easiest tell."""
    forged = {
        "way points": _steered(tracks, scale, (legs, legs, arcs), rng),
        "route follower": _steered(tracks, scale, (follow,), rng),
    }
    if np.isfinite(tracks.column("yaw")).any():
        forged["way points"] = _looking_ahead(forged["way points"], compass)
        forged["snapping aim"] = _snapping(tracks, scale, rng)
    return pl.concat([rows.with_columns(forgery=pl.lit(kind)) for kind, rows in forged.items()])


def _steered(tracks: Tracks, scale: Scale, scripts: tuple[Script, ...], rng: np.random.Generator) -> pl.DataFrame:
    size = round(_SPAN_STEPS * scale.period / scale.interval)

    def with_rests(steps: np.ndarray, periods: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        cycle = np.cumsum(periods) / rng.uniform(20, 100) % 1
        return scripts[rng.integers(len(scripts))](steps, periods, rng) * (cycle < 1 - _MOST_RESTING * rng.random())

    spans = [(first, first + size, with_rests) for first in range(0, tracks.rows.height, size)]
    return inject(tracks, scale, spans, rng).drop("injected")


def _looking_ahead(rows: pl.DataFrame, compass: Compass) -> pl.DataFrame:
    """The view turns only where the way does, and not with every rounding of the position."""
    dx, dy = (pl.col(axis).shift(-1) - pl.col(axis).shift(1) for axis in "xy")
    heading = pl.when((dx != 0) | (dy != 0)).then(pl.arctan2(dy, dx)).forward_fill()
    held = pl.when(heading.diff().abs() > np.radians(5)).then(heading.shift(-1)).forward_fill()
    yaw = pl.when(pl.col("yaw").is_not_null()).then((held - compass.ahead) / compass.radians)
    return rows.with_columns(yaw=yaw)


def _snapping(tracks: Tracks, scale: Scale, rng: np.random.Generator) -> pl.DataFrame:
    """The view goes where the player's did, but waits and then gets there in one row."""
    rows = tracks.rows
    hold = rng.uniform(*_HOLD_STEPS, len(tracks.offsets) - 1) * scale.period / scale.interval
    snaps = tracks.fresh | (rng.random(rows.height) * np.repeat(hold, np.diff(tracks.offsets)) < 1)
    latest = np.flatnonzero(snaps)[np.cumsum(snaps) - 1]
    return rows.with_columns(rows[angle].gather(latest) for angle in ("yaw", "pitch") if angle in rows.columns)
