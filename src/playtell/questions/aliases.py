"""Which accounts are one person?"""

from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from playtell.prose import stated
from playtell.questions.base import PAIR, Answer, Decisions, Grouping, Harm, Question, is_suspect

if TYPE_CHECKING:
    from playtell.scorers import Job

NEAREST = 10


def _with_evaders(job: "Job", answer: Answer, against: pl.DataFrame) -> Answer:
    rows, (a, b) = answer.rows, map(pl.col, PAIR.key)
    if job.options.like is not None:
        rows = rows.filter(a == job.options.like).filter((pl.int_range(pl.len()) < NEAREST) | is_suspect())
    if job.labels:
        bans = job.labels.rows.filter("banned")["account"].implode()
        evading = is_suspect() & (a.is_in(bans) != b.is_in(bans))
        new, old = pl.when(a.is_in(bans)).then(b).otherwise(a), pl.when(a.is_in(bans)).then(a).otherwise(b)
        link = "is linked to" if "logins" in answer.signals else "plays like"
        said = stated(f"Likely ban evasion: {{account}} {link} {{account}}, which is banned", accounts=[new, old])
        if "logins" in answer.signals:
            gone = stated(
                "{account} is linked to {account}, which is banned, but was last seen before it", accounts=[new, old]
            )
            said = pl.when(_last_seen(job, new) < _last_seen(job, old)).then(gone).otherwise(said)
        grounds = pl.when(evading).then(
            pl.concat_list(said, pl.col("grounds").list.head(1), pl.col("grounds").list.slice(1).list.tail(1))
        )
        rows = rows.with_columns(evader=pl.when(evading).then(new), grounds=grounds.otherwise("grounds"))
    return replace(answer, rows=rows)


def _last_seen(job: "Job", account: pl.Expr) -> pl.Expr:
    from playtell.signals.logins import logins_of

    seen = logins_of(job.data).accounts
    return account.replace_strict(seen["account"], seen["last"], default=None)


QUESTION = Question(
    "aliases",
    "Are these two the same person?",
    PAIR,
    ["playtell.scorers.identity.logins.scorer:AliasesAndLogins"],
    needs="logins, chat, pointer, keys, movement or actions",
    after=["bots"],
    columns={"person": pl.Int64, "evader": pl.String},
    references=["evader"],
    group=Grouping("person", "person"),
    decisions=Decisions("Same person", "Different people"),
    harms=[Harm(3, "ban evasion", pl.col("evader").is_not_null()), Harm(0)],
    finish=_with_evaders,
    published={"confusion": "playtell.papers.confusion:Confusion"},
    evaluation="playtell.evaluation.aliases:evaluate",
)
