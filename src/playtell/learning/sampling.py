"""Which rows are learned from: folds, samples, weights and trimming."""

import heapq
from collections.abc import Callable

import numpy as np
import polars as pl

from playtell.signals.shared.segments import spread


def group_numbers(groups: pl.Series) -> np.ndarray:
    """For each row, the place of its group's first."""
    return groups.to_frame("group").with_row_index().select(pl.col("index").min().over("group")).to_series().to_numpy()


def fold_numbers(groups: np.ndarray, folds: int, positive: np.ndarray | None = None) -> np.ndarray:
    """A fold for each row. A group stays whole, and the folds get about equal shares of the positives and the rest."""
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    positives = np.bincount(group[:0] if positive is None else group[positive], minlength=len(sizes))
    order = np.lexsort((sizes, positives))[::-1]
    fold = np.empty(len(order), np.int64)
    fold[order] = np.arange(len(order)) % folds
    loads = [(0, number) for number in range(folds)]
    for each in order[: np.count_nonzero(positives)].tolist():
        load, fold[each] = loads[0]
        heapq.heapreplace(loads, (load + int(positives[each]), loads[0][1]))
    return fold[group]


def out_of_fold(fold: np.ndarray, score: Callable[[int, np.ndarray], np.ndarray]) -> np.ndarray:
    """Each row's score by the model that never saw its fold. `score` takes the fold's number and a mask of its rows."""
    scores = np.zeros(len(fold))
    for number in np.flatnonzero(np.bincount(fold)).tolist():
        scores[fold == number] = score(number, fold == number)
    return scores


def trimmed(count: int, doubts: Callable[[np.ndarray], np.ndarray], rounds: int = 1, settled: float = 0) -> np.ndarray:
    """The rows to leave out, because the guilty among supposed innocents would vouch for their kind.

    `doubts` fits without the rows of a mask, and returns those that look guilty then. That is repeated for some
    `rounds`, or until their share grows by less than `settled`.
    """
    left_out = np.zeros(count, bool)
    for _ in range(rounds):
        before, left_out = left_out, doubts(left_out)
        if left_out.mean() - before.mean() < settled:
            break
    return left_out


def balanced_weights(*strata: np.ndarray) -> np.ndarray:
    """Weights with mean 1 under which each combination of the (small integer) strata counts the same."""
    cell = np.ravel_multi_index([s.astype(np.int64) for s in strata], [int(s.max(initial=0)) + 1 for s in strata])
    weights = 1 / np.bincount(cell)[cell]
    return weights / weights.mean()


def thinned(chosen: np.ndarray, most: int) -> np.ndarray:
    """A mask with at most `most` of the rows in another, drawn repeatably at random."""
    rows = np.flatnonzero(chosen)
    if len(rows) <= most:
        return chosen
    mask = np.zeros(len(chosen), bool)
    mask[np.random.default_rng(0).choice(rows, most, replace=False)] = True
    return mask


def stratified(positive: np.ndarray, negative: np.ndarray, most: int) -> np.ndarray:
    """The same from two classes, of which the rarer keeps up to half of the places."""
    rarer, commoner = sorted((positive, negative), key=np.count_nonzero)
    rarer = thinned(rarer, most // 2)
    return rarer | thinned(commoner, most - rarer.sum())


def evenly(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[spread(np.array([0, len(rows)]), most)]
