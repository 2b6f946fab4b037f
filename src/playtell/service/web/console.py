"""The console's pages. They only read: their buttons call the API."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any
from urllib.parse import quote, urlencode

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import RedirectResponse

from playtell.cases.files import Entry, Finding, accounts_named, wording
from playtell.service import accounts, activity, audit, cases, files, rules, trends, watchlist, waves, webhooks
from playtell.service.access import Actor
from playtell.service.scoring import models
from playtell.service.store import schema
from playtell.service.store.database import PAGE, Connection, to_json
from playtell.service.web import following, managing, pages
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
    watched: Count = 0
    """In place of a case, the number of an account that was put on watch."""


InList = Annotated[Walk, Depends()]
JustDone = Annotated[Done, Depends()]
AccountId = Annotated[str, Query(alias="id")]


@router.get("/")
def queue_page(service: Service, actor: Reviewer, walk: InList, done: JustDone, page: Count = 0) -> Response:
    with service.db.read() as connection:
        listed, counts = files.queue(connection, walk.state, walk.question, page), cases.open_counts(connection)
        for finding in (each for entry, _ in listed for each in entry.findings):
            finding.reasons = finding.reasons[:1]
        rows = [_row(entry, case, walk) for entry, case in listed]
        shown = _shown(connection, [each for entry, _ in listed for each in entry.findings], rows=rows)
        status = {"model": models.live(connection), "failing": webhooks.overdue(connection)}
        status["stopped"] = sum(bool(each["held_back"] or each["problem"]) for each in rules.last_run(connection))
        place = {"walk": walk, "page": page, "done": _still_standing(connection, actor, done)}
    more = len(listed) == PAGE
    return _page(service, actor, "queue.html", shown=shown, counts=counts, more=more, **place, **status)


@router.get("/cases/next")
def next_case(service: Service, actor: Reviewer, walk: InList, done: JustDone, after: Count = 0) -> Response:
    """The next case or group down the list or, at its end, the list itself."""
    with service.db.read() as connection:
        case_id = cases.following(connection, walk.state, walk.question, after, actor.id)
        path = case_id and (_group_path(connection, cases.one(connection, case_id)) or f"/cases/{case_id}")
    return RedirectResponse(walk.to(path or "/", **asdict(done)), 303)


@router.get("/cases/{case_id}")
def case_page(case_id: Number, service: Service, actor: Reviewer, walk: InList, done: JustDone) -> Response:
    with service.db.read() as connection:
        account = accounts.describe(connection, cases.one(connection, case_id)["account"])
        shown = _file_of(connection, account, case_id) | {"done": _still_standing(connection, actor, done)}
    return _page(service, actor, "account.html", account=account, walk=walk, **shown)


@router.get("/groups/{key}")
def group_page(key: str, service: Service, actor: Reviewer, walk: InList, done: JustDone) -> Response:
    with service.db.read() as connection:
        entry, listed = files.group(connection, key)
        if len(listed) == 1:
            return RedirectResponse(walk.to(f"/cases/{listed[0]['id']}", **asdict(done)), 303)
        shown = _shown(connection, entry.findings, entry=entry, seen={case["id"]: case["scored"] for case in listed})
        rest = {"waves": waves.coming(connection), "done": _still_standing(connection, actor, done)}
    return _page(service, actor, "group.html", shown=shown, cases=listed, walk=walk, **rest)


@router.get("/account")
def account_page(account_id: AccountId, service: Service, actor: Reviewer, q: str = "") -> Response:
    with service.db.read() as connection:
        account = accounts.describe(connection, account_id)
        current = [case for case in account["cases"] if case["state"] != "lapsed"]
        latest = max(
            current, key=lambda case: (case["state"] == "open", case["state"] == "watched", case["id"]), default=None
        )
        shown = _file_of(connection, account, latest and latest["id"])
    return _page(service, actor, "account.html", account=account, walk=Walk(), sought=q, **shown)


@router.get("/account/activity")
async def account_activity(account_id: AccountId, service: Service, _: Reviewer) -> Response:
    """Apart from the page, which then does not wait for the events to be read."""

    def read() -> str:
        found = activity.activity(service.db, account_id)
        with service.db.read() as connection:
            return to_json(
                {"activity": found, "names": accounts.with_namesakes(connection, activity.named_in(found or {}))}
            )

    return Response(await service.looking.run(read), media_type="application/json")


@router.get("/search")
def search_page(service: Service, actor: Reviewer, q: str = "", inside: bool = False) -> Response:
    with service.db.read() as connection:
        exact = [] if inside else accounts.quick_matches(connection, q)
    matches = exact or accounts.search(service.db, q)
    if len(matches) == 1:
        found = {"id": matches[0]["account"]} | ({"q": q} if exact else {})
        return RedirectResponse(f"/account?{urlencode(found)}", 303)
    more = len(matches) >= accounts.MOST_MATCHES
    return _page(service, actor, "search.html", matches=matches, sought=q, more=more, exact=bool(exact))


@router.get("/waves")
def waves_page(service: Service, actor: Reviewer) -> Response:
    with service.db.read() as connection:
        listed, failing = waves.unfinished(connection), webhooks.overdue(connection)
    return _page(service, actor, "waves.html", waves=listed, failing=failing)


@router.get("/watchlist")
def watchlist_page(service: Service, actor: Reviewer, page: Count = 0) -> Response:
    listed = following.list_watches(service, actor, page)
    return _page(service, actor, "watchlist.html", watches=listed, page=page, more=len(listed) == PAGE)


@router.get("/trends")
def trends_page(service: Service, actor: Reviewer, weeks: following.Weeks = trends.USUAL_WEEKS) -> Response:
    return _page(service, actor, "trends.html", weeks=following.read_trends(service, actor, weeks))


@router.get("/quality")
def quality_page(service: Service, actor: Reviewer) -> Response:
    return _page(service, actor, "quality.html", **managing.read_quality(service, actor))


@router.get("/models")
def models_page(service: Service, actor: Reviewer) -> Response:
    return _page(service, actor, "models.html", **managing.list_models(service, actor))


@router.get("/rules")
def rules_page(service: Service, actor: Reviewer) -> Response:
    with service.db.read() as connection:
        listed = rules.listed(connection)
    return _page(service, actor, "rules.html", **listed)


@router.get("/audit")
def audit_page(service: Service, actor: Admin, before: Count = 0) -> Response:
    with service.db.read() as connection:
        entries = audit.entries(connection, before)
    return _page(service, actor, "audit.html", entries=entries, more=len(entries) == PAGE)


@router.get("/docs")
def docs_page(request: Request, service: Service, actor: Anyone) -> Response:
    return _page(service, actor, "docs.html", **reference(request.app.openapi()))


def _row(entry: Entry, case: cases.Case, walk: Walk) -> dict[str, Any]:
    is_group = entry.group and len(entry.findings) > 1 and walk.state == "open"
    path = f"/groups/{quote(case['group_key'])}" if is_group else f"/cases/{case['id']}"
    by = f"{'by' if case['decided'] else 'claimed by'} {case['reviewer']}" if case["claimed"] or case["decided"] else ""
    return {"entry": entry, "href": walk.to(path), "by": by, "grew": case["state"] == "open" and case["grew"]}


def _shown(connection: Connection, findings: list[Finding], *others: str, **content: Any) -> dict[str, Any]:
    """For `static/files.js`."""
    names = accounts.with_namesakes(connection, accounts_named(findings).union(others))
    return content | {"names": names, "questions": wording()}


def _group_path(connection: Connection, case: cases.Case) -> str | None:
    """Where an open case can be decided together with others."""
    if case["state"] != "open" or not case["group_key"]:
        return None
    fellows = (
        schema.cases.select().with_only_columns(schema.cases.c.id).filter_by(state="open", group_key=case["group_key"])
    )
    return f"/groups/{quote(case['group_key'])}" if len(connection.execute(fellows.limit(2)).all()) > 1 else None


def _file_of(connection: Connection, account: dict[str, Any], case_id: int | None) -> dict[str, Any]:
    """The account's page, on which this case can be decided. A pair has a page for each of its two."""
    own = account["account"]
    number = accounts.number_of(connection, own)
    file = files.player(connection, account, number, case_id)
    case_ids = [each["id"] for each in account["cases"][-PAGE:]] + [case_id or 0]
    case = cases.one(connection, case_id) if case_id else None
    other = case and (case["other"] if case["account"] == own else case["account"])
    group = case and _group_path(connection, case)
    return {
        "case": case,
        "shown": _shown(connection, file.findings, own, file=file, case=case_id, group=group),
        "other": other and accounts.describe(connection, other),
        "history": audit.entries(connection, case_ids=case_ids, account_id=number),
        "watch": next(iter(watchlist.watched(connection, number)), None),
        "waves": waves.coming(connection),
        "undelivered": case_id and webhooks.failure_of(connection, case_id),
    }


def _still_standing(connection: Connection, actor: Actor, done: Done) -> cases.Case | None:
    """An old address, or a colleague's, offers no undo: the case may have been decided again since."""
    if done.watched:
        standing = watchlist.watched(connection, done.watched)
        return next(
            (each for each in standing if (each["since"], each["reviewer_id"]) == (done.decided, actor.id)), None
        )
    this = schema.cases.c.id == done.done, schema.cases.c.decided == done.decided
    found = cases.listed(connection, cases.CASES.where(*this, schema.cases.c.reviewer_id == actor.id))
    return found[0] if found and done.decided else None


def _page(service: Parts, actor: Actor, template: str, /, **values: Any) -> Response:
    shared = {"actor": actor, "settings": service.settings, "origins": models.ORIGINS}
    return pages.render(template, **shared, **values)
