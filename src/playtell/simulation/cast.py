"""Who plays, when, and who or what is really at the controls."""

from dataclasses import dataclass

import numpy as np
import polars as pl

FIRST_DAY = 1_767_571_200  # a Monday, 00:00 UTC
DAY = 86_400
ANOMALY_KINDS = ("teleport", "erratic", "scripted")
ACCOUNTS_A_PROGRAM = 6

_STARTS = ["Ar", "Bel", "Cor", "Dra", "El", "Fen", "Gor", "Hal", "Isk", "Jun", "Kel", "Lum", "Mor", "Nyx", "Or", "Vex"]
_MIDDLES = ["a", "e", "i", "o", "u", "ae", "ia", "or", "en", "il", "um", "ar"]
_ENDS = ["dor", "wyn", "thas", "mir", "ra", "lok", "sha", "vin", "gar", "lis", "tor", "na", "rik", "zel", "bane", "mo"]


@dataclass(frozen=True)
class Shares:
    """Of the accounts."""

    bots: float = 0.05
    traders: float = 0.03
    aliases: float = 0.04
    takeovers: float = 0.02
    anomalies: float = 0.02


def traits(person: np.ndarray | pl.Series, count: int, salt: int) -> np.ndarray:
    """`count` uniform numbers for each person (or program), the same wherever that person appears."""
    with np.errstate(over="ignore"):
        x = np.asarray(person).astype(np.uint64)[:, None] * np.uint64(0x9E3779B97F4A7C15)
        x = x + (np.arange(count, dtype=np.uint64) + np.uint64(salt * 4099)) * np.uint64(0xD1B54A32D192ED03)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            x = (x ^ (x >> np.uint64(shift))) * np.uint64(factor)
    return ((x >> np.uint64(11)) + 0.5) / 2.0**53


def cast_accounts(count: int, shares: Shares, rng: np.random.Generator) -> pl.DataFrame:
    """`account`, `name`, `role` (player, trader, bot), `person`, `program` (-1 for people), `intruder` (the person
    who takes it over, or -1) and `anomaly` (a kind of movement cheat, or null)."""
    edges = np.cumsum([shares.bots, shares.traders, shares.aliases, shares.takeovers, shares.anomalies]) * count
    place = rng.permutation(count)
    part = np.searchsorted(edges.round(), place, side="right")
    bot, trader, alias, taken, cheat, plain = (part == number for number in range(6))
    person = np.arange(count) + int(rng.integers(1 << 40))
    ordinary = rng.permutation(person[plain]) if plain.any() else person
    person[alias] = np.resize(ordinary, alias.sum())
    syllables = [pl.Series(rng.choice(choices, count)) for choices in (_STARTS, _MIDDLES, _ENDS)]
    return pl.DataFrame(
        {
            "account": pl.Series(np.arange(count) + 100_001).cast(pl.String),
            "name": syllables[0] + syllables[1] + syllables[2],
            "role": np.select([bot, trader], ["bot", "trader"], "player"),
            "person": person,
            "program": np.where(bot, place // ACCOUNTS_A_PROGRAM, -1),
            "intruder": np.where(taken, rng.choice(ordinary, count), -1),
            "anomaly": pl.Series(rng.choice(ANOMALY_KINDS, count)).scatter(np.flatnonzero(~cheat), None),
        }
    )


def cast_plays(accounts: pl.DataFrame, sessions: int, days: int, rng: np.random.Generator) -> pl.DataFrame:
    """A row a session, in order: `account`, `session`, `start`, `role`, `program`, `person` (at the controls),
    `taken_over`, and `anomaly` (the kind of cheat in this session, or null)."""
    owner = np.repeat(np.arange(accounts.height), sessions)
    number = np.tile(np.arange(sessions), accounts.height)
    plays = accounts[owner]
    taken = (plays["intruder"].to_numpy() >= 0) & (number >= max(sessions - max(sessions // 4, 1), 1))
    person = np.where(taken, plays["intruder"].to_numpy(), plays["person"].to_numpy())
    evening = 19 + 6 * (traits(person, 1, salt=0)[:, 0] - 0.5) + rng.normal(0, 1.5, len(owner))
    hour = np.where(plays["program"].to_numpy() >= 0, rng.uniform(0, 24, len(owner)), evening)
    start = FIRST_DAY + (number * days // sessions) * DAY + (hour * 3600).round()
    start = np.sort(start.reshape(-1, sessions), axis=1).ravel()
    return plays.select(
        "account",
        session=pl.format("{}-{}", "account", pl.Series(number + 1)),
        start=start,
        role="role",
        program="program",
        person=person,
        taken_over=taken,
        anomaly=pl.when(pl.Series(number == sessions // 2)).then("anomaly"),
    )
