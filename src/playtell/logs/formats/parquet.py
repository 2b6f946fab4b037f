"""Parquet files, which come with their types."""

import base64
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from playtell.logs import limits
from playtell.logs.contents import Contents
from playtell.logs.formats.frames import ODD_ZONE, flattened, open_frame
from playtell.logs.queries import REFUSALS, blaming
from playtell.logs.sheets import FILE, LINE, File, Layout, Piece

PARQUET_MAGIC = b"PAR1"
_WORTH_DICTIONARIES = 4 * limits.MEGABYTE
"""A smaller file is gone through sooner than its dictionaries are fetched."""
_CODE_BYTES = 4
_MOST_DISTINCT = 500_000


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
