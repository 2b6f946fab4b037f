"""Rows as a file gives them, before anything is known about their meaning."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath

import polars as pl

from playtell.errors import InputError
from playtell.logs.settings import Query, Reading
from playtell.memo import cached_property
from playtell.scratch import ScratchFolder

OURS = "__playtell_"
"""Starts the name of each column that is not the user's data."""
FILE = f"{OURS}file"
LINE = f"{OURS}line"
PROBLEM = f"{OURS}problem"
"""Why the row cannot be used, where the parser already knows."""
NO_EVENT = f"{OURS}no_event"
"""Not null in a row that an importer knows to hold no event, such as a server's notice."""
EXCUSED = f"{OURS}excused"
"""True in a row with a `PROBLEM` that no correction or option could mend. It is counted, and never stops the run."""

SAMPLE_ROWS = 1_000
DELIMITED_SUFFIXES = (".csv", ".tsv", ".tab", ".psv")
PACKED_SUFFIXES = (".gz", ".zst", ".zstd", ".xz", ".bz2")
URL = re.compile(r"[a-z][a-z0-9]+://")
_QUERY = re.compile(r"\?\S*=\S*")
OWN_PATTERN = "your pattern"
"""The format of a log that is read by the `pattern` of its settings."""
EMPTY, NO_ROWS = "it is empty", "it has no rows"
NO_TEXT = "it has no messages with text"
NOTHING_YET = (EMPTY, NO_ROWS, NO_TEXT)
OWN_FINDINGS = "it holds playtell's own findings"

Collect = Callable[[pl.LazyFrame], pl.DataFrame]
REFUSALS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError)
"""What Polars and Arrow raise for a file that they cannot read."""

_collect: ContextVar[Collect] = ContextVar("collect", default=pl.LazyFrame.collect)


class NoTableError(InputError):
    """Why a file holds nothing to read. It is skipped if other files do."""


class Context(dict[Hashable, pl.DataFrame]):
    """What an importer keeps of the lines that it has seen, to understand later ones without reading them again."""


@dataclass(frozen=True)
class Snapshot:
    """A file as it was at one moment, while it is being followed."""

    saved: float
    context: Context
    continued: bool = False
    """It holds only the lines after those of the snapshot before."""


@dataclass(frozen=True)
class File:
    path: str
    """As the user gave it."""
    reading: Reading
    table: str | None = None
    """The table that the caller says it is."""
    in_folder: bool = False
    partitions: Mapping[str, str | None] = field(default_factory=dict)
    data: bytes | None = None
    """The contents, where they came through a pipe or are a `snapshot`."""
    query: str = ""
    """What follows the path in a URL. It may be a signature that grants access, so it is never shown."""
    source: Query | None = None
    """Where the rows are in a database, and `path` only names them."""
    snapshot: Snapshot | None = None

    @property
    def remote(self) -> bool:
        return bool(URL.match(self.path))

    @cached_property
    def location(self) -> str:
        """The value of `FILE`: a path that also holds for a worker in another folder."""
        return self.path + self.query if self.remote else str(Path(self.path).absolute())

    @property
    def folder(self) -> PurePath:
        return PurePath(self.location).parent

    @cached_property
    def _unpacked_name(self) -> PurePath:
        path = PurePath(self.path)
        return path.with_suffix("") if path.suffix.lower() in PACKED_SUFFIXES else path

    @property
    def stem(self) -> str:
        return self._unpacked_name.stem

    @property
    def suffix(self) -> str:
        return self._unpacked_name.suffix.lower()


@dataclass(frozen=True)
class SheetLayout:
    """What the files of one sheet have in common. Rows of this plain layout are held in memory."""

    schema: tuple[tuple[str, pl.DataType], ...]
    counted_in: str = "line"
    format: str | None = None
    """The name of the importer that made the rows, or that will."""

    def scan(self, pieces: Sequence["Piece"], numbered: bool = False) -> pl.LazyFrame:
        """The rows, with `FILE`. `numbered` asks for the `LINE` of one file's rows too."""
        held = [piece.rows for piece in pieces if piece.rows is not None]
        if len(held) == 1:
            return held[0].lazy().with_columns(pl.lit(pieces[0].file.location).alias(FILE))
        frames = [rows.lazy().collect() for rows in held]
        locations = pl.DataFrame({FILE: [each.file.location for each in pieces], "rows": [len(f) for f in frames]})
        repeated = locations.filter(pl.col("rows") > 0).select(pl.col(FILE).repeat_by("rows").explode())
        return pl.concat(frames, rechunk=True).with_columns(repeated).lazy()

    def mend(self, piece: "Piece") -> list["Piece"]:
        """Read a file again, slowly and tolerantly, after Polars has refused it."""
        return [piece]


@dataclass(frozen=True)
class Piece:
    """One file, or one worksheet or list in it."""

    file: File
    layout: SheetLayout
    rows: pl.DataFrame | pl.LazyFrame | None = None
    title: str = ""
    """The name of the worksheet or list."""
    text_bytes: int = 0
    """How much text each scan of the file has to parse."""
    scratch: ScratchFolder | None = None
    """Holds the `rows`, for as long as it is referred to."""

    @classmethod
    def of(
        cls,
        file: File,
        rows: pl.DataFrame | pl.LazyFrame,
        counted_in: str = "line",
        format: str | None = None,
        scratch: ScratchFolder | None = None,
    ) -> "Piece":
        if LINE not in rows.collect_schema():
            rows = rows.with_row_index(LINE, 1)
        return cls(file, SheetLayout(tuple(rows.collect_schema().items()), counted_in, format), rows, scratch=scratch)


Step = Callable[[pl.LazyFrame], pl.LazyFrame]


@dataclass(frozen=True)
class Sheet:
    """Files that are alike, read as one: ten thousand daily files cost one query."""

    pieces: Sequence[Piece]
    reading: Reading
    table: str | None
    format: str | None
    steps: tuple[Step, ...] = ()
    notes: tuple[str, ...] = ()
    parsed: pl.DataFrame | None = None
    """The files' rows, where they are held so as to be parsed only once."""
    days_guessed: bool = False

    @classmethod
    def of(cls, pieces: Sequence[Piece]) -> "Sheet":
        file = pieces[0].file
        sheet = cls(pieces, file.reading, file.table, pieces[0].layout.format)
        if not file.partitions:
            return sheet
        values = {
            key: sheet.per_file(lambda each, key=key: each.partitions[key])  # type: ignore[misc]
            for key in file.partitions
            if key not in sheet.columns
        }
        return sheet.then(lambda rows: rows.with_columns(**values))

    @property
    def file(self) -> File:
        return self.pieces[0].file

    @property
    def layout(self) -> SheetLayout:
        return self.pieces[0].layout

    @cached_property
    def files(self) -> dict[str, File]:
        return {piece.file.location: piece.file for piece in self.pieces}

    @cached_property
    def frame(self) -> pl.LazyFrame:
        return self._shaped(self.layout.scan(self.pieces) if self.parsed is None else self.parsed.lazy())

    def held(self) -> "Sheet":
        is_text = self.pieces[0].text_bytes and self.parsed is None
        return replace(self, parsed=self.layout.scan(self.pieces).collect()) if is_text else self

    @cached_property
    def schema(self) -> pl.Schema:
        return self.frame.collect_schema()

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for name in self.schema if not name.startswith(OURS))

    @cached_property
    def sample(self) -> pl.DataFrame:
        rows = self.frame.filter(~self.marked) if self.format else self.frame
        return rows.head(SAMPLE_ROWS).collect()

    @property
    def marked(self) -> pl.Expr:
        """The rows that the parser or the importer has already set aside."""
        return pl.any_horizontal(
            False, *(pl.col(name).is_not_null() for name in (PROBLEM, NO_EVENT) if name in self.schema)
        )

    def numbered(self, location: str) -> pl.LazyFrame:
        """The rows of one file, with `LINE`."""
        if LINE in self.schema:
            return self.frame.filter(pl.col(FILE) == location)
        piece = replace(self.pieces[0], file=self.files.get(location) or replace(self.file, path=location, query=""))
        return self._shaped(self.layout.scan([piece], numbered=True))

    def path(self, location: str) -> str:
        return self.files[location].path if location in self.files else _QUERY.sub("", location)

    def per_file(self, value: Callable[[File], object], dtype: type[pl.DataType] = pl.String) -> pl.Expr:
        """A column whose value depends on the file alone."""
        values = {location: value(file) for location, file in self.files.items()}
        return pl.col(FILE).replace_strict(values, default=None, return_dtype=dtype)

    def then(self, step: Step) -> "Sheet":
        return replace(self, steps=(*self.steps, step))

    def without(self, no_event: pl.Expr) -> "Sheet":
        """With these rows, too, known to hold no event."""
        earlier = pl.col(NO_EVENT).is_not_null() if NO_EVENT in self.schema else False
        return self.then(lambda rows: rows.with_columns(pl.when(no_event | earlier).then(True).alias(NO_EVENT)))

    def imported(self, format: str, table: str, /, **columns: pl.Expr) -> "Sheet":
        """The sheet as an importer understands it: these columns of this table, and no others."""
        shaped = self.then(lambda rows: rows.select(pl.selectors.starts_with(OURS), **columns))
        return replace(shaped, format=format, table=table, reading=replace(self.reading, column=()))

    def _shaped(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        for step in self.steps:
            rows = step(rows)
        return rows


def gather(pieces: Iterable[Piece], kind: Callable[[Piece], Hashable]) -> list[Sheet]:
    """Join neighbours of one kind that are alike. Joining any others would change the order of the rows."""
    runs: list[list[Piece]] = []
    latest: dict[Hashable, list[Piece]] = {}
    for piece in pieces:
        run = latest.get(key := (kind(piece), piece.layout.format))
        if run is None or _traits(run[0]) != _traits(piece):
            run = latest[key] = []
            runs.append(run)
        run.append(piece)
    return [Sheet.of(run) for run in runs]


def _traits(piece: Piece) -> tuple[object, ...]:
    file = piece.file
    # A caller's lazy frame stays lazy, and a URL may stand for many files.
    apart = file.location if file.remote or isinstance(piece.rows, pl.LazyFrame) else None
    return piece.layout, file.reading, file.table, tuple(file.partitions), piece.title, apart


def runs_here() -> bool:
    return _collect.get() is pl.LazyFrame.collect


def run(query: pl.LazyFrame) -> pl.DataFrame:
    return _collect.get()(query)


@contextmanager
def running_with(collect: Collect) -> Iterator[None]:
    token = _collect.set(collect)
    try:
        yield
    finally:
        _collect.reset(token)


@contextmanager
def blaming(path: str) -> Iterator[None]:
    try:
        yield
    except REFUSALS as error:
        cause = _QUERY.sub("", str(error)).partition("\n")[0][:200].rstrip(".")
        raise InputError(f"Cannot read {path}: {cause}.") from error
