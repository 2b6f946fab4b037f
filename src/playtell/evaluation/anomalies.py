"""The movement paper's ten cases on a user's own tracks: with injected anomalies, and with another player spliced in.

The logs are taken to be clean. Nothing is scored by a model that learned from the same session.
"""

import itertools
from collections.abc import Callable

import numpy as np
import polars as pl

from playtell import progress
from playtell.evaluation import Comparison, cheats
from playtell.evaluation.metrics import Ranking, Tally, figures
from playtell.evaluation.staging import dataset_of, unlabelled_job
from playtell.learning.sampling import fold_numbers, group_numbers
from playtell.options import DEFAULT_METHOD
from playtell.papers.lstm.scorer import FOLDS
from playtell.questions import QUESTIONS, Question
from playtell.questions.pipeline import QuestionModel, ask, fit
from playtell.scorers import Job
from playtell.scorers.identity.windows import SESSION
from playtell.scorers.stretches import SIGNAL
from playtell.signals import Dataset
from playtell.signals.events import run_offsets
from playtell.signals.movement.forgeries import SCHEDULES, SHARES, inject_sessions, scheduled, splice
from playtell.signals.movement.scale import Scale
from playtell.signals.movement.tracks import Tracks
from playtell.signals.shared.segments import each, offsets_of, ranges

REPEATS = 10
QUICK_FOLDS, QUICK_REPEATS = 2, 1
"""Unless the LSTM is asked for, which brings the paper's whole protocol."""
CASES = list(itertools.product(SCHEDULES, SHARES))

_SAMPLE_ACCOUNTS, _SAMPLE_ROWS = 200, 2_000_000
_SESSION_STEPS = (160, 960)
"""Shorter sessions are not tested, and longer ones only on their first part."""
_SESSIONS_A_REPEAT = 60
"""In each case, over all folds."""
_MOST_CLEAN = 2_000
_TESTED_PART = 3
"""For splices, one match in this many is tested, and the others are the history."""
_FIGURES = ("auc", "recall", "false_alarm_rate", "recall_at_1pct")

Alter = Callable[[Tracks, np.ndarray, np.ndarray], pl.DataFrame]
"""From sessions, and the schedule and share of each, to their altered rows."""


def evaluate(job: Job) -> list[Comparison]:
    rows = job.data.events(SIGNAL).sample(_SAMPLE_ACCOUNTS, _SAMPLE_ROWS)
    protocol = _Protocol(job, rows.drop("row", "session_start", strict=False))
    if protocol.testable["account"].n_unique() < 2 * protocol.folds:
        return []
    injected, spliced = protocol.run()
    counted = (
        f"Each case has about {protocol.repeats * _SESSIONS_A_REPEAT} altered sessions, over {protocol.folds} folds of "
        "accounts. An alarm is a flagged session, and accuracy counts altered and clean sessions equally."
    )
    home = "These anomalies come from the generator that the methods learn from, so real cheats may be harder."
    left_out = [] if protocol.with_lstm else ["--method lstm adds the published method, and takes minutes."]
    stranger = "For a spliced player the default is takeovers, which knows each account from its other play."
    return [
        *_tables("Injected anomalies", injected, [counted, home, *left_out]),
        *_tables("Another player spliced in", spliced, [counted, stranger]),
        *cheats.evaluate(job),
    ]


class _Protocol:
    def __init__(self, job: Job, rows: pl.DataFrame) -> None:
        self.job, self.rows = job, rows
        self.with_lstm = job.method != DEFAULT_METHOD
        folds, repeats = (FOLDS, REPEATS) if self.with_lstm else (QUICK_FOLDS, QUICK_REPEATS)
        self.folds, self.repeats = job.options.folds or folds, job.options.repeats or repeats
        self.scale, self.rng = Scale.measure(rows), np.random.default_rng(0)
        offsets = run_offsets(rows, *SESSION)
        sessions = rows[offsets[:-1]].with_columns(first=offsets[:-1], size=np.diff(offsets))
        match = pl.coalesce("match", "session") if "match" in rows.columns else pl.col("session")
        self.sessions = sessions.select(
            "account",
            "first",
            "size",
            fold=fold_numbers(group_numbers(sessions["account"]), self.folds),
            held_out=match.rank("dense").over("account") % _TESTED_PART == 2,
        )
        fewest, most = (round(steps * self.scale.period / self.scale.interval) for steps in _SESSION_STEPS)
        self.testable = self.sessions.filter(pl.col("size") >= fewest).with_columns(pl.col("size").clip(None, most))

    def run(self) -> tuple[list[pl.DataFrame], list[pl.DataFrame]]:
        """Each method's scores of the injected sessions and of the spliced ones, with the clean ones."""
        injected, spliced = [], []
        history = self._dataset(self._rows_of(self.sessions.filter(~pl.col("held_out"))))
        anomalies, takeovers = QUESTIONS["anomalies"], QUESTIONS["takeovers"]
        identity = fit(takeovers, unlabelled_job(self.job, history))
        with progress.stage("Going through the folds", self.folds) as advance:
            for fold in range(self.folds):
                tested = self.testable.filter(fold=fold)
                training = self._dataset(self._rows_of(self.sessions.filter(pl.col("fold") != fold)))
                injections = self._probes(tested, self._injected)
                splices = self._probes(tested.filter("held_out"), self._spliced)
                for method in ["lstm"] * self.with_lstm + [DEFAULT_METHOD]:
                    model = fit(anomalies, unlabelled_job(self.job, training, training).with_options(method=method))
                    injected += self._scored(anomalies, model, injections)
                    stranger = (takeovers, identity) if method == DEFAULT_METHOD else (anomalies, model)
                    spliced += self._scored(*stranger, splices, history)
                advance()
        return injected, spliced

    def _probes(self, sessions: pl.DataFrame, alter: Alter) -> tuple[Dataset, pl.DataFrame] | None:
        """Clean sessions and altered copies, each under a new name, and the `schedule` and `share` of each."""
        if sessions.is_empty():
            return None
        clean = sessions[np.sort(self.rng.permutation(sessions.height)[: _MOST_CLEAN // self.folds])]
        count = -(-_SESSIONS_A_REPEAT // self.folds) * self.repeats
        cases = pl.DataFrame(CASES * count, ["schedule", "share"], orient="row")
        drawn = sessions[self.rng.integers(sessions.height, size=cases.height)].hstack(cases)
        truth = pl.concat([clean, drawn], how="diagonal").with_columns(session=pl.int_range(pl.len()).cast(pl.String))
        clean, drawn = truth.head(clean.height), truth.tail(drawn.height)
        tracks = self.scale.tracks(self._rows_of(drawn))
        altered = alter(tracks, drawn["schedule"].to_numpy(), drawn["share"].to_numpy())
        rows = pl.concat([self._rows_of(clean), altered.select(self.rows.columns)])
        # Copies of one match must not look like play at one time, or in one order.
        rows = rows.with_columns(pl.col("time") - pl.col("time").first().over("session")).drop("match", strict=False)
        return self._dataset(rows), truth.select(*SESSION, "schedule", "share")

    def _injected(self, tracks: Tracks, schedules: np.ndarray, shares: np.ndarray) -> pl.DataFrame:
        return inject_sessions(tracks, self.scale, schedules, shares, self.rng)

    def _spliced(self, tracks: Tracks, schedules: np.ndarray, shares: np.ndarray) -> pl.DataFrame:
        sizes, others = np.diff(tracks.offsets), self.testable.sort("account", maintain_order=True)
        # A random session of any other account: the draw skips the account's own run of sessions.
        low, high = (
            others["account"].search_sorted(tracks.sessions["account"], side).to_numpy() for side in ("left", "right")
        )
        drawn = self.rng.integers(others.height - (high - low).astype(np.int64))
        donors = others[drawn + (drawn >= low) * (high - low)]
        plans = zip(sizes, schedules, shares, strict=True)
        chosen = np.concatenate(
            [scheduled(size, schedule, share, self.scale, self.rng) for size, schedule, share in plans]
        )
        first, size = (each(donors[name].to_numpy(), tracks.offsets) for name in ("first", "size"))
        return splice(tracks, self.scale, self.scale.tracks(self.rows), chosen, first + ranges(0, sizes) % size)

    def _scored(
        self,
        question: Question,
        fitted: QuestionModel,
        probes: tuple[Dataset, pl.DataFrame] | None,
        history: Dataset | None = None,
    ) -> list[pl.DataFrame]:
        if probes is None:
            return []
        data, truth = probes
        found = ask(question, unlabelled_job(self.job, data, history), fitted).rows.select(*SESSION, "score", "verdict")
        found = truth.join(found, on=SESSION, how="left", maintain_order="left")
        return [found.with_columns(method=pl.lit(fitted.method))]

    def _rows_of(self, sessions: pl.DataFrame) -> pl.DataFrame:
        sizes = sessions["size"].to_numpy()
        rows = self.rows[ranges(sessions["first"].to_numpy(), sizes)]
        if "session" not in sessions.columns:
            return rows
        return rows.with_columns(sessions["session"].gather(each(np.arange(len(sizes)), offsets_of(sizes))))

    def _dataset(self, rows: pl.DataFrame) -> Dataset:
        return dataset_of(self.job, {SIGNAL: rows})


def _tables(title: str, scored: list[pl.DataFrame], notes: list[str]) -> list[Comparison]:
    if not scored:
        return []
    overall, by_case = [], []
    for (method,), rows in pl.concat(scored).group_by("method", maintain_order=True):
        measured = figures(*_outcome(rows), rows["account"].to_numpy(), _FIGURES)
        overall.append({"method": method, "sessions": rows.height, **measured})
        for schedule, share in CASES:
            in_case = (pl.col("schedule") == schedule) & (pl.col("share") == share)
            guilty, scores, alarms = _outcome(rows.filter(in_case | pl.col("share").is_null()))
            tally = Tally.of(guilty, alarms)
            by_case.append(
                {
                    "schedule": schedule,
                    "share": f"{share:.0%}",
                    "method": method,
                    "accuracy": (tally.recall + 1 - tally.false_alarm_rate) / 2,
                    "recall": tally.recall,
                    "false_alarm_rate": tally.false_alarm_rate,
                    "auc": Ranking.of(guilty, scores).auc,
                }
            )
    cases = pl.DataFrame(by_case).sort("schedule", "share", descending=[True, False], maintain_order=True)
    return [
        Comparison("anomalies", f"{title}: the ten cases", cases, notes),
        Comparison("anomalies", f"{title}: all cases", pl.DataFrame(overall), ["Intervals resample whole accounts."]),
    ]


def _outcome(rows: pl.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Whether each session was altered, its score, and whether it was flagged."""
    flagged = rows["verdict"].eq_missing("flagged")
    return rows["share"].is_not_null().to_numpy(), rows["score"].to_numpy(), flagged.to_numpy()
