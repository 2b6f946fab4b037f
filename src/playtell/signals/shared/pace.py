"""Rates that no hand keeps up.

As in the critical-power model of endurance, a hand holds some rate for long, and has a reserve of presses beyond it. So
a burst counts for little however fast it is, and the evidence is the most that was spent from the reserve at a stretch.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.prose import Reason, reason
from playtell.signals.events import numbered, run_offsets
from playtell.signals.meter import duration, number
from playtell.signals.shared.odds import PowerLaw, Row, Sightings

HELD_DOWN = "a key that repeats, or an aid for people who cannot click fast, does the same"


@dataclass(frozen=True)
class Pace:
    critical_rate: float = 6.0
    """Presses a second."""
    reserve: PowerLaw = PowerLaw(150, 2.5)

    def fastest(self, presses: pl.DataFrame) -> pl.DataFrame:
        """From sorted rows with an `action`: each account's stretch of one action that spent most, if any counts."""
        (action, names), time = numbered(presses["action"]), presses["time"].to_numpy(writable=True)
        spent, count, since = columns = np.zeros((3, presses.height))
        sessions = run_offsets(presses, "account", "session")
        _spend(time, action, sessions, float(self.critical_rate), np.full(len(names), -1), columns)
        over = np.flatnonzero(spent > self.reserve.usual)
        stretches = presses.select("account", "action")[over].with_columns(
            count=count[over].astype(np.int64), time=time[over] - since[over], spent=spent[over]
        )
        return stretches.sort("spent", "action", maintain_order=True).unique("account", keep="last")

    def sightings(self, fastest: pl.DataFrame, did: str, usual: float = 0.0) -> Sightings:
        """`did` has a slot for the count. Where the game itself repeats an action, `usual` is what that spends."""

        def say(row: Row) -> Reason:
            template = did + " in {}, which is {} a second (a hand keeps up about {})"
            rates = number(round(row["count"] / row["time"], 1)), number(self.critical_rate)
            return reason(template, f"{row['count'] + 1:,}", duration(row["time"]), *rates, quote=row["action"])

        spent = fastest["spent"].to_numpy() / max(usual / self.reserve.usual, 1)
        return Sightings(fastest.with_columns(nats=self.reserve.nats(spent)), say, HELD_DOWN)


@kernel
def _spend(
    time: np.ndarray, action: np.ndarray, sessions: np.ndarray, rate: float, latest: np.ndarray, columns: np.ndarray
) -> None:
    """For each press: what its action has spent, and in how many presses since which time, when it was last rested."""
    spent, count, since = columns[0], columns[1], columns[2]
    for session in range(len(sessions) - 1):
        for press in range(sessions[session], sessions[session + 1]):
            last, since[press] = latest[action[press]], time[press]
            follows = last >= sessions[session]
            if time[press] != time[press] or (follows and time[press] == time[last]):  # logged twice, it is one press
                continue
            latest[action[press]] = press
            ahead = count[last] + 1 - rate * (time[press] - since[last])
            if follows and ahead > 0:
                spent[press], count[press], since[press] = ahead, count[last] + 1, since[last]
