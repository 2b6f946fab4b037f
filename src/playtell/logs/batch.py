"""Rows that arrive a few at a time. A batch is taken whole or refused whole, so that its sender can correct it."""

import io
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache, reduce
from operator import iadd
from typing import Any, TypeAlias

import msgspec
import polars as pl
import pyarrow as pa

from playtell.errors import InputError
from playtell.logs import limits
from playtell.logs.accounting import Lines
from playtell.logs.formats.contents import Contents
from playtell.logs.formats.json_rows import open_json
from playtell.logs.formats.parquet import PARQUET_MAGIC, open_frame, open_parquet
from playtell.logs.labels import with_label_column
from playtell.logs.schema import DTYPES, LABELS, TABLES, Kind, Source, Table, table_named
from playtell.logs.settings import UNITS_PER_SECOND, Reading
from playtell.logs.sheets import OURS, File, NoTableError, Piece, Sheet, blaming
from playtell.logs.tables.join import join_accounts
from playtell.logs.tables.names import candidates
from playtell.logs.tables.recognise import recognise
from playtell.logs.tables.typed import type_sheet
from playtell.logs.values.columns import WITH_PASSWORD, blanks_of
from playtell.logs.values.scalars import VOCABULARIES
from playtell.logs.values.times import EPOCH_SECONDS, MICRO

_NAME = "the batch"
_READING = Reading()

_JSON_TYPES: dict[str, Any] = {"text": str, "word": str, "number": float, "time": float | str, "flag": bool}
_ARROW_TYPES = {
    "text": pa.large_string(),
    "word": pa.large_string(),
    "number": pa.float64(),
    "time": pa.float64(),
    "flag": pa.bool_(),
}
_ODD_ENDING = re.compile(r"(?: |\.0|\+\d+)\0")
"""Of a text that may be blank, or an ID that has been through a float."""
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d{1,9})?(Z|[+-]\d\d:?\d\d)?", re.ASCII)

_Clock: TypeAlias = datetime | float | None
"""How a column's dates are written: as text that counts from this moment, or as numbers with so many to a second."""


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
    import pyarrow.parquet

    try:
        metadata = pyarrow.parquet.read_metadata(io.BytesIO(body))
        groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    except (pa.ArrowException, UnicodeError) as error:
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
    rows = usual and Usual.typed([usual])
    return Source(pl.DataFrame(rows).lazy(), rows.num_rows, "time" in rows.schema.names) if rows else None


@dataclass(frozen=True)
class Usual:
    """JSON rows in playtell's own columns, decoded but not yet checked.

    They are typed without Polars, whose fixed cost for a query is more than all the work on a thousand rows.
    """

    table: str
    columns: dict[str, list[Any]]
    clocks: tuple[tuple[str, _Clock], ...]

    @classmethod
    def of(cls, table: Table, body: bytes) -> "Usual | None":
        if not table.events or table.open:
            return None
        kinds, of_array, of_lines = _decoders(table.name)
        try:
            records = of_array.decode(body) if body.lstrip().startswith(b"[") else of_lines.decode_lines(body)
        except (msgspec.MsgspecError, ValueError, RecursionError):
            return None
        if not records:
            return None
        cells: list[Any] = reduce(iadd, map(msgspec.structs.astuple, records), [])
        every = ((name, cells[place :: len(kinds)]) for place, name in enumerate(kinds))
        columns = {name: values for name, values in every if values[0] or values.count(None) < len(values)}
        clocks = tuple((name, _clock(values[0])) for name, values in columns.items() if kinds[name] == "time")
        return cls(table.name, columns, clocks)

    @property
    def height(self) -> int:
        return len(self.columns["account"])

    @property
    def layout(self) -> Hashable:
        return self.table, tuple(self.columns), self.clocks

    @staticmethod
    def typed(alike: Sequence["Usual"]) -> pa.Table | None:
        """Batches of one `layout`, each read as it would be alone, with dated times. None on any doubt about any."""
        first, typed = alike[0], {}
        kinds, clocks = _decoders(first.table)[0], dict(first.clocks)
        for name, kind in kinds.items():
            given = "match" if name == "session" and name not in first.columns else name
            if given not in first.columns:
                continue
            values: list[Any] | None = reduce(iadd, (each.columns[given] for each in alike), [])
            if values and kind == "time":
                values = _seconds(values, clocks[name])
            if not values or (kind in ("text", "word") and not _is_plain(first.table, name)(set(values) - {None})):
                return None
            typed[name] = pa.array(values, _ARROW_TYPES[kind])
        return pa.Table.from_arrays(list(typed.values()), list(typed))


@lru_cache
def _decoders(name: str) -> tuple[Mapping[str, Kind], msgspec.json.Decoder[Any], msgspec.json.Decoder[Any]]:
    table = TABLES[name]
    fields = [
        (column, _JSON_TYPES[kind])
        if column in ("account", *table.required)
        else (column, _JSON_TYPES[kind] | None, None)
        for column, kind in table.columns.items()
    ]
    row: Any = msgspec.defstruct(name, fields, forbid_unknown_fields=True, gc=False)
    return table.columns, msgspec.json.Decoder(list[row]), msgspec.json.Decoder(row)


@lru_cache
def _is_plain(table: str, column: str) -> Callable[[set[str]], bool]:
    """Whether reading would leave all of these texts as they are."""
    if vocabulary := VOCABULARIES.get((table, column)):
        return set(vocabulary.values()).issuperset
    if TABLES[table].columns[column] == "word":
        return lambda words: all(word and word == word.strip().lower() for word in words)
    blanks = blanks_of(TABLES[table], column)
    if column == "text":
        return lambda texts: texts.isdisjoint(blanks) and not any(map(re.compile(WITH_PASSWORD).match, texts))
    return lambda texts: texts.isdisjoint(blanks) and not _ODD_ENDING.search("\0".join([*texts, ""]))


def _clock(time: str | float | None) -> _Clock:
    if isinstance(time, str):
        written = _ISO_TIME.fullmatch(time)
        return datetime(1970, 1, 1, tzinfo=UTC if written[1] else None) if written else None
    first, last = EPOCH_SECONDS
    return next((unit for unit in UNITS_PER_SECOND.values() if time and first <= time / unit <= last), None)


def _seconds(times: list[Any], clock: _Clock) -> list[float] | None:
    """If all are dates on that clock. Undated times need the general way's checks."""
    if clock is None:
        return None
    try:
        if isinstance(clock, datetime):
            seconds = [(time - clock).total_seconds() for time in map(datetime.fromisoformat, times)]
        else:
            seconds = [round(time * (MICRO / clock)) / MICRO for time in times]
    except (ValueError, TypeError, OverflowError):
        return None
    return seconds if EPOCH_SECONDS[0] <= min(seconds) and max(seconds) <= EPOCH_SECONDS[1] else None
