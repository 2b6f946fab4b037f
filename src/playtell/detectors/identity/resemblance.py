"""What to tell a moderator about a linked pair."""

import numpy as np
import polars as pl

from playtell.detectors.identity.habits import Habit, Yardstick, habit_pictures
from playtell.detectors.identity.links import Links
from playtell.detectors.identity.pairing import Gallery
from playtell.pictures import Card, Network, Picture

RARE_HABIT = 0.2
MOST_IN_A_GRAPH = 30


class Resemblance:
    def __init__(self, links: Links) -> None:
        self._links = links
        self._yardsticks = [Yardstick(gallery.portraits) for gallery in links.galleries]

    def _shared(self, a: int, b: int) -> list[tuple[Gallery, Yardstick]]:
        both = zip(self._links.galleries, self._yardsticks, strict=True)
        return [(gallery, yardstick) for gallery, yardstick in both if min(gallery.row[[a, b]]) >= 0]

    def _habits(self, a: int, b: int) -> list[Habit]:
        """The rarest first."""
        habits = []
        for gallery, yardstick in self._shared(a, b):
            first, second = gallery.row[[a, b]]
            sides = yardstick.play(self._links.accounts[a], first), yardstick.play(self._links.accounts[b], second)
            habits += yardstick.habits(*sides, [first, second])
        return sorted(habits, key=lambda habit: (habit.device, habit.share))

    def _likenesses(self, gallery: Gallery, a: int, b: int) -> tuple[float, float]:
        """Of the pair, and of the first account and its nearest strangers."""
        cohort = self._links.around.others[a, self._links.cohort[a] :]
        others = np.append(b, cohort[(cohort >= 0) & (cohort != b) & (gallery.row[cohort] >= 0)])
        cosines = gallery.cosines(np.full(len(others), a), others)
        return cosines[0], cosines[1:].mean() if len(others) > 1 else 0.0

    def reasons(self, a: int, b: int) -> list[str]:
        views = [gallery for gallery, _ in self._shared(a, b)]
        strongest = max(views, key=lambda gallery: gallery.say * gallery.standardised(np.array([a]), np.array([b]))[0])
        pair, strangers = self._likenesses(strongest, a, b)
        signal = strongest.portraits.signal
        reasons = [f"They play alike: their likeness in {signal} is {pair:z.2f} (nearest strangers: {strangers:z.2f})"]
        for habit in self._habits(a, b)[:2]:
            if habit.share <= RARE_HABIT:
                reasons.append(
                    f"Alike in {habit.name}: {habit.closer or 'none'} of {habit.others} other accounts came as close"
                )
        return reasons

    def pictures(self, a: int, b: int) -> list[Picture]:
        names = self._links.accounts.gather([a, b]).to_list()
        rows = []
        for gallery, yardstick in self._shared(a, b):
            played = [str(len(yardstick.play("", row).sessions)) for row in gallery.row[[a, b]]]
            likenesses = [f"{value:z.2f}" for value in self._likenesses(gallery, a, b)]
            rows.append([gallery.portraits.signal, *played, *likenesses])
        header = ["Signal", *(f"Sessions of {name}" for name in names), "Likeness", "Nearest strangers"]
        caption = "Likeness is 1 for identical play and about 0 for two accounts picked at random."
        sides = Card(title="Side by side", caption=caption, header=header, rows=rows)
        caption = f"For each habit, the other accounts that are as close to {names[0]} as the second account is."
        habits = habit_pictures(self._habits(a, b), "Habits that they share", "Others as close", caption)
        return [sides, *habits, *self._graph(a, b)]

    def _graph(self, a: int, b: int) -> list[Picture]:
        members = np.flatnonzero(np.isin(self._links.person, self._links.person[[a, b]]) & (self._links.person > 0))
        nodes = list(dict.fromkeys([a, b, *members.tolist()]))[:MOST_IN_A_GRAPH]
        inside = self._links.linked.filter(pl.col("a").is_in(nodes), pl.col("b").is_in(nodes)).select("a", "b", "score")
        edges = [(nodes.index(one), nodes.index(other), score) for one, other, score in inside.rows()]
        names = self._links.accounts.gather(nodes).to_list()
        graph = Network(title="Linked accounts", nodes=names, edges=edges, focus=[0, 1], names_others=True)
        return [graph] if edges else []
