"""Transactions and locks that mean the same on SQLite and on PostgreSQL."""

import threading
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from playtell.errors import InputError, import_extra
from playtell.service.errors import Unavailable
from playtell.service.store import installation, schema

Connection = sa.Connection
Item = TypeVar("Item")

MOST_PARAMETERS = 2_000
PAGE = 100
BUSY_SECONDS = 30
CONNECT_SECONDS = 5
OWNER_ONLY = 0o600
FOR_NUL = "\ufffd"
"""PostgreSQL's text cannot hold NUL."""
INSERTS: dict[str, Callable[[sa.Table], Any]] = {"sqlite": sqlite.insert, "postgresql": postgresql.insert}
_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "foreign_keys = ON",
    "secure_delete = ON",
    f"journal_size_limit = {64 << 20}",
)


class Database:
    """Opening one brings its tables up to date. Only `create` makes an SQLite file that is not there."""

    def __init__(self, address: str, create: bool = True, migrate: bool = True) -> None:
        self.url = _url(address)
        self.file = Path(self.url.database or "") if self.url.drivername == "sqlite" else None
        self._engine = _sqlite_engine(self.url, create) if self.file else _postgresql_engine(self.url)
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self.write_failed = False
        self.place = installation.Place()
        try:
            self._open(migrate)
        except (Unavailable, sa.exc.DatabaseError) as error:
            self.close()
            cause = str(getattr(error.__cause__, "orig", error.__cause__)).splitlines()[0]
            shown = self.file or self.url.difference_update_query(["password", "sslpassword"])
            raise InputError(f"Cannot open the database {shown}: {cause}.") from error
        except InputError:
            self.close()
            raise

    def _open(self, migrate: bool) -> None:
        if not self.file:
            with self.connect() as connection:
                self.place = installation.locate(connection)
            # Queries name the schema, since a pooler does not keep a search path from one transaction to the next.
            self._engine = self._engine.execution_options(schema_translate_map={None: self.place.schema})
        if migrate:
            with self.write() as connection:
                installation.migrate(connection, self.place)

    def close(self) -> None:
        self._engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """A connection with no transaction of ours."""
        try:
            with self._engine.connect() as connection:
                yield connection
        except (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError) as error:
            raise Unavailable("The database is unreachable or its disk is full: try again shortly.") from error

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One consistent view. Keep it short: SQLite cannot recycle its log while one is open."""
        with self.connect() as connection:
            connection.exec_driver_sql("BEGIN" if self.file else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield connection

    @contextmanager
    def write(self, appending: bool = False) -> Iterator[Connection]:
        """A transaction that is on disk when it ends.

        Writers take turns, so what one reads holds until it commits. One that is only `appending` need not wait.
        """
        try:
            with self._locks["write"] if self.file else nullcontext(), self.connect() as connection:
                if self.file:
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                else:
                    connection.exec_driver_sql("SET LOCAL synchronous_commit = on")
                    if not appending:
                        self._advisory_lock(connection, "write", wait=True)
                yield connection
                connection.commit()
        except Unavailable:
            self.write_failed = True
            raise
        self.write_failed = False

    @contextmanager
    def alone(self, task: str, wait: bool = True) -> Iterator[bool]:
        """Do `task` in one thread of one process at a time. Without `wait`, yield False if it is being done."""
        lock = self._locks[task]
        if not lock.acquire(blocking=wait):
            yield False
            return
        try:
            if self.file:
                yield True
            else:
                with self.connect() as connection:
                    connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
                    yield self._advisory_lock(connection, task, wait)
        finally:
            lock.release()

    @contextmanager
    def between_writes(self) -> Iterator[Connection]:
        """For SQLite's upkeep, which runs outside any transaction."""
        with self._locks["write"], self.connect() as connection:
            yield connection

    def _advisory_lock(self, connection: Connection, task: str, wait: bool) -> bool:
        """A lock spans the whole database, so installations in schemas of their own each name theirs."""
        lock = sa.func.pg_advisory_xact_lock if wait else sa.func.pg_try_advisory_xact_lock
        name = f"playtell {task}" if self.place.schema == "public" else f"playtell {task} in {self.place.schema}"
        return connection.scalar(sa.select(lock(sa.literal(zlib.crc32(name.encode()), sa.BigInteger)))) is not False


def insert(connection: Connection, table: sa.Table) -> Any:
    """An INSERT that offers `on_conflict_do_nothing` and `on_conflict_do_update`."""
    return INSERTS[connection.dialect.name](table)


def insert_one(connection: Connection, table: sa.Table, **values: Any) -> int:
    return connection.execute(table.insert().returning(table.c.id), values).scalar_one()


def chunks(items: Sequence[Item], size: int = MOST_PARAMETERS) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def paged(query: sa.Select[Any], page: int) -> sa.Select[Any]:
    return query.limit(PAGE).offset(sa.literal(page * PAGE, sa.BigInteger))


def recall(connection: Connection, name: str, default: Any = None) -> Any:
    value = connection.scalar(sa.select(schema.state.c.value).where(schema.state.c.name == name))
    return default if value is None else value


def remember(connection: Connection, name: str, value: Any) -> None:
    statement = insert(connection, schema.state).values(name=name, value=value)
    connection.execute(statement.on_conflict_do_update(index_elements=["name"], set_={"value": value}))


def storable(text: str) -> str:
    return text.replace("\0", FOR_NUL)


def to_json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def _url(address: str) -> sa.URL:
    try:
        url = sa.make_url(address) if "://" in address else sa.URL.create("sqlite", database=address)
    except (sa.exc.ArgumentError, ValueError) as error:
        raise InputError("--db is not a valid address.") from error
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.drivername != "sqlite" or url.database in (None, "", ":memory:"):
        raise InputError("--db must be a file, sqlite:///FILE or postgresql://USER@HOST/NAME.")
    return url


def _engine(url: sa.URL, **options: Any) -> sa.Engine:
    # Parameters are hidden because errors are logged, and a log cannot be erased.
    shared = {"hide_parameters": True, "pool_size": 10, "max_overflow": 30, "pool_use_lifo": True}
    return sa.create_engine(url, json_serializer=to_json, json_deserializer=msgspec.json.decode, **shared, **options)


def _postgresql_engine(url: sa.URL) -> sa.Engine:
    import_extra("psycopg", "postgres")
    # Nothing here outlasts a transaction, not even a prepared statement: a pooler may change the connection then.
    arguments = {"connect_timeout": url.query.get("connect_timeout", CONNECT_SECONDS), "prepare_threshold": None}
    return _engine(url, pool_pre_ping=True, isolation_level="READ COMMITTED", connect_args=arguments)


def _sqlite_engine(url: sa.URL, create: bool) -> sa.Engine:
    path = Path(url.database or "")
    if not path.exists():
        if not create:
            raise InputError(f"There is no database at {path}.")
        try:
            path.touch(OWNER_ONLY)
        except OSError as error:
            raise InputError(f"Cannot create the database {path}: {error.strerror}.") from error
    engine = _engine(url, connect_args={"timeout": BUSY_SECONDS, "isolation_level": None})

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine
