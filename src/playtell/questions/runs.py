"""The order of an account's sessions, and the suspect ones that follow each other."""

from functools import partial

import polars as pl

from playtell.questions.base import SESSION, is_suspect
from playtell.scorers.identity.windows import sessions_of, when_played
from playtell.signals import Dataset
from playtell.signals.events import rows_of

_PLAYED = {"account": pl.String, "session": pl.String, "start": pl.Float64, "end": pl.Float64}


def sessions_played(data: Dataset, accounts: pl.Series) -> pl.DataFrame:
    """`account`, `session`, and its `start` and `end` where the logs say when it was played. Earliest first."""
    parts = [pl.DataFrame(schema=_PLAYED)]
    for signal in data.signals:
        if signal.table.events and not signal.table.links:
            events = data.events(signal.name)
            timing = [name for name in ("session", "time", "session_start") if name in events.columns]
            timing = timing if "session" in timing else ["session", *timing]
            sessions = events.by_account.gather(partial(_sessions_of, accounts), ["account", *timing])
            start, lasting = when_played(events.source.dated), (pl.col("end") - pl.col("start")).fill_null(0)
            parts.append(sessions.select(*SESSION.key, start=start, end=start + lasting))
    sessions = pl.concat(parts).group_by(SESSION.key).agg(pl.col("start").min(), pl.col("end").max())
    return sessions.sort("account", "start", "session")


def _sessions_of(accounts: pl.Series, rows: pl.DataFrame) -> pl.DataFrame:
    return sessions_of(rows_of(accounts, None, rows))


def with_runs(rows: pl.DataFrame, data: Dataset) -> pl.DataFrame:
    """Number each account's `run`s of suspect sessions from 1. A clear session ends a run, unless it is a round of a
    suspect match or the logs do not say when it was played."""
    accounts = rows.filter(is_suspect())["account"].unique()
    if accounts.is_empty():
        return rows.with_columns(run=pl.lit(None, pl.UInt32))
    judged = sessions_played(data, accounts).join(rows, on=SESSION.key, maintain_order="left", suffix="_of_finding")
    match = pl.col("match") if "match" in rows.columns else pl.lit(None, pl.String)
    judged = judged.with_columns(match=match)
    in_suspect_match = pl.col("match").is_not_null() & is_suspect().any().over("account", "match")
    ends = (pl.col("verdict") == "clear") & pl.col("start").is_not_null() & ~in_suspect_match
    judged = judged.with_columns(ends=ends).with_columns(run=pl.col("ends").cum_sum().over("account"))
    runs = judged.filter(is_suspect()).select(*SESSION.key, pl.col("run").rank("dense").over("account"))
    return rows.join(runs, on=SESSION.key, how="left", maintain_order="left")
