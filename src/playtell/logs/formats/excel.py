"""Workbooks. Each worksheet may be a table."""

import io
import logging
import re
import zipfile
import zlib
from dataclasses import replace
from decimal import Decimal
from typing import TYPE_CHECKING

import polars as pl

from playtell.errors import InputError
from playtell.logs import limits
from playtell.logs.formats.contents import Contents
from playtell.logs.sheets import EMPTY, LINE, File, NoTableError, Piece
from playtell.logs.tables.names import ROWS_SEARCHED, column_names, header_row, known_names

if TYPE_CHECKING:
    from fastexcel import ExcelReader

_LONG_NUMBER = re.compile(rb'(?<!t="str")><v>(\d{16,20}|\d(?:\.\d+)?[Ee]\+?1[5-9])</v>')
_LETTERS = 26
_FIRST_REAL_YEAR = 1905
"""A time of day is stored as a time on the workbook's first day, in 1899 or 1904."""


# It warns of every empty column.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())


def open_workbook(contents: Contents) -> list[Piece]:
    import fastexcel

    file, data = contents.file, contents.whole()
    damage = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError, fastexcel.FastExcelError)
    try:
        rounded = _look_inside(file, data) if data.startswith(b"PK") else {}
        book = fastexcel.read_excel(data)
        pieces = [piece for title in book.sheet_names if (piece := _worksheet(file, book, title, rounded))]
    except damage as error:
        raise InputError(f"Cannot read {file.path}: it is damaged, locked with a password, or no workbook.") from error
    if not pieces:
        raise NoTableError(EMPTY)
    return pieces


def _look_inside(file: File, data: bytes) -> dict[str, str]:
    """Hold the workbook to the limits, and respell the numbers that have too many digits to be exact.

    In a column that also holds text, the reader writes them out in full, as if they were exact IDs.
    """
    long_numbers: set[float] = set()
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(member.file_size for member in archive.infolist())
        limits.check_unpacked(file.path, len(data), size)
        limits.check_whole(file.path, size)
        for xml in (archive.read(name) for name in archive.namelist() if "worksheets/" in name):
            # The reader fills the whole rectangle around a worksheet's cells, however few they are.
            if _rectangle(xml) > limits.WORKSHEET_CELLS:
                raise InputError(f"{file.path} spans more than {limits.WORKSHEET_CELLS:,} cells, which is the limit.")
            long_numbers.update(map(float, _LONG_NUMBER.findall(xml)))
    return {f"{Decimal(repr(number)).normalize():f}": f"{number:.14e}" for number in long_numbers}


def _rectangle(xml: bytes) -> int:
    last = re.match(rb'<c r="[A-Z]+(\d{1,9})', xml[max(xml.rfind(b'<c r="'), 0) :][:32])
    letters = max(set(re.findall(rb'<c r="([A-Z]{2,3})', xml)) | {b"Z"}, key=lambda column: (len(column), column))
    width = sum((letter - ord("A") + 1) * _LETTERS**place for place, letter in enumerate(reversed(letters)))
    return width * int(last[1]) if last else 0


def _worksheet(file: File, book: "ExcelReader", title: str, rounded: dict[str, str]) -> Piece | None:
    top = book.load_sheet(title, header_row=None, skip_rows=0, n_rows=ROWS_SEARCHED, dtypes="string").to_polars()
    limits.check_columns(file.path, top.width)
    cells = [[cell or "" for cell in row] for row in top.rows()]
    filled = [place for place, row in enumerate(cells) if any(row)]
    if not filled:
        return None
    place = header_row(cells, known_names(file.reading)) or filled[0]
    rows = book.load_sheet(title, header_row=None, skip_rows=place + 1, schema_sample_rows=None).to_polars()
    rows.columns = list(column_names(cells[place]))[: rows.width]
    rows = rows.with_columns(pl.col(pl.String).replace(rounded))
    stamps = [name for name, dtype in rows.schema.items() if dtype == pl.Datetime]
    rows = rows.with_columns(rows[name].dt.time() for name in stamps if (rows[name].dt.year() < _FIRST_REAL_YEAR).all())
    return replace(Piece.of(file, rows.with_row_index(LINE, place + 2), f"sheet {title} row"), title=title)
