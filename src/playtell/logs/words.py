"""The many spellings of the few words that tables use."""

import polars as pl

from playtell.logs.values import FALSE, TRUE, Cast, folded, is_blank


def _spellings(**words: str) -> dict[str, str]:
    return {spelling: word for word, spellings in words.items() for spelling in (word, *spellings.split())}


_DOWN, _UP = "press pressed", "release released"
VOCABULARIES: dict[tuple[str, str], dict[str, str]] = {
    ("pointer", "event"): _spellings(
        move="moved mousemove pointermove touchmove motion drag dragged",
        down=f"{_DOWN} mousedown pointerdown buttondown touchstart",
        up=f"{_UP} mouseup pointerup buttonup touchend",
        scroll="scrolled wheel mousewheel",
    ),
    ("keys", "event"): _spellings(down=f"{_DOWN} keydown keypressed", up=f"{_UP} keyup keyrelease keyreleased"),
    ("movement", "event"): _spellings(spawn="spawned respawn respawned playerspawn", teleport="teleported tp warp"),
    ("actions", "outcome"): _spellings(win="won victory", loss="lose lost defeat"),
    ("labels", "label"): _spellings(
        bot=" ".join(TRUE) + " bots isbot robot automated automation botting macro script fake spambot cheater",
        human=" ".join(FALSE) + " humans person player legit legitimate genuine real innocent clean clear notbot"
        " notabot nonbot ok good normal benign",
        exempt="exempted allowed allowlist allowlisted whitelist whitelisted servicebot",
        banned="ban suspended",
        unknown="unsure unlabelled unlabeled review ?",
    ),
}
_CLOSED = {("keys", "event"), ("labels", "label")}
"""Columns in which any other word makes the row unusable."""


def meaning(raw: pl.Expr, table: str, column: str) -> pl.Expr:
    """The vocabulary's word for each value, or null."""
    # A leading dash stays: -1 is not 1.
    spelling = folded(raw).str.normalize("NFKC").str.replace_all(r"\b[\s_-]+\b|_|[.!]$", "")
    return spelling.replace_strict(VOCABULARIES.get((table, column), {}), default=None, return_dtype=pl.String)


def quick_word(text: pl.Expr, table: str, column: str) -> Cast:
    if vocabulary := VOCABULARIES.get((table, column)):
        return Cast(text, pl.all_horizontal(text != word for word in dict.fromkeys(vocabulary.values())))
    return Cast(text, text.str.contains(r"^$|^\s|\s$|\p{Lu}"))


def thorough_word(text: pl.Expr, table: str, column: str) -> Cast:
    if (table, column) in _CLOSED:
        words = ", ".join(dict.fromkeys(VOCABULARIES[table, column].values()))
        return Cast.thorough(text, meaning(text, table, column), f"is not one of {words}")
    word: pl.Expr = pl.when(text != "NULL", folded(text) != "").then(folded(text))
    if (table, column) in VOCABULARIES:
        word = pl.when(~is_blank(text)).then(pl.coalesce(meaning(text, table, column), word))
    elif column == "key":
        word = pl.when(text == " ").then(pl.lit("space")).otherwise(word)
    return Cast(word)
