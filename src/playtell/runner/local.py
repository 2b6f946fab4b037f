"""Partitions on this machine: in memory while a table is small, spilled to disk beyond that."""

import itertools
import math
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from playtell import progress
from playtell.runner.base import Partitions, Pass, Result, Runner
from playtell.runner.spilled import Slice, delete, mapped, write_in_batches
from playtell.runner.threads import in_threads, thread_count
from playtell.scratch import ScratchFolder

ROWS_PER_PART = 400_000
ROWS_IN_MEMORY, BYTES_IN_MEMORY = 8_000_000, 450_000_000
"""Of one table."""
ROWS_WORTH_A_THREAD = 50_000
_ROWS_SIZED, _BYTES_A_STRING = 1_000, 16
_ROWS_AWAITING_A_WRITE = 1_000_000
"""Over all the parts."""

Part = pl.DataFrame | list[Slice]
_making_scratch = threading.Lock()


def part_number(key: str, parts: int) -> pl.Expr:
    return (pl.col(key).hash(seed=0) % parts).cast(pl.UInt32).alias("_part")


def split(rows: pl.DataFrame, key: str, parts: int) -> dict[int, pl.DataFrame]:
    if parts == 1 or rows.is_empty():
        return {0: rows}
    numbered = rows.with_columns(part_number(key, parts)).partition_by("_part", as_dict=True, include_key=False)
    return {number: part for (number,), part in sorted(numbered.items(), key=lambda item: item[0])}


def _cut(rows: pl.DataFrame, key: str, parts: int) -> list[pl.DataFrame]:
    """Rows that already lie together by their key, as in most exports and all forgeries, need no copy."""
    if parts > 1 and rows.height:
        lasts = rows.select(pl.col(key).ne_missing(pl.col(key).shift()).shift(-1).fill_null(True).arg_true())[key]
        if len(lasts) < rows.height / 2 and rows[key].gather(lasts).n_unique() == len(lasts):
            ends = lasts.to_numpy() + 1
            edges = np.unique(np.r_[0, ends[ends.searchsorted(np.arange(1, parts + 1) * rows.height // parts)]])
            return [rows[first:end] for first, end in itertools.pairwise(edges.tolist())]
    return list(split(rows, key, parts).values())


def applied(function: Callable[[pl.DataFrame], Result], part: Part, columns: list[str] | None = None) -> Result:
    if isinstance(part, pl.DataFrame):
        return function(part.select(columns) if columns else part)
    with mapped(part, columns) as rows:
        return function(rows)


@dataclass(frozen=True)
class LocalPartitions(Partitions):
    runner: "LocalRunner"
    parts: list[Part]

    def __post_init__(self) -> None:
        weakref.finalize(self, delete, {piece.path for part in self.parts if isinstance(part, list) for piece in part})

    def map(self, function: Callable[[pl.DataFrame], Result], columns: list[str] | None = None) -> list[Result]:
        with progress.stage("Going through the rows", len(self.parts)) as advance:

            def run(part: Part) -> Result:
                with self.runner.turns:
                    result = applied(function, part, columns)
                advance()
                return result

            return in_threads(run, self.parts)

    def rekey(self, function: Pass, key: str, columns: list[str] | None = None) -> Partitions:
        count = len(self.parts)
        if isinstance(self.parts[0], pl.DataFrame):
            return LocalPartitions(self.runner, list(split(self.gather(function, columns), key, count).values()))

        def spill(rows: pl.DataFrame) -> tuple[Path, np.ndarray]:
            """One file, with the rows of each new part together: a file for each would make parts squared."""
            keyed = function(rows)
            numbers = keyed.select(part_number(key, count)).to_series().to_numpy().astype(np.min_scalar_type(count))
            starts = np.r_[0, np.cumsum(np.bincount(numbers, minlength=count))]
            path = self.runner.new_path()
            write_in_batches(path, keyed.rechunk()[numbers.argsort(kind="stable")], starts)
            return path, starts

        files = self.map(spill, columns)
        # Every part opens every file, so small parts are joined to their neighbours.
        rows_before = np.sum([starts for _, starts in files], axis=0)
        cuts = np.unique(rows_before // self.runner.part_size(rows_before[-1]), return_index=True)[1]
        parts: list[Part] = [
            [Slice(path, first, end) for path, _ in files]
            for first, end in itertools.pairwise([*cuts, count])
            if rows_before[end] > rows_before[first] or not rows_before[-1]
        ]
        return LocalPartitions(self.runner, parts)


class LocalRunner(Runner):
    def __init__(self, rows_per_part: int = ROWS_PER_PART, rows_in_memory: int = ROWS_IN_MEMORY) -> None:
        self.rows_per_part = rows_per_part
        self.rows_in_memory = rows_in_memory
        self.turns = threading.Semaphore(thread_count())
        """However many passes run at once, only so many parts are worked on, which bounds memory."""
        self._scratch: ScratchFolder | None = None
        self._file_numbers = itertools.count()

    def partition(self, rows: pl.LazyFrame, height: int, key: str, prepare: Pass | None = None) -> Partitions:
        count = max(math.ceil(height / self.part_size(height)), 1)
        if self._fits(rows, height):
            parts = _cut(rows.collect(), key, count)
            return LocalPartitions(self, list(in_threads(prepare, parts) if prepare else parts))
        spilled = self._sink(rows, key, count)
        if prepare is None:
            return LocalPartitions(self, list(spilled))

        def prepared(pieces: list[Slice]) -> Part:
            path = self.spill(applied(prepare, pieces))
            delete(piece.path for piece in pieces)
            return [Slice(path)]

        return LocalPartitions(self, in_threads(prepared, spilled))

    def _fits(self, rows: pl.LazyFrame, height: int) -> bool:
        if height > self.rows_in_memory or height <= ROWS_PER_PART:
            return height <= self.rows_in_memory
        some = rows.head(_ROWS_SIZED).collect()
        width = some.estimated_size() / max(some.height, 1) + _BYTES_A_STRING * some.dtypes.count(pl.String())
        return height * width <= BYTES_IN_MEMORY

    def part_size(self, height: int) -> int:
        """The rows of a part, such that each thread gets as many parts."""
        threads = min(thread_count(), max(height // ROWS_WORTH_A_THREAD, 1))
        return math.ceil(height / threads / max(math.ceil(height / threads / self.rows_per_part), 1)) or 1

    def collect(self, query: pl.LazyFrame) -> pl.DataFrame:
        return query.collect()

    def close(self) -> None:
        if self._scratch:
            self._scratch.cleanup()
            self._scratch = None

    def spill(self, rows: pl.DataFrame) -> Path:
        path = self.new_path()
        rows.write_ipc(path, record_batch_size=max(rows.height, 1))
        return path

    def _sink(self, rows: pl.LazyFrame, key: str, count: int) -> list[list[Slice]]:
        folder = self.new_path()
        target = pl.PartitionBy(folder, key=part_number(key, count), include_key=False, approximate_bytes_per_file=None)
        with progress.stage("Splitting the rows"):
            rows.sink_ipc(target, mkdir=True, record_batch_size=math.ceil(_ROWS_AWAITING_A_WRITE / count))
        return [[Slice(path) for path in sorted(part.iterdir())] for part in sorted(folder.iterdir())]

    def new_path(self) -> Path:
        with _making_scratch:  # A second folder would replace the first, and delete it under its user.
            self._scratch = self._scratch or ScratchFolder()
        return self._scratch.path / str(next(self._file_numbers))
