"""Posted labels and owners. They are what a team knows and no events, so each stands until another replaces it."""

from collections.abc import Sequence
from typing import Any

import polars as pl
import sqlalchemy as sa

from playtell.logs import Labels
from playtell.logs.schema import LABELS, OWNERS
from playtell.service.store import inbox
from playtell.service.store.compaction import count_towards_refresh, enrolled
from playtell.service.store.database import Connection, Database, chunks, insert, recall, remember, storable
from playtell.service.store.schema import accounts, cases, labels, owners, state

LISTED = (LABELS.name, OWNERS.name)
_SAYING = ("label", "reason", "group")
"""What a label says. Its other columns say what it is about."""
_BANS = ("bot", "cheater", "banned")
_BAN_LIST = "ban list "


def replace(db: Database, table: str, rows: pl.DataFrame, receipts: Sequence[inbox.Receipt] = ()) -> bool:
    """False means that this request was stored before."""
    for column in {"account", "other"} & set(rows.columns):
        inbox.check_accounts(rows[column])
    with db.write() as connection:
        if not inbox.are_new(connection, receipts):
            return False
        store(connection, table, rows)
    return True


def store(connection: Connection, table: str, rows: pl.DataFrame) -> None:
    if rows.height:
        named = rows.select(pl.col("^(account|other)$")).unpivot()["value"].drop_nulls().unique().sort()
        numbers = dict(enrolled(connection, named.to_list()).select("account", "account_id").iter_rows())
        (_replace_labels if table == LABELS.name else _replace_owners)(connection, rows, numbers)
        count_towards_refresh(connection, {table: rows.height})


def lift_others(db: Database, ban_list: str, banned: list[str]) -> int:
    """Lift the bans that this list had last time and that no list has now, and count them."""
    name = _BAN_LIST + ban_list
    with db.write() as connection:
        lookups = (sa.select(accounts.c.id).where(accounts.c.account.in_(some)) for some in chunks(banned))
        before = set(recall(connection, name, []))
        remember(connection, name, [number for lookup in lookups for number in connection.scalars(lookup)])
        gone = sorted(
            before.difference(*connection.scalars(sa.select(state.c.value).where(state.c.name.startswith(_BAN_LIST))))
        )
        said = (connection.execute(sa.select(labels).where(labels.c.account_id.in_(some))) for some in chunks(gone))
        lifted = [row.id for rows in said for row in rows if row.said.get("label") in _BANS]
        for some in chunks(lifted):
            connection.execute(labels.delete().where(labels.c.id.in_(some)))
        if lifted:
            count_towards_refresh(connection, {LABELS.name: len(lifted)})
    return len(lifted)


def _replace_owners(connection: Connection, rows: pl.DataFrame, numbers: dict[str, int]) -> None:
    latest = {numbers[account]: storable(owner) for account, owner in rows.select("account", "owner").iter_rows()}
    statement = insert(connection, owners)
    upsert = statement.on_conflict_do_update(index_elements=["account_id"], set_={"owner": statement.excluded.owner})
    connection.execute(upsert, [{"account_id": number, "owner": owner} for number, owner in latest.items()])


def _replace_labels(connection: Connection, rows: pl.DataFrame, numbers: dict[str, int]) -> None:
    new: list[dict[str, Any]] = [
        {
            "account_id": numbers[row.pop("account")],
            "other_id": numbers.get(row.pop("other", None)),
            "said": {name: storable(value) for name, value in ({"label": "banned"} | row).items() if value},
        }
        for row in rows.to_dicts()
    ]
    subjects, old = set(map(_subject, new)), []
    for some in chunks(sorted(numbers.values())):
        earlier = connection.execute(sa.select(labels).where(labels.c.account_id.in_(some))).mappings()
        old += [row["id"] for row in earlier if _subject(row) in subjects]
    for some in chunks(old):
        connection.execute(labels.delete().where(labels.c.id.in_(some)))
    connection.execute(labels.insert(), new)
    for some in chunks(sorted(numbers.values())):
        _lapse_cases(connection, some)


def _lapse_cases(connection: Connection, relabelled: Sequence[int]) -> None:
    """Nothing is left to decide where one account of a case is exempt, or all are banned."""
    sides = cases.c.account_id, sa.func.coalesce(cases.c.other_id, cases.c.account_id)
    about = cases.c.account_id.in_(relabelled) | cases.c.other_id.in_(relabelled)
    pending = about & cases.c.state.in_(["open", "watched"]) & ~cases.c.by_hand
    involved = sa.union(*(sa.select(side).where(pending) for side in sides))
    if (said := read_labels(connection, involved)).is_empty():
        return
    named = sa.select(accounts.c.account, accounts.c.id).where(accounts.c.id.in_(involved))
    number = {row.account: row.id for row in connection.execute(named)}
    known = Labels.of(said).rows
    exempt, banned = (
        set(map(number.get, known.filter(each)["account"])) for each in (pl.col("label") == "exempt", "banned")
    )
    found = connection.execute(sa.select(cases.c.id, *sides).where(pending))
    for some in chunks([case for case, *own in found if exempt.intersection(own) or banned.issuperset(own)]):
        connection.execute(cases.update().where(cases.c.id.in_(some)).values(state="lapsed"))


def _subject(row: Any) -> tuple[Any, ...]:
    about = sorted((name, value) for name, value in row["said"].items() if name not in _SAYING)
    return row["account_id"], row["other_id"], *about


def with_siblings(account_ids: Sequence[int]) -> "sa.CompoundSelect[int]":
    """Those of the accounts, and the accounts of their owners."""
    theirs = sa.select(owners.c.owner).where(owners.c.account_id.in_(account_ids)).correlate(None)
    siblings = sa.select(owners.c.account_id).where(owners.c.owner.in_(theirs))
    return siblings.union(sa.select(accounts.c.id).where(accounts.c.id.in_(account_ids)))


def read_labels(connection: Connection, among: Any = None) -> pl.DataFrame:
    """As the rows of a labels file. `among` selects the accounts' numbers, where not all are wanted."""
    other = accounts.alias("other")
    query = (
        sa.select(accounts.c.account, other.c.account, labels.c.said)
        .join_from(labels, accounts, accounts.c.id == labels.c.account_id)
        .outerjoin(other, other.c.id == labels.c.other_id)
        .where(sa.true() if among is None else labels.c.account_id.in_(among))
    )
    found = connection.execute(query.order_by(labels.c.id))
    rows = [said | {"account": account, "other": second} for account, second, said in found]
    return pl.DataFrame(rows, dict.fromkeys(LABELS.columns, pl.String))


def read_owners(connection: Connection, among: Any = None) -> pl.DataFrame | None:
    query = sa.select(accounts.c.account, owners.c.owner).join_from(owners, accounts).order_by(owners.c.account_id)
    rows = connection.execute(query if among is None else query.where(owners.c.account_id.in_(among))).all()
    return pl.DataFrame(rows, dict.fromkeys(OWNERS.columns, pl.String), orient="row") if rows else None
