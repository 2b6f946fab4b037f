"""Is a program playing?"""

from dataclasses import replace
from typing import Any

import polars as pl

from playtell.learning.calibration import hidden_share
from playtell.prose import listed
from playtell.questions.base import ACCOUNT, Answer, Decisions, Grouping, Question, is_suspect
from playtell.scorers import Job
from playtell.signals.shared.components import joined_by_marks

SMALLEST_RING = 3
_FEWEST_TO_ESTIMATE = 10
_SHARE = (
    "About {estimate:.1%} of the accounts with a score are bots ({low:.1%} to {high:.1%}), "
    "not counting kinds that the labels lack."
)
_PUBLISHED = ("forest", "logistic", "knn", "svm", "bayes", "tree", "rules", "kmeans", "best")


def _with_rings_and_labels(job: Job, answer: Answer, against: pl.DataFrame) -> Answer:
    rows = answer.rows
    if not job.partial:
        rows = rows.update(_rings(rows.filter(is_suspect()).select("account"), against), on="account")
    if not job.labels:
        return replace(answer, rows=rows)
    rows = rows.update(job.labels.rows.select("account", "label"), on="account")
    typical = pl.col("score").filter(pl.col("label").ne_missing("bot")).median()
    bot_like = is_suspect() & (pl.col("score") >= pl.col("score").filter(pl.col("label") == "bot").quantile(0.25))
    bot_like |= pl.col("verdict") == "flagged"
    doubts = {
        "match no account in the logs": job.labels.rows.join(rows, on="account", how="anti").sort("account"),
        "say human, but the account looks like a bot": rows.filter(bot_like, label="human"),
        "say bot, but the account looks more human than most": rows.filter(pl.col("score") < typical, label="bot"),
    }
    doubts = {doubt: found for doubt, found in doubts.items() if found.height and not job.partial}
    notes = [f"Labels that {doubt}: {listed(found['account'].to_list())}." for doubt, found in doubts.items()]
    figures = {} if job.partial else _share_of_bots(rows)
    if share := figures.get("share_of_bots"):
        notes.insert(0, _SHARE.format(**share))
    table = [found.select("account", "label", doubt=pl.lit(doubt)) for doubt, found in doubts.items()]
    return replace(
        answer,
        rows=rows,
        notes=answer.notes + notes,
        figures=figures,
        tables={"doubtful_labels": pl.concat(table)} if table else {},
    )


def _share_of_bots(rows: pl.DataFrame) -> dict[str, Any]:
    """Of the accounts with a score. A ban's siblings count by their own play."""
    if "owners_score" in rows.columns:
        played = pl.max_horizontal(pl.col("^.*_score$").exclude("owners_score"))
        rows = rows.with_columns(score=pl.when(pl.col("owners_score").is_null()).then("score").otherwise(played))
    rows = rows.drop_nulls("score")
    said = pl.col("label").replace("cheater", None)
    listed, unlisted = (rows.filter(said.eq_missing(label))["score"].to_numpy() for label in ("bot", None))
    if len(listed) < _FEWEST_TO_ESTIMATE or not len(unlisted):
        return {}
    shares = (round((len(listed) + share * len(unlisted)) / rows.height, 4) for share in hidden_share(listed, unlisted))
    return {"share_of_bots": dict(zip(("estimate", "low", "high"), map(float, shares), strict=True))}


def _rings(suspects: pl.DataFrame, against: pl.DataFrame) -> pl.DataFrame:
    """Suspects that share marks behave as one program. Rings are numbered from 1, in the order of `suspects`."""
    if suspects.height < SMALLEST_RING or "marks" not in against.columns:
        return suspects
    nodes = suspects.with_row_index("node")
    marks = nodes.join(against.select("account", "marks"), on="account").select("node", "marks").explode("marks")
    first = pl.when(pl.len().over("group") >= SMALLEST_RING).then(pl.col("node").min().over("group"))
    return nodes.with_columns(group=joined_by_marks(nodes.height, marks)).select("account", ring=first.rank("dense"))


QUESTION = Question(
    "bots",
    "Is a program playing?",
    ACCOUNT,
    [
        "playtell.scorers.classifier:Classifier",
        "playtell.scorers.tells:Tells",
        "playtell.scorers.counts:Counts",
        "playtell.scorers.siblings:Siblings",
    ],
    needs="chat, profiles, pointer, keys, movement, actions or per-account features",
    label="bot",
    columns={"label": pl.String, "ring": pl.UInt32},
    group=Grouping("ring", "ring"),
    decisions=Decisions("A bot", "Human", keys="bh"),
    by_signal=True,
    finish=_with_rings_and_labels,
    published=dict.fromkeys(_PUBLISHED, "playtell.papers.bots:PublishedBots"),
    evaluation="playtell.evaluation.bots:evaluate",
)
