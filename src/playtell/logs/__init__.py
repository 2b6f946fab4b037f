"""Files and data frames in, playtell's tables out."""

from playtell.logs.accounting import Lines, announce, skipped_sentences
from playtell.logs.batch import read_batch
from playtell.logs.convert import convert_logs
from playtell.logs.labels import FORMULA, Labels, unused_labels
from playtell.logs.lookup import account_called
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
    "Lines",
    "Logs",
    "Reading",
    "Source",
    "Table",
    "account_called",
    "announce",
    "convert_logs",
    "read_batch",
    "read_labels",
    "read_logs",
    "skipped_sentences",
    "unused_labels",
]
