"""Cases gain their place in the queue, findings their cause, and accounts their earlier scores.

Open cases count as usual in harm, and as ungrouped, until the next refresh.
"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("cases", sa.Column("harm", sa.Double(), nullable=False, server_default="1"))
    op.add_column("cases", sa.Column("tag", sa.Text(), nullable=True))
    op.add_column("cases", sa.Column("group_key", sa.Text(), nullable=True))
    queued = ["state", "group_key", "account_id", "question", "verdict", "score", "harm", "claimed"]
    op.create_index("cases_in_the_queue", "cases", queued)
    op.add_column("findings", sa.Column("cause", sa.Text(), nullable=True))
    op.create_index("names_by_folded", "names", ["folded"])
    op.create_table(
        "scores",
        sa.Column("account_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("question", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("score", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["account_id"], ["accounts.id"], name="scores_to_account_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("account_id", "question", "at", name="scores_pk"),
    )
