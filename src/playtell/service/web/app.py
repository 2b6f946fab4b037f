"""The application: its routes, and those that operators use."""

import time
from importlib.metadata import version

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST

from playtell.questions import register_installed
from playtell.service.settings import Settings
from playtell.service.store.database import Database, recall, remember
from playtell.service.web import collector, console, ingest, login, managing, problems, reviewing, shapes
from playtell.service.web.context import Anyone, Parts, Service
from playtell.service.web.envelope import Envelope
from playtell.service.web.shapes import replies, replies_in

operations = APIRouter(tags=["Operations"])


def create_app(db: Database, settings: Settings) -> FastAPI:
    register_installed()
    app = FastAPI(
        title="playtell",
        version=version("playtell"),
        openapi_url=None,
        redirect_slashes=False,
        responses={"4XX": {"model": shapes.Problem}},
    )
    app.state.parts = Parts(db, settings)
    for module in (ingest, collector, reviewing, managing, login, console):
        app.include_router(module.router)
    app.include_router(operations)
    for kind in problems.KINDS:
        app.add_exception_handler(kind, problems.reply)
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
