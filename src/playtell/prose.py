"""Pieces of the sentences that people read."""

from collections.abc import Iterable


def enumerated(words: Iterable[str]) -> str:
    """As in "chat, keys and movement"."""
    *others, last = list(words) or [""]
    return f"{', '.join(others)} and {last}" if others else last
