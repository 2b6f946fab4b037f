"""How far a growing file has been read, and the whole lines that it has gained since."""

import os
import re
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from playtell.logs import TABLES, Logs, limits
from playtell.logs.importers import minecraft
from playtell.logs.sheets import DELIMITED_SUFFIXES, OWN_PATTERN, PACKED_SUFFIXES, Context, File, Snapshot
from playtell.sending.delivery import Counts

BYTES_AT_ONCE = 32 * limits.MEGABYTE
RECENT_SECONDS = 3600
"""A file that has not changed for longer is taken to be finished, and to end in a whole line."""
_OF_ROWS = (*DELIMITED_SUFFIXES, ".jsonl", ".ndjson")
_EDGE = 256
"""So many bytes at the start and before the offset show that a file still holds what was read."""
_SNIFFED_BYTES = 4096
_LAST_OPEN_VALUE = re.compile(rb'(?:^|[\n,;\t|])"(?:[^"]|"")*+\Z')
_LONGEST_OPEN_VALUE = 4096
"""In bytes. A quotation that has stayed open for longer is a stray one."""

Stamp = tuple[int, int, int]


def stamp_of(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_size, status.st_mtime_ns


def is_finished(status: os.stat_result) -> bool:
    return status.st_mtime < time.time() - RECENT_SECONDS


class Tail:
    def __init__(self, file: File, context: Context) -> None:
        self.file = file
        self.counts: Counts = {}
        self.trouble: str | None = None
        """Why the file could not be read when it last changed."""
        self.stamp: Stamp | None = None
        self.due = 0.0
        """When it may next be looked at."""
        self._context = context
        self._offset, self._edges, self._header = 0, b"", b""
        self._table: str | None = None
        self._resumable = self._was_read = False
        self._held: BinaryIO | None = None

    @property
    def has_rows(self) -> bool:
        """Whether it is a table of lines, of which any part can be read alone."""
        return self.file.suffix in _OF_ROWS

    @property
    def is_open(self) -> bool:
        return self._held is not None

    def close(self) -> None:
        if self._held:
            self._held.close()
        self._held = None

    def changes(self, keep_open: bool) -> Iterator[BinaryIO]:
        """The file, if it has changed. Before it come the last lines of one that was kept open and has been rotated."""
        if self._held:
            if self._has_changed(status := os.fstat(self._held.fileno())):
                yield self._held
            elif self.file.in_folder and is_finished(status):
                self.close()
        path = Path(self.file.path)
        if not path.exists() or not self._has_changed(path.stat()):
            return
        self.close()
        with path.open("rb") as stream:
            yield stream
            if self._offset and keep_open and os.name == "posix":  # Windows does not rename an open file.
                self._held = os.fdopen(os.dup(stream.fileno()), "rb")

    def added(self, stream: BinaryIO) -> File | None:
        """The new lines as a file, or None if they cannot be read apart from the rest."""
        if not self._resumable or self._edges != self._edges_of(stream):
            return None
        return self._lines(stream, self._offset, BYTES_AT_ONCE)

    def whole(self, stream: BinaryIO) -> File:
        """All of it, but for a line that is still being written. A large table's first part stands for it."""
        stream.seek(0)
        is_text = b"\0" not in stream.read(_SNIFFED_BYTES) and self.file.suffix != ".json"
        most = BYTES_AT_ONCE if self.has_rows and not self._was_read else None
        self._offset, self._resumable, self._was_read = 0, False, True
        if not is_text or self.file.path.lower().endswith(PACKED_SUFFIXES):
            return self.in_place(os.fstat(stream.fileno()))
        return self._lines(stream, 0, most)

    def in_place(self, status: os.stat_result) -> File:
        self.stamp = stamp_of(status)
        return replace(self.file, snapshot=Snapshot(status.st_mtime, self._context))

    def learn(self, logs: Logs) -> None:
        """From a reading of the whole file, whether its new lines will do next time."""
        own = [each for each in logs.files if each["path"] == self.file.path]
        tables, formats = {each["table"] for each in own}, {each.get("format") for each in own}
        if not (self._offset and own and all(name in TABLES and TABLES[name].events for name in tables)):
            return
        if formats == {minecraft.FORMAT.name}:
            self._resumable, self._table = all(logs.tables[name].dated for name in tables & set(logs.tables)), None
        elif formats == {OWN_PATTERN} or (formats == {None} and self.has_rows):
            self._resumable, self._table = True, min(tables)
            self._header = self._header if formats == {None} else b""

    def _has_changed(self, status: os.stat_result) -> bool:
        return stamp_of(status) != self.stamp

    def _edges_of(self, stream: BinaryIO) -> bytes:
        size = min(self._offset, _EDGE)
        stream.seek(0)
        start = stream.read(size)
        stream.seek(self._offset - size)
        return start + stream.read(size)

    def _lines(self, stream: BinaryIO, start: int, most: int | None) -> File:
        status = os.fstat(stream.fileno())
        self.stamp, left = stamp_of(status), max(status.st_size - start, 0)
        limits.check_whole(self.file.path, 0 if most else left)
        stream.seek(start)
        data = stream.read(min(left, most or left))
        data = data[: _end_of_rows(data) if self.file.suffix in DELIMITED_SUFFIXES else data.rfind(b"\n") + 1]
        if most and left > most and data:
            self.stamp = None
        if not start:
            self._header = data[: data.find(b"\n") + 1] if self.file.suffix in DELIMITED_SUFFIXES else b""
        self._offset = start + len(data)
        self._edges = self._edges_of(stream)
        snapshot = Snapshot(status.st_mtime, self._context, continued=start > 0)
        if not start:
            return replace(self.file, data=data, snapshot=snapshot)
        return replace(self.file, data=data and self._header + data, snapshot=snapshot, table=self._table)


def _end_of_rows(data: bytes) -> int:
    """A quoted value may hold line breaks, so a last row whose quotation is open is not yet whole."""
    end = data.rfind(b"\n") + 1
    if data.count(b'"', 0, end) % 2 == 0:
        return end
    opening = _LAST_OPEN_VALUE.search(data, max(end - _LONGEST_OPEN_VALUE, 0), end)
    return data.rfind(b"\n", 0, opening.start() + 1) + 1 if opening else end
