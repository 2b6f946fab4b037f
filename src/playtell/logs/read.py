"""Read paths and data frames as logs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from playtell.errors import InputError
from playtell.files import PathLike, staged_folder
from playtell.logs.labels import Labels
from playtell.logs.loaded import Logs, Source
from playtell.logs.reading import Reading
from playtell.logs.schema import DTYPES, TABLES

Input = Any
"""A path or glob, a Polars, pandas or Arrow table, or a mapping from table names to any of these."""


def _scan(item: Input) -> pl.LazyFrame:
    if not isinstance(item, str | Path):
        return item.lazy()
    return pl.scan_parquet(item) if Path(item).suffix == ".parquet" else pl.scan_csv(item, infer_schema=False)


def _source(name: str, frame: pl.LazyFrame) -> Source:
    table, schema = TABLES[name], frame.collect_schema()
    columns = [
        pl.col(column).dt.epoch("us") / 1e6 if schema[column].is_temporal() else pl.col(column).cast(DTYPES[kind])
        for column, kind in table.columns.items()
        if column in schema
    ]
    typed = frame.with_columns(columns) if table.open else frame.select(columns)
    return Source(typed, frame.select(pl.len()).collect().item(), "time" in schema and schema["time"].is_temporal())


def read_labels(item: Input, reading: Reading) -> Labels:
    return Labels.of(_scan(item).collect())


def read_logs(inputs: Sequence[Input], reading: Reading) -> Logs:
    named: dict[str, Input] = {}
    for item in inputs:
        if isinstance(item, Mapping):
            named |= item
        else:
            named |= {
                path.stem: path for path in (sorted(Path(item).iterdir()) if Path(item).is_dir() else [Path(item)])
            }
    tables = {name: _source(name, _scan(item)) for name, item in named.items() if name in TABLES}
    if not tables:
        raise InputError("The logs hold no table that playtell knows.")
    labels = read_labels(named["labels"], reading) if "labels" in named else None
    owners = _scan(named["owners"]).select("account", "owner").collect() if "owners" in named else None
    return Logs(tables, labels, owners)


def convert_logs(logs: Logs, out: PathLike) -> dict[str, int]:
    """Write every table as Parquet, and return the number of rows in each."""
    with staged_folder(out) as scratch:
        for name, source in logs.tables.items():
            source.frame.sink_parquet(scratch / f"{name}.parquet")
    return {name: source.height for name, source in logs.tables.items()}
