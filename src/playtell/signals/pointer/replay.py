"""Strokes that repeat another of the account's, however moved, turned, scaled or slowed."""

import numpy as np

from playtell.signals import segments
from playtell.signals.pointer.strokes import Strokes
from playtell.signals.twins import twinned_share

SHORTEST = 0.25
FEWEST_POINTS = 8
PIECES = 16
PROBES = 60
LIKENESS = 0.25
"""A twin differs by less than this share of the stroke's own irregularity. Smooth strokes are alike by nature."""


def replayed_share(strokes: Strokes, account_rows: np.ndarray) -> np.ndarray:
    strokes = strokes.take((strokes.duration > SHORTEST) & (np.diff(strokes.offsets) >= FEWEST_POINTS))
    steps = np.diff(strokes.at(np.linspace(0, 1, PIECES + 1), strokes.elapsed, strokes.aligned)).astype(np.complex64)
    irregularity = np.linalg.norm(np.diff(steps, 2), axis=1) / 2
    return twinned_share(
        steps.view(np.float32),
        segments.offsets_of(np.full(len(strokes), 2 * PIECES))[:-1],
        2 * PIECES,
        LIKENESS * irregularity,
        strokes.time[strokes.first],
        strokes.within(account_rows),
        PROBES,
    )
