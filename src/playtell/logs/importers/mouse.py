"""Balabit and SapiMouse pointer files: a folder for each user, and a file for each session."""

from dataclasses import replace
from pathlib import PurePath

import polars as pl

from playtell.logs.names import plain
from playtell.logs.sheets import Sheet
from playtell.logs.values import folded

_COLUMNS = {"clienttimestamp", "button", "state", "x", "y"}
_OFF_SCREEN = "65535"


def import_session(sheet: Sheet) -> list[Sheet]:
    column = {plain(name): pl.col(name) for name in sheet.columns}
    if column.keys() - {"recordtimestamp"} != _COLUMNS:
        return []
    format, unit = ("Balabit", "s") if "recordtimestamp" in column else ("SapiMouse", "ms")
    button = folded(column["button"])
    on_screen = sheet.then(lambda rows: rows.filter(column["x"].cast(pl.String).ne_missing(_OFF_SCREEN)))
    accounts = {location: PurePath(location).parent.name for location in sheet.files}
    pointer = on_screen.imported(
        format,
        "pointer",
        account=sheet.per_file(accounts),
        # Two users may each have a file of one name without having shared a session.
        session=sheet.per_file({location: f"{accounts[location]}/{f.stem}" for location, f in sheet.files.items()}),
        time=column["clienttimestamp"],
        x=column["x"],
        y=column["y"],
        event=pl.when(button == "scroll").then(button).otherwise(column["state"]),
        button=pl.when(~button.is_in(["nobutton", "scroll"])).then(button),
    )
    return [replace(pointer, reading=replace(pointer.reading, time_unit=unit))]
