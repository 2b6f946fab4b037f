"""The errors that playtell raises on purpose. Each message is one sentence that names the cause."""

from importlib import import_module
from types import ModuleType


class PlaytellError(Exception):
    """Base of every error raised on purpose."""


class InputError(PlaytellError):
    """The user's files or options need to change. The command line exits with status 2."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module of an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs the {extra} extra ({error.name} is missing): "
            f'run pip install ".[{extra}]" in playtell\'s folder.'
        ) from error
