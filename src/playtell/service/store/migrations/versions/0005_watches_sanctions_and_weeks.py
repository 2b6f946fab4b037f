"""Accounts can be watched, confirmations carry sanctions to several channels, and weeks keep their figures.

Earlier confirmations get no note to send, since theirs were written for colleagues alone.
"""

from collections import Counter, defaultdict

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_NUMBER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_DECIDED = ("confirmed", "cleared", "exempt", "overturned")
_WEEK, _FIRST_MONDAY = 7 * 86_400, 4 * 86_400


def upgrade() -> None:
    for name in ("sanction", "sanctioned", "grew"):
        op.add_column("cases", sa.Column(name, sa.Text(), nullable=True))
    op.add_column("cases", sa.Column("duration", sa.BigInteger(), nullable=True))
    op.add_column("cases", sa.Column("note_id", _NUMBER, nullable=True))
    op.add_column("deliveries", sa.Column("channel", sa.Text(), nullable=False, server_default="game"))
    _let_accounts_have_notes()
    op.create_table(
        "watches",
        sa.Column("account_id", _NUMBER, nullable=False),
        sa.Column("key_id", _NUMBER, nullable=False),
        sa.Column("since", sa.Double(), nullable=False),
        sa.Column("note_id", _NUMBER, nullable=True),
        sa.Column("baseline", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["account_id"], ["accounts.id"], name="watches_to_account_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["key_id"], ["keys.id"], name="watches_to_key_id"),
        sa.PrimaryKeyConstraint("account_id", name="watches_pk"),
    )
    weeks = op.create_table(
        "weeks",
        sa.Column("start", sa.BigInteger(), nullable=False, autoincrement=False),
        *(sa.Column(name, sa.BigInteger(), nullable=True) for name in ("accounts", "flagged", "review")),
        *(sa.Column(name, sa.Double(), nullable=True) for name in ("bots", "bots_low", "bots_high")),
        *(sa.Column(name, sa.BigInteger(), nullable=False, server_default="0") for name in _DECIDED),
        sa.PrimaryKeyConstraint("start", name="weeks_pk"),
    )
    op.bulk_insert(weeks, _decisions_by_week())


def _let_accounts_have_notes() -> None:
    """No rows point to this table, so it can be copied. SQLite's copy would give erased notes' numbers out again."""
    with op.batch_alter_table("notes", table_kwargs={"sqlite_autoincrement": True}) as notes:
        notes.alter_column("case_id", nullable=True)
        notes.add_column(sa.Column("account_id", _NUMBER, nullable=True))
        notes.create_foreign_key("notes_to_account_id", "accounts", ["account_id"], ["id"], ondelete="CASCADE")
        notes.create_index("notes_by_account_id", ["account_id"])
    if op.get_bind().dialect.name == "sqlite":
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
