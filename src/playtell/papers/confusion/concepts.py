"""Fuzzy concepts of a confusion matrix, and the pairs of accounts that they suggest.

Each row is a fuzzy set of labels. A concept is an intersection (the minimum) of rows together with all the rows that
contain it, and its score is the sum of that intersection.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Concept:
    labels: list[int]
    shares: np.ndarray

    @classmethod
    def around(cls, confusion: np.ndarray, labels: Sequence[int]) -> "Concept":
        """The smallest that holds these labels. Scores only fall as concepts grow, so it is also their best."""
        shares = confusion[list(labels)].min(axis=0)
        return cls(np.flatnonzero((confusion[:, shares > 0] >= shares[shares > 0]).all(axis=1)).tolist(), shares)

    @property
    def score(self) -> float:
        return float(self.shares.sum())


def concept_scores(confusion: np.ndarray) -> np.ndarray:
    """The score of `Concept.around` each two labels."""
    scores = np.zeros_like(confusion)
    for column in confusion.T:
        rows = np.flatnonzero(column)
        scores[np.ix_(rows, rows)] += np.minimum.outer(column[rows], column[rows])
    return scores


def candidate_pairs(confusion: np.ndarray) -> pl.DataFrame:
    """`a`, `b`, and their `concept` and `cluster` scores, best first.

    The cluster score is near 1 if the confusion is mutual, and near 0 if one label swallows the other.
    """
    scores = concept_scores(confusion)
    a, b = np.nonzero(np.triu(scores, 1))
    first, second = np.stack([confusion[a, a], confusion[a, b]]), np.stack([confusion[b, b], confusion[b, a]])
    lengths = np.hypot(*first) * np.hypot(*second)
    cluster = (first * second).sum(axis=0) / np.where(lengths > 0, lengths, 1)
    pairs = pl.DataFrame({"a": a, "b": b, "concept": scores[a, b].round(9), "cluster": cluster.round(9)})
    return pairs.sort("concept", "cluster", "a", "b", descending=[True, True, False, False])
