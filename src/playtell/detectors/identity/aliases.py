"""Which accounts are one person?"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from playtell.detectors.base import KEYS, Answer, Job
from playtell.detectors.identity.calibration import FEWEST_ACCOUNTS
from playtell.detectors.identity.groups import linked_groups
from playtell.detectors.identity.habits import Habit, Yardstick, habit_pictures
from playtell.detectors.identity.model import (
    Identity,
    IdentityDetector,
    all_sessions,
    exempt_accounts,
    portraits_of,
)
from playtell.detectors.identity.neighbours import MOST_EXACT
from playtell.detectors.identity.pairing import Gallery, Neighbourhoods, comparable, positions
from playtell.detectors.identity.presence import Presence
from playtell.detectors.verdicts import decide, is_suspect, levels
from playtell.errors import InputError
from playtell.pictures import Card, Network, Picture

CANDIDATES = 10
TRUE_SHARE_TO_EXTEND = 0.9
SOLID_WEIGHT = 0.9
"""With fewer windows than this in every view, an account's links stop at `review`."""
RARE_HABIT = 0.2
MOST_IN_A_GRAPH = 30

# Strangers' standing has nearly the same exponential tail on every signal, however many accounts there are.
USUAL_ONSET, USUAL_SCALE = 4.1, 1.4
"""An account has half a false link above the onset, and e times fewer for each scale beyond."""
FEW_ACCOUNTS, LEAST_REACH = 12, 0.7
"""Among few accounts the cohort is no tail of the nearest but most of everybody, and strangers stand out less."""

PAIR = KEYS["aliases"]
_SCHEMA = {
    **dict.fromkeys(PAIR, pl.String),
    "score": pl.Float64,
    "verdict": pl.String,
    "reasons": pl.List(pl.String),
    "person": pl.Int64,
    "evader": pl.String,
}


class Aliases(IdentityDetector):
    question = "aliases"

    def fit(self, job: Job) -> Identity:
        return self.learn(job.data, job)

    def score(self, fitted: Identity, job: Job) -> Answer:
        data, like, exempt = job.data, job.options.like, exempt_accounts(job)
        if like is not None and like not in data.accounts:
            raise InputError(f"These logs have no account {like!r}: --like takes an account's ID, not its name.")
        signals, notes = self.examined(fitted, data)
        drawn = {name: portraits_of(data, name, fitted.signals[name], exempt, data) for name in signals}
        usable = [(views[0], present) for views in drawn.values() if views and len(present := comparable(views[0]))]
        if not usable:
            notes.append(f"No pair was compared: that takes at least {FEWEST_ACCOUNTS} accounts with enough play.")
            return Answer(self.question, pl.DataFrame(schema=_SCHEMA), signals, notes=notes)
        accounts = pl.concat([present for _, present in usable]).unique().sort()
        presence = Presence(data, {name: all_sessions(data, name, drawn[name]) for name in signals}, accounts)
        galleries = [Gallery(each, accounts) for each, _ in usable]
        links = _Links(accounts, galleries, Neighbourhoods.of(galleries, presence), presence, job)
        return Answer(self.question, links.listed(), signals, notes=notes + links.notes(), illustrate=links.illustrate)


def false_links(standing: np.ndarray, accounts: int) -> np.ndarray:
    """The natural logarithm of the number of strangers that an account is expected to have at this standing."""
    reach = max(accounts / (accounts + FEW_ACCOUNTS), LEAST_REACH)
    return math.log(0.5) - (standing / reach - USUAL_ONSET) / USUAL_SCALE


@dataclass
class _Links:
    accounts: pl.Series
    galleries: list[Gallery]
    around: Neighbourhoods
    presence: Presence
    job: Job

    def __post_init__(self) -> None:
        self._standing, self._cohort = self.around.standing()
        self._yardsticks = [Yardstick(gallery.portraits) for gallery in self.galleries]

    @cached_property
    def pairs(self) -> pl.DataFrame:
        """Every candidate pair with its verdict. `a` and `b` are positions in `accounts`; `known` marks listed alts."""
        own, rank = np.nonzero(~np.isnan(self._standing))
        other, log_false = self.around.others[own, rank], false_links(self._standing[own, rank], len(self.accounts))
        weight = np.max([np.where(g.row >= 0, g.weights[g.row], 0) for g in self.galleries], axis=0)
        pairs = pl.DataFrame(
            {
                "a": np.minimum(own, other),
                "b": np.maximum(own, other),
                "surprise": np.logaddexp(0, -log_false) / math.log(10),
                "capped": np.minimum(weight[own], weight[other]) < SOLID_WEIGHT,
                "log_false": log_false,
                "known": (self._owner[own] == self._owner[other]) & (self._owner[own] >= 0),
                "own": own,
            }
        )
        place = (~pl.col("known")).cum_sum().over("own")
        wanted = (place <= CANDIDATES) | (pl.col("surprise") >= levels(self.job.options.false_alarms)[0])
        pairs = pairs.sort("own", "log_false", maintain_order=True).filter(wanted).drop("own")
        pairs = decide(pairs.unique(["a", "b"], maintain_order=True), ["a", "b"], self.job.options.false_alarms)
        # Where aliases are common, the queue goes on for as long as nearly all of it is expected to be true.
        expected = np.exp(pairs["log_false"].to_numpy()) * len(self.accounts) / 2
        listed = (~pairs["known"]).cum_sum().to_numpy()
        worth_it = np.flatnonzero(expected <= (1 - TRUE_SHARE_TO_EXTEND) * listed)
        extended = (pl.int_range(pl.len()) <= worth_it.max(initial=-1)) & (pl.col("verdict") == "clear")
        return pairs.with_columns(verdict=pl.when(extended).then(pl.lit("review")).otherwise("verdict"))

    @cached_property
    def links(self) -> pl.DataFrame:
        return self.pairs.filter(is_suspect() | pl.col("known"))

    @cached_property
    def person(self) -> np.ndarray:
        """Each account's group, or 0."""
        groups = linked_groups(self.links.select("a", "b").iter_rows(), self.presence)
        person = np.zeros(len(self.accounts), np.int64)
        person[list(groups)] = list(groups.values())
        return person

    def listed(self) -> pl.DataFrame:
        pairs, like = self.pairs.filter(~pl.col("known")), self.job.options.like
        if like is not None:
            asked = self.accounts.index_of(like)
            pairs = pairs.filter(pl.any_horizontal(pl.col("a", "b").eq_missing(asked)))
            pairs = pairs.filter((pl.int_range(pl.len()) < CANDIDATES) | is_suspect())
            pairs = pairs.with_columns(a=pl.lit(asked or 0), b=pl.col("a") + pl.col("b") - (asked or 0))
        a, b = pairs["a"].to_numpy(), pairs["b"].to_numpy()
        suspects = pairs.filter(is_suspect()).select("a", "b").rows()  # they come first
        reasons = pl.Series([self._reasons(*pair) for pair in suspects], dtype=pl.List(pl.String))
        grouped = pl.Series((self.person[a] == self.person[b]) & (self.person[a] > 0))
        evading = is_suspect() & pl.Series(self._banned[a] != self._banned[b])
        return pairs.select(
            self.accounts.gather(a).alias("account_a"),
            self.accounts.gather(b).alias("account_b"),
            "score",
            "verdict",
            reasons=reasons.extend_constant([], pairs.height - len(suspects)),
            person=pl.when(grouped).then(pl.Series(self.person[a])),
            evader=pl.when(evading).then(self.accounts.gather(np.where(self._banned[a], b, a))),
        )

    def notes(self) -> list[str]:
        notes, like = [], self.job.options.like
        if left_out := (
            ~self.job.data.accounts.is_in(pl.concat([self.accounts, exempt_accounts(self.job)]).implode())
        ).sum():
            notes.append(f"Accounts with too little play to be compared: {left_out:,}.")
        if like is not None and like not in self.accounts:
            notes.append(f"{like} is exempt or has too little play to be compared.")
        if known := self.pairs.filter(is_suspect(), "known").height:
            notes.append(f"Linked pairs left out because they are known alts: {known:,}.")
        if len(self.accounts) > MOST_EXACT:
            notes.append(f"Among more than {MOST_EXACT:,} accounts the search is approximate, and can miss a pair.")
        return notes

    def illustrate(self, rows: pl.DataFrame) -> list[list[Picture]]:
        ends = (positions(rows[column], self.accounts).tolist() for column in PAIR)
        return [self._pictures(a, b) for a, b in zip(*ends, strict=True)]

    @cached_property
    def _owner(self) -> np.ndarray:
        owners = self.job.data.logs.owners
        if owners is None:
            return np.full(len(self.accounts), -1)
        owners = owners.drop_nulls(["account", "owner"]).unique("account", keep="first", maintain_order=True)
        return np.append(owners["owner"].rank("dense").cast(pl.Int64), -1)[positions(self.accounts, owners["account"])]

    @cached_property
    def _banned(self) -> np.ndarray:
        labels = self.job.labels
        banned = labels.rows.filter("banned")["account"] if labels else self.accounts.clear()
        return self.accounts.is_in(banned.implode()).to_numpy()

    def _shared(self, a: int, b: int) -> list[tuple[Gallery, Yardstick]]:
        both = zip(self.galleries, self._yardsticks, strict=True)
        return [(gallery, yardstick) for gallery, yardstick in both if min(gallery.row[[a, b]]) >= 0]

    def _habits(self, a: int, b: int) -> list[Habit]:
        """The rarest first."""
        habits = []
        for gallery, yardstick in self._shared(a, b):
            first, second = gallery.row[[a, b]]
            sides = yardstick.play(self.accounts[a], first), yardstick.play(self.accounts[b], second)
            habits += yardstick.habits(*sides, [first, second])
        return sorted(habits, key=lambda habit: (habit.device, habit.share))

    def _likenesses(self, gallery: Gallery, a: int, b: int) -> tuple[float, float]:
        """Of the pair, and of the first account and its nearest strangers."""
        cohort = self.around.others[a, self._cohort[a] :]
        others = np.append(b, cohort[(cohort >= 0) & (cohort != b) & (gallery.row[cohort] >= 0)])
        cosines = gallery.cosines(np.full(len(others), a), others)
        return cosines[0], cosines[1:].mean() if len(others) > 1 else 0.0

    def _reasons(self, a: int, b: int) -> list[str]:
        reasons = []
        if self._banned[a] != self._banned[b]:
            banned, free = self.accounts.gather([a, b] if self._banned[a] else [b, a])
            reasons.append(f"Likely ban evasion: {free} plays like {banned}, which is banned")
        views = [gallery for gallery, _ in self._shared(a, b)]
        strongest = max(views, key=lambda gallery: gallery.say * gallery.standardised(np.array([a]), np.array([b]))[0])
        pair, strangers = self._likenesses(strongest, a, b)
        signal = strongest.portraits.signal
        reasons.append(
            f"They play alike: their likeness in {signal} is {pair:.2f} (nearest strangers: {strangers:.2f})"
        )
        for habit in self._habits(a, b)[:2]:
            if habit.share <= RARE_HABIT:
                reasons.append(
                    f"Alike in {habit.name}: {habit.closer or 'none'} of {habit.others} other accounts came as close"
                )
        return reasons[:3]

    def _pictures(self, a: int, b: int) -> list[Picture]:
        names = self.accounts.gather([a, b]).to_list()
        rows = []
        for gallery, yardstick in self._shared(a, b):
            played = [str(len(yardstick.play("", row).sessions)) for row in gallery.row[[a, b]]]
            likenesses = [f"{value:.2f}" for value in self._likenesses(gallery, a, b)]
            rows.append([gallery.portraits.signal, *played, *likenesses])
        header = ["Signal", *(f"Sessions of {name}" for name in names), "Likeness", "Nearest strangers"]
        caption = "Likeness is 1 for identical play and about 0 for two accounts picked at random."
        sides = Card(title="Side by side", caption=caption, header=header, rows=rows)
        caption = f"For each habit, the other accounts that are as close to {names[0]} as the second account is."
        habits = habit_pictures(self._habits(a, b), "Habits that they share", "Others as close", caption)
        return [sides, *habits, *self._graph(a, b)]

    def _graph(self, a: int, b: int) -> list[Picture]:
        members = np.flatnonzero(np.isin(self.person, self.person[[a, b]]) & (self.person > 0))
        nodes = list(dict.fromkeys([a, b, *members.tolist()]))[:MOST_IN_A_GRAPH]
        inside = self.links.filter(pl.col("a").is_in(nodes), pl.col("b").is_in(nodes)).select("a", "b", "score")
        edges = [(nodes.index(one), nodes.index(other), score) for one, other, score in inside.rows()]
        names = self.accounts.gather(nodes).to_list()
        graph = Network(title="Linked accounts", nodes=names, edges=edges, focus=[0, 1], names_others=True)
        return [graph] if edges else []
