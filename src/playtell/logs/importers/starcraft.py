"""StarCraft II replays, through sc2reader without its engine and tracker events."""

import hashlib
import io
from collections.abc import Callable
from functools import cache
from typing import Any

import polars as pl

from playtell.logs.formats.contents import Contents
from playtell.logs.sheets import File, NoTableError

_FRAMES_PER_GAME_SECOND = 16
_GAME_SPEEDS = {"Slower": 0.6, "Slow": 0.8, "Normal": 1.0, "Fast": 1.2, "Faster": 1.4}
_FIRST_BUILD_WITH_USER_IDS = 24247
_ACTIVE_SELECTION = 10
_CAMERA_SAVE = 14
_HOTKEY_USES = ("set", "add", "get", "clear", "set_steal", "add_steal")
_TOWN_HALLS = ("CommandCenter", "OrbitalCommand", "PlanetaryFortress", "Nexus", "Hatchery", "Lair", "Hive")
_COMMANDS = {"None": "ability", "Data": "ability", "TargetPoint": "ability_point", "TargetUnit": "ability_unit"}

Event = tuple[int, int, str | None]
"""The player, the frame and the action, if it is one."""


@cache
def _replay_class() -> Any:
    """A replay whose game events are plain tuples. sc2reader's own objects take a fifth of its time to build."""
    from sc2reader.resources import Replay

    class LeanReplay(Replay):  # type: ignore[misc]
        def register_default_readers(self) -> None:
            super().register_default_readers()
            makers = {
                "create_command_event": _command,
                "create_control_group_event": _hotkey,
                "SelectionEvent": self.selection,
                "CameraEvent": _plain("camera"),
                "CommandManagerStateEvent": _plain("repeat"),
            }
            for _, reader in self.registered_readers["replay.game.events"]:
                for number, (maker, parser) in reader.EVENT_DISPATCH.items():
                    reader.EVENT_DISPATCH[number] = maker and makers.get(maker.__name__), parser
                # sc2reader parses these, then drops them for want of a class.
                if hasattr(reader, "camera_save_event"):
                    reader.EVENT_DISPATCH[_CAMERA_SAVE] = _plain("camera_save"), reader.camera_save_event

        def load_game_events(self) -> None:
            self.game_events = self.raw_data.get("replay.game.events", [])

        def selection(self, frame: int, player: int, data: Any) -> Event:
            return player, frame, _selected(data, self.datapack.units if self.datapack else {})

    return LeanReplay


def parse_replay(file: File) -> tuple[str, dict[str, pl.DataFrame]]:
    from sc2reader.factories import SC2Factory

    data = Contents(file).whole()
    if not data.startswith(b"MPQ"):
        raise NoTableError("it is no StarCraft II replay")
    replay = SC2Factory().load(_replay_class(), io.BytesIO(data), load_level=4, engine=None, do_tracker_events=False)
    by_user = replay.build >= _FIRST_BUILD_WITH_USER_IDS
    players = {player.uid if by_user else player.pid: player for player in replay.players if player.is_human}
    if len(players) > 2 and (owners := base_owners(data)):
        players = {number: player for number, player in players.items() if player.pid in owners}
    events = list(zip(*replay.game_events, strict=True)) or None
    seed = replay.raw_data["replay.initData"]["game_description"]["random_value"]
    handles = sorted(player.toon_handle for player in players.values())
    key = hashlib.sha256(repr((seed, handles)).encode()).hexdigest()

    def of_player(attribute: str) -> pl.Expr:
        values = {number: getattr(player, attribute) or None for number, player in players.items()}
        return pl.col("player").replace_strict(values, default=None, return_dtype=pl.String)

    rows = pl.DataFrame(events, {"player": pl.Int32, "frame": pl.Int64, "action": pl.String}, orient="col")
    actions = rows.select(
        "action",
        account=of_player("toon_handle"),
        name=of_player("name"),
        session=pl.lit(f"{file.stem} {key[:6]}"),
        session_start=pl.lit(replay.start_time.timestamp()),
        time=pl.col("frame") / (_FRAMES_PER_GAME_SECOND * _GAME_SPEEDS[replay.speed]),
        faction=of_player("play_race"),
        outcome=of_player("result").str.to_lowercase(),
    ).drop_nulls(["account", "action"])
    return key, {"actions": actions}


def base_owners(data: bytes) -> set[int]:
    """The players who ever had a town hall. On tournament maps with their own lobby, observers sit as players.

    Replays from before 2013 do not say, and give nobody.
    """
    from sc2reader.factories import SC2Factory

    events = SC2Factory().load_replay(io.BytesIO(data), load_level=3, engine=None).tracker_events
    born = (event for event in events if event.name == "UnitBornEvent")
    return {event.control_pid for event in born if event.unit_type_name in _TOWN_HALLS} - {0}


def _plain(action: str) -> Callable[[int, int, Any], Event]:
    return lambda frame, player, _: (player, frame, action)


def _command(frame: int, player: int, data: Any) -> Event:
    return player, frame, "right_click" if data["ability"] is None else _COMMANDS[data["data"][0]]


def _hotkey(frame: int, player: int, data: Any) -> Event:
    group, use = data["control_group_index"], data["control_group_update"]
    return player, frame, f"hotkey{group}_{_HOTKEY_USES[use]}" if use < len(_HOTKEY_USES) else None


def _selected(data: Any, units: dict[int, Any]) -> str | None:
    if data["control_group_index"] != _ACTIVE_SELECTION:
        return None  # Selections in other groups are the game's bookkeeping, not the player's doing.
    names = [units[kind].name or "" for group in data["add_subgroups"] if (kind := group["unit_link"]) in units]
    if any(name.startswith(_TOWN_HALLS) for name in names):
        return "base"
    return "mineral" if any("MineralField" in name for name in names) else "select"
