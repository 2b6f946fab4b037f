"""Who is banned, cleared or exempt: by the posted labels, and by reviewers' decisions."""

from typing import Any

import polars as pl
import sqlalchemy as sa

from playtell.logs import Labels
from playtell.questions import ACCOUNT, PAIR, QUESTIONS
from playtell.service import cases
from playtell.service.store import listings, schema
from playtell.service.store.database import Connection, chunks

_COLUMNS = dict.fromkeys(["account", "label", "reason"], pl.String)


def known_labels(connection: Connection, among: Any = None) -> Labels:
    """`among` selects the numbers of the accounts whose posted labels are wanted, if not all."""
    decided: list[tuple[str, str, str | None]]
    decided = [(account, label, None) for account, label in cases.labels(connection).items()]
    decided += [(account, "banned", f"confirmed under {question}") for account, question in _confirmed(connection)]
    rows = [listings.read_labels(connection, among), pl.DataFrame(decided, _COLUMNS, orient="row")]
    if among is None:
        cleared = [row for row in cases.settled_findings(connection) if row["label"] == "cleared"]
        rows += [pl.DataFrame(cleared, dict.fromkeys(cleared[0], pl.String))] if cleared else []
    return Labels.of(pl.concat(rows, how="diagonal"))


def _confirmed(connection: Connection) -> list[tuple[str, str]]:
    """Each account and question whose confirmed case teaches nothing, and is a ban all the same.

    That two accounts are one person bans only an evader, and the owner of a session that was taken over is its victim.
    """
    asking = [name for name, each in QUESTIONS.items() if each.subject in (ACCOUNT, PAIR) and not each.label]
    stored, accounts = schema.cases.c, schema.accounts
    query = (
        sa.select(accounts.c.account, stored.question, stored.other_id, stored.suspects)
        .join_from(schema.cases, accounts, accounts.c.id == stored.account_id)
        .where(stored.state == "confirmed", stored.question.in_(asking))
    )
    banned = (
        (next((row.get("evader") for row in suspects), None) if other else account, question)
        for account, question, other, suspects in connection.execute(query)
    )
    return [(account, question) for account, question in banned if account]


def banned_ids(connection: Connection) -> list[int]:
    accounts, banned = schema.accounts.c, known_labels(connection).rows.filter("banned")["account"].to_list()
    lookups = (sa.select(accounts.id).where(accounts.account.in_(some)) for some in chunks(banned))
    return [number for lookup in lookups for number in connection.scalars(lookup)]
