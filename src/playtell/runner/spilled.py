"""Rows in Arrow files, which are mapped and not read: a pass that touches few rows or columns costs next to nothing."""

import ctypes
import io
import mmap
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

MAPPED_FILES_ARE_LOCKED = sys.platform == "win32"
"""Windows deletes no file while any of it is mapped, and one string in a result would keep it so."""


class Slice(NamedTuple):
    """Some record batches of an Arrow file."""

    path: Path
    first: int = 0
    end: int | None = None


def write_in_batches(path: Path, rows: pl.DataFrame, starts: np.ndarray) -> None:
    """Each batch lies together in the file, so that reading one brings no pages of the others into memory."""
    whole = rows.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
    batch = pa.record_batch([column.combine_chunks() for column in whole.columns], whole.schema)
    with pa.ipc.new_file(str(path), whole.schema) as writer:
        for first, end in pairwise(starts):
            writer.write_batch(batch[first:end])


@contextmanager
def mapped(pieces: list[Slice], columns: list[str] | None = None) -> Iterator[pl.DataFrame]:
    """The rows, in one chunk. They stay valid afterwards, but the pages that were touched leave memory."""
    files = [_map(piece.path) for piece in pieces]
    tables = [_batches(pa.ipc.open_file(file), piece) for file, piece in zip(files, pieces, strict=True)]
    table = pa.concat_tables(tables, promote_options="permissive")
    rows = pl.DataFrame(table.select(columns) if columns else table)
    if MAPPED_FILES_ARE_LOCKED:
        rows = _copied(rows)
        del files, tables, table
        yield rows
        return
    yield rows
    if hasattr(mmap, "MADV_DONTNEED"):  # or one string in a result would keep all of them there
        madvise = ctypes.CDLL(None).madvise
        for file in files:
            madvise(ctypes.c_void_p(file.address), ctypes.c_size_t(file.size), mmap.MADV_DONTNEED)


def _batches(file: pa.ipc.RecordBatchFileReader, piece: Slice) -> pa.Table:
    return pa.Table.from_batches(
        map(file.get_batch, range(file.num_record_batches)[piece.first : piece.end]), file.schema
    )


def _copied(rows: pl.DataFrame) -> pl.DataFrame:
    """Sharing no buffer. A clone or a rechunk would still point at the file's strings."""
    data = io.BytesIO()
    rows.write_ipc_stream(data)
    return pl.read_ipc_stream(data.getvalue()).rechunk()


def _map(path: Path) -> pa.Buffer:
    with pa.memory_map(str(path)) as file:  # the mapping outlasts the descriptor, of which a process has few
        return file.read_buffer()


def delete(paths: Iterable[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
