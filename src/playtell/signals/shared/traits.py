"""Habits that can be pointed at in the rows, such as a word or a combination of actions."""

from collections import defaultdict
from collections.abc import Callable

import polars as pl

from playtell.pictures import Habit
from playtell.signals.events import Events

MOST_TRAITS = 6
_OTHERS, _ROWS_OF_EACH = 100, 200
_RARE = 0.2
"""Of the other accounts, beside the two themselves."""
_FEWEST_SHARED, _FEWEST_CHANGED = 2, 3
_TIMES_AS_OFTEN = 3
_LEAST_Z = 2.5


def others_in(events: Events) -> pl.DataFrame:
    """The first rows of some accounts that have enough of them to show a habit."""
    enough = pl.col("rows") >= pl.col("rows").quantile(0.75, "lower").clip(upper_bound=_ROWS_OF_EACH)
    return events.once(
        "others", lambda: events.of_accounts(events.drawn.filter(enough)["account"].head(_OTHERS), _ROWS_OF_EACH)
    )


def telling(
    usual: pl.DataFrame, rows: pl.DataFrame, traits: Callable[[pl.DataFrame], pl.DataFrame], alike: bool
) -> dict[int, list[Habit]]:
    """By pair, the traits that both sides have and few others do or, unless `alike`, that set the sides apart.

    `rows` are as `Fingerprint.contrast` gets them, and `usual` is `others_in` their table.
    `traits` returns any rows with a list of them in `trait`.
    """
    usual = traits(usual)
    held = usual.select("account", pl.col("trait").list.unique()).explode("trait")
    rows, side = traits(rows), pl.col("side")
    sizes = rows.group_by("pair").agg(own=pl.col("account").unique(), all_0=(side == 0).sum(), all_1=side.sum())
    found = rows.select("pair", "side", pl.col("trait").list.unique()).explode("trait").drop_nulls()
    counts = found.group_by("pair", "trait").agg(uses_0=(side == 0).sum(), uses_1=side.sum()).join(sizes, on="pair")
    uses, every = ([pl.col(f"{name}_{at}").cast(float) for at in (0, 1)] for name in ("uses", "all"))
    rates = [uses[at] / every[at] for at in (0, 1)]
    low, high = pl.min_horizontal(rates), pl.max_horizontal(rates)
    if alike:
        counts = counts.filter(pl.min_horizontal(uses) >= _FEWEST_SHARED)
        counts = counts.join(
            held.group_by("trait").agg(usual=pl.len(), spread=pl.col("account").n_unique()), on="trait", how="left"
        )
        rare = pl.col("spread").fill_null(0) <= 2 + _RARE * usual["account"].n_unique()
        excess = low / ((pl.col("usual").fill_null(0) + 1) / usual.height)
        counts = counts.filter(excess >= _TIMES_AS_OFTEN, rare).with_columns(
            weight=pl.min_horizontal(uses).sqrt() * excess.log()
        )
    else:
        pooled = (uses[0] + uses[1]) / (every[0] + every[1])
        z = (high - low) / (pooled * (1 - pooled) * (1 / every[0] + 1 / every[1])).sqrt()
        more = pl.when(rates[0] > rates[1]).then(uses[0]).otherwise(uses[1])
        counts = counts.filter(more >= _FEWEST_CHANGED, high >= _TIMES_AS_OFTEN * low, z >= _LEAST_Z).with_columns(
            weight=z
        )
    best = counts.sort("weight", "trait", descending=True).group_by("pair").head(MOST_TRAITS)
    holders = held.unique().group_by("trait").agg(holders="account")
    others = pl.lit(usual["account"].unique().implode()).list.set_difference("own").list.len()
    best = best.join(holders, on="trait", how="left", maintain_order="left").select(
        "pair",
        "trait",
        *(pl.format("{} of {}", f"uses_{at}", f"all_{at}").alias(str(at)) for at in (0, 1)),
        pl.format("{} of {}", pl.col("holders").list.set_difference("own").list.len().fill_null(0), others),
    )
    habits = defaultdict(list)
    for pair, trait, *counted in best.iter_rows():
        habits[pair].append(Habit(trait, counted))
    return habits
