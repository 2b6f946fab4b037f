"""From an answer to stored findings, and to cases that open, change or lapse. Decided cases are left alone."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl
import sqlalchemy as sa

from playtell.cases.files import runs_in
from playtell.cases.queue import NO_REPORTS, harm_of, harm_of_group, with_part_as_session
from playtell.questions import PAIR, QUESTIONS, VERDICTS, OpenAnswer, is_suspect, taught
from playtell.service import bans, sanctions, watchlist
from playtell.service.cases import INNOCENT, PENDING, UNDECIDED, is_about_sessions, is_claimed
from playtell.service.keeping import MOST_SUSPECTS, Row, carried_into, kept_sessions
from playtell.service.store.database import MOST_PARAMETERS, Connection, Database, chunks
from playtell.service.store.schema import THE_COUNTER, cases, counters, findings, models, scores, waves
from playtell.signals.sessions import successor

PLACE = "_place"
"""A suspect's position among its answer's rows. It is not stored."""
NOTABLE_CHANGE = 0.02
"""In a score. Only then is the one before it kept."""
HOUR = 3600
CASES_AT_ONCE = 200
_PICTURED = ("other", "session", "start", "end", "verdict", "grounds")
"""The columns of a suspect row that its pictures go with."""

Subject = tuple[int, int | None]
"""An account, and the other one if the case is about a pair."""


_IN_USE = sa.select(models.c.version).where(models.c.promoted.is_not(None))
_ROLLED_BACK = sa.select(models.c.version).where(models.c.version.not_in(_IN_USE))
_IS_TENTATIVE = cases.c.provisional | cases.c.model.in_(_ROLLED_BACK)
"""Only such evidence gives way to later scoring: it was scored apart, or by a model that an admin has taken back."""
_DEPARTED = sa.select(waves.c.departed).where(waves.c.id == cases.c.wave_id).scalar_subquery()
_IN_FORCE = sa.case((cases.c.wave_id.is_(None), cases.c.decided), else_=_DEPARTED)
"""Since when. Null while a confirmation waits for its wave."""


@dataclass(frozen=True)
class Round:
    """One round of scoring: whose counters were read, by which model, when, and from which time on."""

    counted: pl.DataFrame
    model: str
    at: float
    since: float
    provisional: bool
    reported: pl.DataFrame = field(default_factory=NO_REPORTS.clone)

    @cached_property
    def ids(self) -> pl.DataFrame:
        return self.counted.select("account", "account_id").unique(maintain_order=True)

    def columns(self, worst: Row, suspects: list[Row]) -> Row:
        shown = [{name: value for name, value in row.items() if name != PLACE} for row in suspects]
        own = {"verdict": worst["verdict"], "score": worst["score"], "suspects": _plain(shown) if shown else []}
        return own | {"provisional": self.provisional, "model": self.model, "scored": self.at}


def _plain(value: Any) -> Any:
    """The value as it will read back from a JSON column."""
    return msgspec.json.decode(msgspec.json.encode(value, enc_hook=lambda number: np.asarray(number).tolist()))


def publish(db: Database, scored: Round, question: str, answer: OpenAnswer | None) -> None:
    """With no answer, the question is unknown for these accounts."""
    worst, suspects = _by_account(answer, scored.ids) if answer else (None, {})
    published: set[int] = set()
    for some in scored.ids.iter_slices(MOST_PARAMETERS):
        rows = [] if worst is None else worst.join(some, on="account_id", how="semi").to_dicts()
        with db.write() as connection:
            ids = _replaceable(connection, scored, question, some["account_id"].to_list())
            replaced = findings.delete().where(findings.c.question == question, findings.c.account_id.in_(ids))
            before = connection.execute(replaced.returning(*findings.c["account_id", "scored", "score"])).all()
            _keep_scores(connection, question, before, {row["account_id"]: row["score"] for row in rows})
            new = [
                {"account_id": key, "question": question, "cause": row["cause"]}
                | scored.columns(row, suspects.get(key, []))
                for row in rows
                if (key := row["account_id"]) in ids
            ]
            if new:
                connection.execute(findings.insert(), new)
            if question == taught().name and not scored.provisional:
                _rescore_newer(connection, ids, scored.at)
        published |= ids
    standing = _raise_cases(db, scored, answer, suspects, published) if answer else set()
    _lapse_cases(db, scored, question, published, standing)


def _keep_scores(connection: Connection, question: str, before: Sequence[Any], now: dict[int, float | None]) -> None:
    changed = [
        {"number": key, "hour": at // HOUR * HOUR, "was": score}
        for key, at, score in before
        if score is not None and abs(score - (now.get(key) or 0)) >= NOTABLE_CHANGE
    ]
    if changed:
        this = {"account_id": sa.bindparam("number"), "question": question, "at": sa.bindparam("hour")}
        connection.execute(scores.delete().filter_by(**this), changed)
        connection.execute(scores.insert().values(**this, score=sa.bindparam("was")), changed)


def mark_scored(db: Database, counted: pl.DataFrame) -> None:
    """Rows that were filed after `counted` was read are still unscored."""
    then = sa.bindparam("then", type_=sa.BigInteger)
    statement = counters.update().where(THE_COUNTER, counters.c.scored < then).values(scored=then)
    changed = counted.filter(pl.col("filed") > pl.col("scored")).select(
        number="account_id", of="table_name", then="filed"
    )
    for some in changed.iter_slices(MOST_PARAMETERS):
        with db.write() as connection:
            connection.execute(statement, some.to_dicts())


def _by_account(answer: OpenAnswer, ids: pl.DataFrame) -> tuple[pl.DataFrame, dict[int, list[Row]]]:
    """Each account's worst verdict, and its suspect rows. A pair counts for both of its accounts."""
    rows = (
        with_part_as_session(QUESTIONS[answer.question], answer.rows).drop("label", strict=False).with_row_index(PLACE)
    )
    if QUESTIONS[answer.question].subject == PAIR:
        sides = [{"account_a": "account", "account_b": "other"}, {"account_b": "account", "account_a": "other"}]
        rows = pl.concat([rows.rename(side) for side in sides], how="diagonal")
        rows = rows.sort(PLACE).unique(["account", "other"], keep="first", maintain_order=True)
    rows = rows.join(ids, on="account").sort(pl.col("verdict").cast(pl.Enum(VERDICTS)), PLACE)
    cause = pl.when(verdict="unknown").then(pl.col("reasons").list.first())
    worst = rows.unique("account_id", keep="first").select("account_id", "verdict", "score", cause=cause)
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
    newer = counters.c.account_id.in_(ids), counters.c.seen > started, counters.c.scored == counters.c.filed
    connection.execute(counters.update().where(*newer).values(scored=counters.c.filed - 1))


def _last_arrival(account_id: sa.Column[Any]) -> sa.ScalarSelect[Any]:
    return sa.select(sa.func.max(counters.c.seen)).where(counters.c.account_id == account_id).scalar_subquery()


class Change(NamedTuple):
    """The case to write, unless it is new, its new rows, and the sessions on which it keeps what it has."""

    case_id: int | None
    opens: bool
    rows: list[Row]
    kept: set[str | None]
    redrawn: bool
    """False if only its scores have moved, as they do whenever others play."""


def _raise_cases(
    db: Database, scored: Round, answer: OpenAnswer, suspects: dict[int, list[Row]], judged: set[int]
) -> set[Subject]:
    """Return the subjects whose cases stand. `judged` are the accounts that this round speaks for."""
    unsettled = {
        key: [row for row in rows if not row.get("settled")] for key, rows in suspects.items() if key in judged
    }
    leads = _leads({account_id: rows for account_id, rows in unsettled.items() if rows}, scored.ids)
    standing: set[Subject] = set()
    for some in chunks(list(leads), CASES_AT_ONCE):
        standing |= _raise_some(db, scored, answer, {subject: leads[subject] for subject in some})
    _rank_cases(db, scored, answer, {subject: leads[subject][0] for subject in standing})
    return standing


def _rank_cases(db: Database, scored: Round, answer: OpenAnswer, worst: dict[Subject, Row]) -> None:
    """Give the open cases their harm and their group. A key names a member, since groups are numbered anew."""
    if not worst or scored.provisional:
        return
    question = QUESTIONS[answer.question]
    harms = harm_of(question, answer.rows[[row[PLACE] for row in worst.values()]], scored.reported)
    groups = [row.get(question.group.column) if question.group else None for row in worst.values()]
    members: dict[Any, set[int]] = defaultdict(set)
    for subject, group in zip(worst, groups, strict=True):
        members[subject if group is None else group].update(filter(None, subject))
    keys = {group: "-".join(map(str, sorted(own))) if group in worst else min(own) for group, own in members.items()}
    changes = []
    for subject, group, (harm, tag) in zip(worst, groups, harms.rows(), strict=True):
        group = subject if group is None else group
        size = len(members[group])
        placed = {
            "harm": harm + harm_of_group(size),
            "group_key": f"{question.name}-{keys[group]}" if size > 1 else None,
        }
        changes.append(placed | {"tag": tag, "number": subject[0], "second": subject[1] or 0})
    this = cases.c.account_id == sa.bindparam("number"), sa.func.coalesce(cases.c.other_id, 0) == sa.bindparam("second")
    # As an expression, the state is no reason for SQLite to go through all the open cases for each account.
    is_pending = sa.or_(*(cases.c.state.concat("") == state for state in PENDING))
    statement = cases.update().where(*this, cases.c.question == question.name, is_pending)
    for some in chunks(changes):
        with db.write() as connection:
            connection.execute(statement, some)


def _leads(suspects: dict[int, list[Row]], ids: pl.DataFrame) -> dict[Subject, list[Row]]:
    others = [row["other"] for rows in suspects.values() for row in rows if "other" in row]
    if not others:
        return {(account_id, None): rows for account_id, rows in suspects.items()}
    number = dict(ids.filter(pl.col("account").is_in(others)).iter_rows())
    pairs: dict[Subject, list[Row]] = {}
    for account_id, rows in suspects.items():
        for row in rows:
            other_id = number[row["other"]]
            turned = row | {"account": row["other"], "other": row["account"]}
            pairs[min(account_id, other_id), max(account_id, other_id)] = [row if account_id < other_id else turned]
    return pairs


def _raise_some(db: Database, scored: Round, answer: OpenAnswer, leads: dict[Subject, list[Row]]) -> set[Subject]:
    """Open or update a case for each lead that no decision has settled, and return those leads."""
    sessions = _sessions_of(answer, {rows[0]["account"] for rows in leads.values()})
    with db.read() as connection:
        _, changes = _plan(connection, scored, answer.question, leads, sessions)
    places = [run[0][PLACE] for change in changes.values() if change.redrawn for run in runs_in(change.rows)]
    pictures = dict(zip(places, answer.illustrate(answer.rows[places]), strict=True)) if places else {}
    with db.write() as connection:
        # Planned again, since reviewers went on working while the pictures were drawn.
        unsettled, changes = _plan(connection, scored, answer.question, leads, sessions)
        opened = []
        for (account_id, other_id), (case_id, opens, rows, kept, redrawn) in changes.items():
            if redrawn and rows[0][PLACE] not in pictures:
                continue
            values = scored.columns(rows[0], rows)
            values |= {"evidence": [_plain(pictures.get(row[PLACE], [])) for row in rows]} if redrawn else {}
            values |= {"state": "open", "grew": None} if opens else {}
            if case_id and kept:
                values = carried_into(connection, values, case_id, kept)
            subject = {"account_id": account_id, "other_id": other_id, "question": answer.question, "opened": scored.at}
            statement = cases.update().filter_by(id=case_id) if case_id else cases.insert().values(subject)
            case_id = connection.execute(statement.values(values).returning(cases.c.id)).scalar_one()
            opened += [case_id] if opens else []
        involved = {account_id for subject in changes for account_id in subject if account_id}
        watchlist.reconsider(connection, answer.question, involved, opened, sessions)
    return unsettled


def _sessions_of(answer: OpenAnswer, accounts: set[str]) -> dict[str, list[str]]:
    if not (part := QUESTIONS[answer.question].subject.part):
        return {}
    return dict(answer.rows.filter(pl.col("account").is_in(accounts)).group_by("account").agg(part).iter_rows())


def _plan(
    connection: Connection,
    scored: Round,
    question: str,
    leads: dict[Subject, list[Row]],
    sessions: dict[str, list[str]],
) -> tuple[set[Subject], dict[Subject, Change]]:
    """The unsettled leads, and the changes to those whose case must be written."""
    involved = {account_id for subject in leads for account_id in subject if account_id}
    columns = [*(column for column in cases.c if column.name != "evidence"), _IS_TENTATIVE.label("tentative")]
    columns.append(_IN_FORCE.label("in_force"))
    watches = {} if scored.provisional else watchlist.among(connection, involved)
    history, exempt, banned = defaultdict(list), set(), bans.gone(connection, involved)
    for case in connection.execute(sa.select(*columns).where(cases.c.account_id.in_(involved)).order_by(cases.c.id)):
        if case.state == "exempt":
            exempt.add(case.account_id)
        elif case.question == question:
            history[case.account_id, case.other_id].append(case)
    unsettled, changes = set(), {}
    for subject, rows in leads.items():
        decided = [case for case in history[subject] if case.state not in UNDECIDED]
        if watch := watches.get(subject[0]):
            passing = [case for case in decided if _is_passing(case) and case.decided < watch.since]
            if passing and watchlist.has_outgrown(connection, watch, question, rows):
                decided = [case for case in decided if case not in passing]
        rows = [row for row in rows if not any(_settles(case, row, scored.since, sessions) for case in decided)]
        if not rows or exempt.intersection(subject):
            continue
        unsettled.add(subject)
        current = _undecided(history[subject])
        # An undo can reopen a case beside a later one. No session is then put in both.
        beside = [case for case in history[subject] if case.state in PENDING and case is not current]
        rows = [row for row in rows if not any(_holds_session(case, row) for case in beside)]
        is_open = current is not None and current.state in PENDING
        kept = kept_sessions(current.suspects, rows) if is_open and not current.tentative else set()
        rows = [row for row in rows if row.get("session") not in kept]
        if not is_open and banned.issuperset(filter(None, subject)):
            continue
        if rows and (not is_open or _is_outdated(current, scored, rows, kept)):
            is_alike = is_open and not kept and _says_the_same(current, scored, rows)
            changes[subject] = Change(current and current.id, not is_open, rows, kept, not is_alike)
    return unsettled, changes


def _undecided(history: list[Any]) -> Any:
    """The latest open case, or else the latest watched one, or else the latest lapsed one."""
    return next((case for state in UNDECIDED for case in reversed(history) if case.state == state), None)


def _holds_session(case: Any, row: Row) -> bool:
    return "session" in row and any(row["session"] == held["session"] for held in case.suspects)


def _settles(case: Any, row: Row, since: float, sessions: dict[str, list[str]]) -> bool:
    if "session" in row:
        now = sessions[row["account"]]
        if not any(row["session"] == successor(held["session"], now, case.decided) for held in case.suspects):
            return False
    # The account is raised again only once all the events behind the decision have left the window.
    return not _is_passing(case) or (case.decided if case.state in INNOCENT else case.in_force) >= since


def _is_passing(case: Any) -> bool:
    """A decision on a whole account that goes on playing: it was cleared, or its sanction was no ban for good.
    After such a sanction, it can also break the same rule again."""
    is_mild = case.in_force is not None and sanctions.lets_play_on(case.sanction, case.duration)
    is_whole = case.other_id is None and not is_about_sessions(case._asdict())
    if QUESTIONS[case.question].declared:
        return is_mild and case.state == "confirmed"
    return is_whole and (case.state in INNOCENT or is_mild)


def _is_outdated(case: Any, scored: Round, rows: list[Row], kept: set[str | None]) -> bool:
    """A claimed case holds still, so that a reviewer decides on what they saw."""
    if scored.provisional or is_claimed(case.claimed):
        return False
    held = [row for row in case.suspects if row.get("session") not in kept]
    found = scored.columns(rows[0], rows)["suspects"][: MOST_SUSPECTS - len(kept)]
    return case.provisional or case.model != scored.model or held != found


def _says_the_same(case: Any, scored: Round, rows: list[Row]) -> bool:
    held, found = (
        [{name: value for name, value in row.items() if name in _PICTURED} for row in each]
        for each in (case.suspects, scored.columns(rows[0], rows)["suspects"])
    )
    return held == found and case.model == scored.model and not case.provisional


def _lapse_cases(db: Database, scored: Round, question: str, judged: set[int], standing: set[Subject]) -> None:
    """Take out of the queue the unclaimed, tentative cases that this round no longer supports.

    An account whose window is full may have pushed the evidence out of it, so its cases stay.
    """
    judged = judged - set(scored.counted.filter(pl.col("kept") > pl.col("size"))["account_id"])
    waiting = sa.select(cases.c.id, cases.c.account_id, cases.c.other_id, cases.c.claimed).where(
        cases.c.state.in_(PENDING),
        cases.c.question == question,
        cases.c.provisional if scored.provisional else sa.true(),
    )
    with db.write() as connection:
        lapsed = [
            case.id
            for case in connection.execute(waiting.where(_IS_TENTATIVE, ~cases.c.by_hand))
            if {case.account_id, case.other_id or case.account_id} <= judged
            and (case.account_id, case.other_id) not in standing
            and not is_claimed(case.claimed)
        ]
        for ids in chunks(lapsed):
            connection.execute(cases.update().where(cases.c.id.in_(ids)).values(state="lapsed"))
