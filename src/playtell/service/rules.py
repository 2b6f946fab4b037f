"""The rules that are live, each change to them, and how their cases were decided."""

import hashlib
from collections import Counter, defaultdict
from typing import Any

import msgspec
import sqlalchemy as sa

from playtell.files import PathLike
from playtell.questions.rules import QUESTION
from playtell.rules import Rule, Rules, read_text
from playtell.service import audit
from playtell.service.cases import DECIDED, PENDING
from playtell.service.errors import Conflict
from playtell.service.scoring import last_refresh, want_refresh
from playtell.service.store.database import Connection, Database, chunks, recall, remember
from playtell.service.store.schema import cases

LIVE, INSTALLED = "rules", "rules installed"
_NONE = {"text": "", "version": 0}


def live(connection: Connection) -> Rules:
    return Rules.parsed(recall(connection, LIVE, _NONE)["text"])


def save(connection: Connection, key_id: int | None, text: str, seen: int | None = None) -> None:
    """`seen` is the version that the admin changed."""
    stored = recall(connection, LIVE, _NONE)
    if seen not in (None, stored["version"]):
        raise Conflict("The rules have changed since you opened them: look again.")
    before, after = ({rule.name: rule for rule in Rules.parsed(each).usable} for each in (stored["text"], text))
    changed = [name for name in before | after if before.get(name) != after.get(name)]
    for name in changed:
        action = "add" if name not in before else "change" if name in after else "remove"
        audit.record(connection, f"{action} rule", key_id, detail=_described((before | after)[name]))
    _reconsider(connection, set(changed))
    remember(connection, LIVE, {"text": text, "version": stored["version"] + 1})
    want_refresh(connection)


def install(db: Database, path: PathLike) -> None:
    """A file takes effect when it has changed, so that a restart does not undo what was done in the console."""
    text = read_text(path)
    Rules.parsed(text, str(path))
    with db.write() as connection:
        if recall(connection, INSTALLED) != _digest(text.encode()):
            save(connection, None, text)
            remember(connection, INSTALLED, _digest(text.encode()))


def listed(connection: Connection) -> dict[str, Any]:
    """The live text, and each rule with its matches at the last refresh and the decisions on its cases."""
    decided: defaultdict[str, Counter[str]] = defaultdict(Counter)
    query = sa.select(cases.c.state, cases.c.suspects).where(cases.c.question == QUESTION.name)
    for state, suspects in connection.execute(query.where(cases.c.state.in_(DECIDED))):
        for name in {row["session"] for row in suspects}:
            decided[name][state] += 1
    rules, ran = live(connection), {each["name"]: each for each in last_run(connection)}
    entries = [(rule.name, rule.verdict, ran.get(rule.name, {}).get("problem")) for rule in rules.usable]
    each_rule = [
        {"name": name, "verdict": verdict, "problem": problem, "decided": (tally := decided[name]).total()}
        | {"upheld": tally["confirmed"] / tally.total() if tally else None}
        | {key: ran.get(name, {}).get(key) for key in ("matches", "held_back")}
        for name, verdict, problem in (*entries, *((name, None, cause) for name, cause in rules.broken))
    ]
    return recall(connection, LIVE, _NONE) | {"rules": each_rule}


def last_run(connection: Connection) -> list[dict[str, Any]]:
    return last_refresh(connection)["questions"].get(QUESTION.name, {}).get("rules", [])


def _reconsider(connection: Connection, names: set[str]) -> None:
    """The open cases of a rule that was changed or taken back stand only if the next refresh finds them again."""
    waiting = sa.select(cases.c.id, cases.c.suspects).filter_by(question=QUESTION.name)
    waiting = waiting.where(cases.c.state.in_(PENDING))
    ids = [case.id for case in connection.execute(waiting) if any(row["session"] in names for row in case.suspects)]
    for some in chunks(ids):
        connection.execute(cases.update().where(cases.c.id.in_(some)).values(provisional=True))


def _described(rule: Rule) -> str:
    """Without its query, which may name players: the audit log cannot be erased."""
    return f"{rule.name}: {rule.verdict}, {_digest(msgspec.json.encode(rule))[:8]}"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
