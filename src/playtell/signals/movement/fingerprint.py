"""Whose walk is it? Histograms of how a player moves and looks."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Literal

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.pictures import Picture
from playtell.signals.events import Events, Learned
from playtell.signals.fingerprint import Block, Fingerprint, Windows
from playtell.signals.movement.evidence import routes_beside
from playtell.signals.movement.gait import DIRECTIONS, Compass, Cut, gait_of
from playtell.signals.movement.norms import sample_of
from playtell.signals.movement.scale import MOVING, Scale
from playtell.signals.shared.pictures import contrasted
from playtell.signals.shared.segments import bins_of
from playtell.signals.shared.traits import others_in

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
        sizes = np.sort(np.abs(values))[np.count_nonzero(values == 0) :]
        # Just above each quantile, so that rounding cannot move a value that many steps share across an edge.
        edges = np.unique(np.append(0, sizes[(shares * (len(sizes) - 1)).astype(int)]) * 1.001 + _NOTHING)
        return (np.r_[-edges[::-1], edges] if self.cut == "signed" else edges).tolist()


def _signed(measure: str, bins: int, back: int = 0) -> Axis:
    return Axis(measure, bins, "signed", back)


def _sector(measure: str, back: int = 0) -> Axis:
    return Axis(measure, DIRECTIONS, "sector", back)


Habit = tuple[str, tuple[Axis, ...]]

HABITS: dict[str, Habit] = {
    "speed": ("favourite speeds", (Axis("speed", 40),)),
    "change": ("speeding up and braking", (Axis("speed", 6), _signed("change", 4))),
    "turn": ("cornering", (Axis("speed", 4), _signed("turn", 5))),
    "runs": ("how long runs last", (Axis("move_length", 8),)),
    "stops": ("how long stops last", (Axis("stop_length", 8),)),
    "lift": ("jumping and crouching", (Axis("speed", 3), _signed("lift", 6))),
    "jump": ("the course of a jump", (_signed("rise", 3), _signed("lift", 3))),
    "look": ("how fast the view turns", (_signed("look", 16),)),
    "look_rhythm": (
        "the rhythm of turning the view",
        (_signed("look", 2, 2), _signed("look", 2, 1), _signed("look", 2)),
    ),
    "look_onset": ("starting and stopping the view", (_signed("look", 5, 1), _signed("look", 5))),
    "look_bursts": ("bursts of looking around", (Axis("look", 4, back=2), Axis("look", 4, back=1), Axis("look", 4))),
    "look_change": ("how sharply the view changes speed", (Axis("speed", 2), _signed("look_change", 8))),
    "aim": ("correcting the aim", (_signed("look", 4, 2), _signed("look", 4))),
    "glance": ("glancing back", (_signed("look", 3, 3), _signed("look", 3))),
    "look_busy": ("how long the view stays busy", (Axis("look", 4, back=4), Axis("look", 4))),
    "keys_after_look": ("keys that follow the view", (_signed("look", 3, 1), _sector("keys"))),
    "look_after_keys": ("a view that follows the keys", (_sector("keys", 2), _signed("look", 3))),
    "look_moving": ("looking around while moving", (Axis("speed", 6), Axis("look", 7))),
    "sweeps": ("sweeps of the view", (Axis("sweep_length", 5), _signed("sweep", 6))),
    "gaze": ("how long the view rests", (Axis("gaze_length", 8),)),
    "direction": ("walking forwards, sideways and back", (_sector("direction"), Axis("speed", 6))),
    "strafe_turn": ("turning while strafing", (_sector("keys"), _signed("look", 4))),
    "key_order": ("the order of movement keys", (_sector("keys", 1), _sector("keys"))),
    "counter_steer": ("counter-steering", (_sector("direction", 2), _sector("keys"))),
    "key_holds": ("how long movement keys are held", (_sector("keys"), Axis("keys_length", 6))),
    "strafe_rhythm": (
        "the rhythm of strafing",
        (_signed("sideways", 2, 2), _signed("sideways", 2, 1), _signed("sideways", 2)),
    ),
    "pitch": ("how high the view is held", (Axis("pitch", 14, "level"),)),
    "pitch_moving": ("the height of the view on the move", (Axis("speed", 2), Axis("pitch", 5, "level"))),
    "nod": ("looking up and down", (Axis("look", 2), _signed("nod", 4))),
}

WITHOUT_A_VIEW: dict[str, Habit] = {
    "change_rhythm": (
        "the rhythm of speeding up and braking",
        (_signed("change", 2, 2), _signed("change", 2, 1), _signed("change", 2)),
    ),
    "course": ("changes of course", (Axis("push", 4, back=2), Axis("push", 4, back=1), Axis("push", 4))),
    "weaving": ("weaving", (_signed("turn", 4, 1), _signed("turn", 4))),
}
"""These add nothing to what the view shows, and stand in where it is not logged."""


_MOST_AXES = 3
_RAREST_SHARE = 2e-4
_UNSEEN = 255


class MovementFingerprint(Fingerprint):
    contrasted_rows = 1200

    def learn(self, events: Events) -> Learned:
        _, scale = sample_of(events)
        tracks = scale.tracks(events.sample())
        compass = Compass.measure(tracks)
        gait = gait_of(tracks, scale, compass)
        wanted = HABITS if np.nan_to_num(gait["look"]).any() else HABITS | WITHOUT_A_VIEW
        axes = {axis.name: axis for _, axes in wanted.values() for axis in axes}
        edges = {name: axis.edges(gait) for name, axis in axes.items()}
        window = Cut.of(tracks, gait["speed"] > MOVING).window
        habits = {}
        for habit, counts in _histograms(wanted, edges, gait, window):
            totals = counts.sum(axis=1, keepdims=True)
            shares = (counts / totals.clip(1))[totals[:, 0] > 0]
            cells = np.flatnonzero(shares.sum(axis=0) > _RAREST_SHARE * len(shares))
            if len(cells) > 1:
                habits[habit] = {"cells": cells, "typical": np.sqrt(shares[:, cells]).mean(axis=0)}
        return {**asdict(scale), "compass": asdict(compass), "edges": edges, "habits": habits}

    def contrast(
        self, events: Events, rows: pl.DataFrame, names: Sequence[Sequence[str]], alike: bool
    ) -> list[list[Picture]]:
        scale = Scale.measure(others_in(events))
        return contrasted(rows, names, alike, scale.tracks, partial(routes_beside, scale))

    def blocks(self, learned: Learned) -> Sequence[Block]:
        return [
            Block((HABITS | WITHOUT_A_VIEW)[habit][0], len(known["cells"]), id=habit)
            for habit, known in learned["habits"].items()
        ]

    def windows(self, learned: Learned, rows: pl.DataFrame) -> Windows:
        scale = Scale.of(learned)
        tracks = scale.tracks(rows)
        gait = gait_of(tracks, scale, Compass(**learned["compass"]))
        cut = Cut.of(tracks, gait["speed"] > MOVING)
        blocks = [np.zeros((cut.index.height, 0), np.float32)]
        wanted = {habit: (HABITS | WITHOUT_A_VIEW)[habit] for habit in learned["habits"]}
        for habit, counts in _histograms(wanted, learned["edges"], gait, cut.window):
            known, totals = learned["habits"][habit], counts.sum(axis=1, keepdims=True)
            # What is not logged looks typical, or it would make all who lack it alike.
            blocks.append(np.where(totals > 0, np.sqrt(counts[:, known["cells"]] / totals.clip(1)), known["typical"]))
        values = np.hstack(blocks)
        return Windows(cut.index, values) if learned["habits"] else Windows(cut.index.clear(), values[:0])


def _histograms(
    habits: dict[str, Habit], edges: dict[str, list[float]], gait: dict[str, np.ndarray], window: np.ndarray
) -> Iterator[tuple[str, np.ndarray]]:
    """Each habit that the log can show, with its counts in every window."""
    bins: dict[str, np.ndarray] = {}
    for habit, (_, axes) in habits.items():
        if not all(edges[axis.name] for axis in axes):
            continue
        for axis in axes:
            if axis.name not in bins:
                bins[axis.name] = _binned(axis, edges[axis.name], gait)
        widths = [len(edges[axis.name]) + 1 for axis in axes]
        # The kernel takes three axes. A missing one repeats the first with no weight.
        padding = _MOST_AXES - len(axes)
        strides = [math.prod(widths[place + 1 :]) for place in range(len(axes))] + [0] * padding
        padded = [*axes, *axes[:1] * padding]
        counts = np.zeros((window.max(initial=-1) + 1, math.prod(widths)), np.int32)
        columns = tuple(bins[axis.name] for axis in padded)
        _count(columns, tuple(axis.back for axis in padded), tuple(strides), window, counts)
        yield habit, counts.astype(np.float32)


def _binned(axis: Axis, edges: list[float], gait: dict[str, np.ndarray]) -> np.ndarray:
    values = axis.values(gait)
    bins = bins_of(values, np.array(edges, np.float32)).view(np.uint8)
    bins[np.isnan(values)] = _UNSEEN
    return bins


@kernel
def _count(
    bins: tuple[np.ndarray, ...],
    back: tuple[int, ...],
    strides: tuple[int, ...],
    window: np.ndarray,
    counts: np.ndarray,
) -> None:
    first, second, third = bins
    for step in range(len(window)):
        if window[step] >= 0:
            a, b, c = (
                first[np.uint64(step - back[0])],
                second[np.uint64(step - back[1])],
                third[np.uint64(step - back[2])],
            )
            if max(a, b, c) < _UNSEEN:
                counts[np.uint64(window[step]), np.uint64(a * strides[0] + b * strides[1] + c * strides[2])] += 1
