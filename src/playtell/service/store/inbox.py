"""Posted batches, durable at once and waiting for compaction."""

import hashlib
import time
from collections.abc import Iterator, Mapping, Sequence, Sized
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
from playtell.service.store.database import INSERTS, Connection, Database
from playtell.service.store.schema import batches, receipts

MOST_ROWS = 1 << 20
MOST_WAITING_ROWS = 2_000_000
LONGEST_ACCOUNT = 255

_Texts = TypeVar("_Texts", pl.Series, pl.Expr)

_ADD_BATCH = batches.insert()
_ADD_RECEIPT = {
    name: add(receipts).on_conflict_do_nothing().returning(receipts.c.received) for name, add in INSERTS.items()
}
_WAITING_ROWS = sa.select(sa.func.sum(batches.c.height))
_TALLIES = sa.select(batches.c.table_name, batches.c.tally, sa.case((batches.c.identified, batches.c.data)))
_TALLIES_WITH = {
    dialect: _TALLIES.where(find(batches.c.tally, sa.bindparam("entry", type_=sa.LargeBinary)) > 0)
    for dialect, find in (("sqlite", sa.func.instr), ("postgresql", sa.func.pg_catalog.position))
}


@dataclass(frozen=True)
class Batch:
    """Typed rows of one table."""

    rows: pa.Table
    dated: bool

    @classmethod
    def of(cls, source: Source) -> "Batch":
        return cls(blobs.to_arrow(source.frame.collect(engine="in-memory")), source.dated)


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
    encoded = [_encoded(table, _hashed(db, table, batch)) for table, batch in posted.items() if batch.rows]
    if given and any(set(TABLES[table].personal) & set(batch.rows.schema.names) for table, batch in posted.items()):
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
    if batch.rows:
        connection.execute(_ADD_BATCH, _encoded(table, batch))


def check_room(connection: Connection) -> None:
    if waiting_rows(connection) > MOST_WAITING_ROWS:
        raise Overloaded("Events are arriving faster than they can be stored: try again shortly.")


def check_height(rows: Sized) -> None:
    if len(rows) > MOST_ROWS:
        raise TooLarge(f"A batch may hold {MOST_ROWS:,} rows at most.")


def waiting_rows(connection: Connection) -> int:
    return connection.scalar(_WAITING_ROWS) or 0


def waiting_for(connection: Connection, account: str) -> Iterator[tuple[str, int, pa.Table | None]]:
    """For each waiting batch that holds the account: its table, how many rows, and those rows if they have IDs."""
    if "\0" in account:
        return
    entry = f"\0\0{account}\0".encode()
    for table, tally, data in connection.execute(_TALLIES_WITH[connection.dialect.name], {"entry": entry}).all():
        rows = blobs.decode([data]) if data else None
        own = None if rows is None else rows.filter(pc.equal(rows["account"], pa.scalar(account, pa.large_string())))
        yield table, int(tally.partition(entry)[2].partition(b"\0")[0]), own


def _hashed(db: Database, table: str, batch: Batch) -> Batch:
    check_height(batch.rows)
    if not TABLES[table].personal:
        return batch
    return Batch(blobs.to_arrow(identifiers.hashed(db, TABLES[table], pl.DataFrame(batch.rows))), batch.dated)


def _encoded(table: str, batch: Batch) -> dict[str, object]:
    rows, kind = batch.rows, TABLES[table]
    members, counts = (column.to_pylist() for column in rows["account"].value_counts().flatten())
    if _has_unfit(members):
        check_accounts(pl.Series("account", rows["account"]))
    for name in kind.required.keys() & kind.references:
        check_accounts(pl.Series(name, rows[name]))
    return {
        "table_name": table,
        "dated": batch.dated,
        "identified": "event_id" in rows.schema.names,
        "height": rows.num_rows,
        "received": time.time(),
        "tally": "".join(f"\0\0{account}\0{count}" for account, count in zip(members, counts, strict=True)).encode(),
        "data": blobs.encode(rows, blobs.header_of(rows)),
    }


def is_unfit(accounts: _Texts) -> _Texts:
    return (accounts.str.len_chars() > LONGEST_ACCOUNT) | accounts.str.contains("\0", literal=True)


def _has_unfit(accounts: list[str]) -> bool:
    """`is_unfit` without Polars, which would take as long as the rest of a small post."""
    return max(map(len, accounts)) > LONGEST_ACCOUNT or "\0" in "".join(accounts)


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
    if not rows or len(connection.execute(_ADD_RECEIPT[connection.dialect.name], rows).all()) == len(rows):
        return True
    stored = sa.select(*receipts.c["key_digest", "body_digest"]).where(receipts.c.key_digest.in_(dict(digests)))
    if set(digests) != set(map(tuple, connection.execute(stored))):
        raise Conflict("This Idempotency-Key was used for a different batch.")
    connection.rollback()
    return False
