"""Files that read without a fault, and yet are unlikely to mean what they would be taken for."""

from collections.abc import Sequence

import polars as pl

from playtell.errors import InputError
from playtell.logs.tables.names import plain
from playtell.logs.tables.typed import Part

_ROWS_LOOKED_AT = 50_000
_FEWEST_STEPS = 200
_LEVEL = 0.25
"""An axis along which players move less than this share of the way along the others is the height."""


def check_parts(parts: Sequence[Part]) -> None:
    plain_files = [part for part in parts if not part.sheet.format]
    _check_one_kind_of_account([part for part in plain_files if not _is_chosen(part, "account")])
    for part in plain_files:
        if part.table.name == "movement" and "z" in part.frame.collect_schema() and not _is_chosen(part, "y"):
            _check_ground_plane(part)


def _is_chosen(part: Part, column: str) -> bool:
    return any(ours == column for ours, _ in part.sheet.reading.chosen_columns)


def _check_one_kind_of_account(parts: Sequence[Part]) -> None:
    """IDs in one file and names in another would make two accounts of each player, and each the other's alias."""
    by_account = {plain(part.sources["account"]): part for part in parts}
    for part in parts:
        for name in filter(None, map(part.sources.get, ("name", "screen_name"))):
            if other := by_account.get(plain(name)):
                raise InputError(
                    f"{part.sheet.file.path} tells accounts by {part.sources['account']!r}, but "
                    f"{other.sheet.file.path} by {name!r}: give --column account={name} to use that for both."
                )


def _check_ground_plane(part: Part) -> None:
    """Minecraft and Unity call the height y, which would squash every route into a line."""
    rows = part.frame.head(_ROWS_LOOKED_AT).collect().sort("account", "time", maintain_order=True)
    steps = rows.select(pl.col("x", "y", "z").diff().abs().over("account")).drop_nulls()
    steps = steps.filter(pl.sum_horizontal(pl.all()) > 0)
    x, y, z = steps.median().row(0)
    if len(steps) >= _FEWEST_STEPS and y < _LEVEL * min(x, z):
        theirs = part.sources
        raise InputError(
            f"In {part.sheet.file.path}, {theirs['y']!r} looks like the height, which playtell calls z: "
            f"give --column y={theirs['z']} --column z={theirs['y']}, or --column y={theirs['y']} if it is not."
        )
