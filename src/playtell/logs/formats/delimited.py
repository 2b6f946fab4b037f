"""CSV and its relatives. Polars scans well-formed files; Python's reader takes the rest, a line at a time."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import polars as pl

from playtell.errors import InputError
from playtell.logs import limits
from playtell.logs.formats.contents import Contents, with_stray_bytes_marked
from playtell.logs.settings import SETTINGS_FILE, setting_for
from playtell.logs.sheets import FILE, LINE, OURS, PROBLEM, File, NoTableError, Piece, SheetLayout, blaming
from playtell.logs.tables.names import (
    CONVINCING,
    ROWS_SEARCHED,
    column_names,
    familiar,
    header_row,
    known_names,
    words_in,
)

_SEPARATORS = ",\t;|"
_SURPLUS = f"{OURS}surplus"
_TOO_MANY = "more values than there are columns"
_LINE = re.compile(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n")
_QUOTED = re.compile(r'"[^"]*(?:"|$)')
_BARE_RETURN = re.compile(r"\r[^\n]")
_COMMENT = r"(^|\s)# .*"
_ROWS_AT_ONCE = 100_000
_TIMED = re.compile(r"^[^#\n]{0,24}(?<![\d:])\d\d?:\d\d(?!\d)", re.MULTILINE)
_LIST_NAME = re.compile(r"(bans?|ban(list|ned)\w*|labels)\b")
_EXAMPLE_PATTERN = r"^(?P<time>\S+ \S+) (?P<account>\S+): (?P<text>.*)$"

csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))


@dataclass(frozen=True)
class Delimited(SheetLayout):
    separator: str = ","
    lines_above: int = 1
    """The header and any title."""
    spaced: bool = False
    """A space follows each separator."""

    @property
    def _columns(self) -> pl.Schema:
        return pl.Schema([*self.schema, (_SURPLUS, pl.String())])

    def scan(self, pieces: Sequence[Piece], numbered: bool = False) -> pl.LazyFrame:
        rows = pl.scan_csv(
            [piece.file.location for piece in pieces],
            has_header=False,
            separator=self.separator,
            skip_lines=self.lines_above,
            schema=self._columns,
            missing_columns="insert",
            extra_columns="ignore",
            truncate_ragged_lines=True,
            glob=pieces[0].file.remote,
            include_file_paths=FILE,
        )
        if numbered:
            breaks = pl.sum_horizontal(pl.exclude(FILE).str.count_matches("\n", literal=True))
            rows = rows.with_columns(((breaks + 1).cum_sum() - breaks + self.lines_above).alias(LINE))
        return _with_problem(rows)

    def mend(self, piece: Piece) -> list[Piece]:
        try:
            self.scan([piece]).select(pl.all().hash().max()).collect()
        except pl.exceptions.PolarsError:
            if not piece.file.remote:
                return [self.read(Contents(piece.file))]
        return [piece]

    def read(self, contents: Contents) -> Piece:
        lines = _LINE.findall(contents.text())
        records, schema = self._records(lines), pl.Schema([(LINE, pl.UInt32()), *self._columns.items()])
        frames = [schema.to_frame()]
        while batch := list(islice(records, _ROWS_AT_ONCE)):
            frames.append(pl.DataFrame(list(zip(*batch, strict=True)), schema, orient="col"))
        rows = pl.concat(frames).lazy().with_columns(pl.col(pl.String).replace("", None))
        return Piece.of(contents.file, with_stray_bytes_marked(_with_problem(rows).collect()))

    def _records(self, lines: list[str]) -> Iterator[list[object]]:
        place, width = self.lines_above, len(self.schema)
        while place < len(lines):
            start = place
            rest = map(lines.__getitem__, range(start, len(lines)))
            reader = csv.reader(rest, delimiter=self.separator, skipinitialspace=self.spaced, strict=True)
            try:
                for cells in reader:
                    yield _padded(place + 1, cells, width)
                    place = start + reader.line_num
            except csv.Error:
                # A stray quote, from an exporter that quotes nothing, must not swallow the lines below.
                yield _padded(place + 1, _loose_cells(lines[place], self.separator), width)
                place += 1


def _loose_cells(line: str, separator: str) -> list[str]:
    cells = line.rstrip("\r\n ").split(separator)
    return [cell[1:-1].replace('""', '"') if re.fullmatch(r'"([^"]|"")*"', cell) else cell for cell in cells]


def _padded(line: int, cells: list[str], width: int) -> list[object]:
    return [line, *cells[:width], *[""] * (width - len(cells)), "".join(cells[width:])]


def _with_problem(rows: pl.LazyFrame) -> pl.LazyFrame:
    surplus = pl.col(_SURPLUS).str.strip_chars() != ""
    return rows.with_columns(pl.when(surplus).then(pl.lit(_TOO_MANY)).alias(PROBLEM)).drop(_SURPLUS)


def open_delimited(contents: Contents, surely: bool) -> Piece:
    """`surely` says that the file is meant as a table, and is not just any text."""
    file, head = contents.file, contents.head_text
    if head.count("\0") > len(head) // 10 or head.startswith("PK\3\4"):
        is_wide = head.count("\0") > len(head) // 3 and "\0\0" not in head
        why = "it is not text, nor any format that playtell knows: if it is an archive, unpack it"
        if is_wide:
            why = f"it is UTF-16 without a mark: give --encoding utf-16-{'be' if head[0] == chr(0) else 'le'}"
        raise InputError(f"Cannot read {file.path}: {why}.") if surely else NoTableError(why)
    if _is_bare_list(file, head):
        lines = pl.DataFrame({"account": contents.text().splitlines()}).with_row_index(LINE, 1)
        account = pl.col("account").str.replace(_COMMENT, "").str.strip_chars().str.replace('^"(.*)"$', "$1")
        return Piece.of(file, with_stray_bytes_marked(lines.with_columns(account)))
    layout = _layout(file, head, surely)
    old_mac_lines = _BARE_RETURN.search(head) and _BARE_RETURN.search(_QUOTED.sub("-", head))
    if layout.spaced or old_mac_lines or not contents.scannable():
        return layout.read(contents)
    return Piece(file, layout, text_bytes=contents.unpacked_size)


def _may_be_list(file: File) -> bool:
    return file.table == "labels" or _LIST_NAME.match(words_in(file.stem)) is not None


def _is_bare_list(file: File, head: str) -> bool:
    """A ban list of one ID a line, under no header."""
    if not _may_be_list(file):
        return False
    known, lines = known_names(file.reading), head.splitlines()[:ROWS_SEARCHED]
    rows = [_split(re.sub(_COMMENT, "", line), known)[1] for line in lines]
    return max(map(len, rows)) == 1 and header_row(rows, known) is None


def is_table(contents: Contents) -> bool:
    """Whether text starts with a header, or is a bare list of accounts."""
    known, first = known_names(contents.file.reading), _LINE.match(contents.head_text)
    if first is None or "\0" in first[0]:
        return False
    is_list = _may_be_list(contents.file) and not _TIMED.search(contents.head_text)
    return is_list or familiar(_split(first[0], known)[1], known) >= CONVINCING


def open_remote_delimited(file: File) -> Piece:
    with blaming(file.path):
        lines = pl.scan_lines(file.location).head(ROWS_SEARCHED).collect().to_series()
    return Piece(file, _layout(file, "\n".join(lines).removeprefix("\ufeff"), surely=True))


def _layout(file: File, head: str, surely: bool) -> Delimited:
    lines = [line[0].rstrip("\r\n") for line in islice(_LINE.finditer(head), ROWS_SEARCHED)]
    known = known_names(file.reading)
    place = header_row((_split(line, known)[1] for line in lines), known)
    if place is None:
        widths = [len(_split(line, known)[1]) for line in lines] or [0]
        if not surely or not max(widths):
            raise _unknown_text(file)
        place = widths.index(max(widths))
    separator, cells = _split(lines[place], known)
    # Polars makes a column for each value of the first row.
    first = next(csv.reader(filter(None, lines[place + 1 :]), delimiter=separator), [])
    limits.check_columns(file.path, max(len(cells), len(first)))
    spaced = len(cells) > 1 and lines[place].count(f"{separator} ") >= len(cells) - 1
    schema = tuple((name, pl.String()) for name in column_names(cells))
    return Delimited(schema, separator=separator, lines_above=place + 1, spaced=spaced)


def _split(line: str, known: frozenset[str]) -> tuple[str, list[str]]:
    """The separator that gives the most familiar names, and the cells that it gives."""
    ways = {
        separator: next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        for separator in [each for each in _SEPARATORS if each in line] or ","
    }
    return max(ways.items(), key=lambda way: (familiar(way[1], known), len(way[1])))


def _unknown_text(file: File) -> NoTableError:
    example = setting_for(f"*{Path(file.path).suffix}", "pattern", _EXAMPLE_PATTERN)
    return NoTableError(
        f"it is text in no format that playtell knows; to read it, describe its lines in {SETTINGS_FILE} beside it, "
        f"as in {example}"
    )
