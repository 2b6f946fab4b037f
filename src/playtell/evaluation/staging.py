"""A user's own sessions, moved between accounts so that the truth about them is known."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import polars as pl

from playtell import progress
from playtell.logs import Logs
from playtell.questions import QUESTIONS
from playtell.questions.pipeline import ask
from playtell.scorers import Job
from playtell.scorers.identity.embeddings import fingerprinted
from playtell.scorers.identity.windows import SESSION
from playtell.signals import Dataset, Events
from playtell.signals.events import sessions_of, when_played

MOST_ROWS = 6_000_000
MOST_ACCOUNTS = 5_000
_SESSION_CLASSES = {1: "1", 2: "2 to 3", 4: "4 to 9", 10: "10 or more"}


@dataclass(frozen=True)
class Stage:
    job: Job
    tables: dict[str, pl.DataFrame]

    @classmethod
    def of(cls, job: Job, accounts: pl.Series, signals: list[str]) -> "Stage":
        return cls(job, {name: job.data.events(name).of_accounts(accounts).drop("row") for name in signals})

    @classmethod
    def sampled(cls, job: Job) -> "Stage":
        """A bounded sample of the accounts, with every signal that tells people apart."""
        signals = fingerprinted(job)
        sizes = pl.concat(job.data.events(name).sizes for name in signals).group_by("account").sum()
        bot = pl.col("account").is_in(job.accounts_labelled("bot").implode())
        sizes = sizes.filter(~bot, pl.col("rows") <= MOST_ROWS // 2)
        sizes = sizes.sort("draw", "account").head(MOST_ACCOUNTS)
        accounts = sizes.filter(pl.col("rows").cum_sum() <= MOST_ROWS)["account"]
        return job.data.once("identity stage", lambda: cls.of(job, accounts, signals))

    def sessions(self) -> pl.DataFrame:
        """`account`, `session`, its `turn` from 1 (shared by the rounds of a match) and the account's `turns`."""
        parts = (
            sessions_of(rows).select(*SESSION, "match", when=when_played(self.job.data.events(name).source.dated))
            for name, rows in self.tables.items()
        )
        sessions = pl.concat(parts).group_by(SESSION).min().with_columns(match=pl.coalesce("match", "session"))
        sessions = sessions.with_columns(pl.col("when").min().over("account", "match").fill_null(0))
        sessions = sessions.select(
            *SESSION, turn=pl.struct("when", "match").rank("dense").over("account").cast(pl.Int64)
        )
        return sessions.with_columns(turns=pl.col("turn").max().over("account")).sort(SESSION)

    def dataset(self, moves: pl.DataFrame) -> Dataset:
        """The sessions in `moves`, each under the account `to` and, if that column is there, the ID `renamed`."""
        session = pl.col("renamed" if "renamed" in moves.columns else "session")
        tables = {
            name: rows.join(moves, on=SESSION, maintain_order="left")
            .with_columns(account="to", session=session)
            .select(rows.columns)
            for name, rows in self.tables.items()
        }
        return dataset_of(self.job, tables, [name for name in tables if self.job.data.events(name).source.dated])

    def job_for(self, moves: pl.DataFrame, history: pl.DataFrame | None = None) -> Job:
        return unlabelled_job(self.job, self.dataset(moves), None if history is None else self.dataset(history))


def dataset_of(job: Job, tables: Mapping[str, pl.DataFrame], dated: Collection[str] = ()) -> Dataset:
    """`dated` names the tables that have calendar times."""
    sources = {name: Events.of(rows, name in dated).source for name, rows in tables.items()}
    return Dataset(Logs(sources), job.data.runner)


def unlabelled_job(job: Job, data: Dataset, history: Dataset | None = None) -> Job:
    """Other logs with no labels, for playtell's own method."""
    return Job(data, replace(job.options, method=None, like=None), history=history)


def default_findings(question: str, job: Job) -> pl.DataFrame:
    with progress.stage(f"Measuring {question}"):
        return ask(QUESTIONS[question], job.with_options(method=None, like=None)).rows


def owner_of(job: Job, accounts: pl.Series) -> pl.Series:
    """A name for each account's person: its listed owner, or the account itself."""
    alone, owners = "account " + accounts, job.data.logs.owners
    if owners is None:
        return alone
    listed = accounts.to_frame("account").join(owners, on="account", how="left", maintain_order="left")["owner"]
    return ("owner " + listed).fill_null(alone)


def by_sessions(rows: pl.DataFrame) -> list[tuple[str, pl.DataFrame]]:
    """All rows, then those of each class of their `sessions` column."""
    lows = list(_SESSION_CLASSES)
    ends = zip(lows, [*lows[1:], float("inf")], strict=True)
    parts = [(_SESSION_CLASSES[low], rows.filter(pl.col("sessions").is_between(low, end, "left"))) for low, end in ends]
    return [("any", rows), *((name, part) for name, part in parts if part.height)]
