"""The texts of a finding that give other players away, each with what an appeal shows in its place.

Only what comes from the logs is searched for names, so a player called "the" changes none of playtell's sentences.
`static/appeal.js` leaves out the rest: the accounts that a finding names, and the pictures that show other players.
"""

from collections.abc import Iterator, Sequence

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
    texts = [sorted(set(_texts(finding, pictures))) for finding, pictures in findings]
    mentions = Mentions.among(sources, (text for own in texts for text, _ in own))

    def changes(own: list[tuple[str, bool]], reader: str) -> list[tuple[str, str]]:
        shown = ((text, (mentions.redacted if logged else mentions.without_ids)(text, reader)) for text, logged in own)
        return [(text, changed) for text, changed in shown if changed != text]

    return [[changes(own, reader) for reader in each.accounts] for (each, _), own in zip(findings, texts, strict=True)]


def _texts(finding: Finding, pictures: list[Picture]) -> Iterator[tuple[str, bool]]:
    """Each with whether it is from the logs."""
    reasons = [*finding.reasons, *(said for each in finding.sessions for said in each.reasons)]
    logged = [
        *(said["quote"] for said in reasons if QUOTE in said["template"]),
        *(each.session for each in finding.sessions),
        finding.facts.get("match"),
    ]
    every = [
        *((text, True) for text in logged if text),
        *((value, False) for value in finding.facts.values() if isinstance(value, str)),
        *texts_of(picture for picture in pictures if not picture.names_others),
    ]
    return ((text, is_logged) for text, is_logged in every if not (is_logged and is_named_by_playtell(text)))
