"""A signal's part in `aliases` and `takeovers`: the habits that mark a person."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from playtell.signals.events import Events, Learned


@dataclass(frozen=True)
class Block:
    """Columns of one kind, such as a histogram, which the identity model scales together."""

    habit: str
    """What they describe, as a moderator would say it: "how long keys are held"."""
    width: int
    device: bool = False
    """It marks the machine (clock, screen) more than the person."""


@dataclass(frozen=True)
class Windows:
    """Equal stretches of sessions, in the order of the rows that they came from."""

    index: pl.DataFrame
    """`account`, `session`, `start` and `end` on the log's clock (null without one), and `weight`: the window's size
    over the nominal one."""
    values: np.ndarray
    """Finite float32, one row a window, with the blocks side by side. Histograms are square roots of shares."""


class Fingerprint(ABC):
    def learn(self, events: Events) -> Learned:
        """Vocabularies and bin edges, from `events.sample()`. They are frozen in the model."""
        return {}

    @abstractmethod
    def blocks(self, learned: Learned) -> Sequence[Block]: ...

    @abstractmethod
    def windows(self, learned: Learned, rows: pl.DataFrame) -> Windows:
        """The pass over whole sessions. A session with too little in it gives no window."""
