"""Rows of logins as each account's visits and the identifiers that it used, which leave the pass only as hashes."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from playtell.logs import TABLES
from playtell.logs.values.identifiers import forms
from playtell.logs.values.times import DAY
from playtell.signals.dataset import Dataset
from playtell.signals.events import column_or_null, numbered, run_offsets
from playtell.signals.shared.segments import offsets_of, owners

IDENTIFIERS = TABLES["logins"].personal
NETWORKS = ("near", "wide")
LONGEST_VISIT = DAY
"""A logout that comes later than this belongs to a login that the logs lack."""
BREAK = 6 * 3600
"""Seconds away that part two sittings."""
FEWEST_IN_A_CROWD = 5
_FAILED = r"fail|denied|invalid|reject|refus|block|error|wrong|incorrect|attempt"
"""Whoever tries a stolen or guessed password is not the account's owner."""

_number, _time, _event = pl.col("number"), pl.col("time"), pl.col("event")


class Spans(NamedTuple):
    """Stretches of time in order, those of each account together."""

    first: np.ndarray
    size: np.ndarray
    """For each account, the position of its first stretch and how many it has."""
    start: np.ndarray
    end: np.ndarray


@dataclass(frozen=True)
class Logins:
    accounts: pl.DataFrame
    """Sorted by `account`, whose position is its *number*. It has `logins`, and with times: when it was seen `first`
    and `last`, the seconds `online`, and whether most of its visits are `closed` by a logout.

    An account of several sittings is cut in the middle, as if it had gone on under a new name: its `later` logins
    follow a `pause`."""
    visits: Spans
    uses: dict[str, pl.DataFrame]
    """By kind of identifier, a row for each account's `number` and `key`, in the order of first use: on how many
    `logins`, `later` ones and `days`. Addresses also have the keys of their `NETWORKS`."""

    def uses_of(self, kind: str, numbers: list[int] | None = None) -> pl.DataFrame:
        """The `uses` of a kind, or of one of `NETWORKS`: everyone's, or those of some accounts."""
        uses = self.uses["address" if kind in NETWORKS else kind]
        uses = uses if numbers is None else uses.filter(_number.is_in(numbers))
        if kind not in NETWORKS:
            return uses.drop(NETWORKS, strict=False)
        uses = uses.select(_number, "logins", "later", "days", key=kind).drop_nulls("key")
        totals = [pl.col("logins", "later").sum(), pl.col("days").max()]
        # In slices: a hash table of all the rows would take more memory than the rest of a scan.
        merged = (rows.group_by(_number, "key", maintain_order=True).agg(totals) for rows in _whole_accounts(uses))
        return pl.concat([uses.clear(), *(rows.select(uses.columns) for rows in merged)])

    def holdings(self, kind: str) -> pl.DataFrame:
        """The same with each key's number of `holders`."""
        uses = self.uses_of(kind)
        return uses.with_columns(holders=_counts(uses["key"].to_numpy()))


def _whole_accounts(uses: pl.DataFrame, rows: int = 500_000) -> list[pl.DataFrame]:
    offsets = run_offsets(uses, "number")
    cuts = np.unique(offsets[np.searchsorted(offsets, np.r_[np.arange(0, len(uses), rows), len(uses)])])
    return [uses[first:end] for first, end in pairwise(cuts)]


def _counts(keys: np.ndarray) -> np.ndarray:
    _, which, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts.astype(np.uint32)[which]


def is_crowded(holdings: pl.DataFrame, most_holders: int) -> pl.Expr:
    """That of a proxy, a school or a café: many accounts use it, or most of a small server's."""
    holders, accounts = pl.col("holders"), len(run_offsets(holdings, "number")) - 1
    return (holders > most_holders) | ((holders >= FEWEST_IN_A_CROWD) & (2 * holders > accounts))


def shared_identifiers(data: Dataset, most_holders: int) -> pl.DataFrame:
    """`account`, `kind`, `key`, `holders` and `days`, for the identifiers that a few accounts share and no crowd."""
    schema = {"account": pl.String, "kind": pl.String, "key": pl.UInt64, "holders": pl.UInt32, "days": pl.UInt32}
    found = [pl.DataFrame(schema=schema)]
    for kind in logins_of(data).uses if data.has("logins") else ():
        held = logins_of(data).holdings(kind)
        held = held.filter(pl.col("holders") > 1, ~is_crowded(held, most_holders))
        accounts = logins_of(data).accounts["account"].gather(held["number"])
        found.append(held.with_columns(account=accounts, kind=pl.lit(kind)).select(*schema))
    return pl.concat(found).sort("account", maintain_order=True)


def logins_of(data: Dataset) -> Logins:
    return data.once("logins", lambda: _assembled(data.events("logins").by_account.map(_read)))


class _Part(NamedTuple):
    accounts: pl.DataFrame
    visits: pl.DataFrame
    uses: dict[str, pl.DataFrame]


def _assembled(parts: list[_Part]) -> Logins:
    accounts = pl.concat(part.accounts for part in parts)
    accounts = accounts.with_columns(place=offsets_of(accounts["visits"].to_numpy())[:-1])
    numbers = (accounts["account"].rank("ordinal") - 1).cast(pl.UInt32)
    before = offsets_of(np.array([part.accounts.height for part in parts]))
    uses = {
        kind: pl.concat(
            part.uses[kind].with_columns(number=numbers[first:].gather(part.uses[kind]["number"]))
            for part, first in zip(parts, before.tolist(), strict=False)
        )
        for kind in parts[0].uses
    }
    accounts = accounts.sort("account")
    place, count = (accounts.drop_in_place(name).cast(pl.Int64).to_numpy().copy() for name in ("place", "visits"))
    start, end = (np.concatenate([part.visits[name].to_numpy() for part in parts]) for name in ("start", "end"))
    return Logins(accounts, Spans(place, count, start, end), uses)


def _read(rows: pl.DataFrame) -> _Part:
    rows = rows.with_columns(column_or_null(rows, "time", pl.Float64), column_or_null(rows, "event"))
    offsets = run_offsets(rows, "account")
    accounts = rows.select("account")[offsets[:-1]].with_row_index("number")
    rows = rows.with_columns(number=owners(offsets).astype(np.uint32))
    rows = rows.filter(~_event.str.contains(_FAILED).fill_null(False))
    if rows["session"].n_unique() > 1:
        rows = rows.sort(_number, _time, "row")
    visits = _visits(rows)
    spans = visits.group_by(_number).agg(
        visits=pl.len(),
        first=pl.col("start").min(),
        last=pl.col("end").max(),
        online=(pl.col("end") - pl.col("start")).sum(),
        closed=pl.col("closed").mean() > 0.5,
    )
    accounts = accounts.join(spans, "number", "left", maintain_order="left")
    accounts = accounts.join(_middles(visits), "number", "left", maintain_order="left")
    rows = rows.with_columns(later=(_time >= accounts["cut"].gather(rows["number"])).fill_null(False))
    rows = rows.with_columns(counted=_event.ne_missing("logout"))
    totals = rows.group_by(_number).agg(
        logins=pl.col("counted").sum(), later=(pl.col("later") & pl.col("counted")).sum()
    )
    accounts = accounts.join(totals, "number", "left", maintain_order="left").drop("number", "cut")
    accounts = accounts.with_columns(
        pl.col("visits", "logins", "later").fill_null(0), pl.col("closed").fill_null(False)
    )
    uses = {kind: _uses(rows, kind) for kind in IDENTIFIERS if kind in rows.columns}
    return _Part(accounts, visits.select("start", "end"), uses)


def _visits(rows: pl.DataFrame) -> pl.DataFrame:
    """A login lasts until the logout that follows it. Without one, as after a crash, only its moment is known."""
    worded = _event.is_in(["login", "logout"])
    rows = rows.select(_number, _time, _event).drop_nulls("time")
    if not rows.select(worded.all()).item():
        rows = rows.filter(worded.fill_null(True) | ~worded.any().over(_number))
    leaves = _event.eq_missing("logout")
    closed = ~leaves & leaves.shift(-1) & (_number == _number.shift(-1)) & (_time.shift(-1) - _time <= LONGEST_VISIT)
    rows = rows.with_columns(closed=closed.fill_null(False))
    rows = rows.with_columns(start=_time, end=pl.when("closed").then(_time.shift(-1)).otherwise(_time))
    return rows.filter(~pl.col("closed").shift(fill_value=False))


def _middles(visits: pl.DataFrame) -> pl.DataFrame:
    pauses = visits.select(
        _number, cut="start", pause=pl.col("start") - pl.col("end").shift(), own=_number == _number.shift()
    )
    return (
        pauses.filter("own", pl.col("pause") >= BREAK).group_by(_number).agg(pl.col("cut", "pause").get(pl.len() // 2))
    )


def _uses(rows: pl.DataFrame, kind: str) -> pl.DataFrame:
    rows = rows.select(_number, "later", "counted", value=kind, day=_time // DAY).drop_nulls("value")
    place, values = numbered(rows["value"])
    keys = forms(kind, values).select(pl.when(pl.all().is_not_null()).then(pl.all().hash())).rename({"own": "key"})
    rows = rows.hstack(keys[place]).drop_nulls("key")
    return rows.group_by(_number, "key", maintain_order=True).agg(
        *(pl.col(name).first() for name in NETWORKS if name in keys.columns),
        logins=pl.col("counted").sum(),
        later=(pl.col("later") & pl.col("counted")).sum(),
        days=pl.col("day").drop_nulls().n_unique(),
    )
