"""The events that count: of each account and table, the latest `ROWS_AN_ACCOUNT` that arrived since a given time."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import sqlalchemy as sa

from playtell.logs import TABLES, Source
from playtell.logs.values.times import EPOCH_SECONDS
from playtell.service.store import blobs, inbox
from playtell.service.store.database import Connection, Database, chunks
from playtell.service.store.filing import ARRIVAL
from playtell.service.store.schema import accounts, holdings, layouts, segments

ROWS_AN_ACCOUNT = 50_000
VERSIONS_OF_AN_ACCOUNT = 20
"""In a table of accounts, where each column takes its latest value."""
ROWS_IN_MEMORY = 400_000
_SAMPLE_STEP = 100
_ROWS_A_GROUP = 20_000

_HELD = sa.select(holdings).where(holdings.c.account_id == sa.bindparam("number"))
_HEADERS = sa.select(layouts.c.header).where(layouts.c.table_name == sa.bindparam("of"))
_HOLDINGS = {
    "account_id": pl.Int64,
    "account": pl.String,
    "table_name": pl.String,
    "filed": pl.Int64,
    "kept": pl.Int64,
    "scored": pl.Int64,
    "waiting_since": pl.Float64,
}


@dataclass(frozen=True)
class _Run:
    """Stored rows of one layout, and whose they are."""

    rows: pa.Table
    owners: np.ndarray
    dated: bool


def holdings_of(connection: Connection, account_ids: "sa.Select[int] | Sequence[int]") -> pl.DataFrame:
    """A row for each table of each of these accounts, with the `size` of its window at most."""
    columns = [accounts.c.account if name == "account" else holdings.c[name] for name in _HOLDINGS]
    query = sa.select(*columns).join_from(holdings, accounts).where(holdings.c.account_id.in_(account_ids))
    parts = connection.execute(query).partitions(ROWS_AN_ACCOUNT)
    frames = [pl.DataFrame(schema=_HOLDINGS), *(pl.DataFrame(part, _HOLDINGS, orient="row") for part in parts)]
    return pl.concat(frames).with_columns(size=pl.col("kept").clip(upper_bound=ROWS_AN_ACCOUNT)).sort("account_id")


def read_window(db: Database, held: pl.DataFrame, since: float, scratch: Path) -> dict[str, Source]:
    """The window of the holdings in `held`, in the order of arrival. A large table is written to `scratch`.

    A holding that is marked as `lasting` is read whatever its age.
    """
    tables = {}
    for table in TABLES:
        own = held.filter(pl.col("size") > 0, table_name=table)
        source = _read_table(db, table, own, since, scratch) if own.height else None
        if source and source.height:
            tables[table] = source
    return tables


def count_events(connection: Connection, account: str, account_id: int) -> tuple[dict[str, int], int]:
    """The account's rows in each table, filed or not, and how many have yet to be scored.

    An event that is repeated within the window, by its `event_id`, counts once.
    """
    held = connection.execute(_HELD, {"number": account_id}).all()
    counts = Counter({holding.table_name: holding.kept for holding in held if holding.kept})
    unscored = sum(holding.filed - holding.scored for holding in held)
    parts: defaultdict[str, list[pa.Table]] = defaultdict(list)
    for table, count, identified in inbox.waiting_for(connection, account):
        counts[table] += count
        unscored += count
        parts[table] += [identified] if identified else []
    for table in counts:
        if _has_event_ids(connection, table):
            parts[table] += [run.rows for run in _runs(connection, table, [account_id], since=0)]
        counts[table] -= _repeats(table, [rows for rows in parts[table] if "event_id" in rows.schema.names])
    return {table: count for table, count in counts.items() if count}, unscored


def _repeats(table: str, parts: list[pa.Table]) -> int:
    """What `Table.is_repeat` marks, counted in Arrow: a request must not wait for the Polars threads of scoring."""
    if not parts or not TABLES[table].events:
        return 0
    rows = pa.concat_tables(parts, promote_options="permissive")
    ids = rows["event_id"]
    if len(ids.drop_null().unique()) == len(ids) - ids.null_count:
        return 0
    rows = rows.filter(ids.is_valid())
    same = [column for column in TABLES[table].identity(rows.schema.names) if column != "account"]
    return rows.num_rows - rows.group_by(same, use_threads=False).aggregate([]).num_rows


def _has_event_ids(connection: Connection, table: str) -> bool:
    headers = connection.scalars(_HEADERS, {"of": table}).all()
    return any("event_id" in blobs.schema_of(header).names for header in headers)


def _most_rows(table: str) -> int:
    return ROWS_AN_ACCOUNT if TABLES[table].events else VERSIONS_OF_AN_ACCOUNT


def _runs(connection: Connection, table: str, account_ids: Sequence[int], since: float) -> Iterator[_Run]:
    held = (holdings.c.account_id == segments.c.account_id) & (holdings.c.table_name == segments.c.table_name)
    query = (
        sa.select(segments.c.layout_id, segments.c.account_id, segments.c.height, segments.c.data)
        .join_from(holdings, segments, held & (segments.c.position > holdings.c.filed - _most_rows(table)))
        .where(holdings.c.account_id.in_(account_ids), holdings.c.table_name == table)
        .where(segments.c.received >= (since if TABLES[table].events else 0))
    )
    alike = defaultdict(list)
    for segment in connection.execute(query).all():
        alike[segment[0]].append(segment)
    for layout in connection.execute(sa.select(layouts).where(layouts.c.id.in_(alike)).order_by(layouts.c.id)).all():
        _, owners, heights, data = zip(*alike[layout.id], strict=True)
        yield _Run(blobs.decode(data, layout.header), np.repeat(owners, heights), layout.dated)


def _read_part(db: Database, table: str, held: pl.DataFrame, since: float) -> tuple[pl.DataFrame, int]:
    """The rows, and their accounts' `_votes_for_dates`."""
    lasting = held.get_column("lasting", default=pl.Series([False] * held.height))
    with db.read() as connection:
        runs = [
            run
            for among, start in ((~lasting, since), (lasting, 0))
            for ids in chunks(held["account_id"].filter(among).to_list())
            for run in _runs(connection, table, ids, start)
        ]
    if not runs:
        return pl.DataFrame(), 0
    places = [np.searchsorted(held["account_id"].to_numpy(), run.owners) for run in runs]
    frames = [
        pl.DataFrame(run.rows).insert_column(0, held["account"][at]) for run, at in zip(runs, places, strict=True)
    ]
    rows = pl.concat(frames, how="diagonal_relaxed").sort(ARRIVAL)
    if TABLES[table].events and "event_id" in rows.columns:
        rows = rows.filter(~TABLES[table].is_repeat(rows.columns))
    if (held["kept"] > _most_rows(table)).any():
        rows = rows.filter(pl.int_range(pl.len(), 0, -1).over("account") <= _most_rows(table))
    if not TABLES[table].events:
        rows = rows.sort("observed_at", maintain_order=True) if "observed_at" in rows.columns else rows
        return rows.group_by("account").agg(pl.all().drop_nulls().last()).sort(ARRIVAL), 0
    return rows, _votes_for_dates(runs)


def _votes_for_dates(runs: list[_Run]) -> int:
    """The accounts whose times are mostly dates, less the others. No one account decides the clock of a whole table."""
    timed = [
        pl.DataFrame({"owner": run.owners, "time": run.rows["time"]}).with_columns(dated=run.dated)
        for run in runs
        if "time" in run.rows.schema.names
    ]
    if not timed:
        return 0
    is_date = pl.col("dated") | pl.col("time").is_between(*EPOCH_SECONDS)
    mostly = pl.concat(timed).drop_nulls().group_by("owner").agg(is_date.mean() >= 0.5)["dated"]
    return 2 * int(mostly.sum()) - len(mostly)


def _read_table(db: Database, table: str, held: pl.DataFrame, since: float, scratch: Path) -> Source:
    if held["size"].sum() <= ROWS_IN_MEMORY:
        rows, votes = _read_part(db, table, held, since)
        return Source(rows.drop(ARRIVAL, strict=False).lazy(), rows.height, votes >= 0 and "time" in rows.columns)
    parts = held.with_columns(part=pl.col("size").cum_sum() // ROWS_IN_MEMORY).partition_by("part")
    paths, marks, height, all_votes = [], [], 0, 0
    for number, part in enumerate(parts):
        rows, votes = _read_part(db, table, part, since)
        if rows.height:
            paths.append(scratch / f"{table}-accounts-{number}.parquet")
            rows.write_parquet(paths[-1], compression="lz4", row_group_size=_ROWS_A_GROUP)
            marks.append(rows[ARRIVAL].gather_every(_SAMPLE_STEP))
            height, all_votes = height + rows.height, all_votes + votes
    if not paths:
        return Source(pl.LazyFrame(), 0)
    frame = _in_arrival_order(paths, pl.concat(marks), scratch / table)
    return Source(frame, height, all_votes >= 0 and "time" in frame.collect_schema())


def _in_arrival_order(paths: list[Path], marks: pl.Series, folder: Path) -> pl.LazyFrame:
    """Merge sorted files a range at a time. `marks` are every `_SAMPLE_STEP`th value of each."""
    everything = pl.concat([pl.scan_parquet(path) for path in paths], how="diagonal_relaxed")
    edges = [*marks.sort().gather_every(math.ceil(ROWS_IN_MEMORY / _SAMPLE_STEP)), np.iinfo(np.int64).max]
    folder.mkdir()
    merged = [folder / f"{number}.parquet" for number in range(len(edges) - 1)]
    for path, low, high in zip(merged, edges, edges[1:], strict=False):
        rows = everything.filter(pl.col(ARRIVAL).is_between(low, high, closed="left")).collect()
        rows.sort(ARRIVAL).drop(ARRIVAL).write_parquet(path, compression="lz4")
    for path in paths:
        path.unlink()
    return pl.scan_parquet(merged, glob=False)
