"""What is usual in a game's movement: its units, its spawns and portals, and the jumps that everybody makes."""

from dataclasses import asdict
from functools import partial

import numpy as np
import polars as pl

from playtell.signals.events import Events, Learned
from playtell.signals.meter import duration, number, percent
from playtell.signals.movement.evidence import usual_speeds
from playtell.signals.movement.gait import Compass
from playtell.signals.movement.jumps import (
    PLACE,
    arrivals_of,
    jumps_of,
    places_of,
    unexcused,
    without_passengers,
    without_resets,
)
from playtell.signals.movement.scale import FASTER, MOVING, Scale, kept_up
from playtell.signals.movement.stretches import figures_of
from playtell.signals.movement.tracks import Tracks

_SAMPLE_ROWS, _SAMPLE_ACCOUNTS = 800_000, (60, 5_000)
_OTHER_RATE = 1.3
_OTHER_SPEED = 1.5
_OTHER_WOBBLE = 1.6
_SLIGHT_WOBBLE = 0.01
_RUNNING = 0.5
_TYPICAL_STEPS = 32
_A_CROWD = 8
_SLOW_PLAYER = 0.5
_WIDESPREAD = 0.5
_LONG_JUMP = 0.9
_JUMP_MARGIN = 1.5
_RIDE_STEPS = 8
_FEWEST_RIDERS, _RIDERS_SHARE = 5, 0.03


def sampled(events: Events, rows: int) -> pl.DataFrame:
    usual_size = max(float(np.median(events.sizes["rows"])), 1) if events.sizes.height else 1
    return events.sample(int(np.clip(rows / usual_size, *_SAMPLE_ACCOUNTS)), rows)


def sample_of(events: Events) -> tuple[pl.DataFrame, Scale]:
    """The rows of movement that are learned from, and their scale. With one scale, all passes share their tracks."""

    def draw() -> tuple[pl.DataFrame, Scale]:
        rows = sampled(events, _SAMPLE_ROWS)
        return rows, Scale.measure(rows)

    return events.once("sample", draw)


def learn(events: Events) -> Learned:
    sample, scale = sample_of(events)
    parts = events.by_account.map_accounts(partial(jumps_and_arrivals, scale), without=None)
    jumps, arrivals = (pl.concat(frames) for frames in zip(*parts, strict=True))
    jumps = without_passengers(without_resets(jumps, arrivals, scale), arrivals, scale)
    places = places_of(jumps, arrivals, scale)
    return {
        **asdict(scale),
        **_typical(sample, scale),
        **_usual_jumps(unexcused(jumps, places, scale), arrivals.filter("opens")),
        "places": places.to_dict(as_series=False),
    }


def difference(learned: Learned, sample: pl.DataFrame) -> str | None:
    """Why what was learned does not suit these rows, as a clause, or None if it does."""
    known, seen = Scale.of(learned), Scale.measure(sample)
    if not seen.trusted:
        return None
    if not known.trusted:
        return "it saw too little movement"
    if not 1 / _OTHER_RATE < seen.period / known.period < _OTHER_RATE:
        return f"it learned from a position every {duration(known.interval)}, not {duration(seen.interval)}"
    # A few players may well be slower or steadier than the crowd.
    low = 1 if sample["account"].n_unique() >= _A_CROWD else _SLOW_PLAYER
    if not low / _OTHER_SPEED < seen.speed / known.speed < _OTHER_SPEED:
        return f"its players run {number(known.speed)} units a second, not {number(seen.speed)}"
    wobble = _wobble(seen.tracks(sample), seen)
    if not low / _OTHER_WOBBLE < (wobble + _SLIGHT_WOBBLE) / (learned["wobble"] + _SLIGHT_WOBBLE) < _OTHER_WOBBLE:
        return f"its players' speeds change by {percent(learned['wobble'])} a step, not {percent(wobble)}"
    return None


def unusual(learned: Learned, stretches: pl.DataFrame, arrivals: pl.DataFrame) -> pl.DataFrame:
    """The stretches that no reset, spawn, portal, driver or rule of the game explains."""
    scale = Scale.of(learned)
    if not stretches.is_empty():
        stretches = without_passengers(without_resets(stretches, arrivals, scale), arrivals, scale)
        places = pl.concat([pl.DataFrame(learned["places"], PLACE), places_of(stretches, arrivals, scale)])
        stretches = unexcused(stretches, places, scale)
    return stretches.filter(pl.col("excess").fill_null(np.inf) > learned["ordinary_jump"])


def notes(learned: Learned) -> list[str]:
    if not learned["common_jump"]:
        return []
    outcome = "are not reported" if learned["ordinary_jump"] else "stop at review"
    return [
        f"Most players make jumps that no spawn or portal explains, so jumps of their size {outcome}: "
        "mark the legitimate ones with the event spawn or teleport."
    ]


def jumps_and_arrivals(scale: Scale, rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    tracks = scale.tracks(rows)
    return jumps_of(tracks, scale), arrivals_of(tracks, scale)


def _typical(sample: pl.DataFrame, scale: Scale) -> Learned:
    tracks = scale.tracks(sample)
    first = np.arange(0, len(tracks.steps.last) - _TYPICAL_STEPS, _TYPICAL_STEPS)
    figures = figures_of(tracks, scale, first, first + _TYPICAL_STEPS).filter(pl.col("speed") > MOVING * scale.speed)
    return {
        "typical": figures.median().fill_null(0).row(0, named=True),
        "usual_speeds": usual_speeds(tracks, scale),
        "wobble": _wobble(tracks, scale),
        "compass": asdict(Compass.measure(tracks)),
        "shared_speed": shared_speed(sample, scale),
    }


def shared_speed(sample: pl.DataFrame, scale: Scale) -> float:
    """The highest speed that several accounts keep up, if it is plainly above the brisk pace; otherwise 0.

    Too few may own a mount for it to set the top speed. Since cheats can share a speed too, it excuses nobody.
    """
    steps = Tracks.of(sample, scale.interval, scale.period, top=0.0).steps
    speeds = kept_up(sample, steps, _RIDE_STEPS, 1.0).sort(descending=True)
    riders = max(_FEWEST_RIDERS, round(_RIDERS_SHARE * len(speeds)))
    return speeds[riders - 1] if len(speeds) >= riders and speeds[riders - 1] > FASTER * scale.speed else 0.0


def _wobble(tracks: Tracks, scale: Scale) -> float:
    """The usual change of speed in a step at a run. It shows how exactly the log gives times and places."""
    speeds = tracks.steps.speed / scale.speed
    changes = np.abs(np.diff(speeds))[speeds[1:] > _RUNNING]
    return float(np.median(changes)) if len(changes) else 0.0


def _usual_jumps(jumps: pl.DataFrame, sessions: pl.DataFrame) -> Learned:
    """Jumps that nearly everyone makes, anywhere, are a rule of the game: a dash, or a respawn at random.

    The excess up to which a jump is `common` (most accounts make one) or `ordinary` (most play has one), or 0.
    """
    usual = {"common_jump": 0.0, "ordinary_jump": 0.0}
    if jumps["account"].n_unique() < max(_A_CROWD, _WIDESPREAD * sessions["account"].n_unique()):
        return usual
    longest = jumps.group_by("account", "session").agg(pl.col("excess").max())
    usual["common_jump"] = _JUMP_MARGIN * float(np.quantile(longest["excess"], _LONG_JUMP))
    with_jumps = sessions.join(longest, on=["account", "session"], how="semi")
    if with_jumps["rows"].to_numpy().sum() > _WIDESPREAD * sessions["rows"].to_numpy().sum():
        usual["ordinary_jump"] = usual["common_jump"]
    return usual
