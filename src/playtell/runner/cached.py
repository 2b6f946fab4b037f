"""Parts that outlast a run, with what passes made of them, so that the next run measures only who has changed.

A part never gains or changes a row. An account that changes is dropped from its part, and comes back in a new one.
"""

import threading
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from playtell.runner.base import Grouping, Partitions, Pass, Result, without_accounts
from playtell.runner.local import LocalPartitions, LocalRunner, applied
from playtell.runner.spilled import Slice, delete, mapped
from playtell.runner.threads import in_threads
from playtell.runner.visits import AccountPass, visit

Prepare = Callable[[pl.LazyFrame], pl.DataFrame]
_ROWS_A_GROUP = 20_000


class CachedPart:
    """Whole accounts' rows, in files that go with this object. Until then they may hold dropped accounts too."""

    def __init__(self, rows: pl.DataFrame, path: Path) -> None:
        rows.write_parquet(path, compression="lz4", row_group_size=_ROWS_A_GROUP)
        self._path, self._files, self._lock = path, [path], threading.Lock()
        self._gone = rows["account"].clear()
        self._results: dict[bytes, tuple[Any, int]] = {}
        """Each with how many accounts were gone when it was made."""
        self._earlier: dict[bytes, tuple[Any, int]] = {}
        self._prepared_without: int | None = None
        weakref.finalize(self, delete, self._files)

    @property
    def rows(self) -> pl.LazyFrame:
        rows = pl.scan_parquet(self._path, glob=False)
        return rows if self._gone.is_empty() else rows.filter(~pl.col("account").is_in(self._gone.implode()))

    def begin_run(self, gone: pl.Series) -> None:
        """Drop these accounts, and the results that the last run did not ask for."""
        self._gone = pl.concat([self._gone, gone], rechunk=True)
        self._earlier, self._results = self._results, {}

    def forget(self) -> None:
        """For when rows are to be prepared in another way."""
        self._results, self._earlier, self._prepared_without = {}, {}, None

    def prepared(self, prepare: Prepare) -> list[Slice]:
        with self._lock:
            if self._prepared_without is None:
                self._write(prepare(self.rows))
            elif self._prepared_without < len(self._gone):
                with mapped([Slice(self._files[-1])]) as rows:
                    self._write(without_accounts(rows, self._gone[self._prepared_without :]))
            return [Slice(self._files[-1])]

    def results(self, passes: list[AccountPass], prepare: Prepare) -> list[Any]:
        """The rows are visited only for those that are not kept."""
        known = {each.key: self._results.get(each.key) or self._earlier.pop(each.key, None) for each in passes}
        missing = [each for each in passes if not known[each.key]]
        functions = [each.function for each in missing]
        made = iter(applied(partial(visit, functions), self.prepared(prepare), passes[0].columns) if missing else ())
        results = []
        for each in passes:
            result, gone = known[each.key] or (next(made), len(self._gone))
            if each.without:
                result = each.without(result, self._gone[gone:]) if gone < len(self._gone) else result
                self._results[each.key] = result, len(self._gone)
            results.append(result)
        return results

    def _write(self, rows: pl.DataFrame) -> None:
        """Under another name, since the earlier file may still be mapped."""
        path = self._path.with_suffix(".b" if self._files[-1].suffix == ".a" else ".a")
        rows.write_ipc(path, record_batch_size=max(rows.height, 1))
        delete(self._files[1:])
        self._files[1:], self._prepared_without = [path], len(self._gone)


class _Borrowed(LocalPartitions):
    def __post_init__(self) -> None:
        """The files are the cached parts' to delete."""


@dataclass(frozen=True)
class CachedPartitions(Partitions):
    runner: LocalRunner
    parts: Sequence[CachedPart]
    prepare: Prepare

    def map(self, function: Callable[[pl.DataFrame], Result], columns: list[str] | None = None) -> list[Result]:
        return self._local().map(function, columns)

    def rekey(self, function: Pass, key: str, columns: list[str] | None = None) -> Partitions:
        return self._local().rekey(function, key, columns)

    def annotate(self, function: Pass, groupings: Sequence[Grouping], columns: list[str] | None = None) -> Partitions:
        return self._local().annotate(function, groupings, columns)

    def _visit(self, passes: list[AccountPass]) -> list[list[Any]]:
        return in_threads(lambda part: part.results(passes, self.prepare), self.parts)

    def _local(self) -> LocalPartitions:
        return _Borrowed(self.runner, list(in_threads(lambda part: part.prepared(self.prepare), self.parts)))
