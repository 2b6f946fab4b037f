"""Networks, measured by hiding some of the bans and looking for those accounts among the rest."""

from dataclasses import replace

import numpy as np
import polars as pl

from playtell.evaluation import Comparison
from playtell.evaluation.metrics import figures
from playtell.evaluation.staging import default_findings, owner_of
from playtell.questions import is_suspect
from playtell.scorers import Job
from playtell.scorers.graphs.bans import telling_bans
from playtell.signals.events import stable_hash

FOLDS = 3
FEWEST_BANS = 10
_FIGURES = ("recall", "false_alarm_rate", "auc", "recall_at_1pct")


def evaluate(job: Job) -> list[Comparison]:
    """Farms are not planted: that would show only that the searches find the shapes which they were written for."""
    if not job.labels:
        return []
    labels, alone = job.labels, _findings(replace(job, labels=None))
    guilty = pl.col("account").is_in(telling_bans(job).implode())
    judged = alone.filter(~pl.col("account").is_in(job.data.exempt.implode())).select("account", guilty=guilty)
    if not FEWEST_BANS <= judged["guilty"].sum() < judged.height:
        return []
    judged = judged.with_columns(fold=stable_hash(owner_of(job, judged["account"])) % FOLDS)
    held_out = []
    for fold in range(FOLDS):
        hidden = judged.filter(fold=fold)
        known = replace(labels, rows=labels.rows.join(hidden, on="account", how="anti"))
        held_out.append(_findings(replace(job, labels=known)).join(hidden, on="account", how="semi"))
    humans = judged["account"].is_in(labels.accounts("human").implode())
    if has_humans := humans.sum() >= FEWEST_BANS:
        judged = judged.filter(pl.col("guilty") | humans)
    judged = judged.join(labels.rows.select("account", "group"), on="account", how="left", maintain_order="left")
    rows = [
        {"bans_known": known, **_row(judged.join(found, on="account", maintain_order="left"))}
        for known, found in (("none", alone), ("two thirds", pl.concat(held_out)))
    ]
    notes = [
        "No account is scored with its owner's bans. Recall and false alarms are of those at review or above.",
        "A bot that was banned for its play may be in no network, and one that was banned for its trades is found "
        "again by them, so recall can err either way.",
        *([] if has_humans else ["Every account without such a ban counts as innocent, hidden mules included."]),
    ]
    return [Comparison("networks", "Networks: the default on hidden bans", pl.DataFrame(rows), notes)]


def _findings(job: Job) -> pl.DataFrame:
    return default_findings("networks", job).select("account", "score", queued=is_suspect())


def _row(rows: pl.DataFrame) -> dict[str, float]:
    guilty, scores, queued = (rows[column].to_numpy() for column in ("guilty", "score", "queued"))
    groups = rows.select(pl.coalesce("group", "account").rank("dense")).to_series().to_numpy()
    counts = {"banned": int(np.sum(guilty)), "innocent": int(np.sum(~guilty))}
    return counts | figures(guilty, scores, queued, groups, _FIGURES)
