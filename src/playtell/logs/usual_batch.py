"""A short way for the batch that a service gets many times a second: clean JSON in playtell's own column names."""

import re
from functools import lru_cache
from typing import Any

import msgspec
import polars as pl

from playtell.logs.casts import Casts
from playtell.logs.loaded import Source
from playtell.logs.reading import Reading
from playtell.logs.schema import DTYPES, TABLES, Table
from playtell.logs.sheets import OURS, File, Piece, Sheet

_JSON_TYPES: dict[str, Any] = {"text": str, "word": str, "number": float, "time": float | str, "flag": bool}
_ISO_DAY = re.compile(r"\d{4}-")
_DOUBT = f"{OURS}doubt"


def read_usual(table: Table, body: bytes) -> Source | None:
    """The same rows as the general way gives, or None on any doubt."""
    if not table.events or table.open:
        return None
    try:
        of_array, of_lines = _decoders(table.name)
        records = of_array.decode(body) if body.lstrip().startswith(b"[") else of_lines.decode_lines(body)
        columns = zip(table.columns, zip(*map(msgspec.structs.astuple, records), strict=True), strict=True)
        rows = pl.DataFrame(
            [_series(table, name, values) for name, values in columns if values.count(None) < len(values)]
        )
    except (msgspec.MsgspecError, ValueError, TypeError, RecursionError):
        return None
    times = [name for name in rows.columns if table.columns[name] == "time"]
    plan = _plan(table.name, tuple(rows.columns), tuple((name, _shape(rows[name][0])) for name in times))
    if plan is None:
        return None
    typed = rows.lazy().select(plan).collect(engine="in-memory")
    return None if typed.drop_in_place(_DOUBT).any() else Source(typed.lazy(), len(typed), "time" in times)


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
