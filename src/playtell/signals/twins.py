"""Finds input that was played back from a recording: pieces that have a near copy in the same account."""

from typing import NamedTuple

import numpy as np

from playtell.compiled import kernel
from playtell.signals import segments

REACH = 2000
"""How many pieces on either side are searched."""
FEWEST_PIECES = 8


class Twins(NamedTuple):
    share: np.ndarray
    """Of each account's probed pieces; 0 with too few."""
    pieces: np.ndarray
    """The probed pieces that have a twin, in order."""


def find_twins(
    values: np.ndarray,
    starts: np.ndarray,
    width: int,
    tolerances: np.ndarray,
    times: np.ndarray,
    accounts: np.ndarray,
    probes: int,
) -> Twins:
    """Looks for a twin of up to `probes` of each account's pieces.

    A piece is an even `width` of the `values` from its entry in `starts`, and `accounts` are offsets of pieces.
    A twin lies within the piece's tolerance (Euclidean), does not overlap it, and has another time, because rows that
    were logged twice are no replay.
    """
    chosen = segments.spread(accounts, probes)
    account = np.searchsorted(accounts, chosen, side="right") - 1
    first, last = np.maximum(accounts[account], chosen - REACH), np.minimum(accounts[account + 1], chosen + REACH)
    limits = np.square(tolerances[chosen], dtype=np.float64)
    found = _has_twin(values.astype(np.float32).ravel(), starts, width, times, chosen, first, last, limits)
    sizes = np.diff(accounts)
    share = np.bincount(account, found, len(sizes)) / sizes.clip(1, probes)
    return Twins(np.where(sizes >= FEWEST_PIECES, share, 0).astype(np.float32), chosen[found])


@kernel
def _has_twin(
    values: np.ndarray,
    starts: np.ndarray,
    width: int,
    times: np.ndarray,
    chosen: np.ndarray,
    first: np.ndarray,
    last: np.ndarray,
    limits: np.ndarray,
) -> np.ndarray:
    found = np.zeros(len(chosen), np.bool_)
    for probe, piece in enumerate(chosen):
        own = starts[piece]
        for other in range(first[probe], last[probe]):
            distance, place, start = 0.0, 0, starts[other]
            while place < width and distance < limits[probe]:
                distance += (values[own + place] - values[start + place]) ** 2
                distance += (values[own + place + 1] - values[start + place + 1]) ** 2
                place += 2
            if distance < limits[probe] and abs(start - own) >= width and times[other] != times[piece]:
                found[probe] = True
                break
    return found
