"""The order in which a moderator should see the rows of an answer."""

from collections.abc import Iterable

import polars as pl

from playtell.findings import Findings
from playtell.questions import QUESTIONS, VERDICTS, is_suspect
from playtell.questions.base import finding
from playtell.report.text import Name, called, sentences

ACCOUNT_COLUMNS = ("account", "account_a", "account_b", "resembles", "evader")
GROUP_COLUMNS = ("ring", "person")
STANDINGS = ("new", "human", "banned", "clear", "unknown")
"""A suspect is new unless it is labelled human, or every account of the case is banned or labelled a bot."""
_PICTURED_OF_A_GROUP = 5
_PICTURED_OF_THE_SETTLED = 5
_LEAST_PICTURED = 10


def subjects(question: str) -> list[str]:
    """The columns of the accounts that a case is about."""
    return [column for column in QUESTIONS[question].subject.key if column in ACCOUNT_COLUMNS]


def ranked(findings: Findings, question: str) -> pl.DataFrame:
    """The answer's rows with their `_standing`, in the order of `STANDINGS`. A match's worst round stands for it."""
    rows = _with_named_reasons(findings.answers[question].rows, findings)
    accounts = pl.col(subjects(question))
    vouched_for = pl.col("label") == "human" if "label" in rows.columns else pl.lit(False)
    standing = (
        pl.when(~is_suspect())
        .then("verdict")
        .when(pl.all_horizontal(accounts.is_in(banned(findings).implode())))
        .then(pl.lit("banned"))
        .when(vouched_for)
        .then(pl.lit("human"))
        .otherwise(pl.lit("new"))
    )
    rows = rows.with_columns(_standing=standing.cast(pl.Enum(STANDINGS)))
    rows = rows.sort("_standing", pl.col("verdict").cast(pl.Enum(VERDICTS)), maintain_order=True)
    return rows.filter(~is_suspect() | finding(rows).is_first_distinct()) if "match" in rows.columns else rows


def _with_named_reasons(rows: pl.DataFrame, findings: Findings) -> pl.DataFrame:
    if "grounds" not in rows.columns or findings.names.is_empty():
        return rows
    mentions = pl.col("grounds").list.eval(pl.element().struct.field("accounts").list.len()).list.sum()
    places = rows.select((mentions > 0).arg_true()).to_series()
    grounds = rows["grounds"].gather(places).to_list()
    names = names_of(findings, (account for each in grounds for said in each for account in said["accounts"]))
    reasons = [sentences(each, names) for each in grounds]
    worded = pl.DataFrame({"_at": places, "_named": pl.Series(reasons, dtype=pl.List(pl.String))})
    rows = rows.with_row_index("_at").join(worded, on="_at", how="left", maintain_order="left")
    return rows.with_columns(reasons=pl.coalesce("_named", "reasons")).drop("_at", "_named")


def names_of(findings: Findings, accounts: Iterable[str]) -> dict[str, Name]:
    own = findings.names.filter(pl.col("account").is_in(list(accounts)))
    return called(findings.names.join(own, on="name", how="semi").select("account", "name").rows())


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
    enough_settled = standing.is_in(["human", "banned"]) & (at.rank().over(standing) > _PICTURED_OF_THE_SETTLED)
    later = pl.any_horizontal(standing == "clear", enough_settled, *repeats)
    return candidates.sort(enough_settled, later, at).head(limit)["_at"].to_list()


def with_names(rows: pl.DataFrame, names: pl.DataFrame) -> pl.DataFrame:
    """Add `_name_of_account` and its like, where a display name says more than the ID."""
    columns = [column for column in ACCOUNT_COLUMNS if column in rows.columns]
    rows = rows.with_columns(pl.col(columns).cast(pl.String))
    if not columns or names.is_empty():
        return rows
    wanted = pl.concat([rows[column] for column in columns]).implode()
    names = names.filter(pl.col("account").is_in(wanted)).filter(pl.col("name") != pl.col("account"))
    return rows.with_columns(
        pl.col(column).replace_strict(names["account"], names["name"], default=None).alias(f"_name_of_{column}")
        for column in columns
    )
