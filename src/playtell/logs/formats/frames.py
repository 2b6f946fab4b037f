"""Polars, pandas and Arrow tables."""

import re
import sys
from typing import Any

import polars as pl

from playtell.errors import InputError
from playtell.logs.queries import blaming
from playtell.logs.sheets import File, Piece

ODD_ZONE = re.compile(r"[+-]\d\d:(?!00)\d\d")
"""An offset such as +05:30, at which Polars fails or panics."""


def flattened(rows: pl.LazyFrame) -> pl.LazyFrame:
    """`{"user": {"id": 7}}` becomes the column `user.id`."""
    while nested := [name for name, dtype in rows.collect_schema().items() if isinstance(dtype, pl.Struct)]:
        rows = rows.unnest(nested, separator=".")
    return rows


def open_frame(given: Any, file: File) -> Piece:
    if not isinstance(given, pl.DataFrame | pl.LazyFrame):
        try:
            given = _through_arrow(given)
        except (TypeError, ValueError, OverflowError, NotImplementedError, pl.exceptions.PolarsError) as error:
            raise InputError(f"Cannot read {file.path}: {str(error).rstrip('.')}.") from error
    with blaming(file.path):
        rows = flattened(given.lazy())
        return Piece.of(file, rows.collect() if isinstance(given, pl.DataFrame) else rows, "row")


def _through_arrow(given: Any) -> pl.DataFrame:
    import pyarrow

    pandas = sys.modules.get("pandas")
    if pandas and isinstance(given, pandas.DataFrame):
        if any(name is not None and name not in given.columns for name in given.index.names):
            given = given.reset_index()
        # Arrow refuses a column of Python objects that mixes 7 and "007".
        mixed = {name: "string" for name, dtype in given.dtypes.items() if dtype == "object"}
        table = pyarrow.Table.from_pandas(given.astype(mixed), preserve_index=False)
    elif hasattr(given, "__arrow_c_stream__"):
        table = pyarrow.table(given)
    else:
        raise InputError(f"Logs are paths or Polars, pandas or Arrow tables, not {type(given).__name__}.")
    for place, column in enumerate(table.schema):
        if ODD_ZONE.fullmatch(getattr(column.type, "tz", None) or ""):
            table = table.set_column(place, column.name, table[place].cast(pyarrow.timestamp(column.type.unit, "UTC")))
    return pl.DataFrame(table)
