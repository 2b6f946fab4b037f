"""Runs of presses whose holds and gaps repeat those of another run."""

import numpy as np

from playtell.signals.keys.presses import Presses
from playtell.signals.twins import find_twins

RUN = 12
PROBES = 16
LIKENESS = 0.15
"""A twin differs by less than this share of the run's own unevenness. Steady tapping is alike by nature."""
FURTHEST = 0.006
"""Seconds, as a root mean square."""
LONGEST_TIME = 0.3
"""Longer times count as this in the unevenness, or one pause would make up all of it."""


def replayed_share(presses: Presses) -> np.ndarray:
    run = np.cumsum(presses.opens)
    starts = np.flatnonzero(run[:-RUN] == run[RUN:]) + 1
    times = np.column_stack([presses.gap, presses.hold])
    change = np.nan_to_num(np.abs(np.diff(presses.gap.clip(max=LONGEST_TIME), prepend=0)))
    total = np.cumsum(np.round(change * 1e6).astype(np.int64))
    unevenness = (total[starts + RUN - 1] - total[starts]) / (1e6 * (RUN - 1))
    tolerances = np.minimum(LIKENESS * unevenness, FURTHEST) * np.sqrt(2 * RUN)
    pieces = np.searchsorted(starts, presses.accounts)
    return find_twins(times, 2 * starts, 2 * RUN, tolerances, presses.time[starts], pieces, PROBES).share
