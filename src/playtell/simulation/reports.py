"""Players report bots and cheats, a sore loser reports whoever beat him, and a brigade piles on an innocent."""

import numpy as np
import polars as pl

ROWS = 1
BRIGADE = 15
_WATCHFUL, _SORE = 25, 60
"""One account in so many."""


def generate(plays: pl.DataFrame, rows: int, everyone: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    guilty = ((plays["role"] == "bot") | plays["anomaly"].is_not_null()).to_numpy()
    odds = np.where(guilty, 12.0, 1.0)
    seen = rng.choice(plays.height, rows, p=odds / odds.sum())
    people = everyone.filter(pl.col("role") != "bot")["account"]
    people = people if len(people) else everyone["account"]
    anyone = rng.integers(len(people), size=rows)
    habitual = np.where(guilty[seen], anyone // _WATCHFUL * _WATCHFUL, anyone // _SORE * _SORE + 1) % len(people)
    reports = plays[seen].select(
        "account",
        reporter=people.gather(np.where(rng.random(rows) < 0.6, habitual, anyone)),
        time=pl.col("start") + rng.integers(1800, size=rows),
        reason=pl.when(role="bot").then(pl.lit("botting")).otherwise(pl.lit("cheating")),
    )
    victim = plays.filter(~guilty, role="player").head(1).select("account", time="start", reason=pl.lit("botting"))
    brigade = victim.join(people.tail(BRIGADE).to_frame("reporter"), how="cross")
    brigade = brigade.with_columns(pl.col("time") + 20 * pl.row_index()).select(reports.columns)
    return pl.concat([reports, brigade]).filter(pl.col("account") != pl.col("reporter"))
