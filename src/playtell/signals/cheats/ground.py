"""How high players stand in each part of a map."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from playtell.signals.movement.jumps import CELL, around
from playtell.signals.movement.tracks import Tracks

_CELL_SECONDS = 1.0
_EVERY_SECONDS = 0.5
_FEWEST_VISITORS = 5
_QUORUM, _QUORUM_SHARE = 3, 0.03
"""A height is the ground's once so many of a cell's visitors have reached it: two who fly are no ground."""


@dataclass(frozen=True)
class Ground:
    width: float
    """Of a cell."""
    area: list[str]
    column: np.ndarray
    line: np.ndarray
    height: np.ndarray
    """The highest that several accounts reach, in the cell or beside it."""

    @classmethod
    def measure(cls, tracks: Tracks, top: float, interval: float) -> "Ground":
        width, height = _CELL_SECONDS * top, tracks.height
        rows = np.flatnonzero(np.isfinite(height))[:: max(round(_EVERY_SECONDS / interval), 1)]
        visits = _cells(tracks, rows, width).with_columns(tracks.rows["account"].gather(rows), height=height[rows])
        visits = visits.group_by(*CELL, "account").max()
        near = around(visits).group_by(*CELL, "account").max()
        quorum = (pl.len() * _QUORUM_SHARE).cast(pl.Int64).clip(_QUORUM).over(CELL)
        place = pl.col("height").rank("ordinal", descending=True).over(CELL)
        return cls._of(width, near.filter(place == quorum, pl.len().over(CELL) >= _FEWEST_VISITORS))

    @classmethod
    def _of(cls, width: float, cells: pl.DataFrame) -> "Ground":
        cells = cells.sort(CELL)
        return cls(width, cells["area"].to_list(), *(cells[name].to_numpy() for name in ("column", "line", "height")))

    def _frame(self) -> pl.DataFrame:
        columns = {"column": self.column, "line": self.line, "height": self.height}
        return pl.DataFrame({"area": pl.Series(self.area, dtype=pl.String), **columns})

    def raised_by(self, other: "Ground") -> "Ground":
        """The higher of two grounds with cells of one width."""
        return self._of(self.width, pl.concat([self._frame(), other._frame()]).group_by(CELL).max())

    def under(self, tracks: Tracks, rows: np.ndarray) -> np.ndarray:
        """NaN where too few have been."""
        cells = _cells(tracks, rows, self.width).join(self._frame(), on=CELL, how="left", maintain_order="left")
        return cells["height"].to_numpy()


def _cells(tracks: Tracks, rows: np.ndarray, width: float) -> pl.DataFrame:
    places = pl.DataFrame({"column": tracks.position[rows].real, "line": tracks.position[rows].imag})
    return places.select((pl.all() / width).floor().cast(pl.Int64, strict=False), area=tracks.areas(rows))
