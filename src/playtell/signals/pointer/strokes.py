"""Cuts pointer events into strokes, alike at any event rate above about 60 Hz."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.memo import cached_property
from playtell.runner import once_a_visit
from playtell.signals.events import run_offsets
from playtell.signals.shared import segments

PAUSE = 0.3
LONGEST_STROKE = 3.0
SHORTEST_STEP, THINNED_STEP = 0.0115, 0.0155
"""Seconds. Events closer together than the first are thinned to the second, which is about 60 Hz."""
LONGEST_STEP = 5000.0
"""Pixels. Further than any screen: the pointer was logged as off it."""
LARGEST = 1e15
"""Placeholders beyond this would overflow single precision."""
HALF_PIXEL = 0.5
FEWEST_POINTS = 4
SHORTEST_STROKE = 20.0
"""Pixels from end to end."""
LOOP = 1 / 3
"""A loop ends nearer its start than this share of its reach."""
BURST_EVENTS, BURST_FACTOR = 8, 4
"""A point that stands for this many more events than usual holds the backlog of a lag spike."""
FEWEST_APPROACH_MOVES = 2
"""Browsers send one made-up move before a tap."""
TOUCH_DEVICES = ["touch", "touchscreen", "pen", "stylus"]

MOVE, DOWN, UP, OTHER = range(4)


@dataclass(frozen=True)
class Strokes:
    """Movements between clicks and pauses. The arrays have an entry a point; `offsets` says where strokes start."""

    row: np.ndarray
    time: np.ndarray
    place: np.ndarray
    """x + iy."""
    offsets: np.ndarray

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def first(self) -> np.ndarray:
        return self.offsets[:-1]

    @cached_property
    def last(self) -> np.ndarray:
        return self.offsets[1:] - 1

    @cached_property
    def duration(self) -> np.ndarray:
        return self.time[self.last] - self.time[self.first]

    @cached_property
    def chord(self) -> np.ndarray:
        return self.place[self.last] - self.place[self.first]

    @cached_property
    def step(self) -> np.ndarray:
        """From the point before; NaN at the start of a stroke, so that nothing derived from it spans two."""
        return differences(self.place, self.offsets)

    @cached_property
    def length(self) -> np.ndarray:
        return np.abs(self.step)

    @cached_property
    def walked(self) -> np.ndarray:
        """The path so far in its stroke."""
        return segments.running_sums(np.fmax(self.length, 0), self.offsets)

    @cached_property
    def interval(self) -> np.ndarray:
        return np.maximum(differences(self.time, self.offsets), SHORTEST_STEP).astype(np.float32)

    @cached_property
    def speed(self) -> np.ndarray:
        return np.maximum(self.length, HALF_PIXEL) / self.interval

    @cached_property
    def turn(self) -> np.ndarray:
        """Radians from the step before."""
        return np.angle(self.step * segments.before(self.step).conj())

    @cached_property
    def frame(self) -> np.ndarray:
        """Each stroke's usual interval between events."""
        return segments.quantiles(self.interval, self.offsets, [0.4])[0]

    @cached_property
    def path(self) -> np.ndarray:
        return self.walked[self.last]

    @cached_property
    def elapsed(self) -> np.ndarray:
        """The share of its stroke's time at each point."""
        return (self.time - self.each(self.time[self.first])) / self.each(self.duration)

    @cached_property
    def covered(self) -> np.ndarray:
        """The share of its stroke's path at each point."""
        return self.walked / self.each(self.path)

    @cached_property
    def aligned(self) -> np.ndarray:
        """Each stroke moved, turned and scaled to run from 0 to 1."""
        return (self.place - self.each(self.place[self.first])) * self.each(1 / self.chord)

    def each(self, values: np.ndarray) -> np.ndarray:
        return segments.each(values, self.offsets)

    def at(self, shares: np.ndarray, along: np.ndarray, values: np.ndarray) -> np.ndarray:
        """A row a stroke: `values` at the given shares of `elapsed` or `covered`."""
        wanted = np.arange(len(self) + 1) * len(shares)
        found = segments.interpolate(np.tile(shares, len(self)), wanted, along, values, self.offsets)
        return found.reshape(len(self), len(shares))

    def take(self, chosen: np.ndarray) -> "Strokes":
        """By a mask or by positions."""
        sizes = np.diff(self.offsets)[chosen]
        if len(sizes) == len(self):
            return self
        points = segments.ranges(self.first[chosen], sizes)
        return Strokes(self.row[points], self.time[points], self.place[points], segments.offsets_of(sizes))

    def within(self, row_offsets: np.ndarray) -> np.ndarray:
        """Offsets of the strokes in each run of rows, such as a session."""
        return np.searchsorted(self.row[self.first], row_offsets)


def differences(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    changes = values - segments.before(values)
    changes[offsets[:-1]] = np.nan
    return changes


class Trace:
    """The pointer rows of whole sessions, as arrays."""

    def __init__(self, rows: pl.DataFrame) -> None:
        self.rows = rows
        self.time, x, y = (
            rows[name].cast(pl.Float64).to_numpy().clip(-LARGEST, LARGEST) for name in ("time", "x", "y")
        )
        self.place = np.empty(rows.height, np.complex64)
        self.place.real, self.place.imag = x, y
        self.sessions = run_offsets(rows, "account", "session")
        self.kind = np.full(rows.height, MOVE, np.int8)
        if "event" in rows.columns:
            special = np.flatnonzero(rows["event"].ne_missing("move").to_numpy())
            events = rows["event"].gather(special)
            for kind, name in ((DOWN, "down"), (UP, "up"), (OTHER, "scroll")):
                self.kind[special[events.eq_missing(name).to_numpy()]] = kind
        self.kind[~(np.isfinite(self.place) & np.isfinite(self.time))] = OTHER

    def session_of(self, row: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.sessions, row, side="right") - 1

    @cached_property
    def points(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The row of each move that is left after thinning, whether it opens a stroke, and the events behind it."""
        row, opens, events = (np.zeros(len(self.time), dtype) for dtype in (np.int64, np.bool_, np.float32))
        count = _thin(self.time, self.place, self.kind, self.sessions, row, opens, events)
        return row[:count], opens[:count], events[:count]

    @cached_property
    def strokes(self) -> Strokes:
        """Without those of sessions that look like an undeclared touch screen or a screen reader."""
        row, opens, events = self.points
        in_session = np.searchsorted(row, self.sessions)
        backlog = events > BURST_EVENTS + BURST_FACTOR * segments.each(segments.means(events, in_session), in_session)
        offsets = np.append(np.flatnonzero(opens | backlog | np.roll(backlog, 1)), len(row))
        offsets = _with_loops_split(self.place[row], offsets)
        found = Strokes(row, self.time[row], self.place[row], offsets)
        start = row[found.first]
        usable = self.is_swipe(start) | ~self.taps_mostly[self.session_of(start)]
        return found.take((np.diff(offsets) >= FEWEST_POINTS) & (np.abs(found.chord) >= SHORTEST_STROKE) & usable)

    def is_swipe(self, row: np.ndarray) -> np.ndarray:
        if "device" not in self.rows.columns:
            return np.zeros(len(row), bool)
        return self.rows["device"].gather(row).is_in(TOUCH_DEVICES).fill_null(False).to_numpy()

    @cached_property
    def buttons(self) -> np.ndarray:
        """The rows of presses and releases."""
        return np.flatnonzero((self.kind == DOWN) | (self.kind == UP))

    @cached_property
    def taps_mostly(self) -> np.ndarray:
        """For each session: most presses in a new place have no movement before them."""
        earlier, row = self.buttons[:-1], self.buttons[1:]
        session = self.session_of(row)
        elsewhere = np.abs(self.place[row] - self.place[earlier]) >= SHORTEST_STROKE
        counted = (self.kind[row] == DOWN) & (earlier >= self.sessions[session]) & elsewhere
        votes = np.where(row - earlier - 1 < FEWEST_APPROACH_MOVES, 1, -1)
        return np.bincount(session[counted], votes[counted], len(self.sessions) - 1) > 0


@once_a_visit
def trace_of(rows: pl.DataFrame) -> Trace:
    return Trace(rows)


def _with_loops_split(place: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """A stroke that comes back to its start has no direction to be measured along: cut it at its furthest point."""
    away = np.abs(place - segments.each(place[offsets[:-1]], offsets))
    reach = segments.highest(away, offsets)
    reach[away[offsets[1:] - 1] >= LOOP * reach] = np.nan
    cuts = away == segments.each(reach, offsets)
    cuts[offsets[:-1]] = True
    return np.append(np.flatnonzero(cuts), len(place))


@kernel
def _thin(
    time: np.ndarray,
    place: np.ndarray,
    kind: np.ndarray,
    sessions: np.ndarray,
    row: np.ndarray,
    opens: np.ndarray,
    events: np.ndarray,
) -> int:
    last, began = -1, 0.0
    for session in range(len(sessions) - 1):
        ended = True
        for i in range(sessions[session], sessions[session + 1]):
            if kind[i] != MOVE:
                ended = True
                continue
            if not ended:
                step = place[i] - place[row[last]]
                if step == 0:
                    continue
                far = max(abs(step.real), abs(step.imag)) > LONGEST_STEP
                ended = far or time[i] - time[row[last]] > PAUSE or time[i] - began > LONGEST_STROKE
            # The latest point stands in for newer events until it is far enough from the one before.
            enough = THINNED_STEP if events[last] > 1 else SHORTEST_STEP
            if ended or (
                time[i] > time[row[last]] and (opens[last] or time[row[last]] - time[row[last - 1]] >= enough)
            ):
                last += 1
                opens[last] = ended
            if ended:
                began, ended = time[i], False
            row[last] = i
            events[last] += 1
    return last + 1
