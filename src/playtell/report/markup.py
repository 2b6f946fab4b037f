"""The templates, and the parts of a page that the report and the console share."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from msgspec import structs

from playtell.pictures import Dendrogram, Network, Picture, with_accounts
from playtell.report import drawing
from playtell.report.text import Name, counted, sentences, shortened, spelled, visible

_LONG_WORD = re.compile(r"\S{21}")
"""Longer than any count or Steam ID."""


def accounts_in(pictures: Iterable[Picture]) -> set[str]:
    """Those whose `names` the pictures are drawn with."""
    drawn = (
        each.nodes if isinstance(each, Network) else each.leaves if isinstance(each, Dendrogram) else each.accounts
        for each in pictures
    )
    return set().union(*drawn)


def _named(picture: Picture, names: Mapping[str, Name]) -> Picture:
    if isinstance(picture, Dendrogram):
        picture = structs.replace(picture, leaves=spelled(picture.leaves, names))
    return with_accounts(picture, spelled(picture.accounts, names))


def render_pictures(pictures: Sequence[Picture], names: Mapping[str, Name]) -> Markup:
    macros: Any = environment().get_template("evidence.html").module
    return macros.gallery(pictures, names)


def render_picture(picture: Picture, names: Mapping[str, Name]) -> Markup:
    macros: Any = environment().get_template("evidence.html").module
    return macros.figure(picture, names)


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
        draw=drawing.draw, network=drawing.network, replay=drawing.replay, named=_named, sentences=sentences
    )
    shared.filters.update(counted=counted, shortened=shortened, kind=lambda picture: type(picture).__name__.lower())
    shared.tests.update(unbroken=_LONG_WORD.search)
    return shared
