"""Every error as one sentence: JSON for a program, a page for a person."""

from typing import Any
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from playtell.errors import InputError
from playtell.service.errors import Overloaded, Refusal, Unauthorized, Unavailable
from playtell.service.web import pages

BAD_INPUT = 422
KINDS = InputError, HTTPException, RequestValidationError, ClientDisconnect, Exception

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


def reply(request: Request, error: Exception) -> Response:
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
