"""Events in: batches to store, and one login to check."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Header, Path, Request

from playtell.errors import InputError
from playtell.logs import TABLES, Labels, Reading, Source, Table, read_batch
from playtell.logs.batch import without_column
from playtell.logs.schema import LABELS, every_table
from playtell.prose import enumerated
from playtell.sending.delivery import OUTCOMES
from playtell.sending.identity import OCCURRENCE
from playtell.service.access import Actor
from playtell.service.errors import NotFound
from playtell.service.store import inbox, listings, marks
from playtell.service.store.inbox import Batch, Receipt
from playtell.service.web import shapes
from playtell.service.web.context import Parts, Sender, Service
from playtell.service.web.shapes import replies

router = APIRouter(prefix="/v1", tags=["Events"])

IdempotencyKey = Annotated[str | None, Header(alias="Idempotency-Key", description="Makes a retry safe for two days.")]
TableName = Annotated[str, Path(description=f"One of {', '.join(every_table())}.")]

_ROWS = {"type": "array", "items": {"type": "object"}}
_BATCH_BODY = {
    "application/json": {"schema": _ROWS},
    "application/x-ndjson": {"schema": {"type": "string"}},
    "application/vnd.apache.parquet": {"schema": {"type": "string", "format": "binary"}},
}
_LOGIN_TABLES = {
    table: _ROWS | {"description": f"Rows with {enumerated(TABLES[table].required)}."} for table in ("pointer", "keys")
}
_LOGIN_BODY = {"application/json": {"schema": {"type": "object", "properties": _LOGIN_TABLES}}}


@router.post(
    "/events/{table}",
    openapi_extra={"requestBody": {"required": True, "content": _BATCH_BODY}},
    **replies(shapes.Accepted),
)
async def post_events(
    table: TableName,
    request: Request,
    service: Service,
    actor: Sender,
    key: IdempotencyKey = None,
) -> dict[str, Any]:
    """Store a batch of one table: a JSON array, JSON Lines or Parquet. Once acknowledged, it is on disk.

    A batch with a bad row is refused whole, and the error names the row. Rows of `labels` and `owners` replace what
    was posted about the same accounts. Any label but a ban or `unknown` takes the role labeller.
    """
    body = await request.body()
    receipts = Receipt.of(table, key, body)
    if _table(table).name in listings.LISTED:
        return await service.ingesting.run(lambda: _list(service, actor, table, body, receipts))
    return await service.ingesting.run(lambda: store(service, {table: Batch.of(read_batch(table, body))}, receipts))


@router.post(
    "/events/{table}/once",
    openapi_extra={"requestBody": {"required": True, "content": _BATCH_BODY}},
    **replies(shapes.Outcomes),
)
async def post_events_once(
    table: TableName, request: Request, service: Service, actor: Sender, days_guessed: bool = False
) -> dict[str, Any]:
    """Store those rows of a batch that this route has not stored before. `playtell send` posts here.

    Equal rows in one batch are separate events. To count them across batches, Parquet may have the column
    `_occurrence`: how many earlier rows of the same logs say the same. With `days_guessed`, a run of rows that is
    stored at the same times of another day is left out too.
    """
    body, kind = await request.body(), _table(table)
    return await service.ingesting.run(lambda: _store_once(service, actor, kind, body, days_guessed))


@router.post(
    "/events/labels/lists/{name}",
    openapi_extra={"requestBody": {"required": True, "content": _BATCH_BODY}},
    **replies(shapes.Lifted),
)
async def post_ban_list(
    name: Annotated[str, Path(pattern=r"^[\w.-]{1,64}$", description="The sender's name for the list.")],
    request: Request,
    service: Service,
    _: Sender,
) -> dict[str, Any]:
    """Say which accounts a ban list holds now, once their labels are posted. The bans that it has lost are lifted."""
    body = await request.body()

    def work() -> dict[str, Any]:
        banned = read_batch(LABELS.name, body).frame.collect()["account"]
        return {"lifted": listings.lift_others(service.db, name, banned.filter(~inbox.is_unfit(banned)).to_list())}

    return await service.ingesting.run(work)


@router.post(
    "/check", openapi_extra={"requestBody": {"required": True, "content": _LOGIN_BODY}}, **replies(shapes.Check)
)
async def check_login(request: Request, service: Service, _: Sender) -> dict[str, Any]:
    """Is a program behind this login's `pointer` and `keys` events? They need no account, and are not stored."""
    body = await request.body()
    return await service.checking.run(lambda: _check(service, body))


def store(service: Parts, posted: Mapping[str, Batch], receipts: list[Receipt]) -> dict[str, Any]:
    is_new = inbox.accept(service.db, posted, receipts)
    for table, batch in posted.items():
        service.metrics.events.labels(table).inc(len(batch.rows) if is_new else 0)
    return {"accepted": sum(len(batch.rows) for batch in posted.values()), "repeated": not is_new}


def _store_once(service: Parts, actor: Actor, table: Table, body: bytes, days_guessed: bool) -> dict[str, Any]:
    rows, numbers = without_column(body, OCCURRENCE)
    # Rows that `send` has numbered were typed by it, and their unit is in no doubt.
    source = _checked(
        actor, table.name, read_batch(table.name, rows, Reading(time_unit=None if numbers is None else "s"))
    )
    if numbers is not None and len(numbers) != source.height:
        raise InputError(f"With {OCCURRENCE}, every row must be an event: leave out empty rows and messages.")
    tally = marks.accept(service.db, table, source, numbers, service.settings.retain, days_guessed)
    if table.name in TABLES:
        service.metrics.events.labels(table.name).inc(tally["added"])
    return {outcome: tally[outcome] for outcome in OUTCOMES} | {"retain": service.settings.retain}


def _table(name: str) -> Table:
    if name not in every_table():
        raise NotFound(f"There is no table {name!r}: choose from {', '.join(every_table())}.")
    return every_table()[name]


def _checked(actor: Actor, table: str, source: Source) -> Source:
    if table == LABELS.name:
        Labels.of(rows := source.frame.collect())  # Whatever scoring would refuse is refused now.
        actor.check_labels(rows.get_column("label", default=()))
    return source


def _list(service: Parts, actor: Actor, table: str, body: bytes, receipts: list[Receipt]) -> dict[str, Any]:
    rows = _checked(actor, table, read_batch(table, body)).frame.collect()
    is_new = listings.replace(service.db, table, rows, receipts)
    return {"accepted": rows.height, "repeated": not is_new}


def _check(service: Parts, body: bytes) -> dict[str, Any]:
    from playtell.service.scoring.rescore import check

    tables = {
        table: read_batch(table, msgspec.json.encode([row | {"account": "login"} for row in rows]))
        for table, rows in _login_tables(body).items()
        if rows
    }
    return check(service.db, service.settings, tables)


def _login_tables(body: bytes) -> dict[str, list[dict[str, Any]]]:
    """Events under another name are refused: a verdict on what is left would pass for one on the whole login."""
    advice = "Send an object with the array pointer, the array keys or both"
    try:
        given = msgspec.json.decode(body, type=dict[str, Any])
        nested = {name: rows for name, rows in given.items() if name in _LOGIN_TABLES or isinstance(rows, dict | list)}
        if strays := nested.keys() - _LOGIN_TABLES.keys():
            raise InputError(f"{advice}, and nothing under {min(strays)!r}.")
        if not nested:
            raise InputError(f"{advice}.")
        return msgspec.convert(nested, dict[str, list[dict[str, Any]]])
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{advice}, each holding an object for every event.") from error
