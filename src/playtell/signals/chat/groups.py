"""Which messages of an account are read, and how alike they are. A run is a segment, as in `shared.segments`."""

from typing import NamedTuple

import numpy as np

from playtell.compiled import kernel
from playtell.signals.shared import segments
from playtell.signals.shared.segments import GOLDEN

MOST_MESSAGES = 150
"""Of one account, for every feature that reads text closely."""
FEWEST_MESSAGES = 3


_SLOT_BITS = 11
_SLOTS = 1 << _SLOT_BITS


def spaced(offsets: np.ndarray, most: int | np.ndarray, fewest: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """At most `most` evenly spaced rows of each run of `fewest` or more, and the offsets of those."""
    sizes = np.diff(offsets)
    counts = np.minimum(sizes, most) * (sizes >= fewest)
    return segments.spread(offsets, counts), segments.offsets_of(counts[counts > 0])


class Sameness(NamedTuple):
    """How alike the keys of each run are. A key of 0 matches nothing."""

    match: np.ndarray
    """The chance that two rows match."""
    repeats: np.ndarray
    """The share of rows that match an earlier one."""
    top: np.ndarray
    """The share of rows with the commonest key, or 0 if no key comes twice."""
    top_row: np.ndarray
    earlier: np.ndarray
    """For each row, how many before it have its key."""


def sameness(keys: np.ndarray, offsets: np.ndarray) -> Sameness:
    """For runs of up to a thousand rows."""
    sizes = np.diff(offsets)
    earlier, totals = np.zeros(len(keys), np.int32), np.zeros((4, len(sizes)), np.int64)
    _count_earlier(keys.astype(np.int64), offsets, np.full((_SLOTS, 2), -1), earlier, totals)
    pairs, repeats, top, top_row = totals
    match = 2 * pairs / (sizes * (sizes - 1)).clip(min=1)
    return Sameness(match, repeats / sizes, (top + (top > 0)) / sizes, top_row, earlier)


def later(keys: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """For each row, how many after it in its run have its key."""
    return sameness(keys[::-1], len(keys) - offsets[::-1]).earlier[::-1]


def grouped(keys: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The stable order that brings each run's equal keys together, and the offsets of those groups."""
    numbers = segments.factorized(keys, offsets)[0]
    groups = segments.offsets_of(np.bincount(numbers))
    return _dealt(numbers, groups.copy()), groups


@kernel
def _dealt(numbers: np.ndarray, free: np.ndarray) -> np.ndarray:
    order = np.empty(len(numbers), np.int64)
    for row, number in enumerate(numbers):
        order[free[number]] = row
        free[number] += 1
    return order


@kernel
def _count_earlier(
    keys: np.ndarray, offsets: np.ndarray, slots: np.ndarray, earlier: np.ndarray, totals: np.ndarray
) -> None:
    """A slot holds a key and the last row that had it. Rows of earlier runs mark it as free."""
    for run in range(len(offsets) - 1):
        first = top_row = offsets[run]
        pairs = repeats = 0
        for row in range(first, offsets[run + 1]):
            key = keys[row]
            if key == 0:
                continue
            slot = key * GOLDEN >> 64 - _SLOT_BITS & _SLOTS - 1
            while slots[slot, 1] >= first and slots[slot, 0] != key:
                slot = slot + 1 & _SLOTS - 1
            if slots[slot, 1] >= first:
                earlier[row] = earlier[slots[slot, 1]] + 1
                pairs, repeats = pairs + earlier[row], repeats + 1
                if earlier[row] > earlier[top_row]:
                    top_row = row
            slots[slot, 0], slots[slot, 1] = key, row
        totals[0, run], totals[1, run], totals[2, run], totals[3, run] = pairs, repeats, earlier[top_row], top_row
