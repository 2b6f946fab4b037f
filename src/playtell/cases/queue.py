"""Whom to look at first."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, product
from typing import Any

import polars as pl

from playtell.cases.files import Entry, Finding, Group, Row, finding_of, runs_in
from playtell.logs import Labels
from playtell.questions import ACCOUNT, PAIR, QUESTIONS, Answer, Question, is_suspect, taught
from playtell.signals import Dataset
from playtell.signals.events import column_or_null
from playtell.signals.reports import weighed

FLAG = 2
"""In levels of harm."""
NEAREST_PAIRS = 10
NO_REPORTS = pl.DataFrame(schema={"account": pl.String, "reports": pl.UInt32, "weight": pl.Float64})

_open = pl.col("settled").is_null()


def urgency(harm: Any, is_flagged: Any, score: Any) -> Any:
    """Of expressions in Polars or SQL. A score counts for up to a level."""
    return harm + FLAG * is_flagged + score


def harm_of_group(accounts: Any) -> Any:
    """Up to half a level."""
    return 0.5 - 0.5 / accounts


def reported_in(data: Dataset, answers: Mapping[str, Answer]) -> pl.DataFrame:
    """Each `account` that players have reported, with the number and the `weight` of their `reports`."""
    if "reports" not in data.logs.tables:
        return NO_REPORTS
    persons = [
        answer.rows.select(account=end, person=group_of(QUESTIONS[name], answer.rows)).drop_nulls()
        for name, answer in answers.items()
        if QUESTIONS[name].subject == PAIR
        for end in PAIR.key
    ]
    return weighed(data, pl.concat(persons).unique() if persons else None).accounts.select(NO_REPORTS.columns)


def harm_of(question: Question, rows: pl.DataFrame, reported: pl.DataFrame) -> pl.DataFrame:
    """Each row's `harm` and `tag`. Players' reports, by their `weight` against an `account`, add up to a level."""
    harms = [each for each in question.harms if each.when is None or {*each.when.meta.root_names()} <= {*rows.columns}]
    cases = [(pl.when(True if each.when is None else each.when), each) for each in harms]
    weight = pl.max_horizontal(
        pl.col(column).replace_strict(reported["account"], reported["weight"], default=0.0, return_dtype=pl.Float64)
        for column in subjects(question)
    )
    # Reports are against the bots that players see, and must not bury a network's banker among them.
    rows = rows.with_columns(_group=group_of(question, rows))
    weight = pl.when(pl.col("_group").is_null()).then(weight).otherwise(weight.max().over("_group"))
    level = pl.coalesce(*(when.then(float(each.level)) for when, each in cases), 1.0)
    tag = pl.coalesce(*(when.then(pl.lit(each.tag or "")) for when, each in cases), pl.lit("")).replace("", None)
    return rows.with_columns(harm=level + weight / (1 + weight), tag=tag).select("harm", "tag")


def subjects(question: Question) -> list[str]:
    """The columns of the accounts that a finding is about."""
    return PAIR.key if question.subject == PAIR else ACCOUNT.key


def with_part_as_session(question: Question, rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(session=question.subject.part) if question.subject.part else rows


def group_of(question: Question, rows: pl.DataFrame) -> pl.Expr:
    return column_or_null(rows, question.group.column).cast(pl.String) if question.group else pl.lit(None, pl.String)


@dataclass(frozen=True)
class Queue:
    answers: Mapping[str, Answer]
    leads: pl.DataFrame
    """A row for each suspect or settled row of an answer, in the queue's order: its `entry`, own `rank`, `question`,
    `place` in the answer, `accounts`, `verdict`, `score`, `tag`, `settled`, `new`, and any `group` with its `size`."""

    @classmethod
    def of(cls, answers: Mapping[str, Answer], labels: Labels | None, reported: pl.DataFrame) -> "Queue":
        leads = pl.concat(_leads(QUESTIONS[name], each.rows, labels, reported) for name, each in answers.items())
        sizes = leads.explode("accounts").group_by("group").agg(size=pl.col("accounts").n_unique())
        sizes = sizes.drop_nulls().filter(pl.col("size") > 1)
        leads = leads.join(sizes, on="group", how="left", maintain_order="left")
        group, size = pl.when(pl.col("size").is_not_null()).then("group"), pl.col("size").fill_null(1)
        own = urgency(
            pl.col("harm") + harm_of_group(size),
            (pl.col("verdict") == "flagged").cast(int),
            pl.col("score").fill_null(0),
        )
        leads = leads.with_columns(group=group, urgency=own).sort(
            _open, "urgency", descending=True, maintain_order=True
        )
        who = pl.struct("group", pl.when(pl.col("group").is_null()).then(pl.col("accounts").list.first()))
        leads = leads.with_row_index("rank").with_columns(entry=pl.col("rank").min().over(who).rank("dense") - 1)
        return cls(answers, leads.sort("entry", "rank").drop("urgency", "harm"))

    @property
    def waiting(self) -> pl.DataFrame:
        """The leads on which nobody has decided."""
        return self.leads.filter(_open)

    def nearest_misses(self, accounts: Sequence[str]) -> pl.DataFrame:
        """Further leads for these accounts' files: the highest scores that are no finding, of each question."""
        parts = [self.leads.clear()]
        for name, account in product(self.answers, accounts):
            ends = pl.col(subjects(QUESTIONS[name]))
            rows = self.answers[name].rows.with_row_index("place").filter(pl.any_horizontal(ends == account))
            rows = rows.filter(~pl.col("place").is_in(self.leads.filter(question=name)["place"].implode()))
            rows = rows.drop_nulls("score").head(NEAREST_PAIRS if QUESTIONS[name].subject == PAIR else 1)
            parts.append(rows.select("place", question=pl.lit(name)))
        misses = pl.concat(parts, how="diagonal_relaxed").unique(["question", "place"], maintain_order=True)
        return misses.with_columns(entry=self.leads.height + pl.row_index())

    def entries(self, leads: pl.DataFrame) -> Iterator[tuple[Entry, list[int]]]:
        """Those of some of the leads, without pictures. With each, its findings' places in their answers."""
        rows = {}
        for (question,), some in leads.partition_by("question", as_dict=True).items():
            answer = self.answers[question].rows.drop("reasons")[some["place"]]
            answer = with_part_as_session(QUESTIONS[question], answer)
            rows[question] = dict(zip(some["place"], answer.to_dicts(), strict=True))
        merged = (rows[lead["question"]][lead["place"]] | {"lead": lead} for lead in leads.iter_rows(named=True))
        for _, own in groupby(merged, lambda row: row["lead"]["entry"]):
            runs = _runs(list(own))
            lead = runs[0][0]["lead"]
            group = Group(lead["group"], lead["question"], lead["size"]) if lead["group"] else None
            yield Entry(list(map(_finding, runs)), group), [run[0]["lead"]["place"] for run in runs]


def _runs(rows: list[Row]) -> list[list[Row]]:
    def with_own_run(row: Row) -> Row:
        return {**row, "run": row.get("run") and (row["lead"]["question"], row["account"], row["run"])}

    return runs_in(map(with_own_run, rows))


def _finding(run: list[Row]) -> Finding:
    lead = run[0]["lead"]
    new = any(row["lead"]["new"] for row in run)
    return finding_of(lead["question"], run, tag=lead["tag"], settled=lead["settled"], rank=lead["rank"], new=new)


def _leads(question: Question, rows: pl.DataFrame, labels: Labels | None, reported: pl.DataFrame) -> pl.DataFrame:
    said = column_or_null(rows, "settled")
    rows = rows.with_row_index("place").filter(is_suspect() | said.is_not_null())
    accounts, settled = pl.col(subjects(question)).cast(pl.String), [said]
    if labels:
        banned = labels.rows.filter("banned")["account"].implode()
        settled.append(pl.when(pl.all_horizontal(accounts.is_in(banned))).then(pl.lit("banned")))
        if question is taught():
            settled.append(pl.when(accounts.is_in(labels.accounts("human").implode())).then(pl.lit("labelled human")))
    alone = pl.format("pair-{}", "place") if question.subject == PAIR else pl.lit(None, pl.String)
    return rows.select(
        "place",
        pl.col("verdict").cast(pl.String),
        pl.col("score").cast(pl.Float64),
        question=pl.lit(question.name),
        accounts=pl.concat_list(accounts),
        settled=pl.coalesce(settled),
        new="new" if "new" in rows.columns else False,
        group=pl.lit(f"{question.name}-") + pl.coalesce(group_of(question, rows), alone),
    ).hstack(harm_of(question, rows, reported))
