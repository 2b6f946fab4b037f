"""python -m benchmarks.replays FOLDER: CPU seconds to read each replay, beside sc2reader at its leanest."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import sc2reader

from playtell.logs import Reading, read_logs
from playtell.logs.importers.starcraft import parse_replay
from playtell.logs.sheets import File

REPEATS = 5


def least_seconds(*reads: Callable[[], object]) -> list[float]:
    """Taken in turns, so that a busy machine slows all alike. The least of several runs is a warm one."""

    def seconds(read: Callable[[], object]) -> float:
        started = time.process_time()
        read()
        return time.process_time() - started

    return [min(runs) for runs in zip(*([seconds(read) for read in reads] for _ in range(REPEATS)), strict=True)]


def lean_sc2reader(paths: list[Path]) -> None:
    for path in paths:
        sc2reader.load_replay(str(path), load_level=4, engine=None, do_tracker_events=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder of .SC2Replay files, under 2 MB so that one core reads it")
    paths = sorted(parser.parse_args().folder.glob("*.SC2Replay"))
    cases = [(path.name, partial(parse_replay, File(str(path), Reading())), [path]) for path in paths]
    cases.append(("all, as a checked table", partial(read_logs, paths, Reading()), paths))
    print("| replay | playtell s | sc2reader s | times faster |", "|---" * 4 + "|", sep="\n")
    for name, read, files in cases:
        own, plain = least_seconds(read, partial(lean_sc2reader, files))
        print(f"| {name} | {own:.3f} | {plain:.3f} | {plain / own:.2f} |", flush=True)


if __name__ == "__main__":
    main()
