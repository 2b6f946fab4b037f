"""The events that count: of each account and table, the latest `ROWS_AN_ACCOUNT` that arrived since a given time."""

import itertools
import math
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import sqlalchemy as sa

from playtell.logs import TABLES, Source
from playtell.logs.values.times import EPOCH_SECONDS
from playtell.runner.cached import CachedPart
from playtell.service.store import blobs, inbox
from playtell.service.store.compaction import ARRIVAL
from playtell.service.store.database import Connection, Database, chunks
from playtell.service.store.schema import accounts, counters, layouts, segments

ROWS_AN_ACCOUNT = 50_000
VERSIONS_OF_AN_ACCOUNT = 20
"""In a table of accounts, where each column takes its latest value."""
ROWS_IN_MEMORY = 400_000
ROWS_A_PART = 200_000
"""Of a table in files. Several passes hold a part each at once."""
_SAMPLE_STEP = 100
MOST_SMALL_PARTS = 8
_part_numbers = itertools.count()
_ROW, _VERSION = "row", ["account_id", "filed", "kept", "lasting"]

_COUNTED = sa.select(counters).where(counters.c.account_id == sa.bindparam("number"))
_HEADERS = sa.select(layouts.c.header).where(layouts.c.table_name == sa.bindparam("of"))
_IS_LATEST = (
    (counters.c.account_id == segments.c.account_id)
    & (counters.c.table_name == segments.c.table_name)
    & (segments.c.position > counters.c.filed - sa.bindparam("most"))
)
_SEGMENTS = (
    sa.select(*segments.c["layout_id", "account_id", "position", "happened", "height", "received", "data"])
    .join_from(counters, segments, _IS_LATEST)
    .where(counters.c.account_id.in_(sa.bindparam("numbers")), counters.c.table_name == sa.bindparam("of"))
    .where(segments.c.received >= sa.bindparam("since"))
)
_FACTS: dict[Any, Any] = {
    "account_id": pl.Int64,
    "account": pl.String,
    "height": pl.Int64,
    "oldest": pl.Float64,  # When its first row arrived.
    "vote": pl.Int64,  # 1 if most of its times are dates, else -1. No one account decides the clock of a whole table.
    "untimed": pl.Boolean,  # Some row has no time.
    "unnamed": pl.Boolean,  # Some row has no session.
}
_COUNTERS = {
    "account_id": pl.Int64,
    "account": pl.String,
    "table_name": pl.String,
    "filed": pl.Int64,
    "kept": pl.Int64,
    "scored": pl.Int64,
    "waiting_since": pl.Float64,
}


@dataclass(frozen=True)
class _Decoded:
    """Stored rows of one layout, and whose they are."""

    rows: pa.Table
    owners: np.ndarray
    received: np.ndarray
    dated: bool


def counters_of(connection: Connection, account_ids: "sa.Select[int] | Sequence[int]") -> pl.DataFrame:
    """A row for each table of each of these accounts, with the `size` of its window at most."""
    columns = [accounts.c.account if name == "account" else counters.c[name] for name in _COUNTERS]
    query = sa.select(*columns).join_from(counters, accounts).where(counters.c.account_id.in_(account_ids))
    parts = connection.execute(query).partitions(ROWS_AN_ACCOUNT)
    frames = [pl.DataFrame(schema=_COUNTERS), *(pl.DataFrame(part, _COUNTERS, orient="row") for part in parts)]
    return pl.concat(frames).with_columns(size=pl.col("kept").clip(upper_bound=ROWS_AN_ACCOUNT)).sort("account_id")


def read_window(
    db: Database, counted: pl.DataFrame, since: float, scratch: Path, in_order: bool = True
) -> dict[str, Source]:
    """The window of the counters in `counted`, in the order of arrival. A large table is written to `scratch`.

    A counter that is marked as `lasting` is read whatever its age. Unless they are wanted `in_order`, the tables of
    play in which every row has a time keep that order only within each account.
    """
    tables = {}
    for table, own in _by_table(counted).items():
        if own["size"].sum() > ROWS_IN_MEMORY:
            tables[table] = _CachedTable(table, scratch).update(db, own, since).source(scratch)
        else:
            rows, facts = _read_part(db, table, own, since, in_order)
            tables[table] = _source(rows.lazy().drop(ARRIVAL, strict=False), facts)
    return {table: source for table, source in tables.items() if source.height}


class CachedWindow:
    """The window in files under `folder`. Reading it again takes from the database only the accounts that changed."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._since = folder, 0.0
        self._tables: dict[str, _CachedTable] = {}
        self._shape: object = None

    def read(
        self, db: Database, counted: pl.DataFrame, since: float, scratch: Path, exempt: set[str], in_order: bool
    ) -> tuple[dict[str, Source], dict[str, list[CachedPart]]]:
        """What `read_window` gives, and the parts of the tables of play in which every row has a time."""
        earlier, self._tables = self._tables if since >= self._since else {}, {}  # A failure leaves nothing half done.
        tables, sources, parts, forms = {}, {}, {}, {}
        for name, own in _by_table(counted).items():
            # In a table of accounts, a column's type follows all the values.
            table = (TABLES[name].events and earlier.get(name)) or _CachedTable(name, self._folder)
            if table.update(db, own, since).parts:
                if is_timed := _is_timed_play(name, table.facts):
                    parts[name] = [part for part, _ in table.parts.values()]
                tables[name], sources[name] = table, table.source(None if is_timed and not in_order else scratch)
                forms[name] = sources[name].frame.collect_schema(), sources[name].dated, table.facts["unnamed"].any()
        shape = forms, exempt  # All that an account's prepared rows depend on, beside its own events.
        if shape != self._shape:
            for table in tables.values():
                table.forget()
        self._tables, self._since, self._shape = tables, since, shape
        return sources, parts


def count_events(connection: Connection, account: str, account_id: int) -> tuple[dict[str, int], int]:
    """The account's rows in each table, filed or not, and how many have yet to be scored.

    An event that is repeated within the window, by its `event_id`, counts once.
    """
    counted = connection.execute(_COUNTED, {"number": account_id}).all()
    counts = Counter({counter.table_name: counter.kept for counter in counted if counter.kept})
    unscored = sum(counter.filed - counter.scored for counter in counted)
    parts: defaultdict[str, list[pa.Table]] = defaultdict(list)
    for table, count, identified in inbox.waiting_for(connection, account):
        counts[table] += count
        unscored += count
        parts[table] += [identified] if identified else []
    for table in counts:
        if _has_event_ids(connection, table):
            parts[table] += [run.rows for run in _decoded(connection, table, [account_id], since=0)]
        counts[table] -= _repeats(table, [rows for rows in parts[table] if "event_id" in rows.schema.names])
    return {table: count for table, count in counts.items() if count}, unscored


def _repeats(table: str, parts: list[pa.Table]) -> int:
    if not parts or not TABLES[table].events:
        return 0
    rows = pl.concat(map(pl.DataFrame, parts), how="diagonal_relaxed").with_columns(account=0)
    return rows.select(TABLES[table].is_repeat(rows.columns).sum()).item()


def _has_event_ids(connection: Connection, table: str) -> bool:
    headers = connection.scalars(_HEADERS, {"of": table}).all()
    return any("event_id" in blobs.schema_of(header).names for header in headers)


def _most_rows(table: str) -> int:
    return ROWS_AN_ACCOUNT if TABLES[table].events else VERSIONS_OF_AN_ACCOUNT


def _decoded(connection: Connection, table: str, account_ids: Sequence[int], since: float) -> Iterator[_Decoded]:
    wanted = {"numbers": account_ids, "of": table, "most": _most_rows(table)}
    alike = defaultdict(list)
    for segment in connection.execute(_SEGMENTS, wanted | {"since": since if TABLES[table].events else 0}).all():
        alike[segment[0]].append(segment)
    for layout in connection.execute(sa.select(layouts).where(layouts.c.id.in_(alike)).order_by(layouts.c.id)).all():
        _, owners, _, _, heights, received, data = zip(*sorted(map(tuple, alike[layout.id])), strict=True)
        rows = blobs.decode(data, layout.header)
        yield _Decoded(rows, np.repeat(owners, heights), np.repeat(received, heights), layout.dated)


def _by_table(counted: pl.DataFrame) -> dict[str, pl.DataFrame]:
    counted = counted.with_columns(lasting=counted.get_column("lasting", default=False)).filter(pl.col("size") > 0)
    return {table: own for table in TABLES if (own := counted.filter(table_name=table)).height}


def _is_timed_play(table: str, facts: pl.DataFrame) -> bool:
    return not (TABLES[table].links or facts["untimed"].any())


def _lie_by_account(rows: pl.DataFrame) -> bool:
    """And within each account in the order of arrival, as they usually leave the database."""
    owner, arrival = (np.diff(rows[name].to_numpy()) for name in ("_owner", ARRIVAL))
    return bool(np.where(owner, owner > 0, arrival > 0).all())


def _read_part(
    db: Database, table: str, counted: pl.DataFrame, since: float, in_order: bool
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows, and `_FACTS` about each account that has any."""
    with db.read() as connection:
        runs = [
            run
            for lasting, start in ((False, since), (True, 0))
            for ids in chunks(counted.filter(lasting=lasting)["account_id"].to_list())
            for run in _decoded(connection, table, ids, start)
        ]
    if not runs:
        return pl.DataFrame(), pl.DataFrame(schema=_FACTS)
    frames = [
        pl.DataFrame(run.rows).with_columns(_owner=run.owners, _received=run.received, _dated=run.dated) for run in runs
    ]
    rows = pl.concat(frames, how="diagonal_relaxed")
    session, time = (pl.col(name) if name in rows.columns else pl.lit(None, pl.Float64) for name in ("session", "time"))
    is_timed = TABLES[table].events and "time" in rows.columns
    is_date = pl.when(time.is_not_null()).then(pl.col("_dated") | time.is_between(*EPOCH_SECONDS))
    facts = (
        rows.select("_owner", "_received", unnamed=session.is_null(), is_date=is_date if is_timed else None)
        .cast({"is_date": pl.Boolean})
        .group_by(account_id="_owner")
        .agg(
            oldest=pl.col("_received").min(),
            vote=(pl.col("is_date").mean() >= 0.5).cast(pl.Int64) * 2 - 1,
            untimed=pl.col("is_date").has_nulls(),
            unnamed=pl.col("unnamed").any(),
        )
    )
    rows = rows.drop("_received", "_dated")
    if in_order or not (_is_timed_play(table, facts) and _lie_by_account(rows)):
        rows = rows.sort(ARRIVAL)
    owners = counted["account"][
        np.searchsorted(counted["account_id"].to_numpy(), rows.drop_in_place("_owner").to_numpy())
    ]
    rows = rows.insert_column(0, owners)
    if TABLES[table].events and "event_id" in rows.columns:
        rows = rows.filter(~TABLES[table].is_repeat(rows.columns))
    if (counted["kept"] > _most_rows(table)).any():
        rows = rows.filter(pl.int_range(pl.len(), 0, -1).over("account") <= _most_rows(table))
    if not TABLES[table].events:
        rows = rows.sort("observed_at", maintain_order=True) if "observed_at" in rows.columns else rows
        rows = rows.group_by("account").agg(pl.all().drop_nulls().last()).sort(ARRIVAL)
    heights = rows.group_by("account").agg(height=pl.len()).join(counted.select("account", "account_id"), on="account")
    return rows, facts.join(heights, on="account_id").select(*_FACTS).cast(_FACTS)


def _source(frame: pl.LazyFrame, facts: pl.DataFrame) -> Source:
    return Source(frame, int(facts["height"].sum()), facts["vote"].sum() >= 0 and "time" in frame.collect_schema())


class _CachedTable:
    def __init__(self, table: str, folder: Path) -> None:
        self.table, self._folder = table, folder
        self.parts: dict[int, tuple[CachedPart, pl.Series]] = {}
        """Each with every `_SAMPLE_STEP`th of its arrivals."""
        self.facts = pl.DataFrame(
            schema=_FACTS | {"filed": pl.Int64, "kept": pl.Int64, "lasting": pl.Boolean, "part": pl.Int64}
        )

    def update(self, db: Database, counted: pl.DataFrame, since: float) -> "_CachedTable":
        same = self.facts.join(counted, _VERSION, "semi").filter(pl.col("lasting") | (pl.col("oldest") >= since))
        is_small = pl.col("height").sum().over("part") < ROWS_A_PART / 4
        if same.filter(is_small)["part"].n_unique() > MOST_SMALL_PARTS:
            same = same.filter(~is_small)
        gone = self.facts.join(same, "account_id", "anti")
        self.parts = {number: self.parts[number] for number in same["part"].unique().sort()}
        for number, (part, _) in self.parts.items():
            part.begin_run(gone.filter(part=number)["account"])
        changed, facts = counted.join(same, "account_id", "anti", maintain_order="left"), [same]
        for some in changed.with_columns(part=pl.col("size").cum_sum() // ROWS_A_PART).partition_by("part"):
            rows, own = _read_part(db, self.table, some, since, in_order=False)
            if rows.height:
                number = next(_part_numbers)
                part = CachedPart(rows.rename({ARRIVAL: _ROW}), self._folder / str(number))
                self.parts[number] = part, rows[ARRIVAL].gather_every(_SAMPLE_STEP)
                facts.append(own.join(some.select(_VERSION), "account_id").with_columns(part=pl.lit(number, pl.Int64)))
        self.facts = pl.concat(facts)
        return self

    def forget(self) -> None:
        for part, _ in self.parts.values():
            part.forget()

    def source(self, scratch: Path | None) -> Source:
        """With `scratch`, in the order of arrival: the parts are merged into files there, a range at a time."""
        if not self.parts:
            return Source(pl.LazyFrame(), 0)
        rows = pl.concat([part.rows for part, _ in self.parts.values()], how="diagonal_relaxed")
        if scratch is None:
            return _source(rows.drop(_ROW), self.facts)
        marks = pl.concat([marks for _, marks in self.parts.values()]).sort()
        edges = [*marks.gather_every(math.ceil(ROWS_IN_MEMORY / _SAMPLE_STEP)), np.iinfo(np.int64).max]
        folder = Path(tempfile.mkdtemp(dir=scratch))
        paths = [folder / str(number) for number in range(len(edges) - 1)]
        for path, (low, high) in zip(paths, itertools.pairwise(edges), strict=True):
            some = rows.filter(pl.col(_ROW).is_between(low, high, closed="left")).collect()
            some.sort(_ROW).drop(_ROW).write_parquet(path, compression="lz4")
        return _source(pl.scan_parquet(paths, glob=False), self.facts)
