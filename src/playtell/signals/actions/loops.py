"""How much an account's actions and pauses repeat what it did before."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.signals.actions.vocabulary import earlier
from playtell.signals.events import numbered, run_offsets, stable_hash
from playtell.signals.shared.segments import cut, each, offsets_of, only, ranges, spread

WINDOW_ACTIONS = 120
FEWEST_ACTIONS = 30
MOST_WINDOWS = 24
LOOP_ACTIONS = 16
LEAST_VARIETY = 0.4
"""Of a loop's actions that differ from both of the two before. Tapping one or two keys over and over is no loop."""
SHORTEST_PAUSE = 0.15
"""Seconds. Anything quicker may be a held key, or one press that is logged twice."""
FEWEST_TICKS = 8
SAME_PAUSE = 0.02
FINEST_TICK = 0.001
_ON_THE_GRID = 0.9
_TABLE_BITS = 16
_MIX = np.uint64(0x9E3779B97F4A7C15)


def clock_tick(rows: pl.DataFrame) -> float:
    """The step of a coarse clock, on which equal pauses mean nothing."""
    gaps = np.diff(rows["time"].to_numpy())
    gaps = gaps[gaps > FINEST_TICK / 2]
    if not len(gaps):
        return FINEST_TICK
    shortest = np.quantile(gaps, 0.01, method="lower")
    tick = gaps[gaps < 1.5 * shortest].mean()
    ticks = gaps[gaps < FEWEST_TICKS * tick] / tick
    return float(tick) if np.mean(np.abs(ticks - ticks.round()) < 0.1) >= _ON_THE_GRID else FINEST_TICK


@dataclass(frozen=True)
class Stretches:
    """A bounded number of windows of each account, end to end. Arrays have an entry an action, NaN where unknown."""

    rows: pl.DataFrame
    windows: np.ndarray
    accounts: np.ndarray
    """Offsets, like `windows`."""
    pause: np.ndarray
    """Before the action."""
    pause_change: np.ndarray
    """How far a measurable pause is from the last between the same two actions, as a log-ratio."""
    foreseen: np.ndarray
    """1 if it is what followed the last two actions the last time."""
    looped: np.ndarray
    """1 if it ends a varied sequence that the account has played before."""

    @classmethod
    def of(cls, rows: pl.DataFrame, tick: float) -> "Stretches":
        rows, windows = _chosen(rows)
        accounts, place = run_offsets(rows, "account"), ranges(0, np.diff(windows))
        name, names = numbered(rows["action"])
        action = stable_hash(names)[name] + np.uint64(1)
        pause = only(np.diff(rows["time"].to_numpy(), prepend=0), place > 0)
        pair = _joined(action, 1)
        sequence = _joined(_joined(_joined(pair, 2), 4), LOOP_ACTIONS // 2)
        same_pair = _previous(pair, accounts)
        measurable = only(pause, pause >= max(SHORTEST_PAUSE, FEWEST_TICKS * tick))
        pause_change = only(np.abs(np.log(measurable / np.maximum(pause[same_pair], FINEST_TICK))), same_pair >= 0)
        last = earlier(same_pair, 1, -1)
        varied = np.cumsum((action != earlier(action, 1)) & (action != earlier(action, 2)))
        varied = varied - earlier(varied, LOOP_ACTIONS - 2) >= LEAST_VARIETY * LOOP_ACTIONS
        foreseen = only(action == action[last + 1], (last >= 0) & (place > 1))
        looped = only(varied & (_previous(sequence, accounts) >= 0), place >= LOOP_ACTIONS)
        return cls(rows, windows, accounts, pause, pause_change, foreseen, looped)

    def same_pause(self) -> np.ndarray:
        return only(self.pause_change <= SAME_PAUSE, ~np.isnan(self.pause_change))

    def window_owners(self) -> pl.DataFrame:
        return self.rows.select("account", "session")[self.windows[:-1]]


def _chosen(rows: pl.DataFrame) -> tuple[pl.DataFrame, np.ndarray]:
    cuts = cut(run_offsets(rows, "account", "session"), WINDOW_ACTIONS)
    usable = np.flatnonzero(np.diff(cuts) >= FEWEST_ACTIONS)
    usable = usable[spread(run_offsets(rows.select("account")[cuts[usable]], "account"), MOST_WINDOWS)]
    sizes = np.diff(cuts)[usable]
    return rows.select("account", "session", "time", "action")[ranges(cuts[usable], sizes)], offsets_of(sizes)


def _joined(hashes: np.ndarray, length: int) -> np.ndarray:
    """From hashes of the last `length` actions to hashes of twice as many."""
    older = earlier(hashes, length) * _MIX
    return (older ^ (older >> np.uint64(29))) + hashes


def _previous(hashes: np.ndarray, accounts: np.ndarray) -> np.ndarray:
    """The account's last place with the same hash, or -1. Its first actions hash those of the account before it."""
    slots = ((hashes * _MIX) >> np.uint64(64 - _TABLE_BITS)).astype(np.int64)
    table, previous = np.full(1 << _TABLE_BITS, -1), np.full(len(hashes), -1)
    _last_places(hashes, slots, each(accounts[:-1], accounts) + LOOP_ACTIONS, table, previous)
    return previous


@kernel
def _last_places(
    hashes: np.ndarray, slots: np.ndarray, earliest: np.ndarray, table: np.ndarray, previous: np.ndarray
) -> None:
    for place in range(len(hashes)):
        last = table[slots[place]]
        if last >= earliest[place] and hashes[last] == hashes[place]:
            previous[place] = last
        table[slots[place]] = place
