"""Shots, on which movement and actions must agree. Only a world with both tables has any."""

import numpy as np
import polars as pl

from playtell.simulation.cast import traits

INTERVAL = 0.125
"""Seconds between two rows of movement."""

_SHOTS, _ROWS_APART = 6, 24


def armed(plays: pl.DataFrame, everyone: pl.DataFrame, shooter: bool) -> pl.DataFrame:
    """With whether each play `shoots`. In a shooter, every other account that cheats always has an `aimbot`."""
    cheats = everyone.drop_nulls("anomaly")["account"].gather_every(2)
    aimbot = pl.col("account").is_in(cheats.implode()) & shooter
    anomaly = pl.col("anomaly").fill_null(pl.when(aimbot).then(pl.lit("aim")))
    return plays.with_columns(shoots=shooter, aimbot=aimbot, anomaly=anomaly)


def shot_rows(plays: pl.DataFrame) -> np.ndarray:
    """For each play, the rows of its movement at which it fires."""
    return (_ROWS_APART * (np.arange(_SHOTS) + 0.3 + 0.6 * traits(plays["start"], _SHOTS, salt=7))).astype(np.int64)


def shots(plays: pl.DataFrame) -> pl.DataFrame:
    plays = plays.filter("shoots")
    time = plays["start"].to_numpy()[:, None] + INTERVAL * shot_rows(plays)
    own = plays.select("account", "session")[np.repeat(np.arange(plays.height), _SHOTS)]
    return own.with_columns(time=time.ravel(), action=pl.lit("shot"))
