"""Rows that were exported twice. Left in, they would turn a person into a repeater."""

import math
from collections.abc import Sequence
from itertools import pairwise
from pathlib import PurePath
from typing import Literal

import numpy as np
import polars as pl

from playtell.errors import InputError
from playtell.logs.schema import Table
from playtell.logs.settings import SETTINGS_FILE, setting_for
from playtell.logs.sheets import run
from playtell.logs.tables.typed import Part

_FEWEST_DISTINCT_ROWS = 3
"""In a run that two files share at one time. Fewer may be real repeats on either side of a cut."""
_FEWEST_SHARED_TIMES = 10
"""For files that hold the same rows in different orders."""
_NEIGHBOURS = 8
_MOST_STARTS = 100
_IDS_AT_ONCE = 20_000_000
_ZONE_STEP, _WIDEST_ZONES = 900, 22 * 3600
_MOST_SHIFTS = 50
_NEARLY_ALL = 0.9
_MAY_DIFFER = {"name", "event_id", "session_start"}


def files_of(parts: Sequence[Part]) -> pl.DataFrame:
    """Those that have rows, as in `Part`, with the `end` of each among the joined rows."""
    return pl.concat(part.files for part in parts).filter(pl.col("rows") > 0).with_columns(end=pl.col("rows").cum_sum())


def file_of(files: pl.DataFrame, row: pl.Expr) -> pl.Expr:
    """The place among `files` of the one that holds each row."""
    return pl.lit(files["end"]).search_sorted(row.cast(pl.Int64), side="right")


def copied_rows(rows: pl.LazyFrame, table: Table, files: pl.DataFrame, shared: Sequence[str]) -> pl.Series:
    """The numbers of the later copies. `files` is as from `files_of`; `shared` are the columns that all files have."""
    numbered, columns = rows.with_row_index("row"), rows.collect_schema().names()
    copies = [np.empty(0, np.uint32)]
    if "event_id" in columns:
        copies += _by_id(numbered, table, shared, files["end"][-1])
    if len(files) > 1:
        copies += _by_runs(numbered, files, [column for column in shared if column not in _MAY_DIFFER], shared)
    return pl.Series(np.unique(np.concatenate(copies)), dtype=pl.get_index_type())


def on_one_clock(
    rows: pl.LazyFrame, table: Table, files: pl.DataFrame, lenient: bool
) -> tuple[pl.LazyFrame, pl.DataFrame, list[str]]:
    """Refuse two files that hold the same events some hours apart, since nothing tells which clock is right.

    With `lenient`, the later file takes the earlier one's clock. Return the rows, the files and a note on each move.
    """
    clocks, notes = np.arange(len(files)), []
    while (found := _shifted_pair(rows, table, files)) and clocks[found[0]] != clocks[found[1]]:
        one, other, seconds = found
        path, apart = files["path"][other], f"{abs(seconds) / 3600:g} h {'later' if seconds > 0 else 'earlier'}"
        same = f"{path} holds the same events as {files['path'][one]}, {apart}"
        if not lenient:
            raise InputError(
                f"{same}: leave one out, put both on the first one's clock with --lenient, or give each its time zone "
                f"in {SETTINGS_FILE}, as in {setting_for(PurePath(path).name, 'time_zone', 'Europe/Paris')}"
            )
        notes.append(f"{same}, so it is put on that file's clock.")
        moved = clocks == clocks[other]
        clocks[moved], shifts = clocks[one], pl.Series(moved * seconds)
        time = pl.col("time") - pl.lit(shifts).gather(file_of(files, pl.col("row")))
        rows = rows.with_row_index("row").with_columns(time).drop("row")
        files = files.with_columns(pl.col("first", "earliest", "latest") - shifts)
    return rows, files, notes


def _shifted_pair(rows: pl.LazyFrame, table: Table, files: pl.DataFrame) -> tuple[int, int, float] | None:
    """Two files that hold the same events, and how many seconds later they are in the second."""
    if len(files) < 2:
        return None
    files = files.with_columns(start=pl.col("earliest").floor())
    key = pl.struct(column for column in ("account", *table.required) if column != "time").hash()
    second = pl.col("time").floor()

    def loaded(which: pl.Expr, keys: pl.Series | None = None) -> pl.DataFrame:
        chosen = rows.with_row_index("row").filter(which).select("row", second, key=key, who=pl.col("account").hash())
        found = run(chosen if keys is None else chosen.filter(pl.col("key").is_in(keys.implode())))
        return found.with_columns(file=file_of(files, pl.col("row")))

    # Where two exports overlap, one of them holds the other's earliest row.
    earliest = loaded(second.is_in(files["start"].implode()))
    earliest = earliest.filter(pl.col("time") == files["start"].gather(earliest["file"])).unique(["key", "file"])
    shifts = np.arange(-_WIDEST_ZONES, _WIDEST_ZONES + 1, _ZONE_STEP)
    times = pl.Series(np.unique(files["start"].to_numpy()[:, None] + shifts))
    near = loaded(second.is_in(times.implode()), earliest["key"])
    pairs = earliest.join(near.unique(["key", "time", "file"]), on="key")
    shift = pl.col("time_right") - pl.col("time")
    pairs = pairs.filter(
        pl.col("file") != pl.col("file_right"), shift.is_in(shifts[shifts != 0].astype(float).tolist())
    )
    suspects = pairs.select("file", "file_right", shift=shift).unique().sort(pl.all()).head(_MOST_SHIFTS)
    if suspects.is_empty():
        return None
    involved = {*suspects["file"], *suspects["file_right"]}
    held = loaded(file_of(files, pl.col("row")).is_in(involved)).partition_by("file", as_dict=True)
    for one, other, seconds in suspects.rows():
        if _are_the_same(held[one,].with_columns(pl.col("time") + seconds), held[other,]):
            return (one, other, seconds) if one < other else (other, one, -seconds)
    return None


def _are_the_same(one: pl.DataFrame, other: pl.DataFrame) -> bool:
    """During the time that both cover. One program that repeats itself every hour does not make two files the same."""
    ours, theirs = (rows.filter(_while_both_last(one, other)) for rows in (one, other))
    common = ours.join(theirs, on=["key", "time"], how="semi")
    varied = common["time"].n_unique() >= _FEWEST_SHARED_TIMES and common["who"].n_unique() > 1
    return varied and len(common) >= _NEARLY_ALL * min(len(ours), len(theirs))


def _while_both_last(one: pl.DataFrame, other: pl.DataFrame, closed: Literal["both", "none"] = "both") -> pl.Expr:
    time = pl.col("time")
    spans = pl.concat(rows.select(start=time.min(), end=time.max()) for rows in (one, other))
    start, end = spans.select(pl.col("start").max(), pl.col("end").min()).row(0)
    return time.is_between(start, end, closed)


def _by_id(rows: pl.LazyFrame, table: Table, shared: Sequence[str], height: int) -> list[np.ndarray]:
    rounds = math.ceil(height / _IDS_AT_ONCE)
    batches = (
        rows.filter(table.event_key(shared) % rounds == number) if rounds > 1 else rows for number in range(rounds)
    )
    return [run(batch.filter(table.is_repeat(shared)).select("row"))["row"].to_numpy() for batch in batches]


def _by_runs(
    rows: pl.LazyFrame, files: pl.DataFrame, compared: Sequence[str], shared: Sequence[str]
) -> list[np.ndarray]:
    timed = "time" in compared and not files["earliest"].has_nulls()
    if timed and all(a[1] < b[0] for a, b in pairwise(sorted(files.select("earliest", "latest").rows()))):
        return []
    keyed = rows.select(
        "row",
        key=pl.struct(compared).hash(),
        time=pl.col("time") if timed else pl.lit(0.0),
        id=pl.col("event_id").hash() if "event_id" in shared else pl.lit(0),
    )
    pairs = _suspects(keyed, files, timed)
    if not pairs:
        return []
    held = keyed.with_columns(file=file_of(files, pl.col("row"))).filter(pl.col("file").is_in(set().union(*pairs)))
    # Rows whose IDs differ are different events, however alike they look.
    of = run(held.select("row", "file", "time", key=pl.struct("key", "id").hash())).partition_by("file", as_dict=True)
    return [_copies(of[earlier,], of[later,]) for earlier, later in pairs]


def _suspects(keyed: pl.LazyFrame, files: pl.DataFrame, timed: bool) -> list[tuple[int, int]]:
    """Pairs of files of which one holds the other's first or earliest row, as exports that overlap must."""
    time = pl.col("time")
    if timed:
        keyed = keyed.filter(time.is_in(pl.concat([files["first"], files["earliest"]]).unique().implode()))
    rows = run(keyed)
    file = files["end"].search_sorted(rows["row"], side="right")
    opens = pl.col("row") == (files["end"] - files["rows"]).gather(file)
    if timed:
        opens |= time == files["earliest"].gather(file)
    holders = rows.select("key", file=file, opens=opens).group_by("key", "file").agg(pl.col("opens").any())
    holders = holders.sort("key", "file")
    pairs = [
        holders.with_columns(pl.all().shift(-step).name.prefix("later_"))
        .filter(pl.col("key") == pl.col("later_key"), pl.col("opens") | pl.col("later_opens"))
        .select("file", "later_file")
        for step in range(1, _NEIGHBOURS + 1)
    ]
    return sorted(set(pl.concat(pairs).rows()))


def _copies(earlier: pl.DataFrame, later: pl.DataFrame) -> np.ndarray:
    """The rows of `later` that `earlier` has too."""
    if length := _shared_run(earlier, later)[1]:
        return later["row"].head(length).to_numpy()
    start, length = _shared_run(later, earlier)
    if length:
        return later["row"].slice(start, length).to_numpy()
    return _shared_span(earlier, later)


def _shared_run(host: pl.DataFrame, guest: pl.DataFrame) -> tuple[int, int]:
    """Where in `host` the start of `guest` lies, and for how many rows, if they agree until one of them ends."""
    ours, theirs = host["key"].to_numpy(), guest["key"].to_numpy()
    starts = np.flatnonzero(ours == theirs[0])
    lengths = np.minimum(len(ours) - starts, len(theirs))
    ends_agree = ours[starts + lengths - 1] == theirs[lengths - 1]
    for start, length in np.column_stack([starts, lengths])[ends_agree][:_MOST_STARTS].tolist():
        if np.array_equal(ours[start : start + length], theirs[:length]):
            common = guest.head(length)
            convincing = common["key"].n_unique() >= _FEWEST_DISTINCT_ROWS or common["time"].n_unique() > 1
            return (start, length) if convincing else (0, 0)
    return 0, 0


def _shared_span(earlier: pl.DataFrame, later: pl.DataFrame) -> np.ndarray:
    """The common rows, if during the time that both files cover one of them has nothing that the other lacks."""
    nth = pl.int_range(pl.len()).over("key")
    ours, theirs = (rows.filter(_while_both_last(earlier, later)).with_columns(nth=nth) for rows in (earlier, later))
    common = theirs.join(ours, on=["key", "nth"], how="semi")
    inside, *totals = (rows.filter(_while_both_last(earlier, later, "none")) for rows in (common, ours, theirs))
    convincing = len(inside) == min(map(len, totals)) and inside["time"].n_unique() >= _FEWEST_SHARED_TIMES
    return common["row"].head(len(common) if convincing else 0).to_numpy()
