"""The signs of cheating that are counted, and their counts by session.

A sign shows on some of a player's *occasions*: bursts of shots, landings, or blocks of a few seconds. Honest play
shows each of them now and then, so only a count beyond the population's rate is evidence.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from playtell.signals.cheats.views import Views
from playtell.signals.movement.excuses import RIDING
from playtell.signals.shared.segments import offsets_of, owners

MOST_MOMENTS = 6
FINE_INTERVAL = 0.035
"""Seconds. With rows further apart, a whole flick of the hand can fall between two of them."""


@dataclass(frozen=True)
class Sign:
    kind: str
    family: str
    """The signs of a family can be one event seen twice, so only the strongest of them counts."""
    says: str
    """With slots for its count and for the number of occasions."""
    least_rate: float
    """Honest players are taken to show it this often at least, however rarely those in the logs do."""
    shape: float = 1.0
    """Of the beta distribution of honest players' own rates: the lower, the more they differ."""
    largest: str = ""
    """With a slot for the size of the strongest."""
    cap: str | None = None
    """Why an honest player might show it often."""
    needs_fine_rows: bool = False


_jump = partial(Sign, "aim", "path", largest="by up to {}°")
_stray = partial(Sign, "aim", "grid", shape=0.3, cap="zooming and some mouse drivers do that too")
_hop = partial(Sign, "hopping", "hops", least_rate=0.3, shape=4, cap="a mouse wheel or a held key can do that too")

SIGNS = {
    "snap": _jump(
        "The view jumps and stops dead in {} of {} seconds of turning",
        0.005,
        cap="keys for turning and snap turns in VR do that too",
    ),
    "snap_shot": _jump("The view jumps onto the shot in {} of {} bursts", 0.015, needs_fine_rows=True),
    "flicker": _jump("The view jumps away and back in {} of {} seconds of turning", 0.005, 0.5, needs_fine_rows=True),
    "silent": _jump("The view leaves its path for the shot alone in {} of {} bursts", 0.01),
    "forged": Sign(
        "aim",
        "path",
        "The view reaches the shot as an aimbot's does in {} of {} bursts",
        0.02,
        cap="an unusual hand could aim like that",
    ),
    "off_grid": _stray("The view turns by angles that its mouse cannot make in {} of {} seconds", 0.015),
    "off_grid_shot": _stray("The view reaches the shot by angles that its mouse cannot make in {} of {} bursts", 0.02),
    "lock": Sign(
        "aim",
        "lock",
        "The view stays fixed on a moving opponent in {} of {} bursts",
        0.03,
        2,
        "following them for up to {}°",
    ),
    "trigger": Sign(
        "aim",
        "trigger",
        "Fires the instant that an opponent walks into the crosshair, {} of {} times",
        0.2,
        3,
        cap="a player who sees them coming can time that",
    ),
    "wide_hit": Sign(
        "aim",
        "wide hits",
        "Hits an opponent far from the crosshair in {} of {} bursts that hit at once",
        0.02,
        largest="up to {}° off",
        cap="lag, blasts and guided weapons do that too",
    ),
    "recoil": Sign(
        "aim",
        "recoil",
        "Pulls against the recoil along the very path of the spray before in {} of {} sprays",
        0.02,
        cap="a well-drilled spray can come close",
    ),
    "spin": Sign(
        "spin",
        "spin",
        "Spins or swings wildly without a pause in {} of {} spells of 3 s on the move",
        0.003,
        0.4,
        "at up to {} turns a second",
    ),
    "speed": Sign(
        "speed",
        "speed",
        "Keeps above the speed that players reach in {} of {} spells of 3 s on the move",
        0.01,
        0.5,
        "at up to {} units a second",
        RIDING,
    ),
    "flying": Sign(
        "flying",
        "flying",
        "Stays high above the ground that others walk on in {} of {} spells of 3 s",
        0.002,
        largest="by up to {} units",
        cap="a roof or a bridge that nobody else uses would look the same",
    ),
    "bounce": _hop("Jumps again the instant that it lands, on {} of {} landings on the move"),
    "metronome": _hop("Jumps at exactly the interval of the jump before, on {} of {} jumps in a row"),
    "strafe": Sign(
        "hopping",
        "strafes",
        "Swings the view to and fro faster than a hand does in {} of {} jumps",
        0.03,
        largest="up to {} times a second",
        cap="practised jumpers come close",
    ),
}
"""By ID."""

SIGN = pl.Enum(list(SIGNS))


class Occasions(NamedTuple):
    at: np.ndarray
    """The number of each one's session."""
    start: np.ndarray
    end: np.ndarray
    size: np.ndarray
    """NaN for no occasion, and 0 where the sign did not show."""

    @classmethod
    def of(cls, views: Views, first: np.ndarray, last: np.ndarray, size: np.ndarray) -> "Occasions":
        """From each first row to each last."""
        return cls(views.tracks.session_of(first), views.time[first], views.time[last], size)


def tallied(signs: dict[str, Occasions]) -> pl.DataFrame:
    """For each `sign` and session `at`: the `count` among its `trials`, the `size`, `start` and `end` of the
    strongest, and the middle `moments` of the strongest few."""
    at, start, end, size = map(np.concatenate, zip(*signs.values(), strict=True))
    sign = pl.Series(list(signs), dtype=SIGN).gather(
        owners(offsets_of(np.array([len(each.at) for each in signs.values()])))
    )
    rows = pl.LazyFrame({"sign": sign, "at": at, "start": start, "end": end, "size": size.astype(np.float64)})
    rows = rows.filter(pl.col("size").is_not_nan())
    shown = rows.filter(pl.col("size") > 0).sort(-pl.col("size").round(3), "start")
    strongest = shown.group_by("sign", "at").agg(
        pl.col("size", "start", "end").first(),
        count=pl.len(),
        moments=((pl.col("start") + pl.col("end")) / 2).head(MOST_MOMENTS),
    )
    counts = rows.group_by("sign", "at").len("trials").join(strongest, on=["sign", "at"], how="left")
    return counts.with_columns(pl.col("count").fill_null(0)).collect(engine="in-memory")
