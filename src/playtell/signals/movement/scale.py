"""A game's own units, read from its logs."""

from dataclasses import dataclass, fields

import numpy as np
import polars as pl

from playtell.runner import once_a_visit
from playtell.signals.events import Learned, run_offsets
from playtell.signals.movement.tracks import Steps, Tracks
from playtell.signals.shared.segments import owners

FINEST_PERIOD = 0.125
"""Seconds. Faster logs are thinned to about this, so that a step means the same at any rate."""
FEWEST_STEPS = 200
MOVING = 0.1
"""Of the brisk pace."""
STEADY = 0.04
"""The most that a steady speed changes in a step, as a share of the brisk pace."""
FASTER = 1.15
"""One speed is plainly above another from this ratio on."""

_SPAN = 16
_BRISK = 0.9
_SUSTAINED_STEPS = 3
_OWN_TOP = 0.99
_SHARED_TOP = 0.85
_GRAIN_STEPS = 20
_OFF_A_TIE = 1 + 1e-7
"""Many steps have exactly these speeds, and rounding, which depends on the unit, must not choose their side."""


@dataclass(frozen=True)
class Scale:
    interval: float
    """Typical seconds between two rows."""
    period: float
    """Typical seconds of a step."""
    speed: float
    """A brisk pace, in the log's units a second."""
    top: float
    """The highest speed that a fair share of the players keep up."""
    grain: float
    """What positions are rounded to, or 0."""
    steps: int
    """The number of moving steps behind these figures."""

    @classmethod
    def of(cls, learned: Learned) -> "Scale":
        return cls(*(learned[each.name] for each in fields(cls)))

    @classmethod
    def measure(cls, rows: pl.DataFrame) -> "Scale":
        interval = _interval(rows)
        period = interval * max(round(FINEST_PERIOD / interval), 1)
        steps = Tracks.of(rows, interval, period, top=0.0).steps
        speeds = steps.speed
        moving = speeds > 0
        if not moving.any():
            return cls(interval, period, 1.0, 1.0, 0.0, 0)
        speed = float(np.quantile(speeds[moving], _BRISK))
        tops = kept_up(rows, steps, _SUSTAINED_STEPS, _OWN_TOP)
        top = max(speed, tops.quantile(_SHARED_TOP, "lower") or 0.0)
        return cls(
            interval, period, speed * _OFF_A_TIE, top * _OFF_A_TIE, _grain(rows["x"].to_numpy()), int(moving.sum())
        )

    @property
    def trusted(self) -> bool:
        return self.steps >= FEWEST_STEPS

    @property
    def gear(self) -> float:
        """How many times the brisk pace players reach on mounts, in vehicles or at a sprint; 1 if they have none."""
        return self.top / self.speed if self.top > FASTER * self.speed else 1.0

    def tracks(self, rows: pl.DataFrame) -> Tracks:
        return _tracks(rows, self.interval, self.period, self.top)


_tracks = once_a_visit(Tracks.of)


def kept_up(rows: pl.DataFrame, steps: Steps, count: int, quantile: float) -> pl.Series:
    """For each account, a quantile of the speeds that it keeps up for `count` steps. So no jump counts as a speed."""
    paces = pl.DataFrame({"account": rows["account"].gather(steps.last), "speed": steps.speed})
    paces = paces.with_columns(pl.col("speed").rolling_min(count)).filter(pl.col("speed") > 0)
    return paces.group_by("account").agg(pl.col("speed").quantile(quantile))["speed"]


def _interval(rows: pl.DataFrame) -> float:
    """Taken over several rows at a time, because lag and coarse clocks give neighbours the same time."""
    time, offsets = rows["time"].to_numpy(), run_offsets(rows, "account", "session")
    session = owners(offsets)
    for span in (_SPAN, 1):
        spans = (time[span:] - time[:-span])[session[span:] == session[:-span]]
        if (spans > 0).any():
            return float(np.median(spans[spans > 0])) / span
    return 1.0


def _grain(positions: np.ndarray) -> float:
    """The least distance between two values, if the other short distances are multiples of it."""
    gaps = np.diff(np.unique(positions))
    if not len(gaps):
        return 0.0
    grain = float(np.median(gaps[gaps < 1.5 * gaps.min()]))
    multiples = gaps[gaps < _GRAIN_STEPS * grain] / grain
    return grain if 2 * len(multiples) > len(gaps) and np.allclose(multiples, multiples.round(), 0, 0.1) else 0.0
