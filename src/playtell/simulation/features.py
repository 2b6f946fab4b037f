"""A studio's own weekly totals."""

import numpy as np
import polars as pl

ROWS = 1


def generate(plays: pl.DataFrame, rows: int, everyone: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    accounts = plays.unique("account", keep="first", maintain_order=True)
    farms = accounts["program"].to_numpy() >= 0

    def varied(person: float, program: float, spread: float) -> np.ndarray:
        return np.where(farms, program, person) * rng.lognormal(0, spread, accounts.height)

    hours = varied(12, 55, 0.6).clip(max=165)
    return accounts.select(
        "account",
        hours_played=hours.round(1),
        gold_earned=(hours * varied(400, 900, 0.5)).round(),
        gold_given_away=(hours * varied(30, 400, 1.0)).round(),
        party_hours=(hours * varied(0.3, 0.04, 0.7).clip(max=1)).round(1),
        quests_finished=rng.poisson(hours * varied(1.5, 0.3, 0.6)),
        logins=1 + rng.poisson(varied(9, 14, 0.4)),
    )
