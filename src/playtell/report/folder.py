"""The output folder of a scan or an evaluation."""

import json
import re
from dataclasses import replace
from pathlib import Path

import polars as pl
import polars.selectors as cs

from playtell.evaluation import Comparison
from playtell.files import SUMMARY_FILE, PathLike, earlier_outputs, refuse_to_replace, staged_folder
from playtell.findings import Findings
from playtell.report.cells import iso_times, spreadsheet_safe
from playtell.report.pages import evaluation_page, report_page

_REPORT = "report.html"
_TABLE_FILE = re.compile(r"\w+\.(csv|parquet)")


def write_findings(findings: Findings, out: PathLike) -> Findings:
    """Replace an earlier scan's files, and return the findings with `report` and `outputs` in their summary."""
    folder = Path(out)
    frames = {question: rows for question in findings.answers if (rows := findings.frame(question)) is not None}
    tables = frames | findings.tables
    outputs = [_REPORT, SUMMARY_FILE, *(f"{name}.{kind}" for name in tables for kind in ("csv", "parquet"))]
    findings = replace(findings, summary=findings.summary | {"report": str(folder / _REPORT), "outputs": outputs})
    earlier = earlier_outputs(folder)
    inputs = (file["path"] for file in (*findings.summary["files"], *findings.summary["skipped"]))
    refuse_to_replace((folder / name for name in outputs if name not in earlier), inputs)
    with staged_folder(folder) as scratch:
        for name, rows in tables.items():
            _write_csv(rows, scratch / f"{name}.csv")
            rows.write_parquet(scratch / f"{name}.parquet")
        (scratch / _REPORT).write_text(report_page(findings), encoding="utf-8", errors="replace", newline="\n")
        (scratch / SUMMARY_FILE).write_text(json.dumps(findings.summary, indent=2) + "\n", encoding="utf-8")
    # A name that leads anywhere else is not one of ours.
    for name in filter(_TABLE_FILE.fullmatch, earlier.difference(outputs)):
        if (folder / name).is_file():
            (folder / name).unlink()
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
    spreadsheet_safe(flat, exact_ids=False).write_csv(path)
