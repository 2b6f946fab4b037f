"""Profiles with every known column present: null where the logs do not say, empty where the player left it blank."""

import polars as pl

from playtell.logs import TABLES
from playtell.logs.schema import DTYPES
from playtell.signals.events import Events

DAY = 86_400
COUNTS = ("followers_count", "friends_count", "listed_count", "favourites_count", "statuses_count")
KNOWN = TABLES["profiles"].optional
TEXTS = tuple(column for column, kind in KNOWN.items() if kind == "text")
MOST_CHARACTERS = 1000
"""Read of each text."""
YOUNGEST_DAYS = 1.0
YOUNGEST_INFERRED_DAYS = 30.0
"""Without `observed_at`, the newest accounts may be older than they seem, and their daily rates lower."""
LATEST_QUANTILE = 0.999
"""Not the maximum, so that one mistyped year does not age everybody."""


def filled_columns(events: Events) -> list[str]:
    """A column with no value at all was not exported: it does not mean that everyone left it blank."""
    filled = events.runner.collect(events.source.frame.select(pl.all().is_not_null().any())).row(0, named=True)
    return [column for column, any_value in filled.items() if any_value or column == "account"]


def latest_date(events: Events) -> float | None:
    """When the profiles were exported, as far as they show."""
    dates = [pl.col(column).fill_nan(None) for column in ("created_at", "observed_at") if column in events.columns]
    if not dates:
        return None
    latest = pl.max_horizontal(date.quantile(LATEST_QUANTILE, "higher") for date in dates)
    return events.runner.collect(events.source.frame.select(latest)).item()


def cleaned(rows: pl.DataFrame, latest: float | None) -> pl.DataFrame:
    """Also adds `age_days`: as given, or measured at `observed_at` or else at `latest`."""

    def column(name: str) -> pl.Expr:
        value = pl.col(name)
        if name not in rows.columns:
            return pl.lit(None, DTYPES[KNOWN[name]])
        if name in TEXTS:
            return value.fill_null("").str.head(MOST_CHARACTERS).str.strip_chars()
        if name in COUNTS:
            return pl.when(value.is_finite() & (value >= 0)).then(value)
        return pl.when(value.is_finite()).then(value) if KNOWN[name] == "time" else value

    created = pl.col("created_at")
    observed = (pl.col("observed_at") - created) / DAY
    inferred = (pl.lit(latest, pl.Float64) - created) / DAY
    age: pl.Expr = (
        pl.when(observed.is_null())
        .then(inferred.clip(YOUNGEST_INFERRED_DAYS))
        .when(observed > -YOUNGEST_DAYS)
        .then(observed.clip(YOUNGEST_DAYS))
    )
    if "age_days" in rows.columns:
        given = pl.col("age_days").cast(pl.Float64, strict=False)
        age = pl.when(given.is_finite() & (given >= 0)).then(given.clip(YOUNGEST_DAYS)).otherwise(age)
    return rows.with_columns(column(name).alias(name) for name in KNOWN).with_columns(age_days=age)
