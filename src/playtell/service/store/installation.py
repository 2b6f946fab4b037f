"""Finding playtell's tables in a database that may hold others, and bringing them up to date."""

import logging
import os
from dataclasses import dataclass

import sqlalchemy as sa

from playtell.errors import InputError
from playtell.service.store import schema

OWN_VERSION_TABLE, USUAL_VERSION_TABLE = "playtell_version", "alembic_version"
_LANDMARK = "segments_by_holding"
"""An index of ours, whose name no other application is likely to have."""
_IGNORED_PATH = "ignored search path"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Place:
    """The PostgreSQL schema of the tables, and the search path that they are used in spite of, if any."""

    schema: str | None = None
    ignored_path: str | None = None


def locate(connection: sa.Connection) -> Place:
    """Where the search path finds the tables, or else where they are to be made."""
    if found := _visible_schema(connection):
        return Place(found)
    path, first = connection.exec_driver_sql("SELECT current_setting('search_path'), current_schema()").one()
    url = connection.engine.url
    if "options" in url.query or "PGOPTIONS" in os.environ:
        # Release 0.1.0 dropped the connection's options, so its tables are where the role's own path leads.
        arguments = {"options": "", "prepare_threshold": None}
        with sa.create_engine(url, poolclass=sa.NullPool, connect_args=arguments).connect() as plain:
            found = _visible_schema(plain)
            if found and _was_installed_with(plain, path):
                return Place(found, path)
        if found and first:
            log.warning("Starting anew in the schema %s, beside playtell's tables in %s.", first, found)
    if first is None:
        raise InputError(f"No schema of the search path {path} exists and may be used: create it first.")
    return Place(first)


def migrate(connection: sa.Connection, place: Place) -> None:
    from alembic import command, config, util

    if place.schema:
        connection.execute(sa.text("SELECT set_config('search_path', quote_ident(:it), true)"), {"it": place.schema})
    settings = config.Config(attributes={"connection": connection, "version_table": version_table(connection, place)})
    settings.set_main_option("script_location", "playtell.service.store:migrations")
    try:
        command.upgrade(settings, "head")
    except util.CommandError as error:
        raise InputError("The database was written by a newer playtell: upgrade playtell to use it.") from error
    if place.ignored_path and _recorded_path(connection) is None:
        connection.execute(schema.state.insert().values(name=_IGNORED_PATH, value=place.ignored_path))


def version_table(connection: sa.Connection, place: Place) -> str:
    """A new installation in PostgreSQL leaves Alembic's usual table to the applications beside it."""
    inspector = sa.inspect(connection)
    tables = set(inspector.get_table_names(place.schema))
    if "segments" in tables and inspector.has_index("segments", _LANDMARK, place.schema):
        return OWN_VERSION_TABLE if OWN_VERSION_TABLE in tables else USUAL_VERSION_TABLE
    name = OWN_VERSION_TABLE if place.schema else USUAL_VERSION_TABLE
    if taken := tables & {name, *schema.metadata.tables}:
        room = "a schema of its own, with search_path" if place.schema else "a file of its own"
        raise InputError(f"The database has another application's table {min(taken)}: give playtell {room}.")
    return name


def _visible_schema(connection: sa.Connection) -> str | None:
    connection.exec_driver_sql("SET LOCAL search_path TO DEFAULT")  # A pooler may hand on another client's.
    owner = "SELECT nspname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace"
    return connection.scalar(sa.text(f"{owner} WHERE pg_class.oid = to_regclass(:name)"), {"name": _LANDMARK})


def _was_installed_with(plain: sa.Connection, path: str) -> bool:
    """The first address to open such tables is taken for their own. Other paths then mean other installations."""
    table = version_table(plain, Place(_visible_schema(plain)))
    return plain.exec_driver_sql(f"SELECT version_num FROM {table}").scalar() == "0001" or _recorded_path(plain) == path


def _recorded_path(connection: sa.Connection) -> str | None:
    return connection.scalar(sa.select(schema.state.c.value).filter_by(name=_IGNORED_PATH))
