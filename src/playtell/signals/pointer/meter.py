"""Is a program moving the pointer? A window is one stroke."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from playtell.pictures import Paths, Picture, Point
from playtell.signals.events import Events, Learned, run_offsets
from playtell.signals.meter import FORGED_ROWS, Feature, Measures, Meter
from playtell.signals.pointer import forgeries, shape
from playtell.signals.pointer.strokes import Strokes, Trace
from playtell.signals.pointer.tells import REPLAYED, RULED, replays, ruled
from playtell.signals.shared import segments
from playtell.signals.shared.pictures import compared, distribution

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


FEWEST_STROKES = 8
"""A long one counts once for each of its seconds."""
MOST_STROKES = 120
COARSE_FRAME = 0.06
"""Seconds between events, beyond which a hand's fine movement is lost."""
COHORTS = pl.Series(["mouse", "coarse clock", "swipes"])
TAPS_NOTE = (
    "Pointer sessions whose clicks have no movement before them (a touch screen or a screen reader) were not judged."
)


class PointerMeter(IllustratedMeter):
    windowed = True

    def features(self, learned: Learned) -> Sequence[Feature]:
        return (*shape.FEATURES, REPLAYED, RULED)

    def measure_part(self, learned: Learned, rows: pl.DataFrame) -> Measures:
        trace, accounts = Trace(rows), run_offsets(rows, "account")
        strokes, cohort = _of_main_cohort(trace, accounts)
        own = strokes.within(accounts)
        judged = segments.sums(strokes.duration.clip(min=1), own) >= FEWEST_STROKES
        chosen = segments.spread(own, MOST_STROKES)
        windows = strokes.take(chosen[segments.each(judged, own)[chosen]])
        shapes = shape.shapes(windows)
        summary = {
            "account": rows["account"].gather(accounts[:-1]),
            "size": np.diff(accounts),
            "cohort": COHORTS.gather(cohort),
            **replays(strokes, accounts),
            **ruled(windows, shapes["bow"], accounts),
        }
        return Measures(
            rows.select("account", "session")[windows.row[windows.first]].with_columns(**shapes),
            pl.DataFrame(summary).filter(judged),
            (TAPS_NOTE,) if (trace.taps_mostly & ~trace.is_swipe(trace.sessions[:-1])).any() else (),
        )

    def forge(self, learned: Learned, rows: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
        return forgeries.forge(rows, rng)

    def forgeries(self, events: Events, learned: Learned, accounts: pl.Series) -> Measures | None:
        # Thinned first: at 1,000 Hz an account's share of the forged rows would hold a stroke or two.
        rows = events.by_account.gather(partial(_first_thinned, accounts, FORGED_ROWS // max(len(accounts), 1)))
        return super().forgeries(Events.of(rows, events.source.dated), learned, accounts)


def _first_thinned(accounts: pl.Series, most_rows: int, rows: pl.DataFrame) -> pl.DataFrame:
    rows = forgeries.thinned(rows.filter(pl.col("account").is_in(accounts.implode())))
    offsets = run_offsets(rows, "account")
    return rows[segments.ranges(offsets[:-1], np.diff(offsets).clip(max=most_rows))]


def _of_main_cohort(trace: Trace, accounts: np.ndarray) -> tuple[Strokes, np.ndarray]:
    """Each account's commonest kind of equipment, as a position in `COHORTS`, and the strokes made with it."""
    strokes = trace.strokes
    sessions, own = strokes.within(trace.sessions), strokes.within(accounts)
    coarse = segments.each(segments.means(strokes.frame > COARSE_FRAME, sessions) > 0.5, sessions)
    kind = np.where(trace.is_swipe(strokes.row[strokes.first]), 2, coarse)
    cohort = np.argmax([segments.sums(kind == number, own) for number in range(len(COHORTS))], axis=0)
    return strokes.take(kind == segments.each(cohort, own)), cohort
