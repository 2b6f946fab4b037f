"""Marks on every message: the template that it follows, the line that it answers, and who else sends it.

One pass by account reads the text, one by room looks at what came just before, and one by text counts the senders.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.runner import Grouping, Partitions
from playtell.runner.base import Pass
from playtell.runner.shuffle import inverse
from playtell.signals.chat import context, wording
from playtell.signals.chat.groups import grouped
from playtell.signals.chat.text import first_words
from playtell.signals.chat.timing import FIRST_DATE, MINUTE, NO_TICK
from playtell.signals.chat.wording import Matching
from playtell.signals.events import Events, run_offsets
from playtell.signals.shared.segments import each, factorized, means, owners

_SESSIONS_APART = 1e7
_FEWEST_GAPS, _CLOCK_SHARE = 4, 0.1
_LINES_BESIDE, _LINES_BACK, _LINES_AROUND = 10, 30, 100
_MOST_SKIPPED, _ROUNDING = 4, 1e-4
_SPEAKER_ID = pl.col("who").cast(pl.UInt32, wrap_numerical=True)


def marked(events: Events, matching: Matching, clocks: list[int], alone: bool = False) -> Partitions:
    """A row a message, in parts that hold whole accounts (`who`) by time. `alone`: as if nobody else had spoken.

    | column | meaning |
    |---|---|
    | `row` | its place in the files |
    | `clock`, `tick` | its time in seconds; the grain of that clock |
    | `wording` | a hash of its words without numbers, links, handles, signs and disguises |
    | `exact`, `room` | hashes of its text and of where it was said |
    | `substantial`, `long`, `link` | it says enough to be told apart, and is no command; see `Matching`; has a link |
    | `template`, `tagged` | the account's template that it follows, or 0; whether that is only an opening tag |
    | `addresses` | its tag is the name of somebody who has just spoken, as in "Ann: ...", and so no template |
    | `key`, `uses` | a hash that its near copies share; the number of the account's messages with it |
    | `senders`, `witnesses` | the accounts that use the key; the others among them who mostly write freely |
    | `in_step` | it is no template, and keeps the rhythm of another account's line beside it |
    | `turn` | it does not just continue the account's last line |
    | `command` | the row of another's command that it follows at once |
    | `called` | for a template, the row of a line just before that names it, or whose speaker it names |
    | `chance` | the share of the lines around it that follow a command at once |
    """
    read = partial(_read, matching, context.placing(events), events.sessions_given, clocks, events.names)
    heard = ("scene", "millisecond", "speaker_id", "to", "speaker", "calls", "since", "is_command", "templated")
    groupings = [
        Grouping("scene", partial(_listen, matching), heard, ("row", "tick", "tagged")),
        Grouping("key", _count_senders, ("first_use", "witness"), ("key",)),
    ]
    return events.by_account.annotate(
        partial(_apart, read) if alone else read, groupings, context.columns_to_place(events)
    )


def clocks_of(grains: np.ndarray) -> list[int]:
    """Of accounts' `grains`, those of the log's clocks, coarsest first. Logs from several sources can have several."""
    values, counts = np.unique(grains, return_counts=True)
    return values[counts >= _CLOCK_SHARE * len(grains)][::-1].tolist() or [MINUTE * 1000]


def irregular_grains(rows: pl.DataFrame) -> pl.DataFrame:
    """Each `account` with the `grain` of its times, in milliseconds. A timer's gaps share a divisor that is not the
    clock's, so only accounts with several different gaps tell."""
    offsets = run_offsets(rows, "account")
    gaps = _milliseconds_between(_clock(rows), offsets)
    different = np.diff(np.searchsorted(factorized(gaps, offsets)[1], offsets))
    grains = rows.select("account")[offsets[:-1]].with_columns(grain=np.gcd.reduceat(gaps, offsets[:-1]))
    return grains.filter(different > _FEWEST_GAPS)


def _clock(rows: pl.DataFrame) -> np.ndarray:
    return rows["time"].to_numpy(writable=True) if "time" in rows.columns else np.full(rows.height, np.nan)


def _milliseconds_between(times: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    gaps = np.nan_to_num(np.abs(np.diff(times, prepend=np.nan)) * 1000).clip(max=2**53).round().astype(np.int64)
    gaps[offsets[:-1]] = 0
    return gaps


def _ticks(times: np.ndarray, offsets: np.ndarray, clocks: list[int]) -> np.ndarray:
    """For each account, the coarsest of the log's clocks that its times fit."""
    own = np.gcd.reduceat(_milliseconds_between(times, offsets), offsets[:-1])
    fitting = [np.where(own % clock == 0, clock, 0) for clock in clocks]
    return np.max([np.gcd(own, clocks[-1]), *fitting], axis=0) / 1000


def _read(
    matching: Matching,
    place: Pass,
    sessions_given: bool,
    clocks: list[int],
    named: pl.DataFrame,
    rows: pl.DataFrame,
) -> pl.DataFrame:
    offsets = run_offsets(rows, "account")
    clock = _clock(rows)
    ticks = np.where(np.isnan(clock), NO_TICK, each(_ticks(clock, offsets, clocks), offsets))
    if sessions_given and "session" in rows.columns:
        # Without dates each session's clock starts anew.
        session = owners(run_offsets(rows, "account", "session"))
        clock = clock + (clock < FIRST_DATE) * (session - each(session[offsets[:-1]], offsets)) * _SESSIONS_APART
        keys = pl.DataFrame({"owner": owners(offsets), "clock": clock, "row": rows["row"]})
        step = pl.col("clock").diff().fill_nan(-1)
        goes_back = (step < 0) | ((step == 0) & (pl.col("row") < pl.col("row").shift()))
        if keys.select((goes_back & (pl.col("owner").diff() == 0)).any()).item():
            order = keys.select(pl.arg_sort_by(keys.columns)).to_series().to_numpy()
            rows, clock = rows[order], clock[order]

    read = wording.read(matching, rows, clock, offsets)
    template = read["template"]
    speakers = rows.select("account")[offsets[:-1]].join(named, on="account", how="left", maintain_order="left")
    calling = np.flatnonzero((template != 0) | rows["text"].str.starts_with("@").to_numpy())
    calls = np.zeros(rows.height, np.uint32)
    calls[calling] = first_words(rows["text"].gather(calling))
    use, first_uses = factorized(read["key"], offsets)
    first_use = np.zeros(rows.height, np.bool_)
    first_use[first_uses] = True
    series = np.where(template != 0, template, read["wording"] * ~read["substantial"])
    lines = pl.DataFrame(read).with_columns(
        exact=read["exact"].astype(np.uint32),
        templated=template != 0,
        uses=np.bincount(use).astype(np.uint32)[use],
        first_use=first_use,
        clock=clock,
        tick=ticks.astype(np.float32),
        witness=each(means(template != 0, offsets) < matching.repeater, offsets),
        speaker=each(first_words(speakers["name"].fill_null(speakers["account"])), offsets),
        calls=calls,
        since=_since(series, clock, offsets),
    )
    addressed = rows["receiver"].is_not_null() if "receiver" in rows.columns else False
    to = pl.when(addressed).then(pl.col("to").cast(pl.Int32)).otherwise(-1)
    placed = place(rows).select("who", "row", to, "scene", "room", "millisecond", speaker_id=_SPEAKER_ID)
    # The other lines need some key too, or they would all meet in one part.
    return placed.hstack(lines).with_columns(pl.when(pl.col("key") != 0).then("key").otherwise("who"))


def _apart(read: Pass, rows: pl.DataFrame) -> pl.DataFrame:
    scene = pl.struct("scene", "who").hash().cast(pl.UInt32, wrap_numerical=True)
    return read(rows).with_columns(scene=scene, key=pl.struct("key", "who").hash())


def _count_senders(lines: pl.DataFrame) -> pl.DataFrame:
    key = factorized(lines["key"].to_numpy())[0]
    first_use, witness = lines["first_use"].to_numpy(), lines["witness"].to_numpy()
    senders, witnesses = (
        np.bincount(key, counts).astype(np.uint32)[key] for counts in (first_use, first_use & witness)
    )
    return pl.DataFrame({"senders": senders, "witnesses": witnesses - witness})


def _since(series: np.ndarray, clock: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The seconds since the account's last line of the same series, or NaN."""
    order, runs = grouped(series, offsets)
    since = np.empty(len(clock), np.float32)
    since[order] = np.diff(clock[order], prepend=np.nan)
    since[order[runs[:-1]]] = np.nan
    return since


class _Heard(NamedTuple):
    """The lines of some rooms, in order."""

    scene: np.ndarray
    seconds: np.ndarray
    tick: np.ndarray
    speaker_id: np.ndarray
    to: np.ndarray
    speaker: np.ndarray
    calls: np.ndarray
    """Hashes of the first word of the speaker's name, and of the line's first handle or else word."""
    is_command: np.ndarray
    templated: np.ndarray
    tagged: np.ndarray
    since: np.ndarray


def _listen(matching: Matching, lines: pl.DataFrame) -> pl.DataFrame:
    """What each line follows in its scene: a command, a line that names its writer, or another's rhythm."""
    scene, millisecond = lines["scene"].to_numpy().astype(np.uint64), lines["millisecond"].to_numpy()
    order = context.order_of(scene << 32 | millisecond, lines["row"].to_numpy())
    lines = lines[order].with_columns(seconds=pl.col("millisecond") / 1000)
    heard = _Heard(*(lines[name].to_numpy(writable=True) for name in _Heard._fields))
    command, called, turn, addresses = _look_back(heard, matching.is_fine(heard.tick), matching.answer)

    scenes, place = run_offsets(lines, "scene"), np.arange(lines.height)
    first = np.maximum(place - _LINES_AROUND, each(scenes[:-1], scenes))
    end = np.minimum(place + _LINES_AROUND, each(scenes[1:], scenes))
    before, back = np.r_[0, np.cumsum(command >= 0)], inverse(order)
    chance = ((before[end] - before[first]) / (end - first)).astype(np.float32)
    marks = {"addresses": addresses, "turn": turn, "in_step": _in_step(heard, *matching.step), "chance": chance}

    def rows_at(places: np.ndarray) -> pl.Series:
        found = np.flatnonzero(places >= 0)
        return lines["row"].clear(lines.height).scatter(order[found], lines["row"].gather(places[found]))

    return pl.DataFrame({name: values.take(back) for name, values in marks.items()}).with_columns(
        # Voters type the command that the last voter typed.
        command=rows_at(np.where(heard.is_command, -1, command)),
        called=rows_at(called),
    )


@kernel
def _look_back(heard: _Heard, is_fine: np.ndarray, answer: float) -> tuple[np.ndarray, ...]:
    """For each line: the places of its `command` and of its `called`, or -1; if it is a `turn`; if it `addresses`."""
    scene, clock, tick, who, to, speaker, calls, is_command, templated, tagged, _ = heard
    command, called = np.full(len(who), -1), np.full(len(who), -1)
    turn, addresses = np.ones(len(who), np.bool_), np.zeros(len(who), np.bool_)
    for line, fine in enumerate(is_fine):
        for earlier in range(line - 1, max(line - 1 - _LINES_BACK, -1), -1):
            if scene[earlier] != scene[line]:
                break
            delay = clock[line] - clock[earlier] - _ROUNDING
            prompt = delay <= answer if fine else not delay > tick[line]
            if not prompt and not tagged[line]:
                break
            if who[earlier] == who[line]:
                turn[line] &= earlier < line - 1 or not prompt
                continue
            next_up = prompt and (fine or earlier == line - 1)
            if next_up and is_command[earlier] and command[line] < 0:
                command[line] = earlier
            if templated[line]:
                naming = calls[line] == speaker[earlier] or to[line] == np.uint16(who[earlier])
                named = calls[earlier] == speaker[line] or to[earlier] == np.uint16(who[line])
                addresses[line] |= naming & tagged[line]
                if called[line] < 0 and ((naming and prompt) or (named and next_up)):
                    called[line] = earlier
    return command, called, turn, addresses


@kernel
def _in_step(heard: _Heard, seconds: float, share: float) -> np.ndarray:
    """A template may be the question, of which a player skips some."""
    scene, clock, tick, who, _, _, _, _, templated, _, since = heard
    in_step = np.zeros(len(who), np.bool_)
    for line in range(len(who)):
        if templated[line] or not since[line] > 0:
            continue
        slack = max(tick[line], min(seconds, share * since[line])) + _ROUNDING
        for other in range(max(line - _LINES_BESIDE, 0), min(line + 1 + _LINES_BESIDE, len(who))):
            near = abs(clock[other] - clock[line]) <= max(seconds, tick[line]) + _ROUNDING
            if near and since[other] > 0 and who[other] != who[line] and scene[other] == scene[line]:
                rounds = min(max(np.rint(since[line] / since[other]), 1), _MOST_SKIPPED) if templated[other] else 1
                if abs(since[line] - rounds * since[other]) <= slack:
                    in_step[line] = True
                    break
    return in_step
