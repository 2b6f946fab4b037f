"""What ties accounts together beside trades: an identifier that they share, or one program."""

import polars as pl

from playtell.prose import stated
from playtell.scorers.graphs.graph import Found
from playtell.scorers.graphs.settings import Settings

_NOUNS = {"address": "an address", "device": "a device", "payment": "a means of payment", "email": "an e-mail address"}
_holders, _kind, _bots = pl.col("holders"), pl.col("kind"), pl.col("bots")


def find_shared(held: pl.DataFrame, bots: pl.Series, settings: Settings) -> Found:
    """`held` is as from `shared_identifiers`. An address alone stays below `review`, however many use it."""
    identifier, is_bot = pl.struct("kind", "key"), pl.col("account").is_in(bots.implode())
    # A café's customers go from one of its machines to another.
    stays = (_kind != "device") | (pl.len().over("account", "kind") == 1)
    held = held.with_columns(stays=stays, is_bot=is_bot).with_columns(
        size=pl.col("stays").sum().over(identifier) * pl.col("stays") / settings.household,
        bots=pl.col("is_bot").sum().over(identifier) - pl.col("is_bot"),
    )
    size = pl.col("size")
    many = pl.when(kind="address").then(size / (size + 1) / 2).when(kind="device").then(size / 1.5).otherwise(size)
    guilty = pl.when(2 * _bots >= _holders - 1).then(_bots / settings.fewest_guilty)
    rows = held.with_columns(raw=pl.max_horizontal(many, guilty))
    rows = rows.sort(-pl.col("raw"), "kind", "holders", "bots", "key")
    marks = pl.format("{} {}", "kind", "key").filter((pl.col("raw") >= 1) | (pl.int_range(pl.len()) == 0))
    rows = rows.group_by("account", maintain_order=True).agg(
        pl.col("raw", "kind", "holders", "bots").first(), marks=marks
    )
    return Found(rows, _explain_shared)


def _explain_shared(rows: pl.DataFrame) -> pl.Series:
    shared = _kind.replace_strict(_NOUNS), _holders - 1
    alone = stated("Shares {} with {} other accounts", *shared)
    with_bots = stated("Shares {} with {} other accounts, {} of them banned or suspected as bots", *shared, _bots)
    return rows.select(pl.concat_list(pl.when(_bots > 0).then(with_bots).otherwise(alone))).to_series()


def find_rings(bots: pl.DataFrame, settings: Settings) -> Found:
    """From the findings of `bots`, whose rings have three accounts or more."""
    ring = pl.col("ring")
    rows = bots.drop_nulls("ring").select(
        "account", members=pl.len().over(ring), marks=pl.concat_list(pl.format("ring {}", ring))
    )
    return Found(rows.with_columns(raw=pl.col("members") / settings.ring), _explain_rings)


def _explain_rings(rows: pl.DataFrame) -> pl.Series:
    said = stated("Is one of {} suspected bots that behave as one program", pl.col("members"))
    return rows.select(pl.concat_list(said)).to_series()
