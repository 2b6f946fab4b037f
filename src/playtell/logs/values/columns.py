"""How each of a table's columns is read from a sheet."""

from functools import cached_property

import polars as pl

from playtell.errors import InputError
from playtell.logs.schema import Table
from playtell.logs.sheets import FILE, Sheet
from playtell.logs.tables.names import match_columns, plain
from playtell.logs.values import scalars
from playtell.logs.values.dates import day_in_name
from playtell.logs.values.scalars import Cast
from playtell.logs.values.times import CLOCK, TimeColumn, day_unit, holds_stamps, time_unit

_IDS = ("account", "receiver", "session", "match", "event_id", "owner", "group")
_UUID_BYTES = 16
_AS_UUID = r"^(.{8})(.{4})(.{4})(.{4})(.{12})$", "$1-$2-$3-$4-$5"
PASSWORD_COMMANDS = "login|log|register|reg|unregister|changepassword|changepass|changepw|password|auth|2fa|identify"
_WITH_PASSWORD = rf"(?is)^(/(?:(?:\w+:)?(?:{PASSWORD_COMMANDS}|authme|ns|nickserv)|msg nickserv))\s.*"


class Casts:
    def __init__(self, sheet: Sheet, table: Table) -> None:
        self.sheet, self.table = sheet, table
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
            return Cast(text, (text == "") | command.str.contains(_WITH_PASSWORD).fill_null(False))
        return (scalars.quick_id if column in _IDS else scalars.quick_text)(text, self._blanks(column))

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
            return scalars.thorough_text(text.str.replace(_WITH_PASSWORD, "$1"), [""])
        if column in _IDS:
            return scalars.thorough_id(self.sheet, text, self._blanks(column))
        return scalars.thorough_text(text, self._blanks(column))

    def unused_clock(self) -> list[str]:
        """A note, where events have no times although a column holds dates."""
        spare = [
            name for name in self.sheet.columns if name not in (*self.sources.values(), *self.sheet.file.partitions)
        ]
        for name in spare if self.table.events and "time" not in self.raw else ():
            if holds_stamps(self.sheet.sample[name]):
                return [f"If the column {name!r} holds the time of {self.table.name}, give --column time={name}."]
        return []

    def _blanks(self, column: str) -> list[str]:
        """A player may be called NULL, but nobody is whispered to by that name in every row."""
        if self.required(column):
            return [""]
        return scalars.MISSING_IDS if column in _IDS else scalars.DATABASE_NULLS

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
        elif self.raw.keys().isdisjoint(("session", "match")) and self._files_are_dated():
            date, day = "the file's name", day_in_name(self.sheet).cast(pl.String)
        else:
            self.times_of_day = True
            return
        self.raw["time"] = pl.concat_str(day, clock, separator=" ")
        self.sources["time"] = f"{date} + {self.sources['time']}"

    def _files_are_dated(self) -> bool:
        return not pl.DataFrame({FILE: list(self.sheet.files)}).select(day_in_name(self.sheet)).to_series().has_nulls()

    def _take_match_as_session(self) -> None:
        """Time may start again in each match or round, so rows of two must not mix."""
        if "match" in self.raw and "session" not in self.raw:
            names = [self.sources["match"], *filter(None, [self._spare("round", "roundid", "roundnum", "roundnumber")])]
            texts = [scalars.as_text(pl.col(name), self.sheet.schema[name]) for name in names]
            self.raw["session"] = pl.concat_str(texts, separator="/")
            self.sources["session"] = " + ".join(names)
