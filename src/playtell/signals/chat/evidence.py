"""What a moderator sees of a chat suspect."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from playtell.pictures import Bars, Picture, Quote, Quotes, mention
from playtell.signals.chat import network, timing
from playtell.signals.chat.groups import MOST_MESSAGES, spaced
from playtell.signals.chat.text import copy_keys
from playtell.signals.chat.transcript import quoted, when
from playtell.signals.events import Events, Learned, column_or_null, rows_of, run_offsets
from playtell.signals.meter import Meter, number
from playtell.signals.shared.segments import only, owners, ranges, tally

MOST_REPEATED, IN_A_ROW, MOST_COPIERS = 4, 8, 4
OFTEN_COPIED = 0.1
"""Of its messages."""
PAUSE_EDGES = (2, 5, 10, 20, 40, 60, 120, 300, 900, 3600)
PAUSE_LABELS = ("<2 s", "2 s", "5 s", "10 s", "20 s", "40 s", "1 min", "2 min", "5 min", "15 min", "1 h+")


@dataclass(frozen=True)
class _Digest:
    messages: int
    repeated: list[Quote]
    in_a_row: list[Quote]
    keys: np.ndarray
    """Of the messages that are compared with others', by which copies are found."""
    hours: np.ndarray
    pauses: np.ndarray


class MessagePictures(Meter):
    def illustrate(
        self, events: Events, learned: Learned, suspects: Sequence[str], typical: Sequence[str]
    ) -> dict[str, list[Picture]]:
        columns = events.present("account", "session", "time", "text")
        parts = events.by_account.map(partial(_digests, pl.Series([*suspects, *typical], dtype=pl.String)), columns)
        digests = {account: digest for part in parts for account, digest in part.items()}
        shown = {account: digests[account] for account in suspects if account in digests}
        if not shown:
            return {}
        ordinary = [digests[account] for account in typical if account in digests]
        usual = _shares([digest.hours for digest in ordinary]), _shares([digest.pauses for digest in ordinary])
        networks = network.surroundings(events, list(shown))
        copies = _copies(events, columns, shown)
        return {
            account: [
                *copies.get(account, []),
                *_quotes(digest),
                *_bars(digest, *usual),
                *([networks[account]] if account in networks else []),
            ]
            for account, digest in shown.items()
        }


def _digests(accounts: pl.Series, rows: pl.DataFrame) -> dict[str, _Digest]:
    rows = rows_of(accounts, None, rows)
    offsets = run_offsets(rows, "account")
    sizes, rows = np.diff(offsets), rows.with_columns(column_or_null(rows, "time", pl.Float64), owner=owners(offsets))
    counted = rows.group_by("owner", "text").agg(pl.col("time").min(), times=pl.len()).filter(pl.col("times") > 1)
    # By the amount of text, so that an advert comes before "ok".
    amount = (pl.col("times") - 1) * pl.col("text").str.len_chars().cast(pl.Int64)
    repeated = _quotes_by_owner(counted.sort(amount, "text", descending=True).group_by("owner").head(MOST_REPEATED))
    middles = ranges(offsets[:-1] + (sizes - IN_A_ROW).clip(0) // 2, sizes.clip(max=IN_A_ROW))
    in_a_row = _quotes_by_owner(rows[middles].with_columns(times=1))
    times, pauses = rows["time"].to_numpy(), timing.pauses(rows)
    hours = tally(
        timing.hour_of_day(np.nan_to_num(times)), offsets, timing.HOURS, only(times, times >= timing.FIRST_DATE)
    )[0]
    bins = tally(np.digitize(pauses, PAUSE_EDGES), offsets, len(PAUSE_LABELS), pauses)[0]
    compared, runs = spaced(offsets, MOST_MESSAGES)
    keys = np.split(copy_keys(rows["text"].gather(compared)), runs[1:-1])
    return {
        account: _Digest(int(sizes[owner]), repeated[owner], in_a_row[owner], keys[owner], hours[owner], bins[owner])
        for owner, account in enumerate(rows["account"].gather(offsets[:-1]))
    }


def _copies(events: Events, columns: list[str], digests: dict[str, _Digest]) -> dict[str, list[Picture]]:
    """For those that often send what others do, the most widely sent of those texts from each of a few accounts."""
    wanted = pl.Series(np.unique(np.concatenate([digest.keys for digest in digests.values()])))
    sent = events.by_account.gather(partial(_first_uses, wanted.filter(wanted != 0)), columns)
    sent = sent.with_columns(senders=pl.len().over("key")).filter(pl.col("senders") > 1)
    at_least = "At least " * (events.sizes["rows"] > MOST_MESSAGES).any()
    own = sent.filter(pl.col("account").is_in(list(digests)))
    widest = own.sort("senders", "text", descending=True).unique("account", keep="first")
    fellows = sent.filter(pl.col("key").is_in(widest["key"].implode())).sort("time", "account")
    firsts = fellows.group_by("key").head(MOST_COPIERS + 1).rows_by_key("key", named=True)
    shared, pictures = np.sort(sent["key"].to_numpy()), dict[str, list[Picture]]()
    for line in widest.iter_rows(named=True):
        keys = digests[line["account"]].keys
        if (shared.take(shared.searchsorted(keys), mode="clip") == keys).mean() >= OFTEN_COPIED:
            others = [each for each in firsts[line["key"]] if each["account"] != line["account"]][:MOST_COPIERS]
            quotes = [Quote(line["text"], when(line["time"]))]
            quotes += [Quote(each["text"], f"{when(each['time'])} by {mention(at)}") for at, each in enumerate(others)]
            caption = f"Its own comes first. {at_least}{line['senders']:,} accounts sent this text or a near copy."
            accounts = [each["account"] for each in others]
            pictures[line["account"]] = [
                Quotes(
                    title="A text that others sent too",
                    caption=caption,
                    quotes=quotes,
                    accounts=accounts,
                    names_others=True,
                )
            ]
    return pictures


def _first_uses(keys: pl.Series, rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows[spaced(run_offsets(rows, "account"), MOST_MESSAGES)[0]]
    rows = rows.with_columns(key=copy_keys(rows["text"])).filter(pl.col("key").is_in(keys.implode()))
    return quoted(rows.unique(["account", "key"], keep="first")).select("account", "key", "text", "time")


def _quotes_by_owner(rows: pl.DataFrame) -> dict[int, list[Quote]]:
    quotes = defaultdict(list)
    for owner, text, time, times in quoted(rows).select("owner", "text", "time", "times").rows():
        quotes[owner].append(Quote(text, when(time), times))
    return quotes


def _quotes(digest: _Digest) -> list[Picture]:
    total = number(digest.messages)
    return [
        Quotes(title=title, caption=caption, quotes=quotes)
        for title, caption, quotes in (
            ("Repeated messages", f"Word for word, among its {total} messages.", digest.repeated),
            ("Messages in a row", f"{len(digest.in_a_row)} of its {total} messages.", digest.in_a_row),
        )
        if quotes
    ]


def _shares(counts: list[np.ndarray]) -> list[float]:
    each = [count / count.sum(dtype=float) for count in counts if count.any()]
    return np.mean(each, axis=0).round(4).tolist() if each else []


def _bars(digest: _Digest, usual_hours: list[float], usual_pauses: list[float]) -> list[Picture]:
    hours = [str(hour) for hour in range(timing.HOURS)]
    return [
        Bars(title=title, labels=list(labels), own=_shares([own]), other=usual, axis=axis)
        for title, axis, labels, own, usual in (
            ("Messages by hour", "hour of the day (UTC)", hours, digest.hours, usual_hours),
            ("Pauses between messages", "pause, from", PAUSE_LABELS, digest.pauses, usual_pauses),
        )
        if own.any()
    ]
