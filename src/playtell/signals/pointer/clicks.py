"""The timing of clicks and drags."""

import numpy as np

from playtell.signals.pointer.strokes import DOWN, MOVE, PAUSE, SHORTEST_STEP, SHORTEST_STROKE, UP, Trace
from playtell.signals.segments import before, only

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
