"""What each line follows in its room: a command, a line that names its writer, or another's rhythm."""

from typing import NamedTuple

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.signals.chat.context import order_of
from playtell.signals.chat.wording import Matching
from playtell.signals.events import run_offsets
from playtell.signals.shared.segments import each

_LINES_BESIDE, _LINES_BACK, _LINES_AROUND = 10, 30, 100
_MOST_SKIPPED, _ROUNDING = 4, 1e-4


class _Heard(NamedTuple):
    """The lines of some rooms, in order."""

    scene: np.ndarray
    seconds: np.ndarray
    tick: np.ndarray
    who: np.ndarray
    to: np.ndarray
    speaker: np.ndarray
    calls: np.ndarray
    """Hashes of the first word of the speaker's name, and of the line's first handle or else word."""
    is_command: np.ndarray
    template: np.ndarray
    since: np.ndarray


def listen(matching: Matching, lines: pl.DataFrame) -> pl.DataFrame:
    """The pass by scene."""
    scene, millisecond = lines["scene"].to_numpy().astype(np.uint64), lines["millisecond"].to_numpy()
    lines = lines[order_of(scene << 32 | millisecond, lines["row"].to_numpy())]
    lines = lines.with_columns(seconds=pl.col("millisecond") / 1000)
    heard = _Heard(*(lines[name].to_numpy(writable=True) for name in _Heard._fields))
    command, called, turn, addressed = _look_back(heard, matching.is_fine(heard.tick), matching.answer)

    scenes, place = run_offsets(lines, "scene"), np.arange(lines.height)
    first = np.maximum(place - _LINES_AROUND, each(scenes[:-1], scenes))
    end = np.minimum(place + _LINES_AROUND, each(scenes[1:], scenes))
    before = np.r_[0, np.cumsum(command >= 0)]

    def rows_at(places: np.ndarray) -> pl.Series:
        return pl.Series(lines["row"].to_numpy()[places]).set(pl.Series(places < 0), None)

    return lines.drop("scene", "millisecond", "seconds", "since", "to", "speaker", "calls", "is_command").with_columns(
        # "Ann: ..." opens with a name, not with a tag.
        pl.col("template") * ~(pl.col("tagged") & pl.Series(addressed)),
        turn=turn,
        in_step=_in_step(heard, *matching.step),
        # Voters type the command that the last voter typed.
        command=rows_at(np.where(lines["is_command"].to_numpy(), -1, command)),
        called=rows_at(called),
        chance=((before[end] - before[first]) / (end - first)).astype(np.float32),
    )


@kernel
def _look_back(heard: _Heard, is_fine: np.ndarray, answer: float) -> tuple[np.ndarray, ...]:
    """For each line: the places of its `command` and of its `called`, or -1; if it is a `turn`; if it names anyone."""
    scene, clock, tick, who, to, speaker, calls, is_command, template, _ = heard
    command, called = np.full(len(who), -1), np.full(len(who), -1)
    turn, addressed = np.ones(len(who), np.bool_), np.zeros(len(who), np.bool_)
    for line, fine in enumerate(is_fine):
        for earlier in range(line - 1, max(line - 1 - _LINES_BACK, -1), -1):
            if scene[earlier] != scene[line]:
                break
            delay = clock[line] - clock[earlier] - _ROUNDING
            prompt = delay <= answer if fine else not delay > tick[line]
            if not prompt and template[line] == 0:
                break
            if who[earlier] == who[line]:
                turn[line] &= earlier < line - 1 or not prompt
                continue
            next_up = prompt and (fine or earlier == line - 1)
            if next_up and is_command[earlier] and command[line] < 0:
                command[line] = earlier
            if template[line] != 0:
                naming = calls[line] == speaker[earlier] or to[line] == np.uint16(who[earlier])
                named = calls[earlier] == speaker[line] or to[earlier] == np.uint16(who[line])
                addressed[line] |= naming
                if called[line] < 0 and ((naming and prompt) or (named and next_up)):
                    called[line] = earlier
    return command, called, turn, addressed


@kernel
def _in_step(heard: _Heard, seconds: float, share: float) -> np.ndarray:
    """A template may be the question, of which a player skips some."""
    scene, clock, tick, who, _, _, _, _, template, since = heard
    in_step = np.zeros(len(who), np.bool_)
    for line in range(len(who)):
        if template[line] != 0 or not since[line] > 0:
            continue
        slack = max(tick[line], min(seconds, share * since[line])) + _ROUNDING
        for other in range(max(line - _LINES_BESIDE, 0), min(line + 1 + _LINES_BESIDE, len(who))):
            near = abs(clock[other] - clock[line]) <= max(seconds, tick[line]) + _ROUNDING
            if near and since[other] > 0 and who[other] != who[line] and scene[other] == scene[line]:
                rounds = min(max(np.rint(since[line] / since[other]), 1), _MOST_SKIPPED) if template[other] else 1
                if abs(since[line] - rounds * since[other]) <= slack:
                    in_step[line] = True
                    break
    return in_step
