"""Evidence that two accounts are one person, and what to tell a moderator about it."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl
from msgspec import structs

from playtell.learning.calibration import REVIEW, levels, score_of
from playtell.learning.neighbours import MOST_EXACT
from playtell.learning.vectors import positions
from playtell.memo import cached_property
from playtell.pictures import Network, Picture, mention
from playtell.prose import Reason, enumerated, reason, reason_lists
from playtell.runner import in_threads
from playtell.scorers import Evidence, Job, calibrated, first_that_holds
from playtell.scorers.identity.contrast import RankedHabit, Yardstick, habit_pictures, pairs_of_accounts
from playtell.scorers.identity.embeddings import Embeddings, IdentityScorer, all_sessions
from playtell.scorers.identity.pairs import Gallery, Neighbourhoods, comparable, joint_weight
from playtell.scorers.identity.presence import Presence, linked_groups
from playtell.scorers.identity.trials import FEWEST_ACCOUNTS, IdentityRecord, IdentitySettings
from playtell.signals.events import when_played
from playtell.signals.meter import duration

CANDIDATES, MOST_CLEAR = 10, 1_000_000
"""Pairs that are listed though they do not stand out: for each account, and about as many in all."""
CROWDED = 1.5
"""Times the usual scale of the null."""
LEAST_EXTENDED = 0.75
"""In surprise. Below this the null is no longer a tail."""
SHORTEST_SITTING = 60
NEARLY_ALL = 0.95
"""Of an account's play. Beside a sitting that holds so much, the others show nothing."""
RARE_HABIT = 0.2
MOST_IN_A_GRAPH = 30
NO_PAIRS = pl.DataFrame(schema={"account_a": pl.String, "account_b": pl.String})


class Aliases(IdentityScorer):
    def compare(self, fitted: IdentityRecord, job: Job, embedded: dict[str, list[Embeddings]]) -> list[Evidence]:
        if links := self.links(fitted, job, embedded):
            rows = named(links.pairs.filter(~pl.col("known")), links.accounts, job)
            return [Evidence(list(embedded), rows, links.explain, links.illustrate)]
        job.notes.append(f"No pair was compared: that takes at least {FEWEST_ACCOUNTS} accounts with enough play.")
        return [Evidence(list(embedded), NO_PAIRS)]

    def links(self, fitted: IdentityRecord, job: Job, embedded: dict[str, list[Embeddings]]) -> "Links | None":
        settings = fitted.settings
        usable = [(each[0], some) for each in embedded.values() if each and len(some := comparable(each[0], settings))]
        if not usable:
            return None
        accounts = pl.concat(job.data.events(name).drawn["account"] for name in embedded).unique(maintain_order=True)
        accounts = accounts.filter(accounts.is_in(pl.concat([some for _, some in usable]).implode()))
        sessions = {name: all_sessions(job.data, name, each) for name, each in embedded.items()}
        return Links(accounts, [Gallery(each, accounts, settings) for each, _ in usable], sessions, job, settings)


def owners_of(accounts: pl.Series, job: Job) -> np.ndarray:
    """A number for each account's listed owner, or -1."""
    owners = job.data.logs.owners
    if owners is None:
        return np.full(len(accounts), -1)
    owners = owners.drop_nulls()
    return np.append(owners["owner"].rank("dense").cast(pl.Int64), -1)[positions(accounts, owners["account"])]


def named(pairs: pl.DataFrame, accounts: pl.Series, job: Job) -> pl.DataFrame:
    """Pairs of positions in `accounts` (`a`, `b`) with their key. The account that was asked about comes first, or else
    the lower ID."""
    first, second = (pl.lit(accounts.gather(pairs[end])) for end in "ab")
    turned = first.ne_missing(job.options.like) & (second.eq_missing(job.options.like) | (second < first))
    pairs = pairs.with_columns(a=pl.when(turned).then("b").otherwise("a"), b=pl.when(turned).then("a").otherwise("b"))
    return pairs.with_columns(account_a=accounts.gather(pairs["a"]), account_b=accounts.gather(pairs["b"]))


def explained(rows: pl.DataFrame, person: np.ndarray, reasons: Callable[[int, int], list[Reason]]) -> pl.DataFrame:
    """`person` is each account's group, or 0."""
    grounds = reason_lists(reasons(a, b) for a, b in rows.select("a", "b").rows())
    return rows.select(grounds, person=people(*(person[rows[end]] for end in "ab")))


def people(first: np.ndarray, second: np.ndarray) -> pl.Expr:
    """The group of each pair whose accounts share one."""
    return pl.when(pl.Series((first == second) & (first > 0))).then(pl.Series(first))


def extended(pairs: pl.DataFrame, accounts: int, settings: IdentitySettings) -> pl.DataFrame:
    """Where aliases are common, the queue goes on for as long as nearly all of it is expected to be true.

    An account with a partner has no room for a false one. The first pair is no sign yet that they are common.
    """
    ends = pl.Series(pairs.select("a", "b").to_numpy().ravel())
    linked = ends.is_first_distinct().cum_sum().gather_every(2, 1).shift(fill_value=0).cast(float)
    false = (accounts - linked) ** 2 / accounts / 2 / (10 ** pl.col("surprise") - 1)
    worth_it = false <= (1 - settings.true_share_to_extend) * ((~pl.col("known")).cum_sum().cast(float) - 1)
    worth_it &= pl.col("surprise") >= LEAST_EXTENDED
    return pairs.with_columns(least=pl.when(worth_it.cum_max(reverse=True)).then(pl.lit("review")))


class Links:
    """Accounts are known by their position in `accounts`."""

    def __init__(
        self,
        accounts: pl.Series,
        galleries: list[Gallery],
        sessions: dict[str, pl.DataFrame],
        job: Job,
        settings: IdentitySettings,
    ) -> None:
        self.accounts, self.galleries, self._sessions, self.job = accounts, galleries, sessions, job
        self._presence = self.presence_of(accounts)
        self.around, self._settings = Neighbourhoods.of(galleries, self._presence), settings
        self._weight = np.max([np.where(each.row >= 0, each.weights[each.row], 0) for each in galleries], axis=0)
        normalised = self.around.normalised(self._weight, settings)
        normalised, self._null = self.around.against_rivals(normalised, galleries, settings)
        pairs, suspect = self._judged(self._candidates(normalised)), pl.col("surprise") >= REVIEW
        self.pairs = extended(pairs.filter(~pl.col("program")), len(accounts), settings)
        """`a`, `b`, whether they are `known` alts, and their evidence, the most suspicious first."""
        programs = pairs.filter(suspect, "program").height
        counts = {
            "Accounts with too little play to be compared": len(job.data.judged) - len(accounts),
            "Links left out because they are known alts": self.pairs.filter(suspect, "known").height,
            "Links left out because a program, not a person, seems to be what the accounts share": programs,
        }
        job.notes.extend(f"{what}: {count:,}." for what, count in counts.items() if count)
        if job.options.like is not None and job.options.like not in accounts:
            job.notes.append(f"{job.options.like} is exempt or has too little play to be compared.")
        if len(accounts) > MOST_EXACT:
            job.notes.append(f"Among more than {MOST_EXACT:,} accounts the search is approximate, and can miss a pair.")

    def presence_of(self, accounts: pl.Series) -> Presence:
        return Presence(self.job.data, self._sessions, accounts)

    def _candidates(self, normalised: np.ndarray) -> pl.DataFrame:
        """Each account's best few, and every pair that could be queued."""
        null, owner = self._null.calibrator, owners_of(self.accounts, self.job)
        few, asked = max(MOST_CLEAR // len(owner), 1), self.accounts.eq_missing(self.job.options.like).to_numpy()

        def of_accounts(accounts: np.ndarray) -> pl.DataFrame:
            order = np.argsort(-normalised[accounts], axis=1, kind="stable")
            raw, others = (np.take_along_axis(each[accounts], order, 1) for each in (normalised, self.around.others))
            known = (owner[others] == owner[accounts, None]) & (owner[accounts, None] >= 0)
            surprise, rank = null(raw), (~known).cumsum(axis=1)
            wanted = (rank <= CANDIDATES) & ((rank <= few) | (surprise >= LEAST_EXTENDED) | asked[accounts, None])
            wanted = ~np.isnan(raw) & (wanted | (surprise >= min(levels(self.job.options.false_alarms)[0], REVIEW)))
            a, b = np.sort([accounts[np.nonzero(wanted)[0]], others[wanted]], axis=0)
            return pl.DataFrame({"a": a, "b": b, "raw": raw[wanted], "known": known[wanted]})

        pairs = pl.concat(in_threads(of_accounts, np.array_split(np.arange(len(owner)), 1 + len(owner) // 10_000)))
        return calibrated(pairs.unique(["a", "b"], keep="first").sort(-pl.col("raw"), "a", "b"), null)

    def _judged(self, pairs: pl.DataFrame) -> pl.DataFrame:
        a, b, settings = pairs["a"].to_numpy(), pairs["b"].to_numpy(), self._settings
        least_play = self._weight[[a, b]].min(axis=0)
        weak = joint_weight(self.galleries, a, b) < settings.separation_to_flag
        crowded = self._null.scale > CROWDED * settings.null_scale
        alike = (pairs["surprise"] >= LEAST_EXTENDED).to_numpy()
        blinds = {
            "There are too few accounts to know how alike strangers are": len(self.accounts) < settings.fewest_to_clear,
            "So many accounts look alike in these logs that a true pair would not stand out": crowded,
            "They are alike, but in these logs strangers often are too": weak & alike,
            "One of them has too little play to say": least_play < settings.size_to_clear,
        }
        cap = first_that_holds(self._caps(a, b, weak))
        return pairs.with_columns(cap=cap, blind=first_that_holds(blinds), program=self.share_a_program(a, b))

    def _caps(self, a: np.ndarray, b: np.ndarray, weak: np.ndarray) -> dict[str, np.ndarray]:
        steady = np.any([each.too_steady(a, b) for each in self.galleries], axis=0)
        least_play, once = self._weight[[a, b]].min(axis=0), (self._sittings < self._settings.fewest_sittings)
        return {
            "they vary less than most people do, so they may share a program and not a person": steady,
            "strangers often look alike in these logs": weak,
            "one of them has very little play to go by": least_play < self._settings.solid_weight,
            "each may be known from one sitting, in which the device cannot be told from the person": once[a] & once[b],
        }

    def is_solid(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Whether their likeness can bear out a link that has other evidence, which rules out most strangers."""
        return ~np.any(list(self._caps(a, b, np.zeros(len(a), bool)).values()), axis=0)

    def share_a_program(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        bots = np.zeros(len(self.accounts), bool)
        if (findings := self.job.earlier("bots")) is not None:
            suspects = findings.filter(pl.col("score") >= score_of(pl.lit(REVIEW)))["account"]
            bots |= self.accounts.is_in(suspects.implode()).to_numpy()
        return np.any([bots[a] & bots[b], *(each.identical(a, b) for each in self.galleries)], axis=0)

    @cached_property
    def _sittings(self) -> np.ndarray:
        """The most that any signal shows. Undated sessions of seconds, such as typed lines, may all be one."""
        counts = np.zeros(len(self.accounts), np.int64)
        for gallery in self.galleries:
            played = gallery.embeddings
            sessions = played.sessions.with_columns(sitting=played.sitting, number=played.account)
            lasting = (pl.col("end") - pl.col("start")).sum().over("sitting")
            when = when_played(self.job.data.events(played.signal).source.dated)
            apart = when.is_not_null() | pl.col("end").is_null()
            share = pl.col("weight").sum().over("sitting") / pl.col("weight").sum().over("number")
            sessions = sessions.with_columns(share=share)
            counted = (pl.col("share") >= NEARLY_ALL) | (pl.col("share").max().over("number") < NEARLY_ALL)
            sittings = sessions.filter(counted, apart | (lasting >= SHORTEST_SITTING)).unique("sitting")["number"]
            own = np.append(np.bincount(sittings, minlength=len(played.accounts)), 0)
            counts = np.maximum(counts, own[gallery.row])
        return counts

    def explain(self, rows: pl.DataFrame) -> pl.DataFrame:
        links = pl.concat([self.pairs.filter("known").select("a", "b"), rows.select("a", "b")])
        return explained(rows, linked_groups(links.rows(), len(self.accounts), self._presence), self.reasons)

    def illustrate(self, rows: pl.DataFrame, findings: pl.DataFrame) -> list[list[Picture]]:
        played = self.pictures(rows.select("a", "b").rows())
        return [own + graph for own, graph in zip(played, graphs(findings, rows), strict=True)]

    @cached_property
    def _yardsticks(self) -> list[Yardstick]:
        return [Yardstick(gallery.embeddings) for gallery in self.galleries]

    def signals_of(self, a: int, b: int) -> list[str]:
        return [gallery.embeddings.signal for gallery in self.galleries if min(gallery.row[[a, b]]) >= 0]

    def _habits(self, a: int, b: int) -> list[RankedHabit]:
        """The rarest first."""
        habits = []
        for gallery, yardstick in zip(self.galleries, self._yardsticks, strict=True):
            if min(ends := [gallery.row[a], gallery.row[b]]) >= 0:
                first, second = (gallery.embeddings.sketch(gallery.embeddings.sessions_of(end)) for end in ends)
                habits += yardstick.habits(first, second, ends)
        return sorted(habits, key=lambda habit: (habit.device, habit.share))

    def reasons(self, a: int, b: int) -> list[Reason]:
        habits = [
            reason(
                "They are alike in {}: {} of {} others come as close", habit.name, habit.closer or "none", habit.others
            )
            for place, habit in enumerate(self._habits(a, b)[:2])
            if habit.share <= RARE_HABIT or not place
        ]
        return [*habits[:1], self._closeness(a, b), *self._succession(a, b), *habits[1:]]

    def pictures(self, pairs: Sequence[Sequence[int]]) -> list[list[Picture]]:
        names = [[self.accounts[int(end)] for end in pair] for pair in pairs]
        played = pairs_of_accounts(self.job.data, [gallery.embeddings for gallery in self.galleries], names)
        caption = f"For each habit, the other accounts that are as close to {mention(0)} as {mention(1)} is."
        for own, pair, accounts in zip(played, pairs, names, strict=True):
            habits = habit_pictures(self._habits(*pair), "How alike their habits are", "Others as close", caption)
            own[3:3] = [structs.replace(picture, accounts=accounts) for picture in habits]
        return played

    def _closeness(self, a: int, b: int) -> Reason:
        signals = enumerated(self.signals_of(a, b))
        # A pair is listed because one end at least has the other among its neighbours.
        ranks = [np.append(self.around.others[one] == other, True).argmax() + 1 for one, other in ((a, b), (b, a))]
        if max(ranks) == 1:
            return reason(
                "Judged by {}, each is the other's closest match among {} accounts", signals, f"{len(self.accounts):,}"
            )
        one, other = (self.accounts[end] for end in ([a, b] if ranks[0] <= ranks[1] else [b, a]))
        place = "the closest match" if min(ranks) == 1 else f"one of the {min(ranks)} closest matches"
        return reason(
            "Judged by {}, {account} is {} to {account} among {} accounts",
            signals,
            place,
            f"{len(self.accounts):,}",
            accounts=[other, one],
        )

    def _succession(self, a: int, b: int) -> list[Reason]:
        for old, new in (a, b), (b, a):
            if (pause := self._spans[new, 0] - self._spans[old, 1]) > 0:
                template = "{account} was first seen {} after {account} was last seen"
                return [reason(template, duration(pause), accounts=[self.accounts[new], self.accounts[old]])]
        return []

    @cached_property
    def _spans(self) -> np.ndarray:
        """Each account's first and last moments, or NaN where the logs have no dates."""
        dated = [g.embeddings for g in self.galleries if self.job.data.events(g.embeddings.signal).source.dated]
        if not dated:
            return np.full((len(self.accounts), 2), np.nan)
        sessions = pl.concat([embeddings.all_sessions for embeddings in dated])
        spans = sessions.group_by("account").agg(pl.col("start").min(), pl.col("end").max())
        spans = self.accounts.to_frame("account").join(spans, on="account", how="left", maintain_order="left")
        return spans.select("start", "end").to_numpy()


def graphs(findings: pl.DataFrame, pairs: pl.DataFrame) -> list[list[Picture]]:
    """For each pair, the links of the person that it is part of, if there are more than its own."""
    members: dict[int | None, list[str]] = defaultdict(list)
    links, people = defaultdict(list), {}
    linked = findings.filter(pl.col("verdict").is_in(["flagged", "review"]))
    for one, other, person, score in linked.select(*NO_PAIRS.columns, "person", "score").iter_rows():
        links[one].append((other, score))
        if person:
            people[one] = people[other] = person
            members[person] += [one, other]

    def graph(first: str, second: str) -> list[Picture]:
        group = dict.fromkeys([first, second, *members[people.get(first)], *members[people.get(second)]])
        nodes = list(group)[:MOST_IN_A_GRAPH]
        edges = [
            (at, nodes.index(other), score)
            for at, one in enumerate(nodes)
            for other, score in links[one]
            if other in nodes
        ]
        linked_accounts = Network(title="Linked accounts", nodes=nodes, edges=edges, focus=[0, 1], names_others=True)
        return [linked_accounts] if len(edges) > 1 else []

    return [graph(*pair) for pair in pairs.select(NO_PAIRS.columns).rows()]
