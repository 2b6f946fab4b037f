"""Shorthand for meters."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from playtell.signals.meter import Feature, Measures

Columns = dict[str, np.ndarray]


def unworded(family: str, names: str) -> list[Feature]:
    """Features that help a learner, and that no moderator could check."""
    return [Feature(name, family) for name in names.split()]


def whole_accounts(
    rows: pl.DataFrame,
    offsets: np.ndarray,
    judged: np.ndarray,
    features: Sequence[Feature],
    values: Sequence[np.ndarray],
) -> Measures:
    """Measures with one window an account. `offsets` are the accounts' in `rows`; `values` has a column a feature."""
    accounts = rows.select("account")[offsets[:-1]]
    columns = {feature.name: column.astype(np.float32) for feature, column in zip(features, values, strict=True)}
    return Measures(
        accounts.with_columns(**columns).filter(judged), accounts.with_columns(size=np.diff(offsets)).filter(judged)
    )
