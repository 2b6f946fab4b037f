"""Whose hand is on the mouse? A window is about six strokes, with the clicks among them."""

import numpy as np
import polars as pl

from playtell.logs import TABLES
from playtell.signals import segments
from playtell.signals.events import Events, Learned
from playtell.signals.habits import HabitFingerprint, Habits
from playtell.signals.pointer import shape
from playtell.signals.pointer.strokes import MOVE, Strokes, Trace
from playtell.signals.segments import before, bins_of, edges_of, root_shares, root_shares_of_codes

WINDOW = 6
STROKE_BINS = 16
CLICK_BINS = 12
STEP_BINS = 6
DIRECTIONS = 8
SMALL_STEP = 3
"""Pixels, along each axis."""
SCREEN_BINS = 5
INTERVAL_EDGES = np.r_[0.5:20, 22, 26, 30, 36, 45, 56, 70, 90, 102, 117, 133, 160, 200] / 1000

STROKE_HABITS = {
    "the size and speed of mouse movements": ("size",),
    "the curve of mouse paths": ("path",),
    "how the pointer speeds up and slows down": ("pace", "corrections"),
    "the smoothness of mouse movements": ("smoothness",),
    "how the pointer turns": ("turns",),
    "the pointer's small steps and stalls": ("steps", "stalls"),
}
CLICK_HABITS = {
    "how long mouse buttons are held": ("hold",),
    "the wait before a click": ("wait_before",),
    "the wait after a click": ("wait_after", "slip"),
    "drags and double clicks": ("drag_start", "drag_end", "after_drag", "double_click"),
}


class PointerFingerprint(HabitFingerprint):
    table = TABLES["pointer"]

    def learn(self, events: Events) -> Learned:
        trace = Trace(events.sample())
        swipes = trace.is_swipe(trace.strokes.row[trace.strokes.first])
        mostly_swipes = bool(2 * swipes.sum() > len(swipes))
        strokes = trace.strokes.take(swipes == mostly_swipes)
        groups = (
            (shape.shapes(strokes), STROKE_BINS),
            (trace.clicks()[1], CLICK_BINS),
            (_steps(strokes), STEP_BINS),
            ({"x": strokes.place.real, "y": strokes.place.imag}, SCREEN_BINS),
        )
        edges = {name: edges_of(values, bins) for columns, bins in groups for name, values in columns.items()}
        return {"swipes": mostly_swipes, "edges": edges}

    def habits(self, learned: Learned, rows: pl.DataFrame) -> Habits:
        trace, edges = Trace(rows), learned["edges"]
        # One person's finger and mouse are less alike than two people's mice.
        strokes = trace.strokes.take(trace.is_swipe(trace.strokes.row[trace.strokes.first]) == learned["swipes"])
        windows = segments.cut(strokes.within(trace.sessions), WINDOW)
        first, last = strokes.row[strokes.first[windows[:-1]]], strokes.row[strokes.last[windows[1:] - 1]]
        habits = Habits(first, last, np.diff(windows) / WINDOW)
        _add_strokes(habits, strokes, windows, edges)
        _add_steps(habits, strokes, strokes.offsets[windows], edges)
        _add_clicks_and_clock(habits, trace, edges)
        return habits


def _add_strokes(habits: Habits, strokes: Strokes, windows: np.ndarray, edges: dict[str, np.ndarray]) -> None:
    shapes = shape.shapes(strokes)
    for habit, families in STROKE_HABITS.items():
        names = [feature.name for feature in shape.FEATURES if feature.family in families]
        ranks = [_ranks(shapes[name], edges[name]) for name in names]
        habits.add(habit, *(segments.moments(rank, windows).T for rank in ranks))
        habits.add(habit, *(root_shares(rank, windows, np.array([-1, 0, 1]) * 0.5) for rank in ranks))
    side = np.tanh(10 * segments.means(strokes.aligned.imag, strokes.offsets))
    counts, sides = segments.tally(_direction(strokes.chord), windows, DIRECTIONS, side)
    habits.add("the side to which mouse paths bow", sides / (counts + 1))


def _add_steps(habits: Habits, strokes: Strokes, windows: np.ndarray, edges: dict[str, np.ndarray]) -> None:
    steps = _steps(strokes)
    speed = bins_of(steps["step_speed"], edges["step_speed"])

    def by_speed(codes: np.ndarray, width: int, present: np.ndarray) -> np.ndarray:
        return root_shares_of_codes(codes * STEP_BINS + speed, windows, width * STEP_BINS, present)

    habits.add("the pointer's speed in each direction", by_speed(_direction(strokes.step), DIRECTIONS, strokes.speed))
    for name, habit in {"step_push": "how hard the pointer accelerates", "step_turn": "how the pointer turns"}.items():
        habits.add(habit, by_speed(bins_of(steps[name], edges[name]), STEP_BINS, steps[name]))
    sizes = np.arange(SMALL_STEP + 1)
    small = bins_of(np.abs(strokes.step.real), sizes) * (SMALL_STEP + 2) + bins_of(np.abs(strokes.step.imag), sizes)
    habits.add("the mouse's resolution", root_shares_of_codes(small, windows, (SMALL_STEP + 2) ** 2, strokes.speed))
    cell = bins_of(strokes.place.real, edges["x"]) * SCREEN_BINS + bins_of(strokes.place.imag, edges["y"])
    screen = root_shares_of_codes(cell, windows, SCREEN_BINS**2, strokes.speed)
    habits.add("where on the screen the pointer goes", screen, device=True)


def _add_clicks_and_clock(habits: Habits, trace: Trace, edges: dict[str, np.ndarray]) -> None:
    # A window's rows reach to the next window or to the end of its session; the odd segments lie between windows.
    session_end = trace.sessions[trace.session_of(habits.first) + 1]
    bounds = np.column_stack([habits.first, np.minimum(np.append(habits.first, len(trace.time))[1:], session_end)])
    row_offsets = np.append(bounds.ravel(), len(trace.time))
    row, clicks = trace.clicks()
    offsets = np.searchsorted(row, row_offsets)
    for habit, names in CLICK_HABITS.items():
        shares = [root_shares(clicks[name], offsets, edges[name])[::2] for name in names]
        ranks = [segments.moments(_ranks(clicks[name], edges[name]), offsets).T[::2] for name in names]
        habits.add(habit, *shares, *ranks)
    moves = trace.kind == MOVE
    intervals = segments.only(trace.time - before(trace.time), moves & np.roll(moves, 1))
    intervals[trace.sessions[:-1]] = np.nan
    habits.add("the mouse's event rate", root_shares(intervals, row_offsets, INTERVAL_EDGES)[::2], device=True)


def _steps(strokes: Strokes) -> dict[str, np.ndarray]:
    push = np.log(strokes.speed / before(strokes.speed))
    return {"step_speed": strokes.speed, "step_push": push, "step_turn": np.abs(strokes.turn)}


def _ranks(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """From -1 to 1 among the population, or NaN."""
    return segments.only(2 * bins_of(values, edges) / len(edges) - 1, ~np.isnan(values))


def _direction(step: np.ndarray) -> np.ndarray:
    return np.nan_to_num(np.angle(step) * np.float32(DIRECTIONS / (2 * np.pi))).round().astype(np.int8) % DIRECTIONS
