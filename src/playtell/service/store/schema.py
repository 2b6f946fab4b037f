"""The database's tables as they are today. `migrations` builds them. Times are seconds since 1970."""

from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "ix": "%(table_name)s_by_%(column_0_name)s",
        "uq": "%(table_name)s_unique_%(column_0_name)s",
        "fk": "%(table_name)s_to_%(column_0_name)s",
    }
)

Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _column(name: str, kind: Any, *rules: Any, nullable: bool = False, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *rules, nullable=nullable, **options)


def _owned_by(name: str, table: str, **options: Any) -> sa.Column[Any]:
    """The row is deleted with the one that this column points to."""
    return _column(name, Id, sa.ForeignKey(f"{table}.id", ondelete="CASCADE"), **options)


def _numbered(name: str, *parts: Any) -> sa.Table:
    """A table whose IDs are never used twice, so that a pointer to an erased row never finds another."""
    return sa.Table(name, metadata, _column("id", Id, primary_key=True), *parts, sqlite_autoincrement=True)


state = sa.Table("state", metadata, _column("name", sa.Text, primary_key=True), _column("value", sa.JSON))

batches = _numbered(
    "batches",
    _column("table_name", sa.Text),
    _column("dated", sa.Boolean),
    _column("height", sa.Integer),
    _column("received", sa.Double),
    _column("identified", sa.Boolean, doc="Its rows have `event_id`."),
    _column("tally", sa.LargeBinary, doc="For each account: two NULs, its ID, a NUL and its number of rows."),
    _column("data", sa.LargeBinary, doc="An Arrow IPC stream, compressed with zstd."),
)
receipts = sa.Table(
    "receipts",
    metadata,
    _column("key_digest", sa.LargeBinary, primary_key=True),
    _column("body_digest", sa.LargeBinary),
    _column("received", sa.Double, index=True),
)
marks = _numbered(
    "marks",
    _column("owner", sa.BigInteger, doc="A keyed hash of the account's ID."),
    _column("table_name", sa.Text),
    _column("earliest", sa.Double, doc="Of the rows' times, with 0 for none."),
    _column("latest", sa.Double),
    _column("day", sa.Integer, index=True, doc="Since 1970: when the rows happened, or else arrived."),
    _column("data", sa.LargeBinary, doc="Eight bytes of hash for each row that must be stored only once."),
    sa.Index("marks_by_owner", "owner", "table_name", "latest"),
)
erasures = sa.Table(
    "erasures",
    metadata,
    _column("owner", sa.BigInteger, primary_key=True, autoincrement=False, doc="As in `marks`."),
    _column("at", sa.Double),
)

accounts = _numbered(
    "accounts",
    _column("account", sa.Text, unique=True, doc="The studio's ID. Other tables point to this row instead."),
    _column("name", sa.Text, nullable=True),
)
names = sa.Table(
    "names",
    metadata,
    _owned_by("account_id", "accounts", primary_key=True),
    _column("name", sa.Text, primary_key=True),
    _column("folded", sa.Text, index=True, doc="For search without regard to case."),
    _column("seen", sa.Double, doc="When it was last used, unless it is still the account's name."),
)
counters = sa.Table(
    "holdings",
    metadata,
    _owned_by("account_id", "accounts", primary_key=True),
    _column("table_name", sa.Text, primary_key=True),
    _column("filed", sa.BigInteger, doc="The rows ever filed."),
    _column("kept", sa.BigInteger, doc="Those of them that have not expired."),
    _column("scored", sa.BigInteger, doc="`filed` when the account was last scored."),
    _column("loose", sa.Integer, doc="The segments filed since its small ones were last merged."),
    _column("seen", sa.Double, doc="When its last row arrived."),
    _column("waiting_since", sa.Double, doc="When its first unscored row arrived."),
    _column("happened", sa.Double, nullable=True, doc="Of a `NAMED` counter: as the last segment that names it."),
)
NAMED = "named"
"""In place of a table: a counter without rows, of an account that is a party to others' rows, as a banker is."""
THE_COUNTER = (counters.c.account_id == sa.bindparam("number")) & (counters.c.table_name == sa.bindparam("of"))
IS_UNSCORED = counters.c.filed > counters.c.scored
sa.Index("holdings_unscored", counters.c.account_id, sqlite_where=IS_UNSCORED, postgresql_where=IS_UNSCORED)

layouts = _numbered(
    "layouts",
    _column("digest", sa.LargeBinary, unique=True),
    _column("table_name", sa.Text),
    _column("dated", sa.Boolean),
    _column("header", sa.LargeBinary, doc="An Arrow IPC schema message."),
)
segments = _numbered(
    "segments",
    _owned_by("account_id", "accounts"),
    _column("table_name", sa.Text),
    _column("position", sa.BigInteger, doc="The counter's `filed` once these rows were in."),
    _column("layout_id", Id, sa.ForeignKey("layouts.id")),
    _column("height", sa.Integer),
    _column("happened", sa.Double, index=True, doc="When its last row happened, or else arrived. All share a UTC day."),
    _column("received", sa.Double),
    _column("data", sa.LargeBinary, doc="An Arrow IPC record batch message without `account`, compressed with zstd."),
    sa.Index("segments_by_holding", "account_id", "table_name", "position"),
)

labels = _numbered(
    "posted_labels",
    _owned_by("account_id", "accounts", index=True),
    _owned_by("other_id", "accounts", nullable=True, index=True),
    _column("said", sa.JSON, doc="The other columns of a row of labels."),
)
owners = sa.Table(
    "posted_owners",
    metadata,
    _owned_by("account_id", "accounts", primary_key=True),
    _column("owner", sa.Text, index=True),
)

models = _numbered(
    "models",
    _column("version", sa.Text),
    _column("origin", sa.Text, doc="file, traffic or decisions."),
    _column("created", sa.Double),
    _column("promoted", sa.Double, nullable=True, doc="The model promoted last is the live one."),
    _column("about", sa.JSON, doc="What it learned from, and how it compared."),
    _column("data", sa.LargeBinary, doc="A model file."),
)


def _verdict_columns() -> list[sa.Column[Any]]:
    return [
        _column("verdict", sa.Text),
        _column("score", sa.Double, nullable=True),
        _column("provisional", sa.Boolean, doc="It was scored apart from the population, between two refreshes."),
        _column("model", sa.Text, nullable=True),
        _column("scored", sa.Double),
        _column("suspects", sa.JSON, doc="The findings' rows at review or above, worst first."),
    ]


findings = sa.Table(
    "findings",
    metadata,
    _owned_by("account_id", "accounts", primary_key=True),
    _column("question", sa.Text, primary_key=True),
    *_verdict_columns(),
    _column("cause", sa.Text, nullable=True, doc="Why it is unknown."),
)
scores = sa.Table(
    "scores",
    metadata,
    _owned_by("account_id", "accounts", primary_key=True),
    _column("question", sa.Text, primary_key=True),
    _column("at", sa.Double, primary_key=True, doc="The hour in which it last had this score, before it changed."),
    _column("score", sa.Double),
)

keys = _numbered(
    "keys",
    _column("name", sa.Text),
    _column("role", sa.Text),
    _column("digest", sa.LargeBinary, unique=True),
    _column("created", sa.Double),
    _column("revoked", sa.Double, nullable=True),
)
passes = sa.Table(
    "passes",
    metadata,
    _column("digest", sa.LargeBinary, primary_key=True),
    _column("kind", sa.Text, doc="link or session: what stands in for a key in a browser."),
    _owned_by("key_id", "keys"),
    _column("expires", sa.Double),
)

waves = _numbered("waves", _column("due", sa.Double), _column("departed", sa.Double, nullable=True))
cases = _numbered(
    "cases",
    _owned_by("account_id", "accounts", index=True),
    _owned_by("other_id", "accounts", nullable=True, index=True),
    _column("question", sa.Text),
    _column("state", sa.Text, index=True, doc="open, watched, lapsed, confirmed, cleared, exempt or overturned."),
    _column("opened", sa.Double),
    _column("by_hand", sa.Boolean, server_default=sa.false(), doc="A person opened it, so it never lapses."),
    _column("reviewer_id", Id, sa.ForeignKey("keys.id"), nullable=True),
    _column("claimed", sa.Double, nullable=True),
    _column("decided", sa.Double, nullable=True),
    _column("wave_id", Id, sa.ForeignKey("waves.id"), nullable=True),
    *_verdict_columns(),
    _column("evidence", sa.JSON, doc="Pictures. They and the verdict's columns change only while the case is open."),
    _column(
        "harm",
        sa.Double,
        server_default="1",
        doc="Its question's level of harm, with its group's size and the weight of reports.",
    ),
    _column("tag", sa.Text, nullable=True),
    _column("grew", sa.Text, nullable=True, doc="What brought it back from the watchlist. It names no player."),
    _column("sanction", sa.Text, nullable=True, doc="Of its confirmation, also once that is overturned."),
    _column("duration", sa.BigInteger, nullable=True, doc="Of the sanction, in seconds. Without one it has no end."),
    _column("sanctioned", sa.Text, nullable=True, doc="account, other or both."),
    _column("note_id", Id, nullable=True, doc="The note that leaves with its confirmation."),
    _column("group_key", sa.Text, nullable=True, doc="Its question, and the lowest number among its group's accounts."),
    sa.Index(
        "cases_in_the_queue", "state", "group_key", "account_id", "question", "verdict", "score", "harm", "claimed"
    ),
)
notes = _numbered(
    "notes",
    _owned_by("case_id", "cases", index=True, nullable=True),
    _owned_by("account_id", "accounts", index=True, nullable=True, doc="In place of a case, for a watch's note."),
    _column("text", sa.Text),
)
watches = sa.Table(
    "watches",
    metadata,
    _owned_by("account_id", "accounts", primary_key=True),
    _column("key_id", Id, sa.ForeignKey("keys.id")),
    _column("since", sa.Double),
    _column("note_id", Id, nullable=True),
    _column("baseline", sa.JSON, doc="The verdict and score of each suspect row when the watch began."),
)
weeks = sa.Table(
    "weeks",
    metadata,
    _column("start", sa.BigInteger, primary_key=True, autoincrement=False, doc="Of its Monday, in UTC."),
    *(_column(name, sa.BigInteger, nullable=True) for name in ("accounts", "flagged", "review")),
    *(_column(name, sa.Double, nullable=True) for name in ("bots", "bots_low", "bots_high")),
    *(_column(name, sa.BigInteger, server_default="0") for name in ("confirmed", "cleared", "exempt", "overturned")),
)
deliveries = _numbered(
    "deliveries",
    _owned_by("case_id", "cases", index=True, nullable=True, doc="None for the last reversal of an erased case."),
    _column("channel", sa.Text, server_default="game", doc="game, discord or slack."),
    _column("message_id", sa.Text),
    _column("kind", sa.Text),
    _column("state", sa.Text, index=True, doc="pending, sent or cancelled."),
    _column("due", sa.Double),
    _column("attempts", sa.Integer),
    _column("failure", sa.Text, nullable=True),
    _column("payload", sa.JSON),
)

# Append-only, by triggers. It holds numbers and fixed words alone, so what it points to can be erased.
audit = _numbered(
    "audit",
    _column("at", sa.Double),
    _column("action", sa.Text),
    _column("key_id", Id, nullable=True),
    _column("account_id", Id, nullable=True, index=True),
    _column("case_id", Id, nullable=True, index=True),
    _column("note_id", Id, nullable=True),
    _column("detail", sa.Text, nullable=True),
)
