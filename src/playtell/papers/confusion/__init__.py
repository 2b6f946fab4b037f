"""Aliases from a classifier's confusion matrix, after Cavadenti, Codocedo, Boulicaut and Kaytoue,
"Identifying Avatar Aliases in Starcraft 2" (2015)."""

from playtell.papers.confusion.detector import Confusion

__all__ = ["Confusion"]
