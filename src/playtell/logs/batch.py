"""Rows that arrive a few at a time. A batch is taken whole or refused whole, so that its sender can correct it."""

import io
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from operator import attrgetter
from typing import Any

import msgspec
import polars as pl

from playtell.errors import InputError
from playtell.logs import limits
from playtell.logs.accounting import Lines
from playtell.logs.formats.contents import Contents
from playtell.logs.formats.json_rows import open_json
from playtell.logs.formats.parquet import PARQUET_MAGIC, open_frame, open_parquet
from playtell.logs.labels import with_label_column
from playtell.logs.schema import DTYPES, LABELS, TABLES, Source, Table, table_named
from playtell.logs.settings import Reading
from playtell.logs.sheets import OURS, File, NoTableError, Piece, Sheet, blaming
from playtell.logs.tables.join import join_accounts
from playtell.logs.tables.names import candidates
from playtell.logs.tables.recognise import recognise
from playtell.logs.tables.typed import type_sheet
from playtell.logs.values.columns import Casts

_NAME = "the batch"
_READING = Reading()

_JSON_TYPES: dict[str, Any] = {"text": str, "word": str, "number": float, "time": float | str, "flag": bool}
_ISO_DAY = re.compile(r"\d{4}-")
_DOUBT = f"{OURS}doubt"


def read_batch(table: str, body: bytes | Any, reading: Reading = _READING) -> Source:
    """Type a JSON array, JSON Lines, Parquet or a data frame as `table`. The error names the first bad row.

    Messages without text are left out. Rows that repeat an `event_id` are kept, for the caller to judge.
    """
    kind = table_named(table)
    with blaming(_NAME):
        if isinstance(body, bytes) and (usual := read_usual(kind, body)):
            return usual
        piece = _opened(body, reading) if isinstance(body, bytes) else open_frame(body, File(_NAME, reading))
        if piece is None:
            columns = {column: DTYPES[kind.columns[column]] for column in ("account", *kind.required)}
            return Source(pl.LazyFrame(schema=columns), 0)
        part = type_sheet(_as_labels(Sheet.of([piece])) if kind is LABELS else Sheet.of([piece]), kind)
        if part.unusable:
            raise InputError(f"Cannot use {Lines.of([part]).examples[0]}.")
        return join_accounts([part])[0] if kind.open else Source(part.frame.collect().lazy(), part.height, part.dated)


def without_column(body: bytes, name: str) -> tuple[bytes | pl.DataFrame, pl.Series | None]:
    """A batch for `read_batch`, and the counts that it has under this name, if it is Parquet."""
    if not body.startswith(PARQUET_MAGIC):
        return body, None
    with blaming(_NAME):
        rows = Sheet.of([_opened_parquet(body, _READING)]).frame.select(~pl.selectors.starts_with(OURS)).collect()
        return rows.drop(name, strict=False), rows[name].cast(pl.UInt32).fill_null(0) if name in rows.columns else None


def _as_labels(sheet: Sheet) -> Sheet:
    """Any rows with accounts would pass for a ban list, so events that were sent to the wrong address are refused."""
    sheet = with_label_column(sheet)
    if "label" not in candidates(sheet.columns, LABELS, sheet.reading):
        with suppress(NoTableError):
            if (table := recognise(sheet)) and table.events:
                raise InputError(f"The batch looks like {table.name}: if it is a ban list, add the label banned.")
    return sheet


def _opened(body: bytes, reading: Reading) -> Piece | None:
    if body.startswith(PARQUET_MAGIC):
        return _opened_parquet(body, reading)
    contents = Contents(File(_NAME, reading, data=body))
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


def _opened_parquet(body: bytes, reading: Reading) -> Piece:
    _check_parquet(body)
    piece = open_parquet(Contents(File(_NAME, reading, data=body)))
    # A long text that repeats is stored once, and so is not in the file's own count.
    texts = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String).str.len_bytes().cast(pl.Int64).sum()
    _check_size(0, Sheet.of([piece]).frame.select(pl.sum_horizontal(0, texts)).collect().item())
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


def read_usual(table: Table, body: bytes) -> Source | None:
    """The same rows as the general way gives, or None on any doubt."""
    usual = Usual.of(table, body)
    return Usual.typed([usual]) if usual else None


@dataclass(frozen=True)
class Usual:
    """JSON rows in playtell's own columns, decoded but not yet checked."""

    table: str
    columns: dict[str, tuple[Any, ...]]
    times: tuple[tuple[str, Any], ...]
    """The `_shape` of each column of times."""

    @classmethod
    def of(cls, table: Table, body: bytes) -> "Usual | None":
        if not table.events or table.open:
            return None
        try:
            of_array, of_lines = _decoders(table.name)
            records = of_array.decode(body) if body.lstrip().startswith(b"[") else of_lines.decode_lines(body)
        except (msgspec.MsgspecError, ValueError, RecursionError):
            return None
        if not records:
            return None
        every = ((name, tuple(map(attrgetter(name), records))) for name in table.columns)
        columns = {name: values for name, values in every if values[0] or values.count(None) < len(values)}
        kinds = table.columns
        return cls(table.name, columns, tuple((n, _shape(v[0])) for n, v in columns.items() if kinds[n] == "time"))

    @property
    def height(self) -> int:
        return len(self.columns["account"])

    @property
    def layout(self) -> tuple[str, tuple[str, ...], tuple[tuple[str, Any], ...]]:
        return self.table, tuple(self.columns), self.times

    @staticmethod
    def typed(alike: Sequence["Usual"]) -> Source | None:
        """Batches of one `layout`, each read as it would be alone. None on any doubt about any."""
        first = alike[0]
        if (plan := _plan(*first.layout)) is None:
            return None
        joined = {name: tuple(chain.from_iterable(each.columns[name] for each in alike)) for name in first.columns}
        try:
            rows = pl.DataFrame([_series(TABLES[first.table], name, values) for name, values in joined.items()])
        except (ValueError, TypeError):
            return None
        typed = rows.lazy().select(plan).collect(engine="in-memory")
        return None if typed.drop_in_place(_DOUBT).any() else Source(typed.lazy(), len(typed), "time" in first.columns)


def _series(table: Table, name: str, values: tuple[Any, ...]) -> pl.Series:
    is_written_time = table.columns[name] == "time" and isinstance(values[0], str)
    return pl.Series(name, values, pl.String if is_written_time else DTYPES[table.columns[name]])


def _shape(time: str | float | None) -> str | float | None:
    """A time that is written like this one, and is the same for every batch from one sender."""
    if isinstance(time, str):
        return re.sub(r"\d", "1", time) if _ISO_DAY.match(time) else None
    return time and float(f"{time:.0e}")


@lru_cache
def _decoders(name: str) -> tuple[msgspec.json.Decoder[Any], msgspec.json.Decoder[Any]]:
    table = TABLES[name]
    fields = [
        (column, _JSON_TYPES[kind])
        if column in ("account", *table.required)
        else (column, _JSON_TYPES[kind] | None, None)
        for column, kind in table.columns.items()
    ]
    row: Any = msgspec.defstruct(name, fields, forbid_unknown_fields=True, gc=False)
    return msgspec.json.Decoder(list[row]), msgspec.json.Decoder(row)


@lru_cache
def _plan(name: str, columns: tuple[str, ...], times: tuple[tuple[str, Any], ...]) -> list[pl.Expr] | None:
    """The quick casts, and whether any fails. Undated times need the general way's checks."""
    table = TABLES[name]
    example = pl.DataFrame([_series(table, column, (dict(times).get(column),)) for column in columns])
    casts = Casts(Sheet.of([Piece.of(File(name, Reading()), example)]), table)
    quick = {column: cast for column in table.columns if column in casts.raw and (cast := casts.quick(column))}
    if len(quick) < len(casts.raw) or not all(quick[column].dated for column, _ in times):
        return None
    doubt = pl.any_horizontal(cast.fails for cast in quick.values()).any()
    return [*(cast.value.alias(column) for column, cast in quick.items()), doubt.alias(_DOUBT)]
