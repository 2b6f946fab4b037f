"""Strokes that are replayed or as straight as a ruler. It takes no other accounts to tell."""

import numpy as np
import polars as pl
import pyarrow as pa

from playtell.signals.meter import Columns, Feature, percent
from playtell.signals.pointer.strokes import Strokes
from playtell.signals.shared import segments
from playtell.signals.shared.tells import find_twins

BRIEFEST = 0.25
FEWEST_POINTS = 8
PIECES = 16
PROBES = 60
LIKENESS = 0.25
"""A twin differs by less than this share of the stroke's own irregularity. Smooth strokes are alike by nature."""

REPLAYED = Feature(
    "replayed_strokes",
    "replay",
    "{} of {} mouse movements examined are near copies of another of its own",
    percent,
    scale=(0.0, 0.5),
    facts=("twins", "probed"),
)


def replays(strokes: Strokes, account_rows: np.ndarray) -> dict[str, np.ndarray | pl.Series]:
    """For each account: `REPLAYED` with its facts, and `marks`, hashes of the repeated strokes."""
    strokes = strokes.take((strokes.duration > BRIEFEST) & (np.diff(strokes.offsets) >= FEWEST_POINTS))
    steps = np.diff(strokes.at(np.linspace(0, 1, PIECES + 1), strokes.elapsed, strokes.aligned)).astype(np.complex64)
    irregularity = np.linalg.norm(np.diff(steps, 2), axis=1) / 2
    twins = find_twins(
        steps.view(np.float32),
        segments.offsets_of(np.full(len(strokes), 2 * PIECES))[:-1],
        2 * PIECES,
        LIKENESS * irregularity,
        strokes.time[strokes.first],
        strokes.within(account_rows),
        PROBES,
    )
    marks = _marks(strokes.take(twins.pieces), account_rows)
    return {REPLAYED.name: twins.share, "twins": twins.found, "probed": twins.probed, "marks": marks}


def _marks(strokes: Strokes, account_rows: np.ndarray) -> pl.Series:
    """Of the exact steps, so that only accounts which play one recording, unturned and unscaled, share any."""
    whole_pixels = np.nan_to_num(strokes.step).view(np.float32).round().astype(np.int32).view(np.uint64)
    steps = pl.Series(whole_pixels).hash().to_numpy()
    positions = segments.ranges(0, np.diff(strokes.offsets)).astype(np.uint64)
    hashes = np.add.reduceat(steps * (2 * positions + 1), strokes.first)
    # Given NumPy's arrays, Arrow would import pandas.
    offsets, values = (pl.Series(each).to_arrow() for each in (strokes.within(account_rows), hashes))
    return pl.Series(pa.LargeListArray.from_arrays(offsets, values))


FURTHEST, SHORTEST = 1.5, 100
"""Pixels: from the line, and from end to end."""
FEWEST_STROKES = 8
SLANT = 0.2
"""The least sine of four times a stroke's direction. Keys, and mice that snap to an axis, draw straight lines too."""

RULED = Feature(
    "ruled_strokes",
    "path",
    "{} of {} long, slanted mouse movements examined follow a straight line to the pixel",
    percent,
    scale=(0.0, 0.9),
    excusable=True,
    facts=("ruled", "slanted"),
)


def ruled(strokes: Strokes, bow: np.ndarray, account_rows: np.ndarray) -> Columns:
    distance, accounts = np.abs(strokes.chord), strokes.within(account_rows)
    counted = (distance >= SHORTEST) & (np.diff(strokes.offsets) >= FEWEST_POINTS)
    counted &= np.abs(np.sin(4 * np.angle(strokes.chord))) > SLANT
    straight, slanted = (
        segments.sums(counted & (bow * distance <= FURTHEST), accounts),
        segments.sums(counted, accounts),
    )
    share = (straight / slanted.clip(min=FEWEST_STROKES)).astype(np.float32)
    return {RULED.name: share, "ruled": straight, "slanted": slanted}
