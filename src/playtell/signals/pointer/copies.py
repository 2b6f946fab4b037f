"""One recording played by several accounts, however shifted, mirrored, scaled or delayed.

As in audio fingerprinting, the path is described around landmarks that it picks itself, its peaks of speed. A k-d tree
finds the landmarks that are alike, and a copy is many of them at one lag.
"""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from playtell.compiled import kernel
from playtell.pictures import Paths, Picture, mention
from playtell.prose import Reason, reason
from playtell.runner.threads import thread_count
from playtell.signals.events import Events
from playtell.signals.meter import duration
from playtell.signals.pointer.strokes import OTHER, PAUSE, Trace
from playtell.signals.shared.components import components
from playtell.signals.shared.odds import Hits, Kind, Row, Sightings

WHOSE = "either may be the original, and one person may steer both"
_TICK = 0.02
_EXACT = 2**14
"""Whole parts of a tick add up without rounding, whatever sessions came before."""
_LEGS = 8
_AROUND = np.tile(np.abs(np.arange(_LEGS) - (_LEGS - 1) / 2) > 1, 2)
_SHOWN_SECONDS, _SHOWN_POINTS = 4, 250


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
    haste: float = 1.0
    """The search may miss a neighbour unless it is nearer than `likeness` by this much. A copy's are far nearer."""
    slip: float = 0.1
    """Seconds by which the lags of one copy may differ."""
    fewest: int = 8
    sign: Hits = Hits((Kind(1, 0.65, 10),), (Kind(1, 0.05, 50),))
    """Of the landmarks from the first match to the last, those that match."""
    search: float = 6.0
    """Nats, for having tried every account and lag."""
    later: float = 60.0
    """Seconds. Where the logs have dates, the account that played so much earlier is the source, and no suspect."""

    def landmarks(self, trace: Trace) -> pl.DataFrame:
        row = np.flatnonzero(trace.kind != OTHER)
        sessions, time = np.searchsorted(row, trace.sessions), trace.time[row]
        # Pauses are cut short, so that an idle hour costs nothing. So are the steps between sessions.
        ticks = np.diff(time, prepend=time[:1]).clip(0, PAUSE) / _TICK
        clock = (ticks * _EXACT).round().cumsum() / _EXACT
        session, at, legs = self._peaks(clock, trace.place[row], sessions)
        # Mirrored so that it passes the landmark toward the upper right.
        through = legs[:, _LEGS // 2 - 1 : _LEGS // 2 + 1].sum(axis=1, keepdims=True)
        shape = np.hstack([legs.real * np.copysign(1, through.real), legs.imag * np.copysign(1, through.imag)])
        shape /= np.linalg.norm(shape, axis=1, keepdims=True).clip(min=1)
        telling = np.linalg.norm(shape[:, _AROUND], axis=1) > self.context
        marks = trace.rows.select("account", "session")[trace.sessions[session]].with_columns(
            time=np.interp(at, clock, time) if len(at) else at, shape=shape.astype(np.float32)
        )
        return marks.filter(telling)

    def _peaks(self, clock: np.ndarray, place: np.ndarray, sessions: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each peak of speed: its session, its moment in ticks, and the legs of the path around it."""
        bells, half = (_bell(self.smoothing[0]), _bell(self.smoothing[1])), round(self.span / 2 / _TICK)
        ticks = int(clock.max(initial=0))
        most = ticks * 2 // half + len(sessions)
        found = np.empty(most, np.int64), np.empty(most), np.empty((most, _LEGS + 1), complex)
        place, shortest, room = place.astype(complex), self.fewest * half, np.empty((5, ticks))
        count = _find_peaks(clock, place, sessions, *bells, half, shortest, self.slowest * _TICK, room, *found)
        session, moment, corners = (each[:count] for each in found)
        return session, moment, np.diff(corners)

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
        tree = KDTree(shapes, leafsize=32, balanced_tree=False)
        near = np.empty((len(shapes), self.neighbours + 1), np.int64)
        # In the tree's own order, each query finds the last one's nodes in the cache.
        _, near[tree.indices] = tree.query(
            shapes[tree.indices], near.shape[1], self.haste, distance_upper_bound=self.likeness, workers=thread_count()
        )
        own, column = np.nonzero(near < len(shapes))
        other = near[own, column]
        # In a large farm each landmark's nearest lie in other accounts, but all of them lead to one first.
        groups = components(len(shapes), own, other)
        first = np.unique(groups, return_index=True)[1][groups]
        pairs = np.array([np.r_[own, np.arange(len(shapes))], np.r_[other, first]])
        pairs = pairs[:, pairs[0] != pairs[1]]
        return np.hstack([pairs, pairs[::-1]])


def _bell(seconds: float) -> np.ndarray:
    deviation = seconds / _TICK
    reach = round(4 * deviation)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / deviation) ** 2)
    return weights / weights.sum()


@kernel
def _smooth(values: np.ndarray, size: int, bell: np.ndarray, smooth: np.ndarray) -> None:
    """The ends, which no landmark comes near, stay as they are."""
    reach = len(bell) // 2
    for at in range(size):
        smooth[at] = 0 if reach <= at < size - reach else values[at]
    for step in range(len(bell)):
        for at in range(size - 2 * reach):
            smooth[np.uint64(at + reach)] += bell[step] * values[np.uint64(at + step)]


@kernel
def _find_peaks(
    clock: np.ndarray,
    place: np.ndarray,
    sessions: np.ndarray,
    path_bell: np.ndarray,
    speed_bell: np.ndarray,
    half: int,
    shortest: int,
    slowest: float,
    room: np.ndarray,
    session: np.ndarray,
    moment: np.ndarray,
    corners: np.ndarray,
) -> int:
    """Fills the last three, where `corners` lie on the path for `half` ticks on either side, and returns how far."""
    raw, raw_y, x, y, speed, count = room[0], room[1], room[2], room[3], room[4], 0
    for number in range(len(sessions) - 1):
        row, end = sessions[number], sessions[number + 1]
        if end == row or clock[end - 1] - clock[row] <= shortest:
            continue
        start, ticks, last = clock[row], int(clock[end - 1] - clock[row]), -half
        for tick in range(ticks):
            while clock[row + 1] <= start + tick:
                row += 1
            share = (start + tick - clock[row]) / (clock[row + 1] - clock[row])
            point = place[row] + share * (place[row + 1] - place[row])
            raw[tick], raw_y[tick] = point.real, point.imag
        _smooth(raw, ticks, path_bell, x)
        _smooth(raw_y, ticks, path_bell, y)
        raw[0] = raw[ticks - 1] = 0
        for tick in range(1, ticks - 1):
            across, up = x[tick + 1] - x[tick - 1], y[tick + 1] - y[tick - 1]
            raw[tick] = math.sqrt(across * across + up * up) / 2
        _smooth(raw, ticks, speed_bell, speed)
        for tick in range(half + 1, ticks - half - 1):
            before, top, after = speed[tick - 1], speed[tick], speed[tick + 1]
            if top <= max(before, slowest) or top < after or tick - last <= half // 2:
                continue
            other = tick - half // 2
            while other <= tick + half // 2 and speed[other] <= top:
                other += 1
            if other <= tick + half // 2:
                continue
            at, last = tick + (before - after) / (2 * (before + after - 2 * top)), tick
            for leg in range(_LEGS + 1):
                corner = at - half + 2 * half * leg / _LEGS
                low, share = int(corner), corner - int(corner)
                across, up = x[low] + share * (x[low + 1] - x[low]), y[low] + share * (y[low + 1] - y[low])
                corners[count, leg] = complex(across, up)
            session[count], moment[count], count = number, start + at, count + 1
    return count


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
