"""Partition a table by a key and map pure functions over the parts."""

from playtell.runner.base import Grouping, Partitions, Runner
from playtell.runner.local import LocalRunner
from playtell.runner.threads import in_batches, in_threads, one_blas_thread, threads, together
from playtell.runner.visits import once_a_visit

__all__ = [
    "Grouping",
    "LocalRunner",
    "Partitions",
    "Runner",
    "in_batches",
    "in_threads",
    "once_a_visit",
    "one_blas_thread",
    "threads",
    "together",
]
