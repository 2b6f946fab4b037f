"""Storing rows once, however often they are sent, and never those of an account that was erased since.

A mark is a keyed hash of what a row says, made after its personal columns were hashed. Marks are kept by account and
day with the span of their times, so that logs which arrive in order are compared with next to nothing.
"""

import hashlib
import secrets
import time
from collections import Counter
from collections.abc import Iterable

import numpy as np
import polars as pl
import sqlalchemy as sa

from playtell.logs import Source, Table
from playtell.sending.identity import OCCURRENCE, content, occurrence
from playtell.service.settings import DAY
from playtell.service.store import blobs, identifiers, inbox, listings
from playtell.service.store.database import Connection, Database, chunks, insert, recall, remember
from playtell.service.store.schema import accounts, erasures, marks, names

_KEY = "key of marks"
_MARK, _OWNER, _TIME = "_mark", "_owner", "_time"
_LISTED_ACCOUNTS = ("other", "owner")
_BLOBS_AT_ONCE = 5_000


def accept(
    db: Database,
    table: Table,
    source: Source,
    numbers: pl.Series | None,
    retain: float | None,
    days_guessed: bool = False,
) -> Counter[str]:
    """Count the rows as `added`, `known`, `expired`, `erased` or `unfit`. `numbers` are their `OCCURRENCE`."""
    tally, now, rows = Counter[str](), time.time(), source.frame.collect()
    if rows.is_empty():
        return tally
    inbox.check_height(rows)

    def without(rows: pl.DataFrame, outcome: str, which: pl.Expr) -> pl.DataFrame:
        # Polars cannot filter a large frame by a constant expression, so it is made a column first.
        kept = rows.filter(~rows.with_columns(_out=which)["_out"].fill_null(False))
        tally[outcome] += rows.height - kept.height
        return kept

    key, rows = _key_of(db), identifiers.hashed(db, table, rows)
    columns, is_listed = rows.columns, table.name in listings.LISTED
    timed = table.events and "time" in columns
    date = pl.col("time") if timed and source.dated else pl.lit(None, pl.Float64)
    said = content(table, columns, source.dated)
    if not is_listed:
        number = occurrence(said) if numbers is None else pl.lit(numbers)
        number = pl.when(pl.col("event_id").is_null()).then(number).otherwise(0) if "event_id" in columns else number
        rows = _marked(key, rows.with_columns(number.alias(OCCURRENCE)), said)
    others = [name for name in (_LISTED_ACCOUNTS if is_listed else table.references) if name in columns]
    needed = ["account", *(name for name in others if is_listed or name in table.required)]
    rows = without(rows, "unfit", pl.any_horizontal(inbox.is_unfit(pl.col(name)) for name in needed if name != "owner"))
    rows = without(rows, "expired", date < now - retain * DAY) if retain else rows
    named = rows.select("account", *others).unpivot()["value"].drop_nulls().unique()
    owners = pl.DataFrame({"account": named, _OWNER: _hashes(key, named)})
    with db.write() as connection:
        if gone := _erased(connection, owners, unless_back=not table.events):

            def is_gone(name: str) -> pl.Expr:
                return pl.col(name).replace_strict(gone, default=None, return_dtype=pl.Float64) >= date.fill_null(0)

            rows = without(rows, "erased", pl.any_horizontal(map(is_gone, needed)))
            rows = rows.with_columns(pl.when(~is_gone(name).fill_null(False)).then(name).alias(name) for name in others)
        if is_listed:
            listings.store(connection, table.name, rows)
        elif rows.height:
            inbox.check_room(connection)
            rows = rows.join(owners, on="account", maintain_order="left")
            rows = rows.with_columns((pl.col("time").fill_null(0.0) if timed else pl.lit(0.0)).alias(_TIME))
            is_known = (
                pl.col(_MARK).is_in(_known(connection, table, rows).implode()) | ~pl.col(_MARK).is_first_distinct()
            )
            rows = without(rows, "known", is_known)
            if table.events and "name" in columns:
                rows = without(rows, "known", _is_known_by_name(connection, key, table, rows, said))
            if days_guessed and timed and source.dated:
                rows = without(rows, "known", _is_known_on_another_day(connection, key, table, rows, said))
            _add(connection, table, rows, date.fill_null(now).clip(0, now))
            inbox.append(connection, table.name, inbox.Batch(blobs.to_arrow(rows.select(columns)), source.dated))
    return tally + Counter(added=rows.height)


def bar(db: Database, account: str) -> None:
    """From now on, refuse what the account did until now. What is kept is a keyed hash of its ID."""
    owner, now = _hashes(_key_of(db), [account]).item(), time.time()
    with db.write() as connection:
        statement = insert(connection, erasures).values(owner=owner, at=now)
        connection.execute(statement.on_conflict_do_update(index_elements=["owner"], set_={"at": now}))
        connection.execute(marks.delete().where(marks.c.owner == owner))


def expire(connection: Connection, cutoff: float) -> None:
    """Those of the days that are over by then, whose events have all expired."""
    connection.execute(marks.delete().where(marks.c.day < cutoff // DAY))


def _key_of(db: Database) -> bytes:
    with db.connect() as connection:
        key = recall(connection, _KEY)
    if key is None:
        with db.write() as connection:
            remember(connection, _KEY, key := recall(connection, _KEY, secrets.token_hex()))
    return bytes.fromhex(key)


def _hashes(key: bytes, texts: Iterable[str]) -> pl.Series:
    """Polars' own hashes change between its versions."""
    digests = b"".join([hashlib.blake2b(key + text.encode(), digest_size=8).digest() for text in texts])
    return pl.Series(np.frombuffer(digests, "<i8"))


def _marked(key: bytes, rows: pl.DataFrame, said: pl.Expr) -> pl.DataFrame:
    texts = rows.select(pl.concat_str(OCCURRENCE, said, separator=" ")).to_series()
    return rows.with_columns(_hashes(key, texts.to_list()).alias(_MARK))


def _is_known_by_name(connection: Connection, key: bytes, table: Table, rows: pl.DataFrame, said: pl.Expr) -> pl.Expr:
    """A player goes by his name where the logs lack the line with his ID, so a row may have come under the other."""
    pairs, is_name = rows.select("account", other="name").drop_nulls().unique(), pl.col("account") == pl.col("other")
    named = (
        sa.select(names.c.name, accounts.c.account).join_from(names, accounts).where(names.c.name != accounts.c.account)
    )
    bare = pairs.filter(is_name)["account"].to_list()
    lookups = (named.where(names.c.folded.in_([name.casefold() for name in some])) for some in chunks(bare))
    ids = pl.DataFrame([tuple(row) for each in lookups for row in connection.execute(each)], pairs.schema, orient="row")
    pairs = pl.concat([pairs.filter(~is_name), ids])
    pairs = pairs.with_columns(_hashes(key, pairs["other"]).alias(_OWNER))
    held = (sa.select(marks.c.owner).where(theirs).distinct() for theirs in _of_owners(table, pairs))
    pairs = pairs.filter(pl.col(_OWNER).is_in([owner for each in held for owner in connection.scalars(each)]))
    if pairs.is_empty():
        return pl.lit(False)
    twins = rows.drop(_OWNER).join(pairs, on="account").with_columns(account="other", _own=_MARK)
    twins = _marked(key, twins, said)
    known = twins.filter(pl.col(_MARK).is_in(_known(connection, table, twins).implode()))
    return pl.col(_MARK).is_in(known["_own"].implode())


def _is_known_on_another_day(
    connection: Connection, key: bytes, table: Table, rows: pl.DataFrame, said: pl.Expr
) -> pl.Expr:
    """A log without dates gets other days when it is copied. What was stored of it begins or ends at one of its times.

    One moment may come again by chance, or at a daily restart. So it takes a run of two, or one that opens the batch.
    """
    spans = (sa.select(*marks.c["owner", "earliest", "latest"]).where(theirs) for theirs in _of_owners(table, rows))
    stored = [(owner, end) for query in spans for owner, *ends in connection.execute(query) for end in ends]
    ends = pl.DataFrame(stored, {_OWNER: pl.Int64, "_end": pl.Float64}, orient="row")
    end, time_of_row = pl.col("_end"), pl.col(_TIME)
    alike = rows.join(ends, left_on=[_OWNER, time_of_row.round() % DAY], right_on=[_OWNER, end.round() % DAY])
    shifts = alike.select(_OWNER, _shift=end.round() - time_of_row.round()).unique()
    if shifts.is_empty():
        return pl.lit(False)
    moved = pl.col("time", _TIME) + pl.col("_shift")
    twins = _marked(key, rows.with_columns(_own=_MARK).join(shifts, on=_OWNER).with_columns(moved), said)
    known = twins.filter(pl.col(_MARK).is_in(_known(connection, table, twins).implode()))
    is_twin = pl.col(_MARK).is_in(known["_own"].implode())
    run = is_twin.rle_id()
    return is_twin & ((run == 0) | (time_of_row.n_unique().over(run) > 1))


def _erased(connection: Connection, owners: pl.DataFrame, unless_back: bool) -> dict[str, float]:
    """When each was erased. A label or a profile has no date, and is taken again once its account has come back."""
    if connection.scalar(sa.select(erasures.c.owner).limit(1)) is None:
        return {}
    called = dict(owners.select(_OWNER, "account").iter_rows())
    lookups = (sa.select(erasures).where(erasures.c.owner.in_(some)) for some in chunks(list(called)))
    gone = {called[owner]: at for lookup in lookups for owner, at in connection.execute(lookup)}
    for some in chunks(list(gone)) if unless_back else ():
        for account in connection.scalars(sa.select(accounts.c.account).where(accounts.c.account.in_(some))):
            del gone[account]
    return gone


def _of_owners(table: Table, rows: pl.DataFrame) -> list[sa.ColumnElement[bool]]:
    some_owners = chunks(rows[_OWNER].unique().sort().to_list())
    return [marks.c.owner.in_(some) & (marks.c.table_name == table.name) for some in some_owners]


def _known(connection: Connection, table: Table, rows: pl.DataFrame) -> pl.Series:
    """Those of the rows' marks that are stored."""
    overlaps = marks.c.latest >= rows[_TIME].min(), marks.c.earliest <= rows[_TIME].max()
    found = [rows[_MARK].clear()]
    for theirs in _of_owners(table, rows):
        query = sa.select(marks.c.data).where(theirs, *overlaps).execution_options(yield_per=_BLOBS_AT_ONCE)
        for some in connection.scalars(query).partitions():
            stored = pl.Series(np.frombuffer(b"".join(some), "<i8"))
            found.append(stored.filter(stored.is_in(rows[_MARK].implode())))
    return pl.concat(found)


def _add(connection: Connection, table: Table, rows: pl.DataFrame, happened: pl.Expr) -> None:
    if rows.is_empty():
        return
    # Of an account's profile only the latest counts, so one that changes back is new.
    for theirs in () if table.events else _of_owners(table, rows):
        connection.execute(marks.delete().where(theirs))
    days = rows.with_columns(_day=(happened // DAY).cast(pl.Int64)).group_by(owner=_OWNER, day="_day")
    pieces = days.agg(_MARK, earliest=pl.col(_TIME).min(), latest=pl.col(_TIME).max()).sort("owner")
    flat = pieces[_MARK].explode().to_numpy().astype("<i8").tobytes()
    ends = (pieces[_MARK].list.len().cum_sum() * 8).to_list()
    data = pl.Series("data", [flat[start:end] for start, end in zip([0, *ends], ends, strict=False)], pl.Binary)
    connection.execute(marks.insert(), pieces.drop(_MARK).with_columns(data, table_name=pl.lit(table.name)).to_dicts())
