"""One recording played by several accounts, however shifted, mirrored, scaled or delayed.

As in audio fingerprinting, the path is described around landmarks that it picks itself, its peaks of speed. A k-d tree
finds the landmarks that are alike, and a copy is many of them at one lag.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl
from scipy.ndimage import gaussian_filter1d, maximum_filter1d
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from playtell.pictures import Paths, Picture, mention
from playtell.prose import Reason, reason
from playtell.signals.events import Events
from playtell.signals.meter import duration
from playtell.signals.pointer.strokes import OTHER, PAUSE, Trace
from playtell.signals.shared.odds import Kind, Row, Sightings, Sign

WHOSE = "either may be the original, and one person may steer both"
_TICK = 0.02
_LEGS = 8
_AROUND = np.tile(np.abs(np.arange(_LEGS) - (_LEGS - 1) / 2) > 1, 2)
_SHOWN_SECONDS, _SHOWN_POINTS = 4, 250
_LANDMARK = pl.Schema({"row": pl.Int64(), "time": pl.Float64(), "shape": pl.Array(pl.Float32, 2 * _LEGS)})


@dataclass(frozen=True)
class Copies:
    smoothing: tuple[float, float] = (0.03, 0.08)
    """Seconds, of the path and of its speed, so that it does not matter at which moments a copy was sampled."""
    span: float = 1.6
    """Seconds around a landmark that describe it. It is the fastest moment in half as many."""
    slowest: float = 50.0
    """Pixels a second."""
    context: float = 0.15
    """The least share of a shape that lies away from its peak. Lone movements between rests are all alike."""
    likeness: float = 0.04
    """Of the shape's size. People who play one song in a rhythm game differ by more than twice that."""
    neighbours: int = 6
    slip: float = 0.1
    """Seconds by which the lags of one copy may differ."""
    fewest: int = 8
    sign: Sign = Sign((Kind(1, 0.65, 10),), (Kind(1, 0.05, 50),))
    """Of the landmarks from the first match to the last, those that match."""
    search: float = 6.0
    """Nats, for having tried every account and lag."""
    later: float = 60.0
    """Seconds. Where the logs have dates, the account that played so much earlier is the source, and no suspect."""

    def landmarks(self, trace: Trace) -> pl.DataFrame:
        found = [pl.DataFrame(schema=_LANDMARK)]
        for start, end in pairwise(trace.sessions):
            row = start + np.flatnonzero(trace.kind[start:end] != OTHER)
            # Pauses are cut short, so that an idle hour costs nothing.
            clock = np.diff(trace.time[row], prepend=trace.time[row[:1]]).clip(max=PAUSE).cumsum()
            if len(row) and clock[-1] > self.fewest * self.span / 2:
                at, shape = self._peaks(clock, trace.place[row].astype(complex))
                columns = [np.full(len(at), start), np.interp(at, clock, trace.time[row]), shape]
                found.append(pl.DataFrame(dict(zip(_LANDMARK, columns, strict=True)), _LANDMARK))
        marks = pl.concat(found)
        return trace.rows.select("account", "session")[marks["row"]].hstack(marks.drop("row"))

    def _peaks(self, clock: np.ndarray, place: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        grid, half = np.arange(0, clock[-1], _TICK), round(self.span / 2 / _TICK)
        path = gaussian_filter1d(np.interp(grid, clock, place - place[0]), self.smoothing[0] / _TICK)
        speed = gaussian_filter1d(np.abs(np.gradient(path, _TICK)), self.smoothing[1] / _TICK)
        peaks = (speed == maximum_filter1d(speed, half + 1)) & (speed > np.maximum(np.roll(speed, 1), self.slowest))
        peak = np.flatnonzero(peaks[half:-half]) + half
        before, top, after = speed[peak - 1], speed[peak], speed[peak + 1]
        at = grid[peak] + _TICK / 2 * (before - after) / ((before - top) + (after - top))
        legs = np.diff(np.interp(at[:, None] + self.span * np.linspace(-0.5, 0.5, _LEGS + 1), grid, path))
        # Mirrored so that it passes the landmark toward the upper right.
        through = legs[:, _LEGS // 2 - 1 : _LEGS // 2 + 1].sum(axis=1, keepdims=True)
        shape = np.hstack([legs.real * np.copysign(1, through.real), legs.imag * np.copysign(1, through.imag)])
        shape /= np.linalg.norm(shape, axis=1, keepdims=True).clip(min=1)
        telling = np.linalg.norm(shape[:, _AROUND], axis=1) > self.context
        return at[telling], shape[telling].astype(np.float32)

    def sightings(self, events: Events, landmarks: pl.DataFrame) -> Sightings:
        marks = landmarks.join(events.sizes.select("account", "draw"), on="account").sort(
            "draw", "account", "session", "time"
        )
        ends = self._alike(marks["shape"].to_numpy())
        own, other = (marks.select("account", "session", "time").with_row_index("mark")[end] for end in ends)
        pairs = own.hstack(other.select(pl.all().name.prefix("other_"))).filter(
            pl.col("account") != pl.col("other_account")
        )
        lag, both = pl.col("lag"), ["account", "session", "other_account", "other_session"]
        pairs = pairs.with_columns(lag=pl.col("time") - pl.col("other_time")).sort(*both, lag)
        runs = pairs.group_by(*both, run=(lag.diff().abs() > self.slip).fill_null(False).cum_sum()).agg(
            lag.median(),
            pl.col("time").min(),
            seconds=pl.col("time").max() - pl.col("time").min(),
            same=pl.col("mark").n_unique(),
            of=pl.col("mark").max() - pl.col("mark").min() + 1,
        )
        runs = runs.filter(pl.col("same") >= self.fewest, (lag > -self.later) | (not events.source.dated))
        runs = runs.with_columns(
            nats=self.sign.nats(*runs.select("same", "of").cast(pl.Float64).to_numpy().T) - self.search
        )
        best = runs.sort("nats", "lag", "other_account").unique("account", keep="last")
        return Sightings(best, _say, WHOSE, draw=lambda row: _draw(events, row))

    def _alike(self, shapes: np.ndarray) -> np.ndarray:
        """Pairs of landmarks, each way round, as two rows."""
        # Along their principal axes, the tree tells shapes apart ten times sooner.
        shapes = shapes @ np.linalg.eigh(shapes.T.astype(float) @ shapes)[1]
        near = KDTree(shapes).query(shapes, self.neighbours + 1, distance_upper_bound=self.likeness)[1]
        own, column = np.nonzero(near < len(shapes))
        other = near[own, column]
        # In a large farm each landmark's nearest lie in other accounts, but all of them lead to one first.
        groups = connected_components(coo_array((np.ones(len(own)), (own, other)), (len(shapes),) * 2), directed=False)[
            1
        ]
        first = np.unique(groups, return_index=True)[1][groups]
        pairs = np.array([np.r_[own, np.arange(len(shapes))], np.r_[other, first]])
        pairs = pairs[:, pairs[0] != pairs[1]]
        return np.hstack([pairs, pairs[::-1]])


def _say(row: Row) -> Reason:
    when = "at the same time"
    if abs(row["lag"]) >= _TICK:
        when = f"{duration(abs(row['lag']))} {'earlier' if row['lag'] > 0 else 'later'}"
    template = "{} of its {} mouse movements within {} are near copies of those that {account} made {}"
    return reason(template, row["same"], row["of"], duration(row["seconds"]), when, accounts=[row["other_account"]])


def _draw(events: Events, row: Row) -> list[Picture]:
    rows = events.of_accounts([row["account"], row["other_account"]])

    def line(whose: str, start: float) -> list[tuple[float, float]]:
        shown = pl.col("time").is_between(start, start + _SHOWN_SECONDS)
        own = rows.filter(shown, account=row[f"{whose}account"], session=row[f"{whose}session"])
        return own.select("x", "y").cast(pl.Float64).drop_nulls().gather_every(own.height // _SHOWN_POINTS + 1).rows()

    return [
        Paths(
            title="One recording in two accounts",
            caption=f"{_SHOWN_SECONDS} seconds of the pointer in each. A copy may be mirrored, moved or scaled.",
            own=[line("", row["time"])],
            other=[line("other_", row["time"] - row["lag"])],
            other_name=mention(0),
            y_down=True,
            accounts=[row["other_account"]],
            names_others=True,
        )
    ]
