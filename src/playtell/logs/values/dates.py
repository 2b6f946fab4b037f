"""Calendar days, as people and spreadsheets write them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from functools import cache
from pathlib import PurePath

import polars as pl

from playtell.errors import InputError
from playtell.logs.sheets import Sheet

DATE_IN_NAME = re.compile(r"((?:19|20)\d\d)[-_./]?(\d\d)[-_./]?(\d\d)(?!\d)")
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_FIRST_YEAR_IN_TWO_DIGITS = 1970
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/.]|[年년] ?|\. )(\d\d?)(?:[-/.]|[月월] ?|\. )(\d\d?)[日일.]?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)")
_NAMED = [
    re.compile(
        r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[- ]?(?:de )?(?P<month>[^\W\d]{3,12})\.?,?[- ]?(?:de )?(?P<year>\d{4}|\d\d)"
    ),
    re.compile(r"(?P<month>[^\W\d]{3,12})\.? +(?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{4})"),
]


def day_in_path(location: str) -> date | None:
    """The date in a file's name, or in folders such as 2024/03/06."""
    path = PurePath(location)
    if found := DATE_IN_NAME.search(path.name) or DATE_IN_NAME.search("/".join(path.parts[-3:])):
        with suppress(ValueError):
            return date(*map(int, found.groups()))
    return None


def day_in_name(sheet: Sheet) -> pl.Expr:
    return sheet.per_file(lambda file: day_in_path(file.location), pl.Date)


def months_called(word: str) -> set[int]:
    """The months that have this name in English or, failing that, in any language."""
    name = word.casefold().replace(".", "").strip()
    english = {number for number, month in enumerate(_MONTHS, 1) if len(name) >= 3 and month.startswith(name)}
    return english or _months_of_all_languages().get(name, set())


@cache
def _months_of_all_languages() -> dict[str, set[int]]:
    from babel import Locale, localedata

    months = defaultdict(set)
    for language in (each for each in localedata.locale_identifiers() if len(each) == 2):
        for names in Locale(language).months.values():
            for number, name in (*names["abbreviated"].items(), *names["wide"].items()):
                months[name.casefold().replace(".", "")].add(number)
    # Other software abbreviates otherwise.
    cut: dict[str, set[int]] = defaultdict(set)
    for name, numbers in months.items():
        for length in range(3, len(name)):
            cut[name[:length]] |= numbers
    return cut | months


def calendar_days(texts: Iterable[str], order: str | None, path: str) -> dict[str, date]:
    """The day that each text names. One date such as 13/02/2024 settles the order of day and month for all."""
    days: dict[str, date | None] = {}
    either: dict[str, tuple[date | None, date | None]] = {}
    for text in sorted(texts):
        if found := _YEAR_FIRST.fullmatch(text):
            days[text] = _day(*found.groups())
        elif found := _YEAR_LAST.fullmatch(text):
            first, mark, second, year = found.groups()
            # Nobody writes the month first with dots.
            either[text] = _day(year, second, first), None if mark == "." and not order else _day(year, first, second)
        elif found := _NAMED[0].fullmatch(text) or _NAMED[1].fullmatch(text):
            months = months_called(found["month"])
            days[text] = _day(found["year"], str(min(months)), found["day"]) if len(months) == 1 else None
    days |= _in_order(either, order, path)
    return {text: day for text, day in days.items() if day}


def _in_order(
    either: dict[str, tuple[date | None, date | None]], order: str | None, path: str
) -> dict[str, date | None]:
    """Choose between each text's readings: with the day first, and with the month first."""
    day_only = [text for text, (day_first, month_first) in either.items() if day_first and not month_first]
    month_only = [text for text, (day_first, month_first) in either.items() if month_first and not day_first]
    unclear = [text for text, (day_first, month_first) in either.items() if day_first != month_first]
    if not order and unclear and bool(day_only) == bool(month_only):
        examples = f"{day_only[0]} and {month_only[0]}" if day_only else unclear[0]
        raise InputError(
            f"In {path}, dates such as {examples} could have the day or the month first: "
            "give --date-order day-first or --date-order month-first."
        )
    chosen = order == "month-first" if order else bool(month_only)
    # Spreadsheets of two countries can leave both orders in one column. An order that most dates belie is a mistake.
    mixed = len(month_only) > len(day_only) if chosen else len(day_only) > len(month_only)
    return {text: days[chosen] or (days[not chosen] if mixed else None) for text, days in either.items()}


def _day(year: str, month: str, day: str) -> date | None:
    full_year = int(year)
    if len(year) == 2:
        full_year = _FIRST_YEAR_IN_TWO_DIGITS + (full_year - _FIRST_YEAR_IN_TWO_DIGITS) % 100
    with suppress(ValueError):
        return date(full_year, int(month), int(day))
    return None
