"""Sessions against their accounts, in one view: alone, in parts, and pooled with their neighbours."""

import math
from functools import cached_property

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.detectors.identity.calibration import (
    FEWEST_ACCOUNTS,
    FEWEST_EXAMPLES,
    STRANGER_ODDS,
    Calibration,
    Cohort,
    Tail,
)
from playtell.detectors.identity.pairing import positions
from playtell.detectors.identity.portraits import Portraits, when_played
from playtell.detectors.identity.profiles import Pieces, Profiles
from playtell.detectors.identity.rehearsal import MOST_DOUBTED
from playtell.detectors.identity.vectors import best_splits, pool, runs_of, total
from playtell.signals.segments import each, ranges

LEAST_KNOWN = 2.5
"""Windows of an account's other play, below which its sessions are `unknown`."""
FEWEST_OTHER_SITTINGS = 2
"""Without a history: of two sittings that differ, either could be the owner's."""
OWNER_ODDS = -2.0
"""Log-odds below which play is the owner's, whatever stands around it."""
PART_HANDICAP = 0.7
"""In surprise, for having tried both ends of a session at the moment where they differ most."""


class Judge:
    def __init__(self, scanned: Portraits, history: Portraits | None, calibration: Calibration, dated: bool) -> None:
        self.scanned, self.reference, self.calibration = scanned, history or scanned, calibration
        self._alone, self._dated = history is None, dated
        self.profiles = Profiles(self.reference, np.ones(self.reference.sessions.height, bool))
        self._second_styles: list[Profiles] = []
        self.cohort = Cohort(self.profiles.sums, self.profiles.weights > 0)
        self.account = positions(scanned.accounts, self.reference.accounts)[scanned.account]
        """Each scanned session's account among the reference's, or -1."""

    @property
    def able(self) -> bool:
        return self.cohort.size >= FEWEST_ACCOUNTS and not self.scanned.sessions.is_empty()

    def verdicts(self) -> pl.DataFrame:
        """For each scanned session: `surprise` (NaN if unknown), `odds`, its `cosine` with the account, `change` (where
        the player changed), `part` (1 if the stranger came late, -1 if early, else 0) and `run` (sessions pooled)."""
        scanned, vetted = self.scanned, self._vet_reference()
        whole = vetted if self._alone else self._of_sessions(scanned.sums, scanned.weights, slice(None))
        odds, cosines = self._odds(whole)
        surprise, part = self._surprise(odds), np.zeros(len(odds), np.int8)
        pooled, pooled_odds, run = self._runs(odds)
        split, late_weights = scanned.split_sessions, scanned.sessions["late_weight"].drop_nulls().to_numpy()
        early = self._of_sessions(scanned.sums[split] - scanned.late_sums, scanned.weights[split] - late_weights, split)
        late = self._of_sessions(scanned.late_sums, late_weights, split)
        early_odds, late_odds = self._odds(early)[0], self._odds(late)[0]
        for side, strange, familiar in ((1, late_odds, early_odds), (-1, early_odds, late_odds)):
            changed = (strange > 0) & (familiar < OWNER_ODDS)
            rows = split[changed]
            part[rows], odds[rows] = side, np.fmax(odds[rows], strange[changed])
            surprise[rows] = np.fmax(surprise[rows], self._surprise(strange[changed]) - PART_HANDICAP)
        joined = pooled > surprise
        surprise[joined], odds[joined] = pooled[joined], pooled_odds[joined]
        columns = {"surprise": surprise, "odds": odds, "cosine": cosines, "part": part, "run": run}
        return scanned.sessions.select("account", "session", "change").hstack(pl.DataFrame(columns))

    def strange_parts(self, sessions: np.ndarray, parts: np.ndarray) -> np.ndarray:
        """The vectors of some scanned sessions, or of the `part` of each that `verdicts` names."""
        scanned, cut = self.scanned, np.flatnonzero(parts)
        pieces = scanned.sums[sessions]
        late = scanned.late_sums[np.searchsorted(scanned.split_sessions, sessions[cut])]
        pieces[cut] = np.where(parts[cut, None] > 0, late, pieces[cut] - late)
        return pieces

    def vouching(self, session: int) -> np.ndarray:
        """The reference's sessions that a scanned one is held against."""
        reference, account = self.reference, self.account[session]
        rows = np.arange(*np.searchsorted(reference.account, [account, account + 1]))
        return rows[self.profiles.trusted[rows] & (reference.sitting[rows] != self._own_sitting[session])]

    def _vet_reference(self) -> Pieces:
        """Keep the sessions that do not fit their own accounts out of the profiles. Return all of them as pieces."""
        reference, sitting = self.reference, self.reference.sitting
        self._tails = [self.calibration.tail(self.scanned.weights)]
        changed = self._changed_for_good() if self._alone else np.zeros(len(sitting), bool)
        self.profiles = Profiles(reference, ~changed)
        baseline = self.cohort.baseline(reference.sums, reference.account)
        sizes = reference.weights * _enough_sittings(reference)
        pieces = Pieces(reference.sums, sizes, reference.account, baseline, sitting, sitting)
        odds, _ = self._odds(pieces)
        odd = (odds > STRANGER_ODDS) & ~changed
        minority = 2 * total(sizes * odd, reference.account, len(reference.accounts)) < self.profiles.weights
        doubted = changed | (odd & minority[reference.account])
        self.profiles = Profiles(reference, ~doubted)
        if not self._alone:  # a history is taken to be clean, so its odd sessions are the owner's other way of playing
            self._second_styles = [Profiles(reference, doubted)]
        # A model from other logs may be too strict for these, so the rate is also checked on their own sessions.
        judged = ~np.isnan(odds)
        if judged.sum() >= FEWEST_EXAMPLES:
            self._tails.append(Tail.of(odds[judged & ~doubted if doubted[judged].mean() <= MOST_DOUBTED else judged]))
        return pieces

    def _surprise(self, odds: np.ndarray) -> np.ndarray:
        return np.min([tail.surprise(odds) for tail in self._tails], axis=0)

    def _odds(self, pieces: Pieces) -> tuple[np.ndarray, np.ndarray]:
        """The log-odds of a stranger and the cosine with the account; NaN where too little is known."""

        def against(profiles: Profiles) -> tuple[np.ndarray, np.ndarray]:
            fits, cosines = profiles.compare(pieces)
            enough = (fits.size > 0) & (fits.known >= LEAST_KNOWN)
            return np.where(enough, self.calibration.odds.of(fits), np.nan), np.where(enough, cosines, np.nan)

        odds, cosines = against(self.profiles)
        for style in self._second_styles:
            other = against(style)[0]
            odds = np.where(other < odds, other, odds)
        return odds, cosines

    def _of_sessions(self, sums: np.ndarray, sizes: np.ndarray, sessions: np.ndarray | slice) -> Pieces:
        account = self.account[sessions]
        sizes = sizes * _enough_sittings(self.scanned)[sessions] if self._alone else sizes
        baseline = self.cohort.baseline(sums, account)
        return Pieces(sums, sizes, account, baseline, self._own_sitting[sessions], self.reference.sitting)

    @cached_property
    def _own_sitting(self) -> np.ndarray:
        """The reference's sitting that each scanned session belongs to, or -1."""
        if self._alone:
            return self.scanned.sitting
        key = ["account", "match"]
        known = self.reference.sessions.select(*key, sitting=self.reference.sitting).drop_nulls().unique()
        found = self.scanned.sessions.join(known, on=key, how="left", maintain_order="left")
        return found["sitting"].fill_null(-1).to_numpy()

    @cached_property
    def _in_order(self) -> np.ndarray:
        """The sessions, account by account and earliest first, where all of their order is known."""
        sessions = self.scanned.sessions.with_row_index("row").with_columns(when=when_played(self._dated))
        known = pl.col("when").is_not_null().all() & (pl.col("when").n_unique() > 1)
        sessions = sessions.with_columns(account=self.scanned.account)
        return sessions.filter(known.over("account")).sort("account", "when", "start", "row")["row"].to_numpy()

    def _pooled(self, firsts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Judge ranges of `_in_order` as one piece each. Return each session's range or -1, and the ranges' odds and
        surprises. Owners reach given odds less often in a range than in one session, which pays for picking it."""
        scanned, order = self.scanned, self._in_order
        lengths, count = ends - firsts, len(firsts)
        group = np.full(len(scanned.account), -1)
        rows = order[ranges(firsts, lengths)]
        group[rows] = np.repeat(np.arange(count), lengths)
        sums, account = pool(scanned.sums, group, count), self.account[order[firsts]]
        # The other rounds of a match that the range touches cannot vouch for it either.
        sitting_group = np.full(int(self.reference.sitting.max()) + 2, -1)
        sitting_group[self._own_sitting[rows]] = group[rows]
        apart = sitting_group[self.reference.sitting]
        without = np.where(np.isin(np.arange(count), apart), np.arange(count), -1)
        sizes, baseline = total(scanned.weights, group, count), self.cohort.baseline(sums, account)
        odds, _ = self._odds(Pieces(sums, sizes, account, baseline, without, apart))
        return group, odds, np.where(odds > 0, self._surprise(odds), np.nan)

    def _changed_for_good(self) -> np.ndarray:
        """The sessions from the point on where an account's play stops being like all that came before."""
        scanned, order = self.scanned, self._in_order
        offsets = runs_of(scanned.account[order])
        opens = np.diff(scanned.sitting[order], prepend=-1) != 0
        before = np.cumsum(opens) - each(np.cumsum(opens)[offsets[:-1]], offsets)
        allowed = opens & (before >= FEWEST_OTHER_SITTINGS)
        splits = best_splits(scanned.sums[order], scanned.weights[order], offsets, allowed)
        group, odds, _ = self._pooled(splits[splits >= 0], offsets[1:][splits >= 0])
        return np.append(odds > STRANGER_ODDS, False)[group]

    def _runs(self, odds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The surprise, odds and length of the run of strange sessions that each session is in; NaN and 1 outside."""
        order = self._in_order
        firsts, ends = _strangest_runs(np.nan_to_num(odds[order]), runs_of(self.scanned.account[order]))
        several = ends - firsts > 1
        group, pooled_odds, surprise = self._pooled(firsts[several], ends[several])
        group[~(odds > OWNER_ODDS) | np.isnan(np.append(surprise, math.nan)[group])] = -1
        lengths = np.append(np.bincount(group[group >= 0], minlength=len(surprise)), 1)
        return np.append(surprise, math.nan)[group], np.append(pooled_odds, math.nan)[group], lengths[group]


def _enough_sittings(portraits: Portraits) -> np.ndarray:
    """For each session, whether its account has enough other sittings to outvote it."""
    _, firsts = np.unique(portraits.sitting, return_index=True)
    sittings = np.bincount(portraits.account[firsts])
    return sittings[portraits.account] > FEWEST_OTHER_SITTINGS


@kernel
def _strangest_runs(odds: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each account, the consecutive sessions whose log-odds add up to most."""
    firsts, ends = np.zeros(len(offsets) - 1, np.int64), np.zeros(len(offsets) - 1, np.int64)
    for account in range(len(firsts)):
        best, running, first = 0.0, 0.0, offsets[account]
        for row in range(offsets[account], offsets[account + 1]):
            if running <= 0:
                running, first = 0.0, row
            running += odds[row]
            if running > best:
                best, firsts[account], ends[account] = running, first, row + 1
    return firsts, ends
