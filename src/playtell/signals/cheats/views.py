"""Where players look, row by row and around the moments at which they act."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from playtell.memo import cached_property
from playtell.signals.events import Events
from playtell.signals.movement.scale import Scale
from playtell.signals.movement.tracks import Tracks
from playtell.signals.shared.segments import each

SESSION = ["account", "session"]
AROUND = 0.5
"""Seconds before and after a shot that are looked at."""

_FINEST_STEP = 1 / 64
_GAP_ROWS = 2.5
_APART = 10.0
"""Seconds between two sessions on the common clock."""
_MOSTLY = 0.9


def lags_of(scale: Scale) -> np.ndarray:
    """The seconds from a shot at which the view is read: a row apart, with 0 in the middle."""
    step = max(scale.interval, _FINEST_STEP)
    count = max(round(AROUND / step), 1)
    return step * np.arange(-count, count + 1)


def wrapped_degrees(degrees: np.ndarray) -> np.ndarray:
    return degrees - 360 * np.rint(degrees / 360)


@dataclass(frozen=True)
class Game:
    """How to read a game's rows."""

    scale: Scale
    degrees: float
    """In one unit of its angles."""
    one_clock: bool
    """An account's sessions follow one another on a clock that all share, so a time alone finds its session."""

    @staticmethod
    def columns(events: Events) -> list[str]:
        """Those that say where somebody is."""
        return [*SESSION, "time", *events.present("x", "y", "z", "map", "event")]


@dataclass(frozen=True)
class Views:
    tracks: Tracks
    game: Game

    @classmethod
    def of(cls, rows: pl.DataFrame, game: Game) -> "Views":
        return cls(game.scale.tracks(rows), game)

    @property
    def scale(self) -> Scale:
        return self.game.scale

    @property
    def time(self) -> np.ndarray:
        return self.tracks.time

    @property
    def elapsed(self) -> np.ndarray:
        """Seconds since the session began."""
        return self.time - each(self.time[self.tracks.offsets[:-1]], self.tracks.offsets)

    @cached_property
    def yaw(self) -> np.ndarray:
        return self.tracks.column("yaw") * self.game.degrees

    @cached_property
    def cut(self) -> np.ndarray:
        """The turn to this row was not the player's, or was not seen."""
        unseen = np.isnan(np.diff(self.yaw, prepend=0)) & ("yaw" in self.tracks.rows.columns)
        return self.tracks.broken | unseen | (np.diff(self.clock, prepend=0) > _GAP_ROWS * self.scale.interval)

    @cached_property
    def turns(self) -> np.ndarray:
        """To each row, in degrees. Complex: yaw is the real part, and pitch counts only where most rows have it."""
        turns, pitch = np.zeros(len(self.time), np.complex128), self.tracks.column("pitch")
        turns.real[1:] = wrapped_degrees(np.diff(self.yaw))
        if np.isfinite(pitch).sum() > _MOSTLY * len(pitch):
            turns.imag[1:] = wrapped_degrees(np.diff(pitch) * self.game.degrees)
        parts = turns.view(np.float64)
        parts[np.isnan(parts)] = turns[self.cut] = 0
        return turns

    @cached_property
    def path(self) -> np.ndarray:
        """The view, unwrapped. Only differences within a piece mean anything."""
        return np.cumsum(self.turns)

    @cached_property
    def pieces(self) -> np.ndarray:
        """The offsets of the runs of rows without a cut."""
        return np.append(np.flatnonzero(self.cut), len(self.cut))

    @cached_property
    def shifts(self) -> np.ndarray:
        """What puts each session on the common clock."""
        offsets = self.tracks.offsets
        first, last = self.time[offsets[:-1]], self.time[offsets[1:] - 1]
        return np.cumsum(last - first + _APART) - last

    @cached_property
    def clock(self) -> np.ndarray:
        """Rises through all the sessions, so that one search or interpolation serves them all."""
        return self.time + each(self.shifts, self.tracks.offsets)

    def located(self, events: pl.DataFrame) -> pl.DataFrame:
        """Those of some events (`account`, `session`, `time`) that have a `row` beside them, and their `clock`."""
        sessions = self.tracks.sessions.with_columns(_shift=self.shifts).with_row_index("_session")
        if self.game.one_clock:
            starts = sessions.select(
                "account", "session", time=self.time[self.tracks.offsets[:-1]] - self.scale.interval
            )
            own = events.join(sessions, on="account", how="semi", maintain_order="left")
            astray = (
                own.join(sessions, on=SESSION, how="anti", maintain_order="left")
                .drop("session")
                .sort("time", maintain_order=True)
            )
            astray = astray.join_asof(starts.sort("time"), on="time", by="account", check_sortedness=False)
            events = pl.concat([own, astray], how="diagonal")
        events = events.join(sessions, on=SESSION, maintain_order="left")
        clock = (events["time"] + events["_shift"]).to_numpy()
        after = np.searchsorted(self.clock, clock).clip(max=len(self.clock) - 1)
        before = (after - 1).clip(0)
        # Halfway, the later row wins whatever the rounding: it is the first that shows the shot's view.
        row = np.where(self.clock[after] - clock <= 1.01 * (clock - self.clock[before]), after, before)
        near = np.abs(self.clock[row] - clock) <= 1.01 * self.scale.interval
        own = self.tracks.session_of(row) == events["_session"].to_numpy()
        events = events.with_columns(row=row, clock=clock).filter(near & own)
        return events.drop("_shift", "_session")

    def around(
        self, values: np.ndarray, rows: np.ndarray, lags: np.ndarray, clock: np.ndarray | None = None
    ) -> np.ndarray:
        """For each of some rows, `values` so many seconds from it, or from `clock`. NaN beyond the row's piece."""
        if not len(rows):
            return np.empty((0, len(lags)), values.dtype)
        times, piece = (self.clock[rows] if clock is None else clock)[:, None] + lags, self.piece_of(rows)
        low, high = self.clock[self.pieces[piece], None], self.clock[self.pieces[piece + 1] - 1, None]
        slack = 0.51 * self.scale.interval
        inside = (times >= low - slack) & (times <= high + slack)
        read = np.interp(times.clip(low, high), self.clock, values)
        return np.where(inside, read, np.nan * (1 + 1j if np.iscomplexobj(values) else 1))

    def piece_of(self, rows: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.pieces, rows, side="right") - 1

    def blocks(self, seconds: float) -> np.ndarray:
        """The offsets of runs of rows that last so long, but for the last of each session."""
        opens = np.diff(np.floor(self.elapsed / seconds + 1e-3), prepend=-1) != 0
        opens[self.tracks.offsets[:-1]] = True
        return np.append(np.flatnonzero(opens), len(opens))
