"""The application: its routes, those that operators use, and every error as one sentence."""

import time
from importlib.metadata import version
from typing import Any
from urllib.parse import urlencode

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from playtell.errors import InputError
from playtell.questions import register_installed
from playtell.service.errors import Overloaded, Refusal, Unauthorized, Unavailable
from playtell.service.settings import ServiceSettings
from playtell.service.store.database import Database, recall, remember
from playtell.service.web import collector, console, following, ingest, login, managing, pages, reviewing, rules, shapes
from playtell.service.web.context import Anyone, Parts, Service
from playtell.service.web.envelope import Envelope
from playtell.service.web.grouping import GroupCommit
from playtell.service.web.shapes import replies, replies_in

operations = APIRouter(tags=["Operations"])

BAD_INPUT = 422

_NOT_JSON = "The body is not valid JSON."
_BY_STATUS = {400: _NOT_JSON, 404: "There is nothing at this address.", 405: "This address does not take that method."}
_A_MOMENT = "should be a date and time with its zone, such as 2030-01-05T19:00:00Z"
_BY_FAULT = {
    "missing": "is missing",
    "extra_forbidden": "is not one that this route takes",
    "int": "should be a whole number",
    "float": "should be a number",
    "string_type": "should be text",
    "string_pattern": "holds a character that is not allowed",
    "string_unicode": "holds a character that is not allowed",
    "datetime": _A_MOMENT,
    "timezone": _A_MOMENT,
}
"""By the start of pydantic's name for the fault."""


def create_app(db: Database, settings: ServiceSettings) -> FastAPI:
    register_installed()
    app = FastAPI(
        title="playtell",
        version=version("playtell"),
        openapi_url=None,
        redirect_slashes=False,
        responses={"4XX": {"model": shapes.Problem}},
    )
    app.state.parts = Parts(db, settings)
    for routes in (ingest, collector, reviewing, managing, login, console, following, rules):
        app.include_router(routes.router)
    app.include_router(operations)
    for kind in (InputError, HTTPException, RequestValidationError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _refuse)
    app.add_middleware(GroupCommit, parts=app.state.parts, refuse=_refuse)
    app.add_middleware(Envelope, metrics=app.state.parts.metrics)
    return app


@operations.get("/healthz", **replies(shapes.Health))
def health(service: Service) -> dict[str, str]:
    """200 while the database can be read and written, otherwise 503. It needs no credential."""
    if service.db.write_failed:
        with service.db.write() as connection:
            remember(connection, "health", time.time())
    with service.db.connect() as connection:
        recall(connection, "health")
    return {"status": "ok"}


@operations.get("/metrics", **replies_in("text/plain"))
def metrics(service: Service, _: Anyone) -> Response:
    """Prometheus metrics, for a key of any role."""
    with service.db.read() as connection:
        return Response(service.metrics.text(connection), media_type=CONTENT_TYPE_LATEST)


@operations.get("/openapi.json", **replies_in("application/json"))
def openapi(request: Request, _: Anyone) -> Response:
    """This API as an OpenAPI document. `/docs` shows it, with nothing loaded from elsewhere."""
    return JSONResponse(request.app.openapi())


def _refuse(request: Request, error: Exception) -> Response:
    """JSON for a program, a page for a person."""
    status, message = _explained(error)
    if request.method == "GET" and "text/html" in request.headers.get("accept", ""):
        if isinstance(error, Unauthorized) and not request.url.path.startswith("/login"):
            wanted = request.url.replace(scheme="", netloc="")
            return RedirectResponse("/login" if wanted == "/" else f"/login?{urlencode({'next': wanted})}", 303)
        return pages.render("error.html", status, message=message)
    headers = {"WWW-Authenticate": "Bearer"} if isinstance(error, Unauthorized) else {}
    if isinstance(error, Overloaded | Unavailable):
        headers["Retry-After"] = "1"
    return JSONResponse({"error": message}, status, headers)


def _explained(error: Exception) -> tuple[int, str]:
    match error:
        case Refusal():
            return error.status, str(error)
        case InputError():
            return BAD_INPUT, str(error)
        case HTTPException():
            return error.status_code, _BY_STATUS.get(error.status_code, error.detail)
        case RequestValidationError():
            return BAD_INPUT, _in_words(error.errors()[0], error.body)
        case ClientDisconnect():
            return BAD_INPUT, "The body was cut short."
    return 500, "Something went wrong: see the service's log."


def _in_words(fault: dict[str, Any], body: Any) -> str:
    place, *names = fault["loc"]
    if fault["type"] == "json_invalid":
        return _NOT_JSON
    if place == "body" and not (names and isinstance(body, dict)):
        return "Send a JSON object, with the header Content-Type: application/json."
    known = (words for start, words in _BY_FAULT.items() if fault["type"].startswith(start))
    words = next(known, f"should {fault['msg'].partition(' should ')[2] or 'have another value'}")
    return f"The {'field' if place == 'body' else 'parameter'} {names[0]!r} {words}."
