"""Evidence that somebody else played a session, and what to tell a moderator about it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import starmap, zip_longest
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from playtell.learning.calibration import REVIEW
from playtell.learning.vectors import unit
from playtell.memo import cached_property
from playtell.pictures import Picture, Timeline
from playtell.prose import Reason, reason, reason_lists
from playtell.runner import in_threads
from playtell.scorers import Evidence, Job, first_that_holds
from playtell.scorers.identity.contrast import Played, RankedHabit, Yardstick, before_and_after, habit_pictures
from playtell.scorers.identity.embeddings import Embeddings, IdentityScorer, all_sessions, embeddings_of
from playtell.scorers.identity.trials import FEWEST_ACCOUNTS, FEWEST_TRIALS, IdentityRecord, IdentitySettings
from playtell.scorers.identity.verification import Verifier
from playtell.scorers.identity.windows import SESSION
from playtell.signals import Dataset, Events
from playtell.signals.events import when_played

RESEMBLANCE = 0.85
"""Of the likeness that owners usually have to their accounts."""
CLEAR_LEAD = 0.25
"""Of the same, over the tenth nearest account."""
RUNNER_UP = 10
CHANGED_HABIT = 0.5
MOST_IN_A_TIMELINE = 60
MOST_SEARCHED = 5000
"""Suspects for which every account is tried as the intruder."""
_PRODUCTS_A_BLOCK = 4_000_000
_TOO_LITTLE = "There is too little play in it, or too little other play of the account, to say"
_NO_HISTORY = "With no history of earlier logs, each session was compared with its account's other sessions."
_BRIEF = "there is so little of it that the owner may just have been doing something else"
_NEW_DEVICE = "the habits alone look like the owner's, so a new device may be all that happened"


class Takeovers(IdentityScorer):
    def reference(self, job: Job, signal: str) -> Dataset | None:
        return job.known_from(signal)

    def compare(self, fitted: IdentityRecord, job: Job, embedded: dict[str, list[Embeddings]]) -> list[Evidence]:
        sessions = _sessions(job.data, self.signals(job), embedded)
        panels = [panel for name, scanned in embedded.items() if (panel := _verifiers(job, name, fitted, scanned))]
        job.notes.extend(_notes([panel[0] for panel in panels], job))
        matches = sessions.select(*SESSION, "match") if sessions["match"].count() else None
        evidence = [Evidence(list(embedded), sessions.select(*SESSION, blind=pl.lit(_TOO_LITTLE)), details=matches)]
        scores = [[_aligned(verifier.scores(), sessions) for verifier in panel] for panel in panels]
        caps = _caps([panel[0] for panel in panels], scores, fitted.settings) if panels else None
        size = pl.col("size")
        for (verifier, *_), (rows, *_) in zip(panels, scores, strict=True):
            small = (size < fitted.settings.size_to_clear) | (size * verifier.surprise_a_window < REVIEW)
            blind = pl.when(small & (pl.col("raw") > fitted.settings.owner_odds)).then(pl.lit(_TOO_LITTLE))
            weight = verifier.scanned.projection.fusion_weight
            rows = rows.with_columns(weight=weight, cap=caps, blind=blind).drop_nulls("surprise")
            signal = verifier.scanned.signal
            events, history = job.data.events(signal), job.known_from(signal)
            earlier = history.events(signal) if history and verifier.reference is not verifier.scanned else events
            cases, dated = _Cases(verifier, rows, sessions, events, earlier), events.source.dated
            evidence.append(Evidence([signal], rows, cases.explain, cases.illustrate, dated=dated))
        return evidence


def _verifiers(job: Job, signal: str, fitted: IdentityRecord, scanned: Sequence[Embeddings]) -> list[Verifier]:
    """One for each of a signal's projections that has enough to go on."""
    history, dated = job.known_from(signal), job.data.events(signal).source.dated
    earlier = embeddings_of(job, history, signal, fitted, job.data) if history else []
    verifiers = (Verifier.of(now, before, dated, fitted.settings) for now, before in zip_longest(scanned, earlier))
    return [verifier for verifier in verifiers if verifier]


def _sessions(data: Dataset, signals: Sequence[str], embedded: Mapping[str, Sequence[Embeddings]]) -> pl.DataFrame:
    """`account`, `session`, `match` and `when` it was played, for every session of any signal."""
    parts = [
        all_sessions(data, name, embedded.get(name, ())).select(
            *SESSION, "match", when=when_played(data.events(name).source.dated)
        )
        for name in signals
    ]
    return parts[0] if len(parts) == 1 else pl.concat(parts).group_by(SESSION).min().sort(SESSION)


def _aligned(scores: pl.DataFrame, sessions: pl.DataFrame) -> pl.DataFrame:
    """A row for each of `sessions`, with its `position` among the embeddings."""
    scores = scores.with_row_index("position").fill_nan(None)
    return sessions.select(SESSION).join(scores, on=SESSION, how="left", maintain_order="left")


def _caps(
    verifiers: Sequence[Verifier], scores: Sequence[Sequence[pl.DataFrame]], settings: IdentitySettings
) -> pl.Expr:
    """By all of a session's signals. A signal's first scores are of all that it shows, its last of habits alone."""

    def column(name: str, projection: int) -> np.ndarray:
        return np.array([each[projection][name].to_numpy() for each in scores])

    weights = np.array([verifier.scanned.projection.fusion_weight for verifier in verifiers])
    strange, habits = column("raw", 0) > 0, column("surprise", -1)
    signal, session = np.indices(habits.shape).reshape(2, -1)
    by_habits = settings.fusion(habits.ravel(), weights[signal], session, habits.shape[1])
    settled = [not verifier.results.one_sitting for verifier in verifiers]
    rounds, in_match = pl.col("raw").count().over("account", "match"), pl.col("match").is_not_null()
    owners_match = in_match & ((pl.col("raw") < settings.owner_odds).sum().over("account", "match") > rounds / 2)
    odd_round = [
        rows.select(owners_match & (pl.col("rounds") == 1)).to_series().fill_null(False) for rows, *_ in scores
    ]
    told_apart = [each.separation_on(sizes) for each, sizes in zip(verifiers, column("rests_on", 0), strict=True)]
    caps = {
        _NEW_DEVICE: strange.any(axis=0) & ~(column("raw", -1) > 0).any(axis=0),
        "people are hard to tell apart in these logs": np.sqrt(weights**2 @ ~np.isnan(column("raw", 0)))
        < settings.separation_to_flag,
        _BRIEF: np.nansum(np.square(told_apart), axis=0) < settings.separation_to_flag**2,
        "it is still likelier to be the owner's than a stranger's": ~strange.any(axis=0),
        "the accounts are known from one sitting, and people change from day to day": ~strange[settled].any(axis=0),
        "most rounds of the same match look like the owner's": np.any(odd_round, axis=0),
        "the habits alone, without the device, do not stand out enough": by_habits < REVIEW,
    }
    return first_that_holds(caps)


def _notes(verifiers: Sequence[Verifier], job: Job) -> list[str]:
    if not verifiers:
        return [
            f"No session was judged: that takes a model, or at least {FEWEST_ACCOUNTS} accounts with enough play "
            "in the logs or the history."
        ]
    notes = [] if job.history else [_NO_HISTORY]
    for verifier in verifiers:
        signal, odd = verifier.scanned.signal, ~verifier.enrolment.trusted
        if verifier.results.one_sitting:
            notes.append(f"Most accounts were known from a single session of {signal}, which alone stops at review.")
        if verifier.reference is not verifier.scanned and odd.any():
            account, session = verifier.reference.sessions.filter(odd).select(SESSION).row(0)
            notes.append(
                f"Sessions of {signal} in the history that are unlike their accounts' others, and were taken for the "
                f"owners' second way of playing: {odd.sum():,}, such as {session} of {account}."
            )
    return notes


@dataclass
class _Cases:
    """One signal's part in the suspect sessions."""

    verifier: Verifier
    scores: pl.DataFrame
    sessions: pl.DataFrame
    events: Events
    earlier: Events
    """Those of the verifier's reference."""

    def explain(self, rows: pl.DataFrame) -> pl.DataFrame:
        rows = rows.with_columns(resembles=self._resembles(rows), start=pl.when(pl.col("part") != 0).then("change"))
        return rows.select("start", "resembles", reason_lists(map(self._reasons, rows.iter_rows(named=True))))

    def illustrate(self, rows: pl.DataFrame, findings: pl.DataFrame) -> list[list[Picture]]:
        caption = "For each habit, the other accounts that this session fits better than it fits its own."
        asked, signal = set(rows.select(SESSION).rows()), self.verifier.scanned.signal
        judged = findings.filter(pl.col("account").is_in(rows["account"].implode())).join(self.sessions, on=SESSION)
        judged = judged.sort("when", "session").select(_Judged._fields)
        own = defaultdict(list)
        for each in map(_Judged._make, judged.iter_rows()):
            if each.verdict != "unknown" or (each.account, each.session) in asked:
                own[each.account].append(each)
        places = [self.verifier.vouching(position) for position in rows["position"]]
        used = np.unique(np.concatenate(places))
        reference = self.verifier.reference.sessions[used].select(*SESSION, when_played(self.earlier.source.dated))
        owners = dict(zip(used.tolist(), starmap(Played, reference.iter_rows()), strict=True))
        sides = [
            (_in_question(own[row["account"]], row), [owners[place] for place in vouching.tolist()])
            for row, vouching in zip(rows.iter_rows(named=True), places, strict=True)
        ]
        played = before_and_after(signal, self.events, self.earlier, sides)
        return [
            [
                *shown[:2],
                _timeline(own[account], session),
                *habit_pictures(self._habits(position), "What changed", "Better fits", caption),
                *shown[2:],
            ]
            for shown, (account, session, position) in zip(
                played, rows.select(*SESSION, "position").rows(), strict=True
            )
        ]

    @cached_property
    def _yardstick(self) -> Yardstick:
        return Yardstick(self.verifier.reference)

    @cached_property
    def _usual_cosine(self) -> float:
        """Of the unsuspected sessions with their accounts."""
        return self.scores.select(pl.col("cosine").filter(pl.col("surprise") < REVIEW).median().fill_null(1)).item()

    @cached_property
    def _by_size(self) -> np.ndarray:
        """The judged sessions' sizes, smallest first, and their raw scores."""
        return self.scores.select("size", "raw").drop_nulls().sort("size").to_numpy(order="fortran").T

    def _resembles(self, rows: pl.DataFrame) -> pl.Series:
        """Another account that each session fits about as well as owners fit theirs, and far better than the rest."""
        verifier, names = self.verifier, list[str | None]([None] * rows.height)

        def search(enrolled: np.ndarray, usual: float, block: np.ndarray) -> None:
            position, part = (rows[name].to_numpy()[block] for name in ("position", "part"))
            cosines = unit(verifier.strange_parts(position, part)) @ enrolled.T
            cosines[verifier.account[position, None] == known] = -1
            rank, best = min(RUNNER_UP, len(enrolled) // 2), cosines.max(axis=1)
            for n in np.flatnonzero(best >= RESEMBLANCE * usual):
                if np.count_nonzero(cosines[n] > best[n] - CLEAR_LEAD * usual) < rank:
                    names[block[n]] = verifier.reference.accounts[int(known[cosines[n].argmax()])]

        # A name is an accusation too, so it takes as much play on both sides as a flag does.
        known = np.flatnonzero(verifier.known)
        telling = verifier.separation_on(rows["size"].to_numpy()) >= verifier.settings.separation_to_flag
        if len(known) >= FEWEST_ACCOUNTS and len(searched := np.flatnonzero(telling)[:MOST_SEARCHED]):
            blocks = np.array_split(searched, 1 + len(searched) * len(known) // _PRODUCTS_A_BLOCK)
            in_threads(partial(search, unit(verifier.enrolment.sums[known]), self._usual_cosine), blocks)
        return pl.Series(names, dtype=pl.String)

    def _habits(self, position: int) -> list[RankedHabit]:
        """The most changed first."""
        verifier = self.verifier
        if not verifier.impostors.enough:
            return []
        play = verifier.scanned.sketch(np.array([position]))
        usual = verifier.reference.sketch(verifier.vouching(position))
        return sorted(self._yardstick.habits(play, usual, [verifier.account[position]]), key=lambda habit: -habit.share)

    def _reasons(self, row: dict[str, Any]) -> list[Reason]:
        signal, habits = self.verifier.scanned.signal, self._habits(row["position"])
        reasons = [self._misfit(row)]
        if row["cap"] == _NEW_DEVICE:
            changed = [
                reason("The device seems to have changed, most of all in {}", h.name) for h in habits if h.device
            ]
            return changed[:1] + reasons
        changed_most = "; ".join([each.name for each in habits if not each.device and each.share >= CHANGED_HABIT][:2])
        alike = [reason("It plays like the account {account}", accounts=[row["resembles"]])] * bool(row["resembles"])
        said: tuple[Any, ...]
        if row["start"] is not None:
            since, moment = "from" if row["part"] > 0 else "until", _moment(row["start"], self.events.source.dated)
            said = "somebody else seems to play {} {}", since, moment
        elif row["rounds"] > 1:
            said = "it is one of {} rounds of the same match that together are unlike the owner's", row["rounds"]
        elif row["run"] > 1:
            said = "it is one of {} sessions in a row that together are unlike the owner's", row["run"]
        else:
            return reasons + alike + [reason("What changed most: {}", changed_most)] * bool(changed_most)
        # Every signal says the same so far, and may have room for only one reason.
        more = [changed_most] * bool(changed_most)
        template = "Judged by {}, " + said[0] + ", most of all in {}" * len(more)
        return [reason(template, signal, *said[1:], *more), *alike]

    def _misfit(self, row: dict[str, Any]) -> Reason:
        verifier, cosine = self.verifier, row["cosine"]
        known = len(verifier.vouching(row["position"]))
        own = f"the account's {known:,} other sessions" if known != 1 else "the account's other session"
        sizes, odds = self._by_size
        alike = odds[sizes.searchsorted(row["size"] / 2) : sizes.searchsorted(row["size"] * 2, "right")]
        if len(alike) < FEWEST_TRIALS:
            template = "Judged by {}, its likeness to {} is {}, where 1 is identical and 0 a stranger"
            return reason(template, verifier.scanned.signal, own, f"{cosine:z.2f}")
        template = (
            "Judged by {}, it is unlike {}: {} of the {} other sessions of its length are as unlike their accounts"
        )
        as_odd = (alike >= row["raw"]).sum() - (row["raw"] in alike)
        return reason(
            template, verifier.scanned.signal, own, f"{as_odd:,}" if as_odd else "none", f"{len(alike) - 1:,}"
        )


class _Judged(NamedTuple):
    account: str
    session: str
    when: float | None
    score: float
    verdict: str
    run: int | None


def _in_question(own: list[_Judged], row: dict[str, Any]) -> list[Played]:
    """The session, or its strange part, and then the others of its run."""
    worst = next(each for each in own if each.session == row["session"])
    since, until = (row["change"] if sign * (row["part"] or 0) > 0 else None for sign in (1, -1))
    others = (each for each in own if each.run and each.run == worst.run and each is not worst)
    return [
        Played(worst.account, worst.session, worst.when, since, until),
        *(Played(each.account, each.session, each.when) for each in others),
    ]


def _timeline(own: list[_Judged], session: str) -> Picture:
    first = [each.session for each in own].index(session) - MOST_IN_A_TIMELINE // 2
    own = own[max(min(first, len(own) - MOST_IN_A_TIMELINE), 0) :][:MOST_IN_A_TIMELINE]
    in_order = all(each.when is not None for each in own)
    return Timeline(
        title="The account's sessions",
        caption="Earliest first." if in_order else "By name: the logs do not say in which order they were played.",
        labels=[each.session for each in own],
        values=[round(each.score, 3) for each in own],
        marked=[at for at, each in enumerate(own) if each.run],
        axis="score",
    )


def _moment(time: float, dated: bool) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S} UTC" if dated else f"second {time:,.0f}"
