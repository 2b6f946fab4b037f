"""What kind of character each code point is, and which plain letter it stands for."""

import unicodedata
from functools import cache
from itertools import repeat

import numpy as np

# Letters come first, the cased ones before the others, so that one comparison tells them apart.
(
    LOWER, UPPER, LETTER, WIDE, DIGIT, SPACE, NEWLINE, INVISIBLE, LINK, HANDLE, EMOJI, SYMBOL, STOP, COMMA,
    EXCLAMATION, QUESTION, APOSTROPHE, QUOTE, CURLY_QUOTE, COLON, SEMICOLON, HYPHEN, DASH, ELLIPSIS, PARENTHESIS,
    BRACKET, HASH, STAR, SLASH, KINDS,
) = range(30)  # fmt: skip

LAST_CODE = 0x1FFFF
"""Later planes hold only ideographs, invisible tags and private signs."""
FIRST_TAG = 0xE0000
FIRST_FORMAT_CODE = 0x370
"""Invisible characters before it are accents, soft hyphens and colour codes, which honest text has too."""
KIND_SHIFT = 24
CODE_MASK = 0x1FFFFF
FOREIGN = 1 << 21
"""Set on a Greek or Cyrillic letter that looks like a Latin one."""
NATIVE = 1 << 22
"""Set on an unaccented Latin letter."""

_CATEGORIES = {
    **dict.fromkeys(["Lo", "Lm", "Mn", "Mc"], LETTER),
    **dict.fromkeys(["Cf", "Cc", "Me"], INVISIBLE),
    **dict.fromkeys(["Zl", "Zp"], NEWLINE),
    **{"Ll": LOWER, "Lu": UPPER, "Lt": UPPER, "Nd": DIGIT, "Zs": SPACE, "So": EMOJI},
}
_SIGNS = {
    SPACE: "\t",
    NEWLINE: "\n",
    INVISIBLE: "\u115f\u1160\u2800\u3164\uffa0",
    STOP: ".。।۔",
    COMMA: ",，、،",
    EXCLAMATION: "!！¡",
    QUESTION: "?？¿؟",
    APOSTROPHE: "'",
    QUOTE: '"',
    CURLY_QUOTE: "‘’“”«»「」",
    COLON: ":：",
    SEMICOLON: ";；",
    HYPHEN: "-",
    DASH: "–—",
    ELLIPSIS: "…",
    PARENTHESIS: "()（）",
    BRACKET: "[]{}<>|【】",
    HASH: "#",
    STAR: "*",
    SLASH: "/\\",
}
_WIDE_SCRIPTS = ((0x3040, 0x9FFF), (0xAC00, 0xD7FF), (0xF900, 0xFAFF))
_LOOSE_ACCENTS_AND_SELECTORS = ((0x300, 0x36F), (0x1AB0, 0x1AFF), (0x1DC0, 0x1DFF), (0x20D0, 0x20FF), (0xFE00, 0xFE0F))
_HAVE_PLAIN_FORMS = (
    (0x41, 0x52F), (0x10A0, 0x10FF), (0x1D00, 0x24FF), (0xFF01, 0xFF5E), (0x1D400, 0x1D7FF), (0x1F130, 0x1F149),
)  # fmt: skip
_FOREIGN_TWINS = dict(
    zip("авекмнорстухіјѕԁԛԝһӏαβεικνορτυχωΖΗΜΝΥ", "abekmhopctyxijsdqwhlabeikvoptuxwzhmny", strict=True)
)
_LATIN_TWINS = dict(zip("ᴀʙᴄᴅᴇɢʜɪᴊᴋʟᴍɴᴏᴘʀᴛᴜᴠᴡʏᴢɑɡıøłđ", "abcdeghijklmnoprtuvwyzagiold", strict=True))


@cache
def character_table() -> np.ndarray:
    """For each code point: its kind in the top byte, `FOREIGN` or `NATIVE`, and its plain lower-case form."""
    categories = map(unicodedata.category, map(chr, range(LAST_CODE + 1)))
    kinds = np.fromiter(map(_CATEGORIES.get, categories, repeat(SYMBOL)), np.int64)
    for first, last in _WIDE_SCRIPTS:
        kinds[first : last + 1][kinds[first : last + 1] == LETTER] = WIDE
    for first, last in _LOOSE_ACCENTS_AND_SELECTORS:
        kinds[first : last + 1] = INVISIBLE
    plain = np.arange(LAST_CODE + 1)
    for first, last in _HAVE_PLAIN_FORMS:
        for code in range(first, last + 1):
            base = unicodedata.normalize("NFKD", chr(code))[0]
            if base.isalpha():
                plain[code] = _plain_form(base) | (NATIVE if chr(code).isascii() else 0)
                kinds[code] = UPPER if base.isupper() else LOWER if base.islower() else LETTER
    for kind, signs in _SIGNS.items():
        kinds[[ord(sign) for sign in signs]] = kind
    plain[kinds == DIGIT] = ord("0")
    plain[kinds == SPACE] = ord(" ")
    return (kinds << KIND_SHIFT | plain).astype(np.int32)


def _plain_form(letter: str) -> int:
    lower = letter.lower()[0]
    if twin := _FOREIGN_TWINS.get(letter) or _FOREIGN_TWINS.get(lower):
        return ord(twin) | FOREIGN
    return ord(_LATIN_TWINS.get(lower, lower))
