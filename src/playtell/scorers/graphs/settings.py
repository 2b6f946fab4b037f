"""The constants that decide who is in a network. A model stores them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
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
