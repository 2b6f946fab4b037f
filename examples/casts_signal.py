"""A signal from outside playtell: how many seconds a player takes to strike when a fish bites."""

import numpy as np
import polars as pl

from playtell.logs import Table
from playtell.signals import Block, Feature, Fingerprint, Measures, Meter, Signal, Windows
from playtell.signals.meter import duration

CASTS_A_WINDOW = 20
SHARES = (0.1, 0.3, 0.5, 0.7, 0.9)
delay = pl.col("delay")


class Reflexes(Meter):
    def features(self, learned):
        return [
            Feature("delay", "speed", "Strikes {} after a bite", duration, direction=-1),
            Feature("spread", "rhythm", "Its strikes vary by {}", duration, direction=-1),
        ]

    def measure_part(self, learned, rows):
        accounts = rows.group_by("account").agg(delay.median(), spread=delay.std(), size=pl.len())
        accounts = accounts.filter(pl.col("size") >= CASTS_A_WINDOW)
        return Measures(windows=accounts, accounts=accounts.select("account", "size"))

    def forge(self, learned, rows, rng):
        timer = delay.median().over("account") * pl.Series(rng.normal(0.5, 0.02, rows.height))
        return rows.with_columns(delay=timer, forgery=pl.lit("timer"))


class Timing(Fingerprint):
    def blocks(self, learned):
        return [Block("how fast it strikes", len(SHARES)), Block("how far it casts", len(SHARES))]

    def windows(self, learned, rows):
        window = pl.int_range(pl.len()).over("account", "session") // CASTS_A_WINDOW
        habits = {f"{name}{share}": pl.col(name).quantile(share) for name in ("delay", "range") for share in SHARES}
        windows = rows.group_by("account", "session", window.alias("window"), maintain_order=True).agg(
            start=pl.col("time").min(), end=pl.col("time").max(), weight=pl.len() / CASTS_A_WINDOW, **habits
        )
        values = np.log(windows.select(list(habits)).to_numpy().clip(0.001)).astype(np.float32)
        return Windows(windows.select("account", "session", "start", "end", "weight"), values)


SIGNAL = Signal(Table("casts", {"time": "time", "delay": "number", "range": "number"}), Reflexes(), Timing())
