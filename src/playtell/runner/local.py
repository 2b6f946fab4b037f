"""Partitions on this machine: in memory while a table is small, spilled to disk beyond that."""

import itertools
import math
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from playtell import progress
from playtell.runner.base import Partitions, Pass, Result, Runner
from playtell.runner.threads import in_threads, thread_count

ROWS_PER_PART = 400_000
ROWS_IN_MEMORY = 3_000_000
ROWS_WORTH_A_THREAD = 50_000
_ROWS_A_WRITE = 8192


class Piece(NamedTuple):
    """Some rows of an Arrow file."""

    path: Path
    first: int = 0
    rows: int | None = None


Part = pl.DataFrame | list[Piece]


def part_number(key: str, parts: int) -> pl.Expr:
    return (pl.col(key).hash(seed=0) % parts).cast(pl.UInt32).alias("_part")


def split(rows: pl.DataFrame, key: str, parts: int) -> dict[int, pl.DataFrame]:
    if parts == 1 or rows.is_empty():
        return {0: rows}
    numbered = rows.with_columns(part_number(key, parts)).partition_by("_part", as_dict=True, include_key=False)
    return {number: part for (number,), part in sorted(numbered.items(), key=lambda item: item[0])}


def _load(part: Part, columns: list[str] | None = None) -> pl.DataFrame:
    if isinstance(part, pl.DataFrame):
        return part.select(columns) if columns else part
    # Mapped, not read: a pass that touches a few rows or columns then costs next to nothing.
    tables = [pa.ipc.open_file(pa.memory_map(str(path))).read_all().slice(first, rows) for path, first, rows in part]
    table = pa.concat_tables(tables, promote_options="permissive")
    return pl.DataFrame(table.select(columns) if columns else table)


@dataclass(frozen=True)
class LocalPartitions(Partitions):
    runner: "LocalRunner"
    parts: list[Part]

    def map(self, function: Callable[[pl.DataFrame], Result], columns: list[str] | None = None) -> list[Result]:
        with progress.stage("Going through the rows", len(self.parts)) as advance:

            def run(part: Part) -> Result:
                result = function(_load(part, columns))
                advance()
                return result

            return in_threads(run, self.parts)

    def rekey(self, function: Pass, key: str, columns: list[str] | None = None) -> Partitions:
        count = len(self.parts)
        if isinstance(self.parts[0], pl.DataFrame):
            return LocalPartitions(self.runner, list(split(self.gather(function, columns), key, count).values()))

        def spill(rows: pl.DataFrame) -> tuple[Path, list[int]]:
            """One file, with the rows of each new part together: a file for each would make parts squared."""
            keyed = function(rows)
            numbers = keyed.select(part_number(key, count)).to_series().to_numpy().astype(np.min_scalar_type(count))
            ends = np.cumsum(np.bincount(numbers, minlength=count))
            return self.runner.spill(keyed[numbers.argsort(kind="stable")]), [0, *ends.tolist()]

        files = self.map(spill, columns)
        parts: list[Part] = [
            [Piece(path, at[number], at[number + 1] - at[number]) for path, at in files if at[number + 1] > at[number]]
            for number in range(count)
        ]
        return LocalPartitions(self.runner, [part for part in parts if len(part)] or [[Piece(files[0][0])]])


class LocalRunner(Runner):
    def __init__(self, rows_per_part: int = ROWS_PER_PART, rows_in_memory: int = ROWS_IN_MEMORY) -> None:
        self.rows_per_part = rows_per_part
        self.rows_in_memory = rows_in_memory
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self._file_numbers = itertools.count()

    def partition(self, rows: pl.LazyFrame, height: int, key: str, prepare: Pass | None = None) -> Partitions:
        count = max(math.ceil(height / self.rows_per_part), min(thread_count(), height // ROWS_WORTH_A_THREAD), 1)
        if height <= self.rows_in_memory:
            parts = list(split(rows.collect(), key, count).values())
            return LocalPartitions(self, list(in_threads(prepare, parts) if prepare else parts))
        spilled = self._sink(rows, key, count)
        if prepare is None:
            return LocalPartitions(self, list(spilled))

        def prepared(pieces: list[Piece]) -> Part:
            path = self.spill(prepare(_load(pieces)))
            for piece in pieces:
                piece.path.unlink()
            return [Piece(path)]

        return LocalPartitions(self, in_threads(prepared, spilled))

    def collect(self, query: pl.LazyFrame) -> pl.DataFrame:
        return query.collect()

    def close(self) -> None:
        if self._scratch:
            self._scratch.cleanup()
            self._scratch = None

    def spill(self, rows: pl.DataFrame) -> Path:
        path = self._new_path()
        rows.write_ipc(path, record_batch_size=max(rows.height, 1))
        return path

    def _sink(self, rows: pl.LazyFrame, key: str, count: int) -> list[list[Piece]]:
        folder = self._new_path()
        target = pl.PartitionBy(folder, key=part_number(key, count), include_key=False, approximate_bytes_per_file=None)
        with progress.stage("Splitting the rows"):
            rows.sink_ipc(target, mkdir=True, record_batch_size=_ROWS_A_WRITE)
        return [[Piece(path) for path in sorted(part.iterdir())] for part in sorted(folder.iterdir())]

    def _new_path(self) -> Path:
        self._scratch = self._scratch or tempfile.TemporaryDirectory(prefix="playtell-")
        return Path(self._scratch.name) / str(next(self._file_numbers))
