"""Every word of some messages. In scripts without spaces, each ideograph or kana is a word."""

from typing import NamedTuple

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.signals.chat import characters as c
from playtell.signals.chat.groups import GOLDEN
from playtell.signals.chat.text import HASH_PRIME, code_at, entry_of, utf8
from playtell.signals.shared.segments import owners

ASCII = 128
_FIRST_HANGUL = 0xAC00


class Words(NamedTuple):
    keys: np.ndarray
    """A hash of each word that ignores case and accents."""
    spans: np.ndarray
    """Its first byte in `raw`, the byte after its last, and its number of characters."""
    starts: np.ndarray
    """Where each message's words start, then the number of words."""
    raw: np.ndarray
    characters: np.ndarray
    """For each run of messages, its count of each ASCII character (letters in either case), then of each kind."""

    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The first word of each two that follow each other in a message, and a hash of the two."""
        first = np.flatnonzero(np.diff(owners(self.starts)) == 0)
        return first, self.keys[first] * GOLDEN + self.keys[first + 1]

    def text(self, word: int) -> str:
        return self.raw[self.spans[word, 0] : self.spans[word, 1]].tobytes().decode()


def split(texts: pl.Series, offsets: np.ndarray) -> Words:
    raw, ends = utf8(texts)
    most = (ends[-1] - ends[0]) // 2 + len(texts)
    keys, spans = np.zeros(most, np.int64), np.zeros((most, 3), np.int64)
    starts, characters = np.zeros(len(ends), np.int64), np.zeros((len(offsets) - 1, ASCII + c.KINDS), np.int32)
    _split(raw, ends, owners(offsets), c.character_table(), keys, spans, starts, characters)
    return Words(keys[: starts[-1]], spans[: starts[-1]], starts, raw, characters)


@kernel
def _split(
    raw: np.ndarray,
    ends: np.ndarray,
    run_of: np.ndarray,
    table: np.ndarray,
    keys: np.ndarray,
    spans: np.ndarray,
    starts: np.ndarray,
    characters: np.ndarray,
) -> None:
    word = -1
    for message, run in enumerate(run_of):
        at, inside = ends[message], False
        while at < ends[message + 1]:
            code, after = code_at(raw, at)
            entry = entry_of(table, code)
            kind, plain = entry >> c.KIND_SHIFT, entry & c.CODE_MASK
            characters[run, ASCII + kind] += 1
            if code < ASCII:
                characters[run, plain] += 1
            alone = kind == c.WIDE and not _FIRST_HANGUL <= code <= c.LAST_CODE
            if kind <= c.DIGIT:
                if alone or not inside:
                    word += 1
                    spans[word, 0] = at
                keys[word] = (keys[word] ^ (code if kind == c.DIGIT else plain)) * HASH_PRIME
                spans[word, 1] = after
                spans[word, 2] += 1
            at, inside = after, kind <= c.DIGIT and not alone
        starts[message + 1] = word + 1
