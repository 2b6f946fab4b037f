"""Spinning, speed, flight and scripted jumps."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from playtell.signals.cheats.aim import SLOWEST_FOR_JUMPS
from playtell.signals.cheats.signs import FINE_INTERVAL, Occasions
from playtell.signals.cheats.views import Views
from playtell.signals.movement.jumps import CELL, around
from playtell.signals.movement.scale import MOVING
from playtell.signals.movement.tracks import Tracks
from playtell.signals.shared.segments import sums

SPELL = 3.0
"""Seconds."""

_FULL_SPELL, _FEWEST_ROWS = 0.8, 8
_SPIN = 540.0
"""Degrees a second, one way. Turning keys give less, and a mouse has to be lifted."""
_GETS_SOMEWHERE = 0.5
"""In seconds at the top speed."""
_WILD_STEP, _MOSTLY = 90.0, 0.8
_TOO_FAST, _KEPT_UP = 1.1, 0.7
_CLEARANCE = 1.0
"""In seconds at the top speed: over three body heights."""
_GLIDING = 0.05
_FALLING, _RISING, _ON_THE_MOVE = -0.3, 0.4, 0.25
"""Of the top speed."""
_INSTANT = 0.05
_LONGEST_JUMP, _SHORTEST_JUMP = 1.2, 0.4
_FASTEST_SWINGS, _LEAST_SWING = 9.0, 0.5
"""Reversals a second, and degrees."""
_CELL_SECONDS = 1.0
_EVERY_SECONDS = 0.5
_FEWEST_VISITORS = 5
_QUORUM, _QUORUM_SHARE = 3, 0.03
"""A height is the ground's once so many of a cell's visitors have reached it: two who fly are no ground."""


@dataclass(frozen=True)
class Ground:
    """How high players stand in each part of a map."""

    width: float
    """Of a cell."""
    area: list[str]
    column: np.ndarray
    line: np.ndarray
    height: np.ndarray
    """The highest that several accounts reach, in the cell or beside it."""

    @classmethod
    def measure(cls, tracks: Tracks, top: float, interval: float) -> "Ground":
        width, height = _CELL_SECONDS * top, tracks.height
        rows = np.flatnonzero(np.isfinite(height))[:: max(round(_EVERY_SECONDS / interval), 1)]
        visits = _cells(tracks, rows, width).with_columns(tracks.rows["account"].gather(rows), height=height[rows])
        visits = visits.group_by(*CELL, "account").max()
        near = around(visits).group_by(*CELL, "account").max()
        quorum = (pl.len() * _QUORUM_SHARE).cast(pl.Int64).clip(_QUORUM).over(CELL)
        place = pl.col("height").rank("ordinal", descending=True).over(CELL)
        return cls._of(width, near.filter(place == quorum, pl.len().over(CELL) >= _FEWEST_VISITORS))

    @classmethod
    def _of(cls, width: float, cells: pl.DataFrame) -> "Ground":
        cells = cells.sort(CELL)
        return cls(width, cells["area"].to_list(), *(cells[name].to_numpy() for name in ("column", "line", "height")))

    def _frame(self) -> pl.DataFrame:
        columns = {"column": self.column, "line": self.line, "height": self.height}
        return pl.DataFrame({"area": pl.Series(self.area, dtype=pl.String), **columns})

    def raised_by(self, other: "Ground") -> "Ground":
        """The higher of two grounds with cells of one width."""
        return self._of(self.width, pl.concat([self._frame(), other._frame()]).group_by(CELL).max())

    def under(self, tracks: Tracks, rows: np.ndarray) -> np.ndarray:
        """NaN where too few have been."""
        cells = _cells(tracks, rows, self.width).join(self._frame(), on=CELL, how="left", maintain_order="left")
        return cells["height"].to_numpy()


def by_the_spell(views: Views, ground: Ground, limit: float) -> dict[str, Occasions]:
    """`limit` is the highest speed that honest players are known to keep up."""
    blocks = views.blocks(SPELL)
    first, last = blocks[:-1], blocks[1:] - 1
    whole = np.where(views.time[last] - views.time[first] + views.scale.interval >= _FULL_SPELL * SPELL, 0, np.nan)
    sizes = {
        "spin": _spins(views, blocks),
        "speed": _speeds(views, blocks, limit),
        "flying": _heights(views, blocks, ground),
    }
    return {sign: Occasions.of(views, first, last, size + whole) for sign, size in sizes.items()}


def _spins(views: Views, blocks: np.ndarray) -> np.ndarray:
    """Turns a second. A spin that outruns the rows shows as wild steps either way."""
    turns, seen = views.turns.real, sums(~views.cut, blocks)
    rate = sums(np.abs(turns), blocks) / SPELL
    one_way = np.maximum(*(sums(side * turns > _SPIN * views.scale.interval / 2, blocks) for side in (1, -1)))
    spins = (np.abs(sums(turns, blocks)) > _SPIN * SPELL) & (one_way > _MOSTLY * seen)
    wild = sums(np.abs(turns) > _WILD_STEP, blocks) > _MOSTLY * seen
    # Whoever spins for fun, or with a key held down, gets nowhere.
    travels = (
        np.abs(np.subtract(*views.tracks.position[[blocks[1:] - 1, blocks[:-1]]])) > _GETS_SOMEWHERE * views.scale.top
    )
    return np.where((seen >= _FEWEST_ROWS) & travels, (spins | wild) * rate / 360, np.nan)


def _speeds(views: Views, blocks: np.ndarray, limit: float) -> np.ndarray:
    steps = views.tracks.steps
    speeds, offsets = steps.speed, np.searchsorted(steps.last, blocks)
    fast = speeds > _TOO_FAST * limit
    hurried, moving = sums(steps.seconds * fast, offsets), sums(steps.seconds * (speeds > MOVING * limit), offsets)
    pace = sums(steps.seconds * speeds * fast, offsets) / hurried.clip(views.scale.interval)
    return np.where((moving > _KEPT_UP * SPELL) & views.scale.trusted, pace * (hurried > _KEPT_UP * SPELL), np.nan)


def _heights(views: Views, blocks: np.ndarray, ground: Ground) -> np.ndarray:
    """How high a spell stays above the ground, at its start, middle and end. Falling and gliding do not count."""
    first, last, tracks = blocks[:-1], blocks[1:] - 1, views.tracks
    height = tracks.height
    rows = np.concatenate([first, (first + last) // 2, last])
    above = (height[rows] - ground.under(tracks, rows)).reshape(3, -1)
    least, travelled = np.fmin.reduce(above), np.abs(tracks.position[last] - tracks.position[first])
    level = height[last] - height[first] >= -_GLIDING * (travelled + views.scale.top)
    aloft = level & (least > _CLEARANCE * views.scale.top)
    return np.where(np.isfinite(above).sum(axis=0) >= 2, least * aloft, np.nan)


def by_the_jump(views: Views, actions: pl.DataFrame) -> dict[str, Occasions]:
    """From the height where rows are close enough to show a landing, and from `jump` actions where their times are."""
    signs = {"metronome": _rhythm(views, actions)}
    if views.scale.interval > SLOWEST_FOR_JUMPS or not views.scale.trusted:
        return signs
    unit, tracks = views.scale.top * views.scale.interval, views.tracks
    climb = np.where(tracks.broken, 0, np.diff(tracks.height, prepend=0) / unit)
    falling, rising = climb < _FALLING, climb > _RISING
    landings = np.flatnonzero(falling[:-1] & ~falling[1:] & ~tracks.broken[1:])
    landings = landings[np.abs(tracks.position[landings] - tracks.position[landings - 1]) > _ON_THE_MOVE * unit]
    take_offs = np.flatnonzero(rising & ~np.roll(rising, 1))
    again = np.append(take_offs, len(climb) + 100)[np.searchsorted(take_offs, landings)]
    # The step that holds a bounce neither falls nor rises.
    bounces = (again - landings - 1) * views.scale.interval <= max(1.01 * views.scale.interval, _INSTANT / 2)
    signs["bounce"] = Occasions.of(views, landings, np.where(bounces, again, landings), bounces * 1.0)

    left = np.append(0, take_offs)[np.searchsorted(take_offs, landings)]
    seconds = views.clock[landings] - views.clock[left]
    turns = views.turns.real
    swinging = np.flatnonzero(np.abs(turns) > _LEAST_SWING)
    reversals = swinging[1:][np.diff(np.sign(turns[swinging])) != 0]
    swings = (np.searchsorted(reversals, landings) - np.searchsorted(reversals, left)) / seconds.clip(_SHORTEST_JUMP)
    jumped = (seconds >= _SHORTEST_JUMP) & (seconds <= _LONGEST_JUMP) & np.isfinite(views.yaw[landings])
    signs["strafe"] = Occasions.of(views, left, landings, np.where(jumped, swings * (swings > _FASTEST_SWINGS), np.nan))
    return signs


def _rhythm(views: Views, actions: pl.DataFrame) -> Occasions:
    jumps = views.located(actions.filter(action="jump")).sort("clock")
    rows, gaps = jumps["row"].to_numpy(), np.diff(jumps["clock"].to_numpy())
    in_a_row = (gaps > _SHORTEST_JUMP) & (gaps < _LONGEST_JUMP)
    # On a coarse clock any steady hand keeps exact time.
    fractions = np.diff(np.unique(gaps[in_a_row].round(4)))
    exact = views.scale.interval <= FINE_INTERVAL or (len(fractions) and fractions.min() <= FINE_INTERVAL)
    even = np.abs(np.diff(gaps)) <= _INSTANT / 3
    return Occasions.of(views, rows[:-2], rows[2:], np.where(in_a_row[1:] & in_a_row[:-1] & bool(exact), even, np.nan))


def _cells(tracks: Tracks, rows: np.ndarray, width: float) -> pl.DataFrame:
    places = pl.DataFrame({"column": tracks.position[rows].real, "line": tracks.position[rows].imag})
    return places.select((pl.all() / width).floor().cast(pl.Int64, strict=False), area=tracks.areas(rows))
