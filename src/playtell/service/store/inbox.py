"""Posted batches, durable at once and waiting to be filed."""

import hashlib
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from playtell.errors import InputError
from playtell.logs import TABLES, Source
from playtell.service.errors import Conflict, Overloaded, TooLarge
from playtell.service.store import blobs, identifiers
from playtell.service.store.database import Connection, Database, insert
from playtell.service.store.schema import batches, receipts

MOST_ROWS = 1 << 20
MOST_WAITING_ROWS = 2_000_000
LONGEST_ACCOUNT = 255

_Texts = TypeVar("_Texts", pl.Series, pl.Expr)

_ADD_BATCH = batches.insert()
_WAITING_ROWS = sa.select(sa.func.sum(batches.c.height))
_TALLIES = sa.select(batches.c.table_name, batches.c.tally, sa.case((batches.c.identified, batches.c.data)))
_HOLDING_ENTRY = {
    dialect: _TALLIES.where(find(batches.c.tally, sa.bindparam("entry", type_=sa.LargeBinary)) > 0)
    for dialect, find in (("sqlite", sa.func.instr), ("postgresql", sa.func.pg_catalog.position))
}


@dataclass(frozen=True)
class Batch:
    """Typed rows of one table."""

    rows: pl.DataFrame
    dated: bool

    @classmethod
    def of(cls, source: Source) -> "Batch":
        return cls(source.frame.collect(engine="in-memory"), source.dated)


@dataclass(frozen=True)
class Receipt:
    """What makes a retry safe: the sender's key for a request, and what the request said."""

    key: str
    body: bytes

    @classmethod
    def of(cls, scope: str, key: str | None, body: bytes) -> list["Receipt"]:
        """One, or none without a key."""
        return [cls(f"{scope} {key}", body)] if key else []


def accept(db: Database, posted: Mapping[str, Batch], given: Sequence[Receipt] = ()) -> bool:
    """Store a batch of each table, all or none. False means that one of the requests was stored before."""
    now = time.time()
    filled = {table: check_height(batch.rows) for table, batch in posted.items() if batch.rows.height}
    encoded = [
        _encoded(table, Batch(identifiers.hashed(db, TABLES[table], rows), posted[table].dated), now)
        for table, rows in filled.items()
    ]
    if given and any(set(TABLES[table].personal) & set(batch.rows.columns) for table, batch in posted.items()):
        # The plain digest of a short batch would confirm a guess at its address.
        given = [Receipt(each.key, identifiers.digest(identifiers.key_of(db), each.body)) for each in given]
    with db.write(appending=True) as connection:
        if not are_new(connection, given):
            return False
        check_room(connection)
        if encoded:
            connection.execute(_ADD_BATCH, encoded)
    return True


def append(connection: Connection, table: str, batch: Batch) -> None:
    """Rows whose personal columns are already hashed."""
    if batch.rows.height:
        connection.execute(_ADD_BATCH, _encoded(table, batch, time.time()))


def check_room(connection: Connection) -> None:
    if waiting_rows(connection) > MOST_WAITING_ROWS:
        raise Overloaded("Events are arriving faster than they can be filed: try again shortly.")


def check_height(rows: pl.DataFrame) -> pl.DataFrame:
    if rows.height > MOST_ROWS:
        raise TooLarge(f"A batch may hold {MOST_ROWS:,} rows at most.")
    return rows


def waiting_rows(connection: Connection) -> int:
    return connection.scalar(_WAITING_ROWS) or 0


def waiting_for(connection: Connection, account: str) -> Iterator[tuple[str, int, pa.Table | None]]:
    """For each unfiled batch that holds the account: its table, how many rows, and those rows if they have IDs."""
    if "\0" in account:
        return
    entry = f"\0\0{account}\0".encode()
    for table, tally, data in connection.execute(_HOLDING_ENTRY[connection.dialect.name], {"entry": entry}).all():
        rows = blobs.decode([data]) if data else None
        own = None if rows is None else rows.filter(pc.equal(rows["account"], pa.scalar(account, pa.large_string())))
        yield table, int(tally.partition(entry)[2].partition(b"\0")[0]), own


def _encoded(table: str, batch: Batch, now: float) -> dict[str, object]:
    rows = blobs.to_arrow(batch.rows)
    members, counts = (column.to_pylist() for column in rows["account"].value_counts().flatten())
    for column in ("account", *(name for name in TABLES[table].references if name in TABLES[table].required)):
        check_accounts(batch.rows[column])
    return {
        "table_name": table,
        "dated": batch.dated,
        "identified": "event_id" in rows.schema.names,
        "height": rows.num_rows,
        "received": now,
        "tally": "".join(f"\0\0{account}\0{count}" for account, count in zip(members, counts, strict=True)).encode(),
        "data": blobs.encode(rows, blobs.header_of(rows)),
    }


def is_unfit(accounts: _Texts) -> _Texts:
    return (accounts.str.len_chars() > LONGEST_ACCOUNT) | accounts.str.contains("\0", literal=True)


def check_accounts(accounts: pl.Series) -> None:
    for row in is_unfit(accounts).arg_true().head(1):
        raise InputError(
            f"The {accounts.name} in row {row + 1} is longer than {LONGEST_ACCOUNT} characters or holds a NUL."
        )


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:16]


def are_new(connection: Connection, given: Sequence[Receipt]) -> bool:
    """Whether none of these requests has been stored before. If one has, the transaction is rolled back."""
    digests, now = sorted((_digest(each.key.encode()), _digest(each.body)) for each in given), time.time()
    rows = [{"key_digest": key, "body_digest": body, "received": now} for key, body in digests]
    record = insert(connection, receipts).on_conflict_do_nothing().returning(receipts.c.received)
    if not rows or len(connection.execute(record, rows).all()) == len(rows):
        return True
    stored = sa.select(*receipts.c["key_digest", "body_digest"]).where(receipts.c.key_digest.in_(dict(digests)))
    if set(digests) != set(map(tuple, connection.execute(stored))):
        raise Conflict("This Idempotency-Key was used for a different batch.")
    connection.rollback()
    return False
