"""The console's pages. They only read: their buttons call the API."""

from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from playtell.options import QUESTIONS
from playtell.service import accounts, audit, cases, waves, webhooks
from playtell.service.access import Actor
from playtell.service.scoring import models
from playtell.service.store.database import Connection
from playtell.service.web import managing, pages
from playtell.service.web.context import Admin, Anyone, Number, Parts, Reviewer, Service
from playtell.service.web.reviewing import Count, Question, State

router = APIRouter(include_in_schema=False)


@router.get("/")
def queue_page(
    service: Service,
    actor: Reviewer,
    state: State = "open",
    question: Question | None = None,
    page: Count = 0,
    done: Count = 0,
) -> Response:
    with service.db.read() as connection:
        listed, counts = cases.queue(connection, state, question, page), cases.open_counts(connection)
        status = {"model": models.live(connection), "failing": webhooks.overdue(connection)}
    chosen = {"state": state, "question": question, "page": page, "more": len(listed) == cases.PAGE}
    return _page(service, actor, "queue.html", done, cases=listed, counts=counts, **chosen, **status)


@router.get("/cases/next")
def next_case(service: Service, actor: Reviewer, done: Count = 0, after: Count = 0) -> Response:
    """The most urgent case that nobody else has claimed, or the one that follows `after` in the queue."""
    with service.db.read() as connection:
        queue = cases.queue(connection)
    free = [
        case["id"] for case in queue if not case["claimed"] or case["reviewer_id"] == actor.id or case["id"] == after
    ]
    later = free[free.index(after) + 1 :] if after in free else free
    return RedirectResponse((f"/cases/{later[0]}" if later else "/") + (f"?done={done}" if done else ""), 303)


@router.get("/cases/{case_id}")
def case_page(case_id: Number, service: Service, actor: Reviewer, done: Count = 0) -> Response:
    with service.db.read() as connection:
        account = accounts.describe(connection, cases.one(connection, case_id)["account"])
        shown = _case_in_full(connection, case_id)
    return _page(service, actor, "account.html", done, account=account, **shown)


@router.get("/account")
def account_page(account_id: Annotated[str, Query(alias="id")], service: Service, actor: Reviewer) -> Response:
    with service.db.read() as connection:
        account = accounts.describe(connection, account_id)
        current = [case for case in account["cases"] if case["state"] != "lapsed"]
        first = min(current, key=lambda case: case["state"] != "open", default=None)
        shown = _case_in_full(connection, first["id"]) if first else {"case": None}
    return _page(service, actor, "account.html", 0, account=account, **shown)


@router.get("/search")
def search_page(service: Service, actor: Reviewer, q: str = "") -> Response:
    with service.db.read() as connection:
        matches = accounts.search(connection, q)
    if len(matches) == 1:
        return RedirectResponse(f"/account?{urlencode({'id': matches[0]['account']})}", 303)
    return _page(service, actor, "search.html", 0, matches=matches, sought=q)


@router.get("/waves")
def waves_page(service: Service, actor: Reviewer) -> Response:
    with service.db.read() as connection:
        listed = waves.unfinished(connection)
    return _page(service, actor, "waves.html", 0, waves=listed)


@router.get("/quality")
def quality_page(service: Service, actor: Reviewer) -> Response:
    return _page(service, actor, "quality.html", 0, **managing.read_quality(service, actor))


@router.get("/models")
def models_page(service: Service, actor: Reviewer) -> Response:
    return _page(service, actor, "models.html", 0, **managing.list_models(service, actor))


@router.get("/audit")
def audit_page(service: Service, actor: Admin, before: Count = 0) -> Response:
    with service.db.read() as connection:
        entries = audit.entries(connection, before)
    return _page(service, actor, "audit.html", 0, entries=entries, more=len(entries) == audit.PAGE)


@router.get("/docs")
def docs_page(request: Request, service: Service, actor: Anyone) -> Response:
    return _page(service, actor, "docs.html", 0, api=request.app.openapi())


def _case_in_full(connection: Connection, case_id: int) -> dict[str, Any]:
    case = cases.one(connection, case_id)
    return {
        "case": case,
        "history": audit.entries(connection, case_id=case_id),
        "waves": waves.coming(connection),
        "other_label": case["other_id"] and cases.labels(connection, case["other_id"]).get(case["other"]),
    }


def _page(service: Parts, actor: Actor, template: str, done: int, /, **values: Any) -> Response:
    """`done` is the case that was just decided, which the page offers to undo."""
    with service.db.read() as connection:
        decided = cases.one(connection, done) if done else None
    shared = {"actor": actor, "settings": service.settings, "questions": QUESTIONS, "origins": models.ORIGINS}
    return pages.render(template, done=decided, **shared, **values)
