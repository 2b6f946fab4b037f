"""Rates that no hand keeps up.

As in the critical-power model of endurance, a hand holds some rate for long, and has a reserve of presses beyond it. So
a burst counts for little however fast it is, and the evidence is the most that was spent from the reserve at a stretch.
"""

from dataclasses import dataclass

import polars as pl

from playtell.prose import Reason, reason
from playtell.signals.events import run_offsets
from playtell.signals.meter import duration, number
from playtell.signals.shared.odds import Row, Sightings, Tail
from playtell.signals.shared.segments import owners

HELD_DOWN = "a key that repeats, or an aid for people who cannot click fast, does the same"


@dataclass(frozen=True)
class Pace:
    critical_rate: float = 6.0
    """Presses a second."""
    reserve: Tail = Tail(150, 2.5)

    def fastest(self, presses: pl.DataFrame) -> pl.DataFrame:
        """From sorted rows with an `action`: each account's stretch of one action that spent most, if any counts."""
        session, reserve = owners(run_offsets(presses, "account", "session")), int(self.reserve.usual)
        streams = presses.select("action", "time", stream=session, row=pl.int_range(pl.len())).drop_nulls("time")
        time = pl.col("time")
        fast = (time.diff(reserve) < reserve / self.critical_rate).any()
        streams = streams.group_by("stream", "action").agg("time", "row", fast=fast).filter("fast")
        streams = streams.with_columns(stream=pl.int_range(pl.len())).explode("time", "row", empty_as_null=False)
        streams = streams.unique(["stream", "time"], maintain_order=True)  # Rows that were logged twice are one press.
        ahead = pl.col("count") - self.critical_rate * (time - time.first())
        streams = streams.with_columns(count=pl.int_range(pl.len()).over("stream"))
        streams = streams.with_columns(spent=(ahead - ahead.cum_min()).over("stream"))
        rested = pl.when(pl.col("spent") == 0).then(pl.col("count", "time")).forward_fill()
        streams = streams.with_columns(pl.col("count", "time") - rested).filter(pl.col("spent") > reserve)
        streams = streams.select(presses["account"].gather(streams["row"]), "action", "count", "time", "spent")
        return streams.sort("spent", "action").unique("account", keep="last")

    def sightings(self, fastest: pl.DataFrame, did: str, usual: float = 0.0) -> Sightings:
        """`did` has a slot for the count. Where the game itself repeats an action, `usual` is what that spends."""

        def say(row: Row) -> Reason:
            template = did + " in {}, which is {} a second (a hand keeps up about {})"
            rates = number(round(row["count"] / row["time"], 1)), number(self.critical_rate)
            return reason(template, f"{row['count'] + 1:,}", duration(row["time"]), *rates, quote=row["action"])

        spent = fastest["spent"].to_numpy() / max(usual / self.reserve.usual, 1)
        return Sightings(fastest.with_columns(nats=self.reserve.nats(spent)), say, HELD_DOWN)
