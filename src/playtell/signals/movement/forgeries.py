"""What programs would have done in a player's place."""

import numpy as np
import polars as pl

from playtell.signals.movement.injection import inject
from playtell.signals.movement.scale import Scale
from playtell.signals.movement.scripts import Script, arcs, follow, legs
from playtell.signals.movement.tracks import Tracks
from playtell.signals.movement.view import Compass

_SPAN_STEPS = 400
_MOST_RESTING = 0.4
_HOLD_STEPS = (2, 10)


def forgeries_of(tracks: Tracks, scale: Scale, compass: Compass, rng: np.random.Generator) -> pl.DataFrame:
    """Each changes the feet, the aim or both, so that a learner cannot settle for the easiest tell."""
    forged = {
        "way points": _steered(tracks, scale, (legs, legs, arcs), rng),
        "route follower": _steered(tracks, scale, (follow,), rng),
    }
    if np.isfinite(tracks.column("yaw")).any():
        forged["way points"] = _looking_ahead(forged["way points"], compass)
        forged["snapping aim"] = _snapping(tracks, scale, rng)
    return pl.concat([rows.with_columns(forgery=pl.lit(kind)) for kind, rows in forged.items()])


def _steered(tracks: Tracks, scale: Scale, scripts: tuple[Script, ...], rng: np.random.Generator) -> pl.DataFrame:
    size = round(_SPAN_STEPS * scale.period / scale.interval)

    def with_rests(steps: np.ndarray, periods: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        cycle = np.cumsum(periods) / rng.uniform(20, 100) % 1
        return scripts[rng.integers(len(scripts))](steps, periods, rng) * (cycle < 1 - _MOST_RESTING * rng.random())

    spans = [(first, first + size, with_rests) for first in range(0, tracks.rows.height, size)]
    return inject(tracks, scale, spans, rng).drop("injected")


def _looking_ahead(rows: pl.DataFrame, compass: Compass) -> pl.DataFrame:
    """The view turns only where the way does, and not with every rounding of the position."""
    dx, dy = (pl.col(axis).shift(-1) - pl.col(axis).shift(1) for axis in "xy")
    heading = pl.when((dx != 0) | (dy != 0)).then(pl.arctan2(dy, dx)).forward_fill()
    held = pl.when(heading.diff().abs() > np.radians(5)).then(heading.shift(-1)).forward_fill()
    yaw = pl.when(pl.col("yaw").is_not_null()).then((held - compass.ahead) / compass.radians)
    return rows.with_columns(yaw=yaw)


def _snapping(tracks: Tracks, scale: Scale, rng: np.random.Generator) -> pl.DataFrame:
    """The view goes where the player's did, but waits and then gets there in one row."""
    rows = tracks.rows
    hold = rng.uniform(*_HOLD_STEPS, len(tracks.offsets) - 1) * scale.period / scale.interval
    snaps = tracks.fresh | (rng.random(rows.height) * np.repeat(hold, np.diff(tracks.offsets)) < 1)
    latest = np.flatnonzero(snaps)[np.cumsum(snaps) - 1]
    return rows.with_columns(rows[angle].gather(latest) for angle in ("yaw", "pitch") if angle in rows.columns)
