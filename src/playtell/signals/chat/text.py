"""From Arrow's UTF-8 buffer to characters that kernels can loop over."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.signals.chat import characters as c
from playtell.signals.shared.segments import GOLDEN

MOST_CHARACTERS = 400
"""Of one message. The rest is not read."""
QUOTE_CHARACTERS = 100
MOST_ADDRESSEE_BYTES = 33
COPY_LETTERS = 40
FEWEST_COPY_LETTERS = 15
HASH_PRIME = 0x100000001B3

_IDEOGRAPH = c.WIDE << c.KIND_SHIFT
_TAG = c.INVISIBLE << c.KIND_SHIFT | c.FIRST_TAG
_LINK = c.LINK << c.KIND_SHIFT | 1
_HANDLE = c.HANDLE << c.KIND_SHIFT | 2
_DIGITS_AS_LETTERS = np.frombuffer(b"olzeasbtbg", np.uint8)
_SPACE, _COMMA, _SLASH, _ZERO, _NINE, _COLON, _AT, _UNDERSCORE, _I, _L = b" ,/09:@_il"
_HTTP, _WWW = int.from_bytes(b"http"), int.from_bytes(b"www.")


class Characters(NamedTuple):
    """Messages end to end, as entries of the character table. A link, handle, addressee or number is one entry."""

    entries: np.ndarray
    starts: np.ndarray
    """Where each message starts, then the number of entries."""


def utf8(texts: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """The texts' bytes end to end, and where each starts."""
    array = texts.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
    _, starts, data = array.buffers()
    offsets = np.frombuffer(starts, np.int64)[array.offset : array.offset + len(array) + 1]
    raw = np.frombuffer(data or b"", np.uint8)
    raw.flags.writeable = False  # one type, so that each kernel compiles once
    return raw, offsets.copy()


def shortened(texts: pl.Series, most: int = QUOTE_CHARACTERS) -> pl.Series:
    # Joining makes new strings. A slice would keep its whole partition in memory.
    return texts.str.head(most) + pl.Series(["", "…"]).gather((texts.str.len_chars() > most).cast(pl.UInt32))


def decode(messages: pl.DataFrame) -> Characters:
    addressed = np.zeros(messages.height, np.bool_)
    if "receiver" in messages.columns:
        addressed[:] = messages["receiver"].is_not_null().to_numpy()
    raw, offsets = utf8(messages["text"])
    entries = np.empty(np.diff(offsets).clip(max=MOST_CHARACTERS).sum(), np.int32)
    starts = np.zeros(len(offsets), np.int64)
    _decode(raw, offsets, addressed, c.character_table(), entries, starts)
    return Characters(entries, starts)


def copy_keys(texts: pl.Series) -> np.ndarray:
    """A hash of each text's first letters that survives disguises, or 0 for a text that anyone might type."""
    keys = np.zeros(len(texts), np.int64)
    _copy_keys(*utf8(texts), c.character_table(), keys)
    return keys.view(np.uint64)


def first_words(texts: pl.Series) -> np.ndarray:
    """A hash of each text's first handle, or else its first word, in any letter case."""
    keys = np.zeros(len(texts), np.int64)
    _first_words(*utf8(texts), c.character_table(), keys)
    return (keys >> 32).astype(np.uint32)


@kernel
def code_at(raw: np.ndarray, at: int) -> tuple[int, int]:
    """The code point that starts at a byte, and where the next one starts."""
    code: Any = np.int64(raw[np.uint64(at)])  # an unsigned index needs no check for wrapping around
    if code < 0x80:
        return code, at + 1
    size = 2 if code < 0xE0 else 3 if code < 0xF0 else 4
    code &= 0x7F >> size
    for following in range(at + 1, at + size):
        code = code << 6 | raw[following] & 0x3F
    return code, at + size


@kernel
def entry_of(table: np.ndarray, code: int) -> int:
    if code <= c.LAST_CODE:
        return table[np.uint64(code)]
    return _IDEOGRAPH | code if code < c.FIRST_TAG else _TAG


@kernel
def _opens_link(raw: np.ndarray, at: int, end: int) -> bool:
    if at + 8 > end:
        return False
    head = 0
    for step in range(4):
        head = head << 8 | raw[np.uint64(at + step)]
    return head == _WWW or (head == _HTTP and raw[at + 6] == _SLASH)


@kernel
def _word_end(raw: np.ndarray, at: int, end: int) -> int:
    """Links and handles end at the first byte outside ASCII too, as some scripts have no spaces."""
    while at < end and _SPACE < raw[at] < 0x80:
        at += 1
    return at


@kernel
def _decode(
    raw: np.ndarray,
    offsets: np.ndarray,
    addressed: np.ndarray,
    table: np.ndarray,
    entries: np.ndarray,
    starts: np.ndarray,
) -> None:
    size = 0
    for message in range(len(offsets) - 1):
        at, end, full = offsets[message], offsets[message + 1], size + MOST_CHARACTERS
        if addressed[message]:
            after = _word_end(raw, at, min(end, at + MOST_ADDRESSEE_BYTES))
            if after > at + 1 and (raw[after - 1] == _COLON or raw[after - 1] == _COMMA):
                entries[size] = _HANDLE
                size, at = size + 1, after
        kind = c.SPACE
        while at < end and size < full:
            code, after = code_at(raw, at)
            entry = entry_of(table, code)
            if _opens_link(raw, at, end):
                entry, after = _LINK, _word_end(raw, at, end)
            elif code == _AT and kind == c.SPACE and after < end and raw[after] > _SPACE:
                entry, after = _HANDLE, _word_end(raw, at, end)
            if kind != c.DIGIT or entry >> c.KIND_SHIFT != c.DIGIT:
                entries[np.uint64(size)] = entry
                size += 1
            kind, at = entry >> c.KIND_SHIFT, after
        starts[message + 1] = size


@kernel
def _copy_keys(raw: np.ndarray, offsets: np.ndarray, table: np.ndarray, keys: np.ndarray) -> None:
    for message in range(len(keys)):
        at, end = offsets[message], min(offsets[message + 1], offsets[message] + 4 * MOST_CHARACTERS)
        key = letters = 0
        kind = c.SPACE
        while at < end and letters < COPY_LETTERS:
            code, after = code_at(raw, at)
            if _opens_link(raw, at, end):
                at = _word_end(raw, at, end)
                continue
            entry = entry_of(table, code)
            if (code >= _ZERO) & (code <= _NINE) and kind <= c.UPPER and after < end and raw[after] > _AT:
                entry = table[_DIGITS_AS_LETTERS[code - _ZERO]]
            kind, at, letter = entry >> c.KIND_SHIFT, after, entry & c.CODE_MASK
            # Arithmetic, as a branch would be mispredicted at every word.
            key += (kind <= c.WIDE) * ((key ^ letter + (letter == _I) * (_L - _I)) * HASH_PRIME - key)
            letters += (kind <= c.WIDE) + (kind == c.WIDE)
        if letters >= FEWEST_COPY_LETTERS:
            keys[message] = key


@kernel
def _first_words(raw: np.ndarray, offsets: np.ndarray, table: np.ndarray, keys: np.ndarray) -> None:
    for message in range(len(keys)):
        start, end = offsets[message], offsets[message + 1]
        sign = start
        while sign < end and raw[np.uint64(sign)] != _AT:
            sign += 1
        at, key, in_word, whole = start, 0, False, False
        while at < end and not (whole and (at > sign or sign == end)):
            if at == sign and not in_word:  # and so no mail address
                key, whole = 0, False
            code, at = code_at(raw, at)
            entry = entry_of(table, code)
            in_word = entry >> c.KIND_SHIFT <= c.DIGIT or code == _UNDERSCORE
            if in_word and not whole:
                key = (key ^ (code if entry >> c.KIND_SHIFT == c.DIGIT else entry & c.CODE_MASK)) * HASH_PRIME
            whole |= key != 0 and not in_word
        keys[message] = key * GOLDEN
