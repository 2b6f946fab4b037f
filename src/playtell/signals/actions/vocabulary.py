"""Action names as small numbers, with the choice of hotkey hidden.

Names that differ only in a small number (`hotkey3_get`, `slot7`) are one *kind* of action on different *slots*. People
move their hotkeys, so a slot counts only as the same as the last, the one before that, or another.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from playtell.signals.events import Learned, numbered, run_offsets
from playtell.signals.shared.segments import each

MOST_KINDS = 63
SLOTS = 13
"""0 to 9, and F1 to F12."""
SLOT_RELATIONS = 3
_NUMBER = r"[0-9]+"
_STREAM_REPEATS = 0.5
_STREAM_SHARE = 0.05


@dataclass(frozen=True)
class Actions:
    sessions: np.ndarray
    """Offsets. The others have an entry an event."""
    session: np.ndarray
    time: np.ndarray
    kind: np.ndarray
    slot: np.ndarray
    """-1 where the action has none."""
    token: np.ndarray
    """The kind and, for a slot, its relation to the slots before it."""


def earlier(values: np.ndarray, steps: int, missing: int = 0) -> np.ndarray:
    shifted = np.full_like(values, missing)
    shifted[steps:] = values[:-steps]
    return shifted


def learn_vocabulary(rows: pl.DataFrame) -> Learned:
    """The commonest `kinds`, which of them are `slotted`, and which are `streams` such as camera moves."""
    names = _parsed(rows["action"].value_counts())
    slotted = (pl.col("slot") < SLOTS).fill_null(False).all().over("template") & (pl.len().over("template") > 1)
    names = names.with_columns(slotted=slotted, kind=pl.when(slotted).then("template").otherwise("action"))
    kinds = names.group_by("kind").agg(pl.col("count").sum(), pl.col("slotted").any())
    kinds = kinds.sort("count", "kind", descending=[True, False]).head(MOST_KINDS)
    learned: Learned = {"kinds": kinds["kind"].to_list(), "slotted": np.append(kinds["slotted"].to_numpy(), False)}
    kind = encode(learned, rows).kind
    counts = np.bincount(kind, minlength=kinds.height + 1)
    repeats = np.bincount(kind[kind == earlier(kind, 1, -1)], minlength=kinds.height + 1)
    streams = (repeats > _STREAM_REPEATS * counts) & (counts > _STREAM_SHARE * len(kind)) & ~learned["slotted"]
    return learned | {"streams": streams}


def token_count(learned: Learned) -> int:
    return int(_tokens_a_kind(learned).sum())


def encode(learned: Learned, rows: pl.DataFrame) -> Actions:
    """Rare and unknown actions share the last kind."""
    name, names = numbered(rows["action"])
    known = {kind: number for number, kind in enumerate(learned["kinds"])}

    def kind_and_slot(action: str, template: str, slot: int | None) -> tuple[int, int]:
        if template in known and learned["slotted"][known[template]] and slot is not None and slot < SLOTS:
            return known[template], slot
        return known.get(action, len(known)), -1

    table = np.array([kind_and_slot(*row) for row in _parsed(names.to_frame()).rows()], np.int32).reshape(-1, 2)
    kind, slot = (column.take(name) for column in table.T)
    sessions = run_offsets(rows, "account", "session")
    session = each(np.arange(len(sessions) - 1, dtype=np.int32), sessions)
    widths = _tokens_a_kind(learned)
    token = (np.cumsum(widths, dtype=np.int32) - widths).take(kind)
    has_slot = np.flatnonzero(slot >= 0)
    token[has_slot] += _relations(session[has_slot].astype(np.int64) * SLOTS + slot[has_slot])
    return Actions(sessions, session, rows["time"].to_numpy(), kind, slot, token)


def _parsed(names: pl.DataFrame) -> pl.DataFrame:
    action = pl.col("action").str
    return names.with_columns(
        template=action.replace(_NUMBER, "#"), slot=action.extract(_NUMBER, 0).cast(pl.Int64, strict=False)
    )


def _tokens_a_kind(learned: Learned) -> np.ndarray:
    return np.where(learned["slotted"], SLOT_RELATIONS, 1).astype(np.int32)


def _relations(slots: np.ndarray) -> np.ndarray:
    """0 for the same slot as the last, 1 for a return to the one before, 2 for another."""
    changes = np.flatnonzero(slots != earlier(slots, 1, -1))
    relations = np.zeros(len(slots), np.int32)
    relations[changes] = np.where(slots[changes] == earlier(slots[changes], 2, -1), 1, 2)
    return relations
