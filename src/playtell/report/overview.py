"""A scan's summary in words, for the report's first page and for the terminal."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import polars as pl

from playtell.findings import Findings
from playtell.logs import Lines, skipped_sentences
from playtell.options import REVIEW_FACTOR
from playtell.questions import PAIR, QUESTIONS, VERDICTS, Question
from playtell.report.suspects import STANDINGS, names_of, subjects
from playtell.report.text import LONGEST_NAME, counted, number, shortened

SIMULATED = "This data is simulated. No real player appears in it, and it says nothing about accuracy on real logs."
NEVER_EXAMINED = "playtell does not look for these. A clear verdict says nothing about them."
_BASES = {
    "measured": "measured on known innocents",
    "extrapolated": "extrapolated from too few known innocents to measure it",
    "estimated": "estimated, not measured",
}
_TOP_SUSPECTS = 3
_NEAREST = 10
_NAMED_FILES = 3
_MOST_SENTENCES = 20
_LONGEST_SENTENCE = 1000


@dataclass(frozen=True)
class Suspect:
    position: int
    title: str
    verdict: str
    score: float
    reasons: list[str]


@dataclass(frozen=True)
class Found:
    question: str
    wording: Question
    verdicts: dict[str, int]
    standings: dict[str, int]
    signals: list[str]
    budget: str
    notes: list[str]
    top: list[Suspect]
    like: str | None
    """The account whose nearest others were asked for. `top` then lists them, suspects or not."""

    @property
    def headline(self) -> str:
        if self.like is not None:
            return f"The accounts that play most like {shortened(self.like, LONGEST_NAME)}"
        if self.verdicts["unknown"] == sum(self.verdicts.values()):
            return "Too little data to say"
        noun = f"{'new ' if self.settled else ''}suspect {self.wording.subject.noun}"
        return counted(self.standings["new"], noun) if self.standings["new"] else f"No {noun}s"

    @property
    def settled(self) -> str:
        """The suspects on which somebody has already decided."""
        counts = {"already banned": self.standings["banned"], "labelled human": self.standings["human"]}
        return " and ".join(f"{count:,} {words}" for words, count in counts.items() if count)


@dataclass(frozen=True)
class Read:
    table: str
    rows: int
    files: str
    mapping: str


@dataclass(frozen=True)
class Overview:
    simulated: str
    accounts: int
    method: str
    read: list[Read]
    lines: Lines
    skipped: list[str]
    notes: list[str]
    found: list[Found]
    not_examined: dict[str, str]


def overview(findings: Findings, rankings: dict[str, pl.DataFrame]) -> Overview:
    """`rankings` holds each question's `ranked` rows."""
    summary = findings.summary
    return Overview(
        simulated=SIMULATED if summary.get("simulated") else "",
        accounts=summary["accounts"],
        method=summary["method"],
        read=_read(summary, findings.labels),
        lines=Lines(**summary["lines"]),
        skipped=_bounded(skipped_sentences(summary["skipped"])),
        notes=_bounded(summary["notes"]),
        found=[_found(findings, question, rows) for question, rows in rankings.items()],
        not_examined=summary["not_examined"] | {"wallhacks and X-ray": NEVER_EXAMINED},
    )


def _read(summary: dict[str, Any], labels: pl.DataFrame | None) -> list[Read]:
    heights = summary["tables"] | ({} if labels is None else {"labels": labels.height})
    by_table = defaultdict(list, {table: [] for table in heights})
    for file in summary["files"]:
        by_table[file["table"]].append(file)
    read = []
    for table, files in by_table.items():
        paths = list(dict.fromkeys(file["path"] for file in files))
        named = ", ".join(paths) if len(paths) <= _NAMED_FILES else f"{len(paths):,} files, {paths[0]} to {paths[-1]}"
        if formats := sorted({file["format"] for file in files if "format" in file}):
            named += f" ({', '.join(formats)})"
        renamed = dict.fromkeys(f"{theirs} → {ours}" for file in files for theirs, ours in file["columns"].items())
        rows = heights.get(table, sum(file["rows"] for file in files))
        read.append(Read(table, rows, *_bounded([named, ", ".join(renamed)])))
    return read


def _found(findings: Findings, question: str, rows: pl.DataFrame) -> Found:
    summary, wording = findings.summary["questions"][question], QUESTIONS[question]
    rate = findings.summary["false_alarms"]
    basis = _BASES[summary["basis"]]
    like = findings.summary.get("like") if wording.subject == PAIR else None
    top = rows.with_row_index("_at")
    if like is None:
        top = (
            top.filter(_standing="new")
            .filter(pl.col(QUESTIONS[question].subject.key[0]).is_first_distinct())
            .head(_TOP_SUSPECTS)
        )
    else:
        top = top.drop_nulls("score").head(_NEAREST)
    return Found(
        question,
        wording,
        verdicts={verdict: summary[verdict] for verdict in VERDICTS},
        standings=dict.fromkeys(STANDINGS, 0) | dict(rows["_standing"].value_counts().iter_rows()),
        signals=summary["signals"],
        budget=(
            f"The budget is 1 innocent {wording.subject.counted_per} in {number(1 / rate)} at flagged and 1 in "
            f"{number(1 / (rate * REVIEW_FACTOR))} at review; the rate is {basis}."
        ),
        notes=_bounded(summary["notes"]),
        like=like and str(names_of(findings, [like]).get(like, like)),
        top=[
            Suspect(
                row["_at"],
                _title(findings, question, row),
                row["verdict"],
                row["score"],
                _bounded(row["reasons"] or []),
            )
            for row in top.iter_rows(named=True)
        ],
    )


def _title(findings: Findings, question: str, row: dict[str, Any]) -> str:
    accounts = [row[column] for column in subjects(question)]
    names = names_of(findings, accounts)
    who = " and ".join(str(names.get(account) or shortened(account, LONGEST_NAME)) for account in accounts)
    return f"{who}, session {shortened(row['session'], LONGEST_NAME)}" if "session" in row else who


def _bounded(sentences: list[str]) -> list[str]:
    shown = [shortened(sentence, _LONGEST_SENTENCE) for sentence in sentences[:_MOST_SENTENCES]]
    more = len(sentences) - len(shown)
    return [*shown, f"And {more:,} more, listed in summary.json."] if more else shown
