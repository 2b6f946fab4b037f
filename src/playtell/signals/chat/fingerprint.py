"""A person's writing style."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.pictures import Picture
from playtell.signals.chat import characters as c
from playtell.signals.chat.contrast import side_by_side
from playtell.signals.chat.groups import later, sameness
from playtell.signals.chat.style import HABIT_BITS, read_style
from playtell.signals.chat.text import HASH_PRIME, Characters, decode
from playtell.signals.events import Events, Learned, run_offsets
from playtell.signals.fingerprint import Block, Fingerprint, Windows
from playtell.signals.shared.segments import GOLDEN, bins_of, cut, each, offsets_of, ranges, spread, sums, tally

WINDOW_MESSAGES = 24
NEW_WORDS = 2.0
"""A window counts for no more messages than have so many different words each. Those who only greet, cheer or call
names all look alike."""
PASTED_BYTES = 20
LEARNED_FROM_ROWS = 60_000
LENGTH_EDGES = (3, 6, 10, 16, 24, 36, 54, 80, 120)
_TOKEN_BLOCKS = (
    Block("their favourite words", 160, id="words"),
    Block("the words that they open with", 48, id="first_words"),
    Block("how they end a message", 40, id="endings"),
    Block("how they use punctuation and smileys", 96, id="signs"),
)
TOKENS = {block.id: block.width for block in _TOKEN_BLOCKS}
"""Each kind of token, with how many of the commonest are counted."""
WORD, FIRST_WORD, ENDING, SIGNS = range(len(TOKENS))

_SLOT_BITS = 16
_SLOTS = 1 << _SLOT_BITS
_WIDTH = sum(TOKENS.values())
_WORD_KINDS = 1 << c.LOWER | 1 << c.UPPER | 1 << c.LETTER | 1 << c.WIDE | 1 << c.APOSTROPHE
_SIGN_KINDS = (1 << c.KINDS) - (1 << c.DIGIT) - (1 << c.SPACE)


class WritingStyle(Fingerprint):
    contrasted_rows = 120

    def learn(self, events: Events) -> Learned:
        """The hash slots of the commonest tokens. No word can be read back from them.

        All messages are read. Released models have windows of `fewest_messages`, read n ** `power_read` of n, and ask
        for next to no `new_words`.
        """
        sample = events.sample(rows=LEARNED_FROM_ROWS)
        every = np.arange(len(TOKENS) * _SLOTS, dtype=np.int32).reshape(len(TOKENS), _SLOTS)
        totals = _token_counts(decode(sample), np.array([0, sample.height]), every, every.size)[0].reshape(every.shape)
        commonest = [
            order[:width] for order, width in zip(np.argsort(-totals, kind="stable"), TOKENS.values(), strict=True)
        ]
        return {
            "slots": np.concatenate(commonest),
            "fewest_messages": 1,
            "power_read": 1.0,
            "new_words": NEW_WORDS,
        }

    def contrast(
        self, events: Events, rows: pl.DataFrame, names: Sequence[Sequence[str]], alike: bool
    ) -> list[list[Picture]]:
        return side_by_side(events, rows, names, alike)

    def blocks(self, learned: Learned) -> Sequence[Block]:
        return [
            Block("their habits with capitals and punctuation", len(HABIT_BITS), id="habits"),
            Block("how long their messages are", len(LENGTH_EDGES) + 1, id="lengths"),
            *_TOKEN_BLOCKS,
        ]

    def windows(self, learned: Learned, rows: pl.DataFrame) -> Windows:
        sessions = run_offsets(rows, "account", "session")
        stretches = cut(sessions, WINDOW_MESSAGES)
        counts = np.diff(np.searchsorted(stretches, sessions))
        kept = spread(offsets_of(counts), (counts ** learned["power_read"]).astype(np.int64))
        first, end = stretches[kept], stretches[kept + 1]
        chosen, offsets = ranges(first, end - first), offsets_of(end - first)
        typed = ~_pasted(rows["text"], chosen, offsets)
        sizes = sums(typed, offsets).astype(np.int64)
        enough = sizes >= learned["fewest_messages"]
        first, end = first[enough], end[enough]
        chosen, offsets = chosen[typed & each(enough, offsets)], offsets_of(sizes[enough])
        text = decode(rows.select(pl.col("^(text|receiver)$"))[chosen])

        # Tokens that are not counted go to the first column, before the habits overwrite it.
        columns, lead = np.zeros((len(TOKENS), _SLOTS), np.int32), len(HABIT_BITS) + len(LENGTH_EDGES) + 1
        columns[np.repeat(np.arange(len(TOKENS)), list(TOKENS.values())), learned["slots"]] = lead + np.arange(_WIDTH)
        values, vocabulary = _token_counts(text, offsets, columns, lead + _WIDTH)
        bins, messages = bins_of(np.diff(text.starts) + 1, np.array(LENGTH_EDGES)), np.diff(offsets).astype(np.float32)
        values[:, len(HABIT_BITS) : lead] = tally(bins, offsets, len(LENGTH_EDGES) + 1, bins)[0]
        values /= messages[:, None]
        values[:, : len(HABIT_BITS)] = read_style(text, offsets).shares.take(HABIT_BITS, axis=1)
        telling = np.minimum(messages, (vocabulary + 1) / learned["new_words"])

        times = rows["time"] if "time" in rows.columns else pl.repeat(None, rows.height, dtype=pl.Float64, eager=True)
        index = rows.select("account", "session")[first].with_columns(
            start=times.gather(first), end=times.gather(end - 1), weight=telling.astype(np.float32) / WINDOW_MESSAGES
        )
        return Windows(index, np.sqrt(values, out=values))


def _pasted(texts: pl.Series, chosen: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Longer lines that come twice in a window. Two officers who paste one advert are not one person."""
    keys = (texts.hash().to_numpy() * (texts.str.len_bytes() >= PASTED_BYTES).to_numpy())[chosen]
    return sameness(keys, offsets).earlier + later(keys, offsets) > 0


def _token_counts(
    text: Characters, offsets: np.ndarray, columns: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each window: the counts, and the number of different words."""
    counts = np.zeros((len(offsets) - 1, width), np.float32)
    vocabulary, last_seen = np.zeros(len(counts), np.int32), np.full(_SLOTS, -1, np.int32)
    _count_tokens(text.entries, text.starts, offsets, columns, counts, vocabulary, last_seen)
    return counts, vocabulary


@kernel
def _slot(key: int) -> np.uint64:
    return np.uint64(key * GOLDEN) >> np.uint64(64 - _SLOT_BITS)


@kernel
def _count_tokens(
    entries: np.ndarray,
    starts: np.ndarray,
    offsets: np.ndarray,
    columns: np.ndarray,
    counts: np.ndarray,
    vocabulary: np.ndarray,
    last_seen: np.ndarray,
) -> None:
    """Words keep their case and apostrophes. A token of signs is a run of them, with the kinds on either side."""
    for window in range(len(offsets) - 1):
        own = counts[window]
        for message in range(offsets[window], offsets[window + 1]):
            at, end = starts[message], starts[message + 1]
            opening, before, key = True, c.NEWLINE, 0
            while at < end:
                kind = entries[np.uint64(at)] >> c.KIND_SHIFT
                key, at = entries[np.uint64(at)] * HASH_PRIME, at + 1
                if kind == c.SPACE:
                    before, key = kind, 0
                    continue
                going_on = _SIGN_KINDS if kind > c.WIDE else _WORD_KINDS * (kind != c.WIDE)
                while at < end and going_on >> (entries[np.uint64(at)] >> c.KIND_SHIFT) & 1:
                    key, at = (key ^ entries[np.uint64(at)]) * HASH_PRIME, at + 1
                if kind <= c.WIDE:
                    slot = _slot(key)
                    own[columns[WORD, slot]] += 1
                    if opening:
                        own[columns[FIRST_WORD, slot]] += 1
                    vocabulary[window] += last_seen[slot] != window
                    opening, before, last_seen[slot] = False, c.LOWER, window
                else:
                    after = (entries[np.uint64(at)] >> c.KIND_SHIFT) if at < end else c.NEWLINE
                    own[columns[SIGNS, _slot(key + before * c.KINDS + after)]] += 1
            own[columns[ENDING, _slot(key)]] += 1
