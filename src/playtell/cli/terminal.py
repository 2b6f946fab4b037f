"""Results on standard output, and progress on standard error. Rich reads nothing that is printed as markup."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.cells import cell_len
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

from playtell import progress
from playtell.prose import counted

if TYPE_CHECKING:
    from playtell.evaluation import Comparison
    from playtell.findings import Findings
    from playtell.report.figures import Column
    from playtell.report.overview import Overview

_COLOURS = {"flagged": "red", "review": "yellow", "clear": "green", "unknown": "dim"}
_GAP = "  "
_WIDEST_PROSE = 120
_FEWEST_LINES = 24

_Line = tuple[str | tuple[str, str], ...]


def printable(text: str) -> str:
    """Players' text with its control characters spelled out, so that it cannot steer a terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


class _Printer:
    def __init__(self) -> None:
        self.console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)

    def line(self, *parts: str | tuple[str, str], cut: bool = False) -> None:
        """Texts, or texts with their styles, on one line, which may be `cut` to the screen's width."""
        styled = (part if isinstance(part, tuple) else (part, "") for part in parts)
        encoding = self.console.encoding
        pieces = (
            (printable(text).encode(encoding, "backslashreplace").decode(encoding), style) for text, style in styled
        )
        line = Text.assemble(*pieces)
        line.rstrip()
        if cut:
            line.truncate(self.console.width, overflow="ellipsis" if encoding.startswith("utf") else "crop")
        self.console.print(line)

    def heading(self, title: str, rest: str = "") -> None:
        self.line()
        self.line((title, "bold"), rest)

    def prose(self, text: str, indent: int = 2, style: str = "") -> None:
        """Wrapped on a terminal. In a pipe a sentence stays on one line, where grep finds it."""
        width = min(self.console.width, _WIDEST_PROSE) - indent
        lines = Text(printable(text)).wrap(self.console, width) if self.console.is_terminal else [Text(printable(text))]
        for line in lines:
            self.line(" " * indent, (line.plain, style))


def print_findings(findings: "Findings") -> None:
    """Whom to look at, then what that rests on. On a terminal it fits one screen; a pipe gets every note whole."""
    from playtell.report.overview import overview

    summary, out = overview(findings), _Printer()
    lines = [*_suspects(summary), (), *_tallies(summary, findings.summary["false_alarms"])]
    notes, report = _notes(summary), findings.summary.get("report")
    if out.console.is_terminal:
        room = max(max(out.console.height, _FEWEST_LINES) - len(lines) - 3, 2)
        if len(notes) > room:
            notes[room - 1 :] = [(f"And {len(notes) - room + 1} more notes, under About this scan in the report.",)]
    for parts in (*lines, *notes):
        out.line(*parts, cut=out.console.is_terminal)
    if report:
        out.heading("Report:", f" {report}")


def _suspects(summary: "Overview") -> Iterator[_Line]:
    if summary.simulated:
        yield ((summary.simulated, "yellow"),)
    if summary.lines.alarming:
        yield ((summary.lines.sentence, "yellow"),)
    yield (summary.headline, "bold"), f" ({summary.scope})"
    for each in summary.top:
        score = "" if each.score is None else f"{_GAP}{each.score:.2f}"
        verdict = f"{each.verdict:<9}", _COLOURS[each.verdict]
        yield _GAP, verdict, (each.title, "bold"), (f"{_GAP}{', '.join(each.kinds)}{score}", "dim")
        if each.reason:
            yield (f"{_GAP}{'':<9}{each.reason}",)


def _tallies(summary: "Overview", rate: float) -> Iterator[_Line]:
    width = max(len(found.question) for found in summary.found)
    for found in summary.found:
        counts = [(f"{count:>7,} {word}", _COLOURS[word] if count else "dim") for word, count in found.verdicts.items()]
        yield f"{found.question:<{width}}", *counts, (f"{_GAP}{found.wording.subject.noun}s", "dim")
    bases = ", ".join(dict.fromkeys(found.basis for found in summary.found if not found.wording.declared))
    if bases:
        yield ((f"The budget is 1 innocent in {1 / rate:,.0f} at flagged; the rate is {bases}.", "dim"),)


def _notes(summary: "Overview") -> list[_Line]:
    """What could make the findings wrong comes first."""
    sentences = [
        *(f"Skipped {each}" for each in summary.skipped),
        *([summary.lines.sentence] if summary.lines.examples and not summary.lines.alarming else []),
        *summary.lines.examples,
        *(f"Columns of {each.table}: {each.mapping}" for each in summary.read if each.mapping),
        *summary.notes,
        f"Not examined: {', '.join(summary.not_examined)}.",
        *(
            f"Read {each.table}: {counted(each.rows, 'row')}" + (f" from {each.files}" if each.files else "")
            for each in summary.read
        ),
        *(f"{found.question}: {note}" for found in summary.found for note in found.notes),
    ]
    return [((each, "dim"),) for each in sentences]


def print_comparisons(comparisons: list["Comparison"]) -> None:
    from playtell.report.figures import columns

    out = _Printer()
    for comparison in comparisons:
        out.heading(comparison.title)
        table = columns(comparison.rows)
        for block in _blocks(table, out.console.width):
            header, *rows = (_GAP.join(cells) for cells in zip(*block, strict=True))
            out.line()
            out.line((header, "bold"))
            for row in rows:
                out.line(row)
        out.line()
        if any(any(column.intervals) for column in table):
            out.prose("In brackets: 95% intervals.", 0, "dim")
        for note in comparison.notes:
            out.prose(note, 0, "dim")


def _blocks(table: list["Column"], width: int) -> Iterator[list[list[str]]]:
    """A table too wide for the terminal goes on beneath itself, with the columns that name its rows repeated."""
    keys = [_aligned(column) for column in table if column.key]
    block = keys.copy()
    for cells in (_aligned(column) for column in table if not column.key):
        if len(block) > len(keys) and cell_len(_GAP.join(column[0] for column in (*block, cells))) > width:
            yield block
            block = keys.copy()
        block.append(cells)
    yield block


def _aligned(column: "Column") -> list[str]:
    """The title and the cells, padded to one width."""
    cells = [printable(cell) for cell in column.cells]
    if any(column.intervals):
        figures = _padded(cells, right=True)
        return _padded([column.title, *map(" ".join, zip(figures, column.intervals, strict=True))], right=False)
    return _padded([column.title, *cells], right=column.numeric)


def _padded(cells: list[str], right: bool) -> list[str]:
    width = max(map(cell_len, cells))
    spaces = [" " * (width - cell_len(cell)) for cell in cells]
    return [space + cell if right else cell + space for cell, space in zip(cells, spaces, strict=True)]


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr, flush=True)


_NOTICES = _Notices()


@contextmanager
def progress_bar() -> Iterator[None]:
    """Notices, and bars when standard error is a terminal."""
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
