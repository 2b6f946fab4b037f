"""Each step as its player would describe it, whatever the game's units, and the windows that steps are pooled in."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from playtell.signals.movement.scale import MOVING, Scale
from playtell.signals.movement.tracks import SLOWEST_RATE, Tracks
from playtell.signals.shared.segments import cut, owners, ranges

_FULL_TURNS = (360.0, 2 * np.pi, 65536.0, 256.0, 1.0)
_FEWEST_STEPS, _MOST_STEPS = 50, 100_000
_CLEARLY_BETTER = 1.5


@dataclass(frozen=True)
class Compass:
    radians: float
    """Of one unit of yaw; negative where yaw grows clockwise."""
    ahead: float
    """The direction faced at a yaw of 0."""

    @classmethod
    def measure(cls, tracks: Tracks) -> "Compass":
        """People mostly walk the way that they look, so the right reading of yaw agrees best with their heading."""
        yaw, velocity = tracks.column("yaw")[tracks.steps.last], tracks.steps.velocity
        known = np.flatnonzero(np.isfinite(yaw) & (velocity != 0))
        known = known[:: len(known) // _MOST_STEPS + 1]
        best, agreement = cls(np.radians(1), 0.0), 2 / np.sqrt(max(len(known), 1))
        if len(known) < _FEWEST_STEPS:
            return best
        yaw, heading = yaw[known], np.angle(velocity[known]).astype(np.float32)
        for radians in (sense * 2 * np.pi / turn for turn in _FULL_TURNS for sense in (1, -1)):
            off = heading - (yaw * radians).astype(np.float32)
            mean = complex(np.cos(off).mean(), np.sin(off).mean())
            if abs(mean) > _CLEARLY_BETTER * agreement:
                best, agreement = cls(radians, float(np.angle(mean))), abs(mean)
        return best

    @property
    def degrees(self) -> float:
        """In one unit of yaw."""
        return float(np.degrees(abs(self.radians)))

    def facing(self, tracks: Tracks) -> np.ndarray:
        """Each row's direction of view in radians, counted like headings; NaN where it is not logged."""
        return tracks.column("yaw") * self.radians + self.ahead


def wrapped(angles: np.ndarray) -> np.ndarray:
    """Between minus and plus half a turn."""
    return angles - 2 * np.pi * np.rint(angles / (2 * np.pi))


WINDOW_STEPS = 240
LOOK_BACK = 4
"""The first steps of each piece are in no window, so that every step in one has this many before it."""

FEWEST_ACTIVE = 20
_LEAST_ACTIVE_SHARE = 0.25


@dataclass(frozen=True)
class Cut:
    index: pl.DataFrame
    """`account`, `session`, `start`, `end` and `weight` of each window."""
    window: np.ndarray
    """Each step's window, or -1."""

    @classmethod
    def of(cls, tracks: Tracks, active: np.ndarray, fewest_active: int = FEWEST_ACTIVE) -> "Cut":
        """A window needs some `active` steps: standing idle says nothing of who is there."""
        steps = tracks.steps
        usable = ranges(steps.pieces[:-1] + LOOK_BACK, (np.diff(steps.pieces) - LOOK_BACK).clip(0))
        edges = cut(np.searchsorted(steps.last[usable], tracks.offsets), WINDOW_STEPS)
        starts, sizes = edges[:-1], np.diff(edges)
        busy = np.add.reduceat(active[usable], starts, dtype=np.int64)
        lasted = np.add.reduceat(steps.seconds[usable], starts)
        kept = (busy >= fewest_active) & (lasted <= SLOWEST_RATE * tracks.period * sizes)
        window = np.full(len(steps.last), -1, np.int64)
        window[usable] = np.repeat(np.where(kept, np.cumsum(kept) - 1, -1), sizes)
        time = tracks.rows["time"]
        index = tracks.sessions[tracks.session_of(steps.last[usable[starts]])].with_columns(
            start=time.gather(steps.first[usable[starts]]),
            end=time.gather(steps.last[usable[starts + sizes - 1]]),
            weight=np.minimum(sizes, busy / _LEAST_ACTIVE_SHARE) / WINDOW_STEPS,
        )
        return cls(index.filter(kept), window)


DIRECTIONS = 8

_COASTING = 0.5
"""The share of its velocity that a body is taken to keep from one step to the next."""
_JITTER = 1e-5
_SECTOR_EDGE = np.float32(np.tan(np.pi / DIRECTIONS))
_SECTORS = np.array([6, 5, 4, 7, 0, 3, 8, 1, 2], np.float32)
"""For back, neither and ahead: right, neither and left."""


def gait_of(tracks: Tracks, scale: Scale, compass: Compass) -> dict[str, np.ndarray]:
    """Float32 measures of each step, NaN where their column is not logged.

    The first steps of a piece have nothing to look back on, and should not be used. Vectors are two rows and not
    complex, since NumPy rounds complex products differently in arrays of different sizes.
    """
    steps = tracks.steps
    velocity = np.array([steps.velocity.real, steps.velocity.imag], np.float32) / np.float32(scale.speed)
    before = np.roll(velocity, 1, axis=1)
    before[:, steps.pieces[:-1]] = 0
    speed = _size(velocity)
    moving = speed > MOVING
    height = tracks.height
    rise = ((height[steps.last] - height[steps.first]) / (steps.seconds * scale.speed)).astype(np.float32)
    lengths = _run_totals(moving, steps.pieces)
    gait = {
        "speed": speed,
        "change": _change(speed),
        "push": _size(velocity - before),
        "turn": _angle(_seen_from(before, velocity)) * (moving & np.roll(moving, 1)),
        "rise": rise,
        "lift": _change(rise),
        "move_length": lengths * moving,
        "stop_length": lengths * ~moving,
        **_pitch(tracks),
    }
    return gait | _own_frame(tracks, compass, velocity, before)


def _own_frame(tracks: Tracks, compass: Compass, velocity: np.ndarray, before: np.ndarray) -> dict[str, np.ndarray]:
    steps, facing = tracks.steps, compass.facing(tracks)
    look = wrapped(facing[steps.last] - facing[steps.first]).astype(np.float32)
    look[np.abs(look) < _JITTER] = 0
    midway = wrapped(facing[steps.first]).astype(np.float32) + look / 2
    ahead = np.array([np.cos(midway), np.sin(midway)])
    velocity, before = _seen_from(ahead, velocity), _seen_from(ahead, before)
    keys = _direction(velocity - _COASTING * before)
    sense, unseen = np.sign(look), look * 0
    lengths = _run_totals(sense, steps.pieces) + unseen
    return {
        "look": look,
        "look_change": _change(look),
        "direction": _direction(velocity),
        "keys": keys,
        "sideways": velocity[1] - before[1],
        "keys_length": _run_totals(keys, steps.pieces) * (keys > 0) + unseen,
        "sweep_length": lengths * (sense != 0),
        "sweep": _run_totals(sense, steps.pieces, look) + unseen,
        "gaze_length": lengths * (sense == 0),
    }


def _pitch(tracks: Tracks) -> dict[str, np.ndarray]:
    """Pitch may be logged less often than the rest, so its change is taken since it was last seen in the piece."""
    pitch = tracks.column("pitch")[tracks.steps.last].astype(np.float32)
    seen = np.flatnonzero(np.isfinite(pitch))
    piece = owners(tracks.steps.pieces)[seen]
    nod = np.full_like(pitch, np.nan)
    nod[seen] = np.where(np.diff(piece, prepend=-1) == 0, _change(pitch[seen]), np.nan)
    return {"pitch": pitch, "nod": nod}


def _change(values: np.ndarray) -> np.ndarray:
    return values - np.roll(values, 1)


def _size(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(vectors[0] ** 2 + vectors[1] ** 2)


def _angle(vectors: np.ndarray) -> np.ndarray:
    return np.arctan2(vectors[1], vectors[0])


def _seen_from(ahead: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """The parts along `ahead` and to its left."""
    return np.array([vectors[0] * ahead[0] + vectors[1] * ahead[1], vectors[1] * ahead[0] - vectors[0] * ahead[1]])


def _direction(vectors: np.ndarray) -> np.ndarray:
    """0 for none, then 1 for ahead and on round to the left."""
    sizes = np.abs(vectors)
    leaning = (sizes > _SECTOR_EDGE * sizes[::-1]) & (_size(vectors) > MOVING)
    ahead, left = leaning * (1 - 2 * np.signbit(vectors).view(np.int8))
    return _SECTORS.take(3 * ahead + left + 4)


def _run_totals(states: np.ndarray, pieces: np.ndarray, amounts: np.ndarray | None = None) -> np.ndarray:
    """At the last step of each run of one state: its length, or its total of `amounts`. Elsewhere 0."""
    closes = states != np.roll(states, -1)
    closes[pieces[1:] - 1] = True
    ends, totals = np.flatnonzero(closes), np.zeros(len(states), np.float32)
    lengths = np.diff(ends, prepend=-1)
    totals[ends] = lengths if amounts is None else np.add.reduceat(amounts, ends + 1 - lengths)
    return totals
