"""A scan's summary in words, for the report and for the terminal."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import polars as pl

from playtell.cases.files import Entry, Finding, accounts_named
from playtell.findings import Findings
from playtell.logs import Lines, skipped_sentences
from playtell.options import REVIEW_FACTOR
from playtell.prose import counted, sentence
from playtell.questions import PAIR, QUESTIONS, VERDICTS, Question
from playtell.report.text import LONGEST_NAME, Name, abridged, called
from playtell.signals.meter import number

SIMULATED = "This data is simulated. No real player appears in it, and it says nothing about accuracy on real logs."
NEVER_EXAMINED = "playtell does not look for these. A clear verdict says nothing about them."
_BASES = {
    "measured": "measured on known innocents",
    "extrapolated": "extrapolated from too few known innocents to measure it",
    "estimated": "estimated, not measured",
}
_TOP_SUSPECTS = 5
_NAMED_MEMBERS = 2
_NAMED_FILES = 3
_MOST_SENTENCES = 20
_LONGEST_SENTENCE = 1000


@dataclass(frozen=True)
class Suspect:
    title: str
    verdict: str
    score: float | None
    kinds: list[str]
    reason: str


@dataclass(frozen=True)
class QuestionSummary:
    question: str
    wording: Question
    verdicts: dict[str, int]
    signals: list[str]
    basis: str
    budget: str
    notes: list[str]


@dataclass(frozen=True)
class Read:
    table: str
    rows: int
    files: str
    mapping: str


@dataclass(frozen=True)
class Overview:
    simulated: str
    headline: str
    scope: str
    top: list[Suspect]
    method: str
    read: list[Read]
    lines: Lines
    skipped: list[str]
    notes: list[str]
    found: list[QuestionSummary]
    not_examined: dict[str, str]


def overview(findings: Findings) -> Overview:
    summary = findings.summary
    period = " to ".join(dict.fromkeys(summary["period"] or ()))
    return Overview(
        simulated=SIMULATED if summary.get("simulated") else "",
        headline=_headline(findings),
        scope=f"{counted(summary['accounts'], 'account')} examined" + (f", {period}" if period else ""),
        top=_top(findings),
        method=summary["method"],
        read=what_was_read(summary["tables"], summary["files"]),
        lines=Lines(**summary["lines"]),
        skipped=_bounded(skipped_sentences(summary["skipped"])),
        notes=_bounded(summary["notes"]),
        found=[_found(summary, question) for question in findings.answers],
        not_examined=summary["not_examined"] | {"wallhacks and X-ray": NEVER_EXAMINED},
    )


def what_was_read(heights: dict[str, int], all_files: list[dict[str, Any]]) -> list[Read]:
    by_table: dict[str, list[dict[str, Any]]] = defaultdict(list, {table: [] for table in heights})
    for file in all_files:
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


def _headline(findings: Findings) -> str:
    if (like := findings.summary.get("like")) is not None:
        return f"The accounts that play most like {_names(findings, {like})[like]}"
    entries = findings.queue.waiting.unique("entry")
    groups = entries["group"].count()
    counts = [counted(count, noun) for count, noun in ((entries.height - groups, "player"), (groups, "group")) if count]
    if counts:
        new = findings.queue.waiting.filter("new")["entry"].n_unique()
        since = f", {f'{new:,}' if new else 'none'} with something new" if findings.previous else ""
        return f"{' and '.join(counts)} to look at{since}"
    judged = any(each[verdict] for each in findings.summary["questions"].values() for verdict in VERDICTS[:3])
    return f"No {'new ' if findings.queue.leads.height else ''}suspects" if judged else "Too little data to say"


def _top(findings: Findings) -> list[Suspect]:
    """The head of the queue, with each player once."""
    queue, like = findings.queue, findings.summary.get("like")
    if like is None:
        leads, account = queue.waiting, pl.col("accounts")
        fresh = leads.explode("accounts").filter(account.is_first_distinct())["entry"].unique(maintain_order=True)
        leads = leads.filter(pl.col("entry").is_in(fresh.head(_TOP_SUSPECTS).implode()))
        leads = leads.filter(pl.col("group").is_null() | (pl.row_index().over("entry") < _NAMED_MEMBERS))
    else:
        pairs = [name for name in queue.answers if QUESTIONS[name].subject == PAIR]
        leads = pl.concat([queue.leads, queue.nearest_misses([like])], how="diagonal_relaxed")
        leads = leads.filter(pl.col("question").is_in(pairs)).sort("place").with_columns(entry="place", group=None)
    entries = [entry for entry, _ in queue.entries(leads)]
    names = _names(findings, accounts_named(each for entry in entries for each in entry.findings))
    return [_suspect(entry, names) for entry in entries]


def _suspect(entry: Entry, names: dict[str, Name]) -> Suspect:
    members = list(dict.fromkeys(str(names[account]) for each in entry.findings for account in each.accounts))
    members = members[:_NAMED_MEMBERS]
    more = entry.group.size - len(members) if entry.group else 0
    title = f"{', '.join(members)} and {more:,} more" if more else " and ".join(members)
    kinds = dict.fromkeys(
        kind for each in entry.findings for kind in (each.new and "new", each.tag, each.question) if kind
    )
    return Suspect(
        title, entry.findings[0].verdict, entry.findings[0].score, list(kinds), _first_reason(entry.findings[0], names)
    )


def _first_reason(finding: Finding, names: dict[str, Name]) -> str:
    for said in finding.reasons:
        named = said | {"accounts": [str(names[account]) for account in said["accounts"]]}
        return abridged(f"{sentence(named)}.", _LONGEST_SENTENCE)
    return ""


def _names(findings: Findings, accounts: set[str]) -> dict[str, Name]:
    own = findings.names.filter(pl.col("account").is_in(list(accounts)))
    named = called(findings.names.join(own, on="name", how="semi").select("account", "name").rows())
    return {account: Name(abridged(account, LONGEST_NAME), "") for account in accounts} | named


def _found(summary: dict[str, Any], question: str) -> QuestionSummary:
    own, wording, rate = summary["questions"][question], QUESTIONS[question], summary["false_alarms"]
    return QuestionSummary(
        question,
        wording,
        verdicts={verdict: own[verdict] for verdict in VERDICTS},
        signals=own["signals"],
        basis=own["basis"],
        budget="These are the team's own rules, so no false-alarm rate is claimed."
        if wording.declared
        else (
            f"The budget is 1 innocent {wording.subject.counted_per} in {number(1 / rate)} at flagged and 1 in "
            f"{number(1 / (rate * REVIEW_FACTOR))} at review; the rate is {_BASES[own['basis']]}."
        ),
        notes=_bounded(own["notes"]),
    )


def _bounded(sentences: list[str]) -> list[str]:
    shown = [abridged(sentence, _LONGEST_SENTENCE) for sentence in sentences[:_MOST_SENTENCES]]
    more = len(sentences) - len(shown)
    return [*shown, f"And {more:,} more, listed in summary.json."] if more else shown
