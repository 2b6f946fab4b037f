"""Who is typing? A window is about fifty presses."""

import numpy as np
import polars as pl

from playtell.logs import TABLES
from playtell.signals import segments
from playtell.signals.events import Events, Learned, run_offsets
from playtell.signals.habits import HabitFingerprint, Habits
from playtell.signals.keys import layout
from playtell.signals.keys.norms import Contexts, centred, learn_norms, overlaps
from playtell.signals.keys.presses import GRAINS, Presses, log_time, typed_presses
from playtell.signals.segments import before, means, moments, only, root_shares

WINDOW = 50
FEWEST_PRESSES = 8
BINS = 14
KEYS = 32
PAIRS = 120
FINGERS = layout.UNPLACED + 1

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

    def learn(self, events: Events) -> Learned:
        rows = events.sample()
        presses = typed_presses(rows).without_modifiers()
        edges = {name: segments.edges_of(values, BINS) for name, values in _times(presses).items()}
        return learn_norms(rows, presses) | {"edges": edges}

    def habits(self, learned: Learned, rows: pl.DataFrame) -> Habits:
        every, session_rows = typed_presses(rows), run_offsets(rows, "account", "session")
        presses = every.without_modifiers()
        sessions = presses.within(session_rows)
        presses = presses.take(np.flatnonzero(segments.each(np.diff(sessions) >= FEWEST_PRESSES, sessions)))
        windows = segments.cut(presses.within(session_rows), WINDOW)
        habits = Habits(presses.row[windows[:-1]], presses.row[windows[1:] - 1], np.diff(windows) / WINDOW)
        for name, values in _times(presses).items():
            centre = moments(np.arcsinh(values * np.float32(20)), windows).T
            habits.add(TIME_HABITS[name], root_shares(values, windows, learned["edges"][name]), centre)
        _add_contexts(habits, presses, windows, learned)
        _add_special_keys(habits, every, session_rows)
        phases = [presses.hold * np.float32(2 * np.pi / grain) for grain in GRAINS]
        habits.add("the keyboard's clock", *(means(np.cos(phase), windows) for phase in phases), device=True)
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
    hold = centred(presses.log_hold - np.nan_to_num(learned["hold"])[contexts.key], windows)
    gap = centred(presses.log_gap - np.nan_to_num(learned["gap"])[contexts.pair], windows)
    overlap = centred(overlaps(presses) - np.nan_to_num(learned["overlap"])[contexts.pair], windows)

    def by(codes: np.ndarray, width: int, values: np.ndarray) -> np.ndarray:
        counts, totals = segments.tally(codes, windows, width, values)
        return totals / (counts + 1)

    if keys := min(KEYS, len(learned["keys"])):
        habits.add("how long particular keys are held", by(contexts.key, keys, hold))
        habits.add("the time taken to reach particular keys", by(contexts.key, keys, gap))
        habits.add("the time taken to leave particular keys", by(np.roll(contexts.key, 1), keys, gap))
    if pairs := min(PAIRS, np.count_nonzero(learned["pair_counts"])):
        rank = np.argsort(np.argsort(-learned["pair_counts"], kind="stable"))[contexts.pair]
        habits.add("the speed of particular pairs of keys", by(rank, pairs, gap))
        habits.add("which pairs of keys overlap", by(rank, pairs, overlap))
    if (layout.fingers(pl.Series(learned["keys"], dtype=pl.String)) < layout.THUMB).any():
        finger = layout.fingers(presses.names)[presses.key]
        hand = np.searchsorted([layout.THUMB // 2, layout.THUMB, layout.UNPLACED], np.arange(FINGERS), "right")[finger]
        hands = np.roll(hand, 1) * 4 + hand
        habits.add("the timing between fingers", by(np.roll(finger, 1) * FINGERS + finger, FINGERS**2, gap))
        holds = (only(hold, ~presses.opens), only(before(hold), ~presses.opens))
        habits.add("the timing between hands", *(by(hands, 16, values) for values in (gap, overlap, *holds)))


def _add_special_keys(habits: Habits, every: Presses, session_rows: np.ndarray) -> None:
    # A window takes the modifiers that lead up to it; the odd segments lie between windows.
    session_start = session_rows[np.searchsorted(session_rows, habits.first, side="right") - 1]
    start = np.maximum(session_start, np.append(0, habits.last + 1)[:-1])
    offsets = every.within(np.append(np.column_stack([start, habits.last + 1]).ravel(), session_rows[-1]))
    modifier, correction = every.role == layout.MODIFIER, every.role == layout.CORRECTION
    lock = every.names.str.starts_with("caps").fill_null(False).to_numpy()[every.key]
    shifted = np.roll(modifier & ~lock, 1) & ~every.opens & (every.flight < 0)

    def habit(rates: list[np.ndarray], times: list[np.ndarray]) -> list[np.ndarray]:
        shares = [np.sqrt(means(rate, offsets)[::2]) * 3 for rate in rates]
        return shares + [means(time, offsets)[::2] for time in times]

    def around(usual: float, times: np.ndarray, condition: np.ndarray) -> np.ndarray:
        return only(log_time(times) - log_time(np.float32(usual)), condition)

    lead, lag = around(0.18, every.gap, shifted), only(np.tanh(10 * (every.flight + every.hold)), shifted)
    habits.add("the use of shift and caps lock", *habit([modifier & ~lock, lock], [lead, lag]))
    again = correction & np.roll(correction, 1)
    timings = [around(0.4, every.gap, correction & ~again), around(0.16, every.gap, again)]
    habits.add("how mistakes are corrected", *habit([correction & ~again, again], timings))
