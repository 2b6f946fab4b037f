"""IDs, text, words, numbers and flags, from whatever type a file gives them in."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import polars as pl

from playtell.errors import InputError
from playtell.logs.sheets import Sheet, run

DATABASE_NULLS = ["", "NULL", "\\N"]
MISSING_IDS = [*DATABASE_NULLS, "null", "None", "nan", "NaN", "NA", "<NA>"]
"""What databases, pandas and R write where a row has no receiver or session."""
_NO_VALUE = ["", "null", "none", "nan", "nat", "na", "n/a", "#n/a", "<na>", "\\n", "-"]
ROUNDED = r"^(\d([.,]\d+)?[eE]\+\d\d|\d{16,}\.0)$"
_WHOLE_FLOAT = r"^(-?\d{1,15})\.0$"
# A spreadsheet keeps 15 digits.
_EXACT_BELOW: dict[object, float] = {pl.Float64: 1e15, pl.Float32: 2.0**24}

TRUE, FALSE = ["true", "t", "yes", "y", "1", "1.0"], ["false", "f", "no", "n", "0", "0.0"]


@dataclass(frozen=True)
class Cast:
    """One way to read a column. A quick way is tried first, and a thorough one where that fails on any row."""

    value: pl.Expr
    wrong: pl.Expr = field(default_factory=lambda: pl.lit(False))
    why: str = ""
    """What is the matter with a value that fails."""
    dated: bool = False
    expected: pl.Expr | None = None
    """The rows that hold something, and so must give a value."""

    @classmethod
    def thorough(cls, raw: pl.Expr, value: pl.Expr, why: str, dated: bool = False) -> "Cast":
        return cls(value, why=why, dated=dated, expected=~is_blank(raw))

    @property
    def fails(self) -> pl.Expr:
        return self.wrong if self.expected is None else self.wrong | (self.expected & self.value.is_null())


def is_blank(raw: pl.Expr) -> pl.Expr:
    return folded(raw).is_in(_NO_VALUE).fill_null(True)


def folded(raw: pl.Expr) -> pl.Expr:
    return raw.cast(pl.String).str.strip_chars().str.to_lowercase()


def as_text(raw: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Whole numbers lose the `.0` that a blank in their column gave them. Those too long to be exact keep an `e+`."""
    if dtype.is_decimal():
        return raw.cast(pl.String).str.replace(r"\.0+$", "")
    if not dtype.is_float():
        return raw.cast(pl.String)
    exact = raw.abs() < _EXACT_BELOW.get(dtype, 0)
    power = raw.abs().log10().floor().cast(pl.Int64, strict=False)
    return (
        pl.when(exact & (raw == raw.floor()))
        .then(raw.cast(pl.Int64, strict=False).cast(pl.String))
        .when(exact)
        .then(raw.cast(pl.String))
        .when(raw.is_finite())
        .then(pl.format("{}e+{}", (raw.abs() / 10.0**power).round(5), power.cast(pl.String).str.zfill(2)))
    )


def quick_text(text: pl.Expr, blanks: list[str]) -> Cast:
    return Cast(text, pl.any_horizontal(text == blank for blank in blanks))


def thorough_text(text: pl.Expr, blanks: list[str]) -> Cast:
    return Cast(pl.when(~text.is_in(blanks)).then(text))


def quick_id(text: pl.Expr, blanks: list[str]) -> Cast:
    odd = text.str.contains("+", literal=True) | text.str.ends_with(" ") | text.str.ends_with(".0")
    return Cast(text, quick_text(text, blanks).fails | odd)


def thorough_id(sheet: Sheet, text: pl.Expr, blanks: list[str]) -> Cast:
    why = "was rounded by a spreadsheet or a float, so export IDs as text"
    value: pl.Expr = pl.when(text.str.strip_chars(" ") != "").then(thorough_text(text, blanks).value)
    # pandas writes 7.0 for each 7 in a column that has a blank. Among other IDs, 7.0 is somebody's name.
    if run(sheet.frame.select((value.str.contains(_WHOLE_FLOAT) | value.str.contains(ROUNDED)).all())).item():
        value = value.str.replace(_WHOLE_FLOAT, "$1")
    return Cast(value, text.str.contains(ROUNDED), why)


def flag(raw: pl.Expr) -> Cast:
    meanings = dict.fromkeys(TRUE, True) | dict.fromkeys(FALSE, False)
    value = folded(raw).replace_strict(meanings, default=None, return_dtype=pl.Boolean)
    return Cast.thorough(raw, value, "is neither true nor false")


def quick_number(raw: pl.Expr) -> Cast:
    value = raw.cast(pl.Float64, strict=False)
    return Cast(value, raw.is_not_null() & ~value.is_finite().fill_null(False))


def _tidy(raw: pl.Expr) -> pl.Expr:
    return raw.cast(pl.String).str.normalize("NFKC").str.strip_chars().str.replace("−", "-", literal=True)


def thorough_number(raw: pl.Expr, dtype: pl.DataType, mark: str) -> Cast:
    value = raw
    if dtype == pl.String:
        decimal, thousands = (",", ".") if mark == "comma" else (".", ",")
        text = _tidy(raw)
        grouped = text.str.contains(rf"^[+-]?[1-9]\d{{0,2}}([{thousands} '’]\d{{3}})+([{decimal}]\d*)?$")
        value = pl.when(grouped).then(text.str.replace_all(f"[{thousands} '’]", "")).otherwise(text)
        value = value.str.replace(decimal, ".", literal=True)
    value = value.cast(pl.Float64, strict=False)
    return Cast.thorough(raw, pl.when(value.is_finite()).then(value), "is not a number")


def decimal_mark(sheet: Sheet, columns: Iterable[str]) -> str:
    """Whether `1,5` or `1.5` is how these columns write one and a half. `1,234` alone does not tell."""
    texts = [_tidy(pl.col(column)) for column in columns if sheet.schema[column] == pl.String]
    if sheet.reading.decimal or not texts:
        return sheet.reading.decimal or "point"

    def either_way(text: pl.Expr, mark: str) -> pl.Expr:
        return text.str.contains(rf"^[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$")

    def proof(decimal: str, thousands: str) -> pl.Expr:
        shape = rf"^[+-]?([\d{thousands} '’]*[{decimal}]\d+([eE][+-]?\d+)?|\d{{1,3}}([{thousands}]\d{{3}}){{2,}})$"
        return pl.sum_horizontal((text.str.contains(shape) & ~either_way(text, decimal)).sum() for text in texts)

    unclear = pl.coalesce(pl.when(either_way(text, ",")).then(text).min() for text in texts)
    query = sheet.frame.select(point=proof(".", ","), comma=proof(",", "."), unclear=unclear)
    point, comma, example = run(query).row(0)
    if example and not point and not comma:
        raise InputError(
            f"In {sheet.file.path}, the comma in {example!r} could mark decimals or thousands: "
            "give --decimal comma or --decimal point."
        )
    return "comma" if comma > point else "point"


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
    ("logins", "event"): _spellings(
        login="logon loggedin loggedon signin signedin in join joined connect connected online start sessionstart"
        " playerjoin playerlogin playerconnect loginsuccess success",
        logout="logoff loggedout loggedoff signout signedout out leave left quit disconnect disconnected offline end"
        " sessionend playerquit playerleave playerlogout playerdisconnect kick kicked timeout",
    ),
    ("labels", "label"): _spellings(
        bot=" ".join(TRUE) + " bots isbot robot automated automation botting macro script fake spambot",
        cheater="cheaters cheat cheating hacker aimbot",
        human=" ".join(FALSE) + " humans person player legit legitimate genuine real innocent clean clear notbot"
        " notabot nonbot ok good normal benign",
        exempt="exempted allowed allowlist allowlisted whitelist whitelisted servicebot",
        banned="ban suspended",
        cleared="",
        confirmed="",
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
