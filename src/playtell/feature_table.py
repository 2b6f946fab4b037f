"""One row an account with every feature, for a data scientist's own models."""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from playtell.errors import InputError
from playtell.files import PathLike, staged_file
from playtell.report.text import spreadsheet_safe
from playtell.scorers import Job
from playtell.signals import Feature

_WRITERS: dict[str, Callable[[pl.DataFrame, Path], object]] = {
    ".parquet": pl.DataFrame.write_parquet,
    ".csv": lambda table, path: spreadsheet_safe(table, exact_ids=False).write_csv(path),
    ".jsonl": pl.DataFrame.write_ndjson,
}


def feature_table(job: Job) -> pl.DataFrame:
    families: dict[str, None] = {}

    def wanted(_: str, feature: Feature) -> bool:
        families[feature.family] = None
        return not job.options.families or feature.family in job.options.families

    table = job.data.measures(wanted)
    job.options.check_families(families)
    return table


def check_feature_file(out: PathLike) -> None:
    if Path(out).suffix.lower() not in _WRITERS:
        raise InputError(f"Cannot write features to {out}: its name must end in {', '.join(_WRITERS)}.")


def write_feature_table(table: pl.DataFrame, out: PathLike) -> None:
    with staged_file(out) as scratch:
        _WRITERS[scratch.suffix.lower()](table, scratch)
