"""Read paths and data frames as logs."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import polars as pl

from playtell.errors import InputError
from playtell.logs import limits
from playtell.logs.accounting import Lines, check_losses, skipped_sentences
from playtell.logs.formats.parquet import open_frame
from playtell.logs.importers import imported
from playtell.logs.labels import Labels, labels_as_input, with_label_column
from playtell.logs.opening import open_files
from playtell.logs.paths import Finder, query_behind
from playtell.logs.schema import LABELS, OWNERS, TABLES, Source, table_named
from playtell.logs.settings import SETTINGS_FILE, Reading
from playtell.logs.sheets import (
    EMPTY,
    NO_ROWS,
    NO_TEXT,
    NOTHING_YET,
    REFUSALS,
    Collect,
    File,
    NoTableError,
    Piece,
    Sheet,
    blaming,
    gather,
    running_with,
    runs_here,
)
from playtell.logs.tables.join import check_parts, join_accounts, join_events, join_labels, join_owners
from playtell.logs.tables.recognise import is_named_for_labels, named_tables, recognise
from playtell.logs.tables.span import within_span
from playtell.logs.tables.typed import Part, type_sheet
from playtell.prose import enumerated, listed
from playtell.scratch import ScratchFolder

Input = Any
"""A path, glob or URL, a Polars, pandas or Arrow table, or a list of these, or a mapping from table names to any."""


@dataclass(frozen=True)
class Logs:
    tables: dict[str, Source]
    labels: Labels | None = None
    owners: pl.DataFrame | None = None
    files: list[dict[str, Any]] = field(default_factory=list)
    """What was read: `path`, `table`, `rows`, and `columns` (playtell's name for each renamed column)."""
    skipped: list[dict[str, str]] = field(default_factory=list)
    """What was not: `path` and `why`."""
    notes: list[str] = field(default_factory=list)
    lines: Lines = field(default_factory=Lines)
    scratch: Sequence[ScratchFolder] = ()
    """Temporary files that `tables` read, and that go with the last reference to them."""

    @property
    def summary(self) -> dict[str, Any]:
        """How the reading went, as plain data."""
        notes = [*self.notes, *(self.labels.notes if self.labels else [])]
        return {"lines": asdict(self.lines), "files": self.files, "skipped": self.skipped, "notes": notes}

    @property
    def has_empty_labels(self) -> bool:
        """A ban list or a query of labels is among the logs, and names nobody."""
        empty = (each["path"] for each in self.skipped if each["why"] in (EMPTY, NO_ROWS))
        return any(query_behind(path, LABELS.name) or is_named_for_labels(File(path, Reading())) for path in empty)

    @property
    def paths(self) -> list[str]:
        """Every file that was given, whether read or skipped."""
        return [file["path"] for file in (*self.files, *self.skipped)]


def read_logs(
    inputs: Sequence[Input], reading: Reading, collect: Collect = pl.LazyFrame.collect, scanned: Sequence[str] = ()
) -> Logs:
    """`collect` runs the queries that go through whole files. `scanned` are files that a history must leave out."""
    with running_with(collect):
        reader = _Reader(inputs, reading, scanned)
        if not reader.parts.keys() & TABLES.keys():
            raise reader.nothing_read()
        logs = _joined(reader, reading)
    if not logs.tables:
        raise InputError(f"No event is left to read. {logs.notes[0]}")
    return logs


def read_any(
    inputs: Sequence[Input], reading: Reading, taken: Callable[[File], File] | None = None, whole: bool = True
) -> Logs:
    """As `read_logs`, but labels alone will do, and so will files without rows.

    Files that are being followed are each read as `taken`, and need hold nothing yet. They may not be the `whole` logs.
    """
    reader = _Reader(inputs, reading, taken=taken, whole=whole)
    is_idle = reader.skipped and all(each["why"] in NOTHING_YET for each in reader.skipped)
    if whole and not (reader.parts or taken or is_idle):
        raise reader.nothing_read()
    return _joined(reader, reading)


def find_files(inputs: Sequence[Input], reading: Reading, logs: Collection[str], troubles: set[str]) -> list[File]:
    """The local files and queries that a reading would open, if `logs` are those that hold logs."""
    finder, files = Finder(reading, [], ()), []
    for item, table in leaves(inputs, None):
        try:
            files += finder.files(os.fspath(item), table) if isinstance(item, str | os.PathLike) else []
            while deeper := finder.deeper(logs):
                files += deeper
        except InputError as error:
            troubles.add(str(error))
    return [file for file in files if not file.remote]


def leaves(item: Input, table: str | None) -> Iterator[tuple[Input, str | None]]:
    """Each single input, with the table that it is given as."""
    if isinstance(item, Mapping):
        for name, each in item.items():
            yield from leaves(each, table_named(name).name)
    elif isinstance(item, list | tuple):
        for each in item:
            yield from leaves(each, table)
    else:
        yield item, table


def _joined(reader: "_Reader", reading: Reading) -> Logs:
    check_parts([part for name in TABLES for part in reader.parts.get(name, ())])
    tables: dict[str, Source] = {}
    notes, left_out = reader.notes(), []
    for name, table in TABLES.items():
        if parts := reader.parts.get(name):
            source, more = (join_events if table.events else join_accounts)(parts)
            source, outside = within_span(source, table, reading.over(parts[0].sheet.reading))
            source = replace(source, days_guessed=any(part.sheet.days_guessed for part in parts))
            tables |= {name: source} if source.height else {}
            notes += more
            left_out += outside
    labels = join_labels(parts) if (parts := reader.parts.get(LABELS.name)) else None
    owners = join_owners(parts) if (parts := reader.parts.get(OWNERS.name)) else None
    notes = [*left_out, *notes, *reader.unused_choices()]
    return Logs(tables, labels, owners, reader.files(), reader.skipped, notes, reader.lines, reader.scratch)


def read_labels(item: Input, reading: Reading) -> Labels:
    """Read one source of labels or a list of them, a collection of banned IDs, or a mapping from IDs to labels."""
    reader = _Reader([{LABELS.name: labels_as_input(item)}], reading)
    if others := sorted(reader.parts.keys() - {LABELS.name}):
        raise InputError(f"{reader.parts[others[0]][0].sheet.file.path} holds {others[0]}, not labels.")
    if not reader.parts:
        if not reader.skipped or any(each["why"] not in (EMPTY, NO_ROWS) for each in reader.skipped):
            raise reader.nothing_read()
        # A server on which nobody has been banned yet still has its list.
        empty = listed([each["path"] for each in reader.skipped], width=None)
        return replace(
            Labels.of_nobody(), notes=[f"The labels in {empty} name nobody, so nothing is learned from them."]
        )
    labels = join_labels(reader.parts[LABELS.name])
    skipped = [f"Skipped among the labels: {sentence}." for sentence in skipped_sentences(reader.skipped)]
    unread = [f"In the labels: {note}" for note in reader.lines.notes]
    return replace(labels, notes=[*skipped, *unread, *reader.notes(), *labels.notes], files=reader.files())


class _Reader:
    def __init__(
        self,
        inputs: Sequence[Input],
        reading: Reading,
        scanned: Sequence[str] = (),
        taken: Callable[[File], File] | None = None,
        whole: bool = True,
    ) -> None:
        reading.check_names()
        self.parts: dict[str, list[Part]] = defaultdict(list)
        self.skipped: list[dict[str, str]] = []
        self.scratch: list[ScratchFolder] = []
        self._reading = reading
        self._finder = Finder(reading, self.skipped, scanned)
        self._unnamed: list[Sheet] = []
        self._given: list[str] = []
        self._typed: list[Part] = []
        """Also those of which nothing could be used."""
        found: Sequence[File | Piece] = [each for leaf in leaves(inputs, None) for each in self._found(*leaf)]
        while found or (found := self._finder.deeper(self._logs_found())):
            self._read(open_files([taken(f) if taken and isinstance(f, File) else f for f in found], self.skipped))
            found = []
        alone = whole and not self.parts.keys() & TABLES.keys()
        for sheet in self._unnamed:
            if alone or not sheet.file.in_folder:
                self._read([replace(piece, file=replace(piece.file, table="features")) for piece in sheet.pieces])
            else:
                self._skip(sheet, "it may be per-account totals: put 'features' in its name to have it read as such")
        for table in dict.fromkeys(part.table.name for part in self._typed):
            check_losses([part for part in self._typed if part.table.name == table])
        self.lines = Lines.of(self._typed)

    def notes(self) -> list[str]:
        notes = list(dict.fromkeys(note for part in self._typed for note in part.notes))
        silent = sum(part.silent for part in self._typed)
        return notes + ([f"Messages without text are left out: {silent:,}."] if silent else [])

    def files(self) -> list[dict[str, Any]]:
        return [
            {"path": path, "table": table, "rows": rows, "columns": _renamed(part)}
            | ({"format": part.sheet.format} if part.sheet.format else {})
            for table, parts in self.parts.items()
            for part in parts
            for path, rows in part.files.select("path", "rows").rows()
        ]

    def unused_choices(self) -> list[str]:
        parts = [part for parts in self.parts.values() for part in parts]
        used = {(ours, theirs.casefold()) for part in parts for ours, theirs in part.sources.items()}
        return [
            f"No file of the logs has the column {theirs!r} that was given for {ours}."
            for ours, theirs in self._reading.chosen_columns
            if theirs and (ours, theirs.casefold()) not in used and ours not in LABELS.optional
        ]

    def nothing_read(self) -> InputError:
        if self.parts:
            such = f" ({self.skipped[0]['path']} was skipped: {self.skipped[0]['why']})" if self.skipped else ""
            held = enumerated(self.parts)
            return InputError(f"The logs hold only {held}: also give the logs that they are about{such}.")
        if self.lines.not_understood:
            return InputError(f"Nothing could be read. {self.lines.notes[0]}")
        if not self.skipped:
            return InputError(f"There are no files in {', '.join(self._given) or 'the logs'}.")
        # The last reasons come from files that were opened, and so say the most.
        *others, last = sorted(self.skipped, key=lambda each: SETTINGS_FILE in each["why"])
        more = f" ({len(others):,} more skipped, and nothing else to read)" if others else ""
        return InputError(f"Cannot use {last['path']}: {last['why']}{more}.")

    def _logs_found(self) -> set[str]:
        """The paths of the files that hold what was asked for. A ban list beside the subfolders is not yet a log."""
        sheets = [
            part.sheet
            for part in self._typed
            if part.height and (part.table.name in TABLES or part.sheet.file.table == part.table.name)
        ]
        return {file.path for sheet in (*sheets, *self._unnamed) for file in sheet.files.values()}

    def _found(self, item: Input, table: str | None) -> Iterator[File | Piece]:
        if isinstance(item, File):
            yield item
        elif isinstance(item, str | os.PathLike):
            self._given.append(os.fspath(item))
            yield from self._finder.files(os.fspath(item), table)
        else:
            self._given.append(f"data frame {len(self._given) + 1}" + (f" ({table})" if table else ""))
            yield open_frame(item, File(self._given[-1], self._reading, table))

    def _read(self, pieces: Sequence[Piece]) -> None:
        self.scratch += [piece.scratch for piece in pieces if piece.scratch]
        hold = runs_here() and sum(piece.text_bytes for piece in pieces) <= limits.HELD_TEXT_BYTES
        for sheet in gather(pieces, named_tables):
            try:
                self._read_sheet(sheet, hold)
            except REFUSALS:
                mended = [each for piece in sheet.pieces for each in piece.layout.mend(piece)]
                for again in gather(mended, named_tables):
                    with blaming(again.file.path):
                        self._read_sheet(again, hold)

    def _read_sheet(self, given: Sheet, hold: bool) -> None:
        parts = []
        try:
            for sheet in imported(given):
                if (table := recognise(sheet)) is None:
                    self._unnamed.append(sheet)
                else:
                    rows = sheet.held() if hold else sheet
                    parts.append(type_sheet(with_label_column(rows) if table is LABELS else rows, table))
        except NoTableError as error:
            self._skip(given, str(error))
            return
        self._typed += parts
        for part in (part for part in parts if part.height):
            self.parts[part.table.name].append(part)
        used = pl.col("rows") + pl.col("unusable") > 0
        held = {path for part in parts for path in part.files.filter(used)["path"]}
        if parts:
            is_chat = any(part.silent or (part.sheet.format and part.table.name == "chat") for part in parts)
            empty = [file for file in given.files.values() if file.path not in held and not (file.remote and held)]
            why = NO_TEXT if is_chat else NO_ROWS
            self.skipped += [{"path": file.path, "why": why} for file in empty]

    def _skip(self, sheet: Sheet, why: str) -> None:
        for piece in sheet.pieces:
            self.skipped.append({"path": piece.file.path + (f" ({piece.title})" if piece.title else ""), "why": why})


def _renamed(part: Part) -> dict[str, str]:
    return {theirs: ours for ours, theirs in part.sources.items() if ours != theirs}
