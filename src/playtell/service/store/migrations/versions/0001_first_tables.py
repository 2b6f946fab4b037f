"""The first tables. A released migration is never edited: add another."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "accounts",
        sa.Column("id", Id, nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("accounts_pk")),
        sa.UniqueConstraint("account", name=op.f("accounts_unique_account")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "audit",
        sa.Column("id", Id, nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("key_id", Id, nullable=True),
        sa.Column("account_id", Id, nullable=True),
        sa.Column("case_id", Id, nullable=True),
        sa.Column("note_id", Id, nullable=True),
        sa.Column("detail", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("audit_pk")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("audit_by_account_id"), "audit", ["account_id"], unique=False)
    op.create_index(op.f("audit_by_case_id"), "audit", ["case_id"], unique=False)
    op.create_table(
        "batches",
        sa.Column("id", Id, nullable=False),
        sa.Column("table_name", sa.Text(), nullable=False),
        sa.Column("dated", sa.Boolean(), nullable=False),
        sa.Column("height", sa.Integer(), nullable=False),
        sa.Column("received", sa.Double(), nullable=False),
        sa.Column("identified", sa.Boolean(), nullable=False),
        sa.Column("tally", sa.LargeBinary(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("batches_pk")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "keys",
        sa.Column("id", Id, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("created", sa.Double(), nullable=False),
        sa.Column("revoked", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("keys_pk")),
        sa.UniqueConstraint("digest", name=op.f("keys_unique_digest")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "layouts",
        sa.Column("id", Id, nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("table_name", sa.Text(), nullable=False),
        sa.Column("dated", sa.Boolean(), nullable=False),
        sa.Column("header", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("layouts_pk")),
        sa.UniqueConstraint("digest", name=op.f("layouts_unique_digest")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "models",
        sa.Column("id", Id, nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("created", sa.Double(), nullable=False),
        sa.Column("promoted", sa.Double(), nullable=True),
        sa.Column("about", sa.JSON(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("models_pk")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "receipts",
        sa.Column("key_digest", sa.LargeBinary(), nullable=False),
        sa.Column("body_digest", sa.LargeBinary(), nullable=False),
        sa.Column("received", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("key_digest", name=op.f("receipts_pk")),
    )
    op.create_index(op.f("receipts_by_received"), "receipts", ["received"], unique=False)
    op.create_table(
        "state",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("state_pk")),
    )
    op.create_table(
        "waves",
        sa.Column("id", Id, nullable=False),
        sa.Column("due", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("waves_pk")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "cases",
        sa.Column("id", Id, nullable=False),
        sa.Column("account_id", Id, nullable=False),
        sa.Column("other_id", Id, nullable=True),
        sa.Column("question", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("opened", sa.Double(), nullable=False),
        sa.Column("reviewer_id", Id, nullable=True),
        sa.Column("claimed", sa.Double(), nullable=True),
        sa.Column("decided", sa.Double(), nullable=True),
        sa.Column("wave_id", Id, nullable=True),
        sa.Column("verdict", sa.Text(), nullable=False),
        sa.Column("score", sa.Double(), nullable=True),
        sa.Column("provisional", sa.Boolean(), nullable=False),
        sa.Column("model", sa.Text(), nullable=True),
        sa.Column("scored", sa.Double(), nullable=False),
        sa.Column("suspects", sa.JSON(), nullable=False),
        sa.Column("evidence", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["account_id"], ["accounts.id"], name=op.f("cases_to_account_id"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["other_id"], ["accounts.id"], name=op.f("cases_to_other_id"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["reviewer_id"], ["keys.id"], name=op.f("cases_to_reviewer_id")),
        sa.ForeignKeyConstraint(["wave_id"], ["waves.id"], name=op.f("cases_to_wave_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("cases_pk")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("cases_by_account_id"), "cases", ["account_id"], unique=False)
    op.create_index(op.f("cases_by_other_id"), "cases", ["other_id"], unique=False)
    op.create_index(op.f("cases_by_state"), "cases", ["state"], unique=False)
    op.create_table(
        "findings",
        sa.Column("account_id", Id, nullable=False),
        sa.Column("question", sa.Text(), nullable=False),
        sa.Column("verdict", sa.Text(), nullable=False),
        sa.Column("score", sa.Double(), nullable=True),
        sa.Column("provisional", sa.Boolean(), nullable=False),
        sa.Column("model", sa.Text(), nullable=True),
        sa.Column("scored", sa.Double(), nullable=False),
        sa.Column("suspects", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["account_id"], ["accounts.id"], name=op.f("findings_to_account_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("account_id", "question", name=op.f("findings_pk")),
    )
    op.create_table(
        "holdings",
        sa.Column("account_id", Id, nullable=False),
        sa.Column("table_name", sa.Text(), nullable=False),
        sa.Column("filed", sa.BigInteger(), nullable=False),
        sa.Column("kept", sa.BigInteger(), nullable=False),
        sa.Column("scored", sa.BigInteger(), nullable=False),
        sa.Column("loose", sa.Integer(), nullable=False),
        sa.Column("seen", sa.Double(), nullable=False),
        sa.Column("waiting_since", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["account_id"], ["accounts.id"], name=op.f("holdings_to_account_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("account_id", "table_name", name=op.f("holdings_pk")),
    )
    op.create_index(
        "holdings_unscored",
        "holdings",
        ["account_id"],
        unique=False,
        sqlite_where=sa.text("filed > scored"),
        postgresql_where=sa.text("filed > scored"),
    )
    op.create_table(
        "names",
        sa.Column("account_id", Id, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("folded", sa.Text(), nullable=False),
        sa.Column("seen", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["account_id"], ["accounts.id"], name=op.f("names_to_account_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("account_id", "name", name=op.f("names_pk")),
    )
    op.create_table(
        "passes",
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("key_id", Id, nullable=False),
        sa.Column("expires", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["key_id"], ["keys.id"], name=op.f("passes_to_key_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("digest", name=op.f("passes_pk")),
    )
    op.create_table(
        "segments",
        sa.Column("id", Id, nullable=False),
        sa.Column("account_id", Id, nullable=False),
        sa.Column("table_name", sa.Text(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("layout_id", Id, nullable=False),
        sa.Column("height", sa.Integer(), nullable=False),
        sa.Column("happened", sa.Double(), nullable=False),
        sa.Column("received", sa.Double(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["account_id"], ["accounts.id"], name=op.f("segments_to_account_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["layout_id"], ["layouts.id"], name=op.f("segments_to_layout_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("segments_pk")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("segments_by_happened"), "segments", ["happened"], unique=False)
    op.create_index("segments_by_holding", "segments", ["account_id", "table_name", "position"], unique=False)
    op.create_table(
        "deliveries",
        sa.Column("id", Id, nullable=False),
        sa.Column("case_id", Id, nullable=False),
        sa.Column("message_id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("due", sa.Double(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("failure", sa.Text(), nullable=True),
        sa.Column("payload", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["case_id"], ["cases.id"], name=op.f("deliveries_to_case_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("deliveries_pk")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("deliveries_by_case_id"), "deliveries", ["case_id"], unique=False)
    op.create_index(op.f("deliveries_by_state"), "deliveries", ["state"], unique=False)
    op.create_table(
        "notes",
        sa.Column("id", Id, nullable=False),
        sa.Column("case_id", Id, nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["case_id"], ["cases.id"], name=op.f("notes_to_case_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("notes_pk")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("notes_by_case_id"), "notes", ["case_id"], unique=False)
    _make_audit_append_only()


def _make_audit_append_only() -> None:
    refusal = "'The audit log is append-only.'"
    if op.get_bind().dialect.name == "sqlite":
        for change in ("update", "delete"):
            abort = f"BEGIN SELECT RAISE(ABORT, {refusal}); END"
            op.execute(f"CREATE TRIGGER audit_no_{change} BEFORE {change} ON audit {abort}")
        return
    body = f"$$ BEGIN RAISE EXCEPTION {refusal}; END $$"
    op.execute(f"CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS {body}")
    changes = "UPDATE OR DELETE OR TRUNCATE"
    op.execute(f"CREATE TRIGGER audit_no_change BEFORE {changes} ON audit EXECUTE FUNCTION refuse_change()")
