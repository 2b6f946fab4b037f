"""Real profiles, turned into those that scripts keep.

Only fields that the logs have are changed, and a missing value stays missing, so that no forgery stands out merely
by what was exported.
"""

import numpy as np
import polars as pl

from playtell.signals.profiles.cleaning import COUNTS, DAY
from playtell.signals.profiles.traits import FIRST_PERSON

FOLLOWERS, FOLLOWING, LISTS, LIKES, POSTS = COUNTS
CAMPAIGN_SIZE = 12

SCALES: dict[str, dict[str, tuple[float, float]]] = {
    "shell": {FOLLOWERS: (-3, -1), FOLLOWING: (-2, 0), LISTS: (-4, -2), LIKES: (-5, -2), POSTS: (-4, -1.5)},
    "follower": {FOLLOWERS: (-2.5, -0.5), FOLLOWING: (0, 1), LISTS: (-4, -1), LIKES: (-5, -1), POSTS: (-3, 0)},
    "poster": {FOLLOWERS: (-1.5, 0), FOLLOWING: (-3, 0), LISTS: (-1, 0), LIKES: (-5, -2), POSTS: (0, 1.3)},
    "amplifier": {FOLLOWERS: (-1.5, -0.3), FOLLOWING: (-1, 0), LISTS: (-2, 0), LIKES: (0, 1), POSTS: (0, 1)},
    "trader": {FOLLOWERS: (0.5, 1.5), FOLLOWING: (0.7, 1.7), LISTS: (-1, 0), LIKES: (-2, 0), POSTS: (-1, 0.5)},
    "campaign": {FOLLOWERS: (-1.5, 0), FOLLOWING: (-1, 0.5), LISTS: (-2, 0), LIKES: (-3, 0), POSTS: (-1.5, 0.5)},
}
"""For each kind of script, the range of the power of ten by which each count changes."""

NEGLECT = {"shell": 0.6, "follower": 0.4, "poster": 0.15, "amplifier": 0.25, "trader": 0.1, "campaign": 0.25}
"""The chance that each optional part of the profile is left as it came."""

_EMPTIED = (
    ("description", "description_length", "description_words"),
    ("location", "has_location"),
    ("url", "has_url"),
)


def forge(rows: pl.DataFrame, latest: float | None, rng: np.random.Generator) -> pl.DataFrame:
    """One forgery an account. `imitates` repeats the account, and those with one `campaign` belong together."""
    rows = rows[rng.permutation(rows.height)].with_columns(imitates="account", campaign=pl.int_range(pl.len()))
    shares = np.array_split(np.arange(rows.height), len(SCALES))
    forged = []
    for kind, share in zip(SCALES, shares, strict=True):
        own = _scripted(rows[share], kind, latest, rng)
        forged.append((_cloned(own, rng) if kind == "campaign" else own).with_columns(forgery=pl.lit(kind)))
    return pl.concat(forged)


def _changed(rows: pl.DataFrame, chosen: np.ndarray | bool, **values: pl.Expr) -> pl.DataFrame:
    """Give the chosen rows new values, in the columns that exist and where there was a value before."""
    chosen_rows = pl.Series(np.broadcast_to(chosen, rows.height))
    return rows.with_columns(
        pl.when(pl.col(name).is_not_null() & chosen_rows)
        .then(value.cast(rows.schema[name]))
        .otherwise(name)
        .alias(name)
        for name, value in values.items()
        if name in rows.columns
    )


def _scripted(rows: pl.DataFrame, kind: str, latest: float | None, rng: np.random.Generator) -> pl.DataFrame:
    def chance(share: float) -> np.ndarray:
        return rng.random(rows.height) < share

    def between(low: float, high: float) -> pl.Series:
        return pl.Series(rng.uniform(low, high, rows.height))

    scaled = {name: (pl.col(name) * 10 ** between(*powers)).round() for name, powers in SCALES[kind].items()}
    rows = _changed(rows, True, **scaled, verified=pl.lit(False))
    now = pl.coalesce(pl.selectors.by_name("observed_at", require_all=False), pl.lit(latest, pl.Float64))
    whole_days = ((now - pl.col("created_at")) * between(0, 0.95) / DAY).floor()
    rows = _changed(rows, chance(0.7), created_at=pl.col("created_at") + whole_days * DAY)
    for columns in _EMPTIED:
        blank = {name: pl.lit("" if rows.schema.get(name) == pl.String else 0) for name in columns}
        rows = _changed(rows, chance(NEGLECT[kind]), **blank)
    rows = _changed(rows, chance(2 * NEGLECT[kind]), default_profile=pl.lit(True))
    rows = _changed(rows, chance(NEGLECT[kind] / 2), default_profile_image=pl.lit(True))
    digits = (10 ** between(1, 8)).cast(pl.Int64).cast(pl.String)
    numbered = {"screen_name": pl.col("screen_name") + digits, "screen_name_digits": pl.lit(digits.str.len_chars())}
    rows = _changed(rows, chance(NEGLECT[kind] / 2), **numbered)
    if kind == "poster":
        rows = _changed(rows, chance(0.2), screen_name=pl.col("screen_name") + "_bot")
        rows = _changed(rows, chance(0.2), description=pl.col("description") + " Automated.")
    bio = pl.col("description").str.replace_all(FIRST_PERSON, "")
    rows = _changed(rows, chance(0.7), description=bio)
    rows = _changed(rows, chance(0.2), description=pl.col("description") + " Follow back!")
    rows = _changed(rows, chance(0.3), description=pl.col("description") + " Daily updates.")
    return rows


def _cloned(rows: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """Runs of rows become near copies of the first, registered within minutes or days of it."""
    first = np.arange(rows.height) // CAMPAIGN_SIZE * CAMPAIGN_SIZE
    clones = rows[first].with_columns(
        rows.select(pl.selectors.by_name("account", "imitates", "screen_name", "name", require_all=False))
    )
    spread = rng.uniform(0.05, 0.5, rows.height)[first]
    varied = {name: (pl.col(name) * pl.Series(rng.lognormal(0, spread))).round() for name in COUNTS}
    earlier = pl.Series(10 ** rng.uniform(3, 5.7, rows.height)[first] * rng.random(rows.height))
    created = pl.col("created_at")
    tick = pl.when(created % DAY == 0).then(DAY).otherwise(1)
    clones = _changed(clones, True, **varied, created_at=created - earlier // tick * tick)
    if "description" not in rows.columns:
        return clones
    return _changed(clones, (rng.random(rows.height) < 0.6)[first], description=pl.lit(rows["description"]))
