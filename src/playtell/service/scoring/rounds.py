"""What every verdict of one round of scoring is stored with."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import polars as pl

PLACE = "_place"
"""A suspect's position among its answer's rows. It is not stored."""

Row = dict[str, Any]


@dataclass(frozen=True)
class Round:
    """One round of scoring: whose holdings were read, by which model, when, and from which time on."""

    held: pl.DataFrame
    model: str
    at: float
    since: float
    provisional: bool

    @cached_property
    def ids(self) -> pl.DataFrame:
        return self.held.select("account", "account_id").unique(maintain_order=True)

    def columns(self, worst: Row, suspects: list[Row]) -> Row:
        shown = [{name: value for name, value in row.items() if name != PLACE} for row in suspects]
        own = {"verdict": worst["verdict"], "score": worst["score"], "suspects": plain(shown) if shown else []}
        return own | {"provisional": self.provisional, "model": self.model, "scored": self.at}


def plain(value: Any) -> Any:
    """The value as it will read back from a JSON column."""
    return msgspec.json.decode(msgspec.json.encode(value, enc_hook=lambda number: np.asarray(number).tolist()))
