"""StarCraft II replays, through sc2reader without its engine and tracker events."""

import hashlib
import io
from typing import Any

import polars as pl

from playtell.logs.contents import Contents
from playtell.logs.sheets import File

_FRAMES_PER_GAME_SECOND = 16
_GAME_SPEEDS = {"Slower": 0.6, "Slow": 0.8, "Normal": 1.0, "Fast": 1.2, "Faster": 1.4}
_FIRST_BUILD_WITH_USER_IDS = 24247
_ACTIVE_SELECTION = 10
_CAMERA_SAVE = 14
_HOTKEY_USES = ("set", "add", "get", "clear", "set_steal", "add_steal")
_TOWN_HALLS = ("CommandCenter", "OrbitalCommand", "PlanetaryFortress", "Nexus", "Hatchery", "Lair", "Hive")
_PLAIN_EVENTS = {"CameraEvent": "camera", "CommandManagerStateEvent": "repeat", "CameraSaveEvent": "camera_save"}
_COMMANDS = {
    "BasicCommandEvent": "ability",
    "DataCommandEvent": "ability",
    "TargetPointCommandEvent": "ability_point",
    "TargetUnitCommandEvent": "ability_unit",
}


def _load(data: bytes) -> Any:
    from sc2reader.events.game import GameEvent
    from sc2reader.factories import SC2Factory
    from sc2reader.resources import Replay

    class CameraSaveEvent(GameEvent):  # type: ignore[misc]
        def __init__(self, frame: int, pid: int, _: object) -> None:
            super().__init__(frame, pid)

    class ReplayWithCameraSaves(Replay):  # type: ignore[misc]
        """sc2reader parses these events, then drops them for want of a class."""

        def register_default_readers(self) -> None:
            super().register_default_readers()
            for _, reader in self.registered_readers["replay.game.events"]:
                if hasattr(reader, "camera_save_event"):
                    reader.EVENT_DISPATCH[_CAMERA_SAVE] = CameraSaveEvent, reader.camera_save_event

    return SC2Factory().load(
        ReplayWithCameraSaves, io.BytesIO(data), load_level=4, engine=None, do_tracker_events=False
    )


def parse_replay(file: File) -> tuple[str, pl.DataFrame]:
    replay = _load(Contents(file).whole())
    by_user = replay.build >= _FIRST_BUILD_WITH_USER_IDS
    players = {player.uid if by_user else player.pid: player for player in replay.players if player.is_human}
    units = replay.datapack.units if replay.datapack else {}
    actions = [
        (event.pid, event.frame, action)
        for event in replay.game_events
        if event.pid in players and (action := _action(event, units))
    ]
    seed = replay.raw_data["replay.initData"]["game_description"]["random_value"]
    handles = sorted(player.toon_handle for player in players.values())
    key = hashlib.sha256(repr((seed, handles)).encode()).hexdigest()

    def of_player(attribute: str) -> pl.Expr:
        values = {number: getattr(player, attribute) or None for number, player in players.items()}
        return pl.col("player").replace_strict(values, return_dtype=pl.String)

    rows = pl.DataFrame(actions, {"player": pl.Int32, "frame": pl.Int64, "action": pl.String}, orient="row")
    return key, rows.select(
        "action",
        account=of_player("toon_handle"),
        name=of_player("name"),
        session=pl.lit(f"{file.stem} {key[:6]}"),
        session_start=pl.lit(replay.start_time.timestamp()),
        time=pl.col("frame") / (_FRAMES_PER_GAME_SECOND * _GAME_SPEEDS[replay.speed]),
        faction=of_player("play_race"),
        outcome=of_player("result").str.to_lowercase(),
    ).drop_nulls("account")


def _action(event: Any, units: dict[int, Any]) -> str | None:
    if event.name in _COMMANDS:
        return _COMMANDS[event.name] if event.has_ability else "right_click"
    if event.name == "SelectionEvent":
        # Selections in other groups are the game's bookkeeping, not the player's doing.
        return _selection(event, units) if event.control_group == _ACTIVE_SELECTION else None
    if event.name.endswith("ControlGroupEvent") and event.update_type < len(_HOTKEY_USES):
        return f"hotkey{event.control_group}_{_HOTKEY_USES[event.update_type]}"
    return _PLAIN_EVENTS.get(event.name)


def _selection(event: Any, units: dict[int, Any]) -> str:
    names = [units[kind].name or "" for kind, *_ in event.new_unit_types if kind in units]
    if any(name.startswith(_TOWN_HALLS) for name in names):
        return "base"
    return "mineral" if any("MineralField" in name for name in names) else "select"
