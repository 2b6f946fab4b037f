"""python -m benchmarks.cluster: a scan of every table on one Dask worker and on two, each with one core."""

import argparse
import logging
import tempfile
import time
from functools import partial
from pathlib import Path

from distributed import LocalCluster

import playtell
from benchmarks.inputs import Inputs
from playtell.questions import QUESTIONS
from playtell.simulation import World, write_world


def differences(found: playtell.Findings, expected: playtell.Findings) -> str:
    def of(question: str) -> str:
        key = QUESTIONS[question].subject.key
        both = found.frame(question).join(expected.frame(question), on=key, how="full")
        verdicts = both["verdict"].ne_missing(both["verdict_right"]).sum()
        return f"{question} {verdicts} and {(both['score'] - both['score_right']).abs().max():.0e}"

    return ", ".join(map(of, expected.answers))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000, help="in each table of events")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "playtell-benchmarks")
    arguments = parser.parse_args()
    inputs, rows = Inputs(arguments.work), arguments.rows
    played = ("chat", "pointer", "keys", "movement", "actions")

    def write(accounts: int, rows: int, seed: int, folder: Path) -> None:
        write_world(World(accounts, played, rows, seed=seed), folder)
        write_world(World(accounts, ("trades", "logins"), seed=seed), folder)

    logs = inputs.made(f"everything-{rows}", partial(write, rows // 4000, rows, 0))
    lessons = inputs.made("everything-lessons", partial(write, 200, 400_000, 1))
    model = playtell.train(lessons, labels=lessons / "truth" / "labels.csv")
    scan = partial(playtell.scan, logs, model=model, labels=logs / "truth" / "bans.csv")
    expected = scan()
    print(
        "| workers | wall s | CPU s of the client | verdicts unlike a local scan's, and scores at most |",
        "|---" * 4 + "|",
        sep="\n",
    )
    for workers in (1, 2):
        shape = {"n_workers": workers, "threads_per_worker": 1, "env": {"POLARS_MAX_THREADS": "1"}}
        with LocalCluster(**shape, host="127.0.0.1", dashboard_address=None, silence_logs=logging.ERROR) as cluster:
            playtell.scan(lessons, model=model, cluster=cluster.scheduler_address)  # so that the workers have imported
            started, worked = time.perf_counter(), time.process_time()
            found = scan(cluster=cluster.scheduler_address)
            seconds, own = time.perf_counter() - started, time.process_time() - worked
        print(f"| {workers} | {seconds:.1f} | {own:.1f} | {differences(found, expected)} |", flush=True)


if __name__ == "__main__":
    main()
