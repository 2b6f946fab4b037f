"""The rows of a query on PostgreSQL, MySQL or SQLite. Large results are streamed to temporary Parquet files."""

import os
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import quote

import polars as pl
import sqlalchemy as sa

from playtell.errors import InputError, import_extra
from playtell.logs.settings import Query, Reading
from playtell.logs.sheets import NO_ROWS, File, NoTableError, Piece
from playtell.scratch import ScratchFolder

ROWS_AT_ONCE = 50_000
CONNECT_SECONDS = 10
_TIMEOUTS = {
    "postgresql": {"connect_timeout": CONNECT_SECONDS},
    # Once Polars is imported, Ctrl+C does not reach a socket that waits without a limit.
    "mysql": {"connect_timeout": CONNECT_SECONDS, "read_timeout": 86_400},
}
_SQLITE_STEPS = 1_000_000
_DRIVERS = {
    **dict.fromkeys(["postgresql", "postgres"], "postgresql+psycopg"),
    **dict.fromkeys(["mysql", "mariadb"], "mysql+pymysql"),
    "sqlite": "sqlite+pysqlite",
}
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SELECTS = re.compile(r"(?is)(?:\s|\(|--[^\n]*\n|/\*(?!M?!).*?\*/)*+(select|with)\b")
_COLON = re.compile(r"(?<![:\w]):((?:since|until)(?:_epoch)?)\b|(?<![:\w]):(?=\w+(?![\w:]))")
_OPEN_ENDS = datetime(1970, 1, 1, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC)
_MYSQL_TIMESTAMP = 7
_DTYPES: dict[frozenset[type], Any] = {
    frozenset(): pl.Null,
    frozenset([int, float]): pl.Float64,
    **{
        frozenset([kind]): dtype
        for kind, dtype in {
            str: pl.String,
            int: pl.Int128,
            float: pl.Float64,
            bool: pl.Boolean,
            bytes: pl.Binary,
            date: pl.Date,
            time: pl.Time,
            timedelta: pl.Duration("us"),
            datetime: None,
        }.items()
    },
}


def open_query(file: File, query: Query) -> Piece:
    url, secrets = _address(file, query)
    try:
        return _spooled(file, _chunks(url, query, file.reading))
    except NoTableError:
        raise
    except Exception as error:  # Drivers raise all kinds, and any may quote the address.
        cause = getattr(error, "orig", None) or error
        if getattr(cause, "sqlite_errorname", None) == "SQLITE_INTERRUPT":
            raise KeyboardInterrupt from None
        why = str(cause.args[-1] if len(cause.args) > 1 else cause)
    for secret in sorted(secrets, key=len, reverse=True):
        why = why.replace(secret, "…")
    # Raised out here, it has no earlier error attached for a traceback to show.
    raise InputError(f"Cannot read {file.path}: {why.partition(chr(10))[0].rstrip('.')}.")


def _address(file: File, query: Query) -> tuple[sa.URL, set[str]]:
    """With its variables filled in, and what must never be shown of it."""
    template = query.url

    def value(found: re.Match[str]) -> str:
        if found[1] not in os.environ:
            raise InputError(f"{file.path} needs the environment variable {found[1]}.")
        is_credential = found.start() < template.rfind("@") or "?" in template[: found.start()]
        return quote(os.environ[found[1]], safe="") if is_credential else os.environ[found[1]]

    text = _VARIABLE.sub(value, template)
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = sa.URL.create("none")
    driver = _DRIVERS.get(url.get_backend_name())
    # After a second @, a part of the password would be looked up as the host.
    if driver is None or (url.password and text.count("@") > 1):
        raise InputError(
            f"The url of {file.path} should be like postgresql://USER:${{VARIABLE}}@HOST/NAME, the same with mysql://, "
            "or sqlite:///FILE."
        )
    url = url.set(drivername=driver)
    if url.get_backend_name() == "sqlite":
        path = query.folder / Path(url.database or "").expanduser()
        if not path.is_file():
            raise InputError(f"Cannot read {file.path}: there is no file {path}.")
        return url.set(database=path.absolute().as_uri(), query={"mode": "ro", "uri": "true"}), set()
    import_extra(url.get_driver_name(), "databases")
    given = (value for name, values in url.normalized_query.items() if "pass" in name for value in values)
    return url, {spelling for secret in (url.password, *given) if secret for spelling in (secret, quote(secret, ""))}


def _chunks(url: sa.URL, query: Query, reading: Reading) -> Iterator[pl.DataFrame]:
    if not _SELECTS.match(query.text):
        raise ValueError("its query must start with SELECT or WITH")
    backend = url.get_backend_name()
    arguments = {name: seconds for name, seconds in _TIMEOUTS.get(backend, {}).items() if name not in url.query}
    statement = sa.text(_COLON.sub(lambda found: f"(:{found[1]})" if found[1] else r"\:", query.text))
    with sa.create_engine(
        url, poolclass=sa.NullPool, hide_parameters=True, connect_args=arguments
    ).connect() as session:
        driver: Any = session.connection.dbapi_connection
        if backend == "postgresql":
            session.exec_driver_sql("SET TRANSACTION READ ONLY")
            session.execute(sa.select(sa.func.set_config("TimeZone", reading.time_zone or "UTC", True)))
        elif backend == "mysql":
            session.exec_driver_sql("SET SESSION TRANSACTION READ ONLY")
            session.exec_driver_sql("SET time_zone = '+00:00'")
        else:
            driver.set_progress_handler(lambda: None, _SQLITE_STEPS)  # Ctrl+C is noticed only in Python's code.
        streaming = session.execution_options(yield_per=ROWS_AT_ONCE)
        with streaming.execute(statement, _parameters(backend, reading)) as result:
            try:
                yield from _frames(result, backend)
            finally:
                if backend == "mysql":  # To close a cursor, PyMySQL would first fetch all its remaining rows.
                    driver._result.unbuffered_active = False
                    session.invalidate()


def _frames(result: sa.CursorResult[Any], backend: str) -> Iterator[pl.DataFrame]:
    names = list(result.keys())
    if len(set(names)) < len(names):
        raise ValueError(f"its query has two columns called {max(names, key=names.count)!r}, so rename one with AS")
    described = result.cursor.description if backend == "mysql" else ()
    in_utc = pl.selectors.by_name([name for name, kind, *_ in described if kind == _MYSQL_TIMESTAMP])
    for rows in result.partitions(ROWS_AT_ONCE):
        chunk = pl.DataFrame(list(map(_series, names, zip(*rows, strict=True))))
        yield chunk.with_columns((in_utc & pl.selectors.datetime()).dt.replace_time_zone("UTC"))


def _parameters(backend: str, reading: Reading) -> dict[str, object]:
    values: dict[str, object] = {}
    for name, bound, open_end, wider in zip(("since", "until"), reading.span, _OPEN_ENDS, (min, max), strict=True):
        moment = bound or open_end
        values[f"{name}_epoch"] = int(moment.timestamp()) + (name == "until" and moment.microsecond > 0)
        # Without a zone, a column may be in UTC or on the local clock. Rows beyond the span are left out later.
        wall = wider(moment.replace(tzinfo=None), moment.astimezone(UTC).replace(tzinfo=None))
        values[name] = {"postgresql": moment, "mysql": wall, "sqlite": str(wall)}[backend]
    return values


def _series(name: str, values: Sequence[Any]) -> pl.Series:
    """Whatever else a database has, such as decimals, UUIDs or mixed types, becomes the text that an export has."""
    kinds = frozenset(map(type, values)) - {type(None)}
    if kinds not in _DTYPES:
        return pl.Series(name, [None if each is None else str(each) for each in values], pl.String)
    if kinds == {datetime}:
        is_zoned = next(filter(None, values)).tzinfo is not None
        return pl.Series(name, values, pl.Datetime("us", "UTC" if is_zoned else None))
    return pl.Series(name, values, _DTYPES[kinds], strict=False)


def _spooled(file: File, chunks: Iterator[pl.DataFrame]) -> Piece:
    first, frames, scratch = next(chunks, None), [], None
    if first is None:
        raise NoTableError(NO_ROWS)
    for number, chunk in enumerate(chunks):
        scratch = scratch or ScratchFolder()
        chunk.write_parquet(path := scratch.path / f"{number}.parquet", compression="lz4")
        frames.append(pl.scan_parquet(path, glob=False))
    rows = pl.concat([first.lazy(), *frames], how="vertical_relaxed") if frames else first
    return Piece.of(file, rows, "row", scratch=scratch)
