"""Play without rest, for any table of timed events.

People who share an account do this too, so on its own it stops at review.
"""

import numpy as np
import polars as pl

from playtell.signals.meter import Feature, duration
from playtell.signals.segments import owners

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
