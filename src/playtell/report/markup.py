"""The templates, and the parts of a page that the report and the console share."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from playtell.pictures import Picture, with_accounts
from playtell.report import drawing
from playtell.report.text import counted, shortened, visible

_LONG_WORD = re.compile(r"\S{21}")
"""Longer than any count or Steam ID."""


def render_pictures(pictures: Sequence[Picture], names: Mapping[str, str]) -> Markup:
    """`names` holds the display names of a network's accounts."""
    macros: Any = environment().get_template("evidence.html").module
    return macros.gallery(pictures, names)


def render_picture(picture: Picture) -> Markup:
    macros: Any = environment().get_template("evidence.html").module
    return macros.figure(picture)


def render_page(template: str, **values: Any) -> str:
    return environment().get_template(template).render(values)


def asset(*names: str) -> str:
    """The text of stylesheets or scripts in `static`."""
    return "\n".join((files(__package__) / "static" / name).read_text(encoding="utf-8") for name in names)


@cache
def environment() -> Environment:
    """The macros of `evidence.html` need `evidence.css` and `evidence.js` on the page, and nothing inline."""
    shared = Environment(
        loader=PackageLoader("playtell.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=lambda value: visible(value) if type(value) is str else value,
    )
    shared.globals.update(
        draw=drawing.draw, network=drawing.network, replay=drawing.replay, with_accounts=with_accounts
    )
    shared.filters.update(counted=counted, shortened=shortened, kind=lambda picture: type(picture).__name__.lower())
    shared.tests.update(unbroken=_LONG_WORD.search)
    return shared
