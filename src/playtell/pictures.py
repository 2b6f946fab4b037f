"""Evidence as plain data. Signals and scorers fill these in; `report/static/drawing` draws them in the browser.

A picture is small: at most a few hundred points or a dozen lines of text. Strings are never markup.

What belongs to players stands apart from playtell's own words, so that an appeal or an erasure can find it: text from
the logs is a `Quote`, a figure's `about` or a timeline's label, and an account is named through `mention`.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec import Struct

Point = tuple[float, float]
OWN = "this account"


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
    peers: bool = False
    """Its two sides are accounts on an equal footing, so neither has the colour of what is suspect."""


class Quote(Struct):
    text: str
    when: str = ""
    times: int = 1


class Quotes(Figure):
    quotes: list[Quote]


class Bars(Figure):
    """A distribution beside the typical player's, or another account's."""

    labels: Sequence[str | Quote]
    own: list[float]
    other: list[float] = []
    own_name: str = OWN
    other_name: str = "typical player"
    axis: str = ""


class Paths(Figure):
    """Lines in a plane, beside the typical player's, or another account's."""

    own: list[list[Point]]
    other: list[list[Point]] = []
    own_name: str = OWN
    other_name: str = "typical player"
    y_down: bool = False


class Card(Figure):
    """A small table of text."""

    rows: list[list[str | Quote]]
    header: list[str] = []
    marked: list[int] = []


class Network(Figure):
    """Accounts and their links. An edge is two positions in `nodes` and a strength from 0 to 1."""

    nodes: list[str]
    edges: list[tuple[int, int, float]]
    focus: list[int] = []


class Flow(Figure):
    """Who gives to whom, in stages from left to right. Each node has its stage, from 0, and a note such as its role.
    An edge is the positions in `nodes` of a giver and a receiver, its label, and its size from 0 to 1."""

    nodes: list[str]
    stages: list[int]
    notes: list[str]
    edges: list[tuple[int, int, str, float]]
    focus: int = 0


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


class Aim(Figure):
    """The view around some moments, beside other players' around theirs. A point is the seconds from the moment, and
    the degrees from where the view points then."""

    own: list[list[Point]]
    times: list[float]
    """Of those moments that lie in the session in question."""
    ticks: list[int] = []
    """Of the demo, where the logs come from one."""
    other: list[list[Point]] = []
    other_name: str = "typical players"


class Moment(Figure):
    """Some seconds to replay from above, with the line of sight and the opponent, beside one figure over time."""

    times: list[float]
    points: list[Point]
    facing: list[float]
    """Degrees, anticlockwise from the x axis."""
    values: list[float]
    axis: str
    stretch: tuple[float, float]
    opponent: list[Point] = []
    ticks: list[int] = []


class Scatter(Figure):
    """Points in a plane, in named groups."""

    groups: dict[str, list[Point]]
    axes: tuple[str, str] = ("", "")
    own_name: str = OWN


class Dendrogram(Figure):
    """Leaves and their merges (left, right, height), numbered as in SciPy's linkage."""

    leaves: list[str]
    merges: list[tuple[int, int, float]]


class Lane(Struct):
    name: str
    spans: list[tuple[float, float]]
    marked: list[int] = []


class Strip(Figure):
    """Spans of time, in lanes on one clock."""

    lanes: list[Lane]
    axis: str = "second"
    """What the clock counts, where it has no dates."""


class Side(Struct):
    name: str
    quotes: list[Quote]


class Habit(Struct):
    text: str
    uses: list[str]
    """On each side, and among other accounts."""


class SideBySide(Figure):
    """Two sets of messages, with some habits marked in them. Unless they are `peers`, the second is suspect."""

    sides: list[Side]
    habits: list[Habit]


Picture = (
    Strip
    | SideBySide
    | Quotes
    | Bars
    | Paths
    | Card
    | Network
    | Flow
    | Timeline
    | Track
    | Aim
    | Moment
    | Scatter
    | Dendrogram
)


def is_from_logs(kind: str, field: str) -> bool:
    """`kind` is the name of a class here."""
    return field in ("text", "about") or (kind, field) == ("Timeline", "labels")


def texts_of(pictures: Iterable[Picture]) -> set[tuple[str, bool]]:
    """Each text in them, with whether it is from the logs."""
    texts: set[tuple[str, bool]] = set()
    parts: list[tuple[Any, bool]] = [(picture, False) for picture in pictures]
    while parts:
        value, from_logs = parts.pop()
        if isinstance(value, str):
            texts.add((value, from_logs))
        elif isinstance(value, Struct):
            kind, fields = type(value).__name__, (name for name in value.__struct_fields__ if name != "accounts")
            parts += [(getattr(value, name), is_from_logs(kind, name)) for name in fields]
        elif isinstance(value, list) and value and isinstance(value[0], str | Struct | list):
            parts += [(item, from_logs) for item in value]
    return texts


def accounts_in(pictures: Iterable[Mapping[str, Any]]) -> set[str]:
    """Those that some pictures name, given as plain data."""
    return {
        account for each in pictures for field in ("accounts", "nodes", "leaves") for account in each.get(field, ())
    }
