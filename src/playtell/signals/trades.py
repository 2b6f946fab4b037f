"""Who gives what to whom, summed to one link for each giver and receiver."""

import numpy as np
import polars as pl

from playtell.logs import TABLES
from playtell.signals.dataset import Dataset
from playtell.signals.registry import Signal

SIGNAL = Signal(TABLES["trades"], parties=("receiver",))
ENDS = ["giver", "receiver"]

_SALE = r"auction|market|shop|store|vendor|exchange|purchase|sale|sell|sold|buy|bought"
"""Kinds of trade in which the game takes the payment, so that the logs may show only one side."""
_NODES = 2**31


def has_amounts(data: Dataset) -> bool:
    return data.once("amounts", lambda: data.runner.collect(_rows(data).select(pl.col("amount").count())).item() > 0)


def links_of(data: Dataset) -> pl.DataFrame:
    """`giver` and `receiver` as positions in `data.accounts_in("trades")`, in no particular order, with:

    - `trades`, and their `value`. Prices are unknown, so each item's usual amount in a trade is worth 1.
    - `returned`: the value that came back, as a share of that.
    - `bartered`: where the two dealt in several items, the trades back for each trade.
    - `leads`: it stands for the pair, as the more valuable of the two ways.
    - `sold`: the game took a payment for most of them.
    """
    accounts, item, amount = data.accounts_in("trades"), pl.col("item"), pl.col("amount")
    rows = _rows(data).with_columns(item.hash())
    usual = data.runner.collect(rows.group_by(item).agg(usual=amount.log().mean().exp()))
    # By 64-bit hashes, which are looked up five times faster than text.
    nodes = pl.LazyFrame({"hash": accounts.hash()}).with_row_index("node")
    for end in ENDS:
        rows = rows.with_columns(hash=pl.col(end).hash()).join(nodes, on="hash")
        rows = rows.with_columns(pl.col("node").cast(pl.Int64).alias(end)).drop("node")
    value = (amount / item.replace_strict(usual["item"], usual["usual"], return_dtype=pl.Float64)).fill_null(1)
    rows = rows.filter(pl.col("giver") != pl.col("receiver")).select(
        pair=pl.min_horizontal(ENDS) * _NODES + pl.max_horizontal(ENDS),
        up=pl.col("giver") < pl.col("receiver"),
        item=item.cast(pl.UInt32, wrap_numerical=True),
        value=value.clip(1e-20, 1e20).cast(pl.Float32),
        sold="sold",
    )
    return data.runner.partition(rows, data.logs.tables["trades"].height, "pair").gather(_summed).rechunk()


def goods_between(data: Dataset, pairs: pl.DataFrame) -> pl.DataFrame:
    """For some givers and receivers by ID: each `item`'s `trades` and `amount` as logged, the commonest first."""
    amount, wanted = pl.col("amount"), pairs.select(ENDS).unique()
    rows = _rows(data).filter(pl.col("giver").is_in(wanted["giver"].unique().implode()))
    grouped = rows.join(wanted.lazy(), on=ENDS, how="semi").group_by(*ENDS, "item")
    goods = grouped.agg(trades=pl.len(), amount=pl.when(amount.count() > 0).then(amount.sum()))
    return data.runner.collect(goods).sort(-pl.col("trades").cast(pl.Int64), "item", *ENDS)


def _rows(data: Dataset) -> pl.LazyFrame:
    """Some logs sign what leaves an account, and some write 0 for whatever is not money."""
    rows = data.logs.tables["trades"].frame
    absent = {"amount": pl.Float64, "item": pl.String, "kind": pl.String}
    rows = rows.with_columns(pl.lit(None, absent[name]).alias(name) for name in absent.keys() - rows.collect_schema())
    size = pl.col("amount").abs()
    return rows.select(
        "receiver",
        "item",
        giver="account",
        amount=pl.when(size.is_between(0, np.inf, "none")).then(size),
        sold=pl.col("kind").str.contains(_SALE).fill_null(False),
    )


def _summed(rows: pl.DataFrame) -> pl.DataFrame:
    item, up = pl.col("item"), pl.col("up")
    value = pl.col("value").cast(pl.Float64)
    rows = rows.with_columns(value_up=value * up, value_down=value * ~up, trades_up=up, trades_down=~up)
    pairs = rows.group_by("pair").agg(
        pl.col("^(value|trades)_.*$").sum(), sold=pl.col("sold").mean() > 0.5, mixed=item.min() != item.max()
    )
    pairs = pairs.with_columns(low=pl.col("pair") // _NODES, high=pl.col("pair") % _NODES)

    def one_way(giver: str, receiver: str, there: str, back: str) -> pl.DataFrame:
        value, trades = (pl.col(f"{name}_{back}") / pl.col(f"{name}_{there}") for name in ("value", "trades"))
        return pairs.filter(pl.col(f"trades_{there}") > 0).select(
            giver=pl.col(giver).cast(pl.Int32),
            receiver=pl.col(receiver).cast(pl.Int32),
            trades=f"trades_{there}",
            value=pl.col(f"value_{there}").cast(pl.Float32),
            returned=value.cast(pl.Float32),
            bartered=(trades * pl.col("mixed")).cast(pl.Float32),
            leads=(pl.col("value_up") >= pl.col("value_down")) == (there == "up"),
            sold="sold",
        )

    return pl.concat([one_way("low", "high", "up", "down"), one_way("high", "low", "down", "up")])
