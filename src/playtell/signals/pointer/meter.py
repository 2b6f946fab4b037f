"""Is a program moving the pointer? A window is one stroke."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise

import msgspec
import numpy as np
import polars as pl

from playtell.pictures import Paths, Picture, Point
from playtell.signals.events import Events, Learned, rows_of, run_offsets
from playtell.signals.meter import FORGED_ROWS, Counted, Feature, Measures, Meter
from playtell.signals.pointer import forgeries, shape
from playtell.signals.pointer.copies import Copies
from playtell.signals.pointer.jitter import Jitter
from playtell.signals.pointer.strokes import DOWN, Strokes, Trace, trace_of
from playtell.signals.pointer.tells import REPLAYED, RULED, replays, ruled
from playtell.signals.shared import segments
from playtell.signals.shared.odds import strongest
from playtell.signals.shared.pace import Pace
from playtell.signals.shared.pictures import compared, distribution

MOST_ROWS = 10_000
PATHS = 12
POINTS_A_PATH = 30
SPEEDS = (0, 50, 100, 200, 400, 800, 1600, 3200, 6400)


class StrokePictures(Meter):
    def illustrate(
        self, events: Events, learned: Learned, suspects: Sequence[str], typical: Sequence[str]
    ) -> dict[str, list[Picture]]:
        return compared(events, suspects, typical, MOST_ROWS, lambda rows: Trace(rows).strokes, strokes_beside)


def strokes_beside(own: Strokes, other: Strokes) -> list[Picture]:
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
    places = list(zip(shown.place.real[points].tolist(), shown.place.imag[points].tolist(), strict=True))
    return [places[first:end] for first, end in pairwise(np.searchsorted(points, shown.offsets).tolist())]


FEWEST_STROKES = 8
"""A long one counts once for each of its seconds."""
MOST_STROKES = 120
COARSE_FRAME = 0.06
"""Seconds between events, beyond which a hand's fine movement is lost."""
AIMING = {"rapid_clicks": 0.25, "by_keys": 0.8}
"""The seconds from one press to the next in which a hand aims at nothing new; and the share of strokes that keep
exactly to eight directions, above which they come from the number pad."""
COHORTS = pl.Series(["mouse", "coarse clock", "swipes"])
TAPS_NOTE = (
    "Pointer sessions whose clicks have no movement before them (a touch screen or a screen reader) were not judged."
)


@dataclass(frozen=True)
class Signs:
    """Every constant behind the counts. A model keeps its own."""

    pace: Pace = field(default_factory=Pace)
    jitter: Jitter = field(default_factory=Jitter)
    copies: Copies = field(default_factory=Copies)


class PointerMeter(StrokePictures):
    windowed = counts = True

    def learn(self, events: Events) -> Learned:
        return AIMING | {"signs": msgspec.to_builtins(Signs())}

    def tally(self, learned: Learned, alone: bool, rows: pl.DataFrame) -> tuple[pl.DataFrame, ...]:
        signs, trace = msgspec.convert(learned["signs"], Signs), trace_of(rows)
        clicks = rows.filter(trace.kind == DOWN).with_columns(action=pl.lit(None, pl.String))
        return (
            signs.pace.fastest(clicks),
            signs.jitter.pieces(trace),
            signs.copies.landmarks(Trace(rows[:0]) if alone else trace),
        )

    def count(self, events: Events, learned: Learned, population: Learned | None = None) -> Counted:
        signs = msgspec.convert(learned["signs"], Signs)
        parts = self.tallies(events, learned, population)
        fastest, pieces, landmarks = map(pl.concat, zip(*parts, strict=True))
        seen = signs.pace.sightings(fastest, "Clicked {} times"), signs.jitter.sightings(pieces)
        return strongest(events, [*seen, signs.copies.sightings(events, landmarks)])

    def features(self, learned: Learned) -> Sequence[Feature]:
        return (*shape.FEATURES, REPLAYED, RULED)

    def measure_part(self, learned: Learned, rows: pl.DataFrame) -> Measures:
        trace, accounts = trace_of(rows), run_offsets(rows, "account")
        strokes, cohort = _of_main_cohort(trace, _aimed(learned, trace, accounts), accounts)
        own = strokes.within(accounts)
        judged = segments.sums(strokes.duration.clip(min=1), own) >= FEWEST_STROKES
        chosen = segments.spread(own, MOST_STROKES)
        windows = strokes.take(chosen[segments.each(judged, own)[chosen]])
        shapes = shape.shapes_in(rows).of(windows)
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

    def forgeries(
        self, events: Events, learned: Learned, accounts: pl.Series, most: int = FORGED_ROWS
    ) -> Measures | None:
        # Thinned first: at 1,000 Hz an account's share of the forged rows would hold a stroke or two.
        rows = events.by_account.gather(partial(_first_thinned, accounts, most // max(len(accounts), 1)))
        return super().forgeries(Events.of(rows, events.source.dated), learned, accounts, most)


def _first_thinned(accounts: pl.Series, most_rows: int, rows: pl.DataFrame) -> pl.DataFrame:
    return rows_of(accounts, most_rows, forgeries.thinned(rows_of(accounts, None, rows)))


def _aimed(learned: Learned, trace: Trace, accounts: np.ndarray) -> Strokes:
    """Without the scraps of movement between rapid clicks, and without accounts that steer with the number pad."""
    strokes, presses = trace.strokes, np.flatnonzero(trace.kind == DOWN)
    following = np.searchsorted(presses, strokes.row[strokes.first])
    times = np.r_[np.nan, trace.time[presses], np.nan]
    sessions = np.r_[-1, trace.session_of(presses), -2]
    scrap = (times[following + 1] - times[following] < learned["rapid_clicks"]) & (
        sessions[following] == sessions[following + 1]
    )
    across, up = np.abs(strokes.step.real), np.abs(strokes.step.imag)
    keyed = segments.sums((across * up > 0) & (across != up), strokes.offsets) == 0
    own = strokes.within(accounts)
    keyed = segments.each(
        segments.means(keyed & (strokes.path < 1.01 * np.abs(strokes.chord)), own) > learned["by_keys"], own
    )
    return strokes.take(~scrap & ~keyed)


def _of_main_cohort(trace: Trace, strokes: Strokes, accounts: np.ndarray) -> tuple[Strokes, np.ndarray]:
    """Each account's commonest kind of equipment, as a position in `COHORTS`, and the strokes made with it."""
    sessions, own = strokes.within(trace.sessions), strokes.within(accounts)
    coarse = segments.each(segments.means(strokes.frame > COARSE_FRAME, sessions) > 0.5, sessions)
    kind = np.where(trace.is_swipe(strokes.row[strokes.first]), 2, coarse)
    cohort = np.argmax([segments.sums(kind == number, own) for number in range(len(COHORTS))], axis=0)
    return strokes.take(kind == segments.each(cohort, own)), cohort
