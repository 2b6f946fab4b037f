"""A suspect's mouse paths and speeds, beside typical players'."""

from collections.abc import Sequence

import numpy as np

from playtell.pictures import Paths, Picture, Point
from playtell.signals import segments
from playtell.signals.beside import compared, distribution
from playtell.signals.events import Events, Learned
from playtell.signals.meter import Meter
from playtell.signals.pointer.strokes import Strokes, Trace

MOST_ROWS = 10_000
PATHS = 12
POINTS_A_PATH = 30
SPEEDS = (0, 50, 100, 200, 400, 800, 1600, 3200, 6400)


class IllustratedMeter(Meter):
    def illustrate(
        self, events: Events, learned: Learned, suspects: Sequence[str], typical: Sequence[str]
    ) -> dict[str, list[Picture]]:
        return compared(events, suspects, typical, MOST_ROWS, lambda rows: Trace(rows).strokes, _draw)


def _draw(own: Strokes, other: Strokes) -> list[Picture]:
    if not len(own):
        return []
    caption = "Consecutive movements. A hand bends, overshoots and corrects, and never twice in the same way."
    return [
        Paths(title="Mouse paths", caption=caption, own=_lines(own), other=_lines(other), y_down=True),
        distribution("Pointer speed", "pixels a second", SPEEDS, own.speed, other.speed),
    ]


def _lines(strokes: Strokes) -> list[list[Point]]:
    shown = strokes.take(np.arange(min(PATHS, len(strokes))))
    points = segments.spread(shown.offsets, POINTS_A_PATH)
    lines = np.split(shown.place[points], np.searchsorted(points, shown.offsets[1:]))[:-1]
    return [[(float(place.real), float(place.imag)) for place in line] for line in lines]
