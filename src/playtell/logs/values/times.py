"""Times as seconds: since 1970 where they name a date, and from any start where they do not."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

import polars as pl

from playtell.errors import InputError
from playtell.logs.settings import SPREADSHEET_DAYS, UNITS_PER_SECOND, units_per_second
from playtell.logs.sheets import Sheet, run
from playtell.logs.tables.names import plain
from playtell.logs.values.dates import calendar_days
from playtell.logs.values.scalars import Cast, folded, thorough_number

EPOCH_SECONDS = (6.5e8, 4.2e9)
"""Seconds between 1990 and 2103 are a date. No session lasts that long, and the ticks of .NET fall just below."""
MICRO = 1_000_000
DAY = 86_400
_SPREADSHEET_DAY_OF_1970 = 25_569
_DATED_SHARE = 0.9
_MOST_DATES = 100_000
_ROUNDED_EPOCH = r"^\d([.,]\d{1,5})?e\+\d\d$"

_QUICK_DAYS = {
    "%Y-%m-%d": None,
    "%d.%m.%Y": "day-first",
    "%d/%m/%Y": "day-first",
    "%m/%d/%Y": "month-first",
}
_QUICK_CLOCKS = ("T%H:%M:%S%.f%#z", " %H:%M:%S%.f", "T%H:%M:%S%.f", " %H:%M:%S%.f%#z", " %H:%M", " %I:%M:%S %p", "")
CLOCK = r"(?<hour>\d\d?):(?<minute>[0-5]\d)(?::(?<second>[0-5]\d(?:[.,]\d+)?))?(?:\s*(?<half>[ap])\.?m\.?)?"
_ZONE = r"\s*(?<zone>z|utc|gmt|(?:utc|gmt)?(?<sign>[+-])(?<hours>\d\d?)(?::?(?<minutes>\d\d))?)?"
_PARTS = rf"(?s)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?<date>.*?)(?:(?:^|t|,?\s+|\s+at\s+){CLOCK}{_ZONE})?$"
_RESPELLINGS = {
    r"^[a-z]{3} ([a-z]{3}) +(\d+) ([\d:]+(?: \S+)?) (\d{4})$": "$2 $1 $4 $3",  # Wed Oct 07 03:19:21 +0000 2009
    r"^(20\d\d)(\d\d)(\d\d)t?(\d\d)(\d\d)(\d\d)(z?)$": "$1-$2-$3 $4:$5:$6$7",  # 20091007031921
}

_UNIT_IN_NAME = re.compile(r"(?:time|timestamp|ts|t|epoch|elapsed)(ms|millis|us|ns|sec|seconds)$")
_UNIT_SPELLINGS = {"millis": "ms", "sec": "s", "seconds": "s"}
_TICKS = ("tick", "ticks", "frame")
_SLOWEST_STEP = {"pointer": 4.0, "keys": 10.0, "movement": 7.0, "actions": 10.0}
"""A usual step between events, in seconds, from which milliseconds are the likelier reading."""
_QUICKEST_STEP = {"pointer": 1e-4, "keys": 2e-3, "movement": 1e-3, "actions": 2e-3, "chat": 0.1}
"""A usual step below which no hand or game is at work."""
_COARSEST_GRAIN = {"pointer": 0.1, "keys": 0.1, "movement": 1.0, "actions": 1.0, "chat": 3600.0}
"""From this many seconds between ticks, a clock hides the rhythm of such events."""
_GRAINS = {86_400.0: "days", 3600.0: "hours", 60.0: "minutes", 1.0: "seconds", 0.1: "tenths of a second"}
_ROUNDING = 1e-5
_FEWEST_STEPS = 20
_NEARLY_ALL = 0.9
_RECENT_DAYS = (36_000, 50_000)
"""1998 to 2036, as a spreadsheet counts."""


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


def holds_stamps(values: pl.Series) -> bool:
    if values.dtype == pl.String:
        return bool(values.count() and values.str.contains(r"^\d+[-/.]\d+[-/.]\d+[T ]\d+:\d\d").all())
    return values.dtype == pl.Datetime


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
            return Cast(value, dated=True, expected=raw.is_not_null() if self.sheet.reading.time_zone else None)
        if isinstance(self.dtype, pl.Duration | pl.Time):
            since = raw if isinstance(self.dtype, pl.Duration) else raw.cast(pl.Duration("us"))
            return Cast(seconds_of(since.dt.total_microseconds()))
        sample = self.sheet.sample.select(raw).to_series().drop_nulls()
        typical = sample.cast(pl.Float64, strict=False).median()
        if not isinstance(typical, float):
            return self._in_one_pattern(sample) if self.dtype == pl.String and len(sample) else None
        if self.unit == SPREADSHEET_DAYS:
            return None
        number = raw.cast(pl.Float64, strict=False)
        for per_second in self._possible_units():
            if EPOCH_SECONDS[0] <= typical / per_second <= EPOCH_SECONDS[1]:
                fails = raw.is_not_null() & ~_is_date(number, per_second).fill_null(False)
                if self.dtype == pl.String:
                    fails |= raw.str.contains("+", literal=True)
                return Cast(seconds_of(microseconds_of(number, per_second)), fails, dated=True)
        return Cast(self._elapsed(number), raw.is_not_null() & ~self._is_elapsed(number).fill_null(False))

    def thorough(self, decimal_mark: str) -> Cast:
        if self.dtype.is_temporal() and (quick := self.quick()):
            return Cast.thorough(self.raw, quick.value, "is not a time in that zone", quick.dated)
        text = folded(self.raw).str.normalize("NFKC") if self.dtype == pl.String else pl.lit(None, pl.String)
        for pattern, respelling in _RESPELLINGS.items():
            text = text.str.replace(pattern, respelling)
        # Held in a struct, the costly parts are worked out once however often they are used.
        exact = pl.when(~text.str.contains(_ROUNDED_EPOCH).fill_null(False))
        parts = pl.struct(
            number=exact.then(thorough_number(self.raw, self.dtype, decimal_mark).value),
            written=text.str.extract_groups(_PARTS),
        )
        number = pl.field("number")
        spelt_out = number.is_null() | (_written("hour").is_not_null() & ~self._is_elapsed(number))
        parts = parts.struct.with_fields(
            day=pl.when(spelt_out).then(_written("date")),
            clock=clock_seconds(_written),
            stamp=self._date_of_number(number),
            elapsed=pl.when(self._is_elapsed(number)).then(self._elapsed(number)),
        )
        days, dated, in_minutes = self._survey(parts)
        value = pl.coalesce(pl.field("stamp"), self._date_of_text(days))
        if not dated:
            clock = (
                pl.when(_written("second").is_null() & in_minutes)
                .then(pl.field("clock") // 60)
                .otherwise(pl.field("clock"))
            )
            value = pl.coalesce(value, pl.field("elapsed"), pl.when(pl.field("day") == "").then(clock))
        value = parts.struct.with_fields(value=value).struct.field("value")
        return Cast.thorough(self.raw, value, "is not a date or a time that playtell knows, or was rounded", dated)

    def _in_one_pattern(self, sample: pl.Series) -> Cast | None:
        def suits(pattern: str, texts: pl.Series) -> bool:
            return not texts.str.to_datetime(pattern, time_unit="us", strict=False).has_nulls()

        order = self.sheet.reading.date_order
        days = [day for day, own in _QUICK_DAYS.items() if not own or order in (None, own)]
        patterns = (day + clock for day in days for clock in _QUICK_CLOCKS)
        suited = (each for each in patterns if suits(each, sample.head(1)) and suits(each, sample))
        pattern = next(suited, None)
        if pattern is None or ("/" in pattern and next(suited, None)):
            return None
        stamp = self.raw.str.to_datetime(pattern, time_unit="us", strict=False)
        value = seconds_of(stamp.dt.epoch("us")) if pattern.endswith("z") else self._local(stamp)
        # A year of two digits would land in antiquity.
        return Cast(value, value < 0, dated=True, expected=self.raw.is_not_null())

    def _survey(self, parts: pl.Expr) -> tuple[dict[str, date], bool, bool]:
        """The days that the column spells out, whether its times are dated, and whether 12:30 counts minutes."""
        rows = self.sheet.frame.select(parts.alias("parts")).unnest("parts")
        timed = pl.col("elapsed").is_not_null() | ((pl.col("day") == "") & pl.col("clock").is_not_null())
        # A match's clock reads 45:10, which no time of day does.
        past_midnight = (pl.col("clock") > DAY) & pl.col("written").struct.field("second").is_null()
        totals = pl.len(), pl.col("stamp").count(), timed.sum().alias("timed"), past_midnight.any().alias("minutes")
        kinds = run(rows.group_by("day").agg(totals).head(_MOST_DATES))
        days = calendar_days(kinds["day"].drop_nulls(), self.sheet.reading.date_order, self.sheet.file.path)
        dates = int(kinds["stamp"].sum()) + int(kinds.filter(pl.col("day").is_in(list(days)))["len"].sum())
        dated = bool(dates and dates >= _DATED_SHARE * (dates + int(kinds["timed"].sum())))
        return days, dated, kinds["minutes"].any()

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
        units = self._possible_units()
        return seconds_of(pl.coalesce(pl.when(_is_date(number, u)).then(microseconds_of(number, u)) for u in units))

    def _date_of_text(self, days: dict[str, date]) -> pl.Expr:
        day = pl.field("day").replace_strict(days, default=None, return_dtype=pl.Date).cast(pl.Datetime("us"))
        clock = pl.field("clock").fill_null(0)
        wall = pl.when(clock <= DAY).then(day.dt.epoch("us") + microseconds_of(clock))
        hours, minutes = (_written(name).cast(pl.Int64, strict=False).fill_null(0) for name in ("hours", "minutes"))
        offset = pl.when(_written("sign") == "-").then(-60).otherwise(60) * (hours * 60 + minutes)
        return (
            pl.when(_written("zone").is_null())
            .then(self._local(wall.cast(pl.Datetime("us"))))
            .otherwise(seconds_of(wall - offset.cast(pl.Int64) * MICRO))
        )

    def _local(self, stamp: pl.Expr) -> pl.Expr:
        if zone := self.sheet.reading.time_zone:
            stamp = stamp.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        return seconds_of(stamp.dt.epoch("us"))


def _written(part: str) -> pl.Expr:
    return pl.field("written").struct.field(part)


def _is_date(number: pl.Expr, per_second: float = 1.0) -> pl.Expr:
    return number.is_between(EPOCH_SECONDS[0] * per_second, EPOCH_SECONDS[1] * per_second)


def time_unit(sheet: Sheet, column: str) -> str | None:
    if sheet.reading.time_unit:
        return sheet.reading.time_unit
    if plain(column) in _TICKS:
        raise InputError(
            f"{sheet.file.path} counts time in the column {column!r}: give its rate, as in --time-unit 64hz."
        )
    named = _UNIT_IN_NAME.search(plain(column))
    return _UNIT_SPELLINGS.get(named[1], named[1]) if named else None


def day_unit(sample: pl.DataFrame, raw: pl.Expr) -> str | None:
    """For the dates of accounts, which unlike the times of events are never seconds into a session."""
    numbers = sample.select(raw.cast(pl.String).str.replace(",", ".").cast(pl.Float64, strict=False)).to_series()
    return SPREADSHEET_DAYS if numbers.count() and numbers.is_between(*_RECENT_DAYS).all() else None


def check_seconds(sample: pl.DataFrame, table: str, path: str) -> None:
    """Refuse the typed `sample` of a table if its bare times, taken as seconds, are not believable."""
    if table in _SLOWEST_STEP:
        steps = _steps(sample)
        if len(steps) >= _FEWEST_STEPS and (steps >= _SLOWEST_STEP[table]).sum() > _NEARLY_ALL * len(steps):
            usual = steps.sort()[len(steps) // 2]
            raise InputError(
                f"In {path}, {table} events would be {usual:g} seconds apart, so its times may be milliseconds: "
                "give --time-unit ms or --time-unit s."
            )
    times = sample["time"].drop_nulls()
    # Chat is timed to the millisecond at best, and the ticks of a game have up to seven decimals.
    if times.is_between(*_RECENT_DAYS).all() and (times != times.round(3 if table == "chat" else 7)).any():
        raise InputError(
            f"In {path}, times such as {times[0]} may be a spreadsheet's count of days: "
            "give --time-unit days or --time-unit s."
        )


def clock_notes(sample: pl.DataFrame, table: str, dated: bool) -> list[str]:
    """Where the clock's grain or unit is why little can be judged, since a finding would only say "too little data"."""
    times, steps = sample["time"].drop_nulls(), _steps(sample)
    if table not in _COARSEST_GRAIN or len(times) < _FEWEST_STEPS:
        return []
    usual = steps.sort()[len(steps) // 2] if len(steps) >= _FEWEST_STEPS and not dated else None
    if usual and not _QUICKEST_STEP[table] <= usual < _SLOWEST_STEP.get(table, math.inf):
        return [
            f"An account's rows of {table} are {usual:.2g} seconds apart, at which little can be judged: "
            "if that is not so, give the unit of the times with --time-unit."
        ]
    for grain, name in _GRAINS.items():
        ticks = times / grain
        # A game that logs a position once a second has an exact clock. A coarse one puts several events on one tick.
        is_crowded = table not in ("movement", "actions") or len(steps) < _NEARLY_ALL * (
            len(times) - sample["account"].n_unique()
        )
        if grain >= _COARSEST_GRAIN[table] and is_crowded and ((ticks - ticks.round()).abs() * grain < _ROUNDING).all():
            return [f"The times of {table} are whole {name}, which is too coarse to judge its timing: log finer ones."]
    return []


def _steps(sample: pl.DataFrame) -> pl.Series:
    step = pl.col("time").sort().diff().over(column for column in ("account", "session") if column in sample.columns)
    return sample.select(step.filter(step > 0)).to_series()
