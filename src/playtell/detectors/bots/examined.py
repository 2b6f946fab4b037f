"""One signal's say on the accounts that it could judge."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from playtell.detectors.bots.examples import Examples
from playtell.detectors.bots.typical import Typical
from playtell.signals import Learned, Meter


@dataclass(frozen=True)
class Examined:
    signal: str
    meter: Meter
    learned: Learned
    examples: Examples
    typical: Typical
    surprise: np.ndarray
    """Of each account in `examples`; NaN where nothing could be said."""
    weigh: Callable[[Examples], np.ndarray] | None = None
    """How much each feature raised the score of each of some accounts. Without it, the most unusual are the reasons."""

    def among(self, accounts: pl.Series) -> np.ndarray:
        """The surprise of each of `accounts`; NaN for those that this signal lacks."""
        own = self.examples.accounts.select("account", surprise=self.surprise)
        if own["account"].equals(accounts):
            return self.surprise
        return (
            accounts.to_frame("account")
            .join(own, on="account", how="left", maintain_order="left")["surprise"]
            .to_numpy()
        )


TELL_SURPRISE = 4
"""At a typical program's value. Halfway there is one innocent in a hundred, and three quarters one in a thousand."""


def tell_surprises(examples: Examples) -> np.ndarray:
    """One column a tell; NaN where an account lacks it."""
    columns = [
        TELL_SURPRISE * ((examples.column(tell.name) - tell.scale[0]) / (tell.scale[1] - tell.scale[0])).clip(0, 2)
        for tell in examples.tells
        if tell.scale
    ]
    return np.array(columns).reshape(len(columns), len(examples)).T
