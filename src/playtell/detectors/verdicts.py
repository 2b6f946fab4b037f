"""From evidence to scores and verdicts, the same for every question.

Evidence is *surprise*: minus the decimal logarithm of the share of innocents expected to look this suspicious.
A surprise of 3 is one innocent in a thousand.
"""

import math

import polars as pl

from playtell.options import REVIEW_FACTOR

VERDICTS = ("flagged", "review", "clear", "unknown")
_EVEN_SURPRISE = 2.0


def levels(false_alarms: float) -> tuple[float, float]:
    """The surprise needed for `review` and for `flagged`."""
    return -math.log10(REVIEW_FACTOR * false_alarms), -math.log10(false_alarms)


def score_of(surprise: pl.Expr) -> pl.Expr:
    """0 to 1: 0.5 at one innocent in a hundred, 0.6 at one in a thousand."""
    surprise = surprise.fill_nan(None).clip(0, 1e6)
    return (surprise / (surprise + _EVEN_SURPRISE)).round(9)


def decide(rows: pl.DataFrame, key: list[str], false_alarms: float) -> pl.DataFrame:
    """Replace `surprise` (null or NaN for too little data) by `score` and `verdict`, most suspicious first.

    An optional Boolean column `capped` marks the rows that must stop at `review`.
    """
    review, flag = levels(false_alarms)
    surprise = pl.col("surprise").fill_nan(None)
    capped = pl.col("capped").fill_null(False) if "capped" in rows.columns else pl.lit(False)
    verdict = (
        pl.when(surprise.is_null())
        .then(pl.lit("unknown"))
        .when((surprise >= flag) & ~capped)
        .then(pl.lit("flagged"))
        .when(surprise >= review)
        .then(pl.lit("review"))
        .otherwise(pl.lit("clear"))
    )
    others = [column for column in rows.columns if column not in (*key, "surprise", "capped")]
    decided = rows.select(*key, score_of(surprise).alias("score"), verdict.alias("verdict"), *others)
    return decided.sort(["score", *key], descending=[True] + [False] * len(key), nulls_last=True)


def is_suspect() -> pl.Expr:
    return pl.col("verdict").is_in(["flagged", "review"])
