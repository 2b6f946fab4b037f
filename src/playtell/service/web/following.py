"""The watchlist, and the figures by week."""

from typing import Annotated, Any

from fastapi import APIRouter, Query

from playtell.service import accounts, trends, watchlist
from playtell.service.errors import NotFound
from playtell.service.web import shapes
from playtell.service.web.context import Reviewer, Service
from playtell.service.web.reviewing import Count
from playtell.service.web.shapes import replies

router = APIRouter(prefix="/v1", tags=["Watchlist and trends"])

Weeks = Annotated[int, Query(ge=1, le=trends.MOST_WEEKS, description="How many.")]
Since = Annotated[float | None, Query(description="The watch's own, as you read it. Another watch is not ended.")]


@router.get("/watchlist", **replies(list[shapes.Watch]))
def list_watches(service: Service, _: Reviewer, page: Count = 0) -> list[watchlist.Watch]:
    """A hundred watched accounts, latest first."""
    with service.db.read() as connection:
        return watchlist.watched(connection, page=page)


@router.post("/watchlist", **replies(shapes.Watch))
def watch_account(wanted: shapes.NewWatch, service: Service, actor: Reviewer) -> watchlist.Watch:
    """Take the account's open cases out of the queue until its evidence grows. This decides and teaches nothing."""
    with accounts.acting_on(service.db, wanted.account) as (connection, account_id):
        return watchlist.watch(connection, actor, account_id, wanted.note, wanted.seen)


@router.delete("/watchlist", status_code=204)
def unwatch_account(account: str, service: Service, actor: Reviewer, since: Since = None) -> None:
    """End the watch on an account. Its cases go back to the queue."""
    with service.db.write() as connection:
        if not watchlist.unwatch(connection, actor.id, accounts.number_of(connection, account), since):
            raise NotFound("This account is not on watch.")


@router.get("/trends", **replies(list[shapes.Week]))
def read_trends(service: Service, _: Reviewer, weeks: Weeks = trends.USUAL_WEEKS) -> list[dict[str, Any]]:
    """Suspects, decisions and the estimated share of bots in each of the latest weeks, earliest first."""
    with service.db.read() as connection:
        return trends.by_week(connection, weeks)
