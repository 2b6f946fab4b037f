"""Pieces of the sentences that people read."""

from collections.abc import Iterable, Sequence


def enumerated(words: Iterable[str]) -> str:
    """As in "chat, keys and movement"."""
    *others, last = list(words) or [""]
    return f"{', '.join(others)} and {last}" if others else last


def listed(values: Sequence[str], most: int = 12, width: int | None = 40) -> str:
    shown = ", ".join(value[:width] for value in values[:most])
    return shown + (f" and {len(values) - most:,} more" if len(values) > most else "")
