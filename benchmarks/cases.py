"""What is timed. A case makes its input only when it is run."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.inputs import Inputs

Command = list[object]
PLAYTELL: Command = [sys.executable, "-m", "playtell"]
EVENT_TABLES = ("chat", "pointer", "keys", "movement", "actions")
MILLION = 1_000_000
WEEK, WEEK_ACCOUNTS = 11_551_380, 14_228
CROWDS = {"usual": (30 * MILLION, 100_000), "million": (100 * MILLION, MILLION)}
"""Actions, and the accounts among which aliases are sought."""
REAL_SETS = {
    "minecraft_khet": "chat",
    "irc": "chat",
    "pointer_sapimouse": "pointer",
    "keys_aalto": "keys",
    "sc2-pro": "actions",
    "cs2-league": "movement",
}

FROM_PYTHON = "import sys, polars, playtell; playtell.scan(polars.read_parquet(sys.argv[1]))"


@dataclass(frozen=True)
class Case:
    name: str
    rows: int
    command: Callable[[], Command]
    baseline: Callable[[], Command] | None = None
    """A script of the baselines' folder, and its arguments."""


def cases(inputs: Inputs) -> Iterator[Case]:
    for group in (_start, _real, _sizes, _questions, _cheats, _shapes, _methods, _beside_baselines, _rules, _scale):
        yield from group(inputs)


def _scan(inputs: Inputs, logs: Path, *options: object) -> Command:
    return [*PLAYTELL, "scan", logs, "--out", inputs.folder / "out", *options]


def _with_bans(inputs: Inputs, table: str, rows: int, *options: object, accounts: int | None = None) -> Command:
    logs = inputs.world(table, rows, accounts)
    return _scan(inputs, logs, "--labels", logs / "truth" / "bans.csv", *options)


def _train(logs: Path, model: Path, *options: object) -> Command:
    return [*PLAYTELL, "train", logs, "--out", model, *options]


def _model(inputs: Inputs, table: str, *options: str) -> Path:
    """Trained on other accounts than any that are scanned."""
    logs = inputs.labelled(table, MILLION if table in EVENT_TABLES else 10_000, seed=1)

    def write(folder: Path) -> None:
        subprocess.run(list(map(str, _train(logs, folder / "model", *options))), check=True, capture_output=True)

    return inputs.made("-".join(["model", table, *options]), write) / "model"


def _with_model(inputs: Inputs, table: str, rows: int, *options: object) -> Command:
    return _scan(inputs, inputs.world(table, rows), "--model", _model(inputs, table), *options)


def _start(inputs: Inputs) -> Iterator[Case]:
    yield Case("start.help", 0, lambda: [*PLAYTELL, "--help"])
    yield Case("start.demo", 0, lambda: [*PLAYTELL, "demo", "--out", inputs.folder / "demo"])


def _real(inputs: Inputs) -> Iterator[Case]:
    """Plain scans, without labels."""
    for name, table in REAL_SETS.items() if inputs.real else ():
        path = inputs.real / name / f"{table}.parquet"
        rows = pl.scan_parquet(path).select(pl.len()).collect().item()
        yield Case(f"real.{name}", rows, partial(_scan, inputs, path))


def _sizes(inputs: Inputs) -> Iterator[Case]:
    """Every question that the table can answer, with the report."""

    def unlabelled(table: str, rows: int) -> Command:
        return _scan(inputs, inputs.world(table, rows))

    def train(table: str, rows: int) -> Command:
        return _train(inputs.labelled(table, rows), inputs.folder / "trained")

    def from_python(table: str, rows: int) -> Command:
        return [sys.executable, "-c", FROM_PYTHON, inputs.world(table, rows) / f"{table}.parquet"]

    for table in (*EVENT_TABLES, "profiles", "features"):
        usual = MILLION if table in EVENT_TABLES else 100_000
        yield Case(f"scan.{table}.small", 1000, partial(unlabelled, table, 1000))
        for size, rows in (("usual", usual), ("large", 10 * usual)):
            yield Case(f"scan.{table}.{size}", rows, partial(_with_bans, inputs, table, rows))
            yield Case(f"model.{table}.{size}", rows, partial(_with_model, inputs, table, rows))
        yield Case(f"train.{table}", usual, partial(train, table, usual))
        yield Case(f"python.{table}", usual, partial(from_python, table, usual))


def _questions(inputs: Inputs) -> Iterator[Case]:
    for table in EVENT_TABLES:
        for question in ("bots", "aliases", "takeovers", *["anomalies"] * (table == "movement")):
            command = partial(_with_model, inputs, table, 10 * MILLION, "--only", question)
            yield Case(f"only.{question}.{table}", 10 * MILLION, command)


def _cheats(inputs: Inputs) -> Iterator[Case]:
    """`anomalies` on a shooter's logs: with a model, and learning on the spot."""

    def write(folder: Path) -> None:
        command = _train(inputs.shooter(MILLION, seed=1), folder / "model", "--only", "anomalies")
        subprocess.run(list(map(str, command)), check=True, capture_output=True)

    def scan(rows: int, with_model: bool) -> Command:
        model = ("--model", inputs.made("model-shooter", write) / "model") if with_model else ()
        return _scan(inputs, inputs.shooter(rows), "--only", "anomalies", *model)

    for size, rows in (("usual", MILLION), ("large", 10 * MILLION)):
        yield Case(f"cheats.model.{size}", rows, partial(scan, rows, True))
        yield Case(f"cheats.scan.{size}", rows, partial(scan, rows, False))


def _shapes(inputs: Inputs) -> Iterator[Case]:
    def scan(table: str, rows: int, shape: str) -> Command:
        return _scan(inputs, inputs.reshaped(table, rows, shape))

    for shape in ("csv", "csv.gz", "jsonl", "json", "xlsx", "small-files"):
        rows = 100_000 if shape == "xlsx" else MILLION
        yield Case(f"format.{shape}", rows, partial(scan, "chat", rows, shape))
    yield Case("shape.long-messages.chat", MILLION // 100, partial(scan, "chat", MILLION, "long-messages"))
    for table in EVENT_TABLES:
        for shape in ("unsorted", "huge-account", "tiny-accounts"):
            yield Case(f"shape.{shape}.{table}", 3 * MILLION, partial(scan, table, 3 * MILLION, shape))


def _methods(inputs: Inputs) -> Iterator[Case]:
    def run(verb: str, table: str, rows: int, *options: str) -> Command:
        return [*PLAYTELL, verb, inputs.labelled(table, rows), "--out", inputs.folder / verb, *options]

    published = (("chat", "forest"), ("pointer", "kmeans"), ("profiles", "best"), ("actions", "confusion"))
    for table, method in published:
        rows = 10_000 if table == "profiles" else MILLION
        options = ("--method", method, *(("--theta", "5") if method == "confusion" else ()))
        yield Case(f"method.{method}.{table}", rows, partial(run, "scan", table, rows, *options))
    for table, rows in (("chat", MILLION), ("profiles", 10_000), ("pointer", MILLION)):
        yield Case(f"evaluate.{table}", rows, partial(run, "evaluate", table, rows, "--only", "bots"))


def _beside_baselines(inputs: Inputs) -> Iterator[Case]:
    """One question on the same files. playtell also learns by folds, explains and writes the report."""

    def versus(name: str, rows: int, logs: Callable[[], Path], question: str, *baseline: object) -> Case:
        return Case(
            f"versus.{name}",
            rows,
            lambda: _scan(inputs, logs(), "--only", question),
            lambda: [logs() if word is ... else word for word in baseline],
        )

    for rows in (MILLION, 5 * MILLION):
        logs = partial(inputs.real_messages, rows) if inputs.real_chat else partial(inputs.labelled, "chat", rows)
        yield versus(f"chat.{rows // MILLION}m", rows, logs, "bots", "chat.py", ..., "--once")
    profiles = partial(inputs.labelled, "profiles", 200_000)
    yield versus("profiles", 200_000, profiles, "bots", "profiles.py", "cv", ..., "--models", "forest")
    for table in ("pointer", "keys"):
        yield versus(
            table, 10 * MILLION, partial(inputs.labelled, table, 10 * MILLION), "bots", "inputs.py", "bots", ...
        )

    def games() -> Path:
        world = inputs.world("actions", 10 * MILLION, accounts=1000, sessions=10)

        def write(folder: Path) -> None:
            rows = pl.read_parquet(world / "actions.parquet")
            seconds = (pl.col("time") - pl.col("time").min().over("session")).dt.total_microseconds() / 1e6
            # The baseline counts only StarCraft's hotkeys, and needs a faction, an outcome and every account's owner.
            hotkeys = pl.col("action").str.replace("skill", "hotkey")
            rows = rows.with_columns(hotkeys, time=seconds, faction=pl.lit("a"), outcome=pl.lit("win"))
            rows.write_parquet(folder / "actions.parquet")
            rows.select("account", owner="account").unique().write_parquet(folder / "owners.parquet")

        return inputs.made("games", write)

    yield versus("actions", 10 * MILLION, games, "aliases", "actions.py", ..., "--theta", "5", "--classifier", "tree")


def _rules(inputs: Inputs) -> Iterator[Case]:
    """What a hundred rules add is the difference between the two cases."""
    queries = (
        "SELECT account, count(*) AS n FROM actions GROUP BY account HAVING count(*) > {n}000",
        "SELECT account, count(*) AS n FROM actions WHERE action = 'skill{n}' GROUP BY account HAVING count(*) > 5000",
        "SELECT account, max(time) - min(time) AS n FROM actions GROUP BY account HAVING max(time) - min(time) < {n}",
        "SELECT account, count(*) AS n FROM actions WHERE action LIKE '%{n}' GROUP BY account HAVING count(*) > 5000",
    )

    def write(folder: Path) -> None:
        entries = (f'name = "{n}"\nquery = "{queries[n % 4].format(n=n + 9)}"\nsays = "{{n}}"\n' for n in range(100))
        (folder / "rules.toml").write_text("".join(f"[[rule]]\n{entry}" for entry in entries))

    scan = partial(_with_model, inputs, "actions", 10 * MILLION)
    yield Case("rules.none", 10 * MILLION, scan)
    yield Case("rules.hundred", 10 * MILLION, lambda: scan("--rules", inputs.made("rules", write) / "rules.toml"))


def _scale(inputs: Inputs) -> Iterator[Case]:
    for name, times in (("week", 1), ("ten-weeks", 10)):
        command = partial(_with_bans, inputs, "chat", times * WEEK, accounts=times * WEEK_ACCOUNTS)
        yield Case(f"scale.{name}", times * WEEK, command)
        yield Case(f"scale.{name}.bots", times * WEEK, partial(command, "--only", "bots"))
    for name, rows in (("usual", MILLION), ("large", 10 * MILLION)):
        yield Case(f"scale.trades.{name}", rows, partial(_with_bans, inputs, "trades", rows, accounts=rows // 10))
    for name, rows in (("scale.logins.usual", MILLION), ("scale.logins.large", 10 * MILLION)):
        yield Case(name, rows, partial(lambda size: _scan(inputs, inputs.logins(size), "--only", "aliases"), rows))
    visits = partial(inputs.world, "logins", 10 * MILLION, MILLION, 5)
    yield Case("scale.logins.visits", 10 * MILLION, lambda: _scan(inputs, visits(), "--only", "aliases"))
    for size, (rows, _) in CROWDS.items():
        command = partial(lambda size: _scan(inputs, crowd(inputs, size), "--only", "aliases"), size)
        yield Case(f"scale.aliases.{size}", rows, command)


def crowd(inputs: Inputs, size: str) -> Path:
    return inputs.world("actions", *CROWDS[size], sessions=2)
