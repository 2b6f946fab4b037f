"""People who point and click, each in their own way, and five kinds of program."""

import numpy as np
import polars as pl

from playtell.signals.pointer import forgeries
from playtell.signals.shared import segments
from playtell.simulation.cast import traits

ROWS = 1_800
ROWS_A_STROKE = 32
FRAME = 1 / 60
SCREEN = np.array([1, 1j]) * [1600, 900]
MACRO = len(forgeries.PATHS) - 1
"""The last kind of program replays a hand's strokes; the others draw a kind of path."""
MACRO_STROKES = 6
_TREMOR = np.random.default_rng(0).standard_normal((2, 1 << 16)).T @ np.array([1, 1j])


def generate(plays: pl.DataFrame, rows: int, everyone: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    each = max(round(rows / plays.height / ROWS_A_STROKE), 1)
    sessions = np.arange(plays.height + 1) * each
    program = np.repeat(plays["program"].to_numpy(), each)
    count, kind = len(program), np.where(program < 0, -1, program % (MACRO + 1))
    habits = np.repeat(traits(plays["person"], 12, salt=31), each, axis=0).T
    recording = program * MACRO_STROKES + rng.integers(MACRO_STROKES, size=count)
    seed = np.where(kind == MACRO, recording, rng.integers(1 << 40, size=count))
    draws = traits(seed, 8, salt=32).T

    frames = np.round((18 + 24 * habits[0]) * (0.6 + 0.8 * draws[0])).astype(np.int64)
    offsets = segments.offsets_of(frames)
    frame = segments.ranges(0, frames)
    elapsed = frame / segments.each(frames - 1, offsets)
    aligned = _by_hand(habits, draws, seed, elapsed, frame, offsets)
    scripted = (kind >= 0) & (kind < MACRO)
    points, own = segments.each(scripted, offsets), segments.offsets_of(frames[scripted])
    covered = forgeries.paced(program[scripted] % len(forgeries.PACES), elapsed[points], own, rng)
    aligned[points] = forgeries.travel(forgeries.paths(kind[scripted], rng), covered, own)

    target = rng.random((count + 1, 2)) @ SCREEN
    place = segments.each(target[:-1], offsets) + aligned * segments.each(np.diff(target), offsets)
    wait, hold, rest = (
        (shortest + reach * habit) * rng.lognormal(0, 0.2, count)
        for shortest, reach, habit in zip((0.03, 0.05, 0.1), (0.2, 0.1, 0.4), habits[9:], strict=True)
    )
    lasts = frames * FRAME + wait + hold + rest
    start = np.repeat(plays["start"].to_numpy(), each) + segments.running_sums(lasts, sessions) - lasts

    # Each stroke's last point stands three times: the move, the press and the release.
    stroke = np.repeat(np.arange(count), frames + 2)
    position = segments.ranges(0, frames + 2)
    click = (position - frames[stroke] + 1).clip(0)
    point = offsets[stroke] + position - click
    time = start[stroke] + frame[point] * FRAME + (click > 0) * wait[stroke] + (click > 1) * hold[stroke]
    return plays.select("account", "session")[stroke // each].with_columns(
        time=time.round(3),
        x=place.real[point].round(),
        y=place.imag[point].round(),
        event=pl.Series(["move", "down", "up"]).gather(click),
    )


def _by_hand(
    habits: np.ndarray, draws: np.ndarray, seed: np.ndarray, elapsed: np.ndarray, frame: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """From 0 to 1: a bowed thrust that misses, a correction, and tremor that grows with speed."""

    def each(values: np.ndarray) -> np.ndarray:
        return segments.each(values, offsets)

    def thrust(start: np.ndarray, end: np.ndarray) -> np.ndarray:
        share = ((elapsed - each(start)) / each(end - start)).clip(0, 1)
        return forgeries.minimum_jerk(share ** each(0.65 + 0.35 * habits[1]), draws)

    lands = 0.4 + 0.25 * habits[2] + 0.2 * draws[1]
    miss = 0.8 + 0.3 * habits[3] + (0.1 + 0.3 * habits[4]) * (draws[2] - 0.5 + 1j * (draws[3] - 0.5))
    bow = 0.5 * (habits[5] - 0.5) + (0.2 + 0.5 * habits[6]) * (draws[4] - 0.5)
    first = thrust(np.zeros(len(lands)), lands)
    second = thrust(lands - 0.2 * draws[5] + 0.15 * (habits[7] - 0.5), np.ones(len(lands)))
    path = each(miss) * first * (1 + 1j * each(bow) * (1 - first)) + each(1 - miss) * second
    step = np.diff(path, prepend=0) * (frame > 0)
    tremor = _TREMOR[(each(seed) * 101 + frame) % len(_TREMOR)]
    step *= 1 + each(0.06 + 0.2 * habits[8]) * (tremor.real + 0.4j * tremor.imag)
    path = segments.running_sums(step.real, offsets) + 1j * segments.running_sums(step.imag, offsets)
    return path / each(path[offsets[1:] - 1])
