"""How each of a table's columns is read from a sheet, and the further columns of an open table."""

import re
from collections.abc import Iterable

import polars as pl

from playtell.errors import InputError
from playtell.logs.schema import Table
from playtell.logs.sheets import Sheet
from playtell.logs.tables.names import match_columns, plain
from playtell.logs.values import scalars
from playtell.logs.values.dates import day_in_name, day_in_path
from playtell.logs.values.scalars import Cast
from playtell.logs.values.times import CLOCK, TimeColumn, day_unit, holds_stamps, time_unit
from playtell.memo import cached_property

_IDS = ("account", "session", "match", "event_id", "owner", "group")
_UUID_BYTES = 16
_AS_UUID = r"^(.{8})(.{4})(.{4})(.{4})(.{12})$", "$1-$2-$3-$4-$5"
PASSWORD_COMMANDS = "login|log|register|reg|unregister|changepassword|changepass|changepw|password|auth|2fa|identify"
WITH_PASSWORD = rf"(?is)^(/(?:(?:\w+:)?(?:{PASSWORD_COMMANDS}|authme|ns|nickserv)|msg nickserv))\s.*"

_NUMERIC_SHARE = 0.8
"""A column with at least this share of numbers is numeric, and its other values are mistakes."""
_TAKEN_BY_PASSES = ("row", "rows")
_ROW_NUMBER = re.compile(r"unnamed:_\d+|__index_level_\d+__")
_DATE = r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[ -][A-Z][a-z]{2}[ -]\d{4})([T ,]|$)"


class Casts:
    def __init__(self, sheet: Sheet, table: Table) -> None:
        self.sheet, self.table, self._ids = sheet, table, (*_IDS, *table.references)
        # A folder named by its date does not give the time of its rows.
        columns = [name for name in sheet.columns if not (name in sheet.file.partitions and plain(name) == "date")]
        self.sources = match_columns(sheet.file.path, columns, table, sheet.reading)
        """The file's name for each column."""
        self.raw = {column: self._scalar(name) for column, name in self.sources.items()}
        self.times_of_day = False
        """The times are read off a clock, and nothing says on which day."""
        self._join_date_and_clock()
        self._take_match_as_session()
        self.dtypes = sheet.frame.select(**self.raw).collect_schema()
        self.unit = time_unit(sheet, self.sources["time"]) if "time" in self.raw else None

    def required(self, column: str) -> bool:
        return column == "account" or column in self.table.required

    def quick(self, column: str) -> Cast | None:
        raw, kind = self.raw[column], self.table.columns[column]
        if kind == "time":
            return self._time(column).quick()
        if kind == "number":
            return scalars.quick_number(raw)
        if kind == "flag":
            return scalars.flag(raw)
        text = scalars.as_text(raw, self.dtypes[column])
        if kind == "word":
            return scalars.quick_word(text, self.table.name, column)
        if column == "text":
            command = pl.when(text.str.starts_with("/")).then(text)
            return Cast(text, (text == "") | command.str.contains(WITH_PASSWORD).fill_null(False))
        return (scalars.quick_id if column in self._ids else scalars.quick_text)(text, blanks_of(self.table, column))

    def thorough(self, column: str) -> Cast:
        raw, kind = self.raw[column], self.table.columns[column]
        if kind == "time":
            return self._time(column).thorough(self._decimal_mark)
        if kind == "number":
            return scalars.thorough_number(raw, self.dtypes[column], self._decimal_mark)
        if kind == "flag":
            return scalars.flag(raw)
        text = scalars.as_text(raw, self.dtypes[column])
        if kind == "word":
            return scalars.thorough_word(text, self.table.name, column)
        if column == "text":
            return scalars.thorough_text(text.str.replace(WITH_PASSWORD, "$1"), [""])
        if column in self._ids:
            return scalars.thorough_id(self.sheet, text, blanks_of(self.table, column))
        return scalars.thorough_text(text, blanks_of(self.table, column))

    def unused_clock(self) -> list[str]:
        """A note, where events have no times although a column holds dates."""
        spare = [
            name for name in self.sheet.columns if name not in (*self.sources.values(), *self.sheet.file.partitions)
        ]
        for name in spare if self.table.events and "time" not in self.raw else ():
            if holds_stamps(self.sheet.sample[name]):
                return [f"If the column {name!r} holds the time of {self.table.name}, give --column time={name}."]
        return []

    def _time(self, column: str) -> TimeColumn:
        raw = self.raw[column]
        unit = self.unit if column == "time" else None if self.table.events else day_unit(self.sheet.sample, raw)
        return TimeColumn(self.sheet, raw, self.dtypes[column], unit)

    @cached_property
    def _decimal_mark(self) -> str:
        kinds = self.table.columns
        numeric = [name for column, name in self.sources.items() if kinds[column] in ("number", "time")]
        return scalars.decimal_mark(self.sheet, [name for name in numeric if name in self.sheet.schema])

    def _scalar(self, name: str) -> pl.Expr:
        dtype = self.sheet.schema[name]
        if dtype.is_nested() or dtype == pl.Object:
            raise InputError(f"In {self.sheet.file.path}, the column {name!r} holds {dtype}, not single values.")
        if (
            dtype == pl.Binary
            and self.sheet.sample[name].count()
            and (self.sheet.sample[name].bin.size() == _UUID_BYTES).all()
        ):
            return pl.col(name).bin.encode("hex").str.replace(*_AS_UUID)
        as_given = dtype.is_numeric() or dtype.is_temporal() or dtype in (pl.String, pl.Boolean)
        return pl.col(name) if as_given else pl.col(name).cast(pl.String)

    def _spare(self, *names: str) -> str | None:
        spare = (name for name in self.sheet.columns if name not in self.sources.values())
        return next((name for name in spare if plain(name) in names), None)

    def _join_date_and_clock(self) -> None:
        """A time of day takes its date from a column, or else from its file's name, so that days do not overlap."""
        if "time" not in self.raw:
            return
        if self.sheet.schema[self.sources["time"]] == pl.Duration:
            self.times_of_day = self.sheet.format is not None
            return
        clock = self.raw["time"].cast(pl.String)
        clocks = self.sheet.sample.select(scalars.folded(clock)).to_series().drop_nulls()
        if not clocks.head(1).str.contains(f"^{CLOCK}").any():
            return
        if date := self._spare("date", "day"):
            day = pl.col(date).cast(pl.String).str.replace(r" 00:00:00(\.0+)?$", "")
        elif self.raw.keys().isdisjoint(("session", "match")) and all(map(day_in_path, self.sheet.files)):
            date, day = "the file's name", day_in_name(self.sheet).cast(pl.String)
        else:
            self.times_of_day = True
            return
        self.raw["time"] = pl.concat_str(day, clock, separator=" ")
        self.sources["time"] = f"{date} + {self.sources['time']}"

    def _take_match_as_session(self) -> None:
        """Time may start again in each match or round, so rows of two must not mix."""
        if "match" in self.raw and "session" not in self.raw:
            names = [self.sources["match"], *filter(None, [self._spare("round", "roundid", "roundnum", "roundnumber")])]
            texts = [scalars.as_text(pl.col(name), self.sheet.schema[name]) for name in names]
            self.raw["session"] = pl.concat_str(texts, separator="/")
            self.sources["session"] = " + ".join(names)


def blanks_of(table: Table, column: str) -> list[str]:
    """A player may be called NULL, but nobody is whispered to by that name in every row. Where rows tie accounts
    together, a placeholder would be one account with ties to all."""
    if column == "account":
        return [*scalars.DATABASE_NULLS, "-"] if table.links else [""]
    if column in (*_IDS, *table.references):
        return [*scalars.MISSING_IDS, "-"]
    return [""] if column in table.required else scalars.DATABASE_NULLS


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
