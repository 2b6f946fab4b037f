"""Pictures of who gives what to whom around an account."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from playtell.memo import cached_property
from playtell.pictures import Card, Flow, Picture, Quote, mention
from playtell.prose import counted
from playtell.scorers.graphs.graph import Graph
from playtell.signals import Dataset
from playtell.signals.meter import number
from playtell.signals.trades import ENDS, goods_between

MOST_IN_A_STAGE = 12
_MOST_STAGES = 5
_MOST_LINKS = 100
"""Of one account, among which those to draw are chosen."""

Goods = dict[str | None, tuple[int, float | None]]
"""By item, the trades and their amount."""


class Link(NamedTuple):
    giver: int
    receiver: int
    value: float


class Diagram(NamedTuple):
    focus: int
    stages: dict[int, int]
    links: list[Link]


class Index:
    """Links by either end."""

    def __init__(self, links: pl.DataFrame) -> None:
        self.giver, self.receiver, self.value = (links[column].to_numpy() for column in (*ENDS, "value"))
        ends = pl.concat([links["giver"], links["receiver"].alias("giver")])
        order = ends.arg_sort()
        self.ends, self.places = ends.gather(order).to_numpy(), order.to_numpy() % max(links.height, 1)

    def around(self, matters: np.ndarray, node: int) -> list[Link]:
        """Those between accounts that matter first, and then the most valuable."""
        first, end = self.ends.searchsorted(np.array([node, node + 1], self.ends.dtype))
        giver, receiver, value = (column[self.places[first:end]] for column in (self.giver, self.receiver, self.value))
        order = np.lexsort((receiver, giver, -value, ~(matters[giver] & matters[receiver])))[:_MOST_LINKS]
        return list(map(Link, *(column[order].tolist() for column in (giver, receiver, value))))


@dataclass(frozen=True)
class Flows:
    data: Dataset
    graph: Graph
    funnelled: pl.DataFrame
    """The links of the funnels."""
    banned: np.ndarray

    def __call__(self, rows: pl.DataFrame, findings: pl.DataFrame) -> list[list[Picture]]:
        """Of each row's account: its whole funnel, or else the gifts within two steps of it."""
        members = findings.select("account", "network", "role").drop_nulls("network")
        members = members.with_columns(node=self.graph.nodes_of(members["account"])).drop_nulls("node")
        roles, matters = dict(members.select("node", "role").drop_nulls().rows()), self.banned.copy()
        matters[members["node"].to_numpy()] = True
        wanted = self.graph.nodes_of(rows["account"]).to_list()
        near = self._gifts_near(np.array([node for node in wanted if node is not None and node not in roles], int))
        funnel, gifts = (cache(partial(index.around, matters)) for index in (self._funnels, Index(near)))
        diagrams = {
            node: _laid_out(node, matters, *((funnel, _MOST_STAGES) if node in roles else (gifts, 2)))
            for node in set(wanted) - {None}
        }
        goods = self._goods({link[:2] for diagram in diagrams.values() for link in diagram.links})
        flows = {node: self._flow(diagram, goods, roles) for node, diagram in diagrams.items() if diagram.links}
        return [[flows[node], _own_part(flows[node])] if node in flows else [] for node in wanted]

    @cached_property
    def _funnels(self) -> Index:
        return Index(self.funnelled)

    def _gifts_near(self, nodes: np.ndarray) -> pl.DataFrame:
        near, (_, partner, tied) = np.zeros(len(self.graph), bool), self.graph.around(nodes)
        near[nodes] = near[partner[tied]] = True
        giver, receiver = (self.graph.gifts[end].to_numpy() for end in ENDS)
        return self.graph.gifts.filter(near[giver] | near[receiver])

    def _goods(self, pairs: set[tuple[int, int]]) -> dict[tuple[int, int], Goods]:
        found: dict[tuple[int, int], Goods] = {pair: {} for pair in pairs}
        ends = pl.DataFrame(list(pairs), dict.fromkeys(ENDS, pl.Int32), orient="row")
        goods = goods_between(self.data, ends.select(**{end: self.graph.named(pl.col(end)) for end in ENDS}))
        goods = goods.with_columns(**{end: self.graph.nodes_of(goods[end]) for end in ENDS})
        for giver, receiver, item, trades, amount in goods.iter_rows():
            found[giver, receiver][item] = trades, amount
        return found

    def _flow(self, diagram: Diagram, goods: dict[tuple[int, int], Goods], roles: dict[int, str]) -> Flow:
        """Amounts are of the commonest item. A link without it has its number of trades."""
        nodes, first = list(diagram.stages), min(diagram.stages.values())
        traded: Counter[str | None] = Counter()
        for link in diagram.links:
            traded.update({item: trades for item, (trades, amount) in goods[link[:2]].items() if amount})
        item, largest = max(traded, key=traded.__getitem__, default=None), max(link.value for link in diagram.links)

        def label(own: Goods) -> str:
            _, amount = own.get(item, (0, None))
            return number(amount) if amount else counted(sum(trades for trades, _ in own.values()), "trade")

        return Flow(
            title="The flow of" if item else "The flow of gifts",
            about=item or "",
            caption=f"Each gives to those on its right. At most {MOST_IN_A_STAGE} accounts of a stage are drawn.",
            nodes=self.graph.accounts.gather(nodes).to_list(),
            stages=[stage - first for stage in diagram.stages.values()],
            notes=[", ".join(filter(None, (roles.get(node), "banned" * int(self.banned[node])))) for node in nodes],
            edges=[
                (nodes.index(giver), nodes.index(receiver), label(goods[giver, receiver]), round(value / largest, 3))
                for giver, receiver, value in diagram.links
            ],
            focus=nodes.index(diagram.focus),
            names_others=True,
        )


def _own_part(flow: Flow) -> Card:
    """What the account itself gave and got, which its appeal may show."""
    own = [edge for edge in flow.edges if flow.focus in edge[:2]]
    rows: list[list[str | Quote]] = [
        ["Gave to" if giver == flow.focus else "Got from", mention(at), amount]
        for at, (giver, _, amount, _) in enumerate(own)
    ]
    return Card(
        title="Its own gifts of" if flow.about else "Its own gifts",
        about=flow.about,
        caption=f"At most {MOST_IN_A_STAGE} each way.",
        header=["Way", "Account", "Amount"],
        rows=rows,
        accounts=[flow.nodes[receiver if giver == flow.focus else giver] for giver, receiver, _, _ in own],
    )


def _laid_out(focus: int, matters: np.ndarray, around: Callable[[int], list[Link]], steps: int) -> Diagram:
    """Beyond the first step, only accounts that matter are drawn. Links lead from a stage to the next."""
    stages, sizes, frontier, seen = {focus: 0}, Counter([0]), [focus], set[Link]()
    for step in range(steps):
        links, frontier = list(chain.from_iterable(map(around, frontier))), []
        seen.update(links)
        for giver, receiver, _ in links:
            node, stage = (receiver, stages[giver] + 1) if giver in stages else (giver, stages[receiver] - 1)
            fits = sizes[stage] < MOST_IN_A_STAGE and (stage in sizes or len(sizes) < _MOST_STAGES)
            if node not in stages and fits and (matters[node] or step == 0):
                stages[node] = stage
                sizes[stage] += 1
                frontier.append(node)
    drawn = (link for link in seen if link.giver in stages and stages.get(link.receiver) == stages[link.giver] + 1)
    return Diagram(focus, stages, sorted(drawn))
