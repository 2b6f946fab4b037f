"""Moves that nobody could have walked, and the arrivals that may explain them."""

import numpy as np
import polars as pl

from playtell.signals.movement.scale import Scale
from playtell.signals.movement.stretches import stretches_between, surprise_of
from playtell.signals.movement.tracks import Tracks
from playtell.signals.segments import offsets_of, ranges, sums

_TOGETHER_PERIODS = 2.5
_FLURRY = 4
_ONWARD = 0.5
_HOME_SECONDS = 0.25
_AWAY_SECONDS = 2.0


def jumps_of(tracks: Tracks, scale: Scale) -> pl.DataFrame:
    """Stretches with `excess` and `surprise`. Jumps in quick succession are one stretch.

    A jump back to where the session or the life began is a respawn, and is left out.
    """
    rows = np.flatnonzero(tracks.excess if scale.trusted else ())
    fresh = np.flatnonzero(tracks.fresh)
    born = fresh[np.searchsorted(fresh, rows, side="right") - 1]
    apart = np.diff(tracks.clock[rows], prepend=-np.inf) > _TOGETHER_PERIODS * scale.period
    opens = np.flatnonzero(apart | (np.diff(born, prepend=-1) != 0))
    counts = np.diff(opens, append=len(rows))
    first, last = rows[opens] - 1, rows[opens + counts - 1]
    excess = np.maximum.reduceat(tracks.excess[rows], opens).astype(np.float64)
    between = ranges(first + 1, last - first)
    covered = sums(_distances(tracks, between - 1, between), offsets_of(last - first))
    onward = _distances(tracks, first, last) > _ONWARD * covered
    home = _distances(tracks, born[opens], last) < _HOME_SECONDS * scale.top
    jumps = stretches_between(tracks, first, last).with_columns(
        kind=pl.Series(np.select([counts < _FLURRY, onward], ["teleport", "scripted"], "erratic"), dtype=pl.String),
        covered=covered,
        excess=excess,
        surprise=surprise_of(pl.lit(excess)) + np.log10(counts),
    )
    return jumps.filter(~(home & (counts == 1)))


def _distances(tracks: Tracks, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    height = tracks.column("z")
    return np.hypot(np.abs(tracks.position[last] - tracks.position[first]), np.nan_to_num(height[last] - height[first]))


def arrivals_of(tracks: Tracks, scale: Scale) -> pl.DataFrame:
    """Where players turn up without having jumped: `account`, `session`, `end`, `area`, `x1`, `y1`, and whether the
    row `opens` its session. `rows` is the size of the session."""
    rows = np.flatnonzero(tracks.broken & (tracks.excess == 0))
    far = np.abs(tracks.position[rows] - tracks.position[rows - 1]) > _AWAY_SECONDS * scale.top
    rows = rows[tracks.fresh[rows] | far]
    session = tracks.session_of(rows)
    arrivals = stretches_between(tracks, rows, rows).drop("start", "x0", "y0")
    return arrivals.with_columns(opens=rows == tracks.offsets[session], rows=np.diff(tracks.offsets)[session])
