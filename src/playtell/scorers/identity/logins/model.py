"""How often one person's accounts agree, which is learned with accounts as their own labels."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from playtell.logs.values.times import DAY
from playtell.signals.logins.visits import NETWORKS, Logins

Shares = tuple[float, float]
"""Of the pairs that are one person, and of those that are housemates."""


@dataclass(frozen=True)
class LoginSettings:
    partners: float = 0.4
    """The further accounts that an account's owner is expected to have."""
    family: float = 1.5
    """Housemates' accounts for each of those. Above one, so that an address and nothing more stays out of the queue."""
    spare_accounts: float = 20.0
    """Added to the accounts' number wherever it is divided by, and the weight of what is assumed against what is
    learned. So a small server is judged mostly by the shares below."""
    after_a_ban: float = 4.0
    """How much likelier a banned player is than any other to come back under a new name."""
    odds_for_review: float = 0.7
    """One innocent account in a hundred is taken to have a false link at these, and one in a thousand at tenfold."""
    odds_alone: float = 0.25
    """The most that timing can give without anything else."""
    most_pairs: int = 1_500_000
    """Compared for each kind of identifier, from the rarest on."""
    least_odds: float = 0.002
    """An identifier that gives less is not worth comparing its holders for."""

    # Identifiers
    most_holders: int = 12
    """More accounts than these on one identifier are a crowd, which links nobody."""
    agreement: dict[str, tuple[float, float]] = field(
        default_factory=lambda: {
            "address": (0.55, 0.15),
            "near": (0.06, 0.02),
            "wide": (0.08, 0.02),
            "device": (0.6, 0.1),
            "payment": (0.4, 0.1),
            "email": (0.25, 0.05),
        }
    )
    """The share of one person's pairs that agree in each kind: as a habit of both accounts, and in passing."""
    habit: float = 0.25
    """The share of an account's logins from which an identifier is its habit."""
    hiding: float = 0.1
    """The share of people who change address and device with their account, which no account's own past can show."""
    housemates: dict[str, float] = field(default_factory=lambda: {"device": 0.5, "payment": 0.6, "email": 0.15})
    """How often housemates agree, against one person. An address never tells the two apart."""
    chance: dict[str, float] = field(default_factory=lambda: {"near": 0.05, "wide": 0.2})
    least_chance: float = 0.02
    """The strangers that an account's identifier is expected to have, where the logs show none."""
    company: float = 0.5
    """The more accounts use an identifier, the likelier they are several people: by their number to this power."""
    further_kinds: float = 0.5
    """The power at which all but the rarest identifier count against strangers: a café gives address and device."""

    # Timing
    together: tuple[float, float] = (120.0, 0.02)
    """The seconds, and the share of the lesser time online, from which two accounts were online together."""
    hand_over: float = 120.0
    soon: float = 3600.0
    """The seconds from one account's logout to the other's login."""
    answer: float = 60.0
    fewest_answers: int = 3
    """Two accounts talk if each writes so often within so many seconds of the other."""
    timings: dict[str, Shares] = field(
        default_factory=lambda: {
            "talk": (0.005, 0.3),
            "together": (0.06, 0.3),
            "hand-over": (0.2, 0.04),
            "soon": (0.07, 0.03),
            "turns": (0.06, 0.03),
            "apart": (0.105, 0.12),
            "after": (0.5, 0.18),
        }
    )
    moving: float = 0.1
    """Whoever changes accounts within the hour seldom changes address as well: so often, against after a break."""
    strangers_meet: dict[str, float] = field(
        default_factory=lambda: {"talk": 0.1, "together": 0.3, "turns": 0.05, "apart": 0.55}
    )
    """Of strangers whose first and last days overlap."""
    pause_edges: tuple[float, ...] = (0.0, 1.5 * DAY, 4.0 * DAY, 12.0 * DAY, 40.0 * DAY, 400.0 * DAY)
    pauses: tuple[float, ...] = (0.45, 0.2, 0.15, 0.1, 0.1)
    housemates_pauses: tuple[float, ...] = (0.2, 0.2, 0.2, 0.2, 0.2)
    """From one account's last visit to the first of the one that comes `after` it."""
    most_timing: float = 30.0
    """As a likelihood ratio. Newcomers arrive in bursts, so coincidences are commoner than their rate says."""

    # Names
    close_names: Shares = (0.3, 0.03)
    like_names: Shares = (0.08, 0.04)
    name_chance: tuple[float, float] = (0.05, 0.5)
    """The strangers expected to have a close name, and one with four characters in common, where the logs show none."""

    # Behaviour
    slope: float = 1.3
    even_likeness: float = 1.1
    behaviour_range: tuple[float, float] = (-2.0, 4.5)
    """In nats: the slope for each deviation from strangers above the even likeness, within this range."""
    family_likeness: float = 0.4
    """The share of those nats that housemates get as well, since they share a language and a sense of humour."""
    nats_to_flag: float = 3.0
    """Of behaviour. Whatever else two accounts share, a family with one computer could."""


@dataclass(frozen=True)
class LoginModel:
    settings: LoginSettings
    agreement: dict[str, tuple[float, float]]
    pauses: tuple[float, ...]
    """As in the settings, moved toward what the halves of the scanned accounts show."""

    def prior(self, accounts: int) -> float:
        """The odds that two accounts picked at random are one person."""
        return self.settings.partners / (accounts + self.settings.spare_accounts)


def learn(logins: Logins, settings: LoginSettings) -> LoginModel:
    """Each account of several sittings is cut in two, and the halves are a known pair."""

    def moved(assumed: tuple[float, ...], counts: np.ndarray, total: int) -> list[float]:
        return ((counts + settings.spare_accounts * np.array(assumed)) / (total + settings.spare_accounts)).tolist()

    pauses = logins.accounts["pause"].drop_nulls().to_numpy()
    counts = np.histogram(pauses.clip(max=settings.pause_edges[-1]), settings.pause_edges)[0]
    agreement = dict(settings.agreement)
    # An account keeps its e-mail and its card, so its halves say nothing of those.
    for kinds in (("address", *NETWORKS), ("device",)):
        if kinds[0] in logins.uses:
            open_ = np.zeros(logins.accounts.height, bool)
            open_[logins.uses[kinds[0]]["number"]] = True
            open_ &= logins.accounts["pause"].is_not_null().to_numpy()
            total = int(open_.sum())
            for kind in kinds:
                found = _agreeing_halves(logins, kind, open_, settings) * (1 - settings.hiding)
                habit, passing = moved(settings.agreement[kind], found, total)
                agreement[kind] = habit, passing
    # Half stays as assumed: whoever gives up an account may stay away for longer than between two sittings.
    learned = np.mean([settings.pauses, moved(settings.pauses, counts, len(pauses))], axis=0)
    return LoginModel(settings, agreement, tuple(learned.tolist()))


def _agreeing_halves(logins: Logins, kind: str, open_: np.ndarray, settings: LoginSettings) -> np.ndarray:
    """How many of the `open_` accounts agree with themselves by habit, and in passing. Those are then open no more."""
    earlier, later = pl.col("logins") - pl.col("later"), pl.col("later")
    both = logins.uses_of(kind).filter(earlier > 0, later > 0)
    own = logins.accounts.select(all_earlier=earlier, all_later=later)[both["number"]]
    habit = (earlier >= settings.habit * pl.col("all_earlier")) & (later >= settings.habit * pl.col("all_later"))
    counts = []
    for agreeing in both.hstack(own).filter(habit)["number"], both["number"]:
        before = open_.sum()
        open_[agreeing] = False
        counts.append(before - open_.sum())
    return np.array(counts)
