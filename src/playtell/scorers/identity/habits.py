"""Which habits two samples of play share, and how rare that is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from playtell.learning.sampling import evenly
from playtell.pictures import Card, Picture, Quote
from playtell.scorers.identity.embeddings import Embeddings
from playtell.scorers.identity.trials import IdentitySettings

FEWEST_OTHERS, MOST_OTHERS = 10, 400
LEAST_WEIGHT = IdentitySettings.least_weight
HABITS_SHOWN = 6


@dataclass(frozen=True)
class Habit:
    name: str
    device: bool
    closer: int
    """The number of `others` that are as close to the first of two samples as the second is."""
    others: int
    signal: str

    @property
    def share(self) -> float:
        return self.closer / self.others


class Yardstick:
    """A bounded sample of the accounts in one signal."""

    def __init__(self, embeddings: Embeddings) -> None:
        self._embeddings = embeddings
        weights = np.bincount(embeddings.account, embeddings.weights)
        # Chance alone puts an account with next to no play far from everyone, which would make any habit look rare.
        enough = min(LEAST_WEIGHT, np.sort(weights)[-FEWEST_OTHERS:][0])
        self._rows = evenly(np.flatnonzero(weights >= enough), MOST_OTHERS)
        self._sketches = np.stack([embeddings.sketch(embeddings.sessions_of(row)) for row in self._rows], axis=2)

    def habits(self, first: np.ndarray, second: np.ndarray, involved: Sequence[int]) -> list[Habit]:
        """Of two sketches. The `involved` accounts are not among the others."""
        others = np.logical_and.reduce([self._rows != account for account in involved])
        distances = ((self._sketches - first[:, :, None]) ** 2).sum(axis=1)
        closer = ((distances <= ((second - first) ** 2).sum(axis=1)[:, None] + 1e-9) & others).sum(axis=1)
        count, varies = max(int(others.sum()), 1), distances.max(axis=1) > 1e-9
        return [
            Habit(block.habit, block.device, int(closer[number]), count, self._embeddings.signal)
            for number, block in enumerate(self._embeddings.habits)
            if varies[number]
        ]


def habit_pictures(habits: Sequence[Habit], title: str, column: str, caption: str) -> list[Picture]:
    """A table of the first few habits."""
    several = len({habit.signal for habit in habits}) > 1
    rows: list[list[str | Quote]] = [
        [
            habit.name.capitalize() + f" ({habit.signal})" * several + " (device)" * habit.device,
            f"{habit.closer} of {habit.others}",
        ]
        for habit in habits[:HABITS_SHOWN]
    ]
    return [Card(title=title, caption=caption, header=["Habit", column], rows=rows)] if habits else []
