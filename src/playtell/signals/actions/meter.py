"""Actions' part in `bots`: loops, machine-regular timing and play without rest."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from playtell.pictures import Picture
from playtell.signals.actions.evidence import MOST_ROWS, loops_and_pauses, with_pauses
from playtell.signals.actions.forgeries import forgeries_of
from playtell.signals.actions.loops import SHORTEST_PAUSE, Stretches, clock_tick
from playtell.signals.beside import compared
from playtell.signals.events import Events, Learned, run_offsets
from playtell.signals.meter import Feature, Measures, Meter, percent
from playtell.signals.segments import deviations, means, only, sums
from playtell.signals.stamina import STAMINA, stamina

FEWEST_ACTIONS = 100
FEWEST_TO_FLAG = 400
FEWEST_PAUSES = 8
FEWEST_PAUSES_FOR_A_TELL = 50
_WIDEST_CHANGE = 1.0
_USUAL_SHARE = 0.75
_SAMPLE_ACCOUNTS = 100

_OF_A_WINDOW = (
    Feature("foreseen", "loops", "{} of its actions follow from the two before", percent, 1),
    Feature("looped", "loops", "{} of its actions repeat a sequence of 16 that it has played before", percent, 1),
    Feature("same_pause", "timing", "{} of its pauses repeat the last one between the same two actions", percent, 1),
    Feature("pause_change", "timing", "Its pause between the same two actions varies by only {}", percent, -1),
    Feature("pause_spread", "timing", "Its pauses vary in length by only {}", percent, -1),
    Feature("actions", "timing", context=True),
)
# The family, the sentence, the least that is taken as usual, and how far above it a program lies.
_TELLS = {
    "in_loops": ("loops", "Spends {} of its actions in loops that it has played before", 0.3, 0.7),
    "clockwork": ("timing", "Keeps {} of its pauses to within 2% of the time before", 0.15, 0.75),
}


class ActionsMeter(Meter):
    windowed = True

    def learn(self, events: Events) -> Learned:
        sample = events.sample(_SAMPLE_ACCOUNTS)
        tick = clock_tick(sample)
        usual = _tells(Stretches.of(sample, tick)).fill_nan(None).quantile(_USUAL_SHARE, "lower")
        return {"tick": tick, "usual": usual.fill_null(0).row(0, named=True)}

    def features(self, learned: Learned) -> Sequence[Feature]:
        # Where cooldowns set everybody's pace and order, these count from what is usual in the game.
        tells = [
            Feature(name, family, sentence, percent, 1, excusable=True, scale=(usual, usual + above))
            for name, (family, sentence, least, above) in _TELLS.items()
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
        examined = examined.with_columns(*_tells(stretches), seen=np.diff(stretches.accounts))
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
