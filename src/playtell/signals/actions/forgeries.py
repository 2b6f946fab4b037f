"""What scripts would have done in a player's place: the same actions, on the same clock."""

import numpy as np
import polars as pl

from playtell.signals.events import run_offsets
from playtell.signals.segments import each, means, ranges, running_sums

LOOP_LENGTHS = (4, 40)
SHORTEST_DELAY = 0.2


def forgeries_of(rows: pl.DataFrame, tick: float, rng: np.random.Generator) -> pl.DataFrame:
    """A recording played in a loop, the same with random delays, and the player's own choices on a timer."""
    sessions = run_offsets(rows, "account", "session")
    sizes, time = np.diff(sessions), rows["time"].to_numpy()
    place, first = ranges(0, sizes), each(sessions[:-1], sessions)
    gaps = np.diff(time, prepend=0) * (place > 0)

    def drawn(low: float, high: float) -> np.ndarray:
        return each(rng.uniform(low, high, len(sizes)), sessions)

    def jittered(delays: np.ndarray, least: float, most: float) -> np.ndarray:
        return delays * (1 + drawn(least, most) * rng.uniform(-1, 1, len(delays)))

    length = np.minimum(drawn(*LOOP_LENGTHS).astype(np.int64), each(sizes, sessions))
    looped = first + (drawn(0, 1) * (each(sizes, sessions) - length)).astype(np.int64) + place % length
    timer = np.maximum(each(means(gaps, sessions), sessions), SHORTEST_DELAY) * drawn(1, 3)
    scripts = {
        "recording": (looped, jittered(gaps[looped], 0, 0.01)),
        "loop with random delays": (looped, jittered(gaps[looped] + SHORTEST_DELAY, 0.05, 0.4)),
        "timer": (first + place, jittered(timer, 0, 0.15)),
    }
    return pl.concat(
        rows.select("account", "session").with_columns(
            time=time[first] + np.round(running_sums(delays, sessions) / tick) * tick,
            action=rows["action"].gather(source),
            forgery=pl.lit(kind),
        )
        for kind, (source, delays) in scripts.items()
    )
