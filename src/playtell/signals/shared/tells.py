"""Tells for any table of timed events: play without rest, and input that was played back from a recording."""

from typing import NamedTuple

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.signals.meter import Feature, duration
from playtell.signals.shared import segments
from playtell.signals.shared.segments import owners

_HOUR = 3600
_SLOT = 300
_REST_SLOTS = 4
_DAYS = 3

STAMINA = (
    Feature(
        "longest_shift",
        "rest",
        "Plays for {} without a break of 20 minutes",
        duration,
        direction=1,
        excusable=True,
        scale=(4 * _HOUR, 28 * _HOUR),
    ),
    Feature(
        "busiest_days",
        "rest",
        "Plays {} a day for three days running",
        duration,
        direction=1,
        excusable=True,
        scale=(12 * _HOUR, 24 * _HOUR),
    ),
)


def stamina(time: np.ndarray, offsets: np.ndarray, active: np.ndarray | None = None) -> pl.DataFrame:
    """The columns of `STAMINA`, in seconds, for each account's run of rows. Only `active` rows count as play.

    Sessions whose clocks restart overlap, and so never add up to a long shift.
    """
    owner = owners(offsets)
    slot = np.floor(time / _SLOT)
    if active is not None:
        owner, slot = owner[active], slot[active]
    new = (np.diff(slot, prepend=np.nan) != 0) | (np.diff(owner, prepend=-1) != 0)
    slots = pl.DataFrame({"owner": owner[new], "slot": slot[new]}).unique().sort("owner", "slot")
    owner, span = slots["owner"].to_numpy(), _DAYS * 24 * _HOUR // _SLOT
    # One rising clock for all accounts, with each long silence and each change of account cut to one span.
    waits = np.diff(slots["slot"].to_numpy(), prepend=0).clip(max=span)
    waits[np.diff(owner, prepend=-1) != 0] = span
    clock = np.cumsum(waits)
    began = np.maximum.accumulate(np.where(waits > _REST_SLOTS, clock, 0))
    played = np.searchsorted(clock, clock + span) - np.arange(len(clock))
    longest, busiest = np.zeros((2, len(offsets) - 1))
    np.maximum.at(longest, owner, (clock - began + 1) * _SLOT)
    np.maximum.at(busiest, owner, played * _SLOT / _DAYS)
    return pl.DataFrame({"longest_shift": longest, "busiest_days": busiest})


REACH = 2000
"""How many pieces on either side are searched."""
FEWEST_PIECES = 8
_GLANCE = 4


class Twins(NamedTuple):
    share: np.ndarray
    """Of each account's probed pieces; 0 with too few."""
    found: np.ndarray
    probed: np.ndarray
    """The counts behind it."""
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

    A piece is `width` (a multiple of 4) `values` from its entry in `starts`, and `accounts` are offsets of pieces.
    A twin lies within the piece's tolerance (Euclidean), does not overlap it, and has another time, because rows that
    were logged twice are no replay.
    """
    chosen = segments.spread(accounts, probes)
    account = np.searchsorted(accounts, chosen, side="right") - 1
    first, last = np.maximum(accounts[account], chosen - REACH), np.minimum(accounts[account + 1], chosen + REACH)
    limits = np.square(tolerances[chosen], dtype=np.float64)
    found = np.zeros(len(chosen), bool)
    _has_twin(np.require(values, np.float32, "W").ravel(), starts, width, times, chosen, first, last, limits, found)
    sizes = np.diff(accounts)
    counts = np.bincount(account[found], minlength=len(sizes))
    share = np.where(sizes >= FEWEST_PIECES, counts / sizes.clip(1, probes), 0).astype(np.float32)
    return Twins(share, counts, sizes.clip(max=probes), chosen[found])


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
    found: np.ndarray,
) -> None:
    for probe in range(len(chosen)):
        piece = chosen[probe]
        own = starts[piece]
        for other in range(first[probe], last[probe]):
            distance, place, start = 0.0, 0, starts[other]
            while place < width and distance < limits[probe]:
                for step in range(_GLANCE):
                    apart = values[np.uint64(own + place + step)] - values[np.uint64(start + place + step)]
                    distance += apart * apart
                place += _GLANCE
            if distance < limits[probe] and abs(start - own) >= width and times[other] != times[piece]:
                found[probe] = True
                break
