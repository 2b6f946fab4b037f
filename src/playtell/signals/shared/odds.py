"""Counts as log-likelihood ratios, in nats: how much likelier they are from programs than from people."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import betaln

from playtell.pictures import Picture
from playtell.prose import Reason, reason_lists
from playtell.signals.events import Events, Learned
from playtell.signals.meter import Counted

LEVELS = 3.0, 5.0
"""The nats for `review` and for `flagged`. A sign's own settings put it on this scale."""
TOO_CLOSE = "There is too little to tell this input from a script's"

Values = np.ndarray | float
Row = dict[str, Any]

_SUREST_RATE = 0.999


@dataclass(frozen=True)
class Kind:
    """A kind of account, as a beta distribution of its rate of hits."""

    weight: float
    rate: float
    """Its mean, beyond chance."""
    strength: float
    """The higher, the more alike such accounts are."""

    def log_likelihood(self, hits: Values, trials: Values, chance: Values) -> np.ndarray:
        mean = np.clip(chance + (1 - chance) * self.rate, 1 - _SUREST_RATE, _SUREST_RATE)
        a, b = mean * self.strength, (1 - mean) * self.strength
        return np.log(self.weight) + betaln(a + hits, b + trials - hits) - betaln(a, b)


@dataclass(frozen=True)
class Hits:
    """Hits among trials, under two mixtures of beta-binomials."""

    programs: tuple[Kind, ...]
    people: tuple[Kind, ...]

    def nats(self, hits: np.ndarray, trials: np.ndarray, chance: Values = 0.0, others: Values = -np.inf) -> np.ndarray:
        """`others` is the log-likelihood of further people. Fewer hits than chance gives say no more than chance."""
        # Most accounts of a large chat have no trial of most signs, and then only the weights count.
        tried, hits = np.flatnonzero(trials), np.maximum(hits, trials * chance)
        counts = hits[tried], trials[tried], chance[tried] if isinstance(chance, np.ndarray) else chance

        def mixed(kinds: tuple[Kind, ...]) -> np.ndarray:
            likelihood = np.full(len(trials), np.log(sum(kind.weight for kind in kinds)))
            likelihood[tried] = np.logaddexp.reduce([kind.log_likelihood(*counts) for kind in kinds])
            return likelihood

        return mixed(self.programs) - np.logaddexp(mixed(self.people), others)


@dataclass(frozen=True)
class PowerLaw:
    """People's values thin out as a power law beyond `usual`."""

    usual: float
    power: float

    def nats(self, values: np.ndarray) -> np.ndarray:
        return self.power * np.log(np.maximum(values / self.usual, 1))


class Sightings(NamedTuple):
    """What one sign showed."""

    rows: pl.DataFrame
    """At most one an account: `account`, `nats`, and whatever `say` needs."""
    say: Callable[[Row], Reason]
    cap: str
    doubt_from: float = np.inf
    """From these nats on, an account cannot be cleared."""
    draw: Callable[[Row], list[Picture]] = lambda row: []


def strongest(events: Events, signs: Sequence[Sightings], population: Learned | None = None) -> Counted:
    """Each account is judged by the sign that says most against it."""
    signs = [sign._replace(rows=sign.rows.filter(pl.col("nats") >= min(sign.doubt_from, 0))) for sign in signs]
    seen = pl.concat(
        sign.rows.select(
            "account", pl.col("nats").cast(float), cap=pl.lit(sign.cap), doubt=pl.col("nats") >= sign.doubt_from
        )
        for sign in signs
    )
    best = seen.group_by("account").agg(
        pl.col("nats", "cap").sort_by("nats").last(), doubt=pl.when(pl.col("doubt").any()).then(pl.lit(TOO_CLOSE))
    )
    accounts = events.sizes.select("account").join(best, on="account", how="left", maintain_order="left")

    def against(suspects: pl.Series) -> list[list[tuple[Sightings, Row]]]:
        found: dict[str, list[tuple[Sightings, Row]]] = {suspect: [] for suspect in suspects}
        for sign in signs:
            for row in sign.rows.filter(pl.col("account").is_in(suspects.implode()), pl.col("nats") > 0).to_dicts():
                found[row["account"]].append((sign, row))
        return [sorted(found[suspect], key=lambda each: -each[1]["nats"]) for suspect in suspects]

    return Counted(
        accounts.with_columns(pl.col("nats").fill_null(-np.inf), mark=pl.lit(None, pl.UInt64)),
        LEVELS,
        population or {},
        lambda suspects: reason_lists([sign.say(row) for sign, row in own] for own in against(suspects)),
        lambda suspects: [[each for sign, row in own for each in sign.draw(row)] for own in against(suspects)],
    )
