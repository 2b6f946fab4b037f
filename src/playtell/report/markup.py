"""The templates, scripts and styles that the report and the console share."""

import json
from functools import cache
from importlib.resources import files
from typing import Any

import msgspec
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from playtell.prose import counted
from playtell.report.text import HIDDEN, visible

_STATIC = files(__package__) / "static"
_DRAWING = sorted(f"drawing/{file.name}" for file in (_STATIC / "drawing").iterdir())
PICTURE_SCRIPTS = ("elements.js", "pictures.js", "canvas.js", *_DRAWING)
CASE_SCRIPTS = (*PICTURE_SCRIPTS, "finding.js", "activity.js", "casefile.js")
STYLES = ("evidence.css", "casefile.css")


def asset(*names: str) -> str:
    """The text of stylesheets or scripts in `static`."""
    return "\n".join((_STATIC / name).read_text(encoding="utf-8") for name in names)


def as_json(value: Any) -> bytes:
    return msgspec.json.encode(value, enc_hook=lambda number: np.asarray(number).tolist())


@cache
def environment() -> Environment:
    shared = Environment(
        loader=PackageLoader("playtell.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=lambda value: visible(value) if type(value) is str else value,
    )
    shared.globals.update(hidden=HIDDEN)
    # For an attribute that a script reads. It is ASCII, so hidden characters get there as they are.
    shared.filters.update(counted=counted, data=lambda value: json.dumps(json.loads(as_json(value))))
    return shared
