"""Rows as bytes: Arrow IPC messages in zstd frames. Both concatenate, so many blobs decode in one call."""

from collections.abc import Iterable
from functools import lru_cache

import polars as pl
import pyarrow as pa

_ZSTD = pa.Codec("zstd", compression_level=1)


def to_arrow(rows: pl.DataFrame) -> pa.Table:
    # Plain string columns: Polars' own string views share buffers, which would carry other rows' text along.
    return rows.to_arrow(compat_level=pl.CompatLevel.oldest()).replace_schema_metadata()


def header_of(rows: pa.Table) -> bytes:
    return rows.schema.serialize().to_pybytes()


@lru_cache
def schema_of(header: bytes) -> pa.Schema:
    return pa.ipc.read_schema(pa.py_buffer(header))


def encode(rows: pa.Table, header: bytes = b"") -> bytes:
    # Copied first, because a slice is padded with the bytes that follow it: another account's.
    message = pa.concat_batches(rows.to_batches()).serialize()
    return _ZSTD.compress(header + message.to_pybytes(), asbytes=True)


def unpack(blobs: Iterable[bytes]) -> bytes:
    return pa.CompressedInputStream(pa.BufferReader(b"".join(blobs)), "zstd").read()


def decode(blobs: Iterable[bytes], header: bytes = b"") -> pa.Table:
    """The rows of `blobs`, in order. Give the `header` that they were encoded without."""
    return pa.ipc.open_stream(header + unpack(blobs)).read_all().combine_chunks()
