"""Waves record their leaving, and cases whether a person opened them.

Columns are added in place. Copying a table, as SQLite's batch mode does, would delete the rows that point to it.
"""

import time

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("cases", sa.Column("by_hand", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.execute("UPDATE cases SET by_hand = true WHERE model IS NULL")

    op.add_column("waves", sa.Column("departed", sa.Double(), nullable=True))
    op.execute(sa.text("UPDATE waves SET departed = due WHERE due <= :now").bindparams(now=time.time()))
    # A wave's messages are now queued when it leaves.
    op.execute(
        "UPDATE deliveries SET state = 'cancelled' WHERE state = 'pending' AND kind = 'case.confirmed' AND case_id IN "
        "(SELECT cases.id FROM cases JOIN waves ON waves.id = cases.wave_id WHERE waves.departed IS NULL)"
    )

    # A reversal outlives its case's erasure. No rows point to this table, so it can be copied.
    with op.batch_alter_table("deliveries", table_kwargs={"sqlite_autoincrement": True}) as deliveries:
        deliveries.alter_column("case_id", nullable=True)
