"""JSON and JSON Lines. Numbers are taken as the text that they were written in, so long IDs stay exact."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import msgspec
import polars as pl

from playtell.errors import InputError
from playtell.logs import limits
from playtell.logs.formats.contents import Contents, with_stray_bytes_marked
from playtell.logs.formats.parquet import flattened
from playtell.logs.importers import exported
from playtell.logs.importers.twitter import is_page, tweets_of
from playtell.logs.sheets import (
    FILE,
    LINE,
    NO_EVENT,
    NO_ROWS,
    PROBLEM,
    REFUSALS,
    File,
    NoTableError,
    Piece,
    SheetLayout,
)

LAZY_BYTES = 8 * limits.MEGABYTE
"""Smaller files are quicker to parse once than to scan."""
_ROWS_AT_ONCE = 50_000
_OPENS_PAGE = re.compile(r'\s*\{\s*"(data|includes|meta)"\s*:\s*[\[{]')
_FEW_KEYS = 200
_SPARSEST = 20
_ONE_A_LINE = bytes.maketrans(b"\0\r\n", b"\n  ")
_NO_OBJECT = {PROBLEM: "not a JSON object"}
_decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, strict=False).decode


@dataclass(frozen=True)
class JsonLines(SheetLayout):
    def scan(self, pieces: Sequence[Piece], numbered: bool = False) -> pl.LazyFrame:
        # Polars has no switch for globs here.
        paths = ["".join(f"[{each}]" if each in "[]*?" else each for each in p.file.location) for p in pieces]
        rows = flattened(pl.scan_ndjson(paths, schema=dict(self.schema), include_file_paths=FILE))
        if not numbered:
            return rows
        lines = pl.scan_lines(pieces[0].file.location, glob=False, row_index_name=LINE, row_index_offset=1)
        return pl.concat([rows, lines.filter(pl.col("line").str.strip_chars() != "").select(LINE)], how="horizontal")

    def mend(self, piece: Piece) -> list[Piece]:
        return [_read_lines(Contents(piece.file))]


def open_json(contents: Contents) -> list[Piece]:
    file = contents.file
    try:
        if file.suffix in (".jsonl", ".ndjson") and not contents.head_text.lstrip().startswith("["):
            return [_open_lines(contents)]
        first, _, rest = contents.head_text.lstrip().partition("\n")
        if rest.strip() and isinstance(_parsed(first), dict):
            return [_open_lines(contents)]
        if (rows := _large_array(contents)) is not None:
            return [Piece.of(file, rows, "item")]
        document = _decode(contents.text(lines=False))
    except json.JSONDecodeError as error:
        # A first line may be too long for the head to show that others follow.
        if error.msg == "Extra data" and error.colno == 1 and first.startswith("{") and not rest:
            return [_open_lines(contents)]
        raise InputError(
            f"{file.path} is not valid JSON (line {error.lineno:,}, column {error.colno:,}): {error.msg}."
        ) from error
    except RecursionError as error:
        raise limits.too_deep(file.path) from error
    return _lists(file, document)


def _lists(file: File, document: Any) -> list[Piece]:
    if export := exported(document):
        if not export.rows:
            raise NoTableError(NO_ROWS)
        exempt = [{"account": account, "label": "exempt"} for account in dict.fromkeys(export.exempt) if account]
        return [
            Piece.of(replace(file, table=table), _frame(file, enumerate(rows, 1)), "message", export.format)
            for table, rows in (("chat", export.rows), ("labels", exempt))
            if rows
        ]
    if is_page(document) and "data" in document:
        document = tweets_of(document)
    elif isinstance(document, list) and all(map(is_page, document)):
        document = [tweet for page in document for tweet in tweets_of(page)]
    lists = {"": document}
    if isinstance(document, dict):
        lists = {key: value for key, value in document.items() if _holds_objects(value)} or {"": [document]}
    elif not _holds_objects(document):
        raise NoTableError(NO_ROWS if document == [] else "it holds no list of JSON objects")
    return [
        replace(Piece.of(file, _frame(file, enumerate(records, 1)), "item"), title=title)
        for title, records in lists.items()
    ]


def _holds_objects(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(each, dict) for each in value)


def _open_lines(contents: Contents) -> Piece:
    file = contents.file
    if contents.size >= LAZY_BYTES and not _OPENS_PAGE.match(contents.head_text) and contents.scannable():
        with suppress(*REFUSALS):
            if schema := _inferred(file, file.location):
                return Piece(file, JsonLines(tuple(schema.items())), text_bytes=contents.unpacked_size)
    return _read_lines(contents)


def _large_array(contents: Contents) -> pl.DataFrame | None:
    """Polars parses it several times faster than Python, once each item is on a line of its own."""
    if contents.size >= LAZY_BYTES and contents.codec == "utf-8" and contents.head.lstrip().startswith(b"["):
        with suppress(msgspec.DecodeError, *REFUSALS):
            lines = b"\0".join(msgspec.json.decode(contents.whole(), type=list[msgspec.Raw])).translate(_ONE_A_LINE)
            if schema := _inferred(contents.file, lines):
                return flattened(pl.scan_ndjson(lines, schema=schema)).collect()
    return None


def _inferred(file: File, source: str | bytes) -> pl.Schema | None:
    """From every line, since a key such as the receiver may first turn up late. None leaves the file to Python."""
    schemas = []
    for batch in pl.scan_lines(source, glob=False).collect_batches(chunk_size=_ROWS_AT_ONCE):
        line = pl.col("line")
        sizes = [line.str.len_bytes().max(), line.str.count_matches(r"[\[{]").max().alias("brackets")]
        longest, brackets = batch.select(sizes).row(0)
        limits.check_line(file.path, longest)
        if brackets > limits.NESTING:  # Polars recurses without a limit of its own.
            return None
        text = batch["line"].str.join("\n").item().encode()
        schemas.append(pl.scan_ndjson(text, infer_schema_length=None).collect_schema().to_frame())
        schemas = [pl.concat(schemas, how="diagonal_relaxed")]
        if len(flattened(schemas[0].lazy()).collect_schema()) > _FEW_KEYS:
            return None
    kinds = schemas[0].schema.items() if schemas else ()
    return pl.Schema({name: _as_text(dtype) for name, dtype in kinds if not isinstance(dtype, pl.List)})


def _as_text(dtype: Any) -> pl.DataType:
    if isinstance(dtype, pl.Struct):
        return pl.Struct({each.name: _as_text(each.dtype) for each in dtype.fields})
    return pl.String()


def _parsed(line: str) -> Any:
    try:
        return _decode(line)
    except json.JSONDecodeError:
        return None


def _unwrapped(record: Any) -> list[Any]:
    """A line may be a whole page of an API's answers."""
    return (tweets_of(record) or [{NO_EVENT: "an empty page"}]) if is_page(record) else [record]


def _read_lines(contents: Contents) -> Piece:
    lines = enumerate(contents.text().replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1)
    try:
        records = ((number, each) for number, line in lines if line.strip() for each in _unwrapped(_parsed(line)))
        return Piece.of(contents.file, _frame(contents.file, records))
    except RecursionError as error:
        raise limits.too_deep(contents.file.path) from error


def _frame(file: File, records: Iterable[tuple[int, Any]]) -> pl.DataFrame:
    frames, rest = [pl.DataFrame(schema={LINE: pl.UInt32})], iter(records)
    names: dict[str, None] = {}
    while batch := list(islice(rest, _ROWS_AT_ONCE)):
        numbers, objects = zip(*batch, strict=True)
        objects = tuple(each if isinstance(each, dict) else _NO_OBJECT for each in objects)
        columns = {}
        for name, values in _columns(file, objects, "", 1):
            names[name] = None
            limits.check_columns(file.path, len(names))
            columns[_encodable(name)] = _texts(values)
        frames.append(pl.DataFrame({LINE: pl.Series(numbers, dtype=pl.UInt32), **columns}))
    rows = pl.concat(frames, how="diagonal")
    if rows.columns == [LINE, PROBLEM]:
        raise InputError(f"{file.path} is not valid JSON Lines: line {rows[LINE][0]} is not a JSON object.")
    return with_stray_bytes_marked(rows)


def _columns(file: File, objects: Sequence[dict[str, Any]], prefix: str, depth: int) -> Iterator[tuple[str, list[Any]]]:
    """Each key's values, with dots in the names of keys inside objects. Lists are left out."""
    if depth > limits.NESTING:
        raise limits.too_deep(file.path)
    keys = dict.fromkeys(key for each in objects for key in each)
    if len(keys) > max(_FEW_KEYS, _SPARSEST * sum(map(len, objects)) / len(objects)):
        # The keys are data, such as the IDs of items, and a column for each would fill the memory.
        if prefix:
            return
        raise InputError(f"The objects in {file.path} have {len(keys):,} different keys, and share too few of them.")
    for key in keys:
        values = [each.get(key) for each in objects]
        kinds = set(map(type, values))
        if dict in kinds:
            yield from _columns(
                file, [each if type(each) is dict else {} for each in values], f"{prefix}{key}.", depth + 1
            )
        if kinds <= {str, type(None)}:
            yield prefix + key, values
        elif kinds & {str, bool}:
            yield prefix + key, [_scalar_text(value) for value in values]


def _scalar_text(value: Any) -> str | None:
    return str(value).lower() if isinstance(value, bool) else value if isinstance(value, str) else None


def _texts(values: list[str | None]) -> pl.Series:
    try:
        return pl.Series(values, dtype=pl.String)
    except (UnicodeError, TypeError):
        return pl.Series([value and _encodable(value) for value in values], dtype=pl.String)


def _encodable(text: str) -> str:
    """JavaScript cuts long messages in the middle of an emoji, and JSON can spell the half that is left."""
    return text.encode(errors="replace").decode()
