"""Which of an account's names are ordinary words as well, such as "gold", and must stay in what others wrote.

No dictionary knows every language and game. But a name comes with its player, and a word was there before.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from playtell.service.settings import DAY
from playtell.service.store import blobs
from playtell.service.store.compaction import headers
from playtell.service.store.database import Connection
from playtell.service.store.schema import segments
from playtell.service.traces import Traces

FEWEST_WRITERS = 10
LEAST_RATE = 0.5
"""Of its rate since the player came. A well-known player is named in absence too, but less."""
_SEGMENTS_AT_ONCE = 200


def common_spellings(connection: Connection, traces: Traces) -> frozenset[str]:
    """Those that many others wrote, and about as often, on the days before the account first went by that name."""
    words = [word for word in traces.words if word.isalpha()]
    debuts = _debuts(connection, traces, words) if words else {}
    if not debuts:
        return frozenset()
    header, messages = headers(connection), Counter[float]()
    uses, writers = Counter[tuple[str, bool]](), defaultdict[str, set[int]](set)
    for each in _segments(connection, segments.c.table_name == "chat", segments.c.account_id != traces.account_id):
        messages[day := each.happened // DAY] += each.height
        if traces.may_be_among(blobs.unpack([each.data])):
            for text in blobs.decode([each.data], header[each.layout_id])["text"].drop_null().to_pylist():
                for spelling in traces.spellings_in(text):
                    is_before = day < debuts.get(spelling.casefold(), 0)
                    uses[spelling, is_before] += 1
                    writers[spelling].update([each.account_id] * is_before)

    def is_common(spelling: str) -> bool:
        before = sum(count for day, count in messages.items() if day < debuts[spelling.casefold()])
        return uses[spelling, True] * (messages.total() - before) >= LEAST_RATE * uses[spelling, False] * before

    return frozenset(each for each, own in writers.items() if len(own) >= FEWEST_WRITERS and is_common(each))


def _debuts(connection: Connection, traces: Traces, words: list[str]) -> dict[str, float]:
    """By folded word, the first day of the account's events that hold it. Its ID is in all of them."""
    debuts: dict[str, float] = {}
    for each in _segments(connection, segments.c.account_id == traces.account_id):
        raw, day = blobs.unpack([each.data]), each.happened // DAY
        for word in (word for word in words if word == traces.account or word.encode() in raw):
            debuts[word.casefold()] = min(day, debuts.get(word.casefold(), day))
    return debuts


def _segments(connection: Connection, *conditions: sa.ColumnElement[bool]) -> Iterator[Any]:
    yield from connection.execute(sa.select(segments).where(*conditions).execution_options(yield_per=_SEGMENTS_AT_ONCE))
