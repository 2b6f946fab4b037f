"""Routes as pictures."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from playtell.pictures import Bars, Paths, Picture, Point, Track
from playtell.signals.events import Events, rows_of
from playtell.signals.meter import number
from playtell.signals.movement.scale import MOVING, Scale
from playtell.signals.movement.tracks import Tracks
from playtell.signals.shared.pictures import shares_from

_MOST_POINTS = 400
_CONTEXT_STEPS = 48
_MOST_STRETCH_STEPS = 280
_STEPS_SHOWN = 2_400
_SPEED_BINS = np.linspace(MOVING, 1.3, 13)[:-1].tolist()
_USUAL_SHARES = (0.05, 0.99)
_DIGITS = 1e-3
"""Of a second at the brisk pace."""


def usual_speeds(tracks: Tracks, scale: Scale) -> list[float]:
    """The range of speeds on the move that a replay is drawn against."""
    speeds = tracks.steps.speed
    moving = speeds[speeds > MOVING * scale.speed]
    return np.quantile(moving, _USUAL_SHARES).tolist() if len(moving) else [0.0, 0.0]


def replays(events: Events, scale: Scale, stretches: pl.DataFrame, usual: Sequence[float]) -> list[Picture]:
    """Each stretch, or the first part of a long one, with some seconds before and after it."""
    margin = _CONTEXT_STEPS * scale.period
    shown_end = pl.min_horizontal("end", pl.col("start") + _MOST_STRETCH_STEPS * scale.period)
    wanted = stretches.select("account", "session", low=pl.col("start") - margin, high=shown_end + margin)
    columns = ["account", "session", "time", "x", "y", *events.present("map", "event")]
    rows = events.by_account.gather(partial(_around, wanted.with_row_index("number")), columns)
    by_number = rows.partition_by("number", as_dict=True)
    return [
        _replay(by_number[(number,)], scale, stretch, usual)
        for number, stretch in enumerate(stretches.iter_rows(named=True))
    ]


def routes_and_speeds(
    events: Events, scale: Scale, suspects: Sequence[str], typical: Sequence[str]
) -> dict[str, list[Picture]]:
    """Each suspect's route on its main map and its speeds, beside those of ordinary players."""
    rows = events.of_accounts([*suspects, *typical], round(_STEPS_SHOWN * scale.period / scale.interval))
    ordinary = scale.tracks(rows.filter(pl.col("account").is_in(list(typical))))
    own = rows.filter(pl.col("account").is_in(list(suspects))).group_by("account")
    return {account: routes_beside(scale, scale.tracks(each), ordinary) for (account,), each in own}


def routes_beside(scale: Scale, own: Tracks, other: Tracks) -> list[Picture]:
    if not len(own.steps.last):
        return []
    area = own.areas(own.steps.last).mode().sort()[0]
    labels = [number(edge * scale.speed) for edge in _SPEED_BINS]
    speeds, usual = (shares_from(_SPEED_BINS, each.steps.speed / scale.speed) for each in (own, other))
    return [
        Paths(
            title="Route on" if area else "Route",
            about=area or "",
            own=_lines(own, scale, area),
            other=_lines(other, scale, area),
        ),
        Bars(title="Speed while moving", labels=labels, own=speeds, other=usual, axis="units a second"),
    ]


def _lines(tracks: Tracks, scale: Scale, area: str) -> list[list[Point]]:
    """The first steps on one map, a line for each piece."""
    steps = tracks.steps
    moves = np.flatnonzero((tracks.areas(steps.last) == area).to_numpy() & (steps.velocity != 0))[: _STEPS_SHOWN // 2]
    moves = moves[:: len(moves) // _MOST_POINTS + 1]
    pieces = np.split(moves, np.flatnonzero(np.diff(np.searchsorted(steps.pieces, moves, side="right"))) + 1)
    return [rounded(tracks.position[steps.last[piece]], scale) for piece in pieces if len(piece) > 1]


def rounded(position: np.ndarray, scale: Scale) -> list[Point]:
    digits = -int(np.floor(np.log10(_DIGITS * scale.speed)))
    return list(zip(position.real.round(digits).tolist(), position.imag.round(digits).tolist(), strict=True))


def _around(wanted: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows_of(wanted["account"], None, rows).join(wanted, on=["account", "session"], maintain_order="left")
    return rows.filter(pl.col("time").is_between("low", "high"))


def _replay(rows: pl.DataFrame, scale: Scale, stretch: dict[str, float], usual: Sequence[float]) -> Track:
    tracks, time = scale.tracks(rows), rows["time"].to_numpy()
    ends = np.searchsorted(time, [stretch["start"], stretch["end"]]).clip(max=len(time) - 1)
    # A respawn just before or after the stretch would look like a teleport.
    life = np.cumsum(tracks.broken & (tracks.excess == 0) & ((time <= stretch["start"]) | (time > stretch["end"])))
    jumps = np.flatnonzero(tracks.excess)
    shown = np.unique(np.concatenate([tracks.steps.first, tracks.steps.last, jumps - 1, jumps, ends]))
    shown = shown[life[shown] == life[ends[1]]][:_MOST_POINTS]
    position, seconds = tracks.position[shown], np.diff(tracks.clock[shown]).clip(scale.interval / 2, None)
    speeds = np.abs(np.diff(position)) / seconds
    return Track(
        title="Route and speed around the stretch",
        times=time[shown].round(3).tolist(),
        points=rounded(position, scale),
        speeds=[float(f"{speed:.4g}") for speed in (np.append(speeds[0], speeds) if len(speeds) else [0.0])],
        usual_speeds=(usual[0], usual[1]),
        stretch=(round(stretch["start"], 3), round(min(stretch["end"], float(time[shown[-1]])), 3)),
    )
