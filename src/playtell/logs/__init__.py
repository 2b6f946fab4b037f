"""Files and data frames in, playtell's tables out."""

from playtell.logs.batch import read_batch
from playtell.logs.convert import convert_logs
from playtell.logs.labels import FORMULA, Labels, unused_labels
from playtell.logs.read import Input, Logs, read_labels, read_logs
from playtell.logs.schema import DTYPES, TABLES, Kind, Source, Table
from playtell.logs.settings import Reading

__all__ = [
    "DTYPES",
    "FORMULA",
    "TABLES",
    "Input",
    "Kind",
    "Labels",
    "Logs",
    "Reading",
    "Source",
    "Table",
    "convert_logs",
    "read_batch",
    "read_labels",
    "read_logs",
    "unused_labels",
]
