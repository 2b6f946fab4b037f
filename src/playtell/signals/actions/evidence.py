"""What a suspect's actions look like: its commonest sequences, and its pauses beside a typical player's."""

import polars as pl

from playtell.pictures import Card, Picture
from playtell.signals.beside import distribution
from playtell.signals.meter import duration

MOST_ROWS = 3000
SEQUENCE = 6
SEQUENCES_SHOWN = 4
PAUSE_EDGES = (0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.6, 0.8, 1, 1.5, 2, 3, 5, 10)
_LONGEST_NAME = 24


def with_pauses(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(pause=pl.col("time").diff().over("account", "session"))


def loops_and_pauses(own: pl.DataFrame, others: pl.DataFrame) -> list[Picture]:
    pauses = (rows["pause"].to_numpy() for rows in (own, others))
    return [*_sequences(own), distribution("Pauses between actions", "seconds", PAUSE_EDGES, *pauses)]


def _sequences(rows: pl.DataFrame) -> list[Picture]:
    steps = [pl.col("action").str.head(_LONGEST_NAME).shift(back) for back in reversed(range(SEQUENCE))]
    lasted = pl.col("pause").rolling_sum(SEQUENCE - 1)
    played = rows.select(steps=pl.concat_str(steps, separator=" → "), lasted=lasted).drop_nulls()
    lasted = pl.col("lasted")
    commonest = played.group_by("steps").agg(pl.len(), low=lasted.quantile(0.1), high=lasted.quantile(0.9))
    commonest = commonest.sort("len", "steps", descending=[True, False]).head(SEQUENCES_SHOWN)
    lines = [
        [steps, f"{times:,}", f"{duration(low)} to {duration(high)}"] for steps, times, low, high in commonest.rows()
    ]
    header, caption = ["Actions", "Times", "Usually takes"], f"Among {rows.height:,} of its actions."
    return [Card(title="Its commonest sequences", caption=caption, header=header, rows=lines)] if lines else []
