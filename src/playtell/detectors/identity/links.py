"""Which pairs of accounts are linked, and into which groups."""

import math
from functools import cached_property

import numpy as np
import polars as pl

from playtell.detectors.base import Job
from playtell.detectors.identity.calibration import SEPARATION_TO_FLAG
from playtell.detectors.identity.groups import linked_groups
from playtell.detectors.identity.pairing import Gallery, Neighbourhoods, joint_say, positions
from playtell.detectors.identity.presence import Presence
from playtell.detectors.verdicts import decide, is_suspect, levels

CANDIDATES = 10
TRUE_SHARE_TO_EXTEND = 0.9
SOLID_WEIGHT = 0.9
"""With fewer windows than this in every signal, an account's links stop at `review`."""

# Strangers' standing has nearly the same exponential tail on every signal, however many accounts there are.
USUAL_ONSET, USUAL_SCALE = 4.1, 1.4
"""An account has half a false link above the onset, and e times fewer for each scale beyond."""
FEW_ACCOUNTS, LEAST_REACH = 12, 0.7
"""Among few accounts the cohort is no tail of the nearest but most of everybody, and strangers stand out less."""


def false_links(standing: np.ndarray, accounts: int) -> np.ndarray:
    """The natural logarithm of the number of strangers that an account is expected to have at this standing."""
    reach = max(accounts / (accounts + FEW_ACCOUNTS), LEAST_REACH)
    return math.log(0.5) - (standing / reach - USUAL_ONSET) / USUAL_SCALE


def owners_of(accounts: pl.Series, job: Job) -> np.ndarray:
    """A number for each account's listed owner, or -1."""
    owners = job.data.logs.owners
    if owners is None:
        return np.full(len(accounts), -1)
    owners = owners.drop_nulls(["account", "owner"]).unique("account", keep="first", maintain_order=True)
    return np.append(owners["owner"].rank("dense").cast(pl.Int64), -1)[positions(accounts, owners["account"])]


class Links:
    """Accounts are known by their position in `accounts`."""

    def __init__(self, accounts: pl.Series, galleries: list[Gallery], presence: Presence, job: Job) -> None:
        self.accounts, self.galleries, self._presence, self.job = accounts, galleries, presence, job
        self.around = Neighbourhoods.of(galleries, presence)
        self._weight = np.max([np.where(each.row >= 0, each.weights[each.row], 0) for each in galleries], axis=0)
        standing, self.cohort = self.around.standing(self._weight)
        judged = self._judged(self._candidates(standing))
        self.of_programs = judged.filter(is_suspect(), "program").height
        self.pairs = self._extended(judged.filter(~pl.col("program")))
        """`a`, `b`, `score`, `verdict` and `known` (listed alts), the most suspicious first."""

    @cached_property
    def linked(self) -> pl.DataFrame:
        return self.pairs.filter(is_suspect() | pl.col("known"))

    @cached_property
    def person(self) -> np.ndarray:
        """Each account's group, or 0."""
        return linked_groups(self.linked.select("a", "b").iter_rows(), len(self.accounts), self._presence)

    def doubts(self, a: np.ndarray, b: np.ndarray) -> dict[str, np.ndarray]:
        """Each reason for stopping at `review`, with the pairs that it holds for."""
        steady = np.any([each.too_steady(a, b) for each in self.galleries], axis=0)
        weak = joint_say(self.galleries, a, b) < SEPARATION_TO_FLAG
        return {
            "They vary less than most people do, so they may share a program and not a person": steady,
            "Strangers often look alike in these logs, so look for other evidence": weak,
            "One of them has very little play to go by": self._weight[[a, b]].min(axis=0) < SOLID_WEIGHT,
        }

    def _candidates(self, standing: np.ndarray) -> pl.DataFrame:
        """Each account's best few, and every pair at `review` or above."""
        order = np.argsort(-standing, axis=1, kind="stable")
        standing, others = (np.take_along_axis(each, order, axis=1) for each in (standing, self.around.others))
        log_false, owner = false_links(standing, len(self.accounts)), owners_of(self.accounts, self.job)
        known = (owner[others] == owner[:, None]) & (owner[:, None] >= 0)
        suspect = log_false <= -levels(self.job.options.false_alarms)[0] * math.log(10)
        wanted = ~np.isnan(standing) & (suspect | ((~known).cumsum(axis=1) <= CANDIDATES))
        ends = np.sort([np.nonzero(wanted)[0], others[wanted]], axis=0)
        pairs = pl.DataFrame({"a": ends[0], "b": ends[1], "log_false": log_false[wanted], "known": known[wanted]})
        return pairs.unique(["a", "b"], keep="first", maintain_order=True)

    def _judged(self, pairs: pl.DataFrame) -> pl.DataFrame:
        a, b = pairs["a"].to_numpy(), pairs["b"].to_numpy()
        suspected = self.accounts.is_in(self.job.programs.implode()).to_numpy()
        pairs = pairs.with_columns(
            surprise=np.logaddexp(0, -pairs["log_false"].to_numpy()) / math.log(10),
            capped=np.any([*self.doubts(a, b).values()], axis=0),
            program=np.any([suspected[a] & suspected[b], *(each.identical(a, b) for each in self.galleries)], axis=0),
        )
        return decide(pairs, ["a", "b"], self.job.options.false_alarms)

    def _extended(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Where aliases are common, the queue goes on for as long as nearly all of it is expected to be true."""
        expected = np.exp(pairs["log_false"].to_numpy()) * len(self.accounts) / 2
        worth_it = np.flatnonzero(expected <= (1 - TRUE_SHARE_TO_EXTEND) * (~pairs["known"]).cum_sum().to_numpy())
        extended = (pl.int_range(pl.len()) <= worth_it.max(initial=-1)) & (pl.col("verdict") == "clear")
        return pairs.with_columns(verdict=pl.when(extended).then(pl.lit("review")).otherwise("verdict"))
