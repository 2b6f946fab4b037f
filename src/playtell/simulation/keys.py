"""People who type, each with their own rhythm, and five kinds of program."""

import numpy as np
import polars as pl

from playtell.signals.keys import forgeries
from playtell.signals.shared import segments
from playtell.simulation.cast import traits

ROWS = 900
KEYS = pl.Series(["space", "backspace", *"abcdefghijklmnopqrstuvwxyz"])
SPACE, BACKSPACE = 0, 1
MACRO = len(forgeries.TIMERS)
"""The last kind of program replays a hand's typing; the others use a kind of timer."""
MACRO_PRESSES = 20

_SAID = (
    "anyone up for the next raid we need a healer and one more tank meet at the north gate in ten minutes "
    "thanks for the help that was a good fight i have to go soon but will be back later where is the quest giver "
)
_TEXT = np.array([SPACE if letter == " " else KEYS.to_list().index(letter) for letter in _SAID])


def generate(plays: pl.DataFrame, rows: int, everyone: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    each = max(round(rows / plays.height / 2), 1)
    sessions = np.arange(plays.height + 1) * each
    play, position = segments.owners(sessions), np.tile(np.arange(each), plays.height)
    program, person = plays["program"].to_numpy(), plays["person"].to_numpy()
    kind = np.where(program < 0, -1, program % (MACRO + 1))
    habits = traits(person, 7, salt=41).T
    replays = (kind == MACRO)[play]
    seed = np.where(
        replays, program[play] * MACRO_PRESSES + position % MACRO_PRESSES, rng.integers(1 << 40, size=len(play))
    )
    draws = traits(seed, 5, salt=42).T

    place = np.where(replays, position % MACRO_PRESSES, rng.integers(len(_TEXT), size=plays.height)[play] + position)
    key = np.where(draws[0] < 0.08 * habits[2, play], BACKSPACE, _TEXT[place % len(_TEXT)])
    usual_hold, usual_gap = 0.06 + 0.07 * habits[0], 0.11 + 0.14 * habits[1]
    pair = np.roll(key, 1) * len(KEYS) + key
    by_key, by_pair = (_quirk(context, person[play], salt) for salt, context in enumerate((key, pair), 43))
    hesitation = (0.05 + 0.25 * habits[3, play]) * -np.log(draws[1])
    gap = usual_gap[play] * np.exp((0.8 + 0.4 * habits[5, play]) * by_pair + hesitation + 0.4 * (draws[2] - 0.5))
    hold = usual_hold[play] * np.exp(
        (0.4 + 0.3 * habits[6, play]) * by_key + (0.15 + 0.3 * habits[4, play]) * (draws[3] + draws[4] - 1)
    )
    # A finger lingers until the next key is found, and effort rises and falls over a few words.
    effort = 0.1 * np.sin(2 * np.pi * place / MACRO_PRESSES)
    hold *= np.exp(effort + 0.3 * np.roll(by_pair + hesitation, -1).clip(max=0.5))
    gap *= np.exp(effort)

    scripted = ((kind >= 0) & (kind < MACRO))[play]
    timers, spread = kind.clip(0, MACRO - 1), np.full(plays.height, 0.25)
    gap = np.where(scripted, forgeries.timed(timers, usual_gap, spread, sessions, rng), gap)
    hold = np.where(scripted, forgeries.timed(timers, usual_hold, spread, sessions, rng), hold)
    down = plays["start"].to_numpy()[play] + segments.running_sums(gap, sessions)
    presses = plays.select("account", "session")[play].with_columns(key=KEYS.gather(key))
    return forgeries.events_of(presses, down.round(3), (down + hold).round(3))


def _quirk(context: np.ndarray, person: np.ndarray, salt: int) -> np.ndarray:
    """How much a key or a pair stretches a time, as a logarithm: part is everyone's, part the person's own."""
    common, own = (traits(who, 1, salt)[:, 0] - 0.5 for who in (context, person * len(KEYS) ** 2 + context))
    return 0.9 * common + 0.6 * own
