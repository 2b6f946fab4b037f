"""Signing in to the console, and the files that need no credential."""

import re
from typing import Annotated

from fastapi import APIRouter, Body, Query, Request, Response
from fastapi.responses import JSONResponse, RedirectResponse

from playtell.service import access, audit
from playtell.service.errors import Forbidden, Unauthorized
from playtell.service.store.database import Connection
from playtell.service.web import pages
from playtell.service.web.context import COOKIE, Reviewer, Service, refuse_cross_site

_OWN_PAGE = re.compile(r"/(?!/)[\w/.?=&%+~*-]*", re.ASCII)
"""Where a login may lead. Anything else could be another site."""

router = APIRouter(include_in_schema=False)


@router.get("/login")
def login_page(service: Service, then: Annotated[str, Query(alias="next")] = "/", unsaved: bool = False) -> Response:
    then = then if _OWN_PAGE.fullmatch(then) else "/"
    return pages.render("login.html", then=then, unsaved=unsaved, simulated=service.settings.simulated)


@router.post("/login")
def log_in(key: Annotated[str, Body(embed=True)], request: Request, service: Service) -> Response:
    refuse_cross_site(request)
    with service.db.connect() as connection:
        actor = access.holder_of_key(connection, key.strip())
    if not actor.may("reviewer"):
        raise Forbidden("The console needs a reviewer's or an admin's key.")
    with service.db.write() as connection:
        return _signed_in(connection, actor, request, JSONResponse({"name": actor.name}))


@router.get("/login/{secret}")
def follow_link(secret: str, request: Request, service: Service) -> Response:
    with service.db.write() as connection:
        try:
            actor = access.holder_of_pass(connection, "link", secret)
        except Unauthorized as error:
            raise Unauthorized("This link has been used, or has expired: log in with a key.") from error
        access.end_pass(connection, secret)
        return _signed_in(connection, actor, request, RedirectResponse("/", 303))


@router.post("/logout")
def log_out(request: Request, service: Service, _: Reviewer) -> Response:
    with service.db.write() as connection:
        access.end_pass(connection, request.cookies.get(COOKIE, ""))
    response = JSONResponse({})
    response.delete_cookie(COOKIE)
    return response


@router.get("/static/{name}")
def static_file(name: str) -> Response:
    return pages.static(name)


@router.get("/collector.js")
def collector_script() -> Response:
    return pages.static("collector.js")


def _signed_in(connection: Connection, actor: access.Actor, request: Request, response: Response) -> Response:
    audit.record(connection, "log in", actor.id)
    session, secure = access.issue_pass(connection, "session", actor.id), request.url.scheme == "https"
    response.set_cookie(COOKIE, session, access.LIFETIMES["session"], httponly=True, samesite="lax", secure=secure)
    return response
