"""Suspicion that spreads from bans along gifts: personalised PageRank, divided by each account's partners.

Each ban spreads apart from the others, and only as far as it matters (a local push). So a banned account can be scored
without its own ban, and the nearest ban can be told from the rest.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from playtell.learning.calibration import Calibrator, hidden_share, lowest_where
from playtell.logs.values.scalars import folded
from playtell.prose import stated
from playtell.scorers import Job
from playtell.scorers.graphs.graph import Found, Graph, GraphSettings

_OF_THE_ECONOMY = (
    r"\b(rmt|real.?money|gold|farm|mule|banker|launder|sybil|network|sell|buy|trad(e|ing)|dup(e|ing)|multi.?(acc|box))"
)
_BANS_AT_ONCE = 2_500


@dataclass(frozen=True)
class Spread(Found):
    nearness: np.ndarray
    """The `raw` score of every node."""
    banned: np.ndarray


def telling_bans(job: Job) -> pl.Series:
    """Those for automation or for trade. Abuse or an aimbot says nothing of whom a player trades with."""
    if not job.labels:
        return pl.Series("account", [], pl.String)
    telling = pl.col("label").eq_missing("bot") | folded(pl.col("reason")).str.contains(_OF_THE_ECONOMY)
    return job.labels.rows.filter("banned", telling)["account"]


def spread_from_bans(job: Job, graph: Graph, banned: np.ndarray, settings: GraphSettings) -> Spread:
    seeds = np.flatnonzero(banned)
    source = np.full(len(graph), -1)
    source[seeds] = _persons(job, graph.accounts.gather(seeds))
    example = seeds[np.unique(source[seeds], return_index=True)[1]]
    starts = csr_array((np.ones(len(seeds), np.float32), (source[seeds], seeds)), shape=(len(example), len(graph)))
    steps, width = _walk(graph)
    total, most, nearest = np.zeros(len(graph)), np.zeros(len(graph)), np.zeros(len(graph), np.int64)
    for first in range(0, len(example), _BANS_AT_ONCE):
        reached = _pushed(starts[first : first + _BANS_AT_ONCE], steps, graph.partners, settings).tocoo()
        others = reached.row + first != source[reached.col]
        ban, node, share = reached.row[others] + first, reached.col[others], reached.data[others]
        share = share / width[node]
        total += np.bincount(node, share, len(graph))
        np.maximum.at(most, node, share)
        leads = share == most[node]
        nearest[node[leads]] = example[ban[leads]]
    # One ban alone still ranks, below the level for review.
    alone = total * settings.near / (total + settings.near)
    raw = np.log(np.maximum(np.minimum(total, settings.nearest_ban * (total - most)), alone) + settings.finest / 10)
    _, partner, tied = graph.around(seeds)
    direct = np.bincount(partner[tied], minlength=len(graph))
    columns = {"raw": raw, "nearest": nearest, "banned_partners": direct, "banned": banned}
    rows = pl.DataFrame({"account": graph.accounts, **columns}).with_row_index("node").filter(total > 0)
    marks = pl.concat_list("nearest", pl.when("banned").then(pl.col("node").cast(pl.Int64))).list.drop_nulls()
    rows = rows.with_columns(marks=marks.list.eval(pl.format("ban {}", pl.element())))
    return Spread(rows, partial(_explain, graph, direct > 0), raw, banned)


def calibrated_on_the_bans(graph: Graph, spread: Spread, settings: GraphSettings) -> Calibrator:
    """The unbanned are a mixture: the hidden guilty, who are as near to bans as the banned are, and the innocent.

    Where bans lie at random, the two are alike. Being near then shows nothing, and queues nobody.
    """
    listed, unlisted = np.sort(spread.nearness[spread.banned]), np.sort(spread.nearness[~spread.banned])
    most = min(len(listed) / len(unlisted) * (1 / settings.least_caught - 1), settings.most_hidden)
    hidden, scores = min(hidden_share(listed, unlisted)[0], most), np.unique(spread.nearness.clip(max=unlisted[-1]))
    bans, others = (len(each) - np.searchsorted(each, scores) for each in (listed, unlisted))
    # A standard error less, so that few bans vouch for little.
    guilty, everyone = (bans - np.sqrt(bans * (1 - bans / (len(listed) + 1)))) / len(listed), others / len(unlisted)
    # The innocent are no commoner among the nearer, although no ban may be as near: it is scored without itself.
    share = np.minimum.accumulate((1 - hidden * guilty / everyone) / (1 - hidden)).clip(settings.least_innocent, 1)
    near = max(settings.near, settings.above_average * len(listed) / max(graph.partners.sum(), 1))
    enough = scores >= np.log(near + settings.finest / 10)
    review = lowest_where(scores, enough & (bans > 1) & (guilty >= settings.lift * everyone))
    flag = lowest_where(scores, (scores >= review) & (share <= 0.5))
    return Calibrator.through(scores, -np.log10(share * everyone), np.log(10)).floored(review, flag)


def _persons(job: Job, accounts: pl.Series) -> np.ndarray:
    """Numbered from 0. The bans of one owner are one person's, and count as one."""
    rows, owners = accounts.to_frame("account"), job.data.logs.owners
    if owners is None:
        return np.arange(len(rows))
    person = pl.struct("owner", alone=pl.when(pl.col("owner").is_null()).then("account")).rank("dense") - 1
    return rows.join(owners, on="account", how="left", maintain_order="left").select(person).to_series().to_numpy()


def _walk(graph: Graph) -> tuple[csr_array, np.ndarray]:
    """The share of each node's dealings that is gifts with each partner, and how many partners of equal weight its
    dealings amount to. What would follow a paid trade is lost."""
    value, some = graph.neighbours.data, graph.partners > 0
    starts, width = graph.neighbours.indptr[:-1][some], np.ones(len(graph), np.float32)
    shares = value / np.repeat(np.add.reduceat(np.abs(value), starts), graph.partners[some])
    width[some] = 1 / np.add.reduceat(shares**2, starts)
    tied = np.flatnonzero(shares > 0)
    offsets = np.searchsorted(tied, graph.neighbours.indptr).astype(graph.neighbours.indptr.dtype)
    return csr_array((shares[tied], graph.neighbours.indices[tied], offsets), graph.neighbours.shape), width


def _pushed(mass: csr_array, steps: csr_array, partners: np.ndarray, settings: GraphSettings) -> csr_array:
    """What ends at each node."""
    ended = csr_array(mass.shape, dtype=np.float32)
    for _ in range(settings.steps):
        ended += settings.restart * mass
        mass.data[mass.data < settings.finest * partners[mass.indices]] = 0
        mass.eliminate_zeros()
        if not mass.nnz:
            break
        mass = ((1 - settings.restart) * mass) @ steps
    return ended


def _explain(graph: Graph, beside_a_ban: np.ndarray, rows: pl.DataFrame) -> pl.Series:
    node, other, tied = graph.around(rows["node"].to_numpy())
    between = np.bincount(node[tied & beside_a_ban[other]], minlength=len(graph))
    nodes, direct = rows["node"].to_numpy(), pl.col("banned_partners")
    partners, through = (pl.lit(pl.Series(counts[nodes])) for counts in (graph.partners, between))

    def said(how: str, *values: pl.Expr) -> pl.Expr:
        return stated(f"{how}; the nearest ban is {{account}}", *values, accounts=[graph.named(pl.col("nearest"))])

    grounds = (
        pl.when((direct > 0) & (partners == 1))
        .then(said("Gifts tie it to its only partner, which is banned"))
        .when((through > 0) & (partners == 1))
        .then(said("Gifts tie it to banned accounts through its only partner"))
        .when(direct > 0)
        .then(said("Gifts tie it to {} banned accounts among its {} partners", direct, partners))
        .when(through > 0)
        .then(said("Gifts tie it to banned accounts through {} of its {} partners", through, partners))
        .otherwise(said("Chains of gifts tie it to banned accounts"))
    )
    return rows.select(pl.concat_list(grounds)).to_series()
