"""Partitions on a Dask cluster. Workers read the files themselves, and only the passes' results come back."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
import polars as pl
from dask.sizeof import sizeof
from distributed import Client, Future, as_completed

from playtell import progress
from playtell.errors import InputError
from playtell.runner.base import Grouping, Partitions, Pass, Result, Runner
from playtell.runner.local import ROWS_PER_PART, applied
from playtell.runner.shuffle import Dealt, annotated, answer, ask, deal

ROWS_PER_READ = 4_000_000
CONNECT_SECONDS = 10

# Dask spills to disk by size, and would take a Polars frame for a few bytes.
sizeof.register(pl.DataFrame)(lambda rows: int(rows.estimated_size()))


@dataclass(frozen=True)
class ClusterPartitions(Partitions):
    runner: "ClusterRunner"
    parts: list[Future]

    def map(self, function: Callable[[pl.DataFrame], Result], columns: list[str] | None = None) -> list[Result]:
        results = self.runner.each(partial(_apply_if_any, function, columns), self.parts)
        with progress.stage("Going through the rows", len(results)) as advance:
            for _ in as_completed(results, loop=self.runner.client.loop):
                advance()
        found = [result for some in self.runner.client.gather(results) for result in some]
        whole = partial(applied, function, columns=columns)
        return found or self.runner.client.gather(self.runner.each(whole, self.parts[:1]))

    def rekey(self, function: Pass, key: str, columns: list[str] | None = None) -> Partitions:
        keyed = self.runner.each(partial(applied, function, columns=columns), self.parts)
        return self.runner.shuffle(keyed, key, len(self.parts), None)

    def annotate(self, function: Pass, groupings: Sequence[Grouping], columns: list[str] | None = None) -> Partitions:
        each, count = self.runner.each, len(self.parts)
        asked = each(partial(applied, partial(ask, function, groupings, count), columns=columns), self.parts)
        found = [each(itemgetter(0), asked)]
        for number, grouping in enumerate(groupings):
            sent = self.runner.exchange(each(partial(_sent, number), asked), count)
            found.append(
                each(partial(_unite, None), self.runner.exchange(each(partial(_answer, grouping), sent), count))
            )
        return ClusterPartitions(self.runner, self.runner.client.map(annotated, *found, pure=False))


class ClusterRunner(Runner):
    """Every task is pure and stems from the files, so Dask can redo whatever a lost worker held."""

    def __init__(self, address: str, rows_per_part: int = ROWS_PER_PART) -> None:
        self.rows_per_part = rows_per_part
        try:
            self.client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
            self.client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler with a worker answers at {address}.") from error

    def partition(self, rows: pl.LazyFrame, height: int, key: str, prepare: Pass | None = None) -> Partitions:
        count = max(math.ceil(height / self.rows_per_part), 1)
        reads = max(math.ceil(height / ROWS_PER_READ), min(count, len(self.client.nthreads())))
        step = max(math.ceil(height / reads), 1)
        return self.shuffle(self.each(partial(_read, rows, step), range(reads)), key, count, prepare)

    def collect(self, query: pl.LazyFrame) -> pl.DataFrame:
        return self.client.submit(partial(pl.LazyFrame.collect, query), pure=False).result()

    def close(self) -> None:
        self.client.close()

    def each(self, function: Callable[[Any], Any], items: Any) -> list[Future]:
        return self.client.map(function, list(items), pure=False)

    def shuffle(self, frames: list[Future], key: str, count: int, prepare: Pass | None) -> Partitions:
        pieces = self.exchange(self.each(partial(_divide, key, count), frames), count)
        return ClusterPartitions(self, self.each(partial(_unite, prepare), pieces))

    def exchange(self, divided: list[Future], count: int) -> list[list[Future]]:
        """From lists of `count` pieces, for each number the pieces that have it."""
        return [self.each(partial(_piece, number), divided) for number in range(count)]


def _read(rows: pl.LazyFrame, step: int, number: int) -> pl.DataFrame:
    return rows.slice(number * step, step).collect()


def _divide(key: str, count: int, rows: pl.DataFrame) -> list[pl.DataFrame]:
    return deal(rows, key, count).pieces()


def _sent(number: int, asked: tuple[pl.DataFrame, list[Dealt]]) -> list[pl.DataFrame]:
    return asked[1][number].pieces()


def _answer(grouping: Grouping, pieces: list[pl.DataFrame]) -> list[pl.DataFrame]:
    return answer(grouping, [piece.height for piece in pieces], _unite(None, pieces)).pieces()


def _piece(number: int, pieces: list[pl.DataFrame]) -> pl.DataFrame:
    """A copy, as a slice would keep all the others in memory."""
    return pieces[number][np.arange(pieces[number].height)]


def _unite(prepare: Pass | None, pieces: list[pl.DataFrame]) -> pl.DataFrame:
    rows = pl.concat(pieces, how="vertical_relaxed")
    return prepare(rows) if prepare else rows


def _apply_if_any(
    function: Callable[[pl.DataFrame], Result], columns: list[str] | None, rows: pl.DataFrame
) -> list[Result]:
    return [applied(function, rows, columns)] if rows.height else []
