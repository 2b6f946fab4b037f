"""Pictures of motion."""

import math
from datetime import UTC, datetime
from typing import NamedTuple

from playtell.pictures import Paths, Track
from playtell.report.drawing.canvas import LINE_HEIGHT, WIDTH, Canvas, Ruler, finite, plane, span
from playtell.report.drawing.charts import LEFT, OWN, RIGHT, TOP
from playtell.report.text import number

_MARGIN = 8
_PANEL_HEIGHT = 180
_TRACK_HEIGHT = 250
_EARLIEST_DATE, _LATEST_DATE = 1e9, 1e10
"""Seconds in this range are calendar times; a session's own clock never gets there."""


class Replay(NamedTuple):
    route: Canvas
    speed: Canvas
    steps: list[tuple[float, float, float, float, float, str]]
    """For each sample: seconds since the first, its place on `route` and on `speed`, and its reading."""
    first: int
    """The step at which the stretch in question begins."""


def paths(picture: Paths) -> Canvas:
    """Side by side at one scale, so that neither hides the other."""
    panels = [("own", OWN, picture.own), *([("other", picture.other_name, picture.other)] if picture.other else [])]
    everything = finite(point for _, _, lines in panels for line in lines for point in line)
    canvas = Canvas(_PANEL_HEIGHT + LINE_HEIGHT * 1.5)
    width = (WIDTH + _MARGIN) / len(panels)
    for at, (role, name, lines) in enumerate(panels):
        left, right = at * width, (at + 1) * width - _MARGIN
        x, y = plane(everything, (left + _MARGIN, _MARGIN), (right - _MARGIN, _PANEL_HEIGHT - _MARGIN), picture.y_down)
        canvas.box("ground", (left, 0), (right, _PANEL_HEIGHT))
        canvas.lines(f"{role} thin", ([(x(across), y(up)) for across, up in finite(line)] for line in lines))
        canvas.label((left + right) / 2, _PANEL_HEIGHT + LINE_HEIGHT, name, role="axis")
    return canvas


def replay(track: Track) -> Replay:
    samples = [
        (time, point, speed)
        for time, point, speed in zip(track.times, track.points, track.speeds, strict=False)
        if math.isfinite(time + sum(point))
    ]
    times = [time for time, _, _ in samples]
    begin, end = track.stretch
    inside = [at for at, time in enumerate(times) if begin <= time <= end]

    route = Canvas(_TRACK_HEIGHT, legend=[("own", "route"), ("alert", "stretch in question")])
    x, y = plane([point for _, point, _ in samples], (_MARGIN, _MARGIN), (WIDTH - _MARGIN, _TRACK_HEIGHT - _MARGIN))
    places = [(x(across), y(up)) for _, (across, up), _ in samples]
    route.box("ground", (0, 0), (WIDTH, _TRACK_HEIGHT))
    route.lines("own", [places])
    route.lines("alert thick", [[places[at] for at in inside]])

    speed = Canvas(_TRACK_HEIGHT, legend=[("own", "speed"), ("other wash", "usual range of all players")])
    bottom = _TRACK_HEIGHT - LINE_HEIGHT * 2
    slow, fast = span(track.usual_speeds)
    top_speed = span([fast, *track.speeds])[1]
    # Linear within the usual range and logarithmic above it, or a teleport would flatten everything else.
    knee = fast or top_speed or 1.0
    squeezed = Ruler(0, math.asinh(top_speed / knee), bottom, TOP)

    def level(value: float) -> float:
        return squeezed(math.asinh(value / knee) if math.isfinite(value) else 0)

    when = Ruler(*span(times), LEFT, RIGHT)
    speed.box("other wash", (LEFT, level(fast)), (RIGHT, level(slow)))
    if inside:
        speed.box("alert wash", (when(times[inside[0]]) - 1, TOP), (when(times[inside[-1]]) + 1, bottom))
    for tick in [0, fast, *([top_speed] if level(fast) - level(top_speed) > LINE_HEIGHT else [])]:
        speed.rule(LEFT, RIGHT, level(tick), number(tick))
    speed.lines("own", [[(when(time), level(value)) for time, _, value in samples if math.isfinite(value)]])
    speed.label(LEFT, bottom + LINE_HEIGHT, _clock(when.low), "start")
    speed.label(RIGHT, bottom + LINE_HEIGHT, _clock(when.high), "end")

    steps = [
        (round(time - when.low, 3), *place, when(time), level(value), f"{_clock(time)}, speed {number(value)}")
        for (time, _, value), place in zip(samples, places, strict=True)
    ]
    return Replay(route, speed, steps, inside[0] if inside else 0)


def _clock(seconds: float) -> str:
    if _EARLIEST_DATE <= seconds < _LATEST_DATE:
        return datetime.fromtimestamp(seconds, UTC).strftime("%H:%M:%S.%f")[:-5] + " UTC"
    return f"{seconds:,.1f} s"
