"""Aim that is cleaner than other players' in many small ways. Skill is that too, so this mostly ranks."""

import math
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from playtell.scorers.cheats.pooling import pooled
from playtell.signals.cheats import aim, opponents
from playtell.signals.cheats.signs import MOST_MOMENTS
from playtell.signals.cheats.views import AROUND

HABITS = aim.HABITS | opponents.HABITS
CAP = "a very good player could aim like that"

_FEWEST_BURSTS, _FEWEST_ACCOUNTS = 50, 8
_CLEAN = 0.8


@dataclass(frozen=True)
class Habits:
    """A burst's *cleanness* is the sum of its habits, each in the population's deviations."""

    usual: dict[str, tuple[float, float]]
    """The median and the deviation of each habit, by its ID."""
    centre: float = 0.0
    between: float = 1.0
    """The deviation of honest accounts' mean cleanness."""
    within: float = 1.0
    clean: float = 0.0
    """A fifth of all bursts are cleaner."""
    farthest: float = 3.0
    """No habit of one burst counts for more deviations."""
    freedom: int = 4
    """Of Student's t. Its long tail is for the very skilled."""

    @classmethod
    def fit(cls, bursts: pl.DataFrame) -> "Habits | None":
        if bursts.height < _FEWEST_BURSTS or bursts["account"].n_unique() < _FEWEST_ACCOUNTS:
            return None
        usual: dict[str, tuple[float, float]] = {}
        for name in HABITS:
            if len(values := bursts[name].drop_nulls().to_numpy()) >= _FEWEST_BURSTS:
                low, middle, high = np.quantile(values, [0.1, 0.5, 0.9]).tolist()
                usual |= {name: (middle, (high - low) / 2.56)} if high - low > 1e-3 else {}
        return cls(usual).among(bursts) if usual else None

    def among(self, bursts: pl.DataFrame) -> "Habits":
        """Centred and scaled by the lower part of these accounts, which cheaters do not reach."""
        cleanness = self._cleanness(bursts)
        accounts = cleanness.group_by("account").agg(pl.col("cleanness").mean(), bursts=pl.len())
        within = cleanness.select(
            (pl.col("cleanness") - pl.col("cleanness").mean().over("account")).pow(2).sum()
        ).item()
        within = max(within / max(cleanness.height - accounts.height, 1), 0.25)
        low, centre = np.quantile(accounts["cleanness"], [0.1, 0.45]).tolist()
        between = ((centre - low) / 1.16) ** 2 - within / float(np.median(accounts["bursts"]))
        clean = float(np.quantile(cleanness["cleanness"], _CLEAN))
        return replace(
            self, centre=centre, between=math.sqrt(max(between, within / 10)), within=math.sqrt(within), clean=clean
        )

    def or_among(self, bursts: pl.DataFrame) -> "Habits":
        """Held against these accounts instead, if they aim better than those that were learned from."""
        own = self.among(bursts) if bursts.height >= _FEWEST_BURSTS else self
        return own if own.centre > self.centre else self

    def _cleanness(self, bursts: pl.DataFrame) -> pl.DataFrame:
        deviations = [
            ((pl.col(name) - middle) / spread).clip(-self.farthest, self.farthest)
            for name, (middle, spread) in self.usual.items()
        ]
        rows = bursts.select("account", "at", "time", *deviations)
        return rows.with_columns(cleanness=pl.sum_horizontal(*self.usual) / math.sqrt(len(self.usual)))

    def weighed(self, bursts: pl.DataFrame, sessions: pl.DataFrame) -> pl.DataFrame:
        """Like a sign's rows. Its `count` is of the bursts that are clean, and `leading` names the strongest habit."""
        from scipy.special import stdtr

        cleanness, names = pl.col("cleanness"), list(self.usual)
        cleanest = pl.col("time").sort_by(-cleanness.round(4), "time")
        rows = (
            self._cleanness(bursts)
            .group_by("at")
            .agg(
                pl.col(names).sum(),
                total=(cleanness - self.centre).sum(),
                trials=pl.len(),
                count=(cleanness > self.clean).sum(),
                start=cleanest.first() - AROUND,
                end=cleanest.first() + AROUND,
                moments=cleanest.head(MOST_MOMENTS),
            )
        )

        def judge(summed: pl.DataFrame) -> np.ndarray:
            total, trials = summed["total"].to_numpy(), summed["trials"].to_numpy()
            deviations = total / trials / np.sqrt(self.between**2 + self.within**2 / trials)
            return -np.log10(stdtr(self.freedom, -deviations))

        rows = pooled(rows.join(sessions, on="at"), ["total", "trials", "count", *names], judge, pl.col("total") > 0)
        leading = pl.concat_list(names).list.arg_max().replace_strict(dict(enumerate(names)), return_dtype=pl.String)
        return rows.with_columns(leading=leading, usual=1 - _CLEAN).drop("total", *names)
