"""What the JSON exports of chat platforms have in common."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from playtell.logs.sheets import NO_EVENT, PROBLEM

Row = dict[str, str | None]

NOTICE: Row = {"account": None, "text": None, NO_EVENT: "notice"}
NO_MESSAGE: Row = {"account": None, "text": None, PROBLEM: "not a message as this format writes them"}


class Export(NamedTuple):
    format: str
    rows: list[Row]
    """One for each item of the export: a message in playtell's column names, `NOTICE` or `NO_MESSAGE`."""
    exempt: Sequence[str | None] = ()
    """The accounts that the platform itself says are no single person."""


def inside(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_in(value: Any, *keys: str) -> str | None:
    """Numbers are text here too, as they were written."""
    found = inside(value, *keys)
    return found if isinstance(found, str) else None


def list_in(value: Any, *keys: str) -> list[Any]:
    found = inside(value, *keys)
    return found if isinstance(found, list) else []
