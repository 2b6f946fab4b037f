"""Accounts that played at the same time in one session are different people, and no group may hold two of them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.signals import Dataset

WIDELY_HELD = 0.5
"""An ID that more than this share of the accounts have is a counter ("1", "2"...), unless they all met in it."""
MOST_IN_A_SESSION = 250


class Presence:
    def __init__(self, data: Dataset, sessions: Mapping[str, pl.DataFrame], accounts: pl.Series) -> None:
        """`sessions` by signal. Accounts are then known by their position in `accounts`."""
        schema = {"account": pl.String, "session": pl.String, "start": pl.Float64, "end": pl.Float64}
        given = [
            _meetings(rows, data.events(name).source.dated).select(*schema)
            for name, rows in sessions.items()
            if data.events(name).sessions_given
        ]
        visits = (
            pl.concat([pl.DataFrame(schema=schema), *given])
            .group_by("account", "session")
            .agg(pl.col("start").min().fill_null(-np.inf), pl.col("end").max().fill_null(np.inf))
            .join(accounts.to_frame("account").with_row_index("number"), on="account")
            .with_columns(pl.col("session").rank("dense").cast(pl.Int64))
            .sort("number", "session")
        )
        self._offsets = np.searchsorted(visits["number"].to_numpy(), np.arange(len(accounts) + 1))
        self._session, self._start, self._end = (visits[name].to_numpy().copy() for name in ("session", "start", "end"))

    def met(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        met = np.zeros(len(left), bool)
        if self._offsets[-1]:
            _meet(
                left.astype(np.int64), right.astype(np.int64), self._offsets, self._session, self._start, self._end, met
            )
        return met


def _meetings(sessions: pl.DataFrame, dated: bool) -> pl.DataFrame:
    """The sessions that several accounts shared, with calendar times where there are any."""
    sessions = sessions.filter(pl.col("session") != "")
    if not dated:
        lasting = (pl.col("end") - pl.col("start")).fill_null(0)
        sessions = sessions.with_columns(start="session_start", end=pl.col("session_start") + lasting)
    at_once = (pl.col("start").max() <= pl.col("end").min()).fill_null(False)
    held = sessions.group_by("session").agg(holders=pl.len(), at_once=at_once)
    widely = max(min(WIDELY_HELD * sessions["account"].n_unique(), MOST_IN_A_SESSION), 2)
    if held.filter(pl.col("holders") > widely, ~pl.col("at_once")).height:
        return sessions.clear()
    return sessions.join(held.filter(pl.col("holders") > 1), on="session", how="semi")


@kernel
def _meet(
    left: np.ndarray,
    right: np.ndarray,
    offsets: np.ndarray,
    session: np.ndarray,
    start: np.ndarray,
    end: np.ndarray,
    met: np.ndarray,
) -> None:
    for pair in range(len(left)):
        a, b = offsets[left[pair]], offsets[right[pair]]
        while a < offsets[left[pair] + 1] and b < offsets[right[pair] + 1] and not met[pair]:
            met[pair] = session[a] == session[b] and start[a] <= end[b] and start[b] <= end[a]
            if session[a] < session[b]:
                a += 1
            else:
                b += 1


def linked_groups(links: Iterable[tuple[int, int]], accounts: int, presence: Presence | None = None) -> np.ndarray:
    """Each account's group from 1, or 0, given the links from the strongest down.

    Two groups join only if most of the pairs between them are linked and none of them met, so that one link cannot
    chain two people together.
    """
    links = list(links)
    linked: dict[int, set[int]] = defaultdict(set)
    for a, b in links:
        linked[a].add(b)
        linked[b].add(a)
    group = {account: account for account in linked}
    members = {account: [account] for account in linked}
    for a, b in links:
        ours, theirs = members[group[a]], members[group[b]]
        if ours is theirs:
            continue
        between = Counter(group[other] for account in ours for other in linked[account])[group[b]]
        if 2 * between <= len(ours) * len(theirs):
            continue
        if not presence or not presence.met(np.repeat(ours, len(theirs)), np.tile(theirs, len(ours))).any():
            ours += theirs
            group |= dict.fromkeys(theirs, group[a])
    people = dict.fromkeys(group[account] for account in linked if len(members[group[account]]) > 1)
    numbers = np.zeros(accounts, np.int64)
    for number, person in enumerate(people, 1):
        numbers[members[person]] = number
    return numbers
