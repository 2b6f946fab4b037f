"""Learn a signal's views from a sample of its windows."""

from collections.abc import Sequence

import numpy as np

from playtell.detectors.identity.layout import Layout
from playtell.detectors.identity.portraits import View
from playtell.detectors.identity.rehearsal import rehearse
from playtell.detectors.identity.sampling import Stretch
from playtell.detectors.identity.space import (
    SKETCH_WIDTH,
    dimensions_for,
    principal_directions,
    sketch_directions,
    standardise,
)
from playtell.detectors.identity.vectors import pool, total
from playtell.signals import Block

CHOICE_OF_DIMENSIONS = 4
"""The dimensions that are kept are chosen from at most this many times as many."""
DIMENSIONS_OF_HABITS_ALONE = 80
"""The view without the device only confirms what the other finds, so it can be small."""


def learn_views(sample: Stretch, layout: Layout, blocks: Sequence[Block], dimensions: int) -> list[View]:
    blocks = [block for block in blocks if block.width]
    widths = [block.width for block in blocks]
    values = sample.values.copy()
    centre, scale = standardise(values, layout.weight, widths)

    def view(columns: np.ndarray, kept: int, habits: dict[str, bool], sketch: np.ndarray) -> View:
        chosen = values if columns.all() else values.compress(columns, axis=1)
        basis = principal_directions(chosen, dimensions_for(len(chosen), layout.accounts, CHOICE_OF_DIMENSIONS * kept))
        directions, calibration = rehearse(chosen @ basis, layout, kept)
        projection = np.zeros((len(columns), directions.shape[1]), np.float32)
        projection[columns] = basis @ directions
        return View(centre, projection * scale[:, None], habits, sketch * scale[:, None], calibration)

    habits = {block.habit: block.device for block in blocks}
    sketch = _sketch(values, layout, np.repeat([list(habits).index(block.habit) for block in blocks], widths))
    personal = np.repeat([not block.device for block in blocks], widths)
    views = [view(np.ones_like(personal), dimensions, habits, sketch)]
    if personal.any() and not personal.all():
        views.append(view(personal, DIMENSIONS_OF_HABITS_ALONE, {}, sketch[:, :0]))
    return views


def _sketch(values: np.ndarray, layout: Layout, habit_of: np.ndarray) -> np.ndarray:
    means = pool(values, layout.account, layout.accounts, layout.weight)
    means /= total(layout.weight, layout.account, layout.accounts)[:, None] + 1
    sketch = np.zeros((len(habit_of), habit_of.max() + 1, SKETCH_WIDTH), np.float32)
    for habit in range(habit_of.max() + 1):
        sketch[habit_of == habit, habit] = sketch_directions(means[:, habit_of == habit])
    return sketch.reshape(len(habit_of), -1)
