"""One signal's measures as the arrays that learners take."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from playtell.detectors.folds import thinned
from playtell.signals import Feature, Measures


@dataclass(frozen=True)
class Examples:
    accounts: pl.DataFrame
    """`Measures.accounts`. Every per-account array follows its order."""
    features: Sequence[Feature]
    """The columns of `x`."""
    tells: Sequence[Feature]
    x: np.ndarray
    """One row a window, account by account."""
    owner: np.ndarray
    """Each window's place in `accounts`."""
    windowed: bool
    """Accounts are judged on stretches of their sessions, such as strokes, and not on one row each."""

    @classmethod
    def of(cls, measures: Measures, declared: Sequence[Feature], windowed: bool = False) -> "Examples":
        features = [feature for feature in declared if feature.scale is None]
        accounts, windows = measures.accounts, measures.windows
        if windows["account"].equals(accounts["account"]):
            owner = np.arange(accounts.height)
        else:
            places = accounts.select("account", _owner=pl.int_range(pl.len()))
            windows = windows.join(places, on="account", maintain_order="left").sort("_owner", maintain_order=True)
            owner = windows["_owner"].to_numpy()
        x = np.empty((windows.height, 0), np.float32)
        if features:
            columns = pl.DataFrame([windows[feature.name].cast(pl.Float32) for feature in features])
            x = columns.to_numpy(order="c", writable=True)
            x[np.isinf(x)] = np.nan
        tells = [feature for feature in declared if feature.scale is not None]
        return cls(accounts, features, tells, x, owner, windowed)

    def __len__(self) -> int:
        return self.accounts.height

    @cached_property
    def by_account(self) -> np.ndarray:
        """`x` with one row an account: the median of its windows."""
        if np.array_equal(self.owner, np.arange(len(self))):
            return self.x
        values = np.full((len(self), self.x.shape[1]), np.nan, np.float32)
        if self.x.size:
            windows = pl.DataFrame(self.x, orient="row").fill_nan(None).with_columns(owner=self.owner)
            medians = windows.group_by("owner").median()
            values[medians["owner"].to_numpy()] = medians.drop("owner").to_numpy()
        return values

    def column(self, name: str) -> np.ndarray:
        return self.accounts[name].cast(pl.Float64).to_numpy()

    def only(self, chosen: np.ndarray) -> "Examples":
        """The accounts that a mask picks."""
        if chosen.all():
            return self
        kept = chosen[self.owner]
        owner = (np.cumsum(chosen) - 1)[self.owner[kept]]
        return replace(self, accounts=self.accounts.filter(chosen), x=self.x[kept], owner=owner)

    def with_values(self, columns: np.ndarray, values: np.ndarray | float) -> "Examples":
        """With the features that a mask picks set to the same values for everyone."""
        return replace(self, x=np.where(columns, np.float32(values), self.x)) if columns.any() else self

    def windows_of(self, chosen: np.ndarray, most: int) -> np.ndarray:
        """The rows of `x` that belong to the accounts in a mask, thinned to `most`."""
        return thinned(np.flatnonzero(chosen[self.owner]), most)

    def pooled(self, of_windows: np.ndarray) -> np.ndarray:
        """The mean over each account's windows; 0 where it has none."""
        counts = np.bincount(self.owner, minlength=len(self))
        return np.bincount(self.owner, of_windows, len(self)) / counts.clip(1)


def some_of(chosen: np.ndarray, most: int) -> np.ndarray:
    """A mask with at most `most` of the accounts in another."""
    mask = np.zeros(len(chosen), bool)
    mask[thinned(np.flatnonzero(chosen), most)] = True
    return mask
