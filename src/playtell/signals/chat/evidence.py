"""What a moderator sees of a chat suspect."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

import numpy as np
import polars as pl

from playtell.pictures import Bars, Picture, Quote, Quotes
from playtell.signals.chat import network, timing
from playtell.signals.chat.redaction import names_in, redact
from playtell.signals.chat.text import shortened
from playtell.signals.events import Events
from playtell.signals.meter import number

MOST_REPEATED, IN_A_ROW = 4, 8
QUOTED_CHARACTERS = 240
LAST_DATE = 2e11
PAUSE_EDGES = (2, 5, 10, 20, 40, 60, 120, 300, 900, 3600)
PAUSE_LABELS = ("<2 s", "2 s", "5 s", "10 s", "20 s", "40 s", "1 min", "2 min", "5 min", "15 min", "1 h+")

Line = tuple[str, float | None, int]
"""A text, when it was first sent, and how often."""


@dataclass(frozen=True)
class _Digest:
    messages: int
    repeated: list[Line]
    in_a_row: list[Line]
    hours: np.ndarray
    pauses: np.ndarray


def illustrate(events: Events, suspects: Sequence[str], typical: Sequence[str]) -> dict[str, list[Picture]]:
    columns: list[str] = [column for column in ("account", "session", "time", "text") if column in events.columns]
    parts = events.by_account.map(partial(_digests, [*suspects, *typical]), columns)
    digests = {account: digest for part in parts for account, digest in part.items()}
    shown = {account: digests[account] for account in suspects if account in digests}
    if not shown:
        return {}
    ordinary = [digests[account] for account in typical if account in digests]
    names = names_in(events, (line[0] for digest in shown.values() for line in digest.repeated + digest.in_a_row))
    networks = network.surroundings(events, list(shown))
    return {
        account: [
            *_quotes(digest, names - {account.lower()}),
            *_bars(digest, ordinary),
            *([networks[account]] if account in networks else []),
        ]
        for account, digest in shown.items()
    }


def _digests(accounts: Sequence[str], rows: pl.DataFrame) -> dict[str, _Digest]:
    rows = rows.filter(pl.col("account").is_in(pl.Series(accounts, dtype=pl.String).implode()))
    if "time" not in rows.columns:
        rows = rows.with_columns(time=pl.lit(None, pl.Float64))
    return {account: _digest(own) for (account,), own in rows.partition_by("account", as_dict=True).items()}


def _digest(rows: pl.DataFrame) -> _Digest:
    def lines(chosen: pl.DataFrame) -> list[Line]:
        return list(zip(shortened(chosen["text"], QUOTED_CHARACTERS), chosen["time"], chosen["times"], strict=True))

    counted = rows.group_by("text").agg(pl.col("time").min(), times=pl.len()).filter(pl.col("times") > 1)
    # By the amount of text, so that an advert comes before "ok".
    repeated = counted.sort(
        (pl.col("times") - 1) * pl.col("text").str.len_chars().cast(pl.Int64), "text", descending=True
    )
    middle = rows.slice(max(rows.height - IN_A_ROW, 0) // 2, IN_A_ROW).with_columns(times=1)
    times, pauses = rows["time"].drop_nulls().to_numpy(), timing.pauses(rows)
    hours = np.bincount(timing.hour_of_day(times[times >= timing.FIRST_DATE]), minlength=timing.HOURS)
    bins = np.bincount(np.digitize(pauses[~np.isnan(pauses)], PAUSE_EDGES), minlength=len(PAUSE_LABELS))
    return _Digest(rows.height, lines(repeated.head(MOST_REPEATED)), lines(middle), hours, bins)


def _quotes(digest: _Digest, names: set[str]) -> list[Picture]:
    total = number(digest.messages)
    return [
        Quotes(
            title=title,
            caption=caption,
            quotes=[Quote(text, redact(text, names), _when(time), times) for text, time, times in lines],
        )
        for title, caption, lines in (
            ("Repeated messages", f"Word for word, among its {total} messages.", digest.repeated),
            ("Messages in a row", f"{len(digest.in_a_row)} of its {total} messages.", digest.in_a_row),
        )
        if lines
    ]


def _when(time: float | None) -> str:
    if time is None:
        return ""
    if timing.FIRST_DATE <= time < LAST_DATE:
        return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%d %H:%M:%S")
    return f"{time:,.1f} s"


def _bars(digest: _Digest, ordinary: list[_Digest]) -> list[Picture]:
    def shares(counts: list[np.ndarray]) -> list[float]:
        each = [count / count.sum() for count in counts if count.any()]
        return np.mean(each, axis=0).round(4).tolist() if each else []

    hours = [str(hour) for hour in range(timing.HOURS)]
    return [
        Bars(title=title, labels=list(labels), own=shares([own]), other=shares(others), axis=axis)
        for title, axis, labels, own, others in (
            ("Messages by hour", "hour of the day (UTC)", hours, digest.hours, [d.hours for d in ordinary]),
            ("Pauses between messages", "pause, from", PAUSE_LABELS, digest.pauses, [d.pauses for d in ordinary]),
        )
        if own.any()
    ]
