"""From each session's counts of signs to its evidence of each kind of cheat, with reasons."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from playtell.learning.calibration import REVIEW
from playtell.learning.rates import Rate
from playtell.prose import Reason, reason, reason_lists
from playtell.scorers.cheats import habits
from playtell.scorers.cheats.pooling import pooled, scope_words
from playtell.signals.cheats.measuring import Play
from playtell.signals.cheats.signs import SIGNS
from playtell.signals.meter import number, percent

CROWD = "many other players do it too, as with a game's own aim assist"

_A_CROWD, _CROWDS_SHARE = 12, 0.1
_WORTH_SAYING = 1.0
_FACTS = ("sign", "count", "trials", "size", "usual", "scope", "sessions", "leading", "strength")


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


def weighed(play: Play, expected: dict[str, Expected], usual: habits.Habits | None) -> pl.DataFrame:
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
                kind=pl.lit("aim"), family=pl.lit("path"), cap=pl.lit(habits.CAP)
            )
        )
    signs = pl.concat([*parts, pl.DataFrame(schema={"leading": pl.String})], how="diagonal_relaxed")
    signs = signs.sort(-pl.col("strength").round(6), "sign")

    def together(some: pl.DataFrame) -> pl.DataFrame:
        total, some = pl.col("strength").sum(), some.unique(["at", "family"], keep="first", maintain_order=True)
        return some.group_by("at", "kind").agg(
            pl.col("start", "end", "moments", "sign", "scope").first(),
            strays=(pl.col("family") == "grid").first(),
            raw=total,
            surprise=total - (1 + math.log(10) * total).log10(),
            cap=pl.col("cap").drop_nulls().first(),
            signs=pl.struct(_FACTS),
        )

    firm = together(signs.filter(pl.col("cap").is_null()))
    rows = pl.concat([firm, together(signs).filter(pl.col("cap").is_not_null())]).sort("at", "kind", "cap")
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
        return reason(template, *counts, habits.HABITS[facts["leading"]])
    sign = SIGNS[facts["sign"]]
    size, largest = ([number(facts["size"])], f", {sign.largest}") if sign.largest else ([], "")
    return reason(sign.says + "{}" + largest + " (typical player: {} or less)", *counts, *size, percent(facts["usual"]))
