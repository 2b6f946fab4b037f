"""The graph of trades, and what a search through it returns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from playtell.memo import cached_property
from playtell.scorers.graphs.settings import Settings
from playtell.signals import Dataset
from playtell.signals.shared.segments import ranges
from playtell.signals.trades import ENDS, has_amounts, links_of


@dataclass(frozen=True)
class Graph:
    """An account is a node, numbered by its position in `accounts`."""

    accounts: pl.Series
    gifts: pl.DataFrame
    """Those of `links_of` that are gifts, and whether each is `mutual`. Without amounts, all but sales may be gifts."""
    valued: bool
    neighbours: csr_array
    """For each partner, either way round, the value between the two. It is negative unless gifts tie them."""
    trades: np.ndarray
    given: np.ndarray
    income: np.ndarray
    paid_back: np.ndarray
    """Each node's totals. The last is the value that it gave in return for something."""

    @classmethod
    def of(cls, data: Dataset, settings: Settings) -> "Graph":
        def built() -> Graph:
            valued = has_amounts(data)
            one_way = (pl.col("returned") <= settings.token) & (pl.col("bartered") <= settings.bartered)
            links = links_of(data).with_columns(
                gift=~pl.col("sold") & (one_way | (not valued)), mutual=pl.col("returned") > 0
            )
            accounts = data.accounts_in("trades")
            total = partial(_total, len(accounts))
            return cls(
                accounts,
                links.lazy().filter("gift").select(*ENDS, "trades", "value", "mutual").collect(),
                valued,
                _neighbours(links, len(accounts), valued),
                (total("giver", "trades", links) + total("receiver", "trades", links)).astype(np.uint32),
                total("giver", "value", links),
                total("receiver", "value", links),
                total("giver", "value", links.select("giver", pl.col("value") * (pl.col("mutual") & ~pl.col("gift")))),
            )

        return data.once(("graph of trades", settings), built)

    def __len__(self) -> int:
        return len(self.accounts)

    def total(self, end: str, column: str, links: pl.DataFrame) -> np.ndarray:
        return _total(len(self), end, column, links)

    @cached_property
    def partners(self) -> np.ndarray:
        return np.diff(self.neighbours.indptr)

    def around(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each partner of some nodes: the node, the partner, and whether they are tied."""
        places = ranges(self.neighbours.indptr[nodes], self.partners[nodes])
        return np.repeat(nodes, self.partners[nodes]), self.neighbours.indices[places], self.neighbours.data[places] > 0

    def nodes_of(self, accounts: pl.Series) -> pl.Series:
        """Null for one that is not in the graph."""
        nodes = self.accounts.search_sorted(accounts)
        found = self.accounts.gather(nodes, null_on_oob=True) == accounts
        return pl.select(pl.when(found).then(nodes)).to_series()

    def named(self, nodes: pl.Expr) -> pl.Expr:
        return pl.lit(self.accounts).gather(nodes)


def _total(count: int, end: str, column: str, links: pl.DataFrame) -> np.ndarray:
    """For each node, the sum over the links of which it is that end."""
    sums = (np.bincount(some[end].to_numpy(), some[column].to_numpy(), count) for some in links.iter_slices(2_000_000))
    return sum(sums, np.zeros(count))


def _neighbours(links: pl.DataFrame, count: int, valued: bool) -> csr_array:
    weight = (pl.col("value") if valued else 1) * (2 * pl.col("gift").cast(pl.Float32) - 1)
    giver, receiver, value = map(pl.Series.to_numpy, links.lazy().filter("leads").select(*ENDS, weight).collect())
    one_way = csr_array((value, (giver, receiver)), shape=(count, count))
    return one_way + one_way.T


@dataclass(frozen=True)
class Found:
    """What one search saw."""

    rows: pl.DataFrame
    """`account`, a `raw` score and the `marks` of its groups, with what the reasons need. In a graph, its `node`."""
    explain: Callable[[pl.DataFrame], pl.Series]
    """The `grounds` of some of the rows."""
