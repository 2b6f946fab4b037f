"""A fingerprint that names each block in the place where it is computed."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import polars as pl

from playtell.logs.schema import DTYPES, Kind, Table
from playtell.signals.events import Learned
from playtell.signals.fingerprint import Block, Fingerprint, Windows


@dataclass
class Habits:
    """Windows, each from its `first` row to its `last`, and the blocks measured on them so far."""

    first: np.ndarray
    last: np.ndarray
    weight: np.ndarray
    blocks: list[Block] = field(default_factory=list)
    columns: list[np.ndarray] = field(default_factory=list)

    def add(self, habit: str, *columns: np.ndarray, device: bool = False) -> None:
        """Each of `columns` is a column or a matrix with a row a window. NaN becomes 0."""
        self.blocks.append(Block(habit, sum(1 if part.ndim == 1 else part.shape[1] for part in columns), device))
        self.columns += columns


class HabitFingerprint(Fingerprint):
    table: ClassVar[Table]

    @abstractmethod
    def habits(self, learned: Learned, rows: pl.DataFrame) -> Habits: ...

    def blocks(self, learned: Learned) -> Sequence[Block]:
        kinds: dict[str, Kind] = {"account": "text", "session": "text", **self.table.required}
        no_rows = pl.DataFrame(schema={column: DTYPES[kind] for column, kind in kinds.items()})
        return self.habits(learned, no_rows).blocks

    def windows(self, learned: Learned, rows: pl.DataFrame) -> Windows:
        habits = self.habits(learned, rows)
        index = rows.select("account", "session", start="time")[habits.first]
        index = index.with_columns(end=rows["time"].gather(habits.last), weight=habits.weight)
        values = np.hstack([part[:, None] if part.ndim == 1 else part for part in habits.columns], dtype=np.float32)
        values[~np.isfinite(values)] = 0
        return Windows(index, values)
