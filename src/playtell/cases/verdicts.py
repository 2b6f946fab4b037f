"""Every account's verdicts, in the order of the queue."""

import polars as pl

from playtell.cases.queue import Queue, subjects
from playtell.prose import sentences
from playtell.questions import ACCOUNT, QUESTIONS, VERDICTS, Question
from playtell.questions.base import EXEMPT

_VERDICT = pl.Enum(VERDICTS)


def worst_by_account(question: Question, rows: pl.DataFrame) -> pl.DataFrame:
    """`account`, and the `verdict` and `score` of its worst row, with the `cause` of one that is unknown."""
    cause = pl.when(verdict="unknown").then(pl.col("reasons").list.first())
    each = pl.concat(
        rows.select(
            pl.col(column).cast(pl.String).alias("account"), pl.col("verdict").cast(_VERDICT), "score", cause=cause
        )
        for column in subjects(question)
    )
    if question.subject == ACCOUNT:
        return each
    return each.sort("verdict", -pl.col("score"), "cause", nulls_last=True).unique("account", keep="first")


def unjudged(question: Question) -> str:
    """Why an account that is in none of its rows is unknown."""
    return f"It has too little play to be judged: that takes more {question.needs}"


def verdicts_of(queue: Queue, accounts: pl.Series, exempt: pl.Series, reported: pl.DataFrame) -> pl.DataFrame:
    """Suspects in the queue's order, then the reported, then the rest by score.

    `account`, its worst `verdict` with that one's `score`, and `reports`; for each question, a column of verdicts
    under its name, with `<name>_score` and `<name>_cause`; and its first lead's `entry`, `group` and `settled`.
    """
    table, names = accounts.to_frame("account"), list(queue.answers)
    for name in names:
        worst = worst_by_account(QUESTIONS[name], queue.answers[name].rows)
        absent = pl.when(pl.col("account").is_in(exempt.implode())).then(pl.lit(EXEMPT))
        if QUESTIONS[name].declared:  # it has looked at everyone, and lists only what it found
            rest = accounts.to_frame("account").join(worst, on="account", how="anti")
            rest = rest.filter(~pl.col("account").is_in(exempt.implode()))
            worst = pl.concat([worst, rest.with_columns(verdict=pl.lit("clear", _VERDICT))], how="diagonal_relaxed")
        table = (
            table.join(worst, on="account", how="full", coalesce=True)
            .select(
                *table.columns,
                pl.col("verdict").fill_null("unknown").alias(name),
                pl.col("score").cast(pl.Float64).alias(f"{name}_score"),
                pl.when(pl.col("verdict").is_null())
                .then(absent.otherwise(pl.lit(unjudged(QUESTIONS[name]))))
                .otherwise("cause")
                .alias(f"{name}_cause"),
            )
            .with_columns(pl.col(names[: names.index(name)]).fill_null("unknown"))
        )
    # That no rule matched does not show an account to be clear.
    seen = (pl.when((pl.col(name) != "clear") | (not QUESTIONS[name].declared)).then(name) for name in names)
    verdict = pl.coalesce(pl.min_horizontal(seen), *names)
    score = pl.max_horizontal(pl.when(pl.col(name) == verdict).then(f"{name}_score") for name in names)
    table = table.with_columns(verdict=verdict, score=score)
    firsts = _by_account(queue).unique("account", keep="first").select("account", "rank", "entry", "group", "settled")
    table = table.join(firsts, on="account", how="left")
    table = table.join(reported.select("account", "reports", "weight"), on="account", how="left")
    order = "rank", -pl.col("weight"), "verdict", -pl.col("score"), "account"
    return table.sort(order, nulls_last=True).drop("rank", "weight").with_columns(pl.col("reports").fill_null(0))


def accounts_table(queue: Queue, verdicts: pl.DataFrame) -> pl.DataFrame:
    """The rows of `accounts.csv`."""
    names = list(queue.answers)
    worst = _by_account(queue).join(verdicts.select("account", "verdict").cast(pl.String), on=["account", "verdict"])
    worst = worst.sort("rank").unique("account", keep="first")
    said = [pl.DataFrame(schema={"account": pl.String, "question": pl.String, "reasons": pl.String})]
    for (name,), some in worst.partition_by("question", as_dict=True).items():
        reasons = queue.answers[name].rows.select("reasons")[some["place"]].select(sentences(pl.col("reasons")))
        said.append(some.select("account", "question").hstack(reasons))
    cause = pl.when(verdict="unknown").then(pl.coalesce(f"{name}_cause" for name in names) + ".")
    return verdicts.join(pl.concat(said), on="account", how="left", maintain_order="left").select(
        "account",
        "score",
        pl.col("verdict").cast(pl.String),
        pl.coalesce("reasons", cause),
        "question",
        pl.col(names).cast(pl.String),
        "reports",
        "group",
        "settled",
    )


def _by_account(queue: Queue) -> pl.DataFrame:
    """An account's undecided leads come before its settled ones, whatever group those are in."""
    leads = queue.leads.explode("accounts").rename({"accounts": "account"}).drop_nulls("account")
    return leads.sort(pl.col("settled").is_not_null(), maintain_order=True).with_columns(rank=pl.row_index())
