"""Take other players' names and relayed words out of quoted messages."""

import re
from collections.abc import Iterable
from functools import partial

import polars as pl

from playtell.signals.events import Events

PLAYER = "[player]"
MOST_PIECES = 8
"""In one name. A piece is a word, a sign, or one character of a script that has no spaces."""

_PIECE = re.compile(r"[^\W_\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af]+|.", re.DOTALL)
_HANDLE = re.compile(r"(?<!\w)@\w+")
_RELAYED = re.compile(rf"<.?{re.escape(PLAYER)}>.*", re.DOTALL)


def names_in(events: Events, texts: Iterable[str]) -> set[str]:
    """The IDs and display names in the logs that occur in the texts, in lower case."""
    spans = {"".join(pieces[first:end]) for text in set(texts) for pieces, first, end in _spans(text.lower())}
    among = partial(_among, pl.Series([span for span in spans if len(span) > 1], dtype=pl.String))
    names, source = set(among(events.sizes.select("account"))), events.source.frame
    if "receiver" in events.columns:
        names.update(*events.by_account.map(among, ["receiver"]))
    if "name" in source.collect_schema():
        names.update(among(events.runner.collect(source.select("name").unique())))
    return names


def redact(text: str, names: set[str]) -> str:
    hidden: set[int] = set()
    for pieces, first, end in _spans(text):
        if "".join(pieces[first:end]).lower() in names:
            hidden.update(range(first, end))
    kept = [
        piece if place not in hidden else "" if place - 1 in hidden else PLAYER
        for place, piece in enumerate(_PIECE.findall(text))
    ]
    return _RELAYED.sub("[another player's words]", _HANDLE.sub(PLAYER, "".join(kept)))


def _spans(text: str) -> list[tuple[list[str], int, int]]:
    pieces = _PIECE.findall(text)
    return [
        (pieces, first, end)
        for first in range(len(pieces))
        for end in range(first + 1, min(first + MOST_PIECES, len(pieces)) + 1)
    ]


def _among(wanted: pl.Series, column: pl.DataFrame) -> list[str]:
    names = column.to_series().drop_nulls().unique().str.to_lowercase()
    return names.filter(names.is_in(wanted.implode())).to_list()
