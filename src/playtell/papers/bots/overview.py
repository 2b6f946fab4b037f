"""The papers' two pictures of a whole population: the PCA plot and the chat network."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from playtell.learning.sampling import evenly
from playtell.papers.bots.learning import Cleaning
from playtell.pictures import Network, Picture, Scatter
from playtell.questions import is_suspect
from playtell.scorers import Job
from playtell.scorers.classifier.examples import Examples

MOST_POINTS_A_GROUP = 250
MOST_NODES = 120
MOST_SUSPECT_NODES = 40
MOST_EDGES = 400
_MOST_ACCOUNTS_FITTED = 5_000


def overview(job: Job, signals: Sequence[Examples], rows: pl.DataFrame) -> list[Picture]:
    """`rows` are the findings, most suspicious first."""
    if job.partial:
        return []
    pictures: list[Picture | None] = [
        principal_components(each, rows.select("account", group="verdict")) for each in signals
    ]
    if any(each.signal == "chat" for each in signals):
        pictures.append(chat_network(job, rows.filter(is_suspect())["account"], "suspects"))
    return [picture for picture in pictures if picture]


def principal_components(examples: Examples, groups: pl.DataFrame) -> Scatter | None:
    """The accounts in `groups` (`account`, `group`), on the two axes along which all accounts differ most."""
    if not len(examples):
        return None
    values = examples.by_account
    sample = values[evenly(np.arange(len(values)), _MOST_ACCOUNTS_FITTED)]
    cleaning = Cleaning.of(sample)
    if len(cleaning.columns) < 2:
        return None
    variances, axes = np.linalg.eigh(np.cov(cleaning(sample), rowvar=False))
    plane, shares = axes[:, :-3:-1], variances[:-3:-1] / variances.sum()
    places = examples.accounts.select("account").with_row_index("place").join(groups, on="account")
    points = {}
    for name, own in places.group_by("group").agg(pl.col("place").sort()).sort("group").iter_rows():
        drawn = cleaning(values[evenly(np.array(own), MOST_POINTS_A_GROUP)]) @ plane
        points[name] = [(x, y) for x, y in drawn.round(2).tolist()]
    return Scatter(
        title=f"Accounts by their {examples.signal} features",
        caption=f"The first two principal components, with at most {MOST_POINTS_A_GROUP} accounts of each group.",
        groups=points,
        axes=(f"first ({shares[0]:.0%} of the variance)", f"second ({shares[1]:.0%})"),
    )


def chat_network(job: Job, marked: pl.Series, marked_are: str) -> Network | None:
    """The first of the `marked` accounts, their main partners and the best connected players."""
    edges = job.data.once("chat edges", lambda: _chat_edges(job))
    if edges.is_empty():
        return None
    both_ways = pl.concat([edges, edges.select(a="b", b="a", messages="messages")])
    busiest = both_ways.group_by("a").len().sort("len", "a", descending=True)["a"]
    focus = marked.filter(marked.is_in(busiest.implode())).head(MOST_SUSPECT_NODES)
    main = both_ways.filter(pl.col("a").is_in(focus.implode())).sort("messages", "a", "b", descending=True)
    partners = main.unique("a", keep="first", maintain_order=True)["b"]
    nodes = pl.concat([focus, partners, busiest]).unique(maintain_order=True).head(MOST_NODES)
    edges = edges.filter(pl.all_horizontal(pl.col("a", "b").is_in(nodes.implode())))
    touches_focus = pl.any_horizontal(pl.col("a", "b").is_in(focus.implode()))
    strength = pl.col("messages").log1p()
    drawn = edges.sort(touches_focus, descending=True, maintain_order=True).head(MOST_EDGES)
    places = pl.col("a", "b").replace_strict(nodes, range(len(nodes)), return_dtype=pl.Int64)
    return Network(
        title="The chat network",
        caption=f"{len(nodes)} of the {len(busiest):,} accounts with a partner. The marked ones are {marked_are}.",
        names_others=True,
        nodes=nodes.to_list(),
        edges=drawn.select(places, (strength / strength.max()).round(2)).rows(),
        focus=list(range(len(focus))),
    )


def _chat_edges(job: Job) -> pl.DataFrame:
    """`a`, `b` and the `messages` between them in either direction, strongest first."""
    from playtell.signals.chat.network import links

    ends = "account", "receiver"
    pairs = links(job.data.events("chat")).group_by(a=pl.min_horizontal(ends), b=pl.max_horizontal(ends))
    return pairs.agg(pl.col("messages").sum()).sort("messages", "a", "b", descending=True)
