"""A suspect's typing rhythm, beside typical players'. It never shows which keys were pressed."""

from collections.abc import Sequence

import numpy as np

from playtell.pictures import Picture, Point, Scatter
from playtell.signals.beside import compared, distribution
from playtell.signals.events import Events, Learned
from playtell.signals.keys.presses import Presses, typed_presses
from playtell.signals.meter import Meter

MOST_ROWS = 4_000
DOTS = 150
HOLDS = range(0, 240, 20)
GAPS = range(0, 650, 50)
"""Milliseconds."""


class IllustratedMeter(Meter):
    def illustrate(
        self, events: Events, learned: Learned, suspects: Sequence[str], typical: Sequence[str]
    ) -> dict[str, list[Picture]]:
        return compared(
            events, suspects, typical, MOST_ROWS, lambda rows: typed_presses(rows).without_modifiers(), _draw
        )


def _draw(own: Presses, other: Presses) -> list[Picture]:
    if not len(own):
        return []
    groups = {name: dots for name, dots in (("this account", _dots(own)), ("typical player", _dots(other))) if dots}
    axes = ("ms since the key before", "ms held")
    return [
        Scatter(title="Typing rhythm", caption="A dot is one key press.", groups=groups, axes=axes),
        distribution("How long keys are held", "ms", HOLDS, 1000 * own.hold, 1000 * other.hold),
        distribution("Gaps between keys", "ms", GAPS, 1000 * own.gap, 1000 * other.gap),
    ]


def _dots(presses: Presses) -> list[Point]:
    """Sorted, because timings in their order can give away what was typed."""
    dots = np.column_stack([presses.gap, presses.hold]) * 1000
    dots = dots[(dots < GAPS.stop).all(axis=1)][:DOTS].round()
    return sorted((gap, hold) for gap, hold in dots.tolist())
