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
_PROPERTIES = "X Y Z yaw pitch team_num is_alive is_airborne is_warmup_period is_freeze_period total_rounds_played"
_ATTACKS = {"weapon_fire": "shot", "player_hurt": "hit", "player_death": "kill"}
_ATTACK = pl.Schema(
    {"action": pl.String, "tick": pl.Int64, "steamid": pl.UInt64, "target": pl.UInt64, "weapon": pl.String}
)
_NO_GUN = r"(?i)knife|bayonet|grenade|flash|molotov|inferno|decoy|c4|world|^$"
_TAKE_OFF = 3.0
"""Units of rise in a tick. A jump starts with over four."""
_PLACE = ("x", "y", "z", "yaw", "pitch")


def parse_demo(file: File) -> tuple[str, dict[str, pl.DataFrame]]:
    from demoparser2 import DemoParser

    start = Contents(file).start
    if not start.startswith(_CS2_MAGIC) or len(start) < _HEADER_BYTES:
        is_older = start.startswith(_SOURCE_1_MAGIC)
        raise NoTableError("it is from CS:GO or another older game" if is_older else "it is no Counter-Strike 2 demo")
    parser = DemoParser(file.location)
    map_name = parser.parse_header().get("map_name")
    ticks = pl.from_pandas(parser.parse_ticks(_PROPERTIES.split())).rename(str.lower)
    events = [(name, pl.from_pandas(rows)) for name, rows in parser.parse_events(list(_ATTACKS))]
    ticks = ticks_in_play(ticks)
    return _tables(file, ticks, actions_in_play(ticks, events), map_name, _CS2_TICK_RATE)


def ticks_in_play(ticks: pl.DataFrame) -> pl.DataFrame:
    """Living players after the warm-up, with their `round`, which begins with its freeze time.

    The game counts a round as played once it is decided, while the survivors still move. So a round's number is read
    at its start, and one that is played again after a restart keeps it.
    """
    frozen = pl.col("is_freeze_period").fill_null(False)
    ticks = ticks.filter(~pl.col("is_warmup_period").fill_null(False)).sort("tick", maintain_order=True)
    starts = (frozen & ~frozen.shift(fill_value=False)).cum_sum()
    ticks = ticks.with_columns(round=pl.col("total_rounds_played").fill_null(0).first().over(starts) + 1)
    # The game puts players on their marks during the freeze time, and revives them in some modes.
    placed = frozen & ((pl.col("x").diff() != 0) | (pl.col("y").diff() != 0))
    arrives = (placed | ~pl.col("is_alive").shift()).fill_null(True).over("steamid")
    return ticks.with_columns(
        team=pl.col("team_num").replace_strict(_SIDES, default=None, return_dtype=pl.String),
        event=pl.when(arrives).then(pl.lit("spawn")),
    ).filter("is_alive", pl.col("team").is_not_null())


def actions_in_play(ticks: pl.DataFrame, events: list[tuple[str, pl.DataFrame]]) -> pl.DataFrame:
    """The attacks among demoparser2's events, and the jumps in the ticks: not every demo has an event for those."""
    rise = pl.col("z").diff()
    jumps = pl.col("is_airborne") & pl.col("event").is_null() & (rise > _TAKE_OFF) & (rise.shift() <= _TAKE_OFF)
    parts = [ticks.filter(jumps.over("steamid")).select("tick", "steamid", action=pl.lit("jump"))]
    for name, rows in events:
        # An event's user is whom it is about: the one who fires, or the victim.
        who = (
            {"steamid": "user_steamid"}
            if name == "weapon_fire"
            else {"steamid": "attacker_steamid", "target": "user_steamid"}
        )
        ids = {
            ours: pl.col(theirs).cast(pl.UInt64, strict=False) for ours, theirs in who.items() if theirs in rows.columns
        }
        parts.append(rows.select("tick", "weapon", action=pl.lit(_ATTACKS[name]), **ids))
    actions = pl.concat([_ATTACK.to_frame(), *parts], how="diagonal_relaxed").sort("tick", maintain_order=True)
    rounds = ticks.select(pl.col("tick").cast(pl.Int64), "round").unique("tick", maintain_order=True)
    return actions.join_asof(rounds, on="tick", tolerance=_CS2_TICK_RATE).drop_nulls("round")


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


class _Attack(msgspec.Struct):
    tick: int
    weapon: str | None = None
    player: int | None = msgspec.field(name="playerSteamID", default=None)
    attacker: int | None = msgspec.field(name="attackerSteamID", default=None)
    victim: int | None = msgspec.field(name="victimSteamID", default=None)


class _Round(msgspec.Struct, rename="camel"):
    round_num: int
    is_warmup: bool = False
    frames: list[_Frame] | None = None
    weapon_fires: list[_Attack] | None = None
    damages: list[_Attack] | None = None
    kills: list[_Attack] | None = None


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


def parse_json(file: File) -> tuple[str, dict[str, pl.DataFrame]]:
    demo = msgspec.json.decode(Contents(file).whole(), type=_Demo)
    rounds = [played for played in demo.game_rounds or () if not played.is_warmup]
    attacks = [
        (action, each.tick, each.player or each.attacker, each.victim, each.weapon, played.round_num)
        for played in rounds
        for action, some in (("shot", played.weapon_fires), ("hit", played.damages), ("kill", played.kills))
        for each in some or ()
    ]
    samples = [
        (each.steamid, each.name, played.round_num, frame.tick, side, each.x, each.y, each.z, each.view_x, each.view_y)
        for played in rounds
        for frame in played.frames or ()
        for side, team in (("t", frame.t), ("ct", frame.ct))
        for each in team.players or ()
        if each.is_alive
    ]
    schema = {"steamid": pl.UInt64, "name": pl.String, "round": pl.Int64, "tick": pl.Int64, "team": pl.String}
    rows = pl.DataFrame(samples, pl.Schema(schema | dict.fromkeys(_PLACE, pl.Float64)), orient="row")
    # These files count a look upwards from 360 down.
    rows = rows.with_columns((pl.col("yaw", "pitch") + 180) % 360 - 180, event=pl.lit(None, pl.String))
    actions = pl.DataFrame(attacks, pl.Schema(_ATTACK | {"round": pl.Int64}), orient="row").sort(
        "tick", maintain_order=True
    )
    rows = rows.unique(["steamid", "round", "tick"], maintain_order=True)
    return _tables(file, rows, actions, demo.map_name, demo.tick_rate)


def _tables(
    file: File, ticks: pl.DataFrame, actions: pl.DataFrame, map_name: str | None, tick_rate: float
) -> tuple[str, dict[str, pl.DataFrame]]:
    with Path(file.path).open("rb") as stream:
        key = hashlib.file_digest(stream, "sha256").hexdigest()
    match = f"{file.stem} {key[:6]}"
    common = {
        "account": pl.col("steamid").cast(pl.String),
        "session": pl.lit(f"{match} round ") + pl.col("round").cast(pl.String).str.zfill(2),
        "match": pl.lit(match),
        "time": pl.col("tick") / tick_rate,
    }
    # The game's own bots all have the Steam ID 0.
    person, target = pl.col("steamid") > 0, pl.when(pl.col("target") > 0).then(pl.col("target").cast(pl.String))
    movement = ticks.filter(person).drop_nulls(["x", "y"])
    aimed = ~pl.col("weapon").str.contains(_NO_GUN).fill_null(False) & pl.col("steamid").ne_missing(pl.col("target"))
    return key, {
        "movement": movement.select(
            *_PLACE, "name", "team", "event", **common, map=pl.lit(map_name, pl.String), demo_tick="tick"
        ),
        "actions": actions.filter(person, aimed).select("action", **common, target=target),
    }
