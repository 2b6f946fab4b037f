"""What a reviewer asks the game to do about a confirmed case."""

from typing import Any, Literal

from playtell.errors import InputError
from playtell.prose import counted
from playtell.service.cases import Case
from playtell.service.settings import DAY

Sanction = Literal["warn", "mute", "ban"]
Sanctioned = Literal["account", "other", "both"]

NONE: dict[str, Any] = {"sanction": None, "duration": None, "sanctioned": None}
_UNITS = {"day": DAY, "hour": 3600, "minute": 60, "second": 1}


def chosen(case: Case, sanction: str | None, duration: int | None, sanctioned: str | None) -> dict[str, Any]:
    """The case's columns."""
    if sanction is None:
        if duration or sanctioned:
            raise InputError("Choose a sanction too: warn, mute or ban.")
        return NONE
    if not case["other_id"] and sanctioned not in (None, "account"):
        raise InputError(f"Case {case['id']} is about one account, so there is no other to sanction.")
    return {"sanction": sanction, "duration": duration, "sanctioned": sanctioned or usually_sanctioned(case)}


def usually_sanctioned(case: Case) -> str:
    """Of a pair, the one that evades a ban, or else both."""
    if not case["other_id"]:
        return "account"
    evaders = {row.get("evader") for row in case["suspects"]}
    return next((side for side in ("account", "other") if case[side] in evaders), "both")


def lets_play_on(sanction: str | None, duration: int | None) -> bool:
    """Then the account can offend again, and have another case."""
    return sanction is not None and (sanction != "ban" or duration is not None)


def in_words(sanction: str | None, duration: int | None) -> str:
    if sanction is None:
        return "no sanction"
    noun = "warning" if sanction == "warn" else sanction
    if duration is None:
        return f"a {noun}" if sanction == "warn" else f"a permanent {noun}"
    return f"a {noun} for {span_in_words(duration)}"


def span_in_words(seconds: int) -> str:
    return next(counted(seconds // size, unit) for unit, size in _UNITS.items() if seconds % size == 0)
