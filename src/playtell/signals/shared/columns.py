"""Columns that playtell does not know, used as they come."""

from collections.abc import Collection

import numpy as np
import polars as pl

from playtell.prose import QUOTE
from playtell.signals.events import Events, Learned, column_or_null
from playtell.signals.meter import Feature, percent

MOST_CATEGORIES = 16
_FEWEST_IN_A_CATEGORY = 5
_SAMPLED_ACCOUNTS = 20_000
_FEWEST_TO_TELL = 50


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
        return column_or_null(rows, name).cast(dtype, strict=False)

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
    distinct = values.n_unique()
    if not (values.dtype.is_numeric() or values.dtype in (pl.Boolean, pl.String)):
        return "it is not a number, a flag or a category"
    if distinct < 2:
        return "it has no two different values"
    if values.dtype == pl.String and distinct > max(MOST_CATEGORIES, len(values) // _FEWEST_IN_A_CATEGORY):
        return "it is free text or an identifier"
    if (
        values.dtype.is_numeric()
        and distinct == len(values) >= _FEWEST_TO_TELL
        and _identifies(values.cast(pl.Float64).to_numpy())
    ):
        return "it is an identifier, or numbers the rows"
    return None


def _identifies(values: np.ndarray) -> bool:
    """Whole numbers that never repeat, although they are so close that a count would, or that are all long."""
    if (values % 1).any():
        return False
    expected_repeats = len(values) ** 2 / 2 / (np.ptp(values) + 1)
    return bool(expected_repeats > 10 or values.min() > max(1e5, values.max() / 10))


def _own(name: str, value: str | None = None) -> str:
    # Polars reads a name such as "*" or "^x$" as a pattern; the prefix also keeps it clear of playtell's own names.
    return f"column:{name}" if value is None else f"column:{name}={value}"


def _literal(text: str) -> str:
    return text.replace("_", " ").replace("{", "{{").replace("}", "}}")
