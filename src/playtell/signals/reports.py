"""Players' reports, weighed by their reporters' records. They order a queue, and no scorer reads them."""

from dataclasses import dataclass

import polars as pl

from playtell.logs import TABLES
from playtell.signals.dataset import Dataset
from playtell.signals.logins import shared_identifiers
from playtell.signals.registry import Signal
from playtell.signals.shared.components import joined_by_marks

SIGNAL = Signal(TABLES["reports"])

PRIOR_REPORTS = 4
"""A reporter starts as if he had made this many reports, upheld as often as everyone's are."""
MOST_HOLDERS = 100
"""Of an address or a device, for its reporters to count as one."""
BURST_SECONDS = 300
SMALLEST_BURST = 3
"""So many reporters of one account, each that soon after the last, were called together or saw the same moment."""

_COLUMNS = {"account": pl.String, "reporter": pl.String, "time": pl.Float64, "reason": pl.String, "session": pl.String}
_PAIR = ["account", "reporter"]


@dataclass(frozen=True)
class Reports:
    accounts: pl.DataFrame
    """Each accused `account`, weightiest first: its `reports`, `reporters`, `voices` (a brigade is one) and `weight`,
    the sum of the voices' trust."""
    each: pl.DataFrame
    """Each report, by account and its weightiest voice first: the table's columns, how many other accounts its reporter
    has `accused`, how many of those were `upheld` by a ban, his `trust`, and his `brigade` among this account's."""
    dated: bool


def weighed(data: Dataset, persons: pl.DataFrame | None = None) -> Reports:
    """By the dataset's labels. `persons` has `account` and `person`, for accounts that were found to be one person."""
    source = data.logs.tables.get("reports")
    rows = pl.DataFrame(schema=_COLUMNS)
    if source:
        given = source.frame.select(pl.selectors.by_name(_COLUMNS, require_all=False))
        rows = pl.concat([rows, data.runner.collect(given)], how="diagonal")
    rows = rows.drop_nulls(_PAIR).filter(pl.col("account") != pl.col("reporter"))
    pairs = rows.group_by(_PAIR).agg(reports=pl.len(), first=pl.col("time").min()).sort(_PAIR)
    pairs = _with_records(pairs, data).with_row_index("node")
    alike = [each for each in (data.logs.owners, persons) if each is not None]
    alike.append(shared_identifiers(data, MOST_HOLDERS).select("account", "kind", "key"))
    held = (pairs.select("node", *_PAIR).join(each, left_on="reporter", right_on="account") for each in alike)
    marks = *(each.drop("reporter") for each in held), _bursts(pairs), _campaigns(pairs)
    voice = pl.col("voice")
    pairs = pairs.with_columns(voice=joined_by_marks(pairs.height, *marks))
    pairs = pairs.with_columns(loudest=pl.col("trust").max().over(voice), crowd=pl.len().over(voice))
    pairs = pairs.sort("account", -pl.col("loudest"), voice, -pl.col("trust"), "reporter")
    opens, several = voice.is_first_distinct(), pl.col("crowd") > 1
    pairs = pairs.with_columns(opens=opens).with_columns(
        brigade=pl.when(several).then((pl.col("opens") & several).cum_sum().over("account"))
    )
    accounts = pairs.group_by("account").agg(
        pl.col("reports").sum(),
        reporters=pl.len(),
        voices=pl.col("opens").sum(),
        weight=(pl.col("loudest") * pl.col("opens")).sum().round(9),
    )
    records = pairs.select(*_PAIR, "accused", "upheld", "trust", "brigade")
    each = records.join(rows.sort("time", maintain_order=True), on=_PAIR, maintain_order="left_right")
    return Reports(accounts.sort(-pl.col("weight"), "account"), each, bool(source and source.dated))


def _with_records(pairs: pl.DataFrame, data: Dataset) -> pl.DataFrame:
    """A record leaves out the account in question, so that no ban vouches for the reports against it."""
    bans = data.logs.labels.rows.filter("banned")["account"] if data.logs.labels else pl.Series(dtype=pl.String)
    pairs = pairs.with_columns(banned=pl.col("account").is_in(bans.implode()))
    banned = pl.col("banned")
    # Until one report has been upheld, nothing says how often they are.
    usual = (banned.sum() + 1) / (pl.len() * banned.any() + PRIOR_REPORTS)
    pairs = pairs.with_columns(accused=pl.len().over("reporter") - 1, upheld=banned.sum().over("reporter") - banned)
    return pairs.with_columns(trust=(pl.col("upheld") + PRIOR_REPORTS * usual) / (pl.col("accused") + PRIOR_REPORTS))


def _bursts(pairs: pl.DataFrame) -> pl.DataFrame:
    follows = (pl.col("account") == pl.col("account").shift()) & (pl.col("first").diff() <= BURST_SECONDS)
    bursts = pairs.drop_nulls("first").sort("account", "first")
    bursts = bursts.select("node", burst=(~follows.fill_null(False)).cum_sum())
    return bursts.filter(pl.len().over("burst") >= SMALLEST_BURST)


def _campaigns(pairs: pl.DataFrame) -> pl.DataFrame:
    """Reporters who went after the same two accounts, neither of which is banned.

    Each reporter's accounts are put in order of how many reported them, where a brigade's victims stand side by side.
    So only neighbours are compared, and not all pairs of them.
    """
    account, reporter = pl.col("account"), pl.col("reporter")
    rows = pairs.filter(~pl.col("banned"))
    rows = rows.sort(reporter, pl.len().over(account), pl.col("first").min().over(account), account)
    beside = (pl.when(reporter.shift(step) == reporter).then(account.shift(step)) for step in (1, -1))
    return pl.concat(rows.select("node", account, other=other) for other in beside)
