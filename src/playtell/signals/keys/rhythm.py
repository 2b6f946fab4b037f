"""Measures of blocks of typing."""

import numpy as np

from playtell.compiled import kernel
from playtell.signals.events import Learned
from playtell.signals.keys import layout
from playtell.signals.keys.presses import LOG_OFFSET, Contexts, Presses, centred, log_time, overlaps, soft_log
from playtell.signals.meter import Columns, Feature, duration, percent, unworded
from playtell.signals.shared.segments import before, correlations, deviations, each, means, moments, only, quantiles

PERCENTILES = (2, 10, 25, 50, 75, 90, 98)
PAUSE = 0.5
SOFT_HOLD = 0.012
HOLD_DRIFT, GAP_DRIFT = 0.06, 0.12
NARROWEST_REACH = 0.05
KEYS_A_BLOCK = 64
"""Keys told apart within a block; any more count as one."""
_SHAPE = ("deviation", "skew", "kurtosis", "middle_range", "lean", "low_tail", "high_tail")


def _explained(correlation: float) -> str:
    return f"{max(correlation, 0) ** 2:.0%}"


def _most(share: float) -> str:
    """In steps of five percent: a few brushed keys are not worth telling."""
    return f"about {round(share * 20) / 20:.0%}"


def _span(seconds: float) -> str:
    return duration(round(seconds, 3)) if seconds > 0.0005 else "less than a tick of the clock"


def _times(log_ratio: float) -> str:
    return f"{np.exp(log_ratio):.1f}"


# Typing slowly or holding keys long is no sign of a program, so the medians have no sentence.
FEATURES = (
    Feature("hold", "holds"),
    Feature("instant_holds", "holds", "Of its keys, {} are released within 12 ms", _most, odd=1),
    Feature("hold_range", "holds", "The middle half of its key holds span {}", _span, excusable=True, odd=-1),
    Feature("gap", "gaps"),
    Feature("gap_range", "gaps", "The middle half of its gaps between keys span {}", _span, odd=-1),
    Feature("hesitation", "pauses", "Its long gaps between keys are only about {} times its usual one", _times, odd=-1),
    Feature("pauses", "pauses", "Only {} of key presses follow a pause of half a second", percent, odd=-1),
    Feature("overlap", "overlap", "Only {} of keys go down before the last one is up", percent, odd=-1),
    *(Feature(f"{time}_{measure}", f"{time}s") for time in ("hold", "gap", "flight") for measure in _SHAPE),
    *unworded("overlap", "flight_low flight_median double_overlap inside_hold near_touch"),
    *unworded("coupling", "hold_by_next_gap hold_by_short_next_gap hold_by_gap hold_by_short_gap hold_by_next_flight"),
    *unworded("coupling", "overlapped_hold overlapping_hold release_spread"),
    *unworded("memory", "hold_memory hold_memory_2 hold_memory_3 gap_memory gap_memory_2 gap_memory_3 flight_memory"),
    # People who type with one finger hold all keys alike, so that alone flags nobody.
    Feature(
        "own_holds",
        "keys",
        "Which key is pressed explains only {} of how long it is held",
        _explained,
        excusable=True,
        odd=-1,
    ),
    *(
        Feature(name, "keys", excusable=True)
        for name in ("usual_holds", "personal_holds", "pair_holds", "next_pair_holds")
    ),
    Feature(
        "own_gaps", "pairs", "Which two keys are typed explains only {} of the time between them", _explained, odd=-1
    ),
    Feature(
        "usual_gaps",
        "pairs",
        "What other typists find quick or slow explains only {} of its rhythm",
        _explained,
        odd=-1,
    ),
    *unworded("pairs", "personal_gaps gaps_into_key gaps_after_key usual_overlap own_overlap"),
    Feature("gap_to_space", "words"),
    Feature("gap_after_space", "words", "The gap before a new word is about {} times the usual one", _times),
    Feature("space_hold", "words"),
    Feature(
        "gap_to_correction",
        "corrections",
        "The gap before a correction is only about {} times the usual one",
        _times,
        odd=-1,
    ),
    *unworded("corrections", "correction_hold gap_between_corrections gap_after_correction"),
    *unworded("doubles", "double_gap double_gap_deviation double_hold"),
)


def rhythms(presses: Presses, blocks: np.ndarray, learned: Learned) -> Columns:
    """A Float32 column for each of `FEATURES`."""
    sittings = np.union1d(blocks, presses.sessions)
    hold = _around_own_pace(presses.log_hold, blocks, sittings, HOLD_DRIFT)
    gap = _around_own_pace(presses.log_gap, blocks, sittings, GAP_DRIFT)
    with np.errstate(divide="ignore", invalid="ignore"):
        columns = _distributions(presses, blocks) | _by_role(presses, hold, gap, blocks)
        hold, gap = _squashed(hold, blocks), _squashed(gap, blocks)
        columns |= _sequence(presses, hold, gap, blocks) | _by_key(presses, hold, gap, blocks, learned)
    return {feature.name: columns[feature.name].astype(np.float32) for feature in FEATURES}


def _around_own_pace(log_times: np.ndarray, blocks: np.ndarray, sittings: np.ndarray, drift: float) -> np.ndarray:
    """Less the block's mean, and less what a sitting differs from it by more than one person drifts.

    Two people who share an account would otherwise blur into one random typist.
    """
    level = means(log_times - each(means(log_times, blocks), blocks), sittings)
    return centred(log_times - each(level - level.clip(-drift, drift), sittings), blocks)


def _squashed(values: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """With the extremes drawn in, or a few long holds and hesitations would drown a steady typist's habits."""
    lower, median, upper = quantiles(values, blocks, (0.25, 0.5, 0.75))
    reach = each(upper - lower + np.float32(NARROWEST_REACH), blocks)
    return centred(reach * np.tanh((values - each(median, blocks)) / reach), blocks)


def _distributions(presses: Presses, blocks: np.ndarray) -> Columns:
    columns = {"pauses": means(only(presses.gap > PAUSE, ~presses.opens), blocks)}
    columns["instant_holds"] = means(presses.hold < SOFT_HOLD, blocks)
    flight = soft_log(presses.flight)
    for name, values in {"hold": presses.log_hold, "gap": presses.log_gap, "flight": flight}.items():
        least, low, lower, median, upper, high, most = quantiles(values, blocks, np.array(PERCENTILES) / 100)
        mean, deviation = moments(values, blocks)
        standard = (values - each(mean, blocks)) / each(deviation + np.float32(0.01), blocks)
        squares, width = standard * standard, high - low + 0.01
        shape = (
            deviation,
            means(squares * standard, blocks),
            means(squares * squares, blocks),
            (upper - lower) / width,
            (high + low - 2 * median) / width,
            (low - least) / width,
            (most - high) / width,
        )
        columns |= {f"{name}_{measure}": value for measure, value in zip(_SHAPE, shape, strict=True)}
        if name == "flight":
            columns |= {"flight_low": low, "flight_median": median}
        else:
            columns |= {name: np.exp(median) - LOG_OFFSET, f"{name}_range": np.exp(upper) - np.exp(lower)}
        if name == "gap":
            columns["hesitation"] = np.log((np.exp(most) - LOG_OFFSET) / columns["gap"])
    return columns


def _sequence(presses: Presses, hold: np.ndarray, gap: np.ndarray, blocks: np.ndarray) -> Columns:
    flight, joined, last_hold = presses.flight, ~presses.opens, only(before(hold), ~presses.opens)
    overlap, soft_flight = flight < 0, np.tanh(flight * 5)
    between_releases = flight + presses.hold
    columns = {
        "overlap": means(only(overlap, joined), blocks),
        "double_overlap": means(only(before(flight) + presses.gap < 0, joined), blocks),
        "inside_hold": means(only(between_releases < 0, joined), blocks),
        "near_touch": means(only(np.abs(flight) < LOG_OFFSET, joined), blocks),
        "hold_by_next_gap": correlations(last_hold, gap, blocks),
        "hold_by_short_next_gap": correlations(last_hold, only(gap, gap < 0), blocks),
        "hold_by_gap": correlations(hold, gap, blocks),
        "hold_by_short_gap": correlations(hold, only(gap, gap < 0), blocks),
        "hold_by_next_flight": correlations(last_hold, soft_flight, blocks),
        "overlapped_hold": means(only(last_hold, overlap), blocks),
        "overlapping_hold": means(only(hold, overlap), blocks),
        "release_spread": deviations(log_time(np.abs(between_releases)), blocks) - deviations(presses.log_gap, blocks),
        "flight_memory": correlations(soft_flight, before(soft_flight), blocks),
    }
    unbroken = joined
    for lag, suffix in enumerate(("", "_2", "_3"), 1):
        for name, values in {"hold": hold, "gap": gap}.items():
            columns[f"{name}_memory{suffix}"] = correlations(values, only(before(values, lag), unbroken), blocks)
        unbroken = unbroken & np.roll(joined, lag)
    return columns


def _by_key(presses: Presses, hold: np.ndarray, gap: np.ndarray, blocks: np.ndarray, learned: Learned) -> Columns:
    contexts, overlap = Contexts.of(presses, learned["keys"]), overlaps(presses)
    usual_hold, usual_gap = learned["hold"][contexts.key], learned["gap"][contexts.pair]
    key = np.empty(len(presses), np.int64)
    _renumber(presses.key, blocks, np.full((2, len(presses.names)), -1), key)
    last_key = np.roll(key, 1)
    pair = np.where(presses.opens, 0, last_key * KEYS_A_BLOCK + key)
    joined_hold, last_hold = only(hold, ~presses.opens), only(before(hold), ~presses.opens)
    table, others = np.zeros((KEYS_A_BLOCK**2, 2)), np.empty(len(key), np.float32)

    def agreement(values: np.ndarray, context: np.ndarray) -> np.ndarray:
        values = only(values, presses.key > 0)
        _mean_of_others(values, context.view(np.uint64), blocks, table, others)
        return correlations(values, others, blocks)

    return {
        "usual_holds": correlations(hold, usual_hold, blocks),
        "usual_gaps": correlations(gap, usual_gap, blocks),
        "usual_overlap": correlations(overlap, learned["overlap"][contexts.pair], blocks),
        "own_holds": agreement(hold, key),
        "own_gaps": agreement(gap, pair),
        "own_overlap": agreement(overlap, pair),
        "personal_holds": agreement(hold - np.nan_to_num(usual_hold), key),
        "personal_gaps": agreement(gap - np.nan_to_num(usual_gap), pair),
        "pair_holds": agreement(joined_hold, pair),
        "next_pair_holds": agreement(last_hold, pair),
        "gaps_into_key": agreement(gap, key),
        "gaps_after_key": agreement(gap, last_key),
    }


def _by_role(presses: Presses, hold: np.ndarray, gap: np.ndarray, blocks: np.ndarray) -> Columns:
    space, correction = presses.role == layout.SPACE, presses.role == layout.CORRECTION
    after_correction = np.roll(correction, 1)
    double = presses.again & ~correction
    double_gap, double_gap_deviation = moments(only(gap, double), blocks)
    return {
        "space_hold": means(only(hold, space), blocks),
        "gap_to_space": means(only(gap, space), blocks),
        "gap_after_space": means(only(gap, np.roll(space, 1)), blocks),
        "correction_hold": means(only(hold, correction), blocks),
        "gap_to_correction": means(only(gap, correction & ~after_correction), blocks),
        "gap_between_corrections": means(only(gap, correction & after_correction), blocks),
        "gap_after_correction": means(only(gap, ~correction & after_correction), blocks),
        "double_gap": double_gap,
        "double_gap_deviation": double_gap_deviation,
        "double_hold": means(only(hold, double), blocks),
    }


@kernel
def _renumber(key: np.ndarray, blocks: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    """Keys numbered within each block, as they first appear."""
    seen_in, number = table[0], table[1]
    for block in range(len(blocks) - 1):
        count = 0
        for i in range(blocks[block], blocks[block + 1]):
            if seen_in[key[i]] != block:
                seen_in[key[i]], number[key[i]] = block, min(count, KEYS_A_BLOCK - 1)
                count += 1
            out[i] = number[key[i]]


@kernel
def _mean_of_others(
    values: np.ndarray, context: np.ndarray, blocks: np.ndarray, table: np.ndarray, out: np.ndarray
) -> None:
    """The mean of the block's other values in the same context, or NaN. `table` holds totals and counts."""
    for block in range(len(blocks) - 1):
        presses = range(np.uint64(blocks[block]), np.uint64(blocks[block + 1]))
        for i in presses:
            known = values[i] == values[i]
            table[context[i], 0] += values[i] if known else 0
            table[context[i], 1] += known
        for i in presses:
            # One imagined value of 0 pulls the means of rare contexts toward the block's.
            mean = (table[context[i], 0] - values[i]) / table[context[i], 1]
            out[i] = mean if table[context[i], 1] > 1 else np.nan
        for i in presses:
            table[context[i], 0] = table[context[i], 1] = 0
