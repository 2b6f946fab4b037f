"""The words of each message, and the templates that an account's messages follow."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.signals.chat import characters as c
from playtell.signals.chat.text import HASH_PRIME, decode
from playtell.signals.chat.timing import NO_TICK
from playtell.signals.shared.segments import GOLDEN, cut

_COMMAND, _LINK, _SUBSTANTIAL, _LONG = 1, 2, 4, 8
_FEWEST_TRIMMED, _LARGEST = 5, 2**63 - 1
_BLOCK, _MOST_WORDS, _TABLE_BITS = 2000, 40, 18
"""Templates are sought among about so many messages at a time, so that their phrases fit in one small table."""
_READ_AT_ONCE = 30_000
"""Messages. Their characters and words take ten times the room of their text."""
_TAG_CHARACTERS, _MASKED_LETTERS = 24, 4
_PREFIXES = np.isin(np.arange(128), list(b"!$%&+-./;=?\\^~"))
_PROSE = sum(1 << kind for kind in (c.STOP, c.COMMA, c.EXCLAMATION, c.QUESTION, c.APOSTROPHE, c.CURLY_QUOTE, c.EMOJI))
_FIRST_HANGUL, _LAST_HANGUL = 0xAC00, 0xD7FF
_FIRST_THAI, _LAST_MYANMAR, _FIRST_KHMER, _LAST_KHMER = 0xE00, 0x109F, 0x1780, 0x17FF


@dataclass(frozen=True)
class Matching:
    """What counts as a template and as an answer."""

    fewest_words: int = 2
    fewest_letters: int = 14
    """Everybody repeats "gg" and laughter. Words are different ones, and an ideograph is worth two letters."""
    long_letters: int = 24
    """Strangers type the same greeting or question unaided. A line this long, or with a link, was copied."""
    occasion: float = 120.0
    """Seconds. A person sends a line again when nobody reacts, so repeats this close are one occasion."""
    reused: float = 0.5
    """A message follows a template if this share of its three-word phrases comes on another occasion too."""
    repeater: float = 0.6
    """An account with this share of templates is no witness that people use a wording: it may be the same program."""
    answer: float = 3.0
    """Seconds: long enough for a program and the network, too short to read a line and type a sentence."""
    step: tuple[float, float] = (40.0, 0.15)
    """Voters and quiz players keep a rhythm that is not their own. Two lines are in step if they come within so many
    seconds, each after a pause that is the same to within as many and to within this share."""

    def is_fine(self, tick: np.ndarray) -> np.ndarray:
        """Whether a clock can show an answer's speed. Otherwise only the order of the lines is left to go by."""
        return (tick > NO_TICK) & (tick <= self.answer)


def read(matching: Matching, rows: pl.DataFrame, clock: np.ndarray, offsets: np.ndarray) -> dict[str, np.ndarray]:
    """Of whole accounts' messages by time: the columns of `lines.marked` that their text decides."""
    blocks = cut(offsets, _BLOCK)
    cuts = np.unique(np.r_[blocks.searchsorted(np.arange(0, rows.height, _READ_AT_ONCE)), len(blocks) - 1])
    spans = [blocks[first : last + 1] for first, last in pairwise(cuts)] or [blocks]
    parts = [_read(matching, rows[own[0] : own[-1]], clock[own[0] : own[-1]], own - own[0]) for own in spans]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _read(matching: Matching, rows: pl.DataFrame, clock: np.ndarray, blocks: np.ndarray) -> dict[str, np.ndarray]:
    text = decode(rows)
    words = np.empty(min(len(text.entries), rows.height * _MOST_WORDS) + rows.height, np.int64)
    starts, flags = np.zeros(rows.height + 1, np.int64), np.zeros(rows.height, np.uint8)
    wording, tag, key, template = np.zeros((4, rows.height), np.int64)
    sizes = matching.fewest_words, matching.fewest_letters, matching.long_letters
    _split(text.entries, text.starts, *sizes, words, starts, wording, tag, flags)
    tagged = np.zeros(rows.height, np.bool_)
    _match(words, starts, tag, flags, clock, blocks, matching.occasion, matching.reused, key, template, tagged)
    kinds = {"is_command": _COMMAND, "link": _LINK, "substantial": _SUBSTANTIAL, "long": _LONG}
    return {name: flags & flag > 0 for name, flag in kinds.items()} | {
        "wording": wording.astype(np.uint32),
        "exact": rows["text"].hash().to_numpy(),
        "key": key.view(np.uint64),
        "template": (template >> 32).astype(np.uint32),
        "tagged": tagged,
    }


@kernel
def _ends_word(entry: int) -> bool:
    """In scripts without spaces, certain letters stand in for them, so that a phrase is cut alike wherever it is."""
    code = entry & c.CODE_MASK
    if entry >> c.KIND_SHIFT == c.WIDE:
        return code % 3 != 0 and not _FIRST_HANGUL <= code <= _LAST_HANGUL
    return code % 4 == 0 and (_FIRST_THAI <= code <= _LAST_MYANMAR or _FIRST_KHMER <= code <= _LAST_KHMER)


@kernel
def _opening(entries: np.ndarray, first: int, end: int) -> tuple[int, bool]:
    """A hash of the tag that a message opens with, as in "[relay]" or "r512 |", or 0; and whether it is a command."""
    key = words = 0
    last = c.SPACE
    for at in range(first, min(end - 2, first + _TAG_CHARACTERS)):
        kind, code = entries[at] >> c.KIND_SHIFT, entries[at] & c.CODE_MASK
        if at == first and code < len(_PREFIXES) and _PREFIXES[code] and entries[at + 1] >> c.KIND_SHIFT <= c.WIDE:
            return 0, True
        words += kind <= c.DIGIT < last
        if kind == c.HANDLE or kind == c.LINK or _PROSE >> kind & 1 or words > 2:
            break
        key = (key ^ code) * HASH_PRIME
        if words and kind > c.EMOJI and (last == c.SPACE) <= (entries[at + 1] >> c.KIND_SHIFT == c.SPACE):
            return key, False
        last = kind
    return 0, False


@kernel
def _split(
    entries: np.ndarray,
    ends: np.ndarray,
    fewest_words: int,
    fewest_letters: int,
    long_letters: int,
    words: np.ndarray,
    starts: np.ndarray,
    wording: np.ndarray,
    tag: np.ndarray,
    flags: np.ndarray,
) -> None:
    """Words as hashes. A word with a digit is a number, and a letter or a word that comes twice running counts once."""
    size = 0
    for message in range(len(flags)):
        first, end = ends[message], ends[message + 1]
        word = weight = last = last_word = different = letters = dots = whole = 0
        numeric = link = False
        for at in range(first, end + 1):
            entry = entries[np.uint64(at)] if at < end else c.SPACE << c.KIND_SHIFT
            kind, code = entry >> c.KIND_SHIFT, entry & c.CODE_MASK
            if kind <= c.WIDE:
                word = (word ^ code) * HASH_PRIME if code != last else word
                weight, last = weight + (code != last) * (1 + (kind == c.WIDE)), code
                if code < _FIRST_THAI or not _ends_word(entry):
                    continue
            elif kind == c.INVISIBLE:
                continue
            elif kind == c.DIGIT:
                numeric = True
                continue
            # An address without "http", such as "shop.example/gold".
            link |= kind == c.LINK or (kind == c.SLASH and dots > 0 and weight > 1)
            dots = kind == c.STOP and weight > 1
            if numeric or kind == c.LINK or kind == c.HANDLE:
                word, weight = c.DIGIT if numeric else kind, 0
            if word != 0 and word != last_word and size - starts[message] < _MOST_WORDS - 1:
                if letters < long_letters or different < fewest_words:
                    fresh = True
                    for earlier in range(starts[message], size):  # a slice for each word costs more than all else
                        fresh &= words[np.uint64(earlier)] != word
                    different, letters = different + fresh, letters + fresh * (weight or _MASKED_LETTERS)
                words[size], last_word, size = word, word, size + 1
                whole = (whole ^ word) * HASH_PRIME if weight else whole
            word = weight = last = 0
            numeric = False
        if size - starts[message] == 2:  # so that two words make a phrase
            words[size], size = 0, size + 1
        tag[message], command = _opening(entries, first, end)
        substantial = different >= fewest_words and (link or letters >= fewest_letters) and not command
        flags[message] = _COMMAND * command + _LINK * link + _SUBSTANTIAL * substantial
        flags[message] += _LONG * (substantial and (link or letters >= long_letters))
        starts[message + 1], wording[message] = size, whole ^ whole >> 32


@kernel
def _match(
    words: np.ndarray,
    starts: np.ndarray,
    tag: np.ndarray,
    flags: np.ndarray,
    clock: np.ndarray,
    blocks: np.ndarray,
    occasion: float,
    reused: float,
    key: np.ndarray,
    template: np.ndarray,
    tagged: np.ndarray,
) -> None:
    """A slot holds a phrase, the last message that used it on a new occasion, and the number of occasions.

    A template goes by its phrase of most occasions. The first place of each message is its tag's.
    """
    slots = np.full((1 << _TABLE_BITS, 3), -1)
    places = np.empty((2 * _BLOCK, _MOST_WORDS), np.int32)
    for block in range(len(blocks) - 1):
        first, end = blocks[block], blocks[block + 1]
        bits = 4
        while bits < _TABLE_BITS and 1 << bits < 2 * (starts[end] - starts[first]):
            bits += 1
        for message in range(first, end):
            at = starts[message]
            for place in range((starts[message + 1] - at - 1) * (flags[message] & _SUBSTANTIAL > 0)):
                phrase = tag[message]
                if place:
                    phrase = ((words[at + place - 1] * GOLDEN ^ words[at + place]) * GOLDEN) ^ words[at + place + 1]
                phrase = (phrase ^ phrase >> 31 & 0x1FFFFFFFF) * GOLDEN
                slot = phrase >> 64 - bits & (1 << bits) - 1
                while slots[slot, 1] >= first and slots[slot, 0] != phrase:
                    slot = slot + 1 & (1 << bits) - 1
                if slots[slot, 1] < first:
                    slots[slot, 0], slots[slot, 1], slots[slot, 2] = phrase, message, 1
                elif slots[slot, 1] != message and not clock[message] - clock[slots[slot, 1]] < occasion:
                    slots[slot, 1], slots[slot, 2] = message, slots[slot, 2] + 1
                places[message - first, place] = slot
        for message in range(first, end):
            if not flags[message] & _SUBSTANTIAL:
                continue
            own, phrases = places[message - first], starts[message + 1] - starts[message] - 2
            again, commonest = 0, own[1]
            for slot in own[1 : phrases + 1]:
                again += slots[slot, 2] > 1
                if (slots[slot, 2], slots[commonest, 0]) > (slots[commonest, 2], slots[slot, 0]):
                    commonest = slot
            if again >= reused * phrases:
                template[message], key[message] = slots[commonest, 0], _sketch(slots, own[1 : phrases + 1], 2)
            elif tag[message] != 0 and slots[own[0], 2] > 1:
                template[message] = key[message] = slots[own[0], 0]
                tagged[message] = True
            else:
                key[message] = _sketch(slots, own[1 : phrases + 1], 1)


@kernel
def _sketch(slots: np.ndarray, phrases: np.ndarray, occasions: int) -> int:
    """A MinHash of the phrases with so many occasions, which near copies share. Noise is mostly added at the ends."""
    trim = int(len(phrases) > _FEWEST_TRIMMED)
    lowest = second = _LARGEST
    for slot in phrases[trim : len(phrases) - trim]:
        phrase = slots[slot, 0]
        if slots[slot, 2] >= occasions and phrase != lowest:
            lowest, second = min(lowest, phrase), min(second, max(lowest, phrase))
    return (lowest * GOLDEN ^ second) * GOLDEN
