"""The output folder of a scan or an evaluation."""

import json
import re
from dataclasses import replace
from pathlib import Path

import msgspec
import polars as pl
import polars.selectors as cs

from playtell.evaluation import Comparison
from playtell.files import PathLike, staged_folder
from playtell.findings import Findings
from playtell.report.cells import iso_times, spreadsheet_safe
from playtell.report.pages import evaluation_page, report_page

_SUMMARY, _REPORT = "summary.json", "report.html"
_TABLE_FILE = re.compile(r"\w+\.(csv|parquet)")


class _EarlierSummary(msgspec.Struct):
    outputs: list[str]


def write_findings(findings: Findings, out: PathLike) -> Findings:
    """Replace an earlier scan's files, and return the findings with `report` and `outputs` in their summary."""
    folder = Path(out)
    frames = {question: rows for question in findings.answers if (rows := findings.frame(question)) is not None}
    tables = frames | findings.tables
    outputs = [_REPORT, _SUMMARY, *(f"{name}.{kind}" for name in tables for kind in ("csv", "parquet"))]
    findings = replace(findings, summary=findings.summary | {"report": str(folder / _REPORT), "outputs": outputs})
    with staged_folder(folder) as scratch:
        stale = _earlier_tables(folder).difference(outputs)
        for name, rows in tables.items():
            _write_csv(rows, scratch / f"{name}.csv")
            rows.write_parquet(scratch / f"{name}.parquet")
        (scratch / _REPORT).write_text(report_page(findings), encoding="utf-8", errors="replace", newline="\n")
        (scratch / _SUMMARY).write_text(json.dumps(findings.summary, indent=2) + "\n", encoding="utf-8")
    for name in stale:
        (folder / name).unlink(missing_ok=True)
    return findings


def write_evaluation(comparisons: list[Comparison], out: PathLike) -> None:
    """A CSV file for each table, and `evaluation.html` with all of them and their pictures."""
    by_file = {f"{each.question}-{number}.csv": each for number, each in enumerate(comparisons, 1)}
    with staged_folder(out) as scratch:
        for name, comparison in by_file.items():
            _write_csv(comparison.rows, scratch / name)
        (scratch / "evaluation.html").write_text(evaluation_page(by_file), encoding="utf-8")


def _write_csv(rows: pl.DataFrame, path: Path) -> None:
    flat = iso_times(rows).with_columns(cs.list().cast(pl.List(pl.String)).list.join(" "))
    spreadsheet_safe(flat).write_csv(path)


def _earlier_tables(folder: Path) -> set[str]:
    """The tables that the folder's summary lists. A name that leads anywhere else is not one of ours."""
    try:
        earlier = msgspec.json.decode((folder / _SUMMARY).read_bytes(), type=_EarlierSummary)
    except (OSError, msgspec.DecodeError):
        return set()
    return {name for name in earlier.outputs if _TABLE_FILE.fullmatch(name) and (folder / name).is_file()}
