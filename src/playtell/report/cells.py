"""Players' text in a spreadsheet's cells."""

import polars as pl


def spreadsheet_safe(rows: pl.DataFrame) -> pl.DataFrame:
    """Text that a spreadsheet would run as a formula gains a leading apostrophe."""
    return rows.with_columns(pl.col(pl.String).str.replace(r"^(\s*[=+\-@]|[\t\r])", "'${1}"))
