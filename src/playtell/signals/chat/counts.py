"""From marked messages to each account's counts, which `automation` weighs. `s` is always its `Settings`."""

from functools import partial

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.runner import Partitions
from playtell.signals.chat.automation import Settings, timer_nats
from playtell.signals.chat.context import order_of
from playtell.signals.chat.groups import grouped
from playtell.signals.chat.timing import MINUTE, REST
from playtell.signals.events import run_offsets
from playtell.signals.shared.segments import each, factorized, highest, sums

SERIES = ("wording", "template", "substantial")
"""What a timer may post: one line, one template with noise or slots, or anything at all."""
COPIED = ["key", "who", "row", "clock", "link", "long", "tagged", "senders"]
"""The columns that `copies` reads."""
MOST_ROOMS = 16
"""Of an account's last copies of a line, so many are searched for other rooms."""
_LAST = 2**63 - 1


def count(marked: Partitions, s: Settings) -> pl.DataFrame:
    """A row for each speaker (`who`), and one more for its `part_time` sittings if it has any."""
    counted = marked.gather(partial(_count, s))
    voiceless = counted.filter(~pl.col("voice"))["who"]
    floods = marked.rekey(partial(_with_voices, s, voiceless), "key", COPIED).gather(partial(_floods, s))
    return counted.join(_largest(floods), on="who", how="left")


def in_sittings(s: Settings, lines: pl.DataFrame) -> pl.DataFrame:
    """Whole accounts' marked lines, and for each: whether it is a `new` occasion and follows a template that is the
    account's `own`, its `sitting`, and whether that is `on_duty`: mostly templates."""
    lines = lines.with_columns(pl.col("template") * ~pl.col("addresses"))
    clock, template = lines["clock"].to_numpy(writable=True), lines["template"].to_numpy()
    order, runs = _series(lines, np.where(template != 0, template, lines["wording"]))
    new, repeated = np.zeros((2, lines.height), np.bool_)
    new[order], repeated[order] = _occasions(clock[order], runs, s.matching.occasion), each(np.diff(runs) > 1, runs)
    witnesses = lines["witnesses"].to_numpy().astype(np.int64)
    own = (template != 0) & repeated & ((witnesses < s.crowd) | (lines["uses"].to_numpy() >= s.outnumbered * witnesses))

    rested = np.diff(clock, prepend=np.nan) >= REST
    rested[run_offsets(lines, "who")[:-1]] = True
    sittings = np.r_[np.flatnonzero(rested), lines.height]
    occasions, stock = sums(new, sittings), sums(new & own, sittings)
    on_duty = (occasions >= s.fewest_in_a_sitting) & (stock >= s.matching.repeater * occasions)
    return lines.with_columns(new=new, own=own, sitting=np.cumsum(rested), on_duty=each(on_duty, sittings))


def gaps(s: Settings, lines: pl.DataFrame, series: str) -> dict[str, np.ndarray]:
    """Of marked lines, the `place` of each post whose `gap` since the last of its series follows another gap."""
    keys = lines[series].to_numpy().astype(np.uint32)
    order, runs = _series(lines, keys, np.flatnonzero(keys))
    post, run, gap, before = _posts(lines["clock"].to_numpy()[order], runs, s.timer_gaps[0])
    place, gap, before = order[post], gap.round(3), before.round(3)
    tick = lines["tick"].to_numpy()[place].astype(np.float64).round(3)

    ratio, off = np.maximum(gap, before) / np.minimum(gap, before), np.abs(gap - before).round(3)
    comparable = (ratio <= s.comparable) & (gap <= s.timer_gaps[1]) & ~lines["in_step"].to_numpy()[place]
    slack = (tick + s.lag[0] + s.lag[1] * gap) * (gap >= s.fewest_ticks[1] * tick)
    density = np.maximum(s.by_feel / gap, (gap <= s.slow_mode[0]) / s.slow_mode[1])
    wide = comparable & (gap >= s.fewest_ticks[0] * tick)
    return {
        "place": place,
        "run": run,
        "gap": gap,
        "off": off,
        "comparable": comparable,
        "exact": comparable & (off <= slack),
        "chance": 1 - np.exp(-density * (2 * slack + tick)),
        "wide": wide,
        "steady": wide & (ratio <= s.steady_factor),
    }


def copies(s: Settings, lines: pl.DataFrame) -> pl.DataFrame:
    """The long lines that several accounts send."""
    copied = pl.col("long") & ~pl.col("tagged") & (pl.col("senders") >= s.fewest_in_a_flood)
    return lines.lazy().filter(copied).select("key", "who", "row", "clock", "link").collect()


def in_waves(s: Settings, copied: pl.DataFrame) -> pl.DataFrame:
    """By key and time, each with its `wave`."""
    bits = (copied["clock"].to_numpy() + 0.0).view(np.int64)
    # These whole numbers sort as the times do, and several times faster.
    by_time = order_of(np.where(copied["clock"].is_nan(), _LAST, bits ^ (bits >> 63 & _LAST)), copied["row"].to_numpy())
    by_key, keys = grouped(copied["key"].to_numpy()[by_time], np.array([0, copied.height]))
    copied = copied[by_time[by_key]]
    opens = (np.diff(copied["clock"].to_numpy(), prepend=np.nan) > s.wave) & ~copied["link"].to_numpy()
    opens[keys[:-1]] = True
    return copied.with_columns(wave=np.cumsum(opens))


def _series(lines: pl.DataFrame, keys: np.ndarray, places: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The lines, or those at `places`, grouped by account and key and then by time, and the offsets of the groups."""
    if places is None:
        return grouped(keys, run_offsets(lines, "who"))
    order, runs = grouped(keys[places], np.searchsorted(places, run_offsets(lines, "who")))
    return places[order], runs


def _count(s: Settings, lines: pl.DataFrame) -> pl.DataFrame:
    lines, offsets = in_sittings(s, lines), run_offsets(lines, "who")
    canned = pl.col("substantial") & ((pl.col("senders") >= s.fewest_in_a_flood) | (pl.col("uses") > 1))
    sitting, sent = lines["sitting"].to_numpy(), np.diff(offsets)
    whole = {
        "who": lines["who"].gather(offsets[:-1]),
        "voice": sums(lines.select(canned).to_series().to_numpy(), offsets) / sent < s.canned,
        "sent": sent,
        "all_sittings": sitting[offsets[1:] - 1] - sitting[offsets[:-1]] + 1,
        **_timers(s, lines, offsets),
        **{name: highest(values, offsets) for name, values in rates(s, lines).items()},
    }
    counted = pl.concat([_wording(lines, part_time=False), _wording(lines, part_time=True)])
    return counted.join(pl.DataFrame(whole), on="who", how="left")


def _wording(lines: pl.DataFrame, part_time: bool) -> pl.DataFrame:
    """Evidence goes by occasions and turns, which are nearly independent. Reasons go by messages."""
    stock, answer, call = pl.col("own") & pl.col("new"), pl.col("command").is_not_null(), pl.col("called").is_not_null()
    marks = {
        "occasions": pl.col("new"),
        "stock": stock,
        "links": stock & pl.col("link"),
        "calls": stock & call,
        "turns": pl.col("turn"),
        "answers": pl.col("turn") & answer,
        "answering": answer,
        "calling": pl.col("own") & call,
        "templated": pl.col("own"),
        "tagged": pl.col("own") & pl.col("tagged"),
        "linked": pl.col("own") & pl.col("link"),
    }
    offsets, counted = run_offsets(lines, "who"), lines["on_duty"].to_numpy() | (not part_time)
    totals = {name: sums(lines.select(mark).to_series().to_numpy() & counted, offsets) for name, mark in marks.items()}
    messages, own = sums(counted, offsets), np.flatnonzero(lines["own"].to_numpy() & counted)
    template, used = lines["template"].to_numpy()[own].astype(np.int64), np.searchsorted(own, offsets)

    def different(keys: np.ndarray) -> np.ndarray:
        return np.diff(np.searchsorted(factorized(keys, used)[1], used))

    return (
        pl.DataFrame(totals)
        .with_columns(
            lines.select("who", "tick")[offsets[:-1]],
            chance=sums(lines["chance"].to_numpy() * counted, offsets) / messages.clip(min=1),
            part_time=part_time,
            messages=messages,
            sittings=sums(counted & (np.diff(lines["sitting"].to_numpy(), prepend=0) > 0), offsets),
            templates=different(template),
            fillings=different(template << 32 | lines["exact"].to_numpy()[own]),
        )
        .filter(messages > 0)
    )


def _timers(s: Settings, lines: pl.DataFrame, offsets: np.ndarray) -> dict[str, np.ndarray]:
    """For each account, the series and the kind of timer that fit best."""
    nats, is_exact = np.empty((len(SERIES), len(offsets) - 1)), np.empty((len(SERIES), len(offsets) - 1), np.bool_)
    for number, series in enumerate(SERIES):
        pairs = gaps(s, lines, series)
        own = np.searchsorted(np.maximum.accumulate(pairs["place"]), offsets)
        totals = {name: sums(pairs[name], own) for name in ("comparable", "exact", "wide", "steady")}
        chance = sums(pairs["chance"] * pairs["comparable"], own) / totals["comparable"].clip(min=1)
        fit, is_exact[number] = timer_nats(totals | {"chance": chance, "gaps": np.diff(own)}, s)
        nats[number] = np.where(np.diff(own) > 0, fit, -np.inf)
    best = nats.argmax(axis=0), np.arange(len(offsets) - 1)
    return {"timer": np.nan_to_num(nats[best], neginf=0), "is_exact": is_exact[best], "series": best[0]}


def rates(s: Settings, lines: pl.DataFrame) -> dict[str, np.ndarray]:
    """For each line `in_sittings`: the `burst` of copies and the `rooms` that it completes, and for how many seconds
    the account has been fast and awake."""
    clock, places = lines["clock"].to_numpy(writable=True), np.flatnonzero(lines["substantial"].to_numpy())
    order, runs = _series(lines, lines["wording"].to_numpy(), places)
    burst, rooms, fast_for = np.zeros((3, lines.height))
    burst[order], rooms[order] = _repeats(clock[order], lines["room"].to_numpy()[order], runs, s.hopping)

    times, who, number = clock[places], lines["who"].to_numpy()[places], np.arange(len(places))
    back = np.maximum(number - s.fast, 0)
    fast = (times - times[back] < MINUTE) & (who[back] == who) & (number >= s.fast)
    fast_for[places] = times - times[np.maximum.accumulate(np.where(fast, 0, number))]
    sittings = run_offsets(lines, "sitting")
    awake_for = clock - each(clock[sittings[:-1]], sittings)
    return {"burst": burst, "rooms": rooms, "fast_for": np.nan_to_num(fast_for), "awake_for": np.nan_to_num(awake_for)}


def _with_voices(s: Settings, voiceless: pl.Series, lines: pl.DataFrame) -> pl.DataFrame:
    return copies(s, lines).with_columns(voiceless=pl.col("who").is_in(voiceless.implode()))


def _floods(s: Settings, copied: pl.DataFrame) -> pl.DataFrame:
    """For each account with no voice, the `_largest` wave that it is in: its `flooders`, and the `voiceless` ones."""
    key = factorized(copied["key"].to_numpy())[0]
    waves = in_waves(s, copied.filter(np.bincount(key, copied["voiceless"].to_numpy())[key] >= s.fewest_in_a_flood))
    order, uses = grouped(waves["who"].to_numpy(), run_offsets(waves, "wave"))
    wave, voiceless = (waves[name].to_numpy()[order[uses[:-1]]] for name in ("wave", "voiceless"))
    senders = waves.select("who", "key")[order[uses[:-1]]].with_columns(
        flood_link=sums(waves["link"].to_numpy()[order], uses) > 0,
        flood_row=np.minimum.reduceat(waves["row"].to_numpy()[order], uses[:-1]),
        flooders=np.bincount(wave)[wave],
        voiceless=np.bincount(wave, voiceless).astype(np.int64)[wave],
    )
    return _largest(senders.filter(pl.Series(voiceless), pl.col("voiceless") >= s.fewest_in_a_flood))


def _largest(floods: pl.DataFrame) -> pl.DataFrame:
    size = pl.col("voiceless") ** 2 / pl.col("flooders")
    return floods.filter(size == size.max().over("who")).sort("flood_row").group_by("who").last()


@kernel
def _posts(clock: np.ndarray, runs: np.ndarray, apart: float) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Lines closer than `apart` are one post. Of each post after two others: its line, its run and the two gaps."""
    line_of, run_of = np.empty(len(clock), np.int64), np.empty(len(clock), np.int64)
    gaps, befores, found = np.empty(len(clock)), np.empty(len(clock)), 0
    for run in range(len(runs) - 1):
        last, before = clock[runs[run]], np.nan
        for line in range(runs[run] + 1, runs[run + 1]):
            if clock[line] - clock[line - 1] >= apart:
                gap = clock[line] - last
                line_of[found], run_of[found], gaps[found], befores[found] = line, run, gap, before
                found, last, before = found + (before > 0), clock[line], gap
    return line_of[:found], run_of[:found], gaps[:found], befores[:found]


@kernel
def _occasions(clock: np.ndarray, runs: np.ndarray, apart: float) -> np.ndarray:
    """Whether each line comes long enough after the last of its run that did. Without times, all do."""
    new = np.zeros(len(clock), np.bool_)
    for run in range(len(runs) - 1):
        last = np.nan
        for line in range(runs[run], runs[run + 1]):
            if not clock[line] - last < apart:
                new[line], last = True, clock[line]
    return new


@kernel
def _repeats(clock: np.ndarray, room: np.ndarray, runs: np.ndarray, hopping: float) -> tuple[np.ndarray, np.ndarray]:
    """For each line, those of its run in the minute up to it, and the rooms in which they came just now."""
    burst, rooms = np.ones(len(clock)), np.ones(len(clock))
    for run in range(len(runs) - 1):
        first = runs[run]
        for line in range(runs[run] + 1, runs[run + 1]):
            while first < line and not clock[line] - clock[first] < MINUTE:
                first += 1
            burst[line] = line - first + 1
            for earlier in range(max(first, line - MOST_ROOMS + 1), line):
                if clock[line] - clock[earlier] <= hopping:
                    rooms[line] += room[earlier] not in room[earlier + 1 : line + 1]
    return burst, rooms
