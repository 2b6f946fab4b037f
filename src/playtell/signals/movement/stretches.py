"""What happened in a stretch of a track, in figures and in words."""

from typing import Any

import numpy as np
import polars as pl

from playtell.prose import Reason, reason, reason_lists
from playtell.signals.events import Learned
from playtell.signals.meter import duration, number, percent
from playtell.signals.movement.excuses import RIDING, physics_of
from playtell.signals.movement.scale import FASTER, MOVING, STEADY, Scale
from playtell.signals.movement.tracks import Tracks
from playtell.signals.shared.segments import highest, offsets_of, ranges, sums

_ERRATIC_SWERVE = 0.55
_ONE_LINE = 0.9
_DRUMMING = 0.25
_CRUISE_STEPS = 40
_GEAR_MARGIN = 1.5
_MOSTLY_HELD = 0.6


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
    steady = pl.when(pl.col("speed") > FASTER * scale.top).then(pl.lit("speed")).otherwise(pl.lit("scripted"))
    kind = pl.when(pl.col("swerve") > _ERRATIC_SWERVE).then(pl.lit("erratic")).otherwise(steady)
    physics = physics_of(tracks, scale, tracks.steps.first[first], tracks.steps.last[stop - 1])
    return stretches.hstack(figures_of(tracks, scale, first, stop)).with_columns(physics, kind=kind)


def explained(stretches: pl.DataFrame, learned: Learned) -> pl.DataFrame:
    """With the `grounds` of each, and a `cap` where honest play could look the same."""
    scale, facts = Scale.of(learned), stretches.with_columns(seconds=pl.col("end") - pl.col("start"))
    grounds = reason_lists([_reason(row, scale, learned["typical"])] for row in facts.iter_rows(named=True))
    return facts.with_columns(grounds, cap=_cap(scale, learned))


def _cap(scale: Scale, learned: Learned) -> pl.Expr:
    steps, walked = pl.col("seconds") / scale.period, pl.col("covered").is_null()
    fastest = pl.coalesce("fastest", pl.col("covered") / pl.col("seconds"))
    too_fast, physics = pl.col("speed") > FASTER * scale.top, pl.col("physics")
    erratic, in_line = pl.col("kind") == "erratic", (pl.col("lined") > _ONE_LINE) & ~too_fast
    geared = fastest.is_between(FASTER * scale.speed, _GEAR_MARGIN * learned["shared_speed"])
    caps = {
        "most players make such jumps": pl.col("excess") <= learned["common_jump"],
        "several other players go as fast": geared & (pl.col("kind") != "teleport"),
        "a blast, a fall or a ride can be that brief": walked & too_fast & ~erratic & (steps < _CRUISE_STEPS),
        RIDING: (physics == RIDING) | (pl.col("kind") == "speed"),
        "drumming on the keys does that too": erratic & (in_line | (pl.col("speed") < _DRUMMING * scale.speed)),
        "it stays on one line, as holding one key does": in_line & (steps >= _CRUISE_STEPS),
    }
    causes = (pl.when(applies).then(pl.lit(cap)) for cap, applies in caps.items())
    return pl.coalesce(pl.when(physics != RIDING).then(physics), *causes)


def _reason(stretch: dict[str, Any], scale: Scale, typical: dict[str, float]) -> Reason:
    lasted, top = duration(stretch["seconds"]), number(scale.top)
    if stretch["covered"] is not None:
        verb = "Jumps" if stretch["kind"] == "teleport" else "Covers"
        return reason(verb + " {} units in {} (players reach {} a second)", number(stretch["covered"]), lasted, top)
    speed, swerves = number(stretch["speed"]), (percent(stretch["swerve"]), percent(typical["swerve"]))
    swerve = "velocity changes by {} a step (typical player: {})"
    if stretch["kind"] == "erratic":
        return reason("Jitters for {}: " + swerve, lasted, *swerves)
    if stretch["speed"] > FASTER * scale.top:
        return reason("Moves at {} units a second for {} (players reach {} a second)", speed, lasted, top)
    if stretch["held"] > min(typical["held"], _MOSTLY_HELD):
        template = "Holds a speed of {} units a second on {} of its steps for {} (typical player: {})"
        return reason(template, speed, percent(stretch["held"]), lasted, percent(typical["held"]))
    return reason("Moves unlike other players for {}, at {} units a second: " + swerve, lasted, speed, *swerves)
