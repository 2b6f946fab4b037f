"""From each session's counts of signs, and its habits of aim, to its evidence of each kind of cheat, with reasons.

A session's evidence is the strongest of its own, its match's and its account's, so clean rounds clear nothing.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from playtell.learning.calibration import REVIEW
from playtell.learning.rates import Rate
from playtell.prose import Reason, reason, reason_lists
from playtell.signals.cheats import aim, opponents
from playtell.signals.cheats.measuring import Play
from playtell.signals.cheats.signs import MOST_MOMENTS, SIGNS
from playtell.signals.cheats.views import AROUND
from playtell.signals.meter import number, percent

SCOPES = ("session", "match", "account")
HABITS = aim.HABITS | opponents.HABITS
SKILLED = "a very good player could aim like that"
CROWD = "many other players do it too, as with a game's own aim assist"
ASSISTED = "its turns do not show a mouse, and a game's own aim assist does that for gamepads"

_FEWEST_BURSTS, _FEWEST_ACCOUNTS = 50, 8
_CLEAN = 0.8
_A_CROWD, _CROWDS_SHARE = 12, 0.1
_WORTH_SAYING = 1.0
_FACTS = ("sign", "count", "trials", "size", "usual", "scope", "sessions", "leading", "strength")


def pooled(
    rows: pl.DataFrame, totals: Sequence[str], judge: Callable[[pl.DataFrame], np.ndarray], shares: pl.Expr
) -> pl.DataFrame:
    """Some sessions' rows with their `strength` in the best `scope`, and its `totals` and greatest `size` over so many
    `sessions`.

    `judge` gives the strength of summed `totals`. A session takes a wider scope's only if it `shares` in the guilt.
    """
    rows = rows.with_columns(sessions=pl.lit(1, pl.Int64), shares=shares)
    summed = pl.col(*totals, "sessions").sum()
    keys = ["account", "match", "_alone"], ["account"]
    rows = rows.with_columns(_alone=pl.when(pl.col("match").is_null()).then("at"))
    scopes = [rows, *(rows.with_columns(summed.over(key), pl.col("^size$").max().over(key)) for key in keys)]
    strengths = np.array([judge(each) for each in scopes])
    best = np.where(rows["shares"].to_numpy(), strengths.round(6).argmax(axis=0), 0)
    places = np.arange(rows.height)
    chosen = pl.concat(scopes)[best * rows.height + places].drop("shares", "_alone")
    return chosen.with_columns(strength=strengths[best, places], scope=pl.Series(SCOPES).gather(best))


def scope_words(scope: str, sessions: int) -> str:
    """What a count covers, to follow it in a sentence."""
    return {
        "session": "",
        "match": f" over {sessions:,} sessions of the match",
        "account": f" over {sessions:,} sessions",
    }[scope]


@dataclass(frozen=True)
class AimHabits:
    """Aim that is cleaner than other players' in many small ways. Skill is that too, so this mostly ranks.

    A burst's *cleanness* is the sum of its habits, each in the population's deviations.
    """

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
    def fit(cls, bursts: pl.DataFrame) -> "AimHabits | None":
        if bursts.height < _FEWEST_BURSTS or bursts["account"].n_unique() < _FEWEST_ACCOUNTS:
            return None
        usual: dict[str, tuple[float, float]] = {}
        for name in HABITS:
            if len(values := bursts[name].drop_nulls().to_numpy()) >= _FEWEST_BURSTS:
                low, middle, high = np.quantile(values, [0.1, 0.5, 0.9]).tolist()
                usual |= {name: (middle, (high - low) / 2.56)} if high - low > 1e-3 else {}
        return cls(usual).among(bursts) if usual else None

    def among(self, bursts: pl.DataFrame) -> "AimHabits":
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

    def or_among(self, bursts: pl.DataFrame) -> "AimHabits":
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


@dataclass(frozen=True)
class Expected:
    """What a model keeps of a sign."""

    rate: Rate
    cap: str | None


def among(
    expected: dict[str, Expected], tallies: pl.DataFrame, accounts: pl.Series, margin: float = 1
) -> dict[str, Expected]:
    """With the rates of these sessions' accounts, where their odds are so many times higher, and a cap on
    what a crowd of them does. `accounts` has each session's."""
    totals = tallies.group_by("sign", account=accounts.gather(tallies["at"])).agg(pl.col("count", "trials").sum())
    found = {}
    for sign, known in expected.items():
        counts = totals.filter(sign=sign).select("count", "trials").to_numpy().T
        own = known.rate.among(*counts)
        rate = own if own.odds > margin * known.rate.odds else known.rate
        outlying = (rate.surprise(*counts) >= REVIEW).sum()
        crowd = outlying >= max(_A_CROWD, _CROWDS_SHARE * counts.shape[1])
        found[sign] = Expected(rate, known.cap or (CROWD if crowd else None))
    return found


def weighed(play: Play, expected: dict[str, Expected], usual: AimHabits | None) -> pl.DataFrame:
    """For each session and kind, a row of all its signs together, and another of those that may flag.

    Their families' surprises add up, as in Fisher's method. Most signs never show in an honest session, so the
    sum is read as one of two tests.
    """
    sessions = play.sessions.select("account", "match", at=pl.int_range(pl.len()))
    parts = []
    for sign, each in expected.items():
        rows = play.tallies.filter(sign=sign).join(sessions, on="at")
        rows = rows.filter(pl.col("count").sum().over("account") > 0)

        def judge(summed: pl.DataFrame, rate: Rate = each.rate) -> np.ndarray:
            return rate.surprise(summed["count"].to_numpy(), summed["trials"].to_numpy())

        facts = {"sign": sign, "kind": SIGNS[sign].kind, "family": SIGNS[sign].family, "cap": each.cap}
        rows = pooled(rows, ["count", "trials"], judge, pl.col("count") > 0).filter(pl.col("count") > 0)
        parts.append(
            rows.with_columns(**{name: pl.lit(value, pl.String) for name, value in facts.items()}, usual=each.rate.mean)
        )
    if usual and play.bursts.rows.height:
        parts.append(
            usual.weighed(play.bursts.rows, sessions).with_columns(
                kind=pl.lit("aim"), family=pl.lit("path"), cap=pl.lit(SKILLED)
            )
        )
    signs = pl.concat([*parts, pl.DataFrame(schema={"leading": pl.String})], how="diagonal_relaxed")
    mice = play.sessions["account"].gather(play.tallies.filter(sign="off_grid")["at"]).unique()
    assisted = pl.when(~pl.col("account").is_in(mice.implode()), sign="lock").then(pl.lit(ASSISTED))
    signs = signs.with_columns(pl.col("cap").fill_null(assisted)).sort(-pl.col("strength").round(6), "sign")

    def summed_by_kind(some: pl.DataFrame) -> pl.DataFrame:
        total, some = pl.col("strength").sum(), some.unique(["at", "family"], keep="first", maintain_order=True)
        return some.group_by("at", "kind").agg(
            pl.col("start", "end", "moments", "sign", "scope").first(),
            strays=(pl.col("family") == "grid").first(),
            raw=total,
            surprise=total - (1 + math.log(10) * total).log10(),
            cap=pl.col("cap").drop_nulls().first(),
            signs=pl.struct(_FACTS),
        )

    firm = summed_by_kind(signs.filter(pl.col("cap").is_null()))
    rows = pl.concat([firm, summed_by_kind(signs).filter(pl.col("cap").is_not_null())]).sort("at", "kind", "cap")
    return play.sessions.select("account", "session")[rows["at"]].hstack(rows)


def explained(rows: pl.DataFrame) -> pl.DataFrame:
    grounds = (
        [_reason(sign) for place, sign in enumerate(signs) if place == 0 or sign["strength"] >= _WORTH_SAYING]
        for signs in rows["signs"].to_list()
    )
    return rows.select(reason_lists(grounds), "kind", pooled=pl.col("scope") != "session")


def _reason(facts: dict[str, Any]) -> Reason:
    counts = f"{facts['count']:,}", f"{facts['trials']:,}", scope_words(facts["scope"], facts["sessions"])
    if facts["sign"] is None:
        template = "The aim is among the cleanest fifth of all players' in {} of {} bursts{}, above all in {}"
        return reason(template, *counts, HABITS[facts["leading"]])
    sign = SIGNS[facts["sign"]]
    size, largest = ([number(facts["size"])], f", {sign.largest}") if sign.largest else ([], "")
    return reason(sign.says + "{}" + largest + " (typical player: {} or less)", *counts, *size, percent(facts["usual"]))
