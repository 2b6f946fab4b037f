"""Long work announces its stages here; whoever is listening draws them."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[], None]
Listener = Callable[[str, int | None], AbstractContextManager[Advance]]

_listener: ContextVar[Listener | None] = ContextVar("progress_listener", default=None)


def stage(description: str, steps: int | None = None) -> AbstractContextManager[Advance]:
    """Enter a stage of work. Call the value that it yields once for each finished step."""
    listener = _listener.get()
    return listener(description, steps) if listener else nullcontext(lambda: None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
