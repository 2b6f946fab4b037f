"""Events in: batches to store, and one login to check."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Header, Request

from playtell.errors import InputError
from playtell.logs import TABLES, read_batch
from playtell.service.errors import NotFound
from playtell.service.store import inbox
from playtell.service.web.context import Parts, Sender, Service

router = APIRouter(prefix="/v1", tags=["Events"])

IdempotencyKey = Annotated[str | None, Header(alias="Idempotency-Key", description="Makes a retry safe for two days.")]

_ROWS = {"type": "array", "items": {"type": "object"}}
_BATCH_BODY = {
    "application/json": {"schema": _ROWS},
    "application/x-ndjson": {"schema": {"type": "string"}},
    "application/vnd.apache.parquet": {"schema": {"type": "string", "format": "binary"}},
}
_LOGIN_BODY = {"application/json": {"schema": {"type": "object", "properties": {"pointer": _ROWS, "keys": _ROWS}}}}


class _Login(msgspec.Struct):
    pointer: list[dict[str, Any]] = []
    keys: list[dict[str, Any]] = []


@router.post("/events/{table}", openapi_extra={"requestBody": {"required": True, "content": _BATCH_BODY}})
async def post_events(
    table: str, request: Request, service: Service, _: Sender, key: IdempotencyKey = None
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


@router.post("/check", openapi_extra={"requestBody": {"required": True, "content": _LOGIN_BODY}})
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

    try:
        login = msgspec.json.decode(body, type=_Login)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"Send an object with the arrays pointer and keys: {error}.") from error
    tables = {
        table: read_batch(table, msgspec.json.encode([row | {"account": "login"} for row in rows]))
        for table, rows in msgspec.structs.asdict(login).items()
        if rows
    }
    return check(service.db, service.settings, tables)
