"""python -m benchmarks [PREFIX...]: wall time and peak memory, a line a case, as a Markdown table."""

import argparse
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from benchmarks.cases import Command, cases
from benchmarks.inputs import Inputs

# A child's peak memory starts from its parent's, so the command is started from a fresh, small process.
METER = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20)
sys.exit(status)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    gigabytes: float


def cost_of(command: Command, source: Path | None = None) -> Cost:
    environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    done = subprocess.run(
        [sys.executable, "-c", METER, *map(str, command)], capture_output=True, text=True, check=False, env=environment
    )
    if done.returncode:
        raise RuntimeError(done.stderr.strip().rpartition("\n")[2])
    return Cost(*map(float, done.stdout.split()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "prefixes", nargs="*", help="run only the cases whose names start so; also `http`, `send`, `pages`, `cluster`"
    )
    parser.add_argument("--baselines", type=Path, help="the folder of the plain versions of the published methods")
    parser.add_argument("--real", type=Path, help="the folder of the real sets that docs/accuracy.md lists")
    parser.add_argument("--release", type=Path, help="the src folder of another release, to time as the baseline")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "playtell-benchmarks")
    parser.add_argument("--commands", action="store_true", help="print each case's command, to profile it, and stop")
    arguments = parser.parse_args()
    prefixes, failed = tuple(arguments.prefixes) or ("",), False
    print(
        "| case | rows | wall s | CPU s | peak GB | baseline s | baseline GB | times faster |",
        "|---" * 8 + "|",
        sep="\n",
    )
    for case in cases(Inputs(arguments.work, arguments.real)):
        if not case.name.startswith(prefixes):
            continue
        if arguments.commands:
            print(case.name, *case.command())
            continue
        try:
            own, plain, beside = cost_of(case.command()), None, "| |"
            if case.baseline and arguments.baselines:
                script, *words = case.baseline()
                plain = cost_of([sys.executable, arguments.baselines / str(script), *words])
            elif arguments.release:
                # A release refuses a folder that holds a later one's files.
                with tempfile.TemporaryDirectory() as out:
                    words = case.command()
                    words = [out if before == "--out" else word for before, word in pairwise(["", *words])]
                    plain = cost_of(words, arguments.release)
            if plain:
                beside = f"{plain.seconds:.1f} | {plain.gigabytes:.1f} | {plain.seconds / own.seconds:.1f}"
            line = f"{own.seconds:.1f} | {own.cpu_seconds:.1f} | {own.gigabytes:.2f} | {beside}"
        except RuntimeError as error:
            line, failed = f"failed: {error}", True
        print(f"| {case.name} | {case.rows:,} | {line} |", flush=True)
    others = [("http", "service", job) for job in ("load", "singles", "refresh")]
    for name, module, *words in [*others, ("send", "sending"), ("pages", "pages"), ("cluster", "cluster")]:
        if name.startswith(prefixes) and not arguments.commands:
            subprocess.run([sys.executable, "-m", f"benchmarks.{module}", *words], check=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
