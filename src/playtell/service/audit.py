"""Who did what, and when. Rows are never changed; the accounts and notes that they point to can be erased."""

import time
from typing import Any

import sqlalchemy as sa

from playtell.service.store.database import PAGE, Connection
from playtell.service.store.schema import accounts, audit, keys, notes


def record(connection: Connection, action: str, key_id: int | None, **about: int | str | None) -> None:
    """`key_id` is None for the command line and the service itself. A `detail` is never free text."""
    connection.execute(audit.insert().values(at=time.time(), action=action, key_id=key_id, **about))


def entries(
    connection: Connection, before: int | None = None, case_ids: list[int] | None = None, account_id: int = 0
) -> list[dict[str, Any]]:
    """A page of the log, latest first. With `case_ids`, just those cases' entries and the account's that have none."""
    of_account = (audit.c.account_id == account_id) & audit.c.case_id.is_(None)
    query = (
        sa.select(audit, keys.c.name.label("by"), *accounts.c["account", "name"], notes.c.text.label("note"))
        .outerjoin(keys, keys.c.id == audit.c.key_id)
        .outerjoin(accounts, accounts.c.id == audit.c.account_id)
        .outerjoin(notes, notes.c.id == audit.c.note_id)
        .where(
            audit.c.id < before if before else sa.true(),
            sa.true() if case_ids is None else audit.c.case_id.in_(case_ids) | of_account,
        )
    )
    return [entry._asdict() for entry in connection.execute(query.order_by(audit.c.id.desc()).limit(PAGE))]
