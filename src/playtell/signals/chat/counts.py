"""From marked messages to each account's counts, which `automation` weighs. `s` is always its `Settings`."""

from functools import partial

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.runner import Partitions
from playtell.signals.chat.automation import Settings, numbers, timer_nats
from playtell.signals.chat.groups import grouped
from playtell.signals.chat.timing import MINUTE, REST
from playtell.signals.events import run_offsets
from playtell.signals.shared.segments import each, factorized, highest, offsets_of, owners, sums

SERIES = ("wording", "template", "substantial")
"""What a timer may post: one line, one template with noise or slots, or anything at all."""
MOST_ROOMS = 16
"""Of an account's last copies of a line, so many are searched for other rooms."""


def count(marked: Partitions, s: Settings) -> pl.DataFrame:
    """A row for each speaker (`who`), and one more for its `part_time` sittings if it has any."""
    floods = marked.rekey(partial(_with_voices, s), "key").gather(partial(_floods, s))
    largest = floods.sort(pl.col("voiceless") ** 2 / pl.col("flooders"), "flood_row").group_by("who").last()
    return marked.gather(partial(_count, s)).join(largest, on="who", how="left")


def in_order(s: Settings, lines: pl.DataFrame) -> pl.DataFrame:
    """Whole accounts' marked lines by time, and for each: whether it is a `new` occasion and follows a template that is
    the account's `own`, its `sitting`, and whether that is `on_duty`: mostly templates."""
    account, order = factorized(lines["who"].to_numpy())[0], np.empty(lines.height, np.uint32)
    order[offsets_of(np.bincount(account))[account] + lines["nth"].to_numpy()] = np.arange(lines.height)
    lines = lines.drop("nth", "key")[order]
    clock, template = lines["clock"].to_numpy(writable=True), lines["template"].to_numpy()
    order, runs = _series(lines, np.where(template != 0, template, lines["wording"]), np.arange(lines.height))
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


def gaps(s: Settings, lines: pl.DataFrame, series: str) -> pl.DataFrame:
    """Of lines `in_order`, the posts whose `gap` since the last of their series follows a gap `before`."""
    keys = lines[series].to_numpy().astype(np.uint32)
    order, runs = _series(lines, keys, np.flatnonzero(keys))
    times, run = lines["clock"].to_numpy()[order], owners(runs)
    posts = (np.diff(times, prepend=np.nan) >= s.timer_gaps[0]) | (np.diff(run, prepend=-1) > 0)
    order, run, since = order[posts], run[posts], np.diff(times[posts], prepend=np.nan).round(3)
    third = np.flatnonzero((run[2:] == run[:-2]) & (since[1:-1] > 0)) + 2
    pairs = lines.select("who", "row", "tick", "in_step")[order[third]]
    pairs = pairs.with_columns(run=run[third], gap=since[third], before=since[third - 1])

    gap, before, tick = pl.col("gap"), pl.col("before"), pl.col("tick").cast(pl.Float64).round(3)
    ratio, off = pl.max_horizontal(gap / before, before / gap), (gap - before).abs().round(3)
    comparable = (ratio <= s.comparable) & (gap <= s.timer_gaps[1]) & ~pl.col("in_step")
    slack = pl.when(gap < s.fewest_ticks[1] * tick).then(0).otherwise(tick + s.lag[0] + s.lag[1] * gap)
    density = pl.max_horizontal(s.by_feel / gap, (gap <= s.slow_mode[0]) / s.slow_mode[1])
    wide = comparable & (gap >= s.fewest_ticks[0] * tick)
    return pairs.with_columns(
        off=off,
        comparable=comparable,
        exact=comparable & (off <= slack),
        chance=1 - (-density * (2 * slack + tick)).exp(),
        wide=wide,
        steady=wide & (ratio <= s.steady_factor),
    )


def copies(s: Settings, lines: pl.DataFrame) -> pl.DataFrame:
    """The long lines that several accounts send."""
    copied = pl.col("long") & ~pl.col("tagged") & (pl.col("senders") >= s.fewest_in_a_flood)
    return lines.lazy().filter(copied).select("key", "who", "row", "clock", "link").collect()


def in_waves(s: Settings, copied: pl.DataFrame) -> pl.DataFrame:
    apart = (pl.col("clock").diff().fill_nan(0) > s.wave) & ~pl.col("link")
    opens = (apart | (pl.col("key") != pl.col("key").shift())).fill_null(True)
    return copied.sort("key", "clock", "row").with_columns(wave=opens.cum_sum())


def _series(lines: pl.DataFrame, keys: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`places` grouped by account and key, each group by time, and the offsets of each run of one account and key."""
    order, runs = grouped(keys[places], np.searchsorted(places, run_offsets(lines, "who")))
    return places[order], runs


def _voice(s: Settings) -> pl.Expr:
    canned = pl.col("substantial") & ((pl.col("senders") >= s.fewest_in_a_flood) | (pl.col("uses") > 1))
    return canned.mean() < s.canned


def _count(s: Settings, lines: pl.DataFrame) -> pl.DataFrame:
    lines = in_order(s, lines)
    counted = pl.concat([_wording(lines, part_time=False), _wording(lines.filter("on_duty"), part_time=True)])
    whole = lines.group_by("who").agg(voice=_voice(s), sent=pl.len(), all_sittings=pl.col("sitting").n_unique())
    for more in (whole, _timers(s, lines), _rates(s, lines)):
        counted = counted.join(more, on="who", how="left")
    return counted


def _wording(lines: pl.DataFrame, part_time: bool) -> pl.DataFrame:
    """Evidence goes by occasions and turns, which are nearly independent. Reasons go by messages."""
    stock, answer, call = pl.col("own") & pl.col("new"), pl.col("command").is_not_null(), pl.col("called").is_not_null()
    totals = lines.group_by("who").agg(
        pl.col("tick").first(),
        pl.col("chance").mean(),
        part_time=pl.lit(part_time),
        messages=pl.len(),
        sittings=pl.col("sitting").n_unique(),
        occasions=pl.col("new").sum(),
        stock=stock.sum(),
        links=(stock & pl.col("link")).sum(),
        calls=(stock & call).sum(),
        turns=pl.col("turn").sum(),
        answers=(pl.col("turn") & answer).sum(),
        answering=answer.sum(),
        calling=(pl.col("own") & call).sum(),
    )
    each_template = (
        lines.filter("own")
        .group_by("who", "template")
        .agg(pl.len(), pl.col("exact").n_unique(), pl.col("tagged", "link").sum())
    )
    used = each_template.group_by("who").agg(
        templates=pl.len(),
        templated=pl.col("len").sum(),
        fillings=pl.col("exact").sum(),
        tagged=pl.col("tagged").sum(),
        linked=pl.col("link").sum(),
    )
    return totals.join(used, on="who", how="left")


def _timers(s: Settings, lines: pl.DataFrame) -> pl.DataFrame:
    """For each account, the series and the kind of timer that fit best."""
    found, lines = [], lines.select("who", "row", "clock", "tick", "in_step", *SERIES)
    for number, series in enumerate(SERIES):
        pairs = gaps(s, lines, series)
        totals = pairs.group_by("who").agg(
            pl.col("comparable", "exact", "wide", "steady").sum(),
            chance=pl.when("comparable").then("chance").mean(),
            gaps=pl.len(),
        )
        nats, is_exact = timer_nats(numbers(totals), s)
        found.append(totals.select("who", timer=nats, is_exact=is_exact, series=pl.lit(number, pl.UInt8)))
    return pl.concat(found).sort("timer", "series", descending=[False, True]).group_by("who").last()


def rates(s: Settings, lines: pl.DataFrame) -> dict[str, np.ndarray]:
    """For each line `in_order`: the `burst` of copies and the `rooms` that it completes, and for how many seconds the
    account has been fast and awake."""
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


def _rates(s: Settings, lines: pl.DataFrame) -> pl.DataFrame:
    offsets = run_offsets(lines, "who")
    peaks = {name: highest(values, offsets) for name, values in rates(s, lines).items()}
    return pl.DataFrame({"who": lines["who"].gather(offsets[:-1]), **peaks})


def _with_voices(s: Settings, lines: pl.DataFrame) -> pl.DataFrame:
    return copies(s, lines).join(lines.group_by("who").agg(voice=_voice(s)), on="who")


def _floods(s: Settings, copied: pl.DataFrame) -> pl.DataFrame:
    """For each account with no voice and each wave that it is in: the wave's `flooders`, and the `voiceless` ones."""
    voiceless = copied.filter(~pl.col("voice")).group_by("key").agg(pl.col("who").n_unique())
    flooded = voiceless.filter(pl.col("who") >= s.fewest_in_a_flood)
    senders = (
        in_waves(s, copied.join(flooded, on="key", how="semi"))
        .group_by("wave", "who")
        .agg(pl.col("voice", "key").first(), flood_link=pl.col("link").any(), flood_row=pl.col("row").min())
        .with_columns(flooders=pl.len().over("wave"), voiceless=(~pl.col("voice")).sum().over("wave"))
    )
    return senders.filter(~pl.col("voice"), pl.col("voiceless") >= s.fewest_in_a_flood).drop("wave", "voice")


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
