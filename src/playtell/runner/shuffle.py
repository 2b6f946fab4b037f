"""The pure steps of moving rows between parts, which every runner takes."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from playtell.runner.base import Grouping, Pass


class Dealt(NamedTuple):
    """Rows in the order of the parts that they go to."""

    rows: pl.DataFrame
    starts: np.ndarray
    """Where each part's piece starts, then the number of rows."""

    def pieces(self) -> list[pl.DataFrame]:
        return [self.rows[first:end] for first, end in pairwise(self.starts.tolist())]


def part_number(key: str, parts: int) -> pl.Expr:
    return (pl.col(key).hash(seed=0) % parts).cast(pl.UInt32).alias("_part")


def deal(rows: pl.DataFrame, key: str, parts: int) -> Dealt:
    return _dealt(rows, key, parts)[0]


def ask(
    function: Pass, groupings: Sequence[Grouping], parts: int, rows: pl.DataFrame
) -> tuple[pl.DataFrame, list[Dealt]]:
    """What stays in a part, with the place of each row among those that each grouping gets, and those."""
    rows, sent = function(rows), []
    own = rows.drop(name for grouping in groupings for name in grouping.takes)
    for number, grouping in enumerate(groupings):
        dealt, order = _dealt(rows.select(*grouping.takes, *grouping.reads), grouping.key, parts)
        own = own.with_columns(pl.Series(f"_place{number}", inverse(order)))
        sent.append(dealt)
    return own, sent


def answer(grouping: Grouping, sizes: Sequence[int], rows: pl.DataFrame) -> Dealt:
    """`rows` are pieces of these `sizes`, and the answers go back in the same pieces."""
    return Dealt(grouping.function(rows), np.r_[0, np.cumsum(sizes, dtype=np.int64)])


def annotated(own: pl.DataFrame, *answers: pl.DataFrame) -> pl.DataFrame:
    for number, rows in enumerate(answers):
        own = own.drop(f"_place{number}").hstack(rows.rechunk()[own[f"_place{number}"]])
    return own


def inverse(order: np.ndarray) -> np.ndarray:
    """The order that undoes another."""
    places = np.empty(len(order), np.uint32)
    places[order] = np.arange(len(order), dtype=np.uint32)
    return places


def _dealt(rows: pl.DataFrame, key: str, parts: int) -> tuple[Dealt, np.ndarray]:
    if parts == 1:
        return Dealt(rows, np.array([0, rows.height])), np.arange(rows.height)
    numbers = rows.select(part_number(key, parts)).to_series().to_numpy().astype(np.min_scalar_type(parts))
    order = numbers.argsort(kind="stable")
    return Dealt(rows.rechunk()[order], np.r_[0, np.cumsum(np.bincount(numbers, minlength=parts))]), order
