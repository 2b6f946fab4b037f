"""Files and data frames in, playtell's tables out."""

from playtell.logs.labels import Labels
from playtell.logs.loaded import Logs, Source
from playtell.logs.read import Input, convert_logs, read_labels, read_logs
from playtell.logs.reading import Reading
from playtell.logs.schema import TABLES, Table

__all__ = [
    "TABLES",
    "Input",
    "Labels",
    "Logs",
    "Reading",
    "Source",
    "Table",
    "convert_logs",
    "read_labels",
    "read_logs",
]
