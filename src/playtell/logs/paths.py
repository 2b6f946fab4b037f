"""From files, folders, globs and URLs to a list of files."""

import glob
import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote

from playtell.errors import InputError
from playtell.files import earlier_outputs
from playtell.logs import limits
from playtell.logs.settings import SETTINGS_FILE, FolderSettings, Query, Reading
from playtell.logs.sheets import OWN_FINDINGS, URL, File

MINECRAFT_BANS = "banned-players.json"
_OF_A_MINECRAFT_SERVER = ("logs", MINECRAFT_BANS)
"""The rest of its folder is worlds, plug-ins and lists that would pass for tables of accounts."""
_SOURCE = " [sources.{}]"
"""Follows the path of a settings file, to name one of its queries."""
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass
class _Folder:
    root: Path
    """The folder whose settings hold for it."""
    table: str | None
    files: list[File] = field(default_factory=list)
    subfolders: list[str] = field(default_factory=list)


class Finder:
    """Finds each file once, however often it is named."""

    def __init__(self, reading: Reading, skipped: list[dict[str, str]], scanned: Iterable[str]) -> None:
        self._reading = reading
        self._skipped = skipped
        self._seen: set[tuple[object, str | None]] = set()
        self._scanned = {_identity(Path(path)) for path in scanned if Path(path).is_file()}
        self._settings = cache(lambda path: FolderSettings(path, reading))
        self._outputs = cache(earlier_outputs)
        self._folders: list[_Folder] = []
        """Those whose subfolders are yet to be searched or skipped."""

    def files(self, given: str, table: str | None) -> list[File]:
        with _named_in_errors(given):
            return list(self._named(given, table))

    def deeper(self, logs: Collection[str]) -> list[File]:
        """The files in the subfolders of each folder that has no logs of its own. `logs` are the files read."""
        files: list[File] = []
        while self._folders and not files:
            folders, self._folders = self._folders, []
            for folder in folders:
                has_logs = any(file.path in logs for file in folder.files)
                for path in folder.subfolders:
                    if has_logs:
                        self._skipped.append({"path": path, "why": "a subfolder, which is read only when it is named"})
                        continue
                    with _named_in_errors(path):
                        root = Path(path) if (Path(path) / SETTINGS_FILE).is_file() else folder.root
                        files += self._folder(path, root, folder.table)
        return files

    def _named(self, given: str, table: str | None) -> Iterator[File]:
        if given == "-":
            yield self._piped("standard input", sys.stdin.buffer, self._reading, table)
        elif URL.match(given):
            if self._is_new(given, table):
                path, mark, query = given.partition("?") if given.startswith("http") else (given, "", "")
                yield File(path, self._reading, table, query=mark + query)
        else:
            expanded = os.path.expanduser(given)  # noqa: PTH111 (a Path would respell what the user typed)
            matches = [given] if os.path.lexists(given) else glob.glob(expanded, recursive=True)  # noqa: PTH207
            if not matches:
                raise InputError(f"There is no file or folder {given}.")
            for match in sorted(matches, key=_natural):
                if Path(match).is_dir():
                    yield from self._folder(match, Path(match), table)
                elif match.endswith(".toml") and (Path(match).name == SETTINGS_FILE or match == given):
                    yield from self._sources(match, table, named=match == given)
                else:
                    yield from self._file(match, None, table)

    def _sources(self, path: str, table: str | None, named: bool = False) -> Iterator[File]:
        """The queries of a settings file."""
        sources = self._settings(Path(path)).sources
        wanted = [name for name in sources if table in (None, name)]
        if named and not wanted:
            self._skipped.append({"path": path, "why": f"it has no section [sources.{table or 'TABLE'}]"})
        for name in wanted:
            if self._is_new((_identity(Path(path)), "source"), name):
                query, reading = sources[name]
                yield File(path + _SOURCE.format(name), reading, name, source=query)

    def _folder(self, path: str, root: Path, table: str | None) -> list[File]:
        folder = _Folder(root, table)
        self._folders.append(folder)
        folder.files += self._inside(path, folder)
        return folder.files

    def _inside(self, path: str, folder: _Folder) -> Iterator[File]:
        if not self._is_new(Path(path).resolve(), folder.table):
            return
        entries = sorted(os.scandir(path), key=lambda entry: _natural(entry.name))
        if {"server.properties", "logs"} <= {entry.name for entry in entries}:
            entries = [entry for entry in entries if entry.name in _OF_A_MINECRAFT_SERVER]
        for entry in entries:
            if entry.is_dir() and "=" in entry.name:
                yield from self._inside(entry.path, folder)
            elif entry.name == SETTINGS_FILE:
                yield from self._sources(entry.path, folder.table)
            elif entry.name.startswith((".", "~$", "_SUCCESS")):
                continue
            elif entry.is_file():
                yield from self._file(entry.path, folder.root, folder.table)
            elif entry.is_dir():
                folder.subfolders.append(entry.path)
            else:
                self._skipped.append({"path": entry.path, "why": "not an ordinary file"})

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
        reading = self._settings((root or folder) / SETTINGS_FILE).reading(path.relative_to(root or folder))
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


def query_behind(path: str, table: str) -> Query | None:
    """The table's query, if that is what this path of a file that was read names."""
    settings = path.removesuffix(_SOURCE.format(table))
    source = FolderSettings(Path(settings), Reading()).sources.get(table) if settings != path else None
    return source[0] if source else None


@contextmanager
def _named_in_errors(given: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or given}: {error.strerror}.") from error


def _identity(path: Path) -> object:
    status = path.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()


def _natural(name: str) -> list[str]:
    """Sorts part-2 before part-10."""
    return [part.zfill(24) if part.isdigit() else part for part in re.split(r"(\d+)", name)] + [name]
