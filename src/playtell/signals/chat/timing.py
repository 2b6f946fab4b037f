"""When an account writes: its pauses, its timers and its day. The calendar date is never read."""

from functools import partial

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.signals.chat.groups import sameness
from playtell.signals.events import run_offsets
from playtell.signals.meter import Columns, Feature, duration, percent
from playtell.signals.shared.segments import correlations, deviations, each, means, owners, quantiles, sums

MINUTE, HOUR, DAY = 60, 3600, 86_400
HOURS = 24
FIRST_DATE = 3e8
"""Seconds from here on count from 1970, so they give a time of day."""
NO_TICK, FINEST_TICK = 0.0, 0.001
TIMER_TOLERANCE, STEADY_TOLERANCE = (1.03, 10.0), (1.5, np.inf)
"""A ratio, and at most so many seconds: a person's "good morning" comes every 24 hours to within 3% too."""
FEWEST_TICKS = 3
"""Shorter pauses are equal merely because the clock is coarse."""
FEWEST_TIMED = 6
FASTEST_TYPING = 15
"""Characters a second."""
REST = 4 * HOUR
NIGHT_HOURS = 6


def pause(seconds: float) -> str:
    """A coarse clock gives pauses of nothing, which are not "0 ms"."""
    return duration(seconds) if seconds else "less than one tick of the clock"


_of_pauses = partial(Feature, family="timing", show=percent, among="pauses")
FEATURES = [
    Feature("pause", "timing", "The usual pause between its messages is {}", pause),
    Feature("pause_shortest", "timing", "Its shortest pauses last {}", pause),
    Feature("pause_short", "timing"),
    Feature("pause_long", "timing"),
    Feature("pause_longest", "timing", "Its longest pauses last {}", pause),
    Feature("pause_spread", "timing"),
    Feature("pause_range", "timing"),
    Feature("pause_match", "timing"),
    Feature("pause_memory", "timing"),
    Feature("pause_by_length", "timing"),
    Feature("pause_deviation", "timing"),
    Feature("pause_skew", "timing"),
    _of_pauses("bursts", sentence="{} of {} pauses between messages last two minutes or less"),
    _of_pauses("timer", sentence="{} of {} pauses between messages are equal, to within 3%", direction=1, beyond=0.8),
    _of_pauses(
        "steady", sentence="{} of {} pauses between messages are of about one length", direction=1, excusable=True
    ),
    _of_pauses(
        "too_fast", sentence="{} of {} pauses are too short to type the next message", direction=1, excusable=True
    ),
    Feature("second_match", "timing", direction=1, beyond=0.6),
    Feature("minute_match", "timing"),
    Feature("hour_match", "rhythm"),
    Feature("hours", "rhythm", "Chats in {} of the day's 24 hours"),
    Feature(
        "night", "rhythm", "Even its quietest six hours of the day hold {} of its messages", percent, 1, excusable=True
    ),
    Feature("awake", "rhythm", "Chatted for {} without a four-hour break", duration),
    Feature("sleepless", "rhythm", "Chatted for {} without a four-hour break", duration, 1, beyond=2 * DAY),
]


def hour_of_day(times: np.ndarray) -> np.ndarray:
    return (times // HOUR % HOURS).astype(np.int64)


def pauses(rows: pl.DataFrame) -> np.ndarray:
    """The seconds before each message since its account's last one, or NaN. Without dates, clocks restart."""
    times = rows["time"].to_numpy()
    gaps = np.diff(times, prepend=np.nan)
    gaps[run_offsets(rows, "account")[:-1]] = np.nan
    if "session" in rows.columns and not np.all(times >= FIRST_DATE):
        restarts = run_offsets(rows, "session")[:-1]
        gaps[restarts[~(times[restarts] >= FIRST_DATE)]] = np.nan
    gaps[gaps < 0] = np.nan
    return gaps


def measure(rows: pl.DataFrame, chosen: np.ndarray, lengths: np.ndarray, offsets: np.ndarray) -> Columns:
    """`chosen` are the `rows` that are read closely. Rows without a time count for nothing."""
    if "time" not in rows.columns:
        return {}
    every, accounts = rows["time"].to_numpy(writable=True), run_offsets(rows, "account")
    times = np.nan_to_num(every[chosen])
    ticks = np.where(
        sums(times != np.floor(times), offsets) > 0,
        FINEST_TICK,
        np.where(sums(times.astype(np.int64) % MINUTE != 0, offsets) > 0, 1, MINUTE),
    )
    judged = np.searchsorted(accounts, chosen[offsets[:-1]])
    daily = _clock(times, ticks, offsets) | _rhythm(every, accounts[judged], accounts[judged + 1])
    dated = means(times >= FIRST_DATE, offsets) > 0.5
    return _pauses(pauses(rows)[chosen], lengths, ticks, offsets) | {
        name: np.where(dated, values, np.nan) for name, values in daily.items()
    }


def _pauses(gaps: np.ndarray, lengths: np.ndarray, ticks: np.ndarray, offsets: np.ndarray) -> Columns:
    tick = each(ticks, offsets)
    known = ~np.isnan(gaps)
    count = sums(known, offsets)
    count[count == 0] = np.nan
    ordered = _sorted_within(np.abs(gaps), offsets)
    shortest, short, usual, long, longest = quantiles(gaps, offsets, (0.1, 0.25, 0.5, 0.75, 0.9))
    timed = np.zeros((2, len(ticks)))
    for tolerance, counts in zip((TIMER_TOLERANCE, STEADY_TOLERANCE), timed, strict=True):
        _most_alike(ordered, offsets, FEWEST_TICKS * np.maximum(ticks, 1.0), *tolerance, counts)
    timer, steady = timed * (timed >= FEWEST_TIMED) / count
    logs = np.log(gaps + tick)
    earlier = np.roll(logs, 1)
    earlier[offsets[:-1]] = np.nan
    return {
        "pauses": count,
        "pause": usual,
        "pause_shortest": shortest,
        "pause_short": short,
        "pause_long": long,
        "pause_longest": longest,
        "pause_spread": np.log((long + ticks) / (short + ticks)),
        "pause_range": np.log((longest + ticks) / (shortest + ticks)),
        "pause_match": sameness(np.nan_to_num(gaps).round(), offsets).match,
        "pause_memory": correlations(logs, earlier, offsets),
        "pause_by_length": correlations(logs, np.log1p(lengths), offsets),
        "pause_deviation": deviations(logs, offsets),
        "pause_skew": np.log((means(gaps, offsets) + ticks) / (usual + ticks)),
        "bursts": sums(gaps <= 2 * MINUTE, offsets) / count,
        "timer": timer,
        "steady": steady,
        "too_fast": sums(lengths > FASTEST_TYPING * (gaps + np.maximum(tick, 1)), offsets) / count,
    }


def _sorted_within(gaps: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The bits of numbers that are not negative sort as the numbers do, with NaN last."""
    packed = owners(offsets) << 32 | gaps.astype(np.float32).view(np.uint32)
    return np.sort(packed).astype(np.uint32).view(np.float32)


def _clock(times: np.ndarray, ticks: np.ndarray, offsets: np.ndarray) -> Columns:
    """Matches between messages of one burst are taken out, as they say nothing about a schedule."""
    seconds = times.astype(np.int64)
    minutes = seconds // MINUTE
    second = sameness(seconds % MINUTE + 1, offsets).match - sameness(seconds + 1, offsets).match
    return {
        "second_match": second * (ticks < MINUTE) * (np.diff(offsets) >= FEWEST_TIMED),
        "minute_match": sameness(minutes % MINUTE + 1, offsets).match - sameness(minutes + 1, offsets).match,
    }


def _rhythm(times: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> Columns:
    hours, awake = np.zeros((len(starts), HOURS), np.float32), np.zeros(len(starts))
    _walk_days(times, starts, ends, hours, awake)
    shares = hours / hours.sum(axis=1, keepdims=True).clip(min=1)
    nights = sum(np.roll(shares, shift, axis=1) for shift in range(NIGHT_HOURS))
    return {
        "hour_match": (shares**2).sum(axis=1),
        "hours": (hours > 0).sum(axis=1),
        "night": np.min(nights, axis=1),
        "awake": awake,
        # A long day is no sign of anything.
        "sleepless": awake * (awake > 1.5 * DAY),
    }


@kernel
def _most_alike(
    ordered: np.ndarray, offsets: np.ndarray, least: np.ndarray, ratio: float, slack: float, most: np.ndarray
) -> None:
    for run in range(len(most)):
        low = offsets[run]
        for high in range(offsets[run], offsets[run + 1]):
            if ordered[high] >= least[run]:
                while ordered[low] < least[run] or min(ordered[low] * ratio, ordered[low] + slack) < ordered[high]:
                    low += 1
                most[run] = max(most[run], high - low + 1)


@kernel
def _walk_days(times: np.ndarray, starts: np.ndarray, ends: np.ndarray, hours: np.ndarray, awake: np.ndarray) -> None:
    for run in range(len(starts)):
        woke = last = 0.0
        for time in times[starts[run] : ends[run]]:
            if time >= FIRST_DATE:
                hours[run, np.uint64(time) // np.uint64(HOUR) % np.uint64(HOURS)] += 1
                if not 0 <= time - last < REST:
                    woke = time
                last, awake[run] = time, max(awake[run], time - woke)
