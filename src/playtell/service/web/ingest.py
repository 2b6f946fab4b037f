"""Events in: batches to store, and one login to check."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Header, Path, Request

from playtell.errors import InputError
from playtell.logs import TABLES, read_batch
from playtell.prose import enumerated
from playtell.service.errors import NotFound
from playtell.service.store import inbox
from playtell.service.web import shapes
from playtell.service.web.context import Parts, Sender, Service
from playtell.service.web.shapes import replies

router = APIRouter(prefix="/v1", tags=["Events"])

IdempotencyKey = Annotated[str | None, Header(alias="Idempotency-Key", description="Makes a retry safe for two days.")]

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
    **replies(shapes.Receipt),
)
async def post_events(
    table: Annotated[str, Path(description=f"One of {', '.join(TABLES)}.")],
    request: Request,
    service: Service,
    _: Sender,
    key: IdempotencyKey = None,
) -> dict[str, Any]:
    """Store a batch of one table: a JSON array, JSON Lines or Parquet. Once acknowledged, it is on disk.

    A batch with a bad row is refused whole, and the error names the row.
    """
    body = await request.body()
    if table not in TABLES:
        raise NotFound(f"There is no table {table!r}: choose from {', '.join(TABLES)}.")
    return await service.ingesting.run(
        lambda: store(service, {table: inbox.Batch.of(read_batch(table, body))}, key and f"{table} {key}", body)
    )


@router.post(
    "/check", openapi_extra={"requestBody": {"required": True, "content": _LOGIN_BODY}}, **replies(shapes.Check)
)
async def check_login(request: Request, service: Service, _: Sender) -> dict[str, Any]:
    """Is a program behind this login's `pointer` and `keys` events? They need no account, and are not stored."""
    body = await request.body()
    return await service.checking.run(lambda: _check(service, body))


def store(service: Parts, posted: Mapping[str, inbox.Batch], key: str | None, body: bytes) -> dict[str, Any]:
    is_new = inbox.accept(service.db, posted, inbox.Receipt(key, body) if key else None)
    for table, batch in posted.items():
        service.metrics.events.labels(table).inc(batch.rows.height if is_new else 0)
    return {"accepted": sum(batch.rows.height for batch in posted.values()), "repeated": not is_new}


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
