"""Shapes and labels at pixel positions, which one template turns into SVG. A shape's role is its CSS class."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from playtell.pictures import Point

WIDTH = 360
LETTER_WIDTH = 6.2
LINE_HEIGHT = 14
_TICKS = 4


class Shape(NamedTuple):
    role: str
    path: str
    tip: str = ""


class Label(NamedTuple):
    x: float
    y: float
    text: str
    anchor: str = "middle"
    role: str = "tick"


class Ruler(NamedTuple):
    """Maps values from `low` to `high` onto pixels from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low) if self.high > self.low else 0.5
        return round(self.start + share * (self.end - self.start), 1)

    def ticks(self) -> list[float]:
        """A few round values within the range."""
        if self.high <= self.low:
            return [self.low]
        rough = (self.high - self.low) / _TICKS
        power = 10 ** math.floor(math.log10(rough))
        step = min((power * factor for factor in (1, 2, 5, 10)), key=lambda each: abs(math.log(each / rough)))
        return [step * n for n in range(math.ceil(self.low / step), math.floor(self.high / step + 1e-9) + 1)]


@dataclass
class Canvas:
    height: float
    width: float = WIDTH
    shapes: list[Shape] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    legend: list[tuple[str, str]] = field(default_factory=list)
    """Each role with its meaning."""

    def lines(self, role: str, lines: Iterable[Sequence[Point]], tip: str = "") -> None:
        """A line of one point is drawn as a dot."""
        path = "".join("M" + " ".join(f"{x:g} {y:g}" for x, y in line) + "h0" for line in lines if line)
        if path:
            self.shapes.append(Shape(f"line {role}", path, tip))

    def dots(self, role: str, points: Iterable[Point], tip: str = "") -> None:
        self.lines(f"dot {role}", ([point] for point in points), tip)

    def box(self, role: str, corner: Point, opposite: Point, tip: str = "") -> None:
        (left, top), (right, bottom) = corner, opposite
        self.shapes.append(Shape(f"box {role}", f"M{left:.1f} {top:.1f}H{right:.1f}V{bottom:.1f}H{left:.1f}z", tip))

    def label(self, x: float, y: float, text: str, anchor: str = "middle", role: str = "tick") -> None:
        if text:
            self.labels.append(Label(round(x, 1), round(y, 1), text, anchor, role))

    def rule(self, left: float, right: float, y: float, text: str) -> None:
        """A horizontal grid line with its value."""
        self.lines("grid", [[(left, y), (right, y)]])
        self.label(left - 6, y, text, "end")


def finite(points: Iterable[Point]) -> list[Point]:
    return [(x, y) for x, y in points if math.isfinite(x) and math.isfinite(y)]


def span(values: Iterable[float]) -> tuple[float, float]:
    known = [value for value in values if math.isfinite(value)]
    return min(known, default=0.0), max(known, default=0.0)


def plane(points: Sequence[Point], corner: Point, opposite: Point, y_down: bool = False) -> tuple[Ruler, Ruler]:
    """Scales that fit the points into a box without stretching them."""
    (left, top), (right, bottom) = corner, opposite
    (x_low, x_high), (y_low, y_high) = span(x for x, _ in points), span(y for _, y in points)
    unit = max((x_high - x_low) / (right - left), (y_high - y_low) / (bottom - top))
    x_middle, x_reach = (x_low + x_high) / 2, unit * (right - left) / 2
    y_middle, y_reach = (y_low + y_high) / 2, unit * (bottom - top) / 2
    return (
        Ruler(x_middle - x_reach, x_middle + x_reach, left, right),
        Ruler(y_middle - y_reach, y_middle + y_reach, *((top, bottom) if y_down else (bottom, top))),
    )
