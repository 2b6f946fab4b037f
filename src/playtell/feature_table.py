"""One row an account with every feature, for a data scientist's own models."""

from collections.abc import Callable, Sequence
from pathlib import Path

import polars as pl

from playtell.errors import InputError
from playtell.files import PathLike, staged_file
from playtell.report.text import spreadsheet_safe
from playtell.scorers import Job

_WRITERS: dict[str, Callable[[pl.DataFrame, Path], object]] = {
    ".parquet": pl.DataFrame.write_parquet,
    ".csv": lambda table, path: spreadsheet_safe(table, exact_ids=False).write_csv(path),
    ".jsonl": pl.DataFrame.write_ndjson,
}


def feature_table(job: Job) -> pl.DataFrame:
    """Columns are named `signal.feature`. A feature of strokes or blocks is its median over the account's."""
    table = job.data.accounts.to_frame("account")
    families: dict[str, None] = {}
    for signal in job.data.signals:
        events = job.data.events(signal.name)
        for meter in filter(None, (signal.meter, signal.published)):
            learned = meter.learn(events)
            declared = meter.features(learned)
            families |= dict.fromkeys(feature.family for feature in declared)
            wanted = [f.name for f in declared if not job.options.families or f.family in job.options.families]
            if names := [name for name in wanted if f"{signal.name}.{name}" not in table.columns]:
                values = meter.measure(events, learned).by_account(names)
                values = values.rename({name: f"{signal.name}.{name}" for name in names})
                table = table.join(values, on="account", how="left", maintain_order="left")
    _check_families(job.options.families, list(families))
    return table


def check_feature_file(out: PathLike) -> None:
    if Path(out).suffix.lower() not in _WRITERS:
        raise InputError(f"Cannot write features to {out}: its name must end in {', '.join(_WRITERS)}.")


def write_feature_table(table: pl.DataFrame, out: PathLike) -> None:
    with staged_file(out) as scratch:
        _WRITERS[scratch.suffix.lower()](table, scratch)


def _check_families(wanted: Sequence[str], known: list[str]) -> None:
    if unknown := [family for family in wanted if family not in known]:
        raise InputError(f"These logs have no feature family {unknown[0]!r}: choose from {', '.join(known)}.")
