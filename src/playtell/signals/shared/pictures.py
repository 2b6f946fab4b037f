"""Pictures that set a suspect's events beside those of typical accounts."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
import polars as pl
from msgspec import structs

from playtell.pictures import OWN, Bars, Paths, Picture, Scatter
from playtell.runner.base import Pass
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
    prepare: Pass = lambda rows: rows,
) -> dict[str, list[Picture]]:
    """What `draw` makes of each suspect's first rows and of the typical accounts', as `read` gives them.

    `prepare` does to everyone's rows at once what would be slow one by one.
    """
    typical = list(typical[:MOST_TYPICAL])
    rows = prepare(events.of_accounts([*suspects, *typical], most_rows))
    usual = rows.filter(pl.col("account").is_in(typical)).group_by("account", maintain_order=True)
    others = read(usual.head(most_rows // 2))
    own = rows.partition_by("account", as_dict=True)
    return {suspect: draw(read(own[(suspect,)]), others) for suspect in suspects if (suspect,) in own}


def contrasted(
    rows: pl.DataFrame,
    names: Sequence[Sequence[str]],
    alike: bool,
    read: Callable[[pl.DataFrame], Play],
    draw: Callable[[Play, Play], list[Picture]],
) -> list[list[Picture]]:
    """A `Fingerprint.contrast` from the parts of `compared`, with the second side in the typical player's place."""

    def named(picture: Picture, own: str, other: str) -> Picture:
        if isinstance(picture, Scatter):
            groups = {own if name == OWN else other: dots for name, dots in picture.groups.items()}
            return structs.replace(picture, groups=groups, own_name=own, peers=alike)
        assert isinstance(picture, Bars | Paths)
        return structs.replace(picture, caption="", own_name=own, other_name=other, peers=alike)

    sides = [read(each) for each in rows.partition_by("pair", "side", include_key=False)]
    return [[named(each, *both) for each in draw(*sides[2 * at : 2 * at + 2])] for at, both in enumerate(names)]


def distribution(title: str, axis: str, edges: Sequence[float], own: np.ndarray, other: np.ndarray) -> Bars:
    labels = [*map(number, edges[:-1]), f"{number(edges[-1])}+"]
    return Bars(title=title, axis=axis, labels=labels, own=shares_from(edges, own), other=shares_from(edges, other))


def shares_from(edges: Sequence[float], values: np.ndarray) -> list[float]:
    """In the bins that start at `edges`, of which the last is open. Empty without values."""
    counts = np.histogram(values[~np.isnan(values)], [*edges, np.inf])[0]
    return (counts / max(counts.sum(), 1)).round(4).tolist() if len(values) else []
