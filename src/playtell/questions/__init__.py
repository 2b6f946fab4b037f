"""The registry of questions. Importing it loads no scorer."""

from functools import cache
from importlib.metadata import entry_points

from playtell.questions import aliases, anomalies, bots, networks, rules, takeovers
from playtell.questions.base import ACCOUNT, PAIR, SESSION, VERDICTS, Answer, OpenAnswer, Question, is_suspect

__all__ = [
    "ACCOUNT",
    "PAIR",
    "QUESTIONS",
    "SESSION",
    "VERDICTS",
    "Answer",
    "OpenAnswer",
    "Question",
    "is_suspect",
    "register",
    "taught",
]

QUESTIONS: dict[str, Question] = {
    each.QUESTION.name: each.QUESTION for each in (bots, aliases, takeovers, anomalies, networks, rules)
}
"""In the order in which they are asked."""


def taught() -> Question:
    """The question about accounts that labels teach. Clearing its cases gives labels too, and it is rescored live."""
    return next(each for each in QUESTIONS.values() if each.label and each.subject == ACCOUNT)


def register(question: Question) -> None:
    """Add a question from outside the package, after those that it depends on."""
    QUESTIONS[question.name] = question


@cache
def register_installed() -> None:
    """Register the questions that installed packages name under the entry point `playtell.questions`."""
    for entry in entry_points(group="playtell.questions"):
        register(entry.load())
