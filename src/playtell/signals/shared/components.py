"""Who is joined to whom, directly or through others."""

import numpy as np
import polars as pl


def components(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A number for each of `count` nodes, shared by those that the edges from `first` to `second` connect."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    edges = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return connected_components(edges, directed=False)[1]


def joined_by_marks(count: int, *marked: pl.DataFrame) -> np.ndarray:
    """The same for nodes that share a mark. Each frame has a `node`, and marks of its own kind in its other columns.

    A mark's holders are joined to the first of them, so the work does not grow with their square.
    """
    node = pl.col("node")
    stars = (rows.drop_nulls().select(node, first=node.min().over(pl.struct(pl.exclude("node")))) for rows in marked)
    return components(count, *map(pl.Series.to_numpy, pl.concat(stars)))
