"""The angle from the view to the opponent: the one whom a burst hit or, if no hit names any, the nearest in view.

The bursts go to the passes that hold the opponents' rows, so that no table has to be partitioned a second time.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from playtell.signals.cheats.aim import SLOWEST_FOR_JUMPS
from playtell.signals.cheats.views import Game, Views, lags_of, wrapped_degrees
from playtell.signals.events import Events, rows_of

HABITS = {"centred": "how near the crosshair stays to the opponent", "tracking": "how closely the view follows them"}

_MOST_IN_A_MATCH = 64
_NEAR = 20.0
"""Degrees. Somebody further from the crosshair was not being aimed at."""
_FEWEST_HITS, _MOST_HITS, _AGREEMENT = 20, 5_000, 0.7
_BODY = 0.75
"""This quantile of the hits' distances from the line of sight is taken for half a body's width."""
_MOVES, _FIXED = 1.5, 0.2
_BRIEFEST_LOCK = 0.3
_TREMOR = 0.2
_WIDE_BODIES, _WIDE_DEGREES = 6, 10
_APPROACH, _REACTION = 0.25, 0.06
_WAITS = 0.3


@dataclass(frozen=True)
class Sight:
    """How a game's yaw points: `sense` times the degrees, plus `zero`, counted anticlockwise from the x axis."""

    sense: float
    zero: float
    width: float = 0.0
    """Half a body, in the log's units, or 0 without hits to measure it by."""

    def facing(self, yaw: np.ndarray) -> np.ndarray:
        return self.sense * yaw + self.zero


@dataclass(frozen=True)
class Bursts:
    rows: pl.DataFrame
    """`account`, `session`, its number `at`, `time`, `team`, `target` and `at_once`, then what was measured."""
    position: np.ndarray
    """The shooter's, at each lag."""
    yaw: np.ndarray


def sight_of(events: Events, game: Game, bursts: Bursts, otherwise: Sight) -> Sight:
    """People hit what they look at, so the right reading of yaw agrees best with the bearings of their hits."""
    hits = bursts.rows.with_row_index("burst").filter("at_once")
    if hits.height < _FEWEST_HITS:
        return otherwise
    asked = hits.select("burst", "session", "time", account="target").join(events.sizes, on="account")
    # Whole accounts, so that the others' rows need not be read.
    asked = asked.filter(pl.col("draw").rank("min") <= _MOST_HITS).sort("burst")
    parts = events.by_account.map(partial(_places, game, asked), game.columns(events))
    found, places = pl.concat(found for found, _ in parts), np.concatenate([places for _, places in parts])
    middle = bursts.yaw.shape[1] // 2
    way, yaw = places - bursts.position[found["burst"], middle], bursts.yaw[found["burst"], middle]
    way, yaw = way[np.isfinite(way)], yaw[np.isfinite(way)]
    for sense in (1.0, -1.0) if len(way) >= _FEWEST_HITS else ():
        off = np.exp(1j * (np.angle(way) - np.radians(sense * yaw)))
        if abs(mean := off.mean()) > _AGREEMENT:
            askew = np.angle(off / mean)
            centre = np.median(askew)
            width = np.quantile(np.abs(np.sin(askew - centre) * way), _BODY)
            return Sight(sense, float(np.degrees(np.angle(mean) + centre)), float(width))
    return otherwise


def opponents_of(events: Events, game: Game, sight: Sight, bursts: Bursts, sessions: pl.DataFrame) -> pl.DataFrame:
    """For each burst: its `opponent`, the habits, and the size of each sign. All are null where there is nobody."""
    rows, lags = bursts.rows.with_row_index("burst"), lags_of(game.scale)
    hit = rows["target"].count() > 0
    asked = rows.filter(pl.col("target") != pl.col("account")).with_columns(account="target")
    if not hit:
        players = sessions.filter(pl.len().over("session").is_between(2, _MOST_IN_A_MATCH), pl.col("session") != "")
        asked = rows.join(players.select("session", other="account", side="team"), on="session")
        rivals = (pl.col("other") != pl.col("account")) & (pl.col("team") != pl.col("side")).fill_null(True)
        asked = asked.filter(rivals).with_columns(account="other")
    asked = asked.select("burst", "account", "session", "time", hit=hit)
    measure = partial(_measured, game, sight, bursts.position, sight.facing(bursts.yaw), lags, asked)
    found = events.by_account.gather(measure, game.columns(events)) if asked.height else measure(events.sample(1, 1))
    found = found.sort("off", "opponent").unique("burst", keep="first").drop("off")
    found = rows.select("burst", "at_once").join(found, on="burst", how="left", maintain_order="left")
    return found.with_columns(wide_hit=pl.when("at_once").then("wide_hit")).drop("burst", "at_once").fill_nan(None)


def _places(game: Game, asked: pl.DataFrame, rows: pl.DataFrame) -> tuple[pl.DataFrame, np.ndarray]:
    views = Views.of(rows_of(asked["account"], None, rows), game)
    found = views.located(asked)
    places = views.around(views.tracks.position, found["row"].to_numpy(), np.zeros(1), found["clock"].to_numpy())
    return found, places[:, 0]


def _measured(
    game: Game,
    sight: Sight,
    position: np.ndarray,
    facing: np.ndarray,
    lags: np.ndarray,
    asked: pl.DataFrame,
    rows: pl.DataFrame,
) -> pl.DataFrame:
    views, middle = Views.of(rows, game), len(lags) // 2
    found = views.located(asked)
    bearing = np.angle(views.tracks.position[found["row"]] - position[found["burst"], middle], deg=True)
    found = found.with_columns(off=np.abs(wrapped_degrees(bearing - facing[found["burst"], middle])))
    found = found.filter(pl.col("hit") | (pl.col("off") < _NEAR)).sort("off", "account").unique("burst", keep="first")
    burst = found["burst"].to_numpy()
    way = (
        views.around(views.tracks.position, found["row"].to_numpy(), lags, found["clock"].to_numpy()) - position[burst]
    )
    return found.select("burst", "off", opponent="account").with_columns(**_signs(way, facing[burst], lags, sight))


def _signs(way: np.ndarray, facing: np.ndarray, lags: np.ndarray, sight: Sight) -> dict[str, np.ndarray]:
    """`way` leads from the shooter to the opponent, at each lag."""
    middle, step = len(lags) // 2, lags[1] - lags[0]
    bearing = np.angle(way, deg=True)
    error, swept = wrapped_degrees(bearing - facing), wrapped_degrees(bearing - bearing[:, middle, None])
    # A burst that kills ends early.
    seen = np.isfinite(error[:, middle:])
    after, swept_after = (np.ma.masked_array(each[:, middle:], ~seen) for each in (error, swept))
    enough = np.where(seen.sum(axis=1) > max(_BRIEFEST_LOCK / step, 3), 0, np.nan)
    moved, slipped = (each.std(axis=1).filled(np.nan) + enough for each in (swept_after, after))
    signs = {
        "centred": -np.log(np.abs(after).mean(axis=1).filled(np.nan) + enough + _TREMOR),
        "tracking": np.log((moved + _TREMOR) / (slipped + _TREMOR)),
        "lock": np.where(moved > _MOVES, (slipped < _FIXED * moved) * swept_after.ptp(axis=1).filled(0), np.nan),
        **dict.fromkeys(("wide_hit", "trigger"), np.full(len(way), np.nan)),
    }
    if sight.width:
        bodies = np.radians(np.abs(error)) * np.abs(way) / sight.width
        near = np.abs(lags) <= max(step, _REACTION * 2) * 1.01
        least = np.abs(error[:, near]).min(axis=1)
        one_side = np.abs(np.sign(error[:, near]).sum(axis=1)) == near.sum()
        signs["wide_hit"] = least * (one_side & (least > _WIDE_DEGREES) & (bodies[:, near].min(axis=1) > _WIDE_BODIES))
    if sight.width and step <= SLOWEST_FOR_JUMPS:
        early, late = (middle - round(seconds / step) for seconds in (_APPROACH, _REACTION))
        waits = np.abs(np.diff(facing[:, early : middle + 1])).sum(axis=1) < _WAITS * np.abs(swept[:, early])
        walks_in = waits & (bodies[:, early] > 2) & (bodies[:, middle] <= 1)
        signs["trigger"] = np.where(walks_in, bodies[:, late] > 1, np.nan)
    return signs
