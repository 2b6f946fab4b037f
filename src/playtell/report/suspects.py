"""The order in which a moderator should see the rows of an answer."""

import polars as pl

from playtell.detectors.base import KEYS
from playtell.detectors.verdicts import VERDICTS, is_suspect
from playtell.findings import Findings

ACCOUNT_COLUMNS = ("account", "account_a", "account_b", "resembles", "evader")
GROUP_COLUMNS = ("ring", "person")
_PICTURED_OF_A_GROUP = 5
_PICTURED_KNOWN = 5
_LEAST_PICTURED = 10


def ranked(findings: Findings, question: str) -> pl.DataFrame:
    """The answer's rows with their `_standing`: new suspects, then known ones, then `clear`, then `unknown`.

    A suspect is known where every account of the case is already banned or labelled a bot.
    """
    rows = findings.answers[question].rows
    accounts = [column for column in KEYS[question] if column in ACCOUNT_COLUMNS]
    known = pl.all_horizontal(pl.col(accounts).is_in(banned(findings).implode()))
    standing = pl.when(~is_suspect()).then("verdict").when(known).then(pl.lit("known")).otherwise(pl.lit("new"))
    return rows.with_columns(_standing=standing.cast(pl.Enum(["new", "known", "clear", "unknown"]))).sort(
        "_standing", pl.col("verdict").cast(pl.Enum(VERDICTS)), maintain_order=True
    )


def banned(findings: Findings) -> pl.Series:
    return pl.Series(dtype=pl.String) if findings.labels is None else findings.labels.filter("banned")["account"]


def worth_picturing(rows: pl.DataFrame, limit: int) -> list[int]:
    """Positions in `ranked` rows, most deserving first. No ring and no account crowds out the other new suspects."""
    standing, at = pl.col("_standing"), pl.col("_at")
    candidates = rows.with_row_index("_at").filter(is_suspect() | ((standing == "clear") & (at < _LEAST_PICTURED)))
    groups = [column for column in (*GROUP_COLUMNS, "account") if column in rows.columns]
    repeats = [
        (at.rank().over(standing, group) > _PICTURED_OF_A_GROUP) & pl.col(group).is_not_null() for group in groups
    ]
    enough_known = (standing == "known") & (at.rank().over(standing) > _PICTURED_KNOWN)
    later = pl.any_horizontal(standing == "clear", enough_known, *repeats)
    return candidates.sort(enough_known, later, at).head(limit)["_at"].to_list()


def with_names(rows: pl.DataFrame, names: pl.DataFrame) -> pl.DataFrame:
    """Add `_name_of_account` and its like, where a display name says more than the ID."""
    names = names.select(pl.col("account", "name").cast(pl.String)).filter(pl.col("name") != pl.col("account"))
    for column in [column for column in ACCOUNT_COLUMNS if column in rows.columns]:
        of_column = names.select(pl.col("account").alias(column), pl.col("name").alias(f"_name_of_{column}"))
        rows = rows.with_columns(pl.col(column).cast(pl.String)).join(of_column, column, "left", maintain_order="left")
    return rows
