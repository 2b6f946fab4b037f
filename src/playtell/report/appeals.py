"""The texts of a finding that give other players away, each with what an appeal shows in its place.

Only what comes from the logs is searched for names, so a player called "the" changes none of playtell's sentences.
`static/appeal.js` leaves out the rest: the accounts that a finding names, and the pictures that show other players.
"""

from collections.abc import Sequence

from playtell.cases.files import Finding
from playtell.pictures import Picture, texts_of
from playtell.prose import QUOTE
from playtell.signals import Dataset
from playtell.signals.redaction import Mentions
from playtell.signals.sessions import is_named_by_playtell


def redactions(
    sources: Sequence[Dataset], findings: Sequence[tuple[Finding, list[Picture]]]
) -> list[list[list[tuple[str, str]]]]:
    """For each finding, and each of its accounts as the reader."""
    texts = [_texts(finding, pictures) for finding, pictures in findings]
    every = [(text, logged) for text, logged in set().union(*texts) if not (logged and is_named_by_playtell(text))]
    mentions = Mentions.among(sources, (text for text, _ in every))

    def hidden(text: str, is_logged: bool, reader: str) -> str:
        return mentions.redacted(text, reader) if is_logged else mentions.without_ids(text, reader)

    # Most texts name nobody, and many findings share them.
    telling = {each for each in every if hidden(*each, "") != each[0]}

    def changes(own: set[tuple[str, bool]], reader: str) -> list[tuple[str, str]]:
        shown = ((text, hidden(text, is_logged, reader)) for text, is_logged in sorted(own & telling))
        return [(text, changed) for text, changed in shown if changed != text]

    return [[changes(own, reader) for reader in each.accounts] for (each, _), own in zip(findings, texts, strict=True)]


def _texts(finding: Finding, pictures: list[Picture]) -> set[tuple[str, bool]]:
    """Each with whether it is from the logs."""
    reasons = [*finding.reasons, *(said for each in finding.sessions for said in each.reasons)]
    logged = [
        *(said["quote"] for said in reasons if QUOTE in said["template"]),
        *(each.session for each in finding.sessions),
        finding.facts.get("match"),
    ]
    return {
        *((text, True) for text in logged if text),
        *((value, False) for value in finding.facts.values() if isinstance(value, str)),
        *texts_of(picture for picture in pictures if not picture.names_others),
    }
