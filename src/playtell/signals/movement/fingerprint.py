"""Movement's part in `aliases` and `takeovers`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.signals.events import Events, Learned
from playtell.signals.fingerprint import Block, Fingerprint, Windows
from playtell.signals.movement.gait import gait_of
from playtell.signals.movement.habits import HABITS, WITHOUT_A_VIEW, Axis, Habit
from playtell.signals.movement.points import MOVING
from playtell.signals.movement.scale import Scale
from playtell.signals.movement.view import Compass
from playtell.signals.movement.windows import Cut
from playtell.signals.segments import bins_of

_MOST_AXES = 3
_RAREST_SHARE = 2e-4
_UNSEEN = 255


class MovementFingerprint(Fingerprint):
    def learn(self, events: Events) -> Learned:
        sample = events.sample()
        scale = Scale.measure(sample)
        tracks = scale.tracks(sample)
        compass = Compass.measure(tracks)
        gait = gait_of(tracks, scale, compass)
        wanted = HABITS if np.nan_to_num(gait["look"]).any() else HABITS + WITHOUT_A_VIEW
        axes = {axis.name: axis for _, axes in wanted for axis in axes}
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

    def blocks(self, learned: Learned) -> Sequence[Block]:
        return [Block(habit, len(known["cells"])) for habit, known in learned["habits"].items()]

    def windows(self, learned: Learned, rows: pl.DataFrame) -> Windows:
        scale = Scale.of(learned)
        tracks = scale.tracks(rows)
        gait = gait_of(tracks, scale, Compass(**learned["compass"]))
        cut = Cut.of(tracks, gait["speed"] > MOVING)
        blocks = [np.zeros((cut.index.height, 0), np.float32)]
        wanted = [habit for habit in HABITS + WITHOUT_A_VIEW if habit[0] in learned["habits"]]
        for habit, counts in _histograms(wanted, learned["edges"], gait, cut.window):
            known, totals = learned["habits"][habit], counts.sum(axis=1, keepdims=True)
            # What is not logged looks typical, or it would make all who lack it alike.
            blocks.append(np.where(totals > 0, np.sqrt(counts[:, known["cells"]] / totals.clip(1)), known["typical"]))
        values = np.hstack(blocks)
        return Windows(cut.index, values) if learned["habits"] else Windows(cut.index.clear(), values[:0])


def _histograms(
    habits: Sequence[Habit], edges: dict[str, list[float]], gait: dict[str, np.ndarray], window: np.ndarray
) -> Iterator[tuple[str, np.ndarray]]:
    """Each habit that the log can show, with its counts in every window."""
    bins: dict[str, np.ndarray] = {}
    for habit, axes in habits:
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
        counts = np.zeros((window.max(initial=-1) + 1, math.prod(widths)), np.float32)
        columns = tuple(bins[axis.name] for axis in padded)
        _count(columns, tuple(axis.back for axis in padded), tuple(strides), window, counts)
        yield habit, counts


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
