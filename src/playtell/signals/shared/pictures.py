"""Pictures that set a suspect's events beside those of typical accounts."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
import polars as pl

from playtell.pictures import Bars, Picture
from playtell.signals.events import Events
from playtell.signals.meter import number

MOST_TYPICAL = 8

Play = TypeVar("Play")


def compared(
    events: Events,
    suspects: Sequence[str],
    typical: Sequence[str],
    most_rows: int,
    read: Callable[[pl.DataFrame], Play],
    draw: Callable[[Play, Play], list[Picture]],
) -> dict[str, list[Picture]]:
    """What `draw` makes of each suspect's first rows and of the typical accounts', as `read` gives them."""
    typical = list(typical[:MOST_TYPICAL])
    rows = events.of_accounts([*suspects, *typical], most_rows)
    usual = rows.filter(pl.col("account").is_in(typical)).group_by("account", maintain_order=True)
    others = read(usual.head(most_rows // 2))
    own = rows.partition_by("account", as_dict=True)
    return {suspect: draw(read(own[(suspect,)]), others) for suspect in suspects if (suspect,) in own}


def distribution(title: str, axis: str, edges: Sequence[float], own: np.ndarray, other: np.ndarray) -> Bars:
    """Shares in the bins that start at `edges`; the last is open."""

    def shares(values: np.ndarray) -> list[float]:
        counts = np.histogram(values[~np.isnan(values)], [*edges, np.inf])[0]
        return (counts / max(counts.sum(), 1)).round(4).tolist()

    labels = [*map(number, edges[:-1]), f"{number(edges[-1])}+"]
    return Bars(title=title, axis=axis, labels=labels, own=shares(own), other=shares(other) if len(other) else [])
