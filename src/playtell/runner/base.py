"""What every runner offers.

A function given to a runner is pure and picklable (a module's function, a method, or a `partial` of one), and its
results must not depend on how keys are spread over the parts.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import is_dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self, TypeVar

import polars as pl

from playtell.memo import cached_property
from playtell.runner.visits import AccountPass, Expected, Without, visit

Result = TypeVar("Result")
Pass = Callable[[pl.DataFrame], pl.DataFrame]


class Grouping(NamedTuple):
    """Something to find out about each row from all the rows with its `key`, as with Polars' `over`."""

    key: str
    function: Pass
    """Gets whole groups in no particular order, and returns further columns in that order."""
    takes: tuple[str, ...]
    reads: tuple[str, ...] = ()
    """The columns that it gets, the key among them. Those that it `takes` are needed for nothing else."""


def without_accounts(result: Any, accounts: pl.Series) -> Any:
    """Of a frame with the column `account`, or a tuple or dataclass that holds such frames."""
    if isinstance(result, pl.DataFrame):
        return result.filter(~pl.col("account").is_in(accounts.implode()))
    if isinstance(result, tuple):
        return tuple(without_accounts(each, accounts) for each in result)
    if is_dataclass(result) and not isinstance(result, type):
        return replace(result, **{name: without_accounts(each, accounts) for name, each in vars(result).items()})
    if isinstance(result, str):
        return result
    raise TypeError(f"Accounts cannot be taken out of a {type(result).__name__}.")


def detached(rows: pl.DataFrame) -> pl.DataFrame:
    """With strings in buffers of their own: those picked from a larger table keep all of its text in memory."""
    plain = pl.CompatLevel.oldest()
    texts = (column for column in rows if column.dtype == pl.String)
    return rows.with_columns(pl.Series(each.name, each.to_arrow(compat_level=plain)) for each in texts)


def _detached_result(function: Pass, rows: pl.DataFrame) -> pl.DataFrame:
    return detached(function(rows))


class Partitions(ABC):
    """A table in parts of bounded size. Rows with one key share a part. A table with no rows is one empty part."""

    @abstractmethod
    def map(self, function: Callable[[pl.DataFrame], Result], columns: list[str] | None = None) -> list[Result]:
        """One result a part, reading only `columns`. Results come back to the caller, so keep them small."""

    @abstractmethod
    def rekey(self, function: Pass, key: str, columns: list[str] | None = None) -> "Partitions":
        """Partition the rows that `function` returns by another key. Those from one part keep their order."""

    @abstractmethod
    def annotate(self, function: Pass, groupings: Sequence[Grouping], columns: list[str] | None = None) -> "Partitions":
        """The rows that `function` returns, in their parts and their order, beside what the groupings make of them."""

    def map_accounts(
        self,
        function: Callable[[pl.DataFrame], Result],
        columns: list[str] | None = None,
        without: Without | None = without_accounts,
    ) -> list[Result]:
        """`map`, where the result `without` some accounts is the result of the part without their rows.

        The service keeps such results from one refresh to the next. It keeps none that has no `without`.
        """
        return self._expected.results(AccountPass(function, columns, without), self._visit)

    def expect(self, function: Callable[[pl.DataFrame], Any], without: Without | None = without_accounts) -> None:
        """Announce a call of `map_accounts` on all the columns. Those that are announced are made as one."""
        self._expected.add(AccountPass(function, None, without))

    @cached_property
    def _expected(self) -> Expected:
        return Expected()

    def _visit(self, passes: list[AccountPass]) -> list[list[Any]]:
        """Each part's results of passes that read the same columns."""
        return self.map(partial(visit, [each.function for each in passes]), passes[0].columns)

    def gather(self, function: Pass, columns: list[str] | None = None) -> pl.DataFrame:
        return pl.concat(self.map(partial(_detached_result, function), columns), how="diagonal_relaxed")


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
