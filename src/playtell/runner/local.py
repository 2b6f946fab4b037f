"""Partitions on this machine: in memory while a table is small, spilled to disk beyond that."""

import itertools
import math
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar, cast

import numpy as np
import polars as pl

from playtell import progress
from playtell.runner.base import Grouping, Partitions, Pass, Result, Runner
from playtell.runner.shuffle import Dealt, annotated, answer, ask, deal, part_number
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
Item = TypeVar("Item")
_making_scratch = threading.Lock()


def _sizes_if_grouped(rows: pl.LazyFrame, key: str, size: int) -> list[int] | None:
    """Of parts of about `size` rows, if rows lie together by their key already, as in many exports and all forgeries.
    Those need no shuffle."""

    def ends_of_groups(some: pl.LazyFrame) -> np.ndarray | None:
        place = pl.col("_place")
        groups = some.select(key).with_row_index("_place").group_by(key)
        spans = groups.agg(end=place.max() + 1, whole=place.max() - place.min() + 1 == pl.len()).collect()
        return spans["end"].sort().to_numpy().astype(np.int64) if spans["whole"].all() else None

    if ends_of_groups(rows.head(_ROWS_SIZED)) is None or (ends := ends_of_groups(rows)) is None or not len(ends):
        return None
    return np.diff(np.unique(np.r_[0, ends[ends.searchsorted(np.arange(size, ends[-1], size))], ends[-1]])).tolist()


def _in_parts(batches: Iterator[pl.DataFrame], sizes: list[int]) -> Iterator[pl.DataFrame]:
    rows = next(batches)
    for size in sizes:
        while rows.height < size:
            rows = rows.vstack(next(batches))
        yield rows[:size]
        rows = rows[size:]


def applied(function: Callable[[pl.DataFrame], Result], part: Part, columns: list[str] | None = None) -> Result:
    if isinstance(part, pl.DataFrame):
        return function(part.select(columns) if columns else part)
    with mapped(part, columns) as rows:
        return function(rows)


@dataclass
class _Hand:
    """`Dealt` rows that wait to be collected. They are in one file: a file for each piece would make parts squared."""

    rows: pl.DataFrame | Path
    starts: np.ndarray


def _pieces(hands: list[_Hand], first: int, end: int) -> Part:
    """Those with the numbers from `first` up to `end`, of each hand."""
    if isinstance(hands[0].rows, Path):
        return [Slice(cast(Path, hand.rows), first, end) for hand in hands]
    frames = (cast(pl.DataFrame, hand.rows)[hand.starts[first] : hand.starts[end]] for hand in hands)
    return pl.concat(frames, how="diagonal_relaxed", rechunk=True)


def _discard(hands: list[_Hand]) -> None:
    delete(hand.rows for hand in hands if isinstance(hand.rows, Path))


def _paths(parts: list[Part]) -> set[Path]:
    return {piece.path for part in parts if isinstance(part, list) for piece in part}


@dataclass(frozen=True)
class LocalPartitions(Partitions):
    runner: "LocalRunner"
    parts: list[Part]

    def __post_init__(self) -> None:
        weakref.finalize(self, delete, _paths(self.parts))

    def map(self, function: Callable[[pl.DataFrame], Result], columns: list[str] | None = None) -> list[Result]:
        return self._each(partial(applied, function, columns=columns), self.parts)

    def rekey(self, function: Pass, key: str, columns: list[str] | None = None) -> Partitions:
        count = len(self.parts)
        hands = self.map(lambda rows: self._hand(deal(function(rows), key, count)), columns)
        # Every part opens every file, so small parts are joined to their neighbours.
        rows_before = np.sum([hand.starts for hand in hands], axis=0)
        cuts = np.unique(rows_before // self.runner.part_size(rows_before[-1]), return_index=True)[1]
        parts = [
            _pieces(hands, first, end)
            for first, end in itertools.pairwise([*cuts, count])
            if rows_before[end] > rows_before[first] or not rows_before[-1]
        ]
        return LocalPartitions(self.runner, parts)

    def annotate(self, function: Pass, groupings: Sequence[Grouping], columns: list[str] | None = None) -> Partitions:
        numbers = range(len(self.parts))

        def send(rows: pl.DataFrame) -> tuple[Part, list[_Hand]]:
            own, sent = ask(function, groupings, len(self.parts), rows)
            return self._kept(own), [self._hand(dealt) for dealt in sent]

        def answers(grouping: Grouping, hands: list[_Hand]) -> list[_Hand]:
            def of_part(number: int) -> _Hand:
                sizes = [hand.starts[number + 1] - hand.starts[number] for hand in hands]
                return self._hand(applied(partial(answer, grouping, sizes), _pieces(hands, number, number + 1)))

            answered = self._each(of_part, numbers)
            _discard(hands)
            return answered

        def assemble(number: int) -> Part:
            parts = [owns[number], *(_pieces(hands, number, number + 1) for hands in answered)]
            whole = self._kept(annotated(*(applied(pl.DataFrame.clone, part) for part in parts)))
            delete(_paths([owns[number]]))
            return whole

        owns, sent = zip(*self.map(send, columns), strict=True)
        answered = [answers(*each) for each in zip(groupings, map(list, zip(*sent, strict=True)), strict=True)]
        parts = self._each(assemble, numbers)
        _discard([hand for hands in answered for hand in hands])
        return LocalPartitions(self.runner, parts)

    def _each(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        with progress.stage("Going through the rows", len(items)) as advance:

            def run(item: Item) -> Result:
                with self.runner.turns:
                    result = work(item)
                advance()
                return result

            return in_threads(run, items)

    def _kept(self, rows: pl.DataFrame) -> Part:
        return rows if isinstance(self.parts[0], pl.DataFrame) else [Slice(self.runner.spill(rows))]

    def _hand(self, dealt: Dealt) -> _Hand:
        if isinstance(self.parts[0], pl.DataFrame):
            return _Hand(*dealt)
        path = self.runner.new_path()
        write_in_batches(path, *dealt)
        return _Hand(path, dealt.starts)


class LocalRunner(Runner):
    def __init__(self, rows_per_part: int = ROWS_PER_PART, rows_in_memory: int = ROWS_IN_MEMORY) -> None:
        self.rows_per_part = rows_per_part
        self.rows_in_memory = rows_in_memory
        self.turns = threading.Semaphore(thread_count())
        """However many passes run at once, only so many parts are worked on, which bounds memory."""
        self._scratch: ScratchFolder | None = None
        self._file_numbers = itertools.count()

    def partition(self, rows: pl.LazyFrame, height: int, key: str, prepare: Pass | None = None) -> Partitions:
        size, prepare = self.part_size(height), prepare or pl.DataFrame.clone
        count = max(math.ceil(height / size), 1)
        if self._fits(rows, height):
            whole = rows.collect()
            sizes = _sizes_if_grouped(whole.lazy(), key, size) if count > 1 else [whole.height]
            parts = _in_parts(iter([whole]), sizes) if sizes else deal(whole, key, count).pieces()
            return LocalPartitions(self, in_threads(prepare, [part for part in parts if part.height] or [whole]))
        if sizes := _sizes_if_grouped(rows, key, size):
            coming, reading = _in_parts(iter(rows.collect_batches()), sizes), threading.Lock()

            def next_part(_: int) -> list[Part]:
                with reading:
                    parts = list(itertools.islice(coming, 1))  # none after another thread's error
                return [[Slice(self.spill(prepare(part)))] for part in parts]

            with progress.stage("Splitting the rows"):
                return LocalPartitions(self, [part for parts in in_threads(next_part, sizes) for part in parts])

        def prepared(pieces: list[Slice]) -> Part:
            path = self.spill(applied(prepare, pieces))
            delete(piece.path for piece in pieces)
            return [Slice(path)]

        return LocalPartitions(self, in_threads(prepared, self._sink(rows, key, count)))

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
