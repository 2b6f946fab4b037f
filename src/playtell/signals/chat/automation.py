"""The evidence that an account is a program, from counts of its messages. It needs no labels.

Each sign is a log-likelihood ratio in nats: how much likelier a count is from programs than from people, among whom
are the innocents who do the same. So two repeats in three messages are nothing, and a hundred in 110 are a lot.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from playtell.signals.chat.timing import HOUR, MINUTE
from playtell.signals.chat.wording import Matching
from playtell.signals.shared.odds import Hits, Kind, PowerLaw

MACRO = "a person who pastes, or uses a macro, could do the same"
RAID = "a raid of real people can look the same"

Counts = dict[str, np.ndarray]


@dataclass(frozen=True)
class Settings:
    """Every constant that decides a score. A model keeps its own."""

    review: float = 3.0
    flag: float = 5.0
    """Nats at the default budget. They are stricter than it, because bots are rarer than its false alarms."""
    matching: Matching = field(default_factory=Matching)

    crowd: int = 2
    outnumbered: int = 4
    """A wording that `crowd` others use is a meme or a tool's, unless the account uses it so many times for each."""
    templates: Hits = Hits((Kind(0.5, 0.7, 4), Kind(0.5, 0.95, 10)), (Kind(0.95, 0.025, 12), Kind(0.05, 0.2, 5)))
    """Of occasions, those that repeat a template. People seldom do, and a few have catchphrases."""
    pasters: Kind = Kind(0.02, 0.6, 4)
    tiring: float = 1.5
    """People who paste. They tire, so their weight falls by this power of the repeats."""
    slots: float = 2.0
    """Nats for each e-fold of fillings of a template. Pasting fills in nothing, and a talker's stock phrases few."""
    links: float = 2.5
    """Nats if every occasion is a template with a link: people chant, and programs advertise."""
    free_text: float = -1.5
    """The most that its wording counts in an account's favour: a fifth of programs relay or compute what they say."""
    fewest_in_a_sitting: int = 8
    part_time: float = -2.0
    """Sittings of so many occasions that are mostly templates are also judged apart, at this price for choosing."""

    timer_gaps: tuple[float, float] = (4.0, 6.0 * HOUR)
    """Seconds. Closer lines are one post, and people greet daily at the same hour."""
    comparable: float = 3.0
    """A gap is held against the one before only within this factor: beyond it the account took a break."""
    lag: tuple[float, float] = (0.1, 0.004)
    """How far equal gaps may differ beyond a tick, in seconds and as a share: networks and timers slip."""
    fewest_ticks: tuple[int, int] = (4, 10)
    """Shorter gaps are steady, and within a tick of each other, merely because the clock is coarse."""
    by_feel: float = 1.5
    """The density of a person's gaps around the last one, in units of its length."""
    slow_mode: tuple[float, float] = (2.0 * MINUTE, 3.0)
    """Up to the first number of seconds, people wait for a slow mode or a quiz, and hit it within the second number."""
    exact: Hits = Hits((Kind(0.5, 0.85, 6), Kind(0.5, 0.4, 6)), (Kind(0.99, 0, 200), Kind(0.01, 0.1, 20)))
    """Of comparable gaps, the equal ones. Many timers skip a turn in a quiet room."""
    steady_factor: float = 1.5
    steady_chance: float = 0.45
    steady: Hits = Hits((Kind(1, 0.92, 30),), (Kind(0.9, 0, 20), Kind(0.095, 0.45, 30), Kind(0.005, 0.7, 30)))
    """Of comparable gaps, those within `steady_factor`. A random wait has bounds; sellers and slow modes come near."""
    timed: float = 0.5
    """The share of programs with a timer, half of them exact."""

    commands: Hits = Hits(
        (Kind(0.4, 0, 20), Kind(0.3, 0.4, 5), Kind(0.3, 0.85, 6)), (Kind(0.997, 0, 20), Kind(0.003, 0.2, 6))
    )
    """Of turns, those at once after another's command, beyond the rate of the lines around."""
    least_chance: float = 0.03
    """Of following a command: whoever has just typed one is often in a conversation."""
    calls: Hits = Hits((Kind(0.7, 0, 10), Kind(0.3, 0.8, 5)), (Kind(0.99, 0, 10), Kind(0.01, 0.6, 5)))
    call_chances: tuple[float, float] = (0.03, 0.25)
    """Of templates, those that answer at once, naming the speaker or named by them: on a fine and a coarse clock.
    Support staff do it too."""
    fewest_answers: int = 3
    """Among thousands of speakers, some follow a command once or twice and say nothing else."""

    canned: float = 0.75
    """An account has no voice of its own if this share of its messages are copies or repeats."""
    fewest_in_a_flood: int = 3
    wave: float = 1.0 * HOUR
    """Copies further apart are not one wave, unless they have a link."""
    flood: Hits = Hits((Kind(1, 0.95, 20),), (Kind(0.97, 0.3, 6), Kind(0.03, 0.7, 6)))
    """Of the accounts that send a text, those with no voice. Most of a crowd also chats, and some of a raid."""
    flood_link: float = 2.0
    """Nats for a link in it: crowds chant, and burners advertise."""
    burst: PowerLaw = PowerLaw(2, 3)
    """Copies of one line within a minute."""
    hopping: float = 10.0
    rooms: PowerLaw = PowerLaw(1, 2.5)
    """Rooms that a flood's account sends one line to within `hopping` seconds."""
    spam: tuple[float, float] = (-1.0, -5.0)
    """Where the evidence of spam starts, without a voice and with one: regulars lean on the key too."""

    fast: int = 12
    pace: PowerLaw = PowerLaw(5.0 * MINUTE, 4)
    """Seconds for which it keeps above `fast` substantial messages a minute. A pasted file is over sooner."""
    awake: PowerLaw = PowerLaw(30.0 * HOUR, 6)
    """Seconds without a four-hour break."""

    beyond_people: float = 3.0
    """Nats from signs that macros and raids do not show. With fewer, the verdict is capped."""

    regular: int = 4
    bots_in_a_room: int = 3
    repeating_bots: float = 0.03
    """Where more of the accounts with `regular` occasions mostly repeat, as in a trade channel, the rest are people."""
    blatant_bots: float = 0.005
    imagined_accounts: int = 100
    most_benefit: float = 2.0
    """Where more of the regulars are blatant bots, a doubtful account is likelier one too: by so many nats at most,
    and toward `review` only. The imagined accounts keep one bot in a small room from counting as many."""


class Population(NamedTuple):
    """What the speakers as a whole say about each one's evidence."""

    pasters: float = 0.0
    """The share of people here who paste."""
    overrun: float = 0.0
    """The log of how much commoner bots are here than usual."""

    @classmethod
    def of(cls, counted: pl.DataFrame, s: Settings) -> "Population":
        whole = counted.filter(~pl.col("part_time"))
        regular = whole.filter(pl.col("occasions") >= s.regular)
        repeating = regular.filter(pl.col("stock") >= s.matching.repeater * pl.col("occasions")).height
        pasters = max(0.0, (repeating - s.bots_in_a_room) / max(regular.height, 1) - s.repeating_bots)
        sure = weigh(whole.filter(pl.col("sent") >= s.regular), s, cls(pasters))
        blatant = sure.filter(pl.col("nats") >= s.flag, pl.col("cap").is_null()).height
        excess = blatant / (sure.height + s.imagined_accounts) / s.blatant_bots
        return cls(pasters, float(min(np.log(max(excess, 1)), s.most_benefit) * (1 - pasters)))


def numbers(rows: pl.DataFrame) -> Counts:
    return {column.name: column.cast(pl.Float64).fill_null(0).to_numpy() for column in rows}


def timer_nats(c: Counts, s: Settings) -> tuple[np.ndarray, np.ndarray]:
    """Of one series of posts, and whether its gaps are better described as equal than as steady."""
    exact = s.exact.nats(c["exact"], c["comparable"], c["chance"])
    steady = s.steady.nats(c["steady"], c["wide"], s.steady_chance)
    either = np.logaddexp(np.logaddexp(exact, steady) + np.log(s.timed / 2), np.log(1 - s.timed))
    return either, (exact > steady) | (2 * c["exact"] > c["gaps"])


def weigh(counted: pl.DataFrame, s: Settings, population: Population) -> pl.DataFrame:
    """For each speaker, the row of `counts.count` that says most, with each sign's nats, their total and a `cap`.

    There are two kinds of program. A service writes from templates, on a timer or in answer. Spam comes in floods and
    bursts. The signs of one kind add up, and the kind that fits decides.
    """
    c = numbers(counted)
    signs = _wording(c, s, population.pasters) | _answers(c, s) | _spam(c, s, population.pasters)
    signs |= {"timer": c["timer"], "pace": s.pace.nats(c["fast_for"]), "awake": s.awake.nats(c["awake_for"])}
    wording = signs["templates"] + signs["slots"] + signs["links"] + s.part_time * c["part_time"]
    conduct = [np.maximum(signs["commands"], signs["calls"]), signs["timer"], signs["pace"], signs["awake"]]
    service = np.logaddexp(wording, s.free_text) + np.sum(conduct, axis=0)
    haste = signs["burst"] + signs["rooms"]
    spam = np.where(c["voice"], s.spam[1], s.spam[0]) + signs["flood"] + haste
    nats = np.logaddexp(service, spam)

    sure_service = signs["slots"] + np.sum(np.maximum(conduct, 0), axis=0) >= s.beyond_people
    sure_spam = np.minimum(signs["flood"], haste) >= s.beyond_people
    sure = np.where(spam > service, sure_spam, sure_service) | (sure_service & (service >= s.flag))
    raid = pl.lit(pl.Series((spam > service) & (signs["flood"] > haste)))
    weighed = counted.with_columns(
        **{f"{name}_nats": values for name, values in signs.items()},
        spams=spam > np.minimum(service, s.review),
        nats=nats + population.overrun * np.clip((s.flag - nats) / (s.flag - s.review + s.most_benefit), 0, 1),
        cap=pl.when(pl.Series(sure)).then(None).when(raid).then(pl.lit(RAID)).otherwise(pl.lit(MACRO)),
    )
    # Some sittings are named only where the whole account says too little.
    enough = pl.col("nats").clip(upper_bound=s.flag)
    best = weighed.with_columns(most=pl.col("nats").max().over("who"))
    best = best.sort(enough, pl.col("cap").is_null(), ~pl.col("part_time"), descending=True)
    return best.filter(pl.col("who").is_first_distinct()).drop("nats").rename({"most": "nats"})


def _wording(c: Counts, s: Settings, pasters: float) -> Counts:
    repeats, fillings = (c["stock"] - c["templates"]).clip(min=0), c["fillings"] - c["templates"]
    weight = 1 / (1 + repeats) ** s.tiring + pasters / s.pasters.weight
    pasted = np.log(weight) + s.pasters.log_likelihood(repeats, c["occasions"], 0.0)
    varied = np.minimum(fillings, c["stock"]) / (c["occasions"] + 2)
    return {
        "templates": s.templates.nats(repeats, c["occasions"], others=pasted),
        # Where many people write from templates, their tools fill them in.
        "slots": s.slots * np.log1p(fillings / c["templates"].clip(min=1)) * varied / (1 + pasters / s.pasters.weight),
        "links": s.links * c["links"] / (c["occasions"] + 1),
    }


def _answers(c: Counts, s: Settings) -> Counts:
    answers, calls = (c[name] * (c[name] >= s.fewest_answers) for name in ("answers", "calls"))
    return {
        "commands": s.commands.nats(answers, c["turns"], c["chance"].clip(min=s.least_chance)),
        "calls": s.calls.nats(calls, c["stock"], np.where(s.matching.is_fine(c["tick"]), *s.call_chances)),
    }


def _spam(c: Counts, s: Settings, pasters: float) -> Counts:
    flood = s.flood.nats(c["voiceless"], c["flooders"], pasters).clip(min=0) + s.flood_link * c["flood_link"]
    return {
        "flood": flood,
        "burst": s.burst.nats(c["burst"]) * (1 - pasters),
        "rooms": s.rooms.nats(c["rooms"]) * (flood > 0),
    }
