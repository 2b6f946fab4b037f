"""python -m benchmarks.reading: CPU seconds to read logs, with and without each of the reader's quick ways."""

import json
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

import polars as pl

from playtell.logs import Reading, read_batch, read_logs

ROWS = 1_000_000
NEVER = 2**60


def seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def read(path: Path, passes: int = 0) -> None:
    frame = read_logs([path], Reading()).tables["chat"].frame
    for _ in range(passes):
        frame.collect()


def batches() -> None:
    body = json.dumps([{"account": "a", "time": 1.7e9 + step, "x": step, "y": 2} for step in range(1000)]).encode()
    for _ in range(50):
        read_batch("pointer", body)


def main() -> None:
    row = pl.int_range(ROWS)
    chat = pl.select(
        account=pl.format("p{}", row.hash(0) % 14_000),
        time=1.7e9 + row * 0.061,
        text=pl.format("some words of chat {}", row.hash(1) % ROWS),
        receiver=pl.format("p{}", row.hash(2) % 14_000),
    )
    with tempfile.TemporaryDirectory() as folder:
        csv, lines, array = (Path(folder) / f"chat.{suffix}" for suffix in ("csv", "jsonl", "json"))
        chat.write_csv(csv)
        chat.write_ndjson(lines)
        chat.write_json(array)
        cases = [
            ("One cast for a clean column", partial(read, csv), "values.columns.Casts.quick", lambda *_: None),
            ("Text under 256 MB is parsed once", partial(read, csv, 3), "limits.HELD_TEXT_BYTES", 0),
            ("Polars parses large JSON Lines", partial(read, lines), "formats.json_rows.LAZY_BYTES", NEVER),
            ("Polars parses a large JSON array", partial(read, array), "formats.json_rows.LAZY_BYTES", NEVER),
            ("A batch in playtell's own columns", batches, "batch.read_usual", lambda *_: None),
        ]
        print("| Quick way | With | Without |", "|---" * 3 + "|", sep="\n")
        for name, work, switch, off in cases:
            quick = min(seconds(work), seconds(work))
            with patch(f"playtell.logs.{switch}", off):
                print(f"| {name} | {quick:.2f} | {seconds(work):.2f} |", flush=True)


if __name__ == "__main__":
    main()
