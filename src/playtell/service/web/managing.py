"""Models, refreshes, and how well the verdicts hold up."""

import time
from typing import Any

import anyio
from fastapi import APIRouter, Response

from playtell.service import audit, cases, scoring
from playtell.service.bans import known_labels
from playtell.service.errors import Conflict
from playtell.service.scoring import models
from playtell.service.store.database import Connection, recall
from playtell.service.web import shapes
from playtell.service.web.context import Admin, Number, Reviewer, Service
from playtell.service.web.shapes import replies

LONGEST_WAIT = 300
POLL_SECONDS = 0.1

router = APIRouter(prefix="/v1", tags=["Models"])


@router.post("/refresh", **replies(shapes.Refresh))
async def refresh(service: Service, _: Admin, response: Response) -> dict[str, Any]:
    """Score the whole window now, and answer with its summary. After five minutes, answer 202 while it goes on."""

    def ask() -> int:
        with service.db.write() as connection:
            return scoring.want_refresh(connection)

    def latest() -> dict[str, Any]:
        with service.db.connect() as connection:
            return scoring.last_refresh(connection)

    request, deadline = await anyio.to_thread.run_sync(ask), time.monotonic() + LONGEST_WAIT
    while (last := await anyio.to_thread.run_sync(latest))["request"] < request:
        if time.monotonic() > deadline:
            response.status_code = 202
            return {}
        await anyio.sleep(POLL_SECONDS)
    return last


@router.get("/quality", **replies(shapes.Quality))
def read_quality(service: Service, _: Reviewer) -> dict[str, Any]:
    """The share of cases `upheld`, and the last `refresh` with its drift from the model's population."""
    with service.db.read() as connection:
        return {"upheld": cases.upheld(connection), "refresh": scoring.last_refresh(connection)}


@router.get("/models", **replies(shapes.Models))
def list_models(service: Service, _: Reviewer) -> dict[str, Any]:
    """The live model, the latest others with their comparisons, and the state of `retraining`."""
    with service.db.read() as connection:
        retraining = recall(connection, scoring.RETRAINING)
        return {"models": models.listed(connection), "previous": models.previous(connection), "retraining": retraining}


@router.post("/models/retrain", status_code=202, **replies(shapes.Retraining, 202))
def retrain(service: Service, actor: Admin) -> dict[str, str]:
    """Learn bots and cheaters from the decisions, in the background. The new model is not live until it is promoted."""
    with service.db.write() as connection:
        if not known_labels(connection).rows["label"].is_in(["bot", "cheater"]).any():
            raise Conflict("There is nothing to learn from until a bot or a cheater has been confirmed.")
        scoring.note_retraining(connection, "wanted")
        audit.record(connection, "retrain", actor.id)
    return {"state": "wanted"}


@router.post("/models/{model_id}/promote", **replies(shapes.LiveModel))
def promote(model_id: Number, service: Service, actor: Admin, seen: shapes.Promotion | None = None) -> dict[str, str]:
    """Make this model the live one, and refresh."""
    with service.db.write() as connection:
        _check_is_live(connection, seen)
        models.promote(connection, actor.id, model_id)
        scoring.want_refresh(connection)
        return {"live": models.live(connection).version}


@router.post("/models/rollback", **replies(shapes.LiveModel))
def roll_back(service: Service, actor: Admin, seen: shapes.Rollback | None = None) -> dict[str, str]:
    """Go back to the model that was live before this one, and refresh."""
    with service.db.write() as connection:
        _check_is_live(connection, seen)
        if seen and seen.to not in (None, models.previous(connection)):
            raise Conflict(f"Rolling back would no longer lead to {seen.to}: look again.")
        models.roll_back(connection, actor.id)
        scoring.want_refresh(connection)
        return {"live": models.live(connection).version}


def _check_is_live(connection: Connection, seen: shapes.Promotion | None) -> None:
    live = models.live(connection)
    if seen and live and seen.live not in (None, live.version):
        raise Conflict(f"The live model is now {live.version}, not {seen.live}: look again.")
