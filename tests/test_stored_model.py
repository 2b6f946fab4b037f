"""Model files of each released version still give the scores that they gave.

Run this file to add the current version's sample to `stored`. A released sample is never written again.
"""

from pathlib import Path

import polars as pl
import pytest

import playtell
from playtell.detectors.base import KEYS
from playtell.simulation import World
from playtell.simulation.cast import Shares

STORED = Path(__file__).with_name("stored")
TOLERANCE = 0.01
"""Processors differ in their last digits, which now and then moves a value across a tree's split."""


def scores(folder):
    findings = playtell.scan(folder / "logs", model=folder / "model.playtell")
    return pl.concat(
        answer.rows.select(
            pl.concat_str(pl.lit(question), *KEYS[question], separator=" ").alias("key"), pl.col("^.*score$")
        )
        .unpivot(index="key")
        .drop_nulls()
        for question, answer in findings.answers.items()
    )


@pytest.mark.parametrize("folder", sorted(STORED.iterdir()), ids=lambda folder: folder.name)
def test_a_released_model_scores_as_it_did(folder):
    both = pl.read_parquet(folder / "scores.parquet").join(scores(folder), on=["key", "variable"], how="left")
    kept = ((pl.col("value") - pl.col("value_right")).abs() < TOLERANCE).fill_null(False)
    shares = both.group_by(pl.col("key").str.split(" ").list.first(), "variable").agg(kept=kept.mean())
    assert shares.height == 11  # four questions, and seven signals of bots
    assert shares.filter(pl.col("kept") < 0.9).is_empty()


if __name__ == "__main__":
    from importlib.metadata import version

    folder = STORED / version("playtell")
    (folder / "logs").mkdir(parents=True)
    taught = World(24, rows=14_000, sessions=3, shares=Shares(bots=0.25))
    playtell.train(
        taught.logs(), labels=taught.truth()["labels"].select("account", "label"), out=folder / "model.playtell"
    )
    for table, rows in World(12, rows=12_000, sessions=3, seed=1, shares=Shares(bots=0.2)).logs().items():
        rows.write_parquet(folder / "logs" / f"{table}.parquet", compression_level=19)
    scores(folder).write_parquet(folder / "scores.parquet")
