"""What the view does by itself: jumps at any time, and its path around the first shot of each burst."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from playtell.signals.cheats.signs import Occasions
from playtell.signals.cheats.views import SESSION, Views, lags_of
from playtell.signals.events import run_offsets
from playtell.signals.shared.segments import highest, owners, sums

ATTACKS = ("shot", "hit", "kill")
SLOWEST_FOR_SHOTS, SLOWEST_FOR_JUMPS = 0.13, 0.07
"""Seconds between rows. Beyond these, the view's path to a shot, and then a jump of the view, cannot be seen."""

HABITS = {
    "rough": "the jerkiness of the view around a shot",
    "peak": "how much of a turn falls into one step",
    "straight": "the straightness of the way to a shot",
    "quiet": "the stillness of the view just before a shot",
    "level": "how little the view is pulled up or down",
}
"""By ID. Assistance raises each of these, and so may skill."""
TRAITS = {
    "pull": "the change of pitch before a shot",
    "approach": "the speed just before a shot, as a share of the top speed",
    "braking": "the speed lost just before a shot, as a share of the top speed",
}
"""By ID. They have no direction, so only labels can make evidence of them."""

_BURST_PAUSE = 0.3
_AT_ONCE = 0.1
_SPRAY_SHOTS = 4
_TREMOR = 0.3
"""Degrees. Added to both sides of a ratio, so that tiny turns decide nothing."""
_FROZEN_SECONDS = 0.06
"""Lost packets freeze a flick for this long, so the view must be slow for longer on both sides of a snap."""
_SNAP, _SNAP_AT_A_SHOT = (10, 20), (5, 10)
"""The least degrees of a turn over two rows, and the least ratio of that to any step beside it."""
_LEAST_RETURN, _RETURN_MISS, _ALONE = 2.0, 0.3, 0.2
_FASTEST_HAND = 10_000
"""Degrees a second squared."""
_TURNING = 2.0
_CATCHING_UP = 2.0
_SAME_SPRAY, _LEAST_PULL = 0.08, 1.0
_FORGERY_SECONDS = (-0.5, -0.25, -0.125, -0.06, -0.03, 0, 0.03, 0.06, 0.125, 0.25, 0.5)
SHAPE = [*HABITS, *(f"{name}_{start}" for start in _FORGERY_SECONDS[:-1] for name in ("travel", "jerk", "distance"))]
"""The IDs of the columns of `ShotViews.shape`."""


def bursts_of(views: Views, actions: pl.DataFrame) -> pl.DataFrame:
    """The first attack after each pause: its `row` and session `at`, the number of `shots` in the burst, the `target`
    that it hit first, and whether it did so `at_once`."""
    attacks = views.located(actions.filter(pl.col("action").is_in(ATTACKS))).sort("clock", maintain_order=True)
    opens = (pl.col("clock").diff() > _BURST_PAUSE + 1e-4).fill_null(True)
    hit_after = (pl.col("clock") - pl.col("clock").first()).filter(pl.col("target").is_not_null()).first()
    bursts = attacks.group_by(burst=opens.cum_sum(), maintain_order=True).agg(
        pl.col(*SESSION, "row").first(),
        shots=(pl.col("action") == "shot").sum(),
        target=pl.col("target").drop_nulls().first(),
        hit_after=hit_after,
        fired=pl.col("action").eq("shot").any(),
    )
    # Where a session logs its shots, a hit without one is a grenade's or a fire's.
    bursts = bursts.filter(pl.col("fired") | ~pl.col("fired").any().over(SESSION))
    rows = bursts["row"].to_numpy()
    return bursts.select(
        *SESSION,
        "row",
        "shots",
        target=pl.when(pl.col("hit_after") <= _BURST_PAUSE + 1e-4).then("target"),
        at_once=(pl.col("hit_after") <= _AT_ONCE + 1e-4).fill_null(False),
        at=views.tracks.session_of(rows),
        time=views.time[rows],
    ).filter(np.isfinite(views.yaw[rows]) & (views.scale.interval <= SLOWEST_FOR_SHOTS))


@dataclass(frozen=True)
class ShotViews:
    """The view around some shots, a row each, in degrees from where it points at the shot."""

    path: np.ndarray
    lags: np.ndarray

    @classmethod
    def of(cls, views: Views, rows: np.ndarray) -> "ShotViews":
        lags = lags_of(views.scale)
        return cls((views.around(views.path, rows, lags) - views.path[rows, None]).astype(np.complex64), lags)

    def steps(self, start: float, end: float) -> np.ndarray:
        """The turns between two lags: one at least."""
        first = min(self.column(start), len(self.lags) - 2)
        return np.diff(self.path[:, first : max(self.column(end), first + 1) + 1])

    def column(self, lag: float) -> int:
        return int(np.abs(self.lags - lag * (1 + 1e-3)).argmin())

    def habits(self) -> dict[str, np.ndarray]:
        near, before, whole = self.steps(-0.15, 0.15), self.steps(-0.5, 0), np.abs(np.diff(self.path))
        mean_step = np.nansum(whole, axis=1) / np.isfinite(whole).sum(axis=1).clip(1)
        seen = np.where(np.isfinite(before).all(axis=1), 0, np.nan)
        return {
            "rough": _log(np.nansum(np.abs(np.diff(near)), axis=1)) - _log(np.nansum(np.abs(near), axis=1)) + seen,
            "peak": _log(np.fmax.reduce(whole, axis=1)) - _log(mean_step) + seen,
            "straight": _log(np.abs(before.sum(axis=1))) - _log(np.abs(before).sum(axis=1)),
            "quiet": -_log(np.abs(self.steps(-0.3, -0.1)).sum(axis=1)),
            "level": -_log(np.abs(before.imag).sum(axis=1)),
        }

    def traits(self, position: np.ndarray) -> dict[str, np.ndarray]:
        """`position` is the shooter's at each lag, in seconds at the top speed."""
        speeds = np.abs(np.diff(position)) / np.diff(self.lags)
        earlier, now = (speeds[:, max(self.column(lag) - 1, 0)] for lag in (-0.2, 0))
        return {
            "pull": self.steps(-0.5, 0).imag.sum(axis=1),
            "approach": earlier,
            "braking": earlier - now,
        }

    def shape(self) -> np.ndarray:
        """What a learner sees: the habits, and between each two lags the travel, the jerk and the way left to go."""
        columns = list(self.habits().values())
        steps = np.diff(self.path)
        sizes, jerks = np.abs(steps), np.abs(np.diff(steps, prepend=steps[:, :1]))
        for start, end in pairwise(_FORGERY_SECONDS):
            low = min(self.column(start), len(self.lags) - 2)
            own = slice(low, max(self.column(end), low + 1))
            travel = _log(sizes[:, own].sum(axis=1))
            columns += [travel, _log(jerks[:, own].sum(axis=1)) - travel, _log(np.abs(self.path[:, low]))]
        return np.column_stack(columns).astype(np.float32).round(3)

    def silent(self) -> np.ndarray:
        """How far the view went out to the shot and straight back, with nothing like it on either side."""
        found, middle, steps = np.zeros(len(self.path)), len(self.lags) // 2, np.diff(self.path)
        # A shot is logged with its own row or the one beside it, and resampling may spread it over two.
        for first, last in ((0, 0), (-1, -1), (1, 1), (-1, 0), (0, 1)):
            out, back = middle + first - 1, middle + last
            if out > 0 and back + 1 < steps.shape[1]:
                size = np.minimum(np.abs(steps[:, out]), np.abs(steps[:, back]))
                returns = np.abs(steps[:, out : back + 1].sum(axis=1)) < _RETURN_MISS * size
                alone = np.maximum(np.abs(steps[:, out - 1]), np.abs(steps[:, back + 1])) < _ALONE * size
                least = max(_LEAST_RETURN, _FASTEST_HAND * ((last - first + 1) * self.lags[middle + 1]) ** 2 / 16)
                found = np.fmax(found, size * (returns & alone & (size >= least)))
        return np.where(np.isfinite(steps[:, middle]), found, np.nan)

    def repeated_sprays(self, bursts: pl.DataFrame) -> np.ndarray:
        """1 where a spray's path is that of the account's spray before, as a recoil macro's is."""
        after, found = self.path[:, len(self.lags) // 2 :], np.full(len(self.path), np.nan)
        pulled = np.abs(after[:, -1].imag) > _LEAST_PULL
        sprays = np.flatnonzero((bursts["shots"].to_numpy() >= _SPRAY_SHOTS) & pulled)
        follows = np.diff(owners(run_offsets(bursts, "account"))[sprays]) == 0
        now, earlier = after[sprays[1:][follows]], after[sprays[:-1][follows]]
        found[sprays[1:][follows]] = np.abs(now - earlier).mean(axis=1) < _SAME_SPRAY * np.abs(now).mean(axis=1)
        return found


def _log(degrees: np.ndarray) -> np.ndarray:
    return np.log(degrees + _TREMOR)


def snaps(views: Views, rows: np.ndarray, least: float, ratio: float) -> np.ndarray:
    """The degrees by which the view snaps over the two steps that end at each of some rows, or 0.

    The session may end with the snap, as a clip of a kill does.
    """
    reach, last = max(round(_FROZEN_SECONDS / views.scale.interval), 2), len(views.turns) - 1
    size = np.abs(views.turns[rows] + views.turns[rows - 1])
    found, chosen = np.zeros(len(rows)), np.flatnonzero((size >= least) & (rows > reach + 1))
    rows, size = rows[chosen], size[chosen]
    beside = (rows[:, None] + np.r_[-1 - reach : -1, 1 : reach + 1]).clip(max=last)
    own = views.piece_of(rows)
    fastest = np.abs(views.turns[beside]).max(axis=1, where=beside < views.pieces[own + 1, None], initial=0)
    # After lag the position catches up together with the view.
    moved = np.abs(views.tracks.position[rows] - views.tracks.position[rows - 2])
    steady = moved <= _CATCHING_UP * views.scale.top * 2 * views.scale.interval + views.scale.grain
    found[chosen] = size * (
        (size + _TREMOR > ratio * (fastest + _TREMOR)) & steady & (views.pieces[own] < rows - reach - 1)
    )
    return found


def snaps_at(views: Views, shots: np.ndarray) -> np.ndarray:
    """The largest snap that ends just before each shot, or with it."""
    lead = max(round(_AT_ONCE / views.scale.interval), 1)
    rows = (shots[:, None] + np.arange(-lead, 2)).clip(0, len(views.turns) - 1)
    sizes = snaps(views, rows.ravel(), *_SNAP_AT_A_SHOT).reshape(rows.shape)
    return (sizes * (views.piece_of(rows) == views.piece_of(shots)[:, None])).max(axis=1, initial=0)


def strays_at(views: Views, shots: np.ndarray, off_grid: np.ndarray) -> np.ndarray:
    """The number of turns off the mouse's grid just before each shot."""
    rows = (shots[:, None] - np.arange(max(round(_AT_ONCE / views.scale.interval), 2))).clip(0)
    off = np.where(views.piece_of(rows) == views.piece_of(shots)[:, None], off_grid[rows], np.nan)
    return np.where((off >= 0).any(axis=1), (off == 1).sum(axis=1), np.nan)


def by_the_second(views: Views, off_grid: np.ndarray) -> dict[str, Occasions]:
    """The signs that need no shot, on each second in which the view turns."""
    if views.scale.interval > SLOWEST_FOR_JUMPS:
        return {}
    blocks, sizes = views.blocks(1.0), np.abs(views.turns)
    turning = np.where(sums(sizes, blocks) > _TURNING, 0, np.nan)
    snapped = np.zeros(len(sizes))
    large = np.flatnonzero(np.convolve(sizes, np.ones(2))[:-1] >= _SNAP[0])
    snapped[large] = snaps(views, large, *_SNAP)
    least = max(_LEAST_RETURN, _FASTEST_HAND * views.scale.interval**2)
    flickers = sizes * (sizes >= least) * (np.abs(views.turns + np.roll(views.turns, 1)) < _RETURN_MISS * sizes)

    def at_the_strongest(values: np.ndarray, size: np.ndarray) -> Occasions:
        strongest, rows = highest(values, blocks), blocks[:-1].copy()
        peaks = np.flatnonzero((values > 0) & (values == np.repeat(strongest, np.diff(blocks))))
        rows[np.searchsorted(blocks, peaks, side="right") - 1] = peaks
        first = np.maximum(rows - 2, views.pieces[views.piece_of(rows)])
        return Occasions.of(views, first, rows, size)

    strays = sums(off_grid == 1, blocks)
    return {
        "snap": at_the_strongest(snapped, highest(snapped, blocks) + turning),
        "flicker": at_the_strongest(flickers, highest(flickers, blocks) + turning),
        "off_grid": at_the_strongest((off_grid == 1) * 1.0, np.where(sums(off_grid >= 0, blocks) > 0, strays, np.nan)),
    }
