"""From files, folders, globs and URLs to a list of files."""

import glob
import os
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote

from playtell.errors import InputError
from playtell.files import earlier_outputs
from playtell.logs import limits
from playtell.logs.settings import SETTINGS_FILE, FolderSettings, Reading
from playtell.logs.sheets import OWN_FINDINGS, URL, File

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class Finder:
    """Finds each file once, however often it is named."""

    def __init__(self, reading: Reading, skipped: list[dict[str, str]], scanned: Iterable[str]) -> None:
        self._reading = reading
        self._skipped = skipped
        self._seen: set[tuple[object, str | None]] = set()
        self._scanned = {_identity(Path(path)) for path in scanned if Path(path).is_file()}
        self._settings = cache(lambda folder: FolderSettings(folder, reading))
        self._outputs = cache(earlier_outputs)

    def files(self, given: str, table: str | None) -> list[File]:
        try:
            return list(self._named(given, table))
        except OSError as error:
            raise InputError(f"Cannot read {error.filename or given}: {error.strerror}.") from error

    def _named(self, given: str, table: str | None) -> Iterator[File]:
        if given == "-":
            yield self._piped("standard input", sys.stdin.buffer, self._reading, table)
        elif URL.match(given):
            if self._is_new(given, table):
                yield File(given, self._reading, table)
        else:
            expanded = os.path.expanduser(given)  # noqa: PTH111 (a Path would respell what the user typed)
            matches = [given] if os.path.lexists(given) else glob.glob(expanded, recursive=True)  # noqa: PTH207
            if not matches:
                raise InputError(f"There is no file or folder {given}.")
            for match in sorted(matches, key=_natural):
                if Path(match).is_dir():
                    yield from self._folder(match, Path(match), table)
                else:
                    yield from self._file(match, None, table)

    def _folder(self, folder: str, root: Path, table: str | None) -> Iterator[File]:
        if not self._is_new(Path(folder).resolve(), table):
            return
        for entry in sorted(os.scandir(folder), key=lambda entry: _natural(entry.name)):
            if entry.is_dir() and "=" in entry.name:
                yield from self._folder(entry.path, root, table)
            elif entry.name.startswith((".", "~$", "_SUCCESS")) or entry.name == SETTINGS_FILE:
                continue
            elif entry.is_file():
                yield from self._file(entry.path, root, table)
            else:
                why = "a subfolder, which is read only when it is named" if entry.is_dir() else "not an ordinary file"
                self._skipped.append({"path": entry.path, "why": why})

    def _file(self, given: str, root: Path | None, table: str | None) -> Iterator[File]:
        path = Path(given)
        identity, folder = _identity(path), path.parent
        if not self._is_new(identity, table):
            return
        if identity in self._scanned or path.name in self._outputs(folder):
            why = "it is also among the logs to scan" if identity in self._scanned else OWN_FINDINGS
            self._skipped.append({"path": given, "why": why})
            return
        partitions: dict[str, str | None] = {}
        while "=" in folder.name:
            key, _, value = folder.name.partition("=")
            partitions[key] = None if value == _HIVE_NULL else unquote(value)
            folder = folder.parent
        reading = self._settings(root or folder).reading(path.name)
        if path.is_file():
            yield File(given, reading, table, root is not None, partitions)
        else:
            with path.open("rb") as pipe:
                yield self._piped(given, pipe, reading, table)

    def _piped(self, name: str, pipe: BinaryIO, reading: Reading, table: str | None) -> File:
        data = bytearray()
        while block := pipe.read(limits.MEGABYTE):
            data += block
            limits.check_whole(name, len(data))
        return File(name, reading, table, data=bytes(data))

    def _is_new(self, identity: object, table: str | None) -> bool:
        new = (identity, table) not in self._seen
        self._seen.add((identity, table))
        return new


def _identity(path: Path) -> object:
    status = path.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()


def _natural(name: str) -> list[str]:
    """Sorts part-2 before part-10."""
    return [part.zfill(24) if part.isdigit() else part for part in re.split(r"(\d+)", name)] + [name]
