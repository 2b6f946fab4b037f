"""What the name of a key says about it. Any other name is an opaque code."""

import numpy as np
import polars as pl

CHARACTER, SPACE, CORRECTION, MODIFIER = range(4)

_ROLES = {
    SPACE: r"^(space|spacebar|)$",
    CORRECTION: r"^(backspace|back|delete|del)$",
    MODIFIER: r"^(left|right|l|r)?[ _]?(shift|control|ctrl|alt|meta|caps|modifier)",
}
SLOTS = [f"k{slot}" for slot in range(10)]
"""The browser collector names a character by the first of a few slots that is free while it is held."""
SLOT = f"^({'|'.join(SLOTS)})$"
_CLASS = rf"{SLOT}|^(letter|digit|number|character|char|symbol|punctuation|other)$"
_COLUMNS = ("1qaz`", "2wsx", "3edc", "45rtfgvb", "67yuhjnm", "8ik,", "9ol.", "0p;/'-=[]")
"""Left to right, as a touch typist uses them on QWERTY."""
THUMB = len(_COLUMNS)
UNPLACED = THUMB + 1
FINGERS, HANDS = UNPLACED + 1, 4
HAND_OF = np.repeat(np.arange(HANDS), [4, 4, 1, 1])
"""For each finger: left, right, thumb or unplaced."""


def matching(names: pl.Series, pattern: str) -> np.ndarray:
    return names.str.contains(pattern).fill_null(False).to_numpy()


def roles(names: pl.Series) -> np.ndarray:
    return np.select([matching(names, pattern) for pattern in _ROLES.values()], list(_ROLES), CHARACTER).astype(np.int8)


def stand_for_many(names: pl.Series) -> np.ndarray:
    """A slot, a class of keys, or no name at all."""
    return matching(names, _CLASS) | names.is_null().to_numpy()


def fingers(names: pl.Series) -> np.ndarray:
    placed = {character: finger for finger, characters in enumerate(_COLUMNS) for character in characters}
    finger = names.str.replace(r"^(key|digit)", "").replace_strict(placed, default=UNPLACED, return_dtype=pl.Int64)
    return np.where(roles(names) == SPACE, THUMB, finger.to_numpy())
