"""What a reviewer of demos would look at: the view around each suspect moment, and a replay of the strongest."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from playtell.pictures import Aim, Card, Moment, Picture, Point, mention
from playtell.signals.cheats.aim import ShotViews, bursts_of
from playtell.signals.cheats.mouse_grid import count_of
from playtell.signals.cheats.opponents import Sight
from playtell.signals.cheats.signs import MOST_MOMENTS
from playtell.signals.cheats.views import AROUND, SESSION, Game, Views, wrapped_degrees
from playtell.signals.events import Events, rows_of
from playtell.signals.meter import number
from playtell.signals.movement.evidence import rounded
from playtell.signals.shared.segments import spread

_CONTEXT = 2.5
_MOST_POINTS = 160
_TYPICAL_PATHS, _TYPICAL_ROWS, _TYPICAL_SECONDS = 10, 8_000, 5.0
_COUNTED_ROWS = 10


def pictures(
    events: Events,
    actions: pl.DataFrame,
    game: Game,
    sight: Sight,
    suspects: pl.DataFrame,
    elsewhere: pl.DataFrame,
    typical: pl.Series,
) -> list[list[Picture]]:
    """For each of some sessions with its `kind`, `start`, `end`, `moments`, `opponent`, and whether it `strays` from
    the mouse's grid. `elsewhere` has the `moments` of other sessions that were counted with the one of each `number`.
    """
    suspects = suspects.with_row_index("number").with_columns(pl.col("moments").fill_null(pl.concat_list("start")))
    moments = pl.concat(each.select("number", *SESSION, moment="moments") for each in (suspects, elsewhere))
    moments = moments.explode("moment").with_columns(place=pl.int_range(pl.len()).over("number"))
    own = _rows_around(events, moments := moments.filter(pl.col("place") < MOST_MOMENTS))
    rivals = moments.filter(place=0).update(
        suspects.select("number", account="opponent"), on="number", include_nulls=True
    )
    others = _rows_around(events, rivals.drop("session") if game.one_clock else rivals)
    usual = _typical_paths(Views.of(events.of_accounts(typical, _TYPICAL_ROWS), game), actions)
    drawn = []
    for suspect in suspects.iter_rows(named=True):
        places = ((suspect["number"], place) for place in range(MOST_MOMENTS))
        each = [(own[place]["moment"][0], Views.of(own[place], game)) for place in places if place in own]
        found: list[Picture] = []
        if each:
            moment, views = each[0]
            found = [_replay(views, sight, suspect, moment, others.get((suspect["number"], 0)))]
            if suspect["kind"] == "aim" and "yaw" in events.columns:
                counts = _counts(views, moment) if suspect["strays"] else []
                found = [_aim(each, len(suspect["moments"]), usual), *counts, *found]
        drawn.append(found)
    return drawn


def _rows_around(events: Events, wanted: pl.DataFrame) -> dict[tuple[Any, ...], pl.DataFrame]:
    rows = events.by_account.gather(partial(_within, wanted)).sort("time", "row")
    return rows.with_columns(session=pl.lit("")).partition_by("number", "place", as_dict=True)


def _within(wanted: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Joined by slices of time, so that a long session is not paired with every moment in it."""
    key = [name for name in SESSION if name in wanted.columns]
    rows = rows_of(wanted["account"], None, rows)
    slices = pl.concat(wanted.with_columns(slice=pl.col("moment") // _CONTEXT + shift) for shift in (-1, 0, 1))
    near = rows.select(*key, "time", slice=pl.col("time") // _CONTEXT).with_row_index().join(slices, on=[*key, "slice"])
    near = near.filter((pl.col("time") - pl.col("moment")).abs() <= _CONTEXT)
    return rows[near["index"]].hstack(near.select("number", "place", "moment"))


def _row_at(views: Views, moment: float) -> int:
    return int(np.abs(views.time - moment - 1e-6).argmin())


def _lines(paths: ShotViews) -> list[list[Point]]:
    lags, angles = paths.lags.round(3).tolist(), np.abs(paths.path).astype(float).round(2).tolist()
    return [[(lag, angle) for lag, angle in zip(lags, line, strict=True) if not np.isnan(angle)] for line in angles]


def _typical_paths(views: Views, actions: pl.DataFrame) -> list[list[Point]]:
    """Around their shots, or else around their fastest turns."""
    rows = bursts_of(views, actions)["row"].to_numpy()
    if not len(rows) and len(views.turns):
        blocks = np.split(np.abs(views.turns), (starts := views.blocks(_TYPICAL_SECONDS)[:-1])[1:])
        rows = starts + np.array([block.argmax() for block in blocks])
    return _lines(ShotViews.of(views, rows[spread(np.array([0, len(rows)]), _TYPICAL_PATHS)]))


def _aim(moments: list[tuple[float, Views]], here: int, usual: list[list[Point]]) -> Aim:
    """The first so many moments are `here`, in the session in question."""
    rows = [(views, np.array([_row_at(views, moment)])) for moment, views in moments]
    return Aim(
        title="The view around each suspect moment",
        caption="Some are from the account's other sessions." if len(rows) > here else "",
        own=[_lines(ShotViews.of(views, row))[0] for views, row in rows],
        other=usual,
        times=[round(float(views.time[row[0]]), 3) for views, row in rows[:here]],
        ticks=[tick for views, row in rows[:here] for tick in _ticks(views, row)],
    )


def _ticks(views: Views, rows: np.ndarray) -> list[int]:
    ticks = views.tracks.column("demo_tick")[rows]
    return ticks.astype(int).tolist() if np.isfinite(ticks).all() else []


def _replay(
    views: Views, sight: Sight, suspect: dict[str, Any], moment: float, opponent: pl.DataFrame | None
) -> Moment:
    row, scale = _row_at(views, moment), views.scale
    life = np.cumsum(views.tracks.fresh)
    stride = len(life) // _MOST_POINTS + 1
    # Every row of the moment itself, which may last only one.
    close = (np.abs(views.time - moment) <= AROUND / 2) | (np.arange(len(life)) % stride == 0)
    shown = np.flatnonzero((life == life[row]) & close)
    time, position, facing = views.time[shown], views.tracks.position[shown], sight.facing(views.yaw[shown])
    theirs = np.empty(0, complex)
    if opponent is not None:
        places = opponent["x"].to_numpy() + 1j * opponent["y"].to_numpy()
        theirs = np.interp(time, opponent["time"].to_numpy(), places, left=np.nan, right=np.nan)
    if len(theirs):
        axis, values = (
            "degrees from the crosshair to the opponent",
            wrapped_degrees(np.angle(theirs - position, deg=True) - facing),
        )
    elif suspect["kind"] in ("flying", "hopping"):
        axis, values = "height", views.tracks.height[shown]
    elif suspect["kind"] == "speed" and len(shown) > 1:
        axis, values = "units a second", np.abs(np.gradient(position)) / np.gradient(time).clip(scale.interval / 2)
    else:
        axis, values = "degrees turned", (views.path[shown] - views.path[row]).real
    other = rounded(theirs, scale)
    return Moment(
        title=f"Replay against {mention(0)}" if other else "Replay of the strongest moment",
        accounts=[suspect["opponent"]] if other else [],
        names_others=bool(other),
        times=time.round(3).tolist(),
        ticks=_ticks(views, shown),
        points=rounded(position, scale),
        facing=facing.round(1).tolist(),
        opponent=other,
        values=values.round(2).tolist(),
        axis=axis,
        stretch=(round(suspect["start"], 3), round(suspect["end"], 3)),
    )


def _counts(views: Views, moment: float) -> list[Picture]:
    turned = np.flatnonzero(views.turns[: _row_at(views, moment) + 2])
    count, rows = count_of(views.turns[turned[-3 * _COUNTED_ROWS :]]), turned[-_COUNTED_ROWS:]
    if np.isnan(count):
        return []
    return [
        Card(
            title="The turns up to that moment, in counts of the mouse",
            caption=f"A count is {number(count)}° here, and a mouse gives only whole ones.",
            header=["seconds", "across", "up and down"],
            rows=[
                [f"{views.time[row] - moment:+.3f}", *(f"{part / count:.2f}" for part in (turn.real, turn.imag))]
                for row, turn in zip(rows, views.turns[rows], strict=True)
            ],
        )
    ]
