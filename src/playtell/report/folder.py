"""The output folder of a scan."""

import json

from playtell.evaluation import Comparison
from playtell.files import PathLike, staged_folder
from playtell.findings import Findings


def write_findings(findings: Findings, out: PathLike) -> None:
    with staged_folder(out) as scratch:
        for question in findings.answers:
            rows = findings.frame(question)
            assert rows is not None
            rows.write_csv(scratch / f"{question}.csv")
            rows.write_parquet(scratch / f"{question}.parquet")
        (scratch / "summary.json").write_text(json.dumps(findings.summary, indent=2))


def write_evaluation(comparisons: list[Comparison], out: PathLike) -> None:
    with staged_folder(out) as scratch:
        for number, comparison in enumerate(comparisons, 1):
            comparison.rows.write_csv(scratch / f"{comparison.question}-{number}.csv")
