"""A person's writing style."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.pictures import Picture
from playtell.signals.chat import characters as c
from playtell.signals.chat.contrast import side_by_side
from playtell.signals.chat.groups import GOLDEN, later, sameness
from playtell.signals.chat.style import HABIT_BITS, read_style
from playtell.signals.chat.text import HASH_PRIME, Characters, decode
from playtell.signals.events import Events, Learned, run_offsets
from playtell.signals.fingerprint import Block, Fingerprint, Windows
from playtell.signals.shared.segments import cut, each, offsets_of, owners, ranges, spread, sums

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
        commonest = (
            np.argsort(-row, kind="stable")[:width] for row, width in zip(totals, TOKENS.values(), strict=True)
        )
        return {
            "slots": np.concatenate(list(commonest)),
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
        typed = ~_pasted(rows["text"].gather(chosen), offsets)
        sizes = sums(typed, offsets).astype(np.int64)
        enough = sizes >= learned["fewest_messages"]
        first, end = first[enough], end[enough]
        chosen, offsets = chosen[typed & each(enough, offsets)], offsets_of(sizes[enough])
        text = decode(rows.select(pl.col("^(text|receiver)$"))[chosen])

        messages = np.diff(offsets)[:, None].astype(np.float32)
        bins = owners(offsets) * (len(LENGTH_EDGES) + 1) + np.digitize(np.diff(text.starts), LENGTH_EDGES)
        lengths = np.bincount(bins, minlength=len(first) * (len(LENGTH_EDGES) + 1)).reshape(-1, len(LENGTH_EDGES) + 1)
        columns = np.full((len(TOKENS), _SLOTS), _WIDTH, np.int32)
        columns[np.repeat(np.arange(len(TOKENS)), list(TOKENS.values())), learned["slots"]] = np.arange(_WIDTH)
        tokens, vocabulary = _token_counts(text, offsets, columns, _WIDTH + 1)
        telling = np.minimum(messages[:, 0], (vocabulary + 1) / learned["new_words"])
        habits = read_style(text, offsets).shares[:, HABIT_BITS]
        values = np.hstack([habits, lengths / messages, tokens[:, :_WIDTH] / messages], dtype=np.float32)

        times = rows["time"] if "time" in rows.columns else pl.repeat(None, rows.height, dtype=pl.Float64, eager=True)
        index = rows.select("account", "session")[first].with_columns(
            start=times.gather(first), end=times.gather(end - 1), weight=telling.astype(np.float32) / WINDOW_MESSAGES
        )
        return Windows(index, np.sqrt(values, out=values))


def _pasted(texts: pl.Series, offsets: np.ndarray) -> np.ndarray:
    """Longer lines that come twice in a window. Two officers who paste one advert are not one person."""
    keys = texts.hash().to_numpy() * (texts.str.len_bytes() >= PASTED_BYTES).to_numpy()
    return sameness(keys, offsets).earlier + later(keys, offsets) > 0


def _token_counts(
    text: Characters, offsets: np.ndarray, columns: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each window: the counts, and the number of different words."""
    counts = np.zeros((len(offsets) - 1, width), np.float32)
    return counts, _count_tokens(text.entries, text.starts, offsets, columns, counts)


@kernel
def _slot(key: int) -> np.uint64:
    return np.uint64(key * GOLDEN) >> np.uint64(64 - _SLOT_BITS)


@kernel
def _count_tokens(
    entries: np.ndarray, starts: np.ndarray, offsets: np.ndarray, columns: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Words keep their case and apostrophes. A token of signs is a run of them, with the kinds on either side."""
    vocabulary, last_seen = np.zeros(len(offsets) - 1, np.int32), np.full(_SLOTS, -1, np.int32)
    for window in range(len(offsets) - 1):
        own = counts[window]
        for message in range(offsets[window], offsets[window + 1]):
            at, end = starts[message], starts[message + 1]
            opening, before, key = True, c.NEWLINE, 0
            while at < end:
                key, kind = 0, entries[at] >> c.KIND_SHIFT
                if kind == c.SPACE:
                    before, at = kind, at + 1
                elif kind <= c.WIDE:
                    while (
                        at < end and (key == 0 or kind != c.WIDE) and _WORD_KINDS >> (entries[at] >> c.KIND_SHIFT) & 1
                    ):
                        key, at = (key ^ entries[at]) * HASH_PRIME, at + 1
                    own[columns[WORD, _slot(key)]] += 1
                    own[columns[FIRST_WORD, _slot(key)]] += opening
                    vocabulary[window] += last_seen[_slot(key)] != window
                    opening, before, last_seen[_slot(key)] = False, c.LOWER, window
                else:
                    while at < end and entries[at] >> c.KIND_SHIFT > c.WIDE and entries[at] >> c.KIND_SHIFT != c.SPACE:
                        key, at = (key ^ entries[at]) * HASH_PRIME, at + 1
                    after = entries[at] >> c.KIND_SHIFT if at < end else c.NEWLINE
                    own[columns[SIGNS, _slot(key + before * c.KINDS + after)]] += 1
            own[columns[ENDING, _slot(key)]] += 1
    return vocabulary


_WORD_KINDS = 1 << c.LOWER | 1 << c.UPPER | 1 << c.LETTER | 1 << c.WIDE | 1 << c.APOSTROPHE
