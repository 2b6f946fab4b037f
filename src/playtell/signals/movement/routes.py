"""What an account does again and again: the same route, the same timing, the same pause."""

import math

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.signals.movement.scale import MOVING, Scale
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
_POINT = np.dtype([("at", "c16"), ("when", "f8"), ("rests", "i8"), ("area", "i8"), ("earlier", "i8")])
"""On the way. `rests` counts the steps spent still so far, and `earlier` is the point before it in its bucket."""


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
    unit = 1 / (scale.speed * scale.period)
    start, moved = tracks.position[steps.first] * unit, steps.velocity * (steps.seconds * unit)
    counts = np.zeros((len(offsets) - 1, 4), np.int64)
    trail = np.empty(_MOST_POINTS, _POINT), np.empty(_BUCKETS, np.int64)
    _laps(start, moved, steps.seconds / scale.period, area, opens, offsets, *trail, counts)
    probes, retraced, paused, replayed = counts.T
    pauses, usual = _pauses(steps.speed * steps.seconds * unit > MOVING, steps.pieces, offsets)
    return pl.DataFrame(
        {
            "retraced": np.where(probes >= _FEWEST_PROBES, retraced / probes.clip(1), np.nan),
            "replayed": np.where(paused >= _FEWEST_PROBES, replayed / paused.clip(1), np.nan),
            "usual_pause": np.where(pauses >= _FEWEST_PAUSES, usual / pauses.clip(1), np.nan),
        }
    )


@kernel
def _laps(
    start: np.ndarray,
    moved: np.ndarray,
    periods: np.ndarray,
    area: np.ndarray,
    opens: np.ndarray,
    offsets: np.ndarray,
    way: np.ndarray,
    latest: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Lay a point on the way at every stride, and look for each route among those that began near its start."""
    for account in range(len(offsets) - 1):
        if offsets[account + 1] - offsets[account] < ROUTE_POINTS:
            continue
        for bucket in range(_BUCKETS):
            latest[bucket] = -1
        size, began, clock, still, ahead = 0, 0, 0.0, 0, 0.0
        for step in range(offsets[account], offsets[account + 1]):
            if opens[step]:
                began, ahead = size, 0.0
            distance = length(moved[step])
            still += distance <= MOVING
            while ahead < distance and size < _MOST_POINTS:
                point, part = way[size], ahead / distance
                point.at, point.when = start[step] + moved[step] * part, clock + periods[step] * part
                point.rests, point.area = still, area[step]
                first = size - ROUTE_POINTS
                if first >= began:
                    cell = way[first].at * (1 / _CELL)
                    bucket = (math.floor(cell.real) * 73_856_093 + math.floor(cell.imag) * 19_349_663) & (_BUCKETS - 1)
                    if first % _PROBE_EVERY == 0:
                        _probe(first, latest[bucket], way, counts[account])
                    way[first].earlier, latest[bucket] = latest[bucket], first
                size, ahead = size + 1, ahead + 1
            clock, ahead = clock + periods[step], ahead - distance


@kernel
def _probe(first: int, other: int, way: np.ndarray, counts: np.ndarray) -> None:
    span = 0.0
    for point in range(first, first + ROUTE_POINTS + 1, _CHECK_EVERY):
        span = max(span, length(way[point].at - way[first].at))
    if span < _SMALLEST_SPAN:
        return
    paused = way[first + ROUTE_POINTS].rests - way[first].rests >= SHORTEST_PAUSE // 2
    retraced = replayed = False
    for _ in range(_MOST_CANDIDATES):
        if other < 0 or replayed:
            break
        same_way, late = first - other > 2 * _SMALLEST_SPAN and way[other].area == way[first].area, 0
        point, lap = 0, way[first].when - way[other].when
        while same_way and point <= ROUTE_POINTS:
            now, then = way[first + point], way[other + point]
            same_way = length(now.at - then.at) < _TOLERANCE
            late += abs(now.when - then.when - lap) > _TOLERANCE
            point += _CHECK_EVERY
        # One point may fall just before a pause on one lap and just after it on another.
        retraced, replayed = retraced or same_way, same_way and late <= 1
        other = way[other].earlier
    counts[0] += 1
    counts[1] += retraced
    counts[2] += paused
    counts[3] += paused and replayed


def _pauses(moving: np.ndarray, pieces: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each account's number of pauses between moves, and the most of them that lie within a step of each other."""
    stops, resumes = (np.flatnonzero(edge) + 1 for edge in (moving[:-1] > moving[1:], moving[:-1] < moving[1:]))
    resumes = resumes[resumes > stops[0]] if len(stops) else stops
    stops = stops[: len(resumes)]
    lengths, unbroken = resumes - stops, np.searchsorted(pieces, stops) == np.searchsorted(pieces, resumes + 1)
    kept = unbroken & (lengths >= SHORTEST_PAUSE) & (lengths < _LONGEST_PAUSE)
    owner = np.searchsorted(offsets, stops[kept], side="right") - 1
    keys = np.sort(owner * (_LONGEST_PAUSE + 1) + lengths[kept])
    usual = np.zeros(len(offsets) - 1, np.int64)
    np.maximum.at(usual, owner, np.searchsorted(keys, keys + 1, side="right") - np.arange(len(keys)))
    return np.bincount(owner, minlength=len(usual)), usual
