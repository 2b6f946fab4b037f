"""Which accounts are one person?"""

from dataclasses import replace

import polars as pl

from playtell.prose import stated
from playtell.questions.base import PAIR, Answer, Decisions, Grouping, Harm, Question, is_suspect
from playtell.scorers import Job
from playtell.signals.logins import logins_of

NEAREST = 10


def _with_evaders(job: Job, answer: Answer, against: pl.DataFrame) -> Answer:
    rows, (a, b) = answer.rows, map(pl.col, PAIR.key)
    if job.options.like is not None:
        rows = rows.filter(a == job.options.like).filter((pl.int_range(pl.len()) < NEAREST) | is_suspect())
    if not job.labels:
        return replace(answer, rows=rows)
    bans = job.banned.implode()
    beside_a_ban = is_suspect() & (a.is_in(bans) != b.is_in(bans))
    new, old = pl.when(a.is_in(bans)).then(b).otherwise(a), pl.when(a.is_in(bans)).then(a).otherwise(b)
    linked = pl.concat(rows.filter(beside_a_ban).select(PAIR.key).get_columns())
    if linked.is_empty():
        return replace(answer, rows=rows.with_columns(evader=pl.lit(None, pl.String)))
    spans = _spans(job, linked)

    def was_gone_before(moment: str) -> pl.Expr:
        """By every table that has times for both."""
        says = [_seen(each, new, "last") < _seen(each, old, moment) for each in spans]
        return pl.concat_list(says).list.min().fill_null(False)

    link = f"{{account}} {'is linked to' if 'logins' in answer.signals else 'plays like'} {{account}}, which is banned"
    wordings = [
        (was_gone_before("first"), f"{link}, but was gone before that one came"),
        (was_gone_before("last"), f"{link}, but was last seen before it"),
        (pl.col("verdict") == "flagged", f"Likely ban evasion: {link}"),
        (pl.lit(True), f"Possible ban evasion: {link}"),
    ]
    said = pl.coalesce(pl.when(when).then(stated(wording, accounts=[new, old])) for when, wording in wordings)
    grounds = pl.concat_list(said, pl.col("grounds").list.head(1), pl.col("grounds").list.slice(1).list.tail(1))
    rows = rows.with_columns(
        evader=pl.when(beside_a_ban & ~was_gone_before("first")).then(new),
        grounds=pl.when(beside_a_ban).then(grounds).otherwise("grounds"),
    )
    return replace(answer, rows=rows)


def _spans(job: Job, accounts: pl.Series) -> list[pl.DataFrame]:
    """When each `account` was `first` and `last` seen: at play, and in any logins."""
    played = job.data.sessions_played(accounts).group_by("account").agg(first=pl.min("start"), last=pl.max("end"))
    return [played, logins_of(job.data).accounts] if job.data.has("logins") else [played]


def _seen(spans: pl.DataFrame, account: pl.Expr, moment: str) -> pl.Expr:
    return account.replace_strict(spans["account"], spans[moment], default=None, return_dtype=pl.Float64)


QUESTION = Question(
    "aliases",
    "Are these two the same person?",
    PAIR,
    ["playtell.scorers.identity.logins:AliasesAndLogins"],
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
