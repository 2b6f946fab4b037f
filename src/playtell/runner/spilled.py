"""Rows in Arrow files, which are mapped and not read: a pass that touches few rows or columns costs next to nothing."""

import ctypes
import io
import mmap
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pyarrow as pa

MAPPED_FILES_ARE_LOCKED = sys.platform == "win32"
"""Windows deletes no file while any of it is mapped, and one string in a result would keep it so."""


class Slice(NamedTuple):
    """Some rows of an Arrow file."""

    path: Path
    first: int = 0
    rows: int | None = None


@contextmanager
def mapped(pieces: list[Slice], columns: list[str] | None = None) -> Iterator[pl.DataFrame]:
    """The rows, in one chunk. They stay valid afterwards, but the pages that were touched leave memory."""
    files = [_map(piece.path) for piece in pieces]
    tables = [pa.ipc.open_file(file).read_all().slice(*piece[1:]) for file, piece in zip(files, pieces, strict=True)]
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
