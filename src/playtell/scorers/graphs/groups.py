"""Groups that are tied together: by gifts, by an identifier that they share, or by one program."""

from collections.abc import Callable

import numpy as np
import polars as pl

from playtell.prose import stated
from playtell.scorers.graphs.graph import Found, Graph, GraphSettings
from playtell.signals.shared.components import components

_SMALLEST = 3
_CLOSED = "Is one of {} accounts that are joined by what they give each other, and have {} other partners between them"
_NOUNS = {"address": "an address", "device": "a device", "payment": "a means of payment", "email": "an e-mail address"}
_holders, _kind, _bots = pl.col("holders"), pl.col("kind"), pl.col("bots")


def find_closed_groups(graph: Graph, settings: GraphSettings) -> Found:
    """Those that are tied by gifts, and deal with few others.

    Hubs are let in step by step, so that groups grow, and an account gets the best of those that it was in.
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
    said = stated(_CLOSED, pl.col("members"), pl.col("outsiders"))
    return Found(rows.with_columns(marks=pl.concat_list(pl.format("group {}", "group"))), _saying(said))


def find_shared(held: pl.DataFrame, bots: pl.Series, settings: GraphSettings) -> Found:
    """`held` is as from `shared_identifiers`. An address alone stays below `review`, however many use it."""
    identifier, is_bot = pl.struct("kind", "key"), pl.col("account").is_in(bots.implode())
    # A café's customers go from one of its machines to another.
    stays = (_kind != "device") | (pl.len().over("account", "kind") == 1)
    held = held.with_columns(stays=stays, is_bot=is_bot).with_columns(
        size=pl.col("stays").sum().over(identifier) * pl.col("stays") / settings.household,
        bots=pl.col("is_bot").sum().over(identifier) - pl.col("is_bot"),
    )
    size = pl.col("size")
    many = pl.when(kind="address").then(size / (size + 1) / 2).when(kind="device").then(size / 1.5).otherwise(size)
    guilty = pl.when(2 * _bots >= _holders - 1).then(_bots / settings.fewest_guilty)
    rows = held.with_columns(raw=pl.max_horizontal(many, guilty))
    rows = rows.sort(-pl.col("raw"), "kind", "holders", "bots", "key")
    marks = pl.format("{} {}", "kind", "key").filter((pl.col("raw") >= 1) | (pl.int_range(pl.len()) == 0))
    rows = rows.group_by("account", maintain_order=True).agg(
        pl.col("raw", "kind", "holders", "bots").first(), marks=marks
    )
    shared = _kind.replace_strict(_NOUNS), _holders - 1
    alone = stated("Shares {} with {} other accounts", *shared)
    with_bots = stated("Shares {} with {} other accounts, {} of them banned or suspected as bots", *shared, _bots)
    return Found(rows, _saying(pl.when(_bots > 0).then(with_bots).otherwise(alone)))


def find_rings(bots: pl.DataFrame, settings: GraphSettings) -> Found:
    """From the findings of `bots`, whose rings have three accounts or more."""
    ring = pl.col("ring")
    rows = bots.drop_nulls("ring").select(
        "account", members=pl.len().over(ring), marks=pl.concat_list(pl.format("ring {}", ring))
    )
    said = stated("Is one of {} suspected bots that behave as one program", pl.col("members"))
    return Found(rows.with_columns(raw=pl.col("members") / settings.ring), _saying(said))


def _saying(said: pl.Expr) -> Callable[[pl.DataFrame], pl.Series]:
    return lambda rows: rows.select(pl.concat_list(said)).to_series()
