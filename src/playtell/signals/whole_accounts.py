"""Measures whose only window is the account itself."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from playtell.signals.meter import Feature, Measures


def whole_accounts(
    rows: pl.DataFrame,
    offsets: np.ndarray,
    judged: np.ndarray,
    features: Sequence[Feature],
    values: Sequence[np.ndarray],
) -> Measures:
    """`offsets` are those of the accounts in `rows`; `values` has a column for each feature."""
    accounts = rows.select("account")[offsets[:-1]]
    columns = {feature.name: column.astype(np.float32) for feature, column in zip(features, values, strict=True)}
    return Measures(
        accounts.with_columns(**columns).filter(judged), accounts.with_columns(size=np.diff(offsets)).filter(judged)
    )
