"""Logs to time playtell on. Each is written once into the work folder and reused."""

import gzip
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from playtell.logs import TABLES
from playtell.simulation import World, write_world
from playtell.simulation.shooting import shots

ROWS_AN_ACCOUNT = {"chat": 812, "pointer": 4_000, "keys": 2_500, "movement": 6_000, "actions": 3_000}
SESSIONS = 8
_AS_LETTERS = dict(zip("0123456789", "bcdfghkmnp", strict=True))


@dataclass(frozen=True)
class Inputs:
    folder: Path
    real: Path | None = None
    """A folder for each set of real logs."""

    @property
    def real_chat(self) -> Path | None:
        return self.real and self.real / "irc"

    def made(self, name: str, write: Callable[[Path], object]) -> Path:
        folder = self.folder / name
        if not folder.exists():
            unfinished = self.folder / f"{name}.unfinished"
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir(parents=True)
            write(unfinished)
            unfinished.rename(folder)
        return folder

    def world(
        self, table: str, rows: int, accounts: int | None = None, sessions: int = SESSIONS, seed: int = 0
    ) -> Path:
        accounts = accounts or (max(rows // ROWS_AN_ACCOUNT[table], 12) if TABLES[table].events else rows)
        world = World(accounts, (table,), rows, sessions, seed=seed)
        return self.made(f"{table}-{rows}-{accounts}-{sessions}-{seed}", lambda folder: write_world(world, folder))

    def labelled(self, table: str, rows: int, seed: int = 0) -> Path:
        """With the truth beside the logs, in the files that the baselines read."""
        world = self.world(table, rows, seed=seed)

        def write(folder: Path) -> None:
            shutil.copy(world / f"{table}.parquet", folder)
            pl.read_csv(world / "truth" / "labels.csv", infer_schema=False).write_parquet(folder / "labels.parquet")
            if TABLES[table].events and table != "chat":
                logs = pl.read_parquet(folder / f"{table}.parquet")
                start = pl.col("time").min().over("session")
                logs = logs.with_columns(time=(pl.col("time") - start).dt.total_microseconds() / 1e6)
                logs.write_parquet(folder / f"{table}.parquet")

        return self.made(f"labelled-{world.name}", write)

    def shooter(self, rows: int, seed: int = 0) -> Path:
        """Movement with angles in rounds of ten players, and their shots, each of which hits the next of the ten."""
        world = World(rows // ROWS_AN_ACCOUNT["movement"], ("movement", "actions"), rows, SESSIONS, seed=seed)
        account, number = pl.col("account").cast(pl.Int64), pl.col("session").str.split("-").list.last()

        def in_rounds(rows: pl.DataFrame) -> pl.DataFrame:
            rows = rows.join(world.plays.select("session", "start"), on="session", maintain_order="left")
            session = pl.format("{} round {}", account // 10, number)
            return rows.with_columns(session=session, time=pl.col("time") - pl.col("start")).drop("start")

        def write(folder: Path) -> None:
            for part, batch in enumerate(world.batches("movement")):
                seconds = batch.with_columns(pl.col("time").dt.epoch("us") / 1e6)
                in_rounds(seconds).write_parquet(folder / f"movement-{part}.parquet")
            fired = in_rounds(shots(world.plays))
            hits = fired.with_columns(
                action=pl.lit("hit"), target=(account // 10 * 10 + (account + 1) % 10).cast(pl.String)
            )
            pl.concat([fired, hits], how="diagonal").write_parquet(folder / "actions.parquet")

        return self.made(f"shooter-{rows}-{seed}", write)

    def real_messages(self, rows: int) -> Path:
        """The real chat, repeated under other names and dates until it has `rows` messages."""
        assert self.real_chat
        chat, labels = (pl.read_parquet(self.real_chat / f"{name}.parquet") for name in ("chat", "labels"))
        copies = range(-(-rows // chat.height))

        def write(folder: Path) -> None:
            def renamed(frame: pl.DataFrame, copy: int) -> pl.DataFrame:
                names = pl.selectors.by_name("account", "receiver", "location", "group", require_all=False)
                return frame.with_columns(names.as_expr() + f"-{copy}")

            later = [renamed(chat, n).with_columns(pl.col("time").dt.offset_by(f"{7 * n}d")) for n in copies]
            messages = pl.concat(later).head(rows)
            messages.write_parquet(folder / "chat.parquet")
            known = pl.concat([renamed(labels, copy) for copy in copies]).join(messages, on="account", how="semi")
            known.write_parquet(folder / "labels.parquet")

        return self.made(f"real-chat-{rows}", write)

    def logins(self, rows: int) -> Path:
        """Ten logins an account, and no logouts. A tenth of the accounts share a school's address, and names vary."""
        accounts = rows // 10
        world = World(accounts, ("logins",), 2 * rows, sessions=10, days=60)

        def write(folder: Path) -> None:
            name = pl.col("name") + (pl.col("account").hash() % 26**3).cast(pl.String).str.replace_many(_AS_LETTERS)
            batches = (batch.filter(event="login").with_columns(name) for batch in world.batches("logins"))
            pl.concat(batch.drop("session") for batch in batches).write_parquet(folder / "logins.parquet")

        return self.made(f"logins-{rows}", write)

    def reshaped(self, table: str, rows: int, shape: str) -> Path:
        source = self.world(table, rows) / f"{table}.parquet"
        return self.made(f"{shape}-{table}-{rows}", lambda to: SHAPES[shape](pl.read_parquet(source), to / table))


def _parquet(change: Callable[[pl.DataFrame], pl.DataFrame]) -> Callable[[pl.DataFrame, Path], object]:
    return lambda rows, stem: change(rows).write_parquet(stem.with_suffix(".parquet"))


def _one_huge_account(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(
        account=pl.when(pl.int_range(pl.len()) < pl.len() // 2).then(pl.lit("huge")).otherwise("account")
    )


def _three_rows_each(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(account=(pl.int_range(pl.len()) // 3).cast(pl.String))


def _long_messages(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.gather_every(100).with_columns(pl.col("text").repeat_by(100).list.join(" "))


def _small_files(rows: pl.DataFrame, stem: Path) -> None:
    for number, part in enumerate(np.array_split(np.arange(rows.height), 10_000)):
        rows[part].write_csv(f"{stem}-{number:05}.csv")


SHAPES: dict[str, Callable[[pl.DataFrame, Path], object]] = {
    "csv": lambda rows, stem: rows.write_csv(stem.with_suffix(".csv")),
    "csv.gz": lambda rows, stem: stem.with_suffix(".csv.gz").write_bytes(gzip.compress(rows.write_csv().encode(), 1)),
    "jsonl": lambda rows, stem: rows.write_ndjson(stem.with_suffix(".jsonl")),
    "json": lambda rows, stem: rows.write_json(stem.with_suffix(".json")),
    "xlsx": lambda rows, stem: rows.with_columns(pl.col("time").dt.replace_time_zone(None)).write_excel(
        stem.with_suffix(".xlsx")
    ),
    "small-files": _small_files,
    "unsorted": _parquet(lambda rows: rows.sample(fraction=1, shuffle=True, seed=0)),
    "huge-account": _parquet(_one_huge_account),
    "tiny-accounts": _parquet(_three_rows_each),
    "long-messages": _parquet(_long_messages),
}
