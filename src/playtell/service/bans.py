"""Who is banned, cleared or exempt: by the posted labels, and by reviewers' decisions."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import polars as pl
import sqlalchemy as sa

from playtell.logs import Labels
from playtell.questions import ACCOUNT, PAIR, QUESTIONS
from playtell.service import cases
from playtell.service.store import listings, schema
from playtell.service.store.database import Connection, chunks

_COLUMNS = dict.fromkeys(["account", "label", "reason"], pl.String)
_BANS = sa.func.coalesce(schema.cases.c.sanction, "ban") == "ban"
"""Without a sanction, the game is left to choose one."""


def known_labels(connection: Connection, among: Any = None) -> Labels:
    """`among` selects the numbers of the accounts whose posted labels are wanted, if not all."""
    decided: list[tuple[str, str, str | None]]
    decided = [(account, label, None) for account, label in cases.labels(connection).items()]
    decided += [(account, "banned", f"confirmed under {question}") for account, question in _confirmed(connection)]
    rows = [listings.read_labels(connection, among), pl.DataFrame(decided, _COLUMNS, orient="row")]
    if among is None:
        cleared = [row for row in cases.settled_findings(connection) if row["label"] == "cleared"]
        rows += [pl.DataFrame(cleared, dict.fromkeys(cleared[0], pl.String))] if cleared else []
    labels = Labels.of(pl.concat(rows, how="diagonal"))
    if not (spared := _only_warned_or_muted(connection)):
        return labels
    # Such a bot still teaches, but its other accounts evade no ban.
    spared -= {account for account, label, _ in decided if label == "banned"}
    spared -= set(Labels.of(rows[0]).rows.filter("banned")["account"])
    return replace(labels, rows=labels.rows.with_columns(pl.col("banned") & ~pl.col("account").is_in(spared)))


def _only_warned_or_muted(connection: Connection) -> set[str]:
    stored, accounts = schema.cases.c, schema.accounts
    teaching = [name for name, each in QUESTIONS.items() if each.label]
    query = sa.select(accounts.c.account).join_from(schema.cases, accounts, accounts.c.id == stored.account_id)
    query = query.where(stored.state == "confirmed", stored.question.in_(teaching)).group_by(accounts.c.account)
    return set(connection.scalars(query.having(sa.func.count().filter(_BANS) == 0)))


def _confirmed(connection: Connection) -> list[tuple[str, str]]:
    """Each account and question whose confirmed case teaches nothing, and is a ban all the same.

    That two accounts are one person bans only an evader, unless the reviewer said whom. The owner of a session that was
    taken over is its victim.
    """
    asking = [name for name, each in QUESTIONS.items() if each.subject in (ACCOUNT, PAIR) and not each.label]
    stored = schema.cases.c
    query = cases.CASES.with_only_columns(*cases.CASES.selected_columns["account", "other", "question", "sanctioned"])
    query = query.add_columns(stored.suspects).where(stored.state == "confirmed", stored.question.in_(asking), _BANS)
    banned = []
    for case in connection.execute(query):
        named = {"account": [case.account], "other": [case.other], "both": [case.account, case.other]}
        usual = [row.get("evader") for row in case.suspects] if case.other else [case.account]
        banned += [(account, case.question) for account in named.get(case.sanctioned, usual) if account]
    return banned


def gone(connection: Connection, account_ids: Collection[int]) -> set[int]:
    """Those that the game has banned, or that a reviewer has banned for good. Another case would decide nothing."""
    stored, accounts = schema.cases.c, schema.accounts.c
    rows = listings.read_labels(connection, list(account_ids))
    posted = Labels.of(rows).rows.filter("banned")["account"].to_list() if rows.height else []
    for_good = stored.state == "confirmed", stored.sanction == "ban", stored.duration.is_(None)
    sides = [
        sa.select(side).where(side.in_(account_ids), *for_good, stored.sanctioned.in_([name, "both"]))
        for side, name in ((stored.account_id, "account"), (stored.other_id, "other"))
    ]
    return set(connection.scalars(sa.union(sa.select(accounts.id).where(accounts.account.in_(posted)), *sides)))


def banned_ids(connection: Connection) -> list[int]:
    accounts, banned = schema.accounts.c, known_labels(connection).rows.filter("banned")["account"].to_list()
    lookups = (sa.select(accounts.id).where(accounts.account.in_(some)) for some in chunks(banned))
    return [number for lookup in lookups for number in connection.scalars(lookup)]
