"""A case file as plain data. `report/static/casefile.js` shows it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec import Struct

from playtell.pictures import accounts_in
from playtell.prose import Reason, in_agreement, reason
from playtell.questions import QUESTIONS, Question, taught

Row = Mapping[str, Any]
"""Of an answer, or as the service stores it."""

_WHO = ("account", "other", "account_a", "account_b")


class Session(Struct):
    session: str
    verdict: str
    score: float | None
    reasons: list[Reason]
    """Only the first."""


class Finding(Struct, omit_defaults=True):
    """What one question holds against an account or a pair. A run of sessions is one, told by its worst."""

    question: str
    accounts: list[str]
    verdict: str
    score: float | None
    reasons: list[Reason]
    sessions: list[Session] = []
    facts: dict[str, Any] = {}
    signals: dict[str, float | None] = {}
    pictures: list[Any] = []
    tag: str | None = None
    """Of its `Harm`."""
    settled: str | None = None
    """Why it needs no decision: banned, labelled human, cleared, confirmed, or the state of its case."""
    new: bool = False
    """It was no suspect in the scan that was given as the previous one."""
    rank: int | None = None
    """By urgency, among a scan's findings."""
    case: int | None = None
    """Its number in the service."""


class Group(Struct):
    key: str
    question: str
    size: int
    """In accounts."""


class Entry(Struct, omit_defaults=True):
    """A row of the queue: a player or a group, with the most urgent finding first."""

    findings: list[Finding]
    group: Group | None = None


class Verdict(Struct, omit_defaults=True):
    """One question's answer about one account."""

    verdict: str
    score: float | None = None
    cause: str | None = None
    """Why it is `unknown`, or what else has to be known about it."""
    history: list[tuple[float, float]] = []
    """Times and scores."""


class CaseFile(Struct):
    account: str
    names: list[str]
    """Other than its latest."""
    label: str | None
    verdicts: dict[str, Verdict]
    findings: list[Finding]


def wording() -> dict[str, dict[str, Any]]:
    """What a page has to know of each question."""
    return {
        name: {
            "asks": each.asks,
            "part": each.subject.part,
            "group": each.group and each.group.noun,
            "decisions": each.decisions,
            "references": each.references,
            "label": each.label,
            "taught": each is taught(),
        }
        for name, each in QUESTIONS.items()
    }


def runs_in(rows: Iterable[Row]) -> list[list[Row]]:
    """One account's rows of one question, worst first, gathered into findings."""
    runs = defaultdict(list)
    for place, row in enumerate(rows):
        runs[(row["run"], row.get("settled")) if row.get("run") else place].append(row)
    return list(runs.values())


def finding_of(question: str, run: Sequence[Row], **known: Any) -> Finding:
    """`question` may be one that is no longer installed."""
    worst, declared = run[0], QUESTIONS.get(question)
    return Finding(
        question,
        [worst[column] for column in _WHO if column in worst],
        worst["verdict"],
        worst["score"],
        _grounds(worst),
        [Session(row["session"], row["verdict"], row["score"], _grounds(row)[:1]) for row in run if "session" in row],
        {name: worst[name] for name in _facts(declared) if worst.get(name) is not None},
        signal_scores(worst),
        **known,
    )


def signal_scores(row: Row) -> dict[str, float | None]:
    return {name.removesuffix("_score"): value for name, value in row.items() if name.endswith("_score")}


def accounts_named(findings: Iterable[Finding]) -> set[str]:
    """For findings whose pictures are plain data."""
    named: set[str] = set()
    for each in findings:
        references = QUESTIONS[each.question].references if each.question in QUESTIONS else ()
        reasons = [*each.reasons, *(said for session in each.sessions for said in session.reasons)]
        named.update(each.accounts, accounts_in(each.pictures), *(said["accounts"] for said in reasons))
        named.update(each.facts[name] for name in references if name in each.facts)
    return named


def _grounds(row: Row) -> list[Reason]:
    """Release 0.1.0 stored sentences alone."""
    if "grounds" in row:
        return list(map(in_agreement, row["grounds"] or ()))
    return [reason("{}", said.removesuffix(".")) for said in row["reasons"]]


def _facts(question: Question | None) -> list[str]:
    shown_elsewhere = ("label", question and question.group and question.group.column)
    return [*(name for name in (question.columns if question else ()) if name not in shown_elsewhere), "match", "basis"]
