"""How central each account is in the chat network."""

from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from playtell.signals.segments import offsets_of

LARGEST_EXACT = 1000
PIVOTS = 200
"""Larger components have their betweenness and closeness estimated from this many starting points."""
POWER_STEPS = 100


def centralities(links: pl.DataFrame) -> pl.DataFrame:
    """`account`, `degree`, `betweenness`, `closeness` and `eigenvector`, for each end of the links.

    Each component is measured apart and scaled by its share of the graph, so that the middle of a closed trio does
    not rank with the middle of a realm.
    """
    from scipy.sparse import coo_array, csgraph

    accounts = pl.concat([links["account"], links["receiver"]]).unique().sort()
    size = len(accounts)
    ends = tuple(accounts.search_sorted(links[column]).to_numpy() for column in ("account", "receiver"))
    directed = coo_array((np.ones(links.height), ends), shape=(size, size))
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
    import networkit as nk
    from scipy.sparse import triu

    size, edges = adjacency.shape[0], triu(adjacency, format="coo")
    graph = nk.Graph(size)
    graph.addEdges((edges.row.astype(np.uint64), edges.col.astype(np.uint64)))
    threads = nk.getMaxNumberOfThreads()
    nk.setNumberOfThreads(1)  # sums and samples would differ from run to run
    nk.setSeed(0, False)
    try:
        if estimated:
            between = nk.centrality.EstimateBetweenness(graph, PIVOTS)
            close = nk.centrality.ApproxCloseness(graph, PIVOTS, normalized=True)
        else:
            between = nk.centrality.Betweenness(graph)
            close = nk.centrality.Closeness(graph, True, nk.centrality.ClosenessVariant.GENERALIZED)
        return np.array(between.run().scores()), np.array(close.run().scores()) * (size - 1)
    finally:
        nk.setNumberOfThreads(threads)


def _eigenvector(graph: Any, component: np.ndarray) -> np.ndarray:
    """Of unit length in each component. Adding the vector itself keeps a star's from swinging for ever."""
    vector = np.ones(len(component))
    for _ in range(POWER_STEPS):
        vector += graph @ vector
        vector /= np.sqrt(np.bincount(component, vector**2))[component]
    return vector
