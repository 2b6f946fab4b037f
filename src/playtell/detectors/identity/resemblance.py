"""What to tell a moderator about a linked pair."""

from datetime import UTC, datetime
from functools import cached_property

import numpy as np
import polars as pl

from playtell.detectors.identity.habits import Habit, Yardstick, habit_pictures
from playtell.detectors.identity.links import Links
from playtell.detectors.identity.pairing import Gallery
from playtell.pictures import Card, Network, Picture
from playtell.prose import enumerated
from playtell.signals.meter import duration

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
        rare = [habit for habit in self._habits(a, b)[:2] if habit.share <= RARE_HABIT]
        habits = [
            f"They are alike in {habit.name}: {habit.closer or 'none'} of {habit.others} others come as close"
            for habit in rare
        ]
        doubts = [doubt for doubt, holds in self._links.doubts(np.array([a]), np.array([b])).items() if holds[0]]
        return [self._closeness(a, b), *habits[:1], *doubts, *self._succession(a, b), *habits[1:]][:3]

    def pictures(self, a: int, b: int) -> list[Picture]:
        names = self._links.accounts.gather([a, b]).to_list()
        rows = []
        for gallery, yardstick in self._shared(a, b):
            played = [str(len(yardstick.play("", row).sessions)) for row in gallery.row[[a, b]]]
            likenesses = [f"{value:z.2f}" for value in self._likenesses(gallery, a, b)]
            rows.append([gallery.portraits.signal, *played, *likenesses])
        header = ["Signal", *(f"Sessions of {name}" for name in names), "Likeness", "Nearest strangers"]
        caption = "Likeness is 1 for identical play and about 0 for two accounts picked at random."
        for name, account in zip(names, (a, b), strict=True):
            if seen := self._seen(account):
                first, last = (f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d}" for time in seen)
                caption += f" {name} was seen from {first} to {last}."
        sides = Card(title="Side by side", caption=caption, header=header, rows=rows)
        caption = f"For each habit, the other accounts that are as close to {names[0]} as the second account is."
        habits = habit_pictures(self._habits(a, b), "Habits that they share", "Others as close", caption)
        return [sides, *habits, *self._graph(a, b)]

    def _closeness(self, a: int, b: int) -> str:
        links = self._links
        signals = enumerated(gallery.portraits.signal for gallery, _ in self._shared(a, b))
        # A pair is listed because one end at least has the other among its neighbours.
        ranks = [np.append(links.around.others[one] == other, True).argmax() + 1 for one, other in ((a, b), (b, a))]
        if max(ranks) == 1:
            return f"Judged by {signals}, each is the other's closest match among {len(links.accounts):,} accounts"
        one, other = links.accounts.gather([a, b] if ranks[0] <= ranks[1] else [b, a])
        place = "the closest match" if min(ranks) == 1 else f"one of the {min(ranks)} closest matches"
        return f"Judged by {signals}, {other} is {place} to {one} among {len(links.accounts):,} accounts"

    def _succession(self, a: int, b: int) -> list[str]:
        for old, new in (a, b), (b, a):
            if (before := self._seen(old)) and (after := self._seen(new)) and after[0] > before[1]:
                old_name, new_name = self._links.accounts.gather([old, new])
                return [f"{new_name} was first seen {duration(after[0] - before[1])} after {old_name} was last seen"]
        return []

    def _seen(self, account: int) -> tuple[float, float] | None:
        """Its first and last moments, if the logs have dates."""
        span = self._spans[account]
        return None if np.isnan(span).any() else (span[0], span[1])

    @cached_property
    def _spans(self) -> np.ndarray:
        links = self._links
        dated = [g.portraits for g in links.galleries if links.job.data.events(g.portraits.signal).source.dated]
        if not dated:
            return np.full((len(links.accounts), 2), np.nan)
        sessions = pl.concat([portraits.all_sessions for portraits in dated])
        spans = sessions.group_by("account").agg(pl.col("start").min(), pl.col("end").max())
        spans = links.accounts.to_frame("account").join(spans, on="account", how="left", maintain_order="left")
        return spans.select("start", "end").to_numpy()

    def _graph(self, a: int, b: int) -> list[Picture]:
        members = np.flatnonzero(np.isin(self._links.person, self._links.person[[a, b]]) & (self._links.person > 0))
        nodes = list(dict.fromkeys([a, b, *members.tolist()]))[:MOST_IN_A_GRAPH]
        inside = self._links.linked.filter(pl.col("a").is_in(nodes), pl.col("b").is_in(nodes)).select("a", "b", "score")
        edges = [(nodes.index(one), nodes.index(other), score) for one, other, score in inside.rows()]
        names = self._links.accounts.gather(nodes).to_list()
        graph = Network(title="Linked accounts", nodes=names, edges=edges, focus=[0, 1], names_others=True)
        return [graph] if edges else []
