"""An erased account's ID and names, as they turn up in what is stored about others.

A player may be called "typical" or "7", so each kind of text is searched only for what it can hold: playtell's own
sentences name an account by its ID, and only people's words use its names.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from playtell.service.store.database import storable, to_json

ERASED = "[erased]"
_NOT_A_NAME = re.compile(r".{0,2}|\d{1,4}", re.DOTALL)
_QUOTATION = re.compile("“.*”", re.DOTALL)
_PEOPLES_WORDS = {"text", "redacted", "rows"}
_SENTENCES = {"reasons", "title", "caption", "header", "axis"}
_PICTURED_ACCOUNTS = ("nodes", "leaves")


@dataclass(frozen=True)
class Traces:
    account: str
    names: tuple[str, ...] = ()

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset([self.account, *self.names])

    @cached_property
    def _id(self) -> re.Pattern[str]:
        return re.compile(rf"(?:{_whole_words([self.account])})|(?<=the account ){re.escape(self.account)}\Z")

    @cached_property
    def _any_word(self) -> re.Pattern[str]:
        return re.compile(_whole_words(self.words), re.IGNORECASE)

    def may_be_in(self, column: sa.Column[Any]) -> sa.ColumnElement[bool]:
        # A database folds only ASCII letters.
        cased = {case(word) for word in self.words for case in (str, str.lower, str.upper, str.capitalize)}
        spellings = {spelling for word in cased for spelling in (storable(word), to_json(word)[1:-1])}
        return sa.or_(*(sa.cast(column, sa.Text).icontains(spelling, autoescape=True) for spelling in spellings))

    def removed_from(self, value: Any, field: str) -> Any:
        """`value` is plain data, found under the key or column `field`."""
        if isinstance(value, dict):
            return {name: self.removed_from(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self.removed_from(item, field) for item in value if not self._is_pictured_in(item)]
        if not isinstance(value, str):
            return value
        if field in _PEOPLES_WORDS:
            return self._any_word.sub(ERASED, value)
        if field in _SENTENCES:
            return self._id.sub(ERASED, _QUOTATION.sub(lambda quoted: self._any_word.sub(ERASED, quoted[0]), value))
        return ERASED if field == "resembles" and value == self.account else value

    def _is_pictured_in(self, item: Any) -> bool:
        """A picture that shows the account holds its links or its habits, so it goes whole."""
        if not isinstance(item, dict):
            return False
        drawn = (each for field in _PICTURED_ACCOUNTS for each in item.get(field, ()))
        return item.get("other_name") == self.account or not self.words.isdisjoint(drawn)


def _whole_words(words: Iterable[str]) -> str:
    telling = sorted((word for word in words if not _NOT_A_NAME.fullmatch(word)), key=len, reverse=True)
    return rf"(?<![a-zA-Z0-9])(?:{'|'.join(map(re.escape, telling)) or '(?!)'})(?![a-zA-Z0-9])"
