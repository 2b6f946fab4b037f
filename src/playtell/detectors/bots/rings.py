"""Suspects that behave as one program."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from playtell.detectors.bots.curves import REVIEW
from playtell.detectors.bots.examined import Examined

SMALLEST_RING = 3
ALIKE = 0.9
"""The cosine of two suspects' departures from the typical player, above which they are odd in the same way."""
_FEWEST_FEATURES = 25
_MOST_COMPARED = 3_000


def rings(signals: Sequence[Examined], suspects: pl.Series) -> pl.Series:
    """For suspects in order of suspicion: the number of each one's ring, from 1, or null."""
    if len(suspects) < SMALLEST_RING:
        return pl.Series([None] * len(suspects), dtype=pl.UInt32)
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    places = suspects.to_frame("account").with_row_index("place")
    ends = np.concatenate([link(examined, places) for examined in signals for link in (_sharing_marks, _odd_alike)])
    graph = coo_array((np.ones(len(ends)), (ends[:, 0], ends[:, 1])), shape=(len(suspects),) * 2)
    groups = places.with_columns(group=connected_components(graph, directed=False)[1])
    first = pl.when(pl.len().over("group") >= SMALLEST_RING).then(pl.col("place").min().over("group"))
    return groups.select(first.rank("dense")).to_series()


def _sharing_marks(examined: Examined, places: pl.DataFrame) -> np.ndarray:
    if "marks" not in examined.examples.accounts.columns:
        return np.empty((0, 2), int)
    marks = (
        places.join(examined.examples.accounts.select("account", "marks"), on="account").explode("marks").drop_nulls()
    )
    return marks.select("place", first=pl.col("place").min().over("marks")).to_numpy()


def _odd_alike(examined: Examined, places: pl.DataFrame) -> np.ndarray:
    accounts = examined.examples.accounts["account"]
    chosen = accounts.is_in(places["account"].head(_MOST_COMPARED).implode()).to_numpy() & (examined.surprise >= REVIEW)
    examples = examined.examples.only(chosen)
    own = [not (feature.parts or feature.context) for feature in examples.features]
    if sum(own) < _FEWEST_FEATURES or len(examples) < 2:
        return np.empty((0, 2), int)
    departures = examined.typical.normal_scores(examples.by_account)[:, own]
    departures /= np.linalg.norm(departures, axis=1, keepdims=True) + 1e-9
    place = examples.accounts.select("account").join(places, on="account", maintain_order="left")["place"].to_numpy()
    return place[np.argwhere(np.triu(departures @ departures.T >= ALIKE, 1))]
