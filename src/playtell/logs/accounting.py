"""What became of every line: it was read, it is known to be no event, or it was not understood.

An importer drops nothing. It marks a row with `NO_EVENT` or `PROBLEM`, and typing the table counts both.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from playtell.errors import InputError
from playtell.logs.schema import TABLES
from playtell.logs.settings import SETTINGS_FILE
from playtell.logs.tables.typed import EXAMPLES, Part
from playtell.logs.values.columns import PASSWORD_COMMANDS
from playtell.logs.values.identifiers import masked
from playtell.prose import listed

LOGGER = logging.getLogger("playtell.logs")

_LEADING_SHARE = 0.01
_STOPPING_SHARE = 0.1
_STOPPING_SHARE_OF_LABELS = 0.01
"""A lost row may be the one that says that an account is human."""
_FEWEST_TO_STOP = 20
"""In one file, or in a game's own log, which has a few odd lines however short it is."""
_NAMED_FILES = 3
_SHOWN_CHARACTERS = 160
_SECRET = re.compile(
    rf"(?is)((?:[^\w\s]|\b7)(?:{PASSWORD_COMMANDS}|l|authme|ns)"
    r"|\b(?:login|register|identify|nickserv|pass(?:word|wd)?|pwd?|oauth|token))\b['\"]?[\s:=,;|].*"
)


@dataclass(frozen=True)
class Lines:
    """A row of a table and an item of a JSON list count as a line."""

    read: int = 0
    no_event: int = 0
    not_understood: int = 0
    examples: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, parts: Sequence[Part]) -> "Lines":
        if not parts:
            return cls()
        # A line that gives rows to several tables, as a tweet does, counts once. Logins are lines of their own.
        each = pl.concat(
            part.files.with_columns(title=pl.lit(part.sheet.pieces[0].title), links=part.table.links) for part in parts
        )
        totals = each.group_by("path", "title", "links").agg(pl.col("lines", "rows", "unusable").max())
        totals = totals.group_by("path", "title").agg(pl.col("lines", "unusable").max(), pl.col("rows").sum())
        lines, rows, unusable = totals.select(pl.col("lines", "rows", "unusable").sum()).row(0)
        read = min(rows, lines - unusable)
        return cls(read, lines - read - unusable, unusable, _examples(parts))

    @property
    def alarming(self) -> bool:
        """Whether so much is missing that a reader must know before looking at any finding."""
        return self.not_understood > _LEADING_SHARE * (self.read + self.not_understood)

    @property
    def sentence(self) -> str:
        rest = f"{self.read:,} read" + (f", {self.no_event:,} known to hold no event" if self.no_event else "")
        if not self.not_understood:
            return f"Every line was understood: {rest}."
        lost = "1 line was" if self.not_understood == 1 else f"{self.not_understood:,} lines were"
        return f"{lost} not understood and left out ({rest})."

    @property
    def notes(self) -> list[str]:
        return [f"{self.sentence} {'; '.join(self.examples)}"] if self.not_understood else []


def check_losses(parts: Sequence[Part]) -> None:
    """Refuse the parts of a table if too much of it, or of one of its files, would be left out."""
    parts = [part for part in parts if not part.sheet.reading.lenient]
    if not any(part.unusable for part in parts):
        return
    table = parts[0].table.name
    share = _STOPPING_SHARE if table in TABLES else _STOPPING_SHARE_OF_LABELS
    is_plain = any(part.unusable and not part.sheet.format for part in parts)
    groups = [("", pl.concat(part.files for part in parts), parts, 1 if is_plain else _FEWEST_TO_STOP)]
    groups += [
        (f" in {file['path'][0]}", file, [part], _FEWEST_TO_STOP)
        for part in parts
        for file in part.files.filter(pl.col("lost") >= _FEWEST_TO_STOP).iter_slices(1)
    ]
    for where, files, among, fewest in groups:
        lost, kept = files.select(pl.col("lost", "rows").sum()).row(0)
        if lost >= fewest and lost >= share * (lost + kept):
            is_log = any(part.unusable and "line" in dict(part.sheet.layout.schema) for part in among)
            remedy = f"Give a pattern for such lines in {SETTINGS_FILE}" if is_log else "Correct them"
            raise InputError(
                f"{lost:,} of {lost + kept:,} {table} rows{where} cannot be used, which is {share:.0%} or more: "
                f"{'; '.join(_examples(among))}. {remedy}, or go on without them with --lenient."
            )


def skipped_sentences(skipped: Iterable[Mapping[str, str]]) -> list[str]:
    """One for each reason, however many files share it."""
    paths = defaultdict(list)
    for file in skipped:
        paths[file["why"]].append(file["path"])
    return [f"{listed(each, _NAMED_FILES, width=None)}: {why}" for why, each in paths.items()]


def announce(summary: Mapping[str, Any]) -> None:
    """Log how the reading went, for the verbs whose result has no room for it. The record carries `summary`."""
    lines = Lines(**summary["lines"])
    skipped = [f"Skipped {sentence}." for sentence in skipped_sentences(summary["skipped"])]
    level = logging.WARNING if skipped or lines.not_understood else logging.INFO
    sentences = [lines.sentence, *(f"  {example}" for example in lines.examples), *skipped, *summary["notes"]]
    LOGGER.log(level, "%s", "\n".join(map(on_one_line, sentences)), extra={"summary": summary})


def _examples(parts: Sequence[Part]) -> list[str]:
    """From the files that lost most. They are passed around with the report, so secrets and addresses are cut."""
    ranked = sorted((example for part in parts for example in part.examples), key=lambda example: -example.among)
    return list(dict.fromkeys(f"{each.place}: {_without_secrets(each.words)}" for each in ranked))[:EXAMPLES]


def _without_secrets(line: str) -> str:
    return on_one_line(masked(_SECRET.sub(r"\1 …", line))[:_SHOWN_CHARACTERS])


def on_one_line(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text)
