"""What happened in a stretch of a track, in figures and in words."""

from typing import Any

import numpy as np
import polars as pl

from playtell.signals.events import Learned
from playtell.signals.meter import duration, number, percent
from playtell.signals.movement.points import MOVING, STEADY
from playtell.signals.movement.scale import FASTER, Scale
from playtell.signals.movement.tracks import Tracks
from playtell.signals.segments import highest, offsets_of, ranges, sums

_ERRATIC_SWERVE = 0.55
_ONE_LINE = 0.9
_DRUMMING = 0.25
_BURST_STEPS = 24
_CRUISE_STEPS = 40
_GEAR_MARGIN = 1.5
_MOSTLY_HELD = 0.6

_SURPRISE_AT_THE_LIMIT = 2.0
_STEEPNESS = 6


def surprise_of(excess: pl.Expr) -> pl.Expr:
    """One innocent session in a hundred is taken to reach a limit, and the share falls with a power of the excess."""
    return _SURPRISE_AT_THE_LIMIT + _STEEPNESS * excess.log10()


def stretches_between(tracks: Tracks, first: np.ndarray, last: np.ndarray) -> pl.DataFrame:
    """From each first row (`x0`, `y0`) to each last one (`x1`, `y1`), on the map `area`."""
    columns = tracks.rows.select("account", "session", "time", "x", "y")
    starts = columns[first].rename({"time": "start", "x": "x0", "y": "y0"})
    ends = columns[last].select(end="time", x1="x", y1="y")
    return starts.hstack(ends).with_columns(area=tracks.areas(last))


def figures_of(tracks: Tracks, scale: Scale, first: np.ndarray, stop: np.ndarray) -> pl.DataFrame:
    """For each range of two or more steps: the mean `speed` and the `fastest`, `swerve` (how much the velocity changes
    in a step, over that speed), the share of moving steps on which the speed is `held`, and how far from 0 to 1 the
    steps are `lined` up, to and fro or one way."""
    sizes = stop - first - 1
    steps = ranges(first + 1, sizes)
    now, before = tracks.steps.velocity[steps], tracks.steps.velocity[steps - 1]
    moving = np.abs(now) > MOVING * scale.speed
    held = moving & (np.abs(np.abs(now) - np.abs(before)) < STEADY * scale.speed)

    def total(values: np.ndarray) -> np.ndarray:
        return sums(values, offsets_of(sizes))

    speed = total(np.abs(now))
    swerve = total(np.abs(now - before)) / np.maximum(speed, MOVING * scale.speed)
    along = np.hypot(total((now**2).real), total((now**2).imag))
    return pl.DataFrame(
        {
            "speed": speed / sizes,
            "fastest": highest(np.abs(now), offsets_of(sizes)),
            "swerve": swerve,
            "held": total(held) / np.maximum(total(moving), 1),
            "lined": along / np.maximum(total(np.abs(now) ** 2), (MOVING * scale.speed) ** 2),
        }
    )


def described(tracks: Tracks, scale: Scale, first: np.ndarray, stop: np.ndarray) -> pl.DataFrame:
    """The stretch of each range of steps, with its figures and its kind."""
    stretches = stretches_between(tracks, tracks.steps.first[first], tracks.steps.last[stop - 1])
    kind = pl.when(pl.col("swerve") > _ERRATIC_SWERVE).then(pl.lit("erratic")).otherwise(pl.lit("scripted"))
    return stretches.hstack(figures_of(tracks, scale, first, stop)).with_columns(kind=kind)


def explained(stretches: pl.DataFrame, learned: Learned) -> pl.DataFrame:
    """With the `reason` of each, and `capped` where honest play could look the same. The reason then says how."""
    scale, facts = Scale.of(learned), stretches.with_columns(seconds=pl.col("end") - pl.col("start"))
    reasons = pl.Series(
        [_reason(row, scale, learned["typical"]) for row in facts.iter_rows(named=True)], dtype=pl.String
    )
    doubts = facts.select(_doubt(scale, learned)).to_series()
    return stretches.with_columns(reason=reasons + (", but " + doubts).fill_null(""), capped=doubts.is_not_null())


def _doubt(scale: Scale, learned: Learned) -> pl.Expr:
    steps, walked = pl.col("seconds") / scale.period, pl.col("covered").is_null()
    fastest = pl.coalesce("fastest", pl.col("covered") / pl.col("seconds"))
    too_fast = pl.col("speed") > FASTER * scale.top
    erratic, in_line = pl.col("kind") == "erratic", (pl.col("lined") > _ONE_LINE) & ~too_fast
    geared = fastest.is_between(FASTER * scale.speed, _GEAR_MARGIN * learned["shared_speed"])
    doubts = {
        "most players make such jumps": pl.col("excess") <= learned["common_jump"],
        "several other players go as fast": geared & (pl.col("kind") != "teleport"),
        "a blast or a fall can be that brief": walked & too_fast & ~erratic & (steps < _BURST_STEPS),
        "drumming on the keys does that too": erratic & (in_line | (pl.col("speed") < _DRUMMING * scale.speed)),
        "it stays on one line, as holding one key does": in_line & (steps >= _CRUISE_STEPS),
    }
    return pl.coalesce(pl.when(applies).then(pl.lit(doubt)) for doubt, applies in doubts.items())


def _reason(stretch: dict[str, Any], scale: Scale, typical: dict[str, float]) -> str:
    lasted, limit = duration(stretch["seconds"]), f"players reach {number(scale.top)} a second"
    if stretch["covered"] is not None:
        verb = "Jumps" if stretch["kind"] == "teleport" else "Covers"
        return f"{verb} {number(stretch['covered'])} units in {lasted} ({limit})"
    speed = f"{number(stretch['speed'])} units a second"
    swerve = f"velocity changes by {percent(stretch['swerve'])} a step (typical player: {percent(typical['swerve'])})"
    if stretch["kind"] == "erratic":
        return f"Jitters for {lasted}: {swerve}"
    if stretch["speed"] > FASTER * scale.top:
        return f"Moves at {speed} for {lasted} ({limit})"
    if stretch["held"] > min(typical["held"], _MOSTLY_HELD):
        held, usual = percent(stretch["held"]), percent(typical["held"])
        return f"Holds a speed of {speed} on {held} of its steps for {lasted} (typical player: {usual})"
    return f"Moves unlike other players for {lasted}, at {speed}: {swerve}"
