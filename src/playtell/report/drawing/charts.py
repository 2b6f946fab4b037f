"""Pictures with axes."""

import math
from collections.abc import Sequence

from playtell.pictures import Bars, Scatter, Timeline
from playtell.report.drawing.canvas import LETTER_WIDTH, LINE_HEIGHT, WIDTH, Canvas, Ruler, finite, span
from playtell.report.text import number, shortened

LEFT, RIGHT, TOP = 44, WIDTH - 12, 10
_BOTTOM = 140
_SCATTER_BOTTOM = 190
_SHORT_LABEL = 8
_LONGEST_LABEL = 24
_MOST_ROWS = 16
_LONGEST_ROW_LABEL = 54
_ROW_HEIGHT = 32
_UPRIGHT_BARS, _ROW_BARS = (0.1, 0.9), (0.38, 0.8)
"""Where the bars begin and end within a label's slot. A row's label stands above its bars."""
_GROUP_COLOURS = 6
OWN = "this account"


def bars(picture: Bars) -> Canvas:
    """Upright bars, or rows where the labels are words."""
    count = len(picture.labels)
    series = [("own", OWN, picture.own), *([("other", picture.other_name, picture.other)] if picture.other else [])]
    low, high = span([0.0, *picture.own, *picture.other])
    high = high if high > low else low + 1
    longest = max(map(len, picture.labels), default=0)
    as_rows = count <= _MOST_ROWS and longest > _SHORT_LABEL and longest * LETTER_WIDTH * count > RIGHT - LEFT
    shares = all(0.98 <= sum(values) <= 1.02 for _, _, values in series)
    spell = (lambda value: number(100 * value) + "%") if shares else number
    bottom = TOP + count * _ROW_HEIGHT if as_rows else _BOTTOM
    canvas = _framed(bottom, picture.axis)
    if as_rows:
        slot, size = Ruler(0, count, TOP, bottom), Ruler(low, high, LETTER_WIDTH * 2, RIGHT - LETTER_WIDTH)
        for tick in size.ticks():
            canvas.lines("grid", [[(size(tick), TOP), (size(tick), bottom)]])
            canvas.label(size(tick), bottom + LINE_HEIGHT, spell(tick))
        for at, label in enumerate(picture.labels):
            canvas.label(size.start + 3, slot(at) + 4, shortened(label, _LONGEST_ROW_LABEL), "start", "row")
    else:
        slot, size = Ruler(0, count, LEFT, RIGHT), Ruler(low, high, bottom, TOP)
        for tick in size.ticks():
            canvas.rule(LEFT, RIGHT, size(tick), spell(tick))
        _label_slots(canvas, slot, picture.labels)
    first, last = _ROW_BARS if as_rows else _UPRIGHT_BARS
    thickness = (last - first) / len(series)
    for order, (role, name, values) in enumerate(series):
        for at, (label, value) in enumerate(zip(picture.labels, values, strict=False)):
            if value and math.isfinite(value):
                start = at + first + order * thickness
                corners = [(slot(start), size(0)), (slot(start + thickness), size(value))]
                near, far = [(y, x) for x, y in corners] if as_rows else corners
                canvas.box(role, near, far, f"{label}: {spell(value)} ({name})")
    canvas.legend = [(role, name) for role, name, _ in series] if picture.other else []
    return canvas


def timeline(picture: Timeline) -> Canvas:
    canvas, top = _framed(_BOTTOM, ""), TOP + 20
    canvas.label(0, TOP, picture.axis, "start", "axis")
    low, high = span([0.0, *picture.values])
    slot, level = Ruler(0, len(picture.values), LEFT, RIGHT), Ruler(low, high, _BOTTOM, top)
    marked = set(picture.marked)
    for at in sorted(marked):
        canvas.box("alert wash", (slot(at), top - 8), (slot(at + 1), _BOTTOM))
    for tick in level.ticks():
        canvas.rule(LEFT, RIGHT, level(tick), number(tick))
    _label_slots(canvas, slot, picture.labels)
    known = {at: (slot(at + 0.5), level(value)) for at, value in enumerate(picture.values) if math.isfinite(value)}
    canvas.lines("other", [list(known.values())])
    for at, point in known.items():
        tip = f"{picture.labels[at]}: {number(picture.values[at])}"
        canvas.dots("alert large" if at in marked else "own", [point], tip)
    canvas.legend = [("own", "session"), ("alert", "suspicious session")] if marked else []
    return canvas


def scatter(picture: Scatter) -> Canvas:
    groups = {name: finite(points) for name, points in picture.groups.items()}
    everything = [point for points in groups.values() for point in points]
    canvas = _framed(_SCATTER_BOTTOM, picture.axes[0])
    canvas.label(0, TOP, picture.axes[1], "start", "axis")
    x = Ruler(*span(x for x, _ in everything), LEFT + 6, RIGHT - 6)
    y = Ruler(*span(y for _, y in everything), _SCATTER_BOTTOM, TOP + 20)
    for tick in y.ticks():
        canvas.rule(LEFT, RIGHT, y(tick), number(tick))
    for tick in x.ticks():
        canvas.label(x(tick), _SCATTER_BOTTOM + LINE_HEIGHT, number(tick))
    # The account keeps its colour from the other pictures. The largest other group is grey and lies beneath.
    for order, name in enumerate(sorted(groups, key=lambda name: (name == OWN, -len(groups[name])))):
        role = "own" if name == OWN else f"group-{order % _GROUP_COLOURS}"
        canvas.dots(f"{role} faint", [(x(across), y(up)) for across, up in groups[name]], name)
        canvas.legend.insert(0, (role, name))
    return canvas


def _framed(bottom: float, axis: str) -> Canvas:
    canvas = Canvas(bottom + LINE_HEIGHT * (2.8 if axis else 1.6))
    canvas.label((LEFT + RIGHT) / 2, bottom + LINE_HEIGHT * 2.2, axis, role="axis")
    return canvas


def _label_slots(canvas: Canvas, slot: Ruler, labels: Sequence[str]) -> None:
    """As many of the labels as fit side by side."""
    texts = [shortened(label, _LONGEST_LABEL) for label in labels]
    room = (max(map(len, texts), default=0) + 1) * LETTER_WIDTH
    every = max(1, math.ceil(room * len(texts) / (RIGHT - LEFT)))
    for at in range(0, len(texts), every):
        half = len(texts[at]) * LETTER_WIDTH / 2
        if half <= slot(at + 0.5) <= WIDTH - half:
            canvas.label(slot(at + 0.5), _BOTTOM + LINE_HEIGHT, texts[at])
