"""Sessions against their accounts, in one projection: alone, in parts, and pooled with their neighbours."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.learning.calibration import REVIEW, Calibrator
from playtell.learning.vectors import best_splits, cosine, dots, likeness, pool, positions, runs_of, squares, total
from playtell.memo import cached_property
from playtell.scorers.identity.embeddings import Embeddings
from playtell.scorers.identity.trials import (
    FEWEST_ACCOUNTS,
    FEWEST_TRIALS,
    IdentitySettings,
    Impostors,
    TrialResults,
    Trials,
)
from playtell.signals.events import when_played
from playtell.signals.shared.segments import each, ranges

_GENTLY = 4
"""Log-odds over which the limit on a session that is short of `least_odds` halves, so that it still ranks."""


@dataclass(frozen=True)
class Probes:
    """Play to be held against accounts."""

    sums: np.ndarray
    sizes: np.ndarray
    """0 for play that is not to be judged."""
    account: np.ndarray
    """-1 for an account of which nothing is known."""
    baseline: np.ndarray
    without: np.ndarray
    """The group of sessions that may not vouch for each probe, or -1."""
    groups: np.ndarray
    """The group of each session that the enrolment is made of, or -1."""


class _Together(NamedTuple):
    """For each session, of the strange ones that it is pooled with. Alone, its `surprise` is NaN and `sessions` 1."""

    surprise: np.ndarray
    odds: np.ndarray
    size: np.ndarray
    sessions: np.ndarray


class Enrolment:
    """What each account is like, going by its `trusted` sessions."""

    def __init__(self, embeddings: Embeddings, trusted: np.ndarray) -> None:
        self.embeddings, self.trusted = embeddings, trusted
        count = len(embeddings.accounts)
        self.sums = pool(embeddings.sums, embeddings.account, count, trusted)
        self.weights = total(embeddings.weights * trusted, embeddings.account, count)

    def trusting(self, trusted: np.ndarray) -> "Enrolment":
        return self if np.array_equal(trusted, self.trusted) else Enrolment(self.embeddings, trusted)

    def compare(self, probes: Probes) -> tuple[Trials, np.ndarray]:
        """How each probe fits its account, and the cosine between them."""
        judged, rows = probes.sizes > 0, np.arange(len(probes.sums))
        account, without = np.where(judged, probes.account, -1), np.where(judged, probes.without, -1)
        # Only the groups that a probe goes without are summed: most accounts of a chat have too little to be judged.
        used = np.unique(without[without >= 0])
        count, numbers = len(used), np.full(max(without.max(initial=0), probes.groups.max(initial=0)) + 2, -1)
        numbers[used] = np.arange(count)
        without, groups = numbers[without], numbers[probes.groups]
        apart = pool(self.embeddings.sums, groups, count, self.trusted)
        dot = dots(probes.sums, rows, self.sums, account) - dots(probes.sums, rows, apart, without)
        square = squares(self.sums)[account] + np.append(squares(apart), 0)[without]
        square = (square - 2 * dots(self.sums, account, apart, without)).clip(0)
        left_out = np.append(total(self.embeddings.weights * self.trusted, groups, count), 0)[without]
        known = np.where(account >= 0, self.weights[account] - left_out, 0)
        cosines = cosine(dot, squares(probes.sums), square)
        steadiness = np.sqrt(square) / known.clip(1e-9)
        return Trials(likeness(cosines) - probes.baseline, probes.baseline, probes.sizes, known, steadiness), cosines


class Verifier:
    def __init__(
        self,
        scanned: Embeddings,
        history: Embeddings | None,
        results: TrialResults,
        dated: bool,
        settings: IdentitySettings,
    ) -> None:
        self.scanned, self.reference, self.results, self.settings = scanned, history or scanned, results, settings
        self._alone, self._dated = history is None, dated
        self.enrolment = Enrolment(self.reference, np.ones(self.reference.sessions.height, bool))
        self._second_styles: list[Enrolment] = []
        self.impostors = Impostors(self.enrolment.sums, self.enrolment.weights > 0, settings)
        self.account = positions(scanned.accounts, self.reference.accounts)[scanned.account]
        """Each scanned session's account among the reference's, or -1."""
        self.known = np.append(self.enrolment.weights >= settings.least_known, False)
        """For each of the reference's accounts, and for -1, whether there is enough of it to hold play against."""

    @classmethod
    def of(
        cls, scanned: Embeddings, history: Embeddings | None, dated: bool, settings: IdentitySettings
    ) -> "Verifier | None":
        """None where there is not enough to go on."""
        known, projection = len((history or scanned).accounts), scanned.projection
        results = projection.trials if known >= FEWEST_ACCOUNTS else projection.lone_trials
        if not results or not known or scanned.sessions.is_empty():
            return None
        return cls(scanned.levelled(), history and history.levelled(), results, dated, settings)

    def scores(self) -> pl.DataFrame:
        """For each scanned session: `raw` (log-odds; NaN if unknown), `surprise`, `size`, its `cosine` with the
        account, `change` (where the player changed), `part` (1 if the stranger came late, -1 if early), the sessions
        that it was pooled with (a `run` of the account's, `rounds` of its match), and the size that it `rests_on`."""
        scanned, vetted = self.scanned, self._vet_reference()
        whole = vetted if self._alone else self._of_sessions(scanned.sums, scanned.weights, slice(None))
        odds, cosines = self._odds(whole)
        surprise, part = self._surprise(odds, scanned.weights), np.zeros(len(odds), np.int8)
        in_a_row, in_a_match, size = self._runs(odds), self._matches(odds, surprise), scanned.weights.copy()
        split, late_weights = scanned.split_sessions, scanned.sessions["late_weight"].drop_nulls().to_numpy()
        early = self._of_sessions(scanned.sums[split] - scanned.late_sums, scanned.weights[split] - late_weights, split)
        late = self._of_sessions(scanned.late_sums, late_weights, split)
        early_odds, late_odds = self._odds(early)[0], self._odds(late)[0]
        for side, own, strange, familiar in ((1, late, late_odds, early_odds), (-1, early, early_odds, late_odds)):
            changed = (strange > 0) & (familiar < self.settings.owner_odds)
            rows = split[changed]
            part[rows], size[rows], odds[rows] = side, own.sizes[changed], np.fmax(odds[rows], strange[changed])
            of_part = self._surprise(strange[changed], scanned.weights[rows]) - self.settings.part_handicap
            surprise[rows] = np.fmax(surprise[rows], of_part)
        for pooled in in_a_row, in_a_match:
            joined = pooled.surprise > surprise
            surprise[joined], odds[joined] = pooled.surprise[joined], pooled.odds[joined]
            size = np.where(pooled.surprise >= REVIEW, np.maximum(size, pooled.size), size)
        columns = {"surprise": surprise, "raw": odds, "cosine": cosines, "part": part, "size": scanned.weights}
        columns |= {"run": in_a_row.sessions, "rounds": in_a_match.sessions, "rests_on": size * ~np.isnan(odds)}
        return scanned.sessions.select("account", "session", "match", "change").hstack(pl.DataFrame(columns))

    @property
    def surprise_a_window(self) -> float:
        """The most that a window of play can give."""
        return min(self.settings.most_evidence, self.settings.evidence_by_separation * self.results.separation**2)

    def separation_on(self, sizes: np.ndarray) -> np.ndarray:
        """How well so much play tells people apart. Less than a window does so less well, and more is not relied on."""
        return self.scanned.projection.fusion_weight * np.sqrt(sizes.clip(max=1))

    def strange_parts(self, sessions: np.ndarray, parts: np.ndarray) -> np.ndarray:
        """The vectors of some scanned sessions, or of the `part` of each that `scores` names."""
        scanned, cut = self.scanned, np.flatnonzero(parts)
        probes = scanned.sums[sessions]
        late = scanned.late_sums[np.searchsorted(scanned.split_sessions, sessions[cut])]
        probes[cut] = np.where(parts[cut, None] > 0, late, probes[cut] - late)
        return probes

    def vouching(self, session: int) -> np.ndarray:
        """The reference's sessions that a scanned one is held against."""
        reference, account = self.reference, self.account[session]
        rows = reference.sessions_of(account)
        return rows[self.enrolment.trusted[rows] & (reference.sitting[rows] != self._own_sitting[session])]

    def _vet_reference(self) -> Probes:
        """Keep the sessions that do not fit their own accounts out of the enrolment. Return all of them as probes."""
        reference, sitting = self.reference, self.reference.sitting
        self._calibrators = [self.results.calibrator(self.scanned.weights, self.settings)]
        changed = self._changed_for_good() if self._alone else np.zeros(len(sitting), bool)
        sizes = reference.weights * _enough_sittings(reference, self.settings) * self.known[reference.account]
        baseline = self.impostors.baseline(reference.sums, reference.account, sizes > 0)
        probes = Probes(reference.sums, sizes, reference.account, baseline, sitting, sitting)
        if changed.any():  # what came before is an owner's only if those sessions vouch for each other
            self.enrolment = self.enrolment.trusting(~changed)
            earlier = np.nan_to_num(self._odds(probes)[0]) * ~changed
            agreed = total(earlier, reference.account, len(reference.accounts)) < self.settings.earlier_odds
            changed &= agreed[reference.account]
        self.enrolment = self.enrolment.trusting(~changed)
        odds, _ = self._odds(probes)
        odd = (odds > self.settings.stranger_odds) & ~changed
        minority = 2 * total(sizes * odd, reference.account, len(reference.accounts)) < self.enrolment.weights
        left_out = changed | (odd & minority[reference.account])
        self.enrolment = self.enrolment.trusting(~left_out)
        if not self._alone:  # a history is taken to be clean, so its odd sessions are the owner's other way of playing
            self._second_styles = [Enrolment(reference, left_out)]
        # A model from other logs may be too strict for these, so the rate is also checked on their own sessions.
        judged = ~np.isnan(odds)
        if judged.sum() >= FEWEST_TRIALS:
            ordinary = odds[judged & ~left_out if left_out[judged].mean() <= self.settings.most_trimmed else judged]
            self._calibrators.append(Calibrator.by_quantiles(ordinary, None, self.settings.least_tail_scale))
        return probes

    def _surprise(self, odds: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        doubt = (self.settings.least_odds - odds).clip(0)
        limits = self.surprise_a_window * sizes, np.where(doubt > 0, REVIEW / (1 + doubt / _GENTLY), np.inf)
        return np.min([*limits, *(each(odds) for each in self._calibrators)], axis=0)

    def _odds(self, probes: Probes) -> tuple[np.ndarray, np.ndarray]:
        """The log-odds of a stranger and the cosine with the account; NaN where too little is known."""

        def against(enrolment: Enrolment) -> tuple[np.ndarray, np.ndarray]:
            trials, cosines = enrolment.compare(probes)
            enough = (trials.size > 0) & (trials.known >= self.settings.least_known)
            odds = self.results.odds.of(trials, self.settings)
            return np.where(enough, odds, np.nan), np.where(enough, cosines, np.nan)

        odds, cosines = against(self.enrolment)
        for style in self._second_styles:
            other = against(style)[0]
            odds = np.where(other < odds, other, odds)
        return odds, cosines

    def _of_sessions(self, sums: np.ndarray, sizes: np.ndarray, sessions: np.ndarray | slice) -> Probes:
        account = self.account[sessions]
        sizes = sizes * self.known[account]
        sizes = sizes * _enough_sittings(self.scanned, self.settings)[sessions] if self._alone else sizes
        baseline = self.impostors.baseline(sums, account, sizes > 0)
        return Probes(sums, sizes, account, baseline, self._own_sitting[sessions], self.reference.sitting)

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
        """The sessions, account by account and earliest first, where all of their order is known and they can be
        judged."""
        sessions = self.scanned.sessions.with_row_index("row").with_columns(when=when_played(self._dated))
        known = pl.col("when").is_not_null().all() & (pl.col("when").n_unique() > 1)
        sessions = sessions.with_columns(account=self.scanned.account).filter(self.known[self.account])
        return sessions.filter(known.over("account")).sort("account", "when", "start", "row")["row"].to_numpy()

    def _pooled(self, firsts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Ranges of `_in_order` as one probe each. Return each session's range or -1, and the ranges' odds and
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
        sizes, baseline = total(scanned.weights, group, count), self.impostors.baseline(sums, account)
        odds, _ = self._odds(Probes(sums, sizes, account, baseline, without, apart))
        return group, odds, np.where(odds > 0, self._surprise(odds, sizes), np.nan)

    def _changed_for_good(self) -> np.ndarray:
        """The sessions from the point on where an account's play stops being like all that came before."""
        scanned, order = self.scanned, self._in_order
        offsets = runs_of(scanned.account[order])
        opens = np.diff(scanned.sitting[order], prepend=-1) != 0
        before = np.cumsum(opens) - each(np.cumsum(opens)[offsets[:-1]], offsets)
        allowed = opens & (before >= self.settings.fewest_other_sittings)
        splits = best_splits(scanned.sums[order], scanned.weights[order], offsets, allowed)
        group, odds, _ = self._pooled(splits[splits >= 0], offsets[1:][splits >= 0])
        return np.append(odds > self.settings.stranger_odds, False)[group]

    def _runs(self, odds: np.ndarray) -> _Together:
        """Consecutive strange sessions of an account."""
        order = self._in_order
        offsets = runs_of(self.scanned.account[order])
        firsts, ends = np.zeros((2, len(offsets) - 1), np.int64)
        _strangest_runs(np.nan_to_num(odds[order]), offsets, firsts, ends)
        several = ends - firsts > 1
        group, pooled_odds, surprise = self._pooled(firsts[several], ends[several])
        group[~(odds > self.settings.owner_odds) | np.isnan(np.append(surprise, np.nan)[group])] = -1
        lengths = np.append(np.bincount(group[group >= 0], minlength=len(surprise)), 1)
        sizes = total(self.scanned.weights, group, len(surprise))
        surprise, pooled_odds, sizes = (np.append(own, np.nan)[group] for own in (surprise, pooled_odds, sizes))
        return _Together(surprise, pooled_odds, sizes, lengths[group])

    def _matches(self, odds: np.ndarray, surprise: np.ndarray) -> _Together:
        """The rounds of a match that is strange as a whole. They are fused as signals are."""
        match, judged = self.scanned.sitting, ~np.isnan(odds)
        count = int(match.max()) + 1
        fused = self.settings.fusion(surprise, judged.astype(float), match, count)[match]
        summed = total(np.nan_to_num(odds), match, count)[match]
        strange = (summed > 0) & (odds > self.settings.owner_odds)
        rounds = np.where(strange, total(strange, match, count)[match], 1).astype(np.int64)
        sizes = total(self.scanned.weights * strange, match, count)[match]
        return _Together(np.where(rounds > 1, fused, np.nan), summed, sizes, rounds)


def _enough_sittings(embeddings: Embeddings, settings: IdentitySettings) -> np.ndarray:
    """For each session, whether its account has enough other sittings to outvote it."""
    sittings = np.bincount(embeddings.account[pl.Series(embeddings.sitting).arg_unique()])
    return sittings[embeddings.account] > settings.fewest_other_sittings


@kernel
def _strangest_runs(odds: np.ndarray, offsets: np.ndarray, firsts: np.ndarray, ends: np.ndarray) -> None:
    """For each account, the consecutive sessions whose log-odds add up to most."""
    for account in range(len(firsts)):
        best, running, first = 0.0, 0.0, offsets[account]
        for row in range(offsets[account], offsets[account + 1]):
            if running <= 0:
                running, first = 0.0, row
            running += odds[row]
            if running > best:
                best, firsts[account], ends[account] = running, first, row + 1
