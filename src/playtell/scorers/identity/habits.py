"""Which habits two probes of play share, and how rare that is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from playtell.learning.projection import SKETCH_WIDTH
from playtell.learning.sampling import evenly
from playtell.pictures import Card, Picture, Point, Quote, Scatter
from playtell.scorers.identity.embeddings import Embeddings
from playtell.scorers.identity.trials import IdentitySettings
from playtell.signals.meter import percent

FEWEST_OTHERS, MOST_OTHERS = 10, 400
LEAST_WEIGHT = IdentitySettings.least_weight
HABITS_SHOWN = 10
MOST_DOTS = 80


@dataclass(frozen=True)
class Play:
    """Some sessions, under the name that a picture gives them."""

    name: str
    embeddings: Embeddings
    sessions: np.ndarray

    def sketch(self) -> np.ndarray:
        """By habit and direction."""
        weight = np.float32(self.embeddings.weights[self.sessions].sum())
        return (self.embeddings.sketches[self.sessions].sum(axis=0) / weight).reshape(-1, SKETCH_WIDTH)

    def dots(self, habit: int) -> list[Point]:
        rows = evenly(self.sessions, MOST_DOTS)
        means = self.embeddings.sketches[rows] / self.embeddings.weights[rows, None]
        return [(x, y) for x, y, *_ in means.reshape(len(rows), -1, SKETCH_WIDTH)[:, habit].round(3).tolist()]


@dataclass(frozen=True)
class Habit:
    name: str
    device: bool
    closer: int
    """The number of `others` that are as close to the first of the `sides` as the second is."""
    others: int
    number: int
    sides: tuple[Play, Play]
    yardstick: "Yardstick"

    @property
    def share(self) -> float:
        return self.closer / self.others

    def scatter(self) -> Scatter:
        groups = {"other accounts": self.yardstick.dots(self.number)}
        groups |= {side.name: side.dots(self.number) for side in self.sides}
        caption = "A dot is a session, or one of the other accounts. Dots lie close where this habit is alike."
        axes = "main difference between players", "second difference"
        return Scatter(title=self.name.capitalize(), caption=caption, groups=groups, axes=axes)


class Yardstick:
    """A bounded sample of the accounts in one signal."""

    def __init__(self, embeddings: Embeddings) -> None:
        self._embeddings = embeddings
        weights = np.bincount(embeddings.account, embeddings.weights)
        # Chance alone puts an account with next to no play far from everyone, which would make any habit look rare.
        enough = min(LEAST_WEIGHT, np.sort(weights)[-FEWEST_OTHERS:][0])
        self._rows = evenly(np.flatnonzero(weights >= enough), MOST_OTHERS)
        self._sketches = np.stack([self.play("", account).sketch() for account in self._rows], axis=2)

    def play(self, name: str, account: int) -> Play:
        return Play(
            name, self._embeddings, np.arange(*np.searchsorted(self._embeddings.account, [account, account + 1]))
        )

    def habits(self, first: Play, second: Play, involved: Sequence[int]) -> list[Habit]:
        """The `involved` accounts are not among the others."""
        others, sketch = (self._rows[:, None] != np.array(involved)).all(axis=1), first.sketch()
        distances = ((self._sketches - sketch[:, :, None]) ** 2).sum(axis=1)
        closer = ((distances <= ((second.sketch() - sketch) ** 2).sum(axis=1)[:, None] + 1e-9) & others).sum(axis=1)
        count, varies = max(int(others.sum()), 1), distances.max(axis=1) > 1e-9
        return [
            Habit(block.habit, block.device, int(closer[number]), count, number, (first, second), self)
            for number, block in enumerate(self._embeddings.habits)
            if varies[number]
        ]

    def dots(self, habit: int) -> list[Point]:
        return [(x, y) for x, y in evenly(self._sketches[habit, :2].T, MOST_DOTS).astype(float).round(3).tolist()]


def habit_pictures(habits: Sequence[Habit], title: str, column: str, caption: str) -> list[Picture]:
    """A table of the first few habits, and a plot of the very first."""
    rows: list[list[str | Quote]] = [
        [
            habit.name.capitalize() + (" (device)" if habit.device else ""),
            habit.sides[0].embeddings.signal,
            f"{habit.closer} of {habit.others}",
            percent(habit.share),
        ]
        for habit in habits[:HABITS_SHOWN]
    ]
    card = Card(title=title, caption=caption, header=["Habit", "Signal", column, "Share"], rows=rows)
    return [card, habits[0].scatter()] if habits else []
