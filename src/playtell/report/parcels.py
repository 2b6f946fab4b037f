"""The data that the report's script unpacks: lists, pictures and the labels given, within one size limit.

A parcel is JSON, gzipped and in base64. That makes room for 100,000 accounts, and leaves no player's text
where a browser could take it for markup.
"""

import base64
import gzip
from collections.abc import Callable
from typing import Any

import msgspec
import polars as pl
import polars.selectors as cs

from playtell.findings import Findings
from playtell.logs import Labels
from playtell.pictures import Picture
from playtell.questions import ACCOUNT, QUESTIONS, OpenAnswer
from playtell.report import appeals
from playtell.report.markup import accounts_in, render_picture, render_pictures
from playtell.report.suspects import (
    ACCOUNT_COLUMNS,
    GROUP_COLUMNS,
    banned,
    names_of,
    subjects,
    with_names,
    worth_picturing,
)
from playtell.report.text import iso_times
from playtell.signals.redaction import Mentions

_MB = 1_000_000
_ALL_BYTES = 9 * _MB
_LABEL_BYTES = 3 * _MB
_PICTURE_BYTES = 3 * _MB
_MOST_ACCOUNTS, _MOST_OTHER_ROWS = 120_000, 20_000
_PICTURED_ACCOUNTS, _PICTURED_OTHERS = 100, 40
_MOST_LABELS = 500_000
_SHRINK_MARGIN = 0.95
_FAST_COMPRESSION = 3


def parcels(findings: Findings, rankings: dict[str, pl.DataFrame]) -> dict[str, str]:
    """By name: `labels`, and for each question its list, its pictures and its ranking of accounts."""
    packed = {"labels": _labels(findings.labels)}
    pictures = {question: _illustrated(findings, question, rows) for question, rows in rankings.items()}
    limits = {name: _MOST_ACCOUNTS if _is_by_account(name) else _MOST_OTHER_ROWS for name in rankings}
    texts = [text for name, rows in rankings.items() for text in appeals.texts_in(rows[: limits[name]], pictures[name])]
    mentions = Mentions.among(findings.sources, texts)
    lists = {}
    for question, rows in rankings.items():
        readers, room = rows.select(subjects(question)), _PICTURE_BYTES // len(rankings)
        packed[f"{question}-pictures"] = _pictures(findings, readers, pictures[question], mentions, room)
        lists[question] = appeals.with_appeals(rows, limits[question], question, mentions)
        if (by_account := findings.tables.get(QUESTIONS[question].by_account)) is not None:
            lists[QUESTIONS[question].by_account] = by_account
    counts = {name: min(rows.height, limits.get(name, _MOST_OTHER_ROWS)) for name, rows in lists.items()}
    # Shortest first, so that the longest list gets whatever room the others leave.
    for done, name in enumerate(sorted(lists, key=counts.__getitem__)):
        room = (_ALL_BYTES - sum(map(len, packed.values()))) // (len(lists) - done)
        packed[name] = _listing(findings, lists[name], counts[name], room)
    return packed


def _is_by_account(name: str) -> bool:
    return name in QUESTIONS and QUESTIONS[name].subject == ACCOUNT


def _listing(findings: Findings, rows: pl.DataFrame, count: int, room: int) -> str:
    shown = with_names(rows.head(count).drop("grounds", strict=False), findings.names)
    accounts = [column for column in ACCOUNT_COLUMNS if column in rows.columns]
    shown = iso_times(shown).with_columns(
        cs.matches("(^|_)score$").cast(pl.Float64).round(3),
        *(
            pl.col(column).is_in(banned(findings).implode()).cast(pl.UInt8).alias(f"_banned_{column}")
            for column in accounts
        ),
    )
    filled = [column.name for column in shown if column.null_count() < shown.height or column.name == "score"]
    columns = [{"key": key, "kind": _kind(key, shown.schema[key])} for key in filled if not key.startswith("_")]

    def content(count: int) -> dict[str, Any]:
        return {
            "columns": columns,
            "values": _by_column(shown.select(filled).head(count)),
            "listed": count,
            "total": rows.height,
        }

    return _fitted(content, count, room)


def _kind(column: str, dtype: pl.DataType) -> str:
    if column in ACCOUNT_COLUMNS:
        return "account"
    if column in GROUP_COLUMNS:
        return "group"
    if column in ("verdict", "score", "reasons"):
        return column
    if column.endswith("_score"):
        return "signal"
    return "number" if dtype.is_numeric() else "text"


def _illustrated(findings: Findings, question: str, rows: pl.DataFrame) -> dict[int, list[Picture]]:
    """By position in the list, the most deserving first."""
    chosen = worth_picturing(rows, _PICTURED_ACCOUNTS if _is_by_account(question) else _PICTURED_OTHERS)
    answer = findings.answers[question]
    assert isinstance(answer, OpenAnswer), "pictures are drawn while the runner is open"
    return dict(zip(chosen, answer.illustrate(rows[chosen].drop("_standing")) if chosen else [], strict=True))


def _pictures(
    findings: Findings, readers: pl.DataFrame, pictures: dict[int, list[Picture]], mentions: Mentions, room: int
) -> str:
    """For each case its `markup`, and in `appeals` the figures that each of its `readers` gets instead, by position."""
    names = names_of(findings, accounts_in(one for each in pictures.values() for one in each))

    def changes(reader: str, shown: list[Picture]) -> dict[int, str]:
        fit = (appeals.picture_for(reader, picture, mentions) for picture in shown)
        return {at: str(render_picture(one, names)) if one else "" for at, one in enumerate(fit) if one != shown[at]}

    def case(at: int, shown: list[Picture]) -> dict[str, Any]:
        changed = {column: changes(reader, shown) for column, reader in readers.row(at, named=True).items()}
        return {"markup": str(render_pictures(shown, names)), "appeals": changed}

    drawn = [(at, case(at, shown)) for at, shown in pictures.items()]
    return _fitted(lambda count: dict(drawn[:count]), len(drawn), room)


def _labels(labels: pl.DataFrame | None) -> str:
    """All the labels given, as a labels file would hold them, or null where they do not fit."""
    if labels is None:
        return _packed({"account": []})
    if labels.height > _MOST_LABELS:
        return _packed(None)
    grouped = (labels["group"] != labels["account"]).any()
    rows = Labels(labels).as_table().select("account", "label", "reason", *(["group"] if grouped else []))
    parcel = _packed(_by_column(rows))
    return parcel if len(parcel) <= _LABEL_BYTES else _packed(None)


def _fitted(content: Callable[[int], Any], count: int, room: int) -> str:
    """The parcel of as many of `count` items as there is room for."""
    while len(parcel := _packed(content(count))) > room and count:
        count = int(count * _SHRINK_MARGIN * room / len(parcel))
    return parcel


def _by_column(rows: pl.DataFrame) -> msgspec.Raw:
    return msgspec.Raw(rows.select(pl.all().implode()).write_ndjson())


def _packed(content: Any) -> str:
    return base64.b64encode(gzip.compress(msgspec.json.encode(content), _FAST_COMPRESSION, mtime=0)).decode()
