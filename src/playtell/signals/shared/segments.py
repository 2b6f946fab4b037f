"""Statistics of consecutive segments of an array, such as the steps of each stroke.

`offsets` holds where each segment starts, then where the last one ends. NaN is skipped, and an empty result is NaN.
"""

from collections.abc import Sequence

import numpy as np

from playtell.compiled import kernel

GOLDEN = -0x61C8864680B583EB
"""Multiplying by it spreads any key over the top bits."""


def offsets_of(sizes: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)


def each(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """A segment's value for each of its items."""
    return np.repeat(values, np.diff(offsets), axis=0)


def owners(offsets: np.ndarray) -> np.ndarray:
    """The segment of each item."""
    return each(np.arange(len(offsets) - 1), offsets)


def ranges(starts: np.ndarray | int, sizes: np.ndarray) -> np.ndarray:
    """`sizes` consecutive numbers from each of `starts`, end to end."""
    offsets = offsets_of(sizes)
    return each(starts - offsets[:-1], offsets) + np.arange(offsets[-1])


def spread(offsets: np.ndarray, most: int | np.ndarray) -> np.ndarray:
    """The positions of at most `most` evenly spaced items of each segment."""
    sizes = np.diff(offsets)
    kept = np.minimum(sizes, most)
    segment = owners(offsets_of(kept))
    return offsets[segment] + ranges(0, kept) * sizes[segment] // kept[segment]


def cut(offsets: np.ndarray, size: int) -> np.ndarray:
    """The offsets of equal pieces of about `size` items that cover each segment with anything in it."""
    sizes = np.diff(offsets)
    pieces = np.maximum(np.round(sizes / size).astype(np.int64), sizes > 0)
    segment = owners(offsets_of(pieces))
    return np.append(offsets[segment] + ranges(0, pieces) * sizes[segment] // pieces[segment], offsets[-1])


def before(values: np.ndarray, lag: int = 1) -> np.ndarray:
    """The value `lag` places earlier, or NaN."""
    shifted = np.empty_like(values)
    shifted[:lag], shifted[lag:] = np.nan, values[:-lag]
    return shifted


def only(values: np.ndarray, condition: np.ndarray) -> np.ndarray:
    """NaN elsewhere, as 0 / 0: without the branches of `np.where`, that is several times faster."""
    with np.errstate(invalid="ignore"):
        return values.astype(np.float32, copy=False) + np.float32(0) / condition


def means(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    return moments(values, offsets)[0]


def deviations(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    return moments(values, offsets)[1]


def moments(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Two rows: means and standard deviations."""
    out = np.empty((2, len(offsets) - 1), np.float32)
    _moments(_floats(values), offsets, out)
    return out


def sums(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Of values without NaN. An empty segment gives 0."""
    total = np.zeros(len(offsets) - 1)
    filled = np.diff(offsets) > 0
    total[filled] = np.add.reduceat(values[: offsets[-1]], offsets[:-1][filled], dtype=np.float64)
    return total


def highest(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Of segments that are not empty."""
    return np.fmax.reduceat(values, offsets[:-1])


def correlations(a: np.ndarray, b: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """0 where either side is constant; NaN with fewer than three pairs."""
    out = np.empty(len(offsets) - 1, np.float32)
    _correlations(_floats(a), _floats(b), offsets, out)
    return out


def quantiles(values: np.ndarray, offsets: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    """A row for each share. Meant for segments of bounded size, which are padded to the longest."""
    sizes = np.diff(offsets)
    padded = np.full((len(sizes), sizes.max(initial=1)), np.nan, np.float32)
    padded[np.arange(padded.shape[1]) < sizes[:, None]] = values
    last = np.maximum(sums(~np.isnan(values), offsets) - 1, 0)
    padded.sort(axis=1)
    return padded[np.arange(len(sizes)), np.round(np.outer(shares, last)).astype(np.int64)]


def root_shares(values: np.ndarray, offsets: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Square roots of each segment's shares in the bins between `edges`: a row a segment, all 0 for an empty one."""
    values = _floats(values)
    return root_shares_of_codes(bins_of(values, _floats(edges)), offsets, len(edges) + 1, values)


def tally(codes: np.ndarray, offsets: np.ndarray, width: int, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The count and the sum of `weights` for each code, a row a segment. Codes outside 0 to `width` are skipped."""
    counts, totals = np.zeros((2, len(offsets) - 1, width), np.float32)
    _tally(codes.astype(np.int64, copy=False), offsets, _floats(weights), counts, totals)
    return counts, totals


def root_shares_of_codes(codes: np.ndarray, offsets: np.ndarray, width: int, present: np.ndarray) -> np.ndarray:
    """Like `root_shares`, for bins that are numbered already. Items are skipped where `present` is NaN."""
    counts = tally(codes, offsets, width, present)[0]
    return np.sqrt(counts / counts.sum(axis=1, keepdims=True).clip(min=1))


def edges_of(values: np.ndarray, bins: int) -> np.ndarray:
    """Edges that share a population's values equally among the bins."""
    # Several times faster than np.quantile.
    known = np.sort(values[np.isfinite(values)])
    if not len(known):
        return np.zeros(bins - 1, np.float32)
    return np.interp(np.arange(1, bins) / bins * (len(known) - 1), np.arange(len(known)), known).astype(np.float32)


def bins_of(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The number of a few edges that each value exceeds; 0 for NaN."""
    bins = np.zeros(values.shape, np.int8)
    for edge in edges:
        bins += (values > edge).view(np.int8)
    return bins


def shares_so_far(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The running sum within each segment, over the segment's sum."""
    return running_sums(values, offsets) / each(sums(values, offsets), offsets)


def running_sums(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    out = np.empty(len(values))
    _running_sums(_floats(values), offsets, out)
    return out


def interpolate(
    wanted: np.ndarray, wanted_offsets: np.ndarray, known: np.ndarray, values: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """`np.interp` within each segment, where `wanted` and `known` both rise and two points at least are known."""
    below, weight = np.empty(len(wanted), np.int64), np.empty(len(wanted), np.float32)
    _brackets(_floats(wanted), wanted_offsets, _floats(known), offsets, below, weight)
    low = values[below]
    return low + (values[below + 1] - low) * weight


def factorized(keys: np.ndarray, offsets: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """A number for each whole-number key of each segment, in the order in which they first come, and where each does.

    It is far quicker than sorting.
    """
    offsets = np.array([0, len(keys)]) if offsets is None else offsets
    slots = np.zeros(1 << (2 * int(np.diff(offsets).max(initial=1))).bit_length(), np.int32)
    numbers, firsts = np.empty((2, len(keys)), np.int64)
    keys = np.require(keys.view(np.int64) if keys.dtype == np.uint64 else keys, np.int64, ["C", "W"])
    return numbers, firsts[: _factorize(keys, offsets, slots, numbers, firsts)]


def _floats(values: np.ndarray) -> np.ndarray:
    """One writable layout, so that each kernel is compiled once."""
    return np.require(values, np.float32, ["C", "W"])


@kernel
def _moments(values: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    for segment in range(len(offsets) - 1):
        count = total = squares = 0.0
        for i in range(np.uint64(offsets[segment]), np.uint64(offsets[segment + 1])):
            known = values[i] == values[i]
            term = np.float64(values[i]) if known else 0.0
            count += known
            total += term
            squares += term * term
        out[0, segment] = total / count
        out[1, segment] = np.sqrt(abs(squares / count - (total / count) ** 2))


@kernel
def _correlations(a: np.ndarray, b: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    for segment in range(len(offsets) - 1):
        n = sum_a = sum_b = sum_aa = sum_bb = sum_ab = 0.0
        for i in range(np.uint64(offsets[segment]), np.uint64(offsets[segment + 1])):
            known = a[i] * b[i] == a[i] * b[i]
            x, y = np.float64(a[i]) if known else 0.0, np.float64(b[i]) if known else 0.0
            n += known
            sum_a += x
            sum_b += y
            sum_aa += x * x
            sum_bb += y * y
            sum_ab += x * y
        spread_a, spread_b = n * sum_aa - sum_a**2, n * sum_bb - sum_b**2
        if n < 3:
            out[segment] = np.nan
        elif spread_a <= 1e-9 * n * sum_aa or spread_b <= 1e-9 * n * sum_bb:
            out[segment] = 0
        else:
            out[segment] = (n * sum_ab - sum_a * sum_b) / np.sqrt(spread_a * spread_b)


@kernel
def _running_sums(values: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    for segment in range(len(offsets) - 1):
        total = 0.0
        for i in range(offsets[segment], offsets[segment + 1]):
            total += values[i]
            out[i] = total


@kernel
def _brackets(
    wanted: np.ndarray,
    wanted_offsets: np.ndarray,
    known: np.ndarray,
    offsets: np.ndarray,
    below: np.ndarray,
    weight: np.ndarray,
) -> None:
    for segment in range(len(offsets) - 1):
        low = offsets[segment]
        for i in range(wanted_offsets[segment], wanted_offsets[segment + 1]):
            while low + 2 < offsets[segment + 1] and known[low + 1] < wanted[i]:
                low += 1
            below[i] = low
            weight[i] = min(max((wanted[i] - known[low]) / max(known[low + 1] - known[low], 1e-12), 0.0), 1.0)


@kernel
def _tally(codes: np.ndarray, offsets: np.ndarray, weights: np.ndarray, counts: np.ndarray, totals: np.ndarray) -> None:
    for segment in range(len(offsets) - 1):
        for i in range(offsets[segment], offsets[segment + 1]):
            if 0 <= codes[i] < counts.shape[1] and weights[i] == weights[i]:
                counts[segment, codes[i]] += 1
                totals[segment, codes[i]] += weights[i]


@kernel
def _factorize(
    keys: np.ndarray, offsets: np.ndarray, slots: np.ndarray, numbers: np.ndarray, firsts: np.ndarray
) -> int:
    """A slot holds 1 + the first item with a key. A short segment uses few of them, so that they stay in the cache."""
    count = 0
    for segment in range(len(offsets) - 1):
        first, bits = offsets[segment], 1
        while 1 << bits < 2 * (offsets[segment + 1] - first):
            bits += 1
        for i in range(first, offsets[segment + 1]):
            slot = keys[i] * GOLDEN >> 64 - bits & (1 << bits) - 1
            while slots[slot] > first and keys[slots[slot] - 1] != keys[i]:
                slot = slot + 1 & (1 << bits) - 1
            if slots[slot] <= first:
                slots[slot], numbers[i], firsts[count], count = i + 1, count, i, count + 1
            numbers[i] = numbers[slots[slot] - 1]
    return count
