"""A signal's part in the identity model: the habits that mark a person."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import polars as pl

from playtell.logs.schema import DTYPES, Kind, Table
from playtell.pictures import Picture
from playtell.signals.events import Events, Learned


@dataclass(frozen=True)
class Block:
    """Columns of one kind, such as a histogram, which the identity model scales together."""

    habit: str
    """What they describe, as a moderator would say it: "how long keys are held"."""
    width: int
    device: bool = False
    """It marks the machine (clock, screen) more than the person."""
    id: str = ""
    """What a model knows it by; without one, its `habit`. A block whose columns change needs a new ID."""


@dataclass(frozen=True)
class Windows:
    """Equal stretches of sessions, in the order of the rows that they came from."""

    index: pl.DataFrame
    """`account`, `session`, `start` and `end` on the log's clock (null without one), and `weight`: the window's size
    over the nominal one."""
    values: np.ndarray
    """Finite float32, one row a window, with the blocks side by side. Histograms are square roots of shares."""


class Fingerprint(ABC):
    contrasted_rows: ClassVar[int] = 0
    """How many rows of each side `contrast` wants, if it has that."""

    def learn(self, events: Events) -> Learned:
        """Vocabularies and bin edges, from `events.sample()`. They are frozen in the model."""
        return {}

    @abstractmethod
    def blocks(self, learned: Learned) -> Sequence[Block]: ...

    @abstractmethod
    def windows(self, learned: Learned, rows: pl.DataFrame) -> Windows:
        """The pass over whole sessions. A session with too little in it gives no window."""

    def contrast(
        self, events: Events, rows: pl.DataFrame, names: Sequence[Sequence[str]], alike: bool
    ) -> list[list[Picture]]:
        """Pictures of each `pair` in `rows`, with the `names` of its `side`s 0 and 1. They are two accounts that are
        `alike`, or else the play in question and the owner's."""
        raise NotImplementedError


def blocks_by_id(fingerprint: Fingerprint, learned: Learned) -> dict[str, Block]:
    blocks: dict[str, Block] = {}
    for block in fingerprint.blocks(learned):
        name = block.id or block.habit
        while name in blocks:
            name += "+"
        blocks[name] = block
    return blocks


@dataclass
class Habits:
    """Windows, each from its `first` row to its `last`, and the blocks measured on them so far."""

    first: np.ndarray
    last: np.ndarray
    weight: np.ndarray
    blocks: list[Block] = field(default_factory=list)
    columns: list[np.ndarray] = field(default_factory=list)

    def add(self, id_: str, habit: str, *columns: np.ndarray, device: bool = False) -> None:
        """Each of `columns` is a column or a matrix with a row a window. NaN becomes 0."""
        self.blocks.append(Block(habit, sum(1 if part.ndim == 1 else part.shape[1] for part in columns), device, id_))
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
        np.putmask(values, ~np.isfinite(values), 0)
        return Windows(index, values)
