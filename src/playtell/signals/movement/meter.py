"""Is a program steering? How it walks and aims in each window, and how far it repeats its routes."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.pictures import Picture
from playtell.signals.events import Events, Learned, run_offsets
from playtell.signals.meter import Feature, Measures, Meter, percent, share, small_size
from playtell.signals.movement.evidence import routes_and_speeds
from playtell.signals.movement.forgeries import forgeries_of
from playtell.signals.movement.gait import FEWEST_ACTIVE, WINDOW_STEPS, Compass, Cut, wrapped
from playtell.signals.movement.norms import sample_of
from playtell.signals.movement.routes import repeats_of
from playtell.signals.movement.scale import MOVING, STEADY, Scale
from playtell.signals.movement.tracks import Tracks, length
from playtell.signals.shared.segments import spread
from playtell.signals.shared.tells import STAMINA, stamina

MANNER = (
    share("held_speed", "speed", "Holds its speed on {} of {} moves"),
    Feature("speed_spread", "speed", "Its speed usually varies by only {}", percent, -1),
    share("easing", "speed", "Speeds up or brakes on only {} of {} moves", -1),
    share("straight", "route", "Goes dead straight on {} of {} moves"),
    share("unbraked_turns", "route", "Takes {} of {} sharp turns without slowing"),
    share("facing_ahead", "aim", "Looks exactly where it walks on {} of {} moves"),
    share("fixed_view", "aim", "Does not move its view on {} of {} steps"),
    Feature("snaps", "aim", "Usually does {} of its turning in single snaps", percent, 1),
    share("dead_stops", "aim", "Ends {} of {} quick turns dead, with no correction"),
    Feature("pace", "speed", "Usually moves at {} of a brisk pace", percent),
    share("on_the_move", "rest", "Is on the move on {} of {} steps", 0),
    share("reversals", "route", "Reverses on {} of {} moves", 0),
    Feature("view_speed", "aim", "Turns its view by {} degrees a second"),
    Feature("view_roughness", "aim"),
    Feature("pitch_roughness", "aim"),
    Feature("steps", "size", context=True),
)

_EASING = 0.12
_STRAIGHT = 0.03
_SHARP = 0.7
"""The cosine of a sharp turn is lower."""
_AHEAD = np.radians(2)
_QUICK = np.radians(3)
_SNAP = 5
"""A snap is this many times the turns before and after it."""

_STEPS, _MOVES, _SPEED, _SQUARES, _HELD, _EASED, _STRAIGHTS, _TURNS, _UNBRAKED, _REVERSALS, _AIMED, _AHEADS = range(12)
_FIXED, _SECONDS, _TURNED, _SNAPPED, _QUICKS, _DEAD, _ROUGH, _TILTED, _TILT_ROUGH = range(12, 21)
_TOTALS = 21
_SHARES = {
    "held_speed": (_HELD, _MOVES),
    "easing": (_EASED, _MOVES),
    "straight": (_STRAIGHTS, _MOVES),
    "unbraked_turns": (_UNBRAKED, _TURNS),
    "facing_ahead": (_AHEADS, _AIMED),
    "fixed_view": (_FIXED, _STEPS),
    "dead_stops": (_DEAD, _QUICKS),
    "on_the_move": (_MOVES, _STEPS),
    "reversals": (_REVERSALS, _MOVES),
}
_FACTS = [name for feature in MANNER for name in feature.facts]


def manner_of(tracks: Tracks, scale: Scale, cut: Cut, facing: np.ndarray, look: np.ndarray) -> dict[str, np.ndarray]:
    """`facing` is each row's direction of view and `look` its change from the row before, in radians."""
    steps = tracks.steps
    totals = np.zeros((cut.index.height, _TOTALS))
    astray = np.angle(steps.velocity.astype(np.complex64)) - facing[steps.last]
    _walk(steps.velocity, astray, 1 / scale.speed, cut.window, totals)
    _aim(look, np.diff(tracks.column("pitch"), prepend=0), steps.first, steps.last, steps.seconds, cut.window, totals)
    total = totals.T
    with np.errstate(divide="ignore", invalid="ignore"):
        pace = total[_SPEED] / total[_MOVES]
        shares = {name: total[hits] / total[trials] for name, (hits, trials) in _SHARES.items()}
        shares["fixed_view"][total[_SECONDS] == 0] = np.nan
        return {
            **shares,
            **{f"{name}_hits": total[hits] for name, (hits, _) in _SHARES.items()},
            **{f"{name}_trials": total[trials] for name, (_, trials) in _SHARES.items()},
            "speed_spread": np.sqrt((total[_SQUARES] / total[_MOVES] - pace**2).clip(0)) / pace,
            "snaps": total[_SNAPPED] / total[_TURNED],
            "pace": pace,
            "view_speed": np.degrees(total[_TURNED] / total[_SECONDS]),
            "view_roughness": total[_ROUGH] / total[_TURNED],
            "pitch_roughness": total[_TILT_ROUGH] / total[_TILTED],
            "steps": total[_STEPS].clip(max=200),
        }


@kernel
def _walk(velocity: np.ndarray, astray: np.ndarray, unit: float, window: np.ndarray, totals: np.ndarray) -> None:
    for step in range(len(window)):
        at = window[step]
        if at < 0:
            continue
        totals[at, _STEPS] += 1
        now, before = velocity[step] * unit, velocity[step - 1] * unit
        speed, speed_before = length(now), length(before)
        if min(speed, speed_before) <= MOVING:
            continue
        change, turn = abs(speed - speed_before), now * before.conjugate() * (1 / (speed * speed_before))
        totals[at, _MOVES] += 1
        totals[at, _SPEED] += speed
        totals[at, _SQUARES] += speed * speed
        totals[at, _HELD] += change < STEADY
        totals[at, _EASED] += change > _EASING
        totals[at, _STRAIGHTS] += turn.real > 0 and abs(turn.imag) < _STRAIGHT
        totals[at, _TURNS] += turn.real < _SHARP
        totals[at, _UNBRAKED] += turn.real < _SHARP and change < STEADY
        totals[at, _REVERSALS] += turn.real < 0
        if not np.isnan(astray[step]):
            totals[at, _AIMED] += 1
            totals[at, _AHEADS] += abs(astray[step] - 2 * np.pi * np.rint(astray[step] / (2 * np.pi))) < _AHEAD


@kernel
def _aim(
    look: np.ndarray,
    nod: np.ndarray,
    first: np.ndarray,
    last: np.ndarray,
    seconds: np.ndarray,
    window: np.ndarray,
    totals: np.ndarray,
) -> None:
    """On every row, since a snap may take far less than a step. Each row is judged once the next one is seen."""
    for step in range(len(window)):
        at = window[step]
        if at < 0:
            continue
        seen, turned = False, 0.0
        for row in range(first[step], last[step]):
            if not np.isnan(nod[row] + nod[row + 1]):
                totals[at, _TILTED] += abs(nod[row])
                totals[at, _TILT_ROUGH] += abs(nod[row + 1] - nod[row])
            before, now, after = abs(look[row - 1]), abs(look[row]), abs(look[row + 1])
            if np.isnan(before + now + after):
                continue
            seen, turned = True, turned + now
            totals[at, _ROUGH] += abs(look[row + 1] - look[row])
            if now > _QUICK and now >= max(before, after):
                totals[at, _QUICKS] += 1
                totals[at, _DEAD] += now > _SNAP * after
                totals[at, _SNAPPED] += now * (now > _SNAP * max(before, after))
        totals[at, _TURNED] += turned
        totals[at, _SECONDS] += seen * seconds[step]
        totals[at, _FIXED] += seen and turned == 0


_MOST_WINDOWS = 48
_FEWEST_STEPS = 3
_SHORT_WEIGHT, _THIN_WEIGHT = 0.5, 3
"""In windows: enough to clear, and to flag without labels."""
_SPARSE_PERIOD = 1.0
"""Seconds. Rows so far apart show little of a gait, so it takes as many to clear as to flag."""
_USUAL_SHARE = 0.75
_SAMPLE_ACCOUNTS = 100

# The sentence, the least that is taken as usual, how far above it a program lies, and whether people do it too.
_REPEATS = {
    "retraced": ("Walks a route that it has walked before, stride for stride, {} of the time", 0.1, 0.8, True),
    "replayed": ("Repeats routes with the same pauses at the same moments {} of the time", 0.05, 0.7, False),
    "usual_pause": ("{} of its pauses have the same length", 0.4, 0.65, True),
}


def _moving(tracks: Tracks, scale: Scale) -> np.ndarray:
    return tracks.steps.speed > MOVING * scale.speed


def _weights(cut: Cut) -> pl.DataFrame:
    return cut.index.group_by("account").agg(pl.col("weight").sum())


class MovementMeter(Meter):
    windowed = True

    def learn(self, events: Events) -> Learned:
        sample, (_, scale) = events.sample(_SAMPLE_ACCOUNTS), sample_of(events)
        tracks = scale.tracks(sample)
        repeats = repeats_of(tracks, scale, run_offsets(sample, "account")).fill_nan(None)
        usual = repeats.quantile(_USUAL_SHARE, "lower").fill_null(0).row(0, named=True)
        # Where a session is a handful of rows, so is a window.
        steps = np.diff(np.searchsorted(tracks.steps.last, tracks.offsets))
        fewest = int(np.clip(small_size(steps, WINDOW_STEPS) // 3, _FEWEST_STEPS, FEWEST_ACTIVE))
        weights = _weights(Cut.of(tracks, _moving(tracks, scale), fewest))["weight"].to_numpy()
        sizes = {"fewest_active": fewest, "least_weight": 0.0, "small": small_size(weights, _SHORT_WEIGHT)}
        return {**asdict(scale), **sizes, "compass": asdict(Compass.measure(tracks)), "usual": usual}

    def features(self, learned: Learned) -> Sequence[Feature]:
        # On a race track everybody repeats a route, so these count from what is usual in the game.
        tells = [
            Feature(name, "repeats", sentence, percent, 1, excusable=excusable, scale=(usual, usual + above))
            for name, (sentence, least, above, excusable) in _REPEATS.items()
            for usual in [max(least, learned["usual"][name])]
        ]
        return [*MANNER, *tells, *STAMINA]

    def measure_part(self, learned: Learned, rows: pl.DataFrame) -> Measures:
        scale = Scale.of(learned)
        tracks = scale.tracks(rows)
        steps, offsets = tracks.steps, run_offsets(rows, "account")
        facing = Compass(**learned["compass"]).facing(tracks)
        look = wrapped(np.diff(facing, prepend=0))
        moving, turning = _moving(tracks, scale), np.abs(facing[steps.last] - facing[steps.first]) > 0
        cut = Cut.of(tracks, (moving | turning) & scale.trusted, learned["fewest_active"])
        values = {name: each.astype(np.float32) for name, each in manner_of(tracks, scale, cut, facing, look).items()}
        windows, weight = cut.index.select("account", "session", **values), pl.col("weight")
        weights = _weights(cut).filter(weight >= learned["least_weight"])
        active = np.zeros(rows.height, np.bool_)
        active[steps.last[moving]] = True
        accounts = pl.DataFrame({"account": rows["account"].gather(offsets[:-1]), "size": np.diff(offsets)})
        accounts = accounts.hstack(repeats_of(tracks, scale, offsets)).hstack(stamina(tracks.clock, offsets, active))
        facts = windows.group_by("account").agg(pl.col(_FACTS).cast(float).sum())
        accounts = accounts.join(weights.join(facts, on="account"), on="account", maintain_order="left")
        windows = windows.join(weights, on="account", how="semi", maintain_order="left")
        windows = windows[spread(run_offsets(windows, "account"), _MOST_WINDOWS)]
        accounts = accounts.with_columns(
            thin=weight < _THIN_WEIGHT,
            scant=weight < (_THIN_WEIGHT if scale.period >= _SPARSE_PERIOD else _SHORT_WEIGHT),
            support=(weight / learned["small"]).clip(upper_bound=1),
        )
        return Measures(windows.drop(_FACTS), accounts.drop("weight"))

    def forge(self, learned: Learned, rows: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame | None:
        scale = Scale.of(learned)
        return forgeries_of(scale.tracks(rows), scale, Compass(**learned["compass"]), rng)

    def illustrate(
        self, events: Events, learned: Learned, suspects: Sequence[str], typical: Sequence[str]
    ) -> dict[str, list[Picture]]:
        return routes_and_speeds(events, Scale.of(learned), suspects, typical)
