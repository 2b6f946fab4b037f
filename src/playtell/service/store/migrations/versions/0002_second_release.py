"""From release 0.1.0 to 0.2.0.

Columns are added in place where rows point to the table: copying it, as SQLite's batch mode does, would delete them.
"""

import time
from collections import Counter, defaultdict
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_NUMBER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_DECIDED = ("confirmed", "cleared", "exempt", "overturned")
_WEEK, _FIRST_MONDAY = 7 * 86_400, 4 * 86_400


def upgrade() -> None:
    _extend_cases()
    _extend_waves_and_deliveries()
    _let_accounts_have_notes()
    op.add_column("findings", sa.Column("cause", sa.Text()))
    op.add_column("holdings", sa.Column("happened", sa.Double()))
    op.create_index("names_by_folded", "names", ["folded"])

    _create(
        "scores",
        ["account_id", "question", "at"],
        _of_account("scores", "account_id"),
        *_required(question=sa.Text(), at=sa.Double(), score=sa.Double()),
    )
    _create(
        "posted_labels",
        ["id"],
        *_required(id=_NUMBER, said=sa.JSON()),
        _of_account("posted_labels", "account_id"),
        _of_account("posted_labels", "other_id", nullable=True),
    )
    _create("posted_owners", ["account_id"], _of_account("posted_owners", "account_id"), *_required(owner=sa.Text()))
    _create(
        "watches",
        ["account_id"],
        _of_account("watches", "account_id"),
        sa.Column("key_id", _NUMBER, sa.ForeignKey("keys.id", name="watches_to_key_id"), nullable=False),
        *_required(since=sa.Double(), baseline=sa.JSON()),
        sa.Column("note_id", _NUMBER),
    )
    _create(
        "marks",
        ["id"],
        *_required(id=_NUMBER, owner=sa.BigInteger(), table_name=sa.Text()),
        *_required(earliest=sa.Double(), latest=sa.Double(), day=sa.Integer(), data=sa.LargeBinary()),
    )
    _create("erasures", ["owner"], sa.Column("owner", sa.BigInteger(), autoincrement=False), *_required(at=sa.Double()))
    weeks = _create(
        "weeks",
        ["start"],
        sa.Column("start", sa.BigInteger(), autoincrement=False),
        *(sa.Column(name, sa.BigInteger()) for name in ("accounts", "flagged", "review")),
        *(sa.Column(name, sa.Double()) for name in ("bots", "bots_low", "bots_high")),
        *(sa.Column(name, sa.BigInteger(), nullable=False, server_default="0") for name in _DECIDED),
    )
    op.bulk_insert(weeks, _decisions_by_week())
    for table, *columns in (
        ("posted_labels", "account_id"),
        ("posted_labels", "other_id"),
        ("posted_owners", "owner"),
        ("marks", "day"),
        ("marks", "owner", "table_name", "latest"),
    ):
        op.create_index(f"{table}_by_{columns[0]}", table, columns)


def _create(table: str, key: list[str], *columns: sa.Column[Any]) -> sa.Table:
    primary = sa.PrimaryKeyConstraint(*key, name=f"{table}_pk")
    return op.create_table(table, *columns, primary, sqlite_autoincrement=key == ["id"])


def _required(**kinds: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in kinds.items()]


def _of_account(table: str, column: str, nullable: bool = False) -> sa.Column[Any]:
    account = sa.ForeignKey("accounts.id", name=f"{table}_to_{column}", ondelete="CASCADE")
    return sa.Column(column, _NUMBER, account, nullable=nullable)


def _extend_cases() -> None:
    """Open cases count as usual in harm, and as ungrouped, until the next refresh. Earlier confirmations get no note to
    send, since theirs were written for colleagues alone."""
    added: list[sa.Column[Any]] = [
        sa.Column("by_hand", sa.Boolean(), nullable=False, server_default=sa.false()),
        sa.Column("harm", sa.Double(), nullable=False, server_default="1"),
        *(sa.Column(name, sa.Text()) for name in ("tag", "group_key", "sanction", "sanctioned", "grew")),
        sa.Column("duration", sa.BigInteger()),
        sa.Column("note_id", _NUMBER),
    ]
    for column in added:
        op.add_column("cases", column)
    op.execute("UPDATE cases SET by_hand = true WHERE model IS NULL")
    queued = ["state", "group_key", "account_id", "question", "verdict", "score", "harm", "claimed"]
    op.create_index("cases_in_the_queue", "cases", queued)


def _extend_waves_and_deliveries() -> None:
    op.add_column("waves", sa.Column("departed", sa.Double()))
    op.execute(sa.text("UPDATE waves SET departed = due WHERE due <= :now").bindparams(now=time.time()))
    # A wave's messages are now queued when it leaves.
    op.execute(
        "UPDATE deliveries SET state = 'cancelled' WHERE state = 'pending' AND kind = 'case.confirmed' AND case_id IN "
        "(SELECT cases.id FROM cases JOIN waves ON waves.id = cases.wave_id WHERE waves.departed IS NULL)"
    )
    with op.batch_alter_table("deliveries", table_kwargs={"sqlite_autoincrement": True}) as deliveries:
        deliveries.alter_column("case_id", nullable=True)  # A reversal outlives its case's erasure.
        deliveries.add_column(sa.Column("channel", sa.Text(), nullable=False, server_default="game"))


def _let_accounts_have_notes() -> None:
    with op.batch_alter_table("notes", table_kwargs={"sqlite_autoincrement": True}) as notes:
        notes.alter_column("case_id", nullable=True)
        notes.add_column(sa.Column("account_id", _NUMBER))
        notes.create_foreign_key("notes_to_account_id", "accounts", ["account_id"], ["id"], ondelete="CASCADE")
        notes.create_index("notes_by_account_id", ["account_id"])
    if op.get_bind().dialect.name == "sqlite":  # Its copy would give erased notes' numbers out again.
        op.execute("DELETE FROM sqlite_sequence WHERE name = 'notes'")
        op.execute("INSERT INTO sqlite_sequence SELECT 'notes', coalesce(max(note_id), 0) FROM audit")


def _decisions_by_week() -> list[dict[str, int]]:
    """An overturned case counts in the week of its confirmation."""
    confirmed = "SELECT max(at) FROM audit WHERE case_id = cases.id AND action = 'confirm' AND state = 'overturned'"
    query = sa.text(f"SELECT state, coalesce(({confirmed}), decided) FROM cases WHERE decided IS NOT NULL")
    tallies: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for state, at in op.get_bind().execute(query):
        tallies[int(at) - (int(at) - _FIRST_MONDAY) % _WEEK][state] += 1
    return [{"start": start} | {state: tally[state] for state in _DECIDED} for start, tally in tallies.items()]
