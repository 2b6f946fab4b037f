"""Did somebody else play this session?"""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from playtell.detectors.base import Answer, Job
from playtell.detectors.beyond_chance import accounts_beyond_chance
from playtell.detectors.identity.calibration import FEWEST_ACCOUNTS
from playtell.detectors.identity.cases import Cases
from playtell.detectors.identity.judging import Judge
from playtell.detectors.identity.model import (
    Identity,
    IdentityDetector,
    all_sessions,
    exempt_accounts,
    portraits_of,
    say_of,
)
from playtell.detectors.identity.portraits import Portraits, when_played
from playtell.detectors.identity.sampling import SESSION
from playtell.detectors.verdicts import decide, levels
from playtell.signals import Dataset

SHARED_ERROR = 0.3
"""The correlation that is allowed for between views: an odd day shows in all of them."""


class Takeovers(IdentityDetector):
    question = "takeovers"

    def fit(self, job: Job) -> Identity:
        # A signal that the history lacks is compared within the scanned logs.
        earlier = self.learn(job.history, job) if job.history else Identity({})
        return Identity(earlier.signals | self.learn(job.data, job, known=earlier).signals)

    def score(self, fitted: Identity, job: Job) -> Answer:
        data, exempt, false_alarms = job.data, exempt_accounts(job), job.options.false_alarms
        signals, notes = self.examined(fitted, data)
        drawn, judges = [], []
        for name in signals:
            history = job.history if job.history and name in job.history.logs.tables else None
            scanned = portraits_of(data, name, fitted.signals[name], exempt, history or data)
            earlier = (
                portraits_of(history, name, fitted.signals[name], exempt, data) if history else [None] * len(scanned)
            )
            drawn += scanned
            judges += [
                Judge(now, before, now.view.calibration, data.events(name).source.dated)
                for now, before in zip(scanned, earlier, strict=True)
                if now.view.calibration
            ]
        sessions = _sessions(data, self.signals(data), drawn).filter(~pl.col("account").is_in(exempt.implode()))
        judges = [judge for judge in judges if judge.able]
        views = [_aligned(judge.verdicts(), sessions) for judge in judges]
        fused = _fused(judges, views, sessions.height, false_alarms)
        decided = decide(sessions.select(SESSION).with_row_index("row").hstack(fused), SESSION, false_alarms)
        cases = Cases(sessions, judges, views, decided, data, false_alarms)
        return Answer(
            self.question,
            cases.explained(),
            signals,
            notes=notes + _notes(judges, job),
            illustrate=cases.illustrate,
            tables={"takeover_accounts": accounts_beyond_chance(decided, false_alarms)},
        )


def _sessions(data: Dataset, signals: Sequence[str], drawn: Sequence[Portraits]) -> pl.DataFrame:
    """`account`, `session` and `when` it was played, for every session of any signal."""
    parts = [
        all_sessions(data, name, drawn).select(*SESSION, when=when_played(data.events(name).source.dated))
        for name in signals
    ]
    return parts[0] if len(parts) == 1 else pl.concat(parts).group_by(SESSION).min().sort(SESSION)


def _aligned(verdicts: pl.DataFrame, sessions: pl.DataFrame) -> pl.DataFrame:
    """A row for each of `sessions`, with its `position` in the view."""
    verdicts = verdicts.with_row_index("position").fill_nan(None)
    return sessions.select(SESSION).join(verdicts, on=SESSION, how="left", maintain_order="left")


def _fused(judges: Sequence[Judge], views: Sequence[pl.DataFrame], count: int, false_alarms: float) -> pl.DataFrame:
    """`surprise`, `capped`, and `device_only` where the machine changed and the habits did not."""
    surprises, odds = (
        np.array([view[name].to_numpy() for view in views]).reshape(len(views), count) for name in ("surprise", "odds")
    )
    say = np.array([say_of(judge.scanned.view) for judge in judges])
    habits = np.array([not judge.scanned.view.device for judge in judges], bool)
    settled = np.array([not judge.calibration.one_sitting for judge in judges], bool)
    by_habits = _combined(surprises[habits], say[habits])
    surprise = np.where(np.isnan(by_habits), np.nan, _combined(surprises, say))
    review = levels(false_alarms)[0]
    device_only = (by_habits < review) & (surprises[~habits] >= review).any(axis=0)
    like_a_stranger = (odds[habits & settled] > 0).any(axis=0)
    return pl.DataFrame({"surprise": surprise, "capped": device_only | ~like_a_stranger, "device_only": device_only})


def _combined(surprises: np.ndarray, say: np.ndarray) -> np.ndarray:
    """Stouffer's weighted sum of the views that have an opinion, for each column."""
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
        if judge.scanned.view.device:
            continue
        if judge.calibration.one_sitting:
            notes.append(f"Most accounts were known from a single session of {signal}, which alone stops at review.")
        if judge.reference is not judge.scanned and doubted.any():
            account, session = judge.reference.sessions.filter(doubted).select(SESSION).row(0)
            notes.append(
                f"Sessions of {signal} left out of the history for being unlike their own accounts: "
                f"{doubted.sum():,}, such as {session} of {account}."
            )
    return notes
