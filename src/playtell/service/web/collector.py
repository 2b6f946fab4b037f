"""What the browser collector posts, and the tokens that let it."""

import time
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec
import polars as pl
from fastapi import APIRouter, Request, Response
from pydantic import Field

from playtell.errors import InputError
from playtell.service import access
from playtell.service.errors import Unauthorized
from playtell.service.settings import DAY
from playtell.service.store import blobs
from playtell.service.store.inbox import LONGEST_ACCOUNT, Batch, Receipt
from playtell.service.web import shapes
from playtell.service.web.context import Bearer, Sender, Service
from playtell.service.web.envelope import COLLECT_PATH
from playtell.service.web.ingest import IdempotencyKey, store
from playtell.service.web.shapes import replies

router = APIRouter(tags=["Collector"])

TOKEN_SECONDS = 15 * 60
MOST_EVENTS = 5_000
MOST_DAYS = 31


_Name = Annotated[str, Field(min_length=1, max_length=LONGEST_ACCOUNT, pattern=r"^[^\x00]*$")]
_Time = Annotated[float, msgspec.Meta(ge=0, le=2**32)]
_Place = Annotated[float, msgspec.Meta(ge=-1e6, le=1e6)]
_KEY = r"^(k\d\d?|space|backspace|delete|enter|tab|shift|control|alt|meta|capslock)\Z"


class _Pointer(msgspec.Struct, forbid_unknown_fields=True):
    time: _Time
    x: _Place
    y: _Place
    event: Literal["move", "down", "up", "scroll"]
    device: Literal["mouse", "touch", "pen"]
    button: Literal["left", "middle", "right"] | None = None


class _Key(msgspec.Struct, forbid_unknown_fields=True):
    time: _Time
    event: Literal["down", "up"]
    key: Annotated[str, msgspec.Meta(pattern=_KEY)]


class _Collected(msgspec.Struct, forbid_unknown_fields=True):
    """All that a visitor may say. There is no room for an account, a name or a character."""

    pointer: Annotated[list[_Pointer], msgspec.Meta(max_length=MOST_EVENTS)] = []
    keys: Annotated[list[_Key], msgspec.Meta(max_length=MOST_EVENTS)] = []


@dataclass(frozen=True)
class TokenRequest:
    account: Annotated[_Name, Field(description="Whose events the token may post.")]
    session: Annotated[_Name | None, Field(description="The session that they are stored under.")] = None
    seconds: Annotated[int, Field(ge=1, le=access.LONGEST_TOKEN_SECONDS, description="How long it lasts.")] = (
        TOKEN_SECONDS
    )


@router.post("/v1/tokens", **replies(shapes.Token))
def issue_token(wanted: TokenRequest, service: Service, actor: Sender) -> dict[str, Any]:
    """A short-lived token with which one visitor's browser can post that account's events, and nothing else."""
    now = time.time()
    visitor = access.Visitor(wanted.account, wanted.session, actor.id, now, int(now) + wanted.seconds)
    with service.db.connect() as connection:
        return {"token": access.sign_token(connection, visitor), "expires": visitor.expires}


@router.options(COLLECT_PATH, include_in_schema=False)
async def allow_other_sites() -> Response:
    return Response(status_code=204)


@router.post(COLLECT_PATH, **replies(shapes.Accepted))
async def collect(request: Request, service: Service, bearer: Bearer, key: IdempotencyKey = None) -> dict[str, Any]:
    """Where the collector script posts. The bearer is a token, and the events are stored under the token's account."""
    if bearer is None:
        raise Unauthorized("This needs a collector token.")
    body = await request.body()

    def work() -> dict[str, Any]:
        with service.db.connect() as connection:
            visitor = access.holder_of_token(connection, bearer.credentials)
        try:
            collected = msgspec.json.decode(body, type=_Collected)
        except msgspec.DecodeError as error:
            raise InputError(f"This is not what the collector sends: {error}.") from error
        posted = {
            table: _batch(events, visitor) for table, events in msgspec.structs.asdict(collected).items() if events
        }
        return store(service, posted, Receipt.of(f"visitor {visitor.account}", key, body))

    return await service.ingesting.run(work)


def _batch(events: list[msgspec.Struct], visitor: access.Visitor) -> Batch:
    columns = {name: pl.Float64 if name in ("time", "x", "y") else pl.String for name in events[0].__struct_fields__}
    rows = pl.DataFrame([msgspec.structs.astuple(event) for event in events], columns, orient="row")
    # Each day's events are stored apart, so scattered times would let one visitor hold up compaction.
    if len({moment // DAY for moment in rows["time"]}) > MOST_DAYS:
        raise InputError(f"This is not what the collector sends: its events fall on more than {MOST_DAYS} days.")
    session = {"session": pl.lit(visitor.session)} if visitor.session else {}
    return Batch(blobs.to_arrow(rows.with_columns(account=pl.lit(visitor.account), **session)), dated=True)
