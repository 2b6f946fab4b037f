"""How central each account is in the chat network."""

from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.signals.shared.segments import offsets_of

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
