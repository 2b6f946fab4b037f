"""Only the events from `since` and before `until`."""

import math
from dataclasses import replace

import polars as pl

from playtell.errors import InputError
from playtell.logs.schema import Source, Table
from playtell.logs.settings import Reading
from playtell.logs.sheets import run


def within_span(source: Source, table: Table, reading: Reading) -> tuple[Source, list[str]]:
    """Also return a note on what was left out."""
    since, until = reading.span
    if not (since or until):
        return source, []
    options = " and ".join(option for option, bound in (("--since", since), ("--until", until)) if bound)
    if not source.dated:
        if table.events and not table.links:
            raise InputError(f"Rows of {table.name} have no dates, so {options} cannot choose among them.")
        return source, [f"Rows of {table.name} have no dates, so all are read in spite of {options}."]
    low, high = since.timestamp() if since else -math.inf, until.timestamp() if until else math.inf
    inside = pl.col("time").is_between(low, high, closed="left")
    kept, untimed = run(source.frame.select(inside.sum().alias("kept"), pl.col("time").null_count())).row(0)
    if kept == source.height:
        return source, []
    note = f"Rows of {table.name} left out by {options}: {source.height - kept:,} of {source.height:,}"
    note += f", of which {untimed:,} had no time." if untimed else "."
    return replace(source, frame=source.frame.filter(inside), height=kept), [note]
