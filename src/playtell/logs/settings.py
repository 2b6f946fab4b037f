"""The options that say how files are to be read, from the caller or from a `playtell.toml` beside the logs."""

import json
import re
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from datetime import UTC, date, datetime, timedelta
from fnmatch import fnmatch
from pathlib import Path, PurePath
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

from playtell.errors import InputError
from playtell.logs.schema import every_table

SETTINGS_FILE = "playtell.toml"
UNITS_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
SPREADSHEET_DAYS = "days"
DATE_ORDERS = ("day-first", "month-first")
DECIMAL_MARKS = ("point", "comma")
_TICK_RATE = re.compile(r"([1-9]\d{0,8}(?:\.\d+)?)hz")
_AGO = re.compile(r"(\d{1,4})([dh])")
_SPAN = ("since", "until")


@dataclass(frozen=True)
class Reading:
    encoding: str | None = None
    column: Mapping[str, str] | Iterable[str] = ()
    """Which of the file's columns holds one of playtell's: `{"account": "uid"}` or `["account=uid"]`."""
    table: str | None = None
    """The table of files whose name does not say."""
    time_unit: str | None = None
    time_zone: str | None = None
    date_order: str | None = None
    decimal: str | None = None
    pattern: str | None = None
    """A regular expression for the lines of a text log, whose named groups are columns."""
    lenient: bool = False
    """Go on however many lines are not understood, and where two exports' clocks disagree."""
    since: str | date | None = None
    """A date, a date and time, or so many days or hours ago, as in `30d`. Earlier events are left out."""
    until: str | date | None = None
    """Events from then on are left out."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "column", _listed(self.column))
        _check_choice("date order", self.date_order, DATE_ORDERS)
        _check_choice("decimal mark", self.decimal, DECIMAL_MARKS)
        if not _TICK_RATE.fullmatch(self.time_unit or ""):
            _check_choice("time unit", self.time_unit, [*UNITS_PER_SECOND, SPREADSHEET_DAYS, "a tick rate like 64hz"])
        if self.pattern is not None:
            _check_pattern(self.pattern)
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError) as error:
            raise InputError(f"There is no encoding {self.encoding!r}: give a name such as cp1252.") from error
        try:
            if self.time_zone:
                pl.Series(dtype=pl.Datetime).dt.replace_time_zone(self.time_zone)
        except pl.exceptions.PolarsError as error:
            raise InputError(f"There is no time zone {self.time_zone!r}: give a name such as Europe/Paris.") from error
        for name in _SPAN:
            object.__setattr__(self, name, _moment(name, getattr(self, name)))
        since, until = self.span
        if since and until and since >= until:
            raise InputError("--since must be earlier than --until, which is the first moment that is left out.")

    @property
    def span(self) -> list[datetime | None]:
        """`since` and `until`, in the zone of the logs."""
        zone = ZoneInfo(self.time_zone) if self.time_zone and (self.since or self.until) else UTC
        bounds = (getattr(self, name) for name in _SPAN)
        return [each and each.replace(tzinfo=each.tzinfo or zone).astimezone(zone) for each in bounds]

    @property
    def chosen_columns(self) -> list[tuple[str, str]]:
        """Pairs of playtell's name and the file's. An empty name says that the file has no such column."""
        return [(ours.strip().lower(), theirs) for ours, _, theirs in (each.partition("=") for each in self.column)]

    def check_names(self) -> None:
        """Done when reading starts, since installed signals add tables after the options are made."""
        tables = every_table()
        _check_choice("table", self.table, list(tables))
        columns = sorted({column for table in tables.values() for column in table.columns})
        for ours, theirs in self.chosen_columns:
            if ours not in columns and theirs in columns:
                raise InputError(f"playtell's name for a column comes first, and the file's second: {theirs}={ours}.")
            _check_choice("column", ours, columns)

    def over(self, other: "Reading") -> "Reading":
        """These options, with `other` filling the gaps."""
        given = {each.name: value for each in fields(self) if (value := getattr(self, each.name))}
        given["column"] = (*self.column, *other.column)
        return replace(other, **given)


@dataclass(frozen=True)
class Query:
    """A table's source in a database."""

    url: str = field(repr=False)
    text: str
    folder: Path
    """Where the path of an SQLite file starts."""


def units_per_second(unit: str) -> float:
    return UNITS_PER_SECOND.get(unit) or float(unit.removesuffix("hz"))


def setting_for(name: str, setting: str, value: str) -> str:
    """A line for the settings file, to show in a message."""
    return f"files.{json.dumps(name, ensure_ascii=False)}.{setting} = '{value}'"


class FolderSettings:
    """The caller's options, over what a folder's settings file says for all its files or for some."""

    def __init__(self, path: Path, given: Reading) -> None:
        self.sources: dict[str, tuple[Query, Reading]] = {}
        """By table."""
        try:
            settings = tomllib.loads(path.read_text("utf-8-sig")) if path.is_file() else {}
            sections = _section(settings.pop("files", {}))
            sources = settings.pop("sources", {})
            shared = _from_settings(settings, "files", "sources")
            for table, each in sources.items() if isinstance(sources, dict) else [("TABLE", None)]:
                if not (isinstance(each, dict) and all(isinstance(each.get(key), str) for key in ("url", "query"))):
                    raise InputError("a source is a section such as [sources.chat], with a url and a query")
                _check_choice("table", table, every_table())
                query = Query(each.pop("url"), each.pop("query"), path.parent)
                self.sources[table] = query, given.over(_from_settings(each).over(shared))
            self._some = {glob: given.over(_from_settings(each).over(shared)) for glob, each in sections.items()}
        except (ValueError, OSError, RecursionError, InputError) as error:
            raise InputError(f"{path} cannot be used: {str(error).rstrip('.')}.") from error
        self._rest = given.over(shared)

    def reading(self, path: PurePath) -> Reading:
        """For a file at this path inside the folder. A section names it by that, or by its name alone."""
        names = (path.name, path.as_posix())
        fitting = (glob for glob in self._some if any(name == glob or fnmatch(name, glob) for name in names))
        return self._some.get(next(fitting, ""), self._rest)


def _section(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{value!r} should be a section")
    return dict(value)


def _from_settings(section: Any, *sections: str) -> Reading:
    settings = _section(section)
    columns = _section(settings.pop("columns", {}))
    known = [each.name.replace("column", "columns") for each in fields(Reading) if each.name not in _SPAN]
    for name in settings:
        _check_choice("setting", name, [*known, *sections])
    if not isinstance(lenient := settings.pop("lenient", False), bool):
        raise InputError(f"lenient is true or false, not {lenient!r}")
    reading = Reading(column=columns, lenient=lenient, **{name: str(value) for name, value in settings.items()})
    reading.check_names()
    return reading


def _moment(name: str, given: object) -> datetime | None:
    if given is None:
        return None
    if ago := _AGO.fullmatch(str(given)):
        return datetime.now(UTC) - timedelta(hours=int(ago[1]) * (24 if ago[2] == "d" else 1))
    with suppress(ValueError):
        if 1900 <= (moment := datetime.fromisoformat(str(given))).year < 9999:
            return moment
    raise InputError(
        f"--{name} is a date such as 2024-03-01 or 2024-03-01T18:00, or an age such as 30d, not {given!r}."
    )


def _listed(columns: Mapping[str, str] | Iterable[str]) -> tuple[str, ...]:
    if isinstance(columns, Mapping):
        return tuple(f"{ours}={theirs}" for ours, theirs in columns.items())
    listed = (columns,) if isinstance(columns, str) else tuple(columns)
    for each in listed:
        if "=" not in each:
            raise InputError(f"--column takes playtell's name and the file's, as in account=uid, not {each!r}.")
    return listed


def _check_choice(what: str, value: str | None, choices: Iterable[str]) -> None:
    if value is not None and value not in choices:
        raise InputError(f"There is no {what} {value!r}: choose from {', '.join(choices)}.")


def _check_pattern(pattern: str) -> None:
    try:
        groups = pl.Series([""]).str.extract_groups(pattern).struct.fields
    except pl.exceptions.PolarsError as error:
        cause = re.search(r"^error: (.*)", str(error), re.MULTILINE)
        raise InputError(f"The pattern is no regular expression{f' ({cause[1]})' if cause else ''}.") from error
    if all(map(str.isdigit, groups)):
        raise InputError("The pattern names no columns: write its groups as in (?P<account>\\S+).")
