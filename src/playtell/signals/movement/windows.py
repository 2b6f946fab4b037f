"""Sessions cut into about equal windows of steps."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from playtell.signals.movement.tracks import SLOWEST_RATE, Tracks
from playtell.signals.segments import cut, ranges

WINDOW_STEPS = 240
LOOK_BACK = 4
"""The first steps of each piece are in no window, so that every step in one has this many before it."""

_FEWEST_ACTIVE = 20
_LEAST_ACTIVE_SHARE = 0.25


@dataclass(frozen=True)
class Cut:
    index: pl.DataFrame
    """`account`, `session`, `start`, `end` and `weight` of each window."""
    window: np.ndarray
    """Each step's window, or -1."""

    @classmethod
    def of(cls, tracks: Tracks, active: np.ndarray) -> "Cut":
        """A window needs some `active` steps: standing idle says nothing of who is there."""
        steps = tracks.steps
        usable = ranges(steps.pieces[:-1] + LOOK_BACK, (np.diff(steps.pieces) - LOOK_BACK).clip(0))
        edges = cut(np.searchsorted(steps.last[usable], tracks.offsets), WINDOW_STEPS)
        starts, sizes = edges[:-1], np.diff(edges)
        busy = np.add.reduceat(active[usable], starts, dtype=np.int64)
        lasted = np.add.reduceat(steps.seconds[usable], starts)
        kept = (busy >= _FEWEST_ACTIVE) & (lasted <= SLOWEST_RATE * tracks.period * sizes)
        window = np.full(len(steps.last), -1, np.int64)
        window[usable] = np.repeat(np.where(kept, np.cumsum(kept) - 1, -1), sizes)
        time = tracks.rows["time"]
        index = tracks.sessions[tracks.session_of(steps.last[usable[starts]])].with_columns(
            start=time.gather(steps.first[usable[starts]]),
            end=time.gather(steps.last[usable[starts + sizes - 1]]),
            weight=np.minimum(sizes, busy / _LEAST_ACTIVE_SHARE) / WINDOW_STEPS,
        )
        return cls(index.filter(kept), window)
