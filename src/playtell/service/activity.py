"""One account's stored events, as the activity in its file."""

import tempfile
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa

from playtell.cases.activity import activity_of
from playtell.logs import TABLES, Logs, Source
from playtell.runner import LocalRunner
from playtell.service.store.database import Database, storable
from playtell.service.store.schema import accounts
from playtell.service.store.window import holdings_of, read_window
from playtell.signals import Dataset

MESSAGES = 100
PARTNERS = 10
"""Events are stored by account, so the lines around a message, and what it was given, come from these alone."""
_REFERRING = pl.col("table_name").is_in(["chat", "trades"])


def activity(db: Database, account: str) -> dict[str, Any] | None:
    """None while it has no filed events."""
    with tempfile.TemporaryDirectory(prefix="playtell-") as scratch, LocalRunner() as runner:
        tables = _read(db, [account], pl.lit(True), Path(scratch))
        if not tables:
            return None
        for name, theirs in _read(db, _partners(tables), _REFERRING, Path(tempfile.mkdtemp(dir=scratch))).items():
            if own := tables.get(name):
                both = pl.concat([own.frame, theirs.frame], how="diagonal_relaxed")
                tables[name] = Source(both, own.height + theirs.height, own.dated)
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
        held = holdings_of(connection, ids).filter(tables)
    return read_window(db, held, 0, scratch)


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
