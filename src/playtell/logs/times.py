"""Times as seconds: since 1970 where they name a date, and from any start where they do not."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from playtell.logs.dates import calendar_days
from playtell.logs.queries import run
from playtell.logs.reading import SPREADSHEET_DAYS, UNITS_PER_SECOND, units_per_second
from playtell.logs.sheets import Sheet
from playtell.logs.values import Cast, folded, thorough_number

EPOCH_SECONDS = (6e8, 4.2e9)
"""A number of seconds between 1989 and 2103 is a date. No session lasts that long."""
MICRO = 1_000_000
DAY = 86_400
_SPREADSHEET_DAY_OF_1970 = 25_569
_DATED_SHARE = 0.9
_MOST_DATES = 100_000

_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(?:\.\d+)?(Z|[+-]\d\d:?\d\d)?")
CLOCK = r"(?<hour>\d\d?):(?<minute>[0-5]\d)(?::(?<second>[0-5]\d(?:[.,]\d+)?))?\s*(?:(?<half>[ap])\.?m\.?)?"
_ZONE = r"\s*(?<zone>z|utc|gmt|(?:utc|gmt)?(?<sign>[+-])(?<hours>\d\d?)(?::?(?<minutes>\d\d))?)?"
_PARTS = rf"(?s)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?<date>.*?)(?:(?:^|t|,?\s+|\s+at\s+){CLOCK}{_ZONE})?$"
_RESPELLINGS = {
    r"^[a-z]{3} ([a-z]{3}) +(\d+) ([\d:]+(?: \S+)?) (\d{4})$": "$2 $1 $4 $3",  # Wed Oct 07 03:19:21 +0000 2009
    r"^(20\d\d)(\d\d)(\d\d)t?(\d\d)(\d\d)(\d\d)(z?)$": "$1-$2-$3 $4:$5:$6$7",  # 20091007031921
}


def seconds_of(microseconds: pl.Expr) -> pl.Expr:
    # Polars divides by multiplying with the inverse, which is a digit off for large numbers.
    return microseconds // MICRO + microseconds % MICRO / MICRO


def microseconds_of(number: pl.Expr, per_second: float = 1.0) -> pl.Expr:
    return (number * (MICRO / per_second)).round().cast(pl.Int64, strict=False)


def clock_seconds(part: Callable[[str], pl.Expr]) -> pl.Expr:
    """Seconds since midnight, from the groups of `CLOCK`."""
    hour, minute = (part(name).cast(pl.Int64, strict=False) for name in ("hour", "minute"))
    hour = pl.when(part("half").is_null()).then(hour).otherwise(hour % 12 + 12 * (part("half") == "p"))
    second = part("second").str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
    return hour * 3600 + minute * 60 + second


@dataclass(frozen=True)
class TimeColumn:
    sheet: Sheet
    raw: pl.Expr
    dtype: pl.DataType
    unit: str | None
    """Of a bare number. Without it, the number's size tells."""

    def quick(self) -> Cast | None:
        """The way that suits the first rows, if one does."""
        raw = self.raw
        if isinstance(self.dtype, pl.Datetime | pl.Date):
            zoned = isinstance(self.dtype, pl.Datetime) and self.dtype.time_zone
            value = seconds_of(raw.dt.epoch("us")) if zoned else self._local(raw.cast(pl.Datetime("us")))
            return Cast(value, raw.is_not_null() & value.is_null(), dated=True)
        if isinstance(self.dtype, pl.Duration | pl.Time):
            since = raw if isinstance(self.dtype, pl.Duration) else raw.cast(pl.Duration("us"))
            return Cast(seconds_of(since.dt.total_microseconds()), pl.lit(False))
        sample = self.sheet.sample.select(raw).to_series().drop_nulls()
        if self.dtype == pl.String and len(sample) and (iso := _ISO.fullmatch(sample[0])):
            pattern = f"%Y-%m-%d{iso[1]}%H:%M:%S%.f{'%#z' if iso[2] else ''}"
            stamp = raw.str.to_datetime(pattern, time_unit="us", strict=False)
            value = seconds_of(stamp.dt.epoch("us")) if iso[2] else self._local(stamp)
            return Cast(value, raw.is_not_null() & (value < 0).fill_null(True), dated=True)
        typical = sample.cast(pl.Float64, strict=False).median()
        if not isinstance(typical, float) or self.unit == SPREADSHEET_DAYS:
            return None
        number = raw.cast(pl.Float64, strict=False)
        for per_second in self._possible_units():
            if EPOCH_SECONDS[0] <= typical / per_second <= EPOCH_SECONDS[1]:
                fails = raw.is_not_null() & ~_is_date(number, per_second).fill_null(False)
                return Cast(seconds_of(microseconds_of(number, per_second)), fails, dated=True)
        return Cast(self._elapsed(number), raw.is_not_null() & ~self._is_elapsed(number).fill_null(False))

    def thorough(self, decimal_mark: str) -> Cast:
        why = "is not a date or a time that playtell knows"
        if self.dtype.is_temporal() and (quick := self.quick()):
            return Cast.thorough(self.raw, quick.value, "is not a time in that zone", quick.dated)
        number = thorough_number(self.raw, self.dtype, decimal_mark).value
        date, elapsed = self._date_of_number(number), pl.when(self._is_elapsed(number)).then(self._elapsed(number))
        if self.dtype == pl.String:
            written_date, clock = self._written(number)
            date, elapsed = pl.coalesce(date, written_date), pl.coalesce(elapsed, clock)
        either = pl.coalesce(date, elapsed)
        dates, times = run(self.sheet.frame.select(dates=date.count(), times=either.count())).row(0)
        if dates and dates >= _DATED_SHARE * times:
            return Cast.thorough(self.raw, date, why, dated=True)
        return Cast.thorough(self.raw, either, why)

    def _possible_units(self) -> list[float]:
        return [units_per_second(self.unit)] if self.unit else list(UNITS_PER_SECOND.values())

    def _is_elapsed(self, number: pl.Expr) -> pl.Expr:
        if self.unit == SPREADSHEET_DAYS:
            return pl.lit(False)
        return number.abs() < EPOCH_SECONDS[0] * self._possible_units()[0]

    def _elapsed(self, number: pl.Expr) -> pl.Expr:
        if self.unit in (None, "s", SPREADSHEET_DAYS):
            return number
        # Rounding makes 1500 ms the very number that 1.5 s is.
        return (number / self._possible_units()[0]).round(9)

    def _date_of_number(self, number: pl.Expr) -> pl.Expr:
        if self.unit == SPREADSHEET_DAYS:
            seconds = ((number - _SPREADSHEET_DAY_OF_1970) * DAY).round(3)
            return self._local(pl.when(_is_date(seconds)).then(microseconds_of(seconds)).cast(pl.Datetime("us")))
        readings = (
            pl.when(_is_date(number, unit)).then(microseconds_of(number, unit)) for unit in self._possible_units()
        )
        return seconds_of(pl.coalesce(readings))

    def _written(self, number: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
        """The times that are written with a date, and those that are only a time of day."""
        text = folded(self.raw).str.normalize("NFKC")
        for pattern, respelling in _RESPELLINGS.items():
            text = text.str.replace(pattern, respelling)
        parts = text.str.extract_groups(_PARTS)
        written = parts.struct.field("date")
        query = self.sheet.frame.filter(number.is_null()).select(written).drop_nulls().unique().head(_MOST_DATES)
        days = calendar_days(run(query).to_series(), self.sheet.reading.date_order, self.sheet.file.path)

        day = pl.field("date").replace_strict(days, default=None, return_dtype=pl.Date).cast(pl.Datetime("us"))
        clock = clock_seconds(pl.field)
        wall = day.dt.epoch("us") + microseconds_of(clock.fill_null(0))
        hours, minutes = (pl.field(name).cast(pl.Int64, strict=False).fill_null(0) for name in ("hours", "minutes"))
        offset = pl.when(pl.field("sign") == "-").then(-60).otherwise(60) * (hours * 60 + minutes)
        stamp = (
            pl.when(pl.field("zone").is_null())
            .then(self._local(wall.cast(pl.Datetime("us"))))
            .otherwise(seconds_of(wall - offset.cast(pl.Int64) * MICRO))
        )
        parts = parts.struct.with_fields(
            stamp=pl.when(clock.fill_null(0) <= DAY).then(stamp), clock=pl.when(pl.field("date") == "").then(clock)
        )
        return parts.struct.field("stamp"), parts.struct.field("clock")

    def _local(self, stamp: pl.Expr) -> pl.Expr:
        if zone := self.sheet.reading.time_zone:
            stamp = stamp.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        return seconds_of(stamp.dt.epoch("us"))


def _is_date(number: pl.Expr, per_second: float = 1.0) -> pl.Expr:
    return number.is_between(EPOCH_SECONDS[0] * per_second, EPOCH_SECONDS[1] * per_second)
