"""Equipment changes how people look, so an account is held against those with the same."""

import numpy as np
import polars as pl

from playtell.detectors.bots.examples import Examples

FEWEST_ACCOUNTS = 10


def allowances(examples: Examples, scores: np.ndarray, ordinary: np.ndarray) -> dict[str, float]:
    """How much higher than the largest cohort each one scores, for those with enough ordinary accounts to tell."""
    if "cohort" not in examples.accounts.columns:
        return {}
    rows = examples.accounts.select("cohort", score=scores).filter(ordinary)
    cohorts = rows.group_by("cohort").agg(pl.len(), pl.col("score").median()).sort("len", "cohort", descending=True)
    enough = (pl.col("len") >= FEWEST_ACCOUNTS) | (pl.int_range(pl.len()) == 0)
    return dict(
        cohorts.filter(enough).select("cohort", (pl.col("score") - pl.col("score").first()).clip(0)).iter_rows()
    )


def allowance_of(examples: Examples, known: dict[str, float]) -> np.ndarray:
    """What to take off each account's score; NaN where its cohort is not known well enough to judge it."""
    if "cohort" not in examples.accounts.columns:
        return np.zeros(len(examples))
    return examples.accounts["cohort"].replace_strict(known, default=np.nan, return_dtype=pl.Float64).to_numpy()
