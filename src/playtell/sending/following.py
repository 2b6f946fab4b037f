"""Sending what logs gain, for as long as they are written.

The first round reads everything together, as a scan does. After that each file is read by itself when it changes.
"""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

import polars as pl

from playtell.errors import InputError
from playtell.jobs import with_labels
from playtell.logs import TABLES, Input, Labels, Logs, Reading, limits, read_labels, skipped_sentences
from playtell.logs.accounting import on_one_line
from playtell.logs.labels import labels_as_input
from playtell.logs.read import find_files, read_any
from playtell.logs.schema import LABELS
from playtell.logs.sheets import NOTHING_YET, Context, File
from playtell.sending.client import LOGGER
from playtell.sending.delivery import Counts, Delivery
from playtell.sending.tails import Stamp, Tail, is_finished, stamp_of

POLL_SECONDS = 1.0
QUERY_SECONDS = 60.0
REST_FACTOR = 5
"""Reading a whole file or query is followed by a rest this many times as long."""
_MOST_OPEN_FILES = 100
_REMEMBERED_NOTICES = 1000
_FAULTS = (InputError, OSError, pl.exceptions.PolarsError)


class Follower:
    def __init__(self, inputs: Sequence[Input], labels: Input | None, reading: Reading, delivery: Delivery) -> None:
        self._inputs, self._labels, self._reading, self._delivery = inputs, labels, reading, delivery
        self._context = Context()
        self._tails: dict[str, Tail] = {}
        self._open: set[Tail] = set()
        self._gone: set[str] = set()
        """The paths that the last round no longer found."""
        self._holding_logs: set[str] = set()
        self._lists: dict[str, File] = {}
        """The files among the logs that hold labels."""
        self._list_stamps: list[Stamp | int] = []
        self._listed = _rows_of(None)
        self._room = limits.HELD_TEXT_BYTES
        self._troubles: set[str] = set()
        self._tell: Callable[[str], None] = lru_cache(_REMEMBERED_NOTICES)(
            lambda sentence: LOGGER.warning("%s", on_one_line(sentence))
        )

    def close(self) -> None:
        for tail in self._tails.values():
            tail.close()

    def read(self) -> Logs:
        """Everything that is there now."""
        return read_any(self._inputs, self._reading, self._first_look)

    def begin(self, logs: Logs, labels: Labels | None, counts: Counts) -> None:
        """Go on from the `logs` that were read, and the `labels` and rows that were sent."""
        for tail in self._tails.values():
            tail.counts = counts
            self._learn(tail, logs)
        self._listed = _rows_of(labels)

    def run(self, stop: threading.Event) -> None:
        while not stop.wait(POLL_SECONDS):
            self.poll()

    def poll(self) -> None:
        """A fault or an absence must last two rounds, since a file may be caught while it is being replaced."""
        troubles: set[str] = set()
        found = find_files(self._inputs, self._reading, self._holding_logs, troubles)
        gone = set() if troubles else self._tails.keys() - {file.path for file in found}
        for path in gone & self._gone:
            self._lists.pop(path, None)
            if not self._tails[path].is_open:
                del self._tails[path]
        self._gone = gone
        for file in found:
            self._tails[file.path] = self._tails.get(file.path) or Tail(file, self._context)
        # New files come first: a rotated log's last lines may say who speaks in the next.
        for tail in sorted(self._tails.values(), key=lambda tail: tail.stamp is not None):
            if time.monotonic() >= tail.due:
                self._look_at(tail)
            troubles |= {tail.trouble} if tail.trouble else set()
        self._relabel(troubles)
        for trouble in troubles & self._troubles:
            self._tell(trouble)
        self._troubles = troubles

    def _first_look(self, file: File) -> File:
        if file.data is not None:
            raise InputError(f"--follow needs files, and cannot follow {file.path}.")
        if file.remote:
            return file
        tail = self._tails[file.path] = Tail(file, self._context)
        if file.source:
            tail.due = time.monotonic() + QUERY_SECONDS
            return file
        status = Path(file.path).stat()
        if is_finished(status) or (tail.has_rows and self._room < 0):
            return tail.in_place(status)
        for stream in self._changes(tail):
            file = tail.whole(stream)
        self._room -= len(file.data or b"")
        return file

    def _changes(self, tail: Tail) -> Iterator[BinaryIO]:
        yield from tail.changes(keep_open=tail in self._open or len(self._open) < _MOST_OPEN_FILES)
        (self._open.add if tail.is_open else self._open.discard)(tail)

    def _look_at(self, tail: Tail) -> None:
        if tail.file.source:
            self._send_whole(tail, None)
            return
        try:
            for stream in self._changes(tail):
                if not self._send_added(tail, stream):
                    self._send_whole(tail, stream)
        except (OSError, pl.exceptions.PolarsError) as error:
            tail.trouble = f"Cannot read {tail.file.path}: {getattr(error, 'strerror', None) or 'it is damaged'}."

    def _send_added(self, tail: Tail, stream: BinaryIO) -> bool:
        """False if the whole file must be read: a few lines may not show what its dates or numbers mean."""
        if (file := tail.added(stream)) is None:
            return False
        if not file.data:
            return True
        try:
            logs = self._read(file)
        except InputError:
            return False
        if any(each["why"] not in NOTHING_YET for each in logs.skipped):
            return False
        for example in logs.lines.examples:
            self._tell(f"Not understood, in the new lines of {example}")
        tail.counts, tail.trouble = self._delivery.tables(logs, tail.counts, continued=True), None
        return True

    def _send_whole(self, tail: Tail, stream: BinaryIO | None) -> None:
        started = time.monotonic()
        try:
            logs, tail.trouble = self._read(tail.whole(stream) if stream else tail.file), None
        except _FAULTS as error:
            logs, tail.trouble = Logs({}), str(error)
        seconds, worked = time.monotonic() - started, time.process_time()
        self._learn(tail, logs)
        for sentence in skipped_sentences(each for each in logs.skipped if each["why"] not in NOTHING_YET):
            self._tell(f"Skipped {sentence}.")
        for example in logs.lines.examples:
            self._tell(f"Not understood: {example}")
        tail.counts = self._delivery.tables(logs, tail.counts)
        rest = REST_FACTOR * (seconds + time.process_time() - worked)  # Waiting for the service is no work.
        tail.due = time.monotonic() + max(rest, QUERY_SECONDS if tail.file.source else 0)

    def _read(self, file: File) -> Logs:
        """A line that is not understood is told, and stops nothing."""
        return read_any([replace(file, reading=replace(file.reading, lenient=True))], self._reading, whole=False)

    def _learn(self, tail: Tail, logs: Logs) -> None:
        tail.learn(logs)
        tables = {each["table"] for each in logs.files if each["path"] == tail.file.path}
        if tables & TABLES.keys():
            self._holding_logs.add(tail.file.path)
        if LABELS.name in tables:
            self._lists[tail.file.path] = tail.file

    def _relabel(self, troubles: set[str]) -> None:
        """Labels are read together, and only their changes are sent. A ban that has left its list is lifted."""
        missing: set[str] = set()
        files = [*self._lists.values(), *find_files([as_labels(self._labels)], self._reading, (), missing)]
        troubles |= missing
        try:
            stamps = [
                math.floor(time.monotonic() / QUERY_SECONDS) if file.source else stamp_of(Path(file.path).stat())
                for file in files
            ]
            # A list that is missing or has no bytes is being replaced.
            if missing or stamps == self._list_stamps or any(isinstance(s, tuple) and not s[1] for s in stamps):
                return
            own = read_any(list(self._lists.values()), self._reading, whole=False)
            labels = with_labels(own, None if self._labels is None else read_labels(self._labels, self._reading)).labels
        except _FAULTS as error:
            troubles.add(f"The labels stay as they were: {error}")
            return
        now, before = _rows_of(labels), self._listed
        changed = pl.concat([now.unique(), before.unique()]).unique(keep="none")["account"].implode()
        self._delivery.labels(now.filter(pl.col("account").is_in(changed)))
        self._delivery.lift_others(labels)
        self._listed, self._list_stamps = now, stamps


def as_labels(labels: Input | None) -> Input:
    return {LABELS.name: [] if labels is None else labels_as_input(labels)}


def _rows_of(labels: Labels | None) -> pl.DataFrame:
    none = pl.DataFrame(schema=dict.fromkeys(LABELS.columns, pl.String))
    return pl.concat([none, labels.as_table()], how="diagonal_relaxed") if labels else none
