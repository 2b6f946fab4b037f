"""What a profile shows among the others: accounts made in bulk are registered together and look alike."""

from collections.abc import Callable

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.signals.meter import Feature, number, percent
from playtell.signals.profiles.cleaning import COUNTS, DAY
from playtell.signals.profiles.traits import Direction, times, whole

HOUR = 3600
BACKGROUND = 90 * DAY
NEIGHBOURS = 12
"""On each side, in order of registration."""
NEAREST = 3
FEWEST_COUNTS = 2
FEWEST_ACCOUNTS = 50
"""In a smaller batch nobody has a cohort."""
CELL_WIDTH = 1.0
"""Look-alikes' counts lie in the same steps of this size on the natural logarithm."""
BIO_BYTES = 20
"""Shorter bios match by chance."""
MARK_BYTES = 40


def _cohort(name: str, sentence: str | None, show: Callable[[float], str], direction: Direction) -> Feature:
    return Feature(name, "cohort", sentence, show, direction, batch=True, excusable=True)


FEATURES = (
    _cohort("signups_that_hour", "Registered in an hour with {} times the usual sign-ups", times, 1),
    _cohort("signups_that_day", "Registered on a day with {} times the usual sign-ups", times, 1),
    _cohort(
        "unlike_neighbours",
        "Its counts differ by a factor of {} from those of three accounts registered beside it",
        times,
        -1,
    ),
    _cohort("neighbour_contrast", None, number, -1),
    _cohort("look_alikes", "Has much the same counts as {} of all accounts", percent, 1),
    _cohort("shared_bio", "Shares its bio with {} other accounts", whole, 1),
)


def likeness(rows: pl.DataFrame) -> pl.DataFrame:
    """All that comparing needs of each cleaned profile. `bio` is a hash of its letters, without links and handles."""
    letters = pl.col("description").str.to_lowercase().str.replace_all(r"https?://\S+|@\w+|[0-9[:punct:] ]+", "")
    rows = rows.select("account", "created_at", pl.col(COUNTS).log1p().cast(pl.Float32), bio=letters)
    return rows.with_columns(bio=pl.col("bio").hash(), bio_bytes=pl.col("bio").str.len_bytes())


def marks() -> pl.Expr:
    """On `likeness`: a bio too long to be a stock phrase."""
    return pl.concat_list(pl.when(pl.col("bio_bytes") >= MARK_BYTES).then("bio")).list.drop_nulls()


def among(batch: pl.DataFrame) -> pl.DataFrame:
    """The features for each row of `likeness`, in the same order, which must not depend on the partitions."""
    values = {feature.name: np.full(batch.height, np.nan, np.float32) for feature in FEATURES}
    counts = [column for column in COUNTS if batch[column].count()]
    dated = batch.with_row_index().drop_nulls("created_at").sort("created_at", maintain_order=True)
    if dated.height >= FEWEST_ACCOUNTS:
        order, created = dated["index"].to_numpy(), dated["created_at"].to_numpy()
        # A date without a time of day says nothing about the hour.
        values["signups_that_hour"][order] = np.where(created % DAY == 0, np.nan, _burst(created, HOUR))
        values["signups_that_day"][order] = _burst(created, 1.5 * DAY)
        if len(counts) >= FEWEST_COUNTS:
            x = dated.select(counts).to_numpy(order="c", writable=True)
            near = _nearest(x, 1)
            values["unlike_neighbours"][order] = near
            values["neighbour_contrast"][order] = np.log((near + 0.1) / (_nearest(x, max(len(x) // 40, 2)) + 0.1))
    if batch.height >= FEWEST_ACCOUNTS and len(counts) >= FEWEST_COUNTS:
        cell = [(pl.col(column) / CELL_WIDTH).floor() for column in counts]
        values["look_alikes"] = (
            batch.select(((pl.len().over(cell) - 1) / pl.len()).cast(pl.Float32)).to_series().to_numpy()
        )
    others = (pl.len().over("bio") - 1) * (pl.col("bio_bytes") >= BIO_BYTES)
    return pl.DataFrame(values).with_columns(batch.select(shared_bio=others.log1p().cast(pl.Float32)))


def _burst(created: np.ndarray, width: float) -> np.ndarray:
    """The log of sign-ups in a window around each over those expected from the months around it."""

    def others(span: float) -> np.ndarray:
        return np.searchsorted(created, created + span / 2, "right") - np.searchsorted(created, created - span / 2) - 1

    covered = np.minimum(created + BACKGROUND / 2, created[-1]) - np.maximum(created - BACKGROUND / 2, created[0])
    expected = others(BACKGROUND) * width / np.maximum(covered, width)
    return np.log((others(width) + 1) / (expected + 1))


@kernel
def _nearest(x: np.ndarray, stride: int) -> np.ndarray:
    """For each row, the mean difference from the `NEAREST` most alike of the rows around it."""
    result = np.empty(len(x), np.float32)
    best = np.empty(NEAREST, np.float32)
    for row in range(len(x)):
        best[:] = np.inf
        for step in range(-NEIGHBOURS, NEIGHBOURS + 1):
            other = (row + step * stride) % len(x)
            total, known = 0.0, 0
            for column in range(x.shape[1]):
                difference = abs(x[row, column] - x[other, column])
                if not np.isnan(difference):
                    total += difference
                    known += 1
            distance = total / known
            if other != row and known >= FEWEST_COUNTS and distance < best.max():
                best[best.argmax()] = distance
        result[row] = best.mean() if best.max() < np.inf else np.nan
    return result
