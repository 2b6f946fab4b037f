"""Who writes to whom."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import combinations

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
    messages = {
        (one, other): count for one, other, count in between.select("account", "partner", "messages").iter_rows()
    }
    wrote = pl.col("sent") > 0
    partners = own.group_by("account").agg(
        pl.col("partner").head(MOST_DRAWN_PARTNERS),
        to=wrote.sum(),
        back=(wrote & (pl.col("messages") > pl.col("sent"))).sum(),
    )
    pictures = {}
    for account, others, written_to, answering in partners.iter_rows():
        nodes = [account, *others]
        ends = combinations(enumerate(nodes), 2)
        edges = [(a, b, math.log1p(count)) for (a, one), (b, other) in ends if (count := messages.get((one, other)))]
        strongest = max(strength for _, _, strength in edges)
        pictures[account] = Network(
            title="Place in the chat network",
            caption=f"Accounts that it wrote to: {written_to:,}. Of those, wrote to it: {answering:,}.",
            names_others=True,
            nodes=nodes,
            edges=[(a, b, round(strength / strongest, 2)) for a, b, strength in edges],
            focus=[0],
        )
    return pictures
