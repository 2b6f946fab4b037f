"""Pieces of the sentences that people read, and reasons, which stay data until somebody is to read them."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import TypedDict

import polars as pl

REASON = pl.Struct(
    {"template": pl.String, "values": pl.List(pl.String), "accounts": pl.List(pl.String), "quote": pl.String}
)
QUOTE = "{quote}"
_COUNTED = "account|character|day|digit|follower|gift|list|message|partner|post|round|session|time|word"
_SLOT = re.compile(rf"(?P<slot>\{{\{{|\}}\}}|\{{(account|quote)?\}})(?P<noun> (other |banned )?({_COUNTED})s\b)?")
"""With any plural after it, which a count of 1 makes singular."""


class Reason(TypedDict):
    """Whatever belongs to a player stands apart from playtell's own words, so nothing has to parse a sentence."""

    template: str
    """With `{}` for each of the values and `{account}` for each of the accounts, in order, and no full stop."""
    values: list[str]
    accounts: list[str]
    quote: str | None
    """Text from the logs: in place of `{quote}`, or else after the sentence."""


def reason(template: str, *values: object, accounts: Sequence[str] = (), quote: str | None = None) -> Reason:
    return Reason(template=template, values=list(map(str, values)), accounts=list(accounts), quote=quote)


def in_agreement(said: Reason) -> Reason:
    """With the noun after each count of 1 in the singular."""
    values = iter(said["values"])

    def agreeing(found: re.Match[str]) -> str:
        return found[0].removesuffix("s") if found["slot"] == "{}" and next(values) == "1" else found[0]

    return said | {"template": _SLOT.sub(agreeing, said["template"])} if "1" in said["values"] else said


def sentence(said: Reason) -> str:
    slots = {"{}": iter(said["values"]), "{account}": iter(said["accounts"]), QUOTE: iter([said["quote"] or ""])}

    def filled(found: re.Match[str]) -> str:
        value = next(slots[found["slot"]]) if found["slot"] in slots else found["slot"][0]
        return value + (found["noun"] or "")

    text = _SLOT.sub(filled, in_agreement(said)["template"])
    return f"{text}: “{said['quote']}”" if said["quote"] and QUOTE not in said["template"] else text


def sentences(reasons: pl.Expr) -> pl.Expr:
    """Lists of sentences as one text each, or null."""
    return pl.when(reasons.list.len() > 0).then(reasons.list.join(". ") + ".")


def reason_lists(lists: Iterable[Sequence[Reason]]) -> pl.Series:
    # Given the lists themselves, Polars would build a data frame for each.
    return pl.Series("grounds", list(map(json.dumps, lists)), pl.String).str.json_decode(pl.List(REASON))


def stated(template: str, *values: pl.Expr, accounts: Sequence[pl.Expr] = (), quote: pl.Expr | None = None) -> pl.Expr:
    """`reason` for whole columns."""
    shown, named = (
        pl.concat_list(each.cast(pl.String) for each in some) if some else pl.lit([], pl.List(pl.String))
        for some in (values, accounts)
    )
    quote = pl.lit(None, pl.String) if quote is None else quote
    return pl.struct(template=pl.lit(template), values=shown, accounts=named, quote=quote)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def enumerated(words: Iterable[str]) -> str:
    """As in "chat, keys and movement"."""
    *others, last = list(words) or [""]
    return f"{', '.join(others)} and {last}" if others else last


def listed(values: Sequence[str], most: int = 12, width: int | None = 40) -> str:
    shown = ", ".join(value[:width] for value in values[:most])
    return shown + (f" and {len(values) - most:,} more" if len(values) > most else "")
