"""Which accounts work as one operation, and who collects?"""

from dataclasses import replace

import polars as pl

from playtell.learning.fusion import Fusion
from playtell.questions.base import ACCOUNT, Answer, Decisions, Grouping, Question, is_suspect
from playtell.scorers import Job
from playtell.signals.shared.components import joined_by_marks


def _with_networks(job: Job, answer: Answer, against: pl.DataFrame) -> Answer:
    rows = answer.rows.drop("_role", "_funnel", strict=False)
    if len(answer.signals) < len(job.data.signals):
        linked = pl.concat([job.data.exempt, *map(job.data.accounts_in, answer.signals)])
        rows = rows.filter(pl.col("account").is_in(linked.implode()))
    if "marks" in against.columns:
        rows = rows.update(_members(answer.rows, against.select("account", "marks").explode("marks")), on="account")
    return replace(answer, rows=rows)


def _members(rows: pl.DataFrame, marks: pl.DataFrame) -> pl.DataFrame:
    """Suspects that share marks are one network, with its buyers. They are numbered from 1 in the order of `rows`."""
    if "_funnel" in rows.columns:
        rows = rows.with_columns(role=pl.when(pl.col("_funnel").is_in(marks["marks"].implode())).then("_role"))
        marks = pl.concat([marks, rows.drop_nulls("role").select("account", marks="_funnel")])
    members = rows.filter(is_suspect() | (pl.col("role") == "buyer")).select("account", "role").with_row_index("node")
    group = joined_by_marks(members.height, members.join(marks, on="account").select("node", "marks"))
    network = pl.col("node").min().over("group").rank("dense")
    return members.with_columns(group=group).select("account", "role", network=network)


QUESTION = Question(
    "networks",
    "Which accounts work as one operation?",
    ACCOUNT,
    ["playtell.scorers.graphs:Graphs"],
    needs="trades or logins",
    tables=["trades", "logins"],
    fusion=Fusion("max"),
    after=["bots"],
    columns={"network": pl.UInt32, "role": pl.String},
    group=Grouping("network", "network"),
    decisions=Decisions("One operation", "Innocent"),
    finish=_with_networks,
    evaluation="playtell.evaluation.networks:evaluate",
)
