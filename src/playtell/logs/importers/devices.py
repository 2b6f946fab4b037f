"""Logs of input devices: Balabit's and SapiMouse's pointer files, and key logs with one row a press."""

import string
from dataclasses import replace

import polars as pl

from playtell.logs.schema import TABLES
from playtell.logs.sheets import OURS, Sheet
from playtell.logs.tables.names import candidates, plain
from playtell.logs.values.scalars import folded

_COLUMNS = {"clienttimestamp", "button", "state", "x", "y"}
_OFF_SCREEN = "65535"

_PAIRS = [
    (down + suffix, up + suffix, "ms" if suffix.endswith("ms") else None)
    for down, up in (("press", "release"), ("pressed", "released"), ("down", "up"), ("keydown", "keyup"))
    for suffix in ("time", "at", "timestamp", "ts", "ms", "timems", "")
]
_SESSIONS = ("testsectionid",)
_KEY_CODES = (
    {str(ord(key)): key.lower() for key in string.ascii_uppercase + string.digits}
    | {"8": "backspace", "9": "tab", "13": "enter", "16": "shift", "17": "control", "18": "alt", "20": "capslock"}
    | {"27": "escape", "32": "space", "37": "left", "38": "up", "39": "right", "40": "down", "46": "delete"}
    | dict(zip(map(str, (186, 187, 188, 189, 190, 191, 192, 219, 220, 221, 222)), ";=,-./`[\\]'", strict=True))
)
"""A browser's `keyCode`."""
_TIME, _EVENT = f"{OURS}time", f"{OURS}event"


def import_session(sheet: Sheet) -> list[Sheet]:
    column = {plain(name): pl.col(name) for name in sheet.columns}
    if column.keys() - {"recordtimestamp"} != _COLUMNS:
        return []
    format, unit = ("Balabit", "s") if "recordtimestamp" in column else ("SapiMouse", "ms")
    button = folded(column["button"])
    pointer = sheet.without(column["x"].cast(pl.String) == _OFF_SCREEN).imported(
        format,
        "pointer",
        account=sheet.per_file(lambda file: file.folder.name),
        # Two users may each have a file of one name without having shared a session.
        session=sheet.per_file(lambda file: f"{file.folder.name}/{file.stem}"),
        time=column["clienttimestamp"],
        x=column["x"],
        y=column["y"],
        event=pl.when(button == "scroll").then(button).otherwise(column["state"]),
        button=pl.when(~button.is_in(["nobutton", "scroll"])).then(button),
    )
    return [replace(pointer, reading=replace(pointer.reading, time_unit=unit))]


def import_presses(sheet: Sheet) -> list[Sheet]:
    names = {plain(name): name for name in sheet.columns}
    pair = next((pair for pair in _PAIRS if pair[0] in names and pair[1] in names), None)
    found = candidates(sheet.columns, TABLES["keys"], sheet.reading) if pair else {}
    if pair is None or "key" not in found or sheet.table not in (None, "keys"):
        return []
    down, up, unit = names[pair[0]], names[pair[1]], pair[2]
    key = pl.col(found["key"][0])
    if plain(found["key"][0]) == "keycode":
        key = key.cast(pl.String).str.strip_suffix(".0").replace(_KEY_CODES)
    replaced = {down, up, *found["key"], *found.get("time", []), *found.get("event", [])}
    kept = {
        "session" if plain(name) in _SESSIONS else name: pl.col(name) for name in sheet.columns if name not in replaced
    }
    both = [pl.concat_list(down, up).alias(_TIME), pl.lit(["down", "up"]).alias(_EVENT)]
    events = sheet.then(lambda rows: rows.with_columns(both).explode(_TIME, _EVENT))
    keys = events.imported("key presses", "keys", **kept, time=pl.col(_TIME), event=pl.col(_EVENT), key=key)
    return [replace(keys, reading=replace(sheet.reading, time_unit=sheet.reading.time_unit or unit))]
