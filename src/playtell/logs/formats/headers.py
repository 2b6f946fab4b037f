"""Where a table starts, below any title."""

import re
from collections.abc import Iterable, Sequence

from playtell.logs.sheets import OURS
from playtell.logs.tables.names import plain

ROWS_SEARCHED = 30
_NUMBER = re.compile(r"[+-]?\d[\d.,:T/ -]*")
CONVINCING = 2
"""Familiar names that make a row a header."""


def familiar(cells: Iterable[str], known: frozenset[str]) -> int:
    return len(known.intersection(map(plain, cells)))


def header_row(rows: Iterable[Sequence[str]], known: frozenset[str]) -> int | None:
    """The first row that reads as column names, or None if none has a name that playtell knows."""
    best, widest = None, 0
    for place, row in enumerate(rows):
        cells = [cell.strip() for cell in row if cell.strip()]
        if not cells and best is None and widest == 1:
            widest = 0
        if not cells or cells[0].startswith(("# ", "sep=")):
            continue
        count = familiar(cells, known)
        # A row of data may hold a word such as "user", but it is no wider than the rows above it.
        if count and (not widest or not any(map(_NUMBER.fullmatch, cells))):
            if count >= CONVINCING and (best is None or len(cells) > widest):
                return place
            if len(cells) > widest:
                best = place
        widest = max(widest, len(cells))
    return best


def column_names(cells: Sequence[str]) -> tuple[str, ...]:
    """Columns without a name are set aside. A repeated name gains a space, and so stays ambiguous."""
    names: dict[str, None] = {}
    for place, cell in enumerate(cells):
        name = cell.strip() or f"{OURS}unnamed_{place}"
        while name in names:
            name += " "
        names[name] = None
    return tuple(names)
