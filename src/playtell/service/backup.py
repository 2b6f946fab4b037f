"""A consistent copy of the database, taken while the service runs."""

import os
import shutil
import subprocess

from playtell.errors import InputError, PlaytellError
from playtell.files import PathLike, staged_file
from playtell.service.store.database import OWNER_ONLY, Database


def back_up(db: Database, out: PathLike) -> None:
    """SQLite's copy is a database to serve from. PostgreSQL's is an archive for `pg_restore`."""
    if db.file and os.path.realpath(out) in (f"{db.file.resolve()}{suffix}" for suffix in ("", "-wal", "-shm")):
        raise InputError("--out is the database itself.")
    with staged_file(out) as scratch:
        scratch.touch(OWNER_ONLY)
        if db.file:
            with db.connect() as connection:
                connection.exec_driver_sql("VACUUM INTO ?", (str(scratch),))
        else:
            _dump(db, str(scratch))
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())


def _dump(db: Database, path: str) -> None:
    if not shutil.which("pg_dump"):
        raise InputError("Backing up PostgreSQL needs pg_dump, which is not on PATH.")
    from psycopg.conninfo import make_conninfo

    address = db.url.get_dialect()().create_connect_args(db.url)[1]
    # The password goes in the environment, since any user can read a command line.
    environment = os.environ | ({"PGPASSWORD": address.pop("password")} if "password" in address else {})
    command = ["pg_dump", "--format=custom", "--no-password", f"--file={path}", f"--dbname={make_conninfo(**address)}"]
    if db.place.schema != "public":  # An archive that names `public` fails to restore: every database has it.
        command.append('--schema="{}"'.format(str(db.place.schema).replace('"', '""')))
    dumped = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if dumped.returncode:
        raise PlaytellError(f"The backup failed: {dumped.stderr.strip().splitlines()[0]}")
