"""Open each file by its format."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePath

import polars as pl

from playtell import progress
from playtell.errors import InputError, import_extra
from playtell.logs.formats.contents import Contents, EncodingError, check_encodings
from playtell.logs.formats.delimited import is_table, open_delimited, open_remote_delimited
from playtell.logs.formats.excel import open_workbook
from playtell.logs.formats.json_rows import open_json
from playtell.logs.formats.parquet import PARQUET_MAGIC, open_parquet, open_remote_parquet
from playtell.logs.importers import line_formats
from playtell.logs.importers.lines import read_lines
from playtell.logs.importers.recordings import Recording, open_recordings, recording_of
from playtell.logs.settings import SETTINGS_FILE
from playtell.logs.sheets import DELIMITED_SUFFIXES, EMPTY, OWN_PATTERN, File, NoTableError, Piece

_PARQUET = (".parquet", ".pq", ".parq")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_JSON = (".json", ".jsonl", ".ndjson")
_KNOWN = (*DELIMITED_SUFFIXES, *_PARQUET, *_WORKBOOKS, *_JSON, ".sc2replay", ".dem")
_TEXT = ("", ".txt", ".log", ".weechatlog")
_NEVER_LOGS = (".md", ".html", ".toml", ".playtell", ".pdf", ".png", ".py")
_OPENS_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[{\]])')
_SQLITE_MAGIC = b"SQLite format 3\0"
_SQLITE = (
    f"it is an SQLite database, so say what to read in {SETTINGS_FILE} beside it, and give that folder: "
    """sources.chat = {url = 'sqlite:///FILE', query = 'SELECT * FROM chat'}"""
)


def open_files(found: Sequence[File | Piece], skipped: list[dict[str, str]]) -> list[Piece]:
    """The rows of each file, in order. Files that hold none are added to `skipped`."""
    pieces: list[Piece] = []
    recordings: list[Recording] = []
    decoded: list[Contents] = []
    undecoded: list[EncodingError] = []
    files = [each for each in found if isinstance(each, File)]
    known = _line_formats([file for file in files if not file.source])
    queried = {file.folder for file in files if file.source}
    with progress.stage("Opening the files", len(found)) as advance:
        for each in found:
            try:
                opened = _open(each) if isinstance(each, File) else [each]
                if isinstance(opened, Contents):
                    pieces += _open_text(opened, known.get(opened.file.path))
                    decoded.append(opened)
                elif isinstance(opened, Recording):
                    recordings.append(opened)
                else:
                    pieces += opened
            except NoTableError as why:
                file = each if isinstance(each, File) else each.file
                if str(why) != _SQLITE or file.folder not in queried:
                    skipped.append({"path": file.path, "why": str(why)})
            except EncodingError as error:
                undecoded.append(error)
            advance()
    check_encodings(decoded, undecoded)
    return pieces + open_recordings(recordings, skipped)


def _open(file: File) -> list[Piece] | Recording | Contents:
    """Text is left for `_open_text`."""
    suffix = file.suffix
    if file.source:
        return [import_extra("playtell.logs.formats.databases", "databases").open_query(file, file.source)]
    if file.remote:
        return [open_remote_delimited(file) if suffix in DELIMITED_SUFFIXES else open_remote_parquet(file)]
    if suffix in _NEVER_LOGS or (file.in_folder and suffix not in _KNOWN and not _is_plain_text(file)):
        contents = _if_wanted(file)
    elif recording := recording_of(file):
        return recording
    else:
        contents = Contents(file)
    if contents.head.startswith(_SQLITE_MAGIC):
        raise NoTableError(_SQLITE)
    if not contents.head:
        raise NoTableError(EMPTY)
    if suffix in _PARQUET or contents.head.startswith(PARQUET_MAGIC):
        return [open_parquet(contents)]
    if suffix in _WORKBOOKS or (contents.head.startswith(b"PK\3\4") and b"xl/" in contents.head):
        return open_workbook(contents)
    if not contents.head_text.strip():
        raise NoTableError(EMPTY)
    return contents


def _is_plain_text(file: File) -> bool:
    return file.suffix in _TEXT or file.suffix[1:].isdigit()


def _if_wanted(file: File) -> Contents:
    """A file whose name says that it is no log, if its contents say otherwise."""
    with suppress(InputError):
        contents = Contents(file)
        if contents.start.startswith((PARQUET_MAGIC, _SQLITE_MAGIC)) or _fits_pattern(contents):
            return contents
    raise NoTableError(f"playtell does not read {file.suffix} files")


def _fits_pattern(contents: Contents) -> bool:
    pattern = contents.file.reading.pattern
    return bool(pattern and pl.Series(contents.head_text.splitlines(), dtype=pl.String).str.contains(pattern).any())


def _open_text(contents: Contents, line_format: str | None) -> list[Piece]:
    file = contents.file
    is_json = file.suffix in _JSON or _OPENS_JSON.match(contents.head_text)
    # A pattern for a whole folder is not meant for the ban list in it.
    if file.reading.pattern and (
        _fits_pattern(contents) or not (is_json or file.suffix in DELIMITED_SUFFIXES or is_table(contents))
    ):
        return [read_lines(contents, OWN_PATTERN)]
    if is_json:
        return open_json(contents)
    if line_format:
        return [read_lines(contents, line_format)]
    return [open_delimited(contents, surely=file.suffix in DELIMITED_SUFFIXES or file.table is not None)]


def _line_formats(files: Sequence[File]) -> dict[str, str | None]:
    """By path, for the files that may be logs of lines. A folder's are judged together."""
    heads: dict[PurePath, dict[str, str]] = defaultdict(dict)
    for file in files:
        named = not file.in_folder and file.suffix not in _KNOWN
        if not file.remote and (named or _is_plain_text(file)) and not is_table(contents := Contents(file)):
            heads[file.folder][file.path] = contents.head_text
    return {
        path: format
        for folder in heads.values()
        for path, format in zip(folder, line_formats(list(folder.values())), strict=True)
    }
