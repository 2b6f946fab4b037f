"""Real profiles, turned into those that scripts keep.

Only fields that the logs have are changed, and a missing value stays missing, so that no forgery stands out merely
by what was exported.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from playtell.signals.profiles.traits import COUNTS, DAY, FIRST_PERSON

Range = tuple[float, float]


@dataclass(frozen=True)
class Script:
    """Each count changes by a power of ten drawn from its range."""

    followers: Range
    friends: Range
    listed: Range
    favourites: Range
    statuses: Range
    neglect: float
    """The chance that each optional field is left blank."""
    confesses: float = 0.0
    """The chance that its name says that it is a bot, and again that its bio does."""


SCRIPTS = {
    "shell": Script((-3, -1), (-2, 0), (-4, -2), (-5, -2), (-4, -1.5), neglect=0.6),
    "follower": Script((-2.5, -0.5), (0, 1), (-4, -1), (-5, -1), (-3, 0), neglect=0.4),
    "poster": Script((-1.5, 0), (-3, 0), (-1, 0), (-5, -2), (0, 1.3), neglect=0.15, confesses=0.2),
    "amplifier": Script((-1.5, -0.3), (-1, 0), (-2, 0), (0, 1), (0, 1), neglect=0.25),
    "trader": Script((0.5, 1.5), (0.7, 1.7), (-1, 0), (-2, 0), (-1, 0.5), neglect=0.1),
    "campaign": Script((-1.5, 0), (-1, 0.5), (-2, 0), (-3, 0), (-1.5, 0.5), neglect=0.25),
}
YOUNGER_SHARE = 0.7
AGE_LOST: Range = (0, 0.95)
IMPERSONAL_SHARE = 0.7
SLOGANS = {" Follow back!": 0.2, " Daily updates.": 0.3}
NAME_DIGITS: Range = (1, 8)

CAMPAIGN_SIZE = 12
CAMPAIGN_SPREAD: Range = (0.05, 0.5)
"""Of its members' log counts."""
CAMPAIGN_LOG_SECONDS: Range = (3, 5.7)
"""From a quarter of an hour to six days."""
OWN_BIOS_SHARE = 0.6

_EMPTIED = (
    ("description", "description_length", "description_words"),
    ("location", "has_location"),
    ("url", "has_url"),
)


def forge(rows: pl.DataFrame, latest: float | None, rng: np.random.Generator) -> pl.DataFrame:
    """One forgery an account. `_imitates` repeats the account, and those with one `_campaign` belong together."""
    rows = rows[rng.permutation(rows.height)].with_columns(_imitates="account", _campaign=pl.int_range(pl.len()))
    shares = np.array_split(np.arange(rows.height), len(SCRIPTS))
    forged = []
    for (kind, script), share in zip(SCRIPTS.items(), shares, strict=True):
        own = _scripted(rows[share], script, latest, rng)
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


def _scripted(rows: pl.DataFrame, script: Script, latest: float | None, rng: np.random.Generator) -> pl.DataFrame:
    def chance(share: float) -> np.ndarray:
        return rng.random(rows.height) < share

    def between(low: float, high: float) -> pl.Series:
        return pl.Series(rng.uniform(low, high, rows.height))

    powers = {name: between(*getattr(script, name.removesuffix("_count"))) for name in COUNTS}
    scaled = {name: (pl.col(name) * 10**power).round() for name, power in powers.items()}
    rows = _changed(rows, True, **scaled, verified=pl.lit(False))

    now = pl.coalesce(pl.selectors.by_name("observed_at", require_all=False), pl.lit(latest, pl.Float64))
    created, lost = pl.col("created_at"), between(*AGE_LOST)
    later = created + ((now - created) * lost / DAY).floor() * DAY
    younger = pl.col("age_days").cast(pl.Float64, strict=False) * (1 - lost)
    rows = _changed(rows, chance(YOUNGER_SHARE), created_at=later, age_days=younger)

    for columns in _EMPTIED:
        blank = {name: pl.lit("" if rows.schema.get(name) == pl.String else 0) for name in columns}
        rows = _changed(rows, chance(script.neglect), **blank)
    rows = _changed(rows, chance(2 * script.neglect), default_profile=pl.lit(True))
    rows = _changed(rows, chance(script.neglect / 2), default_profile_image=pl.lit(True))

    handle, bio = pl.col("screen_name"), pl.col("description")
    digits = (10 ** between(*NAME_DIGITS)).cast(pl.Int64).cast(pl.String)
    numbered = {"screen_name": handle + digits, "screen_name_digits": pl.lit(digits.str.len_chars())}
    rows = _changed(rows, chance(script.neglect / 2), **numbered)
    rows = _changed(rows, chance(script.confesses), screen_name=handle + "_bot")
    rows = _changed(rows, chance(IMPERSONAL_SHARE), description=bio.str.replace_all(FIRST_PERSON, ""))
    for words, share in {" Automated.": script.confesses, **SLOGANS}.items():
        rows = _changed(rows, chance(share), description=bio + words)
    return rows


def _cloned(rows: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """Runs of rows become near copies of the first, registered shortly before it."""
    first = np.arange(rows.height) // CAMPAIGN_SIZE * CAMPAIGN_SIZE

    def for_each_campaign(low: float, high: float) -> np.ndarray:
        return rng.uniform(low, high, rows.height)[first]

    own = pl.selectors.by_name("account", "_imitates", "screen_name", "name", require_all=False)
    clones = rows[first].with_columns(rows.select(own))
    spread = for_each_campaign(*CAMPAIGN_SPREAD)
    varied = {name: (pl.col(name) * pl.Series(rng.lognormal(0, spread))).round() for name in COUNTS}
    created = pl.col("created_at")
    earlier = pl.Series(10 ** for_each_campaign(*CAMPAIGN_LOG_SECONDS) * rng.random(rows.height))
    tick = pl.when(created % DAY == 0).then(DAY).otherwise(1)
    clones = _changed(clones, True, **varied, created_at=created - earlier // tick * tick)
    if "description" not in rows.columns:
        return clones
    return _changed(clones, for_each_campaign(0, 1) < OWN_BIOS_SHARE, description=pl.lit(rows["description"]))
