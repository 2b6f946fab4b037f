"""What every runner offers.

A function given to a runner is pure and picklable (a module's function, a method, or a `partial` of one), and its
results must not depend on how keys are spread over the parts.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Self, TypeVar

import polars as pl

Result = TypeVar("Result")
Pass = Callable[[pl.DataFrame], pl.DataFrame]


class Partitions(ABC):
    """A table in parts of bounded size. Rows with one key share a part. A table with no rows is one empty part."""

    @abstractmethod
    def map(self, function: Callable[[pl.DataFrame], Result], columns: list[str] | None = None) -> list[Result]:
        """One result a part, reading only `columns`. Results come back to the caller, so keep them small."""

    @abstractmethod
    def rekey(self, function: Pass, key: str, columns: list[str] | None = None) -> "Partitions":
        """Partition the rows that `function` returns by another key, in no particular order."""

    def gather(self, function: Pass, columns: list[str] | None = None) -> pl.DataFrame:
        return pl.concat(self.map(function, columns), how="diagonal_relaxed")


class Runner(ABC):
    """A context manager: partitions last until it closes."""

    @abstractmethod
    def partition(self, rows: pl.LazyFrame, height: int, key: str, prepare: Pass | None = None) -> Partitions:
        """Split `rows`, keeping their order within each part, and apply `prepare` to each part once."""

    @abstractmethod
    def collect(self, query: pl.LazyFrame) -> pl.DataFrame:
        """Run a query with a small result where the rows are."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
