"""The data that the report's script unpacks, within one size limit.

A parcel is JSON, gzipped and in base64. That makes room for 100,000 accounts, and leaves no player's text where a
browser could take it for markup. Pictures and activity come in small parcels, which are unpacked when they are wanted.
"""

import base64
import gzip
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import msgspec
import polars as pl

from playtell.cases.activity import activity_of, past_names
from playtell.cases.files import Entry, Finding
from playtell.findings import Findings
from playtell.logs import Labels
from playtell.pictures import Picture
from playtell.questions import QUESTIONS, OpenAnswer
from playtell.report.appeals import redactions
from playtell.report.markup import as_json
from playtell.runner import in_threads, together

_MB = 1_000_000
_ALL_BYTES, _LABEL_BYTES, _QUEUE_BYTES = 9.5 * _MB, 3 * _MB, 1.5 * _MB
_RESERVED_BYTES = 2.5 * _MB
"""For pictures, however many accounts there are."""
_MOST_ACCOUNTS, _MOST_LEADS, _MOST_LABELS = 250_000, 20_000, 500_000
_MOST_PICTURED, _PICTURED_AT_ONCE, _PICTURED_OF_AN_ENTRY = 2_000, 500, 5
_MOST_ACTIVE = 3_000
_ALL_MESSAGES, _MOST_MESSAGES, _MESSAGES_ON_REQUEST = 24_000, 50, 5_000
_SHARE_OF_A_SUSPECT = 2
"""Of the messages, where any other account has one."""
_A_PARCEL = 50
_SHRINK_MARGIN = 0.95
_FAST_COMPRESSION = 3


def parcels(findings: Findings, asked: Sequence[str]) -> dict[str, str]:
    """By name. The accounts that were `asked` for come first, and lose nothing to the limit."""
    queue, is_asked = findings.queue, pl.col("account").is_in(asked)
    about_asked = pl.col("accounts").list.eval(pl.element().is_in(asked)).list.any()
    leads = queue.leads.filter((pl.row_index() < _MOST_LEADS) | about_asked)
    entries = [*queue.entries(leads), *queue.entries(queue.nearest_misses(asked))]
    entries.sort(key=lambda entry: not any(set(asked).intersection(each.accounts) for each in entry[0].findings))
    whole, verdicts = leads.height == queue.leads.height, findings.verdicts
    packed = {"labels": _labels(findings.labels)}
    packed["queue"], count = _fitted(
        lambda count: {"entries": [entry for entry, _ in entries[:count]], "whole": whole and count == len(entries)},
        len(entries),
        _QUEUE_BYTES,
    )
    everyone = pl.concat([verdicts.filter(is_asked), verdicts.filter(~is_asked).head(_MOST_ACCOUNTS)])
    packed["accounts"], count_of_accounts = _accounts(findings, everyone, _room(packed) - _RESERVED_BYTES)

    active = everyone.head(min(count_of_accounts, _MOST_ACTIVE + len(asked)))
    activity, drawn = together(
        partial(_activity, findings, active, is_asked), partial(_pictures, findings, entries[:count], asked)
    )
    order, pictures = drawn
    # Evidence comes before the activity of all but the first accounts.
    packed |= _numbered("activity", activity[:1], _room(packed))
    packed |= _numbered("pictures", pictures, _room(packed))
    packed |= _numbered("activity", activity[1:], _room(packed), first=1)
    return packed | {"index": _packed({"pictured": order, "size": _A_PARCEL})}


def _room(packed: dict[str, str]) -> float:
    return _ALL_BYTES - sum(map(len, packed.values()))


def _numbered(name: str, parts: Sequence[str], room: float, first: int = 0) -> dict[str, str]:
    ends = accumulate(map(len, parts))
    return {f"{name}-{at}": part for at, (part, end) in enumerate(zip(parts, ends, strict=True), first) if end <= room}


def _accounts(findings: Findings, rows: pl.DataFrame, room: float) -> tuple[str, int]:
    """By column, with verdicts and causes as numbers."""
    names, total = list(findings.answers), findings.verdicts.height
    causes = pl.concat([rows[f"{name}_cause"].drop_nulls().unique() for name in names]).unique().sort()
    rows = rows.select(
        "account",
        "reports",
        pl.col("verdict", *names).to_physical(),
        *((pl.col(f"{name}_score") * 100).round().cast(pl.Int16, strict=False) for name in names),
        *(pl.col(f"{name}_cause").cast(pl.Enum(causes)).to_physical() for name in names),
    )
    named = findings.names.filter(pl.col("name") != pl.col("account"))
    further = [named, *map(past_names, findings.sources[:1])]
    if findings.labels:
        label = pl.coalesce("label", pl.when("banned").then(pl.lit("banned")))
        further.append(findings.labels.rows.select("account", label))
    for each in further:
        rows = rows.join(each, on="account", how="left", maintain_order="left")
    rows = rows.select(column for column in rows if column.count())
    beyond = {
        name: findings.tables[table]
        .head(_MOST_LEADS)
        .select("account", "sessions", "flagged", "review", "chance")
        .rows()
        for name in names
        if (table := QUESTIONS[name].by_account) in findings.tables
    }
    rest = {"causes": causes.to_list(), "total": total, "beyondChance": beyond}
    return _fitted(lambda count: {"columns": _by_column(rows.head(count)), **rest}, rows.height, room)


def _activity(findings: Findings, accounts: pl.DataFrame, is_asked: pl.Expr) -> list[str]:
    of_interest = pl.col("entry").is_not_null() | (pl.col("reports") > 0)
    share = pl.when(of_interest).then(_SHARE_OF_A_SUSPECT).otherwise(1)
    messages = pl.when(is_asked).then(_MESSAGES_ON_REQUEST)
    wanted = accounts.select(
        "account",
        whole=is_asked,
        messages=messages.otherwise((share * _ALL_MESSAGES // share.sum()).clip(upper_bound=_MOST_MESSAGES)),
    )
    files = activity_of(findings.sources[0], wanted).drop("account")
    return [_packed(msgspec.Raw(some.write_json())) for some in files.iter_slices(_A_PARCEL)]


def _pictures(
    findings: Findings, entries: list[tuple[Entry, list[int]]], asked: Sequence[str]
) -> tuple[list[int], list[str]]:
    """The findings that have evidence, by their numbers, and its parcels. No ring crowds out the other suspects."""
    each = [
        (finding, place, rank)
        for entry, places in entries
        for rank, (finding, place) in enumerate(zip(entry.findings, places, strict=True))
    ]

    def lateness(number: int) -> tuple[bool, ...]:
        finding, _, rank = each[number]
        return set(asked).isdisjoint(finding.accounts), bool(finding.settled), rank >= _PICTURED_OF_AN_ENTRY

    order = sorted(range(len(each)), key=lateness)[:_MOST_PICTURED]
    chosen = [each[number][:2] for number in order]
    drawn = list(zip((finding for finding, _ in chosen), _illustrated(findings, chosen), strict=True))
    hidden = redactions(findings.sources, drawn)
    evidence = [{"pictures": own, "redactions": texts} for (_, own), texts in zip(drawn, hidden, strict=True)]
    return order, [_packed(evidence[start : start + _A_PARCEL]) for start in range(0, len(evidence), _A_PARCEL)]


def _illustrated(findings: Findings, chosen: list[tuple[Finding, int]]) -> Iterable[list[Picture]]:
    places = defaultdict(list)
    for finding, place in chosen:
        places[finding.question].append(place)

    def of_question(question: str) -> dict[int, list[Picture]]:
        answer, own, drawn = findings.answers[question], places[question], dict[int, list[Picture]]()
        assert isinstance(answer, OpenAnswer), "pictures are drawn while the runner is open"
        for some in (own[start : start + _PICTURED_AT_ONCE] for start in range(0, len(own), _PICTURED_AT_ONCE)):
            drawn.update(zip(some, answer.illustrate(answer.rows[some]), strict=True))
        return drawn

    pictures = dict(zip(places, in_threads(of_question, places), strict=True))
    return (pictures[finding.question][place] for finding, place in chosen)


def _labels(labels: Labels | None) -> str:
    """All the labels given, as a labels file would hold them, or null where they do not fit."""
    if labels is None:
        return _packed({"account": []})
    rows = labels.as_table()
    if rows.height > _MOST_LABELS:
        return _packed(None)
    parcel = _packed(_by_column(rows if (rows["group"] != rows["account"]).any() else rows.drop("group")))
    return parcel if len(parcel) <= _LABEL_BYTES else _packed(None)


def _fitted(content: Callable[[int], Any], count: int, room: float) -> tuple[str, int]:
    """The parcel of as many of `count` items as there is room for, and their number."""
    while len(parcel := _packed(content(count))) > room and count:
        count = int(count * _SHRINK_MARGIN * room / len(parcel))
    return parcel, count


def _by_column(rows: pl.DataFrame) -> msgspec.Raw:
    return msgspec.Raw(rows.select(pl.all().implode()).write_ndjson())


def _packed(content: Any) -> str:
    return base64.b64encode(gzip.compress(as_json(content), _FAST_COMPRESSION, mtime=0)).decode()
