"""Moves that nobody could have walked, and the places where the game itself moves players: spawns, portals, lifts.

A map is cut into cells. A place is a cell around which many accounts do the same thing, far more densely than they do
it in the surroundings.
"""

import math

import numpy as np
import polars as pl

from playtell.signals.movement.excuses import physics_of
from playtell.signals.movement.scale import Scale
from playtell.signals.movement.stretches import stretches_between
from playtell.signals.movement.tracks import Tracks
from playtell.signals.shared.segments import offsets_of, ranges, sums

_TOGETHER_PERIODS = 2.5
_FLURRY = 4
_ONWARD = 0.5
_HOME_SECONDS = 0.25
_AWAY_SECONDS = 2.0


def jumps_of(tracks: Tracks, scale: Scale) -> pl.DataFrame:
    """Stretches with their `excess` and number of `jumps`. Jumps in quick succession are one stretch.

    A jump back to where the session or the life began is a respawn, and is left out.
    """
    rows = np.flatnonzero(tracks.excess if scale.trusted else ())
    fresh = np.flatnonzero(tracks.fresh)
    born = fresh[np.searchsorted(fresh, rows, side="right") - 1]
    apart = np.diff(tracks.clock[rows], prepend=-np.inf) > _TOGETHER_PERIODS * scale.period
    opens = np.flatnonzero(apart | (np.diff(born, prepend=-1) != 0))
    counts = np.diff(opens, append=len(rows))
    first, last = rows[opens] - 1, rows[opens + counts - 1]
    excess = np.maximum.reduceat(tracks.excess[rows], opens).astype(np.float64)
    between = ranges(first + 1, last - first)
    covered = sums(_distances(tracks, between - 1, between), offsets_of(last - first))
    onward = _distances(tracks, first, last) > _ONWARD * covered
    home = _distances(tracks, born[opens], last) < _HOME_SECONDS * scale.top
    jumps = stretches_between(tracks, first, last).with_columns(
        kind=pl.Series(np.select([counts < _FLURRY, onward], ["teleport", "speed"], "erratic"), dtype=pl.String),
        covered=covered,
        excess=excess,
        jumps=counts,
        physics=physics_of(tracks, scale, first, last),
    )
    return jumps.filter(~(home & (counts == 1)))


def _distances(tracks: Tracks, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    height = tracks.height
    return np.hypot(np.abs(tracks.position[last] - tracks.position[first]), np.nan_to_num(height[last] - height[first]))


def arrivals_of(tracks: Tracks, scale: Scale) -> pl.DataFrame:
    """Where players turn up without having jumped: `account`, `session`, `end`, `area`, from `x0`, `y0` to `x1`,
    `y1`, and whether the row `opens` its session or is `marked` as legitimate. `rows` is the size of the session."""
    rows = np.flatnonzero(tracks.broken & (tracks.excess == 0))
    far = np.abs(tracks.position[rows] - tracks.position[rows - 1]) > _AWAY_SECONDS * scale.top
    rows = rows[tracks.fresh[rows] | far]
    session = tracks.session_of(rows)
    opens = rows == tracks.offsets[session]
    arrivals = stretches_between(tracks, rows - ~opens, rows).drop("start")
    return arrivals.with_columns(opens=opens, marked=tracks.fresh[rows] & ~opens, rows=np.diff(tracks.offsets)[session])


PLACE = {"area": pl.String, "column": pl.Int64, "line": pl.Int64, "role": pl.String}
CELL = ["area", "column", "line"]

_SHIFTS = pl.DataFrame({"_column": [-1, 0, 1] * 3, "_line": [-1] * 3 + [0] * 3 + [1] * 3})
_CELL_SECONDS = 0.35
_SURROUNDINGS = 8
"""In widths of a place."""
_CONTRAST = 0.1
"""A place holds this share of what happens in its surroundings. An even spread would give it 1 in 64."""

# The accounts that it takes. Cheaters can choose where they land, so landings alone need the most.
_ARRIVING, _TRAVELLING, _LANDING = 4, 6, 12
_FEWEST = 3
_MOST_OF_A_SMALL_GAME = 0.6
_RESET_ACCOUNTS = 4
_RESET_SHARE = 0.5
_RESET_PERIODS = 2
_ABOARD_SECONDS = 1.0


def places_of(stretches: pl.DataFrame, arrivals: pl.DataFrame, scale: Scale) -> pl.DataFrame:
    """Cells with their `role`: `spawn`, or the `entrance` or `exit` of a way that carries players."""
    accounts = arrivals["account"].n_unique()

    def crowded(rows: pl.DataFrame, end: int, most: int, role: str) -> pl.DataFrame:
        quorum = max(min(math.ceil(_MOST_OF_A_SMALL_GAME * accounts), most), _FEWEST)
        return _crowded(rows.select("account", *_cell(end, scale)), quorum).with_columns(role=pl.lit(role))

    exits = crowded(stretches, 1, _TRAVELLING, "exit")
    entrances = crowded(stretches.filter(_at(stretches, exits, "exit", 1, scale)), 0, _TRAVELLING, "entrance")
    carried = stretches.filter(_at(stretches, entrances, "entrance", 0, scale))
    ways = pl.concat([entrances, crowded(carried, 1, _TRAVELLING, "exit")])
    jumps = unexcused(stretches, ways, scale).filter(kind="teleport")
    landings = pl.concat([rows.select("account", "area", "x1", "y1") for rows in (jumps, arrivals)])
    return pl.concat([ways, crowded(arrivals, 1, _ARRIVING, "spawn"), crowded(landings, 1, _LANDING, "spawn")])


def unexcused(stretches: pl.DataFrame, places: pl.DataFrame, scale: Scale) -> pl.DataFrame:
    carried = _at(stretches, places, "entrance", 0, scale) & _at(stretches, places, "exit", 1, scale)
    respawned = _at(stretches, places, "spawn", 1, scale) & (stretches["kind"] == "teleport")
    return stretches.filter(~(carried | respawned))


def without_resets(stretches: pl.DataFrame, arrivals: pl.DataFrame, scale: Scale) -> pl.DataFrame:
    """Leave out the jumps that most of a session's players make at once."""
    jumps = stretches.with_row_index("number").filter(kind="teleport").select("session", "account", "end", "number")
    arrivals = arrivals.join(jumps, on="session", how="semi")
    players = arrivals.group_by("session").agg(players=pl.col("account").n_unique())
    moves = pl.concat([jumps, arrivals.filter(~pl.col("opens")).select("session", "account", "end")], how="diagonal")
    later = pl.col("end").diff() > _RESET_PERIODS * scale.period
    moment = (later | pl.col("session").ne_missing(pl.col("session").shift())).cum_sum()
    moves = moves.sort("session", "end").with_columns(moment=moment).join(players, on="session")
    movers = pl.col("account").n_unique().over("moment")
    resets = moves.filter(movers >= _RESET_ACCOUNTS, movers >= _RESET_SHARE * pl.col("players"))["number"].drop_nulls()
    return stretches.filter(~pl.int_range(pl.len()).is_in(resets.cast(pl.Int64).implode()))


def without_passengers(stretches: pl.DataFrame, arrivals: pl.DataFrame, scale: Scale) -> pl.DataFrame:
    """Leave out the jumps that another player makes too, from the same spot to the same at once, and marked."""
    jumps = stretches.with_row_index("number").filter(kind="teleport")
    together = _RESET_PERIODS * scale.period
    moment = (pl.col("end") / together).floor().cast(pl.Int64, strict=False)
    drivers = around(arrivals.filter("marked").with_columns(*_cell(1, scale), moment=moment))
    riders = pl.concat(jumps.with_columns(*_cell(1, scale), moment=moment + shift) for shift in (-1, 0, 1))
    apart = sum((pl.col(axis) - pl.col(f"{axis}_right")) ** 2 for axis in ("x0", "y0"))
    carried = riders.join(drivers, on=[*CELL, "moment"]).filter(
        pl.col("account") != pl.col("account_right"),
        (pl.col("end") - pl.col("end_right")).abs() <= together,
        apart < (_ABOARD_SECONDS * scale.top) ** 2,
    )
    return stretches.filter(~pl.int_range(pl.len()).is_in(carried["number"].cast(pl.Int64).implode()))


def _cell(end: int, scale: Scale) -> list[pl.Expr]:
    width = scale.top * max(_CELL_SECONDS, scale.period)
    column, line = ((pl.col(f"{axis}{end}") / width).floor().cast(pl.Int64, strict=False) for axis in "xy")
    return [pl.col("area"), column.alias("column"), line.alias("line")]


def _at(stretches: pl.DataFrame, places: pl.DataFrame, role: str, end: int, scale: Scale) -> pl.Series:
    known = places.filter(role=role).unique()
    found = stretches.select(_cell(end, scale)).join(known, on=CELL, how="left", maintain_order="left")
    return found["role"].is_not_null()


def _crowded(visits: pl.DataFrame, quorum: int) -> pl.DataFrame:
    if visits.height < quorum:
        return visits.select(CELL).clear()
    visits = visits.unique()
    # A quorum's worth of a cell's accounts is enough to tell whether the cells around it have one.
    some = visits.group_by(CELL).head(quorum)
    reached = around(some).group_by(CELL).agg(pl.col("account").n_unique()).filter(pl.col("account") >= quorum)
    coarse = [pl.col(axis) // _SURROUNDINGS for axis in ("column", "line")]
    near, wider = (
        around(cells.group_by(CELL).len(name)).group_by(CELL).sum()
        for cells, name in ((visits, "near"), (visits.with_columns(coarse), "around"))
    )
    counted = reached.join(near, on=CELL).join(wider, left_on=["area", *coarse], right_on=CELL)
    return counted.filter(pl.col("near") >= _CONTRAST * pl.col("around")).select(CELL).sort(CELL)


def around(cells: pl.DataFrame) -> pl.DataFrame:
    """Each row in its own cell and in the eight around it."""
    shifted = (pl.col(axis) + pl.col(f"_{axis}") for axis in ("column", "line"))
    return cells.join(_SHIFTS, how="cross").with_columns(shifted).drop(_SHIFTS.columns)
