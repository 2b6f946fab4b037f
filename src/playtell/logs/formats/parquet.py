"""Parquet files and data frames, which come with their types."""

import base64
import io
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from playtell.errors import InputError
from playtell.logs.formats.contents import Contents
from playtell.logs.sheets import FILE, LINE, File, Piece, SheetLayout, blaming

PARQUET_MAGIC = b"PAR1"
ODD_ZONE = re.compile(r"[+-]\d\d:(?!00)\d\d")
"""An offset such as +05:30, at which Polars fails or panics."""


@dataclass(frozen=True)
class Parquet(SheetLayout):
    hive_keys: tuple[str, ...] = ()
    """Only for a URL, whose files Polars lists."""

    def scan(self, pieces: Sequence[Piece], numbered: bool = False) -> pl.LazyFrame:
        locations = [piece.file.location for piece in pieces]
        rows = pl.scan_parquet(
            locations if len(locations) > 1 else locations[0],
            glob=pieces[0].file.remote,
            hive_partitioning=bool(self.hive_keys),
            hive_schema=dict.fromkeys(self.hive_keys, pl.String) or None,
            include_file_paths=FILE,
        )
        return flattened(rows.with_row_index(LINE, 1) if numbered else rows)

    def mend(self, piece: Piece) -> list[Piece]:
        with blaming(piece.file.path):
            self.scan([piece]).select(pl.all().hash().max()).collect()
        return [piece]


def open_parquet(contents: Contents) -> Piece:
    file = contents.file
    with blaming(file.path):
        source = contents.whole() if contents.packed or file.data else file.location
        if ODD_ZONE.search(
            base64.b64decode(pl.read_parquet_metadata(source).get("ARROW:schema", "")).decode("latin-1")
        ):
            import pyarrow.parquet

            return open_frame(pyarrow.parquet.ParquetFile(io.BytesIO(contents.whole())).read(), file)
        if isinstance(source, bytes):
            return Piece.of(file, flattened(pl.scan_parquet(source)).collect(), "row")
        schema = pl.scan_parquet(source, glob=False, hive_partitioning=False).collect_schema()
    return Piece(file, Parquet(tuple(schema.items()), "row"))


def open_remote_parquet(file: File) -> Piece:
    with blaming(file.path):
        first = Parquet(()).scan([Piece(file, Parquet(()))]).select(FILE).head(1).collect().to_series()
    keys = re.findall(r"/([^/=]+)=[^/]*(?=/)", "".join(first))
    return Piece(file, Parquet((), "row", hive_keys=tuple(keys)))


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
