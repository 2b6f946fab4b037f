"""Counter-Strike: CS2 demos through demoparser2, and the JSON that awpy 1 made of the ESTA set's demos."""

import hashlib
from pathlib import Path

import msgspec
import polars as pl

from playtell.errors import InputError
from playtell.logs.formats.contents import Contents
from playtell.logs.sheets import File, NoTableError

_CS2_MAGIC, _SOURCE_1_MAGIC, _HEADER_BYTES = b"PBDEMS2", b"HL2DEMO", 16
_CS2_TICK_RATE = 64
_SIDES = {2: "t", 3: "ct"}
_PROPERTIES = ["X", "Y", "Z", "yaw", "pitch", "team_num", "is_alive", "is_warmup_period", "is_freeze_period"]
_PLACE = ("x", "y", "z", "yaw", "pitch")


def parse_demo(file: File) -> tuple[str, pl.DataFrame]:
    from demoparser2 import DemoParser

    start = Contents(file).start
    if not start.startswith(_CS2_MAGIC) or len(start) < _HEADER_BYTES:
        is_older = start.startswith(_SOURCE_1_MAGIC)
        raise NoTableError("it is from CS:GO or another older game" if is_older else "it is no Counter-Strike 2 demo")
    parser = DemoParser(file.location)
    map_name = parser.parse_header().get("map_name")
    ticks = pl.from_pandas(parser.parse_ticks(_PROPERTIES)).rename(str.lower)
    return _movement(file, ticks_in_play(ticks), map_name, _CS2_TICK_RATE)


def ticks_in_play(ticks: pl.DataFrame) -> pl.DataFrame:
    """Living players after the warm-up, with their `round`, which begins with its freeze time."""
    frozen = pl.col("is_freeze_period").fill_null(False)
    ticks = ticks.filter(~pl.col("is_warmup_period").fill_null(False)).sort("tick", maintain_order=True)
    ticks = ticks.with_columns(round=(frozen != frozen.shift(fill_value=False)).and_(frozen).cum_sum())
    # The game puts players on their marks during the freeze time, and revives them in some modes.
    placed = frozen & ((pl.col("x").diff() != 0) | (pl.col("y").diff() != 0))
    arrives = (placed | ~pl.col("is_alive").shift()).fill_null(True).over("steamid")
    return ticks.with_columns(
        team=pl.col("team_num").replace_strict(_SIDES, default=None, return_dtype=pl.String),
        event=pl.when(arrives).then(pl.lit("spawn")),
    ).filter("is_alive", pl.col("team").is_not_null())


class _Player(msgspec.Struct, rename="camel"):
    steamid: int | None = msgspec.field(name="steamID")
    x: float
    y: float
    z: float
    view_x: float
    view_y: float
    is_alive: bool
    name: str | None = None


class _Team(msgspec.Struct):
    players: list[_Player] | None = None


class _Frame(msgspec.Struct):
    tick: int
    t: _Team
    ct: _Team


class _Round(msgspec.Struct, rename="camel"):
    round_num: int
    is_warmup: bool = False
    frames: list[_Frame] | None = None


class _Demo(msgspec.Struct, rename="camel"):
    map_name: str
    tick_rate: float
    game_rounds: list[_Round] | None


def is_parsed_demo(file: File) -> bool:
    try:
        head = Contents(file).head
    except InputError:
        # The set comes as .json.xz files, and one broken download should not stop the batch.
        return file.path.lower().endswith(".xz")
    return b'"tickRate"' in head and (b'"gameRounds"' in head or b'"parserParameters"' in head)


def parse_json(file: File) -> tuple[str, pl.DataFrame]:
    demo = msgspec.json.decode(Contents(file).whole(), type=_Demo)
    samples = [
        (each.steamid, each.name, played.round_num, frame.tick, side, each.x, each.y, each.z, each.view_x, each.view_y)
        for played in demo.game_rounds or ()
        if not played.is_warmup
        for frame in played.frames or ()
        for side, team in (("t", frame.t), ("ct", frame.ct))
        for each in team.players or ()
        if each.is_alive
    ]
    schema = {"steamid": pl.UInt64, "name": pl.String, "round": pl.Int64, "tick": pl.Int64, "team": pl.String}
    rows = pl.DataFrame(samples, pl.Schema(schema | dict.fromkeys(_PLACE, pl.Float64)), orient="row")
    # These files count a look upwards from 360 down.
    rows = rows.with_columns((pl.col("yaw", "pitch") + 180) % 360 - 180, event=pl.lit(None, pl.String))
    return _movement(
        file, rows.unique(["steamid", "round", "tick"], maintain_order=True), demo.map_name, demo.tick_rate
    )


def _movement(file: File, ticks: pl.DataFrame, map_name: str | None, tick_rate: float) -> tuple[str, pl.DataFrame]:
    with Path(file.path).open("rb") as stream:
        key = hashlib.file_digest(stream, "sha256").hexdigest()
    match = f"{file.stem} {key[:6]}"
    # The game's own bots all have the Steam ID 0.
    return key, ticks.filter(pl.col("steamid") > 0).drop_nulls(["x", "y"]).select(
        *_PLACE,
        "name",
        "team",
        "event",
        account=pl.col("steamid").cast(pl.String),
        session=pl.lit(f"{match} round ") + pl.col("round").cast(pl.String).str.zfill(2),
        match=pl.lit(match),
        map=pl.lit(map_name, pl.String),
        time=pl.col("tick") / tick_rate,
    )
