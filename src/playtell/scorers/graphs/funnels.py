"""Gifts that run one way from many farmers, through mules, to a banker.

Gold farms show as such stars and chains of gifts (Woo et al., 2011; Kwon et al., 2017; Lee et al., 2018).
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from playtell.prose import Reason, counted, reason, reason_lists
from playtell.scorers.graphs.graph import Found, Graph, GraphSettings
from playtell.signals import Dataset
from playtell.signals.meter import number
from playtell.signals.shared.components import components
from playtell.signals.trades import ENDS, goods_between

_SENIORITY = 0.01
"""Ranks a banker above its mules, and those above their farmers."""
_giver, _receiver, _value, _trades = map(pl.col, (*ENDS, "value", "trades"))


@dataclass(frozen=True)
class Funnels(Found):
    """Its rows have each member's `funnel` and `role`. A buyer's have no `raw` score.

    A funnel is only a `treasury` if it has no mules, its collectors give next to nothing away, and hardly any of those
    who pay in are bots. Nothing then shows that gold is made for sale, and a guild's dues look just so.
    """

    links: pl.DataFrame
    """The gifts that make up the funnels, and those to their buyers."""


def find_funnels(data: Dataset, graph: Graph, bots: np.ndarray, settings: GraphSettings) -> Funnels:
    """Farmers count twice if several of them are `bots`, a mask of the nodes. Any group may have one."""
    given, income, links = graph.given, graph.income, _links(graph, settings)
    giver, receiver = (links[end].to_numpy() for end in ENDS)
    funnel = components(len(graph), giver, receiver)
    feeds, collects = (np.bincount(end, minlength=len(graph)) > 0 for end in (giver, receiver))
    farmer, mule, banker = feeds & ~collects, feeds & collects, collects & ~feeds

    def of_funnel(values: np.ndarray) -> np.ndarray:
        return np.bincount(funnel, values, len(graph))[funnel]

    kept = of_funnel(given * banker) < settings.passed_on * of_funnel(income * banker)
    founders = graph.total("giver", "founds", links) > 0
    bots = bots & farmer & (of_funnel(bots & farmer) > 1)
    raw = of_funnel(farmer * np.where(founders, 1, 0.5) + bots) / settings.farmers
    raw /= np.where(kept & (of_funnel(mule) == 0), 2, 1)
    given_away = of_funnel(graph.total("giver", "value", graph.gifts) * banker)
    treasury = (of_funnel(mule) == 0) & (given_away <= settings.token * of_funnel(income * banker))
    treasury &= of_funnel(bots) <= settings.token * of_funnel(farmer)
    raw *= 1 + _SENIORITY * (mule + 2 * banker)
    rows = pl.DataFrame(
        {
            "account": graph.accounts,
            "raw": raw,
            "funnel": funnel,
            "treasury": treasury,
            "role": pl.Series([None, "farmer", "mule", "banker"]).gather(farmer + 2 * mule + 3 * banker),
            **{name: of_funnel(who).astype(int) for name, who in (("farmers", farmer), ("bots", bots))},
            "collected": graph.total("receiver", "value", links) / income.clip(1e-30),
            "given": given,
        }
    )
    rows = rows.with_row_index("node").drop_nulls("role")
    sales = graph.gifts.filter(_at(banker & (raw >= 1) & ~treasury, _giver), ~_at(feeds | collects, _receiver))
    sales = sales.filter(_value >= settings.token * _at(income, _receiver))
    buyers = sales.sort(_value, _giver, descending=True).unique("receiver", keep="first", maintain_order=True)
    buyers = buyers.select(
        node=_receiver.cast(pl.UInt32), account=graph.named(_receiver), funnel=_at(funnel, _giver), role=pl.lit("buyer")
    )
    rows = pl.concat([rows, buyers], how="diagonal").with_columns(
        marks=pl.concat_list(pl.format("funnel {}", "funnel"))
    )
    return Funnels(rows, partial(_explain, data, graph, rows, links), pl.concat([links.drop("founds"), sales]))


def _at(values: np.ndarray, nodes: pl.Expr) -> pl.Expr:
    return pl.lit(pl.Series(values)).gather(nodes)


def _links(graph: Graph, settings: GraphSettings) -> pl.DataFrame:
    """From farmers to collectors, and from those on, for as long as the receivers live on it."""
    given, income = graph.given, graph.income
    is_bank = graph.paid_back >= np.maximum(settings.paid_back * given, settings.token / 2 * income)
    is_farmer, repeated = _at(income < settings.farmer_income * given, _giver), _trades >= settings.fewest_gifts
    few = repeated & (_value >= settings.token * _at(given, _giver))
    spreads = graph.total("giver", "value", graph.gifts.filter(few)) >= settings.sole_share * given
    main = (_value >= settings.farmer_share * _at(given, _giver)) | (few & _at(spreads, _giver))
    large = _value >= settings.onward_share * _at(income, _giver)
    query = graph.gifts.lazy().filter(pl.lit(graph.valued), main | (large & repeated), ~_at(is_bank, _receiver))
    gifts = query.with_columns(founds=is_farmer).collect()
    once = graph.total("receiver", "value", gifts.filter(is_farmer, ~repeated))
    farmed, onward = gifts.filter(is_farmer, main, repeated), gifts.filter(~is_farmer, large, repeated)
    # A mule hands over most of what leaves it, where a banker deals it out.
    onward = onward.filter(_value.sum().over(_giver) >= settings.sole_share * _at(given, _giver))
    passes_on, collects = given >= settings.passed_on * income, np.zeros(len(graph), bool)
    for _ in range(settings.deepest):
        offered = pl.concat([farmed, onward.filter(_at(collects, _giver))])
        sole = _at(collects, _giver) & (_value >= settings.sole_share * _at(income, _giver))
        offered = offered.filter(_at(passes_on, _receiver) | (pl.len().over(_receiver) > 1) | sole)
        taken = graph.total("receiver", "value", offered)
        collects = (taken > 0) & (taken + once >= settings.collected_share * income)
        links = offered.filter(_at(collects, _receiver))
    # Whoever gets one farmer's cover, and sends it nowhere in the funnel, is a bystander.
    links = links.filter(~is_farmer | (pl.len().over(_receiver) > 1) | _receiver.is_in(_giver.implode()))
    collects = graph.total("receiver", "trades", links) > 0
    joining = gifts.filter(_at(collects, _receiver), ~_at(collects, _giver), ~is_farmer, main, repeated)
    return pl.concat([links, joining])


def _explain(data: Dataset, graph: Graph, members: pl.DataFrame, links: pl.DataFrame, rows: pl.DataFrame) -> pl.Series:
    nodes = rows["node"].cast(pl.Int32).implode()
    main = links.filter(_giver.is_in(nodes)).sort(-_value, _receiver).unique("giver", keep="first")
    main = main.select("value", "mutual", **{end: graph.named(pl.col(end)) for end in ENDS})
    main = main.join(goods_between(data, main).unique(ENDS, keep="first"), on=ENDS).rename({"giver": "account"})
    fed = links.group_by(node=_receiver.cast(pl.UInt32)).agg(givers=pl.len(), gifts=_trades.sum())
    bankers = members.filter(role="banker").sort("given", "account", descending=True).unique("funnel", keep="first")
    facts = rows.join(main, on="account", how="left", maintain_order="left")
    facts = facts.join(fed, on="node", how="left", maintain_order="left")
    facts = facts.join(bankers.select("funnel", banker="account"), on="funnel", how="left", maintain_order="left")
    return reason_lists(map(_reasons, facts.iter_rows(named=True)))


def _reasons(row: dict[str, Any]) -> list[Reason]:
    farmers = counted(row["farmers"], "farmer") + (
        f" ({row['bots']:,} of them banned or suspected as bots)" if row["bots"] else ""
    )
    end = [row["banker"]] if row["banker"] else []
    place = reason("Is in a funnel of {}" + " that ends at {account}" * len(end), farmers, accounts=end)
    if row["role"] == "farmer":
        return [_gave("Gave", row), place]
    collected = reason(
        "Collected {} from {}, {} of all that it received",
        counted(row["gifts"], "one-way gift"),
        counted(row["givers"], "account"),
        f"{row['collected']:.0%}",
    )
    if row["role"] == "mule":
        return [collected, _gave("Passed on", row)]
    return [reason("The gifts of {} end up with it", farmers), collected]


def _gave(verb: str, row: dict[str, Any]) -> Reason:
    what = [*["{}"] * (row["amount"] is not None), *["{quote}"] * (row["item"] is not None)] or ["something"]
    back = "next to nothing" if row["mutual"] else "nothing"
    values = [*([number(row["amount"])] if row["amount"] is not None else []), counted(row["trades"], "trade")]
    template = f"{verb} {' '.join(what)} to {{account}} in {{}}, and got {back} back"
    return reason(template, *values, accounts=[row["receiver"]], quote=row["item"])
