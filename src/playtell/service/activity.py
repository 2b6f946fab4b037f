"""One account's stored events, as the activity in its file."""

from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa

from playtell.cases.activity import activity_of
from playtell.logs import TABLES, Logs, Source
from playtell.runner import LocalRunner
from playtell.scratch import ScratchFolder
from playtell.service.store.database import Database, storable
from playtell.service.store.schema import accounts, cases
from playtell.service.store.window import counters_of, read_window
from playtell.signals import Dataset

MESSAGES = 100
PARTNERS, FELLOWS = 10, 20
"""Events are stored by account, so the lines around a message, and what it was given, come only from so many of the
accounts that it deals with most, and of those that are in a group with it."""
_REFERRING = pl.col("table_name").is_in(["chat", "trades"])


def activity(db: Database, account: str) -> dict[str, Any] | None:
    """None while it has no filed events."""
    with ScratchFolder() as scratch, LocalRunner() as runner:
        tables = _read(db, [account], pl.lit(True), scratch)
        for name, theirs in _read(db, _partners(tables) + _fellows(db, account), _REFERRING, scratch).items():
            own = tables.get(name, Source(theirs.frame.clear(), 0, theirs.dated))
            both = pl.concat([own.frame, theirs.frame], how="diagonal_relaxed")
            tables[name] = Source(both, own.height + theirs.height, own.dated)
        if not tables:
            return None
        wanted = pl.DataFrame({"account": [account], "messages": MESSAGES, "whole": False})
        file = activity_of(Dataset(Logs(tables), runner), wanted).row(0, named=True)
    # A reporter's record takes everybody's reports.
    for report in file.get("reports") or ():
        report["accused"] = None
    return file


def named_in(file: dict[str, Any]) -> set[str]:
    columns = {"lines": "by", "partners": "other", "reports": "reporter"}
    return {each[column] for section, column in columns.items() for each in file.get(section) or () if each[column]}


def _read(db: Database, wanted: list[str], tables: pl.Expr, scratch: Path) -> dict[str, Source]:
    with db.read() as connection:
        ids = sa.select(accounts.c.id).where(accounts.c.account.in_(map(storable, wanted)))
        held = counters_of(connection, ids).filter(tables)
    return read_window(db, held, 0, scratch)


def _fellows(db: Database, account: str) -> list[str]:
    members = sa.select(accounts.c.account).join_from(cases, accounts, accounts.c.id == cases.c.account_id)
    is_own = accounts.c.account == storable(account)
    with db.read() as connection:
        groups = set(connection.scalars(members.with_only_columns(cases.c.group_key).where(is_own))) - {None}
        fellows = members.where(cases.c.state == "open", cases.c.group_key.in_(groups), ~is_own)
        return list(connection.scalars(fellows.order_by(cases.c.id).limit(FELLOWS))) if groups else []


def _partners(tables: dict[str, Source]) -> list[str]:
    named = [
        source.frame.select("account", other=column)
        for name, source in tables.items()
        for column in TABLES[name].references
        if column in source.frame.collect_schema()
    ]
    if not named:
        return []
    counts = pl.concat(named).filter(pl.col("other") != pl.col("account")).group_by("other").len()
    return counts.sort("len", "other", descending=True).head(PARTNERS).collect()["other"].to_list()
