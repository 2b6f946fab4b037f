"""What to tell a moderator about a suspect session."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from playtell.detectors.identity.habits import Habit, Play, Yardstick, habit_pictures
from playtell.detectors.identity.judging import Judge
from playtell.detectors.identity.sampling import SESSION
from playtell.detectors.identity.vectors import unit
from playtell.detectors.verdicts import is_suspect, levels
from playtell.pictures import Picture, Timeline
from playtell.signals import Dataset
from playtell.signals.meter import percent

RESEMBLANCE = 0.85
"""Of the likeness that owners usually have to their accounts."""
CLEAR_LEAD = 0.25
"""Of the same, over the tenth nearest account."""
RUNNER_UP = 10
CHANGED_HABIT = 0.5
MOST_IN_A_TIMELINE = 120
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
    def _usual(self) -> list[float]:
        """In each view, the median likeness of an unsuspected session to its account."""
        calm = pl.col("surprise") < levels(self.false_alarms)[0]
        return [view.select(pl.col("cosine").filter(calm).median().fill_null(1)).item() for view in self.views]

    def _dated(self, judge: Judge) -> bool:
        return self.data.events(judge.scanned.signal).source.dated

    def _leading_views(self, rows: np.ndarray) -> np.ndarray:
        """For each session, the signal in which it is strangest."""
        surprises = [view["surprise"].gather(rows).fill_null(-1).to_numpy() for view in self.views]
        return np.argmax(surprises, axis=0) if len(rows) else rows

    def _resembles(self, rows: np.ndarray, leads: np.ndarray) -> list[str | None]:
        """Another account that each session fits about as well as owners fit theirs, and far better than the rest."""
        names: list[str | None] = [None] * len(rows)
        for lead in np.unique(leads):
            judge, usual = self.judges[lead], self._usual[lead]
            profiles, mine = unit(judge.profiles.sums), np.flatnonzero(leads == lead)
            for block in np.array_split(mine, 1 + len(mine) * len(profiles) // _PRODUCTS_A_BLOCK):
                verdicts = self.views[lead][rows[block]]
                position = verdicts["position"].to_numpy()
                cosines = unit(judge.strange_parts(position, verdicts["part"].to_numpy())) @ profiles.T
                cosines[np.arange(len(block)), judge.account[position]] = -1
                rank = min(RUNNER_UP, len(profiles) // 2)
                best, runner_up = cosines.max(axis=1), np.partition(cosines, -rank, axis=1)[:, -rank]
                for n in np.flatnonzero((best >= RESEMBLANCE * usual) & (best - runner_up >= CLEAR_LEAD * usual)):
                    names[block[n]] = judge.reference.accounts[int(cosines[n].argmax())]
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
        reasons = [f"The play is unlike the owner's: {self._likeness(row, lead)}"]
        if verdict["part"] and verdict["change"] is not None:
            moment = _moment(verdict["change"], self._dated(judge))
            reasons.append(f"Somebody else seems to play {'from' if verdict['part'] > 0 else 'until'} {moment}")
        elif verdict["run"] > 1:
            reasons.append(f"It is one of {verdict['run']} sessions in a row that are unlike the owner's")
        if resembles is not None:
            reasons.append(f"It plays like the account {resembles}")
        for habit in [habit for habit in self._habits(row) if not habit.device][:2]:
            if habit.share >= CHANGED_HABIT:
                reasons.append(f"In {habit.name}, it fits {percent(habit.share)} of other accounts better than its own")
        return reasons[:3]

    def _device_reasons(self, row: int, lead: int) -> list[str]:
        changed = next((f", most of all in {habit.name}" for habit in self._habits(row) if habit.device), "")
        return [
            f"The device seems to have changed{changed}",
            "The habits alone look like the owner's, so that may be all that happened",
            f"With the device counted in, {self._likeness(row, lead)}",
        ]

    def _likeness(self, row: int, lead: int) -> str:
        signal, cosine = self.judges[lead].scanned.signal, self.views[lead]["cosine"][row]
        return f"its likeness in {signal} is {cosine:z.2f} (typical session: {self._usual[lead]:.2f})"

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
