"""Progress on standard error, when that is a terminal."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from playtell import progress


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr, flush=True)


_NOTICES = _Notices()


@contextmanager
def progress_bar() -> Iterator[None]:
    logging.getLogger("playtell").addHandler(_NOTICES)
    logging.getLogger("playtell").setLevel(logging.INFO)
    if not sys.stderr.isatty():
        yield
        return
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bars:

        @contextmanager
        def draw(description: str, steps: int | None) -> Iterator[progress.Advance]:
            task = bars.add_task(description, total=steps)
            try:
                yield lambda: bars.advance(task)
            finally:
                bars.remove_task(task)

        with progress.listening(draw):
            yield
