"""Rows as tracks: lag undone, breaks and jumps marked, and the rest thinned to even steps."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.memo import cached_property
from playtell.signals.events import run_offsets

LEGITIMATE_EVENTS = ("spawn", "teleport")
LONGEST_DROPOUT = 3.0
"""Seconds. After a longer gap a player may be anywhere."""
GAP_PERIODS = 4
SLOWEST_RATE = 1.5
"""Steps that take this many periods on average cannot be compared with the others."""

_USUAL_LAG = 2.25
_LONGEST_LAG = 5.0
_LONGEST_BURST = 1.0
_BUNCHED = 0.25
_EVEN = 0.01
_EVENED_ROWS = 8
_SPEED_SLACK = 1.25
_CLOCK_SLACK = 2
_CATCHING_UP = 1.5
_UNDER_WAY = 0.08
_NEAREST_ROW = 0.75
_SAME_WAY = 0.8 - 1e-9
"""A cosine, just off a tie that steps on a grid often reach."""
_DOUBTFUL_EXCESS = 1.2
"""For a long jump from one standstill to another, which lag could explain but seldom does."""
_LEAP = 2
"""Players may be thrown upwards this many times as fast as they run."""


@dataclass(frozen=True)
class Steps:
    """Moves of about one period each. None crosses a break, and those of a piece follow one another."""

    first: np.ndarray
    """The row that each starts from."""
    last: np.ndarray
    seconds: np.ndarray
    velocity: np.ndarray
    """Complex: x is the real part."""
    pieces: np.ndarray
    """Where each piece starts, then the number of steps."""

    @cached_property
    def speed(self) -> np.ndarray:
        return np.abs(self.velocity)


@dataclass(frozen=True)
class Tracks:
    rows: pl.DataFrame
    offsets: np.ndarray
    """Of the sessions."""
    time: np.ndarray
    clock: np.ndarray
    """Each row's time, with the bunching and the jitter of lag taken out."""
    position: np.ndarray
    """Complex: x is the real part."""
    fresh: np.ndarray
    """The row starts a session, a map or a life."""
    broken: np.ndarray
    """The way to this row was not walked, or not seen."""
    excess: np.ndarray
    """For a jump to this row, its length over the farthest that anyone could have gone. Otherwise 0."""
    period: float

    @classmethod
    def of(cls, rows: pl.DataFrame, interval: float, period: float, top: float) -> "Tracks":
        """With `top` at 0, the speed limit is not known yet and nothing is a jump."""
        offsets = run_offsets(rows, "account", "session")
        time = np.require(rows["time"].to_numpy(), np.float64, "W")
        position = np.empty(rows.height, np.complex128)
        position.real, position.imag = rows["x"].to_numpy(), rows["y"].to_numpy()
        fresh = np.zeros(rows.height, np.bool_)
        fresh[offsets[:-1]] = True
        if "map" in rows.columns:
            if rows["map"].has_nulls():
                rows = rows.with_columns(pl.col("map").forward_fill().over("account", "session").fill_null(""))
            fresh |= rows["map"].ne_missing(rows["map"].shift()).to_numpy()
        if "event" in rows.columns:
            fresh |= rows["event"].is_in(LEGITIMATE_EVENTS).fill_null(False).to_numpy()
        # The kernels fill arrays that are made here: making one in a kernel is slow to compile.
        clock, broken, excess = time.copy(), fresh.copy(), np.zeros(rows.height, np.float32)
        _unbunch(time, position, fresh, interval, top, clock)
        _steady(clock, np.empty_like(clock), position, fresh, interval, period)
        _mark_breaks(time, clock, position, fresh, period, top, broken, excess)
        tracks = cls(rows, offsets, time, clock, position, fresh, broken, excess, period)
        if top and "z" in rows.columns:
            tracks._mark_ascents(top)
        return tracks

    def _mark_ascents(self, top: float) -> None:
        """Jumps straight up. Anything may fall, so there are none down."""
        rises, slack = np.diff(self.height), _CLOCK_SLACK * self.period
        rows = np.flatnonzero((rises > _LEAP * slack * top) & ~self.broken[1:]) + 1
        elapsed = np.maximum(self.time[rows] - self.time[rows - 1], self.clock[rows] - self.clock[rows - 1])
        frozen = (self.position[rows - 1] == self.position[rows - 2]) | self.fresh[rows - 1]
        excess = rises[rows - 1] / (_LEAP * top * (_SPEED_SLACK * (elapsed + frozen * _USUAL_LAG) + slack))
        self.broken[rows[excess > 1]], self.excess[rows[excess > 1]] = True, excess[excess > 1]

    @cached_property
    def steps(self) -> Steps:
        first, last = np.empty((2, len(self.clock)), np.int64)
        seconds, velocity = np.empty_like(self.clock), np.empty_like(self.position)
        count = _thin(self.clock, self.position, self.broken, self.period, first, last, seconds, velocity)
        first, last, seconds, velocity = (values[:count] for values in (first, last, seconds, velocity))
        starts = np.flatnonzero(first != np.append(-1, last)[:-1])
        return Steps(first, last, seconds, velocity, np.append(starts, len(first)))

    @cached_property
    def sessions(self) -> pl.DataFrame:
        return self.rows.select("account", "session")[self.offsets[:-1]]

    @cached_property
    def height(self) -> np.ndarray:
        return self.column("z")

    def session_of(self, rows: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.offsets, rows, side="right") - 1

    def column(self, name: str) -> np.ndarray:
        """An optional column, NaN where the log lacks it."""
        if name not in self.rows.columns:
            return np.full(self.rows.height, np.nan)
        return self.rows[name].to_numpy().astype(np.float64, copy=False)

    def areas(self, rows: np.ndarray) -> pl.Series:
        """The map at some rows; empty where none is named."""
        if "map" not in self.rows.columns:
            return pl.repeat("", len(rows), dtype=pl.String, eager=True)
        return self.rows["map"].gather(rows)


@kernel
def length(vector: complex) -> float:
    """Several times faster than `abs`, which guards against overflow."""
    return math.sqrt(vector.real * vector.real + vector.imag * vector.imag)


@kernel
def _unbunch(
    time: np.ndarray, position: np.ndarray, fresh: np.ndarray, interval: float, top: float, clock: np.ndarray
) -> None:
    """Rows that were held up and arrived together go back into the silence before them."""
    first = 0
    while first < len(time):
        last, covered = first, 0.0
        while last + 1 < len(time) and not fresh[last + 1] and time[last + 1] - time[last] < _BUNCHED * interval:
            last += 1
            covered += length(position[last] - position[last - 1])
        lasted = time[last] - time[first]
        if last > first and lasted < _LONGEST_BURST and covered > _CATCHING_UP * top * lasted:
            silence = np.inf if fresh[first] else time[first] - time[first - 1]
            spacing = min(interval, (silence + lasted) / (last - first + 1))
            for row in range(first, last):
                clock[row] = time[last] - (last - row) * spacing
        first = last + 1


@kernel
def _steady(
    clock: np.ndarray, even: np.ndarray, position: np.ndarray, fresh: np.ndarray, interval: float, period: float
) -> None:
    """Evenly sent rows may be stamped as they arrive. An evened clock is taken where it makes speeds smoother."""
    first = 0
    while first < len(clock):
        last, uneven = first, False
        while last + 1 < len(clock) and not fresh[last + 1] and clock[last + 1] - clock[last] <= GAP_PERIODS * period:
            last += 1
            uneven = uneven or abs(clock[last] - clock[last - 1] - interval) > _EVEN * interval
        if uneven:
            gain, stamped, evened = 0.0, 0.0, 0.0
            for row in range(first, last + 1):
                reach, total = min(row - first, last - row, _EVENED_ROWS), 0.0
                for other in range(row - reach, row + reach + 1):
                    total += clock[other] - clock[row]
                even[row] = clock[row] + total / (2 * reach + 1)
                if row > first:
                    moved, stamped_before, evened_before = length(position[row] - position[row - 1]), stamped, evened
                    stamped = moved / max(clock[row] - clock[row - 1], _EVEN * interval)
                    evened = moved / max(even[row] - even[row - 1], _EVEN * interval)
                    gain += _change(stamped, stamped_before) - _change(evened, evened_before)
            for row in range(first, last if gain > 0 else first):
                clock[row] = even[row]
        first = last + 1


@kernel
def _change(speed: float, before: float) -> float:
    """Relative, so that no single jump decides."""
    return abs(speed - before) / (speed + before) if speed + before > 0 else 0.0


@kernel
def _mark_breaks(
    time: np.ndarray,
    clock: np.ndarray,
    position: np.ndarray,
    fresh: np.ndarray,
    period: float,
    top: float,
    broken: np.ndarray,
    excess: np.ndarray,
) -> None:
    for row in range(1, len(time)):
        if fresh[row]:
            continue
        move, before = position[row] - position[row - 1], position[row - 1] - position[row - 2]
        step, elapsed = length(move), max(time[row] - time[row - 1], clock[row] - clock[row - 1])
        broken[row] = clock[row] - clock[row - 1] > GAP_PERIODS * period
        if top == 0 or step <= _UNDER_WAY * top * elapsed:
            continue
        reach = _reach(elapsed, period, top)
        # Few moves reverse, and handing arrays to another kernel costs more than all the rest.
        if (move * before.conjugate()).real < 0 and step <= reach and _pulled_back(row, position, fresh):
            broken[row] = True
        if step <= _CATCHING_UP * top * elapsed:
            continue
        since = _frozen_since(row, clock, position, fresh)
        frozen = clock[row] - clock[since] if since < row - 1 else 0.0
        under_way = _under_way(since, row, clock, position, fresh, top)
        if not under_way:
            frozen = min(frozen, _USUAL_LAG)
        if frozen >= _CATCHING_UP * period and step <= _reach(frozen, period, top):
            # The position froze, and now catches up with where the player could have got to.
            for lost in range(since + 1, row + 1):
                broken[lost] = True
            if not under_way and step > max(reach, _reach(frozen, period, top) / 2):
                excess[row] = min(step / reach, _DOUBTFUL_EXCESS)
        elif step > reach:
            broken[row] = True
            seen = elapsed <= max(LONGEST_DROPOUT, GAP_PERIODS * period)
            if seen and not _snaps_back(row, clock, position, broken, period, top):
                excess[row] = step / reach


@kernel
def _reach(elapsed: float, period: float, top: float) -> float:
    return top * (_SPEED_SLACK * elapsed + _CLOCK_SLACK * period)


@kernel
def _frozen_since(row: int, clock: np.ndarray, position: np.ndarray, fresh: np.ndarray) -> int:
    """The first row of the standstill that `row` ends, going no further back than lag could."""
    since = row - 1
    while not fresh[since] and position[since] == position[since - 1] and clock[row] - clock[since] < _LONGEST_LAG:
        since -= 1
    return since


@kernel
def _under_way(since: int, row: int, clock: np.ndarray, position: np.ndarray, fresh: np.ndarray, top: float) -> bool:
    """The player was moving just before a standstill or just after it."""
    for end in (since, row + 1):
        if end < len(clock) and not fresh[end]:
            moved = length(position[end] - position[end - 1])
            if moved > _UNDER_WAY * top * (clock[end] - clock[end - 1]):
                return True
    return False


@kernel
def _snaps_back(
    row: int, clock: np.ndarray, position: np.ndarray, broken: np.ndarray, period: float, top: float
) -> bool:
    """The server puts a lagging player back on the path that they have just walked."""
    earlier = row - 1
    while not broken[earlier] and clock[row] - clock[earlier] < LONGEST_DROPOUT:
        earlier -= 1
        if length(position[row] - position[earlier]) <= top * period:
            return True
    return False


@kernel
def _pulled_back(row: int, position: np.ndarray, fresh: np.ndarray) -> bool:
    """One move backwards in the middle of a run: the server corrects a player who has got ahead of it."""
    if fresh[row - 1] or fresh[row - 2] or row + 1 == len(fresh) or fresh[row + 1]:
        return False
    back = position[row] - position[row - 1]
    for other in (row - 1, row - 2, row + 1):
        move = position[other] - position[other - 1]
        along = move.real * back.real + move.imag * back.imag
        if along >= 0 or -along < _SAME_WAY * length(move) * length(back):
            return False
    return True


@kernel
def _thin(
    clock: np.ndarray,
    position: np.ndarray,
    broken: np.ndarray,
    period: float,
    first: np.ndarray,
    last: np.ndarray,
    seconds: np.ndarray,
    velocity: np.ndarray,
) -> int:
    count, kept = 0, 0
    for row in range(len(clock)):
        if broken[row]:
            kept = row
        elif clock[row] - clock[kept] >= period - _NEAREST_ROW * (clock[row] - clock[row - 1]):
            first[count], last[count], seconds[count] = kept, row, clock[row] - clock[kept]
            velocity[count] = (position[row] - position[kept]) * (1 / seconds[count])
            count += 1
            kept = row
    return count
