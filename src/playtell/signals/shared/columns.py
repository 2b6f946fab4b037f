"""Columns that playtell does not know, used as they come."""

import re
from collections.abc import Collection

import polars as pl

from playtell.prose import QUOTE
from playtell.signals.events import Events, Learned
from playtell.signals.meter import Feature, percent

MOST_CATEGORIES = 16
_FEWEST_IN_A_CATEGORY = 5
_SAMPLED_ACCOUNTS = 20_000
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_IDENTIFIER_ENDINGS = {"id", "uid", "uuid", "guid", "steamid", "index", "idx", "key", "hash", "ip", "email", "name"}
_LABEL_WORDS = {"label", "bot", "ban", "banned", "human", "target", "verdict", "suspended", "cheater", "fake"}


def learn_columns(events: Events, known: Collection[str] = ()) -> Learned:
    """`numbers` (flags too), `categories` with their common values, and the columns `left_out`, each with why."""
    learned: Learned = {"numbers": [], "categories": {}, "left_out": {}}
    names = [name for name in events.columns if name != "account" and name not in known]
    if not names:
        return learned
    sample = events.sample(_SAMPLED_ACCOUNTS)
    for name in sorted(names):
        values = sample[name].drop_nulls()
        if why := _reason_to_leave_out(values):
            learned["left_out"][name] = why
        elif values.dtype == pl.String:
            counts = values.alias("value").value_counts().filter(pl.col("count") >= _FEWEST_IN_A_CATEGORY)
            commonest = counts.sort("count", "value", descending=True).head(MOST_CATEGORIES)
            learned["categories"][name] = commonest["value"].to_list()
        else:
            learned["numbers"].append(name)
    return learned


def column_features(learned: Learned) -> list[Feature]:
    numbers = [Feature(_own(name), name, f"Its {_literal(name)} is {{}}", origin=name) for name in learned["numbers"]]
    return numbers + [
        Feature(_own(name, value), name, f"Its {_literal(name)} is {QUOTE}: {{}}", percent, origin=name, term=value)
        for name, values in learned["categories"].items()
        for value in values
    ]


def column_values(learned: Learned, rows: pl.DataFrame) -> list[pl.Expr]:
    """An expression for each of `column_features`. A column that these rows lack is missing throughout."""

    def given(name: str, dtype: type[pl.DataType]) -> pl.Expr:
        return pl.col(name).cast(dtype, strict=False) if name in rows.columns else pl.lit(None, dtype)

    numbers = [given(name, pl.Float32).alias(_own(name)) for name in learned["numbers"]]
    return [pl.when(number.is_finite()).then(number) for number in numbers] + [
        (given(name, pl.String) == value).cast(pl.Float32).alias(_own(name, value))
        for name, values in learned["categories"].items()
        for value in values
    ]


def column_notes(learned: Learned, rows: pl.DataFrame) -> tuple[str, ...]:
    notes = [f"The column {name} was left out: {why}." for name, why in learned["left_out"].items()]
    if absent := [name for name in (*learned["numbers"], *learned["categories"]) if name not in rows.columns]:
        notes.append(f"The model knows columns that these logs lack: {', '.join(absent)}.")
    return tuple(notes)


def _reason_to_leave_out(values: pl.Series) -> str | None:
    words = [word.lower() for word in _WORDS.findall(values.name)]
    distinct = values.n_unique()
    if not (values.dtype.is_numeric() or values.dtype in (pl.Boolean, pl.String)):
        return "it is not a number, a flag or a category"
    if _LABEL_WORDS.intersection(words):
        return "its name suggests a copy of the label"
    if not values.name.strip() or words[:1] == ["unnamed"] or _IDENTIFIER_ENDINGS.intersection(words[-1:]):
        return "its name suggests an identifier"
    if distinct < 2:
        return "it has no two different values"
    if values.dtype == pl.String and distinct > max(MOST_CATEGORIES, len(values) // _FEWEST_IN_A_CATEGORY):
        return "it is free text or an identifier"
    if values.dtype.is_numeric() and distinct == len(values) >= 50 and _is_serial(values.cast(pl.Float64)):
        return "it numbers the rows"
    return None


def _is_serial(values: pl.Series) -> bool:
    return bool((values.sort().diff().drop_nulls() == 1).all())


def _own(name: str, value: str | None = None) -> str:
    # Polars reads a name such as "*" or "^x$" as a pattern; the prefix also keeps it clear of playtell's own names.
    return f"column:{name}" if value is None else f"column:{name}={value}"


def _literal(text: str) -> str:
    return text.replace("_", " ").replace("{", "{{").replace("}", "}}")
