"""Replays and demos: one match a file, slow to parse, and so parsed on all cores."""

import os
import traceback
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from playtell import progress
from playtell.errors import import_extra
from playtell.logs.formats.contents import Contents
from playtell.logs.importers import counter_strike, starcraft
from playtell.logs.settings import Reading
from playtell.logs.sheets import File, NoTableError, Piece

Match = tuple[str, dict[str, pl.DataFrame]]
"""A key that all recordings of the match share, and its rows by table."""

_BYTES_WORTH_PROCESSES = 2_000_000


@dataclass(frozen=True)
class Recording:
    file: File
    format: str
    parse: Callable[[File], Match]


def recording_of(file: File) -> Recording | None:
    if file.suffix == ".sc2replay":
        import_extra("sc2reader", "games")
        return Recording(file, "StarCraft II replay", starcraft.parse_replay)
    if file.suffix == ".dem":
        import_extra("demoparser2", "games")
        return Recording(file, "Counter-Strike 2 demo", counter_strike.parse_demo)
    if file.suffix == ".json" and counter_strike.is_parsed_demo(file):
        return Recording(file, "ESTA demo", counter_strike.parse_json)
    return None


def open_recordings(recordings: Sequence[Recording], skipped: list[dict[str, str]]) -> list[Piece]:
    """One that cannot be read is skipped. Of several recordings of one match, the longest is kept."""
    kept: dict[str, tuple[int, list[Piece]]] = {}
    for recording, parsed in zip(recordings, _parse_all(recordings), strict=True):
        if isinstance(parsed, str):
            skipped.append({"path": recording.file.path, "why": parsed})
            continue
        key, tables = parsed
        new = sum(map(len, tables.values())), [_piece(recording, table, rows) for table, rows in tables.items()]
        if key in kept:
            new, copy = (new, kept[key]) if new[0] > kept[key][0] else (kept[key], new)
            skipped.append({"path": copy[1][0].file.path, "why": f"it is the same match as {new[1][0].file.path}"})
        kept[key] = new
    return [piece for _, pieces in kept.values() for piece in pieces]


def _piece(recording: Recording, table: str, rows: pl.DataFrame) -> Piece:
    file = replace(recording.file, table=table, reading=Reading(time_unit="s"))
    # Thousands of matches are held at once, and their text columns have few values.
    return Piece.of(file, rows.with_columns(pl.col(pl.String).cast(pl.Categorical)), "event", recording.format)


def _parse_all(recordings: Sequence[Recording]) -> Iterable[Match | str]:
    if not recordings:
        return
    from joblib import Parallel, delayed

    size = sum(Contents(each.file).size for each in recordings)
    jobs = -1 if len(recordings) > 1 and size > _BYTES_WORTH_PROCESSES else 1
    with progress.stage("Parsing the matches", len(recordings)) as advance:
        for parsed in Parallel(jobs, return_as="generator")(map(delayed(_parse), recordings)):
            advance()
            yield parsed


def _parse(recording: Recording) -> Match | str:
    """The match, or why it cannot be read."""
    try:
        key, tables = recording.parse(recording.file)
    except (KeyboardInterrupt, SystemExit):
        raise
    except NoTableError as why:
        return f"it cannot be read: {why}"
    except BaseException:  # The parsers raise anything, and a panic in Rust is no Exception.
        if os.environ.get("PLAYTELL_DEBUG"):
            traceback.print_exc()
        return "it cannot be read: it is damaged, cut short, or from a version of the game that is too old or too new"
    filled = {table: rows for table, rows in tables.items() if len(rows)}
    return (key, filled) if filled else "nobody plays in it"
