"""The tables that playtell reads, with each column's type."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from playtell.errors import InputError

Kind = Literal["text", "word", "number", "time", "flag"]
"""`text` is kept exactly; a `word` is trimmed and lower-cased; a `time` is seconds, since 1970 if it was a date."""

DTYPES: Mapping[Kind, pl.DataType] = {
    "text": pl.String(),
    "word": pl.String(),
    "number": pl.Float64(),
    "time": pl.Float64(),
    "flag": pl.Boolean(),
}

EVENT_COLUMNS: Mapping[str, Kind] = {
    "session": "text",
    "session_start": "time",
    "match": "text",
    "event_id": "text",
    "name": "text",
}


@dataclass(frozen=True)
class Table:
    name: str
    required: Mapping[str, Kind]
    optional: Mapping[str, Kind] = field(default_factory=dict)
    events: bool = True
    """A row is something that happened. Otherwise a row is an account."""
    open: bool = False
    """Columns that are not listed are kept, as numbers, flags or text."""
    references: tuple[str, ...] = ()
    """The columns that hold other accounts."""
    personal: tuple[str, ...] = ()
    """The columns that identify a person or their equipment. No output shows them, and the service stores a hash."""
    links: bool = False
    """Its rows tie accounts to each other. They are no play, so they are not cut into sessions and prolong none."""

    @property
    def names(self) -> list[str]:
        """The columns that hold what the row's own account is called."""
        return [column for column in ("screen_name", "name") if column in self.columns]

    @property
    def columns(self) -> Mapping[str, Kind]:
        return {"account": "text", **self.required, **(EVENT_COLUMNS if self.events else {}), **self.optional}

    def identity(self, columns: Collection[str]) -> list[str]:
        """Which of `columns` two rows must agree in to be one event. Some servers count IDs from 1 again each day."""
        same = ["session", "time", "event"] if "time" in columns else list(self.required)
        # One deal may have a row for each of its items and receivers.
        same += [*self.required, "item"] if self.links else []
        return ["account", "event_id", *(column for column in dict.fromkeys(same) if column in columns)]

    def event_key(self, columns: Collection[str]) -> pl.Expr:
        return pl.struct(self.identity(columns)).hash()

    def is_repeat(self, columns: Collection[str]) -> pl.Expr:
        """Of an earlier row's event, by its `event_id`."""
        return pl.col("event_id").is_not_null() & ~self.event_key(columns).is_first_distinct()


@dataclass(frozen=True)
class Source:
    """One table, in the files' order, with the types of `schema.DTYPES`.

    Required columns hold no nulls, and optional columns that the logs lack are absent.
    A table of accounts has one row an account.
    """

    frame: pl.LazyFrame
    height: int
    dated: bool = False
    """`time` is calendar time, in seconds since 1970, and not some other count of seconds."""
    days_guessed: bool = False
    """Another copy of the same logs may put some rows at the same time of another day."""


def _all(kind: Kind, names: str) -> dict[str, Kind]:
    return dict.fromkeys(names.split(), kind)


TABLES: dict[str, Table] = {
    table.name: table
    for table in (
        Table(
            "chat",
            {"text": "text"},
            {"time": "time", "channel": "word", **_all("text", "receiver location")},
            references=("receiver",),
        ),
        Table(
            "profiles",
            {},
            _all("text", "screen_name name description location url lang status")
            | _all("number", "followers_count friends_count listed_count favourites_count statuses_count")
            | _all("time", "created_at observed_at")
            | _all("flag", "verified default_profile default_profile_image"),
            events=False,
            open=True,
        ),
        Table("pointer", {"time": "time", **_all("number", "x y")}, _all("word", "event button device")),
        Table("keys", {"time": "time", "event": "word"}, {"key": "word"}),
        Table(
            "movement",
            {"time": "time", **_all("number", "x y")},
            _all("number", "z yaw pitch demo_tick") | _all("text", "map team") | _all("word", "event"),
        ),
        Table(
            "actions",
            {"time": "time", "action": "text"},
            {"faction": "text", "outcome": "word", "target": "text"},
            references=("target",),
        ),
        Table("features", {}, events=False, open=True),
        Table(
            "logins",
            {},
            {"time": "time", **_all("word", "event address device payment email")},
            personal=("address", "device", "payment", "email"),
            links=True,
        ),
        Table(
            "trades",
            {"receiver": "text"},
            {"time": "time", "amount": "number", "item": "text", "kind": "word"},
            references=("receiver",),
            links=True,
        ),
        Table(
            "reports", {"reporter": "text"}, {"time": "time", "reason": "text"}, references=("reporter",), links=True
        ),
    )
}
"""The tables of signals, by name. Every table also has `account`."""

LABELS = Table(
    "labels", {}, {**_all("word", "label question"), **_all("text", "reason group session other")}, events=False
)
OWNERS = Table("owners", {"owner": "text"}, events=False)


def every_table() -> dict[str, Table]:
    return TABLES | {table.name: table for table in (LABELS, OWNERS)}


def referring_columns() -> set[str]:
    """Those that hold other accounts, in any table."""
    return {column for table in TABLES.values() for column in table.references}


def table_named(name: str) -> Table:
    if name not in every_table():
        raise InputError(f"There is no table {name!r}: choose from {', '.join(every_table())}.")
    return every_table()[name]
