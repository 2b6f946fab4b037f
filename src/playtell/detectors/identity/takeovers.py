"""Did somebody else play this session?"""

import math
from collections.abc import Mapping, Sequence
from itertools import zip_longest

import numpy as np
import polars as pl

from playtell.detectors.base import Answer, Job
from playtell.detectors.beyond_chance import accounts_beyond_chance
from playtell.detectors.identity.calibration import FEWEST_ACCOUNTS, SEPARATION_TO_FLAG
from playtell.detectors.identity.cases import Cases
from playtell.detectors.identity.judging import Judge
from playtell.detectors.identity.model import (
    Identity,
    IdentityDetector,
    SignalModel,
    all_sessions,
    exempt_accounts,
    portraits_of,
    say_of,
    weak_signals,
)
from playtell.detectors.identity.portraits import Portraits, when_played
from playtell.detectors.identity.sampling import SESSION
from playtell.detectors.verdicts import decide, levels
from playtell.signals import Dataset

SHARED_ERROR = 0.3
"""The correlation that is allowed for between signals: an odd day shows in all of them."""


class Takeovers(IdentityDetector):
    question = "takeovers"

    def fit(self, job: Job) -> Identity:
        # A signal that the history lacks is compared within the scanned logs.
        earlier = self.learn(job.history, job) if job.history else Identity({})
        return Identity(earlier.signals | self.learn(job.data, job, known=earlier).signals)

    def compare(self, fitted: Identity, job: Job) -> Answer:
        data, exempt, false_alarms = job.data, exempt_accounts(job), job.options.false_alarms
        signals, notes = self.examined(fitted, data)
        drawn = {n: portraits_of(data, n, fitted.signals[n], exempt, _history(job, n) or data) for n in signals}
        sessions = _sessions(data, self.signals(data), drawn).filter(~pl.col("account").is_in(exempt.implode()))
        panels = [panel for name in signals if (panel := _judges(job, name, fitted.signals[name], drawn[name]))]
        opinions = [[_aligned(judge.verdicts(), sessions) for judge in panel] for panel in panels]
        judges, views = [panel[0] for panel in panels], [each[0] for each in opinions]
        fused = _fused(judges, opinions, sessions.height, false_alarms)
        decided = decide(sessions.select(SESSION).with_row_index("row").hstack(fused), SESSION, false_alarms)
        cases = Cases(sessions, judges, views, decided, data, false_alarms)
        return Answer(
            self.question,
            cases.explained(),
            signals,
            notes=notes + _notes(judges, job) + weak_signals([judge.scanned for judge in judges]),
            illustrate=cases.illustrate,
            tables={"takeover_accounts": accounts_beyond_chance(decided, false_alarms)},
        )


def _history(job: Job, signal: str) -> Dataset | None:
    return job.history if job.history and signal in job.history.logs.tables else None


def _judges(job: Job, signal: str, model: SignalModel, scanned: Sequence[Portraits]) -> list[Judge]:
    """One for each of a signal's views that has enough to go on."""
    history, dated = _history(job, signal), job.data.events(signal).source.dated
    earlier = portraits_of(history, signal, model, exempt_accounts(job), job.data) if history else []
    judges = [
        Judge(now, before, now.view.calibration, dated)
        for now, before in zip_longest(scanned, earlier)
        if now.view.calibration
    ]
    return [judge for judge in judges if judge.able]


def _sessions(data: Dataset, signals: Sequence[str], drawn: Mapping[str, Sequence[Portraits]]) -> pl.DataFrame:
    """`account`, `session` and `when` it was played, for every session of any signal."""
    parts = [
        all_sessions(data, name, drawn.get(name, [])).select(*SESSION, when=when_played(data.events(name).source.dated))
        for name in signals
    ]
    return parts[0] if len(parts) == 1 else pl.concat(parts).group_by(SESSION).min().sort(SESSION)


def _aligned(verdicts: pl.DataFrame, sessions: pl.DataFrame) -> pl.DataFrame:
    """A row for each of `sessions`, with its `position` in the view."""
    verdicts = verdicts.with_row_index("position").fill_nan(None)
    return sessions.select(SESSION).join(verdicts, on=SESSION, how="left", maintain_order="left")


def _fused(
    judges: Sequence[Judge], opinions: Sequence[Sequence[pl.DataFrame]], count: int, false_alarms: float
) -> pl.DataFrame:
    """`surprise`, `capped`, and `device_only` where the habits alone look like the owner's.

    A signal's first opinion is of all that it shows, and its last of the habits alone.
    """

    def column(name: str, view: int) -> np.ndarray:
        return np.array([each[view][name].to_numpy() for each in opinions]).reshape(len(opinions), count)

    say = np.array([say_of(judge.scanned.view) for judge in judges])
    settled = np.array([not judge.calibration.one_sitting for judge in judges], bool)
    strange = column("odds", 0) > 0
    device_only = strange.any(axis=0) & ~(column("odds", -1) > 0).any(axis=0)
    unconfirmed = _combined(column("surprise", -1), say) < levels(false_alarms)[0]
    weak = np.sqrt(say**2 @ ~np.isnan(column("surprise", 0))) < SEPARATION_TO_FLAG
    capped = weak | unconfirmed | device_only | ~strange[settled].any(axis=0)
    return pl.DataFrame(
        {"surprise": _combined(column("surprise", 0), say), "capped": capped, "device_only": device_only}
    )


def _combined(surprises: np.ndarray, say: np.ndarray) -> np.ndarray:
    """Stouffer's weighted sum of the signals that have an opinion, for each column."""
    from scipy.special import log_ndtr, ndtri_exp

    weights = say[:, None] * ~np.isnan(surprises)
    deviations = np.nan_to_num(-ndtri_exp(-surprises.clip(1e-9) * math.log(10)))
    variance = (1 - SHARED_ERROR) * (weights**2).sum(axis=0) + SHARED_ERROR * weights.sum(axis=0) ** 2
    fused = (weights * deviations).sum(axis=0) / np.sqrt(np.where(variance > 0, variance, np.nan))
    return -log_ndtr(-fused) / math.log(10)


def _notes(judges: Sequence[Judge], job: Job) -> list[str]:
    if not judges:
        return [f"No session was judged: that takes at least {FEWEST_ACCOUNTS} accounts with enough earlier play."]
    notes = [] if job.history else ["Without --history, each session was compared with its account's other sessions."]
    for judge in judges:
        signal, doubted = judge.scanned.signal, ~judge.profiles.trusted
        if judge.calibration.one_sitting:
            notes.append(f"Most accounts were known from a single session of {signal}, which alone stops at review.")
        if judge.reference is not judge.scanned and doubted.any():
            account, session = judge.reference.sessions.filter(doubted).select(SESSION).row(0)
            notes.append(
                f"Sessions of {signal} in the history that are unlike their accounts' others, and were taken for the "
                f"owners' second way of playing: {doubted.sum():,}, such as {session} of {account}."
            )
    return notes
