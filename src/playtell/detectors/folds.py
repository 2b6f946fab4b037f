"""Cross-fitting: every row is scored by a model that never saw its group."""

import heapq

import numpy as np
import polars as pl

from playtell.signals.events import stable_hash


def fold_numbers(groups: pl.Series, folds: int, positive: np.ndarray | None = None) -> np.ndarray:
    """A fold for each row. A group stays whole, and the folds get about equal shares of the positives and the rest.

    The result does not depend on the order of the rows.
    """
    rows = pl.DataFrame({"group": groups, "positive": np.zeros(len(groups), bool) if positive is None else positive})
    sizes = rows.group_by("group").agg(positives=pl.col("positive").sum(), size=pl.len())
    sizes = sizes.with_columns(hash=stable_hash(sizes["group"])).sort(
        "positives", "size", "hash", "group", descending=True
    )
    fold = np.arange(sizes.height) % folds
    loads = [(0, number) for number in range(folds)]
    for place, positives in enumerate(sizes.filter(pl.col("positives") > 0)["positives"]):
        load, fold[place] = loads[0]
        heapq.heapreplace(loads, (load + positives, int(fold[place])))
    assigned = rows.join(sizes.select("group", fold=fold), on="group", how="left", maintain_order="left")
    return assigned["fold"].to_numpy()


def balanced_weights(*strata: np.ndarray) -> np.ndarray:
    """Weights with mean 1 under which each combination of the (small integer) strata counts the same."""
    cell = np.ravel_multi_index([s.astype(np.int64) for s in strata], [int(s.max(initial=0)) + 1 for s in strata])
    weights = 1 / np.bincount(cell)[cell]
    return weights / weights.mean()


def thinned(rows: np.ndarray, most: int) -> np.ndarray:
    """At most `most` of the row numbers, chosen repeatably at random, in order."""
    return rows if len(rows) <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
