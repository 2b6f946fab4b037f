"""What an account does again and again: the same route, the same timing, the same pause."""

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.signals.movement.points import MOVING
from playtell.signals.movement.scale import Scale
from playtell.signals.movement.tracks import Tracks, length

ROUTE_POINTS = 96
"""A route is this many strides, each a period at the brisk pace."""
SHORTEST_PAUSE = 6
"""In steps."""

_CHECK_EVERY = 8
_PROBE_EVERY = 16
_TOLERANCE = 1.25
_SMALLEST_SPAN = 10
_CELL = 4
_MOST_CANDIDATES = 64
_MOST_POINTS = 1 << 16
_BUCKETS = 1 << 14
_FEWEST_PROBES = 24
_FEWEST_PAUSES = 24
_LONGEST_PAUSE = 480


def repeats_of(tracks: Tracks, scale: Scale, accounts: np.ndarray) -> pl.DataFrame:
    """For each account's run of rows, and NaN with too little to tell: the share of its routes that it has `retraced`,
    the share of those with a pause that it has `replayed` with the same timing, and the share of its pauses that have
    its `usual_pause`."""
    steps = tracks.steps
    offsets = np.searchsorted(steps.last, accounts)
    opens = np.zeros(len(steps.last), np.bool_)
    opens[steps.pieces[:-1]] = True
    areas = tracks.areas(steps.last[steps.pieces[:-1]]).rank("dense").to_numpy().astype(np.int64)
    area = np.repeat(areas, np.diff(steps.pieces))
    stride = scale.speed * scale.period
    start, moved = tracks.position[steps.first] / stride, steps.velocity * (steps.seconds / stride)
    probes, retraced, paused, replayed = _laps(start, moved, steps.seconds / scale.period, area, opens, offsets).T
    pauses, usual = _pauses(moved, opens, offsets).T
    return pl.DataFrame(
        {
            "retraced": np.where(probes >= _FEWEST_PROBES, retraced / probes.clip(1), np.nan),
            "replayed": np.where(paused >= _FEWEST_PROBES, replayed / paused.clip(1), np.nan),
            "usual_pause": np.where(pauses >= _FEWEST_PAUSES, usual / pauses.clip(1), np.nan),
        }
    )


@kernel
def _laps(
    start: np.ndarray, moved: np.ndarray, periods: np.ndarray, area: np.ndarray, opens: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """Lay a point on the way at every stride, and look for each route among those that began near its start."""
    counts = np.zeros((len(offsets) - 1, 4), np.int64)
    way, when = np.empty(_MOST_POINTS, np.complex128), np.empty(_MOST_POINTS, np.float64)
    rests, maps = np.empty(_MOST_POINTS, np.int64), np.empty(_MOST_POINTS, np.int64)
    earlier, latest = np.empty(_MOST_POINTS, np.int64), np.empty(_BUCKETS, np.int64)
    for account in range(len(offsets) - 1):
        if offsets[account + 1] - offsets[account] < ROUTE_POINTS:
            continue
        latest[:] = -1
        size, began, clock, still, ahead = 0, 0, 0.0, 0, 0.0
        for step in range(offsets[account], offsets[account + 1]):
            if opens[step]:
                began, ahead = size, 0.0
            distance = length(moved[step])
            still += distance <= MOVING
            while ahead < distance and size < _MOST_POINTS:
                way[size] = start[step] + moved[step] * (ahead / distance)
                when[size], rests[size], maps[size] = clock + periods[step] * ahead / distance, still, area[step]
                first = size - ROUTE_POINTS
                if first >= began:
                    column, line = (
                        np.int64(np.floor(way[first].real / _CELL)),
                        np.int64(np.floor(way[first].imag / _CELL)),
                    )
                    bucket = (column * 73_856_093 + line * 19_349_663) & (_BUCKETS - 1)
                    if first % _PROBE_EVERY == 0:
                        _probe(first, latest[bucket], earlier, way, when, rests, maps, counts[account])
                    earlier[first], latest[bucket] = latest[bucket], first
                size, ahead = size + 1, ahead + 1
            clock, ahead = clock + periods[step], ahead - distance
    return counts


@kernel
def _probe(
    first: int,
    other: int,
    earlier: np.ndarray,
    way: np.ndarray,
    when: np.ndarray,
    rests: np.ndarray,
    maps: np.ndarray,
    counts: np.ndarray,
) -> None:
    span = 0.0
    for point in range(first, first + ROUTE_POINTS + 1, _CHECK_EVERY):
        span = max(span, length(way[point] - way[first]))
    if span < _SMALLEST_SPAN:
        return
    paused = rests[first + ROUTE_POINTS] - rests[first] >= SHORTEST_PAUSE // 2
    retraced = replayed = False
    for _ in range(_MOST_CANDIDATES):
        if other < 0 or replayed:
            break
        same_way, late = first - other > 2 * _SMALLEST_SPAN and maps[other] == maps[first], 0
        point = 0
        while same_way and point <= ROUTE_POINTS:
            same_way = length(way[first + point] - way[other + point]) < _TOLERANCE
            late += abs((when[first + point] - when[first]) - (when[other + point] - when[other])) > _TOLERANCE
            point += _CHECK_EVERY
        # One point may fall just before a pause on one lap and just after it on another.
        retraced, replayed = retraced or same_way, same_way and late <= 1
        other = earlier[other]
    counts[0] += 1
    counts[1] += retraced
    counts[2] += paused
    counts[3] += paused and replayed


@kernel
def _pauses(moved: np.ndarray, opens: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each account's number of pauses, and the most of them that lie within a step of each other."""
    counts = np.zeros((len(offsets) - 1, 2), np.int64)
    lengths = np.zeros(_LONGEST_PAUSE + 1, np.int64)
    for account in range(len(offsets) - 1):
        if counts[account - 1, 0]:
            lengths[:] = 0
        still = 0
        for step in range(offsets[account], offsets[account + 1]):
            if opens[step]:
                still = _LONGEST_PAUSE
            if length(moved[step]) <= MOVING:
                still += 1
                continue
            if SHORTEST_PAUSE <= still < _LONGEST_PAUSE:
                lengths[still] += 1
                counts[account, 0] += 1
                counts[account, 1] = max(
                    counts[account, 1], lengths[still] + max(lengths[still - 1], lengths[still + 1])
                )
            still = 0
    return counts
