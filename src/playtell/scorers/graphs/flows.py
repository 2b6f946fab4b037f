"""Pictures of who gives what to whom around an account."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from playtell.pictures import Flow, Picture
from playtell.prose import counted
from playtell.scorers.graphs.funnels import Funnels
from playtell.scorers.graphs.graph import Graph
from playtell.signals import Dataset
from playtell.signals.meter import number
from playtell.signals.trades import ENDS, goods_between

MOST_IN_A_STAGE = 12
_MOST_STAGES = 5
_giver, _receiver, _value = map(pl.col, (*ENDS, "value"))


@dataclass(frozen=True)
class Flows:
    data: Dataset
    graph: Graph
    funnels: Funnels
    banned: np.ndarray

    def __call__(self, rows: pl.DataFrame, findings: pl.DataFrame) -> list[list[Picture]]:
        """Of each row's account: its funnel, or else the gifts around it, those within its network first."""
        nodes = self.graph.accounts.to_frame().with_row_index("node")
        known = findings.select("account", "network", "role").drop_nulls("network").join(nodes, on="account")
        network = np.zeros(len(self.graph), np.int64)
        network[known["node"].to_numpy()] = known["network"].to_numpy()
        roles = dict(known.select("node", "role").drop_nulls().rows())
        wanted = rows.select("account").join(nodes, on="account", how="left", maintain_order="left")["node"]
        gifts = self._gifts_near(wanted.drop_nulls().to_numpy())
        laid_out = {
            node: _stages(
                self.funnels.links if node in roles else gifts, node, self._matters(network, node), node in roles
            )
            for node in wanted.drop_nulls().unique()
        }
        drawn = pl.concat([gifts.clear(), *(links for _, links in laid_out.values())])
        goods = goods_between(self.data, drawn.select(**{end: self.graph.named(pl.col(end)) for end in ENDS}))
        return [
            [self._flow(node, *laid_out[node], goods, roles)] if node is not None and laid_out[node][1].height else []
            for node in wanted
        ]

    def _matters(self, network: np.ndarray, node: int) -> np.ndarray:
        return self.banned | (network == (network[node] or -1))

    def _gifts_near(self, nodes: np.ndarray) -> pl.DataFrame:
        near = np.zeros(len(self.graph), bool)
        _, partner, tied = self.graph.around(nodes)
        near[nodes] = near[partner[tied]] = True
        mask = pl.lit(pl.Series(near))
        return self.graph.links.filter("gift", mask.gather(_giver) | mask.gather(_receiver))

    def _flow(
        self, focus: int, stages: dict[int, int], links: pl.DataFrame, goods: pl.DataFrame, roles: dict[int, str]
    ) -> Flow:
        place, first = {node: at for at, node in enumerate(stages)}, min(stages.values())
        links = links.select(
            "value", "trades", start=_giver, end=_receiver, **{end: self.graph.named(pl.col(end)) for end in ENDS}
        )
        goods = goods.join(links, on=ENDS, how="semi").drop_nulls("amount")
        items = goods.group_by("item").agg(pl.col("trades").sum()).sort("trades", "item")["item"]
        item = items[-1] if len(items) else None
        amounts = goods.filter(pl.col("item").eq_missing(item)).select(*ENDS, "amount")
        links = links.join(amounts, on=ENDS, how="left", maintain_order="left").with_columns(_value / _value.max())
        edges = [
            (place[start], place[end], counted(trades, "trade") if amount is None else number(amount), round(size, 3))
            for start, end, trades, amount, size in links.select("start", "end", "trades", "amount", "value").rows()
        ]
        return Flow(
            title="The flow of" if item else "The flow of gifts",
            about=item or "",
            caption=f"Each gives to those on its right. At most {MOST_IN_A_STAGE} accounts of a stage are drawn.",
            nodes=self.graph.accounts.gather(list(stages)).to_list(),
            stages=[stage - first for stage in stages.values()],
            notes=[", ".join(filter(None, (roles.get(node), "banned" * int(self.banned[node])))) for node in stages],
            edges=edges,
            focus=place[focus],
            names_others=True,
        )


def _stages(links: pl.DataFrame, focus: int, matters: np.ndarray, whole: bool) -> tuple[dict[int, int], pl.DataFrame]:
    """Each drawn node's stage, and the links from each stage to the next.

    Two steps are followed from the `focus`, or all of them for the `whole` funnel, and none through a stranger.
    """
    stages, frontier, steps = {focus: 0}, [focus], []
    while frontier and (whole or len(steps) < 2):
        touching = links.filter(_giver.is_in(frontier) | _receiver.is_in(frontier))
        mask = pl.lit(pl.Series(matters))
        touching = touching.sort(mask.gather(_giver) & mask.gather(_receiver), _value, *ENDS, descending=True)
        steps.append(touching)
        frontier = []
        for giver, receiver in touching.select(ENDS).head(20 * MOST_IN_A_STAGE).iter_rows():
            node, stage = (receiver, stages[giver] + 1) if giver in stages else (giver, stages[receiver] - 1)
            taken = [*stages.values(), stage]
            fits = taken.count(stage) <= MOST_IN_A_STAGE and max(taken) - min(taken) < _MOST_STAGES
            if node not in stages and fits and (matters[node] or len(steps) == 1):
                stages[node] = stage
                frontier.append(node)
    stage = {end: pl.col(end).replace_strict(stages, default=None) for end in ENDS}
    return stages, pl.concat(steps).filter(stage["receiver"] == stage["giver"] + 1).unique(ENDS).sort(ENDS)
