"""Groups that are tied together by gifts, and deal with few others."""

import numpy as np
import polars as pl

from playtell.prose import stated
from playtell.scorers.graphs.graph import Found, Graph
from playtell.scorers.graphs.settings import Settings
from playtell.signals.shared.components import components

_SMALLEST = 3


def find_closed_groups(graph: Graph, settings: Settings) -> Found:
    """Hubs are let in step by step, so that groups grow, and an account gets the best of those that it was in.

    A member counts by the share of its own partners that are inside. An account with one partner is an outsider:
    anyone can send something to a stranger.
    """
    count, partners = len(graph), graph.partners
    largest = min(settings.largest_share * (partners > 1).sum(), settings.largest_group)
    group, admitted = np.arange(count), 1
    best, facts = np.zeros(count), np.zeros((3, count), np.int64)
    for limit in settings.hub_limits:
        inside = (partners > 1) & (partners <= limit)
        node, other, tied = graph.around(np.flatnonzero(inside & (partners > admitted)))
        tied &= inside[other]
        group, admitted = components(count, group[node[tied]], group[other[tied]])[group], limit
        size = np.bincount(group)[group]
        members = np.flatnonzero((size >= _SMALLEST) & (size <= largest))
        node, other, _ = graph.around(members)
        outward = group[node] != group[other]
        met = np.sort(group[node[outward]].astype(np.int64) * count + other[outward])
        outsiders = np.bincount(met[np.diff(met, prepend=-1) > 0] // count, minlength=count)[group[members]]
        score = (size[members] - 1) / (outsiders + settings.prior_outsiders) / settings.closed
        closed = score >= 1
        score *= np.sqrt(np.bincount(node[~outward], minlength=count)[members] / partners[members])
        better = score > best[members]
        best[members[better]], facts[:2, members[better]] = score[better], [size[members[better]], outsiders[better]]
        # A part may be more closed than the whole, and is still of its network.
        renamed = members[better | closed]
        facts[2, renamed] = limit * count + group[renamed]
    rows = pl.DataFrame([graph.accounts, *map(pl.Series, ("raw", "members", "outsiders", "group"), (best, *facts))])
    rows = rows.with_row_index("node").filter(pl.col("raw") > 0)
    return Found(rows.with_columns(marks=pl.concat_list(pl.format("group {}", "group"))), _explain)


def _explain(rows: pl.DataFrame) -> pl.Series:
    said = "Is one of {} accounts that are joined by what they give each other, and have {} other partners between them"
    return rows.select(pl.concat_list(stated(said, pl.col("members"), pl.col("outsiders")))).to_series()
