"""Aliases by behaviour, and by logins together with it where the logs have them.

It is record linkage (Fellegi and Sunter, 1969), with three explanations: one person, housemates, strangers.
`identifiers`, `timing` and `names` each compare pairs and give two likelihood ratios against strangers, in the columns
`<aspect>_one` and `<aspect>_house`. `evidence` multiplies them with that of behaviour.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import polars as pl

from playtell.learning.calibration import REVIEW
from playtell.learning.vectors import positions
from playtell.memo import cached_property
from playtell.pictures import Picture, Strip
from playtell.prose import Reason, reason_lists
from playtell.scorers import Evidence, Job
from playtell.scorers.identity.aliases import (
    LEAST_EXTENDED,
    NO_PAIRS,
    Aliases,
    Links,
    graphs,
    named,
    owners_of,
    people,
)
from playtell.scorers.identity.embeddings import Embeddings
from playtell.scorers.identity.logins import telling
from playtell.scorers.identity.logins.evidence import weighed_pairs
from playtell.scorers.identity.logins.model import LoginModel, LoginSettings, learn
from playtell.scorers.identity.pairs import Gallery, fused_likeness, joint_weight
from playtell.scorers.identity.presence import linked_groups
from playtell.scorers.identity.trials import IdentityRecord
from playtell.signals.logins import logins_of

KEY = NO_PAIRS.columns
LEAST_CANDIDATE = 0.3
"""In surprise: what behaviour alone gives every second account."""


@dataclass(frozen=True)
class AliasRecord(IdentityRecord):
    logins: LoginModel | None = None


class AliasesAndLogins(Aliases):
    record = AliasRecord

    def signals(self, job: Job) -> list[str]:
        return super().signals(job) + ["logins"] * job.data.has("logins")

    def fit(self, job: Job) -> AliasRecord:
        return _with_logins(AliasRecord(**vars(super().fit(job))), job)

    def adapt(self, fitted: IdentityRecord, job: Job) -> list[Evidence]:
        return self.score(_with_logins(cast(AliasRecord, fitted), job), job)

    def compare(self, fitted: IdentityRecord, job: Job, embedded: dict[str, list[Embeddings]]) -> list[Evidence]:
        model = cast(AliasRecord, fitted).logins
        if not (model and job.data.has("logins")):
            return super().compare(fitted, job, embedded)
        fused = _Fused(job, model, self.links(fitted, job, embedded), embedded, fitted)
        return [Evidence([*embedded, "logins"], fused.rows, fused.explain, fused.illustrate)]


def _with_logins(record: AliasRecord, job: Job) -> AliasRecord:
    """Logins need no labels, so a model that never saw any learns them from the scanned logs."""
    if record.logins or not job.data.has("logins"):
        return record
    return replace(record, logins=learn(logins_of(job.data), LoginSettings()))


class _Fused:
    """A pair has a row `by_logins`, in which behaviour is one aspect. Where behaviour alone accuses, that row stays
    beside it, unless the two talk: whoever hides behind another address is found as without logins."""

    def __init__(
        self,
        job: Job,
        model: LoginModel,
        links: Links | None,
        embedded: dict[str, list[Embeddings]],
        fitted: IdentityRecord,
    ) -> None:
        self._job, self._links, self._logins, self._settings = job, links, logins_of(job.data), fitted.settings
        self._embedded, accounts = embedded, self._logins.accounts["account"]
        self._alike = named(links.pairs, links.accounts, job) if links else NO_PAIRS.with_columns(surprise=0.0)
        candidates = self._alike.filter(pl.col("surprise") >= LEAST_CANDIDATE)
        rows = weighed_pairs(job, model, candidates, self._behaviour if links else None)
        a, b = (owners_of(accounts, job)[rows[end]] for end in "ab")
        rows = named(rows, accounts, job).with_columns(known=(a == b) & (a >= 0), by_logins=True)
        if links:
            accuses = (pl.col("surprise") >= REVIEW) | pl.col("least").is_not_null()
            accusing = self._alike.filter(accuses).join(rows.filter(timing="talk"), KEY, "anti")
            alone = pl.concat([accusing, self._alike.filter(~accuses).join(rows, KEY, "anti")])
            rows = pl.concat([rows, alone.with_columns(by_logins=False)], how="diagonal_relaxed")
        elif known := rows.filter("known", pl.col("surprise") >= REVIEW).height:
            job.notes.append(f"Links left out because they are known alts: {known:,}.")
        self._known = rows.filter("known").select(KEY)
        self.rows = rows.filter(~pl.col("known")).with_columns(weight=0.0)

    @cached_property
    def _galleries(self) -> list[Gallery]:
        """Of habits alone, since housemates share a mouse and a keyboard."""
        assert self._links
        return [
            each
            if (own := self._embedded[each.embeddings.signal][-1]) is each.embeddings
            else Gallery(own, self._links.accounts, self._settings)
            for each in self._links.galleries
        ]

    def _behaviour(self, first: pl.Series, second: pl.Series) -> pl.DataFrame:
        assert self._links
        a, b = (positions(end, self._links.accounts) for end in (first, second))
        compared = (a >= 0) & (b >= 0)
        compared[compared] = joint_weight(self._galleries, a[compared], b[compared]) > 0
        compared[compared] = ~self._links.share_a_program(a[compared], b[compared])
        a, b = a[compared], b[compared]
        likeness, solid = np.full(len(first), np.nan), np.zeros(len(first), bool)
        likeness[compared] = fused_likeness(self._galleries, a, b)
        solid[compared] = self._links.is_solid(a, b)
        ends = pl.DataFrame([first.alias(KEY[0]), second.alias(KEY[1])])
        close = self._alike.filter(pl.col("surprise") >= LEAST_EXTENDED, pl.col("cap").is_null())
        close = close.select(account_a=pl.min_horizontal(KEY), account_b=pl.max_horizontal(KEY), surprise="surprise")
        surprise = ends.join(close, KEY, "left", maintain_order="left")["surprise"]
        return pl.DataFrame({"likeness": likeness, "solid": solid, "surprise": surprise}).fill_nan(None)

    def explain(self, rows: pl.DataFrame) -> pl.DataFrame:
        links = pl.concat([self._known, rows.select(KEY).unique(maintain_order=True)])
        accounts = pl.concat(links.get_columns()).unique(maintain_order=True).alias("account")
        ends = zip(*(positions(end, accounts).tolist() for end in links), strict=True)
        person = linked_groups(ends, len(accounts), self._links.presence_of(accounts) if self._links else None)
        pairs = list(zip(map(frozenset, rows.select(KEY).rows()), rows.iter_rows(named=True), strict=True))
        logged = {pair: self._reasons(row) for pair, row in pairs if row["by_logins"]}
        # A shared identifier is said first even where play weighs more, since a moderator can check it.
        sharing = {pair: logged[pair][:1] for pair, row in pairs if row["by_logins"] and telling.shares(row)}
        grounds = [
            logged[pair]
            if row["by_logins"]
            else sharing.get(pair, []) + cast(Links, self._links).reasons(row["a"], row["b"])
            for pair, row in pairs
        ]
        numbers = (person[positions(rows[end], accounts)] for end in KEY)
        return rows.select(reason_lists(grounds), person=people(*numbers))

    def _reasons(self, row: telling.Row) -> list[Reason]:
        newer, older = (row[end] for end in (KEY if row["newer"] == row["a"] else KEY[::-1]))
        compared = self._compared(row["a"], row["b"])
        return telling.reasons(row, older, newer, self._links.signals_of(*compared) if self._links and compared else [])

    def _compared(self, a: int, b: int) -> Sequence[int]:
        """The positions of two accounts of the logins among those that behaviour compares, if it compares them."""
        if not self._links or min(ends := self._positions[[a, b]].tolist()) < 0:
            return ()
        return ends if self._links.signals_of(*ends) else ()

    @cached_property
    def _positions(self) -> np.ndarray:
        return positions(self._logins.accounts["account"], cast(Links, self._links).accounts)

    def illustrate(self, rows: pl.DataFrame, findings: pl.DataFrame) -> list[list[Picture]]:
        numbers = list(
            zip(*(positions(rows[end], self._logins.accounts["account"]).tolist() for end in KEY), strict=True)
        )
        logged = [pair for pair in numbers if min(pair) >= 0]
        drawn = dict(zip(logged, telling.pictures(self._logins, logged), strict=True)) if logged else {}
        ends = rows.select("a", "b", "by_logins").rows()
        compared = [self._compared(a, b) if by_logins else (a, b) for a, b, by_logins in ends]
        behaviour = iter(self._links.pictures([each for each in compared if each]) if self._links else ())
        shown = []
        for pair, both, graph in zip(numbers, compared, graphs(findings, rows), strict=True):
            own, played = drawn.get(pair, []), next(behaviour, []) if both else []
            # Logins say better than play does when they were online.
            online = any(isinstance(each, Strip) for each in own)
            shown.append([*own, *(each for each in played if not (online and isinstance(each, Strip))), *graph])
        return shown
