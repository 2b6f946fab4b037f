"""Results on standard output. Everything printed is a `Text`, which Rich never reads as markup."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

if TYPE_CHECKING:
    from playtell.evaluation import Comparison
    from playtell.findings import Findings
    from playtell.logs import Lines
    from playtell.report.figures import Column
    from playtell.report.overview import Found

_COLOURS = {"flagged": "red", "review": "yellow", "clear": "green", "unknown": "dim"}
_GAP = "  "
_WIDEST_PROSE = 120


def printable(text: str) -> str:
    """Players' text with its control characters spelled out, so that it cannot steer a terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


class _Printer:
    def __init__(self) -> None:
        self.console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)

    def line(self, *parts: str | tuple[str, str]) -> None:
        """Texts, or texts with their styles, on one line that is never cut."""
        styled = (part if isinstance(part, tuple) else (part, "") for part in parts)
        encoding = self.console.encoding
        pieces = (
            (printable(text).encode(encoding, "backslashreplace").decode(encoding), style) for text, style in styled
        )
        line = Text.assemble(*pieces)
        line.rstrip()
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
    from playtell.report.overview import overview
    from playtell.report.suspects import ranked
    from playtell.report.text import counted

    summary = overview(findings, {question: ranked(findings, question) for question in findings.answers})
    out = _Printer()
    if summary.simulated:
        out.prose(summary.simulated, 0, "yellow")
    if summary.lines.alarming:
        _print_lines(out, summary.lines, 0, "yellow")
        out.line()
    out.line(("Read", "bold"), f" the logs of {counted(summary.accounts, 'account')}")
    for read in summary.read:
        out.prose(f"{read.table}: {counted(read.rows, 'row')}" + (f" from {read.files}" if read.files else ""))
        if read.mapping:
            out.prose(f"columns: {read.mapping}", 4, "dim")
    if not summary.lines.alarming:
        _print_lines(out, summary.lines, 2)
    not_examined = [f"{what}: {why}" for what, why in summary.not_examined.items()]
    _print_section(out, "Skipped", summary.skipped)
    _print_section(out, "Notes", summary.notes)
    for found in summary.found:
        _print_found(out, found)
    _print_section(out, "Not examined", not_examined)
    if report := findings.summary.get("report"):
        out.heading("Report:", f" {report}")


def _print_lines(out: _Printer, lines: "Lines", indent: int, style: str = "") -> None:
    out.prose(lines.sentence, indent, style)
    for example in lines.examples:
        out.prose(example, indent + 2, "dim")


def _print_section(out: _Printer, title: str, sentences: list[str]) -> None:
    if sentences:
        out.heading(title)
    for sentence in sentences:
        out.prose(sentence)


def _print_found(out: _Printer, found: "Found") -> None:
    out.heading(
        f"{found.question.capitalize()}:",
        f" {found.headline}" + (f", besides {found.settled}" if found.settled else ""),
    )
    tally = [
        (f"{_GAP}{count:,} {verdict}", _COLOURS[verdict] if count else "dim")
        for verdict, count in found.verdicts.items()
    ]
    out.line(*tally)
    for suspect in found.top:
        verdict = (f"{suspect.verdict:<7}", _COLOURS[suspect.verdict])
        out.line(_GAP, verdict, f" {suspect.score:.3f} ", (suspect.title, "bold"))
        for reason in suspect.reasons[:1]:
            out.prose(f"{reason}.", 4)
    for note in (f"Examined: {', '.join(found.signals)}. {found.budget}", *found.notes):
        out.prose(note, style="dim")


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
