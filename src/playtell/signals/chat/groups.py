"""Array work on runs of rows, each run an account's. `offsets` are where the runs start, then the number of rows."""

from typing import NamedTuple

import numpy as np

from playtell.compiled import kernel

MOST_MESSAGES = 150
"""Of one account, for every feature that reads text closely."""
FEWEST_MESSAGES = 3
GOLDEN = -0x61C8864680B583EB
"""Multiplying by it spreads any key over the top bits."""

Columns = dict[str, np.ndarray]

_SLOT_BITS = 11
_SLOTS = 1 << _SLOT_BITS


def offsets_of(sizes: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def owners(offsets: np.ndarray) -> np.ndarray:
    """The run that each row is in."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def spread(offsets: np.ndarray, most: int | np.ndarray, fewest: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """At most `most` evenly spaced rows of each run of `fewest` or more, and the offsets of those."""
    sizes = np.diff(offsets)
    kept = sizes >= fewest
    starts, counts, sizes = offsets[:-1][kept], np.minimum(sizes, most)[kept], sizes[kept]
    chosen = offsets_of(counts)
    place = np.arange(chosen[-1]) - np.repeat(chosen[:-1], counts)
    return np.repeat(starts, counts) + (place * np.repeat(sizes / counts, counts)).astype(np.int64), chosen


def sums(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """No run may be empty."""
    return np.add.reduceat(values, offsets[:-1], dtype=np.float64) if len(values) else values.astype(np.float64)


def means(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    return sums(values, offsets) / np.diff(offsets)


def deviations(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    return np.sqrt((means(values * values, offsets) - means(values, offsets) ** 2).clip(min=0))


def sorted_within(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Values of zero or more, sorted inside each run with NaN last. Their bits sort as they do, so one sort does it."""
    keys = owners(offsets) << 32 | np.abs(values).astype(np.float32).view(np.uint32)
    keys.sort()
    return keys.astype(np.uint32).view(np.float32)


def quantiles(ordered: np.ndarray, offsets: np.ndarray, *levels: float) -> list[np.ndarray]:
    """Of the numbers in `sorted_within`'s result; NaN for a run that has none."""
    last = (sums(~np.isnan(ordered), offsets) - 1).clip(min=0)
    return [ordered[offsets[:-1] + np.rint(level * last).astype(np.int64)] for level in levels]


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
