"""Where a player looks, whatever unit and sense a game gives its angles in."""

from dataclasses import dataclass

import numpy as np

from playtell.signals.movement.tracks import Tracks

_FULL_TURNS = (360.0, 2 * np.pi, 65536.0, 256.0, 1.0)
_FEWEST_STEPS = 50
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
        known = np.isfinite(yaw) & (velocity != 0)
        best, agreement = cls(np.radians(1), 0.0), 2 / np.sqrt(max(known.sum(), 1))
        if known.sum() < _FEWEST_STEPS:
            return best
        heading = np.angle(velocity[known]).astype(np.float32)
        for radians in (sense * 2 * np.pi / turn for turn in _FULL_TURNS for sense in (1, -1)):
            off = heading - (yaw[known] * radians).astype(np.float32)
            mean = complex(np.cos(off).mean(), np.sin(off).mean())
            if abs(mean) > _CLEARLY_BETTER * agreement:
                best, agreement = cls(radians, float(np.angle(mean))), abs(mean)
        return best

    def facing(self, tracks: Tracks) -> np.ndarray:
        """Each row's direction of view in radians, counted like headings; NaN where it is not logged."""
        return tracks.column("yaw") * self.radians + self.ahead


def wrapped(angles: np.ndarray) -> np.ndarray:
    """Between minus and plus half a turn."""
    return angles - 2 * np.pi * np.rint(angles / (2 * np.pi))
