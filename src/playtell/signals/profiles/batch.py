"""What a profile shows among the others: accounts made in bulk are registered together and look alike."""

from collections.abc import Callable

import numpy as np
import polars as pl

from playtell.runner import together
from playtell.signals.meter import Feature, number, percent
from playtell.signals.profiles.traits import COUNTS, DAY, Direction, times, whole

HOUR = 3600
LONG_DAY = 1.5 * DAY
BACKGROUND = 90 * DAY
NEIGHBOURS = 12
"""On each side, in order of registration."""
NEGLIGIBLE = 0.1
"""A difference between log counts."""
FEWEST_COUNTS = 2
FEWEST_ACCOUNTS = 50
"""In a smaller batch nobody has a cohort."""
CELL_WIDTH = 1.0
"""Look-alikes' counts lie in the same steps of this size on the natural logarithm."""
BIO_BYTES = 20
"""Shorter bios match by chance."""
MARK_BYTES = 40
_ACCOUNTS_A_BLOCK = 8_000


def _cohort(name: str, sentence: str | None, show: Callable[[float], str], side: Direction, *facts: str) -> Feature:
    return Feature(name, "cohort", sentence, show, side, batch=True, excusable=True, facts=facts, compared=not facts)


def _signups(name: str, span: str) -> Feature:
    sentence = f"Registered within {span} of {{}} other accounts, where the months around would give {{}}"
    return _cohort(name, sentence, times, 1, f"{name}_seen", f"{name}_expected")


FEATURES = (
    _signups("signups_that_hour", "half an hour"),
    _signups("signups_that_day", "18 hours"),
    _cohort(
        "unlike_neighbours",
        "Its counts are typically within a factor of about {} of those of three accounts registered beside it",
        times,
        -1,
    ),
    _cohort("neighbour_contrast", None, number, -1),
    _cohort("look_alikes", "Has much the same counts as {} other accounts", percent, 1, "alike"),
    _cohort("shared_bio", "Shares its bio with {} other accounts", whole, 1),
)
FACTS = [name for feature in FEATURES for name in feature.facts]


def likeness(rows: pl.DataFrame) -> pl.DataFrame:
    """All that comparing needs of each cleaned profile. `bio` is a hash of its letters, without links and handles."""
    letters = pl.col("description").str.to_lowercase().str.replace_all(r"https?://\S+|@\w+|[0-9[:punct:] ]+", "")
    rows = rows.select("account", "created_at", pl.col(COUNTS).log1p().cast(pl.Float32), bio=letters)
    return rows.with_columns(bio=pl.col("bio").hash(), bio_bytes=pl.col("bio").str.len_bytes())


def marks() -> pl.Expr:
    """On `likeness`: a bio too long to be a stock phrase."""
    return pl.concat_list(pl.when(pl.col("bio_bytes") >= MARK_BYTES).then("bio")).list.drop_nulls()


def among(batch: pl.DataFrame) -> pl.DataFrame:
    """The features and `FACTS` for each row of `likeness`, in its order, which must not depend on the partitions."""
    values = {name: np.full(batch.height, np.nan, np.float32) for name in (*(each.name for each in FEATURES), *FACTS)}
    counts = [column for column in COUNTS if batch[column].count()]
    dated = batch.select("created_at", *counts).with_row_index().drop_nulls("created_at")
    if dated.height >= FEWEST_ACCOUNTS:
        dated = dated.sort("created_at", maintain_order=True)
        for name, column in _by_registration(dated, counts).items():
            values[name][dated["index"].to_numpy()] = column
    others = {"shared_bio": ((pl.len().over("bio") - 1) * (pl.col("bio_bytes") >= BIO_BYTES)).log1p()}
    if batch.height >= FEWEST_ACCOUNTS and len(counts) >= FEWEST_COUNTS:
        cell = pl.struct((pl.col(counts) / CELL_WIDTH).floor().cast(pl.Int16)).hash()
        others |= {"look_alikes": (alike := pl.len().over(cell) - 1) / pl.len(), "alike": alike}
    return pl.DataFrame(values).with_columns(batch.select(**others).cast(pl.Float32))


def _by_registration(dated: pl.DataFrame, counts: list[str]) -> dict[str, np.ndarray]:
    created = dated["created_at"].to_numpy()
    background = _others_within(created, BACKGROUND)
    covered = np.minimum(created + BACKGROUND / 2, created[-1]) - np.maximum(created - BACKGROUND / 2, created[0])

    def burst(name: str, width: float) -> dict[str, np.ndarray]:
        """The log of the sign-ups around each over those expected from the months around it."""
        seen, expected = _others_within(created, width), background * width / np.maximum(covered, width)
        return {name: np.log((seen + 1) / (expected + 1)), f"{name}_seen": seen, f"{name}_expected": expected.round(1)}

    values = burst("signups_that_hour", HOUR) | burst("signups_that_day", LONG_DAY)
    # A date without a time of day says nothing about the hour.
    values["signups_that_hour"][created % DAY == 0] = np.nan
    if len(counts) >= FEWEST_COUNTS:
        x = dated.select(counts).to_numpy().T
        shuffled = np.random.default_rng(0).permutation(dated.height)
        beside, anywhere = together(lambda: _nearest(x), lambda: _nearest(x.take(shuffled, axis=1)))
        anywhere[shuffled] = anywhere.copy()
        values["unlike_neighbours"] = beside
        values["neighbour_contrast"] = np.log((beside + NEGLIGIBLE) / (anywhere + NEGLIGIBLE))
    return values


def _others_within(created: np.ndarray, span: float) -> np.ndarray:
    return np.searchsorted(created, created + span / 2, "right") - np.searchsorted(created, created - span / 2) - 1


def _nearest(x: np.ndarray) -> np.ndarray:
    """For each column, the mean difference from the three most alike of the columns around it."""
    result = np.empty(x.shape[1], np.float32)
    for first in range(0, len(result), _ACCOUNTS_A_BLOCK):
        start = max(first - NEIGHBOURS, 0)
        block = x[:, start : first + _ACCOUNTS_A_BLOCK + NEIGHBOURS]
        least = np.full((3, block.shape[1]), np.inf)
        for lag in range(1, NEIGHBOURS + 1):
            differences = np.abs(block[:, lag:] - block[:, :-lag])
            known = (differences == differences).sum(axis=0, dtype=np.int8)
            distance = np.fmax(differences, 0).sum(axis=0, dtype=float) / known.clip(1)
            distance[known < FEWEST_COUNTS] = np.inf
            for ranked in (least[:, lag:], least[:, :-lag]):
                np.minimum(ranked[1:], np.maximum(ranked[:-1], distance), out=ranked[1:])
                np.minimum(ranked[0], distance, out=ranked[0])
        result[first : first + _ACCOUNTS_A_BLOCK] = least.mean(axis=0)[first - start :][:_ACCOUNTS_A_BLOCK]
    return np.where(result < np.inf, result, np.nan)
