"""Real play with a cheat switched on: aimbots of several designs, a spinbot, flight, speed and scripted hops."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from playtell.signals.cheats.views import Views
from playtell.signals.shared.segments import each

AIMBOTS = ("snap", "smooth", "humanised", "silent")
TOGGLED_SHARE = 0.25
"""Of its bursts, for a player who switches the aimbot on only now and then."""

_BEFORE, _AFTER = 1.0, 0.8
_DRIFT = 0.6
"""Seconds over which the hand strays from its real path, or finds back to it."""
_OFF_DEGREES = (3.0, 40.0)
_PITCH_SHARE = 0.25
_HOP_SECONDS, _HOP_HEIGHT = 0.7, 0.19


def _eased(share: np.ndarray) -> np.ndarray:
    share = share.clip(0, 1)
    return share * share * (3 - 2 * share)


def with_aimbots(views: Views, shots: np.ndarray, designs: Sequence[str], rng: np.random.Generator) -> pl.DataFrame:
    """The rows, with an aimbot of its design at each of some rows, which must be `far_apart`.

    The real view at a shot is taken to be on the target. The hand now misses it, and the aimbot makes up for that.
    """
    interval, count = views.scale.interval, len(shots)
    offsets = np.arange(-round(_BEFORE / interval), round(_AFTER / interval) + 1)
    lags, rows = offsets * interval, (shots[:, None] + offsets).clip(0, len(views.turns) - 1)

    def between(low: float, high: float) -> np.ndarray:
        return np.exp(rng.uniform(np.log(low), np.log(high), (count, 1)))

    way = np.exp(2j * np.pi * rng.random((count, 1)))
    miss = (
        between(*_OFF_DEGREES) * (way.real + 1j * _PITCH_SHARE * way.imag) / np.hypot(way.real, _PITCH_SHARE * way.imag)
    )
    lead, takes = rng.uniform(0, 0.06, (count, 1)), between(0.06, 0.3)
    arc = _eased(1 + lags / takes)
    on_target = {
        "snap": lags >= -lead,
        "smooth": -np.expm1(-4 * (1 + lags / takes).clip(0)),
        "humanised": arc
        + np.sin(np.pi * arc) * (0.2j * rng.normal(size=(count, 1)) + 0.05 * rng.normal(size=rows.shape)),
        "silent": offsets == 0,
    }
    design = np.array(designs, str).reshape(count, 1)
    share = np.select([design == name for name in on_target], list(on_target.values()))
    held = between(0.05, 0.3)
    release = 1 - _eased((lags - held) / (_AFTER - held))
    real = views.path[rows] - views.path[shots, None]
    change = (miss * _eased((lags + _BEFORE) / _DRIFT) * (1 - share) - real * share) * release
    change *= (views.piece_of(rows) == views.piece_of(shots)[:, None]) & (rows == shots[:, None] + offsets)
    changes = np.zeros(len(views.turns), np.complex128)
    np.add.at(changes, rows, change)
    return _turned(views, changes)


def far_apart(views: Views, shots: np.ndarray) -> np.ndarray:
    """Which of some rising rows come long enough after the one before for each to have its own aimbot."""
    return np.diff(views.clock[shots], prepend=-np.inf) > _BEFORE + _AFTER


def _turned(views: Views, changes: np.ndarray) -> pl.DataFrame:
    """With so many degrees added to the view, in whole units where the log has only those."""
    columns = {}
    for name, change in ("yaw", changes.real), ("pitch", changes.imag):
        if name in views.tracks.rows.columns:
            angles, change = views.tracks.column(name), change / views.game.degrees
            whole = not (np.abs(angles - np.rint(angles)) > 0).any()
            columns[name] = pl.Series(angles + (change.round() if whole else change), nan_to_null=True)
    return views.tracks.rows.with_columns(**columns)


def _per_session(views: Views, rng: np.random.Generator, low: float, high: float) -> np.ndarray:
    return each(rng.uniform(low, high, views.tracks.sessions.height), views.tracks.offsets)


def spinning(views: Views, rng: np.random.Generator) -> pl.DataFrame:
    return _turned(views, 360 * _per_session(views, rng, 2, 3.5) * views.elapsed % 360 - views.yaw + 0j)


def flying(views: Views, rng: np.random.Generator) -> pl.DataFrame:
    """The usual route, after a climb at a run."""
    climbed = (views.elapsed - _per_session(views, rng, 2, 10)).clip(0, _per_session(views, rng, 3, 8))
    return views.tracks.rows.with_columns(pl.col("z") + views.scale.top * climbed)


def hurrying(views: Views, rng: np.random.Generator) -> pl.DataFrame:
    """A timer hack: every step is longer by a fifth to a half."""
    tracks = views.tracks
    home = tracks.position[tracks.broken][np.cumsum(tracks.broken) - 1]
    position = home + (tracks.position - home) * _per_session(views, rng, 1.2, 1.5)
    return tracks.rows.with_columns(x=position.real, y=position.imag)


def hopping(views: Views, rng: np.random.Generator) -> pl.DataFrame:
    """One jump after another, with no time on the ground."""
    phase = views.elapsed / (_HOP_SECONDS * _per_session(views, rng, 0.9, 1.1)) % 1
    return views.tracks.rows.with_columns(pl.col("z") + views.scale.top * _HOP_HEIGHT * 4 * phase * (1 - phase))


MOVERS: dict[str, tuple[str, Callable[[Views, np.random.Generator], pl.DataFrame]]] = {
    "spin": ("yaw", spinning),
    "speed": ("x", hurrying),
    "flying": ("z", flying),
    "hopping": ("z", hopping),
}
"""By kind: the column that it needs, and the cheat, which is on in every session."""
