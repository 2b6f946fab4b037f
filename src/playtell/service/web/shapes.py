"""The API's bodies and replies. Bodies are checked against these. Replies are only described by them, for `/docs`."""

from typing import Annotated, Any

from fastapi import Response
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, create_model

from playtell.questions import QUESTIONS
from playtell.service.sanctions import Sanction, Sanctioned

LARGEST_NUMBER = 2**31
LONGEST_NOTE = 5_000

Id = Annotated[int, Field(ge=1, le=LARGEST_NUMBER)]


class Body(BaseModel):
    # A misspelt field is refused: ignoring "wav" would send a ban at once.
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, str_max_length=LONGEST_NOTE)


def replies(shape: Any, status: int = 200) -> dict[str, Any]:
    """A route's options that describe its reply, without the cost of checking each one."""
    return {"response_model": None, "responses": {status: {"model": shape}}}


def replies_in(media_type: str) -> dict[str, Any]:
    return {"response_class": Response, "responses": {200: {"content": {media_type: {}}}}}


class _Decision(Body):
    note: str = ""
    """Kept in the case's history. A confirmation's also leaves with it."""
    wave: Id | None = None
    """With confirm: the wave to wait for. Without one, the case leaves at once."""
    sanction: Sanction | None = None
    """With confirm: what the game is asked to do. Without one, nothing."""
    duration: Annotated[int, Field(ge=1, le=LARGEST_NUMBER, strict=True)] | None = None
    """The sanction's, in seconds. Without one, it has no end."""


class CaseRemarks(_Decision):
    sanctioned: Sanctioned | None = None
    """Which of a pair the sanction is for. Without it, the one that evades a ban, or else both."""
    seen: float | None = None
    """The case's `scored`, as you read it. The action is refused if the evidence has changed since."""
    decided: float | None = None
    """The case's `decided`, as you read it. The action is refused if that decision no longer stands."""


class SeenCase(Body):
    id: Id
    """The case's number."""
    seen: float | None = None
    """Its `scored`, as you read it."""


class GroupRemarks(_Decision):
    cases: Annotated[list[SeenCase], Field(max_length=1_000)]
    """The `id` of each case and, if you like, its `scored` as `seen`. If one is refused, none is decided."""


class NewCase(Body):
    account: str
    """The account's ID."""
    note: str = ""
    """Why it is opened."""


class NewWatch(Body):
    account: str
    """The account's ID."""
    note: str = ""
    """Why it is watched."""
    seen: float | None = None
    """The latest `scored` among its cases, as you read them. The watch is refused if there is newer evidence."""


class NewWave(Body):
    due: AwareDatetime
    """When it leaves, such as 2030-01-05T19:00:00Z."""


class WaveMove(NewWave):
    seen: float | None = None
    """The wave's `due`, as you read it. The move is refused if that has changed."""


class WaveCancellation(Body):
    seen: float | None = None
    """The wave's `due`, as you read it. Cancelling is refused if that has changed."""
    cases: list[Id] | None = None
    """The IDs of its cases, as you read them. Cancelling is refused if it holds others."""


class Promotion(Body):
    live: str | None = None
    """The version that you expect to replace. The request is refused if another is live."""


class Rollback(Promotion):
    to: str | None = None
    """The version that you expect to return to. The request is refused if it would be another."""


class Problem(Body):
    error: str
    """One sentence."""


class Health(Body):
    status: str
    """Always ok."""


class Accepted(Body):
    accepted: int
    """The rows in the batch."""
    repeated: bool
    """The batch was stored before, under this Idempotency-Key."""


class Outcomes(Body):
    added: int
    """The rows that were stored. Labels and owners replace what was said before."""
    known: int
    """Those that the service already had."""
    expired: int
    """Those that are older than `retain`."""
    erased: int
    """Those from before their account was erased."""
    unfit: int
    """Those whose account's ID is too long, or holds a NUL."""
    retain: float | None
    """The days for which events are kept."""


class Lifted(Body):
    lifted: int
    """The bans that have left the list."""


class Token(Body):
    token: str
    """For the collector's `data-token`."""
    expires: int
    """The time at which it stops working."""


class _Verdict(Body):
    verdict: str
    """flagged, review, clear or unknown."""
    score: float | None
    """From 0 to 1. Higher is more suspicious."""
    reasons: list[str]
    """Sentences for a moderator."""
    model: str | None
    """The version of the model that scored it."""


class Check(_Verdict):
    signals: dict[str, float | None]
    """Each signal's own score."""


class _Finding(_Verdict):
    provisional: bool
    """It was scored apart from the population, between two refreshes."""
    suspects: list[dict[str, Any]]
    """The sessions or links at review or above, worst first, with the columns of `scan`'s files."""


class AccountAnswer(_Finding):
    kept: bool
    """It includes what an open case holds, and the latest scoring no longer finds."""
    decisions: dict[str, str] = {}
    """For pairs: what reviewers decided about each other account."""


class Match(Body):
    account: str
    """The account's ID."""
    name: str | None
    """Its latest name."""


class _Facts(Match):
    names: list[str]
    """Every name that it has had, latest first."""
    events: dict[str, int]
    """Its rows in each table."""
    unscored: int
    """Its events that no verdict reflects yet."""
    label: str | None
    """What the decisions on it teach: bot, human or exempt."""
    watched: float | None
    """The time since which it is on watch."""
    cases: list[dict[str, Any]]
    """The `id`, `question`, `state`, `account`, `name`, `other`, `other_name`, `scored`, `sanction` and `duration` of
    its cases."""


_answers: dict[str, Any] = {
    name: (AccountAnswer, Field(description="The answer to this question.")) for name in QUESTIONS
}
Account = create_model("Account", __base__=_Facts, **_answers)


class Case(_Finding, Match):
    id: int
    """The case's number."""
    question: str
    """What it asks."""
    state: str
    """open, watched, lapsed, confirmed, cleared, exempt or overturned."""
    other: str | None
    """For a pair, the other account's ID."""
    other_name: str | None
    """That account's latest name."""
    account_id: int
    """The account's number in the audit log."""
    other_id: int | None
    """The other account's."""
    harm: float
    """With its verdict and score, this sets its place in the queue."""
    tag: str | None
    """What makes it graver than its question's other cases, such as ban evasion."""
    group_key: str | None
    """What the cases of one ring, person or network share."""
    opened: float
    """The time at which it was opened."""
    by_hand: bool
    """A person opened it, so scoring never closes it."""
    scored: float
    """The time of its evidence."""
    claimed: bool
    """A reviewer is working on it."""
    decided: float | None
    """The time of its decision."""
    reviewer: str | None
    """The name of the key that claimed or decided it."""
    reviewer_id: int | None
    """That key's number."""
    grew: str | None
    """What brought it back from the watchlist."""
    sanction: Sanction | None
    """What its confirmation asks of the game. An overturned case keeps the one that was taken back."""
    duration: int | None
    """The sanction's, in seconds, unless it has no end."""
    sanctioned: Sanctioned | None
    """Whom the sanction is for."""
    note: str | None
    """The note that leaves with its confirmation."""
    waiting: bool
    """It is confirmed, and its wave has not left."""
    wave_id: int | None
    """The wave that it was confirmed into."""
    wave_due: float | None
    """The time at which that wave is due."""
    wave_departed: float | None
    """The time at which it left."""
    evidence: list[list[dict[str, Any]]] = []
    """Pictures of the suspects, as data. Lists of cases leave them out."""


class Watch(Match):
    account_id: int
    """The account's number in the audit log."""
    since: float
    """The time at which the watch began."""
    reviewer: str
    """The name of the key that began it."""
    reviewer_id: int
    """That key's number."""
    note: str | None
    """Why it is watched."""
    cases: list[Case]
    """Those that it keeps out of the queue."""


class Share(Body):
    estimate: float
    """From 0 to 1."""
    low: float
    """The start of its 95% interval."""
    high: float
    """The end of it."""


class Week(Body):
    week: str
    """The date of its Monday. Weeks are in UTC."""
    over: bool
    """False for the week that is still running."""
    accounts: int | None
    """Those in the window at the week's last refresh. Null if nothing was scored that week."""
    flagged: int | None
    """Those of them that any question flagged."""
    review: int | None
    """Those whose worst verdict was review."""
    confirmed: int
    """The cases that were confirmed that week, and stand."""
    cleared: int
    """Those that were cleared."""
    exempt: int
    """Those whose account was made exempt."""
    overturned: int
    """Those that were confirmed that week, and have been overturned since."""
    upheld: Share | None
    """The confirmed, among all four. Null without a decision."""
    share_of_bots: Share | None
    """Among the accounts with a score, at that refresh. Null with too few known bots among them."""


class WaveNumber(Body):
    id: int
    """The wave's number."""


class Wave(WaveNumber):
    due: float
    """The time at which it is due."""
    departed: float | None
    """The time at which it left. It then takes no more cases."""
    cases: list[Case]
    """Those that wait in it or, once it has left, those that the webhook has not taken."""


class AuditEntry(Body):
    id: int
    """The entry's number."""
    at: float
    """Its time."""
    action: str
    """What was done."""
    by: str | None
    """The key's name. Null for the command line and the service itself."""
    key_id: int | None
    """The key's number."""
    account: str | None
    """The account's ID, unless it has been erased."""
    name: str | None
    """Its latest display name."""
    account_id: int | None
    """The account's number, which outlasts erasure."""
    case_id: int | None
    """The case's number."""
    note: str | None
    """The reviewer's note, unless it has been erased."""
    note_id: int | None
    """The note's number."""
    detail: str | None
    """A model's version, or the number of a wave or key."""


class Refresh(Body):
    request: int
    """The last request for a refresh that this one met."""
    finished: float
    """The time at which it ended."""
    seconds: float
    """How long it took."""
    model: str | None
    """The version of the model that scored it."""
    accounts: int
    """The accounts in the window."""
    filed: dict[str, int]
    """The rows filed in each table when it began."""
    questions: dict[str, dict[str, Any]]
    """For each question, its counts of verdicts and its drift, or why it was `not_examined`."""


class Quality(Body):
    upheld: list[dict[str, Any]]
    """For each `question` and `verdict`, how its cases were decided, and the share `upheld`."""
    refresh: Refresh
    """The last refresh."""


class Models(Body):
    models: list[dict[str, Any]]
    """Each one's `id`, `version`, `origin`, `created`, `promoted`, `about` and whether it is `live`."""
    previous: str | None
    """The version that a rollback would return to."""
    retraining: dict[str, Any] | None
    """The last retraining's `state` (wanted, done or failed), and `why` it failed."""


class Retraining(Body):
    state: str
    """Always wanted. Follow it in `GET /v1/models`."""


class LiveModel(Body):
    live: str
    """The version that is live now."""
