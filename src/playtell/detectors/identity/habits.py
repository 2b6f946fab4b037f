"""Which habits two pieces of play share, and how rare that is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from playtell.detectors.identity.portraits import Portraits
from playtell.detectors.identity.vectors import total
from playtell.pictures import Bars, Card, Picture
from playtell.signals.meter import percent

MOST_OTHERS = 400
HABITS_SHOWN = 10


@dataclass(frozen=True)
class Habit:
    name: str
    signal: str
    device: bool
    closer: int
    """The number of `others` that fit the play better than the account in question does."""
    others: int

    @property
    def share(self) -> float:
        return self.closer / self.others


class Yardstick:
    """A bounded sample of the accounts in one view."""

    def __init__(self, portraits: Portraits) -> None:
        self._portraits = portraits
        rows = np.flatnonzero(total(portraits.weights, portraits.account, len(portraits.accounts)))
        self._rows = rows[np.linspace(0, len(rows), min(len(rows), MOST_OTHERS), endpoint=False).astype(int)]
        self._sketches = np.ascontiguousarray(portraits.account_sketches[self._rows].transpose(1, 2, 0), np.float32)

    def habits(self, play: np.ndarray, account: np.ndarray, involved: Sequence[int]) -> list[Habit]:
        """Compare two sketches, habit by habit. The `involved` accounts are not among the others."""
        others = (self._rows[:, None] != np.array(involved)).all(axis=1)
        distances = ((self._sketches - play.astype(np.float32)[:, :, None]) ** 2).sum(axis=1)
        closer = ((distances <= ((account - play) ** 2).sum(axis=1)[:, None] + 1e-9) & others).sum(axis=1)
        signal, view, count = self._portraits.signal, self._portraits.view, max(int(others.sum()), 1)
        varies = distances.max(axis=1) > 1e-9
        return [Habit(view.habits[n], signal, view.device, int(closer[n]), count) for n in np.flatnonzero(varies)]


def habit_pictures(habits: Sequence[Habit], title: str, column: str, caption: str) -> list[Picture]:
    """The first few habits as a table and as bars."""
    shown = habits[:HABITS_SHOWN]
    rows = [
        [
            h.name.capitalize(),
            f"{h.signal} (device)" if h.device else h.signal,
            f"{h.closer} of {h.others}",
            percent(h.share),
        ]
        for h in shown
    ]
    card = Card(title=title, caption=caption, header=["Habit", "Signal", column, "Share"], rows=rows)
    bars = Bars(
        title=f"{column}, by habit",
        labels=[habit.name for habit in shown],
        own=[habit.share for habit in shown],
        other=[0.5] * len(shown),
        other_name="a stranger",
        axis="share of the other accounts",
    )
    return [card, bars] if shown else []
