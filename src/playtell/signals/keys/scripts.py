"""How scripts time their keys."""

import numpy as np
import polars as pl

from playtell.signals import segments

CONSTANT, UNIFORM, NORMAL, LOG_NORMAL = TIMERS = range(4)
SHORTEST = 0.001


def timed(
    timers: np.ndarray, centre: np.ndarray, spread: np.ndarray, offsets: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A time for each press, from its segment's timer, centre in seconds and relative spread."""
    timer, width = segments.each(timers, offsets), segments.each(spread, offsets)
    even, bell = rng.uniform(-1, 1, offsets[-1]), rng.standard_normal(offsets[-1])
    factors = [1 + 0.02 * even, 1 + np.minimum(np.sqrt(3) * width, 0.9) * even, 1 + width * bell, np.exp(width * bell)]
    return np.maximum(segments.each(centre, offsets) * np.choose(timer, factors), SHORTEST)


def events_of(presses: pl.DataFrame, down: np.ndarray, up: np.ndarray) -> pl.DataFrame:
    """Two rows for each of `presses`, with `time` and `event`. A release stays ahead of a later press at its time."""
    twice = presses[np.repeat(np.arange(presses.height), 2)]
    event = pl.Series(["down", "up"]).gather(np.tile([0, 1], presses.height))
    return twice.with_columns(time=np.column_stack([down, up]).ravel(), event=event)
