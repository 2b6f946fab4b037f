"""Smooth curves with noise on top, which is how simple scripts pose as a hand.

A hand strays from a smooth curve in slow waves, and mostly along its way. A script's noise is new at each step, and as
large sideways as forwards.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from playtell.prose import reason
from playtell.signals.events import run_offsets
from playtell.signals.pointer.strokes import Trace
from playtell.signals.shared import segments
from playtell.signals.shared.odds import Hits, Kind, Sightings

NOISY_DEVICE = "a tablet or a worn sensor can jitter in the same way"


@dataclass(frozen=True)
class Jitter:
    points: int = 14
    degree: int = 5
    """A piece of a stroke is so many points, and its curve a polynomial in the events' number."""
    shortest_step: float = 3.0
    """Pixels, on average. In shorter steps the pixel grid is all the noise that there is."""
    noise: tuple[float, float] = (0.42, 3.0)
    """Pixels. Rounding alone gives 0.29."""
    sideways: float = 0.7
    """The least noise across the path, as a share of the mean over both directions."""
    white: float = 2.0
    """The least Durbin-Watson statistic."""
    most_pieces: int = 60
    sign: Hits = Hits((Kind(1, 0.8, 20),), (Kind(0.9, 0.08, 12), Kind(0.1, 0.3, 12)))
    doubt_from: float = -1.0

    def pieces(self, trace: Trace) -> pl.DataFrame:
        """For each account with any: the pieces `examined`, and those that are `noisy`."""
        strokes, accounts = trace.strokes, run_offsets(trace.rows, "account")
        counts, spare = np.divmod(np.diff(strokes.offsets), self.points)
        starts = np.repeat(strokes.first + spare // 2, counts) + segments.ranges(0, counts) * self.points
        reach = np.abs(strokes.place[starts + self.points - 1] - strokes.place[starts])
        starts = starts[reach >= self.shortest_step * self.points]
        starts = starts[segments.spread(np.searchsorted(strokes.row[starts], accounts), self.most_pieces)]
        points = starts + np.arange(self.points)[:, None]
        noisy = self._is_noisy(strokes.row[points], strokes.place[points].astype(complex))
        pieces = pl.DataFrame({"account": trace.rows["account"].gather(strokes.row[starts]), "noisy": noisy})
        return pieces.group_by("account").agg(pl.col("noisy").sum(), examined=pl.len())

    def _is_noisy(self, event: np.ndarray, place: np.ndarray) -> np.ndarray:
        """A column is a piece."""
        along = 2 * (event - event[0]) / (event[-1] - event[0]) - 1
        # Least squares by polynomials that are orthogonal on each piece's own events (Forsythe's recurrence).
        off, term, earlier = place - place[0], np.ones_like(along), np.zeros_like(along)
        for _ in range(self.degree + 1):
            term /= np.sqrt((term * term).sum(0))
            off -= term * (term * off).sum(0)
            raised = along * term
            earlier, term = term, raised - term * (raised * term).sum(0) - earlier * (raised * earlier).sum(0)
        way, freedom = np.gradient(place - off, axis=0), self.points - self.degree - 1
        squares, changes = (np.square(np.abs(each)).sum(0) for each in (off, np.diff(off, axis=0)))
        aside = (off * way.conj()).imag / np.abs(way).clip(1e-9)
        noise, sideways = np.sqrt(squares / freedom / 2), np.sqrt(np.square(aside).sum(0) / freedom)
        large = sideways > np.maximum(self.noise[0], self.sideways * noise)
        return large & (noise < self.noise[1]) & (changes > self.white * squares)

    def sightings(self, pieces: pl.DataFrame) -> Sightings:
        template = "{} of {} stretches of its mouse paths examined are a smooth curve with random jitter added"
        return Sightings(
            pieces.with_columns(nats=self.sign.nats(*pieces.select("noisy", "examined").cast(pl.Float64).to_numpy().T)),
            lambda row: reason(template, row["noisy"], row["examined"]),
            NOISY_DEVICE,
            self.doubt_from,
        )
