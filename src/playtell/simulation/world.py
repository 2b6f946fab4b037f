"""Logs of every table for one cast, and the truth behind them.

The module named after a table has `ROWS`, its usual number of rows an account, and
`generate(plays, rows, everyone, rng)`, which returns about `rows` rows of that table for `plays` (see `cast_plays`),
with `time` in seconds since 1970. `everyone` is the whole cast. A play whose `program` is -1 looks human in that table.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from playtell import progress
from playtell.errors import InputError
from playtell.files import PathLike, refuse_foreign, staged_folder
from playtell.logs import TABLES
from playtell.logs.convert import refuse_unstamped, stamp
from playtell.memo import cached_property
from playtell.simulation.cast import Shares, cast_accounts, cast_plays, traits
from playtell.simulation.logins import evasion, with_evasion
from playtell.simulation.shooting import armed
from playtell.simulation.trades import farms

SIMULATED = ("chat", "profiles", "pointer", "keys", "movement", "actions", "features", "trades", "reports", "logins")
ROWS_A_BATCH = 1_000_000
SHOWS_IN_A_TABLE = 0.45


@dataclass(frozen=True)
class World:
    accounts: int = 300
    tables: tuple[str, ...] = SIMULATED
    rows: int | None = None
    """In each event table. Unset, each table has its usual number an account."""
    sessions: int = 8
    days: int = 7
    seed: int = 0
    shares: Shares = field(default_factory=Shares)

    def __post_init__(self) -> None:
        if unknown := [table for table in self.tables if table not in SIMULATED]:
            raise InputError(f"There is no table {unknown[0]!r} to simulate: choose from {', '.join(SIMULATED)}.")
        if min(self.accounts, self.sessions, self.days, len(self.tables), self.seed + 1, self.rows or 1) < 1:
            raise InputError("A simulated world needs at least one account, session, day and table, and a seed from 0.")

    @cached_property
    def cast(self) -> pl.DataFrame:
        return cast_accounts(self.accounts, self.shares, np.random.default_rng(self.seed))

    @cached_property
    def plays(self) -> pl.DataFrame:
        plays = cast_plays(self.cast, self.sessions, self.days, np.random.default_rng([self.seed, 1]))
        plays = with_evasion(plays, self.cast, self.days) if "logins" in self.tables else plays
        return armed(plays, self.cast, {"movement", "actions"} <= set(self.tables))

    def batches(self, table: str) -> Iterator[pl.DataFrame]:
        """The table's rows, some accounts at a time."""
        module = import_module(f"playtell.simulation.{table}")
        rows = self.rows if self.rows and TABLES[table].events else module.ROWS * self.accounts
        step = math.ceil(self.accounts / math.ceil(rows / ROWS_A_BATCH)) * self.sessions
        dates = [column for column, kind in TABLES[table].columns.items() if kind == "time"]
        for number, plays in enumerate(self._plays_in(table).iter_slices(step)):
            rng = np.random.default_rng([self.seed, SIMULATED.index(table), number])
            batch = module.generate(plays, math.ceil(rows * plays.height / self.plays.height), self.cast, rng)
            microseconds = (pl.col([column for column in dates if column in batch.columns]) * 1e6).round()
            yield batch.with_columns(microseconds.cast(pl.Int64).cast(pl.Datetime("us", "UTC")))

    def logs(self) -> dict[str, pl.DataFrame]:
        return {table: pl.concat(self.batches(table)) for table in self.tables}

    def truth(self) -> dict[str, pl.DataFrame]:
        """Full `labels`, `bans` of half of the bots, `owners`, `farms`, an `evasion`, and the truth of `sessions`."""
        is_bot = pl.col("role") == "bot"
        labels = self.cast.select(
            "account",
            label=pl.when(is_bot).then(pl.lit("bot")).otherwise(pl.lit("human")),
            group=pl.when(is_bot).then(pl.format("program {}", "program")).otherwise(pl.format("person {}", "person")),
            kind="role",
        )
        return {
            "labels": labels,
            "bans": labels.filter(label="bot").select("account").gather_every(2),
            "owners": self.cast.select("account", owner=pl.col("person").cast(pl.String)),
            "farms": farms(self.cast).select("account", "farm", "role"),
            "evasion": evasion(self.cast).filter("logins" in self.tables).with_columns(reason=pl.lit("harassment")),
            "sessions": self.plays.select("account", "session", "taken_over", "anomaly"),
        }

    def _plays_in(self, table: str) -> pl.DataFrame:
        """Each program shows in only some of the tables of play, and in one at least."""
        if TABLES[table].links:
            return self.plays
        program, played = self.plays["program"].to_numpy(), [each for each in self.tables if not TABLES[each].links]
        draws = traits(program, len(played), salt=self.seed + 1)
        own = draws[:, played.index(table)]
        shows = (own < SHOWS_IN_A_TABLE) | (own == draws.min(axis=1))
        return self.plays.with_columns(program=np.where(shows, program, -1))


def write_world(world: World, out: PathLike) -> dict[str, int]:
    """Write the logs as Parquet, with the truth in the subfolder `truth`. Return the number of rows of each table."""
    heights = {}
    refuse_unstamped((Path(out) / f"{table}.parquet" for table in world.tables), "simulate")
    refuse_foreign([Path(out) / "truth" / "labels.csv"], lambda path: path.with_name("sessions.csv").exists())
    with staged_folder(out) as scratch:
        for table in world.tables:
            with progress.stage(f"Simulating {table}"):
                batches = (batch.to_arrow() for batch in world.batches(table))
                first = next(batches)
                with pq.ParquetWriter(scratch / f"{table}.parquet", first.schema, compression="zstd") as writer:
                    writer.add_key_value_metadata(stamp("simulate"))
                    writer.write_table(first)
                    for batch in batches:
                        writer.write_table(batch)
            heights[table] = pq.read_metadata(scratch / f"{table}.parquet").num_rows
        with staged_folder(Path(out) / "truth") as truth:
            for name, rows in world.truth().items():
                rows.write_csv(truth / f"{name}.csv")
    return heights
