"""Values as they stand in a spreadsheet's cells."""

import polars as pl
import polars.selectors as cs

from playtell.logs import FORMULA
from playtell.report.text import HIDDEN, visible

_ISO_TIME = "%Y-%m-%dT%H:%M:%S%.fZ"
_PROSE = cs.string() & cs.matches(r"^(name(_[ab])?|reasons?)$")


def spreadsheet_safe(rows: pl.DataFrame, exact_ids: bool = True) -> pl.DataFrame:
    """Text that a spreadsheet would run as a formula gains a leading apostrophe.

    Hidden characters are spelled out. With `exact_ids`, for labels that will be read again, only in names and reasons.
    """
    rows = rows.with_columns((cs.categorical() | cs.enum()).cast(pl.String))
    for column in rows.select(_PROSE if exact_ids else cs.string()):
        if (hiding := column.filter(column.str.contains(HIDDEN)).unique()).len():
            rows = rows.with_columns(column.replace(hiding, [visible(text) for text in hiding]))
    risky = [column.name for column in rows.select(cs.string()) if column.str.contains(FORMULA).any()]
    return rows.with_columns(pl.col(risky).str.replace(FORMULA, "'${0}"))


def iso_times(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(cs.datetime().dt.convert_time_zone("UTC").dt.to_string(_ISO_TIME))
