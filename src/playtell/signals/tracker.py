"""A signal's part in `anomalies`: stretches that a rule can find, and points for a learner to judge.

A *stretch* is a row with `account`, `session`, `kind`, `start` and `end` in seconds, and any columns of the tracker's.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from playtell.pictures import Picture
from playtell.signals.events import Events, Learned


@dataclass(frozen=True)
class Points:
    """Evenly spaced moments of some sessions, in order, each described by what happens around it."""

    sessions: pl.DataFrame
    """`account` and `session` of every session, with or without points."""
    session: np.ndarray
    """Each point's row of `sessions`."""
    runs: np.ndarray
    """Where each unbroken run of points starts, then the number of points."""
    values: np.ndarray
    """Float32, one row a point."""

    def only(self, chosen: np.ndarray) -> "Points":
        """The points that a mask picks, each as a run of its own."""
        return Points(self.sessions, self.session[chosen], np.arange(chosen.sum() + 1), self.values[chosen])

    @classmethod
    def joined(cls, parts: Sequence["Points"]) -> "Points":
        """Points of the same sessions, each as a run of its own."""
        session = np.concatenate([part.session for part in parts])
        values = np.concatenate([part.values for part in parts])
        return cls(parts[0].sessions, session, np.arange(len(session) + 1), values)


@dataclass(frozen=True)
class Survey:
    """What a tracker sees in one partition."""

    points: Points
    describe: Callable[[np.ndarray, np.ndarray], pl.DataFrame]
    """The stretches from each first point to each last one, within runs."""
    impossible: pl.DataFrame
    """Stretches that break a rule, with their `surprise`."""
    landmarks: pl.DataFrame
    """What `settle` has to know of everybody."""


class Tracker(ABC):
    @abstractmethod
    def learn(self, events: Events, sample: pl.DataFrame) -> Learned:
        """Units, limits and typical values. They are frozen in the model."""

    @abstractmethod
    def difference(self, learned: Learned, sample: pl.DataFrame) -> str | None:
        """Why what was learned does not suit these rows, as a clause, or None if it does."""

    @abstractmethod
    def survey(self, learned: Learned, rows: pl.DataFrame) -> Survey:
        """The pass over whole accounts."""

    @abstractmethod
    def forge(self, learned: Learned, rows: pl.DataFrame, rng: np.random.Generator) -> Points:
        """Points that lie in anomalies of many kinds, injected into these rows."""

    @abstractmethod
    def roughen(self, learned: Learned, rows: pl.DataFrame, rng: np.random.Generator) -> Points:
        """Points that lie by innocent glitches, injected into these rows. The learner must not mind them."""

    @abstractmethod
    def settle(self, learned: Learned, stretches: pl.DataFrame, landmarks: pl.DataFrame) -> pl.DataFrame:
        """The stretches that nothing excuses, each with its `reason` and whether it is `capped` at review."""

    @abstractmethod
    def illustrate(self, events: Events, learned: Learned, stretches: pl.DataFrame) -> list[Picture]:
        """A picture of each of up to a few hundred stretches."""

    def notes(self, learned: Learned) -> list[str]:
        """Sentences for the summary."""
        return []
