"""Trees that learn from the scanned logs, in folds of accounts, so that none judges an account that it saw."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from playtell.learning.sampling import out_of_fold
from playtell.learning.trees import Trees
from playtell.learning.vectors import positions
from playtell.scorers import require_measured

FOLDS = 2


def fold_of(accounts: pl.Series, draws: pl.DataFrame) -> np.ndarray:
    """`draws` has each `account` and the `draw` that chooses its fold."""
    return (draws["draw"] % FOLDS).cast(pl.Int64).to_numpy()[positions(accounts, draws["account"])]


def reading(trees: Sequence[Trees], inputs: Sequence[str], measured: Sequence[str]) -> list[Trees]:
    """The trees of a model with these `inputs`, for values with a column for each ID that is `measured` today."""
    require_measured("feature", inputs, measured)
    columns = np.array([measured.index(name) for name in inputs])
    return [each.on_columns(columns) for each in trees]


def odds_of(trees: Sequence[Trees], values: np.ndarray, fold: np.ndarray | None) -> np.ndarray:
    """By the trees that left out each row's `fold`. New logs have no folds, and get the mean of all."""
    if fold is None:
        return Trees.sum(trees, 1 / len(trees)).predict(values)
    return out_of_fold(fold, lambda number, held: trees[number].predict(values[held]))
