"""The application: its routes, and the one shape of its errors."""

import time
from importlib.metadata import version

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from playtell.errors import InputError
from playtell.service.errors import Overloaded, Refusal, Unauthorized, Unavailable
from playtell.service.settings import Settings
from playtell.service.store.database import Database, recall, remember
from playtell.service.web import collector, console, ingest, login, managing, pages, reviewing
from playtell.service.web.context import Anyone, Parts, Service
from playtell.service.web.envelope import Envelope

BAD_INPUT = 422

operations = APIRouter(tags=["Operations"])


def create_app(db: Database, settings: Settings) -> FastAPI:
    app = FastAPI(title="playtell", version=version("playtell"), openapi_url=None, redirect_slashes=False)
    app.state.parts = Parts(db, settings)
    for module in (ingest, collector, reviewing, managing, login, console):
        app.include_router(module.router)
    app.include_router(operations)
    for kind in (InputError, HTTPException, RequestValidationError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _error_reply)
    app.add_middleware(Envelope, metrics=app.state.parts.metrics)
    return app


@operations.get("/healthz")
def health(service: Service) -> dict[str, str]:
    """200 while the database can be read and written, otherwise 503. It needs no credential."""
    if service.db.write_failed:
        with service.db.write() as connection:
            remember(connection, "health", time.time())
    with service.db.connect() as connection:
        recall(connection, "health")
    return {"status": "ok"}


@operations.get("/metrics")
def metrics(service: Service, _: Anyone) -> Response:
    """Prometheus metrics, for a key of any role."""
    with service.db.read() as connection:
        return Response(service.metrics.text(connection), media_type=CONTENT_TYPE_LATEST)


@operations.get("/openapi.json")
def openapi(request: Request, _: Anyone) -> Response:
    """This API as an OpenAPI document. `/docs` shows it, with nothing loaded from elsewhere."""
    return JSONResponse(request.app.openapi())


def _error_reply(request: Request, error: Exception) -> Response:
    status, message = _explained(error)
    if request.method == "GET" and "text/html" in request.headers.get("accept", ""):
        if isinstance(error, Unauthorized) and not request.url.path.startswith("/login"):
            return RedirectResponse("/login", 303)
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
            return error.status_code, error.detail
        case RequestValidationError():
            first = error.errors()[0]
            return BAD_INPUT, f"{first['msg']} ({'.'.join(map(str, first['loc']))})."
        case ClientDisconnect():
            return BAD_INPUT, "The body was cut short."
    return 500, "Something went wrong: see the service's log."
