"""Redraws real strokes as a script would have, with the same end points, durations and clicks."""

import numpy as np
import polars as pl

from playtell.signals import segments
from playtell.signals.events import run_offsets
from playtell.signals.pointer import scripts
from playtell.signals.pointer.shape import STALL_FRAMES
from playtell.signals.pointer.strokes import MOVE, Strokes, Trace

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
        paces = (pace * len(scripts.PACES)).astype(np.int64)
        covered = scripts.paced(paces, frames.elapsed, frames.offsets, rng)
        covered = np.where(frames.each(by_formula), covered, frames.covered)
        paths = scripts.paths(segments.bins_of(path, np.cumsum(scripts.PATH_SHARES)[:-1]), rng)
        place = scripts.travel(paths, covered, frames.offsets) * frames.each(frames.chord)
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
