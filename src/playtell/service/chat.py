"""A decision as a message for people, in Discord or Slack.

Whatever a player or a reviewer wrote is kept apart from playtell's own words, and reaches neither as markup.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from html import escape
from typing import Any, NamedTuple

from playtell.prose import Reason, sentence
from playtell.questions import QUESTIONS
from playtell.service.sanctions import in_words

LONGEST_PART = 550
"""In UTF-16 units. Seven fit Discord's 6,000 for a message, and one fits Slack's 3,000 when escaping makes it five
times as long."""
MOST_REASONS = 3
_RED, _GREY = 0xD4452F, 0x8D96A2
_MAKES_A_LINK = re.compile(r":(?=//)|(?<=\w)[.。．｡](?=[^\W\d_]{2})|(?<=\d)\.(?=\d+\.\d+\.\d)")
_WHY = {"undo": "undone", "overturn": "overturned on appeal"}


class Message(NamedTuple):
    title: str
    """In playtell's own words alone."""
    parts: list[tuple[str, str]]
    """Each heading, with text that may be anybody's."""
    is_reversal: bool


def message_of(told: Mapping[str, Any], grounds: Sequence[Reason], names: Mapping[str, str | None]) -> Message:
    """`told` is what the game's webhook would get, and `grounds` are its reasons as data, where they are kept."""

    def called(account: str) -> str:
        return f"{name} ({account})" if (name := names.get(account)) and name != account else account

    question, sanction = told["question"], in_words(told["sanction"], told["duration"])
    if is_reversal := "reverses" in told:
        title = f"Case {told['case']} {_WHY.get(told['why'], 'reversed')}"
        title += f": {sanction} is taken back" if told["sanction"] else ""
    else:
        title = f"Case {told['case']} confirmed: {sanction}"
    parts = [
        (f"{heading}, sanctioned" if told["other"] and told["sanctioned"] in (side, "both") else heading, called(who))
        for side, heading in (("account", "Account"), ("other", "Other account"))
        if (who := told[side])
    ]
    asks = QUESTIONS[question].asks if question in QUESTIONS else question
    reasons = [sentence(said | {"accounts": list(map(called, said["accounts"]))}) for said in grounds]
    parts += [("Rule", ", ".join(told.get("rules", [])))]
    parts += [("Also" if at else asks, said) for at, said in enumerate((reasons or told["reasons"])[:MOST_REASONS])]
    parts += [("Note", told["note"]), ("Confirmed by", told["reviewer"])]
    return Message(title, [(heading, _inert(text)) for heading, text in parts if text and text.strip()], is_reversal)


def for_discord(message: Message) -> dict[str, Any]:
    """Nothing is markup in a code block, and only a backtick could end one."""
    fields = [
        {"name": heading, "value": "```\n{}\n```".format(text.replace("`", "\N{MODIFIER LETTER GRAVE ACCENT}"))}
        for heading, text in message.parts
    ]
    embed = {"title": message.title, "color": _GREY if message.is_reversal else _RED, "fields": fields}
    return {"embeds": [embed], "allowed_mentions": {"parse": []}}


def for_slack(message: Message) -> dict[str, Any]:
    """The outer `text` is what a notification shows, and is always read as markup."""

    def plain(text: str) -> dict[str, Any]:
        return {"type": "plain_text", "text": escape(text, quote=False), "emoji": False}

    sections = [{"type": "section", "text": plain(f"{heading}\n{text}")} for heading, text in message.parts]
    blocks = [{"type": "header", "text": plain(message.title)}, *sections]
    return {"text": message.title, "blocks": blocks, "unfurl_links": False, "unfurl_media": False}


FORMATS: dict[str, Callable[[Message], dict[str, Any]]] = {"discord": for_discord, "slack": for_slack}


def _inert(text: str) -> str:
    """On one line, and with addresses broken up, since a phone links them even in plain text."""
    from playtell.report.text import visible

    shown = _MAKES_A_LINK.sub(r"[\g<0>]", visible(" ".join(text.split())))
    units = shown.encode("utf-16-le")
    return (
        shown if len(units) <= 2 * LONGEST_PART else units[: 2 * LONGEST_PART - 2].decode("utf-16-le", "ignore") + "…"
    )
