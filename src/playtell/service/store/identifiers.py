"""Personal columns as keyed hashes, before anything is stored.

There are few enough addresses to try them all, so the key is never in the database, and so in no backup of it.
"""

import hashlib
import logging
import os
import secrets
import tempfile
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import click
import polars as pl

from playtell.logs import Table
from playtell.logs.values.identifiers import HASHED, forms
from playtell.service.errors import Unavailable
from playtell.service.settings import SHORTEST_SECRET
from playtell.service.store.database import Database, recall, remember

VARIABLE = "PLAYTELL_IDENTIFIER_KEY"
_KEY_CHECK = "identifier key check"
_DIGEST_BYTES = 10

log = logging.getLogger(__name__)


def hashed(db: Database, table: Table, rows: pl.DataFrame) -> pl.DataFrame:
    """Values that would be compared as equal stay so, and so do the networks of addresses."""
    for column in (name for name in table.personal if name in rows.columns):
        values = rows[column].drop_nulls().unique()
        parts = [_digests(key_of(db), column, form) for form in forms(column, values)]
        joined = pl.concat_str(map(pl.lit, (part.fill_null("") for part in parts)), separator="/")
        stored = pl.select(pl.when(parts[0].is_not_null()).then(HASHED + joined)).to_series()
        rows = rows.with_columns(pl.col(column).replace_strict(values, stored, default=None, return_dtype=pl.String))
    return rows


def _digests(key: bytes, column: str, form: pl.Series) -> pl.Series:
    digests = ((value and digest(key, f"{column} {form.name} {value}".encode()).hex()) or None for value in form)
    return pl.Series(form.name, digests, pl.String)


def digest(key: bytes, data: bytes) -> bytes:
    return hashlib.blake2b(data, key=key, digest_size=_DIGEST_BYTES).digest()


@lru_cache(maxsize=8)
def key_of(db: Database) -> bytes:
    """From the environment, or else from a file of this user's, which is made when it is first needed."""
    given = os.environ.get(VARIABLE)
    if given and len(given) < SHORTEST_SECRET:
        raise Unavailable(f"Identifiers cannot be stored: {VARIABLE} needs {SHORTEST_SECRET} characters or more.")
    key = hashlib.sha256((given or _from_file()).strip().encode()).digest()
    check = digest(key, _KEY_CHECK.encode()).hex()
    with db.write() as connection:
        if recall(connection, _KEY_CHECK, check) != check:
            if not given:
                raise Unavailable(
                    f"This database's identifiers were hashed with another key: set {VARIABLE} to that one, "
                    "or to a new one to do without links to earlier logins."
                )
            log.warning("%s has changed, so later logins are not linked to earlier ones.", VARIABLE)
        remember(connection, _KEY_CHECK, check)
    return key


def _from_file() -> str:
    path = Path(click.get_app_dir("playtell")) / "identifier.key"
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            # Linked into place whole, so that processes which start together agree on one key.
            with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
                print(secrets.token_urlsafe(32), file=draft, flush=True)
                os.fsync(draft.fileno())
                os.link(draft.name, path)
        return path.read_text()
    except OSError as error:
        raise Unavailable(f"Identifiers cannot be stored without a key: set {VARIABLE}.") from error
