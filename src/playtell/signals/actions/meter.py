"""Actions' part in the classifier: loops, machine-regular timing and play without rest, forged and drawn."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np
import polars as pl

from playtell.pictures import Card, Picture, Quote
from playtell.prose import QUOTE
from playtell.signals.actions.loops import SHORTEST_PAUSE, Stretches, clock_tick
from playtell.signals.events import Events, Learned, run_offsets
from playtell.signals.meter import Columns, Counted, Feature, Measures, Meter, duration, percent, share
from playtell.signals.shared.odds import strongest
from playtell.signals.shared.pace import Pace
from playtell.signals.shared.pictures import compared, distribution
from playtell.signals.shared.segments import deviations, each, means, only, ranges, running_sums, sums
from playtell.signals.shared.tells import STAMINA, stamina

FEWEST_ACTIONS = 100
FEWEST_TO_FLAG = 400
FEWEST_PAUSES = 8
FEWEST_PAUSES_FOR_A_TELL = 50
_WIDEST_CHANGE = 1.0
_USUAL_SHARE = 0.75
_SAMPLE_ACCOUNTS = 100
_IMAGINED_ACCOUNTS = 20

_LOOPED = "{} of {} actions examined end a sequence of 16 that it has played before"
_SAME_PAUSE = "{} of {} pauses examined are within 2% of the last one between the same two actions"


# People who grind a chore repeat it at a fairly steady pace too, but they slip, and their pauses are never equal.
_OF_A_WINDOW = (
    share("foreseen", "loops", "{} of {} actions examined follow from the two before", excusable=True),
    share("looped", "loops", _LOOPED, excusable=True, beyond=0.97),
    share("same_pause", "timing", _SAME_PAUSE),
    Feature(
        "pause_change",
        "timing",
        "Its pause between the same two actions usually changes by only {}",
        percent,
        -1,
        excusable=True,
    ),
    Feature("pause_spread", "timing", "Its pauses usually vary in length by only {}", percent, -1),
    Feature("actions", "timing", context=True),
)
# What it counts over the whole account, the least that is taken as usual, and how far above it a program lies.
_TELLS = {"in_loops": (_OF_A_WINDOW[1], 0.3, 0.7), "clockwork": (_OF_A_WINDOW[2], 0.15, 0.75)}


class ActionsMeter(Meter):
    windowed = counts = True

    def learn(self, events: Events) -> Learned:
        sample = events.sample(_SAMPLE_ACCOUNTS)
        tick = clock_tick(sample)
        usual = _tells(Stretches.of(sample, tick)).fill_nan(None).quantile(_USUAL_SHARE, "lower")
        return {"tick": tick, "usual": usual.fill_null(0).row(0, named=True), "pace": msgspec.to_builtins(Pace())}

    def tally(self, learned: Learned, alone: bool, rows: pl.DataFrame) -> pl.DataFrame:
        return msgspec.convert(learned["pace"], Pace).fastest(rows)

    def count(self, events: Events, learned: Learned, population: Learned | None = None) -> Counted:
        pace = msgspec.convert(learned["pace"], Pace)
        fastest = pl.concat(self.tallies(events, learned, population))
        # The imagined accounts keep a few programs in a small scan from counting as what the game does by itself.
        spent = np.r_[fastest["spent"], np.zeros(events.sizes.height - fastest.height + _IMAGINED_ACCOUNTS)]
        population = population or {"spent": float(np.quantile(spent, _USUAL_SHARE))}
        return strongest(
            events, [pace.sightings(fastest, f"Did “{QUOTE}” {{}} times", population["spent"])], population
        )

    def features(self, learned: Learned) -> Sequence[Feature]:
        # Where cooldowns set everybody's pace and order, these count from what is usual in the game.
        tells = [
            replace(counted, name=name, excusable=True, scale=(usual, usual + above))
            for name, (counted, least, above) in _TELLS.items()
            for usual in [max(least, learned["usual"][name])]
        ]
        return [*_OF_A_WINDOW, *tells, *STAMINA]

    def measure_part(self, learned: Learned, rows: pl.DataFrame) -> Measures:
        stretches = Stretches.of(rows, learned["tick"])
        windows, pause = stretches.windows, stretches.pause
        timed = sums(~np.isnan(stretches.pause_change), windows) >= FEWEST_PAUSES
        values = {
            "foreseen": means(stretches.foreseen, windows),
            "looped": means(stretches.looped, windows),
            "same_pause": only(means(stretches.same_pause(), windows), timed),
            "pause_change": only(means(stretches.pause_change.clip(max=_WIDEST_CHANGE), windows), timed),
            "pause_spread": only(deviations(np.log(pause + SHORTEST_PAUSE), windows), timed),
            "actions": np.diff(windows).astype(np.float32),
        }
        examined = pl.DataFrame({"account": stretches.rows["account"].gather(stretches.accounts[:-1])})
        examined = examined.with_columns(*_tells(stretches), **_facts(stretches), seen=np.diff(stretches.accounts))
        offsets = run_offsets(rows, "account")
        accounts = pl.DataFrame({"account": rows["account"].gather(offsets[:-1]), "size": np.diff(offsets)})
        accounts = accounts.hstack(stamina(rows["time"].to_numpy(), offsets))
        accounts = accounts.join(examined.filter(pl.col("seen") >= FEWEST_ACTIONS), on="account", maintain_order="left")
        return Measures(
            stretches.window_owners()
            .with_columns(**values)
            .join(accounts, on="account", how="semi", maintain_order="left"),
            accounts.with_columns(thin=pl.col("seen") < FEWEST_TO_FLAG).drop("seen"),
        )

    def forge(self, learned: Learned, rows: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame | None:
        return forgeries_of(rows, learned["tick"], rng)

    def illustrate(
        self, events: Events, learned: Learned, suspects: Sequence[str], typical: Sequence[str]
    ) -> dict[str, list[Picture]]:
        return compared(events, suspects, typical, MOST_ROWS, with_pauses, loops_and_pauses)


def _tells(stretches: Stretches) -> pl.DataFrame:
    accounts, same_pause = stretches.accounts, stretches.same_pause()
    timed = sums(~np.isnan(same_pause), accounts) >= FEWEST_PAUSES_FOR_A_TELL
    return pl.DataFrame(
        {"in_loops": means(stretches.looped, accounts), "clockwork": only(means(same_pause, accounts), timed)}
    )


def _facts(stretches: Stretches) -> Columns:
    marks = {"foreseen": stretches.foreseen, "looped": stretches.looped, "same_pause": stretches.same_pause()}
    return {
        f"{name}_{part}": sums(counted, stretches.accounts)
        for name, mark in marks.items()
        for part, counted in (("hits", mark == 1), ("trials", ~np.isnan(mark)))
    }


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


MOST_ROWS = 3000
SEQUENCE = 6
SEQUENCES_SHOWN = 4
PAUSE_EDGES = (0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.6, 0.8, 1, 1.5, 2, 3, 5, 10)
_LONGEST_NAME = 24


def with_pauses(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(pause=pl.col("time").diff().over("account", "session"))


def loops_and_pauses(own: pl.DataFrame, others: pl.DataFrame) -> list[Picture]:
    pauses = (rows["pause"].to_numpy() for rows in (own, others))
    return [*_sequences(own), distribution("Pauses between actions", "seconds", PAUSE_EDGES, *pauses)]


def _sequences(rows: pl.DataFrame) -> list[Picture]:
    action = pl.col("action").str.replace(f"(?s)^(.{{{_LONGEST_NAME}}}).+", "${1}…")
    steps = [action.shift(back) for back in reversed(range(SEQUENCE))]
    lasted = pl.col("pause").rolling_sum(SEQUENCE - 1)
    played = rows.select(steps=pl.concat_str(steps, separator=" → "), lasted=lasted).drop_nulls()
    lasted = pl.col("lasted")
    commonest = played.group_by("steps").agg(pl.len(), low=lasted.quantile(0.1), high=lasted.quantile(0.9))
    commonest = commonest.sort("len", "steps", descending=[True, False]).head(SEQUENCES_SHOWN)
    lines: list[list[str | Quote]] = [
        [Quote(steps), f"{times:,}", f"{duration(low)} to {duration(high)}"]
        for steps, times, low, high in commonest.rows()
    ]
    header, caption = ["Actions", "Times", "Usually takes"], f"Among {rows.height:,} of its actions."
    return [Card(title="Its commonest sequences", caption=caption, header=header, rows=lines)] if lines else []
