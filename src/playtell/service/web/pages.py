"""Templates and static files. The report's are imported on first use, since they bring the scorers along."""

import time
from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

from fastapi import Response
from fastapi.responses import HTMLResponse
from jinja2 import ChoiceLoader, Environment, PackageLoader

from playtell.questions import QUESTIONS, taught
from playtell.questions.base import Decisions
from playtell.service import sanctions
from playtell.service.cases import iso
from playtell.service.errors import NotFound
from playtell.service.settings import DAY
from playtell.service.waves import LAST_YEAR
from playtell.service.web.shapes import LONGEST_NOTE

_SHARED_WITH_REPORT = ("console.css", "console.js")
_OWN = ("collector.js", "icon.svg")
_MEDIA_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


def render(template: str, status: int = 200, /, **values: Any) -> Response:
    return HTMLResponse(
        _environment().get_template(template).render({"actor": None, "done": None, "walk": None} | values), status
    )


def static(name: str) -> Response:
    if name not in (*_SHARED_WITH_REPORT, *_OWN):
        raise NotFound("There is no such file.")
    media_type = _MEDIA_TYPES[name.rpartition(".")[2]]
    return Response(_static_text(name), media_type=media_type, headers={"Cache-Control": "max-age=300"})


@cache
def _static_text(name: str) -> str:
    def own(name: str) -> str:
        return (files(__package__) / "static" / name).read_text(encoding="utf-8")

    if name in _OWN:
        return own(name)
    from playtell.report.markup import CASE_SCRIPTS, STYLES, asset

    shared = [asset(*STYLES)] if name == "console.css" else [asset(*CASE_SCRIPTS), own("files.js"), own("trends.js")]
    return "\n".join([*shared, own(name)])


def _decisions(question: str) -> Decisions:
    return QUESTIONS[question].decisions if question in QUESTIONS else Decisions()


@cache
def _environment() -> Environment:
    from playtell.report.markup import environment

    def from_now(moment: float) -> str:
        """A mistyped year or month shows here more plainly than in the date."""
        seconds = max(moment - time.time(), 0)
        unit, size = ("day", DAY) if seconds >= 2 * DAY else ("hour", 3600) if seconds >= 7200 else ("minute", 60)
        return f"in {shared.filters['counted'](round(seconds / size), unit)}"

    shared = environment()
    console = shared.overlay(loader=ChoiceLoader([PackageLoader(__package__), PackageLoader("playtell.report")]))
    console.filters = shared.filters | {
        "moment": lambda seconds: f"{iso(seconds)[:16].replace('T', ' ')} UTC",
        "from_now": from_now,
        "sanction": lambda case: sanctions.in_words(case["sanction"], case["duration"]),
        "usually_sanctioned": sanctions.usually_sanctioned,
        "span": sanctions.span_in_words,
        "percent": "{:.0%}".format,
        "account_page": lambda account: f"/account?{urlencode({'id': account})}",
    }
    console.tests = shared.tests | {"mild": lambda case: sanctions.lets_play_on(case["sanction"], case["duration"])}
    console.globals = shared.globals | {"longest_note": LONGEST_NOTE, "last_year": LAST_YEAR}
    console.globals |= {"questions": QUESTIONS, "taught": taught().name, "decisions": _decisions}
    return console
