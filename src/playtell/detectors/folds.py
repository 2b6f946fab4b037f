"""Cross-fitting: every row is scored by a model that never saw its group."""

import heapq

import numpy as np
import polars as pl

from playtell.signals.events import stable_hash


def group_numbers(groups: pl.Series) -> np.ndarray:
    """A number for each row's group, in an order that is arbitrary but does not depend on that of the rows."""
    rank = groups.rank("dense").to_numpy() - 1
    some_row = np.zeros(rank.max(initial=0) + (len(rank) > 0), np.int64)
    some_row[rank] = np.arange(len(rank))
    return stable_hash(groups.gather(some_row)).astype(np.int64)[rank] << 31 | rank


def fold_numbers(groups: pl.Series | np.ndarray, folds: int, positive: np.ndarray | None = None) -> np.ndarray:
    """A fold for each row. A group stays whole, and the folds get about equal shares of the positives and the rest.

    `groups` are names or `group_numbers`. The result does not depend on the order of the rows.
    """
    numbers = group_numbers(groups) if isinstance(groups, pl.Series) else groups
    _, group, sizes = np.unique(numbers, return_inverse=True, return_counts=True)
    positives = np.bincount(group[:0] if positive is None else group[positive], minlength=len(sizes))
    order = np.lexsort((sizes, positives))[::-1]
    fold = np.empty(len(order), np.int64)
    fold[order] = np.arange(len(order)) % folds
    loads = [(0, number) for number in range(folds)]
    for each in order[: np.count_nonzero(positives)].tolist():
        load, fold[each] = loads[0]
        heapq.heapreplace(loads, (load + int(positives[each]), loads[0][1]))
    return fold[group]


def balanced_weights(*strata: np.ndarray) -> np.ndarray:
    """Weights with mean 1 under which each combination of the (small integer) strata counts the same."""
    cell = np.ravel_multi_index([s.astype(np.int64) for s in strata], [int(s.max(initial=0)) + 1 for s in strata])
    weights = 1 / np.bincount(cell)[cell]
    return weights / weights.mean()


def thinned(rows: np.ndarray, most: int) -> np.ndarray:
    """At most `most` of the row numbers, chosen repeatably at random, in order."""
    return rows if len(rows) <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
