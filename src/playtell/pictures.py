"""Evidence as plain data. Signals and scorers fill these in; the report and the console draw them.

A picture is small: at most a few hundred points or a dozen lines of text. Strings are never markup.

What belongs to players stands apart from playtell's own words, so that an appeal or an erasure can find it: text from
the logs is a `Quote`, a figure's `about` or a timeline's label, and an account is named through `mention`.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct, structs

Point = tuple[float, float]
_MENTION = re.compile(r"\{account (\d)\}")


def mention(number: int) -> str:
    """Stands in any of a figure's own words for that one of its `accounts`."""
    return f"{{account {number}}}"


class Figure(Struct, kw_only=True, tag=True):
    title: str
    caption: str = ""
    about: str = ""
    """Text from the logs that ends the title, such as a map."""
    accounts: list[str] = []
    names_others: bool = False
    """It shows other players' names or words, so an appeal export leaves it out."""


class Quote(Struct):
    text: str
    when: str = ""
    times: int = 1


class Quotes(Figure):
    quotes: list[Quote]


class Bars(Figure):
    """A distribution beside the typical player's, or another account's."""

    labels: list[str]
    own: list[float]
    other: list[float] = []
    other_name: str = "typical player"
    axis: str = ""


class Paths(Figure):
    """Lines in a plane, beside the typical player's, or another account's."""

    own: list[list[Point]]
    other: list[list[Point]] = []
    other_name: str = "typical player"
    y_down: bool = False


class Card(Figure):
    """A small table of text."""

    rows: list[list[str | Quote]]
    header: list[str] = []


class Network(Figure):
    """Accounts and their links. An edge is two positions in `nodes` and a strength from 0 to 1."""

    nodes: list[str]
    edges: list[tuple[int, int, float]]
    focus: list[int] = []


class Timeline(Figure):
    """A value for each session, in order, with the suspicious ones marked."""

    labels: list[str]
    values: list[float]
    marked: list[int] = []
    axis: str = ""


class Track(Figure):
    """A route to replay, with its speed against the population's range and the stretch in question."""

    times: list[float]
    points: list[Point]
    speeds: list[float]
    usual_speeds: tuple[float, float]
    stretch: tuple[float, float]


class Scatter(Figure):
    """Points in a plane, in named groups."""

    groups: dict[str, list[Point]]
    axes: tuple[str, str] = ("", "")


class Dendrogram(Figure):
    """Leaves and their merges (left, right, height), numbered as in SciPy's linkage."""

    leaves: list[str]
    merges: list[tuple[int, int, float]]


Picture = Quotes | Bars | Paths | Card | Network | Timeline | Track | Scatter | Dendrogram


def is_from_logs(kind: str, field: str) -> bool:
    """`kind` is the name of a class here."""
    return field in ("text", "about") or (kind, field) == ("Timeline", "labels")


def reworded(picture: Picture, own: Callable[[str], str], logged: Callable[[str], str]) -> Picture:
    """With one function applied to playtell's own words, and another to text from the logs."""

    def changed(value: Any, change: Callable[[str], str]) -> Any:
        match value:
            case str():
                return change(value)
            case Struct():
                kind, fields = type(value).__name__, (name for name in value.__struct_fields__ if name != "accounts")
                new = {
                    name: changed(getattr(value, name), logged if is_from_logs(kind, name) else own) for name in fields
                }
                return structs.replace(value, **new)
            case dict():
                return {change(name): points for name, points in value.items()}
            case [str() | Struct() | list(), *_]:
                return type(value)(changed(item, change) for item in value)
        return value

    return changed(picture, own)


def with_accounts(picture: Picture, accounts: Sequence[str]) -> Picture:
    """With each mention spelled out as that one of `accounts`."""
    if not accounts:
        return picture
    spelled = reworded(picture, lambda text: _MENTION.sub(lambda found: accounts[int(found[1])], text), str)
    return structs.replace(spelled, accounts=[])
