"""The parts of a table as one, unless they are unlikely to mean what they would be taken for."""

from collections.abc import Sequence
from pathlib import PurePath

import polars as pl

from playtell.errors import InputError
from playtell.logs.labels import Labels, unguarded
from playtell.logs.schema import Source
from playtell.logs.sheets import OURS, Piece, Sheet
from playtell.logs.tables.names import plain
from playtell.logs.tables.overlap import copied_rows, file_of, files_of, on_one_clock
from playtell.logs.tables.typed import Part
from playtell.logs.values.columns import is_total, settle_types
from playtell.logs.values.times import DAY

_FILE_NUMBER, _ROW = f"{OURS}file_number", f"{OURS}row"

_ROWS_LOOKED_AT = 50_000
_FEWEST_STEPS = 200
_LEVEL = 0.25
"""An axis along which players move less than this share of the way along the others is the height."""


def join_events(parts: Sequence[Part]) -> tuple[Source, list[str]]:
    table = parts[0].table
    schemas = [part.frame.collect_schema() for part in parts]
    columns = [column for column in table.columns if any(column in schema for schema in schemas)]
    rows = pl.concat([part.frame for part in parts], how="diagonal_relaxed")
    rows = rows.select(*columns, pl.exclude(columns))
    files = files_of(parts)
    shared = [column for column in columns if all(column in schema for schema in schemas)]
    timed = [part for part, schema in zip(parts, schemas, strict=True) if "time" in schema]
    dated = bool(timed) and all(part.dated for part in timed)
    notes: list[str] = []
    if dated and "time" in shared:
        rows, files, notes = on_one_clock(rows, table, files, any(part.sheet.reading.lenient for part in parts))
    copies = copied_rows(rows, table, files, shared)
    notes += [f"Rows of {table.name} that were exported twice count once: {len(copies):,}."] if len(copies) else []
    if "session" not in columns and any(part.times_of_day for part in timed) and len(files) > 1:
        rows = _on_separate_days(rows, files)
        notes.append(
            f"The files of {table.name} have times of day but no dates, so each is a session on a day of its own: "
            "put the date in each file's name."
        )
    if len(copies):
        rows = rows.with_row_index(_ROW).filter(~pl.col(_ROW).is_in(copies.implode())).drop(_ROW)
    if not dated and any(part.dated for part in timed):
        undated = next(part for part in timed if not part.dated).sheet.file.path
        notes.append(f"The times in {undated} have no dates, so the dates in other {table.name} files are not used.")
    return Source(rows, sum(part.height for part in parts) - len(copies), dated), notes


def _on_separate_days(rows: pl.LazyFrame, files: pl.DataFrame) -> pl.LazyFrame:
    """On one clock, people who played on different days would seem to act together."""
    names = pl.Series(["/".join(PurePath(path).parts[-2:]) for path in files["path"]])
    days = (files["latest"].fill_null(0) // DAY + 2).cum_sum().shift(fill_value=0)
    file = file_of(files, pl.col(_ROW))
    time = pl.col("time") + pl.lit(days * DAY).gather(file)
    return rows.with_row_index(_ROW).with_columns(time, session=pl.lit(names).gather(file)).drop(_ROW)


def join_accounts(parts: Sequence[Part]) -> tuple[Source, list[str]]:
    """One row an account. Files may hold different accounts, or different columns of the same ones."""
    table, file = parts[0].table, parts[0].sheet.file
    rows = pl.concat([part.frame for part in parts], how="diagonal_relaxed").collect()
    notes: list[str] = []
    if table.open:
        rows, notes = settle_types(Sheet.of([Piece.of(file, rows)]), table)
        if len(sums := rows.filter(is_total())):
            notes.append(f"The row {sums['account'][0]!r} of {table.name} is left out: it is the sum of the others.")
            rows = rows.filter(~is_total())
    known = [column for column in table.columns if column in rows.columns]
    names = [*known, *sorted(set(rows.columns) - set(known))]
    rows = rows.select(name for name in names if name in ("account", *table.required) or rows[name].count())
    if rows["account"].n_unique() < len(rows):
        rows, more = _latest(rows, parts)
        notes += more
    return Source(rows.lazy(), len(rows)), notes


def _latest(rows: pl.DataFrame, parts: Sequence[Part]) -> tuple[pl.DataFrame, list[str]]:
    table, files = parts[0].table, files_of(parts)
    values = [column for column in rows.columns if column != "account"]
    differ = pl.any_horizontal(False, *(pl.col(column).drop_nulls().n_unique() > 1 for column in values))
    if "observed_at" in table.columns:
        rows = rows.sort("observed_at", maintain_order=True) if "observed_at" in values else rows
    else:
        numbers = file_of(files, pl.int_range(pl.len()))
        within = rows.group_by("account", numbers.alias(_FILE_NUMBER), maintain_order=True).agg(differ.alias(OURS))
        for account, number, _ in within.filter(OURS).head(1).rows():
            raise InputError(
                f"{files['path'][number]} has different rows for the account {account!r}: "
                f"{table.name} takes one row an account, so add them up first."
            )
    grouped = rows.group_by("account", maintain_order=True)
    changed = grouped.agg(differ.alias(OURS))[OURS].sum()
    notes = [f"Accounts with differing rows in {table.name}, of which the latest counts: {changed:,}."]
    return grouped.agg(pl.col(column).drop_nulls().last() for column in values), notes if changed else []


def join_labels(parts: Sequence[Part]) -> Labels:
    frames = [part.frame.collect() for part in parts]
    frames = [rows if "label" in rows.columns else rows.with_columns(label=pl.lit("banned")) for rows in frames]
    # Parquet files and data frames hold exact values.
    frames = [
        rows if part.sheet.layout.counted_in == "row" else unguarded(rows)
        for part, rows in zip(parts, frames, strict=True)
    ]
    return Labels.of(pl.concat(frames, how="diagonal"))


def join_owners(parts: Sequence[Part]) -> pl.DataFrame:
    rows = pl.concat(part.frame for part in parts).collect().unique(maintain_order=True)
    disputed = rows.filter(pl.col("account").is_duplicated()).sort("account")
    if len(disputed):
        (account, first), (_, second) = disputed.head(2).rows()
        raise InputError(f"The account {account!r} has two owners, {first!r} and {second!r}: keep one.")
    return rows


def check_parts(parts: Sequence[Part]) -> None:
    plain_files = [part for part in parts if not part.sheet.format]
    _check_one_kind_of_account([part for part in plain_files if not _is_chosen(part, "account")])
    for part in plain_files:
        if part.table.name == "movement" and "z" in part.frame.collect_schema() and not _is_chosen(part, "y"):
            _check_ground_plane(part)


def _is_chosen(part: Part, column: str) -> bool:
    return any(ours == column for ours, _ in part.sheet.reading.chosen_columns)


def _check_one_kind_of_account(parts: Sequence[Part]) -> None:
    """IDs in one file and names in another would make two accounts of each player, and each the other's alias."""
    by_account = {plain(part.sources["account"]): part for part in parts}
    for part in parts:
        for name in filter(None, map(part.sources.get, ("name", "screen_name"))):
            if other := by_account.get(plain(name)):
                raise InputError(
                    f"{part.sheet.file.path} tells accounts by {part.sources['account']!r}, but "
                    f"{other.sheet.file.path} by {name!r}: give --column account={name} to use that for both."
                )


def _check_ground_plane(part: Part) -> None:
    """Minecraft and Unity call the height y, which would squash every route into a line."""
    rows = part.frame.head(_ROWS_LOOKED_AT).collect().sort("account", "time", maintain_order=True)
    steps = rows.select(pl.col("x", "y", "z").diff().abs().over("account")).drop_nulls()
    steps = steps.filter(pl.sum_horizontal(pl.all()) > 0)
    x, y, z = steps.median().row(0)
    if len(steps) >= _FEWEST_STEPS and y < _LEVEL * min(x, z):
        theirs = part.sources
        raise InputError(
            f"In {part.sheet.file.path}, {theirs['y']!r} looks like the height, which playtell calls z: "
            f"give --column y={theirs['z']} --column z={theirs['y']}, or --column y={theirs['y']} if it is not."
        )
