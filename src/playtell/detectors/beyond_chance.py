"""From verdicts on sessions to a ranking of accounts: whoever plays a lot collects some false alarms."""

import math

import numpy as np
import polars as pl

from playtell.detectors.verdicts import is_suspect
from playtell.options import REVIEW_FACTOR


def accounts_beyond_chance(sessions: pl.DataFrame, false_alarms: float) -> pl.DataFrame:
    """The accounts with a suspicious session, those that chance explains worst first.

    `sessions` has `account`, `score` and `verdict`. The result has `account`, the number of `sessions` judged, how many
    are `flagged` and for `review`, how many of either an innocent is `expected` to have, and `chance`: the share of
    innocents with that many sessions who would look at least as bad.
    """
    counts = (
        sessions.filter(pl.col("verdict") != "unknown")
        .group_by("account")
        .agg(
            sessions=pl.len().cast(pl.Int64),
            flagged=(pl.col("verdict") == "flagged").sum().cast(pl.Int64),
            suspect=is_suspect().sum().cast(pl.Int64),
            worst=pl.col("score").max(),
        )
        .filter(pl.col("suspect") > 0)
    )
    judged = counts["sessions"].to_numpy()
    review_rate = REVIEW_FACTOR * false_alarms
    by_flags = _at_least(counts["flagged"].to_numpy(), judged, false_alarms)
    by_either = _at_least(counts["suspect"].to_numpy(), judged, review_rate)
    # Taking the better of two tests doubles the chance.
    ranked = counts.with_columns(chance=np.minimum(2 * np.minimum(by_flags, by_either), 1.0))
    return ranked.sort("chance", "worst", "account", descending=[False, True, False]).select(
        "account",
        "sessions",
        "flagged",
        review=pl.col("suspect") - pl.col("flagged"),
        expected=pl.col("sessions") * review_rate,
        chance="chance",
    )


def _at_least(hits: np.ndarray, tries: np.ndarray, rate: float) -> np.ndarray:
    if not len(hits) or math.isclose(rate, 1):
        return np.ones(len(hits))
    from scipy.special import bdtrc

    return bdtrc(hits - 1, tries, rate)
