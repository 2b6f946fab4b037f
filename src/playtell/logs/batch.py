"""Rows that arrive a few at a time. A batch is taken whole or refused whole, so that its sender can correct it."""

import io
from typing import Any

import polars as pl

from playtell.errors import InputError
from playtell.logs import limits
from playtell.logs.contents import Contents
from playtell.logs.formats.frames import open_frame
from playtell.logs.formats.json_rows import open_json
from playtell.logs.formats.parquet import PARQUET_MAGIC, open_parquet
from playtell.logs.join import join_accounts
from playtell.logs.loaded import Source
from playtell.logs.queries import blaming
from playtell.logs.reading import Reading
from playtell.logs.schema import DTYPES, table_named
from playtell.logs.sheets import File, NoTableError, Piece, Sheet
from playtell.logs.typed import type_sheet
from playtell.logs.usual_batch import read_usual

_NAME = "the batch"
_READING = Reading()


def read_batch(table: str, body: bytes | Any) -> Source:
    """Type a JSON array, JSON Lines, Parquet or a data frame as `table`. The error names the first bad row.

    Messages without text are left out. Rows that repeat an `event_id` are kept, for the caller to judge.
    """
    kind = table_named(table)
    with blaming(_NAME):
        if isinstance(body, bytes) and (usual := read_usual(kind, body)):
            return usual
        piece = _opened(body) if isinstance(body, bytes) else open_frame(body, File(_NAME, _READING))
        if piece is None:
            columns = {column: DTYPES[kind.columns[column]] for column in ("account", *kind.required)}
            return Source(pl.LazyFrame(schema=columns), 0)
        part = type_sheet(Sheet.of([piece]), kind)
        if part.unusable:
            raise InputError(f"Cannot use {part.examples[0]}.")
        return join_accounts([part])[0] if kind.open else Source(part.frame.collect().lazy(), part.height, part.dated)


def _opened(body: bytes) -> Piece | None:
    contents = Contents(File(_NAME, _READING, data=body))
    if body.startswith(PARQUET_MAGIC):
        _check_parquet(body)
        piece = open_parquet(contents)
        # A long text that repeats is stored once, and so is not in the file's own count.
        texts = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String).str.len_bytes().cast(pl.Int64).sum()
        _check_size(0, Sheet.of([piece]).frame.select(pl.sum_horizontal(0, texts)).collect().item())
        return piece
    if not contents.head_text.lstrip().startswith(("[", "{")) or contents.packed:
        raise InputError("The batch is not a JSON array, JSON Lines or Parquet.")
    if body.translate(None, b" \t\r\n") == b"[]":
        return None
    try:
        piece, *others = open_json(contents)
    except NoTableError as why:
        raise InputError(f"Cannot use {_NAME}: {why}.") from why
    if others:
        raise InputError("The batch holds several lists of rows: send one table at a time.")
    return piece


def _check_parquet(body: bytes) -> None:
    import pyarrow
    import pyarrow.parquet

    try:
        metadata = pyarrow.parquet.read_metadata(io.BytesIO(body))
        groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    except (pyarrow.ArrowException, UnicodeError) as error:
        raise InputError("The batch is damaged Parquet.") from error
    chunks = [group.column(number) for group in groups for number in range(group.num_columns)]
    _check_size(sum(chunk.num_values for chunk in chunks), sum(chunk.total_uncompressed_size for chunk in chunks))


def _check_size(values: int, size: int) -> None:
    if values > limits.BATCH_VALUES or size > limits.FREELY_UNPACKED_BYTES:
        raise InputError(
            f"The batch unpacks to more than {limits.BATCH_VALUES:,} values or "
            f"{limits.FREELY_UNPACKED_BYTES // limits.MEGABYTE} MB, which is the limit: send smaller ones."
        )
