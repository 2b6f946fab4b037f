"""How messages are written: their length, their kinds of character, and habits such as a closing full stop."""

from typing import NamedTuple

import numpy as np

from playtell.compiled import kernel
from playtell.signals.chat import characters as c
from playtell.signals.chat.groups import sameness
from playtell.signals.chat.text import Characters
from playtell.signals.meter import Columns, Feature, percent
from playtell.signals.shared.segments import deviations, means, quantiles, sums

# A message's habits are the bits of one number: first one for each kind of character that it holds, then these.
(
    OPENS_CAPITAL, OPENS_SIGN, ENDS_LETTER, ENDS_STOP, ENDS_EXCLAMATION, ENDS_QUESTION, ENDS_EMOJI, ENDS_LINK,
    ENDS_SPACE, SHOUTS, INNER_CAPITAL, STRETCHES, DOTS, DOUBLE_MARK, DOUBLE_SPACE, SPACE_BEFORE_MARK,
    NO_SPACE_AFTER_MARK, SECOND_SENTENCE, LOWER_AFTER_STOP, SMILEY, OPENS_QUOTE, CAPITALS, BLANK_LINE,
    DISGUISED, BITS,
) = range(c.KINDS, c.KINDS + 25)  # fmt: skip

HABITS = {
    "with_capital": (c.UPPER, "contain a capital letter"),
    "with_number": (c.DIGIT, "contain a number"),
    "with_line_break": (c.NEWLINE, "run over several lines"),
    "with_invisible": (c.INVISIBLE, "contain an invisible character"),
    "with_link": (c.LINK, "contain a link"),
    "with_handle": (c.HANDLE, "name another account"),
    "with_emoji": (c.EMOJI, "contain an emoji"),
    "with_symbol": (c.SYMBOL, "contain a symbol such as $, = or +"),
    "with_stop": (c.STOP, "contain a full stop"),
    "with_comma": (c.COMMA, "contain a comma"),
    "with_exclamation": (c.EXCLAMATION, "contain an exclamation mark"),
    "with_question": (c.QUESTION, "contain a question mark"),
    "with_apostrophe": (c.APOSTROPHE, "contain a straight apostrophe"),
    "with_quote": (c.QUOTE, "contain straight quotation marks"),
    "with_curly_quote": (c.CURLY_QUOTE, "contain curly quotation marks or apostrophes"),
    "with_colon": (c.COLON, "contain a colon"),
    "with_semicolon": (c.SEMICOLON, "contain a semicolon"),
    "with_hyphen": (c.HYPHEN, "contain a hyphen"),
    "with_dash": (c.DASH, "contain a long dash"),
    "with_ellipsis": (c.ELLIPSIS, "contain the ellipsis character"),
    "with_parenthesis": (c.PARENTHESIS, "contain a parenthesis"),
    "with_bracket": (c.BRACKET, "contain a bracket or bar"),
    "with_hash": (c.HASH, "contain a # sign"),
    "with_star": (c.STAR, "contain an asterisk"),
    "with_slash": (c.SLASH, "contain a slash"),
    "opens_capital": (OPENS_CAPITAL, "open with a capital letter"),
    "opens_sign": (OPENS_SIGN, "open with a sign or an emoji"),
    "opens_quote": (OPENS_QUOTE, "open with a quotation mark or bracket"),
    "ends_letter": (ENDS_LETTER, "end without punctuation"),
    "ends_stop": (ENDS_STOP, "end with a full stop"),
    "ends_exclamation": (ENDS_EXCLAMATION, "end with an exclamation mark"),
    "ends_question": (ENDS_QUESTION, "end with a question mark"),
    "ends_emoji": (ENDS_EMOJI, "end with an emoji"),
    "ends_link": (ENDS_LINK, "end with a link"),
    "ends_space": (ENDS_SPACE, "end with a space"),
    "shouts": (SHOUTS, "are mostly in capitals"),
    "capitals_in_a_row": (CAPITALS, "have capitals in a row"),
    "blank_line": (BLANK_LINE, "contain a blank line"),
    "inner_capital": (INNER_CAPITAL, "have a capital in the middle of a word"),
    "stretches": (STRETCHES, "stretch a letter, as in “nooo”"),
    "dots": (DOTS, "contain a row of dots"),
    "double_mark": (DOUBLE_MARK, "double a question or exclamation mark"),
    "double_space": (DOUBLE_SPACE, "contain a double space"),
    "space_before_mark": (SPACE_BEFORE_MARK, "have a space before punctuation"),
    "no_space_after_mark": (NO_SPACE_AFTER_MARK, "have no space after punctuation"),
    "second_sentence": (SECOND_SENTENCE, "have more than one sentence"),
    "lower_after_stop": (LOWER_AFTER_STOP, "start a second sentence in lower case"),
    "smiley": (SMILEY, "contain a smiley such as :)"),
}
HABIT_BITS = [bit for bit, _ in HABITS.values()]
SHARES = {
    "capitals": ([c.UPPER], "are capital letters"),
    "letters": ([c.LOWER, c.UPPER, c.LETTER, c.WIDE], "are letters"),
    "spaces": ([c.SPACE], "are spaces"),
    "emoji": ([c.EMOJI], "are emoji"),
    "signs": (list(range(c.SYMBOL, c.KINDS)), "are punctuation or symbols"),
}
FEWEST_DISGUISED = 3
_NEW_SENTENCE = c.KINDS
"""Stands for the kind of a space that follows the end of a sentence."""

FEATURES = [
    Feature("length", "style", "A typical message is {} characters long", context=True),
    Feature("length_short", "style", "Even its short messages are {} characters long", direction=1, excusable=True),
    Feature("length_long", "style", "Its long messages are {} characters long"),
    Feature("length_spread", "style", "Its messages vary in length by about {}", percent, -1, excusable=True),
    Feature("habit_match", "style", direction=1, excusable=True),
    Feature("habit_variety", "style"),
    Feature("two_keyboards", "style"),
    Feature("fixed_habits", "style", direction=1, excusable=True),
    Feature(
        "disguised",
        "disguise",
        "{} of {} messages hide look-alike or invisible characters inside words",
        percent,
        1,
        beyond=0.3,
    ),
    *(Feature(name, "style", f"{{}} of {{}} messages {words}", percent) for name, (_, words) in HABITS.items()),
    *(
        Feature(name, "style", f"{{}} of the characters that it types {words}", percent)
        for name, (_, words) in SHARES.items()
    ),
]


class Style(NamedTuple):
    habits: np.ndarray
    """A number for each message."""
    shares: np.ndarray
    """For each run of messages, the share with each habit."""
    kinds: np.ndarray
    """For each run, the share of characters of each kind."""


def read_style(text: Characters, offsets: np.ndarray) -> Style:
    runs = len(offsets) - 1
    habits = np.zeros(offsets[-1], np.int64)
    counts, kinds = np.zeros((runs, BITS), np.int32), np.zeros((runs, c.KINDS), np.int32)
    _read(text.entries, text.starts, offsets, _PAIR_HABITS, _EDGE_HABITS, habits, counts, kinds)
    return Style(habits, counts / np.diff(offsets)[:, None], kinds / kinds.sum(axis=1, keepdims=True).clip(min=1))


def measure(text: Characters, lengths: np.ndarray, offsets: np.ndarray) -> Columns:
    style = read_style(text, offsets)
    shares = style.shares[:, HABIT_BITS]
    short, usual, long = quantiles(lengths, offsets, (0.2, 0.5, 0.9))
    disguised = style.shares[:, DISGUISED]
    return {
        "length": usual,
        "length_short": short,
        "length_long": long,
        "length_spread": deviations(lengths, offsets) / means(lengths, offsets).clip(min=1),
        "habit_match": sameness(style.habits * (style.habits >> c.DIGIT & _MARKED != 0), offsets).match,
        "habit_variety": (shares * (1 - shares)).sum(axis=1),
        # A keyboard makes straight apostrophes or curly ones. Text gathered from many people has both.
        "two_keyboards": style.shares[:, [c.APOSTROPHE, c.CURLY_QUOTE]].min(axis=1),
        "fixed_habits": (shares**4).sum(axis=1),
        # One pasted meme is not a habit.
        "disguised": disguised * (sums(style.habits >> DISGUISED & 1, offsets) >= FEWEST_DISGUISED),
        **dict(zip(HABITS, shares.T, strict=True)),
        **{name: style.kinds[:, kinds].sum(axis=1) for name, (kinds, _) in SHARES.items()},
    }


def _pair_habits() -> np.ndarray:
    """The habits that one kind of character shows by following another."""
    table = np.tile(1 << np.arange(c.KINDS), (c.KINDS + 1, 1))
    marks, raised = [c.STOP, c.COMMA, c.EXCLAMATION, c.QUESTION], [c.EXCLAMATION, c.QUESTION]
    for habit, before, after in (
        (INNER_CAPITAL, [c.LOWER], [c.UPPER]),
        (CAPITALS, [c.UPPER], [c.UPPER]),
        (BLANK_LINE, [c.NEWLINE], [c.NEWLINE]),
        (DOTS, [c.STOP], [c.STOP]),
        (DOUBLE_MARK, raised, raised),
        (DOUBLE_SPACE, [c.SPACE], [c.SPACE]),
        (SPACE_BEFORE_MARK, [c.SPACE], marks),
        (NO_SPACE_AFTER_MARK, marks, [c.LOWER, c.UPPER]),
        (SMILEY, [c.COLON, c.SEMICOLON, c.HYPHEN], [c.PARENTHESIS]),
        (SMILEY, [c.COLON], [c.UPPER]),
    ):
        table[np.ix_(before, after)] |= 1 << habit
    table[_NEW_SENTENCE] = table[c.SPACE]
    table[_NEW_SENTENCE, : c.WIDE + 1] |= 1 << SECOND_SENTENCE
    table[_NEW_SENTENCE, c.LOWER] |= 1 << LOWER_AFTER_STOP
    return table


def _edge_habits() -> np.ndarray:
    """The habits that a kind of character shows by coming first, and by coming last."""
    table = np.zeros((2, c.KINDS), np.int64)
    table[0, c.UPPER] = 1 << OPENS_CAPITAL
    table[0, c.EMOJI :] = 1 << OPENS_SIGN
    table[0, [c.APOSTROPHE, c.QUOTE, c.BRACKET]] |= 1 << OPENS_QUOTE
    table[1, : c.DIGIT + 1] = 1 << ENDS_LETTER
    endings = [c.STOP, c.EXCLAMATION, c.QUESTION, c.EMOJI, c.LINK, c.SPACE]
    table[1, endings] = 1 << np.arange(ENDS_STOP, ENDS_SPACE + 1)
    return table


_PAIR_HABITS, _EDGE_HABITS = _pair_habits(), _edge_habits()
_MARKED = (1 << c.KINDS - c.DIGIT) - 1 & ~(1 << c.SPACE - c.DIGIT)
_ENDS_SENTENCE = 1 << c.STOP | 1 << c.EXCLAMATION | 1 << c.QUESTION
_SCRIPTS = c.FOREIGN | c.NATIVE


@kernel
def _read(
    entries: np.ndarray,
    starts: np.ndarray,
    offsets: np.ndarray,
    pair_habits: np.ndarray,
    edge_habits: np.ndarray,
    habits: np.ndarray,
    counts: np.ndarray,
    kinds: np.ndarray,
) -> None:
    for run in range(len(offsets) - 1):
        for message in range(offsets[run], offsets[run + 1]):
            first, end = starts[message], starts[message + 1]
            if first == end:
                continue
            found = edge_habits[0, entries[first] >> c.KIND_SHIFT] | edge_habits[1, entries[end - 1] >> c.KIND_SHIFT]
            last = second_last = c.NEWLINE << c.KIND_SHIFT
            before, capitals, marks = c.NEWLINE, kinds[run, c.UPPER], 0
            for entry in entries[first:end]:
                kind = entry >> c.KIND_SHIFT
                kinds[run, np.uint32(kind)] += 1
                found |= pair_habits[np.uint32(before), np.uint32(kind)]
                found |= ((kind <= c.WIDE) & (entry == last) & (entry == second_last)) << STRETCHES
                before = _NEW_SENTENCE if (kind == c.SPACE) & (_ENDS_SENTENCE >> (last >> c.KIND_SHIFT) & 1) else kind
                second_last, last, marks = last, entry, marks | entry
            if marks & c.FOREIGN or found >> c.INVISIBLE & 1:
                found |= _is_disguised(entries[first:end]) << DISGUISED
            found |= (2 * (kinds[run, c.UPPER] - capitals) > end - first) << SHOUTS
            habits[message] = found
            for bit in range(BITS):
                counts[run, bit] += found >> bit & 1


@kernel
def _is_disguised(entries: np.ndarray) -> bool:
    """Joiners are ordinary in other scripts, and so is a foreign ending on a Latin word."""
    last = second_last = 0
    for entry in entries:
        hidden = last >> c.KIND_SHIFT == c.INVISIBLE and last & c.CODE_MASK >= c.FIRST_FORMAT_CODE
        if (last & c.FOREIGN and entry & c.NATIVE) or (hidden and entry & _SCRIPTS and second_last & _SCRIPTS):
            return True
        second_last, last = last, entry
    return False
