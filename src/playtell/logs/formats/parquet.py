"""Parquet files and data frames, which come with their types."""

import base64
import io
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from playtell.errors import InputError
from playtell.logs import limits
from playtell.logs.formats.contents import Contents
from playtell.logs.sheets import FILE, LINE, REFUSALS, File, Layout, Piece, blaming

PARQUET_MAGIC = b"PAR1"
_WORTH_DICTIONARIES = 4 * limits.MEGABYTE
"""A smaller file is gone through sooner than its dictionaries are fetched."""
_CODE_BYTES = 4
_MOST_DISTINCT = 500_000

ODD_ZONE = re.compile(r"[+-]\d\d:(?!00)\d\d")
"""An offset such as +05:30, at which Polars fails or panics."""


@dataclass(frozen=True)
class Parquet(Layout):
    hive_keys: tuple[str, ...] = ()
    """Only for a URL, whose files Polars lists."""

    def scan(self, pieces: Sequence[Piece], numbered: bool = False) -> pl.LazyFrame:
        rows = pl.scan_parquet(
            _sources(pieces),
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

    def distinct(self, pieces: Sequence[Piece], name: str) -> pl.Series | None:
        if (name, pl.String()) not in self.schema or any(piece.file.remote for piece in pieces):
            return None
        if sum(Path(piece.file.location).stat().st_size for piece in pieces) < _WORTH_DICTIONARIES * len(pieces):
            return None
        values = pl.Series(dtype=pl.String)
        with suppress(*REFUSALS, NotImplementedError):  # The pass over the rows will name the damage.
            for more in (each for piece in pieces for each in _dictionaries(piece.file.location, name)):
                if more is None or len(values) > _MOST_DISTINCT:
                    return None
                values = values.append(more).unique()
            return values
        return None


def _dictionaries(location: str, name: str) -> Iterator[pl.Series | None]:
    """Each row group's dictionary for a column of text, and None if it has so many values that nothing is saved."""
    import pyarrow.parquet

    stored = pyarrow.parquet.ParquetFile(location, read_dictionary=[name])
    place = [column.path for column in stored.schema].index(name)
    for number in range(stored.num_row_groups):
        chunk = stored.metadata.row_group(number).column(place)
        if chunk.total_uncompressed_size > min(_CODE_BYTES * chunk.num_values, limits.LINE_BYTES):
            yield None
        for coded in stored.read_row_group(number, [name], use_threads=False)[0].chunks:
            yield pl.Series(coded.dictionary).extend_constant(None, min(coded.null_count, 1))


def _sources(pieces: Sequence[Piece]) -> str | list[str]:
    return [piece.file.location for piece in pieces] if len(pieces) > 1 else pieces[0].file.location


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
