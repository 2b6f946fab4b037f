"""Whose hand is on the mouse? A window is about six strokes, with the clicks among them."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from playtell.logs import TABLES
from playtell.pictures import Picture
from playtell.signals.events import Events, Learned
from playtell.signals.fingerprint import HabitFingerprint, Habits
from playtell.signals.pointer import shape
from playtell.signals.pointer.meter import strokes_beside
from playtell.signals.pointer.strokes import (
    DOWN,
    MOVE,
    PAUSE,
    SHORTEST_STEP,
    SHORTEST_STROKE,
    UP,
    Strokes,
    Trace,
    trace_of,
)
from playtell.signals.shared import segments
from playtell.signals.shared.pictures import contrasted
from playtell.signals.shared.segments import before, bins_of, edges_of, only, root_shares_of_codes

WINDOW = 6
BINS = 16
SPEED_BANDS = 3
SCREEN_BINS = 5
SMALL_STEPS = np.arange(4)
"""Pixels, along each axis."""
FULL_STROKE = 200.0
"""Pixels. Shorter strokes say less about a hand."""
INTERVAL_EDGES = np.r_[0.5:20, 22, 26, 30, 36, 45, 56, 70, 90, 102, 117, 133, 160, 200] / 1000

STROKE_HABITS = {
    "speed": ("the speed of mouse movements", "duration mean_speed"),
    "path": (
        "the curve of mouse paths",
        "detour bow overshoot backwards crossings counter_bow start_angle end_angle "
        "offset_3 offset_10 offset_30 offset_50 offset_70 offset_90 offset_97",
    ),
    "pace": (
        "how the pointer speeds up and slows down",
        "covered_1 covered_2 covered_3 covered_4 covered_6 covered_7 covered_8 covered_9 covered_5 "
        "top_speed speed_variation speed_peaks peak_time start_speed end_speed",
    ),
    "smoothness": (
        "the smoothness of mouse movements",
        "push swerve push_jerk swerve_jerk push_memory swerve_memory swerve_share",
    ),
    "turns": (
        "how the pointer turns",
        "bend_by_speed bend_by_time swerve_by_push turn_at_dips turn_at_peaks turn fast_turn slow_turn sharp_turns "
        "turn_memory turn_by_length weighted_turn sharpest_fast_turn",
    ),
    "steps": (
        "the pointer's small steps and stalls",
        "speed_change speed_change_memory speed_spread wobble wobble_memory slow_wobble pixel_steps axis_steps "
        "slow_axis_steps last_step_axis stalls longest_stall turn_at_stalls step_at_stalls",
    ),
}
"""Each block names its measures, so that the meter's list of features can change without it."""
STEP_HABITS = {
    "step_length": "the speed of mouse movements",
    "step_speed": "the speed of mouse movements",
    "step_push": "how the pointer speeds up and slows down",
    "step_jerk": "the smoothness of mouse movements",
    "step_turn": "how the pointer turns",
    "step_frames": "the pointer's small steps and stalls",
    "step_level": "the directions that the pointer takes",
}
CLICK_HABITS = {
    "how long mouse buttons are held": ("hold", "single_hold", "right_hold"),
    "double clicks": ("first_hold", "second_hold", "double_click"),
    "the wait before a click": ("wait_before", "settling"),
    "the wait after a click": ("wait_after", "leaving", "slip"),
    "dragging": ("drag_start", "drag_end", "after_drag"),
}

Edges = dict[str, np.ndarray]


class PointerFingerprint(HabitFingerprint):
    table = TABLES["pointer"]
    contrasted_rows = 1000

    def learn(self, events: Events) -> Learned:
        trace = Trace(events.sample())
        swipes = trace.is_swipe(trace.strokes.row[trace.strokes.first])
        mostly_swipes = bool(2 * swipes.sum() > len(swipes))
        strokes = trace.strokes.take(swipes == mostly_swipes)
        shapes = shape.shapes(strokes)
        groups = (
            (shapes | clicks(trace)[1] | _steps(strokes), BINS),
            ({"band": strokes.speed}, SPEED_BANDS),
            ({"x": strokes.place.real, "y": strokes.place.imag}, SCREEN_BINS),
        )
        edges = {name: edges_of(values, bins) for columns, bins in groups for name, values in columns.items()}
        tasks, effects = _tasks(trace, strokes), {}
        for name, values in shapes.items():
            known = ~np.isnan(values)
            asked = tasks.T * known
            effects[name] = np.linalg.solve(asked @ tasks + np.eye(len(asked)), asked @ _ranks(values, edges[name]))
        return {"swipes": mostly_swipes, "edges": edges, "effects": effects}

    def contrast(
        self, events: Events, rows: pl.DataFrame, names: Sequence[Sequence[str]], alike: bool
    ) -> list[list[Picture]]:
        return contrasted(rows, names, alike, lambda own: Trace(own).strokes, strokes_beside)

    def habits(self, learned: Learned, rows: pl.DataFrame) -> Habits:
        trace = trace_of(rows)
        # One person's finger and mouse are less alike than two people's mice.
        strokes = trace.strokes.take(trace.is_swipe(trace.strokes.row[trace.strokes.first]) == learned["swipes"])
        windows = segments.cut(strokes.within(trace.sessions), WINDOW)
        first, last = strokes.row[strokes.first[windows[:-1]]], strokes.row[strokes.last[windows[1:] - 1]]
        habits = Habits(first, last, np.diff(windows) / WINDOW)
        _add_strokes(habits, trace, strokes, windows, learned)
        _add_steps(habits, strokes, strokes.offsets[windows], learned["edges"])
        _add_clicks_and_clock(habits, trace, learned["edges"])
        return habits


def _tasks(trace: Trace, strokes: Strokes) -> np.ndarray:
    """What each stroke had to do, which shapes it whoever makes it: how far, which way, and between which clicks."""
    first, last = strokes.row[strokes.first], strokes.row[strokes.last]
    session = trace.session_of(first)
    start, end = trace.sessions[session], trace.sessions[session + 1]
    button = np.append(-1, trace.buttons)[np.searchsorted(trace.buttons, first)]
    reach = np.log(np.abs(strokes.chord) / FULL_STROKE)
    drags = (button >= start) & (trace.kind[button] == DOWN)
    clicked = (trace.kind[row.clip(start, end - 1)] != MOVE for row in (first - 1, last + 1))
    return np.column_stack([np.ones(len(first)), reach, reach**2, np.cos(2 * np.angle(strokes.chord)), drags, *clicked])


def _add_strokes(habits: Habits, trace: Trace, strokes: Strokes, windows: np.ndarray, learned: Learned) -> None:
    shapes = shape.shapes_in(trace.rows).of(strokes)
    weight = np.sqrt(np.minimum(np.abs(strokes.chord) / FULL_STROKE, 1))
    demands = np.ascontiguousarray(_tasks(trace, strokes).T, np.float32)

    def departure(name: str) -> np.ndarray:
        known = weight * ~np.isnan(shapes[name])
        expected = sum(
            demand * effect for demand, effect in zip(demands, learned["effects"][name].tolist(), strict=True)
        )
        beyond_task = _ranks(shapes[name], learned["edges"][name]) - expected
        return segments.sums(beyond_task * known, windows) / (segments.sums(known, windows) + 0.5)

    for block, (habit, names) in STROKE_HABITS.items():
        if learned["effects"].keys() >= set(names.split()):  # a model knows nothing of measures added since
            habits.add(block, habit, *map(departure, names.split()))


def _add_steps(habits: Habits, strokes: Strokes, windows: np.ndarray, edges: Edges) -> None:
    band = bins_of(strokes.speed, edges["band"])
    for name, values in _steps(strokes).items():
        if name in ("step_length", "step_speed"):
            counts = segments.tally(bins_of(values, edges[name]), windows, BINS, values)[0]
            habits.add(name, STEP_HABITS[name], _outline(counts, terms=7))
        else:
            counts = segments.tally(band * BINS + bins_of(values, edges[name]), windows, SPEED_BANDS * BINS, values)[0]
            habits.add(
                name, STEP_HABITS[name], *(_outline(part, 3, prior=5) for part in np.hsplit(counts, SPEED_BANDS))
            )

    def grid(across: np.ndarray, down: np.ndarray, side: int) -> np.ndarray:
        return root_shares_of_codes(across * side + down, windows, side**2, strokes.speed)

    across, down = (bins_of(np.abs(step), SMALL_STEPS) for step in (strokes.step.real, strokes.step.imag))
    habits.add("small_steps", "the pointer's small steps and stalls", grid(across, down, len(SMALL_STEPS) + 1))
    screen = grid(bins_of(strokes.place.real, edges["x"]), bins_of(strokes.place.imag, edges["y"]), SCREEN_BINS)
    habits.add("screen", "where on the screen the pointer goes", screen, device=True)


def _add_clicks_and_clock(habits: Habits, trace: Trace, edges: Edges) -> None:
    # A window's rows reach to the next window or to the end of its session; the odd segments lie between windows.
    session_end = trace.sessions[trace.session_of(habits.first) + 1]
    bounds = np.column_stack([habits.first, np.minimum(np.append(habits.first, len(trace.time))[1:], session_end)])
    row_offsets = np.append(bounds.ravel(), len(trace.time))
    row, timings = clicks(trace)
    offsets = np.searchsorted(row, row_offsets)
    for habit, names in CLICK_HABITS.items():
        for name in names:
            counts = segments.tally(bins_of(timings[name], edges[name]), offsets, BINS, timings[name])[0]
            habits.add(name, habit, _outline(counts[::2], terms=4))
    moves = trace.kind == MOVE
    intervals = segments.only(trace.time - before(trace.time), moves & np.roll(moves, 1))
    intervals[trace.sessions[:-1]] = np.nan
    habits.add(
        "event_rate",
        "the mouse's event rate",
        segments.root_shares(intervals, row_offsets, INTERVAL_EDGES)[::2],
        device=True,
    )


def _steps(strokes: Strokes) -> dict[str, np.ndarray]:
    push = np.log(strokes.speed / before(strokes.speed))
    return {
        "step_length": strokes.length,
        "step_speed": strokes.speed,
        "step_push": push,
        "step_jerk": np.abs(push - before(push)),
        "step_turn": np.abs(strokes.turn),
        "step_frames": strokes.interval / strokes.each(strokes.frame),
        "step_level": np.abs(strokes.step.real) / np.maximum(strokes.length, 1e-3),
    }


def _ranks(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """From -1 to 1 among the population."""
    return bins_of(values, edges) * np.float32(2 / len(edges)) - 1


def _outline(counts: np.ndarray, terms: int, prior: int = 1) -> np.ndarray:
    """The first cosine terms of histograms: far less noisy than the bins, and near 0 where there is little in them."""
    orders = np.arange(1, terms + 1)
    waves = np.cos(np.outer(orders, (np.arange(BINS) + 0.5) * np.pi / BINS)) / np.sqrt(orders)[:, None]
    # Not a matrix product, whose rounding depends on the number of rows.
    sums = np.einsum("wb,tb->wt", counts, np.vstack([np.ones(BINS), waves], dtype=np.float32))
    return sums[:, 1:] / (sums[:, :1] + prior)


UNDER_WAY = 200.0
"""Pixels a second."""


def clicks(trace: Trace) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The row of each press that is released, and its timings in seconds (`slip` is in pixels), or NaN."""
    time, place, kind = trace.time, trace.place, trace.kind
    down, up = trace.buttons[:-1], trace.buttons[1:]
    paired = (kind[down] == DOWN) & (kind[up] == UP) & (trace.session_of(down) == trace.session_of(up))
    down, up = down[paired], up[paired]
    session = trace.session_of(down)
    start, end = trace.sessions[session], trace.sessions[session + 1]

    def between(row: np.ndarray, move: np.ndarray, condition: np.ndarray | bool = True) -> np.ndarray:
        within = move.clip(start, end - 1)
        return only(np.abs(time[within] - time[row]), (within == move) & (kind[within] == MOVE) & condition)

    hold, slip = time[up] - time[down], np.abs(place[up] - place[down])
    drag, again = slip >= SHORTEST_STROKE, time[down] - before(time[up])
    second = (again < PAUSE) & (np.abs(place[down] - before(place[up])) < SHORTEST_STROKE)
    second &= session == np.roll(session, 1)
    first = np.roll(second, -1)
    right = np.zeros(len(down), bool)
    if "button" in trace.rows.columns:
        right = trace.rows["button"].gather(down).eq_missing("right").to_numpy()
    quick = np.abs(place - before(place)) > UNDER_WAY * np.maximum(time - before(time), SHORTEST_STEP)
    quick = np.r_[-1, np.flatnonzero(quick & (kind == MOVE)), len(time)]
    return down, {
        "hold": only(hold, ~drag),
        "single_hold": only(hold, ~(drag | right | first | second)),
        "right_hold": only(hold, ~drag & right),
        "first_hold": only(hold, ~drag & first),
        "second_hold": only(hold, ~drag & second),
        "double_click": only(again, second),
        "wait_before": between(down, down - 1),
        "settling": between(down, quick[np.searchsorted(quick, down) - 1], ~second),
        "wait_after": between(up, up + 1, ~drag),
        "leaving": between(up, quick[np.searchsorted(quick, up)], ~(drag | first)),
        "slip": only(slip, ~drag),
        "drag_start": between(down, down + 1, drag),
        "drag_end": between(up, up - 1, drag),
        "after_drag": between(up, up + 1, drag),
    }
