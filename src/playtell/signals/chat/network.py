"""Who writes to whom, and how central each account is in that network."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.pictures import Network
from playtell.signals.events import Events, rows_of
from playtell.signals.shared.segments import offsets_of

MOST_DRAWN_PARTNERS = 14
LARGEST_EXACT = 1000
PIVOTS = 200
"""Larger components have their betweenness and closeness estimated from this many starting points."""
POWER_STEPS = 100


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


def centralities(sent: pl.DataFrame) -> pl.DataFrame:
    """`account`, `degree`, `betweenness`, `closeness` and `eigenvector`, for each end of some `links`.

    Each component is measured apart and scaled by its share of the graph, so that the middle of a closed trio does
    not rank with the middle of a realm.
    """
    from scipy.sparse import coo_array, csgraph

    accounts = pl.concat([sent["account"], sent["receiver"]]).unique().sort()
    size = len(accounts)
    ends = tuple(accounts.search_sorted(sent[column]).to_numpy() for column in ("account", "receiver"))
    directed = coo_array((np.ones(sent.height), ends), shape=(size, size))
    graph = ((directed + directed.T) > 0).astype(np.float64).tocsr()
    component = csgraph.connected_components(graph, directed=False)[1]
    members = np.bincount(component)[component]
    order = np.lexsort((component, members))
    grouped, betweenness, closeness = graph[order][:, order], np.zeros(size), np.zeros(size)
    for first, end in pairwise(_batches(np.sort(np.bincount(component)))):
        batch = order[first:end]
        betweenness[batch], closeness[batch] = _by_paths(
            grouped[first:end, first:end], members[batch[0]] > LARGEST_EXACT
        )
    columns = {
        "degree": np.diff(graph.indptr),
        "betweenness": betweenness / max((size - 1) * (size - 2), 1),
        "closeness": closeness / max(size - 1, 1),
        "eigenvector": _eigenvector(graph, component) * members / max(size, 1),
    }
    return pl.DataFrame({"account": accounts, **columns})


def _batches(sizes: np.ndarray) -> np.ndarray:
    """Offsets that put small components together, as exact measures take the square of a graph's size."""
    starts = offsets_of(sizes)
    opens = (np.diff(starts[:-1] // LARGEST_EXACT, prepend=-1) > 0) | (sizes > LARGEST_EXACT)
    return np.append(starts[:-1][opens], starts[-1])


def _by_paths(adjacency: Any, estimated: bool) -> tuple[np.ndarray, np.ndarray]:
    """The paths through each node, and its closeness times the number of nodes that it reaches."""
    size = adjacency.shape[0]
    # RandomState, because its draws are the same in every version of NumPy.
    sources = np.random.RandomState(0).permutation(size)[:PIVOTS] if estimated else np.arange(size)
    through, distances, reached = _search(
        adjacency.indptr.astype(np.int64), adjacency.indices.astype(np.int64), sources
    )
    others = size - 1 if estimated else reached
    return through * size / len(sources), others * reached / np.maximum(distances, 1)


@kernel
def _search(
    starts: np.ndarray, neighbours: np.ndarray, sources: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each node: the shortest paths from `sources` through it, its distance to them, and how many it reaches.

    Brandes' algorithm (2001) with the linear scaling of Geisberger, Sanders and Schultes (2008): a node counts more
    the further it is along a path, so that a source's neighbours are not overrated. With all sources it is exact.
    """
    size = len(starts) - 1
    through, distances, reached = np.zeros(size), np.zeros(size), np.zeros(size)
    order = np.empty(size, np.int64)
    for source in sources:
        depth, paths, beyond = np.full(size, -1), np.zeros(size), np.zeros(size)
        order[0], depth[source], paths[source] = source, 0, 1.0
        done, found = 0, 1
        while done < found:
            node = order[done]
            done += 1
            for other in neighbours[starts[node] : starts[node + 1]]:
                if depth[other] < 0:
                    order[found], depth[other] = other, depth[node] + 1
                    found += 1
                if depth[other] == depth[node] + 1:
                    paths[other] += paths[node]
        for node in order[1:found][::-1]:
            for other in neighbours[starts[node] : starts[node + 1]]:
                if depth[other] == depth[node] + 1:
                    beyond[node] += paths[node] / paths[other] * (1 / depth[other] + beyond[other])
            through[node] += 2 * depth[node] * beyond[node]
            distances[node] += depth[node]
            reached[node] += 1
    return through, distances, reached


def _eigenvector(graph: Any, component: np.ndarray) -> np.ndarray:
    """Of unit length in each component. Adding the vector itself keeps a star's from swinging for ever."""
    vector = np.ones(len(component))
    for _ in range(POWER_STEPS):
        vector += graph @ vector
        vector /= np.sqrt(np.bincount(component, vector**2))[component]
    return vector
