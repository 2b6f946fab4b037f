"""Whole pages, each one file that needs no network."""

import base64
import hashlib
import json
from typing import Any

from markupsafe import Markup

from playtell.evaluation import Comparison
from playtell.findings import Findings
from playtell.logs import FORMULA
from playtell.report.figures import columns
from playtell.report.markup import asset, render_page
from playtell.report.overview import overview
from playtell.report.parcels import parcels
from playtell.report.suspects import ranked
from playtell.report.text import HIDDEN

_REPORT_SCRIPTS = ("common.js", "listing.js", "marks.js", "appeal.js", "case.js", "list.js", "report.js")


def report_page(findings: Findings) -> str:
    rankings = {question: ranked(findings, question) for question in findings.answers}
    packed, summary = parcels(findings, rankings), overview(findings, rankings)
    settings = {
        # Marks belong to these findings, wherever the file is moved, and never to another scan's.
        "identity": hashlib.sha256(json.dumps(packed).encode()).hexdigest(),
        "hidden": HIDDEN,
        "formula": FORMULA,
        "appeal": _page("appeal.html", overview=summary),
    }
    return _page(
        "report.html",
        styles=("report.css",),
        scripts=_REPORT_SCRIPTS,
        overview=summary,
        population={question: answer.overview for question, answer in findings.answers.items()},
        parcels={name: Markup(parcel) for name, parcel in packed.items()},
        settings=settings,
    )


def evaluation_page(by_file: dict[str, Comparison]) -> str:
    return _page("evaluation.html", tables=[(name, each, columns(each.rows)) for name, each in by_file.items()])


def _page(template: str, styles: tuple[str, ...] = (), scripts: tuple[str, ...] = (), **values: Any) -> str:
    """The page's policy lets it run this one script and load nothing."""
    script = asset("evidence.js", *scripts)
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    style = asset("evidence.css", "page.css", *styles)
    return render_page(template, style=Markup(style), script=Markup(script), script_hash=script_hash, **values)
