"""Who writes to whom."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from playtell.pictures import Network
from playtell.signals.events import Events, rows_of

MOST_DRAWN_PARTNERS = 14


def links(events: Events, accounts: Sequence[str] | None = None, among: bool = False) -> pl.DataFrame:
    """`account`, `receiver` and `messages`, sorted. With `accounts`, the links that touch them, or lie `among` them."""
    if "receiver" not in events.columns:
        return pl.DataFrame(schema={"account": pl.String, "receiver": pl.String, "messages": pl.UInt32})
    found = events.by_account.gather(partial(_links, accounts, among), ["account", "receiver"])
    return found.sort("account", "receiver")


def _links(accounts: Sequence[str] | None, among: bool, rows: pl.DataFrame) -> pl.DataFrame:
    if accounts is not None:
        wanted = pl.Series(accounts, dtype=pl.String)
        own, to_them = rows_of(wanted, None, rows), pl.col("receiver").is_in(wanted.implode())
        from_others = ~pl.col("account").is_in(wanted.implode())
        rows = own.filter(to_them) if among else pl.concat([own, rows.filter(to_them).filter(from_others)])
    rows = rows.filter(pl.col("receiver") != pl.col("account"), pl.col("receiver") != "")
    return rows.group_by("account", "receiver").len("messages")


def _both_ways(sent: pl.DataFrame) -> pl.DataFrame:
    """`account`, `partner`, and the `messages` that it `sent` and got, strongest first."""
    out = sent.select("account", "messages", partner="receiver", sent="messages")
    back = sent.select(pl.col("receiver").alias("account"), "messages", partner="account", sent=pl.lit(0, pl.UInt32))
    pairs = pl.concat([out, back]).group_by("account", "partner").sum()
    return pairs.sort("account", "messages", "partner", descending=[False, True, False])


def surroundings(events: Events, accounts: Sequence[str]) -> dict[str, Network]:
    """A picture of each account among its main partners, for those that have any."""
    own = _both_ways(links(events, accounts)).filter(pl.col("account").is_in(accounts))
    drawn = own.group_by("account").head(MOST_DRAWN_PARTNERS)
    between = _both_ways(links(events, [*accounts, *drawn["partner"].unique()], among=True))
    pictures = {}
    for (account,), pairs in own.partition_by("account", as_dict=True).items():
        nodes = [account, *pairs["partner"].head(MOST_DRAWN_PARTNERS)]
        edges = between.filter(pl.col("account", "partner").is_in(nodes), pl.col("account") < pl.col("partner"))
        strengths = np.log1p(edges["messages"].to_numpy())
        ends = (map(nodes.index, edges[column]) for column in ("account", "partner"))
        written_to = pairs.filter(pl.col("sent") > 0)
        answering = written_to.filter(pl.col("messages") > pl.col("sent"))
        pictures[account] = Network(
            title="Place in the chat network",
            caption=f"Accounts that it wrote to: {written_to.height:,}. Of those, wrote to it: {answering.height:,}.",
            names_others=True,
            nodes=nodes,
            edges=list(zip(*ends, (strengths / strengths.max()).round(2).tolist(), strict=True)),
            focus=[0],
        )
    return pictures
