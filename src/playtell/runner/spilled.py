"""Rows in Arrow files, which are mapped and not read: a pass that touches few rows or columns costs next to nothing."""

import ctypes
import mmap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pyarrow as pa


class Piece(NamedTuple):
    """Some rows of an Arrow file."""

    path: Path
    first: int = 0
    rows: int | None = None


@contextmanager
def mapped(pieces: list[Piece], columns: list[str] | None = None) -> Iterator[pl.DataFrame]:
    """The rows, in one chunk. They stay valid afterwards, but the pages that were touched leave memory."""
    files = [_map(piece.path) for piece in pieces]
    tables = [pa.ipc.open_file(file).read_all().slice(*piece[1:]) for file, piece in zip(files, pieces, strict=True)]
    table = pa.concat_tables(tables, promote_options="permissive")
    yield pl.DataFrame(table.select(columns) if columns else table)
    if hasattr(mmap, "MADV_DONTNEED"):  # or one string in a result would keep all of them there
        madvise = ctypes.CDLL(None).madvise
        for file in files:
            madvise(ctypes.c_void_p(file.address), ctypes.c_size_t(file.size), mmap.MADV_DONTNEED)


def _map(path: Path) -> pa.Buffer:
    with pa.memory_map(str(path)) as file:  # the mapping outlasts the descriptor, of which a process has few
        return file.read_buffer()


def delete(paths: Iterable[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
