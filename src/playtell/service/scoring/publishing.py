"""From an answer to each account's stored finding."""

from collections import defaultdict
from typing import Any

import polars as pl
import sqlalchemy as sa

from playtell.questions import PAIR, QUESTIONS, VERDICTS, OpenAnswer, is_suspect, taught
from playtell.service.keeping import MOST_SUSPECTS
from playtell.service.scoring.queueing import lapse_cases, raise_cases
from playtell.service.scoring.rounds import PLACE, Round, Row
from playtell.service.store.database import MOST_PARAMETERS, Connection, Database
from playtell.service.store.schema import THE_HOLDING, findings, holdings


def publish(db: Database, scored: Round, question: str, answer: OpenAnswer | None) -> None:
    """With no answer, the question is unknown for these accounts."""
    worst, suspects = _by_account(answer, scored.ids) if answer else (None, {})
    published: set[int] = set()
    for some in scored.ids.iter_slices(MOST_PARAMETERS):
        rows = [] if worst is None else worst.join(some, on="account_id", how="semi").to_dicts()
        with db.write() as connection:
            ids = _replaceable(connection, scored, question, some["account_id"].to_list())
            connection.execute(findings.delete().where(findings.c.question == question, findings.c.account_id.in_(ids)))
            new = [
                {"account_id": key, "question": question} | scored.columns(row, suspects.get(key, []))
                for row in rows
                if (key := row["account_id"]) in ids
            ]
            if new:
                connection.execute(findings.insert(), new)
            if question == taught().name and not scored.provisional:
                _rescore_newer(connection, ids, scored.at)
        published |= ids
    standing = raise_cases(db, scored, answer, suspects, published) if answer else set()
    lapse_cases(db, scored, question, published, standing)


def mark_scored(db: Database, held: pl.DataFrame) -> None:
    """Rows that were filed after `held` was read are still unscored."""
    then = sa.bindparam("then", type_=sa.BigInteger)
    statement = holdings.update().where(THE_HOLDING, holdings.c.scored < then).values(scored=then)
    changed = held.filter(pl.col("filed") > pl.col("scored")).select(number="account_id", of="table_name", then="filed")
    for some in changed.iter_slices(MOST_PARAMETERS):
        with db.write() as connection:
            connection.execute(statement, some.to_dicts())


def _by_account(answer: OpenAnswer, ids: pl.DataFrame) -> tuple[pl.DataFrame, dict[int, list[Row]]]:
    """Each account's worst verdict, and its suspect rows. A pair counts for both of its accounts."""
    rows = answer.rows.drop("label", strict=False).with_row_index(PLACE)
    if QUESTIONS[answer.question].subject == PAIR:
        sides = [{"account_a": "account", "account_b": "other"}, {"account_b": "account", "account_a": "other"}]
        rows = pl.concat([rows.rename(side) for side in sides], how="diagonal")
        rows = rows.sort(PLACE).unique(["account", "other"], keep="first", maintain_order=True)
    rows = rows.join(ids, on="account").sort(pl.col("verdict").cast(pl.Enum(VERDICTS)), PLACE)
    worst = rows.unique("account_id", keep="first").select("account_id", "verdict", "score")
    suspects = defaultdict(list)
    listed = rows.filter(is_suspect()).filter(pl.int_range(pl.len()).over("account_id") < MOST_SUSPECTS)
    for row in listed.to_dicts():
        suspects[row.pop("account_id")].append(row)
    return worst, suspects


def _replaceable(connection: Connection, scored: Round, question: str, ids: list[int]) -> set[int]:
    """A refresh replaces any finding. Rescoring leaves a refresh's suspects, and what a later refresh has seen."""
    if not scored.provisional:
        return set(ids)
    firm = findings.c.verdict.in_(["flagged", "review"]) & ~findings.c.provisional
    seen_all = ~findings.c.provisional & (findings.c.scored >= _last_arrival(findings.c.account_id))
    own = findings.c.question == question, findings.c.account_id.in_(ids)
    return set(ids) - set(connection.scalars(sa.select(findings.c.account_id).where(*own, firm | seen_all)))


def _rescore_newer(connection: Connection, ids: set[int], started: float) -> None:
    """A refresh has just replaced verdicts that rested on later events than it read."""
    newer = holdings.c.account_id.in_(ids), holdings.c.seen > started, holdings.c.scored == holdings.c.filed
    connection.execute(holdings.update().where(*newer).values(scored=holdings.c.filed - 1))


def _last_arrival(account_id: sa.Column[Any]) -> sa.ScalarSelect[Any]:
    return sa.select(sa.func.max(holdings.c.seen)).where(holdings.c.account_id == account_id).scalar_subquery()
