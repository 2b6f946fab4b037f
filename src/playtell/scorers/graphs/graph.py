"""The graph of trades, and what a search through it takes and returns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from playtell.memo import cached_property
from playtell.signals import Dataset
from playtell.signals.shared.segments import ranges
from playtell.signals.trades import ENDS, has_amounts, links_of


@dataclass(frozen=True)
class GraphSettings:
    """The constants that decide who is in a network. A model stores them."""

    token: float = 0.1
    """What comes back up to this share is a token, and leaves a gift a gift."""
    bartered: float = 0.25
    """With more trades back in other items than this share, the giver is paid, whatever the amounts."""
    fewest_trades: int = 3
    fewest_accounts: int = 20
    """With fewer trades of its own, or fewer accounts in the logs, an account is not cleared."""

    # Funnels
    farmer_income: float = 0.5
    """A farmer makes what it gives: it receives less than this share of it. One who receives more counts for half."""
    farmer_share: float = 0.3
    """Of all that it gives, to one collector. The rest may be cover. Or else it spreads the `sole_share` over a few."""
    fewest_gifts: int = 2
    """A single gift makes no farmer."""
    collected_share: float = 0.5
    """A collector lives on its funnel. A popular player, who gets as much from others, is none."""
    paid_back: float = 0.25
    """A guild bank pays at least this share of its outgoings to those who pay in."""
    passed_on: float = 0.4
    """The share of its income with which a collector does more than keep presents."""
    onward_share: float = 0.2
    """Of a mule's income, to one account. A banker pays each buyer less, or only once."""
    sole_share: float = 0.75
    """Nearly all: what a mule hands over, and what makes one account its banker although that only hoards."""
    deepest: int = 6
    farmers: float = 4.0
    """For `review`: more than a player's alts or close friends. A funnel that passes nothing on takes twice as many."""

    # Closed groups
    hub_limits: tuple[int, ...] = (4, 6, 9, 13, 20, 30, 45, 64)
    """Groups are looked for without the accounts that have more partners, through which everyone is joined."""
    prior_outsiders: int = 30
    """Added to a group's partners outside, since a few friends keep to themselves by chance."""
    closed: float = 2 / 3
    """For `review`: members for each outsider."""
    largest_share: float = 0.05
    largest_group: int = 500
    """A group with more of the accounts that have several partners is a server's regulars."""

    usual_share: float = 1 / 3
    fewest_for_usual: int = 200
    """What so many accounts do is how the game is played, and `review` then takes twice as much."""

    # Shared identifiers
    household: int = 8
    """The accounts on one payment or e-mail for `review`: more than a family has. A device takes half as many again."""
    most_holders: int = 100
    fewest_guilty: int = 3
    """With so many bots among its other holders, and half of them, any identifier reaches `review`."""
    ring: int = 3
    """The bots that behave as one program, for `review`."""

    # Bans
    restart: float = 0.15
    steps: int = 15
    finest: float = 1e-4
    """Of the personalised PageRank. Less than this for each partner spreads no further, which bounds a ban's work."""
    nearest_ban: float = 4.0
    """All bans count for at most this many times those beside the nearest, so that one alone queues nobody."""
    near: float = 0.004
    """For `review`, whatever the calibration says: as if one in 250 of the neighbourhood's links ended at a ban."""
    above_average: float = 3.0
    """Times the nearness of the average link, which takes over where bans are many."""
    lift: float = 3.0
    """For `review`, the bans must be so near each other this many times as often as the unbanned are."""
    least_caught: float = 0.1
    most_hidden: float = 0.2
    """Bounds on the guilty who are not banned: the bans' share of all the guilty, and their own of the unbanned."""
    least_innocent: float = 0.1
    """Of the accounts at any nearness, however many bans are among them."""
    fewest_bans: int = 10
    fewest_banned_partners: int = 2
    """For a flag: bans to calibrate by, and bans that the account has dealt with itself."""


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
    def of(cls, data: Dataset, settings: GraphSettings) -> "Graph":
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
