"""What a player does with feet and eyes at each step. Nothing here depends on where on the map they are."""

import numpy as np

from playtell.signals.movement.points import MOVING
from playtell.signals.movement.scale import Scale
from playtell.signals.movement.tracks import Tracks
from playtell.signals.movement.view import Compass, wrapped
from playtell.signals.segments import owners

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
    height = tracks.column("z")
    rise = ((height[steps.last] - height[steps.first]) / (steps.seconds * scale.speed)).astype(np.float32)
    move_length, stop_length = _run_totals(moving, steps.pieces, moving, ~moving)
    gait = {
        "speed": speed,
        "change": _change(speed),
        "push": _size(velocity - before),
        "turn": _angle(_seen_from(before, velocity)) * (moving & np.roll(moving, 1)),
        "rise": rise,
        "lift": _change(rise),
        "move_length": move_length,
        "stop_length": stop_length,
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
    sweep_length, sweep, gaze_length = _run_totals(sense, steps.pieces, sense != 0, look, sense == 0) + unseen
    return {
        "look": look,
        "look_change": _change(look),
        "direction": _direction(velocity),
        "keys": keys,
        "sideways": velocity[1] - before[1],
        "keys_length": _run_totals(keys, steps.pieces, keys > 0)[0] + unseen,
        "sweep_length": sweep_length,
        "sweep": sweep,
        "gaze_length": gaze_length,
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
    leaning = (np.abs(vectors) > _SECTOR_EDGE * np.abs(vectors[::-1])) & (_size(vectors) > MOVING)
    ahead, left = leaning * (1 - 2 * np.signbit(vectors).view(np.int8))
    return _SECTORS.take(3 * ahead + left + 4)


def _run_totals(states: np.ndarray, pieces: np.ndarray, *amounts: np.ndarray) -> np.ndarray:
    """A row for each of `amounts`: its total over each run of one state, at the run's last step; 0 elsewhere."""
    opens = states != np.roll(states, 1)
    opens[pieces[:-1]] = True
    starts = np.flatnonzero(opens)
    totals = np.zeros((len(amounts), len(states)), np.float32)
    totals[:, np.append(starts, len(states))[1:] - 1] = np.add.reduceat(np.array(amounts, np.float32), starts, axis=1)
    return totals
