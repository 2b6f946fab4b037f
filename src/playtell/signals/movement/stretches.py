"""What happened in a stretch of a track, in figures and in words."""

import numpy as np
import polars as pl

from playtell.signals.events import Learned
from playtell.signals.meter import duration, number, percent
from playtell.signals.movement.points import MOVING, STEADY
from playtell.signals.movement.scale import Scale
from playtell.signals.movement.tracks import Tracks
from playtell.signals.segments import offsets_of, ranges, sums

FIGURES = ("speed", "swerve", "held")

_ERRATIC_SWERVE = 0.55
_TOO_FAST = 1.15


def stretches_between(tracks: Tracks, first: np.ndarray, last: np.ndarray) -> pl.DataFrame:
    """From each first row (`x0`, `y0`) to each last one (`x1`, `y1`), on the map `area`."""
    columns = tracks.rows.select("account", "session", "time", "x", "y")
    starts = columns[first].rename({"time": "start", "x": "x0", "y": "y0"})
    ends = columns[last].select(end="time", x1="x", y1="y")
    return starts.hstack(ends).with_columns(area=tracks.areas(last))


def figures_of(tracks: Tracks, scale: Scale, first: np.ndarray, stop: np.ndarray) -> pl.DataFrame:
    """For each range of two or more steps: the mean `speed`, `swerve` (how much the velocity changes in a step, over
    that speed) and the share of moving steps on which the speed is `held`."""
    sizes = stop - first - 1
    steps = ranges(first + 1, sizes)
    now, before = tracks.steps.velocity[steps], tracks.steps.velocity[steps - 1]
    moving = np.abs(now) > MOVING * scale.speed
    held = moving & (np.abs(np.abs(now) - np.abs(before)) < STEADY * scale.speed)

    def total(values: np.ndarray) -> np.ndarray:
        return sums(values, offsets_of(sizes))

    speed = total(np.abs(now))
    swerve = total(np.abs(now - before)) / np.maximum(speed, MOVING * scale.speed)
    return pl.DataFrame({"speed": speed / sizes, "swerve": swerve, "held": total(held) / np.maximum(total(moving), 1)})


def described(tracks: Tracks, scale: Scale, first: np.ndarray, stop: np.ndarray) -> pl.DataFrame:
    """The stretch of each range of steps, with its figures and its kind."""
    stretches = stretches_between(tracks, tracks.steps.first[first], tracks.steps.last[stop - 1])
    kind = pl.when(pl.col("swerve") > _ERRATIC_SWERVE).then(pl.lit("erratic")).otherwise(pl.lit("scripted"))
    return stretches.hstack(figures_of(tracks, scale, first, stop)).with_columns(kind=kind)


def reasons_for(stretches: pl.DataFrame, learned: Learned) -> pl.Series:
    scale, typical = Scale.of(learned), learned["typical"]
    limit = f"players reach {number(scale.top)} a second"

    def reason(kind: str, seconds: float, covered: float | None, speed: float, swerve: float, held: float) -> str:
        lasted = duration(seconds)
        if covered is not None:
            verb = "Jumps" if kind == "teleport" else "Covers"
            return f"{verb} {number(covered)} units in {lasted} ({limit})"
        if kind == "erratic":
            usual = percent(typical["swerve"])
            return f"Jitters for {lasted}: velocity changes by {percent(swerve)} a step (typical player: {usual})"
        if speed > _TOO_FAST * scale.top:
            return f"Moves at {number(speed)} units a second for {lasted} ({limit})"
        return (
            f"Holds a speed of {number(speed)} units a second on {percent(held)} of its steps for {lasted} "
            f"(typical player: {percent(typical['held'])})"
        )

    facts = stretches.select("kind", pl.col("end") - pl.col("start"), "covered", *FIGURES)
    return pl.Series("reason", [reason(*row) for row in facts.iter_rows()], pl.String)
