"""An evaluation's table as text, for its page and for the terminal."""

import math
from dataclasses import dataclass
from typing import Any

import polars as pl

_LARGE = 100
_CAPITALS = ("auc", "eer", "f", "f1")
_SPELLED_OUT = {
    "auc": ("AUC", "How often a culprit outscores an innocent: 0.5 is chance, and 1 is perfect."),
    "average_precision": ("average precision", "The precision down the ranking, averaged over all culprits."),
    "map": ("mean average precision", "The precision down the list, averaged over the true pairs that are in it."),
    "p_at_10": ("precision of the top 10", "The share of the first ten pairs that are true."),
    "precision": ("precision", "The share of the accused who are guilty."),
    "recall": ("recall", "The share of the guilty who are accused."),
    "recall_at_1pct": ("recall at 1%", "The share of the guilty above the score that 1 innocent in 100 reaches."),
    "recall_at_0.1pct": ("recall at 0.1%", "The share of the guilty above the score that 1 innocent in 1,000 reaches."),
    "false_alarm_rate": ("false-alarm rate", "The share of the innocent who are accused."),
    "equal_error_rate": ("equal error rate", "The share missed where as large a share of innocents is accused."),
    "accuracy": ("accuracy", "The mean of the shares of the guilty and of the innocent that are judged rightly."),
    "f1": ("F1", "The harmonic mean of precision and recall."),
    "paper_f": ("the paper's F", "As F1, with a weight of 0.6 on precision."),
    "counted_at": ("counted at", "The threshold from which an account counts as accused."),
    "true_alarms": ("true alarms", "Culprits who are accused."),
    "false_alarms": ("false alarms", "Innocents who are accused."),
    "missed": ("missed", "Culprits who are not accused."),
    "cleared": ("cleared", "Innocents who are not accused."),
    "candidates": ("candidates", "The share of the true pairs that get a score."),
    "queued": ("queued", "The share of the guilty at review or above."),
    "flagged": ("flagged", "The share of the guilty that are flagged."),
    "history_sessions": ("history sessions", "How many other sessions the account was known from."),
    "owners": ("owners", "Sessions that the owner played."),
    "strangers": ("strangers", "Sessions that somebody else played."),
}
"""By a column's name, its title and what it means."""


@dataclass(frozen=True)
class Column:
    title: str
    cells: list[str]
    intervals: list[str]
    """Each cell's 95% interval, or an empty text."""
    numeric: bool
    key: bool
    """It helps to say which row this is."""
    meaning: str


def columns(rows: pl.DataFrame) -> list[Column]:
    """Each `x_low` and `x_high` is folded into its `x`."""
    bounded = [name for name in rows.columns if {f"{name}_low", f"{name}_high"} <= set(rows.columns)]
    names = rows.drop(f"{name}_{end}" for name in bounded for end in ("low", "high")).columns
    keys = 1
    while keys < len(names) - 1 and names[keys] not in bounded and rows.select(names[:keys]).is_duplicated().any():
        keys += 1
    return [
        Column(
            _SPELLED_OUT[name][0] if name in _SPELLED_OUT else _title(name),
            [_cell(value) for value in rows[name]],
            list(map(_interval, rows[f"{name}_low"], rows[f"{name}_high"])) if name in bounded else [""] * rows.height,
            numeric=rows.schema[name].is_numeric(),
            key=at < keys,
            meaning=_SPELLED_OUT[name][1] if name in _SPELLED_OUT else "",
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
