"""The columns of an open table that playtell has no name for. They get the same types from every format."""

import re
from collections.abc import Iterable

import polars as pl

from playtell.logs.schema import Table
from playtell.logs.sheets import Sheet
from playtell.logs.values import scalars
from playtell.logs.values.times import TimeColumn

_NUMERIC_SHARE = 0.8
"""A column with at least this share of numbers is numeric, and its other values are mistakes."""
_TAKEN_BY_PASSES = ("row", "rows")
_ROW_NUMBER = re.compile(r"unnamed:_\d+|__index_level_\d+__")
_DATE = r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[ -][A-Z][a-z]{2}[ -]\d{4})([T ,]|$)"


def extra_columns(sheet: Sheet, used: Iterable[str], table: Table) -> dict[str, pl.Expr]:
    """Numbers, flags and dates that the file has typed keep their type. The rest is text until `settle_types`."""
    columns: dict[str, pl.Expr] = {}
    for source in sheet.columns:
        dtype, raw, name = sheet.schema[source], pl.col(source), re.sub(r"\s+", "_", source.strip().lower())
        if source in {*used, *sheet.file.partitions} or dtype.is_nested() or dtype in (pl.Binary, pl.Object):
            continue
        if not name or _ROW_NUMBER.fullmatch(name):
            continue
        while name in columns or name in table.columns or name in _TAKEN_BY_PASSES:
            name += "_"
        if dtype.is_temporal():
            columns[name] = TimeColumn(sheet, raw, dtype, None).thorough("point").value
        elif dtype.is_numeric():
            columns[name] = scalars.thorough_number(raw, dtype, "point").value
        else:
            columns[name] = raw if dtype == pl.Boolean else raw.cast(pl.String)
    return columns


def settle_types(sheet: Sheet, table: Table) -> tuple[pl.DataFrame, list[str]]:
    """Type the text columns of a whole table, held in `sheet`, by what they hold. Also return notes on mistakes."""
    rows = sheet.frame.select(sheet.columns).collect()
    texts = [name for name, dtype in rows.schema.items() if dtype == pl.String and name not in table.columns]
    clean = [name for name in texts if not rows.select(scalars.quick_number(pl.col(name)).fails.any()).item()]
    looks = {name: _looks_like(rows[name]) for name in texts if name not in clean}
    numeric = [name for name, kind in looks.items() if kind == "number"]
    mark = scalars.decimal_mark(sheet, [*clean, *numeric] if numeric else [])
    notes = []
    for name in texts:
        raw, kind = pl.col(name), looks.get(name, "number")
        if name in clean and mark == "point":
            cast = scalars.quick_number(raw)
        elif kind == "number":
            cast = scalars.thorough_number(raw, pl.String(), mark)
        elif kind == "date":
            cast = TimeColumn(sheet, raw, pl.String(), None).thorough(mark)
        else:
            cast = scalars.flag(raw) if kind == "flag" else scalars.thorough_text(raw, scalars.DATABASE_NULLS)
        if len(wrong := rows.filter(cast.fails)):
            notes.append(
                f"In {table.name}, {name} is left empty for {len(wrong):,} of {len(rows):,} rows: "
                f"{wrong[name][0][:40]!r}, of account {wrong['account'][0]}, {cast.why}."
            )
        rows = rows.with_columns(cast.value.alias(name))
    return rows, notes


def is_total() -> pl.Expr:
    """The row of sums under a spreadsheet, which would otherwise be the most suspicious account of all."""
    numbers = pl.col(pl.Float64)
    named = scalars.folded(pl.col("account")).is_in(["total", "totals", "grand total", "sum"])
    return named & pl.any_horizontal(False, (numbers != 0) & (numbers * 2).is_close(numbers.sum())).fill_null(False)


def _looks_like(texts: pl.Series) -> str:
    raw = pl.col(texts.name)
    numbers = [scalars.thorough_number(raw, pl.String(), mark).value.is_not_null() for mark in ("point", "comma")]
    shares = (
        texts.to_frame()
        .filter(~scalars.is_blank(raw))
        .select(
            number=pl.any_horizontal(numbers).mean() >= _NUMERIC_SHARE,
            flag=scalars.flag(raw).value.is_not_null().all(),
            date=raw.str.contains(_DATE).mean() >= _NUMERIC_SHARE,
        )
    )
    return next((kind for kind, fits in shares.row(0, named=True).items() if fits is not False), "text")
