"""Where the queries over whole files run: here, or on a cluster's workers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import polars as pl

from playtell.errors import InputError

Collect = Callable[[pl.LazyFrame], pl.DataFrame]
REFUSALS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError)
"""What Polars and Arrow raise for a file that it cannot read."""

_collect: ContextVar[Collect] = ContextVar("collect", default=pl.LazyFrame.collect)


def runs_here() -> bool:
    return _collect.get() is pl.LazyFrame.collect


def run(query: pl.LazyFrame) -> pl.DataFrame:
    return _collect.get()(query)


@contextmanager
def running_with(collect: Collect) -> Iterator[None]:
    token = _collect.set(collect)
    try:
        yield
    finally:
        _collect.reset(token)


@contextmanager
def blaming(path: str) -> Iterator[None]:
    try:
        yield
    except REFUSALS as error:
        cause = str(error).partition("\n")[0][:200].rstrip(".")
        raise InputError(f"Cannot read {path}: {cause}.") from error
