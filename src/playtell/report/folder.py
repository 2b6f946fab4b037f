"""The output folder of a scan or an evaluation. Each page in it is one file that needs no network."""

import base64
import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
import polars.selectors as cs
from markupsafe import Markup

from playtell.cases.files import wording
from playtell.evaluation import Comparison
from playtell.files import (
    SUMMARY_FILE,
    PathLike,
    checksum,
    earlier_outputs,
    is_scan_output,
    refuse_foreign,
    refuse_to_replace,
    staged_folder,
)
from playtell.findings import Findings
from playtell.logs import FORMULA
from playtell.previous import USED, used_table
from playtell.report.figures import columns
from playtell.report.markup import CASE_SCRIPTS, PICTURE_SCRIPTS, STYLES, asset, environment
from playtell.report.overview import Read, overview
from playtell.report.parcels import parcels
from playtell.report.text import iso_times, spreadsheet_safe
from playtell.runner import together

_REPORT, _EVALUATION = "report.html", "evaluation.html"
_ACCOUNTS = "accounts"
_TABLE_FILE = re.compile(r"\w+\.(csv|parquet)")
_EVALUATED = re.compile(r'<code(?: data-checksum="(\w+)")?>(\w+-\d+\.csv)</code>')

_REPORT_SCRIPTS = (*CASE_SCRIPTS, "parcels.js", "marks.js", "appeal.js", "panel.js", "report.js")


def check_scan_folder(out: PathLike, tables: Iterable[str], inputs: Iterable[str]) -> None:
    """Refuse a folder in which these tables, or their report, would replace somebody's own file."""
    others = [path for name in _scan_files(tables) if not is_scan_output(path := Path(out) / name)]
    refuse_to_replace(others, inputs)
    refuse_foreign(others, is_scan_output)


def _scan_files(tables: Iterable[str]) -> list[str]:
    return [_REPORT, SUMMARY_FILE, *(f"{name}.{kind}" for name in (_ACCOUNTS, *tables) for kind in ("csv", "parquet"))]


def write_findings(findings: Findings, out: PathLike, asked: Sequence[str] = ()) -> Findings:
    """Replace an earlier scan's files, and return the findings with `report`, `outputs` and `checksums`.

    The report holds the whole files of the accounts that are `asked` for.
    """
    folder = Path(out)
    frames = {question: rows for question in findings.answers if (rows := findings.frame(question)) is not None}
    tables = (
        frames | findings.tables | ({USED: used_table(findings.labels, findings.previous)} if findings.labels else {})
    )
    outputs = _scan_files(tables)
    check_scan_folder(
        out, tables, [file["path"] for file in (*findings.summary["files"], *findings.summary["skipped"])]
    )
    # A name that leads anywhere else is not one of ours.
    left_over = (folder / name for name in earlier_outputs(folder).difference(outputs) if _TABLE_FILE.fullmatch(name))
    outdated = list(filter(is_scan_output, left_over))
    with staged_folder(folder) as scratch:

        def write_tables() -> None:
            for name, rows in ({_ACCOUNTS: findings.accounts} | tables).items():
                _write_csv(rows, scratch / f"{name}.csv")
                rows.write_parquet(scratch / f"{name}.parquet")

        page, identity = together(partial(_report_page, findings, asked), write_tables)[0]
        (scratch / _REPORT).write_text(page, encoding="utf-8", errors="replace", newline="\n")
        checksums = {name: checksum(scratch / name) for name in outputs if name != SUMMARY_FILE}
        summary = findings.summary | {"report": str(folder / _REPORT), "outputs": outputs, "checksums": checksums}
        summary["identity"] = identity
        (scratch / SUMMARY_FILE).write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
    for path in outdated:
        path.unlink(missing_ok=True)
    return replace(findings, summary=summary)


def check_evaluation_folder(out: PathLike, questions: Iterable[str]) -> None:
    tables = (path for question in questions for path in sorted(Path(out).glob(f"{question}-[1-9].csv")))
    refuse_foreign([Path(out) / _EVALUATION, *tables], _is_evaluation_output)


def write_evaluation(comparisons: list[Comparison], out: PathLike, read: Sequence[Read] = ()) -> None:
    """A CSV file for each table, and `evaluation.html` with all of them and their pictures."""
    by_file = {f"{each.question}-{number}.csv": each for number, each in enumerate(comparisons, 1)}
    refuse_foreign((Path(out) / name for name in (_EVALUATION, *by_file)), _is_evaluation_output)
    left_over = (Path(out) / name for name in _evaluated(Path(out)) or () if name not in by_file)
    outdated = list(filter(_is_evaluation_output, left_over))
    with staged_folder(out) as scratch:
        for name, comparison in by_file.items():
            _write_csv(comparison.rows, scratch / name)
        tables = [(name, checksum(scratch / name), each, columns(each.rows)) for name, each in by_file.items()]
        page = _page("evaluation.html", asset(*PICTURE_SCRIPTS) + "drawGalleries();", tables=tables, read=read)
        (scratch / _EVALUATION).write_text(page, encoding="utf-8")
    for path in outdated:
        path.unlink(missing_ok=True)


def _evaluated(folder: Path) -> dict[str, str] | None:
    """The tables that an evaluation's page names, with their checksums, which version 0.1.0 left out."""
    page = folder / _EVALUATION
    text = page.read_text("utf-8", "replace") if page.is_file() else ""
    is_ours = "<title>playtell evaluation</title>" in text
    return {name: digest for digest, name in _EVALUATED.findall(text)} if is_ours else None


def _is_evaluation_output(path: Path) -> bool:
    tables = _evaluated(path.parent)
    if tables is None or not path.is_file():
        return False
    return path.name == _EVALUATION or tables.get(path.name) in ("", checksum(path))


def _write_csv(rows: pl.DataFrame, path: Path) -> None:
    flat = iso_times(rows).with_columns(cs.list().cast(pl.List(pl.String)).list.join(" "))
    spreadsheet_safe(flat, exact_ids=False).write_csv(path)


def _report_page(findings: Findings, asked: Sequence[str]) -> tuple[str, str]:
    """With the identity that its marks are kept under."""
    packed, summary = parcels(findings, asked), overview(findings)
    appeal = asset(*PICTURE_SCRIPTS, "finding.js") + "drawAppeal(document);"
    settings: dict[str, Any] = {
        # Marks belong to these findings, wherever the file is moved, and never to another scan's.
        "identity": hashlib.sha256(json.dumps(packed).encode()).hexdigest(),
        "earlier": findings.summary.get("previous", {}).get("reports", []),
        "formula": FORMULA,
        "questions": {name: each for name, each in wording().items() if name in findings.answers},
        "asked": asked,
        "appeal": _page("appeal.html", appeal, overview=summary),
    }
    page = _page(
        "report.html",
        asset(*_REPORT_SCRIPTS),
        "report.css",
        overview=summary,
        population={question: answer.overview for question, answer in findings.answers.items()},
        parcels={name: Markup(parcel) for name, parcel in packed.items()},
        settings=settings,
    )
    return page, settings["identity"]


def _page(template: str, script: str, *styles: str, **values: Any) -> str:
    """The page's policy lets it run this one script and load nothing."""
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    style, page = asset(*STYLES, "page.css", *styles), environment().get_template(template)
    return page.render(values, style=Markup(style), script=Markup(script), script_hash=script_hash)
