"""The console's pages. They only read: their buttons call the API."""

from dataclasses import asdict, dataclass
from itertools import chain
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import RedirectResponse

from playtell.service import accounts, audit, cases, waves, webhooks
from playtell.service.access import Actor
from playtell.service.scoring import models
from playtell.service.store import schema
from playtell.service.store.database import Connection
from playtell.service.web import managing, pages
from playtell.service.web.context import Admin, Anyone, Number, Parts, Reviewer, Service
from playtell.service.web.reference import reference
from playtell.service.web.reviewing import Count, QuestionName, State

router = APIRouter(include_in_schema=False)


@dataclass(frozen=True)
class Walk:
    """The list that a reviewer is going through. Its filter follows them from case to case."""

    state: State = "open"
    question: QuestionName | None = None

    def to(self, path: str, **more: Any) -> str:
        given = {name: value for name, value in (asdict(self) | more).items() if value and value != "open"}
        return f"{path}?{urlencode(given)}" if given else path


@dataclass(frozen=True)
class Done:
    """The decision that was just made, which the next page offers to undo."""

    done: Count = 0
    decided: float | None = None


InList = Annotated[Walk, Depends()]
JustDone = Annotated[Done, Depends()]


@router.get("/")
def queue_page(service: Service, actor: Reviewer, walk: InList, done: JustDone, page: Count = 0) -> Response:
    with service.db.read() as connection:
        listed, counts = cases.queue(connection, walk.state, walk.question, page), cases.open_counts(connection)
        status = {"model": models.live(connection), "failing": webhooks.overdue(connection)}
        place = {"walk": walk, "page": page, "done": _still_standing(connection, actor, done)}
    more = len(listed) == cases.PAGE
    return _page(service, actor, "queue.html", cases=listed, counts=counts, more=more, **place, **status)


@router.get("/cases/next")
def next_case(service: Service, actor: Reviewer, walk: InList, done: JustDone, after: Count = 0) -> Response:
    """The next case down the list or, at its end, the list itself."""
    with service.db.read() as connection:
        case_id = cases.following(connection, walk.state, walk.question, after, actor.id)
    return RedirectResponse(walk.to(f"/cases/{case_id}" if case_id else "/", **asdict(done)), 303)


@router.get("/cases/{case_id}")
def case_page(case_id: Number, service: Service, actor: Reviewer, walk: InList, done: JustDone) -> Response:
    with service.db.read() as connection:
        account = accounts.describe(connection, cases.one(connection, case_id)["account"])
        shown = _case_in_full(connection, case_id, account) | {"done": _still_standing(connection, actor, done)}
    return _page(service, actor, "account.html", account=account, walk=walk, **shown)


@router.get("/account")
def account_page(account_id: Annotated[str, Query(alias="id")], service: Service, actor: Reviewer) -> Response:
    with service.db.read() as connection:
        account = accounts.describe(connection, account_id)
        current = [case for case in account["cases"] if case["state"] != "lapsed"]
        latest = max(current, key=lambda case: (case["state"] == "open", case["id"]), default=None)
        shown = _case_in_full(connection, latest["id"], account) if latest else {"case": None}
    return _page(service, actor, "account.html", account=account, walk=Walk(), **shown)


@router.get("/search")
def search_page(service: Service, actor: Reviewer, q: str = "") -> Response:
    with service.db.read() as connection:
        matches = accounts.search(connection, q)
    if len(matches) == 1:
        return RedirectResponse(f"/account?{urlencode({'id': matches[0]['account']})}", 303)
    return _page(service, actor, "search.html", matches=matches, sought=q, more=len(matches) == accounts.MOST_MATCHES)


@router.get("/waves")
def waves_page(service: Service, actor: Reviewer) -> Response:
    with service.db.read() as connection:
        listed, failing = waves.unfinished(connection), webhooks.overdue(connection)
    return _page(service, actor, "waves.html", waves=listed, failing=failing)


@router.get("/quality")
def quality_page(service: Service, actor: Reviewer) -> Response:
    return _page(service, actor, "quality.html", **managing.read_quality(service, actor))


@router.get("/models")
def models_page(service: Service, actor: Reviewer) -> Response:
    return _page(service, actor, "models.html", **managing.list_models(service, actor))


@router.get("/audit")
def audit_page(service: Service, actor: Admin, before: Count = 0) -> Response:
    with service.db.read() as connection:
        entries = audit.entries(connection, before)
    return _page(service, actor, "audit.html", entries=entries, more=len(entries) == audit.PAGE)


@router.get("/docs")
def docs_page(request: Request, service: Service, actor: Anyone) -> Response:
    return _page(service, actor, "docs.html", **reference(request.app.openapi()))


def _case_in_full(connection: Connection, case_id: int, account: dict[str, Any]) -> dict[str, Any]:
    """The case as the page of `account` shows it. A pair has a page for each of its two."""
    from playtell.report.markup import accounts_in
    from playtell.report.text import called

    case = cases.one(connection, case_id)
    pictures = pages.pictures_of(case["evidence"])
    named = accounts_in(chain.from_iterable(pictures)).union(
        *(said["accounts"] for row in case["suspects"] for said in row.get("grounds", ()))
    )
    other = case["other"] if case["account"] == account["account"] else case["account"]
    return {
        "case": case,
        "pictures": pictures,
        "names": called(accounts.with_namesakes(connection, named)),
        "other": other and accounts.describe(connection, other),
        "history": audit.entries(connection, case_id=case_id),
        "waves": waves.coming(connection),
        "undelivered": webhooks.failure_of(connection, case_id),
    }


def _still_standing(connection: Connection, actor: Actor, done: Done) -> cases.Case | None:
    """An old address, or a colleague's, offers no undo: the case may have been decided again since."""
    this = schema.cases.c.id == done.done, schema.cases.c.decided == done.decided
    found = cases.listed(connection, cases.CASES.where(*this, schema.cases.c.reviewer_id == actor.id))
    return found[0] if found and done.decided else None


def _page(service: Parts, actor: Actor, template: str, /, **values: Any) -> Response:
    shared = {"actor": actor, "settings": service.settings, "origins": models.ORIGINS}
    return pages.render(template, **shared, **values)
