"""What playtell refuses to read. Each limit lies well above what real exports reach."""

from playtell.errors import InputError

MEGABYTE = 2**20
LINE_BYTES = 16 * MEGABYTE
WHOLE_FILE_BYTES = 1024 * MEGABYTE
"""For a file that must be held in memory, because Polars cannot scan it where it lies."""
HELD_TEXT_BYTES = 256 * MEGABYTE
"""Logs with more text than this are parsed anew for each pass, so that memory stays bounded."""
PACKING_RATIO = 250
FREELY_UNPACKED_BYTES = 128 * MEGABYTE
NESTING = 32
COLUMNS = 5_000
WORKSHEET_CELLS = 100_000_000
BATCH_VALUES = 10_000_000


def check_line(path: str, length: int) -> None:
    if length > LINE_BYTES:
        raise InputError(f"{path} has a line of more than {LINE_BYTES // MEGABYTE} MB, which is the limit.")


def check_unpacked(path: str, packed: int, unpacked: int) -> None:
    if unpacked > max(FREELY_UNPACKED_BYTES, PACKING_RATIO * packed):
        raise InputError(f"{path} unpacks to more than {PACKING_RATIO} times its size, which is the limit.")


def check_whole(path: str, size: int) -> None:
    if size > WHOLE_FILE_BYTES:
        raise InputError(
            f"{path} holds more than {WHOLE_FILE_BYTES // MEGABYTE:,} MB, the limit for its format: "
            "split it, or export Parquet or well-formed UTF-8 CSV files."
        )


def check_columns(path: str, count: int) -> None:
    if count > COLUMNS:
        raise InputError(f"{path} has more than {COLUMNS:,} columns, which is the limit.")


def too_deep(path: str) -> InputError:
    return InputError(f"{path} nests values more than {NESTING} deep, which is the limit.")
