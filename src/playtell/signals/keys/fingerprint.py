"""Who is typing? A window is about fifty presses."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from playtell.logs import TABLES
from playtell.pictures import Picture
from playtell.signals.events import Events, Learned
from playtell.signals.fingerprint import HabitFingerprint, Habits
from playtell.signals.keys import layout
from playtell.signals.keys.meter import presses_beside, timings, with_timings
from playtell.signals.keys.presses import (
    GRAINS,
    LOG_OFFSET,
    Contexts,
    Presses,
    centred,
    learn_norms,
    log_time,
    overlaps,
    soft_log,
    typed_presses,
)
from playtell.signals.shared import segments
from playtell.signals.shared.pictures import contrasted
from playtell.signals.shared.segments import before, means, moments, only, root_shares

WINDOW = 50
FEWEST_PRESSES = 8
BINS = 14
KEYS = 32
PAIRS = 120
LEVELS = (0.03, 0.1, 0.25, 0.5, 0.75, 0.9)
HOLD_DEVIATIONS, GAP_REACH = 1.5, 0.35
"""The scales on which a log hold and a log gap are squashed."""

TIME_HABITS = {
    "hold": "how long keys are held",
    "gap": "the gaps between key presses",
    "flight": "how far key presses overlap",
    "release_gap": "the gaps between key releases",
    "overlapped_hold": "how long keys are held under the next one",
    "lone_hold": "how long single keys are held",
}


class KeysFingerprint(HabitFingerprint):
    table = TABLES["keys"]
    contrasted_rows = 600

    def learn(self, events: Events) -> Learned:
        presses = typed_presses(events.sample()).without_modifiers
        edges = {name: segments.edges_of(values, BINS) for name, values in _times(presses).items()}
        return learn_norms(presses) | {"edges": edges}

    def contrast(
        self, events: Events, rows: pl.DataFrame, names: Sequence[Sequence[str]], alike: bool
    ) -> list[list[Picture]]:
        sides = rows.with_columns(account=2 * pl.col("pair") + pl.col("side"))
        return contrasted(with_timings(sides), names, alike, timings, presses_beside)

    def habits(self, learned: Learned, rows: pl.DataFrame) -> Habits:
        every = typed_presses(rows)
        presses = every.without_modifiers
        sessions = presses.sessions
        presses = presses.take(np.flatnonzero(segments.each(np.diff(sessions) >= FEWEST_PRESSES, sessions)))
        windows = segments.cut(presses.sessions, WINDOW)
        habits = Habits(presses.row[windows[:-1]], presses.row[windows[1:] - 1], np.diff(windows) / WINDOW)
        for name, values in _times(presses).items():
            centre = moments(soft_log(values), windows).T
            habits.add(name, TIME_HABITS[name], root_shares(values, windows, learned["edges"][name]), centre)
        _add_contexts(habits, presses, windows, learned)
        _add_special_keys(habits, every)
        phases = [presses.hold * np.float32(2 * np.pi / grain) for grain in GRAINS]
        habits.add("clock", "the keyboard's clock", *(means(np.cos(phase), windows) for phase in phases), device=True)
        return habits


def _times(presses: Presses) -> dict[str, np.ndarray]:
    next_flight = np.roll(presses.flight, -1)
    return {
        "hold": presses.hold,
        "gap": presses.gap,
        "flight": presses.flight,
        "release_gap": presses.flight + presses.hold,
        "overlapped_hold": only(presses.hold, next_flight < 0),
        "lone_hold": only(presses.hold, next_flight >= 0),
    }


def _add_contexts(habits: Habits, presses: Presses, windows: np.ndarray, learned: Learned) -> None:
    """How each key and pair departs from what is usual for it and for the window."""
    contexts = Contexts.of(presses, learned["keys"])
    usual_gap = learned["gap"][contexts.pair]
    own_hold = presses.log_hold - np.nan_to_num(learned["hold"])[contexts.key]
    own_gap = presses.log_gap - np.nan_to_num(usual_gap)
    holds, gaps = (segments.quantiles(values, windows, LEVELS) for values in (own_hold, own_gap))
    habits.add("own_holds", TIME_HABITS["hold"], holds.T)
    habits.add("own_gaps", TIME_HABITS["gap"], gaps.T)

    # Squashed around the window's median, so that one hesitation does not mark its pair of keys as slow.
    hold_deviation = segments.deviations(own_hold, windows)
    hold_reach = segments.each(HOLD_DEVIATIONS * hold_deviation + np.float32(LOG_OFFSET), windows)
    hold = np.tanh((own_hold - segments.each(holds[LEVELS.index(0.5)], windows)) / hold_reach)
    gap = np.tanh((own_gap - segments.each(gaps[LEVELS.index(0.5)], windows)) / GAP_REACH)
    overlap = centred(overlaps(presses) - np.nan_to_num(learned["overlap"])[contexts.pair], windows)
    last_hold = only(before(hold), ~presses.opens)
    linked = ((hold, last_hold), (gap, before(gap)), (gap, last_hold), (gap, hold), (presses.log_gap, usual_gap))
    spreads = 3 * hold_deviation, 3 * segments.deviations(gap, windows)
    habits.add(
        "evenness", "the evenness of the typing", *(segments.correlations(a, b, windows) for a, b in linked), *spreads
    )

    def by(codes: np.ndarray, width: int, values: np.ndarray) -> np.ndarray:
        counts, totals = segments.tally(codes, windows, width, values)
        counts += 1
        return np.divide(totals, counts, out=totals)

    if keys := min(KEYS, len(learned["keys"])):
        habits.add("key_holds", "how long particular keys are held", by(contexts.key, keys, hold))
        habits.add("key_arrivals", "the time taken to reach particular keys", by(contexts.key, keys, gap))
        habits.add("key_departures", "the time taken to leave particular keys", by(np.roll(contexts.key, 1), keys, gap))
    if pairs := min(PAIRS, int(np.count_nonzero(learned["pair_counts"]))):
        rank = np.argsort(np.argsort(-learned["pair_counts"], kind="stable"))[contexts.pair]
        habits.add("pair_gaps", "the speed of particular pairs of keys", by(rank, pairs, gap))
        habits.add("pair_overlaps", "which pairs of keys overlap", by(rank, pairs, overlap))
    if (layout.fingers(pl.Series(learned["keys"], dtype=pl.String)) < layout.THUMB).any():
        finger = layout.fingers(presses.names)[presses.key]
        hands = np.roll(layout.HAND_OF[finger], 1) * layout.HANDS + layout.HAND_OF[finger]
        habits.add(
            "fingers",
            "the timing between fingers",
            by(np.roll(finger, 1) * layout.FINGERS + finger, layout.FINGERS**2, gap),
        )
        times = gap, overlap, only(hold, ~presses.opens), last_hold
        habits.add("hands", "the timing between hands", *(by(hands, layout.HANDS**2, values) for values in times))


def _add_special_keys(habits: Habits, every: Presses) -> None:
    session_rows = every.session_rows
    # A window takes the modifiers that lead up to it; the odd segments lie between windows.
    session_start = session_rows[np.searchsorted(session_rows, habits.first, side="right") - 1]
    start = np.maximum(session_start, np.append(0, habits.last + 1)[:-1])
    offsets = every.within(np.append(np.column_stack([start, habits.last + 1]).ravel(), session_rows[-1]))
    modifier, correction = every.role == layout.MODIFIER, every.role == layout.CORRECTION
    lock = layout.matching(every.names, "^caps")[every.key]
    shifted = np.roll(modifier & ~lock, 1) & ~every.opens & (every.flight < 0)

    def habit(rates: list[np.ndarray], times: list[np.ndarray]) -> list[np.ndarray]:
        shares = [np.sqrt(means(rate, offsets)[::2]) * 3 for rate in rates]
        return shares + [means(time, offsets)[::2] for time in times]

    def around(usual: float, times: np.ndarray, condition: np.ndarray) -> np.ndarray:
        return only(log_time(times) - log_time(np.array(usual)), condition)

    lead, lag = around(0.18, every.gap, shifted), only(np.tanh(10 * (every.flight + every.hold)), shifted)
    habits.add("shift", "the use of shift and caps lock", *habit([modifier & ~lock, lock], [lead, lag]))
    again = correction & np.roll(correction, 1) & ~every.opens
    times = [around(0.4, every.gap, correction & ~again), around(0.16, every.gap, again)]
    habits.add("corrections", "how mistakes are corrected", *habit([correction & ~again, again], times))
