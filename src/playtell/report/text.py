"""Players' text, as a person should see it: on a page, in a terminal or in a spreadsheet."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import polars as pl
import polars.selectors as cs

from playtell.logs import FORMULA

HIDDEN = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]"
"""Characters that steer a terminal, reorder text or cannot be seen. Python, Polars and JavaScript all read this."""

LONGEST_NAME = 80

_hidden = re.compile(HIDDEN)
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")

_ISO_TIME = "%Y-%m-%dT%H:%M:%S%.fZ"
_PROSE = cs.string() & cs.matches(r"^(name(_[ab])?|reasons?|note)$")


def visible(text: str) -> str:
    """The text with its hidden characters spelled out."""
    return _hidden.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def abridged(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


class Name(NamedTuple):
    name: str
    id: str
    """Empty where the name is enough."""

    def __str__(self) -> str:
        return f"{self.name} ({self.id})" if self.id else self.name


def called(names: Iterable[Sequence[str]]) -> dict[str, Name]:
    """From accounts with their names, namesakes included. Nobody knows a player by UUID: it only tells those apart."""
    named = {account: name for account, name in names if name and name != account}
    bearers = Counter(named.values())
    return {
        account: Name(
            abridged(name, LONGEST_NAME),
            "" if _UUID.fullmatch(account) and bearers[name] == 1 else abridged(account, LONGEST_NAME),
        )
        for account, name in named.items()
    }


def spreadsheet_safe(rows: pl.DataFrame, exact_ids: bool = True) -> pl.DataFrame:
    """Text that a spreadsheet would run as a formula gains a leading apostrophe.

    Hidden characters are spelled out. With `exact_ids`, for labels that will be read again, only in names and reasons.
    """
    rows = rows.with_columns((cs.categorical() | cs.enum()).cast(pl.String))
    for column in rows.select(_PROSE if exact_ids else cs.string()):
        if (hiding := column.filter(column.str.contains(HIDDEN)).unique()).len():
            rows = rows.with_columns(column.replace(hiding, [visible(text) for text in hiding]))
    risky = [column.name for column in rows.select(cs.string()) if column.str.contains(FORMULA).any()]
    return rows.with_columns(pl.col(risky).str.replace(FORMULA, "'${0}"))


def iso_times(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(cs.datetime().dt.convert_time_zone("UTC").dt.to_string(_ISO_TIME))
