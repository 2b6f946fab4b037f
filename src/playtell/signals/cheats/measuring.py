"""From movement and actions to the signs, bursts and traits of each session."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from playtell.signals.cheats import aim, motion
from playtell.signals.cheats.motion import Ground
from playtell.signals.cheats.mouse_grid import in_runs, off_grid
from playtell.signals.cheats.opponents import Bursts, Sight, opponents_of
from playtell.signals.cheats.signs import Occasions, tallied
from playtell.signals.cheats.views import AROUND, SESSION, Game, Views
from playtell.signals.dataset import Dataset
from playtell.signals.events import Events, column_or_null
from playtell.signals.movement.scale import MOVING
from playtell.signals.shared.segments import means, sums

ACTIONS = {"account": pl.String, "session": pl.String, "time": pl.Float64, "action": pl.String, "target": pl.String}

TRAITS = {
    "pace": "the speed on the move, as a share of the top speed",
    "airborne": "the share of the time spent rising or falling",
    "resting_view": "the share of the time in which the view rests",
    "jerkiness": "the jerkiness of the view",
    "strays": "the share of turns that no mouse count explains",
}
"""Of a whole session, by ID. Like those of a burst, they have no direction."""

_OF_AN_OPPONENT = ("lock", "trigger", "wide_hit")
_CLIMBING = 0.3


@dataclass(frozen=True)
class Play:
    sessions: pl.DataFrame
    """`account`, `session`, `match`, `team`, `start`, `end` and any traits. A row's number is its `at` elsewhere."""
    tallies: pl.DataFrame
    """As `tallied` gives them."""
    bursts: Bursts
    shapes: np.ndarray
    """Of each burst, for a learner."""

    def with_signs(self, sizes: dict[str, np.ndarray]) -> "Play":
        """With further signs, each as its size in every burst."""
        return replace(self, tallies=pl.concat([self.tallies, tallied(_of_bursts(self.bursts.rows, sizes))]))


def actions_of(data: Dataset) -> pl.DataFrame:
    """The shots, hits, kills and jumps. They are few beside the rows of movement, and every pass gets them all."""
    if not data.has("actions"):
        return pl.DataFrame(schema=ACTIONS)
    return data.once("shots and jumps", lambda: data.events("actions").by_account.gather(_shots_and_jumps))


def _shots_and_jumps(rows: pl.DataFrame) -> pl.DataFrame:
    target = column_or_null(rows, "target")
    rows = rows.select(*SESSION, "time", pl.col("action").str.to_lowercase(), target=target)
    return rows.filter(pl.col("action").is_in([*aim.ATTACKS, "jump"]))


def joined(parts: list[Play]) -> Play:
    firsts = np.cumsum([0, *(part.sessions.height for part in parts)]).tolist()

    def renumbered(frames: list[pl.DataFrame]) -> pl.DataFrame:
        return pl.concat(each.with_columns(pl.col("at") + first) for each, first in zip(frames, firsts, strict=False))

    bursts = Bursts(
        renumbered([part.bursts.rows for part in parts]),
        np.concatenate([part.bursts.position for part in parts]),
        np.concatenate([part.bursts.yaw for part in parts]),
    )
    sessions, shapes = pl.concat(part.sessions for part in parts), np.concatenate([part.shapes for part in parts])
    return Play(sessions, renumbered([part.tallies for part in parts]), bursts, shapes)


def with_opponents(play: Play, events: Events, game: Game, sight: Sight) -> Play:
    found = opponents_of(events, game, sight, play.bursts, play.sessions)
    play = play.with_signs({sign: found[sign].cast(pl.Float64).to_numpy() for sign in _OF_AN_OPPONENT})
    return replace(play, bursts=replace(play.bursts, rows=play.bursts.rows.hstack(found.drop(_OF_AN_OPPONENT))))


def measure_part(
    actions: pl.DataFrame, game: Game, ground: Ground, limit: float, traits: bool, rows: pl.DataFrame
) -> Play:
    """Only labels can make evidence of the sessions' `traits`."""
    views = Views.of(rows, game)
    strays, bursts = off_grid(views), aim.bursts_of(views, actions)
    shots = bursts["row"].to_numpy()
    paths = aim.ShotViews.of(views, shots)
    sessions = _sessions(views).with_columns(**_traits(views, strays) if traits else {}).fill_nan(None)
    position, yaw = views.around(views.tracks.position, shots, paths.lags), views.yaw[shots, None] + paths.path.real
    measures = paths.habits() | paths.traits(position / game.scale.top)
    bursts = bursts.with_columns(sessions["team"].gather(bursts["at"]), **measures).fill_nan(None)
    sizes = {
        "snap_shot": aim.snaps_at(views, shots),
        "off_grid_shot": aim.strays_at(views, shots, in_runs(strays, 2)),
        "silent": paths.silent(),
        "recoil": paths.repeated_sprays(bursts),
    }
    signs = aim.by_the_second(views, in_runs(strays, 3)) | motion.by_the_spell(views, ground, limit)
    tallies = tallied(signs | motion.by_the_jump(views, actions) | _of_bursts(bursts, sizes))
    return Play(sessions, tallies, Bursts(bursts.drop("row"), position, yaw.astype(np.float32)), paths.shape())


def _of_bursts(bursts: pl.DataFrame, sizes: dict[str, np.ndarray]) -> dict[str, Occasions]:
    at, time = bursts["at"].to_numpy(), bursts["time"].to_numpy()
    return {sign: Occasions(at, time - AROUND, time + AROUND, size) for sign, size in sizes.items()}


def _sessions(views: Views) -> pl.DataFrame:
    rows, offsets = views.tracks.rows, views.tracks.offsets
    named = (column_or_null(rows, name) for name in ("match", "team"))
    return rows[offsets[:-1]].select(*SESSION, *named, start="time", end=views.time[offsets[1:] - 1])


def _traits(views: Views, strays: np.ndarray) -> dict[str, np.ndarray]:
    tracks, offsets, steps = views.tracks, views.tracks.offsets, views.tracks.steps
    speeds, of_steps = steps.speed / views.scale.top, np.searchsorted(steps.last, offsets)
    height, turned = tracks.height, np.abs(views.turns)
    climbs = np.abs(height[steps.last] - height[steps.first]) / (steps.seconds * views.scale.top)
    with np.errstate(invalid="ignore", divide="ignore"):
        return {
            "pace": means(np.where(speeds > MOVING, speeds, np.nan), of_steps),
            "airborne": means(np.where(np.isnan(climbs), np.nan, climbs > _CLIMBING), of_steps),
            "resting_view": means(np.where(np.isnan(views.yaw), np.nan, turned == 0), offsets),
            "jerkiness": sums(np.abs(np.diff(views.turns, prepend=0)) * ~views.cut, offsets) / sums(turned, offsets),
            "strays": means(strays, offsets),
        }
