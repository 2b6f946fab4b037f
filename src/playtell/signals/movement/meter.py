"""Movement's part in `bots`."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import polars as pl

from playtell.pictures import Picture
from playtell.signals.events import Events, Learned, run_offsets
from playtell.signals.meter import Feature, Measures, Meter, percent
from playtell.signals.movement.evidence import routes_and_speeds
from playtell.signals.movement.forgeries import forgeries_of
from playtell.signals.movement.manner import MANNER, manner_of
from playtell.signals.movement.points import MOVING
from playtell.signals.movement.routes import repeats_of
from playtell.signals.movement.scale import Scale
from playtell.signals.movement.view import Compass, wrapped
from playtell.signals.movement.windows import Cut
from playtell.signals.segments import spread
from playtell.signals.stamina import STAMINA, stamina

_MOST_WINDOWS = 48
_LEAST_WEIGHT = 0.5
_THIN_WEIGHT = 3
_USUAL_SHARE = 0.75
_SAMPLE_ACCOUNTS = 100

# The sentence, the least that is taken as usual, how far above it a program lies, and whether people do it too.
_REPEATS = {
    "retraced": ("Walks a route that it has walked before, stride for stride, {} of the time", 0.1, 0.8, True),
    "replayed": ("Repeats routes with the same pauses at the same moments {} of the time", 0.05, 0.7, False),
    "usual_pause": ("{} of its pauses have the same length", 0.4, 0.65, True),
}


class MovementMeter(Meter):
    windowed = True

    def learn(self, events: Events) -> Learned:
        sample = events.sample(_SAMPLE_ACCOUNTS)
        scale = Scale.measure(sample)
        tracks = scale.tracks(sample)
        repeats = repeats_of(tracks, scale, run_offsets(sample, "account")).fill_nan(None)
        usual = repeats.quantile(_USUAL_SHARE, "lower").fill_null(0).row(0, named=True)
        return {**asdict(scale), "compass": asdict(Compass.measure(tracks)), "usual": usual}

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
        moving = np.abs(steps.velocity) > MOVING * scale.speed
        cut = Cut.of(tracks, (moving | (np.abs(facing[steps.last] - facing[steps.first]) > 0)) & scale.trusted)
        values = {name: each.astype(np.float32) for name, each in manner_of(tracks, scale, cut, facing, look).items()}
        windows = cut.index.select("account", "session", "weight", **values)
        weights = windows.group_by("account").agg(pl.col("weight").sum()).filter(pl.col("weight") >= _LEAST_WEIGHT)
        active = np.zeros(rows.height, np.bool_)
        active[steps.last[moving]] = True
        accounts = pl.DataFrame({"account": rows["account"].gather(offsets[:-1]), "size": np.diff(offsets)})
        accounts = accounts.hstack(repeats_of(tracks, scale, offsets)).hstack(stamina(tracks.clock, offsets, active))
        accounts = accounts.join(weights, on="account", maintain_order="left")
        windows = windows.join(weights, on="account", how="semi", maintain_order="left")
        windows = windows[spread(run_offsets(windows, "account"), _MOST_WINDOWS)]
        return Measures(
            windows.drop("weight"), accounts.with_columns(thin=pl.col("weight") < _THIN_WEIGHT).drop("weight")
        )

    def forge(self, learned: Learned, rows: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame | None:
        scale = Scale.of(learned)
        return forgeries_of(scale.tracks(rows), scale, Compass(**learned["compass"]), rng)

    def illustrate(
        self, events: Events, learned: Learned, suspects: Sequence[str], typical: Sequence[str]
    ) -> dict[str, list[Picture]]:
        return routes_and_speeds(events, Scale.of(learned), suspects, typical)
