"""Labels and owners can be posted, and an account can be known only from other accounts' rows."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    number = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

    def of_account(table: str, column: str) -> sa.ForeignKeyConstraint:
        return sa.ForeignKeyConstraint([column], ["accounts.id"], name=f"{table}_to_{column}", ondelete="CASCADE")

    op.add_column("holdings", sa.Column("happened", sa.Double(), nullable=True))
    op.create_table(
        "posted_labels",
        sa.Column("id", number, nullable=False),
        sa.Column("account_id", number, nullable=False),
        sa.Column("other_id", number, nullable=True),
        sa.Column("said", sa.JSON(), nullable=False),
        of_account("posted_labels", "account_id"),
        of_account("posted_labels", "other_id"),
        sa.PrimaryKeyConstraint("id", name="posted_labels_pk"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "posted_owners",
        sa.Column("account_id", number, nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        of_account("posted_owners", "account_id"),
        sa.PrimaryKeyConstraint("account_id", name="posted_owners_pk"),
    )
    for table, column in ("posted_labels", "account_id"), ("posted_labels", "other_id"), ("posted_owners", "owner"):
        op.create_index(f"{table}_by_{column}", table, [column])
