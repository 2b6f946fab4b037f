"""How much an account's messages are built from the same parts. People with macros do all of this too."""

from dataclasses import replace

import numpy as np

from playtell.compiled import kernel
from playtell.signals.chat import characters as c
from playtell.signals.chat.groups import sameness, spaced
from playtell.signals.chat.text import HASH_PRIME, Characters
from playtell.signals.meter import Columns, Feature, percent
from playtell.signals.shared.segments import GOLDEN, deviations, means, sums

SHORT_OPENING, LONG_OPENING, ENDING = 3, 8, 4
FEWEST_SIGNS = 2
GRAM, PHRASE = 4, 8
COMPARED_MESSAGES = 40
"""Of one account, compared piece by piece."""
FAINT = 0.005
VIEWS = ("wording", "shape", "short_opening", "long_opening", "ending")

_SIGNS = -1 << c.DIGIT & ~(1 << c.SPACE | 1 << c.INVISIBLE)
_GRAM_BITS = 15
_GRAM_SLOTS = 1 << _GRAM_BITS


def _repetition(name: str, sentence: str | None = None, quote: str | None = None) -> Feature:
    return Feature(name, "templates", sentence, percent, direction=1, excusable=True, quote=quote)


FEATURES = [
    _repetition("text_top", "{} of {} messages are the same, word for word", "repeated_text"),
    _repetition("text_repeats", "{} of {} messages repeat an earlier one word for word", "repeated_text"),
    _repetition("text_match"),
    _repetition("repeated_characters", "{} of its text is in messages that it has sent before", "repeated_wording"),
    _repetition(
        "wording_top", "{} of {} messages have one wording, apart from numbers, links and signs", "repeated_wording"
    ),
    _repetition(
        "wording_repeats",
        "{} of {} messages repeat an earlier one, apart from numbers, links and signs",
        "repeated_wording",
    ),
    _repetition("wording_match"),
    _repetition("shape_top", "{} of {} messages have the same pattern of punctuation and numbers", "repeated_shape"),
    _repetition("shape_repeats"),
    _repetition("shape_match"),
    _repetition("short_opening_top"),
    _repetition("short_opening_repeats"),
    _repetition("short_opening_match"),
    _repetition("long_opening_top", "{} of {} messages open the same way", "repeated_long_opening"),
    _repetition("long_opening_repeats", "{} of {} messages open like an earlier one", "repeated_long_opening"),
    _repetition("long_opening_match"),
    _repetition("ending_top", "{} of {} messages end the same way", "repeated_ending"),
    _repetition("ending_repeats"),
    _repetition("ending_match"),
    _repetition("length_match"),
    replace(_repetition("phrase_top", "One phrase turns up in {} of {} messages", "repeated_phrase"), among="compared"),
    _repetition("phrases_reused", "{} of its text is made of phrases from its earlier messages", "repeated_phrase"),
    _repetition("grams_reused"),
    _repetition("likeness"),
    _repetition("likeness_to_last"),
    Feature("reuse_spread", "templates"),
    Feature("continuity", "templates"),
]


def measure(text: Characters, exact: np.ndarray, lengths: np.ndarray, offsets: np.ndarray) -> tuple[Columns, Columns]:
    """The features, and for each quote the message that shows it, or NaN. `exact` is a hash of each whole message."""
    keys = np.zeros((len(VIEWS), len(exact)), np.int64)
    _view_keys(text.entries, text.starts, keys)
    views = {name: sameness(key, offsets) for name, key in zip(("text", *VIEWS), (exact, *keys), strict=True)}
    columns = {
        f"{name}_{part}": getattr(view, part) for name, view in views.items() for part in ("top", "repeats", "match")
    }
    quoted = {
        f"repeated_{name}": np.where(view.top > 0, view.top_row, np.nan)
        for name, view in views.items()
        if name != "short_opening"
    }
    columns["length_match"] = sameness(lengths, offsets).match
    repeated = sums(lengths * (views["wording"].earlier > 0), offsets)
    columns["repeated_characters"] = repeated / sums(lengths, offsets).clip(min=1)

    compared, runs = spaced(offsets, COMPARED_MESSAGES)
    sizes = np.diff(runs)
    grams, reused, in_last, matches, _ = _overlaps(text, compared, runs, GRAM)
    columns["grams_reused"] = sums(reused, runs) / sums(grams, runs).clip(min=1)
    columns["reuse_spread"] = deviations(reused / grams.clip(min=1), runs)
    columns["likeness_to_last"] = means(in_last / grams.clip(min=1), runs)
    columns["likeness"] = 2 * sums(matches, runs) / (sums(grams, runs) * (sizes - 1)).clip(min=1)
    # People stay on a subject, so neighbouring messages are more alike than distant ones.
    columns["continuity"] = np.log((columns["likeness_to_last"] + FAINT) / (columns["likeness"] + FAINT))
    phrases, reused, _, _, commonest = _overlaps(text, compared, runs, PHRASE)
    columns["phrases_reused"] = sums(reused, runs) / sums(phrases, runs).clip(min=1)
    best = np.maximum.reduceat(commonest * len(compared) + np.arange(len(compared)), runs[:-1])
    earlier, place = np.divmod(best, len(compared))
    columns["phrase_top"] = (earlier + (earlier > 0)) / sizes
    return columns, quoted | {"repeated_phrase": np.where(earlier > 0, compared[place], np.nan)}


def _overlaps(text: Characters, compared: np.ndarray, runs: np.ndarray, width: int) -> np.ndarray:
    """For each compared message: its distinct pieces of `width` characters, those in any earlier message of the run,
    those in the last one, their total of earlier messages, and the most earlier messages that one piece has."""
    totals = np.zeros((5, len(compared)), np.int64)
    slots = np.full((_GRAM_SLOTS, 3), -1, np.int32)
    _count_overlaps(text.entries, text.starts, compared, runs, width, slots, totals)
    return totals


@kernel
def _view_keys(entries: np.ndarray, starts: np.ndarray, keys: np.ndarray) -> None:
    for message in range(len(starts) - 1):
        first, end = starts[message], starts[message + 1]
        wording = shape = opening = signs = seen = 0
        for entry in entries[first:end]:  # without branches, which would be mispredicted at every word
            kind, code = entry >> c.KIND_SHIFT, entry & c.CODE_MASK
            sign = _SIGNS >> kind & 1
            wording += (kind <= c.WIDE) * ((wording ^ code) * HASH_PRIME - wording)
            shape, signs = shape + sign * ((shape ^ code) * HASH_PRIME - shape), signs + sign
        for entry in entries[first:end]:
            if entry >> c.KIND_SHIFT != c.INVISIBLE and entry >> c.KIND_SHIFT != c.HANDLE:
                opening, seen = (opening ^ entry & c.CODE_MASK) * HASH_PRIME, seen + 1
                if seen == SHORT_OPENING:
                    keys[2, message] = opening
                if seen == LONG_OPENING:
                    break
        keys[0, message] = wording
        keys[1, message] = shape if signs >= FEWEST_SIGNS else 0
        keys[3, message] = opening if seen == LONG_OPENING else 0
        if end - first > ENDING:
            for at in range(end - ENDING, end):
                keys[4, message] = (keys[4, message] ^ entries[at] & c.CODE_MASK) * HASH_PRIME


@kernel
def _count_overlaps(
    entries: np.ndarray,
    starts: np.ndarray,
    compared: np.ndarray,
    runs: np.ndarray,
    width: int,
    slots: np.ndarray,
    totals: np.ndarray,
) -> None:
    """A slot holds a piece's check bits, the last message that had it, and how many had it before that one."""
    step = 64 // width
    for run in range(len(runs) - 1):
        for place in range(runs[run], runs[run + 1]):
            piece = seen = pieces = reused = in_last = matches = commonest = 0
            for at in range(starts[compared[place]], starts[compared[place] + 1]):
                if entries[at] >> c.KIND_SHIFT == c.INVISIBLE:
                    continue
                # Each character is shifted out again after `width` more.
                piece, seen = (piece << step) + (entries[at] & c.CODE_MASK) * HASH_PRIME, seen + 1
                if seen < width:
                    continue
                mixed = (piece ^ piece >> 29) * GOLDEN
                slot, check = mixed >> 64 - _GRAM_BITS & _GRAM_SLOTS - 1, mixed >> 16 & 0x7FFFFFFF
                last = slots[slot, 1] if slots[slot, 0] == check else -1
                if last == place:
                    continue
                known = last >= runs[run]
                before = (slots[slot, 2] + 1) * known
                pieces, reused, matches = pieces + 1, reused + known, matches + before
                in_last, commonest = in_last + (known & (last == place - 1)), max(commonest, before)
                slots[slot, 0], slots[slot, 1], slots[slot, 2] = check, place, before
            totals[0, place], totals[1, place], totals[2, place] = pieces, reused, in_last
            totals[3, place], totals[4, place] = matches, commonest
