"""Players' text and numbers, as a person should see them."""

import math
import re

HIDDEN = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]"
"""Characters that steer a terminal, reorder text or cannot be seen. Python, Polars and JavaScript all read this."""

_hidden = re.compile(HIDDEN)


def visible(text: str) -> str:
    """The text with its hidden characters spelled out."""
    return _hidden.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def number(value: float) -> str:
    """Three significant digits, or the whole number where that is longer."""
    if not math.isfinite(value):
        return "–"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
