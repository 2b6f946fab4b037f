"""Files and data frames in, playtell's tables out."""

from playtell.logs.batch import read_batch
from playtell.logs.convert import convert_logs
from playtell.logs.labels import Labels
from playtell.logs.loaded import Logs, Source
from playtell.logs.read import Input, read_labels, read_logs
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
    "read_batch",
    "read_labels",
    "read_logs",
]
