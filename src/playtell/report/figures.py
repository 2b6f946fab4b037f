"""An evaluation's table as text, for its page and for the terminal."""

import math
from dataclasses import dataclass
from typing import Any

import polars as pl

_LARGE = 100
_CAPITALS = ("auc", "eer", "f", "f1")


@dataclass(frozen=True)
class Column:
    title: str
    cells: list[str]
    intervals: list[str]
    """Each cell's 95% interval, or an empty text."""
    numeric: bool
    key: bool
    """It helps to say which row this is."""


def columns(rows: pl.DataFrame) -> list[Column]:
    """Each `x_low` and `x_high` is folded into its `x`."""
    bounded = [name for name in rows.columns if {f"{name}_low", f"{name}_high"} <= set(rows.columns)]
    names = rows.drop(f"{name}_{end}" for name in bounded for end in ("low", "high")).columns
    keys = 1
    while keys < len(names) - 1 and names[keys] not in bounded and rows.select(names[:keys]).is_duplicated().any():
        keys += 1
    return [
        Column(
            _title(name),
            [_cell(value) for value in rows[name]],
            list(map(_interval, rows[f"{name}_low"], rows[f"{name}_high"])) if name in bounded else [""] * rows.height,
            numeric=rows.schema[name].is_numeric(),
            key=at < keys,
        )
        for at, name in enumerate(names)
    ]


def _title(name: str) -> str:
    words = name.replace("pct", "%").split("_")
    return " ".join(word.upper() if word in _CAPITALS else word for word in words)


def _missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def _cell(value: Any) -> str:
    if _missing(value):
        return "–"
    if isinstance(value, float):
        # A small share of false alarms must not read as none.
        tiny = 0 < abs(value) < 0.001
        return f"{value:.1g}" if tiny else f"{value:,.{1 if abs(value) >= _LARGE else 3}f}"
    return f"{value:,}" if type(value) is int else str(value)


def _interval(low: float | None, high: float | None) -> str:
    return "" if _missing(low) or _missing(high) else f"({_cell(low)}–{_cell(high)})"
