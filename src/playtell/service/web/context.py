"""What a route can ask for: the service's parts, and a caller with the right role."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeVar
from urllib.parse import urlsplit

from anyio import CapacityLimiter, to_thread
from fastapi import Depends, Path, Request, Security
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from playtell.service import access
from playtell.service.access import Actor
from playtell.service.errors import Forbidden, Overloaded, Unauthorized
from playtell.service.settings import ServiceSettings
from playtell.service.store.database import Database
from playtell.service.web.envelope import Metrics
from playtell.service.web.shapes import LARGEST_NUMBER

COOKIE = "playtell_session"
MOST_WAITING = 32

Result = TypeVar("Result")


class WorkPool:
    """Threads for one kind of slow work, so that it cannot hold up other requests, with a short line before them."""

    def __init__(self, threads: int) -> None:
        self._threads = CapacityLimiter(threads)
        self._admitted = 0

    async def run(self, work: Callable[[], Result]) -> Result:
        if self._admitted >= self._threads.total_tokens + MOST_WAITING:
            raise Overloaded("Too many requests of this kind are waiting: try again shortly.")
        self._admitted += 1
        try:
            return await to_thread.run_sync(work, limiter=self._threads)
        finally:
            self._admitted -= 1


@dataclass(frozen=True)
class Parts:
    db: Database
    settings: ServiceSettings
    metrics: Metrics = field(default_factory=Metrics)
    ingesting: WorkPool = field(default_factory=lambda: WorkPool(4))
    checking: WorkPool = field(default_factory=lambda: WorkPool(2))
    looking: WorkPool = field(default_factory=lambda: WorkPool(2))
    trying: WorkPool = field(default_factory=lambda: WorkPool(1))
    erasing: WorkPool = field(default_factory=lambda: WorkPool(1))


async def _parts(request: Request) -> Parts:
    return request.app.state.parts


Service = Annotated[Parts, Depends(_parts)]
Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
Number = Annotated[int, Path(ge=1, le=LARGEST_NUMBER)]


def refuse_cross_site(request: Request) -> None:
    """A browser sends the cookie whichever page asks it to, but it also says which page that was."""
    if "sec-fetch-site" in request.headers:
        own = request.headers["sec-fetch-site"] == "same-origin"
    else:
        own = urlsplit(request.headers.get("origin", "")).netloc == request.url.netloc
    if not own:
        raise Forbidden("This request did not come from the console's own pages.")


def _needs(*roles: str) -> Any:
    def caller(request: Request, service: Service, bearer: Bearer) -> Actor:
        if bearer is None and COOKIE not in request.cookies:
            raise Unauthorized("This needs a key: send the header Authorization: Bearer KEY.")
        if bearer is None and request.method != "GET":
            refuse_cross_site(request)
        with service.db.connect() as connection:
            if bearer:
                actor = access.holder_of_key(connection, bearer.credentials)
            else:
                actor = access.holder_of_pass(connection, "session", request.cookies[COOKIE])
        if not actor.may(*roles):
            raise Forbidden(f"A key with the role {actor.role} may not do this.")
        return actor

    return Security(caller, scopes=roles or ["admin"])  # The API page reads these.


Sender = Annotated[Actor, _needs("ingest", "labeller")]
Reviewer = Annotated[Actor, _needs("reviewer")]
Admin = Annotated[Actor, _needs()]
Anyone = Annotated[Actor, _needs("ingest", "labeller", "reviewer")]
