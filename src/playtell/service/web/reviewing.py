"""Accounts, cases and what leaves the service once they are decided."""

from typing import Annotated, Any, Literal

import polars as pl
from fastapi import APIRouter, Path, Query, Response
from pydantic import AfterValidator
from starlette.convertors import PathConvertor, register_url_convertor

from playtell.errors import InputError
from playtell.questions import QUESTIONS
from playtell.service import accounts, audit, cases, privacy, review, waves
from playtell.service.errors import NotFound
from playtell.service.store import listings
from playtell.service.store.database import to_json
from playtell.service.web import shapes
from playtell.service.web.context import Admin, Number, Reviewer, Service
from playtell.service.web.shapes import LARGEST_NUMBER, replies, replies_in


class _Anything(PathConvertor):
    """An ID may hold a slash or a newline."""

    regex = r"[\s\S]*"


register_url_convertor("anything", _Anything())


def _registered(question: str) -> str:
    if question not in QUESTIONS:
        raise ValueError(f"choose from {', '.join(QUESTIONS)}")
    return question


router = APIRouter(prefix="/v1", tags=["Review"])

Count = Annotated[int, Query(ge=0, le=LARGEST_NUMBER)]
State = Literal["open", "watched", "lapsed", "confirmed", "cleared", "exempt", "overturned"]
QuestionName = Annotated[str, AfterValidator(_registered)]
Action = Annotated[str, Path(description="What to do.", json_schema_extra={"enum": list(review.STEPS)})]
_OF_A_FINDING = ("question", "session", "other")
_CONFIRMED_COLUMNS = (
    *("case", "question", "account", "other", "sessions", "score", "reasons", "model"),
    *("reviewer", "decided", "wave", "sanction", "duration", "sanctioned", "note", "rules"),
)


@router.get("/accounts", **replies(list[shapes.Match]))
def search_accounts(q: str, service: Service, _: Reviewer) -> list[dict[str, Any]]:
    """The accounts with `q` in their ID or in any name that they have had: fifty at most, exact matches first."""
    return accounts.search(service.db, q)


@router.get("/accounts/{account:anything}", **replies(shapes.Account))
def read_account(account: str, service: Service, _: Reviewer) -> Response:
    """The answers to all the questions with their reasons, and `events`: a count for each table."""
    with service.db.read() as connection:
        # Encoded here, which saves FastAPI's second trip to a thread.
        return Response(to_json(accounts.describe(connection, account)), media_type="application/json")


@router.delete("/accounts/{account:anything}", status_code=204)
@router.delete("/accounts", status_code=204, description="The same, for any ID: a path cannot hold `.` or `..`.")
async def erase_account(account: str, service: Service, actor: Admin) -> None:
    """Erase the account's events, names, findings, links, cases and webhooks. It waits for a running refresh."""
    if not account:
        raise NotFound("Name the account to erase.")
    await service.erasing.run(lambda: privacy.erase(service.db, actor.id, account))


@router.get("/cases", **replies(list[shapes.Case]))
def list_cases(
    service: Service, _: Reviewer, state: State = "open", question: QuestionName | None = None, page: Count = 0
) -> list[cases.Case]:
    """A hundred cases: open ones by urgency, decided ones latest first."""
    with service.db.read() as connection:
        return cases.queue(connection, state, question, page)


@router.post("/cases", **replies(shapes.Case))
def open_case(wanted: shapes.NewCase, service: Service, actor: Reviewer) -> cases.Case:
    """Open and claim a `bots` case on an account that playtell does not suspect."""
    with accounts.acting_on(service.db, wanted.account) as (connection, account_id):
        return review.open_by_hand(connection, actor, account_id, wanted.note)


@router.get("/cases/{case_id}", **replies(shapes.Case))
def read_case(case_id: Number, service: Service, _: Reviewer) -> cases.Case:
    """One case, with its `evidence`."""
    with service.db.read() as connection:
        return cases.one(connection, case_id)


@router.post("/cases/{case_id}/{action}", **replies(shapes.Case))
def act_on_case(
    case_id: Number, action: Action, service: Service, actor: Reviewer, remarks: shapes.CaseRemarks | None = None
) -> cases.Case:
    """Decide a case, take a decision back (undo, withdraw from a wave, overturn on appeal), claim it or add a note.

    For a pair of accounts, confirm means the same person and clear means different people.
    """
    if action not in review.STEPS:
        raise NotFound(f"There is no action {action!r}: choose from {', '.join(review.STEPS)}.")
    given = review.Remarks(**dict(remarks or {}))
    with service.db.write() as connection:
        return review.act(connection, actor, case_id, action, given, list(service.settings.addresses))


@router.post("/groups/{action}", **replies(list[shapes.Case]))
def act_on_group(
    action: Annotated[Literal["confirm", "clear"], Path(description="What to do.")],
    remarks: shapes.GroupRemarks,
    service: Service,
    actor: Reviewer,
) -> list[cases.Case]:
    """Decide several cases at once, such as those that share a `group_key`."""
    if not remarks.cases:
        raise InputError("No case was chosen, so nothing is decided.")
    shared = remarks.model_dump(exclude={"cases"})
    given = {each.id: review.Remarks(seen=each.seen, **shared) for each in remarks.cases}
    with service.db.write() as connection:
        channels = list(service.settings.addresses)
        return [review.act(connection, actor, case_id, action, own, channels) for case_id, own in given.items()]


@router.post("/waves", **replies(shapes.WaveNumber))
def schedule_wave(wave: shapes.NewWave, service: Service, actor: Admin) -> dict[str, int]:
    """Schedule a ban wave. The cases that are confirmed into it leave together when it is due."""
    with service.db.write() as connection:
        return {"id": waves.schedule(connection, actor, wave.due)}


@router.post("/waves/{wave_id}/move", status_code=204)
def move_wave(wave_id: Number, move: shapes.WaveMove, service: Service, actor: Admin) -> None:
    """Give a wave that has not left another time."""
    with service.db.write() as connection:
        waves.move(connection, actor, wave_id, move.due, move.seen)


@router.post("/waves/{wave_id}/cancel", status_code=204)
def cancel_wave(wave_id: Number, service: Service, actor: Admin, wave: shapes.WaveCancellation | None = None) -> None:
    """Cancel a wave that has not left. Its cases go back to the queue."""
    wave = wave or shapes.WaveCancellation()
    with service.db.write() as connection:
        waves.cancel(connection, actor, wave_id, wave.seen, wave.cases)


@router.get("/waves", **replies(list[shapes.Wave]))
def list_waves(service: Service, _: Reviewer) -> list[dict[str, Any]]:
    """The waves that have yet to leave, and those that have left with cases that the webhook has not taken."""
    with service.db.read() as connection:
        return waves.unfinished(connection)


@router.get("/audit", **replies(list[shapes.AuditEntry]))
def read_audit_log(service: Service, _: Admin, before: Count = 0) -> list[dict[str, Any]]:
    """A hundred entries, latest first. Give the last one's `id` as `before` for the next hundred."""
    with service.db.read() as connection:
        return audit.entries(connection, before)


@router.get("/exports/confirmed.csv", **replies_in("text/csv"))
def export_confirmed(service: Service, _: Reviewer) -> Response:
    """The confirmed cases, except those that wait for their wave."""
    with service.db.read() as connection:
        confirmed = [cases.outgoing(case) for case in cases.released(connection)]
    for case in confirmed:
        case |= {"reasons": " ".join(f"{each}." for each in case["reasons"]), "sessions": " ".join(case["sessions"])}
        case["rules"] = "; ".join(case["rules"]) or None
    return _csv(pl.DataFrame(confirmed, _CONFIRMED_COLUMNS, infer_schema_length=None))


@router.get("/exports/labels.csv", **replies_in("text/csv"))
def export_labels(service: Service, _: Reviewer) -> Response:
    """The posted labels and the decisions, as a labels file for `scan` and `train`."""
    with service.db.read() as connection:
        rows: list[dict[str, Any]] = [{"account": who, "label": said} for who, said in cases.labels(connection).items()]
        rows += [*cases.settled_findings(connection), *listings.read_labels(connection).to_dicts()]
    given = {name for row in rows for name, value in row.items() if value}
    given |= set(_OF_A_FINDING if "question" in given else ())
    columns = ["account", "label", *(name for name in (*_OF_A_FINDING, "reason", "group") if name in given)]
    return _csv(pl.DataFrame(rows, dict.fromkeys(columns, pl.String)))


def _csv(rows: pl.DataFrame) -> Response:
    from playtell.report.text import spreadsheet_safe

    return Response(
        spreadsheet_safe(rows).write_csv(), media_type="text/csv", headers={"Content-Disposition": "attachment"}
    )
