"""What to tell a moderator about a suspect session."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from playtell.detectors.identity.calibration import SEPARATION_TO_FLAG
from playtell.detectors.identity.habits import Habit, Play, Yardstick, habit_pictures
from playtell.detectors.identity.judging import Judge
from playtell.detectors.identity.sampling import SESSION
from playtell.detectors.identity.vectors import unit
from playtell.detectors.verdicts import is_suspect, levels
from playtell.pictures import Picture, Timeline
from playtell.runner.threads import in_threads
from playtell.signals import Dataset
from playtell.signals.meter import percent

RESEMBLANCE = 0.85
"""Of the likeness that owners usually have to their accounts."""
CLEAR_LEAD = 0.25
"""Of the same, over the tenth nearest account."""
RUNNER_UP = 10
CHANGED_HABIT = 0.5
MOST_IN_A_TIMELINE = 120
MOST_SEARCHED = 5000
"""Suspects for which every account is tried as the intruder."""
_PRODUCTS_A_BLOCK = 4_000_000


@dataclass
class Cases:
    sessions: pl.DataFrame
    """`account`, `session` and `when`, sorted."""
    judges: Sequence[Judge]
    views: Sequence[pl.DataFrame]
    """Each judge's verdicts, in the order of `sessions`."""
    decided: pl.DataFrame
    """With each session's `row` in `sessions`."""
    data: Dataset
    false_alarms: float

    def explained(self) -> pl.DataFrame:
        suspects = self.decided.filter(is_suspect())  # they come first
        rows = suspects["row"].to_numpy()
        leads = self._leading_views(rows)
        resembles = self._resembles(rows, leads)
        reasons, starts = [], []
        for row, lead, other, device_only in zip(rows.tolist(), leads, resembles, suspects["device_only"], strict=True):
            verdict = self.views[lead].row(row, named=True)
            starts.append(verdict["change"] if verdict["part"] else None)
            reasons.append(self._device_reasons(row, lead) if device_only else self._reasons(row, lead, verdict, other))
        rest = self.decided.height - suspects.height
        start = pl.Series(starts, dtype=pl.Float64).extend_constant(None, rest)
        if self.judges and all(self._dated(judge) for judge in self.judges):
            start = (start * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us", "UTC"))
        return self.decided.select(
            *SESSION,
            "score",
            "verdict",
            reasons=pl.Series(reasons, dtype=pl.List(pl.String)).extend_constant([], rest),
            start=start,
            resembles=pl.Series(resembles, dtype=pl.String).extend_constant(None, rest),
        )

    def illustrate(self, rows: pl.DataFrame) -> list[list[Picture]]:
        found = rows.select(SESSION).join(self.decided, on=SESSION, how="left", maintain_order="left")
        caption = "For each habit, the other accounts that this session fits better than it fits its own."
        return [
            [self._timeline(account, row), *habit_pictures(self._habits(row), "What changed", "Better fits", caption)]
            if verdict != "unknown"
            else []
            for account, row, verdict in found.select("account", "row", "verdict").rows()
        ]

    @cached_property
    def _yardsticks(self) -> list[Yardstick]:
        return [Yardstick(judge.reference) for judge in self.judges]

    @cached_property
    def _ordinary(self) -> list[np.ndarray]:
        """In each view, the unsuspected sessions' cosines with their accounts, lowest first. Never empty."""
        calm = pl.col("surprise") < levels(self.false_alarms)[0]
        cosines = (view.filter(calm)["cosine"].drop_nulls().sort().to_numpy() for view in self.views)
        return [each if len(each) else np.ones(1) for each in cosines]

    def _dated(self, judge: Judge) -> bool:
        return self.data.events(judge.scanned.signal).source.dated

    def _leading_views(self, rows: np.ndarray) -> np.ndarray:
        """For each session, the signal in which it is strangest."""
        surprises = [view["surprise"].gather(rows).fill_null(-1).to_numpy() for view in self.views]
        return np.argmax(surprises, axis=0) if len(rows) else rows

    def _resembles(self, rows: np.ndarray, leads: np.ndarray) -> list[str | None]:
        """Another account that each session fits about as well as owners fit theirs, and far better than the rest."""
        names: list[str | None] = [None] * len(rows)

        def search(lead: int, profiles: np.ndarray, usual: float, block: np.ndarray) -> None:
            judge, verdicts = self.judges[lead], self.views[lead][rows[block]]
            position = verdicts["position"].to_numpy()
            cosines = unit(judge.strange_parts(position, verdicts["part"].to_numpy())) @ profiles.T
            cosines[np.arange(len(block)), judge.account[position]] = -1
            rank, best = min(RUNNER_UP, len(profiles) // 2), cosines.max(axis=1)
            for n in np.flatnonzero(best >= RESEMBLANCE * usual):
                if np.count_nonzero(cosines[n] > best[n] - CLEAR_LEAD * usual) < rank:
                    names[block[n]] = judge.reference.accounts[int(cosines[n].argmax())]

        for lead in np.unique(leads):
            if self.judges[lead].calibration.separation < SEPARATION_TO_FLAG:
                continue  # a name is an accusation too
            profiles, mine = unit(self.judges[lead].profiles.sums), np.flatnonzero(leads[:MOST_SEARCHED] == lead)
            blocks = np.array_split(mine, 1 + len(mine) * len(profiles) // _PRODUCTS_A_BLOCK)
            in_threads(partial(search, lead, profiles, np.median(self._ordinary[lead])), blocks)
        return names

    def _habits(self, row: int) -> list[Habit]:
        """The most changed first."""
        habits = []
        for judge, view, yardstick in zip(self.judges, self.views, self._yardsticks, strict=True):
            if view["surprise"][row] is not None:
                position = view["position"][row]
                play = Play("this session", judge.scanned, np.array([position]))
                usual = Play("the account's other play", judge.reference, judge.vouching(position))
                habits += yardstick.habits(play, usual, [judge.account[position]])
        return sorted(habits, key=lambda habit: -habit.share)

    def _reasons(self, row: int, lead: int, verdict: dict[str, Any], resembles: str | None) -> list[str]:
        judge = self.judges[lead]
        reasons = [f"Judged by {judge.scanned.signal}, {self._misfit(row, lead)}"]
        if verdict["part"] and verdict["change"] is not None:
            moment = _moment(verdict["change"], self._dated(judge))
            since = "from" if verdict["part"] > 0 else "until"
            reasons = [f"Judged by {judge.scanned.signal}, somebody else seems to play {since} {moment}"]
        elif verdict["run"] > 1:
            reasons.append(f"It is one of {verdict['run']} sessions in a row that together are unlike the owner's")
        if resembles is not None:
            reasons.append(f"It plays like the account {resembles}")
        for habit in [habit for habit in self._habits(row) if not habit.device][:2]:
            if habit.share >= CHANGED_HABIT:
                reasons.append(
                    f"It differs from the owner in {habit.name}: {habit.closer} of {habit.others} others come closer"
                )
        return reasons[:3]

    def _device_reasons(self, row: int, lead: int) -> list[str]:
        changed = next((f", most of all in {habit.name}" for habit in self._habits(row) if habit.device), "")
        return [
            f"The device seems to have changed{changed}",
            "The habits alone look like the owner's, so that may be all that happened",
            f"With the device counted in, {self._misfit(row, lead)}",
        ]

    def _misfit(self, row: int, lead: int) -> str:
        judge, cosine, position = self.judges[lead], self.views[lead]["cosine"][row], self.views[lead]["position"][row]
        known = len(judge.vouching(position))
        own = f"the account's {known:,} other sessions" if known != 1 else "the account's other session"
        others = judge.cohort.cosines(judge.scanned.sums[[position]], judge.account[[position]])
        if closer := np.count_nonzero(others > cosine):
            return f"this session is more like {closer} of {np.isfinite(others).sum()} other accounts than like {own}"
        ordinary = self._ordinary[lead]
        share = percent(1 - np.searchsorted(ordinary, cosine) / len(ordinary))
        return f"this session is less like {own} than {share} of ordinary sessions are like theirs"

    def _timeline(self, account: str, row: int) -> Picture:
        own = self.decided.filter(pl.col("account") == account, pl.col("verdict") != "unknown")
        own = own.with_columns(when=self.sessions["when"].gather(own["row"])).sort("when", "session")
        first = (own["row"].index_of(row) or 0) - MOST_IN_A_TIMELINE // 2
        own = own.slice(max(min(first, own.height - MOST_IN_A_TIMELINE), 0), MOST_IN_A_TIMELINE)
        ordered = not own["when"].has_nulls()
        return Timeline(
            title="The account's sessions",
            caption="Earliest first." if ordered else "By name: the logs do not say in which order they were played.",
            labels=own["session"].to_list(),
            values=own["score"].to_list(),
            marked=own.select(is_suspect().arg_true()).to_series().to_list(),
            axis="score",
        )


def _moment(time: float, dated: bool) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S} UTC" if dated else f"second {time:,.0f}"
