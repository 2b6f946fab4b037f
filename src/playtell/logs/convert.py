"""Logs written as playtell's own tables."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl

from playtell.files import PathLike, refuse_foreign, refuse_to_replace, staged_folder
from playtell.logs.read import Logs
from playtell.logs.schema import TABLES, Source
from playtell.logs.values.times import EPOCH_SECONDS, microseconds_of


def convert_logs(logs: Logs, out: PathLike) -> dict[str, int]:
    """Write every table as Parquet, and return the number of rows in each."""
    tables = {name: Source(with_timestamps(name, source), source.height) for name, source in logs.tables.items()}
    for name, rows in (("labels", logs.labels.as_table() if logs.labels else None), ("owners", logs.owners)):
        if rows is not None:
            tables[name] = Source(rows.lazy(), len(rows))
    targets = [Path(out) / f"{name}.parquet" for name in tables]
    refuse_to_replace(targets, logs.paths)
    refuse_unstamped(targets, "convert")
    with staged_folder(out) as scratch:
        for name, source in tables.items():
            source.frame.sink_parquet(scratch / f"{name}.parquet", metadata=stamp("convert"))
    return {name: source.height for name, source in tables.items()}


def stamp(verb: str) -> dict[str, str]:
    """The metadata by which a verb knows its own Parquet files."""
    return {"written by": f"playtell {verb}"}


def refuse_unstamped(targets: Iterable[Path], verb: str) -> None:
    def is_stamped(path: Path) -> bool:
        try:
            with path.open("rb") as file:
                return stamp(verb).items() <= pl.read_parquet_metadata(file).items()
        except pl.exceptions.PolarsError:
            return False

    refuse_foreign(targets, is_stamped)


def with_timestamps(table: str, source: Source) -> pl.LazyFrame:
    def is_dated(column: str) -> bool:
        if column == "time":
            return source.dated
        return source.frame.select(pl.col(column).max() >= EPOCH_SECONDS[0]).collect().item()

    kinds = TABLES[table].columns
    dated = [column for column in source.frame.collect_schema() if kinds.get(column) == "time" and is_dated(column)]
    return source.frame.with_columns(microseconds_of(pl.col(column)).cast(pl.Datetime("us", "UTC")) for column in dated)
