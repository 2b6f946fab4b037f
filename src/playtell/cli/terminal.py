"""Results on standard output."""

import json
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from playtell.evaluation import Comparison
    from playtell.findings import Findings


def printable(text: str) -> str:
    """Players' text with its control characters spelled out, so that it cannot steer a terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def print_findings(findings: "Findings") -> None:
    print(json.dumps(findings.summary, indent=2))


def print_comparisons(comparisons: list["Comparison"]) -> None:
    for comparison in comparisons:
        print(
            comparison.title, comparison.rows.write_csv(separator="\t", float_precision=3), *comparison.notes, sep="\n"
        )
