"""Strokes as straight as a ruler. It takes no other accounts to tell, so they may be few, or mostly bots."""

import numpy as np

from playtell.signals import segments
from playtell.signals.meter import Feature, percent
from playtell.signals.pointer.strokes import Strokes

FURTHEST, SHORTEST = 1.5, 100
"""Pixels: from the line, and from end to end."""
FEWEST_POINTS = 8
FEWEST_STROKES = 8
SLANT = 0.2
"""The least sine of four times a stroke's direction. Keys, and mice that snap to an axis, draw straight lines too."""

RULED = Feature(
    "ruled_strokes",
    "path",
    "{} of slanted mouse movements follow a straight line to the pixel",
    percent,
    scale=(0.0, 0.9),
    excusable=True,
)


def ruled_share(strokes: Strokes, bow: np.ndarray, account_rows: np.ndarray) -> np.ndarray:
    distance, accounts = np.abs(strokes.chord), strokes.within(account_rows)
    counted = (distance >= SHORTEST) & (np.diff(strokes.offsets) >= FEWEST_POINTS)
    counted &= np.abs(np.sin(4 * np.angle(strokes.chord))) > SLANT
    ruled = segments.sums(counted & (bow * distance <= FURTHEST), accounts)
    return (ruled / segments.sums(counted, accounts).clip(min=FEWEST_STROKES)).astype(np.float32)
