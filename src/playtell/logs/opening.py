"""Open each file by its format."""

import re
from collections.abc import Sequence

from playtell import progress
from playtell.logs.formats.contents import Contents
from playtell.logs.formats.delimited import open_delimited, open_remote_delimited, starts_with_header
from playtell.logs.formats.excel import open_workbook
from playtell.logs.formats.json_rows import open_json
from playtell.logs.formats.parquet import PARQUET_MAGIC, open_parquet, open_remote_parquet
from playtell.logs.importers import open_lines
from playtell.logs.importers.recordings import Recording, open_recordings, recording_of
from playtell.logs.sheets import EMPTY, File, NoTableError, Piece

_DELIMITED = (".csv", ".tsv", ".tab", ".psv")
_PARQUET = (".parquet", ".pq", ".parq")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_JSON = (".json", ".jsonl", ".ndjson")
_RECORDINGS = (".sc2replay", ".dem")
_TEXT = ("", ".txt", ".log", ".weechatlog")
_NEVER_LOGS = (".md", ".html", ".toml", ".playtell", ".pdf", ".png", ".py")
_OPENS_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[{\]])')


def open_files(found: Sequence[File | Piece], skipped: list[dict[str, str]]) -> list[Piece]:
    """The rows of each file, in order. Files that hold none are added to `skipped`."""
    pieces: list[Piece] = []
    recordings: list[Recording] = []
    with progress.stage("Opening the files", len(found)) as advance:
        for each in found:
            try:
                opened = _open(each) if isinstance(each, File) else [each]
            except NoTableError as why:
                skipped.append({"path": (each if isinstance(each, File) else each.file).path, "why": str(why)})
            else:
                if isinstance(opened, Recording):
                    recordings.append(opened)
                else:
                    pieces += opened
            advance()
    return pieces + open_recordings(recordings, skipped)


def _open(file: File) -> list[Piece] | Recording:
    suffix = file.suffix
    if file.remote:
        return [open_remote_delimited(file) if suffix in _DELIMITED else open_remote_parquet(file)]
    known = suffix in (*_DELIMITED, *_PARQUET, *_WORKBOOKS, *_JSON, *_RECORDINGS, *_TEXT) or suffix[1:].isdigit()
    if suffix in _NEVER_LOGS or (file.in_folder and not known):
        raise NoTableError(f"playtell does not read {suffix} files")
    if recording := recording_of(file):
        return recording
    contents = Contents(file)
    if not contents.head:
        raise NoTableError(EMPTY)
    if suffix in _PARQUET or contents.head.startswith(PARQUET_MAGIC):
        return [open_parquet(contents)]
    if suffix in _WORKBOOKS or (contents.head.startswith(b"PK\3\4") and b"xl/" in contents.head):
        return open_workbook(contents)
    if not contents.head_text.strip():
        raise NoTableError(EMPTY)
    if suffix in _JSON or _OPENS_JSON.match(contents.head_text):
        return open_json(contents)
    if suffix not in _DELIMITED and not starts_with_header(contents) and (lines := open_lines(contents)):
        return [lines]
    return [open_delimited(contents, surely=suffix in _DELIMITED or file.table is not None)]
