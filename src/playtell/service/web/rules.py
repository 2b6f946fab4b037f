"""The team's own rules: reading, trying and changing them."""

from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import Field

from playtell.rules import MOST_BYTES
from playtell.service import rules
from playtell.service.web.context import Admin, Reviewer, Service
from playtell.service.web.shapes import Body, replies

router = APIRouter(prefix="/v1/rules", tags=["Rules"])


class Draft(Body):
    text: Annotated[str, Field(max_length=MOST_BYTES)] = ""
    """All of the rules, as in a TOML file."""


class RuleChange(Draft):
    seen: int | None = None
    """The `version` that you read. The change is refused if there has been another since."""


class LiveRules(Body):
    text: str
    """All of the rules, as in a TOML file."""
    version: int
    """It rises with each change."""
    rules: list[dict[str, Any]]
    """Each one's `name` and `verdict`; its `matches`, any `problem` and whether it was `held_back` at the last refresh;
    and the number of its cases `decided`, with the share `upheld`."""


class Trial(Body):
    tables: list[dict[str, Any]]
    """As `playtell evaluate --rules --json` gives them: each with its `title`, `rows` and `notes`."""


@router.get("", **replies(LiveRules))
def read_rules(service: Service, _: Reviewer) -> dict[str, Any]:
    """The live rules, and how each has done."""
    with service.db.read() as connection:
        return rules.listed(connection)


@router.post("/trial", **replies(Trial))
async def try_rules(draft: Draft, service: Service, _: Admin) -> dict[str, Any]:
    """What these rules would catch in the stored window, among banned, cleared and other accounts. Nothing changes."""

    def tried() -> list[dict[str, Any]]:
        from playtell.service.scoring import trial

        return trial.try_rules(service.db, service.settings, draft.text)

    return {"tables": await service.trying.run(tried)}


@router.post("", **replies(LiveRules))
def change_rules(change: RuleChange, service: Service, actor: Admin) -> dict[str, Any]:
    """Make these the live rules, in place of all earlier ones, and refresh."""
    with service.db.write() as connection:
        rules.save(connection, actor.id, change.text, change.seen)
        return rules.listed(connection)
