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
    Fits,
    Tail,
)
from playtell.detectors.identity.pairing import positions
from playtell.detectors.identity.portraits import Portraits, when_played
from playtell.detectors.identity.rehearsal import MOST_DOUBTED
from playtell.detectors.identity.space import SKETCH_WIDTH
from playtell.detectors.identity.vectors import best_splits, cosine, dots, likeness, offsets_of, pool, squares, total

LEAST_KNOWN = 2.5
"""Windows of an account's other play, below which its sessions are `unknown`."""
FEWEST_OTHER_SITTINGS = 2
"""Without a history: of two sittings that differ, either could be the owner's."""
OWNER_ODDS = -2.0
"""Log-odds below which play is the owner's, whatever stands around it."""
PART_HANDICAP = 0.7
"""In surprise, for having tried both ends of a session at the moment where they differ most."""


class Profiles:
    """What each account is like, going by its trusted sessions."""

    def __init__(self, portraits: Portraits, trusted: np.ndarray) -> None:
        self.portraits, self.trusted = portraits, trusted
        count = len(portraits.accounts)
        self.sums = pool(portraits.sums, portraits.account, count, trusted)
        self.weights = total(portraits.weights * trusted, portraits.account, count)

    def compare(
        self, pieces: np.ndarray, account: np.ndarray, groups: np.ndarray, without: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each piece's cosine with an account, and the weight behind that.

        `groups` numbers the sessions that the profiles were made of; each piece's account is taken `without` one group.
        """
        count, rows = int(groups.max(initial=-1)) + 1 if (without >= 0).any() else 0, np.arange(len(pieces))
        groups = groups if count else np.full(len(groups), -1)
        apart = pool(self.portraits.sums, groups, count, self.trusted)
        dot = dots(pieces, rows, self.sums, account) - dots(pieces, rows, apart, without)
        square = squares(self.sums)[account] + np.append(squares(apart), 0)[without]
        square -= 2 * dots(self.sums, account, apart, without)
        left_out = np.append(total(self.portraits.weights * self.trusted, groups, count), 0)[without]
        return cosine(dot, squares(pieces), square), np.where(account >= 0, self.weights[account] - left_out, 0)


class Judge:
    def __init__(self, scanned: Portraits, history: Portraits | None, calibration: Calibration, dated: bool) -> None:
        self.scanned, self.reference, self.calibration = scanned, history or scanned, calibration
        self._alone, self._dated = history is None, dated
        self.profiles = Profiles(self.reference, np.ones(self.reference.sessions.height, bool))
        self._cohort = Cohort(self.profiles.sums, self.profiles.weights > 0)
        self.account = positions(scanned.accounts, self.reference.accounts)[scanned.account]
        """Each scanned session's account among the reference's, or -1."""

    @property
    def able(self) -> bool:
        return self._cohort.size >= FEWEST_ACCOUNTS and bool(self.scanned.weights.any())

    def verdicts(self) -> pl.DataFrame:
        """For each scanned session: `surprise` (NaN if unknown), `odds`, its `cosine` with the account, `change` (the
        start of the stranger's part), `part` (1 if that is the late one, -1 if the early, else 0) and `run` (the number
        of sessions pooled)."""
        scanned, sessions = self.scanned, np.arange(self.scanned.sessions.height)
        baseline = self._vet_reference()
        if not self._alone:
            baseline = self._cohort.baseline(scanned.sums, self.account)
        odds, cosines = self._session_odds(scanned.sums, scanned.weights, sessions, baseline)
        surprise, part, run = self._surprise(odds), np.zeros(len(odds), np.int8), np.ones(len(odds), np.int64)
        pooled, pooled_odds, lengths = self._runs(odds)
        late, late_weights = scanned.split_sessions, scanned.sessions["late_weight"].drop_nulls().to_numpy()
        late_odds, _ = self._session_odds(scanned.late_sums, late_weights, late)
        early_odds, _ = self._session_odds(
            scanned.sums[late] - scanned.late_sums, scanned.weights[late] - late_weights, late
        )
        for side, strange, familiar in ((1, late_odds, early_odds), (-1, early_odds, late_odds)):
            changed = (strange > 0) & (familiar < OWNER_ODDS)
            rows = late[changed]
            part[rows], odds[rows] = side, np.fmax(odds[rows], strange[changed])
            surprise[rows] = np.fmax(surprise[rows], self._surprise(strange[changed]) - PART_HANDICAP)
        joined = pooled > surprise
        surprise[joined], odds[joined], run[joined] = pooled[joined], pooled_odds[joined], lengths[joined]
        columns = {"surprise": surprise, "odds": odds, "cosine": cosines, "part": part, "run": np.fmax(run, lengths)}
        return scanned.sessions.select("account", "session", "change").hstack(pl.DataFrame(columns))

    def strange_parts(self, sessions: np.ndarray, parts: np.ndarray) -> np.ndarray:
        """The vectors of some scanned sessions, or of the `part` of each that `verdicts` names."""
        scanned, cut = self.scanned, np.flatnonzero(parts)
        pieces = scanned.sums[sessions]
        late = scanned.late_sums[np.searchsorted(scanned.split_sessions, sessions[cut])]
        pieces[cut] = np.where(parts[cut, None] > 0, late, pieces[cut] - late)
        return pieces

    def sketches(self, session: int) -> tuple[np.ndarray, np.ndarray]:
        """Of a scanned session and of its account's trusted other play, by habit and direction."""
        reference, account = self.reference, self.account[session]
        rows = np.arange(*np.searchsorted(reference.account, [account, account + 1]))
        rows = rows[self.profiles.trusted[rows] & (reference.sitting[rows] != self._own_sitting[session])]
        play = self.scanned.sketches[session] / self.scanned.weights[session]
        usual = reference.sketches[rows].sum(axis=0) / reference.weights[rows].sum()
        return play.reshape(-1, SKETCH_WIDTH), usual.reshape(-1, SKETCH_WIDTH)

    def _vet_reference(self) -> np.ndarray:
        """Stop trusting the sessions that do not fit their own accounts. Return the reference's baselines."""
        reference = self.reference
        baseline = self._cohort.baseline(reference.sums, reference.account)
        self._tails = [self.calibration.tail(self.scanned.weights[self.scanned.weights > 0])]
        changed = self._changed_for_good() if self._alone else np.zeros(len(baseline), bool)
        self.profiles = Profiles(reference, ~changed)
        cosines, known = self.profiles.compare(reference.sums, reference.account, reference.sitting, reference.sitting)
        odds = self._odds(cosines, baseline, reference.weights, known)
        odds[_sittings_an_account(reference) <= FEWEST_OTHER_SITTINGS] = np.nan
        doubted = odds > STRANGER_ODDS
        doubted &= (
            2
            * total(reference.weights * doubted * ~changed, reference.account, len(reference.accounts))[
                reference.account
            ]
            < self.profiles.weights[reference.account]
        )
        doubted |= changed
        self.profiles = Profiles(reference, ~doubted)
        # A model from other logs may be too strict for these, so the rate is also checked on their own sessions.
        judged = ~np.isnan(odds)
        if judged.sum() >= FEWEST_EXAMPLES:
            self._tails.append(Tail.of(odds[judged & ~doubted if doubted[judged].mean() <= MOST_DOUBTED else judged]))
        return baseline

    def _surprise(self, odds: np.ndarray) -> np.ndarray:
        return np.min([tail.surprise(odds) for tail in self._tails], axis=0)

    def _odds(self, cosines: np.ndarray, baseline: np.ndarray, sizes: np.ndarray, known: np.ndarray) -> np.ndarray:
        odds = self.calibration.odds.of(Fits(likeness(cosines) - baseline, sizes, known))
        return np.where((sizes > 0) & (known >= LEAST_KNOWN), odds, np.nan)

    def _session_odds(
        self, pieces: np.ndarray, sizes: np.ndarray, sessions: np.ndarray, baseline: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The odds and cosines of pieces of the scanned `sessions`."""
        account = self.account[sessions]
        baseline = self._cohort.baseline(pieces, account) if baseline is None else baseline
        cosines, known = self.profiles.compare(pieces, account, self.reference.sitting, self._own_sitting[sessions])
        if self._alone:
            known[_sittings_an_account(self.scanned)[sessions] <= FEWEST_OTHER_SITTINGS] = 0
        odds = self._odds(cosines, baseline, sizes, known)
        return odds, np.where(np.isnan(odds), np.nan, cosines)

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
        """The sessions with play in them, account by account and earliest first, where all of their order is known."""
        sessions = self.scanned.sessions.with_row_index("row").with_columns(when=when_played(self._dated))
        known = pl.col("when").is_not_null().all() & (pl.col("when").n_unique() > 1)
        sessions = sessions.with_columns(account=self.scanned.account).filter(pl.col("weight") > 0)
        return sessions.filter(known.over("account")).sort("account", "when", "start", "row")["row"].to_numpy()

    def _pooled(self, firsts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Judge ranges of `_in_order` as one piece each. Return each session's range or -1, and the ranges' odds and
        surprises, less what comes of having picked the range."""
        scanned, order = self.scanned, self._in_order
        lengths, count = ends - firsts, len(firsts)
        group = np.full(len(scanned.account), -1)
        rows = order[np.repeat(firsts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())]
        group[rows] = np.repeat(np.arange(count), lengths)
        pieces, account = pool(scanned.sums, group, count), self.account[order[firsts]]
        # The other rounds of a match that the range touches cannot vouch for it either.
        sitting_group = np.full(int(self.reference.sitting.max()) + 2, -1)
        sitting_group[self._own_sitting[rows]] = group[rows]
        apart = sitting_group[self.reference.sitting]
        without = np.where(np.isin(np.arange(count), apart), np.arange(count), -1)
        cosines, known = self.profiles.compare(pieces, account, apart, without)
        odds = self._odds(cosines, self._cohort.baseline(pieces, account), total(scanned.weights, group, count), known)
        choices = np.bincount(scanned.account[order])[scanned.account[order[firsts]]]
        return group, odds, np.where(odds > 0, self._surprise(odds) - np.log10(choices), np.nan)

    def _changed_for_good(self) -> np.ndarray:
        """The sessions from the point on where an account's play stops being like all that came before."""
        scanned, order = self.scanned, self._in_order
        offsets = offsets_of(scanned.account[order])
        opens = np.diff(scanned.sitting[order], prepend=-1) != 0
        before = np.cumsum(opens) - np.repeat(np.cumsum(opens)[offsets[:-1]], np.diff(offsets))
        allowed = opens & (before >= FEWEST_OTHER_SITTINGS)
        splits = best_splits(scanned.sums[order], scanned.weights[order], offsets, allowed)
        group, odds, _ = self._pooled(splits[splits >= 0], offsets[1:][splits >= 0])
        return np.append(odds > STRANGER_ODDS, False)[group]

    def _runs(self, odds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The surprise, odds and length of the run of strange sessions that each session is in; NaN and 1 outside."""
        order = self._in_order
        firsts, ends = _strangest_runs(np.nan_to_num(odds[order]), offsets_of(self.scanned.account[order]))
        several = ends - firsts > 1
        group, pooled_odds, surprise = self._pooled(firsts[several], ends[several])
        group[~(odds > OWNER_ODDS) | np.isnan(np.append(surprise, math.nan)[group])] = -1
        lengths = np.append(np.bincount(group[group >= 0], minlength=len(surprise)), 1)
        return np.append(surprise, math.nan)[group], np.append(pooled_odds, math.nan)[group], lengths[group]


def _sittings_an_account(portraits: Portraits) -> np.ndarray:
    """For each session, the number of its account's sittings that have play in them."""
    played = portraits.weights > 0
    _, firsts = np.unique(portraits.sitting[played], return_index=True)
    return np.bincount(portraits.account[played][firsts], minlength=len(portraits.accounts))[portraits.account]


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
