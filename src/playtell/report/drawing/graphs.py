"""Pictures of accounts and their links."""

import math
from collections.abc import Mapping

from playtell.pictures import Dendrogram, Network, Point
from playtell.report.drawing.canvas import LETTER_WIDTH, LINE_HEIGHT, WIDTH, Canvas, Ruler, span
from playtell.report.text import Name, number, shortened

_LONGEST_NAME = 20
_WIDEST_RADIUS = 90
_MARGIN = 12
_LEAST_HEIGHT = 120
_STRENGTHS = ("thin faint", "thin", "")


def network(picture: Network, names: Mapping[str, Name]) -> Canvas:
    """Accounts around an oval, each on a line of its own so that no names overlap. A hub stands in the middle."""
    focus = set(picture.focus)
    hub = picture.focus[0] if len(focus) == 1 and len(picture.nodes) > 3 else None
    around = [node for node in range(len(picture.nodes)) if node != hub]
    half = math.ceil(len(around) / 2)
    labels = [names.get(node, Name(node, "")) for node in picture.nodes]
    spacing = LINE_HEIGHT * (2 if any(label.id for label in labels) else 1.4)
    canvas = Canvas(max(_LEAST_HEIGHT, half * spacing) + 2 * _MARGIN)
    longest = max((len(text) for label in labels for text in label), default=0)
    radius = min(_WIDEST_RADIUS, WIDTH / 2 - min(longest, _LONGEST_NAME) * LETTER_WIDTH - _MARGIN)
    middle, reach = canvas.height / 2, canvas.height / 2 - _MARGIN
    places: dict[int, Point] = {} if hub is None else {hub: (WIDTH / 2, middle)}
    for side, nodes in ((1, around[:half]), (-1, around[half:])):
        for at, node in enumerate(nodes):
            height = side * ((2 * at + 1) / len(nodes) - 1)
            x, y = WIDTH / 2 + side * radius * math.sqrt(1 - height**2), middle + height * reach
            places[node] = (round(x, 1), round(y, 1))
            (name, account), beside, anchor = labels[node], x + side * 9, "start" if side > 0 else "end"
            canvas.label(beside, y, shortened(name, _LONGEST_NAME), anchor, "name" if node in focus else "row")
            if account:
                canvas.label(beside, y + LINE_HEIGHT * 0.8, shortened(account, _LONGEST_NAME), anchor, "id")
    for level, strength in enumerate(_STRENGTHS):
        links = ([places[a], places[b]] for a, b, weight in picture.edges if _level(weight) == level)
        canvas.lines(f"other {strength}", links)
    for node, place in places.items():
        canvas.dots("own large" if node in focus else "other large", [place], picture.nodes[node])
    if hub is not None:
        canvas.legend = [("own", labels[hub].name)]
    return canvas


def _level(strength: float) -> int:
    return (strength > 1 / 3) + (strength > 2 / 3)


def dendrogram(picture: Dendrogram) -> Canvas:
    count = len(picture.leaves)
    bottom = _MARGIN + count * LINE_HEIGHT
    canvas = Canvas(bottom + LINE_HEIGHT * 1.5)
    left = _LONGEST_NAME * LETTER_WIDTH
    distance = Ruler(*span([0.0, *(height for _, _, height in picture.merges)]), left, WIDTH - _MARGIN)
    clusters = {leaf: [leaf] for leaf in range(count)}
    for at, (a, b, _) in enumerate(picture.merges):
        clusters[count + at] = clusters.pop(a) + clusters.pop(b)
    places: dict[int, Point] = {}
    for row, leaf in enumerate(leaf for leaves in clusters.values() for leaf in leaves):
        places[leaf] = (left, _MARGIN + row * LINE_HEIGHT)
        canvas.label(left - 6, places[leaf][1], shortened(picture.leaves[leaf], _LONGEST_NAME), "end")
    forks = []
    for at, (a, b, height) in enumerate(picture.merges):
        x = distance(min(height, distance.high))
        forks.append([places[a], (x, places[a][1]), (x, places[b][1]), places[b]])
        places[count + at] = (x, (places[a][1] + places[b][1]) / 2)
    canvas.lines("own", forks)
    for tick in distance.ticks():
        canvas.label(distance(tick), bottom + LINE_HEIGHT / 2, number(tick))
    return canvas
