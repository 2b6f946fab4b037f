"""From the inbox to segments of one account each. Call these only under `db.alone(COMPACTION)`."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import sqlalchemy as sa

from playtell.logs import TABLES
from playtell.service.settings import DAY
from playtell.service.store import blobs
from playtell.service.store.database import FOR_NUL, Connection, Database, chunks, insert, insert_one, recall, remember
from playtell.service.store.inbox import MOST_ROWS
from playtell.service.store.schema import NAMED, THE_COUNTER, accounts, batches, counters, layouts, names, segments

COMPACTION = "compaction"
FILED_ROWS = "filed rows"
"""The state that counts the rows ever filed, by table."""
ARRIVAL = "_arrival"
"""A stored column that puts every row in the order of its arrival, as a file would."""

ROWS_A_ROUND = 400_000
LONGEST_NAME = 200
MERGE_AFTER = 32
MERGES_A_ROUND = 300
SMALL_SEGMENT = 2_000

_ENROLLED = accounts.c["account", "id", "name"]
_KNOWN = sa.select(*_ENROLLED).where(accounts.c.account.in_(sa.bindparam("wanted")))


@dataclass(frozen=True)
class _Cut:
    """Batches of one layout, cut into `pieces`: `account`, a segment's columns, and the `first` arrival."""

    table: str
    dated: bool
    header: bytes
    pieces: pl.DataFrame
    names: pl.DataFrame
    parties: pl.DataFrame
    """The other accounts that the rows are about, with when they last `happened` and were `seen`."""


def compact_round(db: Database) -> int:
    """File the oldest waiting batches, and return how many rows they had."""
    with db.read() as connection:
        waiting = connection.execute(sa.select(batches.c.id, batches.c.height).order_by(batches.c.id)).all()
        taken = int(np.searchsorted(np.cumsum([batch.height for batch in waiting]), ROWS_A_ROUND)) + 1
        ids = next(chunks([batch.id for batch in waiting[:taken]]), None)
        if ids is None:
            return 0
        found = connection.execute(sa.select(batches).where(batches.c.id.in_(ids)).order_by(batches.c.id)).all()
    cuts = _cut_batches(found)
    with db.write() as connection:
        if connection.execute(batches.delete().where(batches.c.id.in_(ids))).rowcount != len(ids):
            connection.rollback()  # Another process has filed them.
            return 0
        named = pl.concat(cut.parties for cut in cuts).group_by("account").max()
        everyone = pl.concat([named["account"], *(cut.pieces["account"] for cut in cuts)])
        numbers = enrolled(connection, everyone.unique().sort().to_list())
        _add_parties(connection, named.join(numbers, on="account"))
        crowded = [
            counter for table in {cut.table for cut in cuts} for counter in _add(connection, table, cuts, numbers)
        ]
        _add_names(connection, pl.concat(cut.names for cut in cuts).join(numbers, on="account"))
        count_towards_refresh(
            connection, sum((Counter({batch.table_name: batch.height}) for batch in found), Counter())
        )
    _merge(db, crowded[:MERGES_A_ROUND])
    return sum(batch.height for batch in found)


def count_towards_refresh(connection: Connection, rows: Mapping[str, int]) -> None:
    """By table. A refresh follows in due course."""
    remember(connection, FILED_ROWS, Counter(recall(connection, FILED_ROWS)) + Counter(rows))


def compact_all(db: Database) -> None:
    """File all that was acknowledged before this call, however fast more arrives."""
    with db.read() as connection:
        last = connection.scalar(sa.select(sa.func.max(batches.c.id))) or 0
    while True:
        with db.read() as connection:
            if connection.scalar(sa.select(batches.c.id).where(batches.c.id <= last).limit(1)) is None:
                return
        compact_round(db)


def headers(connection: Connection) -> dict[int, bytes]:
    return {layout.id: layout.header for layout in connection.execute(sa.select(layouts.c.id, layouts.c.header))}


def _cut_batches(found: Sequence[Any]) -> list[_Cut]:
    alike = defaultdict(list)
    for batch in found:
        rows = blobs.decode([batch.data])
        alike[batch.table_name, batch.dated, rows.schema].append((batch, rows))
    cuts = []
    for (table, dated, _), members in alike.items():
        heights = [batch.height for batch, _ in members]
        rows = pl.DataFrame(pa.concat_tables(rows for _, rows in members).combine_chunks())
        arrival = np.concatenate([batch.id * MOST_ROWS + np.arange(batch.height) for batch, _ in members])
        received = np.repeat([batch.received for batch, _ in members], heights)
        cuts.append(_cut(table, dated, rows.with_columns(pl.Series(ARRIVAL, arrival)), received))
    return cuts


def _cut(table: str, dated: bool, rows: pl.DataFrame, received: np.ndarray) -> _Cut:
    timed = dated and TABLES[table].events and "time" in rows.columns
    happened = np.fmin(rows["time"].to_numpy(), received).clip(0) if timed else received
    stamps = pl.DataFrame({"account": rows["account"], "happened": happened, "at": received})
    pieces = (
        stamps.with_row_index()
        .group_by("account", day=(pl.col("happened") // DAY).cast(pl.Int64))
        .agg("index", pl.col("happened").max(), height=pl.len(), first=pl.col("at").min(), received=pl.col("at").max())
    )
    grouped = blobs.to_arrow(rows.drop("account")[pieces["index"].explode()].rechunk())
    heights = pieces["height"].to_list()
    starts = np.cumsum([0, *heights[:-1]]).tolist()
    data = [blobs.encode(grouped.slice(start, height)) for start, height in zip(starts, heights, strict=True)]
    pieces = pieces.drop("index", "day").with_columns(data=pl.Series(data, dtype=pl.Binary))
    stamps = stamps.rename({"at": "seen"})
    parties = pl.concat([stamps.clear(), *(stamps.with_columns(account=rows[name]) for name in _parties_of(table))])
    return _Cut(table, dated, blobs.header_of(grouped), pieces, _names_in(table, rows, received), parties)


def _parties_of(table: str) -> Sequence[str]:
    from playtell.signals import signal_named

    return signal_named(table).parties if TABLES[table].links else ()


def _names_in(table: str, rows: pl.DataFrame, received: np.ndarray) -> pl.DataFrame:
    given = [pl.col(name) for name in TABLES[table].names if name in rows.columns]
    named = [
        rows.select("account", ARRIVAL, name=name, seen=pl.Series(received)).filter(pl.col("name") != "")
        for name in given or [pl.lit(None, pl.String)]
    ]
    distinct = pl.concat(named).unique(["account", "name"], keep="last", maintain_order=True)
    return distinct.with_columns(pl.col("name").str.head(LONGEST_NAME).str.replace_all("\0", FOR_NUL, literal=True))


def enrolled(connection: Connection, wanted: list[str]) -> pl.DataFrame:
    """`account`, `account_id` and the `shown` name of each. Those that were unknown are added."""
    known = {row[0]: row for some in chunks(wanted) for row in connection.execute(_KNOWN, {"wanted": some}).all()}
    if new := [{"account": account} for account in wanted if account not in known]:
        known |= {row[0]: row for row in connection.execute(accounts.insert().returning(*_ENROLLED), new).all()}
    schema = {"account": pl.String, "account_id": pl.Int64, "shown": pl.String}
    return pl.DataFrame(list(zip(*known.values(), strict=True)), schema, orient="col")


def _layout_id(connection: Connection, cut: _Cut) -> int:
    digest = hashlib.sha256(f"{cut.table} {cut.dated} ".encode() + cut.header).digest()
    known = connection.scalar(sa.select(layouts.c.id).where(layouts.c.digest == digest))
    values = {"digest": digest, "table_name": cut.table, "dated": cut.dated, "header": cut.header}
    return known or insert_one(connection, layouts, **values)


def _add(connection: Connection, table: str, cuts: list[_Cut], numbers: pl.DataFrame) -> list[tuple[int, str]]:
    """Add the table's pieces as segments, and return the counters that now have many loose ones."""
    own = (cut.pieces.with_columns(layout_id=_layout_id(connection, cut)) for cut in cuts if cut.table == table)
    pieces = pl.concat(own).join(numbers.drop("shown"), on="account").with_columns(table_name=pl.lit(table))
    grown = pieces.group_by("account_id", "table_name").agg(
        filed=pl.col("height").sum(),
        kept=pl.col("height").sum(),
        scored=pl.lit(0),
        loose=pl.len(),
        seen=pl.col("received").max(),
        waiting_since=pl.col("first").min(),
    )
    statement = insert(connection, counters)
    old, new = counters.c, statement.excluded
    changes = {name: old[name] + new[name] for name in ("filed", "kept", "loose")} | {
        "seen": new.seen,
        "waiting_since": sa.case((old.filed > old.scored, old.waiting_since), else_=new.waiting_since),
    }
    upsert = statement.on_conflict_do_update(index_elements=["account_id", "table_name"], set_=changes)
    totals = connection.execute(
        upsert.returning(old.account_id, old.filed, old.loose), grown.sort("account_id").to_dicts()
    )
    after = pl.DataFrame(totals.all(), schema=["account_id", "position", "loose"], orient="row")
    placed = pieces.join(after, on="account_id").sort("account_id").drop("account", "first", "loose")
    connection.execute(segments.insert(), placed.to_dicts())
    crowded = after.filter(pl.col("loose") >= MERGE_AFTER).sort("loose", descending=True)
    return [(account_id, table) for account_id in crowded["account_id"]]


def _add_parties(connection: Connection, named: pl.DataFrame) -> None:
    if named.is_empty():
        return
    empty = dict.fromkeys(["filed", "kept", "scored", "loose", "waiting_since"], 0)
    rows = named.select("account_id", "happened", "seen", table_name=pl.lit(NAMED), **empty).sort("account_id")
    statement = insert(connection, counters)
    old, new = counters.c, statement.excluded
    changes = {"seen": new.seen, "happened": sa.case((old.happened > new.happened, old.happened), else_=new.happened)}
    upsert = statement.on_conflict_do_update(index_elements=["account_id", "table_name"], set_=changes)
    connection.execute(upsert, rows.to_dicts())


def _add_names(connection: Connection, named: pl.DataFrame) -> None:
    """Write only where an account has used another name than its `shown` one, which was in use until then."""
    named = named.filter(pl.col("name").ne_missing(pl.col("shown")).any().over("account_id"))
    if named.is_empty():
        return
    named = named.sort(ARRIVAL, maintain_order=True)
    former = named.unique("account_id", keep="first").with_columns(name="shown").drop_nulls("name")
    used = pl.concat([former, named]).unique(["account_id", "name"], keep="last", maintain_order=True)
    rows = [row | {"folded": row["name"].casefold()} for row in used.select("account_id", "name", "seen").to_dicts()]
    statement = insert(connection, names)
    seen_again = {"seen": statement.excluded.seen}
    connection.execute(statement.on_conflict_do_update(index_elements=["account_id", "name"], set_=seen_again), rows)
    latest = named.unique("account_id", keep="last").select(number="account_id", name="name")
    connection.execute(accounts.update().where(accounts.c.id == sa.bindparam("number")), latest.to_dicts())


def _merge(db: Database, crowded: list[tuple[int, str]]) -> None:
    """Join the small segments of one day, so that a window is a few blobs however its rows trickled in."""
    if not crowded:
        return
    alike = defaultdict(list)
    counter = (segments.c.account_id == sa.bindparam("number")) & (segments.c.table_name == sa.bindparam("of"))
    recent = sa.select(segments).where(counter).order_by(segments.c.position.desc()).limit(4 * MERGE_AFTER).subquery()
    small = sa.select(recent).where(recent.c.height < SMALL_SEGMENT).order_by(recent.c.position)
    wanted = [{"number": account_id, "of": table} for account_id, table in crowded]
    with db.read() as connection:
        header = headers(connection)
        for parameters in wanted:
            for each in connection.execute(small, parameters).all():
                alike[each.account_id, each.layout_id, each.happened // DAY, each.received // DAY].append(each)
    groups = [group for group in alike.values() if len(group) > 1]
    merged = [_joined(group, header[group[0].layout_id]) for group in groups]
    old = [each.id for group in groups for each in group]
    with db.write() as connection:
        deleted = sum(
            connection.execute(segments.delete().where(segments.c.id.in_(ids))).rowcount for ids in chunks(old)
        )
        if deleted != len(old):
            connection.rollback()  # Another process has merged them.
            return
        if merged:
            connection.execute(segments.insert(), merged)
        connection.execute(counters.update().where(THE_COUNTER).values(loose=0), wanted)


def _joined(group: list[Any], header: bytes) -> dict[str, Any]:
    rows = blobs.decode((each.data for each in group), header)
    latest = {name: value for name, value in group[-1]._asdict().items() if name != "id"}
    return latest | {
        "happened": max(each.happened for each in group),
        "height": rows.num_rows,
        "data": blobs.encode(rows),
    }
