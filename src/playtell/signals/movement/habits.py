"""The histograms of a movement fingerprint."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from playtell.signals.movement.gait import DIRECTIONS

_NOTHING = 1e-6


@dataclass(frozen=True)
class Axis:
    """A measure of `gait_of`, cut at the population's quantiles. Zero has a bin to itself, except as a `level`."""

    measure: str
    bins: int
    cut: Literal["size", "signed", "level", "sector"] = "size"
    back: int = 0
    """Steps ago."""

    @property
    def name(self) -> str:
        return f"{self.measure} {self.cut} {self.bins}"

    def values(self, gait: dict[str, np.ndarray]) -> np.ndarray:
        return np.abs(gait[self.measure]) if self.cut == "size" else gait[self.measure]

    def edges(self, gait: dict[str, np.ndarray]) -> list[float]:
        """Empty where the measure is not logged."""
        values = gait[self.measure][np.isfinite(gait[self.measure])]
        if not values.any():
            return []
        if self.cut == "sector":
            return [sector + 0.5 for sector in range(DIRECTIONS)]
        shares = np.arange(1, self.bins) / self.bins
        if self.cut == "level":
            return np.unique(np.quantile(values, np.r_[0.01, shares, 0.99]) + _NOTHING).tolist()
        sizes = np.abs(values[values != 0])
        # Just above each quantile, so that rounding cannot move a value that many steps share across an edge.
        edges = np.unique(np.append(0, np.quantile(sizes, shares, method="lower")) * 1.001 + _NOTHING)
        return (np.r_[-edges[::-1], edges] if self.cut == "signed" else edges).tolist()


def _signed(measure: str, bins: int, back: int = 0) -> Axis:
    return Axis(measure, bins, "signed", back)


def _sector(measure: str, back: int = 0) -> Axis:
    return Axis(measure, DIRECTIONS, "sector", back)


Habit = tuple[str, tuple[Axis, ...]]

HABITS: tuple[Habit, ...] = (
    ("favourite speeds", (Axis("speed", 40),)),
    ("speeding up and braking", (Axis("speed", 6), _signed("change", 4))),
    ("cornering", (Axis("speed", 4), _signed("turn", 5))),
    ("how long runs last", (Axis("move_length", 8),)),
    ("how long stops last", (Axis("stop_length", 8),)),
    ("jumping and crouching", (Axis("speed", 3), _signed("lift", 6))),
    ("the course of a jump", (_signed("rise", 3), _signed("lift", 3))),
    ("how fast the view turns", (_signed("look", 16),)),
    ("the rhythm of turning the view", (_signed("look", 2, 2), _signed("look", 2, 1), _signed("look", 2))),
    ("starting and stopping the view", (_signed("look", 5, 1), _signed("look", 5))),
    ("bursts of looking around", (Axis("look", 4, back=2), Axis("look", 4, back=1), Axis("look", 4))),
    ("how sharply the view changes speed", (Axis("speed", 2), _signed("look_change", 8))),
    ("correcting the aim", (_signed("look", 4, 2), _signed("look", 4))),
    ("glancing back", (_signed("look", 3, 3), _signed("look", 3))),
    ("how long the view stays busy", (Axis("look", 4, back=4), Axis("look", 4))),
    ("keys that follow the view", (_signed("look", 3, 1), _sector("keys"))),
    ("a view that follows the keys", (_sector("keys", 2), _signed("look", 3))),
    ("looking around while moving", (Axis("speed", 6), Axis("look", 7))),
    ("sweeps of the view", (Axis("sweep_length", 5), _signed("sweep", 6))),
    ("how long the view rests", (Axis("gaze_length", 8),)),
    ("walking forwards, sideways and back", (_sector("direction"), Axis("speed", 6))),
    ("turning while strafing", (_sector("keys"), _signed("look", 4))),
    ("the order of movement keys", (_sector("keys", 1), _sector("keys"))),
    ("counter-steering", (_sector("direction", 2), _sector("keys"))),
    ("how long movement keys are held", (_sector("keys"), Axis("keys_length", 6))),
    ("the rhythm of strafing", (_signed("sideways", 2, 2), _signed("sideways", 2, 1), _signed("sideways", 2))),
    ("how high the view is held", (Axis("pitch", 14, "level"),)),
    ("the height of the view on the move", (Axis("speed", 2), Axis("pitch", 5, "level"))),
    ("looking up and down", (Axis("look", 2), _signed("nod", 4))),
)

WITHOUT_A_VIEW: tuple[Habit, ...] = (
    ("the rhythm of speeding up and braking", (_signed("change", 2, 2), _signed("change", 2, 1), _signed("change", 2))),
    ("changes of course", (Axis("push", 4, back=2), Axis("push", 4, back=1), Axis("push", 4))),
    ("weaving", (_signed("turn", 4, 1), _signed("turn", 4))),
)
"""These add nothing to what the view shows, and stand in where it is not logged."""
