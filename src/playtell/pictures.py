"""Evidence as plain data. Signals and scorers fill these in; the report and the console draw them.

A picture is small: at most a few hundred points or a dozen lines of text. Strings are never markup.
"""

from msgspec import Struct

Point = tuple[float, float]


class Figure(Struct, kw_only=True, tag=True):
    title: str
    caption: str = ""
    names_others: bool = False
    """It shows other players' names or words, so an appeal export leaves it out."""


class Quote(Struct):
    text: str
    redacted: str
    """The text with other players' names taken out, for an appeal export."""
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
    """Lines in a plane, beside the typical player's."""

    own: list[list[Point]]
    other: list[list[Point]] = []
    y_down: bool = False


class Card(Figure):
    """A small table of text."""

    rows: list[list[str]]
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
