"""Find bots, aliases, takeovers, cheats and gold farms in game logs, with evidence."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from playtell.errors import InputError, PlaytellError

if TYPE_CHECKING:
    from playtell.api import convert, demo, evaluate, features, scan, send, simulate, train
    from playtell.findings import Findings
    from playtell.model import Model

__all__ = [
    "Findings",
    "InputError",
    "Model",
    "PlaytellError",
    "convert",
    "demo",
    "evaluate",
    "features",
    "scan",
    "send",
    "simulate",
    "train",
]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `playtell --help` does not wait for Polars and Numba.
    if name in __all__:
        return getattr(import_module("playtell.api"), name)
    raise AttributeError(f"module 'playtell' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
