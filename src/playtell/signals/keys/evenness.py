"""Times that are spread evenly between two bounds, as `random.uniform` gives them. A hand's bunch, and trail off.

Each series is scaled by its own deciles and binned. Its evidence is a Bayes factor: even distributions with edges
blurred by lag, against log-normal ones.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri

from playtell.prose import Reason, reason
from playtell.signals.keys.presses import Presses
from playtell.signals.shared import segments
from playtell.signals.shared.odds import Row, Sightings

BY_CHANCE = "a few people type as evenly, and so do tools that type for them"
_EDGES = np.linspace(-0.6, 2.6, 129)
"""An even series runs from 0 to 1."""
_DECILE = 0.1
_SERIES = {"hold": "key holds", "gap": "gaps between presses", "flight": "waits from a release to the next press"}


@dataclass(frozen=True)
class Evenness:
    presses: tuple[int, int] = (40, 300)
    """The fewest times in a series, and how many of an account's first presses are read."""
    narrowest: tuple[float, float] = (0.012, 3.0)
    """In seconds and in ticks of the clock. A narrower series has no shape."""
    blurs: tuple[float, ...] = (0.01, 0.03, 0.06)
    slack: float = 0.04
    """How far a decile may be off, as a share of the range."""
    strays: float = 0.02
    """The share of times, from anyone, that a pause or lag has put anywhere."""
    hold_spreads: tuple[float, ...] = (0.1, 0.3, 0.55)
    gap_spreads: tuple[float, ...] = (0.3, 0.5, 0.8)
    """Of people's logarithms."""
    lumpy: float = 10.0
    """Pearson's statistic on the thirds of the range, beyond which a series is neither kind: it may have two humps."""
    other_holds: float = -3.0
    """The log of the share of such scripts whose holds are not even."""
    doubt_from: float = -4.0

    def series(self, presses: Presses) -> pl.DataFrame:
        """For each account's first `row`: `nats`, and the nats, bounds and counts by thirds of each series."""
        accounts = presses.accounts
        first = presses.take(segments.ranges(accounts[:-1], np.diff(accounts).clip(max=self.presses[1])))
        narrowest = np.maximum(self.narrowest[0], self.narrowest[1] * first.grains())
        columns = {
            f"{name}_{part}": values
            for name in _SERIES
            for spreads in [self.hold_spreads if name == "hold" else self.gap_spreads]
            for part, values in self._shape(getattr(first, name), first.accounts, narrowest, spreads).items()
        }
        holds, gaps = pl.col("hold_nats").clip(self.other_holds), pl.max_horizontal("gap_nats", "flight_nats")
        rows = pl.DataFrame(columns).fill_nan(None)
        return rows.with_columns(row=presses.account_rows[:-1], nats=holds.fill_null(0) + gaps)

    def _shape(
        self, times: np.ndarray, offsets: np.ndarray, narrowest: np.ndarray, spreads: tuple[float, ...]
    ) -> dict[str, np.ndarray]:
        low, high = segments.quantiles(times, offsets, [_DECILE, 1 - _DECILE]).astype(float)
        width = (high - low) / (1 - 2 * _DECILE)
        low = low - _DECILE * width
        scaled = (times - segments.each(low, offsets)) / segments.each(np.maximum(width, narrowest), offsets)
        bins = np.fmin(np.ceil((scaled - _EDGES[0]) / (_EDGES[1] - _EDGES[0])), len(_EDGES)).clip(0)
        counts = segments.tally(bins, offsets, len(_EDGES) + 1, times)[0]
        even, human = (
            np.logaddexp.reduce(counts @ each.T, axis=1) - np.log(len(each)) for each in self._log_shares(spreads)
        )
        bounds = (1000 * (low + width * np.linspace(0, 1, 4)[:, None])).round()
        under = [segments.sums(np.round(1000 * times) < segments.each(bound, offsets), offsets) for bound in bounds]
        thirds = np.diff(under, axis=0).T
        lumpy = 3 * thirds.var(axis=1) > self.lumpy * thirds.mean(axis=1)
        nats = np.where(lumpy, np.minimum(even - human, 0), even - human)
        return {
            "nats": np.where((width >= narrowest) & (counts.sum(axis=1) >= self.presses[0]), nats, np.nan),
            "count": counts.sum(axis=1),
            "bounds": bounds.T,
            "thirds": thirds,
        }

    def _log_shares(self, spreads: tuple[float, ...]) -> list[np.ndarray]:
        """For scripts and for people: the log of each bin's share, a row for each distribution."""
        slack = (-self.slack, 0, self.slack)
        edges = np.array([(_EDGES - low) / (1 + high - low) for low, high in product(slack, slack)])
        even = [blur * (np.logaddexp(0, edges / blur) - np.logaddexp(0, (edges - 1) / blur)) for blur in self.blurs]
        human = []
        for spread in spreads:
            low, high = np.exp(spread * ndtri([_DECILE, 1 - _DECILE]))
            times = low + (high - low) * (edges - _DECILE) / (1 - 2 * _DECILE)
            human.append(ndtr(np.log(times.clip(min=1e-9)) / spread))
        strays = np.diff(0.5 + np.arctan(_EDGES - 0.5) / np.pi, prepend=0, append=1)
        shares = (np.diff(np.vstack(below), prepend=0, append=1).clip(0) for below in (even, human))
        return [np.log((1 - self.strays) * each + self.strays * strays) for each in shares]

    def sightings(self, series: pl.DataFrame) -> Sightings:
        return Sightings(series.drop_nulls("nats"), _say, BY_CHANCE, self.doubt_from)


def _say(row: Row) -> Reason:
    name = max(_SERIES, key=lambda name: row[f"{name}_nats"] or -np.inf)
    template = (
        f"Its {_SERIES[name]} are spread evenly, as random numbers are: of the first {{}}, "
        "the three thirds of the range from {} to {} ms hold {}, {} and {} (a hand's bunch in one)"
    )
    values = row[f"{name}_count"], *row[f"{name}_bounds"][::3], *row[f"{name}_thirds"]
    return reason(template, *(f"{value:z.0f}" for value in values))
