"""A session's evidence is the strongest of its own, its match's and its account's, so clean rounds clear nothing."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

SCOPES = ("session", "match", "account")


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
