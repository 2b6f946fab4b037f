"""The geometry of each kind of picture."""

from collections.abc import Callable
from typing import Any

from playtell.pictures import Bars, Dendrogram, Paths, Scatter, Timeline
from playtell.report.drawing.canvas import Canvas
from playtell.report.drawing.charts import bars, scatter, timeline
from playtell.report.drawing.graphs import dendrogram, network
from playtell.report.drawing.routes import paths, replay

__all__ = ["draw", "network", "replay"]

_DRAWERS: dict[type, Callable[[Any], Canvas]] = {
    Bars: bars,
    Dendrogram: dendrogram,
    Paths: paths,
    Scatter: scatter,
    Timeline: timeline,
}


def draw(picture: Bars | Dendrogram | Paths | Scatter | Timeline) -> Canvas:
    return _DRAWERS[type(picture)](picture)
