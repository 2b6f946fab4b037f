"""Run independent pieces of work on this machine's cores."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from threading import Event
from typing import Any, TypeVar, cast

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_THREADS = 8
"""Each thread holds a partition, so this bounds memory on large machines."""

_ends: ContextVar[tuple[Event, ...]] = ContextVar("ends", default=())


def thread_count() -> int:
    return min(pl.thread_pool_size(), MOST_THREADS)


def one_blas_thread() -> threadpool_limits:
    """The work is spread over threads already. Idle BLAS threads spin, and rounding would follow their number."""
    return threadpool_limits(1, "blas")


def in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function` of each item, in order. It gains only where the work releases the GIL."""
    work = list(items)
    if len(work) < 2 or thread_count() == 1:
        return [function(item) for item in work]
    with threads(thread_count()) as start:
        return [each.result() for each in [start(partial(function, item)) for item in work]]


@contextmanager
def threads(count: int) -> Iterator[Callable[[Callable[[], Any]], Future[Any]]]:
    """Gives the function that starts a piece of work. At the end, as after an error or Ctrl+C, what has not begun is
    dropped, and so is all that the running pieces go on to start."""
    pool, ends = ThreadPoolExecutor(count), (*_ends.get(), Event())

    def run(work: Callable[[], Result]) -> Result:
        if any(end.is_set() for end in ends):
            raise CancelledError
        _ends.set(ends)
        return work()

    try:
        yield lambda work: pool.submit(copy_context().run, run, work)
    finally:
        ends[-1].set()
        pool.shutdown()


def in_batches(function: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, size: int = 20_000) -> np.ndarray:
    """`function` of the rows, about `size` at a time."""
    return np.concatenate(in_threads(function, np.array_split(rows, len(rows) // size + 1)))


def together(first: Callable[[], Item], second: Callable[[], Result]) -> tuple[Item, Result]:
    """Two different pieces of work at once."""
    return cast(tuple[Item, Result], tuple(in_threads(lambda work: work(), [first, second])))
