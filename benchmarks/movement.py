"""python -m benchmarks.movement --baselines DIR: training and scoring of `anomalies` beside the plain LSTM.

The figures are CPU seconds from reading the files to the model or the scores. As in the baseline's own figures,
starting Python and importing libraries are left out.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

import polars as pl

import playtell
from benchmarks.inputs import Inputs

Result = TypeVar("Result")

_WARM_UP_ROWS = 100_000


def tracks(inputs: Inputs, rows: int, seed: int) -> Path:
    """With the cheats listed as the baseline reads them. It is only timed, so whole sessions are marked."""

    def write(folder: Path) -> None:
        logs = pl.read_parquet(inputs.labelled("movement", rows, seed) / "movement.parquet")
        logs.write_parquet(folder / "movement.parquet")
        sessions = pl.read_csv(inputs.world("movement", rows, seed=seed) / "truth" / "sessions.csv", infer_schema=False)
        cheats = sessions.drop_nulls("anomaly").select("account", "session", kind=pl.lit("cheat"))
        cheats.with_columns(start=0.0, end=float("inf")).write_parquet(folder / "anomalies.parquet")

    return inputs.made(f"tracks-{rows}-{seed}", write)


def timed(work: Callable[[], Result]) -> tuple[Result, float]:
    began = time.process_time()
    return work(), time.process_time() - began


def own_seconds(method: str, training: Path, scanned: Path, few: pl.DataFrame) -> tuple[float, float]:
    def train(logs: Path | pl.DataFrame) -> playtell.Model:
        return playtell.train(logs, only="anomalies", method=method)

    playtell.scan(few, model=train(few))
    model, trained = timed(partial(train, training / "movement.parquet"))
    return trained, timed(partial(playtell.scan, scanned / "movement.parquet", model=model))[1]


def baseline_seconds(baselines: Path, training: Path, scanned: Path) -> tuple[float, float]:
    command = [sys.executable, baselines / "movement.py", "anomalies", training, scanned]
    printed = subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout
    trained, scored = map(json.loads, printed.splitlines())
    return trained["train_cpu_s"], scored["score_cpu_s"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baselines", type=Path, help="the folder of the plain versions of the published methods")
    parser.add_argument("--train-rows", type=int, default=3_000_000)
    parser.add_argument("--scan-rows", type=int, default=10_000_000)
    parser.add_argument("--methods", nargs="+", default=["default", "lstm"], choices=["default", "lstm"])
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "playtell-benchmarks")
    arguments = parser.parse_args()
    inputs, sizes = Inputs(arguments.work), (arguments.train_rows, arguments.scan_rows)
    training, scanned = tracks(inputs, sizes[0], seed=1), tracks(inputs, sizes[1], seed=0)
    few = pl.read_parquet(training / "movement.parquet", n_rows=_WARM_UP_ROWS)
    plain = baseline_seconds(arguments.baselines, training, scanned) if arguments.baselines else None
    print("| method | job | rows | CPU s | baseline CPU s | times faster |", "|---" * 6 + "|", sep="\n")
    for method in arguments.methods:
        own = own_seconds(method, training, scanned, few)
        for place, job in enumerate(("train", "score")):
            beside = f"{plain[place]:.1f} | {plain[place] / own[place]:.1f}" if plain else "|"
            print(f"| {method} | {job} | {sizes[place]:,} | {own[place]:.1f} | {beside} |", flush=True)


if __name__ == "__main__":
    main()
