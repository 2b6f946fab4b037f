"""A team's own rules, as they are written in a TOML file."""

import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from playtell.errors import InputError
from playtell.files import PathLike

MOST_RULES, MOST_BYTES = 1000, 2_000_000
FEW = 5
"""Accounts that any rule may match, however small the community."""
_SLOT = re.compile(r"\{\s*([^{}]+?)\s*\}")
_TOKEN = re.compile(
    r"""(?P<verbatim>e'(\\.|[^'\\])*'|'[^']*'|"[^"]*"|`[^`]*`|(?P<tag>\$\w*\$).*?(?P=tag)|--[^\n]*|/\*.*?\*/)"""
    r"|(?P<sum>sum\s*\((?!\s*distinct\b))|\w+|.",
    re.IGNORECASE | re.DOTALL,
)


class Rule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: Annotated[str, msgspec.Meta(pattern=r"^[^\x00-\x1f]*\S$", max_length=80)]
    query: Annotated[str, msgspec.Meta(max_length=20_000)]
    says: Annotated[str, msgspec.Meta(min_length=1, max_length=400)]
    """With `{column}` for each value that the query returns."""
    verdict: Literal["shadow", "review", "flagged"] = "review"
    at_most: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.1
    """The share of all accounts that it may match. More is likelier a slip, or a change in the game, than a crime."""

    @property
    def pieces(self) -> list[str]:
        """Of its sentence: words, a column's name, words, and so on."""
        pieces = _SLOT.split(self.says.strip().removesuffix("."))
        pieces[1::2] = [name if f'"{name}"' in self.query else name.lower() for name in pieces[1::2]]
        return pieces

    @property
    def sql(self) -> str:
        """So that Polars reads the query as a database would. It minds the case of names without quotes, and its sums
        of conditions have no sign, so that one less two is four billion."""
        parts, closings = [], []
        for token in _TOKEN.finditer(self.query):
            text = token["verbatim"] or token[0].lower()
            if token["sum"] or text == "(":
                closings.append(") * 1::bigint)" if token["sum"] else ")")
            elif text == ")" and closings:
                text = closings.pop()
            parts.append("sum((" if token["sum"] else text)
        return "".join(parts)

    def mentions(self, name: str) -> bool:
        return re.search(rf"(?<!\w){re.escape(name)}(?!\w)", self.query, re.IGNORECASE) is not None

    def overreaches(self, matched: int, accounts: int) -> bool:
        return matched > FEW + self.at_most * accounts


@dataclass(frozen=True)
class Rules:
    usable: tuple[Rule, ...] = ()
    broken: tuple[tuple[str, str], ...] = ()
    """The name of each entry that is no rule, and why."""

    def __bool__(self) -> bool:
        return bool(self.usable or self.broken)

    @classmethod
    def of(cls, given: "Rules | PathLike | Iterable[Mapping[str, Any]]") -> "Rules":
        """From a file, or from its entries."""
        if isinstance(given, Rules):
            return given
        if isinstance(given, str | os.PathLike):
            return cls.parsed(read_text(given), os.fspath(given))
        entries = list(given)
        if len(entries) > MOST_RULES:
            raise InputError(f"There are {len(entries):,} rules, and the limit is {MOST_RULES:,}.")
        usable: dict[str, Rule] = {}
        broken = []
        for number, entry in enumerate(entries, 1):
            try:
                rule = msgspec.convert(entry, Rule)
            except msgspec.ValidationError as error:
                name = entry.get("name") if isinstance(entry, Mapping) else None
                cause = re.sub(
                    r"Invalid enum value (.*) - at .*",
                    r"its verdict is \1, and not shadow, review or flagged",
                    str(error),
                )
                broken.append((str(name or f"number {number}")[:80], cause.replace("`$.", "`")))
            else:
                if usable.setdefault(rule.name, rule) is not rule:
                    broken.append((rule.name, "an earlier rule has the same name"))
        return cls(tuple(usable.values()), tuple(broken))

    @classmethod
    def parsed(cls, text: str, where: str = "this text") -> "Rules":
        try:
            content = tomllib.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"The rules in {where} are not TOML: {error}.") from error
        if content.keys() - {"rule"} or not isinstance(content.get("rule", []), list):
            raise InputError(f"In {where}, open each rule with the line [[rule]], and write nothing above the first.")
        return cls.of(content.get("rule", []))


def read_text(path: PathLike) -> str:
    if not Path(path).is_file():
        raise InputError(f"There is no file of rules at {path}.")
    if Path(path).stat().st_size > MOST_BYTES:
        raise InputError(f"{path} is too large for a file of rules: the limit is {MOST_BYTES // 10**6} MB.")
    try:
        return Path(path).read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"The rules in {path} are not in UTF-8: save the file as that.") from error
